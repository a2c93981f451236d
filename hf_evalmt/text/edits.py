"""Word-level alignment: the diff between two texts, and fuzzy search for a phrase in a sentence."""

from collections.abc import Iterable
from typing import NamedTuple

from rapidfuzz.distance import Indel

from .words import WORD_PATTERN, CharSpan

_MIN_PHRASE_SIMILARITY = 0.6
_MAX_WORD_COUNT_DIFFERENCE = 3
_DISTANCE_PENALTY = 0.05  # for a distance of one sentence length; small, so that it only breaks ties


class Edit(NamedTuple):
    """The replacement of `mt[start:end]` with `replacement`."""

    start: int
    end: int
    replacement: str


def compute_word_edits(old_text: str, new_text: str) -> list[Edit]:
    """Return the edits, of entire words and the whitespace between them, that turn `old_text` into `new_text`."""
    old_words = list(WORD_PATTERN.finditer(old_text))
    new_words = list(WORD_PATTERN.finditer(new_text))
    operations = Indel.editops([word[0] for word in old_words], [word[0] for word in new_words])
    matching_spans = [
        (old_words[block.a + index].span(), new_words[block.b + index].span())
        for block in operations.as_matching_blocks()
        for index in range(block.size)
    ]
    matching_spans.append(((len(old_text), 0), (len(new_text), 0)))  # ends the gap after the last matching word
    edits = []
    old_start = new_start = 0
    for (old_end, next_old_start), (new_end, next_new_start) in matching_spans:
        removed = old_text[old_start:old_end]
        inserted = new_text[new_start:new_end]
        if removed != inserted:
            if removed.startswith(" ") and inserted.startswith(" "):
                old_start += 1
                removed = removed[1:]
                inserted = inserted[1:]
            if removed.endswith(" ") and inserted.endswith(" "):
                old_end -= 1
                inserted = inserted[:-1]
            edits.append(Edit(old_start, old_end, inserted))
        old_start = next_old_start
        new_start = next_new_start
    return edits


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Return `text` with `edits` applied. They must be sorted and must not overlap."""
    parts = []
    cursor = 0
    for start, end, replacement in edits:
        parts += [text[cursor:start], replacement]
        cursor = end
    return "".join([*parts, text[cursor:]])


def find_phrase(
    text: str, variants: Iterable[str], search_spans: Iterable[CharSpan], expected_position: float
) -> CharSpan | None:
    """Return the span of words, within one of `search_spans`, whose spelling is closest to one of `variants`.

    `expected_position` is the fraction of `text` that probably precedes the phrase. Returns None if no span exceeds
    `_MIN_PHRASE_SIMILARITY`.
    """
    best_score = _MIN_PHRASE_SIMILARITY
    best_span = None
    word_counts = {variant.lower(): len(WORD_PATTERN.findall(variant)) for variant in variants}
    for search_span in search_spans:
        word_spans = [word.span() for word in WORD_PATTERN.finditer(text, *search_span)]
        for variant, word_count in word_counts.items():
            for first_index, (start, _) in enumerate(word_spans):
                penalty = _DISTANCE_PENALTY * abs(start / len(text) - expected_position)
                last_index = first_index + word_count - 1
                min_last_index = max(first_index, last_index - _MAX_WORD_COUNT_DIFFERENCE)
                for _, end in word_spans[min_last_index : last_index + _MAX_WORD_COUNT_DIFFERENCE + 1]:
                    score = Indel.normalized_similarity(variant, text[start:end].lower()) - penalty
                    if score > best_score:
                        best_score = score
                        best_span = (start, end)
    return best_span
