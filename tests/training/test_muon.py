import copy

import pytest
import torch
from torch.testing import assert_close

from hf_evalmt import EvalMTTrainer, EvalMTTrainingArguments
from hf_evalmt.training.optimization.muon import Muon, find_hidden_matrices
from tests.support.model_factories import create_post_editor


def test_muon_matches_torch_muon_on_matrices_and_adamw_elsewhere():
    model = create_post_editor()
    reference_model = copy.deepcopy(model)
    initial_weights = copy.deepcopy(model.state_dict())
    matrices = find_hidden_matrices(reference_model)
    muon_weights = [weight for weight in reference_model.parameters() if weight in matrices]
    adamw_weights = [weight for weight in reference_model.parameters() if weight not in matrices]
    options = {"lr": 0.01, "weight_decay": 0.1}
    optimizers = [
        Muon(model.parameters(), find_hidden_matrices(model), **options),
        torch.optim.Muon(muon_weights, adjust_lr_fn="match_rms_adamw", **options),
        torch.optim.AdamW(adamw_weights, **options),
    ]
    for _ in range(3):
        for weight, reference_weight in zip(model.parameters(), reference_model.parameters(), strict=True):
            weight.grad = torch.randn_like(weight)
            reference_weight.grad = weight.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for (name, actual), expected in zip(model.named_parameters(), reference_model.parameters(), strict=True):
        if expected in matrices:  # `torch.optim.Muon` computes in bf16
            assert (actual - expected).norm() < 0.05 * (actual - initial_weights[name]).norm()
        else:
            assert_close(actual, expected)


def test_find_hidden_matrices_excludes_output_layers():
    model = create_post_editor()
    matrices = find_hidden_matrices(model)
    assert model.lm_head.weight not in matrices
    assert model.copy_head.gate.weight not in matrices


@pytest.mark.parametrize(
    "model_settings, training_settings, expected",
    [
        ({}, {}, True),
        ({"warm_started": True}, {}, False),
        ({}, {"optim": "adafactor"}, False),
        ({}, {"muon": False}, False),
    ],
)
def test_muon_is_default_only_for_small_post_editor_from_scratch(model_settings, training_settings, expected, tmp_path):
    trainer = EvalMTTrainer(
        create_post_editor(**model_settings), EvalMTTrainingArguments(tmp_path, **training_settings)
    )
    assert isinstance(trainer.create_optimizer(), Muon) == expected
