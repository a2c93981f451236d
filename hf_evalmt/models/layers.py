"""The Transformer layers of the post-editor's encoder, decoder and Predictor, and of the evaluation module."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import ModuleType

from torch import Tensor, nn
from transformers import PreTrainedConfig, initialization
from transformers.activations import ACT2FN
from transformers.modeling_layers import GradientCheckpointingLayer

from .attention import Attention, AttentionModifiers, KeyValuePair
from .packing import Packing


@dataclass(frozen=True)
class LayerConfig:
    """The hyperparameters of a layer. `create_layer_config` reads `CopyAPEConfig` by these field names."""

    hidden_size: int
    num_attention_heads: int
    head_dim: int
    ffn_dim: int
    dropout: float
    activation: str = "relu"
    gated_ffn: bool = False
    use_bias: bool = True
    scale_attention: bool = True
    norm_type: str = "layer"
    norm_first: bool = True
    norm_eps: float = 1e-5
    embedding_norm: bool = False

    def create_norm(self) -> nn.Module:
        norm_class = nn.RMSNorm if self.norm_type == "rms" else nn.LayerNorm
        return norm_class(self.hidden_size, eps=self.norm_eps)

    def create_attention(self) -> Attention:
        return Attention(self.hidden_size, self.num_attention_heads, self.head_dim, self.use_bias, self.scale_attention)


def initialize_weights(module: nn.Module, init: ModuleType = initialization) -> None:
    """Initialize the direct parameters of `module` for training from scratch.

    The default `init`, from Transformers, skips tensors that are already loaded or initialized. `torch.nn.init`
    overwrites them.
    """
    if isinstance(module, nn.Embedding):
        init.normal_(module.weight, std=module.embedding_dim**-0.5)
    elif isinstance(module, nn.Linear):
        bound = module.in_features**-0.5
        init.uniform_(module.weight, -bound, bound)
    elif isinstance(module, nn.LayerNorm | nn.RMSNorm):
        init.ones_(module.weight)
    if isinstance(module, nn.Linear | nn.LayerNorm) and module.bias is not None:
        init.zeros_(module.bias)


class OutputCollector:
    """Collects per-layer outputs for `output_hidden_states` and `output_attentions`. Unrequested ones stay None."""

    def __init__(self, output_hidden_states: bool = False, output_attentions: bool = False) -> None:
        self.hidden_states: tuple[Tensor, ...] | None = () if output_hidden_states else None
        self.attentions: tuple[Tensor, ...] | None = () if output_attentions else None
        self.cross_attentions: tuple[Tensor, ...] | None = () if output_attentions else None

    @classmethod
    def from_arguments(
        cls, config: PreTrainedConfig, output_hidden_states: bool | None, output_attentions: bool | None
    ) -> "OutputCollector":
        """Return a collector for the arguments of a `forward` call. One that is None defaults to `config`."""
        return cls(
            config.output_hidden_states if output_hidden_states is None else output_hidden_states,
            config.output_attentions if output_attentions is None else output_attentions,
        )

    def add_hidden_states(self, hidden_states: Tensor, packing: Packing) -> None:
        if self.hidden_states is not None:
            self.hidden_states += (packing.unpack(hidden_states),)

    def add_attention_weights(self, self_weights: Tensor, cross_weights: Tensor | None = None) -> None:
        if self.attentions is not None:
            self.attentions += (self_weights,)
        if self.cross_attentions is not None and cross_weights is not None:
            # [segments, heads, beams * length, keys] to [segments * beams, heads, length, keys]
            query_length = self_weights.shape[2]
            self.cross_attentions += (cross_weights.unflatten(2, (-1, query_length)).transpose(1, 2).flatten(0, 1),)


class FeedForward(nn.Module):
    """The position-wise feed-forward block, gated if `config.gated_ffn`."""

    def __init__(self, config: LayerConfig) -> None:
        super().__init__()
        hidden_size, ffn_dim = config.hidden_size, config.ffn_dim
        self.up_proj = nn.Linear(hidden_size, ffn_dim, bias=config.use_bias)
        self.gate_proj = nn.Linear(hidden_size, ffn_dim, bias=config.use_bias) if config.gated_ffn else None
        self.down_proj = nn.Linear(ffn_dim, hidden_size, bias=config.use_bias)
        self.activation = ACT2FN[config.activation]

    def forward(self, hidden_states: Tensor) -> Tensor:
        if self.gate_proj is None:
            return self.down_proj(self.activation(self.up_proj(hidden_states)))
        return self.down_proj(self.activation(self.gate_proj(hidden_states)) * self.up_proj(hidden_states))


class Layer(GradientCheckpointingLayer):
    """Self-attention, optional cross-attention and a feed-forward block: equations 1 to 3 of Feng et al. (2020)."""

    def __init__(self, config: LayerConfig, has_cross_attention: bool) -> None:
        super().__init__()
        self.norm_first = config.norm_first
        self.dropout = nn.Dropout(config.dropout)
        self.self_attention = config.create_attention()
        self.self_norm = config.create_norm()
        if has_cross_attention:
            self.cross_attention = config.create_attention()
            self.cross_norm = config.create_norm()
        self.feed_forward = FeedForward(config)
        self.ffn_norm = config.create_norm()

    def _apply_sublayer(self, hidden_states: Tensor, norm: nn.Module, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        """Run `sublayer` with dropout, a residual connection, and `norm` before or after it."""
        if self.norm_first:
            return hidden_states + self.dropout(sublayer(norm(hidden_states)))
        return norm(hidden_states + self.dropout(sublayer(hidden_states)))

    def forward(
        self,
        hidden_states: Tensor,
        packing: Packing,
        modifiers: AttentionModifiers,
        cross_inputs: tuple[KeyValuePair, AttentionModifiers] | None,
        update_cache: Callable[[KeyValuePair], KeyValuePair] | None,
    ) -> tuple[Tensor, ...]:
        """Return the packed hidden states, the self-attention weights and, with `cross_inputs`, the cross ones."""
        attention_weights = []

        def apply_attention(
            attention: Attention, key_values: KeyValuePair, modifiers: AttentionModifiers, inputs: Tensor
        ) -> Tensor:
            output, weights = attention(inputs, packing, key_values, modifiers)
            attention_weights.append(weights)
            return output

        def apply_self_attention(inputs: Tensor) -> Tensor:
            key_values = self.self_attention.project_key_values(inputs, packing)
            if update_cache is not None:
                key_values = update_cache(key_values)
            return apply_attention(self.self_attention, key_values, modifiers, inputs)

        hidden_states = self._apply_sublayer(hidden_states, self.self_norm, apply_self_attention)
        if cross_inputs is not None:
            apply_cross_attention = partial(apply_attention, self.cross_attention, *cross_inputs)
            hidden_states = self._apply_sublayer(hidden_states, self.cross_norm, apply_cross_attention)
        hidden_states = self._apply_sublayer(hidden_states, self.ffn_norm, self.feed_forward)
        return hidden_states, *attention_weights


class Stack(nn.Module):
    """An encoder or decoder without its embeddings: `num_layers` layers, and the norms before and after them."""

    def __init__(self, config: LayerConfig, num_layers: int, has_cross_attention: bool = False) -> None:
        super().__init__()
        self.gradient_checkpointing = False
        self.input_norm = config.create_norm() if config.embedding_norm else nn.Identity()
        self.dropout = nn.Dropout(config.dropout)
        self.layers = nn.ModuleList(Layer(config, has_cross_attention) for _ in range(num_layers))
        self.final_norm = config.create_norm() if config.norm_first else nn.Identity()

    def forward(
        self,
        hidden_states: Tensor,
        packing: Packing,
        modifiers: AttentionModifiers,
        cross_inputs: Sequence[tuple[KeyValuePair, AttentionModifiers]] | None = None,
        update_cache: Callable[[int, KeyValuePair], KeyValuePair] | None = None,
        collector: OutputCollector | None = None,
    ) -> Tensor:
        """Run the layers on packed `[tokens, hidden_size]` states.

        Args:
            modifiers: Those of self-attention.
            cross_inputs: For each layer, the encoder's keys and values, and the modifiers of cross-attention.
            update_cache: Takes a layer index and its new keys and values; returns the cached ones followed by those.
            collector: Receives each layer's hidden states and attention weights.
        """
        collector = collector or OutputCollector()
        hidden_states = self.dropout(self.input_norm(hidden_states))
        for layer_index, layer in enumerate(self.layers):
            collector.add_hidden_states(hidden_states, packing)
            layer_cross_inputs = cross_inputs[layer_index] if cross_inputs else None
            update_layer_cache = partial(update_cache, layer_index) if update_cache else None
            hidden_states, *weights = layer(hidden_states, packing, modifiers, layer_cross_inputs, update_layer_cache)
            collector.add_attention_weights(*weights)
        hidden_states = self.final_norm(hidden_states)
        collector.add_hidden_states(hidden_states, packing)
        return hidden_states
