"""Training steps as CUDA graphs. The models' kernels are so short that launch overhead dominates a step."""

import math
from collections.abc import Callable, Hashable
from itertools import compress
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.parallel import DistributedDataParallel
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.training_args import OptimizerNames

from ...models import CopyAPEForConditionalGeneration, EvalMTForConditionalGeneration
from ...models.packing import IGNORE_INDEX
from ..adapters import has_adapter
from ..arguments import EvalMTTrainingArguments
from ..data_loader import Batch

type Losses = dict[str, Tensor]
type Replay = Callable[[], Tensor]

_CAPTURABLE_MODEL_TYPES = ("bart", "m2m_100", "marian", "mbart", "mt5", "t5")  # no host-device synchronization
_HOOKED_OPTIMIZERS = ("lomo", "layerwise", "schedule_free")  # `Trainer.training_step` or a hook runs part of these
_BATCH_KEYS = {"input_ids", "attention_mask", "labels"}
_MIN_BUCKET_WIDTH = 4
_BUCKETS_PER_DOUBLING = 4
_BUFFER_ALIGNMENT = 128  # elements, so that fused kernels can use vectorized loads


def find_unsupported_feature(wrapped_model: nn.Module, batch: Batch, args: EvalMTTrainingArguments) -> str | None:
    """Return a feature of the run that rules out graphs, or None. A replay runs no Python, and therefore no hooks."""
    is_ddp = isinstance(wrapped_model, DistributedDataParallel)
    is_used = {
        "fp16": args.mixed_precision not in ("no", "bf16"),
        "neftune_noise_alpha": args.neftune_noise_alpha,
        "torch_compile": args.torch_compile,
        "torch_empty_cache_steps": args.torch_empty_cache_steps,
        f"optim {OptimizerNames(args.optim).value}": any(name in args.optim for name in _HOOKED_OPTIMIZERS),
        "parallelism other than DDP": args.n_gpu > 1 or is_ddp != (args.world_size > 1),
        "additional inputs from data_collator": set(batch) - {"copy_targets"} != _BATCH_KEYS,
        "adapters, layer drop, activation checkpointing or this backbone": not can_capture_model(
            wrapped_model.module if is_ddp else wrapped_model
        ),
    }
    return next((feature for feature, value in is_used.items() if value), None)


def can_capture_model(model: PreTrainedModel) -> bool:
    """Return whether `model` launches the same kernels for every batch of one shape."""
    if type(model) not in (CopyAPEForConditionalGeneration, EvalMTForConditionalGeneration):
        return False
    if model.dtype == torch.float16 or has_adapter(model):
        return False
    if any(getattr(module, "gradient_checkpointing", False) for module in model.modules()):
        return False
    base_config = getattr(model.config, "translator", None)
    if base_config is None:
        return True
    return (
        base_config.model_type in _CAPTURABLE_MODEL_TYPES
        and base_config._attn_implementation == "sdpa"
        and not any(getattr(base_config, name, 0) for name in ("encoder_layerdrop", "decoder_layerdrop"))
    )


def _round_up(size: int, multiple: int) -> int:
    return math.ceil(size / multiple) * multiple


def _get_bucket_size(size: int) -> int:
    power_of_two = 1 << (size.bit_length() - 1)
    return _round_up(size, max(_MIN_BUCKET_WIDTH, power_of_two // _BUCKETS_PER_DOUBLING))


def pad_to_bucket_shapes(batch: Batch, pad_token_id: int, max_length: int) -> Batch:
    """Pad each `[batch, length]` tensor to bucket sizes, but not beyond `max_length` columns.

    Added rows repeat the first input and have no labels, so they do not contribute to the loss.
    """
    padding_values = {"input_ids": pad_token_id, "attention_mask": 0}
    padded_batch = {}
    for name, tensor in batch.items():
        batch_size, length = tensor.shape
        padded_length = max(length, min(max_length, _get_bucket_size(length)))
        padded = tensor.new_full((_get_bucket_size(batch_size), padded_length), padding_values.get(name, IGNORE_INDEX))
        padded[:batch_size, :length] = tensor
        if name in padding_values:
            padded[batch_size:, :length] = tensor[0]
        padded_batch[name] = padded
    return padded_batch


def create_static_batch(batch: Batch, scalars: dict[str, Tensor | float], config: PreTrainedConfig) -> Batch:
    """Return the inputs of a captured step: `batch` padded to bucket shapes, and `scalars` as tensors."""
    padded_batch = pad_to_bucket_shapes(batch, config.pad_token_id, config.max_segment_tokens)
    return padded_batch | {name: torch.as_tensor(value) for name, value in scalars.items()}


class GradientBuffers:
    """Gradients at fixed addresses. They are views of a few blocks, so that zeroing them takes few kernel launches."""

    def __init__(self) -> None:
        self.buffers: dict[nn.Parameter, Tensor] = {}
        self.blocks: list[Tensor] = []

    def allocate_buffers(self, parameters: list[nn.Parameter]) -> None:
        """Allocate a buffer for each of `parameters` that has none, in one block per dtype."""
        new_parameters = [parameter for parameter in parameters if parameter not in self.buffers]
        for dtype in dict.fromkeys(parameter.dtype for parameter in new_parameters):
            group = [parameter for parameter in new_parameters if parameter.dtype == dtype]
            sizes = [_round_up(parameter.numel(), _BUFFER_ALIGNMENT) for parameter in group]
            block = torch.zeros(sum(sizes), dtype=dtype, device=group[0].device)
            self.blocks.append(block)
            for parameter, chunk in zip(group, block.split(sizes), strict=True):
                self.buffers[parameter] = chunk[: parameter.numel()].view(parameter.shape)

    def attach_buffers(self, parameters: list[nn.Parameter]) -> None:
        """Make each parameter's buffer its `grad`, preserving the gradient accumulated so far."""
        is_accumulating = any(parameter.grad is buffer for parameter, buffer in self.buffers.items())
        if not is_accumulating:
            for block in self.blocks:
                block.zero_()
        for parameter in parameters:
            buffer = self.buffers[parameter]
            if parameter.grad is None:
                parameter.grad = buffer.zero_() if is_accumulating else buffer
            elif parameter.grad is not buffer:
                parameter.grad = buffer.copy_(parameter.grad)

    def average_across_processes(self) -> None:
        """Replace each gradient by its mean over all processes, as DDP's hooks do after an eager backward pass."""
        for block in self.blocks:
            torch.distributed.all_reduce(block.div_(torch.distributed.get_world_size()))


class GraphRecorder:
    """Captures functions as CUDA graphs that share one memory pool. All use of the CUDA API is in this class."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.memory_pool = torch.cuda.graph_pool_handle()
        self.stream = torch.cuda.Stream(device)

    def record_function(
        self, function: Callable[[], Tensor], warm_up: Callable[[], object], needs_warmup: bool
    ) -> Replay:
        """Capture `function` without running it. `warm_up` does the same work without side effects."""
        graph = torch.cuda.CUDAGraph()
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            if needs_warmup:  # libraries initialize lazily, which cannot be captured
                with torch.random.fork_rng([self.device]):  # so that a resumed run has the same random state
                    warm_up()
                torch.cuda.empty_cache()
            # The data loader pins memory in another thread, and NCCL polls its events in another.
            graph.capture_begin(self.memory_pool, capture_error_mode="thread_local")
            output = function()
            graph.capture_end()
        torch.cuda.current_stream().wait_stream(self.stream)

        def replay_graph() -> Tensor:
            graph.replay()
            return output.clone()  # the next graph may overwrite it

        return replay_graph


class _GraphKey(NamedTuple):
    variant: Hashable
    input_shapes: tuple[tuple[str, torch.Size], ...]
    requires_grad: tuple[bool, ...]


class _CapturedGraph(NamedTuple):
    replay: Replay  # returns `[len(loss_names)]`
    inputs: Batch
    loss_names: list[str]
    used_parameters: list[nn.Parameter]


class CudaGraphRunner:
    """Captures the forward and backward pass of an unwrapped model once for each input shape, and replays it."""

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.parameters = dict(model.named_parameters())
        self.device = next(model.parameters()).device
        self.gradients = GradientBuffers()
        self.graphs: dict[_GraphKey, _CapturedGraph] = {}
        self.recorder = GraphRecorder(self.device)

    def run_step(self, compute_losses: Callable[..., Losses], inputs: Batch, variant: Hashable) -> Losses:
        """Return `compute_losses(forward, **inputs)`, and accumulate the gradient of its `loss` entry in the model.

        `variant` must differ between calls in which `compute_losses` takes different code paths.
        """
        input_shapes = tuple((name, tensor.shape) for name, tensor in inputs.items())
        key = _GraphKey(variant, input_shapes, tuple(weight.requires_grad for weight in self.parameters.values()))
        if key not in self.graphs:
            needs_warmup = all(other_key.variant != variant for other_key in self.graphs)
            device_inputs = {name: tensor.to(self.device, copy=True) for name, tensor in inputs.items()}
            self.graphs[key] = self._capture_graph(compute_losses, device_inputs, needs_warmup)
        captured = self.graphs[key]
        for name, tensor in inputs.items():
            source = tensor if tensor.device == self.device else tensor.pin_memory()
            captured.inputs[name].copy_(source, non_blocking=True)
        self.gradients.attach_buffers(captured.used_parameters)
        return dict(zip(captured.loss_names, captured.replay(), strict=True))

    def _capture_graph(
        self, compute_losses: Callable[..., Losses], inputs: Batch, needs_warmup: bool
    ) -> _CapturedGraph:
        trainable = {name: weight for name, weight in self.parameters.items() if weight.requires_grad}
        loss_names: list[str] = []
        used_parameters: list[nn.Parameter] = []

        def compute_gradients() -> tuple[Tensor, list[Tensor]]:
            # DDP keeps each parameter's autograd node alive on the default stream, which a capture must not wait for.
            # Aliases have the same memory and new nodes.
            aliases = {name: weight.detach().requires_grad_() for name, weight in trainable.items()}
            losses = compute_losses(lambda **kwargs: functional_call(self.model, aliases, (), kwargs), **inputs)
            gradients = torch.autograd.grad(losses["loss"], list(aliases.values()), allow_unused=True)
            loss_names[:] = losses
            used_parameters[:] = compress(trainable.values(), (gradient is not None for gradient in gradients))
            stacked_losses = torch.stack([loss.detach().float() for loss in losses.values()])
            return stacked_losses, [gradient for gradient in gradients if gradient is not None]

        def accumulate_gradients() -> Tensor:
            losses, gradients = compute_gradients()
            for parameter, gradient in zip(used_parameters, gradients, strict=True):
                self.gradients.buffers[parameter].add_(gradient)
            return losses

        self.gradients.allocate_buffers(list(trainable.values()))
        replay = self.recorder.record_function(accumulate_gradients, compute_gradients, needs_warmup)
        return _CapturedGraph(replay, inputs, loss_names, used_parameters)
