"""The terms of a parallel corpus with the words that precede them, from which grammatical substitutes are sampled."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from random import Random
from typing import NamedTuple

from rapidfuzz.distance import Indel

from ...text.edits import Edit, apply_edits
from ...text.terminology.lexicon import Lexicon
from ...text.words import WORD_PATTERN, CharSpan, is_inside_word

_MAX_ROW_COUNT = 15_000
_CONTEXT_WORD_COUNT = 2  # enough for an article and an adjective, or a preposition and an article
_CONTEXT_LENGTH = 60  # characters
_MIN_POOL_SIZE = 4  # distinct target words
_MAX_SOURCE_SUFFIX_LENGTH = 2
_MIN_BASE_FORM_SIMILARITY = 0.7  # "Kennwörter" and "Kennwort" have 0.78
_MIN_DETERMINER_SIMILARITY = 0.3  # "der" and "das" have 0.33


class TermOccurrence(NamedTuple):
    """A source phrase and its translation. Each context has the lowercased preceding words, nearest first."""

    source: str
    target: str
    source_context: tuple[str, ...]
    target_context: tuple[str, ...]


def _find_preceding_words(text: str, offset: int) -> list[re.Match[str]]:
    """Return the words before `offset`, nearest first."""
    return list(WORD_PATTERN.finditer(text, max(0, offset - _CONTEXT_LENGTH), offset))[::-1][:_CONTEXT_WORD_COUNT]


def _get_context(text: str, offset: int) -> tuple[str, ...]:
    return tuple(word[0].lower() for word in _find_preceding_words(text, offset))


def find_phrase_spans(text: str, phrase: str) -> list[CharSpan]:
    """Return the spans at which `text` has `phrase` as entire words."""
    spans = (match.span() for match in re.finditer(re.escape(phrase), text))
    return [span for span in spans if not any(is_inside_word(text, offset) for offset in span)]


def replace_term(translation: str, term: TermOccurrence, substitute: TermOccurrence) -> str:
    """Return `translation` with the target of `substitute` instead of that of `term`, and with its determiners.

    A preceding word counts as another form of the same determiner if it has a similar spelling, and if the sources of
    both terms have the same word at that distance.
    """
    edits: list[Edit] = []
    for start, end in find_phrase_spans(translation, term.target):
        previous_end = edits[-1].end if edits else 0
        term_edits = [Edit(start, end, substitute.target)]
        words = _find_preceding_words(translation, start)
        contexts = zip(words, substitute.target_context, term.source_context, substitute.source_context, strict=False)
        for word, new_word, source_word, new_source_word in contexts:
            is_similar = Indel.normalized_similarity(word[0].lower(), new_word) >= _MIN_DETERMINER_SIMILARITY
            if source_word != new_source_word or not is_similar or word.start() < previous_end:
                break
            if new_word != word[0].lower():
                term_edits.append(Edit(*word.span(), new_word.capitalize() if word[0][0].isupper() else new_word))
        edits += reversed(term_edits)
    return apply_edits(translation, edits)


class TermInventory:
    """Indexes terms by their shape and context. Terms that share both are usually grammatically interchangeable."""

    def __init__(self, lexicon: Lexicon, sources: Sequence[str], targets: Sequence[str]) -> None:
        self._lexicon = lexicon
        stride = math.ceil(len(sources) / _MAX_ROW_COUNT)
        rows = zip(sources[::stride], targets[::stride], strict=True)
        terms = [term for source, target in rows for term in self.find_terms(source, target)]
        self._target_counts: dict[str, Counter[str]] = defaultdict(Counter)
        for term in terms:
            self._target_counts[term.source.lower()][term.target] += 1
        self._base_forms = {term.target: form for term in terms if (form := self._find_stem_translation(term))}
        pools: dict[Hashable, dict[str, TermOccurrence]] = defaultdict(dict)
        for term in terms:
            for key in (*self._get_source_keys(term), *self._get_target_keys(term)):
                pools[key].setdefault(term.target, term)
        self._pools = {key: list(pool.values()) for key, pool in pools.items() if len(pool) >= _MIN_POOL_SIZE}

    def find_terms(self, source: str, target: str) -> list[TermOccurrence]:
        """Return the terms that the lexicon links in a sentence pair."""
        return [
            TermOccurrence(
                source[slice(*source_span)],
                target[slice(*target_span)],
                _get_context(source, source_span[0]),
                _get_context(target, target_span[0]),
            )
            for source_span, target_span in self._lexicon.find_links(source, target)
        ]

    def get_base_form(self, word: str) -> str:
        """Return the uninflected form of a target word."""
        return self._base_forms.get(word) or self._lexicon.get_base_form(word)

    def count_context_terms(self, term: TermOccurrence) -> int:
        """Return how many distinct terms the corpus has after the same target word as `term`, at least 1."""
        return len(self._pools.get(self._get_target_keys(term)[-1], [term]))

    def sample_by_source_context(self, term: TermOccurrence, generator: Random) -> TermOccurrence | None:
        """Return another term that fits into the source of `term`. Its translation may need other determiners."""
        return self._sample_term(self._get_source_keys(term), term, generator)

    def sample_by_target_context(self, term: TermOccurrence, generator: Random) -> TermOccurrence | None:
        """Return another term that the corpus has after the same target words as `term`."""
        return self._sample_term(self._get_target_keys(term), term, generator)

    def _sample_term(self, keys: list[Hashable], term: TermOccurrence, generator: Random) -> TermOccurrence | None:
        pool = next((self._pools[key] for key in keys if key in self._pools), None)
        if pool is None:
            return None
        return next(other for other in generator.sample(pool, 2) if other.target != term.target)

    def _get_source_stems(self, term: TermOccurrence) -> list[str]:
        """Return the source terms of the corpus that are `term.source` without a suffix."""
        stems = (term.source.lower()[:-length] for length in range(1, _MAX_SOURCE_SUFFIX_LENGTH + 1))
        return [stem for stem in stems if stem in self._target_counts]

    def _find_stem_translation(self, term: TermOccurrence) -> str | None:
        """Return the translation of an inflected source's stem, if it is spelled like `term.target`."""
        for stem in self._get_source_stems(term):
            [(form, _)] = self._target_counts[stem].most_common(1)
            is_similar = Indel.normalized_similarity(form, term.target) >= _MIN_BASE_FORM_SIMILARITY
            if is_similar and form[0] == term.target[0] and len(form) <= len(term.target):
                return form
        return None

    def _get_shape(self, term: TermOccurrence) -> tuple[bool, ...]:
        return term.target[0].isupper(), term.target[0].isdigit(), bool(self._get_source_stems(term))

    def _get_source_keys(self, term: TermOccurrence) -> list[Hashable]:
        """Return the keys of the pools that share the source context of `term`, most specific first."""
        shape = (*self._get_shape(term), term.source[0].isupper())
        previous_word = term.source_context[:1]
        return [
            ("source", shape, term.source_context, term.target_context[1:]),
            ("source", shape, previous_word, term.target_context[1:]),
            ("source", shape, term.source_context),
            ("source", shape, previous_word),
            ("source", shape),
        ]

    def _get_target_keys(self, term: TermOccurrence) -> list[Hashable]:
        """Return the keys of the pools that share the target context of `term`, most specific first."""
        shape = (*self._get_shape(term), self.get_base_form(term.target) == term.target)
        return [("target", shape, term.target_context), ("target", shape, term.target_context[:1])]
