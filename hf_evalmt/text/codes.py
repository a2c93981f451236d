"""Inline codes of a file format, serialized as numbered tags in a segment's text.

A format replaces each of its inline elements with a tag such as `<x1/>` or `<g2>`, and parses the tags in a result.
A segment is therefore a plain string everywhere: in a model's input, in a corpus and in the report.
"""

import re
from enum import Enum
from typing import NamedTuple


class InlineCodeType(Enum):
    """The type of an inline code. Each value is the template of its tag."""

    VALUE = "<x{}/>"  # acts as a word, such as a variable or locked text
    BREAK = "<br{}/>"  # separates words, and stays between the same lines
    OPEN = "<g{}>"  # encloses words if a CLOSE has the same number; otherwise it only marks an offset
    CLOSE = "</g{}>"


class InlineCode(NamedTuple):
    """An inline code; `str()` returns its tag. It has the same `number` in a source and in its target."""

    code_type: InlineCodeType
    number: int

    def __str__(self) -> str:
        return self.code_type.value.format(self.number)


CODE = re.compile("|".join(code_type.value.format(r"(?:0|[1-9][0-9]{0,8})") for code_type in InlineCodeType))


def split_inline_codes(text: str) -> list[str | InlineCode]:
    """Return alternating strings and inline codes. The list starts and ends with a string, which may be empty."""
    parts: list[str | InlineCode] = []
    cursor = 0
    for match in CODE.finditer(text):
        digits = match[0].strip("</>xbrg")
        code_type = InlineCodeType(match[0].replace(digits, "{}"))
        parts += [text[cursor : match.start()], InlineCode(code_type, int(digits))]
        cursor = match.end()
    return [*parts, text[cursor:]]
