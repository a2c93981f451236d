"""Separates the prose of a text from its markup, for the meaning checks."""

import re
from functools import lru_cache

from ..edits import Edit, apply_edits
from ..masking.spans import SpanType, decode_entity, find_spans, overwrite_spans
from ..words import TEXT_CACHE_SIZE
from .numbers import DOLLAR_DIGIT_PATTERN

MARKUP_FILLER = "\ufffc"
_ESCAPED_APOSTROPHE_PATTERN = re.compile(r"\\'|&apos;|(?<=\w)''(?=\w)")
_ACCELERATOR_MARKER_PATTERN = re.compile("[_~&]")


def _replace_span(span_text: str, span_type: SpanType) -> str:
    """Return the prose that a span contributes."""
    if span_type is SpanType.LETTER:
        return decode_entity(span_text)
    if span_type is SpanType.IDENTIFIER and len(_ACCELERATOR_MARKER_PATTERN.findall(span_text)) == 1:
        return _ACCELERATOR_MARKER_PATTERN.sub("", span_text)
    if span_type in (SpanType.OPEN, SpanType.CLOSE):
        return ""
    return " " if span_type is SpanType.BREAK else MARKUP_FILLER


@lru_cache(TEXT_CACHE_SIZE)
def extract_prose(text: str) -> str:
    """Return `text` without tags and accelerator markers, and with `MARKUP_FILLER` for each other span of markup."""
    text = _ESCAPED_APOSTROPHE_PATTERN.sub("'", text)
    edits = (Edit(start, end, _replace_span(text[start:end], span_type)) for start, end, span_type in find_spans(text))
    return apply_edits(text, edits).replace("&quot;", '"')


@lru_cache(TEXT_CACHE_SIZE)
def blank_markup(text: str) -> str:
    """Return `text` with newlines in place of its markup, other than what may be a price. Offsets do not change."""
    spans = [span for span in find_spans(text) if not DOLLAR_DIGIT_PATTERN.fullmatch(text, span.start, span.end)]
    return overwrite_spans(text, spans, "\n")
