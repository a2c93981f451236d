"""CopyNet: attention to the `mt`, the copy gate, and the mixture of the copy and generation distributions."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .attention import Attention, AttentionModifiers, KeyValuePair
from .layers import FeedForward, LayerConfig
from .packing import MASK_VALUE, Packing


class CopyAttentionOutput(NamedTuple):
    """CopyNet's output for each packed target token.

    `P_gen` is the softmax of the output layer, `P_copy` the attention summed by token id, and `P` their mixture.
    """

    weights: Tensor  # a_jk, [tokens, mt length]
    gate_logit: Tensor  # [tokens, 1]
    mt_ids: Tensor  # [tokens, mt length]; padding is the EOS token and has weight 0

    def apply_generation_gate(self, generation_log_probs: Tensor) -> Tensor:
        """Return `log((1 - gate) P_gen)`, which is `log P` for a token that is not in the `mt`."""
        return generation_log_probs + nn.functional.logsigmoid(-self.gate_logit)

    def mix_probabilities(self, generation_log_probs: Tensor, copy_probs: Tensor) -> Tensor:
        """Return `log P = log((1 - gate) P_gen + gate P_copy)`, equation 6. All three are `[tokens, candidates]`."""
        copy_log_probs = copy_probs.clamp_min(1e-30).log().masked_fill(copy_probs == 0, MASK_VALUE)
        return torch.logaddexp(
            self.apply_generation_gate(generation_log_probs), copy_log_probs + nn.functional.logsigmoid(self.gate_logit)
        )

    def compute_token_log_probs(self, generation_log_probs: Tensor, token_ids: Tensor) -> Tensor:
        """Return `log P` of `token_ids`, `[tokens, candidates]`, given their `log P_gen`."""
        # P_copy of an id accumulates at its first index in the sorted mt, so no vocabulary-sized tensor is needed.
        sorted_ids = self.mt_ids.sort(-1).values
        first_indices = torch.searchsorted(sorted_ids, self.mt_ids)
        summed_weights = torch.zeros_like(self.weights).scatter_add(1, first_indices, self.weights)
        lookup_indices = torch.searchsorted(sorted_ids, token_ids).clamp_max(sorted_ids.shape[1] - 1)
        is_in_mt = sorted_ids.gather(1, lookup_indices) == token_ids
        return self.mix_probabilities(generation_log_probs, summed_weights.gather(1, lookup_indices) * is_in_mt)

    def compute_vocabulary_log_probs(self, generation_log_probs: Tensor) -> Tensor:
        """Return `log P` from `log P_gen`, both `[tokens, vocabulary]`."""
        mt_log_probs = self.compute_token_log_probs(generation_log_probs.gather(1, self.mt_ids), self.mt_ids)
        log_probs = self.apply_generation_gate(generation_log_probs)
        return log_probs.scatter_reduce_(1, self.mt_ids, mt_log_probs, "amax", include_self=False)


class CopyHead(nn.Module):
    """Computes the copy attention and the copy gate, equations 7 and 9 of Huang et al. (2019)."""

    def __init__(self, config: LayerConfig) -> None:
        super().__init__()
        hidden_size = config.hidden_size
        self.dropout = nn.Dropout(config.dropout)
        self.query_norm = config.create_norm()
        self.key_norm = config.create_norm()
        self.attention = Attention(hidden_size, num_heads=1, head_dim=hidden_size, bias=config.use_bias)
        self.ffn_norm = config.create_norm()
        self.feed_forward = FeedForward(config)
        self.gate = nn.Linear(hidden_size, 1)

    def project_key_values(self, mt_states: Tensor, mt_packing: Packing) -> KeyValuePair:
        """Return the keys and values of the packed encoder states of the `mt`."""
        return self.attention.project_key_values(self.key_norm(mt_states), mt_packing)

    def forward(
        self,
        hidden_states: Tensor,
        target_packing: Packing,
        key_values: KeyValuePair,
        modifiers: AttentionModifiers,
        mt_ids: Tensor,
    ) -> CopyAttentionOutput:
        """Attend from the decoder's packed `hidden_states` to `mt_ids`, `[segments, mt length]`."""
        hidden_states = self.query_norm(hidden_states)
        attention_output, weights = self.attention(hidden_states, target_packing, key_values, modifiers)
        hidden_states = hidden_states + self.dropout(attention_output)
        hidden_states = hidden_states + self.dropout(self.feed_forward(self.ffn_norm(hidden_states)))
        # [segments, 1, beams * length, mt length] to [tokens, mt length]
        weights = target_packing.pack(weights.reshape(target_packing.batch_size, target_packing.sequence_length, -1))
        beam_count = target_packing.batch_size // mt_ids.shape[0]
        segment_indices = target_packing.row_indices // beam_count
        return CopyAttentionOutput(weights, self.gate(hidden_states).float(), mt_ids[segment_indices])
