"""The parameters that calibration fits, and the only mapping between their names and the keys in `config.json`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...engines.protocols import Coefficients
from .features import Features

# The stored keys are part of the checkpoint format: changing one needs a new format version and a migration.
# A feature that is not listed is stored under its own name.
_THRESHOLD_NAMES = ("min_precedent", "skip_threshold", "min_expected_ter")
_STORED_SECTION_KEYS = {"edit_coefficients": "edits", "word_coefficients": "words", "hter_coefficients": "effort"}
_STORED_FEATURE_KEYS = {
    "edit_coefficients": {
        "intercept": "constant",
        "probability": "chance",
        "log_prob": "score",
        "log_prob_margin": "lead",
        "predictor_edit_probability": "doubt",
        "is_insertion": "inserts",
        "is_deletion": "deletes",
        "is_move": "moves",
        "has_no_letters": "marks",
        "log_word_count": "size",
        "sentence_mean_log_prob": "sentence_score",
    },
    "word_coefficients": {
        "mean_predictor_probability": "sentence_kept",
        "mean_decoder_probability": "sentence_written",
        "intercept": "constant",
        "predictor_logit": "predictor",
        "decoder_logit": "decoder",
        "is_edited": "changed",
        "edit_probability": "change_chance",
        "previous_predictor_logit": "predictor_before",
        "next_predictor_logit": "predictor_after",
        "previous_decoder_logit": "decoder_before",
        "next_decoder_logit": "decoder_after",
        "has_no_letters": "mark",
    },
    "hter_coefficients": {
        "intercept": "constant",
        "expected_word_error_rate": "doubt",
        "edited_word_fraction": "changed",
        "expected_edit_error_rate": "unsure_edits",
        "rejected_edit_rate": "dropped_edits",
        "nll_per_word": "surprise",
        "inverse_sqrt_length": "shortness",
    },
}

# Calibration's priors: a word's keep probability is the Predictor's score, and HTER is the expected word error rate.
DEFAULT_WORD_COEFFICIENTS: Coefficients = {"predictor_logit": 1.0}
DEFAULT_HTER_COEFFICIENTS: Coefficients = {"expected_word_error_rate": 100.0}


class CalibrationParameters(NamedTuple):
    """The decision threshold, and the coefficients of three linear models over `FeatureExtractor`'s features.

    Attributes:
        conservativeness: The log-likelihood ratio that a sentence's edits need. Unused with `edit_coefficients`.
        edit_coefficients: An edit group is selected if its linear score is positive.
        word_coefficients: A logistic model of the probability that a human post-editor keeps a word.
        hter_coefficients: A linear model of the result's HTER, in percent. Without it there is no estimate.
        min_precedent: The `precedent` feature that an edit group needs besides its score.
        skip_threshold: A sentence whose copy scores are all at least this is not searched.
        min_expected_ter: The lowest HTER estimate that the dev set supports.
    """

    conservativeness: float | None
    edit_coefficients: Coefficients | None = None
    word_coefficients: Coefficients | None = None
    hter_coefficients: Coefficients | None = None
    min_precedent: float = 0.0
    skip_threshold: float | None = None
    min_expected_ter: float = 0.0

    @classmethod
    def from_config(
        cls, conservativeness: float | None, calibration: Mapping[str, Coefficients] | None
    ) -> "CalibrationParameters":
        """Return the parameters for a stored `config.calibration`."""
        fields: dict[str, Any] = dict((calibration or {}).get("thresholds", {}))
        for field_name, section_key in _STORED_SECTION_KEYS.items():
            section = (calibration or {}).get(section_key)
            if section is not None:
                feature_names = {key: name for name, key in _STORED_FEATURE_KEYS[field_name].items()}
                fields[field_name] = {feature_names.get(key, key): value for key, value in section.items()}
        return cls(conservativeness, **fields)

    def to_config(self) -> dict[str, Coefficients]:
        """Return the value of `config.calibration`, which omits a model without coefficients."""
        sections = {"thresholds": {name: value for name in _THRESHOLD_NAMES if (value := getattr(self, name))}}
        for field_name, section_key in _STORED_SECTION_KEYS.items():
            stored_keys = _STORED_FEATURE_KEYS[field_name]
            coefficients = getattr(self, field_name) or {}
            sections[section_key] = {stored_keys.get(name, name): value for name, value in coefficients.items()}
        return {key: section for key, section in sections.items() if section}


def compute_linear_score(features: Features, coefficients: Coefficients) -> float:
    """Return the dot product. A feature without a coefficient is ignored."""
    return sum(coefficient * features[name] for name, coefficient in coefficients.items())
