"""Recognizes a number that a translation writes correctly in another way: converted, rounded, or in words."""

from fractions import Fraction
from itertools import product
from math import isclose

from ...words import LETTERS_PATTERN
from ..prose import extract_prose
from .language_data import LanguageData, load_table, normalize_text
from .locale_data import get_locale_data
from .number_words import HALF, find_word_values, is_spelled_out
from .quantities import Quantity

_CONVERSION_TOLERANCE = 0.1  # a translator rounds a converted value
_MIN_ROUNDED_DIGIT_COUNT = 2
_MIN_UNIT_NAME_LENGTH = 3  # without a number before it, a shorter name is probably another word
_PERCENT_UNIT = "concentr-percent"


def _convert_to_base_unit(quantity: Quantity) -> list[tuple[str, str, float]]:
    """Return the unit, its dimension and the value in the base unit, for each reading of `quantity`."""
    table = load_table("units.yaml")["units"]
    return [
        (unit, unit.split("-")[0], float(value) * table[unit]["factor"] + table[unit].get("offset", 0))
        for unit, value in product(quantity.units, quantity.values)
        if table.get(unit)
    ]


def is_conversion(expected: Quantity, actual: Quantity) -> bool:
    """Return whether `actual` is `expected` in another unit, as `1,8 Meter` is for `6 feet`."""
    return any(
        unit != other_unit and dimension == other_dimension and abs(value - other) <= _CONVERSION_TOLERANCE * abs(value)
        for (unit, dimension, value), (other_unit, other_dimension, other) in product(
            _convert_to_base_unit(expected), _convert_to_base_unit(actual)
        )
    )


def is_rounding(first: Quantity, second: Quantity) -> bool:
    """Return whether one quantity rounds the other to a scale word, as `1.5 million` does `1,498,000`."""
    exact, rounded = sorted((first, second), key=lambda quantity: quantity.exponent)
    if exact.exponent or not rounded.exponent or len(rounded.digits) < _MIN_ROUNDED_DIGIT_COUNT:
        return False
    if exact.units and rounded.units and exact.units.isdisjoint(rounded.units):
        return False
    # Dividing by the digits gives the value of the last digit.
    return any(
        2 * abs(value - rounded_value) * int(rounded.digits) < abs(rounded_value)
        for value, rounded_value in product(exact.values, rounded.values)
    )


def _find_unit_names(text: str, language: LanguageData) -> set[str]:
    """Return the identifiers of the units that the words of the normalized `text` name."""
    locale = get_locale_data(language)
    words = (word for word in set(LETTERS_PATTERN.findall(text)) if len(word) >= _MIN_UNIT_NAME_LENGTH)
    return {unit for word in words if (name := locale.match_name(locale.units_by_name, word, 0)) for unit in name[0]}


def _equals_one_unit(quantity: Quantity, units: set[str]) -> bool:
    """Return whether `quantity` is exactly one of another unit among `units`, as `12 months` is a year."""
    one = Quantity("1", 0, "1", {Fraction(1)}, units=units - quantity.units)
    return any(
        dimension == other_dimension and isclose(value, other_value)
        for (_, dimension, value), (_, other_dimension, other_value) in product(
            _convert_to_base_unit(quantity), _convert_to_base_unit(one)
        )
    )


def _is_spelled_out_time(quantity: Quantity, word_values: set[Fraction | int], language: LanguageData) -> bool:
    """Return whether `word_values` has the hour of `quantity`, which must be a full or a half hour."""
    for _, hour, minute in (key for key in quantity.keys if isinstance(key, tuple) and key[0] == "time"):
        if minute == 0 or (minute == 30 and HALF in word_values):
            named_hour = hour + (minute == 30 and language.table.get("half_names_next_hour", False))
            if is_spelled_out(named_hour, word_values) or is_spelled_out(named_hour % 12, word_values):
                return True
    return False


def drop_spelled_out(quantities: list[Quantity], other_text: str, other_language: LanguageData) -> list[Quantity]:
    """Return the `quantities` that `other_text` does not write in words."""
    if not quantities:
        return []
    prose = extract_prose(other_text)
    word_values = find_word_values(prose, other_language)
    units = _find_unit_names(normalize_text(prose), other_language)

    def has_words(quantity: Quantity) -> bool:
        return (
            any(is_spelled_out(abs(value), word_values) for value in quantity.values)
            or (_PERCENT_UNIT in quantity.units and 50 in quantity.values and HALF in word_values)
            or _is_spelled_out_time(quantity, word_values, other_language)
            or _equals_one_unit(quantity, units)
        )

    return [quantity for quantity in quantities if not has_words(quantity)]
