"""Locates the `src`, the `mt` and the hints in a batch of post-editor inputs, `src </s> mt </s> hint </s> ...`.

This is the only such logic for tensors. `hf_evalmt.input_layout.find_mt_span` is its counterpart for one list of
token ids, for callers that must not import torch.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from .packing import Packing


def count_preceding_eos(is_eos: Tensor) -> Tensor:
    """Return the number of EOS tokens before each position, `[batch, length]`: 0 in the `src`, 1 in the `mt`."""
    return is_eos.long().cumsum(1) - is_eos.long()


def create_hint_mask(input_ids: Tensor, attention_mask: Tensor, eos_token_id: int) -> Tensor:
    """Return the `[batch, length]` mask of the hint tokens."""
    is_token = attention_mask.bool()
    return is_token & (count_preceding_eos((input_ids == eos_token_id) & is_token) > 1)


def create_mt_mask(input_ids: Tensor, attention_mask: Tensor, eos_token_id: int, include_hints: bool = False) -> Tensor:
    """Return the `[batch, length]` mask of the `mt` and its EOS token.

    If no EOS token precedes a row's last token, that token alone is the `mt`, so that the `mt` is never empty.
    """
    is_token = attention_mask.bool()
    follows_source = count_preceding_eos((input_ids == eos_token_id) & is_token) > 0
    is_last_token = is_token.cumsum(1) == is_token.sum(1, keepdim=True)
    mt_mask = is_token & (follows_source | is_last_token)
    if include_hints:
        return mt_mask
    return mt_mask & ~create_hint_mask(input_ids, attention_mask, eos_token_id)


class InputLayout(NamedTuple):
    """Where the `mt` lies in `[batch, length]` inputs. Here the `mt` includes the hints that follow it."""

    packing: Packing  # of the full input
    mt_mask: Tensor  # [batch, length]
    mt_packing: Packing  # of the mt alone, left-aligned: [batch, mt length]
    mt_token_indices: Tensor  # [mt tokens]: the index of each among the packed tokens of the full input

    @classmethod
    def from_input_ids(
        cls, input_ids: Tensor, attention_mask: Tensor, eos_token_id: int, static: bool
    ) -> "InputLayout":
        """Return the layout of a batch. `attention_mask` is boolean, and `static` is that of `Packing`."""
        mt_mask = create_mt_mask(input_ids, attention_mask, eos_token_id, include_hints=True)
        left_aligned_mask, mt_columns = mt_mask.long().sort(dim=1, descending=True, stable=True)
        packing = Packing(attention_mask, static)
        mt_packing = Packing(left_aligned_mask.bool(), static) if static else Packing.from_lengths(mt_mask.sum(1))
        token_indices = packing.unpack(torch.arange(len(packing.flat_indices), device=attention_mask.device))
        mt_token_indices = mt_packing.pack(token_indices.gather(1, mt_columns[:, : mt_packing.sequence_length]))
        return cls(packing, mt_mask, mt_packing, mt_token_indices)
