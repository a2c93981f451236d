import json

import pytest
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, NllbTokenizer
from transformers.models.mbart50.tokenization_mbart50 import FAIRSEQ_LANGUAGE_CODES as MBART_CODES
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB_CODES

from hf_evalmt import InputError, Translator, encode_corpus, load_corpus, new_translator
from hf_evalmt.engines.model_loading import load_model
from hf_evalmt.languages import (
    check_language,
    find_closest_language,
    languages_conflict,
    merge_languages,
    normalize_language,
    parse_language_name,
    standardize_language_tag,
)
from hf_evalmt.pretrained.language_codes import set_tokenizer_languages
from tests.support.model_factories import save_backbone

NLLB_CODE_BY_TAG = {
    "es": "spa_Latn",
    "ja": "jpn_Jpan",
    "pl": "pol_Latn",
    "ru": "rus_Cyrl",
    "pt-BR": "por_Latn",
    "zh": "zho_Hans",
    "zh-TW": "zho_Hant",
    "ar": "arb_Arab",
    "fa": "pes_Arab",
    "no": "nob_Latn",
    "ko": "kor_Hang",
    "ps": "pbt_Arab",
    "German": "deu_Latn",
    "DE_at": "deu_Latn",
    "ary_Arab": "ary_Arab",
}


@pytest.fixture(scope="module")
def nllb_tokenizer():
    vocab = {token: index for index, token in enumerate(["<s>", "<pad>", "</s>", "<unk>", "<mask>"])}
    return NllbTokenizer(vocab=vocab, merges=[], extra_special_tokens=NLLB_CODES)


@pytest.fixture
def multilingual_marian(tmp_path):
    return save_backbone("marian", tmp_path, target_tokens=[">>fra<<", ">>deu<<"])


def update_json(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def save_marian(directory, source_lang, target_lang):
    save_backbone("marian", directory)
    update_json(directory / "tokenizer_config.json", source_lang=source_lang, target_lang=target_lang)
    return directory


def load_source_prefix(model_directory, source_lang, target_lang):
    model, _ = load_model(model_directory, languages=(source_lang, target_lang))
    return model.config.source_prefix


@pytest.mark.parametrize("tag, expected", [("deu_Latn", "de"), ("pt_BR", "pt-BR"), ("not a tag", None), (None, None)])
def test_standardize_language_tag_returns_bcp_47(tag, expected):
    assert standardize_language_tag(tag) == expected


@pytest.mark.parametrize("tag, expected", [("fr", True), ("deu_Latn", False), ("not a tag", False), (None, False)])
def test_languages_conflict_ignores_regions_and_invalid_tags(tag, expected):
    assert languages_conflict("de-AT", tag) is expected


def test_check_language_names_both_languages():
    with pytest.raises(InputError, match="job.xlf: its target language is de-AT, not fr"):
        check_language("job.xlf", "target language", "de-AT", "fr")


@pytest.mark.parametrize("tag, expected", NLLB_CODE_BY_TAG.items())
def test_set_tokenizer_languages_finds_nllb_code(tag, expected, nllb_tokenizer):
    set_tokenizer_languages(nllb_tokenizer, "en", tag)
    assert nllb_tokenizer.src_lang == "eng_Latn"
    assert nllb_tokenizer.tgt_lang == expected


@pytest.mark.parametrize("tag, suggestion", [("sr-Latn", "srp_Cyrl"), ("not a tag", "ace_Arab"), (None, "ace_Arab")])
def test_set_tokenizer_languages_rejects_other_script_or_invalid_tag(tag, suggestion, nllb_tokenizer):
    with pytest.raises(InputError, match=f"set target_lang .* such as {suggestion}"):
        set_tokenizer_languages(nllb_tokenizer, "en", tag)


def test_find_closest_language_uses_region_only_within_language():
    assert [find_closest_language(tag, MBART_CODES) for tag in ("es-MX", "zh", "da")] == ["es_XX", "zh_CN", None]
    assert [find_closest_language(tag, ["fr_CA", "fr", "frp"]) for tag in ("fr-CA", "fr-FR")] == ["fr_CA", "fr"]


def test_t5_prefix_is_selected_from_regional_tags(tiny_t5):
    assert load_source_prefix(tiny_t5, "en-GB", "de-AT") == "translate English to German: "


@pytest.mark.parametrize("target_lang", [None, "es"])
def test_multilingual_marian_rejects_missing_or_unknown_target(multilingual_marian, target_lang):
    with pytest.raises(InputError, match="set target_lang .* fra, deu"):
        load_source_prefix(multilingual_marian, None, target_lang)


def test_multilingual_marian_trains_with_target_token(multilingual_marian, corpus):
    rows = load_corpus(corpus / "dev", "translation", "en", "de")
    model, tokenizer = new_translator(rows, str(multilingual_marian), source_lang="en", target_lang="de")
    first_token_ids = {input_ids[0] for input_ids in encode_corpus(rows, tokenizer, model.config)["input_ids"]}
    assert first_token_ids == {tokenizer.convert_tokens_to_ids(">>deu<<")}


def test_multilingual_marian_keeps_saved_prefix_unless_overridden(multilingual_marian):
    model, _ = load_model(multilingual_marian, languages=(None, "fr"))
    assert model.config.source_prefix == ">>fra<< "
    model.save_pretrained(multilingual_marian)
    assert load_source_prefix(multilingual_marian, None, None) == ">>fra<< "
    assert load_source_prefix(multilingual_marian, None, "de") == ">>deu<< "


@pytest.mark.parametrize(
    "expected, tags",
    [
        ("de", ["de", "DE_at", "de_DE.UTF-8@euro", "deu", "ger", "deu_Latn", "German", "Deutsch", "German (DeepL)"]),
        ("en", ["en_XX", "eng_Latn", "en-GB", "English (US)", "en@quot"]),
        ("zh", ["zh", "zh-CN", "zh_SG", "zho_Hans", "cmn", "Simplified Chinese"]),
        ("zh-Hant", ["zh_TW", "zh-HK", "zh-Hant-CN", "cmn_Hant", "Chinese Traditional", "Chinese (Taiwan)"]),
        ("sr", ["sr", "sr_RS", "srp_Cyrl"]),
        ("sr-Latn", ["sr-Latn", "sr@latin", "sr_RS@ijekavianlatin", "Serbian (Latin)"]),
        ("ko", ["ko-KR", "kor_Hang"]),
        ("nb", ["no", "nb_NO", "nob_Latn"]),
        ("th", ["Thai"]),
        ("azb", ["azb", "azb_Arab"]),
        (None, [None, "", "und", "mul", "LANGUAGE", "source", "en" + "-abcde" * 5000]),
    ],
)
def test_normalize_language_returns_one_key_for_all_notations(expected, tags):
    assert set(map(normalize_language, tags)) == {expected}


@pytest.mark.parametrize("tags", [("zh", "zh-TW"), ("sr", "sr@latin"), ("no", "nn"), ("ms", "id"), ("zh-HK", "yue")])
def test_languages_conflict_distinguishes_scripts_and_related_languages(tags):
    assert languages_conflict(*tags)


def test_merge_languages_fills_missing_language():
    assert merge_languages("model", (None, "de"), ("en-US", "de-AT")) == ("en-US", "de")


@pytest.mark.parametrize("requested", ["fr", "zh-TW", "chnese"])
def test_merge_languages_rejects_other_language(requested):
    with pytest.raises(InputError, match=f"^model: its target_lang is zh, not {requested}$"):
        merge_languages("model", ("en", "zh"), (None, requested))


@pytest.mark.parametrize(
    "tag, codes, expected",
    [("zh", ["zh-TW", "zh-CN"], "zh-CN"), ("pt-BR", ["pt-PT"], None), ("eng_Latn", ["en-GB"], "en-GB")],
)
def test_find_closest_language_can_exclude_other_regions(tag, codes, expected):
    assert find_closest_language(tag, codes, allow_other_region=False) == expected


@pytest.mark.parametrize("header", ["Key", "src", "src_text", "id_key", "run-time", "Comment"])
def test_parse_language_name_rejects_identifiers(header):
    assert parse_language_name(header, allow_three_letter_codes=True) is None


def test_parse_language_name_accepts_three_letter_code_only_on_request():
    assert [parse_language_name("fre", is_allowed) for is_allowed in (False, True)] == [None, "fr"]


@pytest.mark.parametrize(
    "declared, requested, expected",
    [
        (("en", "de"), (None, None), ("en", "de")),
        (("gem", "eng"), ("nl", None), ("nl", "eng")),
        (("ROMANCE", "en"), (None, None), (None, "en")),
    ],
)
def test_load_model_reads_languages_of_marian_tokenizer(declared, requested, expected, tmp_path):
    config = load_model(save_marian(tmp_path, *declared), "cpu", requested)[0].config
    assert (config.source_lang, config.target_lang) == expected


def test_load_model_rejects_other_language_for_bilingual_marian(tmp_path):
    with pytest.raises(InputError, match="its target_lang is de, not fr"):
        load_model(save_marian(tmp_path, "en", "de"), "cpu", ("en", "fr"))


def test_translator_reads_languages_of_loaded_marian(tmp_path):
    save_marian(tmp_path, "en", "de")
    translator = Translator(AutoModelForSeq2SeqLM.from_pretrained(tmp_path), AutoTokenizer.from_pretrained(tmp_path))
    assert translator.languages == ("en", "de")


def test_load_model_ignores_mbart_task_without_prefix(tmp_path):
    tasks = {"translation_en_to_ro": {"decoder_start_token_id": 5}}
    update_json(save_backbone("mbart", tmp_path) / "config.json", task_specific_params=tasks)
    model, tokenizer = load_model(tmp_path, "cpu", ("en", "de"))
    assert model.generation_config.decoder_start_token_id == tokenizer.convert_tokens_to_ids("de_DE")
