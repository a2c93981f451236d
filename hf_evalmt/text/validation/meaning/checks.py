"""Checks the parts of a translation's meaning that rules can verify."""

import re
from functools import lru_cache

from ....languages import Languages
from ...words import TEXT_CACHE_SIZE
from ..prose import extract_prose
from .language_data import get_language_data
from .negation import find_negation_violations, worsens_negation
from .omission import drops_sentence, find_omission_violations
from .quantity_checks import find_quantity_violations, worsens_quantities
from .untranslated_text import adds_source_text, find_language_violations, guess_language

_PROSE_CHECKS = (find_negation_violations, find_omission_violations, find_language_violations)
_SPACE_RUN_PATTERN = re.compile(" {2,}")


def _collapse_spaces(text: str) -> str:
    """Replace each run of spaces with one space, which is all that the patterns of numbers and phrases allow."""
    return _SPACE_RUN_PATTERN.sub(" ", text)


def find_meaning_violations(source: str, target: str, languages: Languages) -> list[str]:
    """Check the numbers, units, times of day, negations, completeness and language of a translation.

    Args:
        source: A sentence or a segment. Its markup and accelerator are ignored.
        target: Its translation.
        languages: The source and the target language. A check that lacks data for either is lenient or skipped.

    Returns:
        A short warning for each violation.
    """
    return list(_find_cached_violations(_collapse_spaces(source), _collapse_spaces(target), *languages))


@lru_cache(TEXT_CACHE_SIZE)  # an accepted edit is checked again as the result
def _find_cached_violations(source: str, target: str, *languages: str | None) -> tuple[str, ...]:
    language_data = [get_language_data(tag) for tag in languages]
    violations = find_quantity_violations(source, target, *language_data)
    for check in _PROSE_CHECKS:
        violations += check(extract_prose(source), extract_prose(target), *language_data)
    return tuple(violations)


def worsens_meaning(source: str, mt: str, edited: str, languages: Languages) -> bool:
    """Return whether an edit damages something that `mt` has right. It is stricter than `find_meaning_violations`.

    Args:
        source: A sentence or a segment. Its markup and accelerator are ignored.
        mt: Its translation before the edit.
        edited: Its translation after the edit.
        languages: The source and the target language.

    Returns:
        True if the edit must not be made.
    """
    source, mt, edited = map(_collapse_spaces, (source, mt, edited))
    if edited == mt:
        return False
    source_language, target_language = map(get_language_data, languages)
    source_prose, mt_prose, edited_prose = map(extract_prose, (source, mt, edited))
    if worsens_quantities(source, mt, edited, source_language, target_language):
        return True
    if not (source_language.code and target_language.code):  # unit names need a language, so check its guess too
        guesses = (
            language if language.code else guess_language(prose)
            for language, prose in ((source_language, source_prose), (target_language, mt_prose))
        )
        if worsens_quantities(source, mt, edited, *guesses):
            return True
    if (
        worsens_negation(source_prose, mt_prose, edited_prose, source_language, target_language)
        or drops_sentence(source_prose, mt_prose, edited_prose)
        or adds_source_text(source_prose, mt_prose, edited_prose, target_language)
    ):
        return True
    violations = find_meaning_violations(source, edited, languages)
    return bool(violations) and len(violations) > len(find_meaning_violations(source, mt, languages))
