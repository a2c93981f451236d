"""Runs a translator with Transformers' `generate()`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import sdpa_kernel
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ...data.tokenizer_adapters import TokenizerAdapter, TransformersTokenizerAdapter
from ...models.packing import pad_rows
from ...pretrained.language_codes import get_marian_languages
from ..protocols import TranslatorInfo, get_max_translation_length
from .teacher_forcing import SDPA_BACKENDS, score_pairs
from .token_pairs import TokenIdPair


def get_translator_info(model: PreTrainedModel) -> TranslatorInfo:
    config = model.config
    return TranslatorInfo(
        max_length=getattr(config, "max_segment_tokens", None) or getattr(config, "max_position_embeddings", 1024),
        eos_token_id=config.eos_token_id,
        num_beams=model.generation_config.num_beams or 1,
        source_lang=getattr(config, "source_lang", None),
        target_lang=getattr(config, "target_lang", None),
        known_characters=getattr(config, "known_characters", None),
        source_prefix=getattr(config, "source_prefix", ""),
    )


def truncate_at_eos(generated_ids: Tensor, eos_token_id: int) -> list[list[int]]:
    """Return the rows of `generate()`'s output without the start token and without anything after the EOS token."""
    rows = generated_ids[:, 1:].tolist()
    return [row[: row.index(eos_token_id) + 1] if eos_token_id in row else row for row in rows]


@torch.inference_mode()
def generate_translations(
    model: PreTrainedModel,
    input_ids: Tensor,
    attention_mask: Tensor,
    num_beams: int,
    max_length: int,
    **generate_kwargs: Any,
) -> list[list[int]]:
    """Return the token ids of each translation. One without an EOS token reached its maximum length."""
    with sdpa_kernel(SDPA_BACKENDS):
        generated_ids = model.generate(
            input_ids=input_ids,
            attention_mask=attention_mask,
            num_beams=num_beams,
            max_length=get_max_translation_length(input_ids.shape[1], max_length),
            max_new_tokens=None,
            forced_eos_token_id=None,
            use_cache=True,
            **generate_kwargs,
        )
    return truncate_at_eos(generated_ids, model.config.eos_token_id)


class GenerateEngine:
    """A `TranslationEngine` for a model in memory. `generate_kwargs` are passed to `generate()`."""

    worker_count = 1

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, **generate_kwargs: Any) -> None:
        self.model = model.eval()
        self.transformers_tokenizer = tokenizer
        self.tokenizer: TokenizerAdapter = TransformersTokenizerAdapter(tokenizer)
        info = get_translator_info(model)
        source_lang, target_lang = get_marian_languages(tokenizer)
        self.info = replace(
            info, source_lang=info.source_lang or source_lang, target_lang=info.target_lang or target_lang
        )
        self.device = model.device.type
        self.generate_kwargs = generate_kwargs

    def translate_batch(
        self, input_ids: list[list[int]], num_beams: int, max_new_tokens: int | None
    ) -> list[list[list[int]]]:
        padded_ids = pad_rows(input_ids, self.model.config.pad_token_id, self.model.device)
        attention_mask = pad_rows([[1] * len(row) for row in input_ids], 0, self.model.device)
        max_length = min(self.info.max_length, (max_new_tokens or self.info.max_length) + 1)
        generate_kwargs = self.generate_kwargs | {"num_return_sequences": num_beams}
        hypotheses = generate_translations(
            self.model, padded_ids, attention_mask, num_beams, max_length, **generate_kwargs
        )
        return [hypotheses[start : start + num_beams] for start in range(0, len(hypotheses), num_beams)]

    def score_batch(self, pairs: Sequence[TokenIdPair]) -> list[list[float]]:
        return score_pairs(self.model, self.transformers_tokenizer, pairs)
