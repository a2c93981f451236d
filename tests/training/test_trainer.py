import math

import pytest
import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.testing import assert_close
from transformers import DataCollatorForSeq2Seq, Seq2SeqTrainer, Seq2SeqTrainingArguments, TrainerCallback

import hf_evalmt
from hf_evalmt import EvalMTTrainer, EvalMTTrainingArguments, GenerationMetrics, InputError
from hf_evalmt.training.callbacks.checkpointing import list_checkpoints
from hf_evalmt.training.callbacks.phase_schedule import compute_phase_schedule
from tests.support.model_factories import collate_rows, create_post_editor, create_translator, generate_id_rows

DATASET = Dataset.from_list(generate_id_rows(24, with_mt=True))
GATE_WEIGHT = "copy_head.gate.weight"


def create_trainer(model, output_directory, callbacks=None, **settings):
    args = EvalMTTrainingArguments(output_directory, **({"max_tokens": 48, "max_steps": 4, "bf16": False} | settings))
    return EvalMTTrainer(model, args, train_dataset=DATASET, callbacks=callbacks)


def create_trainer_with_stub_metric(scores, output_directory, **settings):
    """Return a post-editor's trainer that evaluates after every step, and gets the next of `scores` each time."""
    score_iterator = iter(scores)
    args = EvalMTTrainingArguments(output_directory, eval_steps=1, metric_for_best_model="stub", **settings)
    return EvalMTTrainer(
        create_post_editor(),
        args,
        train_dataset=DATASET,
        eval_dataset=DATASET.select([0]),
        compute_metrics=lambda _: {"stub": next(score_iterator)},
    )


def create_seq2seq_trainer(model, tokenizer, dataset, output_directory, **settings):
    args = Seq2SeqTrainingArguments(
        output_directory, use_cpu=True, predict_with_generate=True, generation_max_length=9, **settings
    )
    collator = DataCollatorForSeq2Seq(tokenizer, model)
    return Seq2SeqTrainer(
        model, args, collator, dataset, dataset, tokenizer, compute_metrics=GenerationMetrics(tokenizer)
    )


def clone_parameters(model):
    return {name: parameter.detach().clone() for name, parameter in model.named_parameters()}


def find_changed_parameters(model, initial_parameters):
    return {
        name for name, parameter in model.named_parameters() if not torch.equal(parameter, initial_parameters[name])
    }


def load_checkpoint_weights(output_directory, step):
    return load_file(output_directory / f"checkpoint-{step}/model.safetensors")


@pytest.fixture(params=["translation", "post-editing"])
def t5_setup(request, corpus, tiny_t5):
    """A model initialized from the tiny T5, its tokenizer, and an encoded dataset."""
    texts = hf_evalmt.load_corpus(corpus / "dev", request.param, "en", "de").select(range(4))
    create_model = hf_evalmt.new_translator if request.param == "translation" else hf_evalmt.new_post_editor
    model, tokenizer = create_model(texts, str(tiny_t5))
    return model, tokenizer, hf_evalmt.encode_corpus(texts, tokenizer, model.config)


def test_seq2seq_trainer_updates_every_parameter(t5_setup, tmp_path):
    model = t5_setup[0]
    initial_parameters = clone_parameters(model)
    trainer = create_seq2seq_trainer(*t5_setup, tmp_path, max_steps=12, learning_rate=0.01)
    initial_metrics = trainer.evaluate()
    trainer.train()
    assert "eval_ter" in initial_metrics
    assert trainer.evaluate()["eval_loss"] < 0.8 * initial_metrics["eval_loss"]
    unchanged_names = set(initial_parameters) - find_changed_parameters(model, initial_parameters)
    assert [name for name in unchanged_names if "k_proj.bias" not in name] == []


def test_seq2seq_trainer_rejects_label_smoothing_factor(t5_setup, tmp_path):
    with pytest.raises(ValueError, match="label_smoothing_factor"):
        create_seq2seq_trainer(*t5_setup, tmp_path, label_smoothing_factor=0.1).train()


def test_predict_without_labels_preserves_row_order(t5_setup, tmp_path):
    model, tokenizer, dataset = t5_setup
    trainer = EvalMTTrainer(model, EvalMTTrainingArguments(tmp_path, bf16=False), processing_class=tokenizer)
    dataset = dataset.remove_columns("labels")
    expected = [trainer.predict(dataset.select([index])).predictions[0, :6].tolist() for index in range(len(dataset))]
    predictions = trainer.predict(dataset).predictions.tolist()
    assert [row[: len(prefix)] for row, prefix in zip(predictions, expected, strict=True)] == expected


def test_lora_updates_only_adapters_and_new_module_and_merges(t5_setup, tmp_path):
    model, tokenizer, dataset = t5_setup
    new_module = "evaluator" if hasattr(model, "evaluator") else "copy_head"
    config = LoraConfig(task_type="SEQ_2_SEQ_LM", target_modules=["q", "v", "q_proj"], modules_to_save=[new_module])
    model = get_peft_model(model, config)
    initial_parameters = clone_parameters(model)
    args = EvalMTTrainingArguments(tmp_path, max_steps=4, eval_steps=2, bf16=False, gradient_checkpointing=True)
    EvalMTTrainer(model, args, train_dataset=dataset, eval_dataset=dataset, processing_class=tokenizer).train()
    changed_names = find_changed_parameters(model, initial_parameters)
    other_names = {name for name in changed_names if "lora_" not in name}
    assert other_names
    assert other_names < changed_names
    assert [name for name in other_names if new_module not in name] == []
    inputs = collate_rows(list(dataset), tokenizer.pad_token_id)
    expected = model.eval()(**inputs).loss
    assert_close(model.merge_and_unload()(**inputs).loss, expected)


@pytest.mark.parametrize(
    "create_model, second_phase_term", [(create_translator, "guidance_loss"), (create_post_editor, "prediction_loss")]
)
def test_trainer_logs_loss_terms_of_each_phase(create_model, second_phase_term, tmp_path):
    settings = {"max_steps": 8, "phase_switch": 0.5, "logging_steps": 2, "label_smoothing_factor": 0.2}
    trainer = create_trainer(create_model(), tmp_path, **settings)
    trainer.train()
    entries = [entry for entry in trainer.state.log_history if "loss" in entry]
    assert [entry["phase"] for entry in entries] == [1, 1, 2, 2]
    assert [second_phase_term in entry for entry in entries] == [False, False, True, True]
    weights = {"copy_loss": getattr(trainer.model.config, "copy_weight", None)}
    terms = [weights.get(name, 1) * value for name, value in entries[0].items() if name.endswith("_loss")]
    assert entries[0]["loss"] == pytest.approx(sum(terms))
    assert trainer.model.config.label_smoothing == 0.2


@pytest.mark.parametrize(
    "scores, switch_step, expected",
    [
        ([1, 2, 3, 4], 3, (3, False)),
        ([2, 1, 1, 3], 9, (3, False)),
        ([2, 1, 1, 1, 1], 9, (3, True)),
        ([2, 1, 1], 0, (0, True)),
        ([2, 1, 1], math.inf, (math.inf, True)),
    ],
)
def test_phase_schedule_ends_current_phase_on_plateau(scores, switch_step, expected):
    assert compute_phase_schedule(enumerate(scores, 1), switch_step, early_stopping_patience=2) == expected


@pytest.mark.parametrize(
    "scores, expected_steps", [([1, 9, 2, 3, 4], [2]), ([1, 5, 2, 3, 9], [3, 4])], ids=["best", "average"]
)
def test_early_stopping_restores_best_weights(scores, expected_steps, tmp_path):
    settings = {"max_steps": 20, "average_checkpoints": 2, "early_stopping_patience": 2, "save_total_limit": 2}
    trainer = create_trainer_with_stub_metric(scores, tmp_path, **settings)
    trainer.train()
    assert [path.name for path in list_checkpoints(tmp_path)] == ["checkpoint-2", "checkpoint-3", "checkpoint-4"]
    expected = torch.stack([load_checkpoint_weights(tmp_path, step)[GATE_WEIGHT] for step in expected_steps]).mean(0)
    assert_close(trainer.model.state_dict()[GATE_WEIGHT], expected, atol=1e-7, rtol=0)


class NanWeightCallback(TrainerCallback):
    def on_step_begin(self, args, state, control, model, **_):
        if state.global_step == 3:
            model.lm_head.weight.data[5] = math.nan


class NanGradientCallback(TrainerCallback):
    def on_pre_optimizer_step(self, args, state, control, model, **_):
        if state.global_step == 3:
            model.lm_head.weight.grad[5] = math.nan


@pytest.mark.parametrize("callback_class", [NanWeightCallback, NanGradientCallback])
def test_trainer_stops_on_nan_before_saving(callback_class, tmp_path):
    with pytest.raises(InputError, match="no longer finite at step 4"):
        create_trainer(create_post_editor(), tmp_path, [callback_class()], max_steps=8, save_steps=1).train()
    assert list_checkpoints(tmp_path)[-1].name == "checkpoint-3"
    assert all(weight.isfinite().all() for weight in load_checkpoint_weights(tmp_path, 3).values())


def test_first_phase_is_evaluated_without_predictor_and_never_selected(tmp_path):
    trainer = create_trainer_with_stub_metric(
        [9, 9, 2, 1], tmp_path, max_steps=4, phase_switch=0.5, average_checkpoints=1
    )
    steps_with_predictor = set()

    def record_evaluation_step(module, *_):
        if not module.training:
            steps_with_predictor.add(trainer.state.global_step)

    trainer.model.encoder.predictor.register_forward_hook(record_evaluation_step)
    trainer.train()
    assert steps_with_predictor == {3, 4}
    assert torch.equal(trainer.model.state_dict()[GATE_WEIGHT], load_checkpoint_weights(tmp_path, 3)[GATE_WEIGHT])


@pytest.mark.parametrize(
    "create_model, settings, message",
    [
        (create_post_editor, {"phase_switch": 1.0}, "use_predictor false"),
        (create_post_editor, {"objective": "bow"}, "is for a translator"),
        (create_translator, {"objective": "rl"}, "requires the tokenizer"),
    ],
)
def test_trainer_rejects_arguments_incompatible_with_task(create_model, settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        create_trainer(create_model(), tmp_path, **settings)


def test_tensorboard_receives_every_loss_term(tmp_path):
    create_trainer(create_translator(), tmp_path, report_to="tensorboard").train()
    tags = EventAccumulator(str(next(tmp_path.rglob("events.*")))).Reload().Tags()["scalars"]
    assert {"train/translation_loss", "train/evaluation_loss", "train/guidance_loss"} <= set(tags)
