import logging
import shutil
from concurrent.futures import ThreadPoolExecutor

import ctranslate2
import pytest
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from hf_evalmt import InputError, PostEditor, Scorer, Translator
from hf_evalmt.engines.translation.ctranslate2_engine import CTranslate2Engine
from hf_evalmt.engines.translation.generate_engine import GenerateEngine
from hf_evalmt.text.segment_metadata import SegmentMetadata
from hf_evalmt.text.validation.translation_retry import TOO_LONG, UNFINISHED
from tests.support.corpora import generate_triplets
from tests.support.model_factories import save_backbone

SOURCES, _, TARGETS = map(list, zip(*generate_triplets(40, 7), strict=True))


def load_model_and_tokenizer(directory):
    return AutoModelForSeq2SeqLM.from_pretrained(directory), AutoTokenizer.from_pretrained(directory)


def test_translator_solves_the_synthetic_task_on_ctranslate2(translator):
    translate = Translator(translator)
    assert isinstance(translate.engine, CTranslate2Engine)
    assert sum(map(str.__eq__, translate(SOURCES), TARGETS)) >= 37


def test_ctranslate2_matches_generate_at_any_batch_size(translator):
    expected = Translator(*load_model_and_tokenizer(translator), num_beams=1)(SOURCES)
    for batch_size in (1, 32):
        assert Translator(translator, num_beams=1, fp32=True, batch_size=batch_size)(SOURCES) == expected


def test_conversion_cache_is_invalidated_by_changed_weights(translator, tmp_path):
    directory = shutil.copytree(translator, tmp_path / "copy")
    assert Translator(directory)(["one three"]) == ["eins drei"]
    model, tokenizer = load_model_and_tokenizer(directory)
    swapped_ids = tokenizer("one three")["input_ids"][:2]
    embeddings = model.get_input_embeddings().weight.data
    embeddings[swapped_ids] = embeddings[swapped_ids[::-1]]
    model.save_pretrained(directory)
    assert Translator(directory)(["one three"]) == ["drei eins"]


def test_conversion_cache_survives_concurrent_use_and_corruption(translator, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "hf_evalmt")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HOME", str(tmp_path))
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: Translator(translator)(["one two"]), range(2))) == [["eins zwei"]] * 2
    [weights_path] = tmp_path.glob("hf_evalmt/*/model.bin")
    weights_path.write_bytes(b"0" * weights_path.stat().st_size)
    assert Translator(translator)(["one two"]) == ["eins zwei"]
    weights_path.with_name("engine.json").unlink()
    assert Translator(translator)(["one two"]) == ["eins zwei"]
    assert "generate()" not in caplog.text


def test_translator_falls_back_to_generate_if_the_conversion_differs(tmp_path, caplog):
    caplog.set_level(logging.INFO, "hf_evalmt")
    model, _ = load_model_and_tokenizer(save_backbone("nllb", tmp_path))
    model.config.pad_token_id = 0  # shifts the position embeddings, which CTranslate2 does not reproduce
    model.save_pretrained(tmp_path)
    assert isinstance(Translator(tmp_path, languages=("en", "de")).engine, GenerateEngine)
    assert "probabilities" in caplog.text


@pytest.mark.parametrize("model_fixture", ["translator", "tiny_t5"])
def test_translator_falls_back_to_the_cpu_if_cublas_is_missing(model_fixture, request, monkeypatch, caplog):
    class TranslatorWithoutCublas(ctranslate2.Translator):
        def __init__(self, model_path, device="cpu", **options):
            super().__init__(model_path, "cpu", **options)
            self.needs_cublas = device == "cuda"

        def translate_batch(self, *args, **options):
            """CTranslate2 loads cuBLAS only for an input that it does not skip as empty."""
            results = super().translate_batch(*args, **options | {"return_end_token": True})
            if self.needs_cublas and results[0].hypotheses[0]:
                raise RuntimeError("Library libcublas.so.12 is not found or cannot be loaded")
            return results

    directory = request.getfixturevalue(model_fixture)
    caplog.set_level(logging.INFO, "hf_evalmt")
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    monkeypatch.setattr(ctranslate2, "get_supported_compute_types", lambda *_: {"float32"})
    monkeypatch.setattr(ctranslate2, "Translator", TranslatorWithoutCublas)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    engine = Translator(directory, languages=("en", "de")).engine
    assert isinstance(engine, CTranslate2Engine)
    assert engine.device == "cpu"
    assert "libcublas.so.12" in caplog.text


def test_translator_preserves_whitespace_and_segments_without_words(translator):
    sources = ["", " ", "-", "  one three\n four five "]
    assert Translator(translator)(sources) == ["", " ", "-", "  eins drei\n vier fünf "]


def test_translator_splits_paragraphs_and_copies_an_overlong_sentence(translator, caplog):
    overlong_sentence = " ".join(["one"] * 1100)
    sources = [" ".join(["one three ."] * 500), f"four five\n{overlong_sentence}", "one two"]
    expected = [" ".join(["eins drei ."] * 500), f"vier fünf\n{overlong_sentence}", "eins zwei"]
    translate = Translator(translator)
    caplog.clear()
    assert translate(sources) == expected
    assert caplog.messages == [f"segment 2: the translation {TOO_LONG}", "Segments with warnings: 1 of 3"]


def test_translator_allows_long_outputs_and_flags_unfinished_ones(tiny_t5):
    translate = Translator(tiny_t5, languages=("en", "de"))
    input_ids = translate.engine.tokenizer.encode([" ".join(["one"] * 300)])
    [[output_ids]] = translate.engine.translate_batch(input_ids, 1, None)
    assert len(output_ids) > 900
    assert next(translate.stream(["one"])).warnings


def test_translator_preserves_markup_and_glossary_terms_unseen_in_training(translator):
    sources = ["one <b>two</b> three", "~four five", "one two {0} three four", "six one seven eight"]
    expected = ["eins <b>zwei</b> drei", "vier ~fünf", "eins zwei {0} drei vier", "sechs eins seven eight"]
    results = list(Translator(translator, glossary=["seven eight"]).stream(sources))
    assert [result.text for result in results] == expected
    assert results[0].warnings == []


@pytest.mark.parametrize("is_loaded", [False, True])
def test_stream_accepts_search_options(translator, is_loaded):
    translate = Translator(*load_model_and_tokenizer(translator)) if is_loaded else Translator(translator)
    [nbest_result] = translate.stream(["one two"], num_return_sequences=3)
    assert nbest_result.text == "eins zwei"
    assert len({nbest_result.text, *nbest_result.alternatives}) == 3
    [truncated_result] = translate.stream(["one two four"], max_new_tokens=1)
    assert len(truncated_result.text.split()) == 1
    assert truncated_result.warnings == [f"the translation {UNFINISHED}"]


def test_stream_with_several_workers_keeps_the_order_and_reports_every_segment(translator):
    translate = Translator(translator, batch_size=2, fp32=True)
    sources = [*SOURCES, "", *SOURCES[:3]]
    completed_counts = []
    results = list(translate.stream(sources, completed_counts.append, worker_count=2))
    assert results == list(translate.stream(sources, worker_count=1))
    assert sum(completed_counts) == len(sources)


def test_translator_returns_exact_matches_from_the_memory(translator, write_file):
    translate = Translator(translator, memory=write_file("m.csv", "de,en\nein Paar,one two\n,four five\n"))
    assert translate(["one two ", "one two three", "four five"]) == ["ein Paar ", "eins zwei drei", "vier fünf"]


def test_translator_rejects_another_language(translator):
    with pytest.raises(InputError, match="is de, not fr"):
        Translator(translator, languages=("en", "fr"))


def test_translator_rejects_generation_options_for_a_directory(translator):
    with pytest.raises(InputError, match="requires a loaded model"):
        Translator(translator, generation={"do_sample": True})


def test_engines_suppress_the_unknown_token_if_the_config_says_so(translator, tmp_path):
    model, tokenizer = load_model_and_tokenizer(translator)
    embeddings = model.get_input_embeddings().weight.data
    embeddings[tokenizer.unk_token_id] = 3 * embeddings[tokenizer("eins")["input_ids"][0]]
    tokenizer.save_pretrained(tmp_path)
    for suppress_tokens in (model.generation_config.suppress_tokens, None):  # released checkpoints have None
        model.generation_config.suppress_tokens = suppress_tokens
        model.save_pretrained(tmp_path)
        for engine in (Translator(tmp_path).engine, Translator(model, tokenizer).engine):
            [[output_ids]] = engine.translate_batch(engine.tokenizer.encode(["one three"]), 1, None)
            assert ("\ufffd" in engine.tokenizer.decode(output_ids)) == (suppress_tokens is None)


def test_multilingual_model_requires_languages(tiny_t5):
    with pytest.raises(InputError, match="set source_lang and target_lang"):
        Translator(tiny_t5)


def test_multilingual_model_gets_its_source_language_token_on_ctranslate2(tmp_path):
    engine = Translator(save_backbone("m2m_100", tmp_path), languages=("de", "en")).engine
    assert engine.vocabulary[engine.tokenizer.encode(["eins"])[0][0]] == "__de__"


def test_t5_small_preserves_masked_values_and_flags_unknown_output_characters(t5_small):
    sources = ["The file was saved. Click <b>Save</b>.", "Send {name} to Łukasz in 20 m².", "Open the file."]
    results = list(Translator(t5_small, languages=("en", "de")).stream(sources))
    assert results[0].text == "Die Datei wurde gespeichert. Klicken Sie auf <b>Speichern</b>."
    for substring in ("{name}", "Łukasz", "20 m²", "Senden"):
        assert substring in results[1].text
    assert results[2].text == "\ufffdffnen Sie die Datei."
    assert [bool(result.warnings) for result in results] == [False, False, True]


def test_stream_applies_each_segments_length_limit(translator):
    metadata = [SegmentMetadata(max_length=1), SegmentMetadata()]
    limited, unlimited = Translator(translator).stream(["one three"] * 2, metadata=metadata)
    assert limited.warnings == ["the translation is longer than the limit of 1 characters"]
    assert unlimited.warnings == []


@pytest.mark.parametrize(
    "model_class, fixture_name", [(Translator, "translator"), (Scorer, "translator"), (PostEditor, "post_editor")]
)
def test_constructor_downloads_requested_revision(model_class, fixture_name, request, monkeypatch):
    revisions = []

    def download_snapshot(repo_id, revision, **options):
        revisions.append(revision)
        return request.getfixturevalue(fixture_name)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download_snapshot)
    model_class("owner/model", revision="v2")
    assert revisions == ["v2"]
