"""Loads the word lists of `languages.yaml` on first use, and normalizes text for matching against them."""

import re
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from ....languages import get_base_language

LANGUAGE_CACHE_SIZE = 64  # language tags can come from requests, so their caches are bounded
_MAX_WILDCARD_LENGTH = 40
# One character for one, so that offsets do not change. Romanian is written with either diacritic, Turkish with one.
_CHARACTER_VARIANTS = str.maketrans("’‘şţŞŢİ\u00a0\u2009\u202f", "''șțșți   ")


def normalize_text(text: str) -> str:
    """Return `text` in lower case, with one form of each apostrophe and space. Offsets do not change."""
    return (text if text.isascii() else text.translate(_CHARACTER_VARIANTS)).lower()


def split_entries(entries: str) -> list[str]:
    """Return the normalized entries of a comma-separated list."""
    return [entry.strip() for entry in normalize_text(entries).split(",") if entry.strip()]


@cache
def load_table(file_name: str) -> dict[str, Any]:
    """Parse a YAML file of this package."""
    import yaml

    return yaml.load(files(__package__).joinpath(file_name).read_bytes(), yaml.CSafeLoader)


class LanguageData:
    """The word lists of one language. They are empty if the language is unknown or has no table.

    Attributes:
        tag: The language tag, or None.
        code: The base language, or None.
        table: The language's entry in `languages.yaml`.
        has_spaces: Whether entries match only whole words.
    """

    def __init__(self, tag: str | None) -> None:
        self.code = get_base_language(tag)
        self.tag = tag if self.code else None
        self.table: dict[str, Any] = load_table("languages.yaml").get(self.code or "", {})
        self.has_spaces: bool = self.table.get("has_spaces", True)
        self._entries: dict[str, frozenset[str]] = {}
        self._patterns: dict[tuple[str, ...], re.Pattern[str]] = {}

    def get_entries(self, field: str) -> frozenset[str]:
        """Return the entries of the list `field`."""
        if field not in self._entries:
            self._entries[field] = frozenset(split_entries(self.table.get(field, "")))
        return self._entries[field]

    def get_pattern(self, *fields: str) -> re.Pattern[str]:
        """Return a pattern that matches the longest entry of the lists `fields` in normalized text."""
        if fields not in self._patterns:
            entries = sorted(set().union(*map(self.get_entries, fields)), key=lambda entry: (-len(entry), entry))
            pattern = "|".join(map(re.escape, entries)) or "(?!)"
            pattern = pattern.replace(r"\*", rf"\w{{0,{_MAX_WILDCARD_LENGTH}}}").replace(r"\#", r"\d+")
            if self.has_spaces:
                pattern = rf"(?<![^\W\d])(?:{pattern})(?![^\W\d])"
            self._patterns[fields] = re.compile(pattern)
        return self._patterns[fields]


@lru_cache(LANGUAGE_CACHE_SIZE)
def get_language_data(tag: str | None) -> LanguageData:
    """Return the word lists for the language `tag`, which may be invalid or None."""
    return LanguageData(tag)


@cache
def get_all_language_data() -> list[LanguageData]:
    """Return the word lists of each language that has a table."""
    return [get_language_data(code) for code in load_table("languages.yaml")]
