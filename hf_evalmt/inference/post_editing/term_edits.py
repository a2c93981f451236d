"""Checks the grammar of the edits that add a term, and corrects it where the language's table allows."""

import re
from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import NamedTuple

from ...text.edits import Edit
from ...text.masking.masked_sentence import SENTINEL_PATTERN
from ...text.terminology.agreement import TOKEN_PATTERN, NounReplacement, is_verb, replace_noun
from ...text.terminology.termbase import Term, Termbase
from ...text.validation.edit_filter import EditGroup

_MIN_SHARED_HEAD_LENGTH = 4  # characters


class CorrectedGroups(NamedTuple):
    """Edit groups, and the target terms that they add without verified grammar."""

    groups: list[EditGroup]
    unverified_terms: list[str]


class _AddedTerm(NamedTuple):
    term: Term
    target: str
    token: re.Match[str]  # the token of the edit's replacement that contains the end of the term


def _edits_overlap(first: Edit, second: Edit) -> bool:
    return first.start <= second.end and second.start <= first.end


class TermEditChecker:
    """Inspects the edits of the masked sentence `mt`, whose source has `terms`."""

    def __init__(self, mt: str, termbase: Termbase, terms: Sequence[Term]) -> None:
        self._mt = mt
        self._termbase = termbase
        self._terms = terms
        self._grammar = termbase.target_grammar

    def _iterate_added_terms(self, edit: Edit) -> Iterator[_AddedTerm]:
        tokens = list(TOKEN_PATTERN.finditer(edit.replacement))
        for term in self._terms:
            old_count = len(self._termbase.find_target_spans(term, self._mt[edit.start : edit.end]))
            spans = self._termbase.find_target_spans(term, edit.replacement)
            for (_, end), target in spans.items() if len(spans) > old_count else ():
                yield _AddedTerm(term, target, next(token for token in tokens if token.end() >= end))

    def _find_nouns(self, text: str, start: int, end: int) -> list[re.Match[str]]:
        """Return the nouns of `text` that overlap the span from `start` to `end`."""
        return [
            token
            for token in TOKEN_PATTERN.finditer(text)
            if token.start() < end and start < token.end() and self._grammar.is_noun(token[0])
            if not SENTINEL_PATTERN.fullmatch(token[0]) and token[0].lower() not in self._grammar.contractions
        ]

    def is_ungrammatical(self, edit: Edit) -> bool:
        """Return whether `edit` puts a term in place of another word class, adds other nouns, or drops a word."""
        grammar = self._grammar
        old_words = TOKEN_PATTERN.findall(self._mt[edit.start : edit.end].lower())
        added_terms = list(self._iterate_added_terms(edit))
        if not grammar.determiners or not old_words or not added_terms:
            return False
        old_nouns = self._find_nouns(self._mt, edit.start, edit.end)
        noun_terms = [added_term for added_term in added_terms if self._termbase.is_noun_term(added_term.target)]
        if not noun_terms:
            replaces_noun = bool(old_nouns) and old_nouns[0].start() > 0 and edit.replacement.islower()
            return replaces_noun or all(
                word in grammar.cases_by_preposition or word in grammar.determiners for word in old_words
            )
        is_plural = any(added_term.term.is_inflected for added_term in noun_terms)  # it can look like an infinitive
        if all(is_verb(grammar, self._mt, noun) and not is_plural for noun in old_nouns):
            return True
        max_noun_count = len(old_nouns) + sum(added_term.target.count(" ") for added_term in noun_terms)
        new_nouns = self._find_nouns(edit.replacement, 0, len(edit.replacement))
        is_followed_by_word = any(map(str.isalpha, self._mt[old_nouns[-1].end() : edit.end]))
        drops_next_word = is_followed_by_word and any(noun.end() == len(edit.replacement) for noun in new_nouns)
        return drops_next_word or len(new_nouns) > max_noun_count

    def _replace_noun(self, edit: Edit, added_term: _AddedTerm, old_noun: re.Match[str]) -> NounReplacement | None:
        term, target, token = added_term
        if " " in target or not self._termbase.is_noun_term(target):
            return None
        new_word = token[0]
        if edit.start > old_noun.start() or edit.end < old_noun.end():  # the edit changes a part of the compound
            if new_word != edit.replacement:
                return None
            new_word = self._mt[old_noun.start() : edit.start] + new_word + self._mt[edit.end : old_noun.end()]
        head = commonprefix([new_word[::-1], old_noun[0][::-1]])[::-1]
        if len(head) >= _MIN_SHARED_HEAD_LENGTH and target.lower() in new_word[: -len(head) + 1].lower():
            return NounReplacement(
                old_noun.start(), [Edit(*old_noun.span(), new_word)], True
            )  # the compound keeps its last part
        is_whole_word = self._termbase.is_form_of_target(new_word, target)
        gender = self._termbase.genders.get(target) if is_whole_word else None
        new_word = target if is_whole_word else new_word
        return replace_noun(self._grammar, self._mt, old_noun.span(), new_word, gender, term.is_inflected)

    def _correct_edit(self, edit: Edit, added_terms: list[_AddedTerm]) -> list[NounReplacement] | None:
        """Return a replacement for each of `added_terms`, or None if one of them has none."""
        old_nouns = self._find_nouns(self._mt, edit.start, edit.end)
        new_offsets = [noun.start() for noun in self._find_nouns(edit.replacement, 0, len(edit.replacement))]
        if len(old_nouns) == len(new_offsets) + 1 and old_nouns[0].start() == 0:
            del old_nouns[0]  # an initial verb or adjective
        if len(old_nouns) != len(new_offsets):
            return None
        old_noun_by_offset = dict(zip(new_offsets, old_nouns, strict=True))
        replacements = []
        for added_term in added_terms:
            old_noun = old_noun_by_offset.pop(added_term.token.start(), None)
            replacement = old_noun and self._replace_noun(edit, added_term, old_noun)
            if replacement is None:
                return None
            replacements.append(replacement)
        return replacements

    def _follows_sound_dependent_word(self, edit: Edit) -> bool:
        words = [*TOKEN_PATTERN.findall(self._mt, 0, edit.start)[-1:], *TOKEN_PATTERN.findall(edit.replacement)]
        return any(word.lower() in self._grammar.get_words("sound_dependent_words") for word in words)

    def correct_groups(self, groups: Sequence[EditGroup]) -> CorrectedGroups:
        """Replace each of `groups` that adds nouns with edits that inflect them and make their modifiers agree.

        Any other group that touches these noun phrases is dropped.
        """
        corrected_groups: list[EditGroup] = []
        other_groups: list[tuple[EditGroup, list[str]]] = []
        unverified_terms = []
        phrases: list[Edit] = []  # the spans of the corrected noun phrases
        for group in groups:
            terms_by_edit = {edit: terms for edit in group if (terms := list(self._iterate_added_terms(edit)))}
            targets = [added_term.target for terms in terms_by_edit.values() for added_term in terms]
            if self._grammar.is_invariant:
                other_groups.append(
                    (group, targets if any(map(self._follows_sound_dependent_word, terms_by_edit)) else [])
                )
                continue
            corrections = [self._correct_edit(edit, terms) for edit, terms in terms_by_edit.items()]
            if not corrections or None in corrections:
                other_groups.append((group, targets))
                continue
            replacements = [replacement for correction in corrections for replacement in correction or ()]
            for target, replacement in zip(targets, replacements, strict=True):
                phrase = Edit(replacement.start, replacement.edits[-1].end, "")
                if not any(_edits_overlap(phrase, other) for other in phrases):
                    phrases.append(phrase)
                    corrected_groups.append(tuple(replacement.edits))
                    unverified_terms += [] if replacement.is_verified else [target]
        for group, targets in other_groups:
            if not any(_edits_overlap(edit, phrase) for edit in group for phrase in phrases):
                corrected_groups.append(group)
                unverified_terms += targets
        return CorrectedGroups(corrected_groups, unverified_terms)
