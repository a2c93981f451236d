"""An automatic post-editor that learns which words to copy (Huang et al. 2019)."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from os import PathLike
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import EncoderDecoderCache, GenerationConfig, GenerationMixin, PreTrainedTokenizerBase, initialization

from .attention import AttentionModifiers
from .checkpoint_format import StrictLoadingPreTrainedModel
from .configuration_copy_ape import CopyAPEConfig
from .copy_alignment_prior import AlignmentPrior, stack_recent_token_ids
from .copy_decoder_cache import CrossAttentionInputs, DecoderContext, create_cache, create_causal_context
from .copy_encoder import (
    CopyEncoderOutput,
    EncoderState,
    HintEmbedding,
    InteractiveEncoder,
    add_position_embeddings,
    create_layer_config,
    create_position_bias,
    create_position_table,
)
from .copy_head import CopyAttentionOutput, CopyHead
from .copy_input_layout import count_preceding_eos, create_mt_mask
from .copy_losses import (
    compute_copy_loss,
    compute_copy_targets,
    compute_joint_loss,
    compute_post_editing_loss,
    compute_prediction_loss,
)
from .layers import OutputCollector, Stack, initialize_weights
from .output_layer import OutputLayer
from .packing import IGNORE_INDEX, Packing, create_additive_mask
from .teacher_forcing import OutputWithLossTerms, require_labels_in_training, shift_right, should_return_logits

# Relative to the token embeddings: large enough to detect, and small enough to leave the token identifiable.
_HINT_EMBEDDING_STD = 0.3


@dataclass
class CopyAPEOutput(OutputWithLossTerms):
    """`logits` are the log-probabilities of the copy mixture. `copy_scores` is `[batch, mt length]`."""

    copy_scores: Tensor | None = None


class TeacherForcingPass(NamedTuple):
    """The inputs and outputs of the decoder when it reads `labels`."""

    encoder_state: EncoderState
    labels: Tensor  # [batch, length]
    target_packing: Packing
    hidden_states: Tensor  # packed, [tokens, hidden_size]: the input of `lm_head`
    copy_output: CopyAttentionOutput | None


class CopyAPEForConditionalGeneration(StrictLoadingPreTrainedModel, GenerationMixin):
    """Generates the post-edit from `tokenizer(src, mt)`, which is `src </s> mt </s>`.

    If the model was trained with hints, any number of `hint </s>` may follow.

    Args:
        config: The model's settings.
    """

    config: CopyAPEConfig
    _tied_weights_keys = {"lm_head.weight": "encoder.embed_tokens.weight"}
    _no_split_modules = ["Layer"]

    def __init__(self, config: CopyAPEConfig) -> None:
        super().__init__(config)
        layer_config = create_layer_config(config)
        self.encoder = InteractiveEncoder(config)
        self.decoder = Stack(layer_config, config.decoder_layers, has_cross_attention=True)
        self.decoder_position_bias = create_position_bias(config, causal=True)
        self.decoder_positions = create_position_table(config)
        self.alignment_prior = AlignmentPrior(config.num_attention_heads) if config.use_alignment_prior else None
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size, bias=config.output_bias)
        self.copy_head = CopyHead(layer_config) if config.use_copynet else None
        self.post_init()
        self.generation_config = GenerationConfig(
            max_length=config.max_segment_tokens + 1,
            pad_token_id=config.pad_token_id,
            eos_token_id=config.eos_token_id,
            decoder_start_token_id=config.decoder_start_token_id,
        )

    @classmethod
    def from_backbone(
        cls, name: str | PathLike[str], **settings: Any
    ) -> tuple["CopyAPEForConditionalGeneration", PreTrainedTokenizerBase]:
        """Initialize a post-editor from a pretrained model of the T5, BART or BERT family.

        Args:
            name: The Hub name or directory of the pretrained model.
            settings: `CopyAPEConfig` fields; `paper_form` for the paper's defaults; `vocabulary_texts` to keep only
                the subwords that those texts use; or `characters` that the tokenizer must be able to encode.

        Returns:
            The model and its lossless tokenizer.
        """
        # Imported by name because this file also ships in checkpoints, which must load without the package.
        return import_module("hf_evalmt.pretrained.warm_start").warm_start(name, **settings)

    def _init_weights(self, module: nn.Module) -> None:
        if self.copy_head is not None and module is self.copy_head.gate:
            initialization.zeros_(self.copy_head.gate.weight)
            initialization.constant_(self.copy_head.gate.bias, self.config.gate_bias)
        elif module is self.encoder and hasattr(module, "score_strength"):
            initialization.zeros_(self.encoder.score_strength)
        elif isinstance(module, AlignmentPrior):
            initialization.copy_(module.weight, module.create_initial_weight())
        else:
            initialize_weights(module)

    def get_input_embeddings(self) -> nn.Module:
        return self.encoder.embed_tokens

    def set_input_embeddings(self, value: nn.Embedding) -> None:
        self.encoder.embed_tokens = value

    def add_hint_embedding(self) -> None:
        """Add the parameters for training with hints, if missing. The output for inputs without hints is unchanged."""
        if self.encoder.embed_hints is not None:
            return
        token_embeddings = self.encoder.embed_tokens.weight
        self.config.hint_scale = token_embeddings.detach().float().std().item() * (self.config.embedding_scale or 1)
        self.encoder.embed_hints = HintEmbedding(self.config.hidden_size).to(token_embeddings)
        nn.init.normal_(self.encoder.embed_hints.table.weight, std=_HINT_EMBEDDING_STD)

    def count_mt_tokens(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Return the number of `mt` tokens in a batch, without hints."""
        return create_mt_mask(input_ids, attention_mask, self.config.eos_token_id).sum()

    def project_encoder_state(self, encoder_state: EncoderState) -> CrossAttentionInputs:
        """Compute the cross-attention keys and values of each decoder layer and of CopyNet."""
        layers: Any = self.decoder.layers
        layer_key_values = [
            layer.cross_attention.project_key_values(encoder_state.hidden_states, encoder_state.packing)
            for layer in layers
        ]
        mt_key_values = None
        if self.copy_head is not None:
            mt_key_values = self.copy_head.project_key_values(encoder_state.mt_states, encoder_state.mt_packing)
        return CrossAttentionInputs(
            layer_key_values=layer_key_values,
            attention_modifiers=encoder_state.attention_modifiers,
            mt_key_values=mt_key_values,
            mt_attention_modifiers=encoder_state.mt_attention_modifiers,
            mt_ids=encoder_state.mt_ids,
            mt_positions=encoder_state.mt_positions,
        )

    def _get_cross_attention_inputs(
        self, encoder_state: EncoderState, cache: EncoderDecoderCache | None
    ) -> CrossAttentionInputs:
        """Return `project_encoder_state(encoder_state)`, computed once for all the steps that share `cache`."""
        if cache is None:
            return self.project_encoder_state(encoder_state)
        if not isinstance(cache, EncoderDecoderCache) or cache.is_compileable:
            raise ValueError("a post-editor decodes only with a dynamic EncoderDecoderCache")
        if not encoder_state.projection_cache or cache.get_seq_length() == 0:
            encoder_state.projection_cache[:] = [self.project_encoder_state(encoder_state)]
        return encoder_state.projection_cache[0]

    def _apply_alignment_prior(self, inputs: CrossAttentionInputs, context: DecoderContext) -> CrossAttentionInputs:
        """Return `inputs` with the alignment prior as the position bias of cross-attention and of CopyNet."""
        if self.alignment_prior is None or context.recent_token_ids is None:
            return inputs
        start_id = self.config.decoder_start_token_id
        segment_count = inputs.mt_ids.shape[0]
        # [segments * beams, steps, ...] to [segments, queries, ...]
        positions = context.positions.expand(context.recent_token_ids.shape[:2]).reshape(segment_count, -1)
        output_context = context.recent_token_ids.reshape(segment_count, -1, context.recent_token_ids.shape[-1])
        mt_context = stack_recent_token_ids(shift_right(inputs.mt_ids, start_id, start_id), start_id)
        hint_mask = count_preceding_eos(inputs.mt_ids == self.config.eos_token_id) > 0
        bias = self.alignment_prior(output_context, positions, mt_context, hint_mask)
        # [segments, heads, queries, 1 + mt length] to [..., input length]. Position 0, outside the mt, has no bias.
        head_bias = nn.functional.pad(bias[:, :-1], (1, 0))
        head_bias = head_bias.gather(-1, inputs.mt_positions[:, None, None].expand(*head_bias.shape[:3], -1))
        return inputs._replace(
            attention_modifiers=inputs.attention_modifiers._replace(position_bias=head_bias),
            mt_attention_modifiers=inputs.mt_attention_modifiers._replace(position_bias=bias[:, -1:]),
        )

    def _create_context(self, decoder_input_ids: Tensor, cache: EncoderDecoderCache | None = None) -> DecoderContext:
        use_alignment_prior = self.alignment_prior is not None
        return create_causal_context(decoder_input_ids, self.config.decoder_start_token_id, use_alignment_prior, cache)

    def decode(
        self,
        decoder_input_ids: Tensor,
        target_packing: Packing,
        cross_attention_inputs: CrossAttentionInputs,
        context: DecoderContext | None = None,
        collector: OutputCollector | None = None,
    ) -> tuple[Tensor, CopyAttentionOutput | None]:
        """Run the decoder on `[batch, steps]` ids; return the packed input of `lm_head`, and CopyNet's output.

        Without a `context`, each row is a complete sequence.
        """
        if context is None:
            context = self._create_context(decoder_input_ids)
        inputs = self._apply_alignment_prior(cross_attention_inputs, context)
        position_bias = self.decoder_position_bias(context.distances) if self.decoder_position_bias else None
        modifiers = AttentionModifiers(create_additive_mask(context.distances[:, None] >= 0), position_bias)
        token_embeddings = self.encoder.embed_tokens(target_packing.pack(decoder_input_ids))
        positions = target_packing.pack(context.positions.expand_as(decoder_input_ids))
        embeddings = add_position_embeddings(self.config, token_embeddings, positions, self.decoder_positions)
        layer_inputs = [(key_values, inputs.attention_modifiers) for key_values in inputs.layer_key_values]
        states = self.decoder(embeddings, target_packing, modifiers, layer_inputs, context.update_cache, collector)
        copy_output = None
        if self.copy_head is not None:
            copy_output = self.copy_head(
                states, target_packing, inputs.mt_key_values, inputs.mt_attention_modifiers, inputs.mt_ids
            )
        return states * self.config.output_scale, copy_output

    def compute_log_probs(self, hidden_states: Tensor, copy_output: CopyAttentionOutput | None) -> Tensor:
        """Return `log P`, `[tokens, vocabulary]`, from the result of `decode`."""
        log_probs = self.lm_head(hidden_states).log_softmax(-1, dtype=torch.float32)
        return log_probs if copy_output is None else copy_output.compute_vocabulary_log_probs(log_probs)

    def force_labels(self, encoder_state: EncoderState, labels: Tensor, packing: Packing) -> TeacherForcingPass:
        """Run the decoder with teacher forcing on `labels`."""
        decoder_input_ids = shift_right(labels, self.config.decoder_start_token_id, self.config.pad_token_id)
        hidden_states, copy_output = self.decode(decoder_input_ids, packing, self.project_encoder_state(encoder_state))
        return TeacherForcingPass(encoder_state, labels, packing, hidden_states, copy_output)

    def score_sequences(self, encoder_state: EncoderState, labels: Tensor) -> Tensor:
        """Return `log P` of each row of `labels`, which may have several consecutive rows for each segment."""
        _, _, packing, hidden_states, copy_output = self.force_labels(
            encoder_state, labels, Packing(labels != IGNORE_INDEX)
        )
        label_log_probs = self.compute_log_probs(hidden_states, copy_output).gather(1, packing.pack(labels)[:, None])
        return packing.unpack(label_log_probs).sum((1, 2))

    @torch.no_grad()
    def generate(self, inputs: Tensor | None = None, generation_config: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Run the standard `generate()`, then revert the outputs that are not sufficiently better than their `mt`.

        Args:
            conservativeness: The minimum log-probability by which an output must exceed the unedited `mt`. None
                disables the check. The default comes from the generation config.

        Returns:
            The result of the standard `generate()`. Any scores describe the output before it was reverted.
        """
        default_threshold = getattr(self.generation_config, "conservativeness", None)
        threshold = kwargs.pop("conservativeness", getattr(generation_config, "conservativeness", default_threshold))
        if threshold is None:
            return super().generate(inputs, generation_config, *args, **kwargs)
        if kwargs.get("encoder_outputs") is None:
            output_flags = {
                name: kwargs.get(name, getattr(generation_config or self.generation_config, name))
                for name in ("output_attentions", "output_hidden_states")
            }
            input_ids = kwargs.get("input_ids") if inputs is None else inputs
            kwargs["encoder_outputs"] = self.encoder(input_ids, kwargs.get("attention_mask"), **output_flags)
        encoder_state = kwargs["encoder_outputs"].encoder_state
        output = super().generate(inputs, generation_config, *args, **kwargs)
        if isinstance(output, Tensor):
            return self._apply_conservativeness(output, encoder_state, threshold)
        output.sequences = self._apply_conservativeness(output.sequences, encoder_state, threshold)
        return output

    def _apply_conservativeness(self, sequences: Tensor, encoder_state: EncoderState, threshold: float) -> Tensor:
        """Replace each of `sequences` by its `mt` if their log-likelihood ratio is below `threshold`."""
        edited = sequences[:, 1:]
        edited = edited.masked_fill(count_preceding_eos(edited == self.config.eos_token_id) > 0, IGNORE_INDEX)
        unedited = encoder_state.mt_ids.masked_fill(~encoder_state.mt_mask_without_hints, IGNORE_INDEX)
        unedited = unedited.repeat_interleave(len(edited) // len(unedited), 0)
        log_ratios = self.score_sequences(encoder_state, edited) - self.score_sequences(encoder_state, unedited)
        length = max(edited.shape[1], unedited.shape[1]) + 1  # shift_right drops the last column
        edited = nn.functional.pad(edited, (0, length - edited.shape[1]), value=IGNORE_INDEX)
        unedited = nn.functional.pad(unedited, (0, length - unedited.shape[1]), value=IGNORE_INDEX)
        selected = torch.where(log_ratios[:, None] >= threshold, edited, unedited)
        return shift_right(selected, self.config.decoder_start_token_id, self.config.pad_token_id)

    def _compute_loss_terms(
        self,
        forcing_pass: TeacherForcingPass,
        objective: Callable[[TeacherForcingPass], Tensor] | None,
        copy_targets: Tensor | None,
        pe_token_count: Tensor | float | None,
        mt_token_count: Tensor | float | None,
    ) -> dict[str, Tensor]:
        """Return `L_ape` as a mean over `pe` tokens, and any `L_copy` and `L_pred` as means over `mt` tokens."""
        encoder_state, labels, target_packing, hidden_states, copy_output = forcing_pass
        mt_ids, mt_packing = encoder_state.mt_ids, encoder_state.mt_packing
        if copy_targets is None:
            copy_targets = compute_copy_targets(mt_ids, encoder_state.mt_mask_without_hints, labels)
        if pe_token_count is None:
            pe_token_count = target_packing.mask.sum()
        if mt_token_count is None:
            mt_token_count = (copy_targets != IGNORE_INDEX).sum() * pe_token_count / target_packing.mask.sum()
        if objective is None:
            output_layer, smoothing = OutputLayer.from_linear(self.lm_head), self.config.label_smoothing
            target_ids = target_packing.pack(labels).clamp_min(0)  # a static packing keeps IGNORE_INDEX
            post_editing_loss = compute_post_editing_loss(
                output_layer, hidden_states, target_ids, target_packing, copy_output, mt_ids, smoothing
            )
        else:
            post_editing_loss = objective(forcing_pass)
        terms = {"post_editing": post_editing_loss / pe_token_count}
        copy_targets = mt_packing.pack(copy_targets[:, : mt_packing.sequence_length])
        if copy_output is not None:
            terms["copy"] = compute_copy_loss(copy_output, target_packing, mt_packing, copy_targets) / mt_token_count
        if encoder_state.score_logits is not None:
            terms["prediction"] = compute_prediction_loss(encoder_state.score_logits, copy_targets) / mt_token_count
        return terms

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        encoder_outputs: CopyEncoderOutput | None = None,
        cache: EncoderDecoderCache | None = None,
        use_cache: bool | None = None,
        first_phase: bool = False,
        return_logits: bool | None = None,
        num_items_in_batch: Tensor | float | None = None,
        num_mt_tokens_in_batch: Tensor | float | None = None,
        copy_targets: Tensor | None = None,
        static: bool = False,
        inputs_embeds: Tensor | None = None,
        decoder_inputs_embeds: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
        objective: Callable[[TeacherForcingPass], Tensor] | None = None,
    ) -> Any:
        """Compute the logits and, with `labels`, the loss `(1 - alpha) (L_ape + lambda L_copy) + alpha L_pred`.

        Args:
            first_phase: Run without the Predictor.
            return_logits: Whether to compute the logits as well as the loss. By default, only outside training mode.
            num_items_in_batch, num_mt_tokens_in_batch: The numbers of `pe` and `mt` tokens to divide by, when this
                batch is part of a larger one. The second defaults to the first times this batch's `mt`/`pe` ratio.
            copy_targets: The result of `compute_copy_targets`, if it is precomputed.
            static: Compute on the padding too, so that with `copy_targets` the pass can be captured as a CUDA
                graph. The loss is the same.
            inputs_embeds, decoder_inputs_embeds: Not supported, because copying needs token ids.
            decoder_attention_mask: May mask only right padding, which the causal mask already hides.
            objective: Returns a loss, summed over the batch, that replaces `L_ape`, such as that of distillation.

        Returns:
            A `CopyAPEOutput`.
        """
        config = self.config
        if inputs_embeds is not None or decoder_inputs_embeds is not None:
            raise ValueError("a post-editor copies by id, so it takes neither inputs_embeds nor decoder_inputs_embeds")
        if decoder_attention_mask is not None and (decoder_attention_mask.long().diff() > 0).any():
            raise ValueError("decoder_attention_mask may mask only padding on the right")
        if labels is None:
            require_labels_in_training(self)
        elif decoder_input_ids is None:
            decoder_input_ids = shift_right(labels, config.decoder_start_token_id, config.pad_token_id)
        if decoder_input_ids is None:
            raise ValueError("pass `labels` or `decoder_input_ids`, or call generate()")
        if encoder_outputs is None:
            output_flags = {"output_attentions": output_attentions, "output_hidden_states": output_hidden_states}
            encoder_outputs = self.encoder(input_ids, attention_mask, first_phase, static, **output_flags)
        encoder_state = getattr(encoder_outputs, "encoder_state", None)
        if encoder_state is None:
            raise ValueError("encoder_outputs must be the CopyEncoderOutput that this model's encoder returned")

        if cache is None and use_cache and labels is None:
            cache = create_cache()
        target_mask = torch.ones_like(decoder_input_ids, dtype=torch.bool) if labels is None else labels != IGNORE_INDEX
        packing = Packing(target_mask, static)
        collector = OutputCollector.from_arguments(config, output_hidden_states, output_attentions)
        cross_attention_inputs = self._get_cross_attention_inputs(encoder_state, cache)
        context = self._create_context(decoder_input_ids, cache)
        states, copy_output = self.decode(decoder_input_ids, packing, cross_attention_inputs, context, collector)

        logits = loss = loss_terms = None
        if labels is None or should_return_logits(self, return_logits):
            logits = packing.unpack(self.compute_log_probs(states, copy_output))
        if labels is not None:
            forcing_pass = TeacherForcingPass(encoder_state, labels, packing, states, copy_output)
            token_counts = (num_items_in_batch, num_mt_tokens_in_batch)
            terms = self._compute_loss_terms(forcing_pass, objective, copy_targets, *token_counts)
            loss = compute_joint_loss(terms, config.predictor_weight, config.copy_weight)
            loss_terms = {name: term.detach() for name, term in terms.items()}
        output = CopyAPEOutput(
            loss=loss,
            logits=logits,
            cache=cache,
            decoder_hidden_states=collector.hidden_states,
            decoder_attentions=collector.attentions,
            cross_attentions=collector.cross_attentions,
            encoder_last_hidden_state=encoder_outputs.last_hidden_state,
            encoder_hidden_states=encoder_outputs.hidden_states,
            encoder_attentions=encoder_outputs.attentions,
            copy_scores=encoder_outputs.copy_scores,
            loss_terms=loss_terms,
        )
        return output.to_tuple() if return_dict is False else output
