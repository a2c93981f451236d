"""Importing this module registers `pipeline("translation")` and `pipeline("post-editing")`."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from transformers import AutoModelForSeq2SeqLM, Pipeline, PreTrainedModel, PreTrainedTokenizerBase, pipeline
from transformers.pipelines import PIPELINE_REGISTRY, REMOVED_TASKS

from ..engines.model_loading import configure_languages
from ..errors import InputError
from ..languages import Languages
from ..models import CopyAPEConfig
from ..models.pipeline_config import StandalonePipelineConfig
from .batching import validate_segments
from .post_editing.post_editor import PostEditor
from .translator import Translator
from .warning_counter import log_warnings

__all__ = ["PostEditingPipeline", "TranslationPipeline", "pipeline"]

type Record = dict[str, Any]


def _pop_arguments(options: dict[str, Any], function: Callable[..., object]) -> dict[str, Any]:
    """Remove from `options` and return the entries that are parameters of `function`."""
    return {name: options.pop(name) for name in inspect.signature(function).parameters if name in options}


class _TextPipeline(Pipeline):
    """Passes the entire input to `Translator` or `PostEditor`, which batch by length, instead of item by item."""

    def __init__(self, *args: Any, batch_size: int | None = None, **kwargs: Any) -> None:
        self.default_options: dict[str, Any] = {"batch_size": batch_size}
        self.models_by_languages: dict[Languages, tuple[PreTrainedModel, PreTrainedTokenizerBase]] = {}
        super().__init__(*args, **kwargs)
        if isinstance(self.model.config, CopyAPEConfig) != isinstance(self, PostEditingPipeline):
            raise InputError(f"a {self.model.config.model_type} model cannot serve the task {self.task}")
        if self.tokenizer is None:
            raise InputError(f"the task {self.task} needs the model's tokenizer")

    def __call__(self, inputs: Any, **options: Any) -> list[Any]:
        rows = [inputs] if isinstance(inputs, str | Mapping) else list(inputs)
        options = self.default_options | options
        source_lang, target_lang = options.pop("languages", (None, None))
        languages = (options.pop("src_lang", source_lang), options.pop("tgt_lang", target_lang))
        if languages not in self.models_by_languages:
            self.models_by_languages[languages] = configure_languages(self.model, self.tokenizer, languages)
        results = self._forward(rows, *self.models_by_languages[languages], **options)
        is_single_nbest_list = isinstance(inputs, str) and isinstance(results[0], list)
        return results[0] if is_single_nbest_list else results

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        """Store the constructor's options. `Pipeline.__init__` is the only caller."""
        self.default_options |= options
        return {}, {}, {}

    def preprocess(self, inputs: Any) -> Any:
        return inputs

    def postprocess(self, outputs: Any) -> Any:
        return outputs

    def save_pretrained(self, save_directory: Any, **kwargs: Any) -> None:
        """Save the model and the tokenizer. The model carries a standalone pipeline in place of this class."""
        self.model.save_pretrained(save_directory, **kwargs)
        self.tokenizer.save_pretrained(save_directory)


class TranslationPipeline(_TextPipeline):
    """The pipeline of the task "translation".

    Args:
        inputs: A source string, or a list of them.
        **options: `src_lang`, `tgt_lang`, and the keyword arguments of `Translator` and of `generate()`.

    Returns:
        `[{"translation_text": ..., "warnings": [...]}]`. With `num_return_sequences` above 1, a list input gives one
        such list per string, in which only the first record has `warnings`.
    """

    def _forward(
        self,
        sources: list[str],
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        num_return_sequences: int = 1,
        max_new_tokens: int | None = None,
        max_length: int | None = None,
        **options: Any,
    ) -> list[Record] | list[list[Record]]:
        validate_segments(sources=sources)
        if max_length is not None and not max_new_tokens:
            max_new_tokens = max_length - 1  # max_length includes the decoder start token
        if num_return_sequences < 1 or (max_new_tokens is not None and max_new_tokens < 1):
            raise InputError("num_return_sequences and max_new_tokens must be at least 1, and max_length at least 2")
        arguments = _pop_arguments(options, Translator)
        generation = arguments.pop("generation", {}) | options
        translator = Translator(model, tokenizer, generation=generation, **arguments)
        results = list(
            translator.stream(sources, max_new_tokens=max_new_tokens, num_return_sequences=num_return_sequences)
        )
        log_warnings(results)
        records: list[Record] = [{"translation_text": result.text, "warnings": result.warnings} for result in results]
        if num_return_sequences == 1:
            return records
        return [
            [record, *({"translation_text": text} for text in result.alternatives)]
            for record, result in zip(records, results, strict=True)
        ]


class PostEditingPipeline(_TextPipeline):
    """The pipeline of the task "post-editing".

    Args:
        inputs: `{"src": ..., "mt": ...}`, or a list of them.
        **options: The keyword arguments of `PostEditor`.

    Returns:
        `[{"pe": ..., "warnings": [...], "expected_ter": ..., "abstained": ...}]`.
    """

    def _forward(
        self, rows: list[Record], model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, **options: Any
    ) -> list[Record]:
        if not all(isinstance(row, Mapping) and {"src", "mt"} <= row.keys() for row in rows):
            raise InputError('the post-editing pipeline takes {"src": ..., "mt": ...}, or a list of them')
        arguments = _pop_arguments(options, PostEditor)
        if options.get("num_return_sequences") == 1:
            del options["num_return_sequences"]
        if options:
            raise InputError(
                f"post-editing returns one complete post-edit for each mt, so it takes no {', '.join(options)}; "
                "the model's generate() accepts every generation option"
            )
        sources, mts = [row["src"] for row in rows], [row["mt"] for row in rows]
        validate_segments(sources=sources, mts=mts)
        results = list(PostEditor(model, tokenizer, **arguments).stream(zip(sources, mts, strict=True)))
        log_warnings(results)
        return [
            {
                "pe": result.text,
                "warnings": result.warnings,
                "expected_ter": result.expected_ter,
                "abstained": result.abstained,
            }
            for result in results
        ]


StandalonePipelineConfig.has_registered_pipeline = True
REMOVED_TASKS.pop("translation", None)  # otherwise pipeline() rejects this task name
for _task, _pipeline_class in (("translation", TranslationPipeline), ("post-editing", PostEditingPipeline)):
    PIPELINE_REGISTRY.register_pipeline(_task, _pipeline_class, pt_model=AutoModelForSeq2SeqLM, type="text")
