"""The preconditions of graph capture. The capture itself is tested in tests/gpu."""

import copy
from functools import partial

import pytest
import torch
from torch.testing import assert_close

from hf_evalmt import EvalMTTrainer, EvalMTTrainingArguments
from hf_evalmt.training.acceleration.cuda_graphs import (
    GradientBuffers,
    can_capture_model,
    create_static_batch,
    pad_to_bucket_shapes,
)
from hf_evalmt.training.translation.objectives import compute_bag_of_words_loss
from tests.support.model_factories import (
    MODEL_VARIANTS,
    collate_rows,
    compute_gradients,
    create_translator,
    generate_id_rows,
)

BATCH = collate_rows(generate_id_rows(5, with_mt=True))


def create_static_inputs(model, output_directory):
    task = EvalMTTrainer(copy.deepcopy(model), EvalMTTrainingArguments(output_directory)).task
    return create_static_batch(BATCH | task.precompute_static_inputs(BATCH), {}, model.config)


@pytest.mark.parametrize("variant", MODEL_VARIANTS)
def test_static_forward_on_padded_batch_preserves_losses_and_gradients(variant, tmp_path):
    model = MODEL_VARIANTS[variant]().train()
    static_inputs = create_static_inputs(model, tmp_path)
    kwargs = {} if hasattr(model, "copy_head") else {"objective": partial(compute_bag_of_words_loss, model, 0.1, 0.5)}
    actual = model(**static_inputs, static=True, **kwargs)
    expected = model(**BATCH, **kwargs)
    assert can_capture_model(model)
    assert len(static_inputs["labels"]) > len(BATCH["labels"])
    assert_close(actual.loss_terms, expected.loss_terms)
    assert_close(compute_gradients(model, actual.loss), compute_gradients(model, expected.loss), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("variant", MODEL_VARIANTS)
def test_static_forward_reads_no_tensor_value(variant, monkeypatch, tmp_path):
    """Reading a value of a tensor on the meta device raises an error."""
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda *_: False)
    model = MODEL_VARIANTS[variant]().train()
    inputs = {name: tensor.to("meta") for name, tensor in create_static_inputs(model, tmp_path).items()}
    model.to("meta")(**inputs, static=True).loss.backward()
    assert any(parameter.grad is not None and parameter.grad.is_meta for parameter in model.parameters())


def test_can_capture_model_rejects_layerdrop():
    model = create_translator()
    model.translator.config.decoder_layerdrop = 0.05
    assert not can_capture_model(model)


def test_bucket_padding_yields_few_shapes_within_max_length():
    padded_lengths = set()
    for length in range(1, 251):
        padded_length = pad_to_bucket_shapes({"labels": torch.ones(1, length)}, 1, 250)["labels"].shape[1]
        assert length <= padded_length <= min(250, 1.25 * length + 3)
        padded_lengths.add(padded_length)
    assert len(padded_lengths) <= 20


def test_gradient_buffers_accumulate_within_step_and_reset_between_steps():
    first, second, third = (torch.nn.Parameter(torch.ones(shape)) for shape in ((3, 5), (7,), (2,)))
    gradients = GradientBuffers()
    gradients.allocate_buffers([first, second])
    gradients.allocate_buffers([first, third])

    def replay_graph(*used_parameters):
        gradients.attach_buffers(list(used_parameters))
        for parameter in used_parameters:
            gradients.buffers[parameter] += 1

    for _ in range(2):
        first.grad = second.grad = None
        third.grad = torch.full((2,), 10.0)
        replay_graph(first)
        assert second.grad is None
        replay_graph(first, second, third)
        assert [parameter.grad.unique().tolist() for parameter in (first, second, third)] == [[2], [1], [11]]
