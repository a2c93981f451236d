"""Creation of a translator and its tokenizer, from scratch or from a checkpoint."""

from typing import Any

import torch
from datasets import Dataset
from transformers import (
    AutoConfig,
    AutoTokenizer,
    M2M100Config,
    M2M100ForConditionalGeneration,
    PreTrainedConfig,
    PreTrainedTokenizerBase,
)

from ...data.corpus import TRANSLATION
from ...data.tokenizer_training import train_tokenizer
from ...errors import InputError
from ...models import CopyAPEConfig, EvalMTConfig, EvalMTForConditionalGeneration
from ...models.checkpoint_format import load_base_model
from ...models.layers import initialize_weights
from ...pretrained.backbones import t5
from ...pretrained.language_codes import set_languages
from ...pretrained.vocabulary import make_lossless, suppress_unknown_token
from ..argument_checks import warn_about_unused_settings
from ..model_presets import (
    DEFAULT_NUM_BEAMS,
    ModelPreset,
    collect_characters,
    get_model_preset,
    iterate_masked_texts,
    merge_characters,
)
from ..model_settings import prepare_corpus, validate_settings, warn_about_unused_fields
from ..task import SMALL_CORPUS_ROW_COUNT


def new_translator(
    corpus: Dataset,
    init_from: str | None = None,
    size: str | None = None,
    vocab_size: int | None = None,
    dropout: float | None = None,
    trim_vocabulary: bool = False,
    **settings: Any,
) -> tuple[EvalMTForConditionalGeneration, PreTrainedTokenizerBase]:
    """Create a translator to train on `corpus`.

    Args:
        corpus: The training corpus: from `load_corpus`, or any dataset with such columns or a `translation` column.
        init_from: The path or Hub id of a pretrained encoder-decoder, or of a translator to continue training. A T5
            gets a lossless tokenizer, since its own lacks characters such as `Ö` and `{`. If None, the weights are
            random and a tokenizer is trained on `corpus`.
        size: `tiny` (the default), `small` or `base`. Only without `init_from`.
        vocab_size: The maximum size of a new vocabulary; by default that of `size`.
        dropout: The dropout probability; by default that of `size` or of the checkpoint.
        trim_vocabulary: Whether to drop the subwords of a T5 vocabulary that `corpus` does not use.
        **settings: Fields of `EvalMTConfig`.

    Returns:
        The model and its tokenizer.
    """
    validate_settings(settings, EvalMTConfig, init_from, size)
    config = None if init_from is None else AutoConfig.from_pretrained(init_from, trust_remote_code=False)
    corpus, settings = prepare_corpus(corpus, TRANSLATION, settings, config)
    if trim_vocabulary and (config is None or isinstance(config, EvalMTConfig)):
        warn_about_unused_settings(["trim_vocabulary"], "unless init_from is a backbone")
    if init_from is None or config is None:
        model, tokenizer = _create_from_scratch(corpus, get_model_preset(size, vocab_size, dropout), settings)
    else:
        model, tokenizer = _create_from_checkpoint(
            corpus, init_from, config, vocab_size, dropout, trim_vocabulary, settings
        )
    suppress_unknown_token(model, tokenizer)
    warn_about_unused_fields(model.config, settings)
    return model, tokenizer


def _create_from_checkpoint(
    corpus: Dataset,
    init_from: str,
    config: PreTrainedConfig,
    vocab_size: int | None,
    dropout: float | None,
    trim_vocabulary: bool,
    settings: dict[str, Any],
) -> tuple[EvalMTForConditionalGeneration, PreTrainedTokenizerBase]:
    if isinstance(config, CopyAPEConfig) or not config.is_encoder_decoder:
        raise InputError(f"{init_from}: a {config.model_type} model is not a translator")
    if vocab_size is not None:
        raise InputError(f"{init_from}: the backbone decides vocab_size")
    if dropout is None and config.model_type in t5.MODEL_TYPES and len(corpus) >= SMALL_CORPUS_ROW_COUNT:
        dropout = 0.0  # it only slows a fine-tune of a few epochs, unless the corpus is small enough to overfit
    if dropout is not None:
        base_config = config.translator if isinstance(config, EvalMTConfig) else config
        setattr(base_config, "dropout_rate" if hasattr(base_config, "dropout_rate") else "dropout", dropout)
    if isinstance(config, EvalMTConfig):
        return _load_trained_translator(corpus, init_from, config, settings)
    return _create_from_backbone(corpus, init_from, config, trim_vocabulary, settings)


def _create_from_scratch(
    corpus: Dataset, preset: ModelPreset, settings: dict[str, Any]
) -> tuple[EvalMTForConditionalGeneration, PreTrainedTokenizerBase]:
    """Wrap a random M2M100: the standard Transformer with pre-norm layers, which are stable at a high learning rate."""
    tokenizer = train_tokenizer(iterate_masked_texts(corpus), preset.vocab_size)
    base_config = M2M100Config(
        vocab_size=len(tokenizer),
        d_model=preset.hidden_size,
        encoder_layers=preset.layer_count,
        encoder_attention_heads=preset.head_count,
        encoder_ffn_dim=preset.ffn_dim,
        encoder_layerdrop=0.0,
        decoder_layers=preset.layer_count,
        decoder_attention_heads=preset.head_count,
        decoder_ffn_dim=preset.ffn_dim,
        decoder_layerdrop=0.0,
        dropout=preset.dropout,
        attention_dropout=0.0,
        bos_token_id=None,
    )
    base_model = M2M100ForConditionalGeneration(base_config)
    for module in base_model.modules():
        if module is not base_model.lm_head:
            initialize_weights(module, torch.nn.init)
    defaults = {
        "evaluator_heads": preset.head_count,
        "evaluator_ffn_dim": preset.ffn_dim,
        "evaluator_dropout": preset.dropout,
        "evaluator_input_scale": 1.0,
        "evaluator_output_scale": 1.0,
        "warm_started": False,
    }
    settings = defaults | settings | {"known_characters": collect_characters(corpus)}
    model = EvalMTForConditionalGeneration.from_translator(base_model, **settings)
    model.generation_config.num_beams = DEFAULT_NUM_BEAMS
    return model, tokenizer


def _load_trained_translator(
    corpus: Dataset, init_from: str, config: EvalMTConfig, settings: dict[str, Any]
) -> tuple[EvalMTForConditionalGeneration, PreTrainedTokenizerBase]:
    settings = {"translator": config.translator, "warm_started": True} | settings
    if config.known_characters:
        settings["known_characters"] = merge_characters(collect_characters(corpus), config.known_characters)
    model = EvalMTForConditionalGeneration.from_pretrained(init_from, **settings)
    return model, AutoTokenizer.from_pretrained(init_from)


def _create_from_backbone(
    corpus: Dataset, init_from: str, config: PreTrainedConfig, trim_vocabulary: bool, settings: dict[str, Any]
) -> tuple[EvalMTForConditionalGeneration, PreTrainedTokenizerBase]:
    base_model = load_base_model(init_from, config=config)
    tokenizer = AutoTokenizer.from_pretrained(init_from)
    if config.model_type in t5.MODEL_TYPES:
        if len(corpus) < SMALL_CORPUS_ROW_COUNT:
            # T5 was pretrained without label smoothing. Adapting to it changes the output distribution for all text,
            # which a small corpus does not constrain.
            settings = {"label_smoothing": 0.0} | settings
        characters = collect_characters(corpus)
        vocabulary_texts = iterate_masked_texts(corpus) if trim_vocabulary else None
        tokenizer = make_lossless(base_model, tokenizer, vocabulary_texts, characters)
        if known_characters := getattr(base_model.config, "known_characters", None):
            settings = settings | {"known_characters": merge_characters(characters, known_characters)}
    elif trim_vocabulary:
        raise InputError(f"{init_from}: only a T5-family vocabulary can be trimmed")
    model = EvalMTForConditionalGeneration.from_translator(base_model, **settings)
    set_languages(model, tokenizer)
    model.generation_config.num_beams = DEFAULT_NUM_BEAMS
    return model, tokenizer
