"""Finds literals: pieces of text that are not prose, so an edit keeps them verbatim if the source has them too.

That the source and the mt share a literal is evidence which one text alone lacks. This rule can therefore be broader
than the tokens of `masking.syntax`: it covers `[First Name]`, `C++` and `-verbose`, which may also be prose.
"""

import re
from collections import Counter
from functools import lru_cache

from ..masking.spans import SpanType, find_spans, overwrite_spans
from ..words import TEXT_CACHE_SIZE, UNSPACED_RANGES, WORD_CHARACTER

_FILLERS_BY_TYPE = {SpanType.OPEN: " ", SpanType.CLOSE: " ", SpanType.BREAK: "\n"}
_WORD_FILLER = "é"  # replaces the other spans, which `MarkupSignature` already protects
# A run of characters without a space. A hyphen before a capital letter ends it, as in the compound `C++-Compiler`.
_CHUNK_PATTERN = re.compile(rf"(?:(?!(?<=\S)-[A-ZÄÖÜ][a-zäöü])[^\s{UNSPACED_RANGES}])++")
_OPENING_PUNCTUATION = "\"'„“‚‘«»‹›(¿¡"
_CLOSING_PUNCTUATION = "\"'“”‘’«»‹›).,:;!?…"
_OPENING = f"[{_OPENING_PUNCTUATION}*_~=]*+"  # with the delimiters of emphasis
_CLOSING = f"[{_CLOSING_PUNCTUATION}*~=–—-]*+"
_WORD = rf"(?:(?!_)(?<![a-z](?=[A-Z])){WORD_CHARACTER})++"
_JOINER = r"(?:[-–—'’.…()]{1,3}|(?<=\d)[,:/](?=\d))"
_PROSE_CHUNK_PATTERN = re.compile(
    rf"{_OPENING}(?:[$£¥€+−–-](?=\d))?{_WORD}(?:{_JOINER}{_WORD})*+(?:(?<=\d)(?:[%$£¥€]|°[CF]?))?{_CLOSING}"
    rf"|[{_OPENING_PUNCTUATION}{_CLOSING_PUNCTUATION}–—-]++"
)
# Brackets around a name of up to five words. A link's label is prose, and so is a quotation of several words.
_BRACKETED_NAME_PATTERN = re.compile(
    r"\[[^\s\[\]]{1,40}(?: [^\s\[\]]{1,40}){0,4}\](?![(\[])|[«‹【〔⟦][\w.-]{1,40}[»›】〕⟧]|<<[^<>\n]{1,80}>>"
)
_ELLIPSIS_PATTERN = re.compile(r"\.{3}|…")


@lru_cache(TEXT_CACHE_SIZE)
def count_literals(text: str) -> Counter[str]:
    """Count the literals of `text`, without the prose punctuation around them. Do not modify the result."""
    spans = [span for span in find_spans(text) if text[span.start : span.end] != "_"]  # as in reST's `name_`
    filled_text = overwrite_spans(text, spans, _WORD_FILLER, _FILLERS_BY_TYPE)
    literals = _BRACKETED_NAME_PATTERN.findall(text) + ["…"] * len(_ELLIPSIS_PATTERN.findall(filled_text))
    for chunk in _CHUNK_PATTERN.finditer(filled_text):
        is_plain_word = chunk[0].isalpha() and chunk[0][1:].islower()  # a fast check for most chunks
        if not is_plain_word and not _PROSE_CHUNK_PATTERN.fullmatch(chunk[0]):
            literals.append(text[chunk.start() : chunk.end()].lstrip(_OPENING_PUNCTUATION).rstrip(_CLOSING_PUNCTUATION))
    return Counter(literals)
