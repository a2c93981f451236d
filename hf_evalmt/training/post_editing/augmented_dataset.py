"""A post-editor's training set, with hints and already correct translations that are resampled in each epoch."""

from random import Random

import numpy as np
import torch
from datasets import Dataset
from transformers import PreTrainedTokenizerBase, TrainerCallback, TrainerState

from ...data.preprocessing import SEGMENT_COLUMN
from ...data.tokenizer_adapters import BackendTokenizerAdapter
from ...input_layout import find_mt_span
from ...models import CopyAPEConfig
from .hint_sampler import HintSampler

TEXT_COLUMNS = ("src", "mt", "pe")
_MAX_SAMPLE_SIZE = 50_000  # rows for the lexicon, the fuzzy match index and the training coverage


def has_text_columns(dataset: Dataset | None) -> bool:
    """Return whether `dataset` has rows with the masked texts that `encode_corpus` keeps."""
    return isinstance(dataset, Dataset) and len(dataset) > 0 and {SEGMENT_COLUMN, *TEXT_COLUMNS} <= {*dataset.features}


def sample_triplets(dataset: Dataset) -> list[tuple[str, str, str]]:
    """Return evenly spaced (src, mt, pe) rows of `dataset`, or all of a small one."""
    row_indices = np.linspace(0, len(dataset) - 1, min(len(dataset), _MAX_SAMPLE_SIZE)).astype(int)
    sample = dataset.select_columns(list(TEXT_COLUMNS))[row_indices.tolist()]
    return list(zip(sample["src"], sample["mt"], sample["pe"], strict=True))


def create_hint_sampler(triplets: list[tuple[str, str, str]]) -> HintSampler:
    """Return a sampler whose lexicon and fuzzy matches come from `triplets`."""
    sources, post_edits = zip(*dict.fromkeys((source, post_edit) for source, _, post_edit in triplets), strict=True)
    return HintSampler(sources, post_edits)


class AugmentedDataset(torch.utils.data.Dataset):
    """Augments encoded rows, depending only on the seed, the epoch and the row index, so that a run can resume.

    Args:
        sampler: Draws the hints that are appended to `input_ids`. None adds no hints.
        identity_fraction: The probability that a row's `mt` is replaced by its `pe`, which teaches that a correct
            translation needs no edit.
    """

    def __init__(
        self,
        dataset: Dataset,
        tokenizer: PreTrainedTokenizerBase,
        config: CopyAPEConfig,
        sampler: HintSampler | None,
        identity_fraction: float,
        seed: int,
    ) -> None:
        self.dataset = dataset.select_columns([*TEXT_COLUMNS, "input_ids", "labels"])
        self.tokenizer = BackendTokenizerAdapter.from_tokenizer(tokenizer)
        self.max_length = config.max_segment_tokens
        self.eos_token_id = config.eos_token_id
        self.sampler = sampler
        self.identity_fraction = identity_fraction
        self.seed = seed
        self.epoch = 0

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> dict[str, list[int]]:
        row = self.dataset[index]
        if Random(f"identity {self.seed} {self.epoch} {index}").random() < self.identity_fraction:
            source_length = find_mt_span(row["input_ids"], self.eos_token_id).start
            row |= {"mt": row["pe"], "input_ids": row["input_ids"][:source_length] + row["labels"]}
        if self.sampler is not None:
            generator = Random(f"{self.seed} {self.epoch} {index}")
            source, mt, post_edit, hints = self.sampler.sample_hints(row["src"], row["mt"], row["pe"], generator)
            if hints:
                labels, *segments = self.tokenizer.encode([post_edit, source, mt, *hints])
                input_ids = [token_id for segment in segments for token_id in segment]
                if len(input_ids) <= 2 * self.max_length and len(labels) <= self.max_length:
                    return {"input_ids": input_ids, "labels": labels}
        return {"input_ids": row["input_ids"], "labels": row["labels"]}


class ResamplingCallback(TrainerCallback):
    """Passes the current epoch to `dataset`."""

    def __init__(self, dataset: AugmentedDataset) -> None:
        self.dataset = dataset

    def on_epoch_begin(self, args: object, state: TrainerState, control: object, **_: object) -> None:
        self.dataset.epoch = int(state.epoch or 0)
