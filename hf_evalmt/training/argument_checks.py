"""Checks that no training argument is ignored: a contradiction is an error, and an unused value gives a warning."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from transformers.training_args import OptimizerNames

from ..errors import InputError
from .arguments import EvalMTTrainingArguments

logger = logging.getLogger(__name__)

_EVALUATION_FIELDS = ("eval_steps", "eval_delay", "early_stopping_patience", "average_checkpoints")
_SELECTION_FIELDS = ("average_checkpoints", "interpolation_tolerance")


def warn_about_unused_settings(names: Iterable[str], reason: str) -> None:
    """Log one warning for each of `names`. `reason` continues the sentence `NAME has no effect`."""
    for name in names:
        logger.warning(f"{name} has no effect {reason}")


def list_row_batching_fields(args: EvalMTTrainingArguments) -> list[str]:
    """Return the fields that the user set and that need batches of a fixed number of rows."""
    is_set = {
        "per_device_train_batch_size": args.is_explicit("per_device_train_batch_size"),
        "auto_find_batch_size": args.auto_find_batch_size,
        "dataloader_drop_last": args.dataloader_drop_last,
        "split_batches": args.accelerator_config.split_batches,
        # Batches under a token budget are grouped by length too.
        "train_sampling_strategy": args.is_explicit("train_sampling_strategy")
        and args.train_sampling_strategy != "group_by_length",
    }
    return [name for name, value in is_set.items() if value]


def validate_arguments(args: EvalMTTrainingArguments, trainer_kwargs: Mapping[str, Any]) -> None:
    """Raise `InputError` if `args` contradict each other or the other arguments of the trainer."""
    if args.max_tokens and (names := list_row_batching_fields(args)):
        raise InputError(f"max_tokens {args.max_tokens} and {names[0]} both determine the batches; set only one")
    if args.muon and (args.optim not in ("adamw_torch", "adamw_torch_fused") or args.optim_args):
        optimizer_name = OptimizerNames(args.optim).value
        raise InputError(f"muon contradicts optim {optimizer_name} and optim_args: it is combined with AdamW only")
    if args.muon and has_custom_optimizer(trainer_kwargs):
        raise InputError("muon contradicts the optimizer that was passed to the trainer")
    if args.use_liger_kernel:
        raise InputError("use_liger_kernel is not supported: Liger has no kernels for these models")
    if args.label_names not in (None, ["labels"]):
        raise InputError(f"label_names must be ['labels'], not {args.label_names}")
    if trainer_kwargs.get("compute_loss_func") is not None:
        raise InputError(
            "compute_loss_func is not supported, because the model computes its loss; override compute_loss"
        )
    if args.is_explicit("average_checkpoints") and 0 < args.save_total_limit < args.average_checkpoints:
        raise InputError(f"average_checkpoints {args.average_checkpoints} exceeds save_total_limit")


def has_custom_optimizer(trainer_kwargs: Mapping[str, Any]) -> bool:
    """Return whether the trainer was given an optimizer."""
    optimizer, _ = trainer_kwargs.get("optimizers", (None, None))
    return optimizer is not None


def warn_about_unused_arguments(
    args: EvalMTTrainingArguments, trainer_kwargs: Mapping[str, Any], task_name: str, other_task_fields: Iterable[str]
) -> None:
    """Warn about each field that the user set, and that another setting makes irrelevant."""
    optimizer, scheduler = trainer_kwargs.get("optimizers", (None, None))
    is_never_evaluated = args.eval_strategy == "no"
    rules: list[tuple[bool, Iterable[str], str]] = [
        (True, other_task_fields, f"on the task {task_name}"),
        (args.max_steps > 0, ["num_train_epochs"], "with max_steps"),
        (args.objective == "none", ["objective_weight"], "without an objective"),
        (not args.calibrate, ["skip_review_ter"], "with calibrate false"),
        (is_never_evaluated, [*_EVALUATION_FIELDS, "interpolation_tolerance"], "without evaluations on a dev set"),
        (is_never_evaluated and bool(args.load_best_model_at_end), ["load_best_model_at_end"], "without evaluations"),
        (args.eval_strategy == "epoch", ["eval_steps"], "with eval_strategy epoch"),
        (args.save_strategy != "steps", ["save_steps"], "unless save_strategy is steps"),
        (args.save_strategy == "no", ["save_total_limit", "average_checkpoints"], "with save_strategy no"),
        (args.load_best_model_at_end is False, _SELECTION_FIELDS, "with load_best_model_at_end false"),
        (args.logging_strategy != "steps", ["logging_steps"], "unless logging_strategy is steps"),
        (not args.predict_with_generate, ["generation_max_length"], "without predict_with_generate"),
        (bool(args.max_tokens), ["length_column_name"], "with max_tokens"),
        (optimizer is not None, ["optim", "learning_rate", "relative_learning_rate"], "on an existing optimizer"),
        (scheduler is not None, ["lr_scheduler_type", "warmup_steps"], "on an existing scheduler"),
    ]
    for applies, names, reason in rules:
        if applies:
            warn_about_unused_settings(filter(args.is_explicit, names), reason)
