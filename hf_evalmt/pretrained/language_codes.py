"""Selecting the languages of a multilingual pretrained translator, so that they are saved with its checkpoint."""

from typing import TYPE_CHECKING

from ..errors import InputError
from ..languages import (
    Languages,
    find_closest_language,
    get_base_language,
    is_individual_language,
    languages_conflict,
    languages_match,
)

if TYPE_CHECKING:
    from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

_MAX_EXAMPLE_CODES = 8


def _resolve_language_code(
    tokenizer: "PreTrainedTokenizerBase", model_codes: list[str], language: str | None, setting_name: str
) -> str:
    """Return the model's code for `language`: for `de`, M2M100's `de`, mBART's `de_DE` or NLLB's `deu_Latn`."""
    if code := find_closest_language(language, model_codes):
        return code
    valid_codes = [code for code in model_codes if get_base_language(code)]
    related_codes = [code for code in valid_codes if get_base_language(code) == get_base_language(language)]
    examples = ", ".join((related_codes or valid_codes)[:_MAX_EXAMPLE_CODES])
    raise InputError(
        f"{tokenizer.name_or_path}: set {setting_name} to one of this model's languages, such as {examples}"
    )


def _get_marian_target_codes(tokenizer: "PreTrainedTokenizerBase") -> list[str]:
    """Return the target codes of a multilingual Marian, which expects one before each source, as in `>>fra<<`."""
    return [token[2:-2] for token in getattr(tokenizer, "supported_language_codes", [])]


def _get_t5_prefixes(config: "PreTrainedConfig") -> dict[str, str]:
    """Return the source prefix of each translation task in a T5 config, by task name. mBART's tasks have none."""
    tasks = getattr(getattr(config, "translator", config), "task_specific_params", None) or {}
    return {
        name: task["prefix"] for name, task in tasks.items() if name.startswith("translation_") and task.get("prefix")
    }


def get_marian_languages(tokenizer: "PreTrainedTokenizerBase") -> Languages:
    """Return the languages that a Marian tokenizer declares. A side with several languages is None."""
    source_lang = getattr(tokenizer, "source_lang", None)
    target_lang = getattr(tokenizer, "target_lang", None)
    if target_codes := _get_marian_target_codes(tokenizer):
        target_lang = target_codes[0] if len(target_codes) == 1 else None
    return (
        source_lang if is_individual_language(source_lang) else None,
        target_lang if is_individual_language(target_lang) else None,
    )


def set_tokenizer_languages(
    tokenizer: "PreTrainedTokenizerBase", source_lang: str | None, target_lang: str | None
) -> None:
    """Set `src_lang` and `tgt_lang` of a multilingual tokenizer, so that they also survive `save_pretrained`."""
    model_codes = list(getattr(tokenizer, "lang_code_to_id", None) or tokenizer.all_special_tokens)
    source_code = _resolve_language_code(tokenizer, model_codes, source_lang, "source_lang")
    target_code = _resolve_language_code(tokenizer, model_codes, target_lang, "target_lang")
    tokenizer.src_lang = source_code
    tokenizer.tgt_lang = target_code
    tokenizer.init_kwargs.update(src_lang=source_code, tgt_lang=target_code)


def needs_languages(base_model: "PreTrainedModel", tokenizer: "PreTrainedTokenizerBase") -> bool:
    """Return whether `base_model` is multilingual and has no target language set."""
    if _get_t5_prefixes(base_model.config) or _get_marian_target_codes(tokenizer):
        return not getattr(base_model.config, "source_prefix", "")
    return hasattr(tokenizer, "src_lang") and not tokenizer.tgt_lang


def _select_marian_prefix(prefix: str, target_lang: str | None, tokenizer: "PreTrainedTokenizerBase") -> str:
    if prefix and not languages_conflict(prefix.strip("<> "), target_lang):
        return prefix
    target_codes = _get_marian_target_codes(tokenizer)
    if not target_lang and len(target_codes) == 1:
        target_lang = target_codes[0]
    return f">>{_resolve_language_code(tokenizer, target_codes, target_lang, 'target_lang')}<< "


def _select_source_prefix(config: "PreTrainedConfig", tokenizer: "PreTrainedTokenizerBase") -> str:
    """Return the prefix for the config's languages. An existing one is kept unless it selects other languages."""
    prefix = getattr(config, "source_prefix", "")
    if _get_marian_target_codes(tokenizer):
        return _select_marian_prefix(prefix, config.target_lang, tokenizer)
    task_prefixes = _get_t5_prefixes(config)
    has_languages = config.source_lang and config.target_lang
    if prefix and not (has_languages and prefix in task_prefixes.values()):
        return prefix
    for task_name, task_prefix in task_prefixes.items():
        source_lang, _, target_lang = task_name.removeprefix("translation_").partition("_to_")
        if languages_match(source_lang, config.source_lang) and languages_match(target_lang, config.target_lang):
            return task_prefix
    return ""


def set_languages(model: "PreTrainedModel", tokenizer: "PreTrainedTokenizerBase") -> None:
    """Apply the config's `source_lang` and `target_lang`, which default to those of a Marian tokenizer.

    T5 and Marian get a `source_prefix`. Other families get language codes in the tokenizer and the generation config.
    """
    config = model.config
    marian_source_lang, marian_target_lang = get_marian_languages(tokenizer)
    config.source_lang = config.source_lang or marian_source_lang
    config.target_lang = config.target_lang or marian_target_lang
    config.source_prefix = _select_source_prefix(config, tokenizer)
    if not hasattr(tokenizer, "src_lang"):
        return
    set_tokenizer_languages(tokenizer, config.source_lang, config.target_lang)
    first_token_id, last_token_id = tokenizer(text_target="")["input_ids"]
    # mBART-25 ends a target with its language code, and starts decoding from that code.
    if first_token_id == tokenizer.eos_token_id:
        model.generation_config.decoder_start_token_id = last_token_id
    else:
        model.generation_config.forced_bos_token_id = first_token_id
