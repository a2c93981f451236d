"""Converts the scores of a model's tokens to scores of the words of the unmasked segment."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from ...text.sentence_alignment import SentenceWithOffset
from ...text.words import NON_WHITESPACE_PATTERN
from .sentence_scores import SentenceScores


def sum_scores_by_word(
    translation: str, targets: Sequence[list[SentenceWithOffset]], all_scores: Sequence[SentenceScores]
) -> list[float] | None:
    """Return, for each word of `translation`, the sum of the scores of the tokens that end in it.

    Args:
        translation: The unmasked segment.
        targets: Its sentences, grouped by model input.
        all_scores: The scores of each of `targets`.

    Returns:
        The scores, or None if the model scores no tokens.
    """
    word_end_offsets = [word.end() for word in NON_WHITESPACE_PATTERN.finditer(translation)]
    word_scores = [0.0] * len(word_end_offsets)
    for sentences, scores in zip(targets, all_scores, strict=True):
        if scores.token_scores is None:
            return None
        end_offsets = _map_to_segment_offsets(sentences, scores.end_offsets)
        for end_offset, score in zip(end_offsets, scores.token_scores, strict=True):
            if end_offset is not None:
                word_scores[min(bisect_left(word_end_offsets, end_offset), len(word_scores) - 1)] += score
    return word_scores


def _map_to_segment_offsets(sentences: list[SentenceWithOffset], end_offsets: list[int]) -> list[int | None]:
    """Convert token end offsets in `join_masked_text(sentences)` to offsets in the original segment."""
    boundaries = list(accumulate(len(sentence.masked_text) + 1 for _, sentence in sentences))

    def map_offset(end_offset: int) -> int | None:
        if not end_offset:
            return None
        index = min(bisect_left(boundaries, end_offset), len(sentences) - 1)
        segment_start, sentence = sentences[index]
        if not sentence.masked_text:
            return None
        joined_start = boundaries[index - 1] if index else 0
        end = min(end_offset - joined_start, len(sentence.masked_text))
        is_space = sentence.masked_text[end - 1] == " "  # a space token belongs to the following word
        _, original_end = sentence.map_to_original_span(end - 1, end + 1 if is_space else end)
        return segment_start + original_end

    return list(map(map_offset, end_offsets))
