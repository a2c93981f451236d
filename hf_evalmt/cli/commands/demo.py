"""Fine-tune both models on a small bundled sample, in a few minutes on a CPU."""

import argparse
from pathlib import Path

from ...languages import merge_languages
from ..arguments import add_language_arguments, get_languages


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output_dir", type=Path, default="demo", metavar="DIR", help="default: %(default)s")
    parser.add_argument(
        "--init_from", default="google-t5/t5-small", metavar="MODEL", help="a T5-family model; default: %(default)s"
    )
    parser.add_argument("--num_train_epochs", type=float, default=4, metavar="N", help="default: %(default)s")
    add_language_arguments(parser, "the sample is en to de, and any other pair is refused")


def run_command(args: argparse.Namespace) -> None:
    merge_languages("the demo's sample", ("en", "de"), get_languages(args))

    from ...demo.runner import run_demo

    run_demo(args.output_dir, args.init_from, args.num_train_epochs)
