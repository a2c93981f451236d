"""Formatting of violation messages."""

from collections.abc import Iterable

_MAX_LISTED_ITEMS = 5
_MAX_LISTED_ITEM_LENGTH = 40


def format_violation(prefix: str, items: Iterable[str]) -> list[str]:
    """Return one message that lists the first distinct `items` after `prefix`, or no message if there are none."""
    distinct_items = list(dict.fromkeys(items))
    if not distinct_items:
        return []
    labels = []
    for item in distinct_items[:_MAX_LISTED_ITEMS]:
        label = item if item.isprintable() else ascii(item)[1:-1]
        if len(label) > _MAX_LISTED_ITEM_LENGTH:
            label = f"{label[: _MAX_LISTED_ITEM_LENGTH - 1]}…"
        labels.append(label)
    if len(distinct_items) > _MAX_LISTED_ITEMS:
        labels.append("…")
    return [f"{prefix} {', '.join(labels)}"]
