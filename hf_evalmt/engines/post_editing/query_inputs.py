"""Arranges the drafts of one decoder pass as arrays. A query is one draft position of one hypothesis.

Python loops run over drafts only, and NumPy expands them to queries: a GPU verifies thousands of queries in a pass.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .speculative_search import DraftCandidate

IntArray = NDArray[np.int64]

RECENT_TOKEN_COUNT = 3  # decoder inputs that the alignment prior reads
_MIN_WIDTH = 2  # for one query, ONNX Runtime has a separate matrix product, whose sums run in another order
_MASKED_KEY_POSITION = 2**30  # later than every query, so the causal mask hides the key


class QueryInputs(NamedTuple):
    """The queries of a pass, in the order of their rows and drafts.

    The first five fields are inputs of `DecoderGraph`. Its `distances` are far larger than all these arrays, so they
    are computed on the model's device: `positions[..., None] - key_positions[draft_indices]`.
    """

    flat_indices: IntArray
    query_indices: IntArray
    draft_positions: IntArray
    positions: IntArray
    recent_token_ids: IntArray
    draft_indices: IntArray  # [rows, width]
    key_positions: IntArray  # [drafts, slots + width]: each key's position in the draft's output, if it is visible


def expand_ranges(starts: IntArray | int, lengths: IntArray) -> IntArray:
    """Return the concatenation of `range(start, start + length)` for each start and length."""
    return np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())


def build_query_inputs(
    candidates_by_row: list[list[DraftCandidate]], slot_count: int, decoder_start_token_id: int
) -> QueryInputs:
    """Return the inputs that verify all candidates, given a KV cache with `slot_count` slots in each row."""
    # 1. One entry for each draft.
    candidates = list(chain.from_iterable(candidates_by_row))
    draft_starts = np.array([candidate.draft_positions.start for candidate in candidates])
    draft_lengths = np.array([len(candidate.draft_positions) for candidate in candidates])
    output_lengths = np.array([len(candidate.hypothesis.token_ids) for candidate in candidates])
    start_padding = [decoder_start_token_id] * RECENT_TOKEN_COUNT
    token_ids: list[int] = []  # the last tokens of each hypothesis, and then its draft
    cache_slots: list[int] = []
    for hypothesis, draft_positions in candidates:
        token_ids += (start_padding + hypothesis.token_ids[-RECENT_TOKEN_COUNT:])[-RECENT_TOKEN_COUNT:]
        token_ids += hypothesis.mt_ids[draft_positions.start : draft_positions.stop]
        cache_slots += hypothesis.cache_slots

    # 2. One entry for each query.
    draft_indices = np.repeat(np.arange(len(candidates)), draft_lengths)
    row_indices = np.repeat(np.arange(len(candidates_by_row)), list(map(len, candidates_by_row)))[draft_indices]
    query_counts = np.bincount(row_indices)
    columns = expand_ranges(0, query_counts)
    positions = expand_ranges(output_lengths, draft_lengths)
    draft_token_indices = np.arange(len(columns)) + RECENT_TOKEN_COUNT * (draft_indices + 1)  # in `token_ids`
    recent_token_ids = np.array(token_ids)[draft_token_indices[:, None] - np.arange(1, RECENT_TOKEN_COUNT + 1)]

    # 3. A draft attends to the cache slots of its hypothesis, and to its own new keys, which follow all slots.
    width = max(_MIN_WIDTH, int(query_counts.max()))
    key_positions = np.full((len(candidates), slot_count + width), _MASKED_KEY_POSITION)
    key_positions[np.repeat(np.arange(len(candidates)), output_lengths), cache_slots] = expand_ranges(0, output_lengths)
    key_positions[draft_indices, slot_count + columns] = positions

    # 4. Each row is padded to `width` by repeating its last query.
    first_queries = query_counts.cumsum() - query_counts
    query_indices = first_queries[:, None] + np.minimum(np.arange(width), query_counts[:, None] - 1)
    return QueryInputs(
        flat_indices=row_indices * width + columns,
        query_indices=query_indices,
        draft_positions=expand_ranges(draft_starts, draft_lengths),
        positions=positions[query_indices],
        recent_token_ids=recent_token_ids[query_indices],
        draft_indices=draft_indices[query_indices],
        key_positions=key_positions,
    )
