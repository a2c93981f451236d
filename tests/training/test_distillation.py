"""Pruning, the distillation loss, and the distill command."""

import copy
import re
from functools import partial

import pytest
import torch
from datasets import Dataset
from torch.testing import assert_close

from hf_evalmt import EvalMTTrainer, EvalMTTrainingArguments, InputError, PostEditor, load_corpus, new_student
from hf_evalmt.engines.model_loading import load_model
from hf_evalmt.runner import teacher_comparison
from hf_evalmt.training.distillation import objective
from hf_evalmt.training.distillation.pruning import prune_feed_forward_blocks, prune_layers
from tests.support.model_factories import (
    collate_rows,
    compute_gradients,
    create_post_editor,
    create_translator,
    generate_id_rows,
)

ROWS = generate_id_rows(40, with_mt=True)
BATCH = collate_rows(ROWS)


def compute_loss(student, teacher, static=False):
    compute_objective = partial(objective.compute_distillation_loss, student, teacher, BATCH["input_ids"])
    return student(**BATCH, objective=compute_objective, static=static).loss


@pytest.mark.parametrize("settings", [{}, {"gated_ffn": True, "use_bias": False}])
@torch.no_grad()
def test_prune_feed_forward_blocks_removes_neurons_without_effect(settings):
    model = create_post_editor(**settings)
    for name, weight in model.named_parameters():
        if name.endswith("down_proj.weight"):
            weight[:, ::2] = 0
    expected = model(**BATCH).logits
    with torch.enable_grad():
        prune_feed_forward_blocks(model, 24, [BATCH])
    assert model.copy_head.feed_forward.up_proj.weight.shape == (24, 32)
    assert_close(model(**BATCH).logits, expected)


def test_prune_feed_forward_blocks_reconstructs_removed_neuron_from_correlated_one():
    model = create_post_editor(ffn_dim=2)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "up_proj" in name:
                weight[1] = weight[0]
    expected = model(**BATCH).logits
    prune_feed_forward_blocks(model, 1, [BATCH])
    assert_close(model(**BATCH).logits, expected, atol=0.1, rtol=0)


def test_prune_layers_removes_layer_that_raises_loss():
    model = create_post_editor(decoder_layers=3)
    first_layer, harmful_layer, last_layer = model.decoder.layers
    with torch.no_grad():
        harmful_layer.feed_forward.down_proj.bias += 1000 * model.lm_head.weight[30]  # no label is 30
        model.copy_head.gate.bias.fill_(-30)
    prune_layers(model, model.decoder, 2, [BATCH])
    assert list(model.decoder.layers) == [first_layer, last_layer]


@pytest.mark.parametrize("use_copynet", [True, False])
def test_distillation_gradient_is_zero_for_copy_of_teacher(use_copynet, monkeypatch):
    monkeypatch.setattr(objective, "REFERENCE_WEIGHT", 0.0)
    monkeypatch.setattr(objective, "TOP_TOKEN_COUNT", 40)
    teacher = create_post_editor(use_copynet=use_copynet, predictor_weight=0.0, copy_weight=0.0)
    student = copy.deepcopy(teacher)
    gradients = compute_gradients(student, compute_loss(student, teacher))
    assert max(gradient.abs().max() for gradient in gradients.values()) < 1e-5


def test_distillation_loss_without_teacher_terms_is_post_editing_loss(monkeypatch):
    monkeypatch.setattr(objective, "REFERENCE_WEIGHT", 1.0)
    monkeypatch.setattr(objective, "HIDDEN_STATE_WEIGHT", 0.0)
    student = create_post_editor()
    assert_close(compute_loss(student, create_post_editor()), student(**BATCH).loss)


def test_distillation_loss_is_same_with_static_shapes():
    student, teacher = create_post_editor(), create_post_editor()
    assert_close(compute_loss(student, teacher, static=True), compute_loss(student, teacher))


@pytest.mark.parametrize(
    "create_teacher, message",
    [(create_translator, "must be post-editors"), (partial(create_post_editor, vocab_size=41), "differ in vocab_size")],
)
def test_trainer_rejects_incompatible_teacher(create_teacher, message, tmp_path):
    args = EvalMTTrainingArguments(tmp_path)
    with pytest.raises(InputError, match=message):
        EvalMTTrainer(create_post_editor(), args, teacher_model=create_teacher(), train_dataset=Dataset.from_list(ROWS))


@pytest.mark.parametrize(
    "student_size, settings, message",
    [
        (0, {}, "student_size must be"),
        (0.5, {"ffn_dim": 64}, "teacher's 48"),
        (0.5, {"head_dim": 8}, "only in ffn_dim"),
    ],
)
def test_new_student_rejects_shape(student_size, settings, message, post_editor, corpus):
    dataset = load_corpus(corpus / "dev", "post-editing")
    with pytest.raises(InputError, match=message):
        new_student(dataset, *load_model(post_editor), student_size, **settings)


def test_new_student_initializes_copy_parts_from_settings(post_editor, corpus):
    teacher, tokenizer = load_model(post_editor)
    teacher.config.use_alignment_prior, teacher.alignment_prior = False, None
    student = new_student(
        load_corpus(corpus / "dev", "post-editing"), teacher, tokenizer, 1.0, use_alignment_prior=True, gate_bias=0.0
    )
    assert_close(student.alignment_prior.weight.data, student.alignment_prior.create_initial_weight())
    assert student.copy_head.gate.bias == 0 != teacher.copy_head.gate.bias
    assert_close(student.decoder.state_dict(), teacher.decoder.state_dict())


def test_distill_saves_smaller_post_editor_that_edits(post_editor, corpus, run_cli, tmp_path, monkeypatch):
    load_editor = partial(PostEditor, fp32=True)  # no ONNX conversion
    monkeypatch.setattr(teacher_comparison, "PostEditor", load_editor)
    flags = ["--train", corpus / "train", "--dev", corpus / "dev", "--output_dir", tmp_path / "student"]
    flags += ["--max_steps", 60, "--max_tokens", 160, "--learning_rate", 0.005, "--eval_strategy", "no"]
    result = run_cli("distill", post_editor, *flags)
    assert result.code == 0
    student = load_editor(tmp_path / "student")
    assert (student.engine.model.config.ffn_dim, student.engine.model.config.decoder_layers) == (32, 1)
    dev = load_corpus(corpus / "dev", "post-editing")[:]
    correct_count = sum(map(str.__eq__, student(dev["src"], dev["mt"]), dev["pe"]))
    assert correct_count >= 0.9 * len(dev["pe"]) > sum(map(str.__eq__, dev["mt"], dev["pe"]))
    assert len(re.findall(r"(Teacher|Student), num_beams [14]: TER [\d.]+, [\d.,]+ segments a second", result.err)) == 4
    assert "pruned and distilled" in (tmp_path / "student/README.md").read_text()


def test_distill_requires_post_editor_as_first_argument(translator, corpus, run_failing_cli, tmp_path):
    flags = ["--train", corpus / "train", "--output_dir", tmp_path / "student"]
    assert "needs the teacher first" in run_failing_cli("distill", *flags)
    assert "post-editor" in run_failing_cli("distill", translator, *flags)
