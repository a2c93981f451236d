"""Tables of records with named fields: JSON Lines, Parquet and Hugging Face datasets."""

import codecs
import json
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import IO, cast

from ...atomic_io import FilePath, open_output
from ...errors import InputError
from ...languages import Languages
from ..document import ColumnSpec, Document, Segment, SegmentResult, SegmentWriter
from ..json_resources.syntax_tree import load_json
from ..plain_text import BYTE_ORDER_MARK, MAX_LINE_BYTES, SURROGATE_PATTERN, open_input, read_lines, read_text
from .columns import ColumnError, ColumnSelection, find_columns, find_named_columns, normalize_column_name
from .result_columns import find_result_columns, get_result_cells
from .table import TableDocument

DATASET_NAME_PATTERN = re.compile(r"(?P<name>[\w.-]+(?:/[\w.-]+)?)(?::(?P<config>[\w.-]+))?@(?P<split>.+)")
_RECORDS_START_PATTERN = re.compile(rb"\s*+(?:\[|\{[^\n]*\}[ \t\r]*+\n\s*+\{)")
_PARQUET_BATCH_SIZE = 4096
_OPTIONAL_RESULT_FIELDS = frozenset({"from_memory", "expected_ter", "needs_review"})


class RecordDocument(TableDocument):
    """A sequence of mappings, which may nest their languages under `translation` as datasets on the Hub do."""

    def __init__(self, path: FilePath, column_spec: ColumnSpec, languages: Languages = (None, None)) -> None:
        super().__init__(path, column_spec, languages)
        self._select_columns()

    @abstractmethod
    def _iterate_records(self) -> Iterable[tuple[int, object]]:
        """Yield each record with its line number."""

    def _select_columns(self) -> None:
        if self.is_rereadable:  # each record has its own columns; those of the first declare the languages
            next(self.iterate_segments(), None)

    def _select_fields(self, line_number: int, names: list[str], is_nested: bool) -> ColumnSelection:
        location = f"{self.name}, line {line_number}"
        try:
            selection = find_columns(names, self.column_spec, self.languages)
        except ColumnError as error:
            raise InputError(f"{location}: {error}") from None
        if is_nested and not any(self.languages) and not find_named_columns(names, self.column_spec):
            # The languages under `translation` are sorted by name, so their order does not give the direction.
            selection = selection._replace(
                languages=(None, None), ambiguity="no known direction; pass --source_lang and --target_lang"
            )
        self._accept_selection(location, names, selection)
        return selection

    def iterate_segments(self) -> Iterator[Segment]:
        field_names: list[str] | None = None
        for line_number, record in self._iterate_records():
            if not isinstance(record, Mapping):
                raise InputError(f"{self.name}, line {line_number}: expected an object with named columns")
            fields = record
            if isinstance(record.get("translation"), Mapping):
                fields = {name: cell for name, cell in record.items() if name != "translation"} | record["translation"]
            if list(fields) != field_names:  # records usually share their fields, so the lookup is reused
                field_names = list(fields)
                selection = self._select_fields(line_number, field_names, is_nested=fields is not record)
                selected_names = [field_names[index] for index in selection.indices]
                key_name = None if selection.key_index is None else field_names[selection.key_index]
            cells = ["" if fields[name] is None else fields[name] for name in selected_names]
            for name, cell in zip(selected_names, cells, strict=True):
                if not isinstance(cell, str) or SURROGATE_PATTERN.search(cell):
                    description = "nested" if isinstance(cell, list | dict) else f"{cell!a:.40}"
                    raise InputError(f"{self.name}, line {line_number}: {name} is {description}, which is not text")
            key = None if key_name is None else str(fields[key_name]).strip()
            yield self._create_segment(line_number, cells, record, key)

    def get_extra_fields(self, segment: Segment) -> Mapping[str, object]:
        return cast(Mapping[str, object], segment.format_data)


class JsonLinesDocument(RecordDocument):
    """A file with one JSON object on each nonblank line."""

    format_name = "JSONL"

    def _iterate_records(self) -> Iterator[tuple[int, object]]:
        for line_number, line in enumerate(read_lines(self.path), 1):
            try:
                if line.strip():
                    yield line_number, json.loads(line)
            except (ValueError, RecursionError) as error:
                cause = "nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", error)
                raise InputError(f"{self.name}, line {line_number}: not one JSON object a line ({cause})") from None


class JsonRecordsDocument(JsonLinesDocument):
    """A `.json` file that is an array of records or JSON Lines, as the example scripts of Transformers take it.

    In an array, a segment's `line_number` is the number of its record.
    """

    format_name = "JSON records"

    @staticmethod
    def contains_records(path: FilePath) -> bool:
        """Return whether `path` starts with an array, or with an object on one line that another object follows."""
        with open_input(path) as stream:
            return bool(_RECORDS_START_PATTERN.match(stream.read(MAX_LINE_BYTES).removeprefix(codecs.BOM_UTF8)))

    def _iterate_records(self) -> Iterator[tuple[int, object]]:
        with open_input(self.path) as stream:
            is_array = stream.read(MAX_LINE_BYTES).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
        if not is_array:
            return super()._iterate_records()
        return enumerate(load_json(read_text(self.path).removeprefix(BYTE_ORDER_MARK), self.name), 1)


class ParquetDocument(RecordDocument):
    """A Parquet table, read in batches."""

    format_name = "Parquet"

    def _iterate_records(self) -> Iterator[tuple[int, object]]:
        import pyarrow
        import pyarrow.parquet

        try:
            batches = pyarrow.parquet.ParquetFile(self.path).iter_batches(batch_size=_PARQUET_BATCH_SIZE)
            records = (record for batch in batches for record in batch.to_pylist())
            yield from enumerate(records, 1)
        except (OSError, pyarrow.ArrowException) as error:
            raise InputError(f"{self.name}: {error}") from None


class HubDatasetDocument(RecordDocument):
    """A dataset for `datasets.load_dataset`. `name_match` is NAME[:CONFIG]@SPLIT, matched by `DATASET_NAME_PATTERN`."""

    format_name = "a dataset"

    def __init__(self, name_match: re.Match[str], column_spec: ColumnSpec, languages: Languages = (None, None)) -> None:
        import datasets

        try:
            self.dataset = datasets.load_dataset(name_match["name"], name_match["config"], split=name_match["split"])
        except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
            raise InputError(f"{name_match[0]}: {' '.join(str(error).split())}") from None
        super().__init__(name_match[0], column_spec, languages)

    def _iterate_records(self) -> Iterator[tuple[int, object]]:
        return enumerate(self.dataset, 1)


def _get_result_fields(result: SegmentResult) -> dict[str, object]:
    fields = dict(result.to_dict())
    if result.expected_ter is not None:
        fields["expected_ter"] = result.expected_ter
    if result.needs_review is not None:
        fields["needs_review"] = get_result_cells(result)["needs_review"]
    return fields


@lru_cache(64)
def _find_stale_fields(input_names: tuple[str, ...], result_names: tuple[str, ...], result_column: str) -> set[str]:
    """Return the `input_names` that an earlier run of the same command wrote, to a table or to a record."""
    stale_names = {column.name for column in find_result_columns(input_names, result_column).values()}
    required_names = set(result_names) - _OPTIONAL_RESULT_FIELDS
    # A post-edit's record has all the fields of a translation's, but its `mt` was an input.
    if required_names <= set(input_names) and ("edits" in input_names) == ("edits" in result_names):
        stale_names |= required_names - {"src"} | _OPTIONAL_RESULT_FIELDS.intersection(result_names)
        stale_names |= {"from_memory", "needs_review"} if result_column == "pe" else {"from_memory"}
        stale_names -= {"mt", "hyp"} - {result_column}
    return stale_names


def _merge_fields(input_fields: Mapping[str, object], result_fields: Mapping[str, object]) -> dict[str, object]:
    """Return `input_fields`, then `result_fields`. An input field that conflicts with a result becomes `input_NAME`.

    A human `pe` is kept even if it equals the result, so that `evaluate` finds a reference in every record.
    """
    results_by_name = {normalize_column_name(name): value for name, value in result_fields.items()}
    record = {}
    for name, value in input_fields.items():
        normalized_name = normalize_column_name(name)
        if normalized_name not in results_by_name:
            record[name] = value
        elif value not in (None, "", []) and (normalized_name == "pe" or value != results_by_name[normalized_name]):
            while name in input_fields or name in record:
                name = f"input_{name}"
            record[name] = value
    return record | dict(result_fields)


def write_record(stream: IO[bytes], record: Mapping[str, object]) -> None:
    """Write `record` to `stream` as one line of JSON."""
    stream.write(json.dumps(record, ensure_ascii=False, default=str).encode(errors="backslashreplace") + b"\n")


@contextmanager
def open_record_writer(document: Document, output_path: FilePath, result_column: str) -> Iterator[SegmentWriter]:
    """Open a JSONL output for a document of any format. Each record starts with the segment's extra fields."""
    with open_output(output_path) as stream:

        def write_segment(segment: Segment, result: SegmentResult) -> None:
            input_fields = document.get_extra_fields(segment)
            result_fields = _get_result_fields(result)
            if stale_names := _find_stale_fields(tuple(input_fields), tuple(result_fields), result_column):
                input_fields = {name: value for name, value in input_fields.items() if name not in stale_names}
            try:
                write_record(stream, _merge_fields(input_fields, result_fields) if input_fields else result_fields)
            except RecursionError:
                raise InputError(f"{document.get_location(segment)}: nested too deeply") from None

        yield write_segment
