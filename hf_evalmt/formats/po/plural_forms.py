"""gettext plural rules: defaults for a catalog that has none, and the counts that select each plural form.

Babel's rules come from CLDR and differ from gettext's, so they cannot replace this table.
"""

import gettext
import re
from functools import lru_cache

from ...languages import get_base_language

_SLAVIC_FEW_CONDITION = "n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20)"
_LANGUAGES_BY_RULE = {
    "nplurals=1; plural=0;": "id ja km ko lo ms my th vi zh",
    "nplurals=2; plural=(n != 1);": "af bg bn ca da de el en eo es et eu fi gl he hi hu it nb nl nn no pt sq sv sw tr",
    "nplurals=2; plural=(n > 1);": "fa fr oc pt-BR",
    "nplurals=3; plural=(n==1 ? 0 : n>=2 && n<=4 ? 1 : 2);": "cs sk",
    "nplurals=3; plural=(n==1 ? 0 : n==0 || (n%100>0 && n%100<20) ? 1 : 2);": "ro",
    f"nplurals=3; plural=(n==1 ? 0 : {_SLAVIC_FEW_CONDITION} ? 1 : 2);": "pl",
    f"nplurals=3; plural=(n%10==1 && n%100!=11 ? 0 : {_SLAVIC_FEW_CONDITION} ? 1 : 2);": "be bs hr ru sr uk",
    "nplurals=3; plural=(n%10==1 && n%100!=11 ? 0 : n%10>=2 && (n%100<10 || n%100>=20) ? 1 : 2);": "lt",
    "nplurals=3; plural=(n%10==1 && n%100!=11 ? 0 : n != 0 ? 1 : 2);": "lv",
    "nplurals=4; plural=(n%100==1 ? 0 : n%100==2 ? 1 : n%100==3 || n%100==4 ? 2 : 3);": "sl",
    "nplurals=6; plural=(n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5);": "ar",
}
_RULES_BY_LANGUAGE = {
    language: rule for rule, languages in _LANGUAGES_BY_RULE.items() for language in languages.split()
}
_RULE_PATTERN = re.compile(r"nplurals=(?P<form_count>\d+); plural=(?P<expression>.+);")
_MAX_SAMPLED_COUNT = 1000  # as in msgfmt
_MIN_FREQUENT_FORM_SIZE = 5  # msgfmt requires all directives in a form that this many sampled counts select


def get_default_plural_rule(language: str) -> str | None:
    """Return the conventional `Plural-Forms` header value for `language`, or None if it is unknown."""
    regional_rule = _RULES_BY_LANGUAGE.get(language.replace("_", "-"))
    return regional_rule or _RULES_BY_LANGUAGE.get(get_base_language(language) or "")


def find_plural_rule(header: str, allow_spaces: bool = True) -> str | None:
    """Return the plural rule in `header` in canonical form, or None if it has no valid one, as in a template.

    Like gettext, this searches the whole header for each of the two assignments, and ignores the text around them.
    gettext does not accept spaces before their `=`, which `allow_spaces` permits.
    """
    equals = " *=" if allow_spaces else "="
    form_count = re.search(rf"nplurals{equals}\s*0*([1-9][0-9]?)(?![0-9])", header)
    expression = re.search(rf"plural{equals}([^;\n]+)", header)
    rule = f"nplurals={form_count[1]}; plural={expression[1].strip()};" if form_count and expression else None
    return rule if group_counts_by_form(rule) else None


@lru_cache
def group_counts_by_form(rule: str | None) -> list[set[int]] | None:
    """Return the counts up to 1000 that select each plural form of the canonical `rule`, or None if it is invalid."""
    match = _RULE_PATTERN.fullmatch(rule or "")
    if match is None:
        return None
    counts_by_form: list[set[int]] = [set() for _ in range(int(match["form_count"]))]
    try:
        select_form = gettext.c2py(match["expression"])
        for count in range(_MAX_SAMPLED_COUNT + 1):
            counts_by_form[select_form(count)].add(count)
    except (ValueError, ZeroDivisionError, IndexError, SyntaxError):
        return None
    return counts_by_form


def is_rare_form(counts: set[int]) -> bool:
    """Return whether msgfmt allows the plural form for `counts` to omit the number."""
    return 0 < len(counts) < _MIN_FREQUENT_FORM_SIZE
