"""Matching the segments of two documents: a job before and after review, or an output and its references."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain

from ..errors import InputError
from .document import Document, Segment, SegmentState
from .json_resources.plural_keys import find_equivalent_key
from .tables.table import TableDocument

logger = logging.getLogger(__name__)

_MAX_LOGGED_LINE_NUMBERS = 5


def _map_segments_by_identity(segments: Iterable[Segment]) -> dict[Hashable, Segment]:
    """Index `segments` by key and source. Segments that share both are distinguished by their order."""
    occurrence_counts: Counter[Hashable] = Counter()
    segments_by_identity: dict[Hashable, Segment] = {}
    for segment in segments:
        identity = (segment.key, " ".join(segment.source.split()))
        occurrence_counts[identity] += 1
        segments_by_identity[identity, occurrence_counts[identity]] = segment
    return segments_by_identity


def _pair_segments(document: Document, other_document: Document) -> Iterator[tuple[Segment, Segment | None]]:
    """Yield each segment of `document` with its match in `other_document`, or with None."""
    other_segments = _map_segments_by_identity(other_document.iterate_segments())
    for identity, segment in _map_segments_by_identity(document.iterate_segments()).items():
        yield segment, other_segments.get(identity)


def _log_skipped_lines(document_name: str, line_numbers: Sequence[int], reason: str) -> None:
    if not line_numbers:
        return
    listing = ", ".join(map(str, line_numbers[:_MAX_LOGGED_LINE_NUMBERS]))
    if len(line_numbers) > _MAX_LOGGED_LINE_NUMBERS:
        listing += ", ..."
    logger.warning(f"{document_name}: left out {len(line_numbers):,} that {reason}: line {listing}")


def select_finished_segments(document: Document) -> list[Segment]:
    """Return the segments of a job that are usable as training data, and log the untranslated ones and drafts."""
    segments = list(document.iterate_segments())
    skip_reasons = {SegmentState.UNTRANSLATED: "are not translated", SegmentState.DRAFT: "still await review"}
    for state, reason in skip_reasons.items():
        line_numbers = [segment.line_number for segment in segments if segment.state is state]
        _log_skipped_lines(document.name, line_numbers, reason)
    return [segment for segment in segments if segment.state not in skip_reasons]


def build_triplets(before_review: Document, after_review: Document) -> list[Segment]:
    """Return the segments of `before_review`, with `post_edit` set to the target in `after_review` (empty if deleted).

    An unchanged target counts as correct only if it was reviewed. It is therefore skipped if it was already closed,
    is still a draft, or has kept its state while other segments advanced.
    """
    pairs = list(_pair_segments(before_review, after_review))
    if all(reviewed is None for _, reviewed in pairs):
        raise InputError(f"{before_review.name} and {after_review.name} share no segment")
    transitions = [
        (original.state or SegmentState.UNTRANSLATED, reviewed.state or SegmentState.UNTRANSLATED)
        for original, reviewed in pairs
        if reviewed is not None and original.target
    ]
    review_advances_states = any(old_state < new_state for old_state, new_state in transitions)
    had_open_segments = any(old_state < SegmentState.CLOSED for old_state, _ in transitions)
    triplets = []
    unreviewed_line_numbers = []
    for original, reviewed in pairs:
        is_edited = reviewed is not None and reviewed.target != original.target
        if original.state is SegmentState.CLOSED and had_open_segments and not is_edited:
            continue
        if reviewed is not None and not is_edited:
            is_stalled = review_advances_states and reviewed.state == original.state and bool(original.target)
            if reviewed.state is SegmentState.DRAFT or is_stalled:
                unreviewed_line_numbers.append(reviewed.line_number)
                continue
        triplets.append(original._replace(post_edit="" if reviewed is None else reviewed.target))
    _log_skipped_lines(after_review.name, unreviewed_line_numbers, "still await review")
    return triplets


def _check_distinct_columns(document: Document, other_document: Document) -> None:
    """Raise `InputError` if both documents read their target from the same column of the same file."""
    if not (isinstance(document, TableDocument) and isinstance(other_document, TableDocument)):
        return
    is_same_column = document.column_names[-1:] == other_document.column_names[-1:]
    if is_same_column and document.column_names and os.path.samefile(document.path, other_document.path):
        raise InputError(
            f"{document.name}: its column {document.column_names[-1]} would be compared with itself; add a column "
            "named ref, or pass --mt_column and --target_column"
        )


def _match_by_string_key(
    document: Document, segments: Sequence[Segment], other_document: Document, other_segments: Sequence[Segment]
) -> list[Segment]:
    """Return the one of `other_segments` with the key of each of `segments`. Equal keys are matched in order."""
    segments_by_key: dict[str, list[Segment]] = defaultdict(list)
    for other_segment in other_segments:
        segments_by_key[str(other_segment.key)].append(other_segment)
    occurrence_counts: Counter[str] = Counter()
    matches = []
    for segment in segments:
        key = str(segment.key)
        candidates = segments_by_key.get(key, [])[occurrence_counts[key] : occurrence_counts[key] + 1]
        occurrence_counts[key] += 1
        if not candidates and other_document.has_keys and (plural_key := find_equivalent_key(key, segments_by_key)):
            candidates = segments_by_key[plural_key]
        if not candidates:
            raise InputError(f"{other_document.name}: lacks the key {key!r} of {document.get_location(segment)}")
        matches.append(candidates[0])
    if not document.has_keys or "source" not in document.column_spec:  # a command selects only some segments of a job
        matched_ids = set(map(id, matches))
        line_numbers = [segment.line_number for segment in other_segments if id(segment) not in matched_ids]
        _log_skipped_lines(other_document.name, line_numbers, f"have no match in {document.name}")
    return matches


def match_segments(document: Document, segments: Sequence[Segment], other_document: Document) -> list[Segment]:
    """Return the segment of `other_document` for each of `segments`: by key if both have keys, otherwise by order."""
    other_segments = list(other_document.iterate_segments())
    _check_distinct_columns(document, other_document)
    has_keys = document.has_keys and other_document.has_keys
    if segments and all(isinstance(segment.key, str) for segment in chain(segments, other_segments)):
        if has_keys or not {segment.key for segment in segments}.isdisjoint(other.key for other in other_segments):
            return _match_by_string_key(document, segments, other_document, other_segments)
        logger.warning(f"{document.name} and {other_document.name} share no key, so their rows are paired by position")
    elif has_keys:
        matches = {
            (segment.line_number, segment.key): match
            for segment, match in _pair_segments(document, other_document)
            if match is not None
        }
        for segment in segments:
            if (segment.line_number, segment.key) not in matches:
                raise InputError(f"{other_document.name}: lacks the segment of {document.get_location(segment)}")
        return [matches[segment.line_number, segment.key] for segment in segments]
    if len(other_segments) != len(segments):
        counts = f"{document.name} has {len(segments)}, {other_document.name} has {len(other_segments)}"
        raise InputError(f"the files differ in their number of lines: {counts}")
    return other_segments
