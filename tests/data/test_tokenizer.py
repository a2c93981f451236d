import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

from hf_evalmt import CopyAPEForConditionalGeneration
from hf_evalmt.data.tokenizer_training import train_tokenizer
from tests.support.model_factories import ENCODER_FAMILIES, FAMILIES, save_backbone

SPECIAL_TOKENS = ["</s>", "<pad>", "<unk>", "<s>", "<start>", "[SEP]"]
SUBWORD_MARKERS = ["##a", "<0x41>", "▁", "Ġ"]
NORMALIZED_STRINGS = [" ", "\t", "\r", "\n", "\u2028", "\ufeff", "ﬁ", " .", "n't"]
EDGE_CASES = SPECIAL_TOKENS + SUBWORD_MARKERS + NORMALIZED_STRINGS


@pytest.fixture(scope="module", params=["scratch", "t5_small", *FAMILIES, *ENCODER_FAMILIES])
def tokenizer(request, tmp_path_factory):
    """A lossless tokenizer, saved and reloaded."""
    directory = tmp_path_factory.mktemp("tokenizer")
    if request.param == "scratch":
        new_tokenizer = train_tokenizer([" ".join(EDGE_CASES), "".join(EDGE_CASES)] * 9, 400)
    else:
        if request.param == "t5_small":
            backbone = request.getfixturevalue("t5_small")
        else:
            backbone = save_backbone(request.param, tmp_path_factory.mktemp("backbone"))
        model, new_tokenizer = CopyAPEForConditionalGeneration.from_backbone(
            backbone, source_lang="en", target_lang="de"
        )
        model.config.save_pretrained(directory)
    new_tokenizer.save_pretrained(directory)
    return AutoTokenizer.from_pretrained(directory)


@settings(max_examples=50)
@given(text=st.lists(st.text(max_size=8) | st.sampled_from(EDGE_CASES)).map("".join))
@example(text="".join(EDGE_CASES))
@example(text="鹿" * 300)
@example(text="Maß :  7 m² … 鹿 🙂 C:\\tmp {x}")
def test_tokenizer_round_trips_any_text_without_special_tokens(tokenizer, text):
    token_ids = tokenizer(text)["input_ids"]
    special_ids = set(tokenizer.all_special_ids)
    assert tokenizer.decode(token_ids, skip_special_tokens=True) == text
    assert [token_id for token_id in token_ids if token_id in special_ids] == [tokenizer.eos_token_id]


def test_tokenizer_encodes_pair_as_concatenation(tokenizer):
    bos_ids = [token_id for token, token_id in tokenizer.get_vocab().items() if token == "<s>"]
    assert tokenizer("a b", "c")["input_ids"] == bos_ids + tokenizer("a b")["input_ids"] + tokenizer("c")["input_ids"]
