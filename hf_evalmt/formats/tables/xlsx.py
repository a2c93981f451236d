"""Excel workbooks. Every visible sheet that has the required columns is a table.

openpyxl reads them. The writer copies the archive and adds cells to the sheets' XML, because saving through openpyxl
would drop charts, shapes and the cached values of formulas.
"""

import logging
import operator
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import date, time
from io import BytesIO
from itertools import compress, count, islice, repeat
from typing import NamedTuple, cast

from lxml import etree

from ...atomic_io import FilePath, open_output
from ...errors import InputError
from ...languages import Languages, languages_conflict
from ..document import ColumnSpec, Segment, SegmentResult, SegmentWriter
from ..plain_text import open_input
from ..xml_io import replace_invalid_characters
from .columns import convert_row_to_record
from .existing_table import check_cells_kept
from .header import MAX_HEADER_SEARCH_ROWS, Header, count_nonempty_cells, find_header
from .result_columns import CellValue, ResultColumn, allocate_result_columns, get_result_cells
from .table import TableDocument
from .worksheet_xml import (
    MAX_COLUMN_COUNT,
    CellUpdates,
    MergedRange,
    find_sheet_parts,
    parse_part,
    read_merged_ranges,
    update_worksheet,
)

logger = logging.getLogger(__name__)

type _Row = dict[int, object]  # the values by column index, without empty cells
type _Rows = dict[int, _Row]  # by row number, without empty rows

_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x08\x0b-\x1f]")
_CONTROL_ESCAPE_PATTERN = re.compile("_x(00[01][0-9A-Fa-f])_")  # how Excel stores a control character


class _Sheet(NamedTuple):
    title: str
    rows: _Rows
    header: Header
    merged_ranges: list[MergedRange]


def _format_value(value: object) -> str:
    """Return a cell's value as text."""
    if value is None:
        return ""
    if isinstance(value, date | time):
        return value.isoformat().replace("T00:00:00", "")
    if isinstance(value, bool):
        return str(value).upper()
    return _CONTROL_ESCAPE_PATTERN.sub(lambda match: chr(int(match[1], 16)), str(value))


def _escape_text(text: str, text_warnings: list[str]) -> str:
    """Return `text` as XML can store it. If a character is lost, append the reason to `text_warnings`."""
    escaped_text = _CONTROL_CHARACTER_PATTERN.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    return replace_invalid_characters(escaped_text, text_warnings)


def _compress_row(values: Sequence[object]) -> _Row:
    """Return the values that are not None. openpyxl pads a row to its last styled cell, which may be the 16,384th."""
    indices = compress(count(), map(operator.is_not, values, repeat(None)))
    return {index: values[index] for index in islice(indices, len(values) - values.count(None))}


def _expand_row(row: _Row, min_length: int = 0) -> list[object]:
    return [row.get(index) for index in range(max(min_length, max(row) + 1))]


def _load_visible_sheets(content: bytes, data_only: bool) -> dict[str, _Rows]:
    """Return the rows of each visible sheet by title. With `data_only`, a formula gives its cached value."""
    import openpyxl

    rows_by_title = {}
    with warnings.catch_warnings(action="ignore"):  # about parts that openpyxl skips, but the writer preserves
        workbook = openpyxl.load_workbook(BytesIO(content), read_only=True, data_only=data_only, keep_links=False)
        with closing(workbook):
            for sheet in workbook.worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # some programs store wrong dimensions
                    rows = ((number, values) for number, values in enumerate(sheet.values, 1) if values)
                    rows_by_title[sheet.title] = {
                        number: row for number, values in rows if (row := _compress_row(values))
                    }
    return rows_by_title


def _is_formula(value: object) -> bool:
    return str(getattr(value, "t", value)).startswith(("=", "array"))  # `t` is the type of an `ArrayFormula`


def _read_sheets(content: bytes) -> dict[str, _Rows]:
    """Return the nonblank rows of each visible sheet. A formula gives its cached value, or its text if it has none."""
    sheets = _load_visible_sheets(content, data_only=False)
    if any(_is_formula(value) for rows in sheets.values() for row in rows.values() for value in row.values()):
        for title, cached_rows in _load_visible_sheets(content, data_only=True).items():
            for row_number, cached_row in cached_rows.items():
                sheets[title][row_number] |= cached_row
    return {
        title: {number: row for number, row in rows.items() if count_nonempty_cells(map(_format_value, row.values()))}
        for title, rows in sheets.items()
    }


def _fill_merged_cells(sheet: _Sheet) -> None:
    """Give every row that a merged cell spans that cell's value, as a person reads it."""
    last_row_number = max(sheet.rows)
    for row_numbers, column_indices in sheet.merged_ranges:
        value = sheet.rows.get(row_numbers.start, {}).get(column_indices.start)
        if row_numbers.start > sheet.header.line_number and value is not None:
            for row_number in range(row_numbers.start + 1, min(row_numbers.stop, last_row_number + 1)):
                if row_number in sheet.rows:
                    sheet.rows[row_number][column_indices.start] = value


def _find_first_free_index(sheet: _Sheet) -> int:
    """Return the index of the first column after every value, and after every merged range within the table."""
    merged_ends = (
        column_indices.stop
        for row_numbers, column_indices in sheet.merged_ranges
        if row_numbers.stop > sheet.header.line_number
    )
    return max(1 + max(map(max, sheet.rows.values())), max(merged_ends, default=0))


class XlsxDocument(TableDocument):
    """An Excel workbook. A segment's `line_number` is its row number within its sheet."""

    format_name = "an Excel workbook"

    def __init__(self, path: FilePath, column_spec: ColumnSpec, languages: Languages = (None, None)) -> None:
        super().__init__(path, column_spec, languages)
        with open_input(path) as stream:
            self.content = stream.read()
        self.is_rereadable = True
        try:
            self._rows_by_title = {title: rows for title, rows in _read_sheets(self.content).items() if rows}
            with zipfile.ZipFile(BytesIO(self.content)) as archive:
                self._part_names = find_sheet_parts(archive)
                self._merged_ranges_by_title = {
                    title: read_merged_ranges(archive, self._part_names[title]) for title in self._rows_by_title
                }
        except (zipfile.BadZipFile, zlib.error, OSError, LookupError, SyntaxError, TypeError, ValueError) as error:
            raise InputError(f"{path}: not an .xlsx workbook, or one with a password ({error})") from None
        self._skipped_titles: set[str] = set()
        self._select_columns()

    def _select_columns(self) -> None:
        self.sheets: list[_Sheet] = []
        errors_by_title = {}
        for title, rows in self._rows_by_title.items():
            try:
                self.sheets.append(self._create_sheet(title, rows))
            except InputError as error:
                errors_by_title[title] = error
        if not self.sheets:
            raise next(iter(errors_by_title.values()), InputError(f"{self.name}: is empty"))
        for title, header_error in errors_by_title.items():
            if title not in self._skipped_titles:
                logger.warning(f"{header_error}; left out")
        self._skipped_titles.update(errors_by_title)
        self._merge_declared_languages()

    def _merge_declared_languages(self) -> None:
        """Declare the languages on which the sheets agree. Sheets in different languages must not be mixed."""
        declared: list[str | None] = []
        for side, flag in enumerate(("--source_lang", "--target_lang")):
            tags = [tag for sheet in self.sheets if (tag := sheet.header.selection.languages[side])]
            has_conflict = any(languages_conflict(tags[0], tag) for tag in tags)
            if has_conflict and self._is_selection_final:
                raise InputError(f"{self.name}: its sheets have different languages, {sorted(set(tags))}; pass {flag}")
            declared.append(tags[0] if tags and not has_conflict else None)
        self.declared_languages = declared[0], declared[1]

    def _create_sheet(self, title: str, rows: _Rows) -> _Sheet:
        """Locate the header among `rows`, or raise `InputError`."""
        first_rows = [
            (row_number, list(map(_format_value, _expand_row(row, len(self.column_spec)))))
            for row_number, row in islice(rows.items(), MAX_HEADER_SEARCH_ROWS)
        ]
        location = f"{self.name}, sheet {title}"
        header = find_header(location, first_rows, self.column_spec, self.languages)
        self._accept_selection(f"{location}, row {header.line_number}", header.names, header.selection)
        sheet = _Sheet(title, rows, header, self._merged_ranges_by_title[title])
        _fill_merged_cells(sheet)
        return sheet

    def iterate_segments(self) -> Iterator[Segment]:
        for sheet in self.sheets:
            column_indices, key_index, *_ = sheet.header.selection
            for row_number, row in sheet.rows.items():
                if row_number > sheet.header.line_number:
                    cells = [_format_value(row.get(index)) for index in column_indices]
                    key = None if key_index is None else _format_value(row.get(key_index)).strip()
                    yield self._create_segment(row_number, cells, sheet, key)

    def get_location(self, segment: Segment) -> str:
        return f"{self.name}, sheet {cast(_Sheet, segment.format_data).title}, row {segment.line_number}"

    def get_extra_fields(self, segment: Segment) -> Mapping[str, object]:
        sheet = cast(_Sheet, segment.format_data)
        return convert_row_to_record(sheet.header.names, _expand_row(sheet.rows[segment.line_number]))

    def _allocate_columns(self, sheet: _Sheet, result_column: str, has_threshold: bool) -> dict[str, ResultColumn]:
        location = f"{self.name}, sheet {sheet.title}"
        first_free_index = _find_first_free_index(sheet)
        columns = allocate_result_columns(location, sheet.header.names, result_column, first_free_index, has_threshold)
        if max(columns.values()).column_index >= MAX_COLUMN_COUNT:
            raise InputError(f"{location}: a value or a merged cell is in the last column, so the results do not fit")
        return columns

    def merge_existing_output(self, output_path: FilePath, result_column: str) -> None:
        check_cells_kept(self, output_path, result_column)

    @contextmanager
    def open_writer(self, output_path: FilePath, result_column: str) -> Iterator[SegmentWriter]:
        columns_by_title: dict[str, dict[str, ResultColumn]] = {}
        updates_by_title: dict[str, CellUpdates] = {}

        def write_header(sheet: _Sheet, has_review_threshold: bool) -> None:
            columns = columns_by_title[sheet.title] = self._allocate_columns(sheet, result_column, has_review_threshold)
            updates_by_title[sheet.title] = {sheet.header.line_number: dict(columns.values())}

        def write_segment(segment: Segment, result: SegmentResult) -> None:
            sheet = cast(_Sheet, segment.format_data)
            if sheet.title not in columns_by_title:
                write_header(sheet, has_review_threshold=result.needs_review is not None)
            input_value = sheet.rows[segment.line_number].get(sheet.header.selection.indices[-1])
            value: CellValue | None = result.value
            if isinstance(input_value, int | float | date | time) and value == _format_value(input_value):
                value = None
            elif isinstance(value, str):
                value = _escape_text(value, result.warnings)
            cells = get_result_cells(result)
            values = {**cells, "value": value, "warnings": _escape_text(str(cells["warnings"]), [])}
            updates_by_title[sheet.title][segment.line_number] = {
                column.column_index: values[field] for field, column in columns_by_title[sheet.title].items()
            }

        yield write_segment
        for sheet in self.sheets:
            if sheet.title not in columns_by_title:
                write_header(sheet, has_review_threshold=False)
        self._write_archive(output_path, updates_by_title)

    def _write_archive(self, output_path: FilePath, updates_by_title: Mapping[str, CellUpdates]) -> None:
        """Copy the workbook's archive to `output_path`, changing only the sheets that get new cells."""
        sheets_by_part = {self._part_names[sheet.title]: sheet for sheet in self.sheets}
        with (
            zipfile.ZipFile(BytesIO(self.content)) as input_archive,
            open_output(output_path) as stream,
            zipfile.ZipFile(stream, "w") as output_archive,
        ):
            for entry in input_archive.infolist():
                if sheet := sheets_by_part.get(entry.filename):
                    updates = updates_by_title[sheet.title]
                    new_indices = range(_find_first_free_index(sheet), max(updates[sheet.header.line_number]) + 1)
                    root = parse_part(input_archive, entry.filename)
                    update_worksheet(root, updates, sheet.header.selection.indices[-1], new_indices)
                    output_archive.writestr(entry, etree.tostring(root, encoding="UTF-8", xml_declaration=True))
                else:
                    output_archive.writestr(entry, input_archive.read(entry))
