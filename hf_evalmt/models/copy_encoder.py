"""The post-editor's interactive encoder and its Predictor. Equation numbers are those of Huang et al. (2019)."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import torch
from torch import Tensor, nn
from transformers.utils import ModelOutput

from .attention import AttentionModifiers
from .configuration_copy_ape import CopyAPEConfig
from .copy_decoder_cache import CrossAttentionInputs
from .copy_input_layout import InputLayout, create_hint_mask
from .layers import LayerConfig, OutputCollector, Stack
from .packing import Packing, create_additive_mask
from .positions import RelativePositionBias, compute_sinusoidal_embeddings

# The modules whose attention the copy scores can scale, in the order of the `score_strength` parameter.
SCORE_SITES = ("encoder", "decoder", "copynet")


def create_layer_config(config: CopyAPEConfig) -> LayerConfig:
    """Return the fields of `config` that describe one layer."""
    return LayerConfig(**{field.name: getattr(config, field.name) for field in fields(LayerConfig)})


def create_position_bias(config: CopyAPEConfig, causal: bool) -> RelativePositionBias | None:
    """Return a relative position bias, or None unless `position_type` is `relative`."""
    if config.position_type != "relative":
        return None
    return RelativePositionBias(
        config.num_attention_heads, config.relative_buckets, config.relative_max_distance, causal
    )


def create_position_table(config: CopyAPEConfig) -> nn.Embedding | None:
    """Return embeddings for a `src` and an `mt` of maximum length, or None unless `position_type` is `learned`."""
    if config.position_type != "learned":
        return None
    return nn.Embedding(2 * config.max_segment_tokens, config.hidden_size)


def add_position_embeddings(
    config: CopyAPEConfig, token_embeddings: Tensor, positions: Tensor, position_table: nn.Embedding | None
) -> Tensor:
    """Scale packed `token_embeddings`, and add learned or sinusoidal position embeddings if `config` has them."""
    assert config.embedding_scale is not None
    embeddings = token_embeddings * config.embedding_scale
    if position_table is not None:  # only an output that fails to terminate exceeds the table
        return embeddings + position_table(positions.clamp_max(position_table.num_embeddings - 1))
    if config.position_type == "sinusoidal":
        return embeddings + compute_sinusoidal_embeddings(positions, config.hidden_size).to(embeddings.dtype)
    return embeddings


class EncoderState(NamedTuple):
    """All that the decoder needs from the encoder. It is a tuple, so `generate()` does not repeat it for each beam.

    Here the `mt` includes the hints that follow it, because CopyNet copies from both.
    """

    hidden_states: Tensor  # packed, [tokens, hidden_size]
    packing: Packing
    attention_modifiers: AttentionModifiers  # for the decoder's cross-attention
    mt_states: Tensor  # packed, [mt tokens, hidden_size]
    mt_packing: Packing
    mt_attention_modifiers: AttentionModifiers  # for CopyNet
    mt_ids: Tensor  # [batch, mt length], padded with the EOS token
    mt_mask_without_hints: Tensor  # [batch, mt length]
    mt_positions: Tensor  # [batch, input length]: each input token's position in the mt, from 1; 0 outside the mt
    score_logits: Tensor | None  # packed, [mt tokens]: the logits of the copy scores
    projection_cache: list[CrossAttentionInputs]  # empty, or the one projection that all cached decoding steps reuse

    def compute_copy_scores(self) -> Tensor | None:
        """Return the `[batch, mt length]` copy scores, 0 for hints and padding, or None without a Predictor."""
        if self.score_logits is None:
            return None
        return self.mt_packing.unpack(self.score_logits.sigmoid()) * self.mt_mask_without_hints


@dataclass
class CopyEncoderOutput(ModelOutput):
    """The encoder's output. `copy_scores` is `[batch, mt length]`, and starts at each row's first `mt` token."""

    last_hidden_state: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None
    copy_scores: Tensor | None = None
    encoder_state: EncoderState | None = None


class Predictor(nn.Module):
    """Predicts which `mt` tokens the post-edit keeps: `s = sigmoid(H_pred W_s)`, equations 13 and 14."""

    def __init__(self, config: CopyAPEConfig) -> None:
        super().__init__()
        self.detach_inputs = config.detach_predictor
        self.stack = Stack(create_layer_config(config), config.predictor_layers or 0)
        self.position_bias = create_position_bias(config, causal=False) if config.predictor_layers else None
        self.score = nn.Linear(config.hidden_size, 1)

    def forward(self, hidden_states: Tensor, packing: Packing, additive_mask: Tensor, distances: Tensor) -> Tensor:
        """Return the logits of the copy scores, `[tokens]`."""
        position_bias = self.position_bias(distances) if self.position_bias else None
        if self.detach_inputs:
            hidden_states = hidden_states.detach()
        hidden_states = self.stack(hidden_states, packing, AttentionModifiers(additive_mask, position_bias))
        return self.score(hidden_states).squeeze(-1).float()


class HintEmbedding(nn.Module):
    """Embeds three token types: only in a hint; in a hint and also in `src` or `mt`; in those and also in a hint."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.table = nn.Embedding(3, hidden_size)

    def forward(self, input_ids: Tensor, hint_mask: Tensor, packing: Packing) -> Tensor:
        """Return `[tokens, hidden_size]`. A token of none of the types, as in a row without hints, gets zeros."""
        # [batch, length, length]: pairs of which exactly one token is in a hint
        is_cross_pair = (hint_mask[:, :, None] != hint_mask[:, None]) & packing.mask[:, None]
        is_shared = ((input_ids[:, :, None] == input_ids[:, None]) & is_cross_pair).any(-1)
        token_types = torch.stack([hint_mask & ~is_shared, hint_mask & is_shared, ~hint_mask & is_shared], -1)
        return packing.pack(token_types).to(self.table.weight.dtype) @ self.table.weight


def _merge_layer_outputs(
    mt_mask: Tensor, mt_outputs: tuple[Tensor, ...] | None, source_outputs: tuple[Tensor, ...] | None
) -> tuple[Tensor, ...] | None:
    """For each layer, take `mt_outputs` where `mt_mask` is true and `source_outputs` elsewhere."""
    if mt_outputs is None or source_outputs is None:
        return None
    return tuple(torch.where(mt_mask, mt, source) for mt, source in zip(mt_outputs, source_outputs, strict=True))


class InteractiveEncoder(nn.Module):
    """Encodes `src` and `mt` as one sequence, so that each attends to the other: equations 10 to 12."""

    main_input_name = "input_ids"

    def __init__(self, config: CopyAPEConfig) -> None:
        super().__init__()
        layer_config = create_layer_config(config)
        self.config = config
        self.embed_tokens = nn.Embedding(config.vocab_size, config.hidden_size)
        self.embed_languages = nn.Embedding(2, config.hidden_size)
        self.embed_hints = HintEmbedding(config.hidden_size) if config.hint_scale else None
        self.embed_positions = create_position_table(config)
        self.position_bias = create_position_bias(config, causal=False)
        self.stack = Stack(layer_config, config.encoder_layers)
        self.mt_stack = Stack(layer_config, config.encoder_layers) if config.separate_encoders else None
        self.predictor = Predictor(config) if config.use_predictor else None
        self.score_sites = {site for site in SCORE_SITES if getattr(config, f"scores_in_{site}")}
        if not config.use_copynet:
            self.score_sites.discard("copynet")
        if config.use_predictor and config.learn_score_strength and self.score_sites:
            self.score_strength = nn.Parameter(torch.zeros(len(SCORE_SITES)))

    def _compute_scale_factors(
        self, site: str, score_logits: Tensor | None, is_mt_token: Tensor, packing: Packing
    ) -> Tensor | None:
        """Return `[1, ..., 1 ; s]` as `[batch, 1, 1, keys]`, or None if the copy scores do not apply at `site`."""
        if score_logits is None or site not in self.score_sites:
            return None
        attenuation = (-score_logits).sigmoid() * is_mt_token  # 1 - s in the mt, and 0 elsewhere
        if self.config.learn_score_strength:
            attenuation = attenuation * self.score_strength[SCORE_SITES.index(site)]
        return 1 - packing.unpack(attenuation)[:, None, None]

    def _run_layers(
        self, embeddings: Tensor, layout: InputLayout, modifiers: AttentionModifiers, collector: OutputCollector
    ) -> Tensor:
        """Return the packed hidden states. The multi-source baseline has one stack for `src` and one for `mt`."""
        packing, mt_mask = layout.packing, layout.mt_mask
        if self.mt_stack is None:
            return self.stack(embeddings, packing, modifiers, collector=collector)
        padded_embeddings = packing.unpack(embeddings)

        def run_stack(stack: Stack, selection_mask: Tensor, stack_collector: OutputCollector) -> Tensor:
            selection = packing.select_tokens(selection_mask)
            states = stack(selection.pack(padded_embeddings), selection, modifiers, collector=stack_collector)
            return selection.unpack(states)

        mt_collector = OutputCollector(collector.hidden_states is not None, collector.attentions is not None)
        source_states = run_stack(self.stack, ~mt_mask, collector)
        mt_states = run_stack(self.mt_stack, mt_mask, mt_collector)
        collector.hidden_states = _merge_layer_outputs(
            mt_mask[..., None], mt_collector.hidden_states, collector.hidden_states
        )
        collector.attentions = _merge_layer_outputs(
            mt_mask[:, None, :, None], mt_collector.attentions, collector.attentions
        )
        return packing.pack(torch.where(mt_mask[..., None], mt_states, source_states))

    def encode(
        self, input_ids: Tensor, layout: InputLayout, first_phase: bool, collector: OutputCollector
    ) -> EncoderState:
        """Encode `[batch, length]` `input_ids`. With `first_phase`, the Predictor does not run."""
        config = self.config
        packing, mt_mask, mt_packing, mt_token_indices = layout
        packed_ids = packing.pack(input_ids)
        hint_mask = create_hint_mask(input_ids, packing.mask, config.eos_token_id)
        is_mt_token = packing.pack(mt_mask & ~hint_mask)

        # 1. Token + position + language embeddings (equations 10 and 11): [tokens, hidden_size].
        mt_positions = mt_mask.long().cumsum(1) * mt_mask
        positions = packing.mask.long().cumsum(1)  # from 1, as mt_positions
        if config.position_type == "sinusoidal":
            positions = torch.where(mt_mask, mt_positions, positions)
        embeddings = add_position_embeddings(
            config, self.embed_tokens(packed_ids), packing.pack(positions - 1), self.embed_positions
        )
        embeddings = embeddings + self.embed_languages(packing.pack(mt_mask).long())
        if self.embed_hints is not None:
            embeddings = embeddings + config.hint_scale * self.embed_hints(input_ids, hint_mask, packing)

        # 2. The attention mask, [batch, 1, 1 or length, length], and query-key distances, [1, length, length].
        padding_mask = create_additive_mask(packing.mask[:, None, None])
        if config.interactive:
            self_attention_mask = padding_mask
        else:
            is_same_language = mt_mask[:, None, :, None] == mt_mask[:, None, None]
            self_attention_mask = create_additive_mask(packing.mask[:, None, None] & is_same_language)
        columns = torch.arange(packing.sequence_length, device=input_ids.device)
        distances = columns[None, :, None] - columns

        # 3. The encoder layers (equation 12). The Predictor reads their input or their output: [tokens].
        predictor = None if first_phase else self.predictor
        score_logits = None
        if predictor is not None and config.predictor_input == "embeddings":
            score_logits = predictor(embeddings, packing, self_attention_mask, distances)
        position_bias = self.position_bias(distances) if self.position_bias else None
        encoder_factors = self._compute_scale_factors("encoder", score_logits, is_mt_token, packing)
        modifiers = AttentionModifiers(self_attention_mask, position_bias, encoder_factors)
        hidden_states = self._run_layers(embeddings, layout, modifiers, collector)
        if predictor is not None and config.predictor_input == "encoder":
            score_logits = predictor(hidden_states, packing, self_attention_mask, distances)

        # 4. The mt and its hints, for CopyNet and the losses: [mt tokens, ...].
        mt_score_logits = None if score_logits is None else score_logits.index_select(0, mt_token_indices)
        non_hint_mask = mt_packing.token_mask * is_mt_token[mt_token_indices]
        copynet_factors = self._compute_scale_factors("copynet", mt_score_logits, non_hint_mask, mt_packing)
        decoder_factors = self._compute_scale_factors("decoder", score_logits, is_mt_token, packing)
        mt_padding_mask = create_additive_mask(mt_packing.mask[:, None, None])
        return EncoderState(
            hidden_states=hidden_states,
            packing=packing,
            attention_modifiers=AttentionModifiers(padding_mask, scale_factors=decoder_factors),
            mt_states=hidden_states.index_select(0, mt_token_indices),
            mt_packing=mt_packing,
            mt_attention_modifiers=AttentionModifiers(mt_padding_mask, scale_factors=copynet_factors),
            mt_ids=mt_packing.unpack(packed_ids[mt_token_indices]).masked_fill(~mt_packing.mask, config.eos_token_id),
            mt_mask_without_hints=mt_packing.unpack(non_hint_mask) > 0,
            mt_positions=mt_positions,
            score_logits=mt_score_logits,
            projection_cache=[],
        )

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        first_phase: bool = False,
        static: bool = False,
        inputs_embeds: Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
    ) -> CopyEncoderOutput | tuple[Tensor | EncoderState, ...]:
        """Run `encode` behind the interface of a Transformers encoder. The arguments are those of the model."""
        if input_ids is None or inputs_embeds is not None:
            raise ValueError("a post-editor locates and copies the mt by token id: pass input_ids, not inputs_embeds")
        config = self.config
        is_token = input_ids != config.pad_token_id if attention_mask is None else attention_mask.bool()
        layout = InputLayout.from_input_ids(input_ids, is_token, config.eos_token_id, static)
        collector = OutputCollector.from_arguments(config, output_hidden_states, output_attentions)
        encoder_state = self.encode(input_ids, layout, first_phase, collector)
        output = CopyEncoderOutput(
            last_hidden_state=encoder_state.packing.unpack(encoder_state.hidden_states),
            hidden_states=collector.hidden_states,
            attentions=collector.attentions,
            copy_scores=encoder_state.compute_copy_scores(),
            encoder_state=encoder_state,
        )
        return output.to_tuple() if return_dict is False else output
