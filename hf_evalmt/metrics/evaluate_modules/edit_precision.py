from hf_evalmt.metrics import evaluate_adapter


class EditPrecision(evaluate_adapter.WordMetric):
    """See `hf_evalmt.metrics.word_metrics.compute_edit_precision`."""
