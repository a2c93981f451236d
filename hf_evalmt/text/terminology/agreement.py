"""Replaces a noun with a term, and inflects the term, its determiner and its adjectives so that they agree."""

import re
from typing import NamedTuple

from ..edits import Edit
from ..words import WORD_CHARACTER, CharSpan
from .grammar import ACCUSATIVE, CASES, GENITIVE, NOMINATIVE, PLURAL, Grammar, Inflection, Noun, copy_case

TOKEN_PATTERN = re.compile(rf"{WORD_CHARACTER}+(?:-{WORD_CHARACTER}+)*|\S")  # a hyphenated compound is one token
_QUOTATION_MARKS = set("\"'„“”‚‘’«»")
_MAX_ADJECTIVE_COUNT = 3
_MAX_DETERMINER_DISTANCE = 4  # tokens


class NounReplacement(NamedTuple):
    """The start of a noun phrase, the edits that replace its noun, and whether the result is known to agree."""

    start: int
    edits: list[Edit]
    is_verified: bool


class _NounPhrase(NamedTuple):
    """A noun with the tokens that agree with it. Each list of context tokens starts with the nearest."""

    preceding_tokens: list[re.Match[str]]
    determiner_token: re.Match[str] | None
    adjectives: list[re.Match[str]]
    is_delimited: bool  # if not, `adjectives` may be verbs or adverbs
    following_words: list[str]


def _get_word(tokens: list[re.Match[str]], index: int = 0) -> str:
    return tokens[index][0].lower() if index < len(tokens) else ""


def _get_adjective_stem(grammar: Grammar, token: re.Match[str], is_first_token: bool) -> str | None:
    """Return the stem of `token` if it is spelled like an inflected adjective."""
    word = token[0].lower()
    function_words = (grammar.determiners, grammar.cases_by_preposition, grammar.get_words("uninflected_words"))
    is_noun = not token[0][0].islower() and (not is_first_token or grammar.find_noun(word) is not None)
    if is_noun or any(word in words for words in function_words):
        return None
    ending = next((ending for ending in grammar.get_words("all_adjective_endings") if word.endswith(ending)), None)
    return ending and token[0][: -len(ending)]


def _parse_noun_phrase(grammar: Grammar, text: str, noun_span: CharSpan) -> _NounPhrase:
    tokens = [token for token in TOKEN_PATTERN.finditer(text, 0, noun_span[0]) if token[0] not in _QUOTATION_MARKS]
    adjectives: list[re.Match[str]] = []
    while tokens and len(adjectives) < _MAX_ADJECTIVE_COUNT:
        if not _get_adjective_stem(grammar, tokens[-1], len(tokens) == 1):
            break
        adjectives.append(tokens.pop())
    tokens.reverse()
    has_determiner = bool(tokens) and any(
        _get_word(tokens) in forms for forms in (grammar.determiners, grammar.contractions)
    )
    is_phrase_start = not tokens or _get_word(tokens) in {
        *grammar.cases_by_preposition,
        *grammar.get_words("conjunctions"),
    }
    determiner_token = tokens.pop(0) if has_determiner else None
    following_words = [word for word in TOKEN_PATTERN.findall(text, noun_span[1]) if word not in _QUOTATION_MARKS]
    return _NounPhrase(tokens, determiner_token, adjectives, has_determiner or is_phrase_start, following_words)


def _split_determiner(grammar: Grammar, phrase: _NounPhrase) -> tuple[str, str]:
    """Return the word before the determiner, and the determiner. A contraction stands for both."""
    word = phrase.determiner_token[0].lower() if phrase.determiner_token else ""
    previous_word, determiner = grammar.contractions.get(word) or (_get_word(phrase.preceding_tokens), word)
    return previous_word, determiner


def _find_inflections(grammar: Grammar, phrase: _NounPhrase, old_word: str, is_plural: bool) -> list[Inflection]:
    """Return the inflections that the old noun phrase can have, the most probable first."""
    previous_word, determiner_word = _split_determiner(grammar, phrase)
    inflections = {Inflection(noun_class, case) for noun_class in grammar.noun_classes for case in CASES}
    if phrase.is_delimited:
        determiner = grammar.determiners[determiner_word]
        inflections = {
            inflection
            for inflection, form in determiner.forms.items()
            if form == determiner_word
            and all(adjective[0].endswith(determiner.adjective_endings[inflection]) for adjective in phrase.adjectives)
        }
    if old_noun := grammar.find_noun(old_word):
        # The table has one genitive ending for each noun, although some nouns have two.
        genitive = {Inflection(old_noun.gender, GENITIVE)}
        inflections &= grammar.list_noun_forms(old_noun).get(old_word, genitive)
    if phrase.is_delimited:
        cases = grammar.cases_by_preposition.get(previous_word, CASES)
        inflections = {inflection for inflection in inflections if inflection.case in cases}

    def prefer_inflections(preferred: set[Inflection]) -> set[Inflection]:
        return inflections & preferred or inflections

    inflections = prefer_inflections({other for other in inflections if (other.noun_class == PLURAL) == is_plural})
    is_first = not previous_word[:1].isalnum()
    likely_cases: tuple[str, ...] = ()
    if previous_word in grammar.cases_by_preposition:
        pass
    elif not determiner_word:
        likely_cases = (NOMINATIVE, ACCUSATIVE)
    elif previous_word in grammar.get_words("subject_pronouns"):
        likely_cases = (ACCUSATIVE,)
    elif is_first and grammar.get_words("subject_verbs").intersection(phrase.following_words[:1]):
        likely_cases = (NOMINATIVE,)
    elif phrase.preceding_tokens and grammar.is_noun(phrase.preceding_tokens[0][0]):
        likely_cases = (GENITIVE,)
    inflections = prefer_inflections({other for other in inflections if other.case in likely_cases})
    return sorted(inflections, key=lambda other: (other.case != (NOMINATIVE if is_first else ACCUSATIVE), other))


def _inflect_modifiers(grammar: Grammar, phrase: _NounPhrase, inflection: Inflection) -> list[Edit]:
    """Return the edits that give the determiner and the adjectives of `phrase` the form for `inflection`."""
    previous_word, old_form = _split_determiner(grammar, phrase)
    determiner = grammar.determiners[old_form]
    token = phrase.determiner_token
    edits = []
    if token and (new_form := determiner.forms[inflection]) != old_form:
        is_contracted = token[0].lower() in grammar.contractions
        contraction = next(
            (form for form, words in grammar.contractions.items() if words == (previous_word, new_form)), None
        )
        first_token = token
        if (
            contraction
            and not is_contracted
            and not token.string[phrase.preceding_tokens[0].end() : token.start()].strip()
        ):
            first_token, new_form = phrase.preceding_tokens[0], contraction
        elif is_contracted:
            new_form = contraction or f"{previous_word} {new_form}"
        edits.append(Edit(first_token.start(), token.end(), copy_case(first_token[0][0], new_form)))
    for adjective in reversed(phrase.adjectives):
        form = f"{_get_adjective_stem(grammar, adjective, True)}{determiner.adjective_endings[inflection]}"
        if form != adjective[0]:
            edits.append(Edit(*adjective.span(), form))
    return edits


def _has_unparsed_agreement(grammar: Grammar, phrase: _NounPhrase) -> bool:
    """Return whether a word that `phrase` does not inflect may depend on the noun's gender."""
    following_words = [word for word in phrase.following_words if word not in grammar.cases_by_preposition]
    if following_words[:1] == [","] and grammar.get_words("relative_pronouns").intersection(following_words[1:2]):
        return True
    if grammar.get_words("anaphors").intersection(following_words):
        return True
    previous_word, determiner_word = _split_determiner(grammar, phrase)
    if determiner_word:  # after a comma, it may be a relative pronoun
        is_after_comma = "," in (
            previous_word,
            _get_word(phrase.preceding_tokens, 1)[: previous_word in grammar.cases_by_preposition],
        )
        return is_after_comma and determiner_word in grammar.get_words("relative_pronouns")
    if phrase.adjectives:
        return True
    for token in phrase.preceding_tokens[:_MAX_DETERMINER_DISTANCE]:
        word = token[0].lower()
        if word in grammar.cases_by_preposition:
            break
        if (
            word in grammar.determiners
            or word in grammar.contractions
            or word in grammar.get_words("other_determiners")
        ):
            return True
    return False


def replace_noun(
    grammar: Grammar, text: str, noun_span: CharSpan, new_word: str, gender: str | None, is_plural: bool
) -> NounReplacement | None:
    """Return the edits that put a form of `new_word` at `noun_span` of `text`, or None if the table cannot tell them.

    Args:
        grammar: The grammar of the language of `text`.
        text: A sentence.
        noun_span: The noun to replace.
        new_word: Any form of the new noun.
        gender: The gender that the termbase gives `new_word`, which takes precedence over the table.
        is_plural: Whether the source has a plural. It decides only where `text` is ambiguous.
    """
    new_noun = grammar.find_noun(new_word)
    if gender in grammar.noun_classes and gender and (new_noun is None or new_noun.gender != gender):
        new_noun = Noun(gender, new_word, None)
    phrase = _parse_noun_phrase(grammar, text, noun_span)
    old_inflections = _find_inflections(grammar, phrase, text[slice(*noun_span)], is_plural)
    if new_noun is None or not old_inflections or phrase.following_words[:1] == ["-"]:
        return None
    options = []
    changes_gender = False
    for noun_class, case in old_inflections:
        inflection = Inflection(PLURAL if noun_class == PLURAL else new_noun.gender, case)
        changes_gender |= inflection.noun_class != noun_class
        form = grammar.inflect_noun(new_noun, inflection)
        if form is None or (noun_class != PLURAL and new_word != new_noun.singular):  # a plural term stays plural
            return None
        edits = _inflect_modifiers(grammar, phrase, inflection) if phrase.is_delimited else []
        options.append([*edits, Edit(*noun_span, form)])
    is_unambiguous = all(edits == options[0] for edits in options)
    is_verified = is_unambiguous and not (changes_gender and _has_unparsed_agreement(grammar, phrase))
    modifiers = filter(None, [phrase.determiner_token, *phrase.adjectives] if phrase.is_delimited else [])
    start = min((modifier.start() for modifier in modifiers), default=noun_span[0])
    return NounReplacement(min(start, options[0][0].start), options[0], is_verified)


def is_verb(grammar: Grammar, text: str, token: re.Match[str]) -> bool:
    """Return whether the capitalized `token` is a verb that starts the sentence `text`."""
    if any(character.isalpha() for character in text[: token.start()].rpartition(":")[2]):
        return False
    next_token = TOKEN_PATTERN.search(text, token.end())
    if next_token and next_token[0].lower() in grammar.get_words("subject_pronouns"):
        return True
    return token[0].endswith(tuple(grammar.get_words("infinitive_endings"))) and grammar.find_noun(token[0]) is None
