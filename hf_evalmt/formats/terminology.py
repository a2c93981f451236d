"""Terminology files: a glossary lists terms that stay unchanged, and a termbase pairs terms with translations."""

import os
import re
from dataclasses import dataclass

from ..atomic_io import FilePath
from ..errors import InputError
from ..languages import Languages
from ..text.terminology.termbase import TermEntry
from .document import ColumnOptions, ColumnSpec, describe_path
from .plain_text import PlainTextDocument, read_lines
from .registry import detect_document_class, get_document_class
from .tables.columns import SOURCE_COLUMNS, TARGET_COLUMNS, UNNAMED_COLUMN, apply_column_options
from .tables.delimited import CsvDocument, TsvDocument
from .tbx import TbxDocument

_TERMBASE_COLUMNS: ColumnSpec = {
    "source": [*SOURCE_COLUMNS, "source-term", "term", UNNAMED_COLUMN],
    "target": [*TARGET_COLUMNS, "target-term", "translation", UNNAMED_COLUMN],
}
_GLOSSARY_DELIMITERS = {PlainTextDocument: "\t", TsvDocument: "\t", CsvDocument: CsvDocument.delimiters}
_GLOSSARY_ADVICE = "--glossary takes one term on each line and keeps it unchanged, and post-edit --termbase takes pairs"


def read_glossary(path: FilePath) -> list[str]:
    """Return the terms of a file with one term on each line.

    A line with several columns would never match any text, so it raises `InputError`.
    """
    document_class = get_document_class(path)
    if document_class not in _GLOSSARY_DELIMITERS:
        raise InputError(f"{path}: is {document_class.format_name}; {_GLOSSARY_ADVICE}")
    delimiters = _GLOSSARY_DELIMITERS[document_class]
    terms = [line.strip(f" {delimiters}") for line in read_lines(path)]
    for line_number, term in enumerate(terms, 1):
        if any(delimiter in term for delimiter in delimiters):
            raise InputError(
                f"{describe_path(path)}, line {line_number}: has several columns, like a termbase; {_GLOSSARY_ADVICE}"
            )
    return [term for term in terms if term]


@dataclass(frozen=True)
class TermbaseFile:
    """The path of a termbase table, with the names of its columns where the defaults do not find them."""

    path: FilePath
    source_column: str | None = None
    target_column: str | None = None

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def _read_pairs(termbase_file: TermbaseFile, languages: Languages) -> list[TermEntry]:
    options = ColumnOptions(source_column=termbase_file.source_column, target_column=termbase_file.target_column)
    column_spec = apply_column_options(_TERMBASE_COLUMNS, options)
    document_class = detect_document_class(termbase_file.path, column_spec)
    if document_class is PlainTextDocument:
        document_class = TsvDocument
    document = document_class(termbase_file.path, column_spec, languages)
    document.declare_languages(languages)
    entries = (TermEntry(segment.source.strip(), segment.target.strip()) for segment in document.iterate_segments())
    return [entry for entry in entries if entry.source and entry.target]


def read_termbase(path: FilePath | TermbaseFile, languages: Languages) -> list[TermEntry]:
    """Return the entries of a TBX file, or the pairs of a table or another bilingual file. Plain text is read as TSV.

    The columns are named as in a corpus or by their `languages`. A table with exactly two columns needs no header.
    """
    termbase_file = path if isinstance(path, TermbaseFile) else TermbaseFile(path)
    if get_document_class(termbase_file.path) is TbxDocument:
        return TbxDocument(termbase_file.path, {}, languages).read_term_entries()
    try:
        entries = _read_pairs(termbase_file, languages)
    except InputError as error:  # --source_column and --target_column refer to the input, not to the termbase
        raise InputError(re.sub(r"--(?=(source|target)_column)", "--termbase_", str(error))) from None
    if not entries:
        raise InputError(f"{describe_path(termbase_file.path)}: holds no term with a translation")
    return entries
