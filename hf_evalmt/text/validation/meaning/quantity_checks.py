"""Compares the numbers, units, currencies and times of day of a source and its translation."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable
from itertools import product
from typing import NamedTuple

from ..messages import format_violation
from ..prose import blank_markup
from .language_data import LanguageData, load_table
from .number_words import HALF, find_word_values
from .quantities import Quantity, find_quantities, find_spelled_quantities
from .quantity_paraphrases import drop_spelled_out, is_conversion, is_rounding

_CURRENCY_PATTERN = re.compile(r"[$¢£¥\u20a0-\u20c0]|\b[A-Z]{3}\b")
_LETTERS_AND_DIGIT_PATTERN = re.compile(r"(?<=[A-Za-z]{2})\d(?![\d.,]?\d)")  # `MP3`, `BIN2DEC`
_MAX_CONVERSION_CANDIDATES = 20  # keeps the time linear


class QuantityAlignment(NamedTuple):
    pairs: list[tuple[Quantity, Quantity]]
    missing: list[Quantity]  # in the source only
    added: list[Quantity]  # in the target only


def _match_quantities(expected: list[Quantity], actual: list[Quantity]) -> QuantityAlignment:
    """Pair the quantities one to one: first those with equal keys and units, then with equal keys, then weakly."""

    def get_unit_keys(quantity: Quantity) -> Iterable[Hashable]:
        return product(quantity.keys, quantity.units or [""])

    def get_keys(quantity: Quantity) -> Iterable[Hashable]:
        return quantity.keys

    def get_weak_keys(quantity: Quantity) -> Iterable[Hashable]:
        return quantity.weak_keys

    partners: dict[Quantity, Quantity] = {}
    unmatched = dict.fromkeys(actual)
    passes = [
        (get_unit_keys, get_unit_keys),
        (get_keys, get_keys),
        (get_keys, get_weak_keys),
        (get_weak_keys, get_keys),
    ]
    for get_expected_keys, get_actual_keys in passes:
        candidates: dict[Hashable, deque[Quantity]] = defaultdict(deque)
        for quantity in unmatched:
            for key in get_actual_keys(quantity):
                candidates[key].append(quantity)
        for quantity in expected:
            for key in sorted(get_expected_keys(quantity), key=str):
                while candidates[key] and quantity not in partners:
                    candidate = candidates[key].popleft()
                    if candidate in unmatched:
                        partners[quantity] = candidate
                        del unmatched[candidate]
    missing = [quantity for quantity in expected if quantity not in partners]
    return QuantityAlignment(list(partners.items()), missing, list(unmatched))


def align_quantities(expected: list[Quantity], actual: list[Quantity]) -> QuantityAlignment:
    """Pair equal quantities, and leave out those that are correct unit conversions or roundings."""
    pairs, missing, added = _match_quantities(expected, actual)
    for quantity in missing[:_MAX_CONVERSION_CANDIDATES]:
        for candidate in added[:_MAX_CONVERSION_CANDIDATES]:
            if is_conversion(quantity, candidate) or is_rounding(quantity, candidate):
                missing.remove(quantity)
                added.remove(candidate)
                break
    return QuantityAlignment(pairs, missing, added)


def _split_quantities(quantities: list[Quantity]) -> list[Quantity]:
    return [part for quantity in quantities for part in quantity.parts or [quantity]]


def find_unmatched_quantities(alignment: QuantityAlignment) -> tuple[list[Quantity], list[Quantity]]:
    """Return the missing and the added quantities that remain after their parts are matched too."""
    _, missing, added = _match_quantities(_split_quantities(alignment.missing), _split_quantities(alignment.added))
    return missing, added


def _count_currencies(text: str) -> Counter[str]:
    """Count the currency symbols and codes outside the markup of `text`."""
    codes = load_table("units.yaml")["currencies"] if _CURRENCY_PATTERN.search(text) else {}
    matches = _CURRENCY_PATTERN.findall(blank_markup(text)) if codes else []
    return Counter(match for match in matches if len(match) == 1 or match in codes)


def _find_all_quantities(text: str, language: LanguageData) -> list[Quantity]:
    return find_quantities(text, language) + find_spelled_quantities(text, language)


def _find_unit_pairs(
    source: str, target: str, source_language: LanguageData, target_language: LanguageData
) -> list[tuple[Quantity, Quantity]]:
    """Return the pairs of equal numbers, in digits or in words, of which the source's has a unit."""
    expected = _find_all_quantities(source, source_language)
    if not any(quantity.units for quantity in expected):
        return []
    actual = _find_all_quantities(target, target_language)
    pairs = _match_quantities(expected, actual).pairs
    return [(first, second) for first, second in pairs if first.units and not (first.is_time or second.is_time)]


def _find_unit_violations(
    source: str, target: str, source_language: LanguageData, target_language: LanguageData
) -> list[str]:
    source_symbols, target_symbols = (
        {key for key in _count_currencies(text) if len(key) == 1} for text in (source, target)
    )
    if source_symbols - target_symbols and target_symbols - source_symbols:
        return format_violation("has another currency:", sorted(target_symbols - source_symbols))
    changed = [
        actual
        for expected, actual in _find_unit_pairs(source, target, source_language, target_language)
        if actual.units and expected.units.isdisjoint(actual.units)
    ]
    currencies = load_table("units.yaml")["currencies"].keys() if changed else set()
    violations = format_violation(
        "has another currency:", (item.phrase for item in changed if item.units <= currencies)
    )
    return violations + format_violation(
        "has another unit:", (item.phrase for item in changed if item.units - currencies)
    )


def _drop_name_digits(quantities: list[Quantity], text: str) -> list[Quantity]:
    """Return the `quantities` of `text` that are not the digit of a name, which a translation may replace."""
    return [item for item in quantities if item.units or not _LETTERS_AND_DIGIT_PATTERN.match(text, item.start)]


def _find_changed_quantities(
    source: str, target: str, source_language: LanguageData, target_language: LanguageData
) -> tuple[list[Quantity], list[Quantity]]:
    """Return the numbers that `target` lacks and those that it adds, in any spelling."""

    def drop_paraphrased(missing: list[Quantity], added: list[Quantity]) -> tuple[list[Quantity], list[Quantity]]:
        return drop_spelled_out(missing, target, target_language), drop_spelled_out(added, source, source_language)

    expected, actual = find_quantities(source, source_language), find_quantities(target, target_language)
    pairs, missing, added = align_quantities(expected, actual)
    if not (missing and added):  # the parts have no counterparts, so `7 000` is one number
        missing, added = drop_paraphrased(missing, added)
    missing, added = drop_paraphrased(*find_unmatched_quantities(QuantityAlignment(pairs, missing, added)))
    if missing and added:  # one number has probably replaced another
        return missing, added
    missing, added = _drop_name_digits(missing, source), _drop_name_digits(added, target)
    if missing or added or not (source_words := find_spelled_quantities(source, source_language)):
        return missing, added
    if HALF in find_word_values(source, source_language):  # `half past six` is `halb sieben`
        return [], []
    # A translator often omits or adds a number word, but does not replace it with another.
    target_words = find_spelled_quantities(target, target_language)
    _, missing, added = align_quantities(expected + source_words, actual + target_words)
    missing, added = drop_paraphrased(
        *([quantity for quantity in unmatched if not quantity.digits] for unmatched in (missing, added))
    )
    return (missing, added) if missing and added else ([], [])


def find_quantity_violations(
    source: str, target: str, source_language: LanguageData, target_language: LanguageData
) -> list[str]:
    """Check that `target` has the numbers, units, currencies and times of `source`, and no others."""
    missing, added = _find_changed_quantities(source, target, source_language, target_language)
    violations = format_violation("lacks the time", (item.phrase for item in missing if item.am_pm_time))
    if violations:
        added = [quantity for quantity in added if not quantity.is_time]
    violations += format_violation("lacks the number", (item.phrase for item in missing if not item.am_pm_time))
    violations += format_violation("adds the number", (item.phrase for item in added))
    return violations + _find_unit_violations(source, target, source_language, target_language)


def _is_safe_reformatting(old: Quantity, new: Quantity | None) -> bool:
    """Return whether `new` writes the value of `old` in a way that is unambiguous and at least as conventional."""
    if new is None or new.text == old.text:
        return new is not None
    if old.am_pm_time:
        return new.is_time
    has_same_value = len(old.values) == 1 and old.values == new.values
    return has_same_value and old.digits == new.digits and new.is_well_formed >= old.is_well_formed


def _count_texts(quantities: list[Quantity]) -> Counter[str]:
    return Counter(quantity.text for quantity in quantities)


def _worsens_numerals(expected: list[Quantity], before: list[Quantity], after: list[Quantity]) -> bool:
    """Return whether the edit from `before` to `after` loses, invents or unsafely rewrites a number."""
    old_alignment, new_alignment = align_quantities(expected, before), align_quantities(expected, after)
    old_missing, old_added = map(_count_texts, find_unmatched_quantities(old_alignment))
    new_missing, new_added = map(_count_texts, find_unmatched_quantities(new_alignment))
    if not (new_missing <= old_missing and new_added <= old_added):
        return True
    removed_texts = _count_texts(before) - _count_texts(after)
    # The parts of a date match in any order, so rewriting one must restore a missing number.
    if new_missing == old_missing and any(old.parts and old.text in removed_texts for old in old_alignment.added):
        return True
    new_partners = dict(new_alignment.pairs)
    return any(
        old.text in removed_texts and not _is_safe_reformatting(old, new_partners.get(source))
        for source, old in old_alignment.pairs
    )


def _worsens_number_words(
    source: str, mt: str, edited: str, source_language: LanguageData, target_language: LanguageData
) -> bool:
    """Return whether the edit changes a number word, and so loses a number of `source` that `mt` has."""
    old_words, new_words = (_count_texts(find_spelled_quantities(text, target_language)) for text in (mt, edited))
    if old_words <= new_words:
        return False

    def count_missing(text: str) -> Counter[str]:
        expected, actual = _find_all_quantities(source, source_language), _find_all_quantities(text, target_language)
        return _count_texts(drop_spelled_out(_match_quantities(expected, actual).missing, text, target_language))

    return not count_missing(edited) <= count_missing(mt)


def worsens_quantities(
    source: str, mt: str, edited: str, source_language: LanguageData, target_language: LanguageData
) -> bool:
    """Return whether the edit damages a number, a unit or a currency that `mt` has right, or invents one."""
    expected = find_quantities(source, source_language)
    before, after = find_quantities(mt, target_language), find_quantities(edited, target_language)
    if _worsens_numerals(expected, before, after):
        return True
    source_currencies, mt_currencies = _count_currencies(source), _count_currencies(mt)
    if not source_currencies & mt_currencies <= _count_currencies(edited) <= source_currencies | mt_currencies:
        return True

    def count_correct_units(text: str) -> int:
        pairs = _find_unit_pairs(source, text, source_language, target_language)
        return sum(not first.units.isdisjoint(second.units) for first, second in pairs)

    if count_correct_units(edited) < count_correct_units(mt):
        return True
    return _worsens_number_words(source, mt, edited, source_language, target_language)
