"""Fits a post-editor's quality estimation on dev: word-level tags, `expected_ter` and the review threshold."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...engines.protocols import Coefficients
from ...inference.post_editing.calibration_parameters import (
    DEFAULT_HTER_COEFFICIENTS,
    DEFAULT_WORD_COEFFICIENTS,
    CalibrationParameters,
    compute_linear_score,
)
from ...inference.post_editing.features import Features, is_span_edited
from ...inference.post_editing.segment_candidate import map_to_segment_span
from ...metrics.word_metrics import compute_prediction_accuracy, compute_word_labels
from ...text.edits import compute_word_edits
from .calibration_set import CalibrationSet
from .regression import Z_SCORE, fit_ridge_regression, iterate_folds

TAG_THRESHOLD_GRID = [step / 40 for step in range(1, 40)]
MIN_HTER_ROW_COUNT = 100  # with fewer dev rows, `expected_ter` is null
MIN_SKIPPED_REVIEW_COUNT = 30  # the confidence bound assumes a normal distribution
_LOWEST_BIN_FRACTION = 0.1


class ReviewThreshold(NamedTuple):
    """The `fraction` of segments whose `expected_ter` is at most `max_expected_ter`, and their actual `ter`."""

    fraction: float
    max_expected_ter: float
    ter: float

    def to_dict(self) -> dict[str, float]:
        """Return the fields under the keys that the training summary and the model card use."""
        return {"share": self.fraction, "bound": self.max_expected_ter, "ter": self.ter}


class QualityModel(NamedTuple):
    """Fitted `parameters` and their scores on dev. `hter_pearson` is cross-validated, and 0 without an HTER model."""

    parameters: CalibrationParameters
    tag_threshold: float
    tag_mcc: float
    hter_pearson: float = 0.0
    review_threshold: ReviewThreshold | None = None

    @property
    def review_free_fraction(self) -> float:
        """The fraction of the dev segments that could skip review."""
        return 0.0 if self.review_threshold is None else self.review_threshold.fraction


def find_review_threshold(expected_ters: Sequence[float], ter_counts: np.ndarray, max_ter: float) -> ReviewThreshold:
    """Return the highest threshold under which the upper confidence bound of the joint TER is at most `max_ter`.

    `ter_counts` is `[segment_count, 2]`: each segment's TER edits and reference length.
    """
    order = np.argsort(expected_ters, kind="stable")
    thresholds = np.array(expected_ters)[order]
    edit_counts, reference_lengths = ter_counts[order].cumsum(0).T
    # Edits cluster in segments, so the variance is that of a compound Poisson sum. Z squared covers a count of 0.
    margins = Z_SCORE * np.sqrt(np.square(ter_counts[order, 0]).cumsum()) + Z_SCORE**2
    is_within_bound = 100 * (edit_counts + margins) <= max_ter * reference_lengths
    is_last_of_tie = np.diff(thresholds, append=math.inf) > 0
    has_enough_rows = np.arange(1, len(order) + 1) >= MIN_SKIPPED_REVIEW_COUNT
    valid_indices = np.flatnonzero(is_within_bound & is_last_of_tie & has_enough_rows & np.isfinite(thresholds))
    if len(valid_indices) == 0:
        return ReviewThreshold(0.0, 0.0, 0.0)
    index = valid_indices[-1]
    ter = 100 * edit_counts[index] / reference_lengths[index]
    return ReviewThreshold(float(index + 1) / len(order), float(thresholds[index]), float(ter))


def _fit_word_model(dev_set: CalibrationSet, parameters: CalibrationParameters) -> QualityModel:
    """Fit the probability that the reference keeps an `mt` word, and the tag threshold with the best MCC."""
    features: list[Features] = []
    labels = []
    for segment, reference in zip(dev_set.segments, dev_set.references, strict=True):
        reference_edits = compute_word_edits(segment.mt, reference)
        for candidate in segment.candidates:
            for span, word_features in candidate.feature_extractor.word_features.items():
                is_edited = is_span_edited(map_to_segment_span(candidate.mt, span), reference_edits)
                features.append(word_features)
                labels.append(0.0 if is_edited else 1.0)
    coefficients = fit_ridge_regression(features, labels, DEFAULT_WORD_COEFFICIENTS, logistic=True)
    parameters = parameters._replace(word_coefficients=coefficients)

    word_scores = [segment.build_result(parameters).word_scores() for segment in dev_set.segments]
    word_labels = compute_word_labels([segment.mt for segment in dev_set.segments], dev_set.references)
    mccs = {value: compute_prediction_accuracy(word_scores, word_labels, value)["mcc"] for value in TAG_THRESHOLD_GRID}
    tag_threshold = max(mccs, key=mccs.__getitem__)
    return QualityModel(parameters, tag_threshold, mccs[tag_threshold])


def fit_quality_model(dev_set: CalibrationSet, parameters: CalibrationParameters, max_ter: float) -> QualityModel:
    """Fit the word model and, on enough rows, the HTER model and the threshold for skipping review at `max_ter`."""
    model = _fit_word_model(dev_set, parameters)
    parameters = model.parameters
    features = {
        index: row
        for index, segment in enumerate(dev_set.segments)
        if (row := segment.extract_hter_features(parameters, segment.select_edit_groups(parameters))) is not None
    }
    if len(features) < MIN_HTER_ROW_COUNT:
        return model
    ter_counts = dev_set.count_ter_edits(dev_set.build_outputs(range(dev_set.dev_count), parameters))
    ters = (100 * ter_counts[:, 0] / ter_counts[:, 1].clip(1)).clip(max=100)

    def fit_coefficients(indices: Iterable[int]) -> Coefficients:
        rows = {index: features[index] for index in indices if index in features}
        return fit_ridge_regression(list(rows.values()), ters[list(rows)].tolist(), DEFAULT_HTER_COEFFICIENTS)

    expected_ters = np.full(dev_set.dev_count, math.inf)  # a segment without an estimate always needs review
    for train_indices, validation_indices in iterate_folds(dev_set.dev_count):
        coefficients = fit_coefficients(train_indices)
        for index in features.keys() & validation_indices:
            expected_ters[index] = compute_linear_score(features[index], coefficients)

    # A linear model extrapolates to 0, so no estimate may lie below the actual TER of the lowest ones on dev.
    lowest_indices = np.argsort(expected_ters, kind="stable")[: math.ceil(_LOWEST_BIN_FRACTION * len(features))]
    min_expected_ter = float(ters[lowest_indices].mean())
    expected_ters = expected_ters.clip(min=min_expected_ter)
    with np.errstate(invalid="ignore"):  # either side may be constant, and infinities are subtracted
        pearson = float(np.nan_to_num(np.corrcoef(expected_ters[list(features)], ters[list(features)])[0, 1]))
        review_threshold = find_review_threshold(expected_ters.tolist(), ter_counts, max_ter)
    parameters = parameters._replace(hter_coefficients=fit_coefficients(features), min_expected_ter=min_expected_ter)
    return model._replace(parameters=parameters, hter_pearson=pearson, review_threshold=review_threshold)
