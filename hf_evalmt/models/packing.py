"""Padding, masks and packed tensors.

A packed tensor is `[tokens, ...]`: the non-padding tokens of all rows, concatenated. The layers compute on packed
tensors, and only attention needs the padded `[batch, length, ...]` form.
"""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

MASK_VALUE = -1e9  # finite, so that the softmax of a fully masked row is not NaN
IGNORE_INDEX = -100


def create_additive_mask(is_visible: Tensor) -> Tensor:
    """Return 0 where `is_visible` is true and `MASK_VALUE` elsewhere."""
    return torch.where(is_visible, 0.0, MASK_VALUE)


def pad_rows(rows: Sequence[Sequence[int]], padding_value: int, device: torch.device | str | None = None) -> Tensor:
    """Return `rows` as one `[batch, max length]` integer tensor, padded on the right with `padding_value`."""
    tensors = [torch.tensor(row, dtype=torch.long) for row in rows]
    return pad_sequence(tensors, batch_first=True, padding_value=padding_value).to(device)


class Packing:
    """Converts tensors between the padded `[batch, length, ...]` and the packed `[tokens, ...]` form.

    Args:
        mask: `[batch, length]`, true for a token and false for padding.
        static: Keep the padding in packed tensors, so that no shape depends on a tensor's values and a GPU never
            synchronizes with the host. A sum over tokens must then use `sum_tokens` or `token_mask`.
    """

    def __init__(self, mask: Tensor, static: bool = False) -> None:
        self.mask = mask
        self.static = static
        self.batch_size, self.sequence_length = mask.shape
        if static:
            self.flat_indices = torch.arange(mask.numel(), device=mask.device)
        else:
            self.flat_indices = mask.flatten().nonzero().squeeze(1)
        self.is_dense = len(self.flat_indices) == mask.numel()

    @classmethod
    def from_lengths(cls, lengths: Tensor) -> "Packing":
        """Return the packing of right-padded rows with the given `[batch]` lengths."""
        return cls(torch.arange(int(lengths.max()), device=lengths.device) < lengths[:, None])

    def select_tokens(self, selection_mask: Tensor) -> "Packing":
        """Return the packing of the tokens for which the `[batch, length]` `selection_mask` is true."""
        return Packing(self.mask & selection_mask, self.static)

    @property
    def row_indices(self) -> Tensor:
        """`[tokens]`: the batch row of each packed token."""
        return self.flat_indices // self.sequence_length

    @cached_property
    def token_mask(self) -> Tensor:
        """`[tokens]`: 1.0 for a token, and 0.0 for the padding that a static packing keeps."""
        return self.pack(self.mask).float()

    def sum_tokens(self, packed: Tensor) -> Tensor:
        """Return the sum of one value for each packed token, without the padding."""
        return (packed.flatten() * self.token_mask).sum()

    def pack(self, padded: Tensor) -> Tensor:
        """Convert `[batch, length, ...]` to `[tokens, ...]`."""
        flattened = padded.flatten(0, 1)
        return flattened if self.is_dense else flattened.index_select(0, self.flat_indices)

    def unpack(self, packed: Tensor) -> Tensor:
        """Convert `[tokens, ...]` to `[batch, length, ...]`, with zeros where `pack` removed padding."""
        if not self.is_dense:
            packed = packed.new_zeros(self.mask.numel(), *packed.shape[1:]).index_copy_(0, self.flat_indices, packed)
        return packed.unflatten(0, (self.batch_size, self.sequence_length))
