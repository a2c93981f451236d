"""The interface between the trainer and a task, and the training defaults that both tasks share."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sized
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar

import torch
from datasets import Dataset
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase, TrainerCallback, TrainerState

from ..errors import InputError
from ..hub.model_card import RunSummary
from ..models.packing import IGNORE_INDEX
from .acceleration.batch_size import get_default_token_budget
from .argument_checks import list_row_batching_fields
from .arguments import EvalMTTrainingArguments
from .checkpoint_selection import Scores
from .data_loader import Batch, Collator, get_row_lengths

logger = logging.getLogger(__name__)

SMALL_CORPUS_ROW_COUNT = 2500  # on fewer rows, T5 is fine-tuned with smaller steps and with dropout
T5_LEARNING_RATE = 6e-4  # T5's weights are several times larger than other families', so they need larger steps
_MAX_RELATIVE_LEARNING_RATE = 0.004


class TrainingTask(ABC):
    """Everything in training that differs between a translator and a post-editor.

    Methods take the model as a parameter, because under FSDP the trainer replaces it with an unsharded copy.
    """

    name: ClassVar[str]
    metric_name: ClassVar[str]  # the generation metric that selects the best checkpoint by default
    unused_fields: ClassVar[tuple[str, ...]]  # the training arguments that only the other task reads
    # Whether evaluations during the first phase also run the model with `first_phase=True`.
    evaluates_in_training_phase: ClassVar[bool]
    min_fine_tuning_epochs: ClassVar[int] = 3  # the default for a warm-started model on a large corpus

    def __init__(
        self, config: PreTrainedConfig, args: EvalMTTrainingArguments, tokenizer: PreTrainedTokenizerBase | None
    ) -> None:
        self.config = config
        self.args = args
        self.tokenizer = tokenizer

    # Arguments

    @abstractmethod
    def validate_arguments(self) -> None:
        """Raise `InputError` if `args` is incompatible with the model."""

    def validate_fsdp_support(self) -> None:  # noqa: B027
        """Raise `InputError` if `args` is incompatible with sharded weights."""

    @property
    @abstractmethod
    def has_t5_backbone(self) -> bool:
        """Whether the weights were initialized from a T5-family model."""

    @property
    @abstractmethod
    def fine_tuning_learning_rate(self) -> float:
        """The default `learning_rate` of a warm-started model."""

    @property
    @abstractmethod
    def default_phase_switch(self) -> float:
        """The default fraction of the steps in the first phase."""

    @property
    def prefers_muon(self) -> bool:
        """Whether Muon is the default optimizer for this model."""
        return False

    def resolve_defaults(self, train_dataset: Dataset | None, has_generation_metrics: bool) -> None:
        """Set the fields of `args` that are None from the model and the size of `train_dataset`."""
        args, config = self.args, self.config
        if args.max_tokens is None:
            args.max_tokens = self._get_default_max_tokens(train_dataset)
        if args.learning_rate is None:
            args.learning_rate = self.fine_tuning_learning_rate if config.warm_started else 0.512 / config.hidden_size
        if args.relative_learning_rate is None:
            args.relative_learning_rate = 0.0
            if self.has_t5_backbone and "adam" in args.optim and not (args.muon or args.deepspeed):
                args.relative_learning_rate = _get_default_relative_learning_rate(args.learning_rate, train_dataset)
        if args.phase_switch is None:
            args.phase_switch = self.default_phase_switch
        if args.metric_for_best_model is None:
            args.metric_for_best_model = self.metric_name if has_generation_metrics else "loss"
            is_maximized = args.metric_for_best_model == "bleu"
            if args.greater_is_better not in (None, is_maximized):
                raise InputError(
                    f"greater_is_better {args.greater_is_better} contradicts the default metric_for_best_model, "
                    f"{args.metric_for_best_model}; set both"
                )
            args.greater_is_better = is_maximized
        if args.num_train_epochs is None:
            args.num_train_epochs = self._get_default_epoch_count(train_dataset)

    def should_use_muon(self, is_sharded: bool) -> bool:
        """Return `args.muon`, or its default if it is None. Sharded matrices cannot be orthogonalized."""
        if self.args.muon and is_sharded:
            raise InputError("muon requires unsharded weights; with FSDP or DeepSpeed, pass --muon false")
        if self.args.muon is not None:
            return self.args.muon
        return self.prefers_muon and not (is_sharded or self.args.is_explicit("optim") or self.args.optim_args)

    def _get_default_max_tokens(self, train_dataset: Dataset | None) -> int:
        """Return 0, which batches by row count, if the user set an option of that mode or the rows are streamed."""
        if list_row_batching_fields(self.args) or not isinstance(train_dataset, Sized | None):
            return 0
        if train_dataset is None or self.args.device.type != "cuda":
            return get_default_token_budget(self.config, self.args, 0)
        max_tokens = get_default_token_budget(self.config, self.args, get_row_lengths(train_dataset).max(1).sum())
        logger.info(f"Batches hold up to {max_tokens:,} tokens on each device; max_tokens changes that")
        return max_tokens

    def _get_default_epoch_count(self, train_dataset: Dataset | None) -> int:
        """Return more epochs for a small corpus, up to a maximum beyond which the model would only overfit."""
        if train_dataset is None or self.args.max_steps > 0:
            return 1
        if self.config.warm_started:
            min_epochs, max_epochs, min_steps = self.min_fine_tuning_epochs, 10, 200
        else:
            min_epochs, max_epochs, min_steps = 16, 100, 2000
        required_epochs = math.ceil(min_steps / _estimate_steps_per_epoch(self.args, train_dataset))
        return min(max_epochs, max(min_epochs, required_epochs))

    # Setup

    @abstractmethod
    def prepare_training(self, model: PreTrainedModel, train_dataset: Dataset | None) -> None:
        """Adapt `model` and preprocess `train_dataset`, before the trainer wraps either."""

    @property
    def augmented_dataset(self) -> torch.utils.data.Dataset | None:
        """The dataset that the data loader reads instead of `train_dataset`. It has the same row indices."""
        return None

    def create_collator(self) -> Collator:
        """Return the default `data_collator`."""
        return Collator(self.config.pad_token_id)

    def create_callbacks(self) -> list[TrainerCallback]:
        """Return the task's own callbacks."""
        return []

    # Training steps

    def count_loss_tokens(self, model: PreTrainedModel, batch: Batch) -> dict[str, Tensor]:
        """Return the token counts that normalize the loss terms, keyed by their parameter name in `forward`."""
        return {"num_items_in_batch": (batch["labels"] != IGNORE_INDEX).sum()}

    def get_forward_arguments(
        self, model: PreTrainedModel, input_ids: Tensor, is_first_phase: bool, progress: Tensor | float
    ) -> dict[str, Any]:
        """Return additional keyword arguments of `forward` in training. `progress` runs from 0 to 1."""
        return {}

    def supports_static_shapes(self, is_first_phase: bool) -> bool:
        """Return whether a training step of this phase is free of data-dependent control flow."""
        return True

    def precompute_static_inputs(self, batch: Batch) -> Batch:
        """Return the inputs of `forward` that `batch` lacks and that cannot be computed inside a CUDA graph."""
        return {}

    # Evaluation

    @property
    def evaluates_initial_model(self) -> bool:
        """Whether the model is evaluated before the first step, as a baseline for the run."""
        return False

    def scores_final_weights(self, eval_dataset: Dataset | None) -> bool:
        """Return whether `finalize_training` decodes and scores `eval_dataset`."""
        return False

    @property
    def requires_second_phase(self) -> bool:
        """Whether decoding uses a module that only the second phase trains."""
        return False

    @abstractmethod
    def generate_predictions(
        self, model: PreTrainedModel, batch: Batch, num_beams: int, is_first_phase: bool
    ) -> list[list[int]]:
        """Return the output token ids of each row of `batch`."""

    def override_generation_config(self, model: PreTrainedModel) -> AbstractContextManager[None]:
        """Return a context with the generation settings under which checkpoints are compared."""
        return nullcontext()

    def adjust_best_weights(
        self,
        model: PreTrainedModel,
        initial_scores: Scores,
        best_scores: Scores,
        evaluate_model: Callable[[], Scores],
        get_dev_score: Callable[[Scores], float],
    ) -> Scores:
        """Optionally change the best checkpoint's weights, which are in `model`, and return their dev scores."""
        return best_scores

    def finalize_training(  # noqa: B027
        self, model: PreTrainedModel, eval_dataset: Dataset | None, summary: RunSummary, state: TrainerState
    ) -> None:
        """Postprocess `model`, which has the best weights, and record the results in `summary` and `state`."""


def _get_default_relative_learning_rate(learning_rate: float, train_dataset: Dataset | None) -> float:
    """Return a rate that scales with `learning_rate`, so that lowering that one setting shrinks all steps.

    It is also lower on a small corpus, where large steps make the model forget what the corpus does not cover.
    """
    row_count = len(train_dataset) if isinstance(train_dataset, Sized) else math.inf
    corpus_factor = math.sqrt(min(1, row_count / SMALL_CORPUS_ROW_COUNT))
    return min(10 * learning_rate, _MAX_RELATIVE_LEARNING_RATE * corpus_factor)


def _estimate_steps_per_epoch(args: EvalMTTrainingArguments, train_dataset: Dataset) -> int:
    """Return the number of optimizer steps in an epoch, ignoring padding."""
    if args.max_tokens:
        batch_count = get_row_lengths(train_dataset).max(1).sum() / args.max_tokens
    else:
        batch_count = len(train_dataset) / args.per_device_train_batch_size
    return math.ceil(batch_count / args.gradient_accumulation_steps / args.world_size)
