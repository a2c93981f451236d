"""The layout of a post-editor's input: `src </s> mt </s> hint </s> ...`.

This module imports no torch, because the ONNX engine uses it. The model needs the same rule for tensors, inside its
checkpoint: that is `models.copy_input_layout.create_mt_mask`, and a test asserts that the two agree.
"""

from collections.abc import Sequence


def find_mt_span(token_ids: Sequence[int], eos_token_id: int) -> slice:
    """Return the slice of `token_ids` that holds the `mt` and its EOS token.

    `start` is also the source length with its EOS token, and any hints begin at `stop`. If no EOS token precedes the
    last token, that token alone is the span, so that the `mt` is never empty.
    """
    if eos_token_id not in token_ids[:-1]:
        return slice(len(token_ids) - 1, len(token_ids))
    start = token_ids.index(eos_token_id) + 1
    if eos_token_id not in token_ids[start:]:
        return slice(start, len(token_ids))
    return slice(start, token_ids.index(eos_token_id, start) + 1)


def get_max_side_length(mt_span: slice) -> int:
    """Return the token count of the longer of the source and the `mt`, each with its EOS token."""
    return max(mt_span.start, mt_span.stop - mt_span.start)
