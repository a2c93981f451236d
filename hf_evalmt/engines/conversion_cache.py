"""The cache of converted models, in `$HF_HOME/hf_evalmt`."""

import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from .. import __version__
from ..atomic_io import create_directory_atomically, hash_files

MAX_CACHE_ENTRIES = 8
_MODEL_FILE_SUFFIXES = (".json", ".safetensors", ".bin", ".model", ".spm", ".txt")
_MANIFEST_FILE = "manifest.json"


def _get_cache_directory() -> Path:
    """Read the environment on each call; `huggingface_hub.constants` reads it only when it is imported."""
    hf_home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    return Path(hf_home).expanduser() / "hf_evalmt"


def _build_manifest(entry_directory: Path) -> dict[str, str]:
    """Return the hash of each file, by its relative path."""
    paths = (path for path in sorted(entry_directory.rglob("*")) if path.is_file() and path.name != _MANIFEST_FILE)
    return {path.relative_to(entry_directory).as_posix(): hash_files([path]) for path in paths}


def _is_valid_entry(entry_directory: Path) -> bool:
    try:
        return json.loads((entry_directory / _MANIFEST_FILE).read_bytes()) == _build_manifest(entry_directory)
    except (OSError, ValueError):
        return False


def _evict_oldest_entries(cache_directory: Path) -> None:
    entry_directories = sorted(cache_directory.glob("[0-9a-f]*"), key=lambda path: path.stat().st_mtime)
    for entry_directory in entry_directories[:-MAX_CACHE_ENTRIES]:
        shutil.rmtree(entry_directory, ignore_errors=True)


def get_or_create_conversion(model_directory: Path, settings: object, convert: Callable[[Path], object]) -> Path:
    """Return the directory of a converted model, calling `convert(directory)` if it is missing or corrupted.

    The cache key is a hash of the model's files and `settings`, so changed weights never get a stale conversion.
    """
    model_paths = [
        path for path in sorted(model_directory.iterdir()) if path.suffix in _MODEL_FILE_SUFFIXES and path.is_file()
    ]
    cache_directory = _get_cache_directory()
    entry_directory = cache_directory / hash_files(model_paths, f"{__version__} {settings}")
    if _is_valid_entry(entry_directory):
        return entry_directory
    cache_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(cache_directory / ".lock"):
        if not _is_valid_entry(entry_directory):  # another process may have converted it while we waited for the lock
            shutil.rmtree(entry_directory, ignore_errors=True)
            with create_directory_atomically(entry_directory) as staging_directory:
                convert(staging_directory)
                (staging_directory / _MANIFEST_FILE).write_text(json.dumps(_build_manifest(staging_directory)))
            _evict_oldest_entries(cache_directory)
    return entry_directory
