"""Structured pruning of a post-editor: feed-forward neurons and whole layers are removed in place."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from ...models import CopyAPEForConditionalGeneration
from ...models.layers import FeedForward, Stack
from ..data_loader import Batch

_RIDGE_FACTOR = 0.01  # relative to the mean squared activation


def _measure_neurons(
    model: CopyAPEForConditionalGeneration, batches: Sequence[Batch]
) -> dict[FeedForward, tuple[Tensor, Tensor]]:
    """Return each feed-forward block's neuron importances, `[ffn_dim]`, and the Gram matrix of its activations.

    A neuron's importance is the sum of `|activation * gradient|`: the first-order change in the loss if it is removed
    (Molchanov et al. 2017).
    """
    blocks = [module for module in model.modules() if isinstance(module, FeedForward)]
    ffn_dim = model.config.ffn_dim
    statistics = {
        block: (torch.zeros(ffn_dim, device=model.device), torch.zeros(ffn_dim, ffn_dim, device=model.device))
        for block in blocks
    }
    activations: dict[FeedForward, Tensor] = {}  # each [tokens, ffn_dim]

    def record_activations(block: FeedForward, _: nn.Module, inputs: tuple[Tensor]) -> None:
        activations[block] = inputs[0]

    with ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(block.down_proj.register_forward_pre_hook(partial(record_activations, block)))
        for batch in batches:
            loss = model(**batch, return_logits=False, num_items_in_batch=1.0).loss
            gradients = torch.autograd.grad(loss, list(activations.values()), materialize_grads=True)
            for (block, activation), gradient in zip(activations.items(), gradients, strict=True):
                importances, gram_matrix = statistics[block]
                importances.add_((activation.detach() * gradient).abs().sum(0))
                gram_matrix.addmm_(activation.detach().T, activation.detach())
    return statistics


@torch.no_grad()
def _select_neurons(block: FeedForward, kept_indices: Tensor, gram_matrix: Tensor) -> None:
    """Keep these neurons, and add to their output weights the least-squares estimate of the removed ones' output."""
    kept_gram = gram_matrix[kept_indices][:, kept_indices]
    ridge = (_RIDGE_FACTOR * kept_gram.diagonal().mean() + 1e-12) * torch.eye(len(kept_gram), device=kept_gram.device)
    removed_weights = block.down_proj.weight.index_fill(1, kept_indices, 0)  # [hidden_size, ffn_dim]
    correction = torch.linalg.solve(kept_gram + ridge, removed_weights @ gram_matrix[:, kept_indices], left=False)
    block.down_proj.weight = nn.Parameter(block.down_proj.weight[:, kept_indices] + correction)
    for projection in filter(None, (block.up_proj, block.gate_proj)):
        for name, parameter in list(projection.named_parameters()):
            setattr(projection, name, nn.Parameter(parameter[kept_indices]))


def prune_feed_forward_blocks(model: CopyAPEForConditionalGeneration, ffn_dim: int, batches: Sequence[Batch]) -> None:
    """Keep the `ffn_dim` neurons of each feed-forward block that matter most to the loss on `batches`."""
    if ffn_dim == model.config.ffn_dim:
        return
    for block, (importances, gram_matrix) in _measure_neurons(model, batches).items():
        _select_neurons(block, importances.topk(ffn_dim).indices.sort().values, gram_matrix)


@torch.no_grad()
def prune_layers(
    model: CopyAPEForConditionalGeneration, stack: Stack, layer_count: int, batches: Sequence[Batch]
) -> None:
    """Remove layers of `stack` until `layer_count` remain, each time the one whose removal leaves the lowest loss."""

    def compute_loss(layers: list[nn.Module]) -> float:
        stack.layers = nn.ModuleList(layers)
        return sum(float(model(**batch, return_logits=False).loss) for batch in batches)

    layers = list(stack.layers)
    while len(layers) > layer_count:
        layers = min((layers[:index] + layers[index + 1 :] for index in range(len(layers))), key=compute_loss)
    stack.layers = nn.ModuleList(layers)
