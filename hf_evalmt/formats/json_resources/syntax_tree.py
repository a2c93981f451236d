"""A lossless JSON syntax tree: rendering it gives the parsed text, with its whitespace, escapes and number formats."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...errors import InputError

MAX_DEPTH = 100
_TOKEN_PATTERN = re.compile(r'(?P<whitespace>\s*)(?P<token>"(?:[^"\\]++|\\.)*+"|[][{}:,]|[^][{}:,\s]+)')


@dataclass(slots=True)
class Scalar:
    """A string, number, boolean or null, as it is spelled in the file."""

    raw_text: str
    line_number: int

    def get_string(self) -> str | None:
        """Return the decoded value, or None if it is not a string."""
        return json.loads(self.raw_text) if self.raw_text.startswith('"') else None


@dataclass(slots=True)
class Member:
    """An object's property or an array's element, whose `key` is its index.

    Attributes:
        raw_key: The key as spelled in the file, with its colon and whitespace. Empty for an array's element.
    """

    key: str
    raw_key: str
    value: "Node"
    leading_whitespace: str = ""
    trailing_whitespace: str = ""


@dataclass(slots=True)
class Container:
    """An object or an array. `members` includes every duplicate of a key."""

    is_object: bool
    line_number: int
    members: list[Member] = field(default_factory=list)
    closing_whitespace: str = ""

    def index_members(self) -> dict[str, Member]:
        """Return the members by key. The last duplicate wins, as in JavaScript and Dart."""
        return {member.key: member for member in self.members}


type Node = Scalar | Container


class Layout(NamedTuple):
    """A file's line ending and indentation unit. Both are empty if its members are on one line."""

    line_ending: str
    indentation: str


def detect_layout(root: Container) -> Layout:
    """Return the layout of the file whose top level is `root`."""
    whitespace = root.members[0].leading_whitespace if root.members else ""
    match = re.search(r"(\r?\n)([ \t]*)\Z", whitespace)
    return Layout(match[1], match[2]) if match else Layout("", "")


class _Parser:
    """A recursive descent parser for text that is known to be valid JSON."""

    def __init__(self, text: str, file_name: str) -> None:
        self._tokens = _TOKEN_PATTERN.finditer(text)
        self._file_name = file_name
        self._line_number = 1

    def read_token(self) -> tuple[str, str]:
        """Return the whitespace before the next token, and the token."""
        whitespace, token = next(self._tokens).groups()
        self._line_number += whitespace.count("\n")
        return whitespace, token

    def parse_value(self, first_token: str, depth: int) -> Node:
        if first_token not in ("{", "["):
            return Scalar(first_token, self._line_number)
        if depth == MAX_DEPTH:
            raise InputError(f"{self._file_name}, line {self._line_number}: nested more than {MAX_DEPTH} levels deep")
        container = Container(first_token == "{", self._line_number)
        whitespace, token = self.read_token()
        while token not in ("}", "]"):
            key, raw_key = str(len(container.members)), ""
            if container.is_object:
                key, raw_key = json.loads(token), token + "".join(self.read_token())
                whitespace_after_colon, token = self.read_token()
                raw_key += whitespace_after_colon
            member = Member(key, raw_key, self.parse_value(token, depth + 1), whitespace)
            container.members.append(member)
            whitespace, token = self.read_token()
            if token == ",":
                member.trailing_whitespace = whitespace
                whitespace, token = self.read_token()
        container.closing_whitespace = whitespace
        return container


def load_json(text: str, file_name: str) -> Any:
    """Return the value of the JSON `text`, or raise `InputError`."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{file_name}, line {error.lineno}, column {error.colno}: broken JSON ({error.msg})") from None
    except RecursionError:
        raise InputError(f"{file_name}: nested more than {MAX_DEPTH} levels deep") from None
    except ValueError as error:  # an integer with thousands of digits
        raise InputError(f"{file_name}: broken JSON ({error})") from None


def parse_json(text: str, file_name: str) -> Node:
    """Return the syntax tree of `text`, without the whitespace around it, or raise `InputError`."""
    load_json(text, file_name)
    parser = _Parser(text, file_name)
    _, first_token = parser.read_token()
    return parser.parse_value(first_token, depth=0)


def render_json(node: Node) -> str:
    """Return the text of `node`."""
    if isinstance(node, Scalar):
        return node.raw_text
    members = ",".join(
        member.leading_whitespace + member.raw_key + render_json(member.value) + member.trailing_whitespace
        for member in node.members
    )
    left_bracket, right_bracket = "{}" if node.is_object else "[]"
    return left_bracket + members + node.closing_whitespace + right_bracket
