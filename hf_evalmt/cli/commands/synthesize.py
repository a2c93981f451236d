"""Generate post-editing triplets from parallel text. The target becomes `pe`. Writes JSON lines.

The `mt` is a translation of the source (--model), or the target with errors like those of real triplets (--like).
"""

import argparse
from collections.abc import Iterable, Iterator
from itertools import tee

from ...atomic_io import open_output
from ...data.corpus import POST_EDITING, TRANSLATION, CorpusRow, create_row_reader, list_corpus_files
from ...errors import InputError
from ...formats.plain_text import PlainTextDocument
from ...formats.registry import get_document_class
from ...formats.tables.records import JsonLinesDocument, write_record
from ..arguments import (
    add_column_arguments,
    add_language_arguments,
    check_paths,
    get_column_options,
    get_languages,
    parse_positive_int,
)
from ..model_arguments import add_decoding_arguments, list_resource_files, load_translator
from ..process_setup import create_progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", required=True, metavar="CORPUS", help="parallel text, including TMX and catalogs")
    mt_source = parser.add_mutually_exclusive_group(required=True)
    mt_source.add_argument("--model", help="a translator's directory or Hub name")
    mt_source.add_argument("--like", metavar="CORPUS", help="real triplets, whose errors are imitated")
    parser.add_argument("--output", default="-", metavar="FILE.jsonl", help="default: standard output")
    add_language_arguments(parser)
    add_column_arguments(parser)
    parser.add_argument("--seed", type=parse_positive_int, default=42, help="for --like; default: %(default)s")
    add_decoding_arguments(parser)


def _translate_sources(args: argparse.Namespace, rows: Iterable[CorpusRow]) -> Iterator[str]:
    """Yield the translation by `args.model` of each row's source, and log its warnings."""
    from ...inference.warning_counter import WarningCounter

    translator = load_translator(args.model, args)
    warning_counter = WarningCounter()
    input_rows, output_rows = tee(rows)
    results = translator.stream(source for _, (source, _) in input_rows)
    for result, (line_number, _) in zip(results, output_rows, strict=True):
        warning_counter.log_segment(f"{args.data}, line {line_number}", result)
        yield result.text
    warning_counter.log_summary()


def _corrupt_targets(args: argparse.Namespace, rows: Iterable[CorpusRow]) -> Iterator[str]:
    """Return each row's target with errors sampled from those of `args.like`."""
    from ...data.error_model import ErrorModel

    read_triplets = create_row_reader(args.like, POST_EDITING, *get_languages(args), **get_column_options(args))
    error_model = ErrorModel((cells[1:] for _, cells in read_triplets()), args.seed)
    return (error_model.corrupt_text(target) for _, (_, target) in rows)


def run_command(args: argparse.Namespace) -> None:
    corpus_paths = [path for name in (args.data, args.like) if name for path in list_corpus_files(name)]
    check_paths([args.output], [*corpus_paths, *list_resource_files(args)], args.model)
    is_compressed = args.output.lower().endswith(".gz")
    if get_document_class(args.output) not in (JsonLinesDocument, PlainTextDocument) or is_compressed:
        raise InputError(f"{args.output}: synthesize gives JSONL as output")
    read_rows = create_row_reader(args.data, TRANSLATION, *get_languages(args), **get_column_options(args))
    row_count = sum(1 for _ in read_rows())
    input_rows, output_rows = tee(read_rows())
    mts = _translate_sources(args, input_rows) if args.model else _corrupt_targets(args, input_rows)
    with open_output(args.output) as output_file, create_progress_bar(row_count) as progress_bar:
        for mt, (_, (source, target)) in zip(mts, output_rows, strict=True):
            write_record(output_file, {"src": source, "mt": mt, "pe": target})
            progress_bar.update()
