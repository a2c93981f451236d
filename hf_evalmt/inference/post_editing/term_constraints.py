"""Terminology constraints in post-editing: term hints, forced decoding, and term warnings."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os.path import commonprefix
from typing import NamedTuple, Protocol

from ...data.tokenizer_adapters import TokenizerAdapter
from ...engines.protocols import SearchResult
from ...text.edits import Edit, apply_edits
from ...text.masking.masked_sentence import MaskedSentence
from ...text.masking.policy import Glossary, MaskingPolicy
from ...text.terminology.hint_format import format_term_hint
from ...text.terminology.termbase import Term, Termbase
from ...text.validation.edit_filter import EditGroup, apply_valid_edits
from ...text.words import LETTER_PATTERN, WORD_PATTERN
from .term_edits import TermEditChecker
from .word_alignment import AlignedSpan, EmbeddingAligner

_MIN_FORCED_LOG_PROB = math.log(0.01)  # of a forced term's first token; below it, the model doubts the term


class TermConstraints:
    """The termbase terms that one sentence must contain, and the glossary terms that it must keep."""

    def __init__(self, source: MaskedSentence, mt: MaskedSentence, termbase: Termbase, glossary: Glossary) -> None:
        self.source = source
        self.mt = mt
        self.terms = termbase.find_terms(source.masked_text)
        self.termbase = termbase
        self._glossary = glossary

    @cached_property
    def _mt_occurrence_counts(self) -> list[int]:
        return self.termbase.count_term_occurrences(self.terms, self.mt.masked_text)

    @cached_property
    def edit_checker(self) -> TermEditChecker:
        """Checks the grammar of the edits that add a term."""
        return TermEditChecker(self.mt.masked_text, self.termbase, self.terms)

    @cached_property
    def _mt_forbidden_counts(self) -> Counter[str]:
        return self._count_forbidden_terms(self.mt.masked_text)

    def _count_forbidden_terms(self, text: str) -> Counter[str]:
        return Counter(occurrence.text for occurrence in self.termbase.find_forbidden_terms(self.terms, text))

    def format_hints(self) -> list[str]:
        """Return a hint for each term that occurs less often in the `mt` than in the source."""
        return [
            format_term_hint(term.source, term.targets[0])
            for term, count in zip(self.terms, self._mt_occurrence_counts, strict=True)
            if count < len(term.spans)
        ]

    def count_occurrences(self, term: Term, text: str) -> int:
        """Return how often `text` contains a translation of `term`, up to its count in the source."""
        return self.termbase.count_term_occurrences([term], text)[0]

    def count_added_occurrences(self, edits: Sequence[Edit]) -> list[int]:
        """Return the change that `edits` cause in each term's occurrence count."""
        counts = self.termbase.count_term_occurrences(self.terms, apply_edits(self.mt.masked_text, sorted(edits)))
        return [count - mt_count for count, mt_count in zip(counts, self._mt_occurrence_counts, strict=True)]

    def _obeys_termbase(self, edits: Sequence[Edit]) -> bool:
        """Return whether `edits` remove no required term and add no forbidden term."""
        if not self.termbase:
            return True
        forbidden_counts = self._count_forbidden_terms(apply_edits(self.mt.masked_text, sorted(edits)))
        return (
            forbidden_counts <= self._mt_forbidden_counts and min(self.count_added_occurrences(edits), default=0) >= 0
        )

    def apply_edit_groups(self, groups: Sequence[EditGroup]) -> tuple[str, list[Edit]]:
        """Return the `mt` with those `groups` that pass the edit checks and obey the termbase, and their edits."""
        if self.terms:
            groups = self.edit_checker.correct_groups(groups).groups
        targets = [target for term in self.terms for target in term.targets]
        return apply_valid_edits(self.source, self.mt, groups, self._glossary, self._obeys_termbase, targets)


class TermInsertion(NamedTuple):
    """A target term that must replace the word at `mt_offset`.

    Attributes:
        preceding_text: The edited text before the word.
        following_text: The `mt` after the word, if the word can be replaced without the model's help; else None.
    """

    mt_offset: int
    preceding_text: str
    target_term: str
    following_text: str | None


@dataclass(eq=False)
class TermPlacement:
    """Checks where one hypothesis's `edit_groups` put the terms. Without an `aligner`, every position is accepted.

    Attributes:
        doubted_terms: The target terms that were forced although the model found them improbable.
    """

    constraints: TermConstraints
    edit_groups: Sequence[EditGroup]
    aligner: EmbeddingAligner | None
    doubted_terms: list[str] = field(default_factory=list)

    @cached_property
    def _alignments(self) -> list[tuple[Term, list[AlignedSpan]]]:
        """Each term with the `mt` spans that translate it: its forbidden translations, or else the aligned words."""
        terms = self.constraints.terms
        forbidden_terms = self.constraints.termbase.find_forbidden_terms(terms, self.constraints.mt.masked_text)
        alignments = []
        for term in terms:
            spans = [AlignedSpan([occurrence.span], []) for occurrence in forbidden_terms if occurrence.term == term]
            if self.aligner is not None:
                aligned_spans = list(map(self.aligner.align_phrase, term.spans))
                compound_spans = [span for aligned_span in aligned_spans for span in aligned_span.compound_spans]
                spans = [span._replace(compound_spans=compound_spans) for span in spans]
                if len(spans) < len(term.spans):
                    spans += aligned_spans
            alignments.append((term, spans))
        return alignments

    @cached_property
    def forced_decisions(self) -> dict[EditGroup, bool]:
        """For each group that adds a term: True (accept) if it replaces the aligned word grammatically, else False.

        A group that only deletes words is rejected too, since a term hint can make the model skip words.
        """
        if not self.constraints.terms:
            return {}
        decisions = {}
        has_hints = bool(self.constraints.format_hints())
        for group in self.edit_groups:
            added_counts = self.constraints.count_added_occurrences(group)
            is_aligned_by_term = [
                not aligned_spans or any(span.accepts_edits(group, term.targets[0]) for span in aligned_spans)
                for added_count, (term, aligned_spans) in zip(added_counts, self._alignments, strict=True)
                if added_count > 0
            ]
            if is_aligned_by_term:
                is_ungrammatical = any(map(self.constraints.edit_checker.is_ungrammatical, group))
                decisions[group] = all(is_aligned_by_term) and not is_ungrammatical
            elif has_hints and not any(LETTER_PATTERN.search(edit.replacement) for edit in group):
                mt = self.constraints.mt.masked_text
                if any(LETTER_PATTERN.search(mt, edit.start, edit.end) for edit in group):
                    decisions[group] = False
        return decisions

    @property
    def term_groups(self) -> list[EditGroup]:
        """The groups that add a term at an accepted position."""
        return [group for group, is_accepted in self.forced_decisions.items() if is_accepted]

    @cached_property
    def added_term_count(self) -> int:
        """The number of term occurrences that valid, correctly aligned edits add."""
        if not self.term_groups:
            return 0
        _, accepted_edits = self.constraints.apply_edit_groups(self.term_groups)
        return sum(self.constraints.count_added_occurrences(accepted_edits))

    def find_next_insertion(self, previous_offset: int) -> TermInsertion | None:
        """Return the first `mt` word after `previous_offset` that a missing term should replace, if there is one."""
        mt = self.constraints.mt.masked_text
        count_occurrences = self.constraints.count_occurrences
        edits = sorted(edit for group in self.edit_groups if self.forced_decisions.get(group, True) for edit in group)
        edited_text = apply_edits(mt, edits)
        insertions = []
        for term, aligned_spans in self._alignments:
            if count_occurrences(term, edited_text) >= len(term.spans):
                continue
            term_edits = [edit for edit in edits if count_occurrences(term, edit.replacement) > 0]
            for aligned_span in aligned_spans:
                if not aligned_span.word_spans or aligned_span.is_replaced_by(term_edits):
                    continue
                start, end = aligned_span.word_spans[0]
                if start > previous_offset and count_occurrences(term, mt[start:end]) == 0:
                    insertions.append((start, end, term.targets[0], len(aligned_span.word_spans) == 1))
        if not insertions:
            return None
        offset, end, target_term, is_single_word = min(insertions)
        is_replaceable = is_single_word and self.constraints.termbase.is_noun_term(target_term)
        is_first_word = not WORD_PATTERN.search(mt, 0, offset)
        if is_first_word and mt[offset].isupper():
            target_term = target_term[0].upper() + target_term[1:]
        preceding_text = apply_edits(mt[:offset], [edit for edit in edits if edit.end < offset])
        return TermInsertion(offset, preceding_text, target_term, mt[end:] if is_replaceable else None)


def _encode_target_prefix(tokenizer: TokenizerAdapter, insertion: TermInsertion, mt: str) -> tuple[int, ...]:
    """Return the target up to the first token that differs from `mt`. The model completes and may inflect the term."""
    term_ids, mt_ids = tokenizer.encode(
        [insertion.preceding_text + insertion.target_term, insertion.preceding_text + mt[insertion.mt_offset :]]
    )
    common_length = len(commonprefix([term_ids, mt_ids]))
    return tuple(term_ids[:-1][: common_length + 1])  # without EOS


class _Candidate(Protocol):
    @property
    def term_placement(self) -> TermPlacement: ...

    @property
    def search_result(self) -> SearchResult: ...


def enforce_terms[Candidate: _Candidate](
    candidates: dict[int, Candidate],
    tokenizer: TokenizerAdapter,
    decode_with_prefixes: Callable[[dict[int, tuple[int, ...]]], dict[int, Candidate]],
) -> dict[int, Candidate]:
    """Force each missing term at its aligned word, left to right, and keep each new candidate that adds more terms.

    Args:
        candidates: The candidates of the unconstrained search, by sentence index.
        tokenizer: Encodes the target prefixes.
        decode_with_prefixes: Returns a new candidate for each sentence index, given its target prefix.

    Returns:
        The best candidate for each sentence index.
    """
    best_candidates = dict(candidates)
    last_offsets = {index: -1 for index, candidate in candidates.items() if candidate.term_placement.constraints.terms}

    def keep_improvements(
        insertions: dict[int, TermInsertion], prefixes: dict[int, tuple[int, ...]], is_doubted: bool
    ) -> set[int]:
        """Decode with `prefixes`, and return the indices whose best candidate has changed."""
        improved_indices = set()
        for index, candidate in decode_with_prefixes(prefixes).items():
            placement, previous_placement = candidate.term_placement, best_candidates[index].term_placement
            if placement.added_term_count > previous_placement.added_term_count:
                placement.doubted_terms = list(previous_placement.doubted_terms)
                forced_token = candidate.search_result.token_log_probs[: len(prefixes[index])][-1:]
                if is_doubted or any(token.log_prob < _MIN_FORCED_LOG_PROB for token in forced_token):
                    placement.doubted_terms.append(insertions[index].target_term)
                best_candidates[index] = candidate
                improved_indices.add(index)
        return improved_indices

    while last_offsets:
        insertions = {
            index: insertion
            for index, last_offset in last_offsets.items()
            if (insertion := best_candidates[index].term_placement.find_next_insertion(last_offset))
        }
        last_offsets = {index: insertion.mt_offset for index, insertion in insertions.items()}
        prefixes = {
            index: _encode_target_prefix(
                tokenizer, insertion, candidates[index].term_placement.constraints.mt.masked_text
            )
            for index, insertion in insertions.items()
        }
        improved_indices = keep_improvements(insertions, prefixes, is_doubted=False)
        # Where the model did not complete a noun, force the entire sentence. The grammar table then inflects the noun.
        prefixes = {
            index: tuple(tokenizer.encode([preceding_text + target_term + following_text])[0])
            for index, (_, preceding_text, target_term, following_text) in insertions.items()
            if following_text is not None and index not in improved_indices
        }
        keep_improvements(insertions, prefixes, is_doubted=True)
    return best_candidates


def get_term_edit_warnings(placements: Iterable[TermPlacement]) -> list[str]:
    """Return the warnings about added terms whose position or grammar is uncertain."""
    warnings = []
    for placement in placements:
        if not placement.added_term_count:
            continue
        if placement.aligner is None:
            warnings.append("check the terms: this model cannot tell whether they replaced the right words")
        warnings += [f"check the term {term}: the model doubts that it fits here" for term in placement.doubted_terms]
        _, unverified_terms = placement.constraints.edit_checker.correct_groups(placement.term_groups)
        warnings += [f"check the term {term}: its inflection and agreement are unverified" for term in unverified_terms]
    return list(dict.fromkeys(warnings))


def get_termbase_warnings(termbase: Termbase, source: str, translation: str) -> list[str]:
    """Return a warning for each term of the segment `source` that `translation` lacks, and for each forbidden term."""
    if not termbase:
        return []
    terms = termbase.find_terms(MaskedSentence(source, MaskingPolicy()).masked_text)
    masked_translation = MaskedSentence(translation, MaskingPolicy()).masked_text
    counts = termbase.count_term_occurrences(terms, masked_translation)
    warnings = [
        f"lacks the term {term.targets[0]}, for {term.source}"
        for term, count in zip(terms, counts, strict=True)
        if count == 0
    ]
    occurrences = termbase.find_forbidden_terms(terms, masked_translation)
    return warnings + list(dict.fromkeys(f"has the forbidden term {occurrence.text}" for occurrence in occurrences))
