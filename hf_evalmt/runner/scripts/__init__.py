"""Shared code of `training_scripts/`: the flags and the result files of Transformers' `run_translation.py`."""

from .arguments import ScriptArguments, parse_script_arguments, set_up_script
from .inputs import create_model, encode_splits, load_splits
from .results import save_split_results, save_training_results

__all__ = [
    "ScriptArguments",
    "create_model",
    "encode_splits",
    "load_splits",
    "parse_script_arguments",
    "save_split_results",
    "save_training_results",
    "set_up_script",
]
