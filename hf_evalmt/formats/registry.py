"""The registry of file formats, which selects the format of an input or output from its file name."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Unpack

from ..atomic_io import STANDARD_STREAM, FilePath
from ..errors import InputError
from ..languages import Languages
from .bilingual.tmx import TmxDocument
from .bilingual.xliff import XliffDocument
from .document import ColumnOptions, ColumnSpec, Document, Segment, SegmentWriter, is_rereadable
from .json_resources.documents import ResourceDocument, SourceResourceDocument
from .plain_text import PlainTextDocument, is_gzipped, open_line_writer
from .po.catalog import MoDocument, PoDocument
from .tables.columns import apply_column_options
from .tables.delimited import CsvDocument, TsvDocument
from .tables.records import JsonLinesDocument, JsonRecordsDocument, ParquetDocument, open_record_writer
from .tables.xlsx import XlsxDocument
from .tbx import TbxDocument

FORMATS: dict[str, type[Document]] = {
    ".csv": CsvDocument,
    ".tsv": TsvDocument,
    ".xlsx": XlsxDocument,
    ".jsonl": JsonLinesDocument,
    ".parquet": ParquetDocument,
    ".json": ResourceDocument,
    ".arb": ResourceDocument,
    ".xlf": XliffDocument,
    ".xliff": XliffDocument,
    ".po": PoDocument,
    ".pot": PoDocument,
    ".mo": MoDocument,
    ".tmx": TmxDocument,
    ".tbx": TbxDocument,
}
_ADVICE_BY_UNSUPPORTED_SUFFIX = {
    f".{suffix}": advice
    for advice, suffixes in {
        "use .jsonl, with one object on each line": "ndjson",
        "use .xlsx or .csv": "xls xlsm xlsb ods numbers",
        "unpack it, or use .gz": "zip bz2 xz zst 7z tar tgz rar sdlppx sdlrpx mqxlz",
        "use .tmx": "sdltm",
        "use .jsonl or .parquet": "arrow feather pkl",
        "convert it to XLIFF or gettext with your localisation tool": (
            "xml html htm xhtml md rst tex yaml yml toml ini properties strings stringsdict xcstrings resx resw rc ts "
            "ftl srt vtt ass ssa ttml doc docx odt rtf pdf ppt pptx odp epub idml ttx"
        ),
    }.items()
    for suffix in suffixes.split()
}


def _get_format_suffix(path: FilePath) -> str:
    """Return the lowercase suffix before any `.gz`. Dialects such as `.sdlxliff` and `.mqxliff` give `.xliff`."""
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix
    return ".xliff" if suffix.endswith("xliff") else suffix


def has_registered_format(path: FilePath) -> bool:
    """Return whether the suffix of `path` is in `FORMATS`, which excludes plain text."""
    return _get_format_suffix(path) in FORMATS


def get_document_class(path: FilePath) -> type[Document]:
    """Return the format of `path`: plain text for an unknown suffix. Raise for a known but unsupported format."""
    suffix = _get_format_suffix(path)
    if advice := _ADVICE_BY_UNSUPPORTED_SUFFIX.get(suffix):
        raise InputError(f"{path}: the {suffix} format is not handled; {advice}")
    return FORMATS.get(suffix, PlainTextDocument)


def detect_document_class(path: FilePath, column_spec: ColumnSpec) -> type[Document]:
    """Return the format of the input `path`. A `.json` file may hold records, source messages or translations."""
    document_class = get_document_class(path)
    if document_class is not ResourceDocument:
        return document_class
    if is_rereadable(path) and JsonRecordsDocument.contains_records(path):
        return JsonRecordsDocument
    return SourceResourceDocument if list(column_spec) == ["source"] else ResourceDocument


def open_document(
    path: FilePath,
    column_spec: ColumnSpec,
    languages: Languages = (None, None),
    **column_options: Unpack[ColumnOptions],
) -> Document:
    """Open `path` in the format that its suffix selects."""
    return detect_document_class(path, column_spec)(path, apply_column_options(column_spec, column_options), languages)


def check_single_stdin(paths: Sequence[FilePath | None]) -> None:
    """Raise `InputError` if more than one of `paths` is standard input."""
    if list(paths).count(STANDARD_STREAM) > 1:
        raise InputError("only one input can be standard input")


def open_parallel_files(
    paths: Sequence[FilePath], column_spec: ColumnSpec, languages: Languages = (None, None)
) -> Document:
    """Open one file for each field of `column_spec` as one document: line-aligned text, or resources paired by key."""
    if all(get_document_class(path) is ResourceDocument for path in paths):
        return ResourceDocument(paths[-1], column_spec, languages, preceding_paths=paths[:-1])
    for path in paths:
        document_class = get_document_class(path)
        if document_class is ResourceDocument:
            raise InputError(f"{path}: is {document_class.format_name}, so the other side must be one too")
        if document_class is not PlainTextDocument:
            raise InputError(f"{path}: is {document_class.format_name}, not plain text; give it alone, as --input")
    return PlainTextDocument(paths[-1], column_spec, languages, preceding_paths=paths[:-1])


def _list_output_formats(document: Document, is_text_result: bool) -> list[type[Document]]:
    """Return the formats that can store the results for `document`."""
    output_formats: list[type[Document]] = []
    has_writer = type(document).open_writer is not Document.open_writer
    if has_writer and (is_text_result or document.document_type == "table"):
        output_formats.append(type(document))
    if is_text_result and document.document_type != "job":
        output_formats.append(PlainTextDocument)
    return [*output_formats, JsonLinesDocument]


class OutputTarget:
    """The destination of a document's results: a copy of the document, JSONL or plain text.

    Args:
        document: The input.
        path: The output file, whose suffix selects the format, or `-` for standard output.
        result_column: `mt`, `pe` or `score`. Scores are not text, so they require a table or JSONL.
    """

    def __init__(self, document: Document, path: FilePath, result_column: str) -> None:
        if document.document_type == "memory":
            raise InputError(f"{document.name}: is {document.format_name}, which is only read as a corpus")
        self.document = document
        self.path = path
        self.result_column = result_column
        is_text_result = result_column != "score"
        self.output_format = get_document_class(path)
        if self.output_format is PlainTextDocument:  # the name selects no format, so use the default for this input
            if not is_text_result:
                self.output_format = JsonLinesDocument
            elif document.document_type == "job":
                self.output_format = type(document)
        elif self.output_format is ResourceDocument and isinstance(document, ResourceDocument):
            self.output_format = type(document)
        supported_formats = _list_output_formats(document, is_text_result)
        if self.output_format not in supported_formats or is_gzipped(path):
            format_names = " or ".join(output_format.format_name for output_format in supported_formats)
            raise InputError(f"{path}: this input gives {format_names} as output")

    def validate_segment(self, segment: Segment) -> None:
        """Raise `InputError` if the result for `segment` would span several lines of a plain text output."""
        input_text = segment.source if self.result_column == "mt" else segment.target
        if self.output_format is PlainTextDocument and "\n" in input_text:
            raise InputError(
                f"{self.document.get_location(segment)}: holds a line break, which would shift the output's lines; "
                "give --output a name that ends like the input's, or in .jsonl"
            )

    def open_writer(self) -> AbstractContextManager[SegmentWriter]:
        """Open the output. A file appears only if the block exits without an error."""
        if self.output_format is PlainTextDocument:
            return open_line_writer(self.path)
        if self.output_format is JsonLinesDocument:
            return open_record_writer(self.document, self.path, self.result_column)
        return self.document.open_writer(self.path, self.result_column)
