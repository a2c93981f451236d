"""Model sizes, and the corpus preprocessing that both model factories share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from datasets import Dataset

from ..data.corpus import iterate_text_batches
from ..errors import InputError
from ..text.masking.masked_sentence import MaskedSentence
from ..text.masking.policy import MaskingPolicy

DEFAULT_NUM_BEAMS = 4


@dataclass(frozen=True)
class ModelPreset:
    """The hyperparameters of a model that is trained from scratch."""

    layer_count: int  # in the encoder and in the decoder
    hidden_size: int
    head_count: int
    ffn_dim: int
    dropout: float
    vocab_size: int  # an upper bound


MODEL_PRESETS = {
    "tiny": ModelPreset(layer_count=4, hidden_size=128, head_count=4, ffn_dim=256, dropout=0.15, vocab_size=8000),
    "small": ModelPreset(layer_count=4, hidden_size=256, head_count=4, ffn_dim=1024, dropout=0.2, vocab_size=16000),
    "base": ModelPreset(layer_count=6, hidden_size=512, head_count=8, ffn_dim=2048, dropout=0.1, vocab_size=32000),
}


def get_model_preset(size: str | None, vocab_size: int | None = None, dropout: float | None = None) -> ModelPreset:
    """Return the preset named `size` or `tiny`, with `vocab_size` and `dropout` overridden unless they are None."""
    size = size or "tiny"
    if size not in MODEL_PRESETS:
        raise InputError(f"size must be one of {', '.join(MODEL_PRESETS)}, not {size!r}")
    preset = MODEL_PRESETS[size]
    if vocab_size is not None:
        preset = replace(preset, vocab_size=vocab_size)
    if dropout is not None:
        preset = replace(preset, dropout=dropout)
    return preset


def collect_characters(corpus: Dataset) -> str:
    """Return the distinct characters of `corpus`, sorted."""
    characters = set[str]()
    for texts in iterate_text_batches(corpus):
        characters.update(*texts)
    return "".join(sorted(characters))


def merge_characters(first: str, second: str) -> str:
    """Return the distinct characters of both strings, sorted."""
    return "".join(sorted({*first, *second}))


def iterate_masked_texts(corpus: Dataset) -> Iterator[list[str]]:
    """Yield batches of the texts as a model receives them, with protected spans replaced by sentinel tokens."""
    policy = MaskingPolicy()
    for texts in iterate_text_batches(corpus):
        yield [MaskedSentence(text, policy).masked_text for text in texts]
