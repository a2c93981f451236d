"""An interrupted run resumes to exactly the weights of an uninterrupted one."""

import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

from hf_evalmt import EvalMTTrainer
from hf_evalmt.cli.main import main
from hf_evalmt.runner import output_directory as output_directory_module
from hf_evalmt.training.callbacks.checkpointing import list_checkpoints
from tests.support.corpora import build_train_argv, write_corpus
from tests.support.shallow_preset import patch_layer_count

ROOT = Path(__file__).parents[2]
TASKS = ["translation", "post-editing"]
# One interpreter imports the libraries, and then forks a process for each command.
KILL_WHILE_SAVING = """
import gc, json, os, signal, sys
gc.disable()
import torch
import hf_evalmt.runner.train
from hf_evalmt.cli.main import main
from tests.support.shallow_preset import patch_layer_count

def save_or_kill(content, path, original=torch.save):
    if path.endswith("checkpoint-8/rng_state.pth"):
        os.kill(os.getpid(), signal.SIGKILL)
    original(content, path)

torch.save = save_or_kill
gc.freeze()
gc.enable()
for argv in json.loads(sys.argv[1]):
    if os.fork() == 0:
        with patch_layer_count(1):
            os._exit(main(argv))
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def build_short_run_argv(task, corpus, output_directory):
    """Return a run of 10 steps with dropout, a checkpoint every 2 steps and the phase switch after step 5."""
    flags = ["--max_steps", 10, "--save_steps", 2, "--eval_steps", 6, "--phase_switch", 0.5, "--dropout", 0.1]
    flags += ["--max_tokens", 24, "--lr_scheduler_type", "cosine_with_min_lr"]
    flags += ["--lr_scheduler_kwargs", '{"min_lr_rate": 0.5}']
    return build_train_argv(task, corpus, output_directory, *flags)


@pytest.fixture(scope="module", autouse=True)
def single_layer_preset():
    with patch_layer_count(1):
        yield


@pytest.fixture(scope="module")
def small_corpus(tmp_path_factory):
    """About five batches per epoch, so that checkpoints fall both inside epochs and at their ends."""
    return write_corpus(tmp_path_factory.mktemp("corpus"), train_count=12, dev_count=2)


@pytest.fixture(scope="module", params=TASKS)
def reference_run(request, small_corpus, tmp_path_factory):
    """The task, a function from an output directory to the run's arguments, and the uninterrupted run's weights."""

    def build_argv(output_directory):
        return build_short_run_argv(request.param, small_corpus, output_directory)

    directory = tmp_path_factory.mktemp("uninterrupted")
    assert main(build_argv(directory)) == 0
    weights = load_file(directory / "model.safetensors")
    return SimpleNamespace(task=request.param, build_argv=build_argv, weights=weights)


@pytest.fixture(scope="module")
def killed_runs_directory(small_corpus, tmp_path_factory):
    """Holds, for each task, the output directory of a run that got SIGKILL while it saved checkpoint-8."""
    directory = tmp_path_factory.mktemp("killed")
    argv_json = json.dumps([build_short_run_argv(task, small_corpus, directory / task) for task in TASKS])
    command = [sys.executable, "-c", KILL_WHILE_SAVING, argv_json]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.stdout.split() == [str(-signal.SIGKILL)] * len(TASKS), result.stderr
    return directory


def interrupt_training(run_cli, argv, step):
    """Run `argv`, and simulate Ctrl-C once `step` steps are complete."""

    def training_step(self, *args, original=EvalMTTrainer.training_step):
        if self.state.global_step == step:
            raise KeyboardInterrupt  # not SIGINT, which a background job ignores
        return original(self, *args)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(EvalMTTrainer, "training_step", training_step)
        assert run_cli(*argv).code == 130


def assert_resumes_exactly(run_cli, reference_run, output_directory, checkpoint_step):
    assert not (output_directory / "config.json").exists()
    result = run_cli(*reference_run.build_argv(output_directory))
    assert result.code == 0
    assert f"checkpoint-{checkpoint_step}\n" in result.err
    assert "missing keys" not in result.err
    assert "do not match" not in result.err
    assert_close(load_file(output_directory / "model.safetensors"), reference_run.weights, atol=0, rtol=0)
    assert list_checkpoints(output_directory) == []
    assert list(output_directory.glob(".*")) == []


def test_train_resumes_after_ctrl_c_in_each_phase(run_cli, reference_run, tmp_path):
    for step in (3, 5, 7, 9):
        interrupt_training(run_cli, reference_run.build_argv(tmp_path), step)
    assert_resumes_exactly(run_cli, reference_run, tmp_path, checkpoint_step=8)


def test_train_resumes_after_sigkill_while_saving(run_cli, reference_run, killed_runs_directory):
    assert_resumes_exactly(run_cli, reference_run, killed_runs_directory / reference_run.task, checkpoint_step=6)


def test_train_resumes_after_a_full_disk(run_cli, run_failing_cli, reference_run, tmp_path):
    def save_to_full_device(content, path, original=torch.save):
        original(content, "/dev/full" if str(path).endswith("checkpoint-4/optimizer.pt") else path)

    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.MonkeyPatch.context() as patch:  # while a checkpoint is saved
        patch.setattr(torch, "save", save_to_full_device)
        assert "could not save" in run_failing_cli(*reference_run.build_argv(tmp_path))
    with pytest.MonkeyPatch.context() as patch:  # while the final model is saved
        patch.setattr(output_directory_module, "flush_to_disk", raise_disk_full)
        assert "No space left" in run_failing_cli(*reference_run.build_argv(tmp_path))
    assert_resumes_exactly(run_cli, reference_run, tmp_path, checkpoint_step=10)


def test_train_replaces_another_run_only_with_overwrite(run_cli, run_failing_cli, reference_run, corpus, tmp_path):
    argv = reference_run.build_argv(tmp_path)
    interrupt_training(run_cli, argv, step=3)
    assert "another learning_rate;" in run_failing_cli(*argv, "--learning_rate", 0.1)
    assert "another training set;" in run_failing_cli(*argv, "--train", corpus / "dev")
    assert_resumes_exactly(run_cli, reference_run, tmp_path, checkpoint_step=2)
    assert "already holds a model" in run_failing_cli(*argv)

    argv += ["--overwrite", "--seed", 1]
    interrupt_training(run_cli, argv, step=3)
    assert_close(load_file(tmp_path / "model.safetensors"), reference_run.weights, atol=0, rtol=0)
    assert "Resuming" in run_cli(*argv).err
    matrices = {name: weight for name, weight in load_file(tmp_path / "model.safetensors").items() if weight.ndim > 1}
    assert [name for name in matrices if torch.equal(matrices[name], reference_run.weights[name])] == []
