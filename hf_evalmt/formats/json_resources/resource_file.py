"""One JSON resource file: its messages by key, its metadata and its language."""

import copy
import json
import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ...atomic_io import FilePath
from ...errors import InputError
from ...languages import Languages, standardize_language_tag
from ..document import describe_path
from ..plain_text import BYTE_ORDER_MARK, SURROGATE_PATTERN, read_text
from ..tables.language_columns import parse_language_code
from .syntax_tree import Container, Member, Scalar, parse_json, render_json

logger = logging.getLogger(__name__)

RESOURCE_SUFFIXES = (".json", ".arb")
LOCALE_KEY = "@@locale"
_LOCALE_ROOT_PATTERN = re.compile(r"_?(locales?|langs?|languages|i18n|l10n|translations?)", re.IGNORECASE)


class Message(NamedTuple):
    """A translatable string. `key` is the path to it, joined by dots as in i18next."""

    key: str
    text: str
    node: Scalar


def detect_path_language(path: FilePath, languages: Languages = (None, None)) -> str | None:
    """Return the language in a path such as `de.json`, `app.de.json`, `app_de_AT.arb` or `locales/de/app.json`."""
    resolved_path = Path(path).absolute()
    directory = resolved_path.parent
    if _LOCALE_ROOT_PATTERN.fullmatch(directory.parent.name) and (
        tag := parse_language_code(directory.name, languages)
    ):
        return tag
    stem = Path(resolved_path.name.removesuffix(".gz")).stem
    endings = (stem[match.end() :] for match in re.finditer(r"^|[._]", stem))
    # Three-letter codes are excluded, because many are ordinary words.
    tags = (parse_language_code(ending, languages) for ending in endings if re.match(r"[a-z]{2}([-_]|$)", ending))
    return next(filter(None, tags), None)


class ResourceFile:
    """A parsed resource file.

    Attributes:
        root: The top-level object. `render_text` reflects any change to it.
    """

    def __init__(self, path: FilePath) -> None:
        self.path = path
        self.name = describe_path(path)
        self.is_arb = str(path).lower().removesuffix(".gz").endswith(".arb")
        text = read_text(path)
        json_text = text.removeprefix(BYTE_ORDER_MARK)
        root = parse_json(json_text, self.name)
        if not isinstance(root, Container) or not root.is_object:
            raise InputError(f"{self.name}, line {root.line_number}: a resource file must be one JSON object")
        self.root = root
        self._prefix = text[: text.index("{")]
        self._suffix = text[text.rindex("}") + 1 :]
        self._escapes_non_ascii = json_text.isascii() and bool(re.search(r"\\u(?!00[0-7])[0-9a-fA-F]{4}", json_text))

    def create_empty_copy(self) -> "ResourceFile":
        """Return a file without members that has this file's byte order mark, escaping and final line ending."""
        empty_file = copy.copy(self)
        empty_file.root = Container(is_object=True, line_number=self.root.line_number)
        return empty_file

    def is_metadata(self, key: str, siblings: Mapping[str, Member]) -> bool:
        """Return whether `key` is never translated: an ARB attribute, `$schema`, or a message's description."""
        is_extension_message = "message" in siblings and "_locales" in Path(self.path).absolute().parts
        if is_extension_message or "defaultMessage" in siblings:  # the layouts of browser extensions and FormatJS
            return key not in ("message", "defaultMessage")
        is_attribute = key.startswith("@") and (self.is_arb or key.startswith("@@") or key[1:] in siblings)
        return is_attribute or key == "$schema"

    def _iterate_messages(self, container: Container, key_prefix: str, log_duplicates: bool) -> Iterator[Message]:
        members = container.index_members()
        for member in container.members:
            key, node = key_prefix + member.key, member.value
            if (last_member := members[member.key]) is not member:
                if log_duplicates:
                    logger.warning(
                        f"{self.name}, line {node.line_number}: the key {key!r} is repeated on line "
                        f"{last_member.value.line_number}, so this value is ignored"
                    )
            elif self.is_metadata(member.key, members):
                continue
            elif isinstance(node, Container):
                yield from self._iterate_messages(node, f"{key}.", log_duplicates)
            elif (text := node.get_string()) is not None:
                if SURROGATE_PATTERN.search(key + text):
                    raise InputError(f"{self.name}, line {node.line_number}: {key!a} has an unpaired surrogate")
                yield Message(key, text, node)

    def list_messages(self, log_duplicates: bool = False) -> list[Message]:
        """Return the translatable strings in file order, without the values that a duplicate key overrides."""
        return list(self._iterate_messages(self.root, "", log_duplicates))

    def get_locale_node(self) -> Scalar | None:
        """Return the value of `@@locale`, if the file has that attribute."""
        nodes = [member.value for member in self.root.members if member.key == LOCALE_KEY]
        return nodes[-1] if nodes and isinstance(nodes[-1], Scalar) else None

    def detect_language(self, languages: Languages) -> str | None:
        """Return the language in `@@locale`, or else in the file's path."""
        locale_node = self.get_locale_node()
        locale = standardize_language_tag(locale_node.get_string()) if locale_node else None
        return locale or detect_path_language(self.path, languages)

    def encode_string(self, text: str) -> str:
        """Return `text` as a JSON string, with non-ASCII characters escaped only if the file escapes all of them."""
        return json.dumps(text, ensure_ascii=self._escapes_non_ascii)

    def render_text(self) -> str:
        """Return the file's text."""
        return self._prefix + render_json(self.root) + self._suffix
