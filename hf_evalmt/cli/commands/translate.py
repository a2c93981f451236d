"""Translate lines of text, a table, a JSON resource file, or the empty targets of XLIFF or a gettext catalog."""

import argparse

from ...data.corpus import TRANSLATION, get_column_spec
from ...formats.registry import open_document
from ..arguments import add_column_arguments, add_language_arguments, add_output_argument, check_paths, get_languages
from ..model_arguments import (
    add_decoding_arguments,
    add_memory_argument,
    add_model_argument,
    list_resource_files,
    load_translator,
)
from ..process_setup import create_progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("--input", default="-", metavar="FILE", help="default: standard input")
    add_output_argument(parser)
    add_decoding_arguments(parser)
    add_memory_argument(parser)
    add_language_arguments(parser)
    add_column_arguments(parser, ["source_column"])


def run_command(args: argparse.Namespace) -> None:
    from ...inference.document_job import TRANSLATE_TASK, DocumentJob

    check_paths([args.output], [args.input, *list_resource_files(args)], args.model)
    source_columns = get_column_spec(TRANSLATION, args.source_lang)["source"]
    document = open_document(
        args.input, {"source": source_columns}, get_languages(args), source_column=args.source_column
    )
    job = DocumentJob(document, args.output, TRANSLATE_TASK)
    translator = load_translator(args.model, args)
    with create_progress_bar(job.segment_count) as progress_bar:
        job.run(translator, progress_bar.update)
