"""A complete training run, from corpora to a saved model. It can be interrupted and resumed at any point."""

import json
import logging
import re
import shlex
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

from datasets import Dataset, concatenate_datasets
from transformers import PreTrainedModel, PreTrainedTokenizerBase, set_seed

from ..data.corpus import POST_EDITING, mix_corpora
from ..data.preprocessing import encode_corpus, list_segments, report_overlap
from ..engines.model_loading import load_model
from ..engines.model_resolution import resolve_model
from ..errors import InputError
from ..hub.model_card import RunSummary
from ..training.acceleration.batch_size import get_max_token_budget
from ..training.arguments import EvalMTTrainingArguments
from ..training.callbacks.checkpointing import STAGING_DIRECTORY_NAME, list_checkpoints, resolve_resume_checkpoint
from ..training.callbacks.reporting import format_duration, format_metric_name
from ..training.distillation.model_factory import new_student
from ..training.post_editing.model_factory import new_post_editor
from ..training.trainer import EvalMTTrainer
from ..training.translation.model_factory import new_translator
from .config import RunConfig, collect_flags, override_flags, read_recipe, split_argv
from .corpora import load_corpora, resolve_languages
from .fingerprint import compute_fingerprint
from .initial_model import InitialModel
from .output_directory import LOG_FILE, OutputDirectory
from .settings import TrainSettings, parse_settings
from .teacher_comparison import log_teacher_comparison

logger = logging.getLogger(__name__)

_FINAL_STAGE_FLAGS = re.compile(  # command-line flags that the first stage of a two-stage run does not inherit
    "train|dev|synthetic|oversample|mt_model|init_from|student_size|resume_from_checkpoint|push_to_hub|hub_.*|.*_column"
)
# The value of each of these does not show whether the user set it, which changes the run.
_MARKED_DEFAULT_FIELDS = ("per_device_train_batch_size", "label_smoothing_factor", "optim")


def _create_model(
    settings: TrainSettings, train_corpus: Dataset
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase, PreTrainedModel | None]:
    """Return the untrained model of the run, its tokenizer, and its teacher if the run is a distillation."""
    run_config, training_args, model_settings = settings
    model_factory = new_post_editor if run_config.task == POST_EDITING else new_translator
    languages = {"source_lang": run_config.source_lang, "target_lang": run_config.target_lang}
    options: dict[str, Any] = {name: code for name, code in languages.items() if code} | model_settings
    try:
        if run_config.student_size is None or run_config.init_from is None:
            model, tokenizer = model_factory(train_corpus, run_config.init_from, run_config.size, **options)
            return model, tokenizer, None
        teacher_directory = resolve_model(run_config.init_from, post_editor=True)
        teacher, tokenizer = load_model(teacher_directory, str(training_args.device))
        return new_student(train_corpus, teacher, tokenizer, run_config.student_size, **options), tokenizer, teacher
    except (OSError, ValueError) as error:
        raise InputError(f"cannot build the model: {str(error).splitlines()[0]}") from None


def _prepare_trainer_inputs(settings: TrainSettings, output_directory: OutputDirectory | None) -> dict[str, Any]:
    """Return the model and datasets as `EvalMTTrainer` arguments, and check `output_directory` for conflicts."""
    run_config, training_args, model_settings = settings
    run_config = resolve_languages(run_config)
    real, synthetic, dev = load_corpora(run_config)
    train_corpus = concatenate_datasets([real] if synthetic is None else [real, synthetic])
    set_seed(training_args.seed)
    model, tokenizer, teacher = _create_model(settings._replace(run_config=run_config), train_corpus)

    train_dataset = encode_corpus(real, tokenizer, model.config, run_config.train)
    if run_config.synthetic:
        synthetic_dataset = encode_corpus(synthetic, tokenizer, model.config, run_config.synthetic)
        train_dataset = mix_corpora(train_dataset, synthetic_dataset, run_config.oversample)
    eval_dataset = None
    if dev is not None:
        report_overlap(train_corpus, dev, run_config.dev_name)
        eval_dataset = encode_corpus(dev, tokenizer, model.config, run_config.dev_name)

    if output_directory is not None:
        values = asdict(run_config) | training_args.to_dict() | model_settings | {"processes": training_args.world_size}
        values |= {name: "default" for name in _MARKED_DEFAULT_FIELDS if not training_args.is_explicit(name)}
        if training_args.max_tokens is None:  # its default depends on the device
            values["max_tokens"] = f"up to {get_max_token_budget(model.config, training_args)}"
        fingerprint = compute_fingerprint(values, train_corpus, dev, run_config.init_from, tokenizer)
        output_directory.check_run(fingerprint, [model, tokenizer])
    datasets = {"train_dataset": train_dataset, "eval_dataset": eval_dataset}
    return {"model": model, "processing_class": tokenizer, "teacher_model": teacher, **datasets}


def _train_and_save(settings: TrainSettings, output_directory: OutputDirectory | None) -> EvalMTTrainer:
    """Train and save the model. `output_directory` is None in every process but the one that saves."""
    run_config, training_args, _ = settings
    with training_args.main_process_first():
        trainer_inputs = _prepare_trainer_inputs(settings, output_directory)
    trainer = EvalMTTrainer(args=training_args, **trainer_inputs)
    dev_name = run_config.dev or f"{run_config.train}:held-out"
    is_distilled = trainer.summary.is_distilled
    trainer.summary = RunSummary(run_config.init_from, run_config.train, dev_name, run_config.synthetic, is_distilled)
    if output_directory is not None:
        output_directory.claim_directory()
    trainer.accelerator.wait_for_everyone()

    initial_model = None if is_distilled else InitialModel.from_trainer(trainer, run_config.init_from)
    checkpoints = list_checkpoints(training_args.output_dir)
    if training_args.resume_from_checkpoint or checkpoints:
        logger.info(f"Resuming from {training_args.resume_from_checkpoint or checkpoints[-1]}")
    trainer.train(training_args.resume_from_checkpoint or bool(checkpoints))
    if initial_model is not None:
        initial_model.restore_unless_improved()

    staging_directory = Path(training_args.output_dir, STAGING_DIRECTORY_NAME)
    with nullcontext() if output_directory is None else output_directory.publish_staged_files():
        trainer.save_files(staging_directory)  # every process takes part, because the weights may be sharded
        if output_directory is not None:
            (staging_directory / LOG_FILE).write_text(json.dumps(trainer.state.log_history, indent=1))
    if training_args.push_to_hub:
        trainer.push_to_hub()
    if output_directory is not None:
        output_directory.finalize_run(run_config.keep_checkpoints)
    return trainer


def _log_dev_score(summary: RunSummary, metric_name: str) -> None:
    """Log the final dev score, if there is one, against the unedited MT and the initial model."""
    if metric_name not in summary.scores:
        return
    label = format_metric_name(metric_name)
    score = summary.scores[metric_name]
    if summary.rejected_scores:
        logger.info(
            f"Training did not help: dev {label} {summary.rejected_scores[metric_name]:.2f}, against {score:.2f} "
            "before. The result is the model that it started from, unchanged"
        )
        return
    message = f"Dev {label} {score:.2f}"
    if summary.sampled_row_count:
        message += f" on {summary.sampled_row_count:,} of its rows"
    for baseline_name, scores in {"unedited": summary.unedited_scores, "before training": summary.start_scores}.items():
        if metric_name in scores:
            message += f", against {scores[metric_name]:.2f} {baseline_name} ({score - scores[metric_name]:+.2f})"
    logger.info(message)


def _log_next_command(task: str, model_directory: str, elapsed_seconds: float) -> None:
    """Log where the model is, and the command that runs it."""
    logger.info(f"Saved the model in {model_directory} after {format_duration(elapsed_seconds)}. Next:")
    if task == POST_EDITING:
        logger.info(f"  hf-evalmt post-edit {shlex.quote(model_directory)} --src FILE --mt FILE")
    else:
        logger.info(f"  hf-evalmt translate {shlex.quote(model_directory)} --input FILE")


def run_training(
    run_config: RunConfig, training_args: EvalMTTrainingArguments, model_settings: dict[str, Any]
) -> EvalMTTrainer:
    """Train a model, or resume an interrupted run with the same fingerprint, and save it in `training_args.output_dir`.

    Args:
        run_config: The task, the corpora and the initial model.
        training_args: The arguments of the trainer.
        model_settings: Keyword arguments of `new_translator` or `new_post_editor`.

    Returns:
        The trainer, which holds the saved model and the run's summary.
    """
    run_config.validate_flags()
    start_time = time.monotonic()
    resume_checkpoint = resolve_resume_checkpoint(training_args.output_dir, training_args.resume_from_checkpoint)
    output_directory = None
    if training_args.should_save:
        output_directory = OutputDirectory(
            Path(training_args.output_dir), run_config.overwrite, run_config.list_input_paths(), resume_checkpoint
        )
    with nullcontext() if output_directory is None else output_directory.acquire_lock():
        trainer = _train_and_save(TrainSettings(run_config, training_args, model_settings), output_directory)
    _log_dev_score(trainer.summary, trainer.task.metric_name)
    _log_next_command(run_config.task, training_args.output_dir, time.monotonic() - start_time)
    if run_config.init_from and trainer.summary.is_distilled and trainer.eval_dataset and training_args.should_save:
        triplets = list_segments(trainer.eval_dataset)
        log_teacher_comparison(run_config.init_from, training_args.output_dir, triplets, training_args.tokenized)
    return trainer


def _is_recipe(name: object) -> bool:
    return isinstance(name, str) and name.endswith((".yaml", ".yml"))


def train_in_stages(argv: Sequence[str]) -> None:
    """Run `hf-evalmt train`. If `init_from` is a recipe, train that recipe first, into `<output_dir>-start`.

    The first stage inherits `exclude`, and the command-line flags other than `_FINAL_STAGE_FLAGS`.
    """
    recipe_path, command_flags = split_argv(argv)
    run_config, training_args, model_settings = parse_settings(collect_flags(argv))
    if run_config.init_from and _is_recipe(run_config.init_from):
        first_recipe_path = Path(run_config.init_from)
        if recipe_path and "init_from" not in command_flags:  # a path in a recipe is relative to that recipe
            first_recipe_path = Path(recipe_path).parent / first_recipe_path
        first_flags = read_recipe(str(first_recipe_path))
        if _is_recipe(first_flags.get("init_from")):
            raise InputError(f"{first_recipe_path}: its init_from is a recipe too, and a run has at most two stages")

        run_config.init_from = f"{Path(training_args.output_dir).resolve()}-start"
        is_first_stage_finished = Path(run_config.init_from, "config.json").exists()
        is_restart = run_config.overwrite and not list_checkpoints(training_args.output_dir)
        if not is_first_stage_finished or is_restart:
            logger.info(f"First training {first_recipe_path}")
            inherited_flags = {
                name: value for name, value in command_flags.items() if not _FINAL_STAGE_FLAGS.fullmatch(name)
            }
            first_flags = override_flags(first_flags, inherited_flags)
            first_flags["output_dir"] = run_config.init_from
            if run_config.exclude:
                first_flags["exclude"] = run_config.exclude
            run_training(*parse_settings(first_flags)).accelerator.wait_for_everyone()
        logger.info(f"Starting from the model of {first_recipe_path} in {run_config.init_from}")
    run_training(run_config, training_args, model_settings)
