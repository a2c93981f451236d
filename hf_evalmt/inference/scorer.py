"""`Scorer`: reference-free quality estimation with a translator and its evaluation module."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import accumulate, chain, islice
from os import PathLike
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from ..atomic_io import FilePath
from ..data.tokenizer_adapters import TransformersTokenizerAdapter, create_vocabulary_check
from ..engines.model_loading import load_model
from ..engines.model_resolution import resolve_model
from ..engines.translation.generate_engine import get_translator_info
from ..engines.translation.teacher_forcing import TokenScores, get_pair_length, score_pairs
from ..errors import InputError
from ..languages import Languages, merge_languages
from ..text.masking.policy import MaskingPolicy
from ..text.segment_metadata import SegmentMetadata
from ..text.sentence_alignment import SentenceWithOffset, align_sentences, join_masked_text
from ..text.validation.checks import find_segment_violations, format_length_violation
from ..text.words import NON_WHITESPACE_PATTERN
from .batching import (
    ProgressCallback,
    ProgressTracker,
    decode_by_length,
    get_default_batch_size,
    iterate_chunks,
    iterate_metadata,
    validate_segments,
)
from .warning_counter import log_warnings

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

_MAX_CPU_PADDING = 48  # padding tokens per batch, which cost about as much as starting another batch
_EVALUATOR_WEIGHT = 0.15  # in a token's score; the rest is the translator's
# A truncated translation lowers only the log-probabilities of its last token and EOS, which a mean over all tokens
# dilutes. So the amount by which the mean of those two falls below a threshold is added as a separate penalty.
_TRUNCATION_THRESHOLD = -2.0
_TRUNCATION_WEIGHT = 0.5


@dataclass
class QualityEstimate:
    """The scores of one translation, as log-probabilities in nats: 0 is best.

    If a sentence exceeds the model's maximum length, all scores are None and `warnings` says so.

    Attributes:
        score: The mean token score, which interpolates the evaluator and the translator, with a truncation penalty.
        mean: The evaluator's mean token log-probability.
        translator_score: The average of `translator_mean` and the translator's mean over each last token and EOS.
        translator_mean: The translator's mean token log-probability.
        words: The translation, split at whitespace.
        word_scores: For each of `words`, the sum of its token scores.
        warnings: Each check that the translation fails.
    """

    score: float | None
    mean: float | None
    translator_score: float | None
    translator_mean: float | None
    words: list[str]
    word_scores: list[float] | None
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of the JSONL output."""
        return asdict(self)


class _ScoredSentence(NamedTuple):
    log_probs: TokenScores
    token_end_offsets: list[int | None]  # in the segment; None for a special token


class Scorer:
    """Estimates translation quality without a reference: `Scorer(path)(sources, translations)`.

    The evaluation module scores each token given the source and all other target tokens.

    Args:
        model: A model directory, a Hub name, or a loaded model. It must have an evaluation module.
        tokenizer: The tokenizer of a loaded model.
        batch_size: The maximum number of sentences per batch. Defaults to 32 on a CPU and 256 on a GPU.
        device: "cpu", "cuda" or "cuda:N". Defaults to a GPU if there is one.
        languages: The source and target language tags, for a multilingual model or one that declares none.
        revision: The branch, tag or commit of a Hub model.

    Attributes:
        languages: The model's language tags, with each missing one taken from the argument.
    """

    def __init__(
        self,
        model: "FilePath | PreTrainedModel",
        tokenizer: "PreTrainedTokenizerBase | None" = None,
        *,
        batch_size: int | None = None,
        device: str | None = None,
        languages: Languages = (None, None),
        revision: str | None = None,
    ) -> None:
        self.model: PreTrainedModel
        if isinstance(model, str | PathLike):
            model_name = str(model)
            directory = resolve_model(model, post_editor=False, revision=revision)
            self.model, tokenizer = load_model(directory, device, languages)
        else:
            model_name = "this model"
            self.model = model
        self.model.eval()
        if getattr(self.model, "evaluator", None) is None:
            raise InputError(f"{model_name}: has no evaluation module to score with")
        self.info = get_translator_info(self.model)
        self.languages = merge_languages(model_name, self.info.languages, languages)
        self.tokenizer = TransformersTokenizerAdapter(tokenizer)
        self.batch_size = batch_size or get_default_batch_size(self.model.device.type)
        is_in_vocabulary = create_vocabulary_check(self.tokenizer, self.info.known_characters)
        self.masking_policy = MaskingPolicy(is_in_vocabulary=is_in_vocabulary)

    def __call__(self, sources: Sequence[str], translations: Sequence[str]) -> list[QualityEstimate]:
        """Score a list of segments and log their warnings.

        Args:
            sources: The source segments.
            translations: The translation of each source segment.

        Returns:
            The `QualityEstimate` of each segment, in input order.
        """
        validate_segments(sources=sources, translations=translations)
        results = list(self.stream(zip(sources, translations, strict=True)))
        log_warnings(results)
        return results

    def stream(
        self,
        pairs: Iterable[Sequence[str]],
        progress_callback: ProgressCallback | None = None,
        *,
        metadata: Iterable[SegmentMetadata] | None = None,
    ) -> Iterator[QualityEstimate]:
        """Score any number of segments in constant memory.

        Args:
            pairs: (source, translation) pairs.
            progress_callback: Called with the number of segments completed since its last call.
            metadata: The length limit of each pair. A translation that exceeds it gets a warning.

        Returns:
            An iterator of one `QualityEstimate` for each pair, in input order.
        """
        metadata_iterator = iterate_metadata(metadata)
        for chunk in iterate_chunks(pairs):
            alignments = [align_sentences(pair, self.languages, self.masking_policy) for pair in chunk]
            progress = ProgressTracker(len(chunk), progress_callback)
            sentences = iter(self._score_sentences(list(chain.from_iterable(alignments)), progress))
            for (source, translation), alignment in zip(chunk, alignments, strict=True):
                estimate = self._build_estimate(source, translation, list(islice(sentences, len(alignment))))
                if (segment_metadata := next(metadata_iterator)).exceeds_max_length(translation):
                    estimate.warnings.append(f"the translation {format_length_violation(segment_metadata)}")
                yield estimate

    def _score_sentences(
        self, sentence_pairs: list[list[list[SentenceWithOffset]]], progress: ProgressTracker
    ) -> list[_ScoredSentence | None]:
        """Score each (source sentences, target sentences) pair. One that exceeds `max_length` gets None."""
        source_texts = [self.info.source_prefix + join_masked_text(source) for source, _ in sentence_pairs]
        source_ids = self.tokenizer.encode(source_texts)
        target_encodings = self.tokenizer.encode_targets([join_masked_text(target) for _, target in sentence_pairs])
        id_pairs = zip(source_ids, (target_ids for target_ids, _ in target_encodings), strict=True)
        rows = {index: pair for index, pair in enumerate(id_pairs) if get_pair_length(pair) <= self.info.max_length}
        results = decode_by_length(
            partial(score_pairs, self.model),
            rows,
            self.batch_size,
            get_length=get_pair_length,
            max_padding=_MAX_CPU_PADDING if self.model.device.type == "cpu" else None,
        )
        sentences: list[_ScoredSentence | None] = [None] * len(sentence_pairs)
        for index, log_probs in progress.track_results(results, len(rows)):
            _, target_sentences = sentence_pairs[index]
            _, end_offsets = target_encodings[index]
            sentences[index] = _ScoredSentence(log_probs, _map_to_segment_offsets(target_sentences, end_offsets))
        progress.report_remaining()
        return sentences

    def _build_estimate(
        self, source: str, translation: str, sentences: list[_ScoredSentence | None]
    ) -> QualityEstimate:
        violations = find_segment_violations(source, translation, self.languages)
        warnings = [f"the translation {violation}" for violation in violations]
        scored_sentences = [sentence for sentence in sentences if sentence is not None]
        if len(scored_sentences) < len(sentences):
            warnings.insert(0, f"not scored: longer than the model's {self.info.max_length} tokens")
            return QualityEstimate(None, None, None, None, translation.split(), None, warnings)
        log_probs = [sentence.log_probs for sentence in scored_sentences]
        translator_mean = fmean(chain.from_iterable(scores.translator for scores in log_probs))
        final_token_means = [fmean(scores.translator[-2:]) for scores in log_probs]
        truncation_penalty = fmean(min(0.0, mean - _TRUNCATION_THRESHOLD) for mean in final_token_means)
        mean_token_score = fmean(chain.from_iterable(map(_interpolate_log_probs, log_probs)))
        return QualityEstimate(
            score=mean_token_score + _TRUNCATION_WEIGHT * truncation_penalty,
            mean=fmean(chain.from_iterable(scores.evaluator for scores in log_probs)),
            translator_score=(translator_mean + fmean(final_token_means)) / 2,
            translator_mean=translator_mean,
            words=translation.split(),
            word_scores=_sum_scores_by_word(translation, scored_sentences),
            warnings=warnings,
        )


def _interpolate_log_probs(log_probs: TokenScores) -> list[float]:
    """Return each token's score: a weighted mean of the evaluator's and the translator's log-probability."""
    return [
        _EVALUATOR_WEIGHT * evaluator_log_prob + (1 - _EVALUATOR_WEIGHT) * translator_log_prob
        for evaluator_log_prob, translator_log_prob in zip(log_probs.evaluator, log_probs.translator, strict=True)
    ]


def _sum_scores_by_word(translation: str, sentences: list[_ScoredSentence]) -> list[float]:
    """Return, for each word of `translation`, the sum of the scores of the tokens that end in it."""
    word_end_offsets = [word.end() for word in NON_WHITESPACE_PATTERN.finditer(translation)]
    word_scores = [0.0] * len(word_end_offsets)
    for log_probs, token_end_offsets in sentences:
        for end_offset, score in zip(token_end_offsets, _interpolate_log_probs(log_probs), strict=True):
            if end_offset is not None:
                word_scores[min(bisect_left(word_end_offsets, end_offset), len(word_scores) - 1)] += score
    return word_scores


def _map_to_segment_offsets(sentences: list[SentenceWithOffset], end_offsets: list[int | None]) -> list[int | None]:
    """Convert token end offsets in `join_masked_text(sentences)` to offsets in the original segment."""
    boundaries = list(accumulate(len(sentence.masked_text) + 1 for _, sentence in sentences))

    def map_offset(end_offset: int | None) -> int | None:
        if not end_offset:
            return None
        index = min(bisect_left(boundaries, end_offset), len(sentences) - 1)
        segment_start, sentence = sentences[index]
        if not sentence.masked_text:
            return None
        joined_start = boundaries[index - 1] if index else 0
        end = min(end_offset - joined_start, len(sentence.masked_text))
        is_space = sentence.masked_text[end - 1] == " "  # a space token belongs to the following word
        _, original_end = sentence.map_to_original_span(end - 1, end + 1 if is_space else end)
        return segment_start + original_end

    return list(map(map_offset, end_offsets))
