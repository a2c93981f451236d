"""Estimate translation quality without references, with a translator or a post-editor. Writes JSON lines."""

import argparse

from ...formats.tables.columns import HYPOTHESIS_COLUMNS
from ..arguments import add_pair_arguments, check_paths, get_languages, open_pair_document
from ..model_arguments import add_batch_size_argument, add_device_argument, add_model_argument
from ..process_setup import create_progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    add_pair_arguments(parser, "--hyp")
    parser.add_argument("--output", default="-", metavar="FILE", help="JSONL, or a table in the input's format")
    add_batch_size_argument(parser)
    add_device_argument(parser)
    parser.add_argument("--fp32", action="store_true", help="compute in float32, not the device's fastest precision")
    parser.add_argument(
        "--use_evaluator", action="store_true", help="also run the translator's evaluation module, which is slower"
    )


def run_command(args: argparse.Namespace) -> None:
    from ...inference.document_job import SCORE_TASK, DocumentJob

    check_paths([args.output], [args.input, args.src, args.target], args.model)
    document = open_pair_document(args, "--hyp", HYPOTHESIS_COLUMNS, args.mt_column or args.target_column)
    job = DocumentJob(document, args.output, SCORE_TASK)

    from ...inference.scorer import Scorer  # a slow import, so it comes after the input is validated

    scorer = Scorer(
        args.model,
        use_evaluator=args.use_evaluator,
        batch_size=args.batch_size,
        device=args.device,
        fp32=args.fp32,
        languages=get_languages(args),
    )
    with create_progress_bar(job.segment_count) as progress_bar:
        job.run(scorer, progress_bar.update)
