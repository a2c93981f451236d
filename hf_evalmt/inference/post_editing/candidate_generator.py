"""Runs the post-editing search: encodes each sentence with its hints, and converts each hypothesis to edit groups."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count, islice
from typing import NamedTuple

from ...data.tokenizer_adapters import create_vocabulary_check
from ...engines.protocols import NEVER_EDIT, PostEditingEngine, SearchResult
from ...input_layout import find_mt_span, get_max_side_length
from ...text.edits import compute_word_edits
from ...text.masking.masked_sentence import MaskedSentence
from ...text.masking.policy import Glossary, MaskingPolicy
from ...text.sentence_alignment import SentenceAlignment, SentenceWithOffset
from ...text.terminology.hint_format import format_match_hint
from ...text.terminology.termbase import Termbase
from ...text.validation.edit_filter import group_dependent_edits
from ...text.words import CharSpan
from ..batching import ProgressTracker, decode_by_length
from ..translation_memory import TranslationMemoryIndex
from .features import FeatureExtractor
from .fuzzy_match_edits import FuzzyMatch
from .segment_candidate import SegmentCandidate, SkippedSentence
from .sentence_candidate import SentenceCandidate
from .term_constraints import TermConstraints, TermPlacement, enforce_terms
from .training_coverage import TrainingCoverage
from .word_alignment import EmbeddingAligner

# In a batch's token budget. Beam search needs up to three times the KV cache of greedy search, and has enough queries
# for a CPU in fewer rows.
_CPU_BEAM_TOKEN_COST = 3


class SearchConfig(NamedTuple):
    """The search computes a log-likelihood ratio only up to `ratio_threshold`, and not at all if that is None."""

    num_beams: int
    ratio_threshold: float | None
    batch_size: int
    worker_count: int
    skip_threshold: float | None = None


class EncodedSentence(NamedTuple):
    """A sentence pair as model input. The token spans refer to the masked texts and exclude EOS."""

    source: MaskedSentence
    mt: SentenceWithOffset
    input_ids: tuple[int, ...]
    source_token_spans: list[CharSpan]
    mt_token_spans: list[CharSpan]
    term_constraints: TermConstraints
    fuzzy_match: FuzzyMatch | None
    has_hints: bool
    abstains: bool


class _SearchInput(NamedTuple):
    input_ids: tuple[int, ...]
    target_prefix: tuple[int, ...]
    has_hints: bool
    abstains: bool


class CandidateGenerator:
    """Produces a `SegmentCandidate` for each (source, mt) pair, independently of the calibration parameters."""

    def __init__(
        self, engine: PostEditingEngine, glossary: Glossary, termbase: Termbase, coverage: TrainingCoverage | None
    ) -> None:
        self.coverage = coverage
        self.engine = engine
        self.glossary = glossary
        self.termbase = termbase
        # The post-editor's input contains the glossary terms, so the policy does not mask them.
        is_in_vocabulary = create_vocabulary_check(engine.tokenizer, engine.info.known_characters)
        self.masking_policy = MaskingPolicy(is_in_vocabulary=is_in_vocabulary)

    def generate_candidates(
        self,
        pairs: Sequence[Sequence[str]],
        config: SearchConfig,
        memory_index: TranslationMemoryIndex | None,
        progress: ProgressTracker,
    ) -> list[SegmentCandidate]:
        """Return one candidate for each of `pairs`. Identical sentences are decoded once."""
        languages = self.engine.info.languages
        alignments = [SentenceAlignment(source, mt, languages, self.masking_policy) for source, mt in pairs]
        sentences = [
            self._encode_sentence(source, mt, memory_index)
            for alignment in alignments
            for source, mt in alignment.pairs
        ]
        encoded = {index: sentence for index, sentence in enumerate(sentences) if isinstance(sentence, EncodedSentence)}
        skipped = {index: sentence for index, sentence in enumerate(sentences) if isinstance(sentence, SkippedSentence)}

        def decode_sentences(
            target_prefixes: dict[int, tuple[int, ...]], tracker: ProgressTracker
        ) -> dict[int, SentenceCandidate]:
            inputs = {
                index: _SearchInput(encoded[index].input_ids, ids, encoded[index].has_hints, encoded[index].abstains)
                for index, ids in target_prefixes.items()
            }
            unique_inputs = set(inputs.values())
            results = dict(tracker.track_results(self._run_search(unique_inputs, config), len(unique_inputs)))
            return {index: self._build_candidate(encoded[index], results[inputs[index]]) for index in inputs}

        candidates = decode_sentences(dict.fromkeys(encoded, ()), progress)
        candidates = enforce_terms(
            candidates, self.engine.tokenizer, lambda prefixes: decode_sentences(prefixes, ProgressTracker())
        )
        progress.report_remaining()

        segment_candidates = []
        sentence_indices = count()
        for (source, mt), alignment in zip(pairs, alignments, strict=True):
            indices = list(islice(sentence_indices, len(alignment.pairs)))
            segment_candidates.append(
                SegmentCandidate(
                    source,
                    mt,
                    alignment.mt_sentences,
                    candidates=[candidates[index] for index in indices if index in candidates],
                    skipped_sentences=[skipped[index] for index in indices if index in skipped],
                )
            )
        return segment_candidates

    def _encode_sentence(
        self, source: MaskedSentence | None, mt: SentenceWithOffset, memory_index: TranslationMemoryIndex | None
    ) -> EncodedSentence | SkippedSentence:
        """Encode `source`, `mt`, and each hint that fits in twice the model's `max_length`."""
        if source is None:
            return SkippedSentence(mt, "a sentence has no counterpart in the source")
        tokenizer = self.engine.tokenizer
        info = self.engine.info
        encoding = tokenizer.encode_pair(source.masked_text, mt.sentence.masked_text)
        input_ids = encoding.ids
        mt_span = find_mt_span(input_ids, info.eos_token_id)
        if get_max_side_length(mt_span) > info.max_length:
            return SkippedSentence(mt, f"longer than the model's {info.max_length} tokens")

        term_constraints = TermConstraints(source, mt.sentence, self.termbase, self.glossary)
        hints = []
        fuzzy_match = None
        if info.supports_hints:
            hints = term_constraints.format_hints()
            pair = memory_index and memory_index.find_fuzzy_match(source.original_text, mt.sentence.original_text)
            if pair:
                match_source = MaskedSentence(pair[0], self.masking_policy)
                match_target = MaskedSentence(pair[1], self.masking_policy, match_source)
                fuzzy_match = FuzzyMatch(match_source.masked_text, match_target.masked_text)
                hints.append(format_match_hint(source.masked_text, *fuzzy_match))
        if hints:
            for hint_ids in tokenizer.encode(hints):
                if len(input_ids) + len(hint_ids) <= 2 * info.max_length:
                    input_ids += hint_ids

        is_supported = self.coverage is None or self.coverage.supports_sentence(
            source.masked_text, mt.sentence.masked_text
        )
        token_spans = encoding.offsets
        return EncodedSentence(
            source,
            mt,
            tuple(input_ids),
            source_token_spans=token_spans[: mt_span.start - 1],
            mt_token_spans=token_spans[mt_span.start : -1],
            term_constraints=term_constraints,
            fuzzy_match=fuzzy_match,
            has_hints=bool(hints),
            abstains=not is_supported,
        )

    def _run_search(
        self, inputs: set[_SearchInput], config: SearchConfig
    ) -> Iterator[tuple[_SearchInput, SearchResult]]:
        """Yield each input's result. Only the encoder runs on an unconstrained sentence that the model abstains on."""

        def search_batch(batch_config: SearchConfig, batch: list[_SearchInput]) -> list[SearchResult]:
            return self.engine.search_batch(
                [list(row.input_ids) for row in batch],
                num_beams=batch_config.num_beams,
                ratio_threshold=batch_config.ratio_threshold,
                target_prefixes=[row.target_prefix for row in batch],
                skip_threshold=batch_config.skip_threshold,
            )

        rows_by_config = defaultdict[SearchConfig, dict[_SearchInput, _SearchInput]](dict)
        for row in sorted(inputs):  # sorted, so that batches do not depend on the set's order
            if row.has_hints or row.target_prefix:
                rows_by_config[config._replace(skip_threshold=None)][row] = row
            elif row.abstains:
                rows_by_config[config._replace(ratio_threshold=NEVER_EDIT)][row] = row
            else:
                rows_by_config[config][row] = row
        token_cost = _CPU_BEAM_TOKEN_COST if config.num_beams > 1 and self.engine.device == "cpu" else 1
        for batch_config, rows in rows_by_config.items():
            search = partial(search_batch, batch_config)
            yield from decode_by_length(
                search, rows, config.batch_size, config.worker_count, lambda row: token_cost * len(row.input_ids)
            )

    def _build_candidate(self, sentence: EncodedSentence, result: SearchResult) -> SentenceCandidate:
        """Convert a hypothesis to edit groups. An unfinished hypothesis has none."""
        tokenizer = self.engine.tokenizer
        mt = sentence.mt.sentence.masked_text
        mt_token_spans = sentence.mt_token_spans
        output = tokenizer.decode(result.token_ids) if result.is_finished else mt
        has_mt_tokens = output == mt and len(result.token_ids) == len(mt_token_spans) + 1
        if has_mt_tokens or not result.is_finished:
            output_token_spans = mt_token_spans
        else:
            output_token_spans = tokenizer.get_token_spans(result.token_ids[:-1])
        edits = [] if output == mt else compute_word_edits(mt, output)
        edit_groups = group_dependent_edits(mt, edits)
        aligner = None
        if self.engine.info.aligns_words and result.similarity_matrix is not None:
            aligner = EmbeddingAligner(result.similarity_matrix, sentence.source_token_spans, mt_token_spans, mt)
        return SentenceCandidate(
            source=sentence.source,
            mt=sentence.mt,
            search_result=result,
            mt_token_spans=mt_token_spans,
            edit_groups=edit_groups,
            feature_extractor=FeatureExtractor(mt, output, mt_token_spans, output_token_spans, result, edits),
            term_placement=TermPlacement(sentence.term_constraints, edit_groups, aligner),
            fuzzy_match=sentence.fuzzy_match,
            coverage=self.coverage,
            abstains=sentence.abstains,
        )
