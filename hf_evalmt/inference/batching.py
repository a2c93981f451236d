"""Streaming in constant memory: read the input in chunks, batch each chunk by length, and keep the input order."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, repeat
from typing import Any

from ..data.batching import split_into_batches
from ..text.segment_metadata import SegmentMetadata

type ProgressCallback = Callable[[int], object]  # receives the number of segments completed since its last call

MAX_CHUNK_ROWS = 1024
MAX_CHUNK_CHARACTERS = 2**20
TOKENS_PER_ROW = 96  # a batch of longer rows has fewer than `batch_size` rows, which bounds its memory use


def get_default_batch_size(device: str) -> int:
    """Return the number of rows per batch for a device type."""
    return 32 if device == "cpu" else 256


def iterate_chunks[Row: Sequence[str]](rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Yield consecutive `rows`, ending each chunk at `MAX_CHUNK_ROWS` or once it exceeds `MAX_CHUNK_CHARACTERS`."""
    chunk: list[Row] = []
    character_count = 0
    for row in rows:
        chunk.append(row)
        character_count += sum(map(len, row))
        if len(chunk) == MAX_CHUNK_ROWS or character_count > MAX_CHUNK_CHARACTERS:
            yield chunk
            chunk = []
            character_count = 0
    if chunk:
        yield chunk


def iterate_metadata(metadata: Iterable[SegmentMetadata] | None) -> Iterator[SegmentMetadata]:
    """Return an iterator over `metadata`, or an endless one of the default metadata if it is None."""
    return repeat(SegmentMetadata()) if metadata is None else iter(metadata)


def _decode_with_oom_retry[Row, Result](
    decode: Callable[[list[Row]], Sequence[Result]], batch: list[Row]
) -> list[Result]:
    """Return `decode(batch)`, splitting `batch` in half recursively after an out-of-memory error."""
    try:
        return list(decode(batch))
    except Exception as error:  # each runtime raises a different class for an out-of-memory error
        is_out_of_memory = isinstance(error, MemoryError) or re.search("memory|bad_alloc", str(error))
        if len(batch) == 1 or not is_out_of_memory:
            raise
    middle = len(batch) // 2
    return _decode_with_oom_retry(decode, batch[:middle]) + _decode_with_oom_retry(decode, batch[middle:])


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: list[Item], worker_count: int
) -> Iterator[Result]:
    """Yield `function(item)` in the order of `items`. Closing the iterator cancels the calls that have not started."""
    if worker_count == 1 or len(items) <= 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(worker_count)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)


def decode_by_length[Key, Row, Result](
    decode: Callable[[list[Row]], Sequence[Result]],
    rows: dict[Key, Row],
    batch_size: int,
    worker_count: int = 1,
    get_length: Callable[[Any], int] = len,
    max_padding: int | None = None,
) -> Iterator[tuple[Key, Result]]:
    """Yield each key of `rows` with its result. Rows of similar length share a batch.

    The longest rows start first, so that the workers finish together and later batches reuse the memory.
    """
    sorted_keys = sorted(rows, key=lambda key: get_length(rows[key]))
    lengths = [get_length(rows[key]) for key in sorted_keys]
    max_rows = min(batch_size, math.ceil(len(rows) / worker_count))
    batch_slices = split_into_batches(lengths, batch_size * TOKENS_PER_ROW, max_rows, max_padding)
    batch_keys = [sorted_keys[batch_slice] for batch_slice in batch_slices][::-1]
    batches = [[rows[key] for key in keys] for keys in batch_keys]
    batch_results = map_in_threads(partial(_decode_with_oom_retry, decode), batches, worker_count)
    yield from zip(chain.from_iterable(batch_keys), chain.from_iterable(batch_results), strict=True)


class ProgressTracker:
    """Reports progress in segments while the work proceeds in other units, such as distinct sentences."""

    def __init__(self, segment_count: int = 0, callback: ProgressCallback | None = None) -> None:
        self._remaining_count = segment_count
        self._callback = callback

    def track_results[Result](self, results: Iterable[Result], result_count: int) -> Iterator[Result]:
        """Yield `results`, reporting an equal fraction of the remaining segments for each."""
        for index, result in enumerate(results):
            self._report_segments(self._remaining_count // (result_count - index))
            yield result

    def report_remaining(self) -> None:
        """Report all remaining segments as completed."""
        self._report_segments(self._remaining_count)

    def _report_segments(self, segment_count: int) -> None:
        self._remaining_count -= segment_count
        if self._callback is not None:
            self._callback(segment_count)


def validate_segments(**columns: Sequence[str]) -> None:
    """Raise `TypeError` unless each column is a list of strings, and `ValueError` if their lengths differ."""
    for name, column in columns.items():
        if isinstance(column, str) or not all(isinstance(segment, str) for segment in column):
            raise TypeError(f"{name} must be a list of strings")
    if len({len(column) for column in columns.values()}) > 1:
        raise ValueError(" but ".join(f"{len(column)} {name}" for name, column in columns.items()))
