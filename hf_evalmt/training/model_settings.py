"""The checks and the language defaults that both model factories apply to their arguments."""

import difflib
from dataclasses import fields
from typing import Any

from datasets import Dataset
from transformers import PreTrainedConfig

from ..data.dataset_columns import normalize_corpus, resolve_dataset_languages
from ..errors import InputError
from .argument_checks import warn_about_unused_settings

_LANGUAGE_FIELDS = ("source_lang", "target_lang")
_DEPENDENT_FIELDS = {  # a field's value, and the prefixes of the fields that have no effect with it
    ("use_evaluator", False): ("evaluator_", "guidance", "reward_of", "share_", "tie_evaluator", "use_faithfulness"),
    ("guidance", "none"): ("guidance_weight", "reward_of"),
    ("guidance", "kl"): ("reward_of",),
    ("guidance", "soft"): ("reward_of",),
    ("guidance", "confident"): ("reward_of",),
    ("evaluator_past", "decoder"): ("share_evaluator_encoders",),
    ("use_predictor", False): ("predictor_", "detach_predictor", "scores_in_", "learn_score_strength"),
    ("use_copynet", False): ("copy_weight", "gate_bias", "scores_in_copynet"),
    ("position_type", "sinusoidal"): ("relative_",),
    ("position_type", "learned"): ("relative_",),
}


def validate_settings(
    settings: dict[str, Any], config_class: type[PreTrainedConfig], init_from: str | None, size: str | None
) -> None:
    """Raise `InputError` for a contradiction, or for an unknown name, which a config would store and never read."""
    if init_from is not None and size is not None:
        raise InputError("init_from and size exclude each other: a checkpoint has its own size")
    field_names = [config_field.name for config_field in fields(config_class)]
    for name in settings:
        if name not in field_names:
            close_matches = difflib.get_close_matches(name, field_names, 1)
            suggestion = f"; did you mean {close_matches[0]}?" if close_matches else ""
            raise InputError(f"{name} is not a field of {config_class.__name__}{suggestion}")


def warn_about_unused_fields(config: PreTrainedConfig, settings: dict[str, Any]) -> None:
    """Warn about each of `settings` that belongs to a disabled part of the model, and does not itself disable one."""
    for (name, value), prefixes in _DEPENDENT_FIELDS.items():
        if getattr(config, name, None) == value:
            unused_names = [key for key, setting in settings.items() if key.startswith(prefixes) and setting]
            warn_about_unused_settings(unused_names, f"with {name} {str(value).lower()}")


def prepare_corpus(
    dataset: Dataset, task: str, settings: dict[str, Any], initial_config: PreTrainedConfig | None
) -> tuple[Dataset, dict[str, Any]]:
    """Return the normalized `dataset`, and `settings` with each language that is known.

    The languages come from `settings`; if it has none, from the initial model; and then from the column names.
    """
    source_lang, target_lang = (settings.get(name) for name in _LANGUAGE_FIELDS)
    if not (source_lang or target_lang):
        source_lang, target_lang = (getattr(initial_config, name, None) for name in _LANGUAGE_FIELDS)
    languages = resolve_dataset_languages(dataset, task, (source_lang, target_lang))
    settings = {name: value for name, value in settings.items() if name not in _LANGUAGE_FIELDS}
    settings |= {name: tag for name, tag in zip(_LANGUAGE_FIELDS, languages, strict=True) if tag}
    return normalize_corpus(dataset, task, languages), settings
