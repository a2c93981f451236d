"""Length-sorted batches under a token budget."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np


def split_into_batches(
    sorted_lengths: Sequence[int], token_budget: int, max_rows: int | None = None, max_padding: int | None = None
) -> list[slice]:
    """Split ascending lengths into slices whose padded size fits `token_budget`. A longer row is its own batch.

    A row also starts a new batch if it would add more than `max_padding` padding tokens to the rows before it.
    """
    starts: list[int] = []
    for row_index, length in enumerate(sorted_lengths):
        row_count = row_index - starts[-1] if starts else 0
        added_padding = row_count * (length - sorted_lengths[row_index - 1])
        exceeds_padding = max_padding is not None and added_padding > max_padding
        exceeds_budget = (row_count + 1) * length > token_budget
        if not starts or exceeds_budget or exceeds_padding or row_count == max_rows:
            starts.append(row_index)
    return [slice(start, stop) for start, stop in pairwise([*starts, len(sorted_lengths)])]


class TokenBudgetSampler:
    """Yields one process's batches of row indices. The order depends only on seed and epoch, so a run can resume.

    Args:
        lengths: `[rows, 2]`: the input length and the target length of each row.
        token_budget: The maximum padded size of a batch, counting the longer side of each row.
        seed: Seeds the shuffling.
        rank: The index of this process.
        world_size: The number of processes.
    """

    def __init__(self, lengths: np.ndarray, token_budget: int, seed: int, rank: int = 0, world_size: int = 1) -> None:
        self.row_lengths = lengths.max(1)
        self.length_differences = lengths[:, 0] - lengths[:, 1]
        self.seed = seed
        self.rank = rank
        self.world_size = world_size
        self.epoch = 0
        self.batch_slices = split_into_batches(np.sort(self.row_lengths).tolist(), token_budget)
        # Every process must take the same number of steps, with no row repeated.
        while len(self.batch_slices) % world_size:
            largest = max(self.batch_slices, key=lambda batch: batch.stop - batch.start)
            self.batch_slices.remove(largest)
            middle = (largest.start + largest.stop) // 2
            if middle > largest.start:
                self.batch_slices += [slice(largest.start, middle), slice(middle, largest.stop)]

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.batch_slices) // self.world_size

    def __iter__(self) -> Iterator[list[int]]:
        generator = np.random.default_rng([self.seed, self.epoch])
        tie_breakers = generator.random(len(self.row_lengths))
        row_order = np.lexsort((tie_breakers, self.length_differences, self.row_lengths))
        batch_indices = generator.permutation(len(self.batch_slices))[self.rank :: self.world_size]
        return (row_order[self.batch_slices[index]].tolist() for index in batch_indices)
