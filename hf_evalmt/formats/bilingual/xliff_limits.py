"""Length limits in XLIFF: `maxwidth` and `maxbytes` in version 1.2, and the size restriction module in 2.x."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lxml import etree

from ...text.codes import CODE
from ..document import Segment
from ..xml_io import get_inherited_attribute, get_local_name

SIZE_NAMESPACE = "{urn:oasis:names:tc:xliff:sizerestriction:2.0}"
_MAXIMUM_PATTERN = re.compile(r"(?:[0-9]+,)?\s*(?P<maximum>[0-9]{1,9})")


class LengthLimit(NamedTuple):
    """The fields `max_length` and `length_unit` of `SegmentMetadata`."""

    max_length: int
    length_unit: str


def read_length_limit(unit: etree.Element, profiles: etree.Element | None) -> LengthLimit | None:
    """Return the smallest limit of `unit` that is in characters or bytes, given its file's `slr:profiles`.

    Other size units depend on the font. That includes pixels, the default of version 1.2.
    """
    if get_local_name(unit) == "trans-unit":
        values = [
            (get_inherited_attribute(unit, "maxwidth"), get_inherited_attribute(unit, "size-unit")),
            (get_inherited_attribute(unit, "maxbytes"), "byte"),
        ]
    else:
        has_code_points = profiles is None or profiles.get("generalProfile") in (None, "xliff:codepoints")
        has_utf_8 = profiles is not None and profiles.get("storageProfile") == "xliff:utf8"
        values = [
            (unit.get(f"{SIZE_NAMESPACE}sizeRestriction"), "char" if has_code_points else None),
            (unit.get(f"{SIZE_NAMESPACE}storageRestriction"), "byte" if has_utf_8 else None),
        ]
    limits = [
        LengthLimit(int(match["maximum"]), length_unit)
        for value, length_unit in values
        if length_unit in ("char", "byte") and (match := _MAXIMUM_PATTERN.fullmatch((value or "").strip()))
    ]
    return min((limit for limit in limits if limit.max_length), default=None)


def distribute_length_limit(limit: LengthLimit, segments: Sequence[Segment]) -> list[int]:
    """Return the maximum length of each of a unit's `segments`, so that their sum is within `limit`.

    Each gets the length of its target, and a share of the remainder in proportion to the length of its source.
    """

    def measure_text(text: str) -> int:
        visible_text = CODE.sub("", text)
        return len(visible_text.encode() if limit.length_unit == "byte" else visible_text)

    target_lengths = [measure_text(segment.target) for segment in segments]
    weights = [max(1, measure_text(segment.source)) for segment in segments]
    total_weight = sum(weights)
    remainder = limit.max_length - sum(target_lengths) - (len(segments) - 1)  # one space between segments
    return [
        max(1, length + remainder * weight // total_weight)
        for length, weight in zip(target_lengths, weights, strict=True)
    ]
