"""Selection of the final weights: the best checkpoint on dev, or the average of the last checkpoints."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle
from transformers import PreTrainedModel, TrainerState

from .callbacks.checkpointing import get_checkpoint_step
from .callbacks.phase_schedule import PhaseScheduleCallback

logger = logging.getLogger(__name__)

type Scores = dict[str, float]


def get_logged_scores(state: TrainerState, prefix: str, step: int) -> Scores:
    """Return the scores of the last evaluation at `step` whose metric key prefix is `prefix`, without the prefix."""
    entries = [entry for entry in state.log_history if entry["step"] == step and f"{prefix}_runtime" in entry]
    if not entries:
        return {}
    return {
        name.removeprefix(f"{prefix}_"): value for name, value in entries[-1].items() if name.startswith(f"{prefix}_")
    }


def ignore_missing_tied_weights(model: PreTrainedModel) -> RemovableHandle:
    """Stop reporting tied weights, which are saved once, as missing keys until the returned handle is removed."""
    tied_names = set(model.all_tied_weights_keys)

    def filter_missing_keys(_: nn.Module, incompatible_keys: Any) -> None:
        incompatible_keys.missing_keys[:] = [name for name in incompatible_keys.missing_keys if name not in tied_names]

    return model.register_load_state_dict_post_hook(filter_missing_keys)


def _list_weight_files(checkpoint: Path) -> list[Path]:
    """Return the full model's weight files. There are none for adapters, or for weights saved in per-rank shards."""
    return sorted(checkpoint.glob("model*.safetensors"))


def average_weights(checkpoints: Sequence[Path]) -> dict[str, Tensor]:
    """Return the mean of the state dicts of `checkpoints`, in fp32."""
    sums: dict[str, Tensor] = {}
    for checkpoint in checkpoints:
        for path in _list_weight_files(checkpoint):
            for name, weight in load_file(path).items():
                sums[name] = sums[name] + weight if name in sums else weight.float()
    return {name: weight / len(checkpoints) for name, weight in sums.items()}


def load_best_weights(
    model: PreTrainedModel,
    state: TrainerState,
    phase_schedule: PhaseScheduleCallback,
    checkpoints: Sequence[Path],
    checkpoints_to_average: Sequence[Path],
    evaluate: Callable[..., Scores],
) -> Scores:
    """Load the best weights into `model` and return their dev scores. If none can be loaded, `model` is unchanged."""
    best_step = phase_schedule.find_best_step(state)
    best_checkpoint = next((path for path in checkpoints if get_checkpoint_step(path) == best_step), None)
    if best_step is None or best_checkpoint is None:
        return get_logged_scores(state, "eval", state.global_step)
    has_full_weights = bool(_list_weight_files(best_checkpoint))
    if not has_full_weights and not (best_checkpoint / "adapter_config.json").exists():
        return get_logged_scores(state, "eval", state.global_step)

    if has_full_weights and len(checkpoints_to_average) > 1:
        model.load_state_dict(average_weights(checkpoints_to_average), strict=False)
        average_score = phase_schedule.get_dev_score(evaluate(metric_key_prefix="average"), "average")
        if average_score is not None and average_score > dict(phase_schedule.list_dev_scores(state))[best_step]:
            logger.info(f"Keeping the average of the last {len(checkpoints_to_average)} checkpoints, the best on dev")
            return get_logged_scores(state, "average", state.global_step)
    logger.info(f"Keeping the weights of step {best_step}, the best on dev")
    if has_full_weights:
        model.load_state_dict(average_weights([best_checkpoint]), strict=False)
    else:
        model.load_adapter(str(best_checkpoint), model.active_adapters[0], is_trainable=True)
    return get_logged_scores(state, "eval", best_step)
