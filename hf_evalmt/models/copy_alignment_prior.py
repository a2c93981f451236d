"""An attention bias toward the `mt` position that the post-edit probably continues with.

A decoder that is not pretrained would spend most of a small corpus on learning this monotonic alignment. The token
ids nearly determine it: the next position is the one whose preceding `mt` tokens equal the most recent output tokens.
"""

import torch
from torch import Tensor, nn

CONTEXT_LENGTH = 3
# Keys are (offset back in the output, offset back in the mt). Values are the initial bias for equal tokens there.
# The last entry recovers the alignment after an insertion.
_INITIAL_MATCH_WEIGHTS = {(1, 1): 4.0, (2, 2): 2.0, (3, 3): 1.0, (2, 1): 1.0}
_DISTANCE_SCALE = 8.0  # the distance between output and mt position that initially lowers the bias by 1


def stack_recent_token_ids(decoder_input_ids: Tensor, decoder_start_token_id: int) -> Tensor:
    """Convert `[batch, length]` to `[batch, length, CONTEXT_LENGTH]`: each id and its predecessors, newest first."""
    length = decoder_input_ids.shape[1]
    padded = nn.functional.pad(decoder_input_ids, (CONTEXT_LENGTH - 1, 0), value=decoder_start_token_id)
    return torch.stack([padded.narrow(1, start, length) for start in reversed(range(CONTEXT_LENGTH))], -1)


class AlignmentPrior(nn.Module):
    """A linear model of the bias for each head of the decoder's cross-attention, and lastly for CopyNet."""

    def __init__(self, num_heads: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(num_heads + 1, len(_INITIAL_MATCH_WEIGHTS) + 1))

    def create_initial_weight(self) -> Tensor:
        """Return weights that bias CopyNet and every second head. The other heads remain free to attend to `src`."""
        is_biased = torch.arange(len(self.weight) - 1, -1, -1) % 2 == 0
        return is_biased[:, None] * torch.tensor([*_INITIAL_MATCH_WEIGHTS.values(), -1.0])

    def forward(self, output_context: Tensor, positions: Tensor, mt_context: Tensor, hint_mask: Tensor) -> Tensor:
        """Return the bias, `[segments, heads + 1, queries, mt length]`.

        Args:
            output_context: `[segments, queries, CONTEXT_LENGTH]`, the output tokens before each query.
            positions: `[segments, queries]`, the output position of each query.
            mt_context: `[segments, mt length, CONTEXT_LENGTH]`, the tokens before each `mt` token.
            hint_mask: `[segments, mt length]`. A hint can apply at any position, so its tokens are at distance 0.
        """
        matches = [
            output_context[:, :, None, output_offset - 1] == mt_context[:, None, :, mt_offset - 1]
            for output_offset, mt_offset in _INITIAL_MATCH_WEIGHTS
        ]
        distances = (positions[..., None] - torch.arange(mt_context.shape[1], device=positions.device)).abs()
        distances = distances * ~hint_mask[:, None]
        # [segments, features, queries, mt length]
        features = torch.stack([*(match.float() for match in matches), distances / _DISTANCE_SCALE], 1)
        return (self.weight.float() @ features.flatten(2)).unflatten(2, distances.shape[1:])
