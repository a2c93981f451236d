"""The interface of every file format: a document yields segments, and a writer stores one result for each."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from enum import IntEnum
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple, TypedDict

from ..atomic_io import STANDARD_STREAM, FilePath
from ..languages import Languages
from ..text.segment_metadata import SegmentMetadata

# A "job" is a localisation file that is written back with its results. A "memory" is only read, as a corpus.
DocumentType = Literal["text", "table", "job", "memory"]
TextField = Literal["source", "target", "post_edit"]
# The `Segment` fields to read, each with the accepted names of its column in order of preference.
ColumnSpec = Mapping[TextField, Sequence[str]]


class ColumnOptions(TypedDict, total=False):
    """The names of a table's columns, where the defaults do not find them. Other formats ignore them.

    Attributes:
        source_column: The column of the source text.
        mt_column: The column of the machine translation or hypothesis.
        target_column: The column of the human text: the target, post-edit or reference.
    """

    source_column: str | None
    mt_column: str | None
    target_column: str | None


class SegmentState(IntEnum):
    """The workflow state of a segment in a localisation job."""

    UNTRANSLATED = 0
    DRAFT = 1  # awaits review
    TRANSLATED = 2
    CLOSED = 3  # approved or locked


class Segment(NamedTuple):
    """One line, row or translation unit. Its texts represent inline codes by the tags of `text.codes`.

    Attributes:
        state: None for a line or a row, which every command processes.
        key: Identifies the segment in another version of its document. A string also identifies it in other formats.
        format_data: What the segment's format needs to write it back.
        metadata: The context, plural form and length limit that the file gives.
    """

    line_number: int
    source: str = ""
    target: str = ""
    post_edit: str = ""
    state: SegmentState | None = None
    key: Hashable = None
    format_data: object = None
    metadata: SegmentMetadata = SegmentMetadata()


class SegmentResult(NamedTuple):
    """The output for one segment.

    Attributes:
        value: The new text, or the score.
        warnings: A writer that cannot store `value` unchanged appends the reason.
        to_dict: Returns the JSONL fields.
        expected_ter: The estimated TER of `value`, or None if there is no estimate.
        needs_review: Whether a person must review `value`, or None if no review threshold was given.
    """

    value: str | float
    warnings: list[str]
    to_dict: Callable[[], Mapping[str, object]]
    expected_ter: float | None = None
    needs_review: bool | None = None

    def should_replace_target(self, segment: Segment) -> bool:
        """Return whether `value` is a new target. A source copy with warnings is a failed translation, so it is not."""
        is_flagged_copy = bool(self.warnings) and self.value == segment.source
        if segment.state is SegmentState.UNTRANSLATED and is_flagged_copy:
            return False
        return self.value != segment.target


SegmentWriter = Callable[[Segment, SegmentResult], None]


def describe_path(path: FilePath) -> str:
    """Return the name of `path` for use in messages."""
    return "standard input" if path == STANDARD_STREAM else str(path)


def is_rereadable(path: FilePath) -> bool:
    """Return False for standard input and pipes, which a validation pass would consume."""
    return path != STANDARD_STREAM and (Path(path).is_file() or not Path(path).exists())


class Document(ABC):
    """A file in one format. To add a format, subclass this and add its suffix to `registry.FORMATS`.

    Args:
        path: The file to read, or `-` for standard input.
        column_spec: The texts to read from a table or from plain text. Bilingual formats ignore it.
        languages: The expected source and target languages; None where unknown.

    Attributes:
        format_name: The format, as messages call it.
        has_keys: Whether segments have a `key` and a `state`.
        name: The file, as messages call it.
        is_rereadable: Whether `iterate_segments` may be called more than once.
        declared_languages: The source and target languages that the file or its column names declare.
        include_translated: Whether translations that the format treats as finished are open to post-editing. Set it
            before the first call of `iterate_segments`.
    """

    format_name: ClassVar[str]
    document_type: ClassVar[DocumentType]
    has_keys: ClassVar[bool] = False
    declared_languages: Languages = (None, None)
    include_translated: bool = False

    def __init__(self, path: FilePath, column_spec: ColumnSpec, languages: Languages = (None, None)) -> None:
        self.path = path
        self.name = describe_path(path)
        self.column_spec = column_spec
        self.languages = languages
        self.is_rereadable = is_rereadable(path)

    @abstractmethod
    def iterate_segments(self) -> Iterator[Segment]:
        """Yield every segment, from the start of the document."""

    def get_location(self, segment: Segment) -> str:
        """Return the file name and line number of `segment`, for use in messages."""
        return f"{self.name}, line {segment.line_number}"

    def get_extra_fields(self, segment: Segment) -> Mapping[str, object]:
        """Return the input fields that a JSONL result repeats, so that it can be joined with the input."""
        return {}

    def declare_languages(self, languages: Languages) -> None:  # noqa: B027
        """Raise `InputError` if the document declares other languages, and set those that it does not declare."""

    def merge_existing_output(self, output_path: FilePath, result_column: str) -> None:  # noqa: B027
        """Keep the translations of the existing file `output_path`, or raise `InputError` if they would be lost."""

    def open_writer(self, output_path: FilePath, result_column: str) -> AbstractContextManager[SegmentWriter]:
        """Open a copy of the document at `output_path`. The writer must receive results in segment order.

        A table stores them in a new column named `result_column`. A read-only format does not override this method.
        """
        raise NotImplementedError

    def _create_segment(
        self, line_number: int, cells: Sequence[str], format_data: object = None, key: Hashable = None
    ) -> Segment:
        """Build a segment from `cells`, which are in the order of `column_spec`."""
        texts = dict(zip(self.column_spec, cells, strict=True))
        return Segment(
            line_number,
            texts.get("source", ""),
            texts.get("target", ""),
            texts.get("post_edit", ""),
            key=key,
            format_data=format_data,
        )
