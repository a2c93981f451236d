"""`Translator`: translation of text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import batched, chain
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

from ..atomic_io import FilePath
from ..data.tokenizer_adapters import create_vocabulary_check
from ..engines.model_resolution import resolve_model
from ..engines.protocols import TranslationEngine
from ..engines.translation.factory import create_translation_engine
from ..errors import InputError
from ..formats.bilingual.xliff import XliffDocument
from ..languages import Languages, merge_languages
from ..text.masking.policy import Glossary, MaskingPolicy
from ..text.segment_metadata import SegmentMetadata
from ..text.validation.translation_retry import (
    MIN_RETRY_BEAMS,
    DecodedHypothesis,
    ValidatedTranslation,
    gather_coroutines,
    translate_segment,
)
from .batching import (
    ProgressCallback,
    ProgressTracker,
    decode_by_length,
    get_default_batch_size,
    iterate_chunks,
    iterate_metadata,
    map_in_threads,
    validate_segments,
)
from .document_job import TRANSLATE_TASK, DocumentJob
from .translation_memory import TranslationMemory
from .warning_counter import log_warnings

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

_BATCHES_PER_GROUP = 2


@dataclass
class Translation:
    """One translated segment.

    Attributes:
        source: The source segment.
        text: The best translation.
        warnings: Each check that `text` fails.
        alternatives: The next `num_return_sequences - 1` translations, best first.
        from_memory: Whether `text` is an exact match from the translation memory, for which no model was run.
    """

    source: str
    text: str
    warnings: list[str] = field(default_factory=list)
    alternatives: list[str] = field(default_factory=list)
    from_memory: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of the JSONL output."""
        record: dict[str, Any] = {"src": self.source, "mt": self.text, "warnings": self.warnings}
        if self.from_memory:
            record["from_memory"] = True
        return record


class _Segment(NamedTuple):
    source: str
    metadata: SegmentMetadata


class _SearchConfig(NamedTuple):
    num_beams: int
    num_return_sequences: int
    max_new_tokens: int | None
    worker_count: int


@dataclass
class _LazyNBestList:
    """Detokenizes each beam only when it is iterated, since validation rarely needs more than the first."""

    engine: TranslationEngine
    beam_token_ids: list[list[int]]

    def __iter__(self) -> Iterator[DecodedHypothesis]:
        for token_ids in self.beam_token_ids:
            is_finished = token_ids[-1:] == [self.engine.info.eos_token_id]
            yield DecodedHypothesis(self.engine.tokenizer.decode(token_ids), is_finished)


class Translator:
    """Translates text: `Translator(path)(sources)`.

    Args:
        model: A model directory or Hub name, which runs on CTranslate2 if it can be converted; or a loaded model,
            which runs through `generate()`.
        tokenizer: The tokenizer of a loaded model.
        num_beams: The beam size. Defaults to the model's.
        batch_size: The maximum number of sentences per batch. Defaults to 32 on a CPU and 256 on a GPU.
        glossary: Do-not-translate terms, which are copied unchanged.
        memory: A corpus to use as a translation memory. An exact match that passes the checks is the result.
        device: "cpu", "cuda" or "cuda:N". Defaults to a GPU if there is one.
        fp32: Compute in full precision instead of the device's fastest type, which is int8 on a CPU.
        languages: The source and target language tags, for a multilingual Transformers model such as t5-small.
        generation: Additional keyword arguments of `generate()`, for a loaded model.
        revision: The branch, tag or commit of a Hub model.

    Attributes:
        languages: The source and target language tags: the model's, completed from the `languages` argument.
    """

    def __init__(
        self,
        model: "FilePath | PreTrainedModel",
        tokenizer: "PreTrainedTokenizerBase | None" = None,
        *,
        num_beams: int | None = None,
        batch_size: int | None = None,
        glossary: Iterable[str] = (),
        memory: FilePath | None = None,
        device: str | None = None,
        fp32: bool = False,
        languages: Languages = (None, None),
        generation: dict[str, Any] | None = None,
        revision: str | None = None,
    ) -> None:
        self.engine: TranslationEngine
        if isinstance(model, str | PathLike):
            if generation:
                raise InputError("`generation` requires a loaded model, but `model` is a directory or a Hub name")
            model_name = str(model)
            model_directory = resolve_model(model, post_editor=False, revision=revision)
            self.engine = create_translation_engine(model_directory, device, fp32, batch_size, languages)
        else:
            from ..engines.translation.generate_engine import GenerateEngine  # CTranslate2 must run without torch

            model_name = "this model"
            self.engine = GenerateEngine(model, tokenizer, **(generation or {}))
        info = self.engine.info
        self.languages = merge_languages(model_name, info.languages, languages)
        self.num_beams = num_beams or info.num_beams
        self.batch_size = batch_size or get_default_batch_size(self.engine.device)
        is_in_vocabulary = create_vocabulary_check(self.engine.tokenizer, info.known_characters)
        self.masking_policy = MaskingPolicy(Glossary(glossary), is_in_vocabulary)
        self.memory = TranslationMemory(memory, self.languages, self.masking_policy.glossary)

    def __call__(self, sources: Sequence[str]) -> list[str]:
        """Translate a list of segments and log their warnings.

        Args:
            sources: The source segments.

        Returns:
            The translation of each segment, in input order.
        """
        validate_segments(sources=sources)
        results = list(self.stream(sources))
        log_warnings(results)
        return [result.text for result in results]

    def translate_xliff(self, job: FilePath, output: FilePath) -> None:
        """Fill the untranslated, editable targets of an XLIFF file.

        Args:
            job: The path of the XLIFF file to read.
            output: The path of the XLIFF file to write.
        """
        DocumentJob(XliffDocument(job, {}), output, TRANSLATE_TASK).run(self)

    def stream(
        self,
        sources: Iterable[str],
        progress_callback: ProgressCallback | None = None,
        *,
        metadata: Iterable[SegmentMetadata] | None = None,
        num_beams: int | None = None,
        max_new_tokens: int | None = None,
        num_return_sequences: int = 1,
        worker_count: int | None = None,
    ) -> Iterator[Translation]:
        """Translate any number of segments in constant memory.

        Args:
            sources: The source segments.
            progress_callback: Called with the number of segments completed since its last call.
            metadata: The context and the length limit of each segment. A translation that exceeds the limit is
                replaced by another beam that fits, or gets a warning.
            num_beams: Overrides the constructor's beam size.
            max_new_tokens: The maximum number of output tokens per sentence.
            num_return_sequences: The number of translations per segment. All but the best are its `alternatives`.
            worker_count: The maximum number of concurrent batches, for a caller that runs several streams.

        Returns:
            An iterator of one `Translation` for each source, in input order.
        """
        config = _SearchConfig(
            num_beams=max(num_beams or self.num_beams, num_return_sequences),
            num_return_sequences=num_return_sequences,
            max_new_tokens=max_new_tokens,
            worker_count=worker_count or self.engine.worker_count,
        )
        metadata_iterator = iterate_metadata(metadata)
        for chunk in iterate_chunks((source,) for source in sources):
            segments = [_Segment(source, next(metadata_iterator)) for (source,) in chunk]
            memory_index = self.memory.get_index()
            matches = [
                memory_index.find_exact_match(segment.source, segment.source, segment.metadata) for segment in segments
            ]
            unmatched_segments = [segment for segment, match in zip(segments, matches, strict=True) if match is None]
            progress = ProgressTracker(len(chunk), progress_callback)
            nbest_lists = iter(self._translate_in_parallel(unmatched_segments, config, progress))
            for (source, _), match in zip(segments, matches, strict=True):
                if match is None:
                    best, *alternatives = next(nbest_lists)
                    warnings = [f"the translation {violation}" for violation in best.violations]
                    yield Translation(source, best.text, warnings, [alternative.text for alternative in alternatives])
                else:
                    yield Translation(source, match, [], [match] * (num_return_sequences - 1), from_memory=True)

    def _translate_in_parallel(
        self, segments: list[_Segment], config: _SearchConfig, progress: ProgressTracker
    ) -> list[list[ValidatedTranslation]]:
        """Give each worker whole groups of segments of similar length, so that no core is idle during validation."""
        group_size = _BATCHES_PER_GROUP * self.batch_size
        if config.worker_count == 1 or len(segments) <= group_size * config.worker_count:
            return self._translate_segments(segments, config, progress)
        unique_segments = sorted(dict.fromkeys(segments), key=lambda segment: len(segment.source), reverse=True)
        groups = list(batched(unique_segments, group_size))

        def translate_group(group: Sequence[_Segment]) -> list[list[ValidatedTranslation]]:
            return self._translate_segments(group, config._replace(worker_count=1), ProgressTracker())

        nbest_lists = chain.from_iterable(map_in_threads(translate_group, groups, config.worker_count))
        nbest_by_segment = dict(
            zip(unique_segments, progress.track_results(nbest_lists, len(unique_segments)), strict=True)
        )
        progress.report_remaining()
        return [nbest_by_segment[segment] for segment in segments]

    def _translate_segments(
        self, segments: Sequence[_Segment], config: _SearchConfig, progress: ProgressTracker
    ) -> list[list[ValidatedTranslation]]:
        """Run the segments' coroutines in rounds that share batches. A text is decoded once for each beam size."""
        coroutine = gather_coroutines(
            translate_segment(source, self.languages, self.masking_policy, rank, metadata)
            for source, metadata in segments
            for rank in range(config.num_return_sequences)
        )
        nbest_cache: dict[tuple[str, int], Iterable[DecodedHypothesis]] = {}
        try:
            requested_texts = next(coroutine)
            while True:
                num_beams = config.num_beams
                new_texts = [text for text in dict.fromkeys(requested_texts) if (text, num_beams) not in nbest_cache]
                for text, nbest_list in progress.track_results(self._decode_texts(new_texts, config), len(new_texts)):
                    nbest_cache[text, num_beams] = nbest_list
                requested_texts = coroutine.send([nbest_cache[text, num_beams] for text in requested_texts])
                config = config._replace(num_beams=max(num_beams, MIN_RETRY_BEAMS))  # later rounds are retries
        except StopIteration as stop:
            progress.report_remaining()
            return [list(translations) for translations in batched(stop.value, config.num_return_sequences)]

    def _decode_texts(
        self, texts: list[str], config: _SearchConfig
    ) -> Iterator[tuple[str, Iterable[DecodedHypothesis]]]:
        """Yield each of `texts` with its n-best list, which is empty if the text exceeds the model's `max_length`."""
        engine = self.engine
        all_input_ids = engine.tokenizer.encode([engine.info.source_prefix + text for text in texts])
        input_ids_by_text = {}
        for text, input_ids in zip(texts, all_input_ids, strict=True):
            if len(input_ids) <= engine.info.max_length:
                input_ids_by_text[text] = input_ids
            else:
                yield text, []
        decode = partial(engine.translate_batch, num_beams=config.num_beams, max_new_tokens=config.max_new_tokens)
        for text, beam_token_ids in decode_by_length(decode, input_ids_by_text, self.batch_size, config.worker_count):
            yield text, _LazyNBestList(engine, beam_token_ids)
