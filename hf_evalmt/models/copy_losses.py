"""The post-editor's losses. Equation numbers are those of Huang et al. (2019)."""

import torch
from torch import Tensor
from torch.nn import functional

from .copy_head import CopyAttentionOutput
from .copy_labels import compute_copy_labels
from .output_layer import OutputLayer
from .packing import IGNORE_INDEX, Packing


def _select_rows(token_ids: Tensor, mask: Tensor) -> list[list[int]]:
    """Return, for each row of `token_ids`, the ids at which `mask` is true."""
    return [row.tolist() for row in token_ids.cpu()[mask.cpu()].split(mask.sum(1).tolist())]


def compute_copy_targets(token_ids: Tensor, mt_mask: Tensor, labels: Tensor) -> Tensor:
    """Return the copy labels `l_k` of the `token_ids` in `mt_mask`, given the post-edits in `labels`.

    The result has the shape of `token_ids`. Each row is left-aligned and padded with `IGNORE_INDEX`.
    """
    mt_rows = _select_rows(token_ids, mt_mask)
    pe_rows = _select_rows(labels, labels != IGNORE_INDEX)
    copy_labels = [label for mt, pe in zip(mt_rows, pe_rows, strict=True) for label in compute_copy_labels(mt, pe)]
    left_aligned_mask = torch.arange(token_ids.shape[1], device=token_ids.device) < mt_mask.sum(1, keepdim=True)
    copy_targets = torch.full_like(token_ids, IGNORE_INDEX)
    return copy_targets.masked_scatter(left_aligned_mask, torch.tensor(copy_labels, device=token_ids.device))


def compute_post_editing_loss(
    output_layer: OutputLayer,
    hidden_states: Tensor,
    target_ids: Tensor,
    target_packing: Packing,
    copy_output: CopyAttentionOutput | None,
    mt_ids: Tensor,
    label_smoothing: float,
) -> Tensor:
    """Return `L_ape = -sum log P(y_j)`, equation 19, with label smoothing. `mt_ids` is `[batch, mt length]`."""
    if copy_output is None:
        distribution, _ = output_layer.compute_fused_distribution(hidden_states, target_packing.token_mask)
        return -target_packing.sum_tokens(distribution.compute_log_probs(target_ids, label_smoothing))
    distribution = output_layer.compute_distribution(hidden_states)
    log_partition = distribution.log_partition[:, None]
    generation_log_probs = distribution.compute_log_probs(target_ids)[:, None]
    loss = -target_packing.sum_tokens(copy_output.compute_token_log_probs(generation_log_probs, target_ids[:, None]))
    if not label_smoothing:
        return loss

    # Smoothing needs the mean of log P over the vocabulary. That is the mean of log((1 - gate) P_gen), plus one
    # correction for each distinct token of the mt.
    log_generation_gate = functional.logsigmoid(-copy_output.gate_logit)  # [tokens, 1]
    mt_output_embeddings = functional.embedding(mt_ids, output_layer.weight)  # [batch, mt length, hidden_size]
    mt_logits = target_packing.pack(target_packing.unpack(hidden_states) @ mt_output_embeddings.mT)
    mt_generation_log_probs = mt_logits - log_partition  # [tokens, mt length]
    if output_layer.bias is not None:
        mt_biases = output_layer.bias.index_select(0, copy_output.mt_ids.flatten()).view_as(mt_logits)
        mt_generation_log_probs = mt_generation_log_probs + mt_biases
    occurrence_counts = (mt_ids[:, :, None] == mt_ids[:, None]).sum(-1)[target_packing.row_indices]
    mt_log_probs = copy_output.compute_token_log_probs(mt_generation_log_probs, copy_output.mt_ids)
    corrections = (mt_log_probs - mt_generation_log_probs - log_generation_gate) / occurrence_counts
    mean_correction = corrections.sum(1) / len(output_layer.weight)
    mean_logits = output_layer.compute_mean_logits(hidden_states)
    mean_log_probs = mean_logits + (log_generation_gate - log_partition).squeeze(1) + mean_correction
    return (1 - label_smoothing) * loss - label_smoothing * target_packing.sum_tokens(mean_log_probs)


def compute_copy_loss(
    copy_output: CopyAttentionOutput, target_packing: Packing, mt_packing: Packing, copy_targets: Tensor
) -> Tensor:
    """Return `L_copy = sum (l_k - c_k)^2` with the coverage `c_k = sum_j gate_j a_jk`, equations 20 and 21."""
    gated_weights = copy_output.gate_logit.sigmoid() * target_packing.token_mask[:, None] * copy_output.weights
    coverage = mt_packing.pack(target_packing.unpack(gated_weights).sum(1))  # [mt tokens]
    return ((copy_targets - coverage).square() * (copy_targets != IGNORE_INDEX)).sum()


def compute_prediction_loss(score_logits: Tensor, copy_targets: Tensor) -> Tensor:
    """Return `L_pred`, the binary cross-entropy of the copy scores summed over `mt` tokens, equation 22."""
    weights = (copy_targets != IGNORE_INDEX).float()
    return functional.binary_cross_entropy_with_logits(score_logits, copy_targets * weights, weights, reduction="sum")


def compute_joint_loss(loss_terms: dict[str, Tensor], predictor_weight: float, copy_weight: float) -> Tensor:
    """Return `(1 - alpha) (L_ape + lambda L_copy) + alpha L_pred`, equation 18. Without a Predictor, alpha is 0."""
    loss = loss_terms["post_editing"] + copy_weight * loss_terms.get("copy", 0.0)
    if "prediction" not in loss_terms:
        return loss
    return (1 - predictor_weight) * loss + predictor_weight * loss_terms["prediction"]
