"""A self-contained HTML report of post-edits and word-level quality scores."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..atomic_io import FilePath, open_output
from ..errors import InputError
from ..inference.outcome_counter import Outcome, get_outcome, is_in_review_queue
from ..inference.post_editing.result import PostEdit
from ..inference.review_routing import validate_review_threshold
from ..text.words import WORD_OR_CHARACTER_PATTERN
from .summary import TerComparison, Volume, compare_with_references, count_words, find_frequent_edits, sum_comparisons

_PAGE_SIZE = 1000  # the number of segments that the page shows at first, and adds on request
HIGHLIGHT_THRESHOLDS = (0.8, 0.5, 0.25)  # a word's highlight level is the number of these that its score is below


class _Row(NamedTuple):
    """One segment of the report. `word_count` counts its source."""

    result: PostEdit
    key: str
    outcome: Outcome
    needs_review: bool
    word_count: int
    reference: str | None
    comparison: TerComparison | None


def _iterate_highlights(result: PostEdit) -> Iterator[tuple[str, int, float]]:
    """Yield consecutive substrings of the `mt`, each with its highlight level and its score."""
    if get_outcome(result) is Outcome.ABSTAINED:  # the model did not judge these words
        yield result.mt, 0, 1.0
        return
    cursor = 0
    words = WORD_OR_CHARACTER_PATTERN.finditer(result.mt)
    for word, score in zip(words, result.word_scores(WORD_OR_CHARACTER_PATTERN), strict=True):
        level = sum(score < threshold for threshold in HIGHLIGHT_THRESHOLDS)
        if level > 0:
            yield result.mt[cursor : word.start()], 0, 1.0
            yield word[0], level, score
            cursor = word.end()
    yield result.mt[cursor:], 0, 1.0


def _iterate_diff(result: PostEdit) -> Iterator[tuple[str, str, str]]:
    """Yield consecutive (unchanged, removed, added) substrings. An edit's leading space counts as unchanged."""
    cursor = 0
    for start, end, added in result.edits:
        removed = result.mt[start:end]
        space = " " if all(text.startswith(" ") for text in (removed, added) if text) else ""
        yield result.mt[cursor:start] + space, removed.removeprefix(space), added.removeprefix(space)
        cursor = end
    yield result.mt[cursor:], "", ""


def _summarize_rows(rows: Sequence[_Row]) -> dict[str, Any]:
    """Return the template's variables for the summary."""
    comparisons = [row.comparison for row in rows if row.comparison]
    return {
        "total": Volume.from_word_counts(row.word_count for row in rows),
        "volumes": {
            outcome: Volume.from_word_counts(row.word_count for row in rows if row.outcome is outcome)
            for outcome in Outcome
        },
        "review_volume": Volume.from_word_counts(row.word_count for row in rows if row.needs_review),
        "warning_volume": Volume.from_word_counts(row.word_count for row in rows if row.result.warnings),
        "unestimated_count": sum(row.result.expected_ter is None for row in rows),
        "compared_count": len(comparisons),
        "comparison": sum_comparisons(comparisons) if comparisons else None,
        "improved_count": sum(comparison.saved_edit_count > 0 for comparison in comparisons),
        "worsened_count": sum(comparison.saved_edit_count < 0 for comparison in comparisons),
        "frequent_edits": find_frequent_edits(row.result for row in rows),
    }


def write_report(
    path: FilePath,
    results: Sequence[PostEdit],
    references: Sequence[str | None] | None = None,
    target_lang: str | None = None,
    *,
    file_name: str | None = None,
    keys: Sequence[str] | None = None,
    review_threshold: float | None = None,
    draft_indices: Collection[int] = frozenset(),
) -> None:
    """Write an HTML page with a summary of a post-editing job, and each segment's edits, word scores and warnings.

    Args:
        path: The file to write.
        results: The results of `PostEditor.stream`.
        references: One human post-edit, or None, for each result. With them, the page shows the edits saved and the
            TER before and after post-editing, and marks each segment that improved or worsened.
        target_lang: The language tag of the translations, for TER tokenization and the HTML `lang` attribute.
        file_name: The name of the post-edited file, for the title.
        keys: The text that identifies each result in that file.
        review_threshold: The highest `expected_ter` that needs no review. With None, every changed segment and draft
            needs review. A segment with a warning or without an estimate always does.
        draft_indices: The indices of the results that the input file already marked for review.
    """
    validate_review_threshold(review_threshold)
    for name, values in (("references", references), ("keys", keys)):
        if values is not None and len(values) != len(results):
            raise InputError(f"{path}: {len(values)} {name} for {len(results)} segments")
    comparisons = compare_with_references(results, references or [], target_lang)
    rows = [
        _Row(
            result,
            key=keys[index] if keys else "",
            outcome=get_outcome(result),
            needs_review=is_in_review_queue(result, review_threshold, index in draft_indices),
            word_count=count_words(result.source),
            reference=references[index] if references else None,
            comparison=comparisons.get(index),
        )
        for index, result in enumerate(results)
    ]
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["group_digits"] = "{:,}".format
    chunks = environment.get_template("review.html").generate(
        _summarize_rows(rows),
        rows=rows,
        page_size=_PAGE_SIZE,
        file_name=file_name,
        review_threshold=review_threshold,
        lang=target_lang or "",
        iterate_highlights=_iterate_highlights,
        iterate_diff=_iterate_diff,
    )
    with open_output(path) as stream:
        stream.writelines(chunk.encode(errors="backslashreplace") for chunk in chunks)  # a file name may not be UTF-8
