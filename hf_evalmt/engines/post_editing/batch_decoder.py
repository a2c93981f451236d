"""Runs the speculative searches of a batch together, on any runtime that has the two graphs of `graph_modules.py`.

A segment has one row of the KV cache, which all its hypotheses share. Each decoder input that a search keeps takes the
row's next free slot, and each query is told which slots it may attend to. The cache is therefore never reordered.
"""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ...input_layout import find_mt_span
from ..protocols import NEVER_EDIT, SearchResult, TargetPrefixes, get_max_post_edit_length, should_skip_search
from .query_inputs import IntArray, build_query_inputs, expand_ranges
from .speculative_search import DraftCandidate, DraftConfig, DraftScores, SpeculativeBeamSearch

Array = Any  # a NumPy array or a torch tensor, as the backend chooses; only indexing and subtraction are used
ArrayDict = dict[str, Array]

# Sums must run in the same order for any padding, or int8 rounding could turn their last bit into a different token.
# So the cache grows by multiples of the widest SIMD vector.
_CACHE_SLOT_MULTIPLE = 16


class DecoderConfig(NamedTuple):
    """Stored in ONNX exports: see `graph_format.py` before renaming a field."""

    layer_count: int
    head_count: int
    head_dim: int
    decoder_start_token_id: int
    eos_token_id: int

    def get_cache_shape(self, row_count: int, slot_count: int) -> tuple[int, ...]:
        """The first axis has each layer's keys and then its values."""
        return 2 * self.layer_count, row_count, self.head_count, slot_count, self.head_dim


class DecoderBackend(Protocol):
    """The operations that differ between torch and ONNX Runtime."""

    decoder_config: DecoderConfig
    draft_config: DraftConfig

    def run_encoder(self, input_ids: list[list[int]], mt_starts: list[int]) -> ArrayDict:
        """Return the outputs of `EncoderGraph`, with one padded row for each segment."""
        ...

    def allocate_cache(self, shape: tuple[int, ...]) -> Array:
        """Return an array of arbitrary finite values. Each layer may overlap that of the previous result."""
        ...

    def run_decoder(self, inputs: ArrayDict) -> ArrayDict:
        """Return the outputs of `DecoderGraph`."""
        ...

    def move_to_device(self, array: IntArray) -> Array: ...

    def move_to_host(self, array: Array) -> NDArray: ...


def search_batch(
    backend: DecoderBackend,
    input_ids: list[list[int]],
    num_beams: int,
    ratio_threshold: float | None,
    target_prefixes: TargetPrefixes = (),
    skip_threshold: float | None = None,
) -> list[SearchResult]:
    """Implement `PostEditingEngine.search_batch` on `backend`."""
    if not input_ids:
        return []
    mt_spans = [find_mt_span(row, backend.decoder_config.eos_token_id) for row in input_ids]
    encoder_outputs = backend.run_encoder(input_ids, [mt_span.start for mt_span in mt_spans])
    host_outputs = {
        name: backend.move_to_host(encoder_outputs.pop(name))
        for name in ("copy_scores", "similarity_matrix")
        if name in encoder_outputs
    }
    padded_copy_scores = host_outputs.get("copy_scores")  # [rows, mt length]
    similarity_matrices = host_outputs.get("similarity_matrix")  # [rows, input length, input length]

    searches = []
    for row_index, (row, mt_span) in enumerate(zip(input_ids, mt_spans, strict=True)):
        mt_ids = row[mt_span]
        copy_scores = None if padded_copy_scores is None else padded_copy_scores[row_index, : len(mt_ids)].tolist()
        hint_length = len(row) - mt_span.stop
        max_length = get_max_post_edit_length(mt_span.start, len(mt_ids)) + hint_length
        target_prefix = target_prefixes[row_index] if target_prefixes else ()
        searches.append(
            SpeculativeBeamSearch(
                mt_ids, copy_scores, max_length, num_beams, ratio_threshold, backend.draft_config, target_prefix
            )
        )
    results = [_create_unedited_result(search) for search in searches]
    searched_rows = [
        row_index
        for row_index, result in enumerate(results)
        if ratio_threshold != NEVER_EDIT and not should_skip_search(result.copy_scores, skip_threshold)
    ]
    if searched_rows:
        _run_searches(
            backend, encoder_outputs, {row_index: searches[row_index] for row_index in searched_rows}, num_beams
        )
    for row_index in searched_rows:
        results[row_index] = searches[row_index].get_result()
    if similarity_matrices is None:
        return results
    return [
        result._replace(similarity_matrix=matrix[: mt_span.start - 1, mt_span.start : mt_span.stop - 1].copy())
        for result, matrix, mt_span in zip(results, similarity_matrices, mt_spans, strict=True)
    ]


def _create_unedited_result(search: SpeculativeBeamSearch) -> SearchResult:
    copy_scores = None if search.copy_scores is None else search.copy_scores[:-1]
    return SearchResult(search.mt_ids, is_finished=True, log_likelihood_ratio=None, copy_scores=copy_scores)


def _run_searches(
    backend: DecoderBackend,
    encoder_outputs: ArrayDict,
    searches_by_row: dict[int, SpeculativeBeamSearch],
    num_beams: int,
) -> None:
    """Run decoder passes until every search is complete. Overwrites rows of `encoder_outputs`."""
    config = backend.decoder_config
    old_rows = _compact_rows(backend, list(encoder_outputs.values()), list(searches_by_row))
    searches = [searches_by_row[row_index] for row_index in old_rows]
    kv_cache = backend.allocate_cache(config.get_cache_shape(len(searches), _CACHE_SLOT_MULTIPLE))
    while any(candidates := [search.get_draft_candidates() for search in searches]):
        # 1. Remove the rows of complete searches.
        active_rows = [row_index for row_index, row_candidates in enumerate(candidates) if row_candidates]
        old_rows = _compact_rows(backend, [*encoder_outputs.values(), kv_cache.swapaxes(0, 1)], active_rows)
        searches = [searches[row_index] for row_index in old_rows]
        candidates = [candidates[row_index] for row_index in old_rows]

        # 2. Score and verify the drafts.
        outputs = _run_decoder(backend, encoder_outputs, kv_cache, candidates)
        top_token_ids, top_log_probs, draft_log_probs = (
            backend.move_to_host(outputs[name]) for name in ("top_token_ids", "top_log_probs", "draft_log_probs")
        )
        scores = DraftScores.from_arrays(top_token_ids, top_log_probs, draft_log_probs, num_beams)
        cache_entries = _verify_drafts(searches, candidates, scores)

        # 3. Cache the keys and values that the searches keep.
        slot_count = kv_cache.shape[3]
        used_slot_count = max(search.next_cache_slot for search in searches)
        if used_slot_count > slot_count:
            new_slot_count = math.ceil(used_slot_count / _CACHE_SLOT_MULTIPLE) * _CACHE_SLOT_MULTIPLE
            new_cache = backend.allocate_cache(config.get_cache_shape(len(searches), new_slot_count))
            for new_layer, old_layer in zip(new_cache, kv_cache, strict=True):
                new_layer[:, :, :slot_count] = old_layer[: len(searches)]
            kv_cache = new_cache
        query_indices, row_indices, slots = backend.move_to_device(cache_entries)
        # Both sides are [cached queries, 2 * layers, heads, head_dim].
        kv_cache[:, row_indices, :, slots] = outputs["new_key_values"][query_indices]


def _compact_rows(backend: DecoderBackend, arrays: list[Array], kept_rows: list[int]) -> list[int]:
    """Move the ascending `kept_rows` to the start of each array, and return the old index of each new row.

    The last rows fill the gaps, so that no other row is copied.
    """
    old_rows = list(range(len(kept_rows)))
    gaps = sorted(set(old_rows).difference(kept_rows))
    if gaps:
        moved_rows = kept_rows[-len(gaps) :]
        target_indices, source_indices = backend.move_to_device(np.array([gaps, moved_rows]))
        for array in arrays:
            array[target_indices] = array[source_indices]
        for gap, moved_row in zip(gaps, moved_rows, strict=True):
            old_rows[gap] = moved_row
    return old_rows


def _run_decoder(
    backend: DecoderBackend, encoder_outputs: ArrayDict, kv_cache: Array, candidates: list[list[DraftCandidate]]
) -> ArrayDict:
    """Score the `candidates` of each row. The arrays may have unused rows after those."""
    query_inputs = build_query_inputs(candidates, kv_cache.shape[3], backend.decoder_config.decoder_start_token_id)
    inputs = {name: backend.move_to_device(array) for name, array in query_inputs._asdict().items()}
    inputs["distances"] = inputs["positions"][..., None] - inputs.pop("key_positions")[inputs.pop("draft_indices")]
    inputs |= {name: array[: len(candidates)] for name, array in encoder_outputs.items()}
    inputs |= {f"kv_cache_{index}": array for index, array in enumerate(kv_cache[:, : len(candidates)])}
    return backend.run_decoder(inputs)


def _verify_drafts(
    searches: list[SpeculativeBeamSearch], candidates: list[list[DraftCandidate]], scores: DraftScores
) -> IntArray:
    """Advance each search, and return `[3, entries]`: the query index, row index and slot of each input to cache."""
    cached_ranges = []
    first_query = 0
    for row_index, (search, row_candidates) in enumerate(zip(searches, candidates, strict=True)):
        for candidate in row_candidates:
            first_slot = search.next_cache_slot
            next_query = first_query + len(candidate.draft_positions)
            cached_count = search.verify_draft(candidate, scores.select_positions(first_query, next_query))
            cached_ranges.append((first_query, row_index, first_slot, cached_count))
            first_query = next_query
        search.prune_hypotheses()
    first_queries, row_indices, first_slots, counts = np.array(cached_ranges).T
    return np.stack(
        [expand_ranges(first_queries, counts), row_indices.repeat(counts), expand_ranges(first_slots, counts)]
    )
