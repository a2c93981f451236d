"""CSV and TSV. Cells are read as exact strings, and a copy preserves the characters of every row."""

import codecs
import csv
import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple, cast

from ...atomic_io import FilePath, open_output
from ...errors import InputError
from ...languages import Languages
from ..document import ColumnSpec, Segment, SegmentResult, SegmentWriter
from ..plain_text import MAX_LINE_BYTES, open_input, read_lines, strip_line_ending
from .columns import convert_row_to_record, find_generated_columns
from .existing_table import check_cells_kept
from .header import MAX_HEADER_SEARCH_ROWS, count_nonempty_cells, describe_column_error, find_header, has_named_columns
from .result_columns import CellValue, ResultColumn, allocate_result_columns, get_result_cells
from .table import TableDocument

_MAX_TSV_ROW_LINES = 100
_UNCLOSED_QUOTE_PATTERN = re.compile(r'"(?:[^"]|"")*+')
_SPREADSHEET_QUOTED_PATTERN = re.compile(r'"[^"\r\n]*+(?:""|[\r\n])(?:[^"]|"")*+"')
# Text that a spreadsheet would run as a formula. The writer prefixes an apostrophe, and the reader removes it.
_FORMULA_PATTERN = re.compile(r"'*\s*[-+=@].", re.DOTALL)


class _Row(NamedTuple):
    line_number: int
    cells: list[str]
    raw_text: str


def _split_tsv_cells(raw_text: str) -> list[str]:
    return strip_line_ending(raw_text).replace("\r\n", "\n").split("\t")


def _quote_cell(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""'))


def _unquote_tsv_cell(cell: str) -> str:
    if _SPREADSHEET_QUOTED_PATTERN.fullmatch(cell):
        return cell[1:-1].replace('""', '"')
    return cell


def _count_tsv_row_lines(lookahead: deque[str], column_count: int) -> int:
    """Return the number of lines in the row that starts at `lookahead[0]`.

    In a TSV a quote is ordinary text, so it never joins two complete rows. The exception is a cell with quotes or line
    breaks that a spreadsheet has quoted.
    """
    line_count = 1
    if '"' not in lookahead[0]:
        return line_count
    cells = _split_tsv_cells(lookahead[0])
    for next_index in range(1, len(lookahead)):
        is_incomplete = len(cells) < column_count or (column_count > 1 and "\t" not in lookahead[next_index])
        if not is_incomplete or not _UNCLOSED_QUOTE_PATTERN.fullmatch(cells[-1]):
            break
        cells = _split_tsv_cells("".join(islice(lookahead, next_index + 1)))
        if all(_SPREADSHEET_QUOTED_PATTERN.fullmatch(cell) for cell in cells if "\n" in cell):
            line_count = next_index + 1
    return line_count


def _parse_tsv_rows(lines: Iterator[str], column_count: int) -> Iterator[_Row]:
    """Yield the rows of a TSV that does not follow CSV quoting rules."""
    line_number = 1
    lookahead = deque(islice(lines, _MAX_TSV_ROW_LINES))
    while lookahead:
        line_count = _count_tsv_row_lines(lookahead, column_count)
        raw_text = "".join(lookahead.popleft() for _ in range(line_count))
        yield _Row(line_number, [_unquote_tsv_cell(cell) for cell in _split_tsv_cells(raw_text)], raw_text)
        line_number += line_count
        lookahead.extend(islice(lines, line_count))


class CsvDocument(TableDocument):
    """A delimited table. The header determines the delimiter, whether a space follows it, and the quoting rules."""

    format_name = "CSV"
    delimiters = ",;\t"  # in order of preference

    def __init__(self, path: FilePath, column_spec: ColumnSpec, languages: Languages = (None, None)) -> None:
        super().__init__(path, column_spec, languages)
        if not self.is_rereadable:
            raise InputError(f"{self.name}: a table must be a file, not a directory or a pipe")
        header_text, self.delimiter = self._detect_header_and_delimiter()
        self.uses_csv_quoting = self._detect_csv_quoting(header_text)
        names = header_text.split(self.delimiter)
        self.column_count = len(names)
        self.has_space_after_delimiter = len(names) > 1 and all(name.startswith(" ") for name in names[1:])

        nonempty_rows = (row for row in self._iterate_rows() if count_nonempty_cells(row.cells))
        self._first_rows = [(row.line_number, row.cells) for row in islice(nonempty_rows, MAX_HEADER_SEARCH_ROWS)]
        self._select_columns()

    def _select_columns(self) -> None:
        self.header = find_header(self.name, self._first_rows, self.column_spec, self.languages)
        self._accept_selection(f"{self.name}, line {self.header.line_number}", self.header.names, self.header.selection)

    def _detect_csv_quoting(self, header_text: str) -> bool:
        return True

    def _detect_header_and_delimiter(self) -> tuple[str, str]:
        """Return the first line that a delimiter splits into the required columns, and the most frequent one.

        Without such a line, return the first line and the most plausible delimiter.
        """
        lines = list(islice(filter(re.compile(r"\w").search, read_lines(self.path)), MAX_HEADER_SEARCH_ROWS))
        for allows_single_column in (False, True):  # a language's name alone on a line is more likely a title
            for line in lines:
                valid_delimiters = [
                    delimiter
                    for delimiter in self.delimiters
                    if has_named_columns(names := line.split(delimiter), self.column_spec)
                    or (
                        (allows_single_column or len(names) > 1)
                        and describe_column_error(names, self.column_spec, self.languages) is None
                    )
                ]
                if valid_delimiters:
                    return line, max(valid_delimiters, key=line.count)
        first_line = lines[0] if lines else ""
        for sample_lines in (lines, lines[1:]):  # the first line may be a title
            for delimiter in "\t;,":  # the comma is last, because it is the most common in ordinary text
                if sample_lines and all(delimiter in line for line in sample_lines):
                    return sample_lines[0], delimiter
        return first_line, max(self.delimiters, key="".join(lines[:2]).count)

    def _iterate_rows(self) -> Iterator[_Row]:
        """Yield every row, including blank rows and titles."""
        lines = read_lines(self.path, keep_ends=True)
        if not self.uses_csv_quoting:
            yield from _parse_tsv_rows(lines, self.column_count)
            return
        row_lines: list[str] = []

        def record_lines() -> Iterator[str]:
            for line in lines:
                row_lines.append(line)
                yield line

        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
        reader = csv.reader(
            record_lines(), delimiter=self.delimiter, skipinitialspace=self.has_space_after_delimiter, strict=True
        )
        line_number = 1
        try:
            for cells in reader:
                yield _Row(line_number, [cell.replace("\r\n", "\n") for cell in cells], "".join(row_lines))
                line_number += len(row_lines)
                row_lines.clear()
        except csv.Error as error:
            raise InputError(f"{self.name}, line {line_number}: broken CSV quoting or line ends ({error})") from None

    def iterate_segments(self) -> Iterator[Segment]:
        header_line_number, names, (column_indices, key_index, *_) = self.header
        generated_indices = find_generated_columns(names)
        for line_number, cells, _ in self._iterate_rows():
            if line_number <= header_line_number or not count_nonempty_cells(cells):
                continue
            if not max(column_indices) < len(cells) <= len(names):
                raise InputError(f"{self.name}, line {line_number}: {len(cells)} cells under a header of {len(names)}")
            for index in generated_indices:
                if index < len(cells) and _FORMULA_PATTERN.match(cells[index]):
                    cells[index] = cells[index].removeprefix("'")
            key = None if key_index is None else "".join(cells[key_index : key_index + 1]).strip()
            yield self._create_segment(line_number, [cells[index] for index in column_indices], cells, key)

    def get_extra_fields(self, segment: Segment) -> Mapping[str, object]:
        return convert_row_to_record(self.header.names, cast(list[str], segment.format_data))

    def _format_cell(self, value: CellValue) -> str:
        """Return `value` escaped and quoted for this file's dialect."""
        if not isinstance(value, str):
            return str(value).lower()
        text = f"'{value}" if _FORMULA_PATTERN.match(value) else value
        if self.uses_csv_quoting:
            needs_quotes = bool(re.search(r'[,;\t"\r\n]|^ ', text))
        else:
            text = text.replace("\t", " ")
            needs_quotes = bool(re.search(r'[\r\n]|^"', text))
        return _quote_cell(text) if needs_quotes else text

    def _split_raw_cells(self, text: str) -> list[str]:
        """Split a row's `text` at its delimiters, keeping each cell's quotes and spaces."""
        if not self.uses_csv_quoting:  # a spreadsheet would end the row at an unquoted carriage return
            cells = text.split("\t")
            return [_quote_cell(cell) if "\r" in cell and _unquote_tsv_cell(cell) == cell else cell for cell in cells]
        padding = " *" if self.has_space_after_delimiter else ""
        cell_pattern = f'({padding}"(?:[^"]|"")*+"|[^{self.delimiter}]*){self.delimiter}'
        return re.findall(cell_pattern, text + self.delimiter)

    def _update_row(self, row: _Row, columns: Mapping[str, ResultColumn], values: Mapping[str, CellValue]) -> bytes:
        """Return the row's raw text with `values` in their `columns`. A field without a value gets an empty cell."""
        text = strip_line_ending(row.raw_text)
        cells = self._split_raw_cells(text)
        padding = " " if self.has_space_after_delimiter else ""
        for field, (index, _) in columns.items():
            cells += [padding] * (index + 1 - len(cells))
            cells[index] = padding + self._format_cell(values.get(field, ""))
        return (self.delimiter.join(cells) + row.raw_text[len(text) :]).encode()

    def merge_existing_output(self, output_path: FilePath, result_column: str) -> None:
        check_cells_kept(self, output_path, result_column)

    @contextmanager
    def open_writer(self, output_path: FilePath, result_column: str) -> Iterator[SegmentWriter]:
        rows = self._iterate_rows()
        names = self.header.names
        columns: dict[str, ResultColumn] = {}
        with open_input(self.path) as input_stream:
            has_byte_order_mark = input_stream.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
        with open_output(output_path) as stream:

            def copy_rows_through(line_number: int | None, values: Mapping[str, CellValue]) -> None:
                """Copy rows through `line_number` (None: all remaining), and write `values` to that row."""
                for row in rows:
                    if row.line_number == line_number:
                        stream.write(self._update_row(row, columns, values))
                        return
                    new_columns = {
                        field: column for field, column in columns.items() if column.column_index >= len(names)
                    }
                    has_full_width = len(row.cells) == len(names) > 1
                    stream.write(self._update_row(row, new_columns, {}) if has_full_width else row.raw_text.encode())

            def write_header(has_review_threshold: bool) -> None:
                columns.update(
                    allocate_result_columns(self.name, names, result_column, len(names), has_review_threshold)
                )
                copy_rows_through(self.header.line_number, {field: column.name for field, column in columns.items()})

            def write_segment(segment: Segment, result: SegmentResult) -> None:
                if not columns:
                    write_header(has_review_threshold=result.needs_review is not None)
                copy_rows_through(segment.line_number, get_result_cells(result))

            if has_byte_order_mark:
                stream.write(codecs.BOM_UTF8)
            yield write_segment
            if not columns:
                write_header(has_review_threshold=False)
            copy_rows_through(None, {})


class TsvDocument(CsvDocument):
    """A tab-separated table. CSV quoting applies only if the header is quoted or uses another delimiter."""

    format_name = "TSV"
    delimiters = "\t,;"

    def _detect_csv_quoting(self, header_text: str) -> bool:
        return header_text.startswith('"') or self.delimiter != "\t"
