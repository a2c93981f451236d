"""Loads `grammar.yaml`: noun classes, and the inflection of nouns, determiners and adjectives."""

import re
from collections import defaultdict
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from ...languages import get_base_language

PLURAL = "plural"
CASES = ("nominative", "accusative", "dative", "genitive")
NOMINATIVE, ACCUSATIVE, DATIVE, GENITIVE = CASES
MIN_COMPOUND_PART_LENGTH = 3
_LANGUAGE_CACHE_SIZE = 64
_MAX_NOUN_LENGTH = 60


class Inflection(NamedTuple):
    """A cell of a paradigm. `noun_class` is a gender, or `PLURAL`."""

    noun_class: str
    case: str


class Determiner(NamedTuple):
    """A determiner's paradigm, and the endings of the adjectives that follow it."""

    forms: dict[Inflection, str]
    adjective_endings: dict[Inflection, str]


class Noun(NamedTuple):
    """A noun's gender, and its nominative forms. `plural` is None if it is unknown."""

    gender: str
    singular: str
    plural: str | None


def copy_case(model: str, lowercase_word: str) -> str:
    """Return `lowercase_word` with a capital letter at each offset at which `model` has one."""
    return "".join(
        character.upper() if model[offset : offset + 1].isupper() else character
        for offset, character in enumerate(lowercase_word)
    )


def _parse_paradigm(endings_by_class: dict[str, str], stem: str = "") -> dict[Inflection, str]:
    return {
        Inflection(noun_class, case): (stem + ending).strip("-")
        for noun_class, endings in endings_by_class.items()
        for case, ending in zip(CASES, endings.split(), strict=True)
    }


def _parse_noun(entry: str, gender: str, plural_ending: str) -> Noun:
    singular, _, plural = entry.removeprefix("-").partition("/")
    return Noun(gender, singular, None if plural_ending == "?" else plural or singular + plural_ending)


class Grammar:
    """The grammar table of one language. Every lookup finds nothing if the language has no table.

    Attributes:
        is_invariant: Whether replacing a word never requires an inflection of it or of its neighbours.
        determiners: The determiner of each lowercased form. A language that has any also capitalizes its nouns.
        contractions: The preposition and the article that each contraction stands for.
    """

    def __init__(self, table: dict[str, Any]) -> None:
        self._table = table
        self._words = {name: frozenset(words.split()) for name, words in table.items() if isinstance(words, str)}
        self.is_invariant: bool = table.get("is_invariant", False)
        self.contractions = {form: tuple(words.split()) for form, words in table.get("contractions", {}).items()}
        self.determiners: dict[str, Determiner] = {}
        for paradigm in table.get("determiners", ()):
            adjective_endings = _parse_paradigm(table["adjective_endings"][paradigm["adjectives"]])
            for stem in paradigm["stems"].split():
                determiner = Determiner(_parse_paradigm(paradigm["endings"], stem), adjective_endings)
                self.determiners |= dict.fromkeys(determiner.forms.values(), determiner)
        self.cases_by_preposition: dict[str, set[str]] = {}
        for case, prepositions in table.get("prepositions", {}).items():
            for preposition in prepositions.split():
                self.cases_by_preposition.setdefault(preposition, set()).add(case)
        self.noun_classes = (*table.get("nouns", ()), PLURAL)
        self._nouns_by_form: dict[str, Noun] = {}
        self._suffix_forms: set[str] = set()
        for gender, entries_by_ending in table.get("nouns", {}).items():
            for plural_ending, entries in entries_by_ending.items():
                for entry in entries.split():
                    noun = _parse_noun(entry, gender, plural_ending)
                    forms = self.list_noun_forms(noun).keys()
                    self._nouns_by_form |= {form: noun for form in forms if form not in self._nouns_by_form}
                    if entry.startswith("-"):
                        self._suffix_forms.update(forms)

    def get_words(self, list_name: str) -> frozenset[str]:
        """Return one of the table's word lists."""
        return self._words.get(list_name, frozenset())

    def inflect_noun(self, noun: Noun, inflection: Inflection) -> str | None:
        """Return a form of `noun`, or None if that needs its unknown plural."""
        form = noun.plural if inflection.noun_class == PLURAL else noun.singular
        if form is None:
            return None
        endings = self._table["noun_endings"].get(inflection.noun_class, {}).get(inflection.case, {})
        return form + next((ending for pattern, ending in endings.items() if re.search(f"(?:{pattern})$", form)), "")

    def list_noun_forms(self, noun: Noun) -> dict[str, set[Inflection]]:
        """Return each form of `noun` with the inflections that it can stand for."""
        forms = defaultdict(set)
        for inflection in (Inflection(noun_class, case) for noun_class in (noun.gender, PLURAL) for case in CASES):
            if form := self.inflect_noun(noun, inflection):
                forms[form].add(inflection)
        return forms

    def find_noun(self, word: str) -> Noun | None:
        """Return the noun of which `word` is a form, by its longest known last part, or None."""
        lowercase = word.lower()
        for offset in range(max(0, len(word) - _MAX_NOUN_LENGTH), len(word)):
            ending = lowercase[offset:]
            head = self._nouns_by_form.get(ending)
            if head is None:
                continue
            starts_word = offset == 0 or word[offset - 1] == "-"
            # A longer word may end in a short noun by chance.
            is_compound = offset >= MIN_COMPOUND_PART_LENGTH and len(head.singular) > MIN_COMPOUND_PART_LENGTH
            if offset > 1 if ending in self._suffix_forms else starts_word or is_compound:
                singular = word[:offset] + copy_case(word[offset:], head.singular)
                return Noun(
                    head.gender, singular, head.plural and word[:offset] + copy_case(word[offset:], head.plural)
                )
        return None

    def is_noun(self, word: str) -> bool:
        """Return whether `word`, if it does not start a sentence, is spelled as a noun."""
        lowercase = word.lower()
        is_pronoun = lowercase in self.determiners or lowercase in self.get_words("subject_pronouns")
        return bool(self.determiners) and word[:1].isupper() and not is_pronoun


@cache
def _load_tables() -> dict[str, Any]:
    import yaml

    return yaml.load(files(__package__).joinpath("grammar.yaml").read_bytes(), yaml.CSafeLoader)


@lru_cache(_LANGUAGE_CACHE_SIZE)
def load_grammar(language: str | None) -> Grammar:
    """Return the grammar of a language tag."""
    return Grammar(_load_tables().get(get_base_language(language) or "", {}))
