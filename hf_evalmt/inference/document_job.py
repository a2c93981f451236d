"""Runs a translator, a post-editor or a scorer over a document of any format."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import tee
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ..atomic_io import STANDARD_STREAM, FilePath
from ..formats.document import Document, Segment, SegmentResult, SegmentState
from ..formats.registry import OutputTarget
from ..languages import Languages
from ..text.segment_metadata import SegmentMetadata
from .batching import ProgressCallback
from .outcome_counter import OutcomeCounter
from .post_editing.result import PostEdit
from .review_routing import is_review_needed, validate_review_threshold
from .warning_counter import ResultWithWarnings, WarningCounter

logger = logging.getLogger(__name__)


class ModelResult(ResultWithWarnings, Protocol):
    def to_dict(self) -> Mapping[str, object]: ...


class StreamingModel[Result: ModelResult](Protocol):
    """The interface that `Translator`, `PostEditor` and `Scorer` share."""

    @property
    def languages(self) -> Languages: ...

    def stream(
        self,
        inputs: Iterable[Any],
        progress_callback: ProgressCallback | None,
        /,
        *,
        metadata: Iterable[SegmentMetadata],
    ) -> Iterator[Result]: ...


class DocumentTask(NamedTuple):
    """What a command reads from a document and writes back.

    Attributes:
        result_column: The name of the table column that receives the results.
        accepts_segment: Selects the segments of a localisation file. Text lines and table rows are always selected.
        get_model_input: Returns a segment's input to the model's `stream`.
        get_result_value: Returns the value that is written for a result of `stream`.
    """

    result_column: str
    accepts_segment: Callable[[Segment], bool]
    get_model_input: Callable[[Segment], object]
    get_result_value: Callable[[Any], str | float]


def _is_editable(segment: Segment) -> bool:
    """A target equal to its source is skipped: it is either a do-not-translate word or not in the target language."""
    has_editable_state = segment.state in (SegmentState.DRAFT, SegmentState.TRANSLATED)
    return has_editable_state and segment.target.split() != segment.source.split()


TRANSLATE_TASK = DocumentTask(
    result_column="mt",
    accepts_segment=lambda segment: segment.state is SegmentState.UNTRANSLATED,
    get_model_input=attrgetter("source"),
    get_result_value=attrgetter("text"),
)
POST_EDIT_TASK = DocumentTask(
    result_column="pe",
    accepts_segment=_is_editable,
    get_model_input=attrgetter("source", "target"),
    get_result_value=attrgetter("text"),
)
SCORE_TASK = DocumentTask(
    result_column="score",
    accepts_segment=lambda segment: bool(segment.target),
    get_model_input=attrgetter("source", "target"),
    get_result_value=lambda estimate: "" if estimate.score is None else estimate.score,
)


class DocumentJob:
    """One task on one document. The constructor validates the input and `output_path`: call it before loading a model.

    Args:
        document: The input.
        output_path: The file to write, or `-`. If it exists, its translations are kept, or `InputError` is raised.
        task: Selects the segments, and what is read and written for each.
        review_threshold: The highest `expected_ter` that needs no review. With None, no result gets `needs_review`.

    Attributes:
        segment_count: The number of segments to process. None for a pipe, which can be read only once.
    """

    def __init__(
        self, document: Document, output_path: FilePath, task: DocumentTask, review_threshold: float | None = None
    ) -> None:
        validate_review_threshold(review_threshold)
        self.document = document
        self.task = task
        self.review_threshold = review_threshold
        self.output = OutputTarget(document, output_path, task.result_column)
        replaces_file = output_path != STANDARD_STREAM and Path(output_path).is_file()
        if replaces_file and self.output.output_format is type(document):
            document.merge_existing_output(output_path, task.result_column)
        self.segment_count = sum(1 for _ in self.iterate_segments()) if document.is_rereadable else None
        if self.segment_count == 0 and document.has_keys:
            logger.warning(f"{document.name}: has no segment that is open to this command")

    def iterate_segments(self) -> Iterator[Segment]:
        """Yield the segments that the task accepts, validating that the output format can hold each."""
        for segment in self.document.iterate_segments():
            if segment.state is None or self.task.accepts_segment(segment):
                self.output.validate_segment(segment)
                yield segment

    def stream_segments[Result: ModelResult](
        self, model: StreamingModel[Result], progress_callback: ProgressCallback | None = None
    ) -> Generator[tuple[Segment, Result], None, None]:
        """Write each result, and yield it with its segment. The file appears only when the generator is exhausted."""
        self.document.declare_languages(model.languages)
        input_segments, metadata_segments, output_segments = tee(self.iterate_segments(), 3)
        inputs = map(self.task.get_model_input, input_segments)
        metadata = (segment.metadata for segment in metadata_segments)
        warning_counter = WarningCounter()
        outcome_counter = OutcomeCounter(self.review_threshold)
        with self.output.open_writer() as write_segment:
            results = model.stream(inputs, progress_callback, metadata=metadata)
            for result, segment in zip(results, output_segments, strict=True):
                segment_result = self._create_segment_result(result)
                write_segment(segment, segment_result)
                if isinstance(result, PostEdit):
                    result.needs_review = self._decide_review(segment_result)  # the writer may have added a warning
                    outcome_counter.add_result(result, segment.state is SegmentState.DRAFT)
                warning_counter.log_segment(self.document.get_location(segment), result)
                yield segment, result
        warning_counter.log_summary()
        outcome_counter.log_summary()

    def stream_results[Result: ModelResult](
        self, model: StreamingModel[Result], progress_callback: ProgressCallback | None = None
    ) -> Generator[Result, None, None]:
        """Like `stream_segments`, but yield only the results."""
        with closing(self.stream_segments(model, progress_callback)) as pairs:
            yield from (result for _, result in pairs)

    def run(self, model: StreamingModel[ModelResult], progress_callback: ProgressCallback | None = None) -> None:
        """Process every segment and write the output file, without keeping the results in memory."""
        with closing(self.stream_segments(model, progress_callback)) as pairs:
            for _ in pairs:
                pass

    def _create_segment_result(self, result: ModelResult) -> SegmentResult:
        value = self.task.get_result_value(result)
        segment_result = SegmentResult(value, result.warnings, result.to_dict, getattr(result, "expected_ter", None))
        return segment_result._replace(needs_review=self._decide_review(segment_result))

    def _decide_review(self, result: SegmentResult) -> bool | None:
        if self.review_threshold is None:
            return None
        return is_review_needed(result.expected_ter, result.warnings, self.review_threshold)
