"""Callbacks that report on a run: progress lines, loss terms, and uploads to the Hub."""

import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from tqdm import tqdm
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ...errors import InputError
from ..acceleration.fsdp import get_local_shard

_METRIC_LABELS = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER"}
_EVALUATION_LABELS = {
    "eval": "dev",
    "start": "dev before training",
    "average": "dev with averaged weights",
    "interpolated": "dev with interpolated weights",
}
_SPEED_METRICS = ("runtime", "samples_per_second", "steps_per_second", "model_preparation_time")


def format_duration(seconds: float) -> str:
    """Return `seconds` as, for example, `42 s`, `5 min` or `1 h 5 min`."""
    if seconds < 100:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def format_metric_name(name: str) -> str:
    """Return the display name of a metric key."""
    return _METRIC_LABELS.get(name, name.replace("_", " "))


def _format_metrics(metrics: dict[str, float], precision: int = 2) -> str:
    items = []
    for name, value in metrics.items():
        formatted_value = f"{value:.{precision}f}" if isinstance(value, float) else value
        items.append(f"{format_metric_name(name)} {formatted_value}")
    return ", ".join(items)


def _format_evaluation_line(logs: dict[str, float], prefix: str, step: int) -> str:
    metrics = {name.removeprefix(f"{prefix}_"): value for name, value in logs.items() if name.startswith(prefix)}
    scores = {name: value for name, value in metrics.items() if name not in _SPEED_METRICS}
    if "loss" in scores:  # printed last
        scores["loss"] = scores.pop("loss")
    label = _EVALUATION_LABELS.get(prefix, prefix)
    return f"Step {step:,}, {label}: {_format_metrics(scores)} ({format_duration(metrics['runtime'])})"


class ProgressLoggingCallback(TrainerCallback):
    """Writes each log entry as one line to standard error, and draws a progress bar only on a terminal."""

    def __init__(self) -> None:
        self.progress_bar: tqdm | None = None
        self.start_time = time.monotonic()
        self.start_step = 0

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        self.start_time = time.monotonic()
        self.start_step = state.global_step
        if state.is_world_process_zero and sys.stderr.isatty() and not args.disable_tqdm:
            self.progress_bar = tqdm(total=state.max_steps, initial=state.global_step, unit="step", leave=False)

    def on_step_end(self, args: object, state: TrainerState, control: TrainerControl, **_: object) -> None:
        if self.progress_bar is not None:
            self.progress_bar.update()

    def close(self) -> None:
        """Remove the progress bar."""
        if self.progress_bar is not None:
            self.progress_bar.close()
        self.progress_bar = None

    def _format_training_line(self, logs: dict[str, float], state: TrainerState) -> str:
        line = f"Step {state.global_step:,} of {state.max_steps:,}, epoch {state.epoch or 0:.1f}"
        line += f": loss {logs['loss']:.3f}"
        loss_terms = {name.removesuffix("_loss"): value for name, value in logs.items() if name.endswith("_loss")}
        if len(loss_terms) > 1:
            line += f" ({_format_metrics(loss_terms, precision=3)})"
        seconds_per_step = (time.monotonic() - self.start_time) / max(1, state.global_step - self.start_step)
        return f"{line}, {format_duration(seconds_per_step * (state.max_steps - state.global_step))} left"

    def on_log(
        self, args: object, state: TrainerState, control: TrainerControl, logs: dict[str, float], **_: object
    ) -> None:
        if not state.is_world_process_zero or "train_runtime" in logs:
            return
        if "loss" in logs:
            line = self._format_training_line(logs, state)
        elif prefixes := [name.removesuffix("_runtime") for name in logs if name.endswith("_runtime")]:
            line = _format_evaluation_line(logs, prefixes[0], state.global_step)
        else:
            line = f"Step {state.global_step:,}: {_format_metrics(logs)}"
        tqdm.write(line, file=sys.stderr)


class LossMonitorCallback(TrainerCallback):
    """Averages each loss term between two log entries, and stops training before non-finite weights are saved.

    Args:
        reduce: Reduces a tensor across processes, by `"sum"` or `"mean"`.
    """

    def __init__(self, reduce: Callable[[Tensor, str], Tensor]) -> None:
        self.reduce = reduce
        self._reset_sums()

    def _reset_sums(self) -> None:
        self.term_sums: dict[str, Tensor] = {}
        self.step_count = 0

    def add_terms(self, loss_terms: dict[str, Tensor]) -> None:
        """Accumulate the loss terms of one batch."""
        for name, term in loss_terms.items():
            self.term_sums[name] = self.term_sums.get(name, 0.0) + term.mean()

    def pop_means(self) -> dict[str, float]:
        """Return the mean per step of each term since the previous call."""
        means = {
            f"{name}_loss": self.reduce(total, "mean").item() / self.step_count
            for name, total in self.term_sums.items()
        }
        self._reset_sums()
        return means

    def on_train_begin(self, args: object, state: TrainerState, control: TrainerControl, **_: object) -> None:
        self._reset_sums()

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, model: nn.Module, **_: object
    ) -> None:
        self.step_count += 1
        self._check_finite(args, state, control, model)

    def on_epoch_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, model: nn.Module, **_: object
    ) -> None:
        self._check_finite(args, state, control, model)

    @torch.no_grad()
    def _check_finite(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, model: nn.Module
    ) -> None:
        """Check the loss and, before they are used, the weights, which reveal a non-finite gradient."""
        uses_weights = control.should_save or control.should_evaluate or control.should_training_stop
        if not (args.use_cpu or control.should_log or uses_weights):  # on a GPU, each check is a synchronization
            return
        tensors = list(self.term_sums.values())
        if uses_weights:
            tensors += map(get_local_shard, model.parameters())
        sums = [tensor.sum(dtype=torch.float32).to(args.device) for tensor in tensors]
        if sums and not self.reduce(torch.stack(sums).sum(), "sum").isfinite():
            raise InputError(
                f"the loss is no longer finite at step {state.global_step}; previous checkpoints in "
                f"{args.output_dir} are intact. Lower learning_rate"
            )


class HubUploadCallback(TrainerCallback):
    """Calls `push_to_hub(commit_message)` after every checkpoint."""

    def __init__(self, push_to_hub: Callable[[str], object]) -> None:
        self.push_to_hub = push_to_hub

    def on_save(self, args: object, state: TrainerState, control: TrainerControl, **_: object) -> None:
        self.push_to_hub(f"Training in progress, step {state.global_step}")
