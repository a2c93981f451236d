"""Reading the file that `--ref` names, for `evaluate` and for the report of `post-edit`."""

import argparse

from ..formats.document import Document, Segment, SegmentState
from ..formats.registry import open_document
from ..formats.tables.columns import REFERENCE_COLUMNS
from ..languages import Languages


def open_references(path: str, args: argparse.Namespace, languages: Languages) -> Document:
    """Open `path` so that each segment's `target` is a reference. `args` gives a table's column names."""
    return open_document(
        path,
        {"target": REFERENCE_COLUMNS},
        languages,
        source_column=args.source_column,
        target_column=args.target_column,
    )


def is_reference_missing(document: Document, segment: Segment) -> bool:
    """Return whether `segment` is an untranslated entry or an empty cell. An empty line of plain text is valid."""
    if document.document_type == "table":
        return not segment.target.strip()
    return segment.state is SegmentState.UNTRANSLATED
