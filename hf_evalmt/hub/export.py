"""Exports a model in the formats that other tools serve."""

import json
import logging
from dataclasses import replace
from pathlib import Path

from transformers import PreTrainedTokenizerBase

from ..atomic_io import FilePath, create_directory_atomically
from ..engines.model_loading import load_model
from ..engines.model_resolution import is_onnx_export, is_post_editor, read_config, resolve_model
from ..engines.post_editing.factory import convert_to_onnx
from ..engines.post_editing.graph_format import read_export_config, write_export_config
from ..engines.protocols import UnsupportedModelError
from ..engines.translation.ctranslate2_export import export_ctranslate2, extract_base_model
from ..errors import InputError
from ..languages import Languages, merge_languages

logger = logging.getLogger(__name__)


def _save_portable_tokenizer(tokenizer: PreTrainedTokenizerBase, output_directory: Path) -> None:
    """Save `tokenizer` under names that Transformers 4 reads too, since many serving tools still run on it."""
    tokenizer.save_pretrained(output_directory)
    config_path = output_directory / "tokenizer_config.json"
    config = json.loads(config_path.read_bytes())
    if config["tokenizer_class"] == "TokenizersBackend":
        config["tokenizer_class"] = "PreTrainedTokenizerFast"
    if isinstance(config.get("extra_special_tokens"), list):
        config["additional_special_tokens"] = config.pop("extra_special_tokens")
    config_path.write_text(json.dumps(config, indent=2))


def _export_post_editor(model_directory: Path, languages: Languages, output_directory: Path) -> None:
    convert_to_onnx(model_directory, output_directory)
    config = read_export_config(output_directory)
    info = replace(config.info, source_lang=languages[0], target_lang=languages[1])
    write_export_config(config._replace(info=info), output_directory)


def _export_translator(model_directory: Path, languages: Languages, export_format: str, output_directory: Path) -> None:
    model, tokenizer = load_model(model_directory, "cpu", languages)
    declared_languages = (model.config.source_lang, model.config.target_lang)
    model.config.source_lang, model.config.target_lang = merge_languages(
        str(model_directory), declared_languages, languages
    )
    if export_format == "transformers":
        extract_base_model(model).save_pretrained(output_directory)
    else:
        export_ctranslate2(model, tokenizer, output_directory)
    _save_portable_tokenizer(tokenizer, output_directory)
    if source_prefix := getattr(model.config, "source_prefix", ""):
        logger.info(f"Start each source with {source_prefix!r}")


def _resolve_export_format(model_name: FilePath, model_directory: Path, export_format: str | None) -> str:
    """Return `export_format` or the model's default, and raise `InputError` if the model does not support it."""
    if is_onnx_export(model_directory):
        raise InputError(f"{model_name}: is an export already")
    if is_post_editor(model_directory):
        if export_format not in (None, "onnx"):
            raise InputError(
                f"{model_name}: a post-editor is exported only as onnx, since {export_format} has no copy mixture"
            )
        return "onnx"
    if export_format not in (None, "transformers", "ctranslate2"):
        raise InputError(
            f"{model_name}: a translator is exported as transformers or ctranslate2, not as {export_format}"
        )
    return export_format or "transformers"


def export_model(
    model_name: FilePath,
    output_directory: FilePath,
    export_format: str | None = None,
    languages: Languages = (None, None),
) -> None:
    """Export a translator or a post-editor.

    Args:
        model_name: A model directory or a Hub repository id.
        output_directory: Must be missing or empty. It is created only if the export succeeds.
        export_format: `transformers` (the default) or `ctranslate2` for a translator, and `onnx` for a post-editor.
        languages: The source and target language tags, for a multilingual model or one that declares none.
    """
    model_directory = resolve_model(model_name, post_editor=None)
    export_format = _resolve_export_format(model_name, model_directory, export_format)
    if export_format == "onnx":
        config = read_config(model_directory)
        languages = merge_languages(str(model_name), (config.get("source_lang"), config.get("target_lang")), languages)
    with create_directory_atomically(output_directory) as staging_directory:
        try:
            if export_format == "onnx":
                _export_post_editor(model_directory, languages, staging_directory)
            else:
                _export_translator(model_directory, languages, export_format, staging_directory)
        except UnsupportedModelError as error:
            raise InputError(f"{model_name}: cannot be exported as {export_format}: {error}") from None
