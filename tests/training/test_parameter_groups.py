import shutil

import pytest
import torch
from datasets import Dataset
from torch.testing import assert_close
from transformers import AutoConfig

from hf_evalmt import EvalMTTrainer, EvalMTTrainingArguments, new_translator
from tests.support.model_factories import create_translator, generate_id_rows

DATASET = Dataset.from_list(generate_id_rows(25, with_mt=False) * 100)
SCALE_NAMES = ("evaluator_input_scale", "evaluator_output_scale")


def create_trainer(model, output_directory, dataset=DATASET, **settings):
    settings = {"max_tokens": 48, "bf16": False, "warmup_steps": 0} | settings
    return EvalMTTrainer(model, EvalMTTrainingArguments(output_directory, **settings), train_dataset=dataset)


def create_t5_with_large_embeddings():
    torch.manual_seed(0)
    model = create_translator("t5")
    with torch.no_grad():
        model.get_input_embeddings().weight *= 20
    return model


def test_relative_learning_rate_scales_steps_of_large_weights_only(tmp_path):
    model = create_t5_with_large_embeddings()
    embeddings = model.get_input_embeddings().weight
    queries = model.get_encoder().block[0].layer[0].SelfAttention.q.weight
    initial_embeddings, initial_queries = embeddings.detach().clone(), queries.detach().clone()
    trainer = create_trainer(model, tmp_path, max_steps=1, logging_steps=1, learning_rate=1e-3, weight_decay=0)
    trainer.train()
    embedding_rms = initial_embeddings.square().mean().sqrt().item()
    assert (embeddings - initial_embeddings).abs().max().item() == pytest.approx(0.004 * embedding_rms, rel=0.01)
    assert (queries - initial_queries).abs().max().item() == pytest.approx(1e-3, rel=0.01)
    assert trainer.state.log_history[0]["learning_rate"] == pytest.approx(1e-3)


def test_relative_learning_rate_preserves_effective_weight_decay(tmp_path):
    groups = create_trainer(create_t5_with_large_embeddings(), tmp_path).create_optimizer().param_groups
    decays = [group["lr"] * group["weight_decay"] for group in groups if group["weight_decay"]]
    assert len({group["lr"] for group in groups}) > 2
    assert decays == pytest.approx([6e-4 * 0.01] * len(decays))


@pytest.mark.parametrize(
    "family, settings, expected",
    [
        ("t5", {}, 0.004),
        ("t5", {"dataset": DATASET.select(range(100))}, 0.0008),
        ("mt5", {"learning_rate": 1e-5}, 1e-4),
        ("t5", {"relative_learning_rate": 0}, 0),
        ("t5", {"optim": "sgd"}, 0),
        ("t5", {"muon": True}, 0),
        ("marian", {}, 0),
    ],
)
def test_relative_learning_rate_is_default_only_for_t5_with_adam(family, settings, expected, tmp_path):
    trainer = create_trainer(create_translator(family), tmp_path, **settings)
    assert trainer.args.relative_learning_rate == pytest.approx(expected)
    assert (len(trainer.create_optimizer().param_groups) > 2) == (expected > 0)


def test_resumed_run_restores_group_learning_rates(tmp_path):
    settings = {"max_steps": 6, "save_steps": 3, "save_strategy": "steps"}
    uninterrupted = create_trainer(create_t5_with_large_embeddings(), tmp_path / "uninterrupted", **settings)
    uninterrupted.train()
    resumed = create_trainer(create_translator("t5"), tmp_path / "resumed", **settings)
    resumed.model.config.update({name: getattr(uninterrupted.model.config, name) for name in SCALE_NAMES})
    resumed.train(str(tmp_path / "uninterrupted/checkpoint-3"))
    assert_close(resumed.model.state_dict(), uninterrupted.model.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("row_count, requested, expected", [(2499, None, 0.1), (2500, None, 0), (2500, 0.2, 0.2)])
def test_new_translator_keeps_t5_dropout_on_small_corpus(row_count, requested, expected, tiny_t5, tmp_path):
    shutil.copytree(tiny_t5, tmp_path / "t5")
    AutoConfig.from_pretrained(tiny_t5, dropout_rate=0.1).save_pretrained(tmp_path / "t5")
    corpus = Dataset.from_dict({"line": range(row_count), "src": ["a"] * row_count, "tgt": ["b"] * row_count})
    model, _ = new_translator(corpus, str(tmp_path / "t5"), dropout=requested, source_lang="en", target_lang="de")
    assert model.translator.get_encoder().dropout.p == expected
