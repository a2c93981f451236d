import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hf_evalmt.data.batching import TokenBudgetSampler, split_into_batches


@given(st.lists(st.tuples(st.integers(3, 200), st.integers(3, 200)), min_size=3), st.integers(1, 3), st.integers(0, 5))
def test_sampler_gives_each_rank_equal_steps_and_each_row_once(rows, world_size, epoch):
    lengths = np.array(rows)
    samplers = [TokenBudgetSampler(lengths, 512, 1, rank, world_size) for rank in range(world_size)]
    batches = []
    for sampler in samplers:
        sampler.set_epoch(epoch)
        rank_batches = list(sampler)
        assert len(rank_batches) == len(samplers[0])
        batches += rank_batches
    assert sorted(row_index for batch in batches for row_index in batch) == list(range(len(rows)))
    assert all(0 < len(batch) * lengths[batch].max() <= 512 for batch in batches)


def test_sampler_order_changes_only_with_epoch():
    sampler = TokenBudgetSampler(np.full((60, 2), 10), 50, seed=1)
    first_epoch = list(sampler)
    assert list(sampler) == first_epoch
    sampler.set_epoch(1)
    assert {frozenset(batch) for batch in sampler} != {frozenset(batch) for batch in first_epoch}


def test_split_into_batches_respects_max_padding():
    assert split_into_batches([3, 3, 4, 30, 31], 999, max_padding=20) == [slice(0, 3), slice(3, 5)]


def test_split_into_batches_respects_max_rows():
    assert split_into_batches([3, 3, 3], 999, max_rows=2) == [slice(0, 2), slice(2, 3)]


def test_split_into_batches_accepts_no_rows():
    assert split_into_batches([], 999) == []
