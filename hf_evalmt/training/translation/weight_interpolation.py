"""Interpolation between a translator's initial and fine-tuned weights (Wortsman et al. 2022).

On a small corpus, a fraction of the update gives nearly all of the gain, and the rest overwrites what the backbone
knew about other text. The fraction is chosen after training, so training steps and checkpoints are unaffected.
"""

import logging
from collections.abc import Callable

import torch
from torch import Tensor, nn

from ..checkpoint_selection import Scores

logger = logging.getLogger(__name__)

_BISECTION_STEP_COUNT = 3  # each is one evaluation; the fraction is a multiple of 1/8


def _clone_trainable_weights(module: nn.Module) -> dict[str, Tensor]:
    return {
        name: weight.detach().to("cpu", copy=True) for name, weight in module.named_parameters() if weight.requires_grad
    }


class WeightInterpolator:
    """Stores the initial weights of `module`, and after training keeps the smallest sufficient part of the update.

    Args:
        module: The pretrained module, before training and before a checkpoint is loaded into it.
        tolerance: The fraction of the gain in the dev score that may be lost. The dev loss may not rise.
    """

    def __init__(self, module: nn.Module, tolerance: float) -> None:
        self.initial_weights = _clone_trainable_weights(module)
        self.tolerance = tolerance

    def shrink_update(
        self,
        module: nn.Module,
        initial_scores: Scores,
        trained_scores: Scores,
        evaluate_model: Callable[[], Scores],
        get_dev_score: Callable[[Scores], float],
    ) -> Scores:
        """Move the weights of the trained `module` toward the initial ones, and return their dev scores.

        Args:
            module: The trained module. It is unchanged if training did not improve the dev score.
            initial_scores: The dev scores of the initial weights. If empty, they are computed.
            trained_scores: The dev scores of the current weights.
            evaluate_model: Returns the dev scores, including `loss`, of the weights that are in `module`.
            get_dev_score: Returns the one score that selects the weights; higher is better.
        """
        trained_weights = _clone_trainable_weights(module)

        @torch.no_grad()
        def load_fraction(fraction: float) -> None:
            for name in trained_weights.keys() & self.initial_weights.keys():
                module.get_parameter(name).copy_(self.initial_weights[name].lerp(trained_weights[name], fraction))

        def evaluate_fraction(fraction: float) -> Scores:
            load_fraction(fraction)
            return evaluate_model()

        selected_scores = trained_scores
        trained_score = get_dev_score(selected_scores)
        trained_loss = selected_scores["loss"]
        gain = trained_score - get_dev_score(initial_scores or evaluate_fraction(0.0))
        rejected_fraction, selected_fraction = 0.0, 1.0
        for _ in range(_BISECTION_STEP_COUNT if gain > 0 else 0):
            fraction = (rejected_fraction + selected_fraction) / 2
            scores = evaluate_fraction(fraction)
            # On a small dev set, a generation metric alone is too noisy to reveal an underfitted model.
            if scores["loss"] <= trained_loss and get_dev_score(scores) >= trained_score - self.tolerance * gain:
                selected_fraction, selected_scores = fraction, scores
            else:
                rejected_fraction = fraction
        load_fraction(selected_fraction)
        if selected_fraction < 1:
            logger.info(
                f"Keeping {selected_fraction:.1%} of the weight update, which forgets less and has at least "
                f"{1 - self.tolerance:.0%} of the dev gain; interpolation_tolerance 0 keeps all of it"
            )
        return selected_scores
