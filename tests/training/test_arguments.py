"""Each setting takes effect, is refused, or gives a warning."""

from dataclasses import replace

import pytest
import torch
from datasets import Dataset

from hf_evalmt import EvalMTTrainer, EvalMTTrainingArguments, InputError, new_post_editor, new_translator
from hf_evalmt.runner.config import override_flags
from hf_evalmt.training.optimization.muon import Muon
from tests.support.model_factories import create_post_editor, create_translator, generate_id_rows

DATASET = Dataset.from_list(generate_id_rows(24, with_mt=True))
TRIPLETS = Dataset.from_list([{"src": "one", "mt": "ein", "pe": "eins"}])


def create_trainer(directory, create_model=create_post_editor, trainer_kwargs=None, **settings):
    args = EvalMTTrainingArguments(directory, bf16=False, **settings)
    return EvalMTTrainer(create_model(), args, train_dataset=DATASET, **(trainer_kwargs or {}))


@pytest.mark.parametrize("batch_size", [3, 8])
def test_trainer_batches_by_explicit_row_count(batch_size, tmp_path):
    loader = create_trainer(tmp_path, per_device_train_batch_size=batch_size).get_train_dataloader()
    assert {len(batch["labels"]) for batch in loader} == {batch_size}


def test_trainer_batches_by_row_count_assigned_after_construction(tmp_path):
    args = EvalMTTrainingArguments(tmp_path).set_dataloader(train_batch_size=8)
    assert EvalMTTrainer(create_post_editor(), args, train_dataset=DATASET).args.max_tokens == 0


def test_resolved_arguments_can_be_copied_for_another_trainer(tmp_path):
    args = replace(create_trainer(tmp_path).args, seed=1)
    assert EvalMTTrainer(create_post_editor(), args, train_dataset=DATASET).args.max_tokens == 2048


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"max_tokens": 64, "per_device_train_batch_size": 8}, "max_tokens 64 and per_device_train_batch_size"),
        ({"max_tokens": 64, "dataloader_drop_last": True}, "max_tokens 64 and dataloader_drop_last"),
        ({"max_tokens": 64, "train_sampling_strategy": "sequential"}, "train_sampling_strategy"),
        ({"muon": True, "optim": "sgd"}, "muon contradicts optim sgd"),
        ({"use_liger_kernel": True}, "use_liger_kernel"),
        ({"label_names": ["targets"]}, "label_names"),
        ({"greater_is_better": True}, "greater_is_better"),
        ({"average_checkpoints": 5, "save_total_limit": 2}, "exceeds save_total_limit"),
        ({"identity_fraction": 1.5}, "identity_fraction"),
        ({"identity_fraction": -0.1}, "identity_fraction"),
        ({"trainer_kwargs": {"compute_loss_func": print}}, "compute_loss_func"),
    ],
)
def test_trainer_rejects_contradiction(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        create_trainer(tmp_path, **settings)


@pytest.mark.parametrize(
    "settings, name",
    [
        ({"max_steps": 2, "num_train_epochs": 1}, "num_train_epochs"),
        ({"objective_weight": 2.0}, "objective_weight"),
        ({"eval_steps": 5}, "eval_steps"),
        ({"save_strategy": "no", "save_steps": 5}, "save_steps"),
        ({"create_model": create_translator, "hints": False}, "hints"),
    ],
)
def test_trainer_warns_about_unused_setting(settings, name, tmp_path, caplog):
    create_trainer(tmp_path, **settings)
    assert f"{name} has no effect" in caplog.text


def test_trainer_does_not_warn_about_defaults(tmp_path, caplog):
    create_trainer(tmp_path)
    assert "no effect" not in caplog.text


@pytest.mark.parametrize(
    "settings, optimizer_class",
    [
        ({}, Muon),
        ({"optim": "adamw_torch_fused"}, torch.optim.AdamW),
        ({"optim": "sgd"}, torch.optim.SGD),
    ],
)
def test_explicit_optimizer_replaces_default_muon(settings, optimizer_class, tmp_path):
    assert type(create_trainer(tmp_path, **settings).create_optimizer()) is optimizer_class


@pytest.mark.parametrize("settings, expected", [({}, 0.1), ({"label_smoothing_factor": 0.0}, 0.0)])
def test_explicit_label_smoothing_factor_replaces_config_value(settings, expected, tmp_path):
    assert create_trainer(tmp_path, create_translator, **settings).model.config.label_smoothing == expected


def test_generation_max_length_limits_predictions(tmp_path):
    trainer = create_trainer(tmp_path, create_translator, generation_max_length=4)
    trainer.model.generation_config.min_length = 8
    assert trainer.predict(DATASET.select([0, 1])).predictions.shape == (2, 3)


def test_predict_rejects_unsupported_generation_argument(tmp_path):
    with pytest.raises(InputError, match="not do_sample"):
        create_trainer(tmp_path).predict(DATASET, do_sample=True)


def test_load_best_model_at_end_false_keeps_last_weights(tmp_path):
    scores = iter([2.0, 1.0])
    kwargs = {"eval_dataset": DATASET.select([0]), "compute_metrics": lambda _: {"bleu": next(scores)}}
    settings = {"max_steps": 2, "eval_steps": 1, "metric_for_best_model": "bleu", "load_best_model_at_end": False}
    trainer = create_trainer(tmp_path, trainer_kwargs=kwargs, **settings)
    trainer.train()
    assert trainer.summary.scores == {"bleu": 1.0}


def test_command_flag_replaces_alternative_flag_of_recipe():
    flags = override_flags({"max_tokens": "8192", "seed": "1"}, {"per_device_train_batch_size": ["4"]})
    assert flags == {"seed": "1", "per_device_train_batch_size": ["4"]}


@pytest.mark.parametrize("factory", [new_translator, new_post_editor])
@pytest.mark.parametrize(
    "settings, message",
    [({"label_smothing": 0.1}, "did you mean label_smoothing"), ({"init_from": "t5", "size": "tiny"}, "exclude")],
)
def test_factory_rejects_ignored_argument(factory, settings, message):
    with pytest.raises(InputError, match=message):
        factory(TRIPLETS, **settings)


def test_factory_warns_about_setting_of_disabled_module(caplog):
    new_post_editor(TRIPLETS, use_copynet=False, copy_weight=0.5)
    assert "copy_weight has no effect with use_copynet false" in caplog.text
