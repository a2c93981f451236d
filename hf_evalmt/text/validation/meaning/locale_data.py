"""Reads a language's number separators, scale words, unit names and month names from CLDR, on first use."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from ....languages import standardize_language_tag
from .language_data import LANGUAGE_CACHE_SIZE, LanguageData, load_table, normalize_text, split_entries

if TYPE_CHECKING:
    from babel import Locale

SCALE_EXPONENTS = (3, 4, 6, 8, 9, 12)
_PLURAL_SAMPLES = (1, 2, 5)  # these select the plural forms of most languages
_MAX_NAME_LENGTH = 32
_MIN_INFLECTED_LENGTH = 5  # a shorter name must match exactly
_MAX_SUFFIX_LENGTH = 2
_NUMERAL_PATTERN = re.compile(r"\d+")


class Separators(NamedTuple):
    decimal: str
    group: str


def load_locale(tag: str | None) -> "Locale | None":
    """Return the CLDR locale for `tag`, or for its base language, or None."""
    from babel import Locale, UnknownLocaleError

    standard_tag = standardize_language_tag(tag)
    for candidate in [standard_tag, standard_tag.split("-")[0]] if standard_tag else []:
        try:
            return Locale.parse(candidate, sep="-")
        except (UnknownLocaleError, ValueError):
            continue
    return None


class LocaleData:
    """The CLDR data of one language, with the additions of its table. It is empty for a language that CLDR lacks."""

    def __init__(self, language: LanguageData) -> None:
        self._language = language
        self._locale = load_locale(language.tag)

    @cached_property
    def separators(self) -> Separators | None:
        if self._locale is None:
            return None
        symbols = self._locale.number_symbols["latn"]
        return Separators(symbols["decimal"], symbols["group"])

    @cached_property
    def uses_24_hour_clock(self) -> bool:
        return self._locale is not None and "H" in self._locale.time_formats["short"].pattern

    @cached_property
    def months_by_name(self) -> dict[str, int]:
        if self._locale is None:
            return {}
        return {
            normalize_text(name).rstrip("."): month
            for context in ("format", "stand-alone")
            for width in ("wide", "abbreviated")
            for month, name in self._locale.months[context][width].items()
        }

    @cached_property
    def exponents_by_scale_word(self) -> dict[str, int]:
        """The power of ten of each word such as `million`."""
        from babel.numbers import format_compact_decimal

        exponents = {}
        for exponent in SCALE_EXPONENTS if self._locale else ():
            for format_type in ("short", "long"):
                for count in _PLURAL_SAMPLES:
                    text = format_compact_decimal(count * 10**exponent, format_type=format_type, locale=self._locale)
                    if _NUMERAL_PATTERN.findall(text) == [str(count)]:
                        exponents[self._extract_name(text)] = exponent
        for exponent, words in self._language.table.get("scale_words", {}).items():
            exponents |= dict.fromkeys(split_entries(words), exponent)
        return exponents

    @cached_property
    def units_by_name(self) -> dict[str, set[str]]:
        """The identifiers of the units and currencies that each name or symbol can denote."""
        from babel.numbers import get_currency_name
        from babel.units import format_unit

        table = load_table("units.yaml")
        units = defaultdict(set)
        for unit in table["units"]:
            units[self._extract_name(format_unit("0", unit, "short", locale="en"))].add(unit)
            for count in _PLURAL_SAMPLES if self._locale else ():
                for length in ("short", "long"):
                    text = format_unit(count, unit, length, format="0", locale=self._locale)
                    units[self._extract_name(text)].add(unit)
        for currency, symbol in table["currencies"].items():
            names = [currency, symbol or currency]
            if self._locale:
                names += [get_currency_name(currency, count, self._locale) for count in _PLURAL_SAMPLES]
            for name in names:
                units[normalize_text(name)].add(currency)
        for unit, extra_names in self._language.table.get("unit_names", {}).items():
            for name in split_entries(extra_names):
                units[name].add(unit)
        return {name: unit_ids for name, unit_ids in units.items() if name not in table["ambiguous_symbols"]}

    @staticmethod
    def _extract_name(formatted_quantity: str) -> str:
        return normalize_text(_NUMERAL_PATTERN.sub("", formatted_quantity)).strip().rstrip(".")

    def match_name[T](self, values_by_name: Mapping[str, T], text: str, start: int) -> tuple[T, int] | None:
        """Return the value of the longest name at `start` in the normalized `text`, and the end of its last word."""
        window = text[start : start + _MAX_NAME_LENGTH].replace("-", " ")
        for length in range(len(window), 0, -1):
            name = window[:length]
            if name not in values_by_name:
                continue
            end = start + length
            if name[-1].isalpha() and (self._language.has_spaces or name.isascii()):
                limit = min(len(text), end + _MAX_SUFFIX_LENGTH * (length >= _MIN_INFLECTED_LENGTH))
                while end < limit and text[end].isalpha():
                    end += 1
                if text[end : end + 1].isalnum() and (self._language.has_spaces or text[end].isascii()):
                    continue
            return values_by_name[name], end
        return None


@lru_cache(LANGUAGE_CACHE_SIZE)
def get_locale_data(language: LanguageData) -> LocaleData:
    """Return the CLDR data of `language`."""
    return LocaleData(language)
