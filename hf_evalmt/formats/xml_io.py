"""XML parsing without network access, DTDs or external entities, and the characters that XML can store."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO

from lxml import etree

from ..atomic_io import FilePath
from ..errors import InputError
from .plain_text import open_input

SAFE_PARSER_OPTIONS = {"resolve_entities": "internal", "no_network": True, "load_dtd": False}
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_INVALID_CHARACTER_PATTERN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@contextmanager
def open_xml(path: FilePath) -> Iterator[IO[bytes]]:
    """Open `path` as a binary stream, and convert an XML syntax error in the block to `InputError`."""
    with open_input(path) as stream:
        try:
            yield stream
        except etree.XMLSyntaxError as error:
            cause = "".join(error.msg.splitlines())
            raise InputError(f"{path}, line {max(1, error.lineno or 0)}: broken XML: {cause}") from None


def get_local_name(element: etree.Element) -> str:
    """Return the tag without its namespace; empty for a comment or a processing instruction."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def get_inherited_attribute(element: etree.Element, name: str) -> str | None:
    """Return the attribute `name` of `element` or of the nearest ancestor that has it."""
    return next((value for node in (element, *element.iterancestors()) if (value := node.get(name))), None)


def create_element(relative: etree.Element, name: str, attributes: Mapping[str, str] | None = None) -> etree.Element:
    """Return a detached element with the local name `name`, in the namespace of `relative`."""
    return relative.makeelement(etree.QName(etree.QName(relative).namespace, name), attributes)


def insert_element(parent: etree.Element, index: int, *elements: etree.Element) -> None:
    """Insert `elements` before the child `index` of `parent`, which has no mixed content, with its indentation."""
    indentation = parent.text if parent.text and parent.text.isspace() else None
    for element in elements:
        element.tail = indentation
    if elements and index == len(parent) > 0:  # the last tail indents the parent's end tag
        elements[-1].tail, parent[-1].tail = parent[-1].tail, indentation
    parent[index:index] = elements


def remove_element(element: etree.Element) -> None:
    """Remove `element` with its indentation; the inverse of `insert_element`."""
    previous = element.getprevious()
    if previous is not None and not (previous.tail or "").strip():
        previous.tail = element.tail
    element.getparent().remove(element)


def replace_invalid_characters(text: str, warnings: list[str]) -> str:
    """Return `text` with U+FFFD for each character that XML forbids, and report any replacement in `warnings`."""
    valid_text, replacement_count = _INVALID_CHARACTER_PATTERN.subn("\ufffd", text)
    if replacement_count:
        warnings.append("has a control character that XML cannot hold")
    return valid_text
