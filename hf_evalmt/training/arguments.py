"""The training arguments of both models."""

from dataclasses import MISSING, dataclass, field, fields
from typing import Any

import torch
from transformers import Seq2SeqTrainingArguments

from ..errors import InputError

_NON_NEGATIVE_FIELDS = (
    "max_tokens",
    "learning_rate",
    "relative_learning_rate",
    "num_train_epochs",
    "early_stopping_patience",
    "average_checkpoints",
    "skip_review_ter",
)


class DefaultInt(int):
    """Marks a default, so that the same value from the user is recognized. It survives `dataclasses.replace`."""


class DefaultFloat(float):
    """See `DefaultInt`."""


def _define_field(default: Any, help_text: str) -> Any:
    return field(default=default, metadata={"help": help_text})


def has_fast_bf16(use_cpu: bool) -> bool:
    """Return whether the device multiplies bf16 natively. Emulated bf16 is many times slower than fp32."""
    if torch.cuda.is_available() and not use_cpu:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    runs_on_cpu = use_cpu or not torch.accelerator.is_available()
    return runs_on_cpu and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@dataclass
class EvalMTTrainingArguments(Seq2SeqTrainingArguments):
    """`Seq2SeqTrainingArguments` for `EvalMTTrainer`, which sets fields left at None from the model and the data.

    Args:
        output_dir: The directory for checkpoints and the final model. Every other argument is optional, and is
            described by the `help` metadata of its field, which `hf-evalmt train --help` prints.
    """

    max_tokens: int | None = _define_field(None, "Padded tokens per device batch, instead of a number of rows.")
    phase_switch: float | None = _define_field(None, "Fraction of the steps before guidance or the Predictor starts.")
    average_checkpoints: int = _define_field(3, "Number of last checkpoints to average; kept if best on dev.")
    early_stopping_patience: int = _define_field(4, "Evaluations without improvement that end a phase. 0 disables.")
    relative_learning_rate: float | None = _define_field(None, "Minimum peak rate as a fraction of a weight's RMS.")
    interpolation_tolerance: float | None = _define_field(
        None, "Fraction of a translator's dev gain to trade for weights nearer the initial ones. 0 disables."
    )
    muon: bool | None = _define_field(None, "Train the hidden layers' matrices with Muon instead of AdamW.")
    cuda_graphs: bool = _define_field(True, "On GPUs, capture a CUDA graph for each batch shape and replay it.")
    objective: str = _define_field("none", "A translator's auxiliary loss: rl (REINFORCE) or bow (bag of words).")
    objective_weight: float = _define_field(1.0, "Weight of the auxiliary loss; for bow, its final weight.")
    hints: bool = _define_field(True, "Train a post-editor to follow terminology constraints and fuzzy matches.")
    identity_fraction: float = _define_field(0.125, "Fraction of a post-editor's rows whose mt is replaced by its pe.")
    calibrate: bool = _define_field(True, "After training a post-editor, tune its edit selection on dev.")
    skip_review_ter: float = _define_field(5.0, "Report the fraction of segments that could skip review at this TER.")
    tokenized: bool = _define_field(False, "The text is already tokenized, so metrics split it at spaces only.")

    per_device_train_batch_size: int = _define_field(DefaultInt(8), "Rows per device batch, instead of max_tokens.")
    label_smoothing_factor: float = _define_field(DefaultFloat(0), "Replaces label_smoothing in the model's config.")
    optim: str = _define_field("", "The optimizer. By default fused AdamW, or Muon for some small models.")
    load_best_model_at_end: bool | None = _define_field(None, "False keeps the last weights, not the best on dev.")
    learning_rate: float | None = _define_field(None, "Peak learning rate.")
    num_train_epochs: float | None = _define_field(None, "Number of training epochs.")
    bf16: bool | None = _define_field(None, "Mixed precision. By default, enabled if the hardware supports bf16.")
    eval_strategy: str | None = _define_field(None, "no, steps or epoch. By default steps, if there is a dev set.")
    eval_steps: float | None = _define_field(None, "Steps, or the fraction of all steps, between evaluations.")
    save_strategy: str | None = _define_field(None, "no, steps, epoch or best. By default, as for evaluation.")
    save_steps: float | None = _define_field(None, "Steps, or the fraction of all steps, between checkpoints.")
    logging_steps: float = _define_field(0.025, "Steps, or the fraction of all steps, between log lines.")
    warmup_steps: float = _define_field(0.08, "Steps, or the fraction of all steps, of linear warm-up.")
    adam_beta2: float = _define_field(0.98, "AdamW's second beta.")
    weight_decay: float = _define_field(0.01, "AdamW's weight decay.")
    per_device_eval_batch_size: int | None = _define_field(None, "Rows per evaluation batch: 64, or 128 on a GPU.")
    predict_with_generate: bool = _define_field(True, "Evaluate by generation.")
    greater_is_better: bool | None = _define_field(None, "By default, true for all metrics except TER and losses.")
    hub_strategy: str = _define_field("end", "With push_to_hub, upload the model at the end or at every_save.")
    logging_nan_inf_filter: bool = _define_field(False, "Hide losses that are not finite.")

    # Derived attributes, not fields.
    is_evaluation_optional = False  # whether a missing dev set disables evaluation
    default_checkpoint_count = 0  # 0 if the user set `eval_steps` or `eval_strategy`

    def __post_init__(self) -> None:
        self.explicit_fields = [
            argument.name
            for argument in fields(self)
            if argument.default is not MISSING and getattr(self, argument.name) != argument.default
        ]
        self.use_cpu: bool = self.use_cpu or not torch.accelerator.is_available()
        self.optim = self.optim or Seq2SeqTrainingArguments.optim
        self.per_device_eval_batch_size = self.per_device_eval_batch_size or (64 if self.use_cpu else 128)
        if self.sortish_sampler:  # `Seq2SeqTrainer` no longer reads it
            self.train_sampling_strategy = "group_by_length"
        if self.bf16 is None:
            self.bf16 = not self.fp16 and has_fast_bf16(self.use_cpu)
        self._resolve_schedule()
        if self.greater_is_better is None and self.metric_for_best_model in ("ter", "eval_ter"):
            self.greater_is_better = False
        if "save_total_limit" not in self.explicit_fields:
            self.save_total_limit: int = max(2, self.average_checkpoints + 1)
        self._validate_fields()
        super().__post_init__()

    def is_explicit(self, name: str) -> bool:
        """Return whether the user chose the value of the field `name`, which then takes precedence over defaults."""
        marker_types = (DefaultInt, DefaultFloat)
        if isinstance(getattr(type(self), name), marker_types):
            return not isinstance(getattr(self, name), marker_types)
        return name in self.explicit_fields

    def _resolve_schedule(self) -> None:
        if self.eval_steps is None:
            checkpoint_count = min(8, max(2, round(2 * (self.num_train_epochs or 4))))  # two per epoch
            self.eval_steps = 1 / checkpoint_count
            if self.eval_strategy is None:
                self.default_checkpoint_count = checkpoint_count
        if self.save_steps is None:
            self.save_steps = self.eval_steps
        if self.eval_strategy is None:
            self.eval_strategy = "steps"
            self.is_evaluation_optional = True
        if not self.save_strategy:
            self.save_strategy = "epoch" if self.eval_strategy == "epoch" else "steps"

    def _validate_fields(self) -> None:
        if self.phase_switch is not None and not 0 <= self.phase_switch <= 1:
            raise InputError(f"phase_switch must be a fraction of the steps, from 0 to 1, not {self.phase_switch}")
        if not 0 <= self.identity_fraction <= 1:
            raise InputError(
                f"identity_fraction must be a fraction of the rows, from 0 to 1, not {self.identity_fraction}"
            )
        if not 0 <= (self.interpolation_tolerance or 0) < 1:
            raise InputError(
                f"interpolation_tolerance must be at least 0 and below 1, not {self.interpolation_tolerance}"
            )
        if self.objective not in ("none", "rl", "bow"):
            raise InputError(f"objective must be none, rl or bow, not {self.objective!r}")
        if self.hub_strategy not in ("end", "every_save"):
            raise InputError("hub_strategy must be end or every_save: full checkpoints contain local paths")
        for name in _NON_NEGATIVE_FIELDS:
            value = getattr(self, name)
            if value is not None and value < 0:
                raise InputError(f"{name} cannot be negative, but is {value}")
