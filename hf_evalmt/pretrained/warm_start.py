"""Initializing a post-editor from a pretrained backbone.

Saved modeling files import `warm_start` from this module by name, so neither may be renamed.
"""

from typing import Any

import torch
from transformers import AutoConfig, AutoTokenizer, PreTrainedTokenizerBase

from ..atomic_io import FilePath
from ..data.tokenizer_training import BOS_TOKEN, DECODER_START_TOKEN
from ..errors import InputError
from ..models import CopyAPEConfig, CopyAPEForConditionalGeneration, EvalMTConfig
from ..models.checkpoint_format import load_base_model
from .backbones import bart, bert, t5
from .backbones.base import Backbone
from .language_codes import set_tokenizer_languages
from .vocabulary import LosslessVocabulary, Texts

_INITIAL_COPY_SCORE_BIAS = 2.0  # most `mt` words are kept
_SUPPRESSED_TOKEN_BIAS = -30.0
_VOCABULARY_WEIGHT_NAMES = ("encoder.embed_tokens.weight", "lm_head.weight", "lm_head.bias")


def _load_backbone(name: FilePath) -> tuple[Backbone, int | None]:
    """Return the converted backbone and its `decoder_start_token_id`, which is None if it has no decoder."""
    config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    is_evalmt = isinstance(config, EvalMTConfig)
    model_type = config.translator.model_type if is_evalmt else config.model_type
    if model_type in bert.MODEL_TYPES:
        return bert.convert_model(bert.load_encoder(name)), None
    for family in (t5, bart):
        if model_type in family.MODEL_TYPES:
            model = load_base_model(name)
            return family.convert_model(model.translator if is_evalmt else model), config.decoder_start_token_id
    supported_types = ", ".join(t5.MODEL_TYPES + bart.MODEL_TYPES + bert.MODEL_TYPES)
    raise InputError(f"{name}: a post-editor cannot start from a {model_type} model, only from {supported_types}")


def _find_prefix_tokens(
    base_tokenizer: PreTrainedTokenizerBase, source_lang: str | None, target_lang: str | None
) -> dict[str, int]:
    """Map `BOS_TOKEN` and `DECODER_START_TOKEN` to the backbone's `<s>`, `[CLS]` or language code, where it has one."""
    if hasattr(base_tokenizer, "src_lang"):
        if not (source_lang and target_lang):
            return {}
        set_tokenizer_languages(base_tokenizer, source_lang, target_lang)
    candidates = {
        BOS_TOKEN: base_tokenizer("")["input_ids"][:1],
        DECODER_START_TOKEN: base_tokenizer(text_target="")["input_ids"],
    }
    end_token_ids = (base_tokenizer.eos_token_id, base_tokenizer.sep_token_id)
    return {
        token: token_id
        for token, token_ids in candidates.items()
        for token_id in token_ids
        if token_id not in end_token_ids
    }


def _load_backbone_weights(
    model: CopyAPEForConditionalGeneration, backbone: Backbone, vocabulary: LosslessVocabulary
) -> None:
    """Copy the backbone's weights into `model`. Weights without a counterpart keep their initial values."""
    config = model.config
    pretrained_weights = dict(backbone.weights)
    for name in _VOCABULARY_WEIGHT_NAMES:
        if name in pretrained_weights:
            pretrained_weights[name] = vocabulary.remap_embeddings(pretrained_weights[name])
    if config.output_bias:
        suppressed_ids = list(set(vocabulary.tokenizer.all_special_ids) - {config.eos_token_id})
        pretrained_weights["lm_head.bias"][suppressed_ids] = _SUPPRESSED_TOKEN_BIAS
    state_dict = model.state_dict()
    state_dict["encoder.embed_languages.weight"].zero_()
    if config.use_predictor:
        state_dict["encoder.predictor.score.bias"].fill_(_INITIAL_COPY_SCORE_BIAS)
    for name in state_dict:
        pretrained_name = name.replace("mt_stack", "stack")
        if config.predictor_input == "embeddings":
            pretrained_name = pretrained_name.replace(".predictor.", ".")
        state_dict[name] = pretrained_weights.get(pretrained_name, state_dict[name])
    model.load_state_dict(state_dict)


def warm_start(
    name: FilePath, vocabulary_texts: Texts | None = None, characters: str = "", **settings: Any
) -> tuple[CopyAPEForConditionalGeneration, PreTrainedTokenizerBase]:
    """Return a post-editor and its tokenizer. `CopyAPEForConditionalGeneration.from_backbone` has the arguments."""
    backbone, original_start_id = _load_backbone(name)
    base_tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    prefix_tokens = _find_prefix_tokens(base_tokenizer, settings.get("source_lang"), settings.get("target_lang"))
    vocabulary = LosslessVocabulary(base_tokenizer, vocabulary_texts, prefix_tokens, characters)
    tokenizer = vocabulary.tokenizer
    if DECODER_START_TOKEN in prefix_tokens:
        decoder_start_token_id = tokenizer.convert_tokens_to_ids(DECODER_START_TOKEN)
    elif original_start_id == base_tokenizer.pad_token_id:
        decoder_start_token_id = tokenizer.pad_token_id
    else:
        decoder_start_token_id = tokenizer.eos_token_id
    is_tied = torch.equal(backbone.weights["encoder.embed_tokens.weight"], backbone.weights["lm_head.weight"])
    fixed_settings: dict[str, Any] = backbone.config_fields | {
        "vocab_size": len(tokenizer),
        "known_characters": vocabulary.known_characters,
        "pad_token_id": tokenizer.pad_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "decoder_start_token_id": decoder_start_token_id,
        "tie_word_embeddings": is_tied,
    }
    if conflicting_names := sorted(settings.keys() & fixed_settings.keys()):
        raise InputError(f"{name}: the backbone decides {', '.join(conflicting_names)}")
    default_settings: dict[str, Any] = {
        "warm_started": True,
        "dropout": 0.0,
        "decoder_layers": fixed_settings["encoder_layers"],
    }
    config = CopyAPEConfig.for_new_model(
        pretrained_decoder="decoder_layers" in fixed_settings, **(default_settings | fixed_settings | settings)
    )
    model = CopyAPEForConditionalGeneration(config)
    model.backbone_name = str(name)
    model.generation_config.suppress_tokens = [tokenizer.unk_token_id]
    _load_backbone_weights(model, backbone, vocabulary)
    return model.eval(), tokenizer
