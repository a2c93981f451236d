"""Parses ICU `plural` and `select` messages: `{n, plural, one {# file} other {# files}}`."""

import re
from typing import NamedTuple

from ..words import CharSpan

_HEADER_PATTERN = re.compile(r"\{\s*[\w.$-]+\s*,\s*(?:plural|select|selectordinal)\s*,(?:\s*offset:\s*\d+)?")
_SELECTOR_PATTERN = re.compile(r"\s*=?[\w.-]+\s*(?=\{)")
_BRACE_PATTERN = re.compile("[{}]")


class IcuMessage(NamedTuple):
    """The offsets of an ICU message in a text."""

    start: int
    end: int
    branches: list[CharSpan]  # without their braces


def _match_braces(text: str) -> dict[int, int]:
    """Map the offset of each `{` that is closed to the offset of its `}`."""
    closing_offsets = {}
    stack = []
    for brace in _BRACE_PATTERN.finditer(text):
        if brace[0] == "{":
            stack.append(brace.start())
        elif stack:
            closing_offsets[stack.pop()] = brace.start()
    return closing_offsets


def find_icu_messages(text: str) -> list[IcuMessage]:
    """Return the outermost well-formed ICU messages in `text`."""
    if not _HEADER_PATTERN.search(text):
        return []
    closing_offsets = _match_braces(text)
    messages = []
    cursor = 0
    while header := _HEADER_PATTERN.search(text, cursor):
        cursor = header.end()
        closing_offset = closing_offsets.get(header.start())
        if closing_offset is None:
            continue
        branches = []
        while selector := _SELECTOR_PATTERN.match(text, cursor):
            branch_end = closing_offsets[selector.end()]
            branches.append((selector.end() + 1, branch_end))
            cursor = branch_end + 1
        if branches and not text[cursor:closing_offset].strip():
            messages.append(IcuMessage(header.start(), closing_offset + 1, branches))
    return messages
