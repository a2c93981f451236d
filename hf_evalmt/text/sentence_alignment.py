"""Length-based alignment of a source's sentences with those of its translations (Gale and Church 1993)."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from .masking.masked_sentence import MaskedSentence, have_same_sentinels
from .masking.policy import MaskingPolicy
from .sentence_splitting import CANDIDATE_BOUNDARY_PATTERN, Sentence, flatten_sentences, split_sentences
from .words import get_weighted_length

# The prior cost of a bead (a group of aligned sentences), by its source and target sentence counts.
_BEAD_COSTS = {
    (1, 1): 0.0,
    (2, 1): 0.35,
    (1, 2): 0.35,
    (3, 1): 0.7,
    (1, 3): 0.7,
    (2, 2): 0.7,
    (1, 0): 1.5,
    (0, 1): 1.5,
}
_LENGTH_SMOOTHING = 15  # characters; the length ratio of short sentences varies more
_MIN_LENGTH_RATIO = 0.67
_MAX_LENGTH_RATIO = 1.5
_MAX_ONE_TO_ONE_COST = 0.7
_BAND_WIDTH = 20  # maximum distance from the diagonal, in sentences


class SentenceWithOffset(NamedTuple):
    """A masked sentence and its start offset in the segment."""

    start: int
    sentence: MaskedSentence


def _select_model_inputs(sentences: list[Sentence], policy: MaskingPolicy) -> list[Sentence]:
    """Return the flattened sentences that have words. A single sentence is not checked, since the caller masks it."""
    flattened = list(flatten_sentences(sentences))
    if len(flattened) == 1:
        return flattened
    return [sentence for sentence in flattened if MaskedSentence(sentence.text, policy).has_words]


def _compute_length_cost(source_length: int, target_length: int, length_ratio: float) -> float:
    """Return the absolute log ratio between the expected and the actual target length."""
    return abs(math.log((source_length * length_ratio + _LENGTH_SMOOTHING) / (target_length + _LENGTH_SMOOTHING)))


def _measure_lengths(sources: list[Sentence], targets: list[Sentence]) -> tuple[list[int], list[int], float]:
    """Return the source lengths, the target lengths, and the clamped target-to-source ratio of their sums."""
    source_lengths = [get_weighted_length(sentence.text) for sentence in sources]
    target_lengths = [get_weighted_length(sentence.text) for sentence in targets]
    length_ratio = sum(target_lengths) / max(1, sum(source_lengths))
    return source_lengths, target_lengths, min(_MAX_LENGTH_RATIO, max(_MIN_LENGTH_RATIO, length_ratio))


def _is_one_to_one(sources: list[Sentence], targets: list[Sentence]) -> bool:
    """Return whether each target plausibly translates the source with the same index."""
    if len(sources) != len(targets):
        return False
    if len(sources) <= 1:
        return True
    source_lengths, target_lengths, length_ratio = _measure_lengths(sources, targets)
    return all(
        _compute_length_cost(source_length, target_length, length_ratio) <= _MAX_ONE_TO_ONE_COST
        for source_length, target_length in zip(source_lengths, target_lengths, strict=True)
    )


def _can_merge(sentences: list[Sentence]) -> bool:
    """Return whether only spaces separate `sentences`, and none contains an ICU message."""
    if any(sentence.icu_messages for sentence in sentences):
        return False
    return all(sentence.previous is previous for previous, sentence in pairwise(sentences))


def _find_beads(sources: list[Sentence], targets: list[Sentence]) -> list[tuple[list[Sentence], list[Sentence]]]:
    """Return the minimum-cost sequence of (source sentences, target sentences), by banded dynamic programming."""
    if _is_one_to_one(sources, targets):
        return [([source], [target]) for source, target in zip(sources, targets, strict=True)]
    source_lengths, target_lengths, length_ratio = _measure_lengths(sources, targets)
    slope = len(targets) / max(1, len(sources))
    # (source_end, target_end) -> (total cost, source count of the last bead, target count of the last bead)
    best_paths = {(0, 0): (0.0, 0, 0)}
    for source_end in range(len(sources) + 1):
        min_target_end = max(0, int(source_end * slope) - _BAND_WIDTH)
        max_target_end = len(targets)
        if source_end < len(sources):
            max_target_end = min(max_target_end, int((source_end + 1) * slope) + _BAND_WIDTH)
        for target_end in range(min_target_end, max_target_end + 1):
            paths = []
            for (source_count, target_count), bead_cost in _BEAD_COSTS.items():
                source_start = source_end - source_count
                target_start = target_end - target_count
                if (source_start, target_start) not in best_paths:
                    continue
                if target_count > 1 and not _can_merge(targets[target_start:target_end]):
                    continue
                cost = bead_cost + best_paths[source_start, target_start][0]
                if source_count > 0 and target_count > 0:
                    source_length = sum(source_lengths[source_start:source_end])
                    target_length = sum(target_lengths[target_start:target_end])
                    cost += _compute_length_cost(source_length, target_length, length_ratio)
                paths.append((cost, source_count, target_count))
            if paths:
                best_paths[source_end, target_end] = min(paths)
    beads = []
    source_end = len(sources)
    target_end = len(targets)
    while source_end > 0 or target_end > 0:
        _, source_count, target_count = best_paths[source_end, target_end]
        beads.append((sources[source_end - source_count : source_end], targets[target_end - target_count : target_end]))
        source_end -= source_count
        target_end -= target_count
    return beads[::-1]


class SentenceAlignment:
    """A segment's `mt`, split into the units that are post-edited, each aligned with its part of `source`.

    Attributes:
        mt_sentences: The argument for `join_sentences`. A sentence that was merged into the previous one is empty.
        pairs: (source, mt) for each unit that has words. The source is None for an unaligned unit.
    """

    def __init__(self, source: str, mt: str, languages: Sequence[str | None], policy: MaskingPolicy) -> None:
        self.mt_sentences = split_sentences(mt, languages[1])
        self.pairs: list[tuple[MaskedSentence | None, SentenceWithOffset]] = []
        sources = _select_model_inputs(split_sentences(source, languages[0]), policy)
        targets = _select_model_inputs(self.mt_sentences, policy)
        for bead_sources, bead_targets in _find_beads(sources, targets):
            if not bead_targets:
                continue
            merged = bead_targets[0]
            merged.text = mt[merged.start : bead_targets[-1].end]
            for sentence in bead_targets[1:]:
                sentence.start = merged.end
                sentence.text = ""
            source_text = " ".join(sentence.text for sentence in bead_sources)
            masked_source = MaskedSentence(source_text, policy, language=languages[0])
            masked_mt = MaskedSentence(merged.text, policy, masked_source, language=languages[1])
            if masked_mt.has_words:
                aligned_source = masked_source if masked_source.masked_text else None
                self.pairs.append((aligned_source, SentenceWithOffset(merged.start, masked_mt)))


def align_sentences(
    texts: Sequence[str], languages: Sequence[str | None], policy: MaskingPolicy
) -> list[list[list[SentenceWithOffset]]]:
    """Return masked sentences as `rows[row_index][text_index][sentence_index]`. `texts[0]` is the source.

    If the texts align one-to-one, each row has one sentence of each text. Otherwise one row has all their sentences.
    """
    all_sentences = [split_sentences(text, language) for text, language in zip(texts, languages, strict=True)]
    sources, *translations = [_select_model_inputs(sentences, policy) for sentences in all_sentences]
    if sources and all(_is_one_to_one(sources, targets) for targets in translations):
        rows = [[[sentence] for sentence in aligned] for aligned in zip(sources, *translations, strict=True)]
    else:
        rows = [all_sentences]
    return [_mask_row(row, policy) for row in rows]


def _mask_row(row: list[list[Sentence]], policy: MaskingPolicy) -> list[list[SentenceWithOffset]]:
    """Mask the sentences of `row`, which all share the sentinel tokens of the first."""
    masked_row: list[list[SentenceWithOffset]] = []
    first_sentence = None
    for sentences in row:
        masked_row.append([])
        for sentence in sentences:
            masked = MaskedSentence(sentence.text, policy, first_sentence)
            masked_row[-1].append(SentenceWithOffset(sentence.start, masked))
            if first_sentence is None:
                first_sentence = masked
    return masked_row


def split_sentence_pairs(source: str, target: str, languages: Sequence[str | None]) -> list[tuple[str, str]]:
    """Return the unmasked sentence pairs, or `[(source, target)]` if the texts do not align one-to-one."""
    if "\n" in source or CANDIDATE_BOUNDARY_PATTERN.search(source):
        sources = split_sentences(source, languages[0])
        if len(sources) > 1 and _is_one_to_one(sources, targets := split_sentences(target, languages[1])):
            return [(left.text, right.text) for left, right in zip(sources, targets, strict=True)]
    return [(source, target)]


def join_masked_text(sentences: list[SentenceWithOffset]) -> str:
    """Return the model input for `sentences`: their masked texts, joined by spaces."""
    return " ".join(sentence.masked_text for _, sentence in sentences)


def _join_unmasked_text(sentences: list[SentenceWithOffset]) -> str:
    """Return the model input for `sentences`, with the original values in place of sentinel tokens."""
    return " ".join(sentence.unmask_text(sentence.masked_text) for _, sentence in sentences)


def build_training_rows(
    texts: Sequence[str], languages: Sequence[str | None], policy: MaskingPolicy
) -> list[list[str]]:
    """Split and mask one corpus row as inference does. The last of `texts` is the label.

    If the label and the text before it have different sentinel tokens, the row keeps the original values: it would
    otherwise teach the model to drop or invent sentinel tokens.
    """
    rows = []
    for aligned_row in align_sentences(texts, languages, policy):
        row = [join_masked_text(sentences) for sentences in aligned_row]
        if not have_same_sentinels(row[-1], row[-2]):
            row = [_join_unmasked_text(sentences) for sentences in aligned_row]
        rows.append(row)
    if any("" in row for row in rows):
        return [list(texts)]
    return rows
