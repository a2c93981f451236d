"""i18next's plural suffixes, as in `file_one` and `file_other`. Each language has its own set of them."""

import re
from collections.abc import Container

from babel import Locale, UnknownLocaleError

from ...languages import get_base_language

_CATEGORIES = ("zero", "one", "two", "few", "many", "other")
# `_plural` and the numbers are from version 3 of the format.
_PLURAL_KEY_PATTERN = re.compile(rf"(?P<stem>.+)_(?P<suffix>{'|'.join(_CATEGORIES)}|plural|[0-5])", re.DOTALL)


def get_plural_stem(key: str) -> str:
    """Return `key` without its plural suffix, if it has one."""
    match = _PLURAL_KEY_PATTERN.fullmatch(key)
    return match["stem"] if match else key


def find_equivalent_key(key: str, keys: Container[str]) -> str | None:
    """Return `key` if it is in `keys`; otherwise the closest plural form of the same message, or None."""
    if key in keys:
        return key
    match = _PLURAL_KEY_PATTERN.fullmatch(key)
    if match is None:
        return None
    stem, suffix = match.groups()
    if suffix.isdecimal():
        if f"{stem}_plural" not in keys:  # so `step_3` is not a form of `step`
            return None
        is_singular = suffix == "0" and stem in keys
        return stem if is_singular else f"{stem}_plural"
    singular_keys = [stem] if suffix == "one" else []
    return next((name for name in (*singular_keys, f"{stem}_other", f"{stem}_plural", stem) if name in keys), None)


def list_missing_plural_keys(key: str, keys: Container[str], language: str | None) -> list[str]:
    """If `key` is the form `_other` of a plural in `keys`, return the forms of `language` that `keys` lacks."""
    stem = key.removesuffix("_other")
    base_language = get_base_language(language)
    if stem == key or not base_language or not any(f"{stem}_{category}" in keys for category in _CATEGORIES[:-1]):
        return []
    try:
        locale = Locale.parse(base_language)
    except (UnknownLocaleError, ValueError):
        return []
    rule = locale.ordinal_form if stem.endswith("_ordinal") else locale.plural_form
    return [
        f"{stem}_{category}" for category in _CATEGORIES if category in rule.tags and f"{stem}_{category}" not in keys
    ]
