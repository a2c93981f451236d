"""Loads a model directory for inference with torch. Code inside the checkpoint is never executed."""

import copy
from pathlib import Path

from safetensors import SafetensorError
from transformers import AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from ..errors import InputError
from ..languages import Languages, merge_languages
from ..models.checkpoint_format import StrictLoadingPreTrainedModel, load_base_model
from ..pretrained.language_codes import get_marian_languages, needs_languages, set_languages
from .selection import get_default_torch_device


def _get_configured_languages(base_model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> Languages:
    """Return the pair that a multilingual Transformers model was saved with, which a request may override."""
    if getattr(tokenizer, "tgt_lang", None):
        return tokenizer.src_lang, tokenizer.tgt_lang
    return getattr(base_model.config, "source_lang", None), getattr(base_model.config, "target_lang", None)


def _set_base_model_languages(
    base_model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, languages: Languages, model_name: str
) -> None:
    """Configure a Transformers model and its tokenizer in place, and store its languages in its config."""
    source_lang, target_lang = merge_languages(model_name, get_marian_languages(tokenizer), languages)
    default_source_lang, default_target_lang = _get_configured_languages(base_model, tokenizer)
    base_model.config.source_lang = source_lang or default_source_lang
    base_model.config.target_lang = target_lang or default_target_lang
    if any(languages) or needs_languages(base_model, tokenizer):
        set_languages(base_model, tokenizer)
        if needs_languages(base_model, tokenizer):
            raise InputError(f"{model_name}: set source_lang and target_lang to a pair that this model translates")


def configure_languages(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, languages: Languages
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """Return a model and a tokenizer for `languages`. The weights are shared, and the arguments are not modified."""
    if isinstance(model, StrictLoadingPreTrainedModel):
        merge_languages("this model", (model.config.source_lang, model.config.target_lang), languages)
        return model, tokenizer
    model = copy.copy(model)
    model.config, model.generation_config = copy.deepcopy((model.config, model.generation_config))
    if any(languages) or needs_languages(model, tokenizer):
        tokenizer = copy.deepcopy(tokenizer)
    _set_base_model_languages(model, tokenizer, languages, model.name_or_path or "this model")
    return model, tokenizer


def load_model(
    model_directory: Path, device: str | None = None, languages: Languages = (None, None)
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """Load a model in evaluation mode, and its tokenizer.

    Args:
        model_directory: One of our checkpoints, or a Transformers encoder-decoder.
        device: A torch device. The default is a GPU if there is one.
        languages: The language pair for a multilingual Transformers model. Our checkpoints store their own.

    Returns:
        The model and the tokenizer.
    """
    try:
        model = load_base_model(model_directory)
        tokenizer = AutoTokenizer.from_pretrained(model_directory, trust_remote_code=False)
    except (OSError, ValueError, SafetensorError) as error:
        reason = str(error).removeprefix(f"{model_directory}: ").splitlines()[0]
        raise InputError(f"{model_directory}: {reason}") from None
    if not isinstance(model, StrictLoadingPreTrainedModel):
        _set_base_model_languages(model, tokenizer, languages, str(model_directory))
    device = device or get_default_torch_device()
    try:
        return model.to(device).eval(), tokenizer
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"cannot use the device {device}: {error}") from None
