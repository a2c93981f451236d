"""Checks that writing a localisation file over an existing one loses none of its translations."""

import logging
from collections.abc import Callable
from pathlib import Path

from ..atomic_io import FilePath
from ..errors import InputError
from .document import Document, Segment, SegmentState

logger = logging.getLogger(__name__)


def is_empty_file(path: FilePath) -> bool:
    """Return whether the existing file `path` has no bytes."""
    return Path(path).stat().st_size == 0


def list_translated_segments(document: Document) -> list[Segment]:
    """Return the segments of `document` that have a translation, in any state."""
    segments = document.iterate_segments()
    return [segment for segment in segments if segment.target and segment.state is not SegmentState.UNTRANSLATED]


def check_translations_kept(document: Document, existing: Document, is_protected: Callable[[Segment], bool]) -> None:
    """Raise `InputError` if `existing` has a translation that satisfies `is_protected`, and `document` has not."""
    kept_translations = {
        (segment.key, segment.target) for segment in filter(is_protected, list_translated_segments(document))
    }
    for segment in filter(is_protected, list_translated_segments(existing)):
        if (segment.key, segment.target) not in kept_translations:
            raise InputError(
                f"{existing.get_location(segment)}: has a translation that {document.name} lacks, which would be "
                "lost; choose another --output, or delete the file"
            )


def log_kept_translations(existing: Document) -> None:
    """Log how many translations of the output file `existing` are not generated again."""
    if segment_count := len(list_translated_segments(existing)):
        logger.warning(f"{existing.name}: exists; keeping its {segment_count:,} translated segments")
