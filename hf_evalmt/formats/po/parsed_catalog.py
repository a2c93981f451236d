"""A gettext catalog: its entries, its header fields and its serialization."""

import re
from dataclasses import dataclass

from .entry import WHITESPACE, Entry, EntryPart, create_field

_CHARSET_PATTERN = re.compile(r"charset=([^\s;]*)")


def find_charset(header: str) -> str | None:
    """Return the first charset in `header`, which is the one that gettext uses."""
    match = _CHARSET_PATTERN.search(header)
    return match[1] if match else None


def _compile_field_pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf"^{re.escape(name)}:(.*)\n?", re.MULTILINE | re.IGNORECASE)


@dataclass
class Catalog:
    """The entries of a file, in order. The last entry of a `.po` file holds the text after its last message.

    Attributes:
        encoding: The Python codec for the charset that the header declares.
    """

    entries: list[Entry]
    encoding: str
    line_ending: str = "\n"

    @property
    def header_entry(self) -> Entry | None:
        return next((entry for entry in self.entries if entry.is_header), None)

    @property
    def header(self) -> str:
        entry = self.header_entry
        return entry.translations[0] if entry else ""

    def get_header_field(self, name: str) -> str | None:
        """Return the value of the first header field `name`, or None if there is none."""
        match = _compile_field_pattern(name).search(self.header)
        return match[1].strip() if match else None

    def set_header_field(self, name: str, value: str | None) -> None:
        """Replace or append the header field `name`, or remove it if `value` is None. All other lines are kept."""
        line = "" if value is None else f"{name}: {value}\n"
        header, replacement_count = _compile_field_pattern(name).subn(lambda _: line, self.header, count=1)
        if not replacement_count:
            header += ("\n" if header and not header.endswith("\n") else "") + line
        self._set_header(header)

    def _set_header(self, header: str) -> None:
        entry = self.header_entry
        if entry is None:
            line_break = EntryPart(WHITESPACE, self.line_ending)
            msgid, msgstr = (create_field(keyword, "", self.line_ending) for keyword in ("msgid", "msgstr"))
            entry = Entry([msgid, line_break, msgstr, line_break, line_break], line_ending=self.line_ending)
            self.entries.insert(0, entry)
        entry.set_translations([header])

    def declare_charset(self) -> None:
        """Declare UTF-8 if the header has no charset, or if the entries have a character that its charset lacks."""
        charset = find_charset(self.header)
        try:
            "".join(entry.text for entry in self.entries).encode(charset or "", "surrogateescape")
        except (LookupError, UnicodeError):
            if self.encoding != "utf-8":
                for entry in self.entries:
                    entry.remove_byte_escapes()
            self.encoding = "utf-8"
            if charset is None:
                self.set_header_field("Content-Type", "text/plain; charset=UTF-8")
            else:
                self._set_header(_CHARSET_PATTERN.sub("charset=UTF-8", self.header, count=1))

    def serialize(self) -> bytes:
        """Return the content of the `.po` file."""
        return "".join(entry.text for entry in self.entries).encode(self.encoding, "surrogateescape")
