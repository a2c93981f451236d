"""Sampling of training hints (terminology constraints and fuzzy matches) from a corpus of triplets alone."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from ...text.edits import Edit, apply_edits
from ...text.terminology.fuzzy_match import SentenceIndex
from ...text.terminology.hint_format import format_match_hint, format_term_hint
from ...text.terminology.lexicon import Lexicon, find_words
from .term_inventory import TermInventory, TermOccurrence, find_phrase_spans, replace_term

# The probability that a row gets each type of hint, if one is available.
_TERM_PROBABILITY = 0.33
_RETRIEVED_MATCH_PROBABILITY = 0.25
_SYNTHETIC_MATCH_PROBABILITY = 0.1  # low, because a synthetic match reveals most of the post-edit

_TERM_COUNTS = (1, 1, 1, 2, 2, 3)  # sampled uniformly
_SUBSTITUTION_PROBABILITY = 0.75  # of a term, if the post-edit also has words that the mt lacks
_INPUT_SUBSTITUTION_PROBABILITY = 0.65  # that a substitution changes the source and the mt, not the post-edit
_BASE_FORM_PROBABILITY = 0.9  # that a hint gives the base form, as a termbase does, instead of the inflected one
_TWO_WORD_PROBABILITY = 0.2  # of a term that is substituted in the post-edit
_PERTURBATION_COUNTS = (0, 1, 1, 1, 1, 2, 2, 2, 3)  # of a synthetic match; sampled uniformly
_ALIGNED_PERTURBATION_PROBABILITY = 0.7


class HintedRow(NamedTuple):
    """A training row whose `post_edit` obeys its `hints`."""

    source: str
    mt: str
    post_edit: str
    hints: tuple[str, ...] = ()


def _replace_phrase(text: str, phrase: str, replacement: str) -> str:
    return apply_edits(text, [Edit(*span, replacement) for span in find_phrase_spans(text, phrase)])


def _perturb_word(sentence: str, corpus_sentences: Sequence[str], generator: Random) -> str:
    """Return `sentence` with one word substituted, deleted or inserted. New words come from `corpus_sentences`."""
    words = find_words(sentence)
    candidate_words = find_words(generator.choice(corpus_sentences))
    if len(words) < 2 or not candidate_words:
        return sentence
    old_word = generator.choice(words)
    new_word = generator.choice(candidate_words)[0]
    replacement = generator.choice((new_word, new_word, new_word, "", f"{old_word[0]} {new_word}"))
    return apply_edits(sentence, [Edit(*old_word.span(), replacement)]).replace("  ", " ").strip()


class HintSampler:
    """Samples terms from words that post-editors inserted or from substitutions, and retrieved or synthetic matches.

    A substituted term is predictable only from its hint, which trains the model to follow unseen terms. Most
    substitutions put another term, with the determiners that precede it in the corpus, into the source and the mt. The
    real post-edit is then the target, so the model learns to inflect a term and to make its determiners agree.
    Retrieved matches rarely have a high similarity, so synthetic ones train it to rely on those that do.
    """

    def __init__(self, sources: Sequence[str], post_edits: Sequence[str]) -> None:
        self.post_edits = post_edits
        self.source_index = SentenceIndex(sources)
        self.lexicon = Lexicon(sources, post_edits)
        self.inventory = TermInventory(self.lexicon, sources, post_edits)

    def sample_hints(self, source: str, mt: str, post_edit: str, generator: Random) -> HintedRow:
        """Return the row with its hints, often none. Terms take precedence over a match."""
        row = HintedRow(source, mt, post_edit)
        match_target = post_edit
        if generator.random() < _TERM_PROBABILITY:
            row, match_target = self._sample_term_hints(row, generator)
        return row._replace(hints=(*row.hints, *self._sample_match_hints(row.source, match_target, generator)))

    def _sample_term_form(self, word: str, generator: Random) -> str:
        return self.inventory.get_base_form(word) if generator.random() < _BASE_FORM_PROBABILITY else word

    def _sample_terms(self, row: HintedRow, generator: Random) -> list[TermOccurrence]:
        """Return occurrences whose source phrases and target words are distinct."""
        terms = [term for term in self.inventory.find_terms(row.source, row.post_edit) if not term.target.isdigit()]
        inserted_terms = [term for term in terms if self._is_missing(term, row.mt)]
        sampled_terms: list[TermOccurrence] = []
        for _ in range(generator.choice(_TERM_COUNTS) if terms else 0):
            candidates = inserted_terms if inserted_terms and generator.random() > _SUBSTITUTION_PROBABILITY else terms
            weights = [self._get_sampling_weight(candidate) for candidate in candidates]
            [term] = generator.choices(candidates, weights)
            if all(
                term.source not in other.source and other.source not in term.source and term.target != other.target
                for other in sampled_terms
            ):
                sampled_terms.append(term)
        return sorted(sampled_terms, key=lambda term: row.source.index(term.source))

    def _get_sampling_weight(self, term: TermOccurrence) -> int:
        """Favor long words and contexts in which many terms occur: real terms are mostly nouns after an article."""
        return len(term.target) * self.inventory.count_context_terms(term)

    def _is_missing(self, term: TermOccurrence, mt: str) -> bool:
        return term.target not in mt and self.inventory.get_base_form(term.target).lower() not in mt.lower()

    def _sample_term_hints(self, row: HintedRow, generator: Random) -> tuple[HintedRow, str]:
        """Return `row` with term hints in source order, and a translation of its source that ignores them."""
        source, mt, post_edit, _ = row
        unconstrained_target = post_edit
        hints = []
        for term in self._sample_terms(row, generator):
            source_term, target_term = term.source, self._sample_term_form(term.target, generator)
            if not self._is_missing(term, row.mt):
                input_term = self.inventory.sample_by_source_context(term, generator)
                output_term = self.inventory.sample_by_target_context(term, generator)
                if input_term and (not output_term or generator.random() < _INPUT_SUBSTITUTION_PROBABILITY):
                    new_mt = replace_term(mt, term, input_term)
                    if new_mt == mt:  # the mt has the term only in another form
                        continue
                    mt, source_term = new_mt, input_term.source
                    source = _replace_phrase(source, term.source, source_term)
                    unconstrained_target = replace_term(unconstrained_target, term, input_term)
                elif output_term:
                    replacement = output_term.target
                    target_term = self._sample_term_form(replacement, generator)
                    if generator.random() < _TWO_WORD_PROBABILITY:
                        first_word = (self.inventory.sample_by_target_context(term, generator) or output_term).target
                        replacement, target_term = f"{first_word} {replacement}", f"{first_word} {target_term}"
                    post_edit = _replace_phrase(post_edit, term.target, replacement)
                else:
                    continue
            hints.append(format_term_hint(source_term, target_term))
        return HintedRow(source, mt, post_edit, tuple(hints)), unconstrained_target

    def _synthesize_match_hint(self, source: str, post_edit: str, generator: Random) -> str:
        """Return a fuzzy match that is the row itself, with a few words changed in both languages."""
        match_source, match_target = source, post_edit
        for _ in range(generator.choice(_PERTURBATION_COUNTS)):
            is_aligned = generator.random() < _ALIGNED_PERTURBATION_PROBABILITY
            terms = self.inventory.find_terms(match_source, match_target) if is_aligned else []
            term = generator.choice(terms) if terms else None
            if term and (substitute := self.inventory.sample_by_source_context(term, generator)):
                match_source = _replace_phrase(match_source, term.source, substitute.source)
                match_target = replace_term(match_target, term, substitute)
            else:
                match_source = _perturb_word(match_source, self.source_index.sentences, generator)
                match_target = _perturb_word(match_target, self.post_edits, generator)
        return format_match_hint(source, match_source, match_target)

    def _sample_match_hints(self, source: str, post_edit: str, generator: Random) -> list[str]:
        """Return at most one fuzzy match hint."""
        random_value = generator.random()
        if random_value < _SYNTHETIC_MATCH_PROBABILITY:
            return [self._synthesize_match_hint(source, post_edit, generator)]
        if random_value < _SYNTHETIC_MATCH_PROBABILITY + _RETRIEVED_MATCH_PROBABILITY:
            for index in self.source_index.find_fuzzy_matches(source):
                match_source = self.source_index.sentences[index]
                if match_source != source:
                    return [format_match_hint(source, match_source, self.post_edits[index])]
        return []
