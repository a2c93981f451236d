"""What both models need for a forward pass with `labels`."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import Seq2SeqLMOutput

from .packing import IGNORE_INDEX


@dataclass
class OutputWithLossTerms(Seq2SeqLMOutput):
    """`Seq2SeqLMOutput` and the unweighted `loss_terms`. In training mode, `logits` is None by default."""

    loss_terms: dict[str, Tensor] | None = None


def shift_right(labels: Tensor, decoder_start_token_id: int, pad_token_id: int) -> Tensor:
    """Return the decoder input ids for `[batch, length]` labels."""
    shifted = nn.functional.pad(labels[:, :-1], (1, 0), value=decoder_start_token_id)
    return shifted.masked_fill(shifted == IGNORE_INDEX, pad_token_id)


def require_labels_in_training(model: nn.Module) -> None:
    """Raise `ValueError` if `model` is training. Call this when `forward` received no `labels`.

    With `label_smoothing_factor`, `Trainer` removes `labels` before `forward`, which would drop the model's losses.
    """
    if model.training and torch.is_grad_enabled():
        raise ValueError(
            f"{type(model).__name__} needs `labels` in training mode, because it computes its own losses. With "
            "transformers.Trainer, leave label_smoothing_factor at 0 and set model.config.label_smoothing instead."
        )


def should_return_logits(model: nn.Module, return_logits: bool | None) -> bool:
    """Resolve the `return_logits` argument of `forward`: None means true except in training mode."""
    return not model.training if return_logits is None else return_logits
