"""The fingerprint of a run: everything that determines its weights. A run resumes only if its fingerprint matches."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import xxhash
from datasets import Dataset
from huggingface_hub import hf_hub_download
from transformers import PreTrainedTokenizerBase

from ..atomic_io import hash_files

type Fingerprint = dict[str, str]  # the keys appear in the error message about a mismatch

_IGNORED_SETTINGS = re.compile(  # these do not affect the weights, or name inputs whose contents are hashed instead
    "output_dir|overwrite|keep_checkpoints|train|dev|synthetic|init_from|mt_model|exclude|disable_tqdm"
    "|skip_review_ter|report_to|run_name|local_rank|push_to_hub|hub_.*|resume_from_checkpoint"
)


def hash_values(values: Iterable[object]) -> str:
    """Return the hex digest of a sequence of JSON-serializable values."""
    hasher = xxhash.xxh3_128()
    for value in values:
        hasher.update(json.dumps(value).encode())
    return hasher.hexdigest()


def hash_corpus(corpus: Dataset | None) -> str:
    """Return the hex digest of all rows of `corpus`."""
    return hash_values([] if corpus is None else corpus.iter(10_000))


def hash_weights(model_directory: Path) -> str:
    """Return the hex digest of a model's config and weight files."""
    weight_paths = sorted(model_directory.glob("model*.safetensors"))
    if not weight_paths:
        weight_paths = sorted(model_directory.glob("pytorch_model*.bin"))
    return hash_files([model_directory / "config.json", *weight_paths])


def _hash_model(model_name: str, tokenizer: PreTrainedTokenizerBase) -> str:
    """Return the hex digest of a model and a vocabulary. The model has been loaded, so its files are local."""
    model_directory = Path(model_name)
    if not model_directory.is_dir():
        model_directory = Path(hf_hub_download(model_name, "config.json")).parent
    return hash_values([hash_weights(model_directory), sorted(tokenizer.get_vocab().items())])


def compute_fingerprint(
    settings: Mapping[str, object],
    train_corpus: Dataset,
    dev_corpus: Dataset | None,
    init_from: str | None,
    tokenizer: PreTrainedTokenizerBase,
) -> Fingerprint:
    """Return the settings that affect the weights, with the digests of the corpora and of the initial model."""
    fingerprint = {name: str(value) for name, value in settings.items() if not _IGNORED_SETTINGS.fullmatch(name)}
    return fingerprint | {
        "training set": hash_corpus(train_corpus),
        "dev set": hash_corpus(dev_corpus),
        "init_from model": _hash_model(init_from, tokenizer) if init_from else "",
    }
