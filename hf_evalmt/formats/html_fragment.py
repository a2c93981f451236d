"""HTML fragments: the text is extracted as segments with inline code tags, and the markup is copied verbatim."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from turbohtml import TokenType

from ..errors import InputError
from ..text.codes import CODE, InlineCode, InlineCodeType, split_inline_codes
from ..text.masking.spans import HTML_DOCUMENT_BLOCK_TAGS, Tag, match_tags
from .html_tokens import HtmlToken, tokenize_html

_VOID_TAGS = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_MAX_REFERENCE_DIGITS = 32
_OVERLONG_REFERENCE_PATTERN = re.compile(
    rf"&#(?:[0-9]{{{_MAX_REFERENCE_DIGITS + 1}}}|[xX][0-9a-fA-F]{{{_MAX_REFERENCE_DIGITS + 1}}})"
)
_WHITESPACE_PATTERN = re.compile(r"[ \t\r\n\f]+")

# An "element" is complete, with any content, and acts as a word. A "boundary" ends a segment.
_UnitType = Literal["text", "start", "end", "element", "break", "comment", "boundary"]


class _Unit(NamedTuple):
    """One token, or consecutive untranslatable tokens."""

    unit_type: _UnitType
    raw_html: str
    tag: str = ""
    text: str = ""


def _classify_token(token: HtmlToken) -> _UnitType:
    if token.tag in HTML_DOCUMENT_BLOCK_TAGS or token.token_type == TokenType.DOCTYPE:
        return "boundary"
    if token.token_type == TokenType.TEXT:
        return "text"
    if token.tag == "br":
        return "break"
    if token.token_type == TokenType.END_TAG:
        return "end"
    if token.token_type != TokenType.START_TAG:
        return "comment"
    return "element" if token.tag in _VOID_TAGS or token.is_self_closing else "start"


def _merge_untranslatable_tokens(tokens: Sequence[HtmlToken], is_translatable_before: bool) -> _Unit:
    """Return one unit for `tokens`. Only a complete inline element may move within a sentence."""
    first, last = tokens[0], tokens[-1]
    is_complete = is_translatable_before and last.is_translatable_after and first.tag == last.tag
    is_inline_element = is_complete and _classify_token(first) == "start"
    return _Unit("element" if is_inline_element else "boundary", "".join(token.raw_html for token in tokens))


def _iterate_units(tokens: Sequence[HtmlToken]) -> Iterator[_Unit]:
    # Item `index` is the state before that token.
    is_translatable = [True, *(token.is_translatable_after for token in tokens)]
    start = 0  # of the untranslatable tokens that are not yielded yet
    for index, token in enumerate(tokens):
        # An end tag belongs to the element that it closes.
        if is_translatable[index if token.token_type == TokenType.END_TAG else index + 1]:
            if start < index:
                yield _merge_untranslatable_tokens(tokens[start:index], is_translatable[start])
            yield _Unit(_classify_token(token), token.raw_html, token.tag, token.text)
            start = index + 1
        elif token.is_translatable_after or index == len(tokens) - 1:
            yield _merge_untranslatable_tokens(tokens[start : index + 1], is_translatable[start])
            start = index + 1


def _match_end_tags(units: Sequence[_Unit]) -> dict[int, int]:
    """Return the index of the start tag for each end tag that closes the innermost open element."""
    indices = [index for index, unit in enumerate(units) if unit.unit_type in ("start", "end")]
    tags = (Tag(units[index].tag, units[index].unit_type == "start", is_barrier=True) for index in indices)
    return {indices[end]: indices[start] for end, start in match_tags(tags).items()}


class _InlineRun:
    """The content between two boundaries."""

    def __init__(self, units: Sequence[_Unit]) -> None:
        self.raw_html = "".join(unit.raw_html for unit in units)
        self.html_by_code: dict[InlineCode, str] = {}
        self._text_parts: list[str] = []
        start_indices = _match_end_tags(units)
        open_code_numbers: dict[int, int] = {}  # by unit index
        for index, (unit_type, raw_html, _, text) in enumerate(units):
            if unit_type == "text":
                self._append_text(text, raw_html)
            elif unit_type == "end":
                code_number = open_code_numbers[start_indices[index]] if index in start_indices else None
                self._append_code(InlineCodeType.CLOSE, raw_html, code_number)
            elif unit_type in ("element", "break"):
                self._append_code(InlineCodeType.BREAK if unit_type == "break" else InlineCodeType.VALUE, raw_html)
            else:
                open_code_numbers[index] = self._append_code(InlineCodeType.OPEN, raw_html).number
        self.text = "".join(self._text_parts)

    def _append_text(self, text: str, raw_html: str) -> None:
        if _OVERLONG_REFERENCE_PATTERN.search(raw_html):
            raise InputError(f"a numeric character reference has more than {_MAX_REFERENCE_DIGITS} digits")
        for part in split_inline_codes(_WHITESPACE_PATTERN.sub(" ", text)):
            if isinstance(part, str):
                self._text_parts.append(part)
            else:  # literal text that looks like an inline code tag
                self._append_code(InlineCodeType.VALUE, html.escape(str(part)))

    def _append_code(self, code_type: InlineCodeType, raw_html: str, code_number: int | None = None) -> InlineCode:
        code = InlineCode(code_type, code_number or len(self.html_by_code) + 1)
        self.html_by_code[code] = raw_html
        self._text_parts.append(str(code))
        return code

    def render_html(self, text: str) -> str:
        """Return `text` as HTML, with the original markup for its inline codes."""
        if text == self.text:
            return self.raw_html
        return "".join(
            html.escape(part, quote=False) if isinstance(part, str) else self.html_by_code[part]
            for part in split_inline_codes(text)
        )


class HtmlFragment:
    """An HTML fragment, split at block tags.

    Attributes:
        segments: The translatable texts, with inline code tags.

    Raises:
        InputError: A translatable text has an overlong numeric character reference.
    """

    def __init__(self, fragment: str) -> None:
        self._parts: list[str | _InlineRun] = []
        tokens, unterminated_markup = tokenize_html(fragment)
        for is_boundary, units in groupby(_iterate_units(tokens), lambda unit: unit.unit_type == "boundary"):
            if is_boundary:
                self._parts.append("".join(unit.raw_html for unit in units))
            else:
                run = _InlineRun(list(units))
                self._parts.append(run if CODE.sub("", run.text).strip() else run.raw_html)
        self._parts.append(unterminated_markup)
        self.segments = [part.text for part in self._parts if isinstance(part, _InlineRun)]

    def render(self, texts: Iterable[str]) -> str:
        """Return the fragment with `texts` in place of `segments`."""
        text_iterator = iter(texts)
        return "".join(part if isinstance(part, str) else part.render_html(next(text_iterator)) for part in self._parts)
