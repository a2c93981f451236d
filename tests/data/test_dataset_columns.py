import pytest
from datasets import Dataset, DatasetDict, Features, Translation

from hf_evalmt import InputError
from hf_evalmt.data.dataset_columns import normalize_corpus, resolve_dataset_languages

PAIR = {"line": 1, "src": "one", "tgt": "eins"}
NESTED = Dataset.from_list([{"id": "7", "translation": {"en": "one", "de": "eins"}}])
HUB_FEATURES = Features({"translation": Translation(["de", "en", "fr"])})
MULTILINGUAL = Dataset.from_list([{"translation": {"de": "eins", "en": "one", "fr": "un"}}], HUB_FEATURES)


@pytest.mark.parametrize(
    "dataset, languages",
    [
        (Dataset.from_list([{"tgt": "eins", "src": "one", "score": 0.5}]), (None, None)),
        (Dataset.from_list([{"Source": "one", "Target": "eins", "line": "text"}]), (None, None)),
        (Dataset.from_list([{"src": "one", "mt": "ein", "pe": "eins"}]).with_format("numpy"), (None, None)),
        (Dataset.from_list([{"id": "7", "en": "one", "de": "eins"}]), (None, None)),
        (Dataset.from_list([{"de": "eins", "en": "one"}]), (None, "de")),
        (NESTED, (None, None)),
        (NESTED, ("en_XX", "deu_Latn")),
        (MULTILINGUAL, ("en", "de")),
    ],
)
def test_normalize_corpus_finds_source_and_target(dataset, languages):
    assert normalize_corpus(dataset, "translation", languages).to_list() == [PAIR]


def test_normalize_corpus_combines_translation_column_with_mt():
    dataset = NESTED.add_column("mt", ["ein"])
    assert normalize_corpus(dataset, "post-editing")[0] == {"line": 1, "src": "one", "mt": "ein", "pe": "eins"}


def test_normalize_corpus_numbers_selected_rows_and_empties_nulls():
    dataset = Dataset.from_dict({"src": ["a", "b", "c"], "tgt": ["x", None, "z"]}).select([2, 1])
    assert normalize_corpus(dataset, "translation")[:] == {"line": [1, 2], "src": ["c", "b"], "tgt": ["z", ""]}


def test_normalize_corpus_returns_normalized_corpus_itself():
    corpus = normalize_corpus(NESTED, "translation")
    assert normalize_corpus(corpus, "translation") is corpus


@pytest.mark.parametrize(
    "dataset, languages, message",
    [
        (MULTILINGUAL, (None, None), "set source_lang and target_lang"),
        (NESTED, ("en", "fr"), "target language is de, not fr"),
        (NESTED, ("fr", None), "not fr"),
        (NESTED, ("en", "en"), "set source_lang and target_lang"),
        (Dataset.from_list([{"src": "one", "tgt": 1}]), (None, None), "no column named tgt"),
        (NESTED.select([]), (None, None), "holds no rows"),
        (DatasetDict(train=NESTED), (None, None), "expected one split"),
    ],
)
def test_normalize_corpus_rejects_unusable_dataset(dataset, languages, message):
    with pytest.raises(InputError, match=message):
        normalize_corpus(dataset, "translation", languages)


def test_resolve_dataset_languages_warns_about_assumed_direction(caplog):
    assert resolve_dataset_languages(NESTED, "translation") == ("en", "de")
    assert "translating en to de" in caplog.text
