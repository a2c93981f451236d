"""Writes results into the tree of an XLIFF document: targets, states and review notes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

from lxml import etree

from ..document import Segment, SegmentResult, SegmentState
from ..review_notes import format_notes, get_review_decision
from ..xml_io import replace_invalid_characters
from .xliff_notes import replace_notes
from .xliff_units import SegmentElements, TranslationUnit


class _SegmentOutcome(NamedTuple):
    is_changed: bool
    needs_review: bool | None
    notes: list[str]


def get_segment_elements(segment: Segment) -> SegmentElements:
    """Return the XML of a segment of `XliffDocument`."""
    return cast(SegmentElements, segment.format_data)


class XliffWriter:
    """Writes each target at once, and the states and notes at the end, because a unit's segments can share them.

    Args:
        segments_by_unit: The segments of each `trans-unit` or `unit` element.
    """

    def __init__(self, segments_by_unit: Mapping[etree.Element, Sequence[Segment]]) -> None:
        self.segments_by_unit = segments_by_unit
        self._outcomes: dict[etree.Element, _SegmentOutcome] = {}  # by the segment's source element
        self._archived_elements: set[etree.Element] = set()

    def write_segment(self, segment: Segment, result: SegmentResult) -> None:
        """Store `result` as the target of `segment`."""
        is_untranslated = segment.state is SegmentState.UNTRANSLATED
        should_write = result.should_replace_target(segment._replace(target="") if is_untranslated else segment)
        is_changed = should_write and self._write_target(segment, result)
        outcome = _SegmentOutcome(is_changed, get_review_decision(result), format_notes(result))
        self._outcomes[get_segment_elements(segment).source] = outcome

    def _write_target(self, segment: Segment, result: SegmentResult) -> bool:
        """Write `result` with the inline elements of the text that it was made from. Return whether it was written."""
        elements = get_segment_elements(segment)
        tagged_source, tagged_target = elements.read_texts()
        is_untranslated = segment.state is SegmentState.UNTRANSLATED
        template = tagged_source if tagged_target is None or is_untranslated else tagged_target
        text = replace_invalid_characters(str(result.value), result.warnings)
        if not template.has_same_codes(text):
            result.warnings.append("was not written, because its inline codes changed")
            return False
        if is_untranslated and segment.target not in ("", text):
            self._archive_target(elements.unit)
        template.write_element(elements.unit.ensure_target(elements.marker_id), text, result.warnings)
        return True

    def _archive_target(self, unit: TranslationUnit) -> None:
        if unit.element not in self._archived_elements:
            self._archived_elements.add(unit.element)
            unit.archive_target()

    def write_states_and_notes(self) -> None:
        """Update each unit for which `write_segment` was called."""
        for unit_element, segments in self.segments_by_unit.items():
            outcomes = [self._outcomes.get(get_segment_elements(segment).source) for segment in segments]
            if not any(outcomes):
                continue
            segments_by_container = defaultdict(list)
            for segment, outcome in zip(segments, outcomes, strict=True):
                segments_by_container[get_segment_elements(segment).unit.element].append((segment, outcome))
            for pairs in segments_by_container.values():
                _update_state(pairs)
            labels = [f"segment {number}" for number in range(1, len(segments) + 1)] if len(segments) > 1 else [""]
            new_notes = {label: outcome.notes for label, outcome in zip(labels, outcomes, strict=True) if outcome}
            replace_notes(unit_element, new_notes, labels)


def _update_state(pairs: Sequence[tuple[Segment, _SegmentOutcome | None]]) -> None:
    """Set the state that the segments in `pairs` share. It is open to review if any of them is."""
    decisions: set[bool | None] = set()
    has_pending_segment = False
    for segment, outcome in pairs:
        if outcome is None or (segment.state is SegmentState.UNTRANSLATED and not outcome.is_changed):
            has_pending_segment |= segment.state in (SegmentState.UNTRANSLATED, SegmentState.DRAFT)
            continue
        if outcome.is_changed or outcome.needs_review:
            get_segment_elements(segment).state_elements.clear_confirmation(outcome.is_changed)
        if outcome.is_changed or outcome.needs_review is not None:
            decisions.add(outcome.needs_review)
    elements = get_segment_elements(pairs[0][0])
    is_changed = any(outcome and outcome.is_changed for _, outcome in pairs)
    if decisions == {False} and not is_changed and all(segment.state is not SegmentState.DRAFT for segment, _ in pairs):
        return  # the state of the translator or the MT tool already requires no review
    if decisions:
        needs_review = None if None in decisions else True in decisions or has_pending_segment
        elements.state_elements.set_review_state(elements.unit.target, needs_review)
