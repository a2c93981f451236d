"""Aligns source phrases to `mt` words.

A decoder quickly learns to copy a term from a hint, but needs many updates to learn which `mt` word it replaces. A
pretrained encoder provides that alignment without training: a word and its translation have similar hidden states
(Jalili Sabet et al. 2020).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...text.edits import Edit
from ...text.words import WORD_PATTERN, CharSpan
from .features import is_span_edited

_SIMILARITY_THRESHOLD_FRACTION = 0.6  # interpolates between the median similarity (0) and the maximum (1)
_MAX_SUFFIX_LENGTH = 2  # characters that inflection may add to a term
_MIN_COMPOUND_PART_LENGTH = 4  # characters


class AlignedSpan(NamedTuple):
    """The `mt` words that translate a source phrase.

    Attributes:
        word_spans: Their character spans, most similar first. Empty if the `mt` omits the phrase.
        compound_spans: Those of `word_spans` that also translate another source word.
    """

    word_spans: list[CharSpan]
    compound_spans: list[CharSpan]

    def is_replaced_by(self, edits: Sequence[Edit]) -> bool:
        """Return whether `edits` change any of the aligned words."""
        return any(is_span_edited(span, edits) for span in self.word_spans)

    def accepts_edits(self, edits: Sequence[Edit], target_term: str) -> bool:
        """Return whether `edits` replace an aligned word, without replacing a compound by `target_term` alone."""
        if not self.word_spans:
            return all(edit.start == edit.end for edit in edits)  # an omitted phrase may only be inserted
        term_only_edits = [edit for edit in edits if len(edit.replacement) <= len(target_term) + _MAX_SUFFIX_LENGTH]
        truncates_compound = any(is_span_edited(span, term_only_edits) for span in self.compound_spans)
        return self.is_replaced_by(edits) and not truncates_compound


def _find_overlapping_tokens(span: CharSpan, token_spans: Sequence[CharSpan]) -> list[int]:
    return [position for position, (start, end) in enumerate(token_spans) if start < span[1] and span[0] < end]


class EmbeddingAligner(NamedTuple):
    """Aligns source phrases to `mt` words by the similarity of their encoder states."""

    similarity_matrix: NDArray  # [source_length, mt_length]
    source_token_spans: Sequence[CharSpan]
    mt_token_spans: Sequence[CharSpan]
    mt: str

    def align_phrase(self, source_span: CharSpan) -> AlignedSpan:
        """Return the words that are among the most similar to the phrase, and whose best source token is in it."""
        phrase_tokens = _find_overlapping_tokens(source_span, self.source_token_spans)
        word_spans = (word.span() for word in WORD_PATTERN.finditer(self.mt) if word[0][0].isalnum())
        tokens_by_word = {
            span: tokens for span in word_spans if (tokens := _find_overlapping_tokens(span, self.mt_token_spans))
        }
        if not phrase_tokens or not tokens_by_word:
            return AlignedSpan([], [])

        similarities = self.similarity_matrix.astype(float)  # [source_length, mt_length]
        phrase_similarities = similarities[phrase_tokens].max(0)  # [mt_length]
        best_source_tokens = similarities.argmax(0)  # [mt_length]
        best_token_by_word = {
            span: max(tokens, key=phrase_similarities.__getitem__) for span, tokens in tokens_by_word.items()
        }
        median = np.median(phrase_similarities)
        maximum = phrase_similarities[list(best_token_by_word.values())].max()
        threshold = min(maximum, median + _SIMILARITY_THRESHOLD_FRACTION * (maximum - median))
        aligned_spans = [
            span
            for span, token in best_token_by_word.items()
            if phrase_similarities[token] >= threshold and best_source_tokens[token] in phrase_tokens
        ]
        aligned_spans.sort(key=lambda span: -phrase_similarities[best_token_by_word[span]])

        def is_aligned_outside_phrase(mt_token: int) -> bool:
            start, end = self.mt_token_spans[mt_token]
            source_token = best_source_tokens[mt_token]
            is_mutual_best = similarities[source_token].argmax() == mt_token
            return end - start >= _MIN_COMPOUND_PART_LENGTH and source_token not in phrase_tokens and is_mutual_best

        compound_spans = [span for span in aligned_spans if any(map(is_aligned_outside_phrase, tokens_by_word[span]))]
        return AlignedSpan(aligned_spans, compound_spans)
