"""Parsers for `.po` and `.mo` files. The `.po` parser accepts the syntax that `msgfmt` accepts, and loses no byte."""

import codecs
import re
import struct
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress

from ...errors import InputError
from .entry import CHARACTERS_BY_ESCAPE, COMMENT, WHITESPACE, Entry, EntryPart
from .parsed_catalog import Catalog, find_charset

_SEPARATOR = r"(?:[ \t\r\n\f\v]|#~(?!\|))"  # `#~` marks the rest of its line as obsolete
_STRING_PATTERN = re.compile(r'"((?:[^"\\\n]++|\\.)*+)"')
_TOKEN_PATTERN = re.compile(
    rf"(?P<whitespace>(?:[ \t\r\f\v]|#~(?!\|))++\n?|\n)|(?P<comment>#[^\n]*)\n?"
    rf"|(?P<keyword>[a-z_]+)(?:{_SEPARATOR}*+\[{_SEPARATOR}*+(?P<index>[0-9]{{1,9}}){_SEPARATOR}*+\])?"
    rf"(?P<strings>(?:{_SEPARATOR}*+{_STRING_PATTERN.pattern})++)"
)
_ESCAPE_PATTERN = re.compile(r"\\(?:(?P<octal>[0-7]{1,3})|x(?P<hex>[0-9a-fA-F]+)|(?P<character>.))")
_SURROGATE_PATTERN = re.compile("[\udc80-\udcff]")
_SURROGATE_OFFSET = 0xDC00  # of the error handler `surrogateescape`
_MO_BYTE_ORDERS = {b"\xde\x12\x04\x95": "<", b"\x95\x04\x12\xde": ">"}


def has_undecodable_bytes(text: str) -> bool:
    """Return whether `text` has bytes that are invalid in its catalog's charset. gettext allows them as escapes."""
    return not text.isascii() and _SURROGATE_PATTERN.search(text) is not None


def _decode_escape(match: re.Match[str]) -> str:
    """Return the character for an escape sequence, or the surrogate for a non-ASCII byte."""
    if character := match["character"]:
        if character not in CHARACTERS_BY_ESCAPE:
            raise ValueError(f"invalid escape sequence {match[0]}")
        return CHARACTERS_BY_ESCAPE[character]
    byte = (int(match["octal"], 8) if match["octal"] else int(match["hex"][-2:], 16)) % 256
    return chr(byte if byte < 128 else _SURROGATE_OFFSET + byte)


def _decode_strings(strings: str, encoding: str) -> str:
    """Return the concatenated value of quoted `strings`. As in C, a NUL character terminates each."""
    value = "".join(
        _ESCAPE_PATTERN.sub(_decode_escape, string).partition("\0")[0] for string in _STRING_PATTERN.findall(strings)
    )
    if has_undecodable_bytes(value):
        return value.encode(encoding, "surrogateescape").decode(encoding, "surrogateescape")
    return value


def _list_next_labels(labels: list[str]) -> list[str]:
    """Return the keywords, with their plural index, that may follow `labels` in the same entry."""
    if not labels:
        return ["msgid", "msgctxt", "domain"]
    if labels[-1].startswith("msgstr["):
        return [f"msgstr[{len(labels) - labels.index('msgid_plural') - 1}]"]
    successors = {"msgctxt": ["msgid"], "msgid": ["msgstr", "msgid_plural"], "msgid_plural": ["msgstr[0]"]}
    return successors.get(labels[-1], [])


def _is_complete(labels: list[str]) -> bool:
    return bool(labels) and labels[-1].startswith(("msgstr", "domain"))


class _PoParser:
    """Splits the decoded `text` of the file `name` into entries."""

    def __init__(self, text: str, name: str, encoding: str) -> None:
        self.text = text
        self.name = name
        self.encoding = encoding
        self.line_ending = next((match[0] for match in re.finditer(r"\r?\n", text)), "\r" if "\r" in text else "\n")
        self.line_number = 1

    def _create_error(self, cause: object) -> InputError:
        return InputError(f"{self.name}, line {self.line_number}: broken gettext syntax: {cause}")

    def _iterate_tokens(self) -> Iterator[tuple[re.Match[str], str]]:
        """Yield each token with its original text. Tokens are matched after removing each backslash-newline pair."""
        lines = (self.text.replace("\r", "\n") if self.line_ending == "\r" else self.text).split("\\\n")
        joined_text = "".join(lines)
        join_offsets: list[int] = []
        for line in lines[:-1]:
            join_offsets.append(len(line) + (join_offsets[-1] if join_offsets else 0))
        offset = original_offset = 0
        while offset < len(joined_text):
            match = _TOKEN_PATTERN.match(joined_text, offset)
            if match is None:
                raise self._create_error("expected a comment, or a keyword with a string that ends on its line")
            offset = match.end()
            original_end = offset + 2 * bisect_left(join_offsets, offset)
            original_text = self.text[original_offset : original_end if offset < len(joined_text) else None]
            yield match, original_text
            original_offset = original_end
            self.line_number += original_text.count(self.line_ending[-1])

    def _read_field(self, match: re.Match[str], text: str) -> EntryPart:
        if has_undecodable_bytes(text):
            raise InputError(
                f"{self.name}, line {self.line_number}: not in its header's charset; save it as UTF-8, and say so there"
            )
        try:
            return EntryPart(match["keyword"], text, _decode_strings(match["strings"], self.encoding))
        except ValueError as error:
            raise self._create_error(error) from None

    def iterate_entries(self) -> Iterator[Entry]:
        """Yield the entries. Each ends with the line of its last string; blank lines belong to the next one."""
        entry = Entry([], self.name, 0, self.line_ending)
        labels: list[str] = []
        whitespace_parts: list[EntryPart] = []
        for match, text in self._iterate_tokens():
            if match["whitespace"]:
                is_line_end = not whitespace_parts and match[0].endswith("\n")
                if is_line_end and entry.parts and entry.parts[-1].keyword not in (WHITESPACE, COMMENT):
                    entry.parts.append(EntryPart(WHITESPACE, text))
                else:
                    whitespace_parts.append(EntryPart(WHITESPACE, text))
                continue
            label = match["keyword"] if match["index"] is None else f"{match['keyword']}[{int(match['index'])}]"
            if _is_complete(labels) and label not in _list_next_labels(labels):
                yield entry
                entry, labels = Entry([], self.name, 0, self.line_ending), []
            if (label or labels) and label not in _list_next_labels(labels):
                raise self._create_error(f"expected {_list_next_labels(labels)[0]}, not {label or 'a comment'}")
            entry.line_number = entry.line_number or self.line_number
            entry.parts += whitespace_parts
            if label is None:
                entry.parts.append(EntryPart(COMMENT, text, match["comment"].removesuffix("\r")))
            else:
                indentation = whitespace_parts[-1].text if whitespace_parts else ""
                entry.is_obsolete |= not labels and "#~" in indentation and not indentation.endswith(("\n", "\r"))
                entry.parts.append(self._read_field(match, text))
                labels.append(label)
            whitespace_parts = []
        if labels and not _is_complete(labels):
            self.line_number = entry.line_number
            raise self._create_error(f"the file ends before the entry's {_list_next_labels(labels)[0]}")
        if labels:
            yield entry
            entry = Entry([], self.name, self.line_number, self.line_ending)
        entry.parts += whitespace_parts
        yield entry


def _get_encoding(header: str, name: str) -> str:
    """Return the Python codec for the charset in `header`: UTF-8 if it declares none, or ASCII."""
    charset = find_charset(header)
    if charset in (None, "", "CHARSET"):
        return "utf-8"
    with suppress(LookupError, ValueError):
        if b"msgid".decode(charset) == "msgid":
            encoding = codecs.lookup(charset).name
            return "utf-8" if encoding == "ascii" else encoding
    raise InputError(f"{name}: its charset {charset} is not supported; convert it with msgconv --to-code=UTF-8")


def parse_catalog(content: bytes, name: str) -> Catalog:
    """Parse a `.po` or `.pot` file. A byte order mark, which `msgfmt` rejects, is dropped.

    Args:
        content: The file's bytes.
        name: The file's name in error messages.

    Returns:
        The catalog. If it is not edited, `serialize` returns `content`.
    """
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{name}, line 1: is UTF-16, which gettext does not read; save it as UTF-8")
    content = content.removeprefix(codecs.BOM_UTF8)
    header = ""
    with suppress(InputError):  # the second pass reports the error
        entries = _PoParser(content.decode("latin-1"), name, "latin-1").iterate_entries()
        header = next((entry.translations[0] for entry in entries if entry.is_header), "")
    encoding = _get_encoding(header, name)
    parser = _PoParser(content.decode(encoding, "surrogateescape"), name, encoding)
    return Catalog(list(parser.iterate_entries()), encoding, parser.line_ending)


def _read_mo_strings(content: bytes) -> list[tuple[bytes, bytes]]:
    """Return the (original, translation) pairs of a `.mo` file, without its system-dependent strings."""
    byte_order = _MO_BYTE_ORDERS[content[:4]]
    count, original_table, translation_table = struct.unpack_from(f"{byte_order}3I", content, 8)

    def read_string(table_offset: int, index: int) -> bytes:
        length, offset = struct.unpack_from(f"{byte_order}2I", content, table_offset + 8 * index)
        return bytes(struct.unpack_from(f"{length}s", content, offset)[0])

    return [(read_string(original_table, index), read_string(translation_table, index)) for index in range(count)]


def parse_compiled_catalog(content: bytes, name: str) -> Catalog:
    """Parse the bytes `content` of the `.mo` file `name`. Its entries have values but no text."""
    try:
        strings = _read_mo_strings(content)
    except (KeyError, struct.error):
        raise InputError(f"{name}: broken gettext syntax: not a complete .mo file") from None
    encoding = _get_encoding(dict(strings).get(b"", b"").decode("latin-1"), name)
    entries: list[Entry] = []
    for original, translation in strings:
        msgctxt, separator, msgids = original.decode(encoding, "surrogateescape").rpartition("\x04")
        fields = [("msgctxt", msgctxt)] if separator else []
        fields += zip(("msgid", "msgid_plural"), msgids.split("\0"), strict=False)
        fields += [("msgstr", value) for value in translation.decode(encoding, "surrogateescape").split("\0")]
        entry_number = len(entries) + (strings[0][0] != b"")
        entries.append(Entry([EntryPart(keyword, "", value) for keyword, value in fields], name, entry_number))
    return Catalog(entries, encoding)
