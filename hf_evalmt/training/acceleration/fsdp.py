"""Support for fully sharded data parallel (FSDP) training."""

import copy

import torch
from accelerate import Accelerator
from accelerate.optimizer import AcceleratedOptimizer
from torch import Tensor
from transformers import GradientCheckpointingLayer, PreTrainedModel, TrainerCallback

from ...models.layers import FeedForward, Layer
from .patches import override_attributes


def get_local_shard(weight: Tensor) -> Tensor:
    """Return this process's shard of `weight`, or `weight` itself if it is not sharded."""
    return weight.to_local() if hasattr(weight, "to_local") else weight


def configure_fsdp_wrapping(model: PreTrainedModel, accelerator: Accelerator) -> None:
    """Tell Accelerate which modules to wrap as FSDP units. All other weights are gathered for the entire pass.

    Those include our attention, whose keys are projected outside its `forward`, and the embeddings, whose matrix the
    losses read directly. Accelerate wraps any embeddings that it finds, so they are hidden from it.
    """
    plugin = accelerator.state.fsdp_plugin
    original_prepare = accelerator.prepare
    unit_classes = {
        type(module) for module in model.modules() if isinstance(module, FeedForward | GradientCheckpointingLayer)
    }
    if not plugin.transformer_cls_names_to_wrap:
        plugin.transformer_cls_names_to_wrap = sorted(unit_class.__name__ for unit_class in unit_classes - {Layer})

    def prepare_without_embeddings(*args: object, **kwargs: object) -> object:
        with override_attributes(model, get_input_embeddings=lambda: None, get_output_embeddings=lambda: None):
            return original_prepare(*args, **kwargs)

    accelerator.prepare = prepare_without_embeddings


class OptimizerStateInitCallback(TrainerCallback):
    """Initializes AdamW's state for every trainable weight.

    FSDP needs that to resume, and AdamW creates no state for weights without a gradient in the first phase.
    """

    def on_train_begin(self, *_: object, optimizer: AcceleratedOptimizer, **__: object) -> None:
        if not isinstance(optimizer.optimizer, torch.optim.AdamW):
            return
        for group in optimizer.param_groups:
            for weight in group["params"]:
                if weight.requires_grad and weight not in optimizer.state:
                    step = torch.zeros((), device=weight.device if group["fused"] else "cpu")
                    moments = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
                    optimizer.state[weight] = {"step": step, **moments}


class UnshardedModel:
    """A copy of the model for decoding and saving, created before sharding, without gradients or optimizer state.

    Each process runs a different number of decoding steps, so decoding cannot use collective operations. Sharding
    also changes the model's class, whose source code is saved in a checkpoint.
    """

    def __init__(self, model: PreTrainedModel) -> None:
        shared_configs = (model.config, model.generation_config)
        self.model = copy.deepcopy(model, {id(config): config for config in shared_configs})

    def gather_weights(self, sharded_model: PreTrainedModel, device: torch.device) -> PreTrainedModel:
        """Return the copy with the current weights of `sharded_model`. Every process must call this."""
        from torch.distributed.checkpoint.state_dict import StateDictOptions, get_model_state_dict

        self.model.load_state_dict(get_model_state_dict(sharded_model, options=StateDictOptions(full_state_dict=True)))
        return self.model.to(device).eval()
