"""The XML elements of an XLIFF unit and its segments."""

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from lxml import etree

from ..document import SegmentState
from ..xml_io import XML_SPACE, create_element, get_inherited_attribute, get_local_name, insert_element
from .inline_elements import InlineReader, NativeCodeGetter, ScopeStack, TaggedText, clear_content
from .xliff_states import StateElements, is_locked

_NO_CONTENT_PATTERN = re.compile(r"(?:\s|</?g\d+>)*")


def _is_space_preserved(element: etree.Element) -> bool:
    return get_inherited_attribute(element, XML_SPACE) == "preserve"


def find_segment_markers(element: etree.Element | None) -> dict[str, etree.Element]:
    """Return, by `mid`, the `mrk` elements that segment a `seg-source` or a `target` in XLIFF 1.2.

    `mid` is optional. Unless each marker has a distinct one, they are numbered from 1.
    """
    if element is None:
        return {}
    markers = [marker for marker in element.iter("{*}mrk") if marker.get("mtype") == "seg"]
    markers_by_id = {marker.get("mid"): marker for marker in markers if marker.get("mid")}
    if len(markers_by_id) == len(markers):
        return markers_by_id
    return {str(number): marker for number, marker in enumerate(markers, 1)}


@dataclass
class TranslationUnit:
    """A `trans-unit` (XLIFF 1.2) or a `segment` (XLIFF 2).

    Attributes:
        scopes: The `translate` markers that are open at its start.
        target_markers: The segment markers in `target`, by marker id.
    """

    element: etree.Element
    target: etree.Element | None
    native_code_getter: NativeCodeGetter
    scopes: ScopeStack
    target_markers: dict[str, etree.Element]

    def get_target(self, marker_id: str | None) -> etree.Element | None:
        """Return the target's marker `marker_id`, or the target itself if `marker_id` is None."""
        return self.target if marker_id is None else self.target_markers.get(marker_id)

    def ensure_target(self, marker_id: str | None) -> etree.Element:
        """Return `get_target(marker_id)`, creating it if missing. Markers are copied from `seg-source`, but empty."""
        if self.get_target(marker_id) is None:
            source = self.element.find("{*}source" if marker_id is None else "{*}seg-source")
            if self.target is None:
                self.target = self._insert_target(source)
            if marker_id is not None:
                self.target.text = source.text
                self.target[:] = [copy.deepcopy(child) for child in source]
                self.target_markers = find_segment_markers(self.target)
                for marker in self.target_markers.values():
                    clear_content(marker)
        return self.get_target(marker_id)

    def archive_target(self) -> None:
        """Copy the `target` of XLIFF 1.2 into an `alt-trans`, so that its text is not lost when it is replaced."""
        alternative = create_element(self.element, "alt-trans", {"alttranstype": "previous-version"})
        # The schema requires the `seg-source` that the target's markers refer to.
        for element in self.element.iterchildren("{*}seg-source", "{*}target"):
            alternative.append(copy.deepcopy(element))
            alternative[-1].tail = None
        insert_element(self.element, self.element.index(self.target) + 1, alternative)

    def _insert_target(self, source: etree.Element) -> etree.Element:
        """Insert an empty `target` after the source elements, with their indentation and `xml:space`."""
        last_source = [*self.element.iterchildren("{*}source", "{*}seg-source")][-1]
        target = etree.SubElement(self.element, etree.QName(etree.QName(source).namespace, "target"))
        if XML_SPACE in source.attrib:
            target.set(XML_SPACE, source.get(XML_SPACE))
        last_source.addnext(target)
        target.tail = last_source.tail
        last_source.tail = self.element.text
        return target


class SegmentElements(NamedTuple):
    """The XML of one segment: an entire unit, or its segment marker `marker_id`."""

    unit: TranslationUnit
    source: etree.Element
    marker_id: str | None
    state_elements: StateElements

    @property
    def target(self) -> etree.Element | None:
        return self.unit.get_target(self.marker_id)

    def read_texts(self) -> tuple[TaggedText, TaggedText | None]:
        """Return the source and the target, with a shared numbering of inline codes."""
        reader = InlineReader(self.unit.native_code_getter, unwrap_lines=not _is_space_preserved(self.source))
        source_text = reader.read_element(self.source, self.unit.scopes)
        target = self.target
        if target is None:
            return source_text, None
        if _is_space_preserved(target):
            reader.unwrap_lines = False
        return source_text, reader.read_element(target, self.unit.scopes)

    def is_locked(self) -> bool:
        """Return whether the segment's own elements have a lock."""
        if self.marker_id:
            return is_locked(element for element in (self.source, self.target) if element is not None)
        return is_locked(self.unit.element.iter(etree.Element))

    def infer_state(self, source: str, target: str) -> SegmentState:
        """Combine the declared state with what the texts `source` and `target` show."""
        declared_state = self.state_elements.read_state(self.unit.target)
        if declared_state is SegmentState.CLOSED or not source.strip() or self.is_locked():
            return SegmentState.CLOSED
        if not target.strip() or (_NO_CONTENT_PATTERN.fullmatch(target) and not _NO_CONTENT_PATTERN.fullmatch(source)):
            return SegmentState.UNTRANSLATED
        is_source_copy = target.split() == source.split()
        if declared_state is SegmentState.UNTRANSLATED:
            is_stale = self.state_elements.requests_translation(self.unit.target)
            return SegmentState.UNTRANSLATED if is_source_copy or is_stale else SegmentState.DRAFT
        if declared_state is not None:
            return declared_state
        if is_source_copy and get_local_name(self.unit.element) == "segment":  # XLIFF 2 defaults to `initial`
            return SegmentState.UNTRANSLATED
        return SegmentState.TRANSLATED


def split_unit(
    unit: TranslationUnit, source: etree.Element, trados_records: Mapping[str, etree.Element]
) -> list[SegmentElements]:
    """Return one segment for each source marker if the target is blank or has the same markers; otherwise one."""
    source_markers = find_segment_markers(unit.element.find("{*}seg-source"))
    is_target_blank = unit.target is None or not (unit.target_markers or "".join(unit.target.itertext()).strip())
    if not source_markers or not (is_target_blank or source_markers.keys() == unit.target_markers.keys()):
        return [SegmentElements(unit, source, None, StateElements(unit.element, list(trados_records.values())))]
    segments = []
    for marker_id, marker in source_markers.items():
        record = trados_records.get(str(marker_id).replace("_x0020_", " "))
        state_elements = StateElements(unit.element, [] if record is None else [record])
        segments.append(SegmentElements(unit, marker, marker_id, state_elements))
    return segments
