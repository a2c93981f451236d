"""Scores sentences by a translator's token log-probabilities."""

from collections.abc import Callable, Iterator
from statistics import fmean

from ...engines.protocols import TranslationEngine
from ...engines.translation.token_pairs import TokenIdPair, TokenScores, get_pair_length
from ..batching import decode_by_length
from .sentence_scores import SentenceScores, TextPair

type PairScorer = Callable[[list[TokenIdPair]], list[TokenScores]]

_MAX_CPU_PADDING = 48  # padding tokens per batch, which cost about as much as starting another batch
_EVALUATOR_WEIGHT = 0.15  # in a token's score; the rest is the translator's
_MIN_TOKEN_SCORE = -3.0  # a synonym can be as improbable as an error, so no single token may dominate the mean
# A decoder continues in the language of its prefix, so only the first token shows a wrong one. Only EOS shows a cut.
_FIRST_TOKEN_WEIGHT = 0.16
_EOS_WEIGHT = 0.07


class TranslatorScorer:
    """A `SentenceScorer` for a translator. `score_with_evaluator` replaces the engine's `score_batch`."""

    def __init__(self, engine: TranslationEngine, score_with_evaluator: PairScorer | None = None) -> None:
        self.engine = engine
        self._score_batch = score_with_evaluator or self._score_without_evaluator

    def _score_without_evaluator(self, pairs: list[TokenIdPair]) -> list[TokenScores]:
        return list(map(TokenScores, self.engine.score_batch(pairs)))

    def score_sentences(self, pairs: list[TextPair], batch_size: int) -> Iterator[tuple[TextPair, SentenceScores]]:
        engine = self.engine
        all_source_ids = engine.tokenizer.encode([engine.info.source_prefix + source for source, _ in pairs])
        targets = engine.tokenizer.encode_targets([target for _, target in pairs])
        special_token_count = len(engine.tokenizer.encode([""])[0])
        rows = {
            index: (source_ids, target.token_ids)
            for index, (source_ids, target) in enumerate(zip(all_source_ids, targets, strict=True))
            if max(len(source_ids), len(target.token_ids) + special_token_count) <= engine.info.max_length
        }
        max_padding = _MAX_CPU_PADDING if engine.device == "cpu" else None
        for index, log_probs in decode_by_length(
            self._score_batch, rows, batch_size, engine.worker_count, get_pair_length, max_padding
        ):
            yield pairs[index], _build_sentence_scores(log_probs, targets[index].end_offsets)


def _interpolate_log_probs(log_probs: TokenScores) -> list[float]:
    """Return each token's score: the translator's log-probability, or its weighted mean with the evaluator's."""
    if log_probs.evaluator is None:
        return log_probs.translator
    return [
        _EVALUATOR_WEIGHT * evaluator_log_prob + (1 - _EVALUATOR_WEIGHT) * translator_log_prob
        for evaluator_log_prob, translator_log_prob in zip(log_probs.evaluator, log_probs.translator, strict=True)
    ]


def _build_sentence_scores(log_probs: TokenScores, end_offsets: list[int]) -> SentenceScores:
    token_scores = _interpolate_log_probs(log_probs)
    score = fmean([max(token_score, _MIN_TOKEN_SCORE) for token_score in token_scores])
    score += _FIRST_TOKEN_WEIGHT * log_probs.translator[0] + _EOS_WEIGHT * log_probs.translator[-1]
    return SentenceScores(score, end_offsets, token_scores[:-1], log_probs.translator, log_probs.evaluator)
