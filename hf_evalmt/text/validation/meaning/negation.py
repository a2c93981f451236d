"""Detects a negation that a translation or an edit loses or adds."""

import re
from functools import lru_cache

from ...edits import compute_word_edits
from ...words import LETTERS_PATTERN, TEXT_CACHE_SIZE, get_weighted_length
from .language_data import LanguageData, get_all_language_data, normalize_text

LOST_NEGATION = "lacks a negation"
ADDED_NEGATION = "adds a negation"

_SENTENCE_SEPARATOR_PATTERN = re.compile(r"[.!?;](?:\s|$)|[。！？；]")
_MIN_STEM_LENGTH = 4
# In characters. Translators paraphrase a longer sentence too freely for the stricter comparisons.
_MAX_SHORT_SENTENCE_LENGTH = 100


@lru_cache(TEXT_CACHE_SIZE)
def count_negations(text: str, language: LanguageData) -> int:
    """Count the explicit negations in the normalized `text`."""
    return len(language.get_pattern("negations").findall(text))


def _count_negated_sentences(text: str, language: LanguageData) -> int:
    """Count the sentences of the normalized `text` that have an explicit negation outside the listed exceptions."""
    if not count_negations(text, language):
        return 0
    sentences = _SENTENCE_SEPARATOR_PATTERN.split(language.get_pattern("negation_exceptions").sub(" ", text))
    return sum(bool(language.get_pattern("negations").search(sentence)) for sentence in sentences)


def count_all_negations(text: str, language: LanguageData) -> int:
    """Count the explicit and the implicit negations in the normalized `text`."""
    text = language.get_pattern("non_negations").sub(" ", text)
    return len(language.get_pattern("negations", "implicit_negations").findall(text))


def _lacks_negation(
    text: str, language: LanguageData, other_text: str, other_language: LanguageData, is_strict: bool = False
) -> bool:
    """Return whether `text` has fewer explicit and implicit negations than `other_text` has negated sentences.

    With `is_strict`, the implicit negations of `other_text` need counterparts too, if an explicit one is missing.
    """
    expected_count = _count_negated_sentences(other_text, other_language)
    if expected_count <= count_negations(text, language):
        return False
    if is_strict:
        expected_count += count_all_negations(other_text, other_language) - count_negations(other_text, other_language)
    # A word that both texts have is a name or a loanword, such as `No` in `Dr. No`.
    shared_words = set(other_language.get_pattern("negations").findall(other_text)) & set(LETTERS_PATTERN.findall(text))
    return count_all_negations(text, language) + len(shared_words) < expected_count


def find_negation_violations(
    source: str, target: str, source_language: LanguageData, target_language: LanguageData
) -> list[str]:
    """Check that the prose of `source` and `target` agrees in negation. Both languages need a table."""
    if not (source_language.table and target_language.table):
        return []
    source, target = normalize_text(source), normalize_text(target)
    is_short = get_weighted_length(source) <= _MAX_SHORT_SENTENCE_LENGTH
    if _lacks_negation(target, target_language, source, source_language, is_strict=is_short):
        return [LOST_NEGATION]
    if is_short and _lacks_negation(source, source_language, target, target_language):
        return [ADDED_NEGATION]
    return []


def _changes_negative_prefix(mt: str, edited: str, language: LanguageData) -> bool:
    """Return whether the edit replaces a word by the same word with or without a negative prefix."""
    if not language.has_spaces and language.get_pattern("negative_prefixes").search(mt + edited):
        changed_texts = (mt[start:end] + inserted for start, end, inserted in compute_word_edits(mt, edited))
        return not language.get_entries("negative_prefixes").isdisjoint(changed_texts)
    mt_words, edited_words = set(LETTERS_PATTERN.findall(mt)), set(LETTERS_PATTERN.findall(edited))
    removed_words, added_words = mt_words - edited_words, edited_words - mt_words
    return any(
        len(word) >= _MIN_STEM_LENGTH and prefix + word in other_words
        for words, other_words in ((removed_words, added_words), (added_words, removed_words))
        for word in words
        for prefix in language.get_entries("negative_prefixes")
    )


def worsens_negation(
    source: str, mt: str, edited: str, source_language: LanguageData, target_language: LanguageData
) -> bool:
    """Return whether the edit changes the number of negations, other than toward the number that `source` has.

    If the target language is not declared, the negations of every language count.
    """
    source, mt, edited = map(normalize_text, (source, mt, edited))
    for language in [target_language] if target_language.code else get_all_language_data():
        if _changes_negative_prefix(mt, edited, language):
            return True
        mt_count, edited_count = count_negations(mt, language), count_negations(edited, language)
        if mt_count == edited_count:
            continue
        if not source_language.table:
            return True
        source_count = count_negations(source, source_language)
        if abs(edited_count - source_count) >= abs(mt_count - source_count):
            return True
        # The source may express the removed negation implicitly, or once where the target language needs two words.
        is_removed = count_all_negations(edited, language) < count_all_negations(mt, language)
        if is_removed and count_all_negations(source, source_language):
            return True
    return False
