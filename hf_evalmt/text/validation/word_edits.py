"""Detects a model's typical damage to correct words: it copies the source, duplicates a word, or misspells one."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise
from os.path import commonprefix

from rapidfuzz.distance import OSA

from ..masking.masked_sentence import SENTINEL_PATTERN
from ..words import LETTERS_PATTERN, get_weighted_length

_WORD_OR_PUNCTUATION_PATTERN = re.compile(r"\w+|\S")
_MIN_CONTENT_WORD_LENGTH = 4  # a shorter word may be doubled, as in `die die`
_MIN_RESPELLED_WORD_LENGTH = 7  # two shorter words often differ in one letter
_MAX_SHORT_SENTENCE_WORD_COUNT = 8  # the rewrite of a longer sentence may repeat one word for each such count
_MAX_SUFFIX_LENGTH = 3  # inflection changes these final letters


def _find_words(masked_text: str) -> list[str]:
    return LETTERS_PATTERN.findall(SENTINEL_PATTERN.sub(" ", masked_text).lower())


def _is_content_word(word: str) -> bool:
    return get_weighted_length(word) >= _MIN_CONTENT_WORD_LENGTH


def _count_adjacent_duplicates(text: str) -> int:
    tokens = _WORD_OR_PUNCTUATION_PATTERN.findall(text.lower())
    return sum(left == right and _is_content_word(left) for left, right in pairwise(tokens))


def _count_repeated_words(words: list[str]) -> int:
    content_words = [word for word in words if _is_content_word(word)]
    return len(content_words) - len(set(content_words))


def _remove_accents(word: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFD", word) if not unicodedata.combining(letter))


def _is_misspelling(old_word: str, new_word: str) -> bool:
    """Return whether the words differ in one inner letter, and not only in an accent or in their inflection."""
    return (
        len(old_word) >= _MIN_RESPELLED_WORD_LENGTH
        and OSA.distance(old_word, new_word, score_cutoff=1) == 1
        and 0 < len(commonprefix([old_word, new_word])) < len(old_word) - _MAX_SUFFIX_LENGTH
        and _remove_accents(old_word) != _remove_accents(new_word)
    )


def _has_misspelling(old_words: Iterable[str], new_words: Iterable[str]) -> bool:
    """Return whether one of `new_words` misspells one of `old_words`. Only words with equal ends are compared."""
    new_words_by_ends = defaultdict(list)
    for word in new_words:
        new_words_by_ends[word[0], word[-2:]].append(word)
    return any(_is_misspelling(old, new) for old in old_words for new in new_words_by_ends[old[0], old[-2:]])


def damages_words(source: str, mt: str, post_edit: str, target_terms: Iterable[str] = ()) -> bool:
    """Return whether `post_edit` reverts to `source`, or duplicates or misspells a word of `mt`.

    All texts are masked. The words of `target_terms` are required, so they count as neither copied nor misspelled.
    """
    source_words, mt_words, post_edit_words = map(_find_words, (source, mt, post_edit))
    term_words = set(_find_words(" ".join(target_terms)))
    added_words = Counter(post_edit_words) - Counter(mt_words)
    removed_words = Counter(mt_words) - Counter(post_edit_words)
    copied_words = set(source_words) - term_words
    if copied_words.issuperset(post_edit_words) and not copied_words.issuperset(mt_words):
        return True
    if _count_adjacent_duplicates(post_edit) > max(map(_count_adjacent_duplicates, (source, mt))):
        return True
    is_long_rewrite = bool(removed_words) and len(post_edit_words) > _MAX_SHORT_SENTENCE_WORD_COUNT
    tolerance = len(post_edit_words) // _MAX_SHORT_SENTENCE_WORD_COUNT if is_long_rewrite else 0
    max_repeated_count = max(map(_count_repeated_words, (source_words, mt_words)))
    if _count_repeated_words(post_edit_words) > max_repeated_count + tolerance:
        return True
    return _has_misspelling(removed_words, set(added_words).difference(source_words, mt_words, term_words))
