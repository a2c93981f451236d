"""Tunes the choice of edits: the most cautious policy that keeps nearly all of the best significant gain on dev."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...engines.protocols import NEVER_EDIT, Coefficients
from ...inference.post_editing.calibration_parameters import CalibrationParameters
from ...inference.post_editing.features import Features
from .calibration_set import CalibrationSet
from .regression import Z_SCORE, fit_ridge_regression, iterate_folds

CONSERVATIVENESS_GRID = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0)
MIN_REDUCTION_GRID = (-0.2, -0.1, 0.0, 0.1, 0.2, 0.3, 0.4, 0.5)  # of the TER edits that an edit is predicted to save
MIN_PRECEDENT = 0.5
MIN_EDIT_GROUP_COUNT = 100  # on dev, for fitting edit coefficients or trusting edits without a precedent
MIN_GAIN_FRACTION = 0.95
_MAX_REDUCTION = 2  # clips the regression targets, so that a few long edits do not dominate the fit


class PolicyScore(NamedTuple):
    """A policy's reduction in TER edits on each dev segment, and how many correct translations it changes."""

    parameters: CalibrationParameters
    dev_reductions: Sequence[float]
    changed_correct_count: int


def compute_lower_confidence_bound(edit_reductions: Sequence[float]) -> float:
    """Return a lower bound on the sum. Under the null hypothesis signs are random: `hypot` is the standard error."""
    return sum(edit_reductions) - Z_SCORE * math.hypot(*edit_reductions)


def select_policy(scores: Sequence[PolicyScore]) -> CalibrationParameters:
    """Return the policy that changes the fewest correct translations, among those close to the best gain.

    If no policy reduces TER significantly, the result never edits.
    """
    significant_scores = [score for score in scores if compute_lower_confidence_bound(score.dev_reductions) > 0]
    if not significant_scores:
        return CalibrationParameters(NEVER_EDIT)
    min_gain = MIN_GAIN_FRACTION * max(sum(score.dev_reductions) for score in significant_scores)
    eligible_scores = [score for score in significant_scores if sum(score.dev_reductions) >= min_gain]
    return min(eligible_scores, key=lambda score: (score.changed_correct_count, -sum(score.dev_reductions))).parameters


def _score_policy(
    calibration_set: CalibrationSet,
    parameters: CalibrationParameters,
    folds: Iterable[tuple[Iterable[int], CalibrationParameters]] | None = None,
) -> PolicyScore:
    """Score `parameters`, or in their place each fold's own parameters on its segment indices."""
    segments = calibration_set.segments
    outputs = []
    for indices, fold_parameters in folds or [(range(len(segments)), parameters)]:
        outputs += calibration_set.build_outputs(indices, fold_parameters)
    outputs.sort()
    dev_count = calibration_set.dev_count
    changed_count = sum(text != segments[index].mt for index, text in outputs[dev_count:])
    return PolicyScore(parameters, calibration_set.compute_edit_reductions(outputs[:dev_count]).tolist(), changed_count)


def _fit_edit_coefficients(calibration_set: CalibrationSet, indices: Iterable[int]) -> Coefficients:
    """Fit the reduction in TER edits from applying one edit group alone. Correct translations give negative rows."""
    features: list[Features] = []
    outputs = []
    for index in indices:
        segment = calibration_set.segments[index]
        for candidate in segment.candidates:
            for group, group_features in zip(candidate.edit_groups, candidate.edit_features, strict=True):
                _, accepted_edits = candidate.apply_edit_groups((group,))
                if accepted_edits:
                    features.append(group_features)
                    outputs.append((index, segment.apply_edit_groups({candidate: (group,)})))
    reductions = np.clip(calibration_set.compute_edit_reductions(outputs), -_MAX_REDUCTION, _MAX_REDUCTION)
    return fit_ridge_regression(features, reductions.tolist(), prior={"intercept": 0.0})


def _score_regression_policies(calibration_set: CalibrationSet, conservativeness: float | None) -> list[PolicyScore]:
    """Cross-validate the edit regression at each threshold, with and without a required precedent."""

    def create_policy(coefficients: Coefficients, min_reduction: float, min_precedent: float) -> CalibrationParameters:
        shifted = coefficients | {"intercept": coefficients["intercept"] - min_reduction}
        return CalibrationParameters(conservativeness, shifted, min_precedent=min_precedent)

    segment_count = len(calibration_set.segments)
    full_fit = _fit_edit_coefficients(calibration_set, range(segment_count))
    fold_fits = [
        (validation_indices, _fit_edit_coefficients(calibration_set, train_indices))
        for train_indices, validation_indices in iterate_folds(segment_count)
    ]
    scores = []
    for min_precedent in (MIN_PRECEDENT, 0.0):
        for min_reduction in MIN_REDUCTION_GRID:
            folds = [(indices, create_policy(fit, min_reduction, min_precedent)) for indices, fit in fold_fits]
            scores.append(_score_policy(calibration_set, create_policy(full_fit, min_reduction, min_precedent), folds))
    return scores


def tune_edit_selection(calibration_set: CalibrationSet) -> CalibrationParameters:
    """Return a conservativeness, and edit coefficients if they do better. A small dev set requires precedents."""
    dev_segments = calibration_set.segments[: calibration_set.dev_count]
    group_count = sum(len(candidate.edit_groups) for segment in dev_segments for candidate in segment.candidates)
    is_small = group_count < MIN_EDIT_GROUP_COUNT
    scores = [
        _score_policy(calibration_set, CalibrationParameters(conservativeness, min_precedent=min_precedent))
        for min_precedent in ([MIN_PRECEDENT] if is_small else [MIN_PRECEDENT, 0.0])
        for conservativeness in CONSERVATIVENESS_GRID
    ]
    parameters = select_policy(scores)
    if is_small:
        return parameters
    # `generate()` cannot use coefficients, so the best conservativeness is stored beside them.
    return select_policy(scores + _score_regression_policies(calibration_set, parameters.conservativeness))
