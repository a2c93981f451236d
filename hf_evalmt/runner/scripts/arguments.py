"""The command line of a training script: that of Transformers' `run_translation.py`, with the flags of `train`."""

import argparse
import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import datasets
import transformers
from transformers import HfArgumentParser, Seq2SeqTrainingArguments

from ...data.corpus import POST_EDITING, TRANSLATION
from ...errors import InputError
from ...training.argument_checks import warn_about_unused_settings

_STAGE_FLAGS = ("do_train", "do_eval", "do_predict")
_UNUSED_FLAG_REASONS = {
    "preprocessing_num_workers": "here: the tokenizer uses threads",
    "pad_to_max_length": "here: each batch is padded to its longest row",
    "use_fast_tokenizer": "here: Transformers 5 has one tokenizer for each model",
    "trust_remote_code": "here: no code from the Hub is run",
}


def _define_flag(help_text: str, default: object = None, alias: str | None = None) -> Any:
    return field(default=default, metadata={"help": help_text, "aliases": [alias] if alias else []})


@dataclass
class ScriptArguments:
    """The flags that select the model and the data."""

    task: str | None = _define_flag("translation or post-editing; only the script that trains both needs it.")
    model_name_or_path: str | None = _define_flag("A backbone, or a trained model.", alias="--init_from")
    model_revision: str | None = _define_flag("The branch, tag or commit of a model on the Hub.")
    config_name: str | None = _define_flag("If given, it must equal model_name_or_path.")
    tokenizer_name: str | None = _define_flag("If given, it must equal model_name_or_path.")
    cache_dir: str | None = _define_flag("The cache of the model and of dataset_name.")
    token: str | None = _define_flag("The access token for downloads from the Hub.")
    source_lang: str | None = _define_flag("By default, what the training set declares.")
    target_lang: str | None = _define_flag("By default, what the training set declares.")
    source_prefix: str | None = _define_flag("Precedes each source of a translator. By default, T5's own.")
    forced_bos_token: str | None = _define_flag("A translator's first output token. By default, from target_lang.")
    dataset_name: str | None = _define_flag("A dataset with the splits train, validation and test.")
    dataset_config_name: str | None = _define_flag("The configuration of dataset_name.")
    train_file: str | None = _define_flag("Any corpus that `hf-evalmt train` reads.", alias="--train")
    validation_file: str | None = _define_flag("Selects the checkpoint and calibrates a post-editor.", alias="--dev")
    test_file: str | None = _define_flag("Is decoded into generated_predictions.txt and scored.", alias="--test")
    max_train_samples: int | None = _define_flag("Use only the first rows of the training set.")
    max_eval_samples: int | None = _define_flag("Use only the first rows of the validation set.")
    max_predict_samples: int | None = _define_flag("Use only the first rows of the test set.")
    max_source_length: int | None = _define_flag("Training rows with more input tokens are dropped, not truncated.")
    max_target_length: int | None = _define_flag("Training rows with more target tokens are dropped, not truncated.")
    val_max_target_length: int | None = _define_flag("Sets generation_max_length, for evaluations during training.")
    num_beams: int | None = _define_flag("For do_eval and do_predict. By default generation_num_beams, or the model's.")
    overwrite_output_dir: bool = _define_flag("Replace a model in output_dir.", False, alias="--overwrite")
    overwrite_cache: bool = _define_flag("Tokenize again instead of reading cached results.", False)
    ignore_pad_token_for_loss: bool = _define_flag("Must be true.", True)
    preprocessing_num_workers: int | None = _define_flag("Accepted with a warning.")
    pad_to_max_length: bool = _define_flag("Accepted with a warning.", False)
    use_fast_tokenizer: bool = _define_flag("False is accepted with a warning.", True)
    trust_remote_code: bool = _define_flag("Accepted with a warning.", False)

    @property
    def corpus_names(self) -> dict[str, str]:
        """The corpus of each split that was given as a file."""
        names = {"train": self.train_file, "validation": self.validation_file, "test": self.test_file}
        return {split: name for split, name in names.items() if name}

    def validate_flags(self) -> None:
        """Raise `InputError` for a contradiction, and warn about flags that have no effect."""
        if self.task not in (TRANSLATION, POST_EDITING):
            raise InputError(f"--task must be {TRANSLATION} or {POST_EDITING}, not {self.task}")
        if bool(self.dataset_name) == bool(self.corpus_names):
            raise InputError("give either --dataset_name, or files as --train_file, --validation_file and --test_file")
        if self.dataset_config_name and not self.dataset_name:
            raise InputError("dataset_config_name needs dataset_name")
        for name in ("config_name", "tokenizer_name"):
            if getattr(self, name) not in (None, self.model_name_or_path):
                raise InputError(f"{name} must equal model_name_or_path: save them in one directory")
        if not self.ignore_pad_token_for_loss:
            raise InputError("ignore_pad_token_for_loss must be true: the losses never include padding")
        for flag in fields(self):
            value = getattr(self, flag.name)
            if type(value) is int and value < 1:
                raise InputError(f"{flag.name} must be at least 1, not {value}")
            if flag.name in _UNUSED_FLAG_REASONS and value != flag.default:
                warn_about_unused_settings([flag.name], _UNUSED_FLAG_REASONS[flag.name])
        if self.task == POST_EDITING:
            unused_names = [name for name in ("source_prefix", "forced_bos_token") if getattr(self, name)]
            warn_about_unused_settings(unused_names, f"on the task {POST_EDITING}")


@contextmanager
def set_up_script() -> Iterator[None]:
    """Log to standard error, hide progress bars if it is redirected, and exit with one line on an `InputError`."""
    logging.basicConfig(format="%(message)s")
    if not sys.stderr.isatty():
        datasets.disable_progress_bars()
        transformers.logging.disable_progress_bar()
    try:
        yield
    except InputError as error:
        sys.exit(str(error))


def _read_argv() -> list[str]:
    """Return the command-line arguments. A single `.json` argument is a file of flags."""
    argv = sys.argv[1:]
    if len(argv) != 1 or not argv[0].endswith(".json"):
        return argv
    try:
        flags = dict(json.loads(Path(argv[0]).read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{argv[0]}: not a JSON object of flags ({error})") from None
    argv = []
    for name, value in flags.items():
        if value is not None:
            items = value if isinstance(value, list) else [value]
            argv += [f"--{name}", *(item if isinstance(item, str) else json.dumps(item) for item in items)]
    return argv


def parse_script_arguments[Arguments: Seq2SeqTrainingArguments](
    arguments_class: type[Arguments], description: str | None, task: str | None = None, **defaults: object
) -> tuple[ScriptArguments, Arguments]:
    """Parse the command line and set the seed.

    Args:
        arguments_class: The class of the trainer's arguments.
        description: The script's description in `--help`.
        task: The script's task, or None if `--task` selects it.
        **defaults: The script's own defaults of any flags.

    Returns:
        The script's and the trainer's arguments. If no `--do_*` flag is given, `do_train` is true, and `do_eval` and
        `do_predict` are None, which stands for "if there is such a split".
    """
    parser = HfArgumentParser(
        [ScriptArguments, arguments_class],
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(task=task, **defaults)
    argv = _read_argv()
    flags = parser.parse_args(argv)  # the trainer's arguments overwrite `do_eval`
    script_args, args = parser.parse_args_into_dataclasses(argv, look_for_args_file=False)
    logging.getLogger("hf_evalmt").setLevel(logging.INFO if args.should_log else logging.ERROR)
    if task and script_args.task != task:
        raise InputError(f"--task {script_args.task} contradicts this script, whose task is {task}")
    script_args.validate_flags()

    stages = [getattr(flags, name) for name in _STAGE_FLAGS]
    args.do_train, args.do_eval, args.do_predict = stages if any(stages) else (True, None, None)
    if args.do_train and Path(args.output_dir, "config.json").exists() and not script_args.overwrite_output_dir:
        raise InputError(f"{args.output_dir} already holds a model; choose another, or pass --overwrite_output_dir")
    if args.resume_from_checkpoint == "last":
        args.resume_from_checkpoint = True
    args.generation_max_length = args.generation_max_length or script_args.val_max_target_length
    if script_args.task == POST_EDITING:  # calibration is valid for one beam size only
        args.generation_num_beams = args.generation_num_beams or script_args.num_beams
    if script_args.overwrite_cache:
        datasets.disable_caching()
    transformers.set_seed(args.seed)
    return script_args, args
