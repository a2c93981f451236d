"""Plain text files, and the byte and line readers that the other formats share."""

import gzip
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import zip_longest
from typing import IO, cast

from ..atomic_io import STANDARD_STREAM, FilePath, open_output
from ..errors import InputError
from ..languages import Languages
from .document import ColumnSpec, Document, Segment, SegmentResult, SegmentWriter, describe_path, is_rereadable

MAX_LINE_BYTES = 2**20
BYTE_ORDER_MARK = "\ufeff"
SURROGATE_PATTERN = re.compile(r"[\ud800-\udfff]")  # JSON can escape these, but UTF-8 cannot encode them


def is_gzipped(path: FilePath) -> bool:
    """Return whether the name of `path` ends in `.gz`."""
    return str(path).lower().endswith(".gz")


def strip_line_ending(line: str) -> str:
    """Return `line` without its final LF or CRLF."""
    return line.removesuffix("\n").removesuffix("\r")


@contextmanager
def open_input(path: FilePath) -> Iterator[IO[bytes]]:
    """Open `path` as a binary stream, decompressing a `.gz` file. `-` is standard input."""
    try:
        if path == STANDARD_STREAM:
            yield sys.stdin.buffer
        else:
            with gzip.open(path) if is_gzipped(path) else open(path, "rb") as stream:
                yield cast(IO[bytes], stream)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{describe_path(path)}: {getattr(error, 'strerror', None) or error}") from None


def read_text(path: FilePath) -> str:
    """Return the whole text of a UTF-8 file, with its byte order mark and line endings."""
    with open_input(path) as stream:
        content = stream.read()
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        line_number = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{describe_path(path)}, line {line_number}: not UTF-8 text; save the file as UTF-8") from None


def read_lines(path: FilePath, keep_ends: bool = False) -> Iterator[str]:
    """Yield the lines of a UTF-8 file. Only LF and CRLF end a line."""
    name = describe_path(path)
    with open_input(path) as stream:
        for line_number, raw_line in enumerate(iter(partial(stream.readline, MAX_LINE_BYTES + 1), b""), 1):
            if len(raw_line) > MAX_LINE_BYTES:
                raise InputError(f"{name}, line {line_number}: longer than 1 MiB; put one segment on each line")
            try:
                line = raw_line.decode("utf-8-sig" if line_number == 1 else "utf-8")
            except UnicodeDecodeError:
                raise InputError(f"{name}, line {line_number}: not UTF-8 text; save the file as UTF-8") from None
            if "\0" in line:
                raise InputError(
                    f"{name}, line {line_number}: not UTF-8 text: it contains a NUL character, as UTF-16 does"
                )
            if line_number == 1 and not line.endswith("\n") and "\r" in line.rstrip("\r"):
                raise InputError(f"{name}: its lines end in carriage returns alone; save it with LF or CRLF")
            yield line if keep_ends else strip_line_ending(line)


def read_parallel_lines(paths: Sequence[FilePath]) -> Iterator[tuple[str, ...]]:
    """Yield the rows of line-aligned files. If one ends early, raise `InputError` with each file's line count."""
    readers = [read_lines(path) for path in paths]
    for complete_row_count, row in enumerate(zip_longest(*readers)):
        if None in row:
            descriptions = []
            for path, line, reader in zip(paths, row, readers, strict=True):
                remaining_count = 0 if line is None else 1 + sum(1 for _ in reader)
                descriptions.append(f"{describe_path(path)} has {complete_row_count + remaining_count}")
            raise InputError(f"the files differ in their number of lines: {', '.join(descriptions)}")
        yield row


class PlainTextDocument(Document):
    """Line-aligned text files with one segment on each line.

    `path` contains the last field of `column_spec`, and `preceding_paths` contain the fields before it.
    """

    format_name = "plain text"
    document_type = "text"

    def __init__(
        self,
        path: FilePath,
        column_spec: ColumnSpec,
        languages: Languages = (None, None),
        preceding_paths: Sequence[FilePath] = (),
    ) -> None:
        super().__init__(path, column_spec, languages)
        self.paths = [*preceding_paths, path]
        if len(self.paths) != len(column_spec):
            raise InputError(f"{self.name}: plain text has one column; give a table, a job, or a file for each side")
        self.is_rereadable = all(map(is_rereadable, self.paths))

    def iterate_segments(self) -> Iterator[Segment]:
        for line_number, cells in enumerate(read_parallel_lines(self.paths), 1):
            yield self._create_segment(line_number, cells)


@contextmanager
def open_line_writer(output_path: FilePath) -> Iterator[SegmentWriter]:
    """Open a plain text output with one result on each line."""
    with open_output(output_path) as stream:

        def write_segment(segment: Segment, result: SegmentResult) -> None:
            stream.write(f"{result.value}\n".encode())

        yield write_segment
