"""Columns that are named after a language, such as `English`, `de-DE`, `German (DeepL)` or `Source (en)`."""

import re
import unicodedata
from collections.abc import Mapping
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from ...languages import Languages, languages_match, parse_language_name, standardize_language_tag


class ColumnRole(Enum):
    """What a column's name says about its text, besides the language."""

    SOURCE = auto()
    TARGET = auto()
    MACHINE = auto()
    HUMAN = auto()
    UNQUALIFIED = auto()  # the name is only a language
    UNKNOWN = auto()  # the name has a qualifier that is not listed below


class ColumnLabel(NamedTuple):
    """The language and role that a column's name declares."""

    language: str
    role: ColumnRole


def _compile_keywords(keywords: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(keywords.split())})(?![^\W_])", re.IGNORECASE)


# In order of precedence: `German (DeepL, reviewed)` is human text.
_KEYWORDS_BY_ROLE = {
    ColumnRole.HUMAN: _compile_keywords(
        r"pe mtpe post.?edit(?:ed)? edited review(?:ed)? revised corrected approved final human ref reference"
    ),
    ColumnRole.MACHINE: _compile_keywords(
        r"n?mt machine raw auto(?:matic)? draft hyp hypothesis deepl google microsoft azure bing amazon (?:chat)?gpt ai"
    ),
    ColumnRole.SOURCE: _compile_keywords("src source original"),
    ColumnRole.TARGET: _compile_keywords("tgt target translation translated translate"),
    ColumnRole.UNQUALIFIED: _compile_keywords("text term string value sentence segment"),
}
ANNOTATION_PATTERN = _compile_keywords(
    "comments? notes? remarks? definitions? descriptions? context examples? status length count warnings"
)
# Language codes that are more often words or abbreviations. They count only where that language is expected.
_AMBIGUOUS_CODE_PATTERN = _compile_keywords(
    "am an as be id in io is mt my no nr or os so to ts ave cat div ind mar may mon per run sun vol"
)
_TAG_PATTERN = re.compile(r"[a-z]{2,3}(?:[-_][a-z]{4})?(?:[-_](?:[a-z]{2}|\d{3}))?", re.IGNORECASE)
_BRACKETED_PATTERN = re.compile(r"(?P<head>[^(\[]*)[(\[](?P<qualifier>[^)\]]*)[)\]]?")
_SEPARATORS = " \t\"'_-.,:;/|"
_MAX_NAME_LENGTH = 80


def parse_language_code(text: str, languages: Languages = (None, None)) -> str | None:
    """Return `text` as a BCP 47 tag if it is a language code. An ambiguous code must be one of `languages`."""
    if not _TAG_PATTERN.fullmatch(text) or not parse_language_name(text, allow_three_letter_codes=True):
        return None
    if _AMBIGUOUS_CODE_PATTERN.match(text) and not any(languages_match(text, tag) for tag in languages):
        return None
    return standardize_language_tag(text)


def _parse_language(text: str, languages: Languages) -> str | None:
    """Return the tag for a language's code or name, or None if `text` contains any other word."""
    text = text.strip(_SEPARATORS)
    if _TAG_PATTERN.fullmatch(text):
        return parse_language_code(text, languages)
    if not parse_language_name(text) or re.match(r"[A-Za-z]{2,3}[-_]", text):
        return None
    tag = standardize_language_tag(text)
    has_ignored_word = tag == standardize_language_tag(re.sub(r"[\W_]+[^\W_]+$", "", text)) and re.search(
        r"[\W_]", text
    )
    return None if has_ignored_word else tag


@lru_cache(1024)
def parse_column_name(name: str, languages: Languages = (None, None)) -> ColumnLabel | None:
    """Return the label of a column of text in one language, or None for any other column."""
    name = unicodedata.normalize("NFKC", name)  # East Asian keyboards type full-width brackets
    if len(name) > _MAX_NAME_LENGTH or ANNOTATION_PATTERN.search(name):
        return None
    role = next((role for role, pattern in _KEYWORDS_BY_ROLE.items() if pattern.search(name)), ColumnRole.UNQUALIFIED)
    for pattern in _KEYWORDS_BY_ROLE.values():
        name = pattern.sub("", name)
    head, qualifier = name, ""
    if match := _BRACKETED_PATTERN.fullmatch(name.strip(_SEPARATORS)):
        head, qualifier = match["head"].strip(_SEPARATORS), match["qualifier"].strip(_SEPARATORS)
    language = _parse_language(head or qualifier, languages)
    if language is None:
        return None
    if head and qualifier:
        qualified_language = _parse_language(qualifier, languages)  # as in `German (de-AT)`
        if not languages_match(language, qualified_language):
            qualified_language = standardize_language_tag(f"{head} ({qualifier})") or language
            if qualified_language == language and role is ColumnRole.UNQUALIFIED:
                role = ColumnRole.UNKNOWN
        language = qualified_language or language
    return ColumnLabel(language, role)


# The roles that each column option accepts. A lower rank is preferred, and equal ranks are ambiguous.
_RANKS_BY_OPTION = {
    "source_column": {ColumnRole.SOURCE: 0, ColumnRole.UNQUALIFIED: 1, ColumnRole.UNKNOWN: 2},
    "mt_column": {ColumnRole.MACHINE: 0, ColumnRole.TARGET: 1, ColumnRole.UNQUALIFIED: 1, ColumnRole.UNKNOWN: 1},
    "target_column": {ColumnRole.HUMAN: 0, ColumnRole.TARGET: 1, ColumnRole.UNQUALIFIED: 2, ColumnRole.UNKNOWN: 3},
}


def find_language_columns(
    labels: Mapping[int, ColumnLabel], option_name: str, language: str | None, other_language: str | None
) -> list[int]:
    """Return the indices of the best candidates for one field. More than one means that the choice is ambiguous.

    Args:
        labels: The labels of the columns that no other field uses, by index.
        option_name: The key of `ColumnOptions` for the field.
        language: The field's language. If it is None, the source is in the first language of the table.
        other_language: The language of the opposite side, which is excluded if `language` is None.
    """
    ranks = _RANKS_BY_OPTION[option_name]
    candidates = {index: label for index, label in labels.items() if label.role in ranks}
    if language is None:
        candidates = {
            index: label for index, label in candidates.items() if not languages_match(label.language, other_language)
        }
        if option_name == "source_column" and candidates:
            language = min(candidates.values(), key=lambda label: label.role is not ColumnRole.SOURCE).language
    tag = standardize_language_tag(language)
    rank_by_index = {
        index: (ranks[label.role], label.language != tag)
        for index, label in candidates.items()
        if language is None or languages_match(label.language, language)
    }
    best_rank = min(rank_by_index.values(), default=None)
    return [index for index, rank in rank_by_index.items() if rank == best_rank]
