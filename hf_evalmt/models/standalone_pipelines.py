"""The pipelines that a checkpoint carries, for use without hf_evalmt. They call `generate()` and check nothing."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor
from transformers import BatchEncoding, Pipeline


class _GenerationPipeline(Pipeline):
    """Passes every option to `generate()`, and returns one record for each generated sequence."""

    output_field: str

    def __call__(self, inputs: Any, **options: Any) -> list[Any]:
        is_single_input = isinstance(inputs, str | Mapping)
        nbest_lists = super().__call__([inputs] if is_single_input else list(inputs), **options)
        if is_single_input:
            return nbest_lists[0]
        return [records[0] if len(records) == 1 else records for records in nbest_lists]

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return {}, options, {}

    def _encode_texts(self, *texts: str) -> BatchEncoding:
        return self.tokenizer(*texts, return_tensors="pt", return_token_type_ids=False)

    def _forward(self, inputs: BatchEncoding, **options: Any) -> dict[str, Tensor]:
        sequences = self.model.generate(**inputs, **options)  # [rows * sequences per row, length]
        return {"sequences": sequences.unflatten(0, (len(inputs["input_ids"]), -1))}

    def postprocess(self, outputs: dict[str, Tensor]) -> list[dict[str, str]]:
        texts = self.tokenizer.batch_decode(outputs["sequences"][0], skip_special_tokens=True)
        return [{self.output_field: text} for text in texts]


class StandaloneTranslationPipeline(_GenerationPipeline):
    """Takes a source string or a list of them, and returns `[{"translation_text": ...}]`."""

    output_field = "translation_text"

    def preprocess(self, source: str) -> BatchEncoding:
        return self._encode_texts(self.model.config.source_prefix + source)


class StandalonePostEditingPipeline(_GenerationPipeline):
    """Takes `{"src": ..., "mt": ...}` or a list of them, and returns `[{"pe": ...}]`."""

    output_field = "pe"

    def preprocess(self, row: Mapping[str, str]) -> BatchEncoding:
        if not isinstance(row, Mapping) or not {"src", "mt"} <= row.keys():
            raise ValueError('the post-editing pipeline takes {"src": ..., "mt": ...}, or a list of them')
        return self._encode_texts(row["src"], row["mt"])
