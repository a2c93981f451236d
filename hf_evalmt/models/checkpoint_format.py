"""Checkpoint format versions, and strict loading: an unknown format or a missing weight is an error."""

from os import PathLike
from pickle import UnpicklingError
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, PreTrainedConfig, PreTrainedModel

FORMAT_VERSION = 5
# For each model type, the fields that format 1 does not store and whose current default would change its behavior.
_FORMAT_1_DEFAULTS = {"copy_ape": {"use_alignment_prior": False}, "evalmt": {"share_evaluator_encoders": False}}


def migrate_config(config_dict: dict[str, Any]) -> dict[str, Any]:
    """Convert the contents of a `config.json` of any released format to the current format."""
    format_version = config_dict.get("format_version")
    if format_version == 1:
        config_dict = _FORMAT_1_DEFAULTS[config_dict["model_type"]] | config_dict
    if format_version in (1, 2, 3, 4):
        config_dict = config_dict | {"format_version": FORMAT_VERSION}
    return config_dict


def validate_config(config: PreTrainedConfig, **field_choices: tuple[str, ...]) -> None:
    """Raise `ValueError` if `config` has a newer format, or a field whose value is not among its `field_choices`."""
    if config.format_version > FORMAT_VERSION:
        raise ValueError(
            f"this checkpoint has format {config.format_version}, but this release of hf_evalmt reads formats up to "
            f"{FORMAT_VERSION}: upgrade hf_evalmt"
        )
    for field_name, choices in field_choices.items():
        value = getattr(config, field_name)
        if value not in choices:
            raise ValueError(f"{field_name} must be one of {', '.join(choices)}, not {value!r}")


def _finalize_loading(name_or_path: str | PathLike[str], model: PreTrainedModel, loading_info: dict[str, Any]) -> None:
    """Freeze sinusoidal tables such as Marian's, and raise `ValueError` if weights are missing.

    `from_pretrained` unfreezes those tables, and initializes missing weights randomly.
    """
    for module in model.modules():
        if "Sinusoidal" in type(module).__name__:
            module.requires_grad_(False)
    if missing_keys := sorted(loading_info["missing_keys"]):
        raise ValueError(
            f"{name_or_path}: incomplete {type(model).__name__} checkpoint: {len(missing_keys)} weights are missing, "
            f"such as {missing_keys[0]}"
        )


def load_base_model(
    name_or_path: str | PathLike[str], auto_class: Any = AutoModelForSeq2SeqLM, **kwargs: Any
) -> PreTrainedModel:
    """Load a standard Transformers model in fp32, strictly. A `pytorch_model.bin` is read with `weights_only`."""
    try:
        model, loading_info = auto_class.from_pretrained(
            name_or_path,
            dtype=torch.float32,
            trust_remote_code=False,
            weights_only=True,
            output_loading_info=True,
            **kwargs,
        )
    except UnpicklingError:
        raise ValueError(f"{name_or_path}: pytorch_model.bin is corrupt, or contains more than weights") from None
    _finalize_loading(name_or_path, model, loading_info)
    return model


class StrictLoadingPreTrainedModel(PreTrainedModel):
    """The base class of both models. It loads only from safetensors, and fails if a weight is missing."""

    supports_gradient_checkpointing = True
    accepts_loss_kwargs = True
    backbone_name: str | None = None  # for the model card; not `name_or_path`, which PEFT takes for the base model

    @classmethod
    def from_pretrained(cls, name: Any, *args: Any, output_loading_info: bool = False, **kwargs: Any) -> Any:
        kwargs["use_safetensors"] = True
        model, loading_info = super().from_pretrained(name, *args, output_loading_info=True, **kwargs)
        _finalize_loading(name, model, loading_info)
        return (model, loading_info) if output_loading_info else model
