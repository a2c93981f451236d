"""Tokenization of a corpus into training rows, with a log of every row that is dropped."""

import logging
from collections.abc import Iterator, Sequence, Sized
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.compute
import xxhash
from datasets import Dataset, Features, List, Value

from .. import __version__
from ..errors import InputError
from ..input_layout import find_mt_span
from ..text.masking.policy import MaskingPolicy
from ..text.sentence_alignment import build_training_rows
from .corpus import POST_EDITING, TRANSLATION
from .dataset_columns import normalize_corpus
from .tokenizer_adapters import LITERAL_TEXT_OPTIONS, TransformersTokenizerAdapter, create_vocabulary_check

if TYPE_CHECKING:
    from transformers import PreTrainedConfig, PreTrainedTokenizerBase

logger = logging.getLogger(__name__)

type _Batch = dict[str, list[Any]]

SEGMENT_COLUMN = "segment"
_STATUS_COLUMN = "row_status"
_VALID, _EMPTY, _TOO_LONG = range(3)
_MAX_LOGGED_LINES = 20
_CONFIG_FIELDS = ("source_lang", "target_lang", "source_prefix", "known_characters", "max_segment_tokens")


def format_line_numbers(line_numbers: Sequence[int]) -> str:
    """Return `line 3` or `lines 3, 7`. Beyond `_MAX_LOGGED_LINES`, the rest are counted."""
    noun = "lines" if len(line_numbers) > 1 else "line"
    omitted_count = len(line_numbers) - _MAX_LOGGED_LINES
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return f"{noun} {', '.join(map(str, line_numbers[:_MAX_LOGGED_LINES]))}{suffix}"


def _encode_batch(
    batch: _Batch, tokenizer: "PreTrainedTokenizerBase", settings: dict[str, Any], version: str
) -> _Batch:
    """Split a batch of segments into masked sentences and tokenize them.

    `version` is unused here. It is part of the cache key of `Dataset.map`, so that each release encodes afresh.
    """
    has_mt = "mt" in batch
    columns = ["src", "mt", "pe"] if has_mt else ["src", "tgt"]
    languages = [settings["source_lang" if column == "src" else "target_lang"] for column in columns]
    is_in_vocabulary = create_vocabulary_check(TransformersTokenizerAdapter(tokenizer), settings["known_characters"])
    policy = MaskingPolicy(is_in_vocabulary=is_in_vocabulary)
    segments = [list(texts) for texts in zip(*(batch[column] for column in columns), strict=True)]

    sentence_rows = []
    segment_indices = []  # of each sentence row
    for segment_index, texts in enumerate(segments):
        for row in build_training_rows(texts, languages, policy):
            sentence_rows.append(row)
            segment_indices.append(segment_index)
    encoded = {column: [values[index] for index in segment_indices] for column, values in batch.items()}
    encoded |= {column: [row[index] for row in sentence_rows] for index, column in enumerate(columns)}
    encoded[SEGMENT_COLUMN] = [
        segments[index] if index != previous_index else [] for previous_index, index in pairwise([-1, *segment_indices])
    ]

    options = {"return_attention_mask": False, "return_token_type_ids": False} | LITERAL_TEXT_OPTIONS
    sources = [(settings["source_prefix"] or "") + source for source in encoded["src"]]
    encoded["input_ids"] = tokenizer(sources, encoded.get("mt"), **options)["input_ids"]
    encoded["labels"] = tokenizer(text_target=encoded[columns[-1]], **options)["input_ids"]

    statuses = [_VALID if all(text.strip() for text in texts) else _EMPTY for texts in segments]
    for index, input_ids, labels in zip(segment_indices, encoded["input_ids"], encoded["labels"], strict=True):
        source_length = find_mt_span(input_ids, tokenizer.eos_token_id).start if has_mt else len(input_ids)
        max_length = max(source_length, len(input_ids) - source_length, len(labels))
        if statuses[index] == _VALID and max_length > settings["max_segment_tokens"]:
            statuses[index] = _TOO_LONG
    return encoded | {_STATUS_COLUMN: [statuses[index] for index in segment_indices]}


def encode_corpus(
    corpus: Dataset, tokenizer: "PreTrainedTokenizerBase", config: "PreTrainedConfig", name: str = "corpus"
) -> Dataset:
    """Split, mask and tokenize a corpus exactly as inference does.

    A row with an empty side, or with a sentence longer than `config.max_segment_tokens`, is dropped and logged.
    Nothing is truncated.

    Args:
        corpus: A dataset from `load_corpus`, or any dataset of text: it has the columns that a table may have, such as
            `src` and `tgt` or language codes, or a Hub-style `translation` column. Other columns are dropped.
        tokenizer: The model's tokenizer.
        config: The model's config, which gives the languages, source prefix, known characters and length limit.
        name: The corpus's name in log and error messages.

    Returns:
        A dataset with one row for each sentence, and the added columns `input_ids`, `labels` and `segment`. In the
        first sentence of a segment, `segment` holds the original texts; in the others it is empty.
    """
    settings = {field: getattr(config, field, None) for field in _CONFIG_FIELDS}
    task = POST_EDITING if config.model_type == "copy_ape" else TRANSLATION
    corpus = normalize_corpus(corpus, task, (settings["source_lang"], settings["target_lang"]), name)
    added_features = {
        SEGMENT_COLUMN: List(Value("string")),
        "input_ids": List(Value("int32")),
        "labels": List(Value("int32")),
        _STATUS_COLUMN: Value("int8"),
    }
    encoded = corpus.map(
        _encode_batch,
        batched=True,
        fn_kwargs={"tokenizer": tokenizer, "settings": settings, "version": __version__},
        features=Features(corpus.features | added_features),
        desc=f"Tokenizing {name}",
    )
    statuses = encoded.data.column(_STATUS_COLUMN).to_numpy()
    is_first_sentence = pyarrow.compute.list_value_length(encoded.data.column(SEGMENT_COLUMN)).to_numpy() > 0
    line_numbers = encoded.data.column("line").to_numpy()
    valid_indices = np.flatnonzero(statuses == _VALID)
    valid_segment_count = is_first_sentence[valid_indices].sum()

    summary = f"{name}: read {len(corpus):,} rows, left out {len(corpus) - valid_segment_count:,}"
    if len(valid_indices) > valid_segment_count:
        summary += f"; they hold {len(valid_indices):,} sentences"
    logger.info(summary)
    max_tokens = config.max_segment_tokens
    for status, reason in ((_EMPTY, "an empty side"), (_TOO_LONG, f"a side longer than {max_tokens} tokens")):
        if dropped_lines := line_numbers[is_first_sentence & (statuses == status)].tolist():
            logger.warning(
                f"{name}: left out {len(dropped_lines):,} with {reason}: {format_line_numbers(dropped_lines)}"
            )
    if not len(valid_indices):
        raise InputError(f"{name}: every row has an empty side or one longer than {max_tokens} tokens")
    encoded = encoded.remove_columns(_STATUS_COLUMN)
    return encoded if len(valid_indices) == len(encoded) else encoded.select(valid_indices)


def list_segments(dataset: Dataset) -> list[list[str]]:
    """Return the original texts of each segment in a dataset from `encode_corpus`."""
    return [segment for segment in dataset[SEGMENT_COLUMN] if segment]


def count_segments(dataset: object) -> int | None:
    """Return the number of corpus rows in `dataset`, which may have a row for each sentence. None for a stream."""
    if isinstance(dataset, Dataset) and SEGMENT_COLUMN in dataset.features:
        segments = dataset.with_format("arrow", [SEGMENT_COLUMN])[:][SEGMENT_COLUMN]
        return int(np.count_nonzero(pyarrow.compute.list_value_length(segments).to_numpy()))
    return len(dataset) if isinstance(dataset, Sized) else None


def _hash_rows(corpus: Dataset) -> Iterator[tuple[int, int]]:
    """Yield the hash of each row's texts, and its line number."""
    for batch in corpus.iter(1000):
        for line_number, *texts in zip(batch.pop("line"), *batch.values(), strict=True):
            yield xxhash.xxh3_64_intdigest("\0".join(texts).encode()), line_number


def report_overlap(train: Dataset, dev: Dataset, name: str) -> None:
    """Log the rows of `dev` that are also in `train`, because they inflate the dev scores."""
    dev_rows = list(_hash_rows(dev))
    shared_hashes = {row_hash for row_hash, _ in dev_rows}.intersection(row_hash for row_hash, _ in _hash_rows(train))
    if line_numbers := [line_number for row_hash, line_number in dev_rows if row_hash in shared_hashes]:
        logger.warning(
            f"{name}: {len(line_numbers):,} of {len(dev):,} rows are in the training set too: "
            f"{format_line_numbers(line_numbers)}"
        )
