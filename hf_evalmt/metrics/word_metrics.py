"""The word-level metrics of Huang et al. (2019) and Feng et al. (2020), in percent. Words are split at spaces."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..models.copy_labels import compute_copy_labels
from .corpus_scores import score_corpus


def _compute_percentage(count: float, total: float) -> float:
    return 100 * count / total if total else 0.0


def _split_rows(*columns: Sequence[str]) -> list[list[list[str]]]:
    """Return the words of parallel `columns`, indexed by `[segment][column]`."""
    return [[text.split() for text in row] for row in zip(*columns, strict=True)]


def _find_indices(word: str, words: list[str]) -> list[int]:
    return [index for index, candidate in enumerate(words) if candidate == word]


def _count_ngrams(words: list[str], order: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(words[offset:] for offset in range(order)), strict=False))


def compute_word_labels(mts: Sequence[str], references: Sequence[str]) -> list[list[int]]:
    """Return the copy label of each word of each `mt`: 1 if the reference keeps it, else 0."""
    return [compute_copy_labels(mt, pe) for mt, pe in _split_rows(mts, references)]


def compute_copying_accuracy(
    predictions: Sequence[str], references: Sequence[str], mts: Sequence[str]
) -> dict[str, float]:
    """Measure how often an `mt` word with copy label 1 has the same positions in the prediction and the reference.

    Args:
        predictions: The post-editor's outputs.
        references: The human post-edits.
        mts: The unedited machine translations.

    Returns:
        `copying_accuracy`.
    """
    is_correct = [
        _find_indices(word, prediction) == _find_indices(word, pe)
        for prediction, pe, mt in _split_rows(predictions, references, mts)
        for word, label in zip(mt, compute_copy_labels(mt, pe), strict=True)
        if label
    ]
    return {"copying_accuracy": _compute_percentage(sum(is_correct), len(is_correct))}


def compute_prediction_accuracy(
    predictions: Sequence[Sequence[float]], references: Sequence[Sequence[int]], threshold: float = 0.5
) -> dict[str, float]:
    """Compare thresholded copy scores with copy labels.

    Args:
        predictions: For each segment, the copy score of each word.
        references: For each segment, the copy label of each word: 0 or 1.
        threshold: The minimum score that predicts label 1.

    Returns:
        `prediction_accuracy`; `majority_accuracy`, of always predicting the more frequent label; and `mcc`, the
        Matthews correlation coefficient, from -1 to 1.
    """
    if [len(row) for row in predictions] != [len(row) for row in references]:
        raise InputError("every word needs one score and one label")
    predicted_labels = np.concatenate(predictions) >= threshold
    true_labels = np.concatenate(references) == 1
    covariance = (predicted_labels & true_labels).mean() - predicted_labels.mean() * true_labels.mean()
    normalizer = math.sqrt(predicted_labels.var() * true_labels.var())
    return {
        "prediction_accuracy": float(100 * (predicted_labels == true_labels).mean()),
        "majority_accuracy": float(100 * max(true_labels.mean(), 1 - true_labels.mean())),
        "mcc": float(covariance / normalizer) if normalizer else 0.0,
    }


def compute_ngram_accuracy(
    predictions: Sequence[str], references: Sequence[str], max_order: int = 4
) -> dict[str, float]:
    """Compute the clipped n-gram precision of each order.

    Args:
        predictions: The system's outputs.
        references: The reference translations.
        max_order: The highest n-gram order.

    Returns:
        `1gram_accuracy`, `2gram_accuracy` and so on, up to `max_order`.
    """
    rows = _split_rows(predictions, references)
    scores = {}
    for order in range(1, max_order + 1):
        match_count = ngram_count = 0
        for prediction, reference in rows:
            predicted_ngrams = _count_ngrams(prediction, order)
            match_count += (predicted_ngrams & _count_ngrams(reference, order)).total()
            ngram_count += predicted_ngrams.total()
        scores[f"{order}gram_accuracy"] = _compute_percentage(match_count, ngram_count)
    return scores


def compute_edit_precision(
    predictions: Sequence[str], references: Sequence[str], mts: Sequence[str]
) -> dict[str, float]:
    """Compute the percentage of improved segments among those whose TER the post-editor changed.

    Args:
        predictions: The post-editor's outputs.
        references: The human post-edits.
        mts: The unedited machine translations.

    Returns:
        `edit_precision`, and the segment counts `changed`, `improved` and `worsened`.
    """
    counts = score_corpus(predictions, [references], metrics=["ter"], baseline=mts)["segments"]
    precision = _compute_percentage(counts["improved"], counts["improved"] + counts["worsened"])
    return {"edit_precision": precision, **counts}


def metric_path(name: str) -> str:
    """Locate a word-level metric for `evaluate.load`, which then needs no network.

    Args:
        name: `"copying_accuracy"`, `"edit_precision"`, `"ngram_accuracy"` or `"prediction_accuracy"`.

    Returns:
        The path of the metric's module.
    """
    directory = Path(__file__).parent / "evaluate_modules"
    module_path = directory / f"{name}.py"
    if not module_path.is_file():
        metric_names = sorted(path.stem for path in directory.glob("[a-z]*.py"))
        raise InputError(f"no metric {name}; there are {', '.join(metric_names)}")
    return str(module_path)
