import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hf_evalmt.input_layout import find_mt_span
from hf_evalmt.models.copy_input_layout import create_hint_mask, create_mt_mask
from hf_evalmt.models.packing import pad_rows

EOS_ID = 2


@pytest.mark.parametrize(
    "token_ids, expected",
    [
        pytest.param([5, 2, 6, 7, 2], slice(2, 5), id="src and mt"),
        pytest.param([5, 2, 6, 2, 7, 2], slice(2, 4), id="hint"),
        pytest.param([5, 2, 2], slice(2, 3), id="empty mt"),
        pytest.param([5, 2], slice(1, 2), id="no mt"),
        pytest.param([5, 2, 6, 7], slice(2, 4), id="truncated mt"),
    ],
)
def test_find_mt_span_includes_eos_and_excludes_hints(token_ids, expected):
    assert find_mt_span(token_ids, EOS_ID) == expected


@given(st.lists(st.lists(st.integers(EOS_ID, 4), min_size=1, max_size=8), min_size=1, max_size=3))
def test_tensor_masks_agree_with_find_mt_span(rows):
    input_ids = pad_rows(rows, EOS_ID)
    attention_mask = pad_rows([[1] * len(row) for row in rows], 0)
    expected_mt_mask = torch.zeros_like(input_ids, dtype=torch.bool)
    expected_hint_mask = torch.zeros_like(expected_mt_mask)
    for row_index, row in enumerate(rows):
        span = find_mt_span(row, EOS_ID)
        expected_mt_mask[row_index, span] = True
        expected_hint_mask[row_index, span.stop : len(row)] = True
    assert torch.equal(create_mt_mask(input_ids, attention_mask, EOS_ID), expected_mt_mask)
    assert torch.equal(create_hint_mask(input_ids, attention_mask, EOS_ID), expected_hint_mask)


def test_pad_rows_pads_on_the_right():
    assert pad_rows([[3, 4], [], [5]], -1).tolist() == [[3, 4], [-1, -1], [5, -1]]
