"""Parsing and comparison of languages. Every comparison in the package goes through `normalize_language`."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import langcodes
from babel.core import get_global
from langcodes import Language
from langcodes.registry_parser import parse_registry

from .errors import InputError

type Languages = tuple[str | None, str | None]  # source and target

MAX_LANGUAGE_LENGTH = 64  # in characters; this bounds the parser's recursion depth and the size of cached keys
_LOCALE_PATTERN = re.compile(r"(?P<tag>[^.@]*)(?:\.[\w-]+)?(?:@(?P<modifier>\w+))?")  # as in `sr_RS.UTF-8@latin`
_UNSPECIFIED_LANGUAGES = {None, "und", "mul", "mis", "zxx"}
# Macrolanguages whose usual member has another code in NLLB or gettext, and which CLDR does not alias.
_LANGUAGE_ALIASES = {"no": "nb", "pbt": "ps", "quy": "qu", "fuv": "ff"}
_SCRIPT_ALIASES = {"Hang": "Kore", "Aran": "Arab"}
# Words that select a script, in a locale's modifier or a language's name.
_SCRIPTS_BY_KEYWORD = {
    "latin": "Latn",
    "latn": "Latn",
    "iqtelif": "Latn",
    "cyrillic": "Cyrl",
    "cyrl": "Cyrl",
    "devanagari": "Deva",
    "shaw": "Shaw",
    "simplified": "Hans",
    "traditional": "Hant",
}


def _apply_script_keyword(language: Language, text: str) -> Language:
    scripts = [script for keyword, script in _SCRIPTS_BY_KEYWORD.items() if keyword in text.lower()]
    return language.update_dict({"script": scripts[0]}) if scripts else language


def _parse_tag(text: str) -> Language | None:
    """Parse a well-formed BCP 47 tag or POSIX locale, whether or not its subtags are registered."""
    if locale := _LOCALE_PATTERN.fullmatch(text):
        with suppress(ValueError):
            return _apply_script_keyword(Language.get(locale["tag"]), locale["modifier"] or "")
    return None


def _parse_name(text: str) -> Language | None:
    """Parse a language's name, with an optional qualifier: `Deutsch`, `Chinese (Taiwan)`, `German (DeepL)`."""
    try:
        language = langcodes.find(text)
    except LookupError:
        return None
    # The names of rare languages, in all other languages, include many ordinary words.
    if len(language.language or "") != 2 and language.language_name().casefold() != text.casefold():
        return None
    if qualifier := re.search(r"\((.+)\)", text):
        with suppress(LookupError):
            language = language.update(langcodes.find_name("territory", qualifier[1], "en"))
    return _apply_script_keyword(language, text)


@lru_cache(maxsize=1024)
def _parse_tag_or_name(text: str) -> Language | None:
    language = _parse_tag(text)
    if language is None or (len(text) > 3 and not language.is_valid()):  # `Thai` is also a well-formed tag
        language = _parse_name(text) or language
    return None if language is None or language.language in _UNSPECIFIED_LANGUAGES else language.prefer_macrolanguage()


def _parse_language(tag: str | None) -> Language | None:
    return _parse_tag_or_name(tag.strip()) if tag and len(tag) <= MAX_LANGUAGE_LENGTH else None


def get_base_language(tag: str | None) -> str | None:
    """Return the language subtag, to look up language data: `de` for `de-AT` and `deu_Latn`; None if invalid.

    It ignores the script, so use `languages_conflict` or `languages_match` for comparisons.
    """
    language = _parse_language(tag)
    return language.language if language else None


def standardize_language_tag(tag: str | None) -> str | None:
    """Return a model's language code as a BCP 47 tag: `de` for `deu_Latn`, `pt-BR` for `pt_BR`; None if invalid."""
    language = _parse_language(tag)
    if language is None:
        return None
    if language.territory == "XX":  # mBART's placeholder, as in `en_XX`
        language = language.update_dict({"territory": None})
    return language.simplify_script().to_tag()


def _get_likely_script(locale_name: str) -> str | None:
    """Return the script that CLDR assumes for `locale_name`, such as `zh` or `zh_TW`, or None if it has no entry."""
    full_name = get_global("likely_subtags").get(locale_name)
    return full_name.split("_")[1] if full_name else None


def normalize_language(tag: str | None) -> str | None:
    """Return the key by which languages are compared: the language, and its script unless that is the default.

    Args:
        tag: A BCP 47 tag, a POSIX locale, an ISO 639 code, an NLLB or mBART code, or a language's name.

    Returns:
        `de` for `de-AT`, `ger`, `deu_Latn` and `German`; `zh` for `zh-CN`; `zh-Hant` for `zh-TW`; `sr-Latn` for
        `sr@latin`. None if `tag` does not denote a language.
    """
    language = _parse_language(tag)
    if language is None or language.language is None:
        return None
    code = _LANGUAGE_ALIASES.get(language.language, language.language)
    default_script = _get_likely_script(code)
    script = language.script or _get_likely_script(f"{code}_{language.territory}") or default_script
    if script is None or default_script in (None, _SCRIPT_ALIASES.get(script, script)):
        return code
    return f"{code}-{script}"


def languages_match(first_tag: str | None, second_tag: str | None) -> bool:
    """Return whether both tags are set and have the same language and script. Invalid tags are compared literally."""
    if not first_tag or not second_tag:
        return False
    return (normalize_language(first_tag) or first_tag) == (normalize_language(second_tag) or second_tag)


def languages_conflict(first_tag: str | None, second_tag: str | None) -> bool:
    """Return whether both tags are valid and differ in language or script. Regions alone do not conflict."""
    are_valid = bool(normalize_language(first_tag) and normalize_language(second_tag))
    return are_valid and not languages_match(first_tag, second_tag)


def check_language(location: str, label: str, declared: str | None, requested: str | None) -> None:
    """Raise `InputError` if the language `declared` in the field `label` at `location` conflicts with `requested`."""
    if languages_conflict(declared, requested):
        raise InputError(f"{location}: its {label} is {declared}, not {requested}")


def merge_languages(model_name: str, declared: Languages, requested: Languages) -> Languages:
    """Combine a model's languages with those that the user requested.

    Args:
        model_name: The model's name, for the error message.
        declared: The source and target language of the model. Each may be None.
        requested: The values of `source_lang` and `target_lang`. Each may be None.

    Returns:
        The `declared` languages, with each missing one taken from `requested`.

    Raises:
        InputError: A requested language does not match the declared one.
    """
    for label, declared_tag, requested_tag in zip(("source_lang", "target_lang"), declared, requested, strict=True):
        if declared_tag and requested_tag and not languages_match(declared_tag, requested_tag):
            raise InputError(f"{model_name}: its {label} is {declared_tag}, not {requested_tag}")
    return declared[0] or requested[0], declared[1] or requested[1]


def _get_region(tag: str | None) -> str | None:
    language = _parse_language(standardize_language_tag(tag))
    return language.territory if language else None


def find_closest_language(tag: str | None, codes: Iterable[str], allow_other_region: bool = True) -> str | None:
    """Return the best match for `tag` among `codes`: `spa_Latn` for `es`, `zho_Hant` for `zh-TW`.

    Args:
        tag: The language to find.
        codes: The candidates. One with a related language or a different script never matches.
        allow_other_region: Whether `pt-BR` may match `pt-PT`. A tag without a region matches any region.

    Returns:
        The matching code with the same region, else one without a region, else the closest; or None.
    """
    matches = [code for code in codes if languages_match(tag, code)]
    if tag in matches:
        return tag
    region = _get_region(tag)
    if region and not allow_other_region:
        matches = [code for code in matches if _get_region(code) in (region, None)]

    def compute_rank(code: str) -> tuple[bool, bool, int, int]:
        distance = langcodes.tag_distance(standardize_language_tag(tag) or "", standardize_language_tag(code) or "")
        return _get_region(code) != region, _get_region(code) is not None, distance, len(code)

    return min(matches, key=compute_rank, default=None)


def get_iso_639_code(tag: str | None) -> str | None:
    """Return the base language if it is a registered code: `en` for `eng_Latn`, `pt` for `pt-BR`."""
    language = get_base_language(tag)
    return language if language and langcodes.tag_is_valid(language) else None


def is_individual_language(tag: str | None) -> bool:
    """Return whether `tag` is a registered language, unlike `ROMANCE` or a language family such as `gem`."""
    code = get_iso_639_code(tag)
    family_codes = (entry["Subtag"] for entry in parse_registry() if entry.get("Scope") == "collection")
    return code is not None and code not in family_codes


def get_language_names(tag: str | None, display_languages: Iterable[str | None]) -> list[str]:
    """Return the column headers that denote `tag`: itself, its code, its name in English and `display_languages`."""
    if not tag:
        return []
    language = get_iso_639_code(tag)
    if not language:
        return [tag]
    display_codes = ["en", *filter(None, map(get_iso_639_code, display_languages))]
    display_names = map(Language.get(language).display_name, display_codes)
    return list(dict.fromkeys([tag, language, *display_names]))


def parse_language_name(name: str, allow_three_letter_codes: bool = False) -> str | None:
    """Detect a language in text that may not be one, such as a column header.

    Args:
        name: A tag such as `de-AT` or `deu_Latn`, or a name such as `Deutsch` or `German (DeepL)`.
        allow_three_letter_codes: Whether to accept a bare ISO 639-2 code such as `deu` or `ger`. Many are also
            ordinary words, such as `cat` and `run`.

    Returns:
        The result of `normalize_language`, if the language has a two-letter code; otherwise None.
    """
    name = name.strip()
    code = get_iso_639_code(name)
    if code is None or len(code) != 2:
        return None
    if re.fullmatch(r"[A-Za-z]{3}", name):
        iso_639_2_codes = [Language.get(code).to_alpha3(variant) for variant in ("T", "B")]
        if not allow_three_letter_codes or name.lower() not in iso_639_2_codes:
            return None
    elif re.search(r"[-_]", name) and (tag := _parse_tag(name)) and (tag.extlangs or not tag.is_valid()):
        return None  # an identifier such as `src_text` or `id_key`
    return normalize_language(name)
