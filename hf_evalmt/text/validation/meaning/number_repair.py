"""Rewrites a number whose separators or clock a translation garbled."""

import re
from collections import defaultdict, deque

from ....languages import Languages
from ...edits import Edit, apply_edits
from .language_data import get_language_data
from .locale_data import LocaleData, Separators, get_locale_data
from .quantities import Quantity, find_quantities
from .quantity_checks import align_quantities

_SEPARATOR_PATTERN = re.compile(r"\D")


def _convert_separators(numeral: str, source: Separators, target: Separators) -> str:
    return _SEPARATOR_PATTERN.sub(lambda match: target.decimal if match[0] == source.decimal else target.group, numeral)


def _get_comparison_key(quantity: Quantity) -> str:
    """Return the digits of `quantity`, which a garbled translation of it keeps. A time omits zero minutes."""
    return quantity.digits.lstrip("0") if not quantity.is_time else re.sub(r"^0|\D00$|\D", "", quantity.text)


def _rewrite_quantity(
    expected: Quantity, actual: Quantity, source_locale: LocaleData, target_locale: LocaleData
) -> str | None:
    """Return the text that gives `actual` the value of `expected`, or None if no rule does."""
    if expected.am_pm_time:
        if not (actual.is_time and target_locale.uses_24_hour_clock) or actual.am_pm_time:
            return None
        hour, minute = expected.am_pm_time
        return str(hour) if actual.text.isdigit() else f"{hour}:{minute:02}"
    if not (source_locale.separators and target_locale.separators and expected.is_well_formed) or actual.is_time:
        return None
    return _convert_separators(expected.text, source_locale.separators, target_locale.separators)


def _is_foreign_numeral(quantity: Quantity) -> bool:
    """Return whether `quantity` has another language's separators, and is not a version such as `3.5`."""
    is_amount = quantity.units or len(_SEPARATOR_PATTERN.findall(quantity.text)) > 1
    return bool(not quantity.is_well_formed and quantity.values and is_amount)


def repair_numbers(source: str, target: str, languages: Languages) -> str:
    """Write each number of `target` that has the digits of a source number, but not its value, as its language does.

    Args:
        source: The source text, with its markup.
        target: Its translation. From English to German, `1 048,576` for `1,048,576` becomes `1.048.576`, and `11 Uhr`
            for `11 PM` becomes `23 Uhr`.
        languages: The source and the target language. A repair needs the CLDR data of the languages that it involves.

    Returns:
        The repaired translation, or `target` if there is nothing to repair.
    """
    source_language, target_language = map(get_language_data, languages)
    expected_quantities = find_quantities(source, source_language)
    if not expected_quantities:
        return target
    pairs, missing, added = align_quantities(expected_quantities, find_quantities(target, target_language))
    repairable_pairs = [
        (expected, actual) for expected, actual in pairs if _is_foreign_numeral(actual) and not expected.is_time
    ]
    candidates: dict[str, deque[Quantity]] = defaultdict(deque)
    for quantity in added:
        candidates[_get_comparison_key(quantity)].append(quantity)
    for quantity in missing:
        if matches := candidates[_get_comparison_key(quantity)]:
            repairable_pairs.append((quantity, matches.popleft()))
    edits = []
    for expected, actual in repairable_pairs:
        text = _rewrite_quantity(expected, actual, get_locale_data(source_language), get_locale_data(target_language))
        if text is not None and _get_comparison_key(expected) == _get_comparison_key(actual):
            edits.append(Edit(actual.start, actual.end, text))
    return apply_edits(target, sorted(edits))
