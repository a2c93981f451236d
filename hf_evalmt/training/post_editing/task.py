"""The training task of a post-editor."""

import logging
import time
from contextlib import AbstractContextManager

from datasets import Dataset
from torch import Tensor
from transformers import PreTrainedModel, TrainerCallback, TrainerState

from ...data.corpus import POST_EDITING
from ...engines.post_editing.torch_engine import generate_post_edits
from ...errors import InputError
from ...hub.model_card import RunSummary
from ...inference.post_editing.training_coverage import TrainingCoverage
from ...metrics.corpus_scores import METRIC_NAMES
from ...models import CopyAPEForConditionalGeneration
from ..acceleration.batch_size import MAX_SMALL_HIDDEN_SIZE
from ..acceleration.patches import override_attributes
from ..adapters import has_adapter
from ..data_loader import Batch
from ..task import T5_LEARNING_RATE, TrainingTask
from .augmented_dataset import (
    TEXT_COLUMNS,
    AugmentedDataset,
    ResamplingCallback,
    create_hint_sampler,
    has_text_columns,
    sample_triplets,
)
from .calibration import calibrate_post_editor
from .collator import CopyTargetCollator, compute_batch_copy_targets

logger = logging.getLogger(__name__)


class PostEditingTask(TrainingTask):
    """Trains a `CopyAPEForConditionalGeneration` with sampled hints, and calibrates it on the dev set."""

    name = POST_EDITING
    metric_name = "ter"
    unused_fields = ("interpolation_tolerance",)
    evaluates_in_training_phase = True  # the Predictor is untrained in the first phase

    _augmented_dataset: AugmentedDataset | None = None

    def validate_arguments(self) -> None:
        if self.args.objective != "none":
            raise InputError(f"objective {self.args.objective!r} is for a translator, not a post-editor")
        if self.args.phase_switch == 1 and self.config.use_predictor:
            raise InputError("with phase_switch 1 the Predictor is used but never trained; set use_predictor false")

    @property
    def has_t5_backbone(self) -> bool:
        return self.config.warm_started and self.config.position_type == "relative"

    @property
    def fine_tuning_learning_rate(self) -> float:
        has_bart_or_bert_backbone = self.config.position_type == "learned"
        return 1e-4 if has_bart_or_bert_backbone else T5_LEARNING_RATE

    @property
    def default_phase_switch(self) -> float:
        return 0.0

    @property
    def prefers_muon(self) -> bool:
        """Orthogonalizing wide matrices is expensive."""
        return not self.config.warm_started and self.config.hidden_size <= MAX_SMALL_HIDDEN_SIZE

    @property
    def requires_second_phase(self) -> bool:
        return self.config.use_predictor

    @property
    def augmented_dataset(self) -> AugmentedDataset | None:
        return self._augmented_dataset

    @property
    def trains_hints(self) -> bool:
        """Whether hints are sampled for the training rows."""
        return self.args.hints

    def prepare_training(self, model: PreTrainedModel, train_dataset: Dataset | None) -> None:
        if self.tokenizer is None or train_dataset is None or not has_text_columns(train_dataset):
            return
        triplets = sample_triplets(train_dataset)
        previous_coverage = TrainingCoverage.from_config(self.config.training_coverage)
        self.config.training_coverage = TrainingCoverage.from_triplets(triplets, previous_coverage).to_config()
        sampler = None
        # An adapter's checkpoint would not contain the hint embedding.
        if self.trains_hints and isinstance(model, CopyAPEForConditionalGeneration) and not has_adapter(model):
            sampler = create_hint_sampler(triplets)
            model.add_hint_embedding()
        self._augmented_dataset = AugmentedDataset(
            train_dataset, self.tokenizer, self.config, sampler, self.args.identity_fraction, self.args.seed
        )

    def create_callbacks(self) -> list[TrainerCallback]:
        return [] if self._augmented_dataset is None else [ResamplingCallback(self._augmented_dataset)]

    def create_collator(self) -> CopyTargetCollator:
        return CopyTargetCollator(self.config.pad_token_id, self.config.eos_token_id)

    def count_loss_tokens(self, model: PreTrainedModel, batch: Batch) -> dict[str, Tensor]:
        mt_token_count = model.count_mt_tokens(batch["input_ids"], batch["attention_mask"])
        return super().count_loss_tokens(model, batch) | {"num_mt_tokens_in_batch": mt_token_count}

    def precompute_static_inputs(self, batch: Batch) -> Batch:
        if "copy_targets" in batch:
            return {}
        return {"copy_targets": compute_batch_copy_targets(batch, self.config.eos_token_id)}

    def scores_final_weights(self, eval_dataset: Dataset | None) -> bool:
        return self.args.calibrate and self.tokenizer is not None and has_text_columns(eval_dataset)

    def generate_predictions(
        self, model: PreTrainedModel, batch: Batch, num_beams: int, is_first_phase: bool
    ) -> list[list[int]]:
        return generate_post_edits(model, batch["input_ids"], batch["attention_mask"], num_beams, is_first_phase)

    def override_generation_config(self, model: PreTrainedModel) -> AbstractContextManager[None]:
        """If all edits were applied, the checkpoint that edits least would have the best TER."""
        return override_attributes(model.generation_config, conservativeness=0.0 if self.args.calibrate else None)

    def finalize_training(
        self, model: PreTrainedModel, eval_dataset: Dataset | None, summary: RunSummary, state: TrainerState
    ) -> None:
        args = self.args
        if args.generation_num_beams:  # calibration is valid for one beam size only
            model.generation_config.num_beams = args.generation_num_beams
        if not args.calibrate or self.tokenizer is None:
            return
        if not isinstance(eval_dataset, Dataset) or not set(TEXT_COLUMNS) <= set(eval_dataset.column_names):
            logger.warning("Conservativeness was not tuned: that needs a dev set with the columns src, mt and pe")
            return
        start_time = time.monotonic()
        sampler = None if self._augmented_dataset is None else self._augmented_dataset.sampler
        lexicon = None if sampler is None else sampler.lexicon
        scores = calibrate_post_editor(
            model, self.tokenizer, eval_dataset, args.tokenized, args.skip_review_ter, lexicon
        )
        summary.scores = {name: scores[name] for name in METRIC_NAMES}
        summary.sampled_row_count = None
        summary.unedited_scores = scores["baseline"]
        summary.signatures = scores["signatures"]
        summary.review_threshold = scores["skipping_review"]
        state.log_history.append({"calibration_runtime": time.monotonic() - start_time, "step": state.global_step})
