"""Creation of a post-editor and its tokenizer, from scratch or from a checkpoint."""

from typing import Any

import torch
from datasets import Dataset
from transformers import AutoConfig, AutoTokenizer, PreTrainedTokenizerBase

from ...data.corpus import POST_EDITING
from ...data.tokenizer_training import train_tokenizer
from ...errors import InputError
from ...models import CopyAPEConfig, CopyAPEForConditionalGeneration
from ...pretrained.backbones import bert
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
from .augmented_dataset import sample_triplets

_UNIGRAM_SMOOTHING = 0.1  # added to each token's count


def new_post_editor(
    corpus: Dataset,
    init_from: str | None = None,
    size: str | None = None,
    trim_vocabulary: bool = False,
    **settings: Any,
) -> tuple[CopyAPEForConditionalGeneration, PreTrainedTokenizerBase]:
    """Create a post-editor to train on `corpus`.

    Args:
        corpus: The training corpus: from `load_corpus`, or any dataset with such columns or a `translation` column.
        init_from: The path or Hub id of a pretrained backbone, or of a post-editor to continue training. If None, the
            weights are random and a tokenizer is trained on `corpus`.
        size: `tiny` (the default), `small` or `base`. Only without `init_from`.
        trim_vocabulary: Whether to drop the backbone's subwords that `corpus` does not use.
        **settings: Fields of `CopyAPEConfig`, or `paper_form=True` for the paper's settings instead of the defaults.

    Returns:
        The model and its tokenizer.
    """
    validate_settings(
        {name: settings[name] for name in settings.keys() - {"paper_form"}}, CopyAPEConfig, init_from, size
    )
    initial_config = None if init_from is None else AutoConfig.from_pretrained(init_from, trust_remote_code=False)
    corpus, settings = prepare_corpus(corpus, POST_EDITING, settings, initial_config)
    if trim_vocabulary and (init_from is None or isinstance(initial_config, CopyAPEConfig)):
        warn_about_unused_settings(["trim_vocabulary"], "unless init_from is a backbone")
    characters = collect_characters(corpus)
    if init_from is None:
        preset = get_model_preset(size, vocab_size=settings.pop("vocab_size", None))
        model, tokenizer = _create_from_scratch(corpus, preset, settings)
    elif isinstance(initial_config, CopyAPEConfig):
        if settings.pop("paper_form", False):
            raise InputError(f"{init_from}: paper_form cannot be applied to a trained post-editor")
        model = CopyAPEForConditionalGeneration.from_pretrained(init_from, **({"warm_started": True} | settings))
        tokenizer = AutoTokenizer.from_pretrained(init_from)
    else:
        vocabulary_texts = iterate_masked_texts(corpus) if trim_vocabulary else None
        model, tokenizer = CopyAPEForConditionalGeneration.from_backbone(
            init_from, vocabulary_texts=vocabulary_texts, characters=characters, **settings
        )
        model.generation_config.num_beams = DEFAULT_NUM_BEAMS
        if initial_config is not None and initial_config.model_type in bert.MODEL_TYPES:
            _add_unigram_bias(model, tokenizer, corpus)
    warn_about_unused_fields(model.config, settings)
    model.config.known_characters = merge_characters(characters, model.config.known_characters or "")
    return model, tokenizer


def _add_unigram_bias(
    model: CopyAPEForConditionalGeneration, tokenizer: PreTrainedTokenizerBase, corpus: Dataset
) -> None:
    """Add the log frequencies of the tokens in `pe` to the output bias, which fine-tuning's small steps hardly move."""
    post_edits = [post_edit for _, _, post_edit in sample_triplets(corpus)]
    token_ids = torch.tensor([token_id for row in tokenizer(post_edits)["input_ids"] for token_id in row])
    counts = torch.bincount(token_ids, minlength=model.config.vocab_size) + _UNIGRAM_SMOOTHING
    model.lm_head.bias.data += (counts / counts.mean()).log()


def _create_from_scratch(
    corpus: Dataset, preset: ModelPreset, settings: dict[str, Any]
) -> tuple[CopyAPEForConditionalGeneration, PreTrainedTokenizerBase]:
    tokenizer = train_tokenizer(iterate_masked_texts(corpus), preset.vocab_size)
    defaults: dict[str, Any] = {
        "vocab_size": len(tokenizer),
        "hidden_size": preset.hidden_size,
        "num_attention_heads": preset.head_count,
        "head_dim": preset.hidden_size // preset.head_count,
        "ffn_dim": preset.ffn_dim,
        "encoder_layers": preset.layer_count,
        "decoder_layers": preset.layer_count,
        "dropout": preset.dropout,
    }
    model = CopyAPEForConditionalGeneration(CopyAPEConfig.for_new_model(**(defaults | settings)))
    model.generation_config.num_beams = DEFAULT_NUM_BEAMS
    model.generation_config.suppress_tokens = [tokenizer.unk_token_id]
    return model, tokenizer
