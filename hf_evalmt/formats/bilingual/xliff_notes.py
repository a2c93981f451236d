"""Review notes in XLIFF, at the positions that the schemas of versions 1.2 and 2.x allow."""

from collections.abc import Mapping, Sequence

from lxml import etree

from ..review_notes import NOTE_AUTHOR, merge_notes
from ..xml_io import create_element, get_local_name, insert_element, remove_element

_VERSION_1_ATTRIBUTES = {"from": NOTE_AUTHOR, "annotates": "target"}
_VERSION_2_ATTRIBUTES = {"category": NOTE_AUTHOR, "appliesTo": "target"}


def _is_own_note(note: etree.Element) -> bool:
    return NOTE_AUTHOR in (note.get("from"), note.get("category"))


def _ensure_notes_element(unit: etree.Element) -> etree.Element:
    """Return the `notes` of an XLIFF 2 `unit`. A new one follows the modules' elements and precedes the content."""
    notes = unit.find("{*}notes")
    if notes is None:
        notes = create_element(unit, "notes")
        content_tags = [
            etree.QName(etree.QName(unit).namespace, name) for name in ("originalData", "segment", "ignorable")
        ]
        insert_element(unit, unit.index(next(unit.iterchildren(*content_tags))), notes)
    return notes


def replace_notes(unit: etree.Element, new_notes: Mapping[str, Sequence[str]], labels: Sequence[str]) -> None:
    """Replace this package's notes in a `trans-unit` or `unit`. See `merge_notes` for `new_notes` and `labels`."""
    is_version_1 = get_local_name(unit) == "trans-unit"
    old_notes = list(filter(_is_own_note, unit.iterfind("{*}note" if is_version_1 else "{*}notes/{*}note")))
    texts = merge_notes([note.text or "" for note in old_notes], new_notes, labels)
    if not old_notes and not texts:
        return
    for note in old_notes:
        remove_element(note)
    parent = unit if is_version_1 else _ensure_notes_element(unit)
    predecessors = list(parent.iterchildren("{*}source", "{*}seg-source", "{*}target", "{*}note"))
    index = parent.index(predecessors[-1]) + 1 if predecessors else len(parent)
    notes = [
        create_element(parent, "note", _VERSION_1_ATTRIBUTES if is_version_1 else _VERSION_2_ATTRIBUTES) for _ in texts
    ]
    for note, text in zip(notes, texts, strict=True):
        note.text = text
    insert_element(parent, index, *notes)
    if not is_version_1 and parent.find("{*}note") is None:  # the schema requires at least one
        remove_element(parent)
