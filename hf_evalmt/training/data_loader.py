"""Collation and the training data loader."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow.compute
import torch
from datasets import Dataset
from torch import Tensor
from torch.utils.data import DataLoader
from transformers import PreTrainedModel

from ..data.batching import TokenBudgetSampler
from ..models.packing import IGNORE_INDEX, pad_rows
from .arguments import EvalMTTrainingArguments

type Batch = dict[str, Tensor]


class Collator:
    """Pads `input_ids` and, if present, `labels` to `[batch, length]`, and adds `attention_mask`."""

    def __init__(self, pad_token_id: int) -> None:
        self.pad_token_id = pad_token_id

    def __call__(self, rows: list[dict[str, Any]]) -> Batch:
        input_ids = pad_rows([row["input_ids"] for row in rows], IGNORE_INDEX)
        token_mask = input_ids != IGNORE_INDEX
        batch = {
            "input_ids": input_ids.masked_fill(~token_mask, self.pad_token_id),
            "attention_mask": token_mask.long(),
        }
        if "labels" in rows[0]:
            batch["labels"] = pad_rows([row["labels"] for row in rows], IGNORE_INDEX)
        return batch


def get_row_lengths(dataset: Dataset) -> np.ndarray:
    """Return the lengths of `input_ids` and `labels` as `[row_count, 2]`. Any map-style dataset is accepted."""
    columns = ["input_ids", "labels"]
    if not isinstance(dataset, Dataset):
        return np.array([[len(dataset[index][column]) for column in columns] for index in range(len(dataset))])
    chunks = []
    for table in dataset.select_columns(columns).with_format("arrow").iter(10_000):
        chunks.append(np.stack([pyarrow.compute.list_value_length(table[column]).to_numpy() for column in columns], 1))
    return np.concatenate(chunks)


class _EpochAwareDataLoader(DataLoader):
    """Forwards the trainer's `set_epoch` call to the batch sampler."""

    batch_sampler: TokenBudgetSampler

    def set_epoch(self, epoch: int) -> None:
        self.batch_sampler.set_epoch(epoch)


def create_token_budget_loader(
    dataset: Dataset,
    row_lengths: np.ndarray,
    collator: Callable[..., Batch],
    model: PreTrainedModel,
    args: EvalMTTrainingArguments,
) -> DataLoader:
    """Return a loader of batches with at most `args.max_tokens` padded tokens.

    It is already sharded by process, so Accelerate must not wrap it. It does not use the global random state.
    """
    if isinstance(dataset, Dataset) and args.remove_unused_columns:
        unwrapped_model = model.get_base_model() if hasattr(model, "get_base_model") else model
        forward_parameters = inspect.signature(unwrapped_model.forward).parameters
        dataset = dataset.select_columns([name for name in dataset.column_names if name in forward_parameters])
    seed = args.seed if args.data_seed is None else args.data_seed
    return _EpochAwareDataLoader(
        dataset,
        batch_sampler=TokenBudgetSampler(row_lengths, args.max_tokens or 0, seed, args.process_index, args.world_size),
        collate_fn=collator,
        generator=torch.Generator(),
        num_workers=args.dataloader_num_workers,
        pin_memory=args.dataloader_pin_memory,
        persistent_workers=args.dataloader_persistent_workers,
        prefetch_factor=args.dataloader_prefetch_factor,
        multiprocessing_context=args.dataloader_multiprocessing_context,
        in_order=args.dataloader_in_order,
    )
