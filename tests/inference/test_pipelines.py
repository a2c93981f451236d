import pytest

from hf_evalmt import InputError, PostEditor, Translator, pipeline
from tests.support.corpora import generate_triplets
from tests.support.model_factories import save_backbone

SOURCES, MTS, _ = map(list, zip(*generate_triplets(40, 7), strict=True))


def get_texts(records):
    return [record["translation_text"] for record in records]


def test_translation_pipeline_accepts_generation_options_in_call_and_constructor(translator):
    translate = pipeline("translation", model=translator)
    source = "one three four"
    assert get_texts(translate(source)) == ["eins drei vier"]
    assert get_texts(translate(source, max_new_tokens=1)) == ["eins"]
    assert get_texts(translate(source, max_length=2)) == ["eins"]
    assert get_texts(pipeline("translation", model=translator, max_new_tokens=2)(source)) == ["eins drei"]
    suppressed_ids = translate.tokenizer("eins drei", add_special_tokens=False)["input_ids"][1:]
    assert "drei" not in get_texts(translate(source, suppress_tokens=suppressed_ids))[0]
    with pytest.raises(ValueError, match="no_such_option"):
        translate(source, no_such_option=1)


def test_translation_pipeline_returns_nbest_lists_in_transformers_format(translator):
    translate = pipeline("translation", model=translator, num_return_sequences=3)
    nbest_texts = get_texts(translate("one three"))
    assert nbest_texts[0] == "eins drei"
    assert len(set(nbest_texts)) == 3
    first_texts, second_texts = map(get_texts, translate(["one three", "four five"]))
    assert first_texts == nbest_texts
    assert second_texts[0] == "vier fünf"


def test_translation_pipeline_sets_languages_per_call_without_modifying_the_model(tmp_path, monkeypatch):
    translate = pipeline("translation", model=save_backbone("m2m_100", tmp_path), max_new_tokens=2)
    original_generate = type(translate.model).generate
    language_ids = []

    def generate(self, **inputs):
        output = original_generate(self, **inputs)
        language_ids.append((inputs["input_ids"][0, 0].item(), output[0, 1].item()))
        return output

    monkeypatch.setattr(type(translate.model), "generate", generate)
    for languages in (("de", "fr"), ("es-MX", "ja"), ("de", "fr")):
        translate("one", src_lang=languages[0], tgt_lang=languages[1])
        assert language_ids[-1] == tuple(translate.tokenizer.get_lang_id(tag[:2]) for tag in languages)
    assert translate.model.generation_config.forced_bos_token_id is None
    assert translate.tokenizer.tgt_lang is None
    with pytest.raises(InputError, match="set source_lang"):
        translate("one")


def test_translation_pipeline_adds_the_t5_prefix(tiny_t5):
    records = pipeline("translation", model=tiny_t5, src_lang="en", tgt_lang="de")(["one two"])
    assert get_texts(records) == Translator(tiny_t5, languages=("en", "de"), fp32=True)(["one two"])


def test_translation_pipeline_rejects_another_language(translator):
    translate = pipeline("translation", model=translator)
    assert get_texts(translate("one three", src_lang="en-US", tgt_lang="deu_Latn")) == ["eins drei"]
    with pytest.raises(InputError, match="is de, not fr"):
        translate("one three", tgt_lang="fr")


def test_translation_pipeline_rejects_a_post_editor(post_editor):
    with pytest.raises(InputError, match="cannot serve"):
        pipeline("translation", model=post_editor)


def test_translation_pipeline_matches_translator_after_saving(translator, tmp_path):
    pipeline("translation", model=translator).save_pretrained(tmp_path)
    translate = pipeline("translation", model=tmp_path, batch_size=8, num_beams=1)
    assert get_texts(translate(SOURCES)) == Translator(translator, num_beams=1, fp32=True)(SOURCES)


def test_post_editing_pipeline_matches_post_editor(post_editor):
    rows = [{"src": source, "mt": mt} for source, mt in zip(SOURCES, MTS, strict=True)]
    edit = pipeline("post-editing", model=post_editor)
    records = edit(rows)
    assert [record["pe"] for record in records] == PostEditor(post_editor, fp32=True)(SOURCES, MTS)
    assert edit(rows[0]) == records[:1]


def test_post_editing_pipeline_returns_warnings_with_trusted_code_too(post_editor):
    edit = pipeline("post-editing", model=str(post_editor), trust_remote_code=True)
    assert "{0}" in edit({"src": "one {0} three", "mt": "eins drei"})[0]["warnings"][0]


def test_post_editing_pipeline_rejects_generation_options(post_editor):
    edit = pipeline("post-editing", model=post_editor)
    row = {"src": "one two", "mt": "eins zwo"}
    expected = {"pe": "eins zwei", "warnings": [], "expected_ter": None, "abstained": False}
    assert edit(row, src_lang="en", num_beams=2, num_return_sequences=1) == [expected]
    with pytest.raises(InputError, match="takes no max_new_tokens"):
        edit(row, max_new_tokens=1)
