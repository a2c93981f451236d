"""Parses the numbers of a text under its language's conventions, with their scale words, units and times of day."""

import re
import unicodedata
from collections.abc import Hashable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise, product

from ...words import TEXT_CACHE_SIZE
from ..numbers import DIGIT_PATTERN, NUMBER_PATTERN
from ..prose import blank_markup
from .language_data import LanguageData, load_table, normalize_text
from .locale_data import SCALE_EXPONENTS, get_locale_data
from .number_words import iterate_cardinals

_MAX_NUMERAL_LENGTH = 30  # a longer numeral is an identifier
_CONTEXT_LENGTH = 28  # the characters on each side of a number that can qualify it
_MAX_RANGE_GAP = 7  # the characters between the numbers of `2 to 3 million`
# The numerals that are well formed with each decimal separator. India groups digits in pairs.
_NUMERAL_PATTERNS = {
    decimal: re.compile(rf"(\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{2,3}})*[{group} ']\d{{3}})(?:[{decimal}](\d+))?")
    for decimal, group in (".,", ",.")
}
_DIGIT_GROUP_PATTERN = re.compile(r"\d+")
_TIME_PATTERN = re.compile(r"(\d\d?)(?:[:.](\d\d)(?::\d\d)?)?")
_AM_PM_PATTERN = re.compile(r" ?([ap])\.? ?m\b\.?")
_TWO_DIGITS_PATTERN = re.compile(r" ?(\d\d)(?![\d.,:]\d|\d)")
_VULGAR_FRACTION_PATTERN = re.compile(" ?([¼½¾])")
_GAP_PATTERN = re.compile(r"[ -]{0,2}")
_CURRENCY_PREFIX_PATTERN = re.compile(r"(?:[$£¥\u20a0-\u20c0]|\b[A-Z]{3}) ?$")
_PRECEDING_WORD_PATTERN = re.compile(r"(\w+) ?$")
_SHORT_YEAR_PREFIX_PATTERN = re.compile(r"(?:'|\d{4} ?[-–/] ?)$")


@dataclass(eq=False)
class Quantity:
    """A number in a text. Two match if the `keys` of one intersect the `keys` or the `weak_keys` of the other.

    Attributes:
        text: The numeral, without its sign.
        start: The offset of `text`.
        phrase: The number with its sign, scale word and unit, or with its AM or PM.
        values: The possible values, with the sign and the scale applied. An identifier has none.
        keys: The readings that the text supports.
        weak_keys: The readings that need support from the other text, such as the time 9:00 for a plain `9`.
        units: The identifiers of the units that the adjacent word or symbol can denote.
        parts: The components of a date, a ratio or a list, which a translation may write separately.
        exponent: The power of ten of its scale word, or 0.
        is_well_formed: Whether the separators follow the conventions of the language.
        is_time: Whether a colon or a clock word marks it as a time of day.
        am_pm_time: The hour from 0 to 23 and the minute, if AM or PM follows.
    """

    text: str
    start: int
    phrase: str
    values: set[Fraction] = field(default_factory=set)
    keys: set[Hashable] = field(default_factory=set)
    weak_keys: set[Hashable] = field(default_factory=set)
    units: set[str] = field(default_factory=set)
    parts: list["Quantity"] = field(default_factory=list)
    exponent: int = 0
    is_well_formed: bool = True
    is_time: bool = False
    am_pm_time: tuple[int, int] | None = None

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def digits(self) -> str:
        return "".join(_split_digit_groups(self.text))


def _split_digit_groups(numeral: str) -> list[str]:
    """Return the groups of digits in `numeral`, in ASCII."""
    return ["".join(str(int(digit)) for digit in group) for group in _DIGIT_GROUP_PATTERN.findall(numeral)]


def parse_numeral(numeral: str, decimal_separator: str) -> Fraction | None:
    """Return the value of `numeral`, or None if it is not well formed with `decimal_separator`."""
    match = _NUMERAL_PATTERNS[decimal_separator].fullmatch(normalize_text(numeral))
    if not match or len(numeral) > _MAX_NUMERAL_LENGTH:
        return None
    decimals = match[2] or ""
    return Fraction(int("".join(_split_digit_groups(match[1])) + decimals), 10 ** len(decimals))


def _create_part(quantity: Quantity, digits: str) -> Quantity:
    """Return the component `digits` of `quantity`."""
    value = parse_numeral(digits, ".")
    values = set() if value is None else {value}
    return Quantity(digits, quantity.start, quantity.text, values, set(values) or {digits})


class _QuantityParser:
    """Parses the quantities of one text."""

    def __init__(self, text: str, language: LanguageData) -> None:
        self.text = blank_markup(text)
        self.normalized_text = normalize_text(self.text)
        self.language = language
        self.locale = get_locale_data(language)

    def parse_numerals(self) -> list[Quantity]:
        quantities: list[Quantity] = []
        consumed_end = 0
        for match in NUMBER_PATTERN.finditer(self.text):
            if match.start() < consumed_end:
                continue
            quantity = Quantity(match["digits"], match.start("digits"), self.text[match.start() : match.end("digits")])
            self._read_values(quantity, is_negative=bool(match["sign"]))
            consumed_end = max(self._read_year(quantity), self._read_time(quantity))
            if not quantity.am_pm_time:
                self.read_scale_and_unit(quantity)
            if not (quantities and self._extend_compound(quantities[-1], quantity)):
                quantities.append(quantity)
        for first, second in pairwise(quantities):
            if second.exponent and second.start - first.end <= _MAX_RANGE_GAP:
                first.weak_keys |= {value * 10**second.exponent for value in first.values}
        return quantities

    def _extend_compound(self, previous: Quantity, quantity: Quantity) -> bool:
        """Add `quantity` to `previous` if it follows its scale word, as in `3万5千`. Return whether it does."""
        phrase_start = quantity.start - len(previous.phrase)
        if previous.units or previous.exponent <= quantity.exponent or self.language.has_spaces:
            return False
        if not (phrase_start >= 0 and self.text.startswith(previous.phrase, phrase_start) and quantity.values):
            return False
        previous.values = {first + second for first, second in product(previous.values, quantity.values)}
        previous.keys = set(previous.values)
        previous.phrase += quantity.phrase
        previous.units, previous.exponent = quantity.units, quantity.exponent
        return True

    def _get_left_context(self, quantity: Quantity) -> str:
        return self.text[max(0, quantity.start - _CONTEXT_LENGTH) : quantity.start]

    def _read_values(self, quantity: Quantity, is_negative: bool) -> None:
        """Add the readings of `quantity` as an amount and as an identifier."""
        values = {separator: parse_numeral(quantity.text, separator) for separator in _NUMERAL_PATTERNS}
        separators = self.locale.separators
        native_value = values.get(separators.decimal) if separators else None
        # A numeral that is not well formed in its language is read by the other convention.
        readings = [native_value] if native_value is not None else values.values()
        vulgar_fraction = _VULGAR_FRACTION_PATTERN.match(self.text, quantity.end)
        fraction = Fraction(unicodedata.numeric(vulgar_fraction[1])) if vulgar_fraction else 0
        sign = -1 if is_negative else 1
        quantity.values = {sign * (value + fraction) for value in readings if value is not None}
        quantity.is_well_formed = native_value is not None if separators else bool(quantity.values)
        quantity.keys = set(quantity.values)
        label = _PRECEDING_WORD_PATTERN.search(normalize_text(self._get_left_context(quantity)))
        is_identifier = not quantity.values or (label and label[1] in self.language.get_entries("number_labels"))
        identifier = ("identifier", is_negative, *_split_digit_groups(quantity.text))
        (quantity.keys if is_identifier else quantity.weak_keys).add(identifier)
        groups = list(_DIGIT_GROUP_PATTERN.finditer(quantity.text))
        if len(groups) > 1 and (not quantity.is_well_formed or " " in quantity.text):
            quantity.parts = [_create_part(quantity, group[0]) for group in groups]

    def _read_year(self, quantity: Quantity) -> int:
        """Add the readings of a two-digit `quantity` as a year, and return the end of the text that they use."""
        if len(quantity.text) != 2:
            return quantity.end
        number = int(quantity.text)
        if number % 10 == 0 or _SHORT_YEAR_PREFIX_PATTERN.search(self._get_left_context(quantity)):
            quantity.weak_keys |= {1900 + number, 2000 + number}
        century_word = self.language.get_pattern("century_words").match(
            self.normalized_text, self._skip_gap(quantity.end)
        )
        if century_word and (decade := _TWO_DIGITS_PATTERN.match(self.text, century_word.end())):
            quantity.keys = {100 * (number - 1) + int(decade[1])}
            quantity.parts = [_create_part(quantity, quantity.text), _create_part(quantity, decade[1])]
            return decade.end()
        return quantity.end

    def _read_time(self, quantity: Quantity) -> int:
        """Add the readings of `quantity` as a time of day, and return the end of the text that they use."""
        match = _TIME_PATTERN.fullmatch(quantity.text)
        if not match or int(match[1]) > 24:
            return quantity.end
        hour, minute, end = int(match[1]), int(match[2] or 0), quantity.end
        am_pm = _AM_PM_PATTERN.match(self.normalized_text, end)
        # Outside English, `am` may be a word.
        if am_pm and hour <= 12 and (self.language.code == "en" or self.text[end : am_pm.end()].rstrip(".") != " am"):
            quantity.am_pm_time = (hour % 12 + (12 if am_pm[1] == "p" else 0), minute)
            quantity.keys, quantity.weak_keys, quantity.parts = {("time", *quantity.am_pm_time)}, set(), []
            quantity.phrase = self.text[quantity.start : am_pm.end()]
            if quantity.phrase.count(".") == quantity.text.count(".") + 1:  # the period ends the sentence
                quantity.phrase = quantity.phrase.rstrip(".")
            quantity.is_time = True
            return end
        clock_word = self.language.get_pattern("clock_words").match(self.normalized_text, self._skip_gap(end))
        if clock_word and not match[2] and (minutes := _TWO_DIGITS_PATTERN.match(self.text, clock_word.end())):
            minute, end = int(minutes[1]), minutes.end()
            quantity.parts = [_create_part(quantity, match[1]), _create_part(quantity, minutes[1])]
        elif clock_word and self.language.get_pattern("half_hour_words").match(self.normalized_text, clock_word.end()):
            minute = 30
        quantity.is_time = bool(clock_word) or ":" in quantity.text
        for part in quantity.parts:
            part.is_time = quantity.is_time
        keys = {("time", possible_hour % 24, minute) for possible_hour in self._find_possible_hours(quantity, hour)}
        (quantity.keys if quantity.is_time else quantity.weak_keys).update(keys)
        return end

    def _find_possible_hours(self, quantity: Quantity, hour: int) -> list[int]:
        """Return the hours on a 24-hour clock that `hour` can mean, given the words for parts of the day."""
        if hour > 12:
            return [hour]
        context = self.normalized_text[max(0, quantity.start - 2 * _CONTEXT_LENGTH) : quantity.end + _CONTEXT_LENGTH]
        is_am, is_pm, is_night = (
            bool(self.language.get_pattern(name).search(context)) for name in ("am_words", "pm_words", "night_words")
        )
        if is_am != is_pm and not is_night and hour < 12:
            return [hour + 12 * is_pm]
        is_24_hour = self.language.table and self.locale.uses_24_hour_clock and not (is_am or is_pm or is_night)
        return [hour] if is_24_hour else [hour, hour + 12]

    def _skip_gap(self, offset: int) -> int:
        gap = _GAP_PATTERN.match(self.normalized_text, offset)
        return gap.end() if gap else offset

    def _skip_linker(self, offset: int) -> int:
        offset = self._skip_gap(offset)
        for linker in sorted(self.language.get_entries("unit_linkers")):
            end = offset + len(linker)
            is_whole_word = not (self.language.has_spaces and self.normalized_text[end - 1 : end + 1].isalpha())
            if self.normalized_text.startswith(linker, offset) and is_whole_word:
                return self._skip_gap(end)
        return offset

    def read_scale_and_unit(self, quantity: Quantity) -> None:
        """Apply the scale word after `quantity`, and find its unit."""
        locale, text = self.locale, self.normalized_text
        phrase_start, phrase_end = quantity.end - len(quantity.phrase), quantity.end
        vulgar_fraction = _VULGAR_FRACTION_PATTERN.match(text, quantity.end)
        unit_offsets = [self._skip_linker(vulgar_fraction.end() if vulgar_fraction else quantity.end)]
        if scale := locale.match_name(locale.exponents_by_scale_word, text, unit_offsets[0]):
            quantity.exponent, phrase_end = scale
            scaled_values = {value * 10**quantity.exponent for value in quantity.values}
            if phrase_end - unit_offsets[0] > 1 or not text[unit_offsets[0]].isascii():  # but `m` may be a unit
                quantity.values, quantity.keys, quantity.weak_keys, quantity.parts = set(), set(), set(), []
                unit_offsets = []
            quantity.values |= scaled_values
            quantity.keys |= scaled_values or {quantity.text}
            unit_offsets.append(self._skip_linker(phrase_end + text.startswith(". ", phrase_end)))
        if not self.language.table:  # the next word may be a scale word that is not listed
            quantity.weak_keys |= {value * 10**power for value in quantity.values for power in SCALE_EXPONENTS}
        prefix = _CURRENCY_PREFIX_PATTERN.search(self._get_left_context(quantity))
        if prefix and (currencies := locale.units_by_name.get(prefix[0].strip().lower())):
            quantity.units = currencies & load_table("units.yaml")["currencies"].keys()
            phrase_start = min(phrase_start, quantity.start - len(prefix[0]))
        for offset in unit_offsets:
            if unit := locale.match_name(locale.units_by_name, text, offset):
                quantity.units |= unit[0]
                phrase_end = max(phrase_end, unit[1])
        quantity.phrase = self.text[phrase_start:phrase_end]


@lru_cache(TEXT_CACHE_SIZE)
def find_quantities(text: str, language: LanguageData) -> list[Quantity]:
    """Return the numbers that are written in digits outside the markup of `text`. Do not modify the result."""
    return _QuantityParser(text, language).parse_numerals() if DIGIT_PATTERN.search(text) else []


@lru_cache(TEXT_CACHE_SIZE)
def find_spelled_quantities(text: str, language: LanguageData) -> list[Quantity]:
    """Return the cardinal numbers above 1 that are written as one word in `text`. Do not modify the result."""
    if not any(iterate_cardinals(normalize_text(text), language)):
        return []
    parser = _QuantityParser(text, language)
    quantities = []
    for value, match in iterate_cardinals(parser.normalized_text, language):
        word = parser.text[match.start() : match.end()]
        quantities.append(Quantity(word, match.start(), word, {Fraction(value)}, {value}))
        parser.read_scale_and_unit(quantities[-1])
    return quantities
