"""The result of converting a pretrained model, shared by all families."""

import re
from dataclasses import dataclass
from typing import Any

from torch import Tensor


@dataclass
class Backbone:
    """A pretrained model, converted to the post-editor's config fields and weight names.

    Attributes:
        config_fields: The fields of `CopyAPEConfig` that it determines; `decoder_layers` only if it has a decoder.
        weights: Its state dict under the post-editor's names. Embedding rows still have their original order.
    """

    config_fields: dict[str, Any]
    weights: dict[str, Tensor]


def rename_weights(weights: dict[str, Tensor], substitutions: list[tuple[str, str]]) -> dict[str, Tensor]:
    """Apply each `(pattern, replacement)` of `substitutions`, in order, to every weight name."""
    renamed_weights = {}
    for name, weight in weights.items():
        for pattern, replacement in substitutions:
            name = re.sub(pattern, replacement, name)
        renamed_weights[name] = weight
    return renamed_weights
