"""The evaluation module of Feng et al. (2020), up to its output layer."""

import torch
from torch import Tensor, nn

from .attention import AttentionModifiers
from .configuration_evalmt import EvalMTConfig
from .layers import FeedForward, LayerConfig, Stack
from .packing import Packing, create_additive_mask
from .positions import compute_sinusoidal_embeddings

# With evaluator_past="decoder": the standard deviation, in nats, of an untrained evaluator's correction to the logits.
_CORRECTION_SCALE = 0.35


class EvaluationModule(nn.Module):
    """Predicts each target token from the tokens before it (the past), those after it (the future) and the source.

    All tensor arguments and results are packed, `[tokens, hidden_size]`.
    """

    def __init__(self, config: EvalMTConfig, vocab_size: int) -> None:
        super().__init__()
        hidden_size = config.hidden_size
        layer_config = LayerConfig(
            hidden_size=hidden_size,
            num_attention_heads=config.evaluator_heads,
            head_dim=hidden_size // config.evaluator_heads,
            ffn_dim=config.evaluator_ffn_dim,
            dropout=config.evaluator_dropout,
        )
        self.config = config
        self.dropout = nn.Dropout(layer_config.dropout)
        self.label_embeddings = nn.Embedding(2, hidden_size)  # past, future
        self.corrects_decoder = config.evaluator_past == "decoder"
        if self.corrects_decoder:
            self.past_encoder = layer_config.create_norm()
        else:
            self.past_encoder = Stack(layer_config, config.evaluator_layers)
        is_encoder_shared = config.share_evaluator_encoders and not self.corrects_decoder
        self.future_encoder = None if is_encoder_shared else Stack(layer_config, config.evaluator_layers)
        self.past_proj = nn.Linear(hidden_size, hidden_size, bias=False)
        self.future_proj = nn.Linear(hidden_size, hidden_size, bias=False)
        self.fluency_proj = nn.Linear(hidden_size, hidden_size, bias=False)
        if config.use_faithfulness:
            self.faithfulness_attention = layer_config.create_attention()
            self.faithfulness_norm = layer_config.create_norm()
            self.faithfulness_proj = nn.Linear(hidden_size, hidden_size, bias=False)
        self.feed_forward = FeedForward(layer_config)
        self.fusion_norm = layer_config.create_norm()
        self.lm_head = None if config.tie_evaluator_output else nn.Linear(hidden_size, vocab_size, bias=False)

    def compute_fluency(self, past_inputs: Tensor, future_inputs: Tensor, target_packing: Packing) -> Tensor:
        """Return `A_e = W_p A_p + W_f A_f`, equation 6.

        The inputs are unshifted token embeddings; with `corrects_decoder`, `past_inputs` are the decoder's states.
        They are shifted here, because the residual connection would carry token i into state i despite any mask. A
        zero vector stands for the empty past and the empty future.
        """
        positions = torch.arange(target_packing.sequence_length, device=past_inputs.device)
        position_embeddings = compute_sinusoidal_embeddings(positions, past_inputs.shape[-1]).to(past_inputs.dtype)
        label_embeddings = self.label_embeddings.weight
        input_scale = self.config.evaluator_input_scale
        causal_mask = positions <= positions[:, None]  # [length, length]
        key_mask = target_packing.mask[:, None, None]  # [batch, 1, 1, length]

        future = nn.functional.pad(target_packing.unpack(future_inputs)[:, 1:], (0, 0, 0, 1))  # shifted left
        future = future * input_scale + (position_embeddings + label_embeddings[1])
        if self.corrects_decoder:
            past_states = self.past_encoder(past_inputs)
        else:
            past = nn.functional.pad(target_packing.unpack(past_inputs)[:, :-1], (0, 0, 1, 0))  # shifted right
            past = past * input_scale + (position_embeddings + label_embeddings[0])
            past_modifiers = AttentionModifiers(create_additive_mask(causal_mask & key_mask))
            past_states = self.past_encoder(target_packing.pack(past), target_packing, past_modifiers)
        future_encoder = self.past_encoder if self.future_encoder is None else self.future_encoder
        future_modifiers = AttentionModifiers(create_additive_mask(causal_mask.T & key_mask))
        future_states = future_encoder(target_packing.pack(future), target_packing, future_modifiers)
        return self.past_proj(past_states) + self.future_proj(future_states)

    def compute_faithfulness(
        self, fluency: Tensor, target_packing: Packing, encoder_states: Tensor, source_packing: Packing
    ) -> Tensor:
        """Return `C_e = AddNorm(MultiHead(A_e, H, H))`, equation 7."""
        key_values = self.faithfulness_attention.project_key_values(encoder_states, source_packing)
        modifiers = AttentionModifiers(create_additive_mask(source_packing.mask[:, None, None]))
        attention_output, _ = self.faithfulness_attention(fluency, target_packing, key_values, modifiers)
        return self.faithfulness_norm(fluency + self.dropout(attention_output))

    def compute_fusion(self, fluency: Tensor, faithfulness: Tensor | None) -> Tensor:
        """Return `S_e = AddNorm(FFN(W_a A_e + W_c C_e))`, equations 8 and 9."""
        fused_states = self.fluency_proj(fluency)
        if faithfulness is not None:
            fused_states = fused_states + self.faithfulness_proj(faithfulness)
        return self.fusion_norm(fused_states + self.dropout(self.feed_forward(fused_states)))

    def forward(
        self,
        past_inputs: Tensor,
        future_inputs: Tensor,
        target_packing: Packing,
        encoder_states: Tensor,
        source_packing: Packing,
    ) -> Tensor:
        """Return `S_e`, scaled for the output layer that gives `p_e` (equation 10)."""
        fluency = self.compute_fluency(past_inputs, future_inputs, target_packing)
        faithfulness = None
        if self.config.use_faithfulness:
            faithfulness = self.compute_faithfulness(fluency, target_packing, encoder_states, source_packing)
        fused_states = self.compute_fusion(fluency, faithfulness) * self.config.evaluator_output_scale
        if self.corrects_decoder:
            return past_inputs + _CORRECTION_SCALE * fused_states
        return fused_states
