import copy
import subprocess
import sys

import pytest
import torch
from datasets import Dataset
from safetensors.torch import load_file
from torch.testing import assert_close
from transformers import TrainerCallback

from hf_evalmt import EvalMTTrainer, EvalMTTrainingArguments
from tests.support.model_factories import (
    MODEL_VARIANTS,
    collate_rows,
    compute_gradients,
    create_post_editor,
    generate_id_rows,
)
from tests.training.distributed_worker import MODEL_FACTORIES

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
ROWS = generate_id_rows(40, with_mt=True)


class RecordingCallback(TrainerCallback):
    """Records the gradients and the loss of each step, and the number of captured graphs."""

    def __init__(self, trainer):
        self.trainer = trainer
        self.gradients = []
        self.losses = []
        self.graph_count = 0

    def on_pre_optimizer_step(self, args, state, control, model, **_):
        self.gradients.append(
            {name: weight.grad.cpu() for name, weight in model.named_parameters() if weight.grad is not None}
        )
        if self.trainer.graph_runner is not None:
            self.graph_count = len(self.trainer.graph_runner.graphs)

    def on_log(self, args, state, control, logs, **_):
        if "loss" in logs:
            self.losses.append(logs["loss"])


def train_and_record(model, output_directory, checkpoint=None, **settings):
    defaults = {"max_tokens": 64, "max_steps": 12, "bf16": False, "phase_switch": 0.5}
    defaults |= {"logging_steps": 1, "save_strategy": "no"}
    args = EvalMTTrainingArguments(output_directory, **(defaults | settings))
    trainer = EvalMTTrainer(copy.deepcopy(model), args, train_dataset=Dataset.from_list(ROWS))
    recording = RecordingCallback(trainer)
    trainer.add_callback(recording)
    trainer.train(checkpoint)
    return recording


@pytest.mark.parametrize("variant", MODEL_VARIANTS)
def test_gpu_loss_and_gradients_match_cpu(variant):
    model = MODEL_VARIANTS[variant]().train()
    batch = collate_rows(ROWS)
    cpu_loss = model(**batch).loss
    cpu_gradients = compute_gradients(model, cpu_loss)
    gpu_loss = model.cuda()(**{name: tensor.cuda() for name, tensor in batch.items()}).loss
    assert_close(gpu_loss, cpu_loss, check_device=False, atol=1e-4, rtol=1e-3)
    assert_close(compute_gradients(model, gpu_loss), cpu_gradients, check_device=False, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("variant", MODEL_VARIANTS)
def test_cuda_graph_steps_match_eager_steps(variant, tmp_path):
    model = MODEL_VARIANTS[variant]()
    settings = {"optim": "sgd", "learning_rate": 0.01, "gradient_accumulation_steps": 2}
    settings["objective"] = "bow" if variant == "marian" else "none"
    graph_run = train_and_record(model, tmp_path, cuda_graphs=True, **settings)
    eager_run = train_and_record(model, tmp_path, cuda_graphs=False, **settings)
    assert 1 < graph_run.graph_count < 24
    assert eager_run.graph_count == 0
    assert_close(graph_run.gradients, eager_run.gradients, atol=1e-4, rtol=1e-3)
    assert graph_run.losses == pytest.approx(eager_run.losses, rel=1e-3)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("variant", ["m2m_100", "t5", "post-editor"])
def test_half_precision_losses_match_fp32(variant, precision, tmp_path):
    model = MODEL_VARIANTS[variant]()
    half_precision_run = train_and_record(model, tmp_path, learning_rate=1e-4, **{precision: True})
    fp32_run = train_and_record(model, tmp_path, learning_rate=1e-4)
    assert half_precision_run.losses == pytest.approx(fp32_run.losses, rel=0.02)


@pytest.mark.parametrize("variant", MODEL_VARIANTS)
def test_eager_gpu_steps_match_cpu_steps_without_synchronizing(variant, tmp_path, monkeypatch):
    model = MODEL_VARIANTS[variant]()
    settings = {"optim": "sgd", "learning_rate": 0.0, "cuda_graphs": False, "max_tokens": 4096, "max_steps": 2}
    original_step = EvalMTTrainer.training_step

    def run_strict_step(trainer, *args):
        torch.cuda.set_sync_debug_mode("error" if trainer.state.global_step else "default")
        try:
            return original_step(trainer, *args)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(EvalMTTrainer, "training_step", run_strict_step)
    recording = train_and_record(model, tmp_path, **settings)
    assert recording.losses[-1] == pytest.approx(
        model(**collate_rows(ROWS, model.config.pad_token_id)).loss.item(), rel=1e-3
    )


def test_ddp_gradients_with_cuda_graphs_match_eager_ddp(tmp_path):
    """With one GPU, both processes share it through Gloo."""
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node", "2", "--nnodes", "1"]
    command += ["--rdzv_backend", "c10d", "--rdzv_endpoint", "127.0.0.1:0", "--local_addr", "127.0.0.1"]
    subprocess.run([*command, "-m", "tests.gpu.ddp_worker", tmp_path], check=True, timeout=150)
    results = torch.load(tmp_path / "results.pt")
    for create_model in MODEL_FACTORIES:
        graph_gradients, eager_gradients = results[create_model.__name__]
        assert_close(graph_gradients, eager_gradients, atol=1e-4, rtol=1e-3)


def test_cuda_graph_resamples_dropout_at_each_replay(tmp_path):
    model = create_post_editor(dropout=0.3)
    recording = train_and_record(model, tmp_path, max_tokens=4096, learning_rate=0.0, phase_switch=0.0)
    assert recording.graph_count == 1
    assert len(set(recording.losses)) > 10


def test_cuda_graph_run_with_dropout_resumes_with_same_weights(tmp_path):
    model = create_post_editor(dropout=0.3)
    settings = {"save_strategy": "steps", "save_steps": 4, "optim": "sgd", "learning_rate": 0.1}
    train_and_record(model, tmp_path / "uninterrupted", **settings)
    train_and_record(model, tmp_path / "resumed", str(tmp_path / "uninterrupted/checkpoint-4"), **settings)
    expected = load_file(tmp_path / "uninterrupted/checkpoint-12/model.safetensors")
    assert_close(load_file(tmp_path / "resumed/checkpoint-12/model.safetensors"), expected)
