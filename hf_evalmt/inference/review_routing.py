"""The decision whether a person must review a segment."""

import math
from collections.abc import Sequence

from ..errors import InputError


def validate_review_threshold(review_threshold: float | None) -> None:
    """Raise `InputError` unless `review_threshold` is None or a finite TER of at least 0."""
    if review_threshold is not None and not 0 <= review_threshold < math.inf:
        raise InputError(f"review_threshold must be a TER in percent, 0 or above, not {review_threshold}")


def is_review_needed(expected_ter: float | None, warnings: Sequence[str], review_threshold: float) -> bool:
    """Return whether a result has `warnings`, has no `expected_ter`, or has one above `review_threshold`."""
    return bool(warnings) or expected_ter is None or not expected_ter <= review_threshold  # NaN needs review too
