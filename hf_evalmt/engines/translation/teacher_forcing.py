"""Scores given translations with teacher forcing, on torch."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import cross_entropy
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ...models.modeling_evalmt import EvalMTForConditionalGeneration, TeacherForcingOutput
from ...models.output_layer import OutputLayer
from ...models.packing import IGNORE_INDEX, pad_rows
from .token_pairs import TokenIdPair, TokenScores

# All attention kernels except cuDNN's. It is torch's first choice on recent GPUs, but it builds an execution plan for
# each new shape, and the shapes of text batches rarely repeat.
SDPA_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH, SDPBackend.OVERRIDEABLE]


def _pad_pairs(model: PreTrainedModel, pairs: Sequence[TokenIdPair]) -> tuple[Tensor, Tensor, Tensor]:
    """Return `input_ids`, `attention_mask` and `labels`."""
    input_ids = pad_rows([source_ids for source_ids, _ in pairs], IGNORE_INDEX, model.device)
    labels = pad_rows([target_ids for _, target_ids in pairs], IGNORE_INDEX, model.device)
    token_mask = input_ids != IGNORE_INDEX
    return input_ids.masked_fill(~token_mask, model.config.pad_token_id), token_mask.long(), labels


def teacher_force_pairs(model: EvalMTForConditionalGeneration, pairs: Sequence[TokenIdPair]) -> TeacherForcingOutput:
    """Pad `pairs`, whose targets have their special tokens, and run the translator on them."""
    with sdpa_kernel(SDPA_BACKENDS):
        return model.run_teacher_forcing(*_pad_pairs(model, pairs))


def _add_special_tokens(
    tokenizer: PreTrainedTokenizerBase, pairs: Sequence[TokenIdPair]
) -> tuple[list[TokenIdPair], list[slice]]:
    """Return `pairs` with the special tokens of a target, and the positions of each target's text and EOS."""
    special_ids = tokenizer(text_target="")["input_ids"]
    start = special_ids.index(tokenizer.eos_token_id)
    return (
        [(source_ids, special_ids[:start] + target_ids + special_ids[start:]) for source_ids, target_ids in pairs],
        [slice(start, start + len(target_ids) + 1) for _, target_ids in pairs],
    )


@torch.inference_mode()
def score_pairs(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, pairs: Sequence[TokenIdPair]
) -> list[list[float]]:
    """Implement `TranslationEngine.score_batch` for our translator or any Transformers encoder-decoder."""
    pairs, scored_slices = _add_special_tokens(tokenizer, pairs)
    input_ids, attention_mask, labels = _pad_pairs(model, pairs)
    translator = model.translator if isinstance(model, EvalMTForConditionalGeneration) else model
    with sdpa_kernel(SDPA_BACKENDS):
        logits = translator(input_ids=input_ids, attention_mask=attention_mask, labels=labels).logits
    return [
        (-cross_entropy(row_logits[scored].float(), row_labels[scored], reduction="none")).tolist()
        for row_logits, row_labels, scored in zip(logits, labels, scored_slices, strict=True)
    ]


@torch.inference_mode()
def score_pairs_with_evaluator(
    model: EvalMTForConditionalGeneration, tokenizer: PreTrainedTokenizerBase, pairs: Sequence[TokenIdPair]
) -> list[TokenScores]:
    """Like `score_pairs`, but return the evaluation module's log-probabilities too."""
    pairs, scored_slices = _add_special_tokens(tokenizer, pairs)
    outputs = teacher_force_pairs(model, pairs)
    target_lengths = [len(target_ids) for _, target_ids in pairs]

    def compute_log_probs(output_layer: OutputLayer, hidden_states: Tensor) -> list[list[float]]:
        logits = output_layer.compute_token_logits(hidden_states, outputs.target_ids)  # [target tokens]
        log_probs = logits - output_layer.compute_log_partition(hidden_states)
        rows = log_probs.split(target_lengths)
        return [row[scored].tolist() for row, scored in zip(rows, scored_slices, strict=True)]

    evaluator_states = model.compute_evaluator_states(outputs, outputs.target_ids)
    evaluator_log_probs = compute_log_probs(model.evaluator_output_layer, evaluator_states)
    translator_log_probs = compute_log_probs(model.translator_output_layer, outputs.decoder_states)
    return list(map(TokenScores, translator_log_probs, evaluator_log_probs))
