"""Resolves a model name to a local directory and identifies the model's type, without importing torch."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from ..atomic_io import FilePath
from ..errors import InputError

_DOWNLOAD_PATTERNS = ["*.json", "*.safetensors", "*.model", "*.spm", "*.txt", "*.onnx", "*.onnx.data"]
_TOKENIZER_FILES = ("tokenizer.json", "vocab.json", "spiece.model", "sentencepiece.bpe.model")


def read_config(model_directory: Path) -> dict[str, Any]:
    return json.loads((model_directory / "config.json").read_bytes())


def is_post_editor(model_directory: Path) -> bool:
    return read_config(model_directory).get("model_type") == "copy_ape"


def is_onnx_export(model_directory: Path) -> bool:
    return "graph_format" in read_config(model_directory)


def _download_model(repo_id: str, revision: str | None, **hub_options: Any) -> Path:
    """Return the snapshot directory. Pickled weights are downloaded only if there are no safetensors."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError

    download = partial(snapshot_download, repo_id, revision=revision, ignore_patterns=["*/*"], **hub_options)
    try:
        model_directory = Path(download(allow_patterns=_DOWNLOAD_PATTERNS))
        if not any(model_directory.glob("model*.safetensors")):
            model_directory = Path(download(allow_patterns=[*_DOWNLOAD_PATTERNS, "pytorch_model*.bin"]))
    except (OSError, HFValidationError):
        revision_suffix = f" at revision {revision}" if revision else ""
        raise InputError(f"{repo_id}: neither a directory nor a model that the Hub serves{revision_suffix}") from None
    return model_directory


def resolve_model_directory(name: FilePath, revision: str | None = None, **hub_options: Any) -> Path:
    """Return the directory of a local model, or of a Hub model after downloading its `revision`.

    `hub_options`, such as `token` and `cache_dir`, are passed to `snapshot_download`.
    """
    return Path(name) if Path(name).is_dir() else _download_model(str(name), revision, **hub_options)


def resolve_model(
    name: FilePath, post_editor: bool | None, advice: str = "use post-edit", revision: str | None = None
) -> Path:
    """Return the directory of a local or Hub model, after checking its type and that it is complete.

    Args:
        name: A directory or a Hub repository id.
        post_editor: True requires a post-editor, False a translator, and None accepts both.
        advice: Ends the error message if a translator is required and the model is a post-editor.
        revision: The branch, tag or commit of a Hub model. It is ignored for a directory, as in Transformers.
    """
    model_directory = resolve_model_directory(name, revision)
    try:
        has_post_editor = is_post_editor(model_directory)
    except (OSError, ValueError):
        raise InputError(f"{name}: has no readable config.json, so it is not a finished model") from None
    if post_editor is True and not has_post_editor:
        raise InputError(f"{name}: not a post-editor; use translate for a translator")
    if post_editor is False and has_post_editor:
        raise InputError(f"{name}: a post-editor, not a translator; {advice}")
    if not any((model_directory / file_name).exists() for file_name in _TOKENIZER_FILES):
        raise InputError(f"{name}: has no tokenizer")  # Transformers might create an empty one instead of failing
    return model_directory
