"""Finds numbers that are written as words."""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from ...words import LETTERS_PATTERN
from .language_data import LANGUAGE_CACHE_SIZE, LanguageData, normalize_text, split_entries
from .locale_data import get_locale_data

_NUMBER_WORD_VALUES = (*range(21), *range(30, 101, 10), 1000)  # the order of `number_words` in the table
_ROMAN_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
# Centuries, grades and monarchs. A suffix may make an ordinal: `XIXe`.
_ROMAN_NUMERAL_PATTERN = re.compile(r"\b(?=[IVX])(X{0,3})(IX|IV|V?I{0,3})(?:(?<=\w\w)(?:e|ème|th))?\b")
HALF = Fraction(1, 2)


class _NumberLexicon(NamedTuple):
    cardinals: dict[str, int]
    cardinal_pattern: re.Pattern[str]  # matches an entire word
    stems: dict[str, set[Fraction]]
    stem_pattern: re.Pattern[str]
    compound_pattern: re.Pattern[str]  # matches consecutive stems at the start of a word


def _join_alternatives(words: list[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"


@lru_cache(LANGUAGE_CACHE_SIZE)
def _build_lexicon(language: LanguageData) -> _NumberLexicon:
    entries = split_entries(language.table.get("number_words", ""))
    cardinals = {
        word: value for value, entry in zip(_NUMBER_WORD_VALUES, entries, strict=False) for word in entry.split("|")
    }
    stems = {word: {Fraction(value)} for word, value in cardinals.items()}
    for value, words in language.table.get("number_stems", {}).items():
        for word in split_entries(words):
            stems.setdefault(word, set()).add(Fraction(value))
    stem = _join_alternatives(list(stems))
    joiner = _join_alternatives(list(language.get_entries("number_joiners")))
    word_start = r"(?<!\w)" if language.has_spaces else ""
    return _NumberLexicon(
        cardinals,
        re.compile(rf"(?<![\w-])(?:{_join_alternatives(list(cardinals))})(?!\w)"),
        stems,
        re.compile(stem),
        re.compile(rf"{word_start}(?:(?:{stem})(?:{joiner})?)++"),
    )


def iterate_cardinals(text: str, language: LanguageData) -> Iterator[tuple[int, re.Match[str]]]:
    """Yield the value and the match of each word in the normalized `text` that is a cardinal number above 1.

    The words for 1 are also articles and pronouns.
    """
    lexicon = _build_lexicon(language)
    for match in lexicon.cardinal_pattern.finditer(text):
        if lexicon.cardinals[match[0]] > 1:
            yield lexicon.cardinals[match[0]], match


def find_word_values(text: str, language: LanguageData) -> set[Fraction | int]:
    """Return the possible values of the number words, ordinals, Roman numerals, scale words and months in `text`."""
    lexicon = _build_lexicon(language)
    locale = get_locale_data(language)
    roman_numerals = _ROMAN_NUMERAL_PATTERN.findall(text)
    values: set[Fraction | int] = {10 * len(tens) + _ROMAN_UNITS.index(units) for tens, units in roman_numerals}
    text = normalize_text(text)
    words = set(LETTERS_PATTERN.findall(text))
    if not words.isdisjoint(language.get_entries("indefinite_articles")):
        values.add(1)
    for compound in lexicon.compound_pattern.findall(text):
        values.update(*(lexicon.stems[stem] for stem in lexicon.stem_pattern.findall(compound)))
    values.update(locale.months_by_name[word] for word in words & locale.months_by_name.keys())
    scale_words = (word for word in locale.exponents_by_scale_word if len(word) > 1 or not word.isascii())  # not `m`
    values.update(10 ** locale.exponents_by_scale_word[word] for word in scale_words if word in text)
    return values


def is_spelled_out(value: Fraction | int, word_values: set[Fraction | int]) -> bool:
    """Return whether `word_values` has all the parts of `value`: 2, 100, 40 and 5 for 245."""
    if value in word_values:
        return True
    if value % 1 == HALF:
        return HALF in word_values and value > 1 and is_spelled_out(value - HALF, word_values)
    if value < 10 or value != int(value):
        return False
    min_scale = 10 if value < 100 else 100
    scales = (scale for scale in word_values if min_scale <= scale < value and scale % 10 == 0)
    for scale in sorted(scales, reverse=True):
        multiplier, remainder = divmod(value, scale)
        if (multiplier == 1 or is_spelled_out(multiplier, word_values)) and (
            remainder == 0 or is_spelled_out(remainder, word_values)
        ):
            return True
        if scale >= 100:
            break
    return False
