"""The text by which a report identifies a segment in its file."""

from ..formats.document import Document, Segment

_REDUNDANT_FIELDS = ("line", "msgid")  # the position and the source show these


def format_segment_key(document: Document, segment: Segment) -> str:
    """Return the key and position of `segment`, such as `menu.save · line 3` or `unit 7 · line 12`."""
    position = document.get_location(segment).removeprefix(f"{document.name}, ")
    if segment.key is None:
        return position
    if isinstance(segment.key, str):
        return f"{segment.key} · {position}"
    fields = document.get_extra_fields(segment).items()  # the named parts of a composite key
    parts = [f"{name} {value}" for name, value in fields if name not in _REDUNDANT_FIELDS and value not in (None, "")]
    return " · ".join([*parts, position])
