"""Parsing the flags of `train` into the settings of the run, the trainer and the model."""

import argparse
import difflib
import re
from dataclasses import MISSING, field, fields, make_dataclass
from typing import Any, NamedTuple, NoReturn

from transformers import HfArgumentParser, PreTrainedConfig

from ..data.corpus import POST_EDITING, get_column_spec
from ..errors import InputError
from ..models import CopyAPEConfig, EvalMTConfig
from ..training.arguments import EvalMTTrainingArguments
from .config import Flags, RunConfig

_DERIVED_CONFIG_FIELDS = re.compile(  # set by the model factories, by training or by `RunConfig`, so not model flags
    "format_version|translator|warm_started|known_characters|hint_scale|aligns_words|calibration|is_encoder_decoder"
    "|training_coverage"
    "|.*_token_id|.*_lang"
)


class TrainSettings(NamedTuple):
    """The parsed flags. `model_settings` holds the keyword arguments of `new_translator` or `new_post_editor`."""

    run_config: RunConfig
    training_args: EvalMTTrainingArguments
    model_settings: dict[str, Any]


class _SettingsParser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def _get_model_flag_types(task: str) -> dict[str, Any]:
    """Return the type of each flag that configures the model of `task`."""
    config_class = CopyAPEConfig if task == POST_EDITING else EvalMTConfig
    inherited_names = {config_field.name for config_field in fields(PreTrainedConfig)}
    flag_types: dict[str, Any] = {
        config_field.name: config_field.type
        for config_field in fields(config_class)
        if config_field.name not in inherited_names and not _DERIVED_CONFIG_FIELDS.fullmatch(config_field.name)
    }
    if task == POST_EDITING:
        flag_types["paper_form"] = bool
    return flag_types | {"trim_vocabulary": bool, "vocab_size": int, "dropout": float}


def _format_values(value: Any) -> list[str]:
    """Return a flag's value as command-line arguments. A mapping from a recipe becomes JSON."""
    if isinstance(value, list):
        return value
    if isinstance(value, dict):
        return [str(value).replace("'", '"')]
    return [value]


def _validate_flag_names(flags: Flags, flag_types: dict[str, Any]) -> None:
    """Raise `InputError` if a flag is not in `flag_types`, or if a required flag is missing."""
    for name in flags:
        if name not in flag_types:
            close_matches = difflib.get_close_matches(name, flag_types, 1)
            suggestion = f"; did you mean {close_matches[0]}?" if close_matches else ""
            raise InputError(f"{name} is not a setting of this task{suggestion}")
    required_names = [run_field.name for run_field in fields(RunConfig) if run_field.default is MISSING]
    if missing_flags := [f"--{name}" for name in (*required_names, "output_dir") if name not in flags]:
        raise InputError(f"train needs {', '.join(missing_flags)}")


def parse_settings(flags: Flags) -> TrainSettings:
    """Validate `flags` and convert their values to the types of the fields that they set."""
    task = "".join(_format_values(flags.get("task", "")))
    model_flag_types = _get_model_flag_types(task)
    flag_types = model_flag_types | {
        flag_field.name: flag_field.type for flag_field in (*fields(RunConfig), *fields(EvalMTTrainingArguments))
    }
    _validate_flag_names(flags, flag_types)
    get_column_spec(task)  # raises for an unknown task

    argv = []
    for name, value in flags.items():
        is_bare_boolean = value == [] and flag_types[name] in (bool, bool | None)
        argv += [f"--{name}", *_format_values("true" if is_bare_boolean else value)]
    model_fields = [(name, flag_type | None, field(default=None)) for name, flag_type in model_flag_types.items()]
    dataclass_types = [RunConfig, EvalMTTrainingArguments, make_dataclass("ModelFlags", model_fields)]
    parser = _SettingsParser(dataclass_types, usage=argparse.SUPPRESS)
    try:
        run_config, training_args, model_flags = parser.parse_args_into_dataclasses(argv, look_for_args_file=False)
    except ValueError as error:
        raise InputError(str(error)) from None
    model_settings = {name: value for name, value in vars(model_flags).items() if value is not None}
    if "label_smoothing" in model_settings and training_args.is_explicit("label_smoothing_factor"):
        raise InputError("label_smoothing and label_smoothing_factor are the same setting; set only one")
    if training_args.do_predict or ("do_train" in flags and not training_args.do_train):
        raise InputError("train always trains and never predicts; for do_train and do_predict, use training_scripts/")
    return TrainSettings(run_config, training_args, model_settings)
