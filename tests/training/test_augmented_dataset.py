from copy import copy
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close
from transformers import AutoConfig

from hf_evalmt import encode_corpus, load_corpus, new_post_editor
from hf_evalmt.engines.post_editing.torch_engine import search_with_torch
from hf_evalmt.training.post_editing.augmented_dataset import AugmentedDataset, create_hint_sampler, sample_triplets
from tests.support.corpora import SMALL_POST_EDITOR_CONFIG, build_train_argv, generate_lexicon_triplets, write_corpus
from tests.support.model_factories import collate_rows, create_post_editor

CHECKPOINT_WITHOUT_HINTS = Path(__file__).parents[1] / "models/released/format-2/post-editor"
PLAIN_ROW = {"input_ids": [3, 4, 2, 5, 6, 2], "labels": [5, 7, 2]}
HINTED_ROW = PLAIN_ROW | {"input_ids": [*PLAIN_ROW["input_ids"], 4, 7, 2]}


@pytest.fixture(scope="module")
def dataset_and_tokenizer(tmp_path_factory):
    corpus = write_corpus(tmp_path_factory.mktemp("lexicon"), train_count=300, generate=generate_lexicon_triplets)
    texts = load_corpus(corpus / "train", "post-editing")
    model, tokenizer = new_post_editor(texts, **SMALL_POST_EDITOR_CONFIG)
    rows = encode_corpus(texts, tokenizer, model.config)
    sampler = create_hint_sampler(sample_triplets(rows))
    return AugmentedDataset(rows, tokenizer, model.config, sampler, identity_fraction=0, seed=0), tokenizer


def test_augmented_dataset_replaces_a_fraction_of_mts_by_their_post_edit(dataset_and_tokenizer):
    dataset, tokenizer = dataset_and_tokenizer
    dataset = copy(dataset)
    dataset.sampler = None
    dataset.identity_fraction = 0.5
    edited_indices = [index for index, row in enumerate(dataset.dataset) if row["mt"] != row["pe"]]
    identity_count = 0
    for index in edited_indices:
        row = dataset.dataset[index]
        is_identity = dataset[index]["input_ids"] == tokenizer(row["src"], row["pe"])["input_ids"]
        assert is_identity or dataset[index]["input_ids"] == row["input_ids"]
        identity_count += is_identity
    assert identity_count / len(edited_indices) == pytest.approx(0.5, abs=0.15)


def test_hint_dataset_changes_labels_only_by_hinted_terms(dataset_and_tokenizer):
    hint_dataset, tokenizer = dataset_and_tokenizer
    hint_types = set()
    for index, original_row in enumerate(hint_dataset.dataset):
        row = hint_dataset[index]
        hints = tokenizer.decode(row["input_ids"]).split("</s>")[2:-1]
        term_words = {word for hint in hints if " = " in hint for word in hint.split(" = ")[1].split()}
        label_words = tokenizer.decode(row["labels"], skip_special_tokens=True).split()
        new_words = set(label_words) - set(original_row["pe"].split())
        assert new_words <= term_words
        if term_words:
            hint_types.add("substitution" if new_words else "term")
        else:
            hint_types.add("match" if hints else "none")
    assert hint_types == {"substitution", "term", "match", "none"}


def test_hint_dataset_is_deterministic_and_differs_between_epochs(dataset_and_tokenizer):
    hint_dataset, _ = dataset_and_tokenizer

    def read_epoch(epoch):
        hint_dataset.epoch = epoch
        return [hint_dataset[index] for index in range(50)]

    first_epoch_rows = read_epoch(0)
    assert read_epoch(1) != first_epoch_rows
    assert read_epoch(0) == first_epoch_rows


def test_hint_embedding_affects_only_rows_with_hints():
    model = create_post_editor()
    initial_logits = model(**collate_rows([PLAIN_ROW])).logits
    model.add_hint_embedding()
    logits = model(**collate_rows([PLAIN_ROW, HINTED_ROW])).logits
    assert_close(logits[:1], initial_logits)
    assert not torch.allclose(logits[1:], initial_logits)


def test_hints_are_excluded_from_copy_scores_and_unedited_output():
    model = create_post_editor()
    model.add_hint_embedding()
    batch = collate_rows([PLAIN_ROW, HINTED_ROW])
    assert not model(**batch).copy_scores[:, 3:].any()
    assert model.count_mt_tokens(batch["input_ids"], batch["attention_mask"]) == 6
    unedited_ids = model.generate(
        batch["input_ids"], attention_mask=batch["attention_mask"], conservativeness=1e9, max_length=9
    )
    assert [[token_id for token_id in row[1:] if token_id != 1] for row in unedited_ids.tolist()] == [[5, 6, 2]] * 2


def test_speculative_search_with_hints_matches_generate():
    model = create_post_editor()
    model.add_hint_embedding()
    [result] = search_with_torch(model, [HINTED_ROW["input_ids"]])
    expected = model.generate(torch.tensor([HINTED_ROW["input_ids"]]), max_length=len(result.token_ids) + 1)
    assert result.token_ids == expected[0, 1:].tolist()
    assert len(result.copy_scores) == 2


def test_copynet_copies_from_hint():
    model = create_post_editor(gate_bias=30.0)
    model.add_hint_embedding()
    probabilities = model(**collate_rows([{"input_ids": [3, 2, 5, 2, 9, 2], "labels": [2]}])).logits[0, 0].exp()
    assert probabilities[9] > 0.001
    assert probabilities[[2, 5, 9]].sum() > 0.999


@pytest.mark.parametrize("hints", [True, False])
def test_continued_training_adds_hint_embedding_unless_disabled(run_cli, tmp_path, hints):
    corpus = write_corpus(tmp_path, train_count=40, dev_count=3)
    flags = ["--init_from", CHECKPOINT_WITHOUT_HINTS, "--max_steps", 2, "--hints", hints, "--keep_checkpoints"]
    assert run_cli(*build_train_argv("post-editing", corpus, tmp_path / "model", *flags)).code == 0
    assert (AutoConfig.from_pretrained(tmp_path / "model/checkpoint-2").hint_scale is not None) == hints
