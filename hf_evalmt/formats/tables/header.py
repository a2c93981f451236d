"""Finding the header of a spreadsheet, which may follow a title or be absent."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from ...errors import InputError
from ...languages import Languages, languages_match
from ..document import ColumnSpec
from .columns import (
    UNNAMED_COLUMN,
    ColumnError,
    ColumnSelection,
    find_columns,
    find_named_columns,
    normalize_column_name,
)
from .language_columns import ANNOTATION_PATTERN, parse_column_name

MAX_HEADER_SEARCH_ROWS = 20  # counts nonempty rows only

type NumberedRows = Sequence[tuple[int, Sequence[str]]]  # the line number and the cells of each row


class Header(NamedTuple):
    """A table's header. If there is none, `names` are empty and `line_number` is the title's last line, or 0."""

    line_number: int
    names: Sequence[str]
    selection: ColumnSelection


def count_nonempty_cells(cells: Iterable[str]) -> int:
    """Return the number of `cells` that contain more than whitespace."""
    return sum(1 for cell in cells if cell.strip())


def describe_column_error(names: Sequence[str], column_spec: ColumnSpec, languages: Languages) -> str | None:
    """Return why `names` is not a valid header for `column_spec`, or None if it is."""
    try:
        find_columns(names, column_spec, languages)
    except ColumnError as error:
        return str(error)
    return None


def has_named_columns(names: Sequence[str], column_spec: ColumnSpec) -> bool:
    """Return whether `names` has an alias of every field, which is stronger evidence than a language's name."""
    with suppress(ColumnError):
        return len(find_named_columns(names, column_spec)) == len(column_spec)
    return False


def _is_header_like(cells: Sequence[str], column_spec: ColumnSpec, languages: Languages) -> bool:
    """Return whether every cell is a column name. `English, Englisch` names one language twice, so it is data."""
    aliases = {normalize_column_name(alias) for aliases in column_spec.values() for alias in aliases}
    names = [cell for cell in cells if cell.strip()]
    labels = [parse_column_name(name, languages) for name in names]
    if all(label and labels[0] and languages_match(label.language, labels[0].language) for label in labels):
        return False
    return all(
        label or normalize_column_name(name) in aliases or ANNOTATION_PATTERN.fullmatch(name.strip())
        for name, label in zip(names, labels, strict=True)
    )


def _create_unnamed_header(
    table_name: str, rows: NumberedRows, column_spec: ColumnSpec, languages: Languages
) -> Header:
    """Return the header of a table whose columns are the fields of `column_spec`, in order."""
    column_count = len(column_spec)
    title_rows = list(takewhile(lambda row: count_nonempty_cells(row[1]) < column_count, rows))
    data_rows = rows[len(title_rows) :]
    line_number, cells = (data_rows or rows)[0]
    column_error = describe_column_error(cells, column_spec, languages)
    if not data_rows or any(count_nonempty_cells(cells[column_count:]) for _, cells in rows):
        raise InputError(f"{table_name}: needs {column_count} columns or a header, but has {column_error}")
    if _is_header_like(cells, column_spec, languages):
        raise InputError(f"{table_name}, line {line_number}: the header has {column_error}")
    names = [""] * max(len(cells) for _, cells in rows)
    return Header(title_rows[-1][0] if title_rows else 0, names, ColumnSelection(list(range(column_count))))


def find_header(table_name: str, rows: NumberedRows, column_spec: ColumnSpec, languages: Languages) -> Header:
    """Return the header among `rows`, which are the table's first nonempty rows, or raise `InputError`.

    Rows above the header must look like a title: narrower than the header, or separated from it by a blank row.
    Otherwise a data cell that contains `Source` would be mistaken for a header, and the rows before it would be lost.
    """
    if not rows:
        raise InputError(f"{table_name}: is empty")
    widths = [count_nonempty_cells(cells) for _, cells in rows]
    for row_index, (line_number, cells) in enumerate(rows):
        is_widest = all(width < widths[row_index] for width in widths[:row_index])
        if has_named_columns(cells, column_spec):
            is_candidate = is_widest or rows[row_index - 1][0] < line_number - 1
        else:  # a title or a data cell is often the name of a language
            is_candidate = is_widest and (widths[row_index] > 1 or max(widths) == 1)
        if is_candidate:
            with suppress(ColumnError):
                return Header(line_number, cells, find_columns(cells, column_spec, languages))

    if all(UNNAMED_COLUMN in aliases for aliases in column_spec.values()):
        return _create_unnamed_header(table_name, rows, column_spec, languages)
    line_number, cells = next((row for row in rows if count_nonempty_cells(row[1]) > 1), rows[0])
    column_error = describe_column_error(cells, column_spec, languages)
    cause = f"it has {column_error}" if column_error else "the rows above it are as wide; remove them"
    raise InputError(f"{table_name}, line {line_number}: expected the header, but {cause}")
