"""The figures at the top of the report: counts by outcome, the comparison with references, and frequent edits."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..formats.bilingual.inline_elements import strip_inline_codes
from ..inference.outcome_counter import Outcome, get_outcome
from ..inference.post_editing.result import PostEdit
from ..metrics.corpus_scores import count_ter_edits
from ..text.words import WORD_OR_CHARACTER_PATTERN

_MAX_FREQUENT_EDIT_COUNT = 10


class Volume(NamedTuple):
    """The size of a set of segments."""

    segment_count: int
    word_count: int

    @classmethod
    def from_word_counts(cls, word_counts: Iterable[int]) -> "Volume":
        counts = list(word_counts)
        return cls(len(counts), sum(counts))


class TerComparison(NamedTuple):
    """TER edit counts against references, before and after post-editing, of one segment or of many."""

    reference_length: int
    mt_edit_count: int
    output_edit_count: int

    @property
    def mt_ter(self) -> float:
        return 100 * self.mt_edit_count / max(1, self.reference_length)

    @property
    def output_ter(self) -> float:
        return 100 * self.output_edit_count / max(1, self.reference_length)

    @property
    def saved_edit_count(self) -> int:
        """Negative if post-editing moved the text away from the references."""
        return self.mt_edit_count - self.output_edit_count


def count_words(text: str) -> int:
    """Count the words of `text`, without inline codes and lone punctuation. An unspaced script counts characters."""
    return sum(any(map(str.isalnum, word)) for word in WORD_OR_CHARACTER_PATTERN.findall(strip_inline_codes(text)))


def compare_with_references(
    results: Sequence[PostEdit], references: Sequence[str | None], target_lang: str | None
) -> dict[int, TerComparison]:
    """Return the comparison of each result that has a reference, by its index. Inline codes are not words."""
    reference_texts = {index: strip_inline_codes(text) for index, text in enumerate(references) if text is not None}

    def count_edits(texts: dict[int, str]) -> dict[int, list[int]]:
        if not texts:
            return {}
        hypotheses = list(map(strip_inline_codes, texts.values()))
        counts = count_ter_edits(hypotheses, [reference_texts[index] for index in texts], target_lang)
        return dict(zip(texts, counts.astype(int).tolist(), strict=True))

    mt_counts = count_edits({index: results[index].mt for index in reference_texts})
    changed_texts = {index: results[index].text for index in mt_counts if results[index].text != results[index].mt}
    output_counts = mt_counts | count_edits(changed_texts)
    return {
        index: TerComparison(reference_length, mt_edit_count, output_counts[index][0])
        for index, (mt_edit_count, reference_length) in mt_counts.items()
    }


def sum_comparisons(comparisons: Iterable[TerComparison]) -> TerComparison:
    """Return the corpus-level counts. `comparisons` must not be empty."""
    return TerComparison(*map(sum, zip(*comparisons, strict=True)))


def find_frequent_edits(results: Iterable[PostEdit]) -> list[tuple[tuple[str, str], int]]:
    """Return the most frequent (removed, added) texts with their counts, without memory matches and spacing edits."""
    edits = (
        (result.mt[start:end].strip(), replacement.strip())
        for result in results
        if get_outcome(result) is Outcome.EDITED
        for start, end, replacement in result.edits
    )
    return Counter(edit for edit in edits if any(edit)).most_common(_MAX_FREQUENT_EDIT_COUNT)
