"""Muon (Jordan et al. 2024) for the hidden layers' matrices, and AdamW for all other parameters.

`torch.optim.Muon` accepts only matrices, processes them one at a time, and computes in bf16, which most CPUs emulate.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import ParamsT
from torch.optim.sgd import sgd
from torch.optim.swa_utils import get_ema_multi_avg_fn

_MOMENTUM = 0.95
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_ITERATIONS = 5
_ADAMW_UPDATE_RMS = 0.2  # Muon's update is scaled to this typical value, so that both share a learning rate


def orthogonalize_matrices(matrices: Tensor) -> Tensor:
    """Move the singular values of `[matrix_count, rows, columns]` close to 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize_matrices(matrices.mT).mT
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
    for _ in range(_NEWTON_SCHULZ_ITERATIONS):
        gram = matrices @ matrices.mT  # [matrix_count, rows, rows]
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices


def find_hidden_matrices(model: nn.Module) -> set[Tensor]:
    """Return the weights of the linear layers, except the output layer and those with a scalar output."""
    return {
        module.weight
        for name, module in model.named_modules()
        if isinstance(module, nn.Linear) and "lm_head" not in name and module.out_features > 1
    }


def _apply_updates(weights: list[Tensor], updates: Tensor, learning_rate: float, weight_decay: float) -> None:
    """Compute `weight -= learning_rate * (update + weight_decay * weight)`, on a GPU for all weights at once."""
    sgd(
        weights,
        list(updates.unbind()),
        [None] * len(weights),
        lr=learning_rate,
        weight_decay=weight_decay,
        momentum=0.0,
        dampening=0.0,
        nesterov=False,
        maximize=False,
    )


class Muon(torch.optim.AdamW):
    """Updates `matrices` with Muon, orthogonalizing in bf16 if `bf16` is set, and the other `params` with AdamW."""

    def __init__(self, params: ParamsT, matrices: set[Tensor], bf16: bool = False, **adamw_kwargs: Any) -> None:
        super().__init__(params, **adamw_kwargs)
        self.matrices = matrices
        self.bf16 = bf16

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            weights_by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight in self.matrices and weight.grad is not None:
                    weights_by_shape[weight.shape].append(weight)
            for shape, weights in weights_by_shape.items():
                gradients = self._pop_nesterov_gradients(weights)  # [len(weights), *shape]
                updates = orthogonalize_matrices(gradients.bfloat16() if self.bf16 else gradients).to(gradients.dtype)
                scale = _ADAMW_UPDATE_RMS * max(shape) ** 0.5
                _apply_updates(weights, updates.contiguous(), group["lr"] * scale, group["weight_decay"] / scale)
        return super().step(closure)

    def _pop_nesterov_gradients(self, weights: list[Any]) -> Tensor:
        """Return the stacked gradients with Nesterov momentum, and clear `grad` so that AdamW skips `weights`."""
        gradients = torch.stack([weight.grad for weight in weights])
        for weight in weights:
            weight.grad = None
            if not self.state[weight]:  # `AdamW.load_state_dict` requires a `step` entry
                self.state[weight] = {"momentum": torch.zeros_like(weight), "step": torch.zeros(())}
        momenta = [self.state[weight]["momentum"] for weight in weights]
        get_ema_multi_avg_fn(_MOMENTUM)(momenta, list(gradients.unbind()), None)
        return gradients.lerp_(torch.stack(momenta), _MOMENTUM)
