"""Collation of a post-editor's batches."""

from typing import Any

from torch import Tensor

from ...models.copy_input_layout import create_mt_mask
from ...models.copy_losses import compute_copy_targets
from ..data_loader import Batch, Collator


def compute_batch_copy_targets(batch: Batch, eos_token_id: int) -> Tensor:
    """Return the `copy_targets` argument of the model for `batch`."""
    mt_mask = create_mt_mask(batch["input_ids"], batch["attention_mask"], eos_token_id)
    return compute_copy_targets(batch["input_ids"], mt_mask, batch["labels"])


class CopyTargetCollator(Collator):
    """Also adds `copy_targets`. Computing them in `forward` would copy the batch from a GPU back to the host."""

    def __init__(self, pad_token_id: int, eos_token_id: int) -> None:
        super().__init__(pad_token_id)
        self.eos_token_id = eos_token_id

    def __call__(self, rows: list[dict[str, Any]]) -> Batch:
        batch = super().__call__(rows)
        if "labels" in batch:
            batch["copy_targets"] = compute_batch_copy_targets(batch, self.eos_token_id)
        return batch
