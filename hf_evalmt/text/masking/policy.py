"""Selects what is masked for one model, besides markup: glossary terms and out-of-vocabulary characters."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from ..edits import Edit, apply_edits
from ..words import WORD_CHARACTER, WORD_PATTERN, is_inside_word
from .spans import Span, SpanType, decode_entity, overwrite_spans

_WORD_OR_SYMBOL_PATTERN = re.compile(rf"{WORD_CHARACTER}+[™®©]?|\S")


class Glossary:
    """Do-not-translate terms. Matching is case-sensitive, respects word boundaries, and prefers the longest term."""

    def __init__(self, terms: Iterable[str] = ()) -> None:
        self.terms = {term.strip() for term in terms} - {""}
        lengths_by_first_word = defaultdict(set)
        for term in self.terms:
            first_word = next(WORD_PATTERN.finditer(term))[0]
            lengths_by_first_word[first_word].add(len(term))
        self._lengths_by_first_word = {
            first_word: sorted(lengths, reverse=True) for first_word, lengths in lengths_by_first_word.items()
        }

    def find_spans(self, text: str) -> Iterator[Span]:
        """Yield the spans of the terms in `text`, sorted and without overlaps."""
        if not self.terms:
            return
        cursor = 0
        for word in WORD_PATTERN.finditer(text):
            start = word.start()
            if start < cursor:
                continue
            for length in self._lengths_by_first_word.get(word[0], ()):
                end = start + length
                if end <= len(text) and text[start:end] in self.terms and not is_inside_word(text, end):
                    yield Span(start, end, SpanType.VERBATIM)
                    cursor = end
                    break

    def find_terms(self, text: str) -> list[str]:
        """Return each occurrence of a term in `text`."""
        return [text[start:end] for start, end, _ in self.find_spans(text)]


class MaskingPolicy:
    """The masking rules that depend on the model and on the user.

    Args:
        glossary: Terms to mask.
        is_in_vocabulary: Returns whether the tokenizer can encode a character. By default, it can encode all.
    """

    def __init__(self, glossary: Glossary | None = None, is_in_vocabulary: Callable[[str], bool] | None = None) -> None:
        self.glossary = glossary or Glossary()

        @cache
        def is_known_character(character: str) -> bool:
            if character == "\ufffd":
                return False
            return character == " " or is_in_vocabulary is None or is_in_vocabulary(character)

        self._is_known_character = is_known_character

    def normalize_whitespace(self, character: str) -> str:
        """Return a space for a whitespace character that is not in the vocabulary, and otherwise `character`."""
        return " " if character.isspace() and not self._is_known_character(character) else character

    def find_unknown_characters(self, text: str) -> set[str]:
        """Return the characters of `text`, other than whitespace, that are not in the vocabulary."""
        return {
            character for character in set(text) if not (self._is_known_character(character) or character.isspace())
        }

    def extend_spans(self, text: str, markup_spans: list[Span]) -> list[Span]:
        """Return `markup_spans` and, between them, the spans of glossary terms and of unknown words and symbols."""
        letter_spans = [span for span in markup_spans if span.span_type is SpanType.LETTER]
        # Pad each decoded letter with "a", which preserves the offsets and keeps its word in one piece.
        letter_edits = [
            Edit(start, end, decode_entity(text[start:end]).ljust(end - start, "a")[: end - start])
            for start, end, _ in letter_spans
        ]
        text = apply_edits(text, letter_edits)
        if not self.glossary.terms and not self.find_unknown_characters(text):
            return markup_spans
        spans = [span for span in markup_spans if span.span_type is not SpanType.LETTER]
        spans = sorted([*spans, *self.glossary.find_spans(overwrite_spans(text, spans, "\n"))])
        unprotected_text = overwrite_spans(text, spans, " ")
        if unknown_characters := self.find_unknown_characters(unprotected_text):
            for match in _WORD_OR_SYMBOL_PATTERN.finditer(unprotected_text):
                if not unknown_characters.isdisjoint(match[0]):
                    span_type = SpanType.VERBATIM if match[0][0].isalnum() else SpanType.SYMBOL
                    spans.append(Span(*match.span(), span_type))
        # Keep only the letter spans that no new span overlaps.
        unprotected_text = overwrite_spans(text, sorted(spans), " ")
        spans += [span for span in letter_spans if " " not in unprotected_text[span.start : span.end]]
        return sorted(spans)
