"""The default evaluation schedule: a fixed number of evaluations on a bounded sample of the dev set."""

import logging
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from datasets import Dataset
from transformers import TrainerCallback, TrainerControl, TrainerState

from ..arguments import EvalMTTrainingArguments
from ..data_loader import get_row_lengths
from .checkpointing import get_checkpoint_step

logger = logging.getLogger(__name__)

MAX_EVALUATION_COUNT = 4
MAX_DEV_ROW_COUNT = 500
MAX_SHORT_RUN_STEP_COUNT = 2000
_SELECTION_FIELDS = ("average_checkpoints", "load_best_model_at_end", "metric_for_best_model", "save_strategy")


def sample_by_length(dev_dataset: Dataset, row_count: int) -> Dataset:
    """Return `row_count` rows at evenly spaced length quantiles, sorted by length to minimize padding."""
    sorted_indices = np.argsort(get_row_lengths(dev_dataset)[:, 0], kind="stable")
    ranks = ((np.arange(row_count) + 0.5) * len(sorted_indices) / row_count).astype(int)
    return dev_dataset.select(sorted_indices[ranks])


class EvaluationScheduleCallback(TrainerCallback):
    """Limits evaluation unless `eval_steps` or `eval_strategy` is set, and optionally evaluates the initial model."""

    def __init__(self, evaluate: Callable[..., object]) -> None:
        self.evaluate = evaluate
        self.checkpoints_per_evaluation = 1
        self.uses_default_schedule = False
        self.evaluates_initial_model = False
        self.scores_final_weights = False
        self.is_short_run = False
        self.dev_row_count = 0
        self.sampled_row_count: int | None = None

    def configure_schedule(
        self,
        args: EvalMTTrainingArguments,
        dev_dataset: Dataset | None,
        evaluates_initial_model: bool,
        scores_final_weights: bool = False,
    ) -> Dataset | None:
        """Set the schedule of a run, and return the rows of `dev_dataset` on which its checkpoints are compared.

        `scores_final_weights` tells that the dev set is decoded after training in any case.
        """
        if args.eval_strategy == "no" or not isinstance(dev_dataset, Dataset):
            return dev_dataset
        if "labels" not in dev_dataset.column_names:
            return dev_dataset
        self.evaluates_initial_model = evaluates_initial_model
        self.scores_final_weights = scores_final_weights
        self.uses_default_schedule = args.default_checkpoint_count > 0
        self.dev_row_count = len(dev_dataset)
        self.sampled_row_count = None
        if self.uses_default_schedule:
            self.checkpoints_per_evaluation = math.ceil(args.default_checkpoint_count / MAX_EVALUATION_COUNT)
            if len(dev_dataset) > MAX_DEV_ROW_COUNT:
                self.sampled_row_count = MAX_DEV_ROW_COUNT
        return sample_by_length(dev_dataset, self.sampled_row_count or len(dev_dataset))

    def select_checkpoints_to_average(self, checkpoints: list[Path], count: int, state: TrainerState) -> list[Path]:
        """Return the last `count` checkpoints.

        The default schedule excludes the first half of the run, whose weights rarely repay the extra evaluation.
        """
        if count <= 1 or self.is_short_run:
            return []
        if self.uses_default_schedule:
            checkpoints = [path for path in checkpoints if 2 * get_checkpoint_step(path) > state.global_step + 1]
        return checkpoints[-count:]

    def on_train_begin(
        self, args: EvalMTTrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        # One short epoch with a decaying rate cannot overfit, so no earlier checkpoint is expected to be better.
        self.is_short_run = (
            self.uses_default_schedule
            and args.max_steps <= 0
            and state.num_train_epochs == 1
            and state.max_steps <= MAX_SHORT_RUN_STEP_COUNT
            and args.lr_scheduler_type == "linear"
            and not any(map(args.is_explicit, _SELECTION_FIELDS))
        )
        if self.sampled_row_count and not self.is_short_run:
            logger.info(
                f"Checkpoints are compared on {self.sampled_row_count:,} of the {self.dev_row_count:,} dev rows; "
                "set eval_steps to use all"
            )
        if self.evaluates_initial_model and state.global_step == 0:
            self.evaluate(metric_key_prefix="start")

    def on_step_end(self, args: object, state: TrainerState, control: TrainerControl, **_: object) -> None:
        if self.is_short_run:
            control.should_evaluate = control.should_training_stop and not self.scores_final_weights
        elif self.checkpoints_per_evaluation > 1 and not control.should_training_stop:
            control.should_evaluate &= state.global_step % (self.checkpoints_per_evaluation * state.eval_steps) == 0
