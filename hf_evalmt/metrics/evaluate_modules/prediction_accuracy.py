from hf_evalmt.metrics import evaluate_adapter


class PredictionAccuracy(evaluate_adapter.WordMetric):
    """See `hf_evalmt.metrics.word_metrics.compute_prediction_accuracy`."""
