"""Logging of per-segment warnings."""

import logging
from collections.abc import Iterable
from typing import Protocol

from .post_editing.result import PostEdit

logger = logging.getLogger(__name__)


class ResultWithWarnings(Protocol):
    @property
    def warnings(self) -> list[str]: ...


class WarningCounter:
    """Logs each segment's warnings as they occur, and at the end the counts of warnings and of abstentions."""

    def __init__(self) -> None:
        self.segment_count = 0
        self.flagged_count = 0
        self.abstained_count = 0

    def log_segment(self, location: str, result: ResultWithWarnings) -> None:
        """Count one segment, and log the warnings of `result`, if any, prefixed with `location`."""
        self.segment_count += 1
        self.abstained_count += isinstance(result, PostEdit) and result.abstained
        if result.warnings:
            self.flagged_count += 1
            logger.warning(f"{location}: {'; '.join(result.warnings)}")

    def log_summary(self) -> None:
        """Log how many segments had warnings, and how many the model abstained on. A count of 0 is omitted."""
        if self.flagged_count:
            logger.warning(f"Segments with warnings: {self.flagged_count:,} of {self.segment_count:,}")
        if self.abstained_count:
            logger.warning(
                f"The model abstained on {self.abstained_count:,} of {self.segment_count:,} segments: they have a "
                "sentence outside its training data, which it did not check"
            )


def log_warnings(results: Iterable[ResultWithWarnings]) -> None:
    """Log the warnings of `results` by segment number, starting at 1, and then the summary of `WarningCounter`."""
    counter = WarningCounter()
    for segment_number, result in enumerate(results, 1):
        counter.log_segment(f"segment {segment_number}", result)
    counter.log_summary()
