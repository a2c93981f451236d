"""Estimates whether words are in the expected language, with character n-gram models built from CLDR's names."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from ...text.validation.meaning.language_data import (
    LANGUAGE_CACHE_SIZE,
    LanguageData,
    get_all_language_data,
    normalize_text,
)
from ...text.validation.meaning.locale_data import load_locale
from ...text.words import LETTERS_PATTERN
from ..post_editing.features import compute_sigmoid

_WORD_LIST_FIELDS = ("function_words", "negations", "implicit_negations", "non_negations", "number_words")
_MAX_NGRAM_LENGTH = 3
_PSEUDOCOUNT = 0.3
_NGRAM_TYPE_COUNT = 10_000  # the vocabulary size that additive smoothing assumes
_TEMPERATURE = 6.0  # overlapping n-grams are not independent, so their summed log-probabilities are overconfident
_WORD_CACHE_SIZE = 2**14


def _extract_ngrams(word: str) -> list[str]:
    padded = f" {word} "
    return [
        padded[start : start + length]
        for length in range(1, _MAX_NGRAM_LENGTH + 1)
        for start in range(len(padded) - length + 1)
    ]


@lru_cache(LANGUAGE_CACHE_SIZE)
def _build_ngram_model(language: LanguageData) -> tuple[dict[str, float], float] | None:
    """Return the log-probability of each known n-gram and that of any other, or None if CLDR lacks `language`."""
    locale = load_locale(language.tag)
    if locale is None:
        return None
    names = [*locale.territories.values(), *locale.currencies.values(), *locale.scripts.values()]
    names += (name for unit_names in locale.unit_display_names.values() for name in unit_names.values())
    names += (entry for field in _WORD_LIST_FIELDS for entry in language.get_entries(field))
    words = set(LETTERS_PATTERN.findall(normalize_text(" ".join(names))))
    counts = Counter(ngram for word in words for ngram in _extract_ngrams(word))
    total = counts.total() + _PSEUDOCOUNT * _NGRAM_TYPE_COUNT
    log_probs = {ngram: math.log((count + _PSEUDOCOUNT) / total) for ngram, count in counts.items()}
    return log_probs, math.log(_PSEUDOCOUNT / total)


@lru_cache(LANGUAGE_CACHE_SIZE)
def _list_ngram_models(language: LanguageData) -> list[tuple[dict[str, float], float]]:
    """Return the model of `language`, and then those of the other languages that have word lists."""
    other_languages = [other for other in get_all_language_data() if other.code != language.code]
    return list(filter(None, map(_build_ngram_model, [language, *other_languages])))


@lru_cache(_WORD_CACHE_SIZE)
def _score_word(word: str, language: LanguageData) -> list[float]:
    """Return the log-probability of `word` under each of `_list_ngram_models(language)`."""
    ngrams = _extract_ngrams(word)
    return [
        sum([log_probs.get(ngram, unknown_log_prob) for ngram in ngrams])
        for log_probs, unknown_log_prob in _list_ngram_models(language)
    ]


def estimate_other_language_probability(words: Iterable[str], language: LanguageData) -> float:
    """Return the probability that the normalized `words` are not in `language`: 0 if there is no evidence."""
    if _build_ngram_model(language) is None:
        return 0.0
    word_log_probs = [_score_word(word, language) for word in words]
    if not word_log_probs:
        return 0.0
    expected_log_prob, *other_log_probs = map(sum, zip(*word_log_probs, strict=True))
    return compute_sigmoid((max(other_log_probs) - expected_log_prob) / _TEMPERATURE)
