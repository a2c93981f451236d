"""The notes that a localisation file receives for each result: its warnings, its estimate and the review decision."""

from collections.abc import Mapping, Sequence

from .document import SegmentResult

NOTE_AUTHOR = "hf-evalmt"


def get_review_decision(result: SegmentResult) -> bool | None:
    """Return `result.needs_review`, or True if that is False but the writer has appended a warning."""
    return None if result.needs_review is None else result.needs_review or bool(result.warnings)


def format_notes(result: SegmentResult) -> list[str]:
    """Return the notes for `result`. Each is one line of printable characters."""
    notes = [f"warning: {warning}" for warning in result.warnings]
    if result.expected_ter is not None:
        notes.append(f"expected_ter: {result.expected_ter:.1f}")
    if (needs_review := get_review_decision(result)) is not None:
        notes.append(f"needs_review: {str(needs_review).lower()}")
    return ["".join(character if character.isprintable() else " " for character in note) for note in notes]


def merge_notes(old_notes: Sequence[str], new_notes: Mapping[str, Sequence[str]], labels: Sequence[str]) -> list[str]:
    """Return the notes of an entry or a unit, in which only segments without a new result keep their old notes.

    Args:
        old_notes: The notes of an earlier run.
        new_notes: The notes of each segment that has a result, by its label.
        labels: The label that prefixes the notes of each segment. It is empty for an only segment.
    """
    notes_by_label: dict[str, list[str]] = {label: [] for label in labels}
    for note in old_notes:
        label = note.partition(": ")[0]
        if label in notes_by_label:
            notes_by_label[label].append(note)
    for label, notes in new_notes.items():
        notes_by_label[label] = [f"{label}: {note}" if label else note for note in notes]
    return [note for notes in notes_by_label.values() for note in notes]
