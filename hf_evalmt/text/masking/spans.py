"""Finds the spans of a text that must not be translated: placeholders, tags, URLs, paths and line breaks.

The file formats share this module's HTML block tags, printf syntax and tag matching.
"""

import html
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from ..edits import Edit, apply_edits
from ..words import TEXT_CACHE_SIZE, UNSPACED_RANGES, WORD_CHARACTER
from .icu import find_icu_messages


class SpanType(Enum):
    """How a span is masked. Each value is the name of a group in `_SPAN_PATTERN`."""

    BREAK = "break"  # ends a sentence
    VALUE = "value"  # acts as a word, and may be reordered
    POSITIONAL = "positional"  # a value that only its order identifies, such as `%s`
    ICU_MESSAGE = "icu_message"  # a value that contains translatable text
    OPEN = "open"  # an opening tag
    CLOSE = "close"  # a closing tag
    LETTER = "letter"  # an entity, an escape, or a letter with combining accents, inside a word
    SYMBOL = "symbol"  # a character that some syntax reserves, or that is not in the model's vocabulary
    IDENTIFIER = "identifier"  # a word with `&`, `_` or `~`, unless that character is its accelerator marker
    VERBATIM = "verbatim"  # a glossary term, or a word with a character that is not in the model's vocabulary


class Span(NamedTuple):
    """The offsets and the type of a span in a text."""

    start: int
    end: int
    span_type: SpanType


# HTML block tags. Each set extends the previous one: the more certain it is that the text is HTML, the more names
# count. These names are block tags even in the inline code of an unknown XML format:
BASIC_BLOCK_TAGS = frozenset(["div", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "li", "ol", "p", "td", "th", "tr", "ul"])
# These end a sentence in any text:
BLOCK_TAGS = BASIC_BLOCK_TAGS | {
    "address", "article", "aside", "blockquote", "body", "caption", "dd", "dl", "dt", "figcaption", "figure", "footer",
    "form", "head", "header", "html", "link", "main", "meta", "nav", "option", "section", "table", "tbody", "tfoot",
    "thead", "title",
}  # fmt: skip
# These end a segment of an HTML document. In other text, `<select>` may be a placeholder and `<pre>` starts a value.
HTML_DOCUMENT_BLOCK_TAGS = BLOCK_TAGS | {
    "base", "button", "col", "colgroup", "details", "dialog", "fieldset", "legend", "menu", "optgroup", "pre", "script",
    "select", "style", "summary", "textarea",
}  # fmt: skip

# Matches every `%` of a string that is known to be a printf format. `name` is the argument's key or number.
PRINTF_PATTERN = re.compile(
    r"%(?:%|(?P<name>\([^)]*\)|\d+\$)?[-+ #0']*(?:\*(?:\d+\$)?|\d+)?(?:\.(?:\*(?:\d+\$)?|\d*))?"
    r"(?:<PRI\w+>|(?:hh|ll|[hlLqjzt])?[a-zA-Z@]))?"
)
# The subset that is safe in any text, after the `%`. It has no space flag, so `5% discount` is not a placeholder.
_STRICT_PRINTF = r"[-+0#']*(?:\d+|\*)?(?:\.(?:\d+|\*))?(?:hh?|ll?|[jztL])?[diouxXeEfFgGaAcspr@]"

_ATTRIBUTES = r"""(?:\s+[\w:@.-]+(?:\s*=\s*(?:"[^"]{0,2000}"|'[^']{0,2000}'|[^\s<>"']+))?){0,40}\s*"""
_BLOCK_TAG_NAMES = "|".join(sorted(BLOCK_TAGS))
_VERBATIM_TAG_NAMES = "code|kbd|pre|samp|script|style|var"
_TAG_NAME = r"(?:[A-Za-z][\w:.-]*+|\d++)"
_TAG_VALUE = r"""(?:=(?:"[^"<>]{0,200}"|[^\s<>"]{1,200}+))?"""  # of rich text in games: `<color=red>`
_NOT_PROSE = r"(?![A-Z][a-z]+(?: [A-Za-z]+)+>)"  # excludes `<Enter your name>`
_IDENTIFIER = r"[A-Za-z_][A-Za-z0-9_]*"
# A bracket belongs to a URL only in a pair such as `?ids[0]=1`. Any other bracket is markup around the URL.
_URL_CHARACTER = rf"(?:[^\s<>\"\[\]{UNSPACED_RANGES}]|\[[a-z0-9_:]{{0,40}}\](?=[=:/\[]))"
_URL_END = rf"[^\s<>\"'.,;:!?)\[\]*»«“”’…{UNSPACED_RANGES}]"
_PATH_CHARACTER = r"[A-Za-z0-9_.~*-]"
_SUBSTITUTION = r"(?<!\S)\|[\w-]{1,80}\|(?![\w|])"  # reST's `|name|`
# A backslash and letters, unless they are `\n`, `\r` or `\t` and the first word of the next line.
_COMMAND = r"\\(?:(?![nrt])|(?<![^\s{(]\\)(?=[a-z]{2})|(?=[a-z]{2,40}\*?[{\[]))[A-Za-z0-9]++"
# A command and the brace that opens its argument, if that is prose: formatted text, several words, or a heading.
_PROSE_COMMAND = (
    r"\\(?:text[a-z]{2}|emph|underline)\{"
    r"|\\[A-Za-z]++\*?\{(?=[^\W\d_][^{}\n]{0,200} |[^\W\d_a-z][^\W\d_A-Z]++[.:!?]?\})"
)
_ACCELERATOR_MARKER = r"(?:_|~(?![a-z]~)|&(?!#?[A-Za-z0-9]+;))"

# At each offset, the first pattern that matches takes precedence.
_PATTERNS_BY_TYPE = {
    SpanType.BREAK: (
        r"[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]+|<br\d+/>",
        rf"(?!{_COMMAND})\\[nrt]|(?!{_SUBSTITUTION})\|++",  # a pipe separates plural forms, cells or options
        r"(?<=\n)[ ]++\*?\[[\w-]{1,80}\](?= )",  # the key of a Fluent variant
        rf"(?i:</?(?:br|{_BLOCK_TAG_NAMES}){_ATTRIBUTES}/?>|<!doctype[^<>]*>)",
    ),
    SpanType.LETTER: (
        r"(?<=[^\W\d])&(?:apos|rsquo|#0?39|#x27|#8217);(?=[^\W\d])",
        r"\\'|(?<=[^\W\d])''(?=[^\W\d])",  # an escaped apostrophe
        r"&(?:[A-Za-z](?:uml|acute|grave|circ|tilde|cedil|ring|slash)|szlig);",
        r"[^\W\d_][\u0300-\u036f]+",
    ),
    SpanType.VALUE: (
        rf"(?is:<(?P<element>{_VERBATIM_TAG_NAMES}){_ATTRIBUTES}>(?:(?!</?(?P=element)\b).)*+</(?P=element)>)",
        rf"<{_TAG_NAME}{_ATTRIBUTES}/>|(?i:<(?:img|input|wbr){_ATTRIBUTES}>)|(?s:<!--(?:(?!<!--).)*?-->)",
        # Entities, but not the quotes of Moses-tokenized text, which follow a space.
        r"&(?!quot;|apos;)(?:[A-Za-z][A-Za-z0-9]*|#\d+|#x[0-9A-Fa-f]+);|(?<=\S)&(?:quot|apos);|&quot;(?=\S)",
        r"\{\{[^{}]{0,200}\}\}|[$%#]?\{(?!:)[^{}\n]{1,200}\}|\[\[[^\[\]|\n]{1,80}\]\]",
        # A literal, with its reST role. The quotes of `a' or `b' are prose.
        r"(?:(?<![\w:])(?::[\w-]{1,40}+){1,3}:)?(?<!`)(?P<backticks>`++)[^`\n]{1,200}(?!(?<= )`++\w)(?P=backticks)",
        _SUBSTITUTION,
        r"\(\*(?:\.[\w.*]{1,40}+)?(?:[ ,;]{1,2}\*\.[\w.*]{1,40}+){0,40}\)|(?<!\S)\d?>&\d",  # file filters; `2>&1`
        # A formula, a command substitution, or a regular expression with anchors or an extension group.
        r"(?<![\w$])\$(?=[^\s$\d][^$\n]{0,80}[\^=+\\])[^$\n]{1,200}+(?<![\s/\\])\$(?![\w{(])",
        r"\\\([^\n]{1,200}?\\\)|\$\([a-z][\w.-]{0,40}+ [^()\n]{1,200}+\)",
        r"(?<![^\s\"'“„])(?:\^\S{1,200}\$(?!\w)|\(\?[:=!<Pi]\S{1,200}(?<![.,\"'”“])|s/[^\s/]{1,80}+/[^\s/]{0,80}+/[a-z]*+)",
        r"\*\|[\w:]{1,80}+\|\*|%<\w{1,80}+>[-+0-9.]*+[a-z]|%~[a-z]*+\d|(?<!~)~[a-z]~(?!~)",  # variables of other forms
        rf"(?!{_PROSE_COMMAND}){_COMMAND}(?:\[[\d;]{{1,20}}m)?",  # with the rest of a terminal escape sequence
        rf"\$\([\w.:-]+\)|\$(?:{_IDENTIFIER}|\d+|#)\$(?![\dA-Za-z])|\$[A-Za-z_]{_IDENTIFIER}|\$\d(?!\d|[.,]\d)",
        rf"%[A-Za-z_]{_IDENTIFIER}%(?![A-Za-z%])|%#@{_IDENTIFIER}@|%(?:\d+\$|\({_IDENTIFIER}\)){_STRICT_PRINTF}",
        r"%%|%[A-Z][A-Z0-9_]+",
        rf"%(?!{_STRICT_PRINTF}(?![A-Za-z]))\d+|#{_IDENTIFIER}#|(?<![\w#&])#\d*(?![\w#])",
        r"(?<=[\"'“„])\$(?=[\"'”“])",
        r"(?<![^\s\"'(“„])(?::[a-z][a-z_]+\b(?::(?![\w`]))?|--[a-z][a-z0-9-]*[a-z0-9]|@[A-Za-z_][A-Za-z0-9_]+)",
        rf"(?<![A-Za-z])(?:[a-z]{{2,10}}://|www\.|mailto:){_URL_CHARACTER}*{_URL_END}",
        r"(?<![A-Za-z0-9_.+-])[A-Za-z0-9_.+-]++@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+",
        # Windows paths, whose directory names may contain spaces; then Unix paths; then file and host names.
        rf"(?<![A-Za-z\\])(?:[A-Za-z]:|\\|\.\.?)\\(?:[\w$%-]+(?: [\w()-]+){{0,3}}\\)*"
        rf"(?:{_URL_CHARACTER}*{_URL_END})?",
        rf"(?<![^\s\"'(“„=])(?:~|\.\.?)?(?:/{_PATH_CHARACTER}+)+(?<!\.)/?(?!\w)",
        rf"(?<![\w.~*/-])(?:{_PATH_CHARACTER}++/)*+{_PATH_CHARACTER}*[A-Za-z0-9*]\.[a-z][a-z0-9]{{1,4}}\b(?!\.\w)",
        r"X\d{2,}",  # input text that has the form of a sentinel token
    ),
    SpanType.POSITIONAL: (
        r"\{(?::[^{}\n]{0,40})?\}|(?<!\d)%[A-Za-z][A-Za-z0-9_]*",
        rf"%{_STRICT_PRINTF}(?![A-Za-z]{{2}})",
    ),
    SpanType.OPEN: (rf"<{_NOT_PROSE}{_TAG_NAME}{_TAG_VALUE}{_ATTRIBUTES}>", r"<#[0-9A-Fa-f]{3,8}>"),
    SpanType.CLOSE: (rf"</{_TAG_NAME}\s*>",),
    SpanType.SYMBOL: (
        _PROSE_COMMAND,
        r"\[\[[^\[\]|\n]{1,80}\|",  # the target of a wiki link, whose pipe is not a break
        rf"[<{{}}\\\x00-\x08\x0e-\x1f\x7f\ufffe\uffff]|(?<=[{UNSPACED_RANGES}])\([&_~][A-Z0-9]\)",
        # The start of emphasis, which is neither an accelerator nor an identifier such as `__init__`.
        r"(?<![\w~])(?!__[a-z]++__|_++[A-Z]++_)(?P<emphasis>__?|~~)(?=[^\W_][^_~\n]{0,200}(?<=\S)(?P=emphasis)(?!\w))",
    ),
    SpanType.IDENTIFIER: (
        rf"(?<!{WORD_CHARACTER})(?:(?!_){WORD_CHARACTER})*+"
        rf"(?:{_ACCELERATOR_MARKER}++(?:(?!_){WORD_CHARACTER})++)++_*+",
        "[_~]++",
    ),
}
_SPAN_PATTERN = re.compile(
    "|".join(f"(?P<{span_type.value}>{'|'.join(patterns)})" for span_type, patterns in _PATTERNS_BY_TYPE.items())
)
# A fast check: a text without a match has no spans.
_PREFILTER_PATTERN = re.compile(
    r"[\x00-\x1f\x7f\x85\u0300-\u036f\u2028\u2029\ufffe\uffff<{}\\&%$#@`_~/|]|\[\[|''|[:.][a-z]|--|X\d\d|\([?*]"
)
_TAG_NAME_PATTERN = re.compile(f"</?({_TAG_NAME})")
APOSTROPHE_ESCAPES = ("\\'", "''")  # of Android resources and of Java's MessageFormat
TAG_SPAN_TYPES = (SpanType.OPEN, SpanType.CLOSE)


def _iterate_pattern_spans(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield the spans in `text[start:end]`, which contains no ICU message."""
    return (Span(*match.span(), SpanType(match.lastgroup)) for match in _SPAN_PATTERN.finditer(text, start, end))


def find_spans(text: str) -> list[Span]:
    """Return the spans of `text`, sorted and without overlaps."""
    return list(_find_cached_spans(text))


@lru_cache(TEXT_CACHE_SIZE)
def _find_cached_spans(text: str) -> tuple[Span, ...]:
    if not _PREFILTER_PATTERN.search(text):
        return ()
    spans: list[Span] = []
    cursor = 0
    for message in find_icu_messages(text):
        spans += _iterate_pattern_spans(text, cursor, message.start)
        spans.append(Span(message.start, message.end, SpanType.ICU_MESSAGE))
        cursor = message.end
    return (*spans, *_iterate_pattern_spans(text, cursor, len(text)))


def decode_entity(span_text: str) -> str:
    """Return the composed character that the text of a `LETTER` span represents."""
    if span_text in APOSTROPHE_ESCAPES:
        return "'"
    return unicodedata.normalize("NFC", html.unescape(span_text))


def overwrite_spans(
    text: str, spans: list[Span], filler: str, fillers_by_type: Mapping[SpanType, str] | None = None
) -> str:
    """Replace each character of the sorted `spans` with its type's filler, or else `filler`. Offsets do not change."""
    fillers = fillers_by_type or {}
    edits = (Edit(start, end, fillers.get(span_type, filler) * (end - start)) for start, end, span_type in spans)
    return apply_edits(text, edits)


class Tag(NamedTuple):
    """An opening or closing tag of any markup, for `match_tags`."""

    key: Hashable  # equal for the two tags of a pair
    is_opening: bool
    is_barrier: bool = False  # while this tag is open, no tag that was opened before it can be closed


def match_tags(tags: Iterable[Tag]) -> dict[int, int]:
    """Map the index of each paired closing tag to the index of its opening tag, in linear time.

    A closing tag pairs with the innermost open tag of its key. Tags that were opened since then stay unpaired, so the
    pairs always nest.
    """
    opening_indices = {}
    stack: list[tuple[int, Hashable]] = []  # (index, key) of the open tags
    open_indices_by_key: dict[Hashable, list[int]] = defaultdict(list)
    barrier_indices: list[int] = []
    for index, (key, is_opening, is_barrier) in enumerate(tags):
        if is_opening:
            stack.append((index, key))
            open_indices_by_key[key].append(index)
            if is_barrier:
                barrier_indices.append(index)
        elif open_indices_by_key[key]:
            opening_index = open_indices_by_key[key][-1]
            if barrier_indices and barrier_indices[-1] > opening_index:
                continue
            if barrier_indices and barrier_indices[-1] == opening_index:
                barrier_indices.pop()
            while stack and stack[-1][0] >= opening_index:
                _, closed_key = stack.pop()
                open_indices_by_key[closed_key].pop()
            opening_indices[index] = opening_index
    return opening_indices


def match_tag_spans(text: str, spans: list[Span]) -> dict[Span, Span]:
    """Map the span of each paired opening tag to the span of its closing tag. Tag names are case-insensitive."""
    tag_spans = []
    tags = []
    for span in spans:
        if span.span_type in TAG_SPAN_TYPES and (match := _TAG_NAME_PATTERN.match(text, span.start)):
            tag_spans.append(span)
            tags.append(Tag(match[1].lower(), is_opening=span.span_type is SpanType.OPEN))
    return {tag_spans[opening]: tag_spans[closing] for closing, opening in match_tags(tags).items()}


class MarkupSignature(NamedTuple):
    """The properties of a text's markup that its translation or post-edit must preserve."""

    span_counts: Counter[str]
    # The spans that must not be reordered. An unpaired tag has its nesting depth, and any other span has 0.
    ordered_spans: list[tuple[str, int]]
    pair_counts: Counter[tuple[str, bool]]  # keyed by the opening tag, and whether the pair encloses any text

    @classmethod
    def from_text(cls, text: str) -> "MarkupSignature":
        spans = [span for span in find_spans(text) if span.span_type is not SpanType.LETTER]
        pairs = match_tag_spans(text, spans)
        closing_spans = set(pairs.values())
        ordered_spans = []
        depth = 0
        for span in spans:
            span_text = text[span.start : span.end]
            if span in pairs:
                depth += 1
            elif span in closing_spans:
                depth -= 1
            elif span.span_type in (SpanType.POSITIONAL, SpanType.BREAK):
                ordered_spans.append((span_text, 0))
            elif span.span_type in TAG_SPAN_TYPES or span_text.count("<g") != span_text.count("</g"):
                ordered_spans.append((span_text, depth))
        pair_counts = Counter(
            (text[opening.start : opening.end], bool(text[opening.end : closing.start].strip()))
            for opening, closing in pairs.items()
        )
        return cls(Counter(text[start:end] for start, end, _ in spans), ordered_spans, pair_counts)
