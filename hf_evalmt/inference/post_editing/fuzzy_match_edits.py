"""Decides on the edits that copy from a fuzzy match of the translation memory."""

from collections import Counter
from typing import NamedTuple

from ...text.terminology.lexicon import MIN_TERM_LENGTH
from ...text.validation.edit_filter import EditGroup
from ...text.words import WORD_PATTERN, get_weighted_length
from .word_alignment import EmbeddingAligner


class FuzzyMatch(NamedTuple):
    """The masked sentences of a fuzzy match."""

    source: str
    target: str


def _list_words(text: str) -> list[str]:
    return [word for word in WORD_PATTERN.findall(text) if word[0].isalnum()]


def _find_uncovered_words(match: FuzzyMatch, source: str, mt: str, aligner: EmbeddingAligner | None) -> set[str]:
    """Return the `mt` words that translate source words which the match lacks.

    If such a source word has no alignment, every `mt` word that the match lacks may be its translation.
    """
    match_source_words = Counter(_list_words(match.source.lower()))
    uncovered_words: set[str] = set()
    for word in WORD_PATTERN.finditer(source):
        if match_source_words[word[0].lower()] > 0 or not word[0][0].isalnum():
            match_source_words[word[0].lower()] -= 1
        elif aligner and (word_spans := aligner.align_phrase(word.span()).word_spans):
            uncovered_words.update(mt[start:end] for start, end in word_spans)
        elif aligner is None or get_weighted_length(word[0]) >= MIN_TERM_LENGTH:
            uncovered_words.update(set(_list_words(mt)) - set(_list_words(match.target)))
    return uncovered_words


def decide_fuzzy_match_edit(
    match: FuzzyMatch | None, source: str, mt: str, group: EditGroup, aligner: EmbeddingAligner | None
) -> bool | None:
    """Decide on an edit group that takes over the wording of `match`. All texts are masked.

    Returns:
        True (accept) where the two sources agree, and False (reject) where they differ. None if the match is no
        evidence about `group`.
    """
    if match is None:
        return None
    match_words = set(WORD_PATTERN.findall(match.target))
    added_words = Counter(word for edit in group for word in WORD_PATTERN.findall(edit.replacement))
    removed_words = Counter(word for edit in group for word in WORD_PATTERN.findall(mt, edit.start, edit.end))
    if not added_words.keys() <= match_words:
        return None
    loses_source_content = (removed_words - added_words).keys() & _find_uncovered_words(match, source, mt, aligner)
    is_match_longer = len(_list_words(match.source)) > len(_list_words(source))
    if loses_source_content or (is_match_longer and added_words.total() > removed_words.total()):
        return False
    return True if added_words or removed_words.keys() - match_words else None
