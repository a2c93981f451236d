"""The distillation loss: the teacher's token distributions (Kim and Rush 2016) and its final hidden states."""

import torch
from torch import Tensor
from torch.nn import functional

from ...models import CopyAPEForConditionalGeneration
from ...models.modeling_copy_ape import TeacherForcingPass

TOP_TOKEN_COUNT = 16
REFERENCE_WEIGHT = 0.5  # of the post-edit's token in the target distribution; the rest is the teacher's
HIDDEN_STATE_WEIGHT = 1.0


def _compute_cosine_distances(student_states: Tensor, teacher_states: Tensor) -> Tensor:
    return 1 - functional.cosine_similarity(student_states.float(), teacher_states.float(), -1)


def compute_distillation_loss(
    student: CopyAPEForConditionalGeneration,
    teacher: CopyAPEForConditionalGeneration,
    input_ids: Tensor,
    student_pass: TeacherForcingPass,
) -> Tensor:
    """Return the loss that replaces `L_ape`, summed over the batch."""
    encoder_state, labels, packing, hidden_states, copy_output = student_pass
    with torch.no_grad():
        teacher_state = teacher.encoder(input_ids, encoder_state.packing.mask, static=packing.static).encoder_state
        teacher_pass = teacher.force_labels(teacher_state, labels, packing)
        teacher_log_probs = teacher.compute_log_probs(teacher_pass.hidden_states, teacher_pass.copy_output)
        top_log_probs, top_ids = teacher_log_probs.topk(min(TOP_TOKEN_COUNT, teacher.config.vocab_size))

    # The teacher's top tokens and then the reference token: [tokens, TOP_TOKEN_COUNT + 1].
    target_ids = torch.cat([top_ids, packing.pack(labels).clamp_min(0)[:, None]], 1)
    target_probs = functional.pad((1 - REFERENCE_WEIGHT) * top_log_probs.softmax(-1), (0, 1), value=REFERENCE_WEIGHT)
    log_probs = student.lm_head(hidden_states).log_softmax(-1, dtype=torch.float32).gather(1, target_ids)
    if copy_output is not None:
        log_probs = copy_output.compute_token_log_probs(log_probs, target_ids)
    cross_entropy = -packing.sum_tokens((target_probs * log_probs).sum(1))

    encoder_distances = _compute_cosine_distances(encoder_state.hidden_states, teacher_state.hidden_states)
    decoder_distances = _compute_cosine_distances(hidden_states, teacher_pass.hidden_states)
    distance = encoder_state.packing.sum_tokens(encoder_distances) + packing.sum_tokens(decoder_distances)
    return cross_entropy + HIDDEN_STATE_WEIGHT * distance
