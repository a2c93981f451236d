"""The losses of Feng et al. (2020), each summed over tokens. All tensors are packed.

In the formulas, `p` is the translator's distribution, `p_e` the evaluator's, `y*` the reference, and `ŷ` the
translator's argmax.
"""

import torch
from torch import Tensor

from .output_layer import Distribution
from .packing import Packing


def compute_translation_loss(
    translator_distribution: Distribution, reference_ids: Tensor, packing: Packing, label_smoothing: float
) -> Tensor:
    """Return `L_t = -sum log p(y*_i)`, equation 11."""
    return -packing.sum_tokens(translator_distribution.compute_log_probs(reference_ids, label_smoothing))


def compute_evaluation_loss(
    evaluator_distribution: Distribution, reference_ids: Tensor, packing: Packing, label_smoothing: float
) -> Tensor:
    """Return `L_e = -sum log p_e(y*_i)`, equation 12."""
    return -packing.sum_tokens(evaluator_distribution.compute_log_probs(reference_ids, label_smoothing))


def compute_rewards(evaluator_distribution: Distribution, token_ids: Tensor) -> Tensor:
    """Return `stopgrad(p_e(token_ids))`. With a gradient, the evaluator would lower `L_c` by lowering every reward."""
    return evaluator_distribution.compute_log_probs(token_ids).detach().exp()


def compute_reward_loss(
    translator_distribution: Distribution, predicted_ids: Tensor, rewards: Tensor, packing: Packing
) -> Tensor:
    """Return `L_c = -sum stopgrad(p_e(ŷ_i)) log p(ŷ_i)`: equation 13, with the sign that the paper's text implies."""
    return -packing.sum_tokens(rewards * translator_distribution.compute_log_probs(predicted_ids))


@torch.no_grad()
def select_confident_positions(
    evaluator_distribution: Distribution, translator_distribution: Distribution, reference_ids: Tensor
) -> Tensor:
    """Return the mask of positions with `p_e(y*_i) > p(y*_i)`. Elsewhere, guidance would lower `p(y*_i)`."""
    evaluator_log_probs = evaluator_distribution.compute_log_probs(reference_ids)
    return evaluator_log_probs > translator_distribution.compute_log_probs(reference_ids)


def compute_kl_loss(
    translator_distribution: Distribution, evaluator_distribution: Distribution, position_mask: Tensor, packing: Packing
) -> Tensor:
    """Return `L_KL = sum KL(stopgrad(p_e) || p)` over `position_mask`, which in the paper is `ŷ_i != y*_i`."""
    selection = Packing((packing.token_mask.bool() & position_mask)[None], packing.static)
    divergences = translator_distribution.output_layer.compute_kl_divergence(
        selection.pack(translator_distribution.hidden_states[None]),
        evaluator_distribution.output_layer,
        selection.pack(evaluator_distribution.hidden_states[None]),
    )
    return selection.sum_tokens(divergences)
