"""The argument parser, and the input and output arguments that several commands share."""

import argparse
import difflib
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from ..atomic_io import FilePath, check_outputs, check_outside_model
from ..errors import InputError
from ..formats.document import ColumnOptions, ColumnSpec, Document
from ..formats.registry import check_single_stdin, open_document, open_parallel_files
from ..formats.tables.columns import SOURCE_COLUMNS
from ..languages import Languages

_COLUMN_HELP = {
    "source_column": "a table's column of source texts",
    "mt_column": "a table's column of machine translations",
    "target_column": "a table's column of human translations or post-edits",
}


class CommandParser(argparse.ArgumentParser):
    """A parser that raises a one-line `InputError` instead of printing its usage and exiting."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")

    def reject_argument(self, argument: str) -> NoReturn:
        """Raise `InputError` for an unknown argument, and suggest the most similar flag."""
        flag_names = re.findall(r"--\w+", self.format_usage())
        close_matches = difflib.get_close_matches(argument.partition("=")[0], flag_names, 1)
        suggestion = f"; did you mean {close_matches[0]}?" if close_matches else ""
        self.error(f"unknown argument {argument}{suggestion}")


def normalize_flag(argument: str) -> str:
    """Replace the dashes in a flag's name with underscores, so that both spellings are accepted."""
    if not argument.startswith("--"):
        return argument
    name, separator, value = argument[2:].partition("=")
    return f"--{name.replace('-', '_')}{separator}{value}"


def parse_positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected an integer above 0, not {text!r}")
    return int(text)


def add_language_arguments(
    parser: argparse.ArgumentParser, help_text: str = "default: what the model or the file declares"
) -> None:
    for flag in ("--source_lang", "--target_lang"):
        parser.add_argument(flag, metavar="CODE", help=help_text)


def get_languages(args: argparse.Namespace) -> Languages:
    return args.source_lang, args.target_lang


def add_column_arguments(parser: argparse.ArgumentParser, names: Sequence[str] = tuple(_COLUMN_HELP)) -> None:
    for name in names:
        parser.add_argument(f"--{name}", metavar="NAME", help=_COLUMN_HELP[name])


def get_column_options(args: argparse.Namespace) -> ColumnOptions:
    return ColumnOptions(source_column=args.source_column, mt_column=args.mt_column, target_column=args.target_column)


def check_paths(
    output_paths: Sequence[FilePath | None], input_paths: Sequence[FilePath | None], model_name: str | None
) -> None:
    """Raise `InputError` if two inputs are standard input, or an output would replace an input or a model's file."""
    check_single_stdin(input_paths)
    check_outside_model(output_paths, model_name)
    check_outputs(output_paths, input_paths)


def add_output_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        default="-",
        metavar="FILE",
        help="default: standard output. With the input's extension, a copy with the results; with .jsonl, records",
    )


def add_pair_arguments(parser: argparse.ArgumentParser, target_flag: str) -> None:
    """Add the two ways to give (source, target) pairs: `--src` with `target_flag`, or `--input`."""
    parser.add_argument("--src", metavar="FILE", help="plain text, or a JSON resource file")
    parser.add_argument(target_flag, dest="target", metavar="FILE", help="paired with --src by line, or JSON by key")
    parser.add_argument("--input", metavar="FILE", help="instead: a table, an XLIFF file or a gettext catalog")
    add_language_arguments(parser)
    add_column_arguments(parser)


def open_pair_document(
    args: argparse.Namespace, target_flag: str, target_columns: Sequence[str], mt_column: str | None
) -> Document:
    """Open the input that the arguments of `add_pair_arguments` name. `mt_column` overrides `target_columns`."""
    column_spec: ColumnSpec = {"source": SOURCE_COLUMNS, "target": target_columns}
    languages = get_languages(args)
    if args.input and not args.src and not args.target:
        return open_document(args.input, column_spec, languages, source_column=args.source_column, mt_column=mt_column)
    if args.src and args.target and not args.input:
        return open_parallel_files([args.src, args.target], column_spec, languages)
    raise InputError(f"{args.command} needs either --src and {target_flag}, or --input")


def get_document_languages(args: argparse.Namespace, document: Document) -> Languages:
    """Return the languages of the flags, with each missing one taken from what `document` declares."""
    source_lang, target_lang = document.declared_languages
    return args.source_lang or source_lang, args.target_lang or target_lang
