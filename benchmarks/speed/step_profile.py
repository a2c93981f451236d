"""Counts the operations of a training step, and those that would make the host wait for a GPU. It runs on a CPU."""

import tempfile
from collections import Counter
from contextlib import ExitStack
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
_VALUE_READS = (torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape)
_HOST_COPIES = (torch.Tensor.tolist, torch.Tensor.cpu)


class OperationCounter(TorchDispatchMode):
    """Counts operations other than views, and those whose result or shape the host must read."""

    def __init__(self):
        super().__init__()
        self.operation_count = 0
        self.synchronizations = Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        inputs = [value for value in tree_leaves(args) if isinstance(value, torch.Tensor)]
        is_layer_drop_sample = function is aten.rand.default and not args[0]  # it is drawn and compared on the host
        if is_layer_drop_sample or (inputs and all(hasattr(tensor, "is_on_host") for tensor in inputs)):
            if isinstance(result, torch.Tensor):
                result.is_on_host = True
            return result
        self.operation_count += not function.is_view
        reads_values = any(tag in function.tags for tag in _VALUE_READS)
        if function in (aten.index.Tensor, aten.index_put_.default):
            reads_values = any(tensor.dtype == torch.bool for tensor in tree_leaves(args[1]) if tensor is not None)
        if reads_values:
            self.synchronizations[str(function)] += 1
        return result


class HostCopyCounter(TorchFunctionMode):
    """Counts blocking copies between host and device, which dispatch no operation on a CPU."""

    def __init__(self, synchronizations):
        super().__init__()
        self.synchronizations = synchronizations

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function in _HOST_COPIES or (function is torch.tensor and (kwargs or {}).get("device")):
            self.synchronizations[function.__name__] += 1
        return function(*args, **(kwargs or {}))


def profile_step(model, rows, as_on_cuda, **settings):
    """Return the `OperationCounter` of one forward and backward pass of `EvalMTTrainer`, without CUDA graphs.

    With `as_on_cuda`, the step takes the code path of a GPU. Without, it is what `forward` does by default.
    """
    from hf_evalmt import EvalMTTrainer, EvalMTTrainingArguments
    from hf_evalmt.training.data_loader import Collator

    counter = OperationCounter()

    class ProfiledTrainer(EvalMTTrainer):
        runs_on_cuda = as_on_cuda

        def training_step(self, *args):
            with counter, HostCopyCounter(counter.synchronizations):
                return super().training_step(*args)

    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        stack.enter_context(patch("hf_evalmt.training.translation.task.TranslationTask.prepare_training"))  # keeps SDPA
        defaults = {"max_steps": 1, "phase_switch": 0, "save_strategy": "no", "logging_strategy": "no", "bf16": False}
        args = EvalMTTrainingArguments(directory, use_cpu=True, cuda_graphs=False, **(defaults | settings))
        collator = None if as_on_cuda else Collator(model.config.pad_token_id)
        ProfiledTrainer(model, args, train_dataset=rows, data_collator=collator).train()
    return counter


def measure_step_operations():
    from hf_evalmt import encode_corpus, load_corpus, new_post_editor, new_translator

    from ..harness import get_data_path
    from .training import T5_SMALL

    corpus = load_corpus(get_data_path("wmt-ape-en-de/dev"), "post-editing").select(range(8))
    print("\nOne forward and backward pass without CUDA graphs, counted on a CPU")
    for factory in (new_translator, new_post_editor):
        for init_from in (None, T5_SMALL):
            model, tokenizer = factory(corpus, init_from)
            rows = encode_corpus(corpus, tokenizer, model.config).select_columns(["input_ids", "labels"])
            for shapes, as_on_cuda in {"packed": False, "static": True}.items():
                counter = profile_step(model, rows, as_on_cuda)
                name = f"{factory.__name__}, {init_from or 'tiny'}, {shapes}"
                synchronization_count = counter.synchronizations.total()
                print(f"  {name:<46}{counter.operation_count:6,} operations{synchronization_count:4} synchronizations")
