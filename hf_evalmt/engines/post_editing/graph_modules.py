"""The post-editor as two functions of tensors, which torch runs directly and which are exported as ONNX graphs.

They only arrange inputs and outputs: the network is defined in `models/`.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ...models import CopyAPEForConditionalGeneration
from ...models.attention import AttentionModifiers, KeyValuePair
from ...models.copy_decoder_cache import CrossAttentionInputs, DecoderContext
from ...models.copy_encoder import EncoderState
from ...models.copy_head import CopyAttentionOutput
from ...models.copy_input_layout import InputLayout
from ...models.layers import OutputCollector
from ...models.packing import MASK_VALUE, Packing, create_additive_mask
from ..protocols import PostEditorInfo
from .batch_decoder import DecoderConfig
from .shortlist import GenerationLogProbs, Shortlist, find_first_indices, score_full_vocabulary

TOP_K = 4  # tokens that a decoder pass returns for each query
_MAX_DOT_PRODUCT_LENGTH = 128  # ONNX Runtime splits a longer one, such as CopyNet's, depending on the padding

TensorDict = dict[str, Tensor]


def get_decoder_config(model: CopyAPEForConditionalGeneration) -> DecoderConfig:
    config = model.config
    return DecoderConfig(
        layer_count=config.decoder_layers,
        head_count=config.num_attention_heads,
        head_dim=config.head_dim,
        decoder_start_token_id=config.decoder_start_token_id,
        eos_token_id=config.eos_token_id,
    )


def get_post_editor_info(model: CopyAPEForConditionalGeneration) -> PostEditorInfo:
    config = model.config
    return PostEditorInfo(
        max_length=config.max_segment_tokens,
        eos_token_id=config.eos_token_id,
        num_beams=model.generation_config.num_beams or 1,
        source_lang=config.source_lang,
        target_lang=config.target_lang,
        known_characters=config.known_characters,
        conservativeness=getattr(model.generation_config, "conservativeness", None),
        tag_threshold=config.tag_threshold,
        has_predictor=config.use_predictor,
        supports_hints=config.hint_scale is not None,
        aligns_words=config.aligns_words,
        calibration=config.calibration,
        training_coverage=config.training_coverage,
    )


class _SingleRowPacking(Packing):
    """The packing of one `[1, length]` row without padding."""

    def __init__(self, token_ids: Tensor) -> None:
        self.mask = torch.ones_like(token_ids, dtype=torch.bool)
        self.static = True
        self.is_dense = True
        self.batch_size = 1
        self.sequence_length = token_ids.shape[1]

    def select_tokens(self, selection_mask: Tensor) -> Packing:
        return self

    def pack(self, padded: Tensor) -> Tensor:
        return padded.squeeze(0)

    def unpack(self, packed: Tensor) -> Tensor:
        return packed.unsqueeze(0)


class _QueryPacking(Packing):
    """A packing whose indices in both directions are graph inputs, so that `unpack` is a gather and not a scatter."""

    def __init__(self, flat_indices: Tensor, query_indices: Tensor) -> None:
        self.flat_indices = flat_indices
        self.query_indices = query_indices
        self.is_dense = False
        self.batch_size, self.sequence_length = query_indices.shape

    def unpack(self, packed: Tensor) -> Tensor:
        return nn.functional.embedding(self.query_indices, packed)


class _TransposedKeyValuePair(KeyValuePair):
    """Keys that every pass reads, and that are therefore stored as `[rows, heads, head_dim, length]`."""

    def compute_attention_logits(self, queries: Tensor) -> Tensor:
        head_dim = self.keys.shape[2]
        if head_dim <= _MAX_DOT_PRODUCT_LENGTH:
            return queries @ self.keys
        chunk_shape = -1, math.gcd(head_dim, _MAX_DOT_PRODUCT_LENGTH)
        # [rows, heads, chunks, queries, chunk] @ [rows, heads, chunks, chunk, length], summed over the chunks.
        return (queries.unflatten(3, chunk_shape).transpose(2, 3) @ self.keys.unflatten(2, chunk_shape)).sum(2)


@dataclass
class _CachedAndNewKeyValues:
    """Attends to the cache in place, because concatenating it with the new keys would copy it in every pass."""

    cached: KeyValuePair
    new: KeyValuePair

    @property
    def values(self) -> Tensor:
        return self.new.values

    def compute_attention_logits(self, queries: Tensor) -> Tensor:
        return torch.cat([pair.compute_attention_logits(queries) for pair in (self.cached, self.new)], -1)

    def compute_weighted_values(self, weights: Tensor) -> Tensor:
        cached_weights, new_weights = weights.split([self.cached.values.shape[2], self.new.values.shape[2]], -1)
        return self.cached.compute_weighted_values(cached_weights) + self.new.compute_weighted_values(new_weights)


def build_encoder_outputs(model: CopyAPEForConditionalGeneration, encoder_state: EncoderState) -> TensorDict:
    """Return all that the search needs from the encoder. Each tensor has a row for each segment, padded with zeros."""
    cross_inputs = model.project_encoder_state(encoder_state)
    outputs = {
        "token_mask": encoder_state.packing.mask,
        "scale_factors": cross_inputs.attention_modifiers.scale_factors,
        "mt_positions": cross_inputs.mt_positions,
        "mt_token_mask": encoder_state.mt_packing.mask,
        "mt_scale_factors": cross_inputs.mt_attention_modifiers.scale_factors,
        "mt_ids": cross_inputs.mt_ids,
        "mt_first_indices": find_first_indices(cross_inputs.mt_ids, cross_inputs.mt_ids),
        "copy_scores": encoder_state.compute_copy_scores(),
    }
    if model.config.hint_scale is not None:
        unit_states = encoder_state.packing.unpack(nn.functional.normalize(encoder_state.hidden_states.float(), dim=-1))
        outputs["similarity_matrix"] = unit_states @ unit_states.mT  # [rows, input length, input length]
    for suffix, pair in [*enumerate(cross_inputs.layer_key_values), ("mt", cross_inputs.mt_key_values)]:
        if pair is not None:
            outputs |= {f"keys_{suffix}": pair.keys.mT.contiguous(), f"values_{suffix}": pair.values}
    return {name: tensor for name, tensor in outputs.items() if tensor is not None}


class EncoderGraph(nn.Module):
    """Computes `build_encoder_outputs` for one segment.

    Inputs:
        input_ids   [1, length]
        mt_indices  [mt length]  the index in `input_ids` of each token of the `mt` and its hints
    """

    def __init__(self, model: CopyAPEForConditionalGeneration, shortlist: Shortlist | None = None) -> None:
        super().__init__()
        self.model = model
        self.shortlist = shortlist

    def forward(self, inputs: TensorDict) -> TensorDict:
        input_ids = inputs["input_ids"]
        mt_indices = inputs["mt_indices"]
        mt_mask = torch.arange(input_ids.shape[1])[None] >= mt_indices[:1]
        layout = InputLayout(_SingleRowPacking(input_ids), mt_mask, _SingleRowPacking(mt_indices[None]), mt_indices)
        encoder_state = self.model.encoder.encode(input_ids, layout, first_phase=False, collector=OutputCollector())
        outputs = build_encoder_outputs(self.model, encoder_state)
        if self.shortlist is not None:
            outputs |= self.shortlist.build_segment_inputs(input_ids, outputs["mt_ids"])
        return outputs


class DecoderGraph(nn.Module):
    """One decoder pass, which scores up to `width` draft positions (queries) for each segment (row).

    Inputs, in addition to the outputs of `EncoderGraph`:
        kv_cache_0, ...   [rows, heads, slots, head_dim]  each layer's cached keys, and then its values
        flat_indices      [queries]                       each query's index in the flattened `[rows, width]`
        query_indices     [rows, width]                   the inverse of `flat_indices`
        draft_positions   [queries]                       the position in the `mt` of the draft token
        positions         [rows, width]                   as in `DecoderContext`
        distances         [rows, width, slots + width]    as in `DecoderContext`
        recent_token_ids  [rows, width, 3]                the decoder input, and the two tokens before it

    Outputs:
        top_token_ids     [queries, TOP_K]
        top_log_probs     [queries, TOP_K]
        draft_log_probs   [queries]
        new_key_values    [queries, 2 * layers, heads, head_dim]
    """

    suppression_mask: Tensor  # [vocabulary], additive

    def __init__(self, model: CopyAPEForConditionalGeneration, shortlist: Shortlist | None = None) -> None:
        super().__init__()
        self.model = model
        self.shortlist = shortlist
        self.register_buffer("suppression_mask", torch.zeros(model.config.vocab_size, device=model.device))
        self.suppression_mask[model.generation_config.suppress_tokens or []] = MASK_VALUE

    def forward(self, inputs: TensorDict) -> TensorDict:
        packing = _QueryPacking(inputs["flat_indices"], inputs["query_indices"])
        new_key_values: list[Tensor] = []

        def update_cache(layer_index: int, new_pair: KeyValuePair) -> _CachedAndNewKeyValues:
            new_key_values.extend(new_pair)
            cached_pair = KeyValuePair(inputs[f"kv_cache_{2 * layer_index}"], inputs[f"kv_cache_{2 * layer_index + 1}"])
            return _CachedAndNewKeyValues(cached_pair, new_pair)

        recent_token_ids = inputs["recent_token_ids"]
        context = DecoderContext(inputs["positions"], inputs["distances"], recent_token_ids, update_cache)  # type: ignore[arg-type]
        hidden_states, copy_output = self.model.decode(
            recent_token_ids[..., 0], packing, self._build_cross_attention_inputs(inputs), context
        )
        mt_inputs = {  # [queries, mt length]
            name: inputs[name].index_select(0, packing.row_indices)
            for name in ("mt_ids", "mt_first_indices", "mt_token_mask")
        }
        lm_head = self.model.lm_head
        mt_ids = mt_inputs["mt_ids"]
        top_k = min(TOP_K, len(self.suppression_mask))
        if self.shortlist is None:
            generation = score_full_vocabulary(lm_head, hidden_states, mt_ids, self.suppression_mask, top_k)
        else:
            generation = self.shortlist(lm_head, hidden_states, packing, inputs, mt_ids, self.suppression_mask, top_k)
        outputs = self._select_top_tokens(generation, copy_output, mt_inputs, inputs["draft_positions"])
        outputs["new_key_values"] = torch.stack([packing.pack(tensor.transpose(1, 2)) for tensor in new_key_values], 1)
        return outputs

    def _build_cross_attention_inputs(self, inputs: TensorDict) -> CrossAttentionInputs:
        """Invert `build_encoder_outputs`."""

        def get_key_values(suffix: int | str) -> KeyValuePair:
            return _TransposedKeyValuePair(inputs[f"keys_{suffix}"], inputs[f"values_{suffix}"])

        def get_modifiers(prefix: str) -> AttentionModifiers:
            mask = create_additive_mask(inputs[f"{prefix}token_mask"][:, None, None])
            return AttentionModifiers(mask, scale_factors=inputs.get(f"{prefix}scale_factors"))

        return CrossAttentionInputs(
            layer_key_values=[get_key_values(layer_index) for layer_index in range(self.model.config.decoder_layers)],
            attention_modifiers=get_modifiers(""),
            mt_key_values=get_key_values("mt") if self.model.copy_head else None,
            mt_attention_modifiers=get_modifiers("mt_"),
            mt_ids=inputs["mt_ids"],
            mt_positions=inputs["mt_positions"],
        )

    def _select_top_tokens(
        self,
        generation: GenerationLogProbs,
        copy_output: CopyAttentionOutput | None,
        mt_inputs: TensorDict,
        draft_positions: Tensor,
    ) -> TensorDict:
        """Only `mt` tokens can be copied, so the mixture's top tokens are among them and the top generated tokens."""
        mt_log_probs, generated_ids, generated_log_probs = generation
        mt_ids = mt_inputs["mt_ids"]
        first_indices = mt_inputs["mt_first_indices"]
        if copy_output is not None:  # a token's copy probability is summed at its first occurrence
            copy_probs = torch.zeros_like(copy_output.weights).scatter_add(1, first_indices, copy_output.weights)
            mt_log_probs = copy_output.mix_probabilities(mt_log_probs, copy_probs)
            generated_log_probs = copy_output.apply_generation_gate(generated_log_probs)
        draft_log_probs = mt_log_probs.gather(1, first_indices.gather(1, draft_positions[:, None])).squeeze(1)

        # Each token must be a candidate only once: [queries, mt length + top_k].
        mt_indices = torch.arange(mt_log_probs.shape[1], device=mt_ids.device)
        is_first_occurrence = mt_inputs["mt_token_mask"] & (first_indices == mt_indices)
        mt_log_probs = mt_log_probs + create_additive_mask(is_first_occurrence) + self.suppression_mask[mt_ids]
        is_in_mt = ((generated_ids[:, :, None] == mt_ids[:, None]) & is_first_occurrence[:, None]).any(-1)
        candidate_log_probs = torch.cat([mt_log_probs, generated_log_probs + create_additive_mask(~is_in_mt)], 1)
        top_log_probs, top_indices = candidate_log_probs.topk(generated_ids.shape[1])
        top_token_ids = torch.cat([mt_ids, generated_ids], 1).gather(1, top_indices)
        return {"top_token_ids": top_token_ids, "top_log_probs": top_log_probs, "draft_log_probs": draft_log_probs}
