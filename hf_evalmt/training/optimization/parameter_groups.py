"""Learning rates proportional to the magnitude of the weights.

AdamW moves every weight by about the same amount. T5 was pretrained with steps relative to each tensor's root mean
square (RMS), which ranges from 0.05 for queries to 20 for embeddings. A rate that is stable for the queries leaves
the other weights nearly frozen.
"""

import re
from collections import defaultdict

import torch
from torch import Tensor, nn

LEARNING_RATE_FACTOR_KEY = "factor"  # saved with each parameter group in checkpoints
_LAYER_INDEX_PATTERN = re.compile(r"\.\d+\.")


def _compute_rms(weights: list[Tensor]) -> float:
    total_norm = float(nn.utils.get_total_norm([weight.detach() for weight in weights]))
    return total_norm / max(1, sum(weight.numel() for weight in weights)) ** 0.5


def scale_parameter_groups(optimizer: torch.optim.Optimizer, model: nn.Module, relative_learning_rate: float) -> None:
    """Regroup the parameters by name, and raise each group's rate to at least `relative_learning_rate` times its RMS.

    The effective weight decay is unchanged. A group has the parameters whose names differ only in the layer index, so
    a resumed run has the same groups, and loads their rates from its checkpoint.
    """
    group_names = {weight: _LAYER_INDEX_PATTERN.sub(".", name, count=1) for name, weight in model.named_parameters()}
    original_groups = optimizer.param_groups
    optimizer.param_groups = []
    for group in original_groups:
        weights_by_name = defaultdict(list)
        for weight in group["params"]:
            weights_by_name[group_names[weight]].append(weight)
        for weights in weights_by_name.values():
            factor = max(1.0, relative_learning_rate * _compute_rms(weights) / group["lr"])
            overrides = {
                "params": weights,
                "lr": group["lr"] * factor,
                "weight_decay": group["weight_decay"] / factor,
                LEARNING_RATE_FACTOR_KEY: factor,
            }
            optimizer.add_param_group(group | overrides)
