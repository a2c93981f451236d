"""Continued training: the initial model is kept unless the trained model scores better on the dev set."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from transformers import AutoConfig, PreTrainedModel, PreTrainedTokenizerBase

from ..data.corpus import POST_EDITING
from ..data.preprocessing import list_segments
from ..engines.model_loading import load_model
from ..engines.model_resolution import resolve_model_directory
from ..inference.post_editing.post_editor import PostEditor
from ..inference.translator import Translator
from ..metrics.corpus_scores import METRIC_NAMES, score_corpus
from ..training.callbacks.reporting import format_metric_name
from ..training.post_editing.calibration import should_convert_model
from ..training.trainer import EvalMTTrainer

logger = logging.getLogger(__name__)


def _select_metrics(scores: dict[str, Any]) -> dict[str, float]:
    """Return only the metric values of a `score_corpus` result."""
    return {name: scores[name] for name in METRIC_NAMES}


class InitialModel:
    """The model that a run continues from. It is scored as it was saved, on all segments of the trainer's dev set."""

    def __init__(self, model_directory: Path, trainer: EvalMTTrainer) -> None:
        self.model_directory = model_directory
        self.trainer = trainer
        self.scores = self._score_saved_model()
        trainer.summary.start_scores = _select_metrics(self.scores)
        metric_name = trainer.task.metric_name
        logger.info(
            f"The model that this run starts from has dev {format_metric_name(metric_name)} "
            f"{self.scores[metric_name]:.2f}"
        )

    @classmethod
    def from_trainer(cls, trainer: EvalMTTrainer, init_from: str | None) -> Self | None:
        """Return None if there is no dev set, or if `init_from` is not a model of the type that `trainer` trains."""
        if not init_from or trainer.eval_dataset is None:
            return None
        config = AutoConfig.from_pretrained(init_from, trust_remote_code=False)
        if type(config) is not type(trainer.model.config):
            return None
        return cls(resolve_model_directory(init_from), trainer)

    def _load_model(self) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
        return load_model(self.model_directory, str(self.trainer.args.device))

    def _score_saved_model(self) -> dict[str, Any]:
        """Return the initial model's dev scores, in the precision in which the trained model will be scored."""
        trainer = self.trainer
        is_calibrated = trainer.task.scores_final_weights(trainer.eval_dataset)
        is_on_cpu = trainer.args.device.type == "cpu"
        if is_calibrated and is_on_cpu and should_convert_model(trainer.model.config, len(trainer.eval_dataset)):
            return self._score_model(self.model_directory, None)
        return self._score_model(*self._load_model())

    def _score_model(self, model: PreTrainedModel | Path, tokenizer: PreTrainedTokenizerBase | None) -> dict[str, Any]:
        """Return dev scores. A post-editor uses its saved settings; a translator uses the run's number of beams."""
        training_args = self.trainer.args
        segments = list_segments(self.trainer.eval_dataset)
        sources = [segment[0] for segment in segments]
        references = [segment[-1] for segment in segments]
        mts = None
        if self.trainer.task.name == POST_EDITING:
            mts = [segment[1] for segment in segments]
            editor = PostEditor(model, tokenizer, device=str(training_args.device))
            hypotheses = [edit.text for edit in editor.stream(zip(sources, mts, strict=True))]
        else:
            translator = Translator(model, tokenizer, num_beams=training_args.generation_num_beams or 1)
            hypotheses = [translation.text for translation in translator.stream(sources)]
        target_lang = self.trainer.model.config.target_lang
        return score_corpus(hypotheses, [references], target_lang, training_args.tokenized, baseline=mts)

    def restore_unless_improved(self) -> None:
        """After training, leave the better model in the trainer, and the scores of both in its summary."""
        trainer = self.trainer
        summary = trainer.summary
        trained_scores: dict[str, Any]
        if summary.unedited_scores:  # calibration has just scored the trained model
            trained_scores = {**summary.scores, "baseline": summary.unedited_scores, "signatures": summary.signatures}
        else:
            trained_scores = self._score_model(trainer.model, trainer.processing_class)

        metric_name = trainer.task.metric_name
        difference = trained_scores[metric_name] - self.scores[metric_name]
        is_improved = difference < 0 if metric_name == "ter" else difference > 0
        if not is_improved:
            trainer.model, trainer.processing_class = self._load_model()
        final_scores = trained_scores if is_improved else self.scores
        trainer.summary = replace(
            summary,
            scores=_select_metrics(final_scores),
            rejected_scores={} if is_improved else _select_metrics(trained_scores),
            unedited_scores=final_scores.get("baseline", {}),
            signatures=final_scores["signatures"],
            sampled_row_count=None,
            review_threshold=summary.review_threshold if is_improved else {},
        )
