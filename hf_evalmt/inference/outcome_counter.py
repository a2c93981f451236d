"""Classification and counting of post-editing results, for the closing summary and the report."""

import logging
import math
from collections import Counter
from enum import StrEnum

from .post_editing.result import PostEdit
from .review_routing import is_review_needed

logger = logging.getLogger(__name__)


class Outcome(StrEnum):
    """What post-editing did with a segment. Each segment has exactly one outcome."""

    UNCHANGED = "unchanged"
    EDITED = "edited"
    FROM_MEMORY = "from memory"
    ABSTAINED = "abstained"


def get_outcome(result: PostEdit) -> Outcome:
    """Return the outcome of `result`. A changed segment is EDITED even if the model abstained on one sentence."""
    if result.from_memory:
        return Outcome.FROM_MEMORY
    if result.text != result.mt:
        return Outcome.EDITED
    return Outcome.ABSTAINED if result.abstained else Outcome.UNCHANGED


def is_in_review_queue(result: PostEdit, review_threshold: float | None, is_draft: bool) -> bool:
    """Return whether `result` counts as needing review.

    Without a `review_threshold`, every changed segment does, as does a draft, which stays marked in its file.
    """
    if review_threshold is not None:
        return is_review_needed(result.expected_ter, result.warnings, review_threshold)
    return is_draft or result.text != result.mt or is_review_needed(result.expected_ter, result.warnings, math.inf)


class OutcomeCounter:
    """Counts segments by outcome, and those that need review under `review_threshold`."""

    def __init__(self, review_threshold: float | None) -> None:
        self.review_threshold = review_threshold
        self.outcome_counts: Counter[Outcome] = Counter()
        self.review_count = 0
        self.unestimated_count = 0

    def add_result(self, result: PostEdit, is_draft: bool) -> None:
        self.outcome_counts[get_outcome(result)] += 1
        self.review_count += is_in_review_queue(result, self.review_threshold, is_draft)
        self.unestimated_count += result.expected_ter is None

    def log_summary(self) -> None:
        """Log the count of each outcome and of the segments to review, unless there were no segments."""
        segment_count = self.outcome_counts.total()
        if not segment_count:
            return
        counts = ", ".join(f"{self.outcome_counts[outcome]:,} {outcome}" for outcome in Outcome)
        logger.info(f"Segments: {segment_count:,} ({counts})")
        criterion = "changed, marked for review already"
        if self.review_threshold is not None:
            criterion = f"expected_ter above {self.review_threshold:g}"
        criteria = f"{criterion}, with a warning, or without an estimate"
        logger.info(f"To review: {self.review_count:,} of {segment_count:,} ({criteria})")
        if self.review_threshold is not None and self.unestimated_count:
            logger.info(f"Segments without an estimate, which no review_threshold clears: {self.unestimated_count:,}")
