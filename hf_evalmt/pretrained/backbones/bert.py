"""Conversion of BERT and XLM-R, whose layers initialize encoder, Predictor and decoder (Correia and Martins 2019)."""

import torch
from transformers import AutoModel, PreTrainedModel, logging

from ...atomic_io import FilePath
from ...models.checkpoint_format import load_base_model
from .base import Backbone, rename_weights

MODEL_TYPES = ("bert", "roberta", "xlm-roberta")

_NAME_SUBSTITUTIONS = [
    (r"^encoder\.layer", "layers"),
    (r"^embeddings\.LayerNorm", "input_norm"),
    (r"attention\.self\.([qkv])\w+", r"self_attention.\1_proj"),
    (r"attention\.output\.dense", "self_attention.out_proj"),
    (r"attention\.output\.LayerNorm", "self_norm"),
    (r"intermediate\.dense", "feed_forward.up_proj"),
    (r"output\.dense", "feed_forward.down_proj"),
    (r"output\.LayerNorm", "ffn_norm"),
]


def load_encoder(name: FilePath) -> PreTrainedModel:
    """Load the encoder, suppressing Transformers' warning about the checkpoint's unused heads."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        return load_base_model(name, AutoModel, add_pooling_layer=False)
    finally:
        logging.set_verbosity(verbosity)


def convert_model(model: PreTrainedModel) -> Backbone:
    """Return the config fields and weights of `model` under the post-editor's names."""
    config = model.config
    embeddings = model.embeddings
    first_position = getattr(embeddings, "padding_idx", -1) + 1
    positions = embeddings.position_embeddings.weight.data[first_position:]
    positions = positions[: len(positions) // 2 * 2]  # half each for the source and the `mt`
    word_embeddings = embeddings.word_embeddings.weight.data
    type_embeddings = embeddings.token_type_embeddings.weight.data
    config_fields = {
        "hidden_size": config.hidden_size,
        "num_attention_heads": config.num_attention_heads,
        "head_dim": config.hidden_size // config.num_attention_heads,
        "ffn_dim": config.intermediate_size,
        "encoder_layers": config.num_hidden_layers,
        "activation": config.hidden_act,
        "norm_first": False,
        "norm_eps": config.layer_norm_eps,
        "position_type": "learned",
        "embedding_scale": 1.0,
        "embedding_norm": True,
        # The logits start with a variance near 1. Unscaled, XLM-R's large embeddings predict worse than chance.
        "output_scale": config.hidden_size**-0.5 / word_embeddings.std().item(),
        "output_bias": True,
        "max_segment_tokens": len(positions) // 2,
    }
    weights = {
        "encoder.embed_tokens.weight": word_embeddings,
        "encoder.embed_positions.weight": positions,
        "encoder.embed_languages.weight": type_embeddings[[0, min(1, len(type_embeddings) - 1)]],
        "decoder_positions.weight": positions + type_embeddings[0],
        "lm_head.weight": word_embeddings,
        "lm_head.bias": torch.zeros(len(word_embeddings)),
    }
    layer_weights = {name: weight for name, weight in model.state_dict().items() if "_embeddings" not in name}
    for name, weight in rename_weights(layer_weights, _NAME_SUBSTITUTIONS).items():
        for target_name in (f"encoder.stack.{name}", f"decoder.{name}", f"decoder.{name.replace('self_', 'cross_')}"):
            weights[target_name] = weight
    return Backbone(config_fields, weights)
