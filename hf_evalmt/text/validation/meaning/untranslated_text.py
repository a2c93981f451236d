"""Detects text that is left in the source language, or written in a third language."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ...words import UNSPACED_CHARACTER_PATTERN, UNSPACED_RANGES
from ..messages import format_violation
from .language_data import LanguageData, get_all_language_data, get_language_data, normalize_text

UNTRANSLATED = "is the same as the source"

_WORD_PATTERN = re.compile(rf"[^\W\d_{UNSPACED_RANGES}]+(?:['’][^\W\d_]+)?|[^\W\d_]")
_QUOTATION_PATTERN = re.compile(
    r"[\"„“”«»「《][^\"„“”«»「」《》]{1,200}[\"“”«»」》]|(?<!\w)['‚‘`][^'‘’]{1,200}['‘’](?!\w)"
)
_MIN_RUN_LENGTH = 3  # words
_MIN_CONTENT_WORD_LENGTH = 3  # characters
_MIN_FOREIGN_FUNCTION_WORD_COUNT = 2


def _find_words(text: str) -> list[str]:
    return _WORD_PATTERN.findall(text)


def _is_distinctive(word: str) -> bool:
    """Return whether `word` says something about its language, which a single ASCII letter does not."""
    return len(word) > 1 or not word.isascii()


def _is_common_word(word: str) -> bool:
    """Return whether the case of `word` rules out a name. Scripts without case have only common words."""
    return word == word.lower() and (len(word) >= _MIN_CONTENT_WORD_LENGTH or not word.isascii())


def _iterate_copied_runs(source_words: list[str], target_words: list[str]) -> Iterator[list[str]]:
    """Yield each maximal run of `target_words` in which all adjacent words are also adjacent in `source_words`."""
    source_bigrams = set(pairwise(map(normalize_text, source_words)))
    run: list[str] = []
    for previous_word, word in pairwise(target_words):
        if (normalize_text(previous_word), normalize_text(word)) in source_bigrams:
            run += [word] if run else [previous_word, word]
        elif run:
            yield run
            run = []
    if run:
        yield run


def _get_foreign_function_words(language: LanguageData, target_language: LanguageData) -> frozenset[str]:
    """Return the function words of `language` that `target_language` lacks."""
    return language.get_entries("function_words") - target_language.get_entries("function_words")


def _is_source_phrase(words: list[str], function_words: frozenset[str]) -> bool:
    """Return whether `words` have one of `function_words`, and are not capitalized as a name or a title is."""
    if not any(_is_distinctive(word) and normalize_text(word) in function_words for word in words):
        return False
    content_words = [word for word in words if normalize_text(word) not in function_words]
    return all(map(str.isupper, words)) or any(map(_is_common_word, content_words))


def _is_untranslated_copy(words: list[str], source_language: LanguageData, target_language: LanguageData) -> bool:
    """Return whether `words`, which the source and the target share entirely, need translation."""
    common_word_count = sum(map(_is_common_word, words))
    if not (source_language.code and target_language.code):
        return common_word_count >= _MIN_RUN_LENGTH
    function_words = _get_foreign_function_words(source_language, target_language)
    return len(words) > 1 and (common_word_count > 0 or _is_source_phrase(words, function_words))


def _count_function_words(words: set[str], language: LanguageData) -> int:
    return len(words & language.get_entries("function_words"))


def guess_language(text: str) -> LanguageData:
    """Return the language that has the most function words in `text`, or the unknown language if none has any."""
    words = set(_find_words(normalize_text(text)))
    candidates = [get_language_data(None), *get_all_language_data()]
    return max(candidates, key=lambda language: _count_function_words(words, language))


def _detect_third_language(words: set[str], target_language: LanguageData) -> str | None:
    """Return the language with the most function words among `words`, if `target_language` has far fewer."""
    target_count = _count_function_words(words, target_language)
    if not target_language.table or target_count > 1:
        return None
    language = guess_language(" ".join(words))
    is_clear = _count_function_words(words, language) >= 2 * target_count + _MIN_FOREIGN_FUNCTION_WORD_COUNT
    return language.code if is_clear else None


def find_language_violations(
    source: str, target: str, source_language: LanguageData, target_language: LanguageData
) -> list[str]:
    """Check that the prose of `target` is neither copied from `source` nor in a third language."""
    if source_language.code and source_language.code == target_language.code:
        return []
    source_words, target_words = _find_words(source), _find_words(target)
    normalized_source_words = list(map(normalize_text, source_words))
    if normalized_source_words == list(map(normalize_text, target_words)):
        # The words of a phrase are separated by spaces, unlike those of `yyyy-MM-dd`.
        is_phrase = len(source.split()) == len(target.split()) > 1 or UNSPACED_CHARACTER_PATTERN.search(source)
        is_copy = is_phrase and all(
            _is_untranslated_copy(words, source_language, target_language) for words in (source_words, target_words)
        )
        return [UNTRANSLATED] if is_copy else []
    unquoted_words = _find_words(_QUOTATION_PATTERN.sub(" ", target))
    function_words = _get_foreign_function_words(source_language, target_language)
    copied_phrases = (
        " ".join(run)
        for run in _iterate_copied_runs(source_words, unquoted_words)
        if target_language.code and len(run) >= _MIN_RUN_LENGTH and _is_source_phrase(run, function_words)
    )
    if violations := format_violation("has untranslated text:", copied_phrases):
        return violations
    new_words = {normalize_text(word) for word in unquoted_words if _is_distinctive(word)} - set(
        normalized_source_words
    )
    third_language = _detect_third_language(new_words, target_language)
    return [f"seems to be in another language: {third_language}"] if third_language else []


def adds_source_text(source: str, mt: str, edited: str, target_language: LanguageData) -> bool:
    """Return whether the edit copies from `source` a word that is not a name, or turns most of `mt` into `source`."""
    source_words = _find_words(source)
    edited_words = _find_words(edited)
    normalized_source_words = set(map(normalize_text, source_words))
    known_words = set(map(normalize_text, _find_words(mt))) | target_language.get_entries("function_words")
    copied_words = [word for word in edited_words if normalize_text(word) in normalized_source_words]
    added_words = [word for word in copied_words if normalize_text(word) not in known_words]
    if not added_words:
        return False
    if len(copied_words) == len(edited_words):
        return True
    return any(word.islower() and len(word) >= _MIN_CONTENT_WORD_LENGTH for word in added_words)
