"""The two training phases and early stopping. Both derive from the log history, so they survive resumption."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from transformers import TrainerCallback, TrainerControl, TrainerState

from ..arguments import EvalMTTrainingArguments


class PhaseSchedule(NamedTuple):
    switch_step: float  # the last step of the first phase; infinite if there is no second phase
    should_stop: bool


def compute_phase_schedule(
    scores: Iterable[tuple[int, float]], switch_step: float, early_stopping_patience: int
) -> PhaseSchedule:
    """Apply early stopping to `scores`, which are (step, higher-is-better score) pairs.

    `early_stopping_patience` evaluations without improvement end the current phase.
    """
    best_score = -math.inf
    stale_count = 0
    is_second_phase = False
    for step, score in scores:
        if step > switch_step and not is_second_phase:
            is_second_phase = True
            stale_count = 0
        if score > best_score:
            best_score = score
            stale_count = 0
        else:
            stale_count += 1
        if early_stopping_patience and stale_count >= early_stopping_patience:
            if is_second_phase or switch_step == math.inf:
                return PhaseSchedule(switch_step, should_stop=True)
            switch_step = step
    return PhaseSchedule(switch_step, should_stop=False)


class PhaseScheduleCallback(TrainerCallback):
    """Tracks the phase of each optimizer step, and stops training early.

    Args:
        args: The training arguments.
        requires_second_phase: Whether checkpoints of the first phase are ineligible as the final weights.
    """

    def __init__(self, args: EvalMTTrainingArguments, requires_second_phase: bool) -> None:
        self.args = args
        self.requires_second_phase = requires_second_phase
        self.start_step = 0
        self.is_first_phase = False  # of the step that is running or has just ended

    def get_dev_score(self, metrics: dict[str, float], prefix: str = "eval") -> float | None:
        """Return the value of `metric_for_best_model` in `metrics`, negated if lower is better."""
        score = metrics.get(f"{prefix}_{self.args.metric_for_best_model.removeprefix('eval_')}")
        if score is None:
            return None
        return score if self.args.greater_is_better else -score

    def list_dev_scores(self, state: TrainerState) -> list[tuple[int, float]]:
        """Return the step and the higher-is-better score of each evaluation so far."""
        return [
            (entry["step"], score) for entry in state.log_history if (score := self.get_dev_score(entry)) is not None
        ]

    def _compute_schedule(self, state: TrainerState) -> PhaseSchedule:
        fraction = self.args.phase_switch or 0
        switch_step = math.inf if fraction == 1 else fraction * state.max_steps
        return compute_phase_schedule(self.list_dev_scores(state), switch_step, self.args.early_stopping_patience)

    def get_first_eligible_step(self, state: TrainerState) -> float:
        """Return the first step whose checkpoint may become the final weights."""
        return self._compute_schedule(state).switch_step + 1 if self.requires_second_phase else 0

    def find_best_step(self, state: TrainerState) -> int | None:
        """Return the eligible step with the best dev score; the latest one in a tie."""
        first_step = self.get_first_eligible_step(state)
        scores = {step: score for step, score in self.list_dev_scores(state) if step >= first_step}
        return max(scores, key=lambda step: (scores[step], step), default=None)

    def on_train_begin(self, args: object, state: TrainerState, control: TrainerControl, **_: object) -> None:
        self.start_step = state.global_step
        # `Trainer` would run one more step when it resumes from the final checkpoint.
        if state.global_step >= state.max_steps or self._compute_schedule(state).should_stop:
            control.should_training_stop = True

    def on_step_begin(self, args: object, state: TrainerState, control: TrainerControl, **_: object) -> None:
        self.is_first_phase = state.global_step < self._compute_schedule(state).switch_step

    def on_evaluate(self, args: object, state: TrainerState, control: TrainerControl, **_: object) -> None:
        if self._compute_schedule(state).should_stop:
            control.should_training_stop = True

    def on_epoch_end(self, args: object, state: TrainerState, control: TrainerControl, **_: object) -> None:
        if state.global_step in dict(self.list_dev_scores(state)):
            control.should_evaluate = False
        if state.global_step <= self.start_step:
            control.should_save = False
