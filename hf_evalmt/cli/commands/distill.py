"""Make a smaller, faster post-editor from a trained one. Repeat an interrupted command to resume it.

The student is a pruned copy of MODEL that is trained on its outputs. Every flag of `train` applies too.
"""

import argparse
from collections.abc import Sequence

from ...errors import InputError
from ...runner.config import DEFAULT_STUDENT_SIZE
from . import train

_LISTED_FLAGS = ("train", "dev", "source_lang", "target_lang", "student_size", "synthetic", "overwrite")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the main flags, for `--help` only."""
    parser.add_argument("model", metavar="MODEL", help="the teacher: a directory or a Hub name")
    train.add_run_arguments(parser, _LISTED_FLAGS)


def run_with_argv(argv: Sequence[str]) -> None:
    """Distill with the unparsed arguments that follow `distill`."""
    if not argv or argv[0].startswith("--"):
        raise InputError("distill needs the teacher first: hf-evalmt distill MODEL --train CORPUS --output_dir DIR")
    model, *flags = argv
    default_size = f"--student_size={DEFAULT_STUDENT_SIZE}"  # a later flag overrides an earlier one
    train.run_with_argv([default_size, *flags, "--task=post-editing", f"--init_from={model}"])
