"""The DDP and FSDP runs that `test_distributed.py` launches in two processes.

They share one launch, because starting the interpreters takes longer than the runs.
"""

import gc
import os
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import torch
from accelerate import DistributedType
from accelerate.state import AcceleratorState, PartialState
from datasets import Dataset
from torch.distributed.fsdp import FSDPModule
from torch.distributed.tensor import DTensor
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, TrainerCallback

from hf_evalmt import EvalMTTrainer, EvalMTTrainingArguments, encode_corpus, load_corpus
from hf_evalmt.cli.main import main
from hf_evalmt.runner import output_directory as output_directory_module
from hf_evalmt.training.acceleration import cuda_graphs
from hf_evalmt.training.translation.task import TranslationTask
from tests.support.corpora import build_train_argv
from tests.support.model_factories import create_post_editor, create_translator, generate_id_rows

TASKS = ["post-editing", "translation"]
MODEL_FACTORIES = [create_translator, create_post_editor]
INTERRUPTED_EXIT_CODE = 130


@contextmanager
def emulate_cuda_graphs():
    """Make the trainer take its CUDA path, where a replay calls the recorded function. Yields a list of the replays."""
    replays = []

    class EagerRecorder:
        def record_function(self, function, warm_up, needs_warmup):
            def replay_function():
                replays.append(function)
                return function()

            warm_up()  # a capture also runs the Python code without changing a gradient
            return replay_function

    with (
        patch.object(cuda_graphs, "GraphRecorder", lambda device: EagerRecorder()),
        patch.object(EvalMTTrainer, "runs_on_cuda", True),
        patch.object(TranslationTask, "prepare_training"),  # on a CPU it selects eager attention
    ):
        yield replays


def run_one_step(create_model, output_directory, batch_size, accumulation_steps):
    """Return the gradients and loss terms of one optimizer step on eight rows of different lengths."""
    torch.manual_seed(0)
    tensors = {}

    class RecordingCallback(TrainerCallback):
        def on_pre_optimizer_step(self, args, state, control, model, **_):
            tensors.update({name: parameter.grad.clone() for name, parameter in model.named_parameters()})

        def on_log(self, args, state, control, logs, **_):
            tensors.update({name: torch.tensor(value) for name, value in logs.items() if "loss" in name})

    settings = {"max_tokens": 0, "max_steps": 1, "phase_switch": 0, "max_grad_norm": 0, "save_strategy": "no"}
    settings |= {"per_device_train_batch_size": batch_size, "gradient_accumulation_steps": accumulation_steps}
    args = EvalMTTrainingArguments(output_directory, bf16=False, use_cpu=True, **settings)
    dataset = Dataset.from_list(generate_id_rows(8, with_mt=True))
    EvalMTTrainer(create_model(), args, train_dataset=dataset, callbacks=[RecordingCallback()]).train()
    return tensors


def evaluate_seven_rows(model_directory, corpus, output_directory):
    """Return BLEU and TER on a number of rows that two processes cannot split evenly."""
    model = AutoModelForSeq2SeqLM.from_pretrained(model_directory)
    tokenizer = AutoTokenizer.from_pretrained(model_directory)
    dataset = encode_corpus(load_corpus(corpus / "test", "post-editing").select(range(7)), tokenizer, model.config)
    args = EvalMTTrainingArguments(output_directory, bf16=False, use_cpu=True, per_device_eval_batch_size=2)
    scores = EvalMTTrainer(model, args, processing_class=tokenizer).evaluate(dataset)
    return scores["eval_bleu"], scores["eval_ter"]


def run_train_command(argv, is_sharded=False, interrupt_step=None):
    """Run `hf-evalmt train`, check at each step whether the model is sharded, and return the exit code."""
    original_training_step = EvalMTTrainer.training_step

    def training_step(trainer, model, *args):
        assert {isinstance(weight, DTensor) for weight in model.parameters()} == {is_sharded}
        assert (sum(isinstance(module, FSDPModule) for module in model.modules()) > 3) == is_sharded
        if trainer.state.global_step == interrupt_step:
            raise KeyboardInterrupt
        return original_training_step(trainer, model, *args)

    with patch.object(EvalMTTrainer, "training_step", training_step):
        return main(argv)


def build_comparison_argv(task, corpus, output_directory, *flags):
    """Return the arguments of a run that is repeated with and without sharding."""
    schedule_flags = ["--max_steps", 4, "--eval_steps", 1, "--phase_switch", 0.5, "--learning_rate", 0.001]
    flags = [*schedule_flags, "--use_cpu", "--bf16", "false", *flags]
    if task == "translation":
        flags += ["--init_from", corpus / "backbone"]
    return build_train_argv(task, corpus, output_directory, *flags)


def run_ddp_resumption(directory, corpus):
    """Train with and without an interruption, and record the rank of each process that publishes a model."""
    flags = ["--max_steps", 6, "--eval_steps", 2, "--dropout", 0.1, "--phase_switch", 0.5, "--use_cpu"]
    original_flush = output_directory_module.flush_to_disk

    def record_rank_and_flush(*args):
        with (directory / "writer_ranks").open("a") as file:
            file.write(os.environ["RANK"])
        original_flush(*args)

    with patch.object(output_directory_module, "flush_to_disk", record_rank_and_flush):
        assert run_train_command(build_train_argv("post-editing", corpus, directory / "ddp-uninterrupted", *flags)) == 0
        argv = build_train_argv("post-editing", corpus, directory / "ddp-resumed", *flags)
        assert run_train_command(argv, interrupt_step=3) == INTERRUPTED_EXIT_CODE
        assert run_train_command(argv) == 0


def run_with_ddp(directory, corpus):
    results = {factory.__name__: run_one_step(factory, directory, 2, 2) for factory in MODEL_FACTORIES}
    with emulate_cuda_graphs() as replays:
        results["graphs"] = {factory.__name__: run_one_step(factory, directory, 2, 2) for factory in MODEL_FACTORIES}
    assert len(replays) == 2 * len(MODEL_FACTORIES)
    run_ddp_resumption(directory, corpus)
    results["scores"] = evaluate_seven_rows(directory / "ddp-uninterrupted", corpus, directory)
    if os.environ["RANK"] == "0":
        torch.save(results, directory / "results.pt")
    for task in TASKS:
        assert run_train_command(build_comparison_argv(task, corpus, directory / f"ddp-{task}", "--muon", "false")) == 0


def run_with_fsdp(directory, corpus):
    """Torch can shard between CPU processes, but Accelerate enables FSDP only on accelerators, so that is patched."""
    original_init = AcceleratorState.__init__

    def initialize_with_cpu_sharding(state, *args, **kwargs):
        original_init(state, *args, **kwargs)
        if kwargs.get("fsdp_plugin") is not None:
            state.fsdp_plugin = kwargs["fsdp_plugin"]
            state.distributed_type = PartialState().distributed_type = DistributedType.FSDP

    with patch.object(AcceleratorState, "__init__", initialize_with_cpu_sharding):
        for task in TASKS:
            argv = build_comparison_argv(task, corpus, directory / f"fsdp-{task}")
            assert run_train_command(argv, is_sharded=True) == 0
        argv = build_comparison_argv("post-editing", corpus, directory / "fsdp-resumed")
        assert run_train_command(argv, is_sharded=True, interrupt_step=1) == INTERRUPTED_EXIT_CODE
        assert run_train_command(argv, is_sharded=True) == 0


if __name__ == "__main__":
    gc.freeze()  # each `Trainer.train` runs a full garbage collection
    directory = corpus = Path(sys.argv[1])
    with patch.dict(os.environ, ACCELERATE_USE_FSDP="false"):
        run_with_ddp(directory, corpus)
    run_with_fsdp(directory, corpus)
    torch.distributed.destroy_process_group()
