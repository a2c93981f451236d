"""The inputs of the post-editor's decoder other than token ids: cross-attention keys, positions and the KV cache."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from transformers import DynamicCache, EncoderDecoderCache

from .attention import AttentionModifiers, KeyValuePair
from .copy_alignment_prior import stack_recent_token_ids


class CrossAttentionInputs(NamedTuple):
    """The encoder's output, projected for the decoder and CopyNet. The beams of a segment share its one row."""

    layer_key_values: list[KeyValuePair]  # one for each decoder layer
    attention_modifiers: AttentionModifiers
    mt_key_values: KeyValuePair | None  # for CopyNet
    mt_attention_modifiers: AttentionModifiers
    mt_ids: Tensor  # [segments, mt length]
    mt_positions: Tensor  # [segments, input length], as in EncoderState


class DecoderContext(NamedTuple):
    """How the `[batch, steps]` inputs of a decoder pass relate to each other and to those of previous passes."""

    positions: Tensor  # [batch or 1, steps]
    distances: Tensor  # [batch or 1, steps, keys]: query position minus key position; negative for a masked key
    recent_token_ids: Tensor | None  # [batch, steps, CONTEXT_LENGTH], for the alignment prior
    update_cache: Callable[[int, KeyValuePair], KeyValuePair] | None  # as in Stack.forward


def create_cache() -> EncoderDecoderCache:
    """Return an empty cache of the only type that the post-editor supports."""
    return EncoderDecoderCache(DynamicCache(), DynamicCache())


def _update_key_value_cache(cache: EncoderDecoderCache, layer_index: int, key_values: KeyValuePair) -> KeyValuePair:
    """Append `key_values` to a layer's self-attention cache, and return all of its keys and values."""
    return KeyValuePair(*cache.self_attention_cache.update(*key_values, layer_index))


def _update_token_id_cache(cache: EncoderDecoderCache, token_ids: Tensor) -> Tensor:
    """Append `[batch, steps]` `token_ids` to the cached decoder inputs, and return all of them.

    They are stored as keys in the cross-attention cache, which is otherwise unused and which beam search reorders.
    """
    token_id_cache = cache.cross_attention_cache
    # Assisted generation crops rejected tokens from the self-attention cache only.
    if rejected_count := token_id_cache.get_seq_length() - cache.get_seq_length():
        token_id_cache.crop(-rejected_count)
    ids_as_keys = token_ids[:, None, :, None]  # [batch, 1, steps, 1]
    all_ids, _ = token_id_cache.update(ids_as_keys, ids_as_keys, 0)
    return all_ids[:, 0, :, 0]


def create_causal_context(
    decoder_input_ids: Tensor, decoder_start_token_id: int, use_alignment_prior: bool, cache: EncoderDecoderCache | None
) -> DecoderContext:
    """Return the context of ordinary left-to-right decoding: each row is one sequence that continues `cache`."""
    cached_length = 0 if cache is None else cache.get_seq_length()
    key_positions = torch.arange(cached_length + decoder_input_ids.shape[1], device=decoder_input_ids.device)
    positions = key_positions[None, cached_length:]
    recent_token_ids = None
    if use_alignment_prior:
        all_ids = decoder_input_ids if cache is None else _update_token_id_cache(cache, decoder_input_ids)
        recent_token_ids = stack_recent_token_ids(all_ids, decoder_start_token_id)[:, cached_length:]
    update_cache = None if cache is None else partial(_update_key_value_cache, cache)
    return DecoderContext(positions, positions[..., None] - key_positions, recent_token_ids, update_cache)
