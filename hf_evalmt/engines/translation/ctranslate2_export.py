"""Converts a translator to a CTranslate2 model, and verifies it against the original."""

import json
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import ctranslate2
import torch
from ctranslate2.converters import TransformersConverter
from transformers import BartConfig, PreTrainedModel, PreTrainedTokenizerBase

from ...models import EvalMTForConditionalGeneration
from ..protocols import UnsupportedModelError

# These model types use the converter's BART loader, which reads these two settings. Its Marian loader would start
# decoding from a zero vector, which fine-tuning does not preserve.
_BART_LOADER_SETTINGS = {
    "bart": {"normalize_before": False, "normalize_embedding": True},
    "mbart": {"normalize_before": True, "normalize_embedding": True},
    "marian": {"normalize_before": False, "normalize_embedding": False},
}
_UNSUPPORTED_GENERATION_SETTINGS = ("do_sample", "min_length", "min_new_tokens", "sequence_bias")


def extract_base_model(model: PreTrainedModel) -> PreTrainedModel:
    """Return the Transformers model inside our translator, with its generation config; any other model unchanged."""
    if not isinstance(model, EvalMTForConditionalGeneration):
        return model
    model.translator.generation_config = model.generation_config
    model.translator.config.update(
        {
            "source_prefix": model.config.source_prefix,
            "known_characters": model.config.known_characters,
            "task_specific_params": None,
        }
    )
    return model.translator


def export_ctranslate2(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, output_directory: Path, quantization: str = "float32"
) -> None:
    """Write the model, or raise `UnsupportedModelError`. `model` must be in fp32 on the CPU, and may be modified."""
    model = extract_base_model(model)
    generation_config = model.generation_config
    bad_words_ids = generation_config.bad_words_ids
    if bad_words_ids == [[model.config.pad_token_id]] and hasattr(model, "final_logits_bias"):
        model.final_logits_bias[0, model.config.pad_token_id] = -1e4
        bad_words_ids = None
    suppressed_ids = set(generation_config.suppress_tokens or ()) - {tokenizer.unk_token_id}
    settings = {name: getattr(generation_config, name) for name in _UNSUPPORTED_GENERATION_SETTINGS}
    settings |= {"bad_words_ids": bad_words_ids, "suppress_tokens": suppressed_ids}
    if ignored_names := [name for name, value in settings.items() if value]:
        raise UnsupportedModelError(f"CTranslate2 would ignore the generation config's {', '.join(ignored_names)}")
    _run_converter(model, tokenizer, output_directory, "float32")
    _verify_conversion(model, output_directory)
    if quantization != "float32":
        _run_converter(model, tokenizer, output_directory, quantization)


class _InMemoryConverter(TransformersConverter):
    """Converts a loaded model. `config_directory` only selects the converter's loader."""

    def __init__(self, config_directory: str, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        super().__init__(config_directory)
        self.model = model
        self.tokenizer = tokenizer

    def load_model(self, *args: Any, **kwargs: Any) -> PreTrainedModel:
        return self.model

    def load_tokenizer(self, *args: Any, **kwargs: Any) -> SimpleNamespace:
        """Return the tokenizer attributes that the converter reads, with a unique token for each output row."""
        tokenizer = self.tokenizer
        id_to_token = {token_id: token for token, token_id in tokenizer.get_vocab().items()}
        id_to_token |= getattr(tokenizer, "id_to_lang_token", {})  # M2M100's get_vocab omits these
        vocabulary: dict[str, int] = {}
        for token_id in range(len(self.model.get_output_embeddings().weight)):
            token = id_to_token.get(token_id)
            vocabulary[f"<unused {token_id}>" if token is None or token in vocabulary else token] = token_id
        return SimpleNamespace(
            get_vocab=vocabulary.copy,
            convert_ids_to_tokens=id_to_token.get,
            special_tokens_map={},
            bos_token=tokenizer.bos_token or tokenizer.eos_token,
            **{name: getattr(tokenizer, name) for name in ("eos_token", "pad_token", "unk_token", "unk_token_id")},
        )


def _run_converter(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, output_directory: Path, quantization: str
) -> None:
    model_type = model.config.model_type
    loader_config = model.config
    if model_type in _BART_LOADER_SETTINGS:
        model.config.update(_BART_LOADER_SETTINGS[model_type])
        loader_config = BartConfig()
    with tempfile.TemporaryDirectory() as config_directory:
        loader_config.save_pretrained(config_directory)
        converter = _InMemoryConverter(config_directory, model, tokenizer)
        try:
            converter.convert(str(output_directory), None, quantization, force=True)
        except (ValueError, KeyError, AttributeError, NotImplementedError) as error:
            raise UnsupportedModelError(f"CTranslate2's converter does not support this {model_type} model") from error
    config_path = output_directory / "config.json"
    config = json.loads(config_path.read_bytes())
    config["decoder_start_token"] = tokenizer.convert_ids_to_tokens(model.generation_config.decoder_start_token_id)
    config_path.write_text(json.dumps(config, indent=2))


@torch.no_grad()
def _verify_conversion(model: PreTrainedModel, directory: Path) -> None:
    """Compare log-probabilities, because the converter makes unchecked assumptions about token ids and embeddings."""
    vocabulary = json.loads((directory / "shared_vocabulary.json").read_bytes())
    token_ids = [*range(len(vocabulary) // 2, len(vocabulary))[:6], model.config.eos_token_id]
    input_ids = torch.tensor([token_ids])
    decoder_input_ids = torch.tensor([[model.generation_config.decoder_start_token_id, *token_ids[:-1]]])
    logits = model(input_ids=input_ids, decoder_input_ids=decoder_input_ids).logits[0]
    expected = logits.log_softmax(-1).gather(1, input_ids.T).flatten()
    tokens = [vocabulary[token_id] for token_id in token_ids]
    [result] = ctranslate2.Translator(str(directory), compute_type="float32").score_batch([tokens], [tokens[:-1]])
    if not torch.allclose(torch.tensor(result.log_probs), expected, atol=2e-3, rtol=2e-3):
        raise UnsupportedModelError("the converted model gives other probabilities than the original")
