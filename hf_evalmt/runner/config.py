"""The flags that `train` adds to the trainer's and the model's, and reading flags from a recipe and the command line.

This module imports no torch, because `train --help` is built from it.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, field
from pathlib import Path
from typing import Any

from ..data.corpus import POST_EDITING, TRANSLATION, list_corpus_files
from ..errors import InputError
from ..formats.document import ColumnOptions
from ..formats.plain_text import read_lines

type Flags = dict[str, Any]  # unparsed values: a string or a list of strings. An empty list is a flag without a value

DEFAULT_STUDENT_SIZE = 0.5

_ALTERNATIVE_FLAGS = (
    {"max_tokens", "per_device_train_batch_size"},
    {"max_steps", "num_train_epochs"},
    {"label_smoothing", "label_smoothing_factor"},
    {"init_from", "size"},
)


def _declare_flag(description: str, default: object = None, **argparse_options: object) -> Any:
    """Return a dataclass field whose metadata is the keyword arguments of `ArgumentParser.add_argument`."""
    return field(default=default, metadata={"help": description, **argparse_options})


@dataclass
class RunConfig:
    """What to train, and on which data. Each field is a flag of `hf-evalmt train`."""

    task: str = _declare_flag("the type of model to train", MISSING, choices=[TRANSLATION, POST_EDITING])
    train: str = _declare_flag("the training set", MISSING, metavar="CORPUS")
    dev: str | None = _declare_flag("selects the checkpoint; default: a tenth of --train", metavar="CORPUS")
    source_lang: str | None = _declare_flag("the source language", metavar="CODE")
    target_lang: str | None = _declare_flag("the target language", metavar="CODE")
    source_column: str | None = _declare_flag("the source column of --train, --dev and --exclude", metavar="NAME")
    mt_column: str | None = _declare_flag("their column of machine translations", metavar="NAME")
    target_column: str | None = _declare_flag("their column of translations or post-edits", metavar="NAME")
    init_from: str | None = _declare_flag("a model, such as google-t5/t5-small, or a recipe", metavar="MODEL")
    size: str | None = _declare_flag("for training from scratch; default: tiny", choices=["tiny", "small", "base"])
    student_size: float | None = _declare_flag(
        "distill a post-editor, keeping this fraction of its feed-forward neurons, and fewer decoder layers; "
        f"default of distill: {DEFAULT_STUDENT_SIZE}",
        metavar="FRACTION",
    )
    overwrite: bool = _declare_flag("replace a model or another run in --output_dir", False)
    keep_checkpoints: bool = _declare_flag("keep the checkpoints after the model is saved", False)
    synthetic: str | None = _declare_flag("more training rows, such as the output of synthesize", metavar="CORPUS")
    oversample: int | None = _declare_flag("repeats of --train; default: enough to match --synthetic", metavar="N")
    mt_model: str | None = _declare_flag("for post-editing: translates parallel --train and --dev", metavar="MODEL")
    exclude: list[str] | None = _declare_flag("test sets, whose sources are not trained on", metavar="CORPUS")

    def validate_flags(self) -> None:
        """Raise `InputError` if the fields contradict each other."""
        if self.init_from and self.size:
            raise InputError("init_from and size exclude each other: a checkpoint has its own size")
        if self.student_size is not None and not (self.init_from and self.task == POST_EDITING):
            raise InputError("student_size is for the task post-editing, with the teacher as init_from")
        if self.oversample is not None and not self.synthetic:
            raise InputError("oversample needs a synthetic corpus: it repeats the rows of train to balance the two")
        if self.mt_model and self.task != POST_EDITING:
            raise InputError("mt_model is for the task post-editing: it generates the mt that parallel text lacks")
        if self.mt_column and self.corpus_task != POST_EDITING:
            raise InputError("mt_column is for the task post-editing without mt_model: parallel text has no mt")

    @property
    def corpus_task(self) -> str:
        """The task whose columns `train` and `dev` have: with `mt_model` they are parallel text."""
        return TRANSLATION if self.mt_model else self.task

    @property
    def column_options(self) -> ColumnOptions:
        """The column names of `train` and `dev`, as keyword arguments of `load_corpus`."""
        return {"source_column": self.source_column, "mt_column": self.mt_column, "target_column": self.target_column}

    @property
    def dev_name(self) -> str:
        """The name of the dev set in log messages."""
        return self.dev or f"{self.train} (held out)"

    def list_input_paths(self) -> list[Path]:
        """Return the local files and directories that the run may read."""
        corpus_names = [self.train, self.dev, self.synthetic, *(self.exclude or ())]
        paths = [path for name in corpus_names if name for path in list_corpus_files(name)]
        for model_name in (self.init_from, self.mt_model):
            if model_name and Path(model_name).is_dir():
                paths += [Path(model_name), *Path(model_name).iterdir()]
        return paths


def read_recipe(path: str) -> Flags:
    """Read a flat YAML mapping of flags. Values stay strings, and `${NAME}` expands to an environment variable."""
    import yaml  # every command imports this module, and only `train` reads YAML

    def get_variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"{path}: needs the environment variable {match[1]}")
        return os.environ[match[1]]

    def expand_variables(value: object) -> object:
        if isinstance(value, list):
            return [expand_variables(item) for item in value]
        return re.sub(r"\$\{(\w+)\}", get_variable, value) if isinstance(value, str) else value

    try:
        recipe = yaml.load("\n".join(read_lines(path)), yaml.BaseLoader)
    except RecursionError:
        raise InputError(f"{path}: nested too deeply; a recipe is a list of `name: value` lines") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(recipe, dict):
        raise InputError(f"{path}: a recipe is a list of `name: value` lines")
    return {name.replace("-", "_"): expand_variables(value) for name, value in recipe.items()}


def split_argv(argv: Sequence[str]) -> tuple[str | None, Flags]:
    """Split the arguments of `train` into the optional recipe path and the flags that follow it."""
    recipe_path = None
    if argv and not argv[0].startswith("--"):
        recipe_path, *argv = argv
    flags: Flags = {}
    values = None
    for argument in argv:
        if argument.startswith("--"):
            name, separator, value = argument[2:].partition("=")
            values = flags[name] = [value] if separator else []
        elif values is None:
            raise InputError(f"unexpected argument {argument}: train takes one recipe, then flags")
        else:
            values.append(argument)
    return recipe_path, flags


def override_flags(recipe_flags: Flags, command_flags: Flags) -> Flags:
    """Merge the flags. One on the command line also replaces the recipe's alternative way to set the same thing."""
    replaced_names = {name for names in _ALTERNATIVE_FLAGS if names & command_flags.keys() for name in names}
    return {name: value for name, value in recipe_flags.items() if name not in replaced_names} | command_flags


def collect_flags(argv: Sequence[str]) -> Flags:
    """Return the flags of the recipe in `argv`, if any, overridden by the other flags in `argv`."""
    recipe_path, flags = split_argv(argv)
    return override_flags(read_recipe(recipe_path) if recipe_path else {}, flags)
