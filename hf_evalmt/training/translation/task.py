"""The training task of a translator."""

from collections.abc import Callable, Sized
from functools import partial
from typing import Any

from datasets import Dataset
from torch import Tensor
from transformers import PreTrainedModel

from ...data.corpus import TRANSLATION
from ...engines.translation.generate_engine import generate_translations
from ...errors import InputError
from ..adapters import has_adapter
from ..checkpoint_selection import Scores
from ..data_loader import Batch
from ..task import SMALL_CORPUS_ROW_COUNT, T5_LEARNING_RATE, TrainingTask
from .objectives import compute_bag_of_words_loss, compute_reinforce_loss
from .weight_interpolation import WeightInterpolator

_MAX_INTERPOLATION_TOLERANCE = 0.1  # the default falls linearly from this value to 0 at SMALL_CORPUS_ROW_COUNT rows


class TranslationTask(TrainingTask):
    """Trains an `EvalMTForConditionalGeneration`, optionally with a baseline objective."""

    name = TRANSLATION
    metric_name = "bleu"
    unused_fields = ("hints", "identity_fraction", "calibrate", "skip_review_ter")
    evaluates_in_training_phase = False  # the dev loss always has all terms, so that it is comparable across phases

    _interpolator: WeightInterpolator | None = None

    def validate_arguments(self) -> None:
        if self.args.objective == "rl" and self.tokenizer is None:
            raise InputError("objective 'rl' requires the tokenizer as processing_class")

    def validate_fsdp_support(self) -> None:
        if self.args.objective == "rl":
            raise InputError("objective 'rl' samples translations during training, which FSDP does not support")

    @property
    def has_t5_backbone(self) -> bool:
        return self.config.warm_started and "t5" in self.config.translator.model_type

    @property
    def fine_tuning_learning_rate(self) -> float:
        return T5_LEARNING_RATE if self.has_t5_backbone else 5e-5

    @property
    def default_phase_switch(self) -> float:
        return 0.1 if self.config.evaluator_past == "decoder" else 0.75

    @property
    def evaluates_initial_model(self) -> bool:
        return self.config.warm_started

    def prepare_training(self, model: PreTrainedModel, train_dataset: Dataset | None) -> None:
        if self.args.use_cpu:  # the fused attention kernel is slow in bf16 on short segments
            model.translator.set_attn_implementation("eager")
        tolerance = self._resolve_interpolation_tolerance(model, train_dataset)
        if tolerance and self.args.eval_strategy != "no":
            self._interpolator = WeightInterpolator(model.translator, tolerance)

    def _resolve_interpolation_tolerance(self, model: PreTrainedModel, train_dataset: Dataset | None) -> float:
        """Set and return `args.interpolation_tolerance`. Random initial weights, such as an adapter's, get 0."""
        args = self.args
        is_supported = self.config.warm_started and not has_adapter(model) and not args.deepspeed
        if args.interpolation_tolerance is None:
            corpus_factor = 0.0
            if is_supported and isinstance(train_dataset, Sized):
                corpus_factor = max(0, 1 - len(train_dataset) / SMALL_CORPUS_ROW_COUNT)
            args.interpolation_tolerance = _MAX_INTERPOLATION_TOLERANCE * corpus_factor
        elif not is_supported and args.interpolation_tolerance and args.is_explicit("interpolation_tolerance"):
            raise InputError("interpolation_tolerance requires a pretrained model, without adapters or DeepSpeed")
        return args.interpolation_tolerance if is_supported else 0

    def adjust_best_weights(
        self,
        model: PreTrainedModel,
        initial_scores: Scores,
        best_scores: Scores,
        evaluate_model: Callable[[], Scores],
        get_dev_score: Callable[[Scores], float],
    ) -> Scores:
        """The evaluation module keeps its trained weights, since its initial ones are random."""
        if self._interpolator is None:
            return best_scores
        return self._interpolator.shrink_update(
            model.translator, initial_scores, best_scores, evaluate_model, get_dev_score
        )

    def _uses_reinforce(self, is_first_phase: bool) -> bool:
        return self.args.objective == "rl" and not is_first_phase

    def get_forward_arguments(
        self, model: PreTrainedModel, input_ids: Tensor, is_first_phase: bool, progress: Tensor | float
    ) -> dict[str, Any]:
        weight = self.args.objective_weight
        if self.args.objective == "bow":
            return {"objective": partial(compute_bag_of_words_loss, model, weight, progress)}
        if self._uses_reinforce(is_first_phase):
            return {"objective": partial(compute_reinforce_loss, model, self.tokenizer, input_ids, weight)}
        return {}

    def supports_static_shapes(self, is_first_phase: bool) -> bool:
        return not self._uses_reinforce(is_first_phase)

    def generate_predictions(
        self, model: PreTrainedModel, batch: Batch, num_beams: int, is_first_phase: bool
    ) -> list[list[int]]:
        max_length = self.config.max_segment_tokens
        return generate_translations(model, batch["input_ids"], batch["attention_mask"], num_beams, max_length)
