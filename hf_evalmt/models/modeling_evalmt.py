"""A standard Transformers translator, trained under the guidance of an evaluation module (Feng et al. 2020)."""

from collections.abc import Callable
from os import PathLike
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import AutoModelForSeq2SeqLM, GenerationConfig, GenerationMixin, PreTrainedModel
from transformers.utils import ModelOutput

from .checkpoint_format import StrictLoadingPreTrainedModel, load_base_model
from .configuration_evalmt import EvalMTConfig
from .evaluation_losses import (
    compute_evaluation_loss,
    compute_kl_loss,
    compute_reward_loss,
    compute_rewards,
    compute_translation_loss,
    select_confident_positions,
)
from .evaluation_module import EvaluationModule
from .layers import initialize_weights
from .output_layer import Distribution, OutputLayer
from .packing import IGNORE_INDEX, Packing
from .teacher_forcing import OutputWithLossTerms, require_labels_in_training, shift_right, should_return_logits

_EVALUATOR_HEAD_DIM = 64


class TeacherForcingOutput(NamedTuple):
    """The translator's forward pass on given targets, up to its output layer."""

    encoder_states: Tensor  # packed, [source tokens, hidden_size]
    source_packing: Packing
    decoder_states: Tensor  # packed, [target tokens, hidden_size]
    target_ids: Tensor  # packed, [target tokens]
    target_packing: Packing
    encoder_outputs: ModelOutput
    decoder_outputs: ModelOutput


@torch.no_grad()
def _compute_evaluator_defaults(base_model: PreTrainedModel, settings: dict[str, Any]) -> dict[str, Any]:
    """Return the default `EvalMTConfig` fields of an evaluator around `base_model`, given the explicit `settings`."""
    hidden_size = base_model.config.hidden_size
    embeddings = base_model.get_decoder().get_input_embeddings()
    token_ids = torch.arange(embeddings.num_embeddings, device=base_model.device)
    max_head_count = max(1, hidden_size // _EVALUATOR_HEAD_DIM)
    defaults = {
        "evaluator_heads": next(count for count in range(max_head_count, 0, -1) if hidden_size % count == 0),
        "evaluator_ffn_dim": 2 * hidden_size,
        "evaluator_input_scale": 1 / embeddings(token_ids).std().item(),
        "evaluator_output_scale": hidden_size**-0.5 / base_model.get_output_embeddings().weight.std().item(),
        "warm_started": True,
    }
    required_flags = ("warm_started", "tie_evaluator_output", "use_faithfulness")
    has_paper_only_setting = "share_evaluator_encoders" in settings or "reward_of" in settings
    if all(settings.get(name, True) for name in required_flags) and not has_paper_only_setting:
        defaults["evaluator_past"] = "decoder"
    if (defaults | settings).get("evaluator_past") == "decoder":
        defaults |= {"guidance": "confident", "evaluator_dropout": 0.0}
    return defaults


class EvalMTForConditionalGeneration(StrictLoadingPreTrainedModel, GenerationMixin):
    """An encoder-decoder, `translator`, and an evaluation module, `evaluator`, which runs only with `labels`.

    Args:
        config: The settings of both parts.
        translator: An existing encoder-decoder to wrap. By default, one is built from `config.translator`.
    """

    config: EvalMTConfig
    _supports_sdpa = True

    def __init__(self, config: EvalMTConfig, translator: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        if translator is None:
            translator = AutoModelForSeq2SeqLM.from_config(config.translator)
        self.translator: PreTrainedModel = translator
        config.translator = self.translator.config
        config.translator.name_or_path = ""  # it would be saved, and may be a local path
        vocab_size = len(self.translator_output_layer.weight)
        self.evaluator = EvaluationModule(config, vocab_size) if config.use_evaluator else None
        self.post_init()

    @classmethod
    def from_translator(
        cls, translator: str | PathLike[str] | PreTrainedModel, **settings: Any
    ) -> "EvalMTForConditionalGeneration":
        """Add a new evaluation module to a Transformers encoder-decoder.

        Randomly initialized layers would be a worse model than a pretrained decoder, so the default is
        `evaluator_past="decoder"`. A setting that applies only to the paper's form selects that form instead.

        Args:
            translator: A Hub name, a directory or a loaded model.
            settings: `EvalMTConfig` fields.

        Returns:
            The model, in evaluation mode, with the generation config of `translator`.
        """
        base_model = translator if isinstance(translator, PreTrainedModel) else load_base_model(translator)
        defaults = _compute_evaluator_defaults(base_model, settings)
        config = EvalMTConfig(translator=base_model.config, **(defaults | settings))
        model = cls(config, base_model).to(base_model.device, base_model.dtype)
        model.backbone_name = base_model.name_or_path
        generation_settings = base_model.generation_config.to_dict()
        model.generation_config = GenerationConfig(
            **{name: value for name, value in generation_settings.items() if not name.startswith("_")}
        )
        if model.generation_config.max_new_tokens is None:
            model.generation_config.max_length = config.max_segment_tokens
        model.eval()._validate_output_layer()
        return model

    @torch.no_grad()
    def _validate_output_layer(self) -> None:
        """Raise `ValueError` if the chunked output layer, which the losses use, differs from the translator's."""
        token_ids = torch.tensor([[4, 5, 6]], device=self.device)
        decoder_states = self.run_teacher_forcing(token_ids, None, token_ids).decoder_states
        actual_logits = self.translator_output_layer.compute_logits(decoder_states)
        expected_logits = self.translator(input_ids=token_ids, labels=token_ids).logits[0]
        if (actual_logits - expected_logits).abs().max() > 0.02 * expected_logits.abs().max():
            raise ValueError(f"the output layer of {type(self.translator).__name__} is not supported")

    def _init_weights(self, module: nn.Module) -> None:
        initialize_weights(module)

    def get_encoder(self, modality: str | None = None) -> nn.Module:
        return self.translator.get_encoder()

    def get_input_embeddings(self) -> nn.Module:
        return self.translator.get_input_embeddings()

    def get_output_embeddings(self) -> nn.Linear:
        return self.translator.get_output_embeddings()

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.translator.set_input_embeddings(value)

    def resize_token_embeddings(self, *args: Any, **kwargs: Any) -> nn.Embedding:
        """Resize the translator's embeddings, and an untied evaluator output layer, whose new rows are its mean row."""
        embeddings = self.translator.resize_token_embeddings(*args, **kwargs)
        if self.evaluator is not None and self.evaluator.lm_head is not None:
            lm_head = self.evaluator.lm_head
            vocab_size = len(self.translator_output_layer.weight)
            new_rows = lm_head.weight.data.mean(0).expand(max(0, vocab_size - len(lm_head.weight)), -1)
            resized_weight = torch.cat([lm_head.weight.data[:vocab_size], new_rows])
            lm_head.weight = nn.Parameter(resized_weight, lm_head.weight.requires_grad)
            lm_head.out_features = vocab_size
        return embeddings

    @property
    def translator_output_layer(self) -> OutputLayer:
        """The layer that gives `p` from the decoder's states."""
        final_logits_bias = getattr(self.translator, "final_logits_bias", None)
        return OutputLayer.from_linear(self.get_output_embeddings(), final_logits_bias)

    @property
    def evaluator_output_layer(self) -> OutputLayer:
        """The layer that gives `p_e` from the result of `compute_evaluator_states`."""
        assert self.evaluator is not None
        if self.evaluator.corrects_decoder:
            return self.translator_output_layer
        if self.evaluator.lm_head is None:
            return OutputLayer.from_linear(self.get_output_embeddings())
        return OutputLayer.from_linear(self.evaluator.lm_head)

    def generate(self, *args: Any, **kwargs: Any) -> Any:
        """Run the translator's `generate()` with this model's generation config. The evaluator is not used."""
        self.translator.generation_config = self.generation_config
        return self.translator.generate(*args, **kwargs)

    def run_teacher_forcing(
        self,
        input_ids: Tensor | None,
        attention_mask: Tensor | None,
        labels: Tensor,
        decoder_input_ids: Tensor | None = None,
        static: bool = False,
        *,
        inputs_embeds: Tensor | None = None,
        decoder_inputs_embeds: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        encoder_outputs: ModelOutput | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
    ) -> TeacherForcingOutput:
        """Run the translator up to its output layer. `static` is that of `Packing`; the rest are as in Transformers."""
        output_flags = {"output_attentions": output_attentions, "output_hidden_states": output_hidden_states}
        output_flags = {name: value for name, value in output_flags.items() if value is not None}
        if decoder_input_ids is None and decoder_inputs_embeds is None:
            decoder_input_ids = self._create_decoder_input_ids(labels)
        key_mask = attention_mask
        if static and attention_mask is not None and self.translator.config._attn_implementation == "sdpa":
            key_mask = attention_mask.bool()[:, None, None]  # Transformers reads a 2D mask's values, but not a 4D one's
            if decoder_attention_mask is None:
                positions = torch.arange(labels.shape[1], device=labels.device)
                decoder_attention_mask = (positions <= positions[:, None])[None, None]
        if encoder_outputs is None:
            encoder_outputs = self.translator.get_encoder()(
                input_ids=input_ids, inputs_embeds=inputs_embeds, attention_mask=key_mask, **output_flags
            )
        encoder_states = encoder_outputs[0]  # [batch, source length, hidden_size]
        decoder_outputs = self.translator.get_decoder()(
            input_ids=decoder_input_ids,
            inputs_embeds=decoder_inputs_embeds,
            attention_mask=decoder_attention_mask,
            encoder_hidden_states=encoder_states,
            encoder_attention_mask=key_mask,
            use_cache=False,
            **output_flags,
        )
        decoder_states = decoder_outputs[0]  # [batch, target length, hidden_size]
        if getattr(self.translator.config, "scale_decoder_outputs", False):
            decoder_states = decoder_states * self.config.hidden_size**-0.5
        source_mask = torch.ones_like(encoder_states[..., 0]) if attention_mask is None else attention_mask
        source_packing = Packing(source_mask.bool(), static)
        target_packing = Packing(labels != IGNORE_INDEX, static)
        return TeacherForcingOutput(
            encoder_states=source_packing.pack(encoder_states),
            source_packing=source_packing,
            decoder_states=target_packing.pack(decoder_states),
            target_ids=target_packing.pack(labels).clamp_min(0),  # a static packing keeps IGNORE_INDEX
            target_packing=target_packing,
            encoder_outputs=encoder_outputs,
            decoder_outputs=decoder_outputs,
        )

    def _create_decoder_input_ids(self, labels: Tensor) -> Tensor:
        """Shift `labels` right, with the translator's own method if it has one."""
        if not hasattr(self.translator, "prepare_decoder_input_ids_from_labels"):
            return shift_right(labels, self.config.decoder_start_token_id, self.config.pad_token_id)
        nonempty_labels = torch.cat([labels[:, :1].clamp_min(0), labels[:, 1:]], 1)  # mBART cannot shift an empty row
        return self.translator.prepare_decoder_input_ids_from_labels(nonempty_labels)

    def compute_evaluator_states(self, forcing_output: TeacherForcingOutput, past_ids: Tensor) -> Tensor:
        """Return `S_e`, `[target tokens, hidden_size]`, with the packed `past_ids` as past and the targets as future.

        With `evaluator_past="decoder"`, the decoder's states are the past and `past_ids` has no effect.
        """
        if self.evaluator is None:
            raise ValueError("this model has no evaluation module: it was trained with use_evaluator=false")
        target_packing = forcing_output.target_packing
        embeddings = self.translator.get_decoder().get_input_embeddings()
        past_inputs, future_inputs = embeddings(torch.stack([past_ids, forcing_output.target_ids]))
        if self.evaluator.corrects_decoder:
            past_inputs = forcing_output.decoder_states
        future_inputs = future_inputs.masked_fill(target_packing.token_mask[:, None] == 0, 0)
        return self.evaluator(
            past_inputs, future_inputs, target_packing, forcing_output.encoder_states, forcing_output.source_packing
        )

    def _run_evaluator(
        self, forcing_output: TeacherForcingOutput, predicted_ids: Tensor, uses_guidance: bool
    ) -> tuple[Tensor, Distribution]:
        """Return `L_e` and `p_e`. If `uses_guidance`, `p_e` is conditioned on the predicted past."""
        reference_ids = forcing_output.target_ids
        packing = forcing_output.target_packing
        output_layer = self.evaluator_output_layer
        uses_reference_past = self.config.evaluator_past == "reference"
        states = self.compute_evaluator_states(forcing_output, reference_ids if uses_reference_past else predicted_ids)
        distribution, _ = output_layer.compute_fused_distribution(states, packing.token_mask)
        loss = compute_evaluation_loss(distribution, reference_ids, packing, self.config.label_smoothing)
        if uses_guidance and uses_reference_past:
            with torch.no_grad():
                states = self.compute_evaluator_states(forcing_output, predicted_ids)
                distribution = output_layer.compute_distribution(states)
        return loss, distribution

    def _compute_loss_sums(self, forcing_output: TeacherForcingOutput, guidance: str) -> dict[str, Tensor]:
        """Return those of `L_e`, the guidance term and `L_t` that apply, each summed over tokens."""
        config = self.config
        output_layer = self.translator_output_layer
        decoder_states = forcing_output.decoder_states
        reference_ids = forcing_output.target_ids
        packing = forcing_output.target_packing
        loss_sums = {}
        if self.evaluator is None:
            distribution, _ = output_layer.compute_fused_distribution(decoder_states, packing.token_mask)
        elif guidance == "reward":
            # L_t and L_c share one fused pass over the vocabulary. It needs the rewards, which need the argmax first.
            predicted_ids = output_layer.predict_token_ids(decoder_states)
            loss_sums["evaluation"], evaluator_distribution = self._run_evaluator(
                forcing_output, predicted_ids, uses_guidance=True
            )
            rewarded_ids = predicted_ids if config.reward_of == "predicted" else reference_ids
            rewards = compute_rewards(evaluator_distribution, rewarded_ids)
            token_weights = packing.token_mask * (1 + config.guidance_weight * rewards)
            distribution, _ = output_layer.compute_fused_distribution(decoder_states, token_weights)
            loss_sums["guidance"] = compute_reward_loss(distribution, predicted_ids, rewards, packing)
        else:
            distribution, predicted_ids = output_layer.compute_fused_distribution(decoder_states, packing.token_mask)
            loss_sums["evaluation"], evaluator_distribution = self._run_evaluator(
                forcing_output, predicted_ids, uses_guidance=guidance != "none"
            )
            if guidance != "none":
                if guidance == "confident":
                    position_mask = select_confident_positions(evaluator_distribution, distribution, reference_ids)
                elif guidance == "soft":
                    position_mask = torch.ones_like(reference_ids, dtype=torch.bool)
                else:
                    position_mask = predicted_ids != reference_ids
                loss_sums["guidance"] = compute_kl_loss(distribution, evaluator_distribution, position_mask, packing)
        loss_sums["translation"] = compute_translation_loss(
            distribution, reference_ids, packing, config.label_smoothing
        )
        return loss_sums

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        first_phase: bool = False,
        return_logits: bool | None = None,
        num_items_in_batch: Tensor | float | None = None,
        objective: Callable[[TeacherForcingOutput], Tensor] | None = None,
        static: bool = False,
        return_dict: bool | None = None,
        **kwargs: Any,
    ) -> Any:
        """Compute the loss `L_t + L_e + L_c` (equation 14), each term a mean over target tokens.

        Args:
            first_phase: Omit the guidance term.
            return_logits: Whether to compute the logits as well as the loss. By default, only outside training mode.
            num_items_in_batch: The number of target tokens to divide by, when this batch is part of a larger one.
            objective: Returns an additional loss, already weighted and summed over the batch, such as a baseline's.
            static: Compute on the padding too, so that the pass can be captured as a CUDA graph. The loss is the same.
            kwargs: Arguments of the translator. With `labels`, only those of `run_teacher_forcing`.

        Returns:
            With `labels`, an `OutputWithLossTerms`. Without, the translator's output.
        """
        if labels is None:
            require_labels_in_training(self)
            output = self.translator(
                input_ids=input_ids, attention_mask=attention_mask, decoder_input_ids=decoder_input_ids, **kwargs
            )
            return output.to_tuple() if return_dict is False else output
        config = self.config
        kwargs.pop("use_cache", None)  # as in Transformers, a pass with labels keeps no cache
        forcing_output = self.run_teacher_forcing(
            input_ids, attention_mask, labels, decoder_input_ids, static, **kwargs
        )
        loss_sums = self._compute_loss_sums(forcing_output, "none" if first_phase else config.guidance)
        if objective is not None:
            loss_sums["objective"] = objective(forcing_output)
        loss_weights = {"evaluation": config.evaluator_weight, "guidance": config.guidance_weight}
        weighted_sums = [loss_weights.get(name, 1.0) * loss_sum for name, loss_sum in loss_sums.items()]
        target_packing = forcing_output.target_packing
        token_count = target_packing.mask.sum() if num_items_in_batch is None else num_items_in_batch
        logits = None
        if should_return_logits(self, return_logits):
            logits = self.translator_output_layer.compute_logits(target_packing.unpack(forcing_output.decoder_states))
        encoder_outputs = forcing_output.encoder_outputs
        decoder_outputs = forcing_output.decoder_outputs
        output = OutputWithLossTerms(
            loss=torch.stack(weighted_sums).sum() / token_count,
            logits=logits,
            decoder_hidden_states=decoder_outputs.hidden_states,
            decoder_attentions=decoder_outputs.attentions,
            cross_attentions=decoder_outputs.cross_attentions,
            encoder_last_hidden_state=encoder_outputs[0],
            encoder_hidden_states=getattr(encoder_outputs, "hidden_states", None),
            encoder_attentions=getattr(encoder_outputs, "attentions", None),
            loss_terms={name: loss_sum.detach() / token_count for name, loss_sum in loss_sums.items()},
        )
        return output.to_tuple() if return_dict is False else output
