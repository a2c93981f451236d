"""Runs a translator on CTranslate2. torch is imported only to convert the model."""

import ctypes
import json
import re
import sys
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from ...data.tokenizer_adapters import BackendTokenizerAdapter, TokenizerAdapter, TransformersTokenizerAdapter
from ...languages import Languages
from ..conversion_cache import get_or_create_conversion
from ..protocols import TranslatorInfo, get_max_translation_length
from ..selection import UnsupportedDeviceError, has_cuda_device
from ..threads import allocate_threads
from .token_pairs import TokenIdPair

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_ENGINE_CONFIG_FILE = "engine.json"
_CONVERSION_FORMAT = 2  # part of the cache key; increment it when `_convert_model` writes something else
_MAX_CPU_SCORING_TOKENS = 128  # per pass, which holds the logits of all its tokens; larger passes are slower
_TOKENIZATION_SPACE_PATTERN = re.compile(r" ([.?!,])| (') (?![.?!,])| (n't|'(?:m|s|ve|re))")


class _SpaceCleaningTokenizerAdapter(BackendTokenizerAdapter):
    """Applies `clean_up_tokenization_spaces` without Transformers, whose tokenizers import torch."""

    def decode(self, token_ids: list[int]) -> str:
        return _TOKENIZATION_SPACE_PATTERN.sub(r"\1\2\3", super().decode(token_ids))


class CTranslate2Engine:
    """A `TranslationEngine` for a directory that `_convert_model` wrote."""

    def __init__(self, directory: Path, device: str, compute_type: str, batch_size: int | None) -> None:
        import ctranslate2

        config = json.loads((directory / _ENGINE_CONFIG_FILE).read_bytes())
        self.info = TranslatorInfo(**config["info"])
        self.forced_bos_token_id = config["forced_bos_token_id"]
        self.decoding_options = config["decoding_options"]
        self.vocabulary = json.loads((directory / "shared_vocabulary.json").read_bytes())
        self.token_to_id = {token: token_id for token_id, token in enumerate(self.vocabulary)}
        self.tokenizer = _load_tokenizer(directory, config["unk_token_id"], config["cleans_up_spaces"])
        self.device, device_index = _parse_device(device)
        self.worker_count, thread_count = allocate_threads(batch_size if self.device == "cpu" else 1)
        self.translator = ctranslate2.Translator(
            str(directory),
            self.device,
            device_index=device_index,
            compute_type=compute_type,
            inter_threads=self.worker_count,
            intra_threads=thread_count,
        )
        if self.device != "cpu":
            # CUDA libraries are loaded by the first matrix product, which a single token may not trigger. Fail now.
            _load_cublas_wheel()
            self.translator.translate_batch([self.vocabulary[-1:] * 3], max_decoding_length=1)

    def translate_batch(
        self, input_ids: list[list[int]], num_beams: int, max_new_tokens: int | None
    ) -> list[list[list[int]]]:
        max_length = get_max_translation_length(max(map(len, input_ids)), self.info.max_length) - 1
        target_prefix = None
        if self.forced_bos_token_id is not None:
            target_prefix = [[self.vocabulary[self.forced_bos_token_id]]] * len(input_ids)
        results = self.translator.translate_batch(
            list(map(self._get_tokens, input_ids)),
            target_prefix=target_prefix,
            beam_size=num_beams,
            num_hypotheses=num_beams,
            max_input_length=0,
            min_decoding_length=0,
            max_decoding_length=min(max_length, max_new_tokens or max_length),
            return_end_token=True,
            **self.decoding_options,
        )
        return [[[self.token_to_id[token] for token in tokens] for tokens in result.hypotheses] for result in results]

    def score_batch(self, pairs: Sequence[TokenIdPair]) -> list[list[float]]:
        prefix_ids = self._get_target_prefix()
        results = self.translator.score_batch(
            [self._get_tokens(source_ids) for source_ids, _ in pairs],
            [self._get_tokens(prefix_ids + target_ids) for _, target_ids in pairs],
            max_batch_size=_MAX_CPU_SCORING_TOKENS if self.device == "cpu" else 0,
            batch_type="tokens",
            max_input_length=0,
        )
        return [result.log_probs[len(prefix_ids) :] for result in results]

    def _get_tokens(self, token_ids: list[int]) -> list[str]:
        return [self.vocabulary[token_id] for token_id in token_ids]

    def _get_target_prefix(self) -> list[int]:
        """Return the special tokens before the text of a target: its language code, or those that start a source."""
        if self.forced_bos_token_id is not None:
            return [self.forced_bos_token_id]
        [special_ids] = self.tokenizer.encode([""])
        return list(takewhile(lambda token_id: token_id != self.info.eos_token_id, special_ids))


def create_ctranslate2_engine(
    model_directory: Path, device: str, fp32: bool, batch_size: int | None, languages: Languages
) -> CTranslate2Engine:
    """Convert the model unless it is cached, and load it. Raises `UnsupportedModelError`, `UnsupportedDeviceError`."""
    import ctranslate2

    is_cpu = device.startswith("cpu")
    if not is_cpu and not has_cuda_device():
        raise UnsupportedDeviceError("it found no CUDA device")
    quantization = "int8" if is_cpu and not fp32 else "float32"
    settings = _CONVERSION_FORMAT, ctranslate2.__version__, quantization, languages
    directory = get_or_create_conversion(
        model_directory, settings, partial(_convert_model, model_directory, languages, quantization)
    )
    try:
        return CTranslate2Engine(directory, device, _select_compute_type(device, fp32), batch_size)
    except (RuntimeError, ValueError) as error:
        if is_cpu:
            raise
        raise UnsupportedDeviceError(str(error)) from error


def _parse_device(device: str) -> tuple[str, int]:
    """Return the type and the index of a device such as `cuda:1`."""
    device_type, _, device_index = device.partition(":")
    return device_type, int(device_index or 0)


def _select_compute_type(device: str, fp32: bool) -> str:
    """Never select fp16, which `auto` would on a GPU: T5's activations overflow it."""
    import ctranslate2

    device_type, device_index = _parse_device(device)
    fastest_type = "int8_float32" if device_type == "cpu" else "bfloat16"
    if not fp32 and fastest_type in ctranslate2.get_supported_compute_types(device_type, device_index):
        return fastest_type
    return "float32"


def _load_cublas_wheel() -> None:
    """CTranslate2 needs cuBLAS 12 on a GPU, and does not search the directory where pip installs it."""
    for directory in sys.path:
        for library_path in Path(directory).glob("nvidia/cublas/lib/libcublas.so.12"):
            ctypes.CDLL(str(library_path))


def _load_tokenizer(directory: Path, unk_token_id: int | None, cleans_up_spaces: bool) -> TokenizerAdapter:
    if (directory / "tokenizer.json").exists():
        adapter_class = _SpaceCleaningTokenizerAdapter if cleans_up_spaces else BackendTokenizerAdapter
        return adapter_class.from_file(directory / "tokenizer.json", unk_token_id)
    from transformers import AutoTokenizer

    return TransformersTokenizerAdapter(AutoTokenizer.from_pretrained(directory / "tokenizer"))


def _cleans_up_spaces(tokenizer: "PreTrainedTokenizerBase") -> bool:
    """Decode a sample, because Transformers ignores `clean_up_tokenization_spaces` for some types of tokenizer."""
    token_ids = tokenizer("a .", add_special_tokens=False)["input_ids"]
    return tokenizer.decode(token_ids) != tokenizer.decode(token_ids, clean_up_tokenization_spaces=False)


def _convert_model(model_directory: Path, languages: Languages, quantization: str, output_directory: Path) -> None:
    """Write the CTranslate2 model, its tokenizer and the engine's config."""
    from ..model_loading import load_model
    from .ctranslate2_export import export_ctranslate2
    from .generate_engine import get_translator_info

    model, tokenizer = load_model(model_directory, "cpu", languages)
    generation_config = model.generation_config
    export_ctranslate2(model, tokenizer, output_directory, quantization)
    config = {
        "info": asdict(get_translator_info(model)),
        "decoding_options": {
            "length_penalty": 1.0 if generation_config.length_penalty is None else generation_config.length_penalty,
            "repetition_penalty": generation_config.repetition_penalty or 1.0,
            "no_repeat_ngram_size": generation_config.no_repeat_ngram_size or 0,
            "disable_unk": bool(generation_config.suppress_tokens),  # the export rejects any other suppressed token
        },
        "forced_bos_token_id": generation_config.forced_bos_token_id,
        "unk_token_id": tokenizer.unk_token_id,
        "cleans_up_spaces": _cleans_up_spaces(tokenizer),
    }
    (output_directory / _ENGINE_CONFIG_FILE).write_text(json.dumps(config))
    if tokenizer.is_fast:
        tokenizer("")  # a multilingual tokenizer sets its source language's template when it is called
        tokenizer.backend_tokenizer.save(str(output_directory / "tokenizer.json"))
    else:
        tokenizer.save_pretrained(output_directory / "tokenizer")  # includes the configured languages
