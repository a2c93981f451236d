"""Keyboard accelerators in UI labels: the marker before the shortcut letter in `Pre&view`, `_Save` or `~Open`."""

import re
from typing import NamedTuple

from ..words import LETTER_PATTERN, UNSPACED_CHARACTER_PATTERN, WORD_PATTERN
from .spans import Span, SpanType, find_spans, overwrite_spans

_SINGLE_MARKER_PATTERN = re.compile(r"([^&_~]*)([&_~])([^\W\d_][^&_~]*)")  # prefix, marker, suffix
_SENTENCE_END_PATTERN = re.compile(r"(?<!\.)[.!][^\w.]*\Z")
_ENGLISH_ONSET_PATTERN = re.compile(
    r"(?:[bcfgps]l|[bcdfgptw]r|[cpstw]h|s[cpt]r?|s[kmnwq]|thr|sch|tw|[a-z])?[aeiouy]|[^aeiouy]{3,4}\Z"
)
_ENGLISH_SUFFIX_PATTERN = re.compile(r"[a-z]?(?:ing|ion|ent|ive|ure|ies|ble|ed|er|es|ly|al|ty|ry)s?|ations?")
_TWO_LETTER_WORDS = frozenset(("at", "by", "db", "id", "ip", "is", "ms", "my", "no", "of", "on", "to", "up"))
_RESERVED_PREFIXES = ("&", "_", "~", "$", "%", "#")  # a marker directly after one of these would change the syntax
_MAX_LABEL_WORD_COUNT = 12
_MAX_ACRONYM_LENGTH = 4


class Accelerator(NamedTuple):
    """An accelerator that was removed from a text."""

    marker: str
    text_offset: int  # of the shortcut letter, in the text without the marker
    word: str  # without the marker
    word_offset: int  # of the shortcut letter, in `word`

    def insert_marker(self, text: str, protected_spans: list[Span]) -> str:
        """Return `text` with the marker before the best letter.

        In order of preference, that is the shortcut letter in the same word, at the start of a word, or anywhere;
        and then the first letter of the first word.
        """
        letter = self.word[self.word_offset].lower()
        # The second pass also allows glossary terms and out-of-vocabulary words.
        for spans in (protected_spans, find_spans(text)):
            unprotected_text = overwrite_spans(text, spans, " ", {SpanType.LETTER: "-"})
            words = [
                word
                for word in WORD_PATTERN.finditer(unprotected_text)
                if not UNSPACED_CHARACTER_PATTERN.match(word[0])
                and not text.endswith(_RESERVED_PREFIXES, 0, word.start())
            ]
            word_starts = [word.start() for word in words if LETTER_PATTERN.match(word[0])]
            letter_offsets = [
                offset for word in words for offset in range(*word.span()) if LETTER_PATTERN.match(text, offset)
            ]
            candidates = [word.start() + self.word_offset for word in words if word[0] == self.word]
            candidates += [offset for offset in word_starts + letter_offsets if text[offset].lower() == letter]
            candidates += word_starts
            if candidates:
                return text[: candidates[0]] + self.marker + text[candidates[0] :]
        # Scripts without a key for each character append the shortcut by convention: `文件(&F)`.
        end = len(text.rstrip(":：.… "))
        return f"{text[:end]}({self.marker}{letter.upper()}){text[end:]}"


def _is_plausible_word(part: str) -> bool:
    """Return whether `part` looks like an English word in a snake_case identifier, rather than a word fragment."""
    if len(part) < 3:
        return part in _TWO_LETTER_WORDS
    return bool(_ENGLISH_ONSET_PATTERN.match(part)) and not _ENGLISH_SUFFIX_PATTERN.fullmatch(part)


def _is_accelerator(candidate: Accelerator, text: str) -> bool:
    """Return False for an identifier such as `AT&T`, `MAX_SIZE` or `user_name`.

    An ambiguous word counts as an identifier, which is the safe choice because identifiers are copied unchanged.
    """
    word = candidate.word
    prefix = word[: candidate.word_offset]
    suffix = word[candidate.word_offset :]
    if not prefix:
        return True
    if not word.isalpha() or (candidate.marker == "&" and suffix[0].isupper()):
        return False
    if candidate.marker != "_":
        return True
    if _SENTENCE_END_PATTERN.search(text) or len(text.split()) > _MAX_LABEL_WORD_COUNT:
        return False
    if suffix[0].isupper():
        return word.isupper() and 2 < len(word) <= _MAX_ACRONYM_LENGTH
    is_snake_case = prefix.islower() and _is_plausible_word(prefix) and _is_plausible_word(suffix)
    return not is_snake_case


def extract_accelerator(text: str, spans: list[Span], source: str = "") -> tuple[str, Accelerator | None]:
    """Return `text` without its accelerator marker, and the accelerator. Several candidates count as identifiers.

    If `text` translates a `source` that has an accelerator, an ambiguous word with the same marker is the accelerator,
    unless `source` contains that word too.
    """
    candidates: dict[Accelerator, str] = {}  # each with its word, including the marker
    for start, end, span_type in spans:
        if span_type is SpanType.IDENTIFIER and (match := _SINGLE_MARKER_PATTERN.fullmatch(text[start:end])):
            prefix, marker, suffix = match.groups()
            candidates[Accelerator(marker, start + len(prefix), prefix + suffix, len(prefix))] = match[0]
    accelerators = [candidate for candidate in candidates if _is_accelerator(candidate, text)]
    if candidates and not accelerators:
        stripped_source, source_accelerator = extract_accelerator(source, find_spans(source))
        if source_accelerator is not None:
            accelerators = [
                candidate
                for candidate, word in candidates.items()
                if candidate.marker == source_accelerator.marker and word not in stripped_source
            ]
    if len(accelerators) != 1:
        return text, None
    [accelerator] = accelerators
    return text[: accelerator.text_offset] + text[accelerator.text_offset + 1 :], accelerator
