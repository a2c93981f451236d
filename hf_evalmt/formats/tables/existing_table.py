"""Checks that writing a table over an existing one loses no cell that a person filled in."""

from collections.abc import Iterator

from ...atomic_io import FilePath
from ...errors import InputError
from ..document import Document, Segment
from ..existing_output import is_empty_file
from .result_columns import find_result_columns

_ADVICE = "choose another --output, or delete the file"


def _list_filled_columns(document: Document, segment: Segment) -> list[str]:
    return [name for name, cell in document.get_extra_fields(segment).items() if cell is not None and str(cell).strip()]


def _iterate_existing_rows(document: Document, output_path: FilePath) -> Iterator[tuple[Document, Segment]]:
    try:
        existing = type(document)(output_path, document.column_spec, document.languages)
        for segment in existing.iterate_segments():
            yield existing, segment
    except InputError:
        raise InputError(
            f"{output_path}: exists, and is not an earlier result for {document.name}; {_ADVICE}"
        ) from None


def check_cells_kept(document: Document, output_path: FilePath, result_column: str) -> None:
    """Raise `InputError` if the table `output_path` has a cell that is neither in `document` nor a command's result.

    That is a cell of a column which `document` lacks, or which it leaves empty for the same source.
    """
    if is_empty_file(output_path) or not document.is_rereadable:
        return
    input_columns: set[str] = set()
    filled_columns_by_source: dict[str, set[str]] = {}
    for segment in document.iterate_segments():
        input_columns.update(document.get_extra_fields(segment))
        filled_columns_by_source.setdefault(segment.source, set()).update(_list_filled_columns(document, segment))
    for existing, segment in _iterate_existing_rows(document, output_path):
        kept_columns = filled_columns_by_source.get(segment.source, input_columns)
        header = list(existing.get_extra_fields(segment))
        result_names = {column.name for column in find_result_columns(header, result_column).values()}
        for name in _list_filled_columns(existing, segment):
            if name not in kept_columns and name not in result_names and not name.endswith("_warnings"):
                raise InputError(
                    f"{existing.get_location(segment)}: has a cell in the column {name} that {document.name} lacks, "
                    f"which would be lost; {_ADVICE}"
                )
