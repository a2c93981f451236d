from hf_evalmt.metrics import evaluate_adapter


class NgramAccuracy(evaluate_adapter.WordMetric):
    """See `hf_evalmt.metrics.word_metrics.compute_ngram_accuracy`."""
