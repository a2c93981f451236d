"""Multi-head attention whose logits can be scaled by the copy scores."""

from typing import NamedTuple

from torch import Tensor, nn

from .packing import Packing


class AttentionModifiers(NamedTuple):
    """Terms that shift or scale the attention logits. Each broadcasts to `[batch, heads, queries, keys]`."""

    mask: Tensor  # additive
    position_bias: Tensor | None = None
    scale_factors: Tensor | None = None


class KeyValuePair(NamedTuple):
    """Projected keys and values, each `[batch, heads, keys, head_dim]`.

    The two products are methods so that a decoding engine can override them for another cache layout.
    """

    keys: Tensor
    values: Tensor

    def compute_attention_logits(self, queries: Tensor) -> Tensor:
        """Convert `[batch, heads, queries, head_dim]` to `[batch, heads, queries, keys]`."""
        return queries @ self.keys.mT

    def compute_weighted_values(self, weights: Tensor) -> Tensor:
        """Convert `[batch, heads, queries, keys]` to `[batch, heads, queries, head_dim]`."""
        return weights.to(self.values.dtype) @ self.values


def compute_attention_weights(attention_logits: Tensor, modifiers: AttentionModifiers) -> Tensor:
    """Return `softmax((E - min E) * scale_factors + mask)`: equations 15 to 17 of Huang et al. (2019).

    `E` is `attention_logits` plus the position bias. The minimum is over unmasked keys, so padding has no effect.
    """
    logits = attention_logits.float()
    if modifiers.position_bias is not None:
        logits = logits + modifiers.position_bias
    if modifiers.scale_factors is not None:
        min_logits = (logits - modifiers.mask).amin(-1, keepdim=True)
        logits = (logits - min_logits) * modifiers.scale_factors
    return (logits + modifiers.mask).softmax(-1)


class Attention(nn.Module):
    """Multi-head attention on packed hidden states."""

    def __init__(
        self, hidden_size: int, num_heads: int, head_dim: int, bias: bool = True, scale_queries: bool = True
    ) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.query_scale = head_dim**-0.5 if scale_queries else None
        self.q_proj = nn.Linear(hidden_size, num_heads * head_dim, bias=bias)
        self.k_proj = nn.Linear(hidden_size, num_heads * head_dim, bias=bias)
        self.v_proj = nn.Linear(hidden_size, num_heads * head_dim, bias=bias)
        self.out_proj = nn.Linear(num_heads * head_dim, hidden_size, bias=bias)

    def _split_heads(self, padded: Tensor) -> Tensor:
        """Convert `[batch, length, heads * head_dim]` to `[batch, heads, length, head_dim]`."""
        return padded.unflatten(-1, (self.num_heads, -1)).transpose(1, 2).contiguous()

    def project_key_values(self, hidden_states: Tensor, packing: Packing) -> KeyValuePair:
        """Return the padded keys and values of packed `hidden_states`."""
        keys = self._split_heads(packing.unpack(self.k_proj(hidden_states)))
        values = self._split_heads(packing.unpack(self.v_proj(hidden_states)))
        return KeyValuePair(keys, values)

    def forward(
        self, hidden_states: Tensor, packing: Packing, key_values: KeyValuePair, modifiers: AttentionModifiers
    ) -> tuple[Tensor, Tensor]:
        """Return the packed output and the attention weights, `[segments, heads, beams * length, keys]`.

        `key_values` has one row for each segment. `packing` may have several consecutive rows for each segment, its
        beams, which then share the keys.
        """
        queries = self.q_proj(hidden_states)
        if self.query_scale is not None:
            queries = queries * self.query_scale
        segment_count = key_values.values.shape[0]
        # [segments, heads, beams * length, head_dim]
        queries = self._split_heads(packing.unpack(queries).reshape(segment_count, -1, queries.shape[-1]))
        weights = compute_attention_weights(key_values.compute_attention_logits(queries), modifiers)
        context = key_values.compute_weighted_values(weights).transpose(1, 2)
        context = context.reshape(packing.batch_size, packing.sequence_length, -1)  # [batch, length, heads * head_dim]
        return self.out_proj(packing.pack(context)), weights
