"""Conversion of T5, Flan-T5 and mT5 to a post-editor backbone."""

from transformers import PreTrainedModel

from .base import Backbone, rename_weights

MODEL_TYPES = ("t5", "mt5")

_NAME_SUBSTITUTIONS = [
    (r"^encoder\.block\.0\..*relative_attention_bias", "encoder.position_bias.table"),
    (r"^decoder\.block\.0\..*relative_attention_bias", "decoder_position_bias.table"),
    (r"^(encoder\.block\.\d+)\.layer\.1", r"\1.layer.2"),
    (r"^encoder\.(block|final_layer_norm)", r"encoder.stack.\1"),
    (r"\.block\.", ".layers."),
    (r"final_layer_norm", "final_norm"),
    (r"layer\.0\.layer_norm", "self_norm"),
    (r"layer\.1\.layer_norm", "cross_norm"),
    (r"layer\.2\.layer_norm", "ffn_norm"),
    (r"layer\.0\.SelfAttention", "self_attention"),
    (r"layer\.1\.EncDecAttention", "cross_attention"),
    (r"layer\.2\.DenseReluDense", "feed_forward"),
    (r"\.([qkv])\.", r".\1_proj."),
    (r"\.o\.", ".out_proj."),
    (r"\.wi_0\.", ".gate_proj."),
    (r"\.wi(_1)?\.", ".up_proj."),
    (r"\.wo\.", ".down_proj."),
]


def convert_model(model: PreTrainedModel) -> Backbone:
    """Return the config fields and weights of `model` under the post-editor's names."""
    config = model.config
    config_fields = {
        "hidden_size": config.d_model,
        "num_attention_heads": config.num_heads,
        "head_dim": config.d_kv,
        "ffn_dim": config.d_ff,
        "encoder_layers": config.num_layers,
        "decoder_layers": config.num_decoder_layers,
        "activation": config.dense_act_fn,
        "gated_ffn": config.is_gated_act,
        "use_bias": False,
        "scale_attention": False,
        "norm_type": "rms",
        "norm_eps": config.layer_norm_epsilon,
        "position_type": "relative",
        "relative_buckets": config.relative_attention_num_buckets,
        "relative_max_distance": config.relative_attention_max_distance,
        "embedding_scale": 1.0,
        "output_scale": config.d_model**-0.5 if getattr(config, "scale_decoder_outputs", False) else 1.0,
    }
    layer_weights = {
        name: weight for name, weight in model.state_dict().items() if ".block." in name or "_norm" in name
    }
    embeddings = {"encoder.embed_tokens.weight": model.shared.weight.data, "lm_head.weight": model.lm_head.weight.data}
    return Backbone(config_fields, rename_weights(layer_weights, _NAME_SUBSTITUTIONS) | embeddings)
