"""One entry of a gettext catalog. It stores its original text in parts, so that an edit changes nothing else."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

WHITESPACE = ""
COMMENT = "#"
CHARACTERS_BY_ESCAPE = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True))
_ESCAPE_TABLE = {code: f"\\{code:03o}" for code in [*range(32), 127]} | {
    ord(character): f"\\{escape}" for escape, character in CHARACTERS_BY_ESCAPE.items()
}
_MAX_STRING_WIDTH = 77
_FLAG_PREFIXES = ("#,", "#!")
_STICKY_FLAG_PREFIX = "#="  # a flag line for gettext 0.26 and later; a translator comment before
_NUMERIC_ESCAPE_PATTERN = re.compile(r"\\[0-7x]")


class EntryPart(NamedTuple):
    """Whitespace, a comment line, or a keyword with its strings.

    Attributes:
        keyword: `WHITESPACE`, `COMMENT`, or a keyword without its index, such as `msgstr`.
        text: The original text. That of a comment includes its line ending.
        value: The decoded string, or the comment without its line ending.
    """

    keyword: str
    text: str
    value: str = ""


def create_field(keyword: str, value: str, line_ending: str, plural_index: int | None = None) -> EntryPart:
    """Return the part for `keyword`, with `value` escaped and wrapped after line breaks and spaces."""
    label = keyword if plural_index is None else f"{keyword}[{plural_index}]"
    lines = [line.translate(_ESCAPE_TABLE) for line in re.findall(r"[^\n]*\n|[^\n]+", value)] or [""]
    if len(lines) > 1 or len(label) + len(lines[0]) >= _MAX_STRING_WIDTH:
        wrapper = textwrap.TextWrapper(
            _MAX_STRING_WIDTH, drop_whitespace=False, break_long_words=False, break_on_hyphens=False
        )
        lines = ["", *(wrapped_line for line in lines for wrapped_line in wrapper.wrap(line))]
    return EntryPart(keyword, f"{label} " + line_ending.join(f'"{line}"' for line in lines), value)


def _split_flags(comment: str) -> list[str]:
    return comment[2:].replace(",", " ").split()


def _is_translator_comment(part: EntryPart) -> bool:
    return part.keyword == COMMENT and not part.value.startswith(("#.", "#:", "#|", "#~", "#=", *_FLAG_PREFIXES))


@dataclass(eq=False, slots=True)
class Entry:
    """A message with the comments before it. A `domain` line, or the text after the last message, has no `msgid`.

    Attributes:
        file_name: The file that `line_number` refers to.
        line_ending: The line ending of new parts.
    """

    parts: list[EntryPart]
    file_name: str = ""
    line_number: int = 0
    line_ending: str = "\n"
    is_obsolete: bool = False

    def _get_value(self, keyword: str) -> str | None:
        return next((part.value for part in self.parts if part.keyword == keyword), None)

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts)

    @property
    def msgctxt(self) -> str | None:
        return self._get_value("msgctxt")

    @property
    def msgid(self) -> str | None:
        return self._get_value("msgid")

    @property
    def msgid_plural(self) -> str | None:
        return self._get_value("msgid_plural")

    @property
    def key(self) -> tuple[str | None, str | None]:
        return self.msgctxt, self.msgid

    @property
    def is_header(self) -> bool:
        return self.key == (None, "") and not self.is_obsolete

    @property
    def translations(self) -> list[str]:
        """The `msgstr` of each plural form."""
        return [part.value for part in self.parts if part.keyword == "msgstr"]

    @property
    def translator_comments(self) -> list[str]:
        """The translator comments, each with its `#`."""
        return [part.value for part in self.parts if _is_translator_comment(part)]

    @property
    def flags(self) -> list[str]:
        """The flags of all flag lines."""
        indices = self._find_comments(*_FLAG_PREFIXES, _STICKY_FLAG_PREFIX)
        return [flag for index in indices for flag in _split_flags(self.parts[index].value)]

    @property
    def is_fuzzy(self) -> bool:
        """Whether the last flag line has `fuzzy`. msgfmt 0.21 ignores the earlier ones."""
        indices = self._find_comments(*_FLAG_PREFIXES)
        return bool(indices) and "fuzzy" in _split_flags(self.parts[indices[-1]].value)

    def _find_comments(self, *prefixes: str) -> list[int]:
        return [
            index
            for index, part in enumerate(self.parts)
            if part.keyword == COMMENT and part.value.startswith(prefixes)
        ]

    def _create_comment(self, comment: str) -> EntryPart:
        separator = " " if comment.endswith("\\") else ""  # a backslash would continue the comment on the next line
        return EntryPart(COMMENT, comment + separator + self.line_ending, comment + separator)

    def mark_fuzzy(self) -> None:
        """Add `fuzzy` to the last flag line, or in a new line before the previous `msgid` and the keywords."""
        if self.is_fuzzy:
            return
        if indices := self._find_comments(*_FLAG_PREFIXES):
            other_flags = self.parts[indices[-1]].value[2:].strip()
            self.parts[indices[-1]] = self._create_comment(f"#, fuzzy, {other_flags}" if other_flags else "#, fuzzy")
            return
        field_index = next(index for index, part in enumerate(self.parts) if part.keyword.startswith("msg"))
        self.parts.insert(min([field_index, *self._find_comments("#|")]), self._create_comment("#, fuzzy"))

    def replace_comments(self, prefix: str, texts: Sequence[str]) -> None:
        """Replace the translator comments that start with `prefix` by one for each of `texts`, after the others."""
        self.parts = [
            part for part in self.parts if not (_is_translator_comment(part) and part.value.startswith(prefix))
        ]
        insertion_index = next(
            index
            for index, part in enumerate(self.parts)
            if part.keyword != WHITESPACE and not _is_translator_comment(part)
        )
        self.parts[insertion_index:insertion_index] = [self._create_comment(prefix + text) for text in texts]

    def set_translations(self, translations: Sequence[str]) -> None:
        """Set the `msgstr` of each plural form. A form whose value is unchanged keeps its text."""
        indices = [index for index, part in enumerate(self.parts) if part.keyword == "msgstr"]
        new_parts = []
        for form_index, value in enumerate(translations):
            if form_index < len(indices) and self.parts[indices[form_index]].value == value:
                field = self.parts[indices[form_index]]
            else:
                field = create_field("msgstr", value, self.line_ending, self._get_plural_index(form_index))
            new_parts += [EntryPart(WHITESPACE, self.line_ending), field]
        self.parts[indices[0] : indices[-1] + 1] = new_parts[1:]

    def _get_plural_index(self, form_index: int) -> int | None:
        return None if self.msgid_plural is None else form_index

    def restore_obsolete(self) -> None:
        """Remove the `#~` markers, so that the entry is active."""
        self.parts = [
            part._replace(
                text=re.sub(
                    r"(?<![^\r\n])([ \t]*)#~ ?", r"\1", part.text.replace("#~|", "#|", part.keyword == COMMENT)
                ),
                value=part.value.replace("#~|", "#|", part.keyword == COMMENT),
            )
            for part in self.parts
        ]
        self.is_obsolete = False

    def set_line_ending(self, line_ending: str) -> None:
        """Convert the entry's text to `line_ending`."""
        self.parts = [part._replace(text=part.text.replace(self.line_ending, line_ending)) for part in self.parts]
        self.line_ending = line_ending

    def remove_byte_escapes(self) -> None:
        """Write non-ASCII characters literally. An escape such as `\\366` is valid only in the original charset."""
        line_ending = self.line_ending + ("#~ " if self.is_obsolete else "")
        form_index = -1
        for index, part in enumerate(self.parts):
            form_index += part.keyword == "msgstr"
            if (
                part.keyword.startswith("msg")
                and not part.value.isascii()
                and _NUMERIC_ESCAPE_PATTERN.search(part.text)
            ):
                plural_index = self._get_plural_index(form_index) if part.keyword == "msgstr" else None
                self.parts[index] = create_field(part.keyword, part.value, line_ending, plural_index)
