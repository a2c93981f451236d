"""A `compute_metrics` callback for generated text. It is a module of its own because it imports torch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..models.packing import IGNORE_INDEX
from .corpus_scores import METRIC_NAMES, score_corpus

if TYPE_CHECKING:
    from transformers import EvalPrediction, PreTrainedTokenizerBase


class GenerationMetrics:
    """`compute_metrics` for any `Seq2SeqTrainer` with `predict_with_generate=True`.

    Args:
        tokenizer: Decodes the predictions and the labels.
        target_lang: See `score_corpus`.
        tokenized: See `score_corpus`.
        metrics: Any of `"bleu"`, `"chrf"` and `"ter"`.

    Attributes:
        signatures: sacreBLEU's signature of each metric, from the latest call.
    """

    def __init__(
        self,
        tokenizer: "PreTrainedTokenizerBase",
        target_lang: str | None = None,
        tokenized: bool = False,
        metrics: Sequence[str] = METRIC_NAMES,
    ) -> None:
        self.tokenizer = tokenizer
        self.score_options: dict[str, Any] = {"target_lang": target_lang, "tokenized": tokenized, "metrics": metrics}
        self.signatures: dict[str, str] = score_corpus([""], [[""]], **self.score_options)["signatures"]

    def _decode_rows(self, token_ids: Sequence[np.ndarray] | np.ndarray) -> list[str]:
        return self.tokenizer.batch_decode([row[row != IGNORE_INDEX] for row in token_ids], skip_special_tokens=True)

    def __call__(self, prediction: "EvalPrediction") -> dict[str, float]:
        """Return the score of `prediction.predictions` against `prediction.label_ids`, under each metric's name."""
        hypotheses = self._decode_rows(prediction.predictions)
        references = self._decode_rows(prediction.label_ids)
        scores = score_corpus(hypotheses, [references], **self.score_options)
        self.signatures = scores.pop("signatures")
        return scores
