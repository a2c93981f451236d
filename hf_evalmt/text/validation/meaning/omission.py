"""Detects a translation or an edit that drops a sentence or much of its source."""

import re

from ...words import get_weighted_length
from .language_data import LanguageData

OMISSION = "seems to lack part of the source"

# The next sentence may start in lower case. A period after an initial, an ordinal or a title such as `Dr.` ends none.
_SENTENCE_BOUNDARY_PATTERN = re.compile(
    r"(?:[!?…]|(?<!\b\w)(?<!\b[A-Z\d]\w)(?<!\bMrs)\.)[\"'”“»«)]*\s+(?=[\"'„“»«(¿¡]?[\w\ufffc])|[。！？](?=\w)"
)
# Ratios of the target's length to its expected length.
_MIN_LENGTH_RATIO = 0.45
_MIN_LENGTH_RATIO_WITH_FEWER_SENTENCES = 0.7
_MIN_SOURCE_LENGTH = 30  # characters; the ratio of a shorter text varies too much


def count_sentences(text: str) -> int:
    """Estimate the number of sentences in `text` from its punctuation."""
    return len(_SENTENCE_BOUNDARY_PATTERN.findall(text)) + 1


def compute_expected_length(source: str, source_language: LanguageData, target_language: LanguageData) -> float:
    """Return the typical weighted length of a translation of `source`."""
    source_length = get_weighted_length(source)
    if not (source_language.table and target_language.table):
        return source_length
    return source_length * target_language.table["length_factor"] / source_language.table["length_factor"]


def find_omission_violations(
    source: str, target: str, source_language: LanguageData, target_language: LanguageData
) -> list[str]:
    """Check the length and the number of sentences of the prose of `target` against those of `source`."""
    expected_length = compute_expected_length(source, source_language, target_language)
    length_ratio = get_weighted_length(target) / max(1, expected_length)
    if length_ratio < _MIN_LENGTH_RATIO and get_weighted_length(source) >= _MIN_SOURCE_LENGTH:
        return [OMISSION]
    if length_ratio < _MIN_LENGTH_RATIO_WITH_FEWER_SENTENCES and count_sentences(target) < count_sentences(source):
        return [OMISSION]
    return []


def drops_sentence(source: str, mt: str, edited: str) -> bool:
    """Return whether the edit removes text, and leaves fewer sentences than both `source` and `mt` have."""
    return len(edited) < len(mt) and count_sentences(edited) < min(count_sentences(source), count_sentences(mt))
