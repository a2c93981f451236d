"""The edit count of TER (Snover et al. 2006), equal to sacreBLEU's and about ten times as fast.

Each word is mapped to one character, so that RapidFuzz can compute the edit distance after a candidate shift. sacreBLEU
searches only a band around the diagonal. The two agree while the best alignment is inside that band; otherwise this
module falls back to sacreBLEU.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics.lib_ter import translation_edit_rate

MAX_WORD_COUNT = 500  # sacreBLEU takes seconds for a segment of this length, and its memory is quadratic
_MAX_SHIFT_LENGTH = 10
_MAX_SHIFT_DISTANCE = 50
_MAX_SHIFT_CANDIDATES = 1000
_BAND_WIDTH = 23


class _Alignment(NamedTuple):
    hypothesis_errors: int  # a bit mask over words
    reference_errors: int
    prefix_lengths: list[int]  # at index n, the number of hypothesis words aligned to the first n reference words
    is_in_band: bool


def _compute_distance_deltas(hypothesis: str, reference: str) -> list[tuple[int, int]]:
    """Return each row of the edit distance matrix as Myers' bit vectors: the columns with a delta of +1, and of -1."""
    match_masks: dict[str, int] = defaultdict(int)
    for index, word in enumerate(reference):
        match_masks[word] |= 1 << index
    full_mask = (1 << len(reference)) - 1
    rows = [(full_mask, 0)]
    for word in hypothesis:
        positive, negative = rows[-1]
        matches = match_masks[word]
        diagonal_zero = (((matches & positive) + positive) ^ positive) | matches | negative
        vertical_positive = (negative | ~(diagonal_zero | positive)) << 1 | 1
        vertical_negative = (positive & diagonal_zero) << 1
        positive = (vertical_negative | ~(diagonal_zero | vertical_positive)) & full_mask
        negative = vertical_positive & diagonal_zero & full_mask
        rows.append((positive, negative))
    return rows


def _align_words(hypothesis: str, reference: str) -> _Alignment:
    """Backtrace the edit distance matrix. On a tie, prefer a substitution, then an extra hypothesis word."""
    deltas = _compute_distance_deltas(hypothesis, reference)

    def get_distance(row: int, column: int) -> int:
        positive, negative = deltas[row]
        prefix_mask = (1 << column) - 1
        return row + (positive & prefix_mask).bit_count() - (negative & prefix_mask).bit_count()

    row, column = len(hypothesis), len(reference)
    distance = get_distance(row, column)
    slope = column / row
    is_in_band = True
    hypothesis_errors = reference_errors = 0
    prefix_lengths = [0] * (column + 1)
    while row and column:
        if abs(column - row * slope) >= _BAND_WIDTH:
            is_in_band = False
        if hypothesis[row - 1] == reference[column - 1]:
            prefix_lengths[column] = row
            row -= 1
            column -= 1
            continue
        distance -= 1
        is_substitution = get_distance(row - 1, column - 1) == distance
        consumes_hypothesis_word = is_substitution or get_distance(row - 1, column) == distance
        if is_substitution or not consumes_hypothesis_word:
            prefix_lengths[column] = row
            column -= 1
            reference_errors |= 1 << column
        if consumes_hypothesis_word:
            row -= 1
            hypothesis_errors |= 1 << row
    hypothesis_errors |= (1 << row) - 1  # the remaining words of either side are unaligned
    reference_errors |= (1 << column) - 1
    return _Alignment(hypothesis_errors, reference_errors, prefix_lengths, is_in_band and row * slope < _BAND_WIDTH)


def _generate_shifts(hypothesis: str, reference: str, alignment: _Alignment) -> Iterator[tuple[int, int, int]]:
    """Yield `(start, length, destination)` for each phrase that occurs in both texts and has an error in both."""
    for start, word in enumerate(hypothesis):
        reference_start = reference.find(word, max(0, start - _MAX_SHIFT_DISTANCE))
        while 0 <= reference_start <= start + _MAX_SHIFT_DISTANCE:
            max_length = min(_MAX_SHIFT_LENGTH, len(hypothesis) - start, len(reference) - reference_start)
            for length in range(1, max_length + 1):
                if hypothesis[start + length - 1] != reference[reference_start + length - 1]:
                    break
                phrase_mask = (1 << length) - 1
                if not (alignment.hypothesis_errors >> start) & phrase_mask:
                    continue
                if not (alignment.reference_errors >> reference_start) & phrase_mask:
                    continue
                if start < alignment.prefix_lengths[reference_start + 1] <= start + length:
                    continue  # the destination is inside the phrase
                for destination in set(alignment.prefix_lengths[reference_start : reference_start + length + 1]):
                    yield start, length, destination
            reference_start = reference.find(word, reference_start + 1)


def _apply_shift(hypothesis: str, start: int, length: int, destination: int) -> str:
    remainder = hypothesis[:start] + hypothesis[start + length :]
    index = destination - length if destination > start + length else destination
    return remainder[:index] + hypothesis[start : start + length] + remainder[index:]


def count_edits(hypothesis_words: Sequence[str], reference_words: Sequence[str]) -> int:
    """Count insertions, deletions, substitutions and shifts. Beyond `MAX_WORD_COUNT` words, no shift is tried."""
    character_by_word: dict[str, str] = {}
    hypothesis, reference = (
        "".join([character_by_word.setdefault(word, chr(len(character_by_word))) for word in words])
        for words in (hypothesis_words, reference_words)
    )
    distance = Levenshtein.distance(hypothesis, reference)
    max_length = max(len(hypothesis), len(reference))
    if not distance or not hypothesis or not reference or max_length > MAX_WORD_COUNT:
        return distance
    lower_bound = max_length - (Counter(hypothesis) & Counter(reference)).total()  # over all word orders
    shift_count = candidate_count = 0
    while distance > lower_bound or max_length >= _BAND_WIDTH:
        alignment = _align_words(hypothesis, reference)
        if not alignment.is_in_band:
            return translation_edit_rate(list(hypothesis_words), list(reference_words))[0]
        if distance <= lower_bound:
            break
        candidates = list(islice(_generate_shifts(hypothesis, reference, alignment), _MAX_SHIFT_CANDIDATES))
        candidate_count += len(candidates)
        if not candidates or candidate_count >= _MAX_SHIFT_CANDIDATES:
            break
        best_distance, negated_length, start, destination = min(
            (
                Levenshtein.distance(_apply_shift(hypothesis, start, length, destination), reference),
                -length,
                start,
                destination,
            )
            for start, length, destination in candidates
        )
        if best_distance >= distance:
            break
        hypothesis = _apply_shift(hypothesis, start, -negated_length, destination)
        distance = best_distance
        shift_count += 1
    return shift_count + distance
