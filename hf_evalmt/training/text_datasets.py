"""Encoding of the datasets of text that the trainer receives."""

from typing import Any

from datasets import Dataset
from transformers import PreTrainedConfig, PreTrainedTokenizerBase

from ..data.preprocessing import encode_corpus
from ..errors import InputError


def is_text_dataset(dataset: object) -> bool:
    """Return whether `dataset` is a `Dataset` with neither token ids nor a transform that could produce them."""
    return isinstance(dataset, Dataset) and "input_ids" not in dataset.features and dataset.format["type"] != "custom"


def encode_text_dataset(
    dataset: Any, tokenizer: PreTrainedTokenizerBase | None, config: PreTrainedConfig, name: str
) -> Any:
    """Return `dataset`, or each value of a dictionary of datasets, with rows of text encoded. Others are unchanged."""
    if isinstance(dataset, dict):
        return {key: encode_text_dataset(value, tokenizer, config, f"{name}[{key}]") for key, value in dataset.items()}
    if not is_text_dataset(dataset):
        return dataset
    if tokenizer is None:
        raise InputError(f"{name} has no input_ids; to encode its text, pass the tokenizer as processing_class")
    return encode_corpus(dataset, tokenizer, config, name)
