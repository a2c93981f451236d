import pytest

from hf_evalmt import InputError
from hf_evalmt.data.error_model import ErrorModel


@pytest.mark.parametrize("mt", ["a x c", "a c", "a b x c", "x a b c"])
def test_error_model_reproduces_observed_error(mt):
    error_model = ErrorModel([(mt, "a b c")] * 1000, seed=0)
    assert error_model.corrupt_text("a b c") == mt


def test_error_model_rejects_empty_triplets():
    with pytest.raises(InputError, match="no words to learn from"):
        ErrorModel([("a", "")], seed=0)
