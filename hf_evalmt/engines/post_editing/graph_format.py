"""The stored format of an ONNX export: its file names, the keys of its `config.json` and its graphs' tensor names.

Released exports must keep loading, so the stored names are fixed. This module maps them to the names in the code.
"""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import InputError
from ..model_resolution import read_config
from ..protocols import PostEditorInfo
from .batch_decoder import DecoderConfig

GRAPH_FORMAT = 1  # increment when the graphs' inputs or outputs change
ENCODER_FILE = "encoder.onnx"
DECODER_FILE = "decoder.onnx"
TOKENIZER_FILE = "tokenizer.json"

# Each table maps a name in the code to its stored name. A name that is not listed is stored unchanged.
_STORED_CONFIG_KEYS = {
    "max_length": "limit",
    "eos_token_id": "end_id",
    "supports_hints": "reads_hints",
    "layer_count": "layers",
    "head_count": "heads",
    "decoder_start_token_id": "start_id",
}
_STORED_TENSOR_NAMES = {
    # Encoder inputs and outputs
    "mt_indices": "mt_columns",
    "token_mask": "real",
    "scale_factors": "factors",
    "mt_positions": "mt_places",
    "mt_token_mask": "mt_real",
    "mt_scale_factors": "mt_factors",
    "mt_first_indices": "mt_firsts",
    "similarity_matrix": "likeness",
    # Encoder outputs for the shortlist
    "input_token_ids": "own_ids",
    "input_is_first_occurrence": "own_counted",
    "input_token_weights": "own_weights",
    "input_token_biases": "own_biases",
    "mt_input_indices": "own_of_mt",
    "shortlist_mask": "listed_mask",
    # Decoder inputs and outputs
    "kv_cache": "past",
    "flat_indices": "cells",
    "query_indices": "numbers",
    "draft_positions": "drafted",
    "recent_token_ids": "written",
    "top_token_ids": "tokens",
    "top_log_probs": "scores",
    "draft_log_probs": "drafted_scores",
    "new_key_values": "new_keys",
}
_CONFIG_KEYS = {stored_key: key for key, stored_key in _STORED_CONFIG_KEYS.items()}
_TENSOR_NAMES = {stored_name: name for name, stored_name in _STORED_TENSOR_NAMES.items()}


def _rename_tensor(name: str, name_table: dict[str, str]) -> str:
    """Look up `name` without its index suffix, as in `kv_cache_3`."""
    stem = re.sub(r"_\d+$", "", name)
    return name_table.get(stem, stem) + name.removeprefix(stem)


def to_stored_tensor_name(name: str) -> str:
    return _rename_tensor(name, _STORED_TENSOR_NAMES)


def from_stored_tensor_name(stored_name: str) -> str:
    return _rename_tensor(stored_name, _TENSOR_NAMES)


def _rename_keys(values: dict[str, Any], key_table: dict[str, str]) -> dict[str, Any]:
    return {key_table.get(key, key): value for key, value in values.items()}


class ExportConfig(NamedTuple):
    """The contents of an export's `config.json`."""

    info: PostEditorInfo
    decoder_config: DecoderConfig
    unk_token_id: int | None


def write_export_config(config: ExportConfig, export_directory: Path) -> None:
    stored_config = {
        "model_type": "copy_ape",
        "graph_format": GRAPH_FORMAT,
        "info": _rename_keys(asdict(config.info), _STORED_CONFIG_KEYS),
        "shape": _rename_keys(config.decoder_config._asdict(), _STORED_CONFIG_KEYS),
        "unknown_id": config.unk_token_id,
    }
    (export_directory / "config.json").write_text(json.dumps(stored_config, indent=2))


def read_export_config(export_directory: Path) -> ExportConfig:
    stored_config = read_config(export_directory)
    if stored_config["graph_format"] != GRAPH_FORMAT:
        raise InputError(
            f"{export_directory}: has graph_format {stored_config['graph_format']}, but this release of hf_evalmt "
            f"reads {GRAPH_FORMAT}: export the model again"
        )
    return ExportConfig(
        PostEditorInfo(**_rename_keys(stored_config["info"], _CONFIG_KEYS)),
        DecoderConfig(**_rename_keys(stored_config["shape"], _CONFIG_KEYS)),
        stored_config["unknown_id"],
    )
