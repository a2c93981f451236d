"""`PostEditor`: automatic post-editing of text."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from ...atomic_io import FilePath
from ...engines.model_resolution import resolve_model
from ...engines.post_editing.factory import create_post_editing_engine
from ...engines.protocols import NEVER_EDIT, PostEditingEngine
from ...formats.bilingual.xliff import XliffDocument
from ...formats.terminology import read_termbase
from ...languages import Languages, merge_languages
from ...text.masking.policy import Glossary
from ...text.segment_metadata import SegmentMetadata
from ...text.terminology.termbase import Termbase
from ...text.validation.checks import find_segment_violations
from ..batching import (
    ProgressCallback,
    ProgressTracker,
    get_default_batch_size,
    iterate_chunks,
    iterate_metadata,
    validate_segments,
)
from ..document_job import POST_EDIT_TASK, DocumentJob
from ..translation_memory import TranslationMemory
from ..warning_counter import log_warnings
from .calibration_parameters import CalibrationParameters
from .candidate_generator import CandidateGenerator, SearchConfig
from .result import PostEdit
from .term_constraints import get_termbase_warnings
from .training_coverage import TrainingCoverage

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

logger = logging.getLogger(__name__)

_USE_CALIBRATED: Any = object()  # the default of `conservativeness`, for which None is a valid value


class PostEditor:
    """Corrects machine translations: `PostEditor(path)(sources, mts)`.

    Args:
        model: A model directory, a Hub name, or a loaded model.
        tokenizer: The tokenizer of a loaded model.
        num_beams: The beam size. Defaults to the model's.
        batch_size: The maximum number of sentences per batch. Defaults to 32 on a CPU and 256 on a GPU.
        conservativeness: The log-likelihood ratio over the `mt`, in nats, that a sentence's edits need. It overrides
            the calibrated edit selection. A higher value makes fewer edits; None accepts every valid edit, and
            never abstains.
        glossary: Do-not-translate terms, which no edit may remove from the `mt`.
        termbase: A file or a mapping of source terms and their required translations.
        memory: A corpus to use as a translation memory. An exact match is the result; a fuzzy match is a hint.
        device: "cpu", "cuda" or "cuda:N". Defaults to a GPU if there is one.
        fp32: Load the weights in full precision. A model that is passed already loaded is never modified.
        languages: The source and target language, for a model that stores none. A conflict is an error.
        revision: The branch, tag or commit of a Hub model.
    """

    def __init__(
        self,
        model: "FilePath | PreTrainedModel",
        tokenizer: "PreTrainedTokenizerBase | None" = None,
        *,
        num_beams: int | None = None,
        batch_size: int | None = None,
        conservativeness: float | None = _USE_CALIBRATED,
        glossary: Iterable[str] = (),
        termbase: FilePath | Mapping[str, str] | None = None,
        memory: FilePath | None = None,
        device: str | None = None,
        fp32: bool = False,
        languages: Languages = (None, None),
        revision: str | None = None,
    ) -> None:
        self.engine: PostEditingEngine
        if isinstance(model, str | PathLike):
            directory = resolve_model(model, post_editor=True, revision=revision)
            self.engine = create_post_editing_engine(directory, device, fp32, batch_size)
        else:
            from ...engines.post_editing.torch_engine import TorchEngine  # an ONNX export must run without torch

            self.engine = TorchEngine(model, tokenizer)
        model_name = str(model) if isinstance(model, str | PathLike) else "the model"
        source_lang, target_lang = merge_languages(model_name, self.engine.info.languages, languages)
        info = self.engine.info = replace(self.engine.info, source_lang=source_lang, target_lang=target_lang)
        if isinstance(termbase, str | PathLike):
            self.termbase = Termbase(read_termbase(termbase, info.languages), info.languages)
        else:
            self.termbase = Termbase((termbase or {}).items(), info.languages)
        parsed_glossary = Glossary(glossary)
        self.memory = TranslationMemory(memory, info.languages, parsed_glossary)
        self.num_beams = num_beams or info.num_beams
        self.batch_size = batch_size or get_default_batch_size(self.engine.device)
        self.calibration = CalibrationParameters.from_config(info.conservativeness, info.calibration)
        if conservativeness is not _USE_CALIBRATED:
            self.calibration = self.calibration._replace(
                conservativeness=conservativeness, edit_coefficients=None, skip_threshold=None
            )
        coverage = None if conservativeness is None else TrainingCoverage.from_config(info.training_coverage)
        self.candidate_generator = CandidateGenerator(self.engine, parsed_glossary, self.termbase, coverage)
        if self.calibration.conservativeness == NEVER_EDIT and self.calibration.edit_coefficients is None:
            logger.warning("This model did not beat the unedited MT in training, so it returns its input")
        if (self.termbase or memory) and not info.supports_hints:
            logger.warning(
                "This model was trained without hints, so it uses neither termbase terms nor fuzzy matches. To add "
                "hint support, continue its training with --init_from"
            )

    @property
    def languages(self) -> Languages:
        """The model's source and target language tags."""
        return self.engine.info.languages

    def __call__(self, sources: Sequence[str], mts: Sequence[str]) -> list[str]:
        """Post-edit a list of segments and log their warnings.

        Args:
            sources: The source segments.
            mts: The machine translation of each source segment.

        Returns:
            The post-edited text of each segment, in input order.
        """
        validate_segments(sources=sources, mts=mts)
        results = list(self.stream(zip(sources, mts, strict=True)))
        log_warnings(results)
        return [result.text for result in results]

    def edit_xliff(self, job: FilePath, output: FilePath, review_threshold: float | None = None) -> list[PostEdit]:
        """Post-edit the editable targets of an XLIFF file.

        Args:
            job: The path of the XLIFF file to read.
            output: The path of the XLIFF file to write.
            review_threshold: The `expected_ter` above which a segment is marked as needing review.

        Returns:
            The result of each editable segment.
        """
        return list(DocumentJob(XliffDocument(job, {}), output, POST_EDIT_TASK, review_threshold).stream_results(self))

    def stream(
        self,
        pairs: Iterable[Sequence[str]],
        progress_callback: ProgressCallback | None = None,
        *,
        metadata: Iterable[SegmentMetadata] | None = None,
        worker_count: int | None = None,
    ) -> Iterator[PostEdit]:
        """Post-edit any number of segments in constant memory.

        Args:
            pairs: (source, mt) pairs.
            progress_callback: Called with the number of segments completed since its last call.
            metadata: The context and the length limit of each pair.
            worker_count: The maximum number of concurrent batches, for a caller that runs several streams.

        Returns:
            An iterator of one `PostEdit` for each pair, in input order.
        """
        metadata_iterator = iterate_metadata(metadata)
        for chunk in iterate_chunks(pairs):
            chunk_metadata = [next(metadata_iterator) for _ in chunk]
            config = SearchConfig(
                self.num_beams,
                self._get_ratio_threshold(),
                self.batch_size,
                worker_count or self.engine.worker_count,
                self.calibration.skip_threshold,
            )
            memory_index = self.memory.get_index()
            exact_matches = [
                memory_index.find_exact_match(source, mt, segment_metadata)
                for (source, mt), segment_metadata in zip(chunk, chunk_metadata, strict=True)
            ]
            unmatched_pairs = [pair for pair, match in zip(chunk, exact_matches, strict=True) if match is None]
            progress = ProgressTracker(len(chunk), progress_callback)
            candidates = iter(
                self.candidate_generator.generate_candidates(unmatched_pairs, config, memory_index, progress)
            )
            for (source, mt), exact_match, segment_metadata in zip(chunk, exact_matches, chunk_metadata, strict=True):
                if exact_match is None:
                    result = next(candidates).build_result(self.calibration, segment_metadata)
                    violations = find_segment_violations(source, result.text, self.languages)
                    result.warnings += [f"the mt {violation}" for violation in violations]
                else:
                    result = PostEdit.from_exact_match(source, mt, exact_match)
                result.warnings += get_termbase_warnings(self.termbase, source, result.text)
                if result.warnings:  # the estimate knows nothing of the checks
                    result.expected_ter = None
                yield result
            del candidates  # or this chunk's would stay in memory during the next search

    def _get_ratio_threshold(self) -> float | None:
        """Return the threshold for the search, or None if the log-likelihood ratio is not needed."""
        if self.calibration.edit_coefficients is not None:
            return None
        # Given NEVER_EDIT, the engine skips the search, whose output calibrated word scores and hints still need.
        needs_search = self.calibration.word_coefficients or self.termbase or self.memory.corpus
        if self.calibration.conservativeness == NEVER_EDIT and needs_search:
            return None
        return self.calibration.conservativeness
