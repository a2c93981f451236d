"""Post-edit machine translations: line-aligned files, JSON resource files, a table, XLIFF, or a gettext catalog."""

import argparse
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from ...atomic_io import open_output
from ...errors import InputError
from ...formats.document import SegmentState
from ...formats.registry import get_document_class, has_registered_format
from ...formats.segment_matching import match_segments
from ...formats.tables.columns import MT_COLUMNS
from ..arguments import add_output_argument, add_pair_arguments, check_paths, get_document_languages, open_pair_document
from ..model_arguments import (
    add_decoding_arguments,
    add_memory_argument,
    add_model_argument,
    add_post_editor_arguments,
    list_resource_files,
    load_post_editor,
)
from ..process_setup import create_progress_bar
from ..references import is_reference_missing, open_references

if TYPE_CHECKING:
    from ...inference.document_job import DocumentJob


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    add_pair_arguments(parser, "--mt")
    add_output_argument(parser)
    add_decoding_arguments(parser)
    add_memory_argument(parser)
    add_post_editor_arguments(parser)
    parser.add_argument(
        "--review_threshold",
        type=float,
        metavar="TER",
        help="mark a segment as needing review if its expected_ter is higher, or it has a warning or no estimate",
    )
    parser.add_argument(
        "--include_translated", action="store_true", help="also post-edit gettext entries that are not marked fuzzy"
    )
    parser.add_argument("--tags", metavar="FILE", help="write OK or BAD for each word of the mt")
    parser.add_argument("--report", metavar="FILE.html", help="write a page that shows every edit")
    parser.add_argument("--ref", metavar="FILE", help="references for --report: lines, a table, or the reviewed file")


def _read_references(args: argparse.Namespace, job: "DocumentJob") -> list[str | None]:
    """Return the reference in `args.ref` for each segment of `job`, or None where it is not translated."""
    document = open_references(args.ref, args, get_document_languages(args, job.document))
    if job.segment_count is None:  # the input is a stream that can be read only once, so match by order
        segments = list(document.iterate_segments())
    else:
        segments = match_segments(job.document, list(job.iterate_segments()), document)
    return [None if is_reference_missing(document, segment) else segment.target for segment in segments]


def _check_side_output(flag: str, path: str | None) -> None:
    """Raise `InputError` if `path` is an existing localisation file, which tags or a report must not replace."""
    if path and has_registered_format(path) and Path(path).is_file():
        document_class = get_document_class(path)
        if document_class.document_type in ("job", "memory"):
            raise InputError(
                f"{path}: is {document_class.format_name}, which {flag} would replace; choose another name"
            )


def run_command(args: argparse.Namespace) -> None:
    from ...inference.document_job import POST_EDIT_TASK, DocumentJob

    if args.ref and not args.report:
        raise InputError("--ref is for --report")
    input_paths = [args.input, args.src, args.target, args.ref, *list_resource_files(args)]
    check_paths([args.output, args.tags, args.report], input_paths, args.model)
    _check_side_output("--tags", args.tags)
    _check_side_output("--report", args.report)
    mt_column = args.mt_column or (None if args.ref else args.target_column)
    document = open_pair_document(args, "--mt", MT_COLUMNS, mt_column)
    document.include_translated = args.include_translated
    job = DocumentJob(document, args.output, POST_EDIT_TASK, args.review_threshold)
    references = _read_references(args, job) if args.ref else None
    post_editor = load_post_editor(args.model, args)
    model_info = post_editor.engine.info
    if args.tags and not (model_info.has_predictor or model_info.calibration):
        raise InputError(f"{args.model}: has no Predictor, so it cannot write tags")

    report_results = []
    report_segments = []
    with ExitStack() as stack:
        progress_bar = stack.enter_context(create_progress_bar(job.segment_count))
        tags_file = stack.enter_context(open_output(args.tags)) if args.tags else None
        for segment, result in stack.enter_context(closing(job.stream_segments(post_editor, progress_bar.update))):
            if tags_file is not None:
                tags_file.write(" ".join(result.get_tags(model_info.tag_threshold)).encode() + b"\n")
            if args.report:
                report_results.append(result)
                report_segments.append(segment)
    if args.report:
        from ...reports.review import write_report
        from ...reports.segment_keys import format_segment_key

        write_report(
            args.report,
            report_results,
            references,
            post_editor.languages[1],
            file_name=Path(document.name).name,
            keys=[format_segment_key(document, segment) for segment in report_segments],
            draft_indices={
                index for index, segment in enumerate(report_segments) if segment.state is SegmentState.DRAFT
            },
            review_threshold=args.review_threshold,
        )
