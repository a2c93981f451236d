"""Train a translator or a post-editor. Repeat an interrupted command to resume it.

A CORPUS is the path prefix of line-aligned files (train.en and train.de; train.src, train.mt and train.pe), a
table (.jsonl, .tsv, .csv, .parquet), or a dataset as NAME[:CONFIG]@SPLIT.

Every field of Seq2SeqTrainingArguments, EvalMTTrainingArguments and the model's config is a flag too, such as
--num_train_epochs 5, --max_tokens 2048 or --guidance kl. A flag overrides the recipe.
"""

import argparse
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import fields
from typing import Any

from ...runner.config import RunConfig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the recipe and the fields of `RunConfig`."""
    parser.add_argument("recipe", nargs="?", help="a YAML file of flags")
    add_run_arguments(parser, [flag_field.name for flag_field in fields(RunConfig)])


def add_run_arguments(parser: argparse.ArgumentParser, names: Sequence[str]) -> None:
    """Add these fields of `RunConfig`, for `--help` only: `runner.settings` parses the flags."""
    parser.add_argument("--output_dir", metavar="DIR", help="receives the checkpoints, and then the finished model")
    for flag_field in fields(RunConfig):
        if flag_field.name not in names:
            continue
        options: dict[str, Any] = dict(flag_field.metadata)
        if flag_field.type is bool:
            options["action"] = "store_true"
        elif flag_field.type in (list[str] | None, list[str]):  # HfArgumentParser removes None from the field's type
            options["nargs"] = "+"
        parser.add_argument(f"--{flag_field.name}", **options)


def run_with_argv(argv: Sequence[str]) -> None:
    """Train with the unparsed arguments that follow `train`."""
    from ...runner.train import train_in_stages

    with redirect_stdout(sys.stderr):
        train_in_stages(argv)
