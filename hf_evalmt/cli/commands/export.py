"""Export a translator for plain Transformers or CTranslate2, or a post-editor as ONNX, which runs without torch."""

import argparse

from ..arguments import add_language_arguments, get_languages
from ..model_arguments import add_model_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("output_directory", metavar="DIR", help="must be absent or empty")
    parser.add_argument(
        "--format",
        choices=["transformers", "ctranslate2", "onnx"],
        help="default: transformers for a translator, and onnx for a post-editor",
    )
    add_language_arguments(parser, "for a multilingual model, or one that declares no languages")


def run_command(args: argparse.Namespace) -> None:
    from ...hub.export import export_model

    export_model(args.model, args.output_directory, args.format, get_languages(args))
