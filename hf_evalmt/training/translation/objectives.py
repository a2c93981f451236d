"""The two baselines of Feng et al. (2020). Each is an auxiliary loss of a translator, summed over the batch."""

import torch
from sacrebleu.metrics import BLEU
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedTokenizerBase

from ...engines.translation.generate_engine import generate_translations
from ...models.modeling_evalmt import EvalMTForConditionalGeneration, TeacherForcingOutput
from ...models.packing import IGNORE_INDEX, pad_rows

_INITIAL_BAG_OF_WORDS_FACTOR = 0.1


def compute_bag_of_words_loss(
    model: EvalMTForConditionalGeneration, weight: float, progress: Tensor | float, outputs: TeacherForcingOutput
) -> Tensor:
    """Return `-log sigmoid` of each reference token's logit summed over its sentence (Ma et al. 2018).

    The loss's weight grows linearly to `weight` as `progress` runs from 0 to 1.
    """
    packing = outputs.target_packing
    sentence_lengths = packing.mask.sum(1)[packing.row_indices].clamp_min(1)  # [tokens]
    state_sums = packing.unpack(outputs.decoder_states * packing.token_mask[:, None]).sum(1)  # [batch, hidden]
    mean_states = state_sums.index_select(0, packing.row_indices) / sentence_lengths[:, None]  # [tokens, hidden]
    mean_logits = model.translator_output_layer.compute_token_logits(mean_states, outputs.target_ids)  # [tokens]
    schedule_factor = _INITIAL_BAG_OF_WORDS_FACTOR + (1 - _INITIAL_BAG_OF_WORDS_FACTOR) * progress
    return -weight * schedule_factor * packing.sum_tokens(functional.logsigmoid(sentence_lengths * mean_logits))


def compute_reinforce_loss(
    model: EvalMTForConditionalGeneration,
    tokenizer: PreTrainedTokenizerBase,
    input_ids: Tensor,
    weight: float,
    outputs: TeacherForcingOutput,
) -> Tensor:
    """Return the REINFORCE loss of one sample per source. The reward is sentence BLEU, the baseline its batch mean."""
    attention_mask = outputs.source_packing.mask.long()
    sampling_kwargs = {"do_sample": True, "top_k": 0, "top_p": 1.0, "temperature": 1.0}
    max_length = model.config.max_segment_tokens
    model.eval()
    sample_ids = generate_translations(model, input_ids, attention_mask, 1, max_length, **sampling_kwargs)
    model.train()
    reference_ids = outputs.target_ids.split(outputs.target_packing.mask.sum(1).tolist())
    samples = tokenizer.batch_decode(sample_ids, skip_special_tokens=True)
    references = tokenizer.batch_decode(reference_ids, skip_special_tokens=True)
    bleu = BLEU(smooth_method="add-k", effective_order=True)
    scores = [
        bleu.sentence_score(sample, [reference]).score / 100
        for sample, reference in zip(samples, references, strict=True)
    ]
    rewards = torch.tensor(scores, device=input_ids.device)  # [batch]

    sample_labels = pad_rows(sample_ids, IGNORE_INDEX, input_ids.device)
    sample_outputs = model.run_teacher_forcing(input_ids, attention_mask, sample_labels)
    advantages = (rewards - rewards.mean())[sample_outputs.target_packing.row_indices]  # [tokens]
    output_layer = model.translator_output_layer
    distribution, _ = output_layer.compute_fused_distribution(sample_outputs.decoder_states, advantages)
    return -weight * (advantages * distribution.compute_log_probs(sample_outputs.target_ids)).sum()
