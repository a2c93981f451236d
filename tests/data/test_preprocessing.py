import logging

import pytest
from datasets import Dataset

from hf_evalmt import (
    CopyAPEConfig,
    EvalMTConfig,
    Translator,
    encode_corpus,
    load_corpus,
    new_post_editor,
    new_translator,
)
from hf_evalmt.data.preprocessing import report_overlap
from hf_evalmt.data.tokenizer_training import train_tokenizer


def create_corpus(**columns):
    return Dataset.from_dict({"line": [7, 8][: len(columns["src"])], **columns})


def test_encode_corpus_splits_and_masks_sentences_like_inference():
    rows = create_corpus(src=["_Open {0}. Wait <b>here</b>.", "Go"], tgt=["{0} _öffnen. <b>Hier</b> warten.", "Geh"])
    model, tokenizer = new_translator(rows)
    encoded = encode_corpus(rows, tokenizer, model.config)
    sources = tokenizer.batch_decode(list(encoded["input_ids"]), skip_special_tokens=True)
    targets = tokenizer.batch_decode(list(encoded["labels"]), skip_special_tokens=True)
    assert sources == ["Open X10.", "Wait here.", "Go"]
    assert targets == ["X10 öffnen.", "Hier warten.", "Geh"]
    assert list(encoded["line"]) == [7, 7, 8]
    assert [len(texts) for texts in encoded["segment"]] == [2, 0, 2]


def test_encode_corpus_logs_every_dropped_row(write_file, caplog):
    caplog.set_level(logging.INFO, "hf_evalmt")
    path = write_file("c.tsv", f"src\tmt\tpe\na\tb\tc\na\t \tc\na\t{'b ' * 9}\tc\nd\te\tf\n")
    config = CopyAPEConfig(max_segment_tokens=8)
    encoded = encode_corpus(load_corpus(path, "post-editing"), train_tokenizer([""], 300), config, "c")
    assert list(encoded["line"]) == [2, 5]
    assert caplog.messages == [
        "c: read 4 rows, left out 2",
        "c: left out 1 with an empty side: line 3",
        "c: left out 1 with a side longer than 8 tokens: line 4",
    ]


def test_report_overlap_logs_dev_rows_in_training_set(caplog):
    caplog.set_level(logging.INFO, "hf_evalmt")
    train = create_corpus(src=["d", "x"], tgt=["e", "z"])
    dev = create_corpus(src=["x", "d"], tgt=["y", "e"])
    report_overlap(train, dev, "dev")
    assert caplog.messages == ["dev: 1 of 2 rows are in the training set too: line 8"]


@pytest.mark.parametrize("trim_vocabulary", [False, True])
@pytest.mark.parametrize("create_model", [new_translator, new_post_editor])
def test_vocabulary_gains_every_letter_of_training_text(tiny_t5, create_model, trim_vocabulary):
    rows = create_corpus(src=["one"], mt=["eins"], pe=["Łódź ẞ"])
    model, tokenizer = create_model(rows, str(tiny_t5), trim_vocabulary=trim_vocabulary)
    assert [len(tokenizer.tokenize(letter)) for letter in "Łóźẞ"] == [2, 2, 2, 2]  # a space and the letter
    assert set("Łóźẞ") <= set(model.config.known_characters)
    assert "鹿" not in model.config.known_characters
    assert model.generation_config.suppress_tokens == [tokenizer.unk_token_id]


def test_t5_small_generates_missing_capitals_without_training(t5_small):
    rows = create_corpus(src=["a"], tgt=["b"])
    model, tokenizer = new_translator(rows, t5_small, source_lang="en", target_lang="de")
    translations = Translator(model, tokenizer)(["Open the file.", "Save the changes."])
    assert translations == ["Öffnen Sie die Datei.", "Speichern Sie die Änderungen."]


@pytest.mark.parametrize(
    "columns",
    [{"src": ["Go"], "tgt": ["Geh"]}, {"id": [3], "translation": [{"de": "Geh", "en": "Go"}]}],
)
def test_encode_corpus_accepts_any_text_dataset(columns):
    config = EvalMTConfig(source_lang="en", target_lang="de")
    encoded = encode_corpus(Dataset.from_dict(columns), train_tokenizer([""], 300), config)
    assert list(encoded["segment"]) == [["Go", "Geh"]]
