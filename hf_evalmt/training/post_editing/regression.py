"""Regularized linear and logistic regression over named features, for small data sets."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...engines.protocols import Coefficients
from ...inference.post_editing.features import Features

FOLD_COUNT = 5
Z_SCORE = 2.0  # standard errors between an estimate and its confidence bound
_PRIOR_ROW_COUNT = 10  # the prior has the weight of this many rows
_NEWTON_STEP_COUNT = 12
_MAX_LOGISTIC_CURVATURE = 0.25  # p * (1 - p) at p = 0.5
_MIN_LOGISTIC_CURVATURE = 0.05  # keeps Newton steps short where the prior is confidently wrong


def fit_ridge_regression(
    rows: Sequence[Features], targets: Sequence[float], prior: Coefficients, logistic: bool = False
) -> Coefficients:
    """Return coefficients regularized towards `prior`, in which a missing feature is 0.

    Each feature's penalty is proportional to its variance, so the fit does not depend on the features' scales.
    """
    if not rows:
        return prior
    names = list(rows[0])
    inputs = np.array([[row[name] for name in names] for row in rows], float)  # [row_count, feature_count]
    target_values = np.array(targets, float)
    prior_coefficients = np.array([prior.get(name, 0.0) for name in names])
    constant_feature_scales = [0.01 if name == "intercept" else 1.0 for name in names]
    variances = inputs.var(0)
    penalties = _PRIOR_ROW_COUNT * np.where(variances > 1e-9, variances, constant_feature_scales)
    penalty_matrix = np.diag(penalties * _MAX_LOGISTIC_CURVATURE if logistic else penalties)

    coefficients = prior_coefficients
    for _ in range(_NEWTON_STEP_COUNT if logistic else 1):
        if logistic:
            predictions = (1 + np.tanh(inputs @ coefficients / 2)) / 2
            curvatures = np.maximum(predictions * (1 - predictions), _MIN_LOGISTIC_CURVATURE)
        else:
            predictions = inputs @ coefficients
            curvatures = np.ones(len(rows))
        gradient = inputs.T @ (predictions - target_values) + penalty_matrix @ (coefficients - prior_coefficients)
        hessian = inputs.T * curvatures @ inputs + penalty_matrix  # [feature_count, feature_count]
        coefficients = coefficients - np.linalg.solve(hessian, gradient)
    return {name: round(float(coefficient), 6) for name, coefficient in zip(names, coefficients, strict=True)}


def iterate_folds(row_count: int) -> Iterator[tuple[list[int], range]]:
    """Yield the training indices and the validation indices of each cross-validation fold."""
    for fold in range(FOLD_COUNT):
        yield [index for index in range(row_count) if index % FOLD_COUNT != fold], range(fold, row_count, FOLD_COUNT)
