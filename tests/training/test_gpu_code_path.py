"""The trainer's code path for GPUs, run on a CPU. The CUDA API itself is tested in tests/gpu."""

from types import SimpleNamespace

import pytest
import torch
from datasets import Dataset
from torch.testing import assert_close

from benchmarks.speed.step_profile import profile_step
from hf_evalmt import EvalMTTrainingArguments
from hf_evalmt.training.acceleration.batch_size import get_default_token_budget
from hf_evalmt.training.acceleration.cuda_graphs import find_unsupported_feature
from tests.support.model_factories import MODEL_VARIANTS, collate_rows, create_post_editor, generate_id_rows
from tests.training.distributed_worker import MODEL_FACTORIES, emulate_cuda_graphs, run_one_step

ROWS = generate_id_rows(4, with_mt=True)


@pytest.mark.parametrize("variant", ["m2m_100", "kl", "corrected decoder", "post-editor", "warm form"])
def test_step_on_cuda_path_has_no_synchronization(variant):
    counter = profile_step(MODEL_VARIANTS[variant](), Dataset.from_list(ROWS), as_on_cuda=True)
    assert counter.synchronizations == {}


def test_profile_step_detects_synchronizations_of_packed_step():
    counter = profile_step(create_post_editor(), Dataset.from_list(ROWS), as_on_cuda=False)
    assert {"aten.nonzero.default", "aten._local_scalar_dense.default", "tolist"} <= counter.synchronizations.keys()


@pytest.mark.parametrize("create_model", MODEL_FACTORIES)
def test_graph_runner_accumulates_same_gradients_as_eager_step(create_model, tmp_path):
    expected = run_one_step(create_model, tmp_path, batch_size=8, accumulation_steps=1)
    with emulate_cuda_graphs() as replays:
        assert_close(run_one_step(create_model, tmp_path, batch_size=2, accumulation_steps=4), expected)
    assert len(replays) == 4


@pytest.mark.parametrize(
    "settings, feature",
    [
        ({}, None),
        ({"neftune_noise_alpha": 5.0}, "neftune_noise_alpha"),
        ({"optim": "schedule_free_adamw"}, "optim schedule_free_adamw"),
    ],
)
def test_find_unsupported_feature_names_setting(settings, feature, tmp_path):
    args = EvalMTTrainingArguments(tmp_path, **settings)
    assert find_unsupported_feature(create_post_editor(), collate_rows(ROWS), args) == feature


@pytest.mark.parametrize(
    "device, gigabytes, corpus_token_count, world_size, expected",
    [
        ("cpu", 80, 10**9, 1, 1024),
        ("cuda", 80, 10**4, 1, 1024),
        ("cuda", 80, 1_300_000, 1, 4096),
        ("cuda", 80, 1_300_000, 2, 2048),
        ("cuda", 80, 10**9, 1, 16384),
        ("cuda", 16, 10**9, 1, 4096),
    ],
)
def test_default_token_budget_follows_device_and_corpus(
    device, gigabytes, corpus_token_count, world_size, expected, monkeypatch
):
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=gigabytes * 2**30))
    config = SimpleNamespace(warm_started=True, hidden_size=512)
    args = SimpleNamespace(device=torch.device(device), world_size=world_size, gradient_accumulation_steps=1)
    assert get_default_token_budget(config, args, corpus_token_count) == expected
