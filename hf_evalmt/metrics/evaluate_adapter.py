"""The base class that exposes `word_metrics` to the `evaluate` library."""

import inspect
from collections.abc import Callable
from typing import Any

import datasets
import evaluate
from evaluate.naming import camelcase_to_snakecase

from . import word_metrics


class WordMetric(evaluate.Metric):
    """Runs the function that the subclass is named after: `EditPrecision` runs `compute_edit_precision`."""

    def _get_metric_function(self) -> Callable[..., dict[str, float]]:
        return getattr(word_metrics, f"compute_{camelcase_to_snakecase(type(self).__name__)}")

    def _info(self) -> evaluate.MetricInfo:
        function = self._get_metric_function()
        parameters = inspect.signature(function).parameters.values()
        columns = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
        if function is word_metrics.compute_prediction_accuracy:
            features = dict.fromkeys(columns, datasets.List(datasets.Value("float64")))
        else:
            features = dict.fromkeys(columns, datasets.Value("string"))
        return evaluate.MetricInfo(description=function.__doc__, citation="", features=datasets.Features(features))

    def _compute(self, **inputs: Any) -> dict[str, float]:
        return self._get_metric_function()(**inputs)
