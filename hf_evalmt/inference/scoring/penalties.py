"""Graded signs of a faulty translation, which need no model.

A warning must be nearly certain, so the checks ignore weak evidence. A ranking can use it.
"""

import math
import re
from collections import Counter
from functools import cache
from typing import NamedTuple

from ...languages import Languages
from ...text.validation.checks import get_final_punctuation
from ...text.validation.meaning.language_data import (
    LanguageData,
    get_all_language_data,
    get_language_data,
    normalize_text,
)
from ...text.validation.meaning.negation import count_all_negations, count_negations
from ...text.validation.meaning.omission import compute_expected_length
from ...text.validation.prose import extract_prose
from ...text.words import LETTERS_PATTERN, get_weighted_length
from .language_identification import estimate_other_language_probability

_DIGIT_PATTERN = re.compile(r"\d")
_MAX_COUNT = 2  # of missing digits or negations
_LENGTH_SMOOTHING = 3  # characters
_EXCESS_LENGTH_TOLERANCE = 0.2  # as a log ratio


class FaultFeatures(NamedTuple):
    """The evidence against one translation. Each value is 0 if there is none.

    Attributes:
        violation_count: The number of checks that fail.
        is_copy: Whether the translation has exactly the source's words.
        copy_rate: The square of the fraction of its letters that are in words of the source, so a name costs little.
        other_language_probability: That the words which it does not share with the source are in another language.
        foreign_function_word_rate: The function words of other languages, per square root of its word count.
        length_deficit: The log ratio by which it is shorter than expected.
        length_excess: The log ratio by which it is longer than expected, beyond a tolerance.
        final_punctuation_mismatch: Whether only one of the two texts ends in a punctuation mark.
        missing_digit_count: The digits of the source that it lacks, in any order and format.
        missing_negation_count: The explicit negations of the source that it lacks.
        missing_implicit_negation_count: The same, with implicit negations such as `invalid` counted on both sides.
    """

    violation_count: float
    is_copy: float
    copy_rate: float
    other_language_probability: float
    foreign_function_word_rate: float
    length_deficit: float
    length_excess: float
    final_punctuation_mismatch: float
    missing_digit_count: float
    missing_negation_count: float
    missing_implicit_negation_count: float


# In nats. Fitted together with the weights of the models' scores, by pairwise logistic regression on the dev split of
# `benchmarks/quality/quality_estimation.py`, and rounded.
_WEIGHTS = FaultFeatures(
    violation_count=0.4,
    is_copy=2.1,
    copy_rate=2.3,
    other_language_probability=1.9,
    foreign_function_word_rate=1.2,
    length_deficit=1.8,
    length_excess=1.2,
    final_punctuation_mismatch=1.3,
    missing_digit_count=1.3,
    missing_negation_count=1.3,
    missing_implicit_negation_count=0.8,
)


def compute_penalty(features: FaultFeatures) -> float:
    """Return the amount to subtract from the model's score."""
    return math.sumprod(features, _WEIGHTS)


@cache
def _get_all_function_words() -> frozenset[str]:
    """Return the function words of every language, except single letters, which are often variables or units."""
    words = (word for language in get_all_language_data() for word in language.get_entries("function_words"))
    return frozenset(word for word in words if len(word) > 1)


def _count_foreign_function_words(words: list[str], language: LanguageData) -> int:
    if not language.table:
        return 0
    return sum(
        word in _get_all_function_words() and word not in language.get_entries("function_words") for word in words
    )


def _compute_log_length_ratio(
    source: str, target: str, source_language: LanguageData, target_language: LanguageData
) -> float:
    """Return the log ratio of the length of `target` to the length that is expected from `source`."""
    expected_length = compute_expected_length(source, source_language, target_language)
    return math.log((get_weighted_length(target) + _LENGTH_SMOOTHING) / (expected_length + _LENGTH_SMOOTHING))


def _count_digits(text: str) -> Counter[int]:
    return Counter(map(int, _DIGIT_PATTERN.findall(text)))


def _has_final_punctuation(text: str) -> bool:
    return bool(get_final_punctuation(text.replace("…", ".")))


def _clip_count(count: int) -> int:
    return min(max(count, 0), _MAX_COUNT)


def extract_fault_features(source: str, translation: str, languages: Languages, violation_count: int) -> FaultFeatures:
    """Compare the unmasked texts of a segment. A feature that lacks the data of a language is 0."""
    source_language, target_language = map(get_language_data, languages)
    source_prose, target_prose = (normalize_text(extract_prose(text)) for text in (source, translation))
    source_words, target_words = map(LETTERS_PATTERN.findall, (source_prose, target_prose))
    source_vocabulary = set(source_words)
    new_words = [word for word in target_words if word not in source_vocabulary]
    is_same_language = source_language.code is not None and source_language.code == target_language.code
    can_be_copy = bool(target_words) and not is_same_language
    copied_fraction = 1 - sum(map(len, new_words)) / sum(map(len, target_words)) if can_be_copy else 0.0
    log_length_ratio = _compute_log_length_ratio(source_prose, target_prose, source_language, target_language)
    missing_explicit_count, missing_implicit_count = (
        count(source_prose, source_language) - count(target_prose, target_language) if target_language.table else 0
        for count in (count_negations, count_all_negations)
    )
    return FaultFeatures(
        violation_count=violation_count,
        is_copy=can_be_copy and target_words == source_words,
        copy_rate=copied_fraction**2,
        other_language_probability=estimate_other_language_probability(new_words, target_language),
        foreign_function_word_rate=_count_foreign_function_words(new_words, target_language)
        / math.sqrt(max(1, len(target_words))),
        length_deficit=max(0.0, -log_length_ratio),
        length_excess=max(0.0, log_length_ratio - _EXCESS_LENGTH_TOLERANCE),
        final_punctuation_mismatch=_has_final_punctuation(source) != _has_final_punctuation(translation),
        missing_digit_count=_clip_count((_count_digits(source) - _count_digits(translation)).total()),
        missing_negation_count=_clip_count(missing_explicit_count),
        missing_implicit_negation_count=_clip_count(missing_implicit_count),
    )
