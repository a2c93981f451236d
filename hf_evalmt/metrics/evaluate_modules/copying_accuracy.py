from hf_evalmt.metrics import evaluate_adapter


class CopyingAccuracy(evaluate_adapter.WordMetric):
    """See `hf_evalmt.metrics.word_metrics.compute_copying_accuracy`."""
