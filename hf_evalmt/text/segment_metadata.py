"""What a file says about a segment besides its text."""

from typing import NamedTuple

from .codes import CODE


class SegmentMetadata(NamedTuple):
    """The context and the length limit of one segment.

    Attributes:
        context: Distinguishes entries that have the same source, as gettext's `msgctxt` does.
        plural_index: Which plural form the segment is, or None if its entry has no plural.
        max_length: The maximum length of the target, in `length_unit`.
        length_unit: "char", or "byte" for UTF-8 bytes.
    """

    context: str | None = None
    plural_index: int | None = None
    max_length: int | None = None
    length_unit: str = "char"

    def exceeds_max_length(self, text: str) -> bool:
        """Return whether `text`, without its inline codes, is longer than `max_length`."""
        if self.max_length is None:
            return False
        visible_text = CODE.sub("", text)
        return len(visible_text.encode() if self.length_unit == "byte" else visible_text) > self.max_length
