"""Segment states and locks in XLIFF: the standard attributes, and the extensions of Trados, memoQ and Phrase."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from lxml import etree

from ..document import SegmentState
from ..review_notes import NOTE_AUTHOR
from ..xml_io import get_local_name

TRADOS_NAMESPACE = "{http://sdl.com/FileTypes/SdlXliff/1.0}"
_MEMOQ_NAMESPACE = "{MQXliff}"
_PHRASE_NAMESPACE = "{http://www.memsource.com/mxlf/2.0}"

_STATES_BY_LABEL = {
    label: state
    for state, labels in {
        SegmentState.UNTRANSLATED: "new needs-translation needs-l10n initial NotStarted Unspecified",
        SegmentState.TRANSLATED: "translated Translated ManuallyConfirmed",
        SegmentState.CLOSED: (
            "final signed-off reviewed ApprovedTranslation ApprovedSignOff Reviewer1Confirmed Proofread"
        ),
    }.items()
    for label in labels.split()
}

# The new values of vendors' confirmation and match attributes in a changed segment. None removes the attribute.
_TRADOS_RESET_ATTRIBUTES = {
    "conf": "Draft",
    "origin": "mt",
    "origin-system": None,
    "percent": None,
    "text-match": None,
    "struct-match": None,
}
_UNIT_RESET_ATTRIBUTES = {
    f"{_MEMOQ_NAMESPACE}status": "PartiallyEdited",
    f"{_MEMOQ_NAMESPACE}percent": None,
    f"{_PHRASE_NAMESPACE}confirmed": "0",
    f"{_PHRASE_NAMESPACE}trans-origin": "mt",
    f"{_PHRASE_NAMESPACE}score": "0.0",
    f"{_PHRASE_NAMESPACE}gross-score": "0.0",
}
_CONFIRMATION_NAMES = {"conf", f"{_MEMOQ_NAMESPACE}status", f"{_PHRASE_NAMESPACE}confirmed"}
_MT_QUALIFIER = "mt-suggestion"
# XLIFF 2 has no state for a draft. Its `subState` extends `translated`.
_SUBSTATES: dict[bool | None, str] = {True: f"{NOTE_AUTHOR}:needs-review", False: f"{NOTE_AUTHOR}:review-optional"}


def _parse_state_label(label: str) -> SegmentState:
    """Return the state for `label`. An unlisted label, such as `needs-review-translation` or `Draft`, is a draft."""
    if label.startswith("x-"):  # a custom label says nothing about review
        return SegmentState.TRANSLATED
    return _STATES_BY_LABEL.get(label, SegmentState.DRAFT)


def is_locked(elements: Iterable[etree.Element]) -> bool:
    """Return whether any of `elements` is locked. Every vendor names its attribute `locked`, in its own namespace."""
    values = (value for element in elements for name, value in element.items() if name.rpartition("}")[2] == "locked")
    return any(value.lower() in ("true", "yes", "1", "locked") for value in values)


def iterate_unit_level_elements(element: etree.Element) -> Iterator[etree.Element]:
    """Yield a unit and those of its descendants whose attributes apply to all of its segments."""
    yield element
    for child in element.iterchildren(etree.Element):
        if get_local_name(child) not in ("segment", "seg-defs", "alt-trans") and child.get("mtype") != "seg":
            yield from iterate_unit_level_elements(child)


class StateElements(NamedTuple):
    """The elements that store a segment's state.

    Attributes:
        container: The `trans-unit` (XLIFF 1.2) or `segment` (XLIFF 2).
        trados_records: The segment's `sdl:seg` elements.
    """

    container: etree.Element
    trados_records: list[etree.Element]

    def _get_standard_label(self, target: etree.Element | None) -> str | None:
        if get_local_name(self.container) == "segment":
            is_draft = (self.container.get("state"), self.container.get("subState")) == ("translated", _SUBSTATES[True])
            return "needs-review-translation" if is_draft else self.container.get("state")
        if self.container.get("approved") == "yes":
            return "final"
        return None if target is None else target.get("state")

    def _get_vendor_labels(self) -> list[str]:
        labels = [record.get("conf", "Unspecified") for record in self.trados_records]
        if memoq_status := self.container.get(f"{_MEMOQ_NAMESPACE}status"):
            labels.append(memoq_status)
        if phrase_confirmation := self.container.get(f"{_PHRASE_NAMESPACE}confirmed"):
            labels.append("new" if phrase_confirmation == "0" else "translated")
        return labels

    def read_state(self, target: etree.Element | None) -> SegmentState | None:
        """Return the declared state, or None. A vendor's label overrides the standard one, unless that is closed."""
        standard_label = self._get_standard_label(target)
        standard_state = _parse_state_label(standard_label) if standard_label else None
        if standard_state is SegmentState.CLOSED or is_locked(self.trados_records):
            return SegmentState.CLOSED
        return max(map(_parse_state_label, self._get_vendor_labels()), default=standard_state)

    def requests_translation(self, target: etree.Element | None) -> bool:
        """Return whether XLIFF 1.2 declares `target` as untranslated, whatever its text, and no vendor disagrees."""
        return self._get_standard_label(target) in ("new", "needs-translation") and not self._get_vendor_labels()

    def is_machine_output(self, target: etree.Element | None) -> bool:
        """Return whether the state is one that `set_review_state` writes."""
        state = self.read_state(target)
        if state is not SegmentState.TRANSLATED:
            return state is SegmentState.DRAFT
        if get_local_name(self.container) == "segment":
            return True
        return target is not None and target.get("state-qualifier") == _MT_QUALIFIER

    def set_review_state(self, target: etree.Element, needs_review: bool | None) -> None:
        """Set the standard state, which is never an approved one. None means that no review threshold was given."""
        if get_local_name(self.container) == "segment":
            _update_attributes(self.container, {"state": "translated", "subState": _SUBSTATES.get(needs_review)})
        elif needs_review is False:
            _update_attributes(target, {"state": "translated", "state-qualifier": _MT_QUALIFIER})
        else:
            _update_attributes(target, {"state": "needs-review-translation", "state-qualifier": None})

    def clear_confirmation(self, is_changed: bool) -> None:
        """Clear the vendors' confirmation. If `is_changed`, also clear the origin and the translation memory match."""

        def select_attributes(attributes: Mapping[str, str | None]) -> dict[str, str | None]:
            return {name: value for name, value in attributes.items() if is_changed or name in _CONFIRMATION_NAMES}

        unit_attributes = select_attributes(_UNIT_RESET_ATTRIBUTES).items()
        _update_attributes(
            self.container, {name: value for name, value in unit_attributes if name in self.container.attrib}
        )
        for record in self.trados_records:
            _update_attributes(record, select_attributes(_TRADOS_RESET_ATTRIBUTES))


def _update_attributes(element: etree.Element, attributes: Mapping[str, str | None]) -> None:
    """Set `attributes` on `element`, and remove those whose value is None."""
    for name, value in attributes.items():
        if value is None:
            element.attrib.pop(name, None)
        else:
            element.set(name, value)
