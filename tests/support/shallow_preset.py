"""A default model size with fewer layers, for tests that train a translator from scratch."""

from dataclasses import replace
from unittest.mock import patch

from hf_evalmt.training.model_presets import MODEL_PRESETS


def patch_layer_count(layer_count):
    """Return a context manager in which the `tiny` preset has `layer_count` encoder and decoder layers."""
    return patch.dict(MODEL_PRESETS, tiny=replace(MODEL_PRESETS["tiny"], layer_count=layer_count))
