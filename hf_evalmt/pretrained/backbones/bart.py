"""Conversion of Marian, BART, mBART, M2M100 and NLLB to a post-editor backbone."""

import torch
from torch import Tensor
from transformers import PreTrainedModel

from ...errors import InputError
from .base import Backbone, rename_weights

MODEL_TYPES = ("marian", "bart", "mbart", "m2m_100")

_NAME_SUBSTITUTIONS = [
    (r"^encoder\.(layer)", r"encoder.stack.\1"),
    (r"layernorm_embedding", "input_norm"),
    (r"\.layer_norm\.", ".final_norm."),
    (r"self_attn_layer_norm", "self_norm"),
    (r"encoder_attn_layer_norm", "cross_norm"),
    (r"final_layer_norm", "ffn_norm"),
    (r"self_attn", "self_attention"),
    (r"encoder_attn", "cross_attention"),
    (r"fc1", "feed_forward.up_proj"),
    (r"fc2", "feed_forward.down_proj"),
]


def _get_position_embeddings(stack: PreTrainedModel, position_count: int) -> Tensor:
    """Return `[position_count, hidden]`. Sinusoids are copied as learned embeddings, since each family's differ."""
    embedding = stack.embed_positions
    weight = embedding.weights if hasattr(embedding, "weights") else embedding.weight.data
    return weight[getattr(embedding, "offset", 0) :][:position_count]


def convert_model(model: PreTrainedModel) -> Backbone:
    """Return the config fields and weights of `model` under the post-editor's names."""
    config = model.config
    encoder, decoder = model.model.encoder, model.model.decoder
    input_embeddings = encoder.embed_tokens.weight.data
    output_embeddings = model.lm_head.weight.data
    if not torch.equal(input_embeddings, decoder.embed_tokens.weight):
        raise InputError(f"{model.name_or_path}: has a vocabulary for each language, but copying needs a joint one")
    for field_name in ("attention_heads", "ffn_dim"):
        if getattr(config, f"encoder_{field_name}") != getattr(config, f"decoder_{field_name}"):
            raise InputError(f"{model.name_or_path}: its encoder and decoder differ in {field_name}")
    config_fields = {
        "hidden_size": config.d_model,
        "num_attention_heads": config.encoder_attention_heads,
        "head_dim": config.d_model // config.encoder_attention_heads,
        "ffn_dim": config.encoder_ffn_dim,
        "encoder_layers": config.encoder_layers,
        "decoder_layers": config.decoder_layers,
        "activation": config.activation_function,
        "norm_first": hasattr(encoder, "layer_norm"),
        "position_type": "learned",
        "embedding_scale": config.d_model**0.5 if config.scale_embedding else 1.0,
        "embedding_norm": hasattr(encoder, "layernorm_embedding"),
        "output_bias": True,
        "max_segment_tokens": config.max_position_embeddings // 2,
    }
    position_count = 2 * config_fields["max_segment_tokens"]
    layer_weights = {name: weight for name, weight in model.model.state_dict().items() if ".layer" in name}
    weights = rename_weights(layer_weights, _NAME_SUBSTITUTIONS) | {
        "encoder.embed_tokens.weight": input_embeddings,
        "encoder.embed_positions.weight": _get_position_embeddings(encoder, position_count),
        "decoder_positions.weight": _get_position_embeddings(decoder, position_count),
        "lm_head.weight": output_embeddings,
        "lm_head.bias": getattr(model, "final_logits_bias", torch.zeros(len(output_embeddings))).flatten(),
    }
    return Backbone(config_fields, weights)
