"""Scores sentences by a post-editor's encoder, in one pass and without a search.

The Predictor has seen only plausible `mt`, so it barely notices the translation of another sentence. The similarity of
the source's and the translation's encoder states does, as in BERTScore (Zhang et al. 2020), and also on text that the
post-editor would abstain from editing.
"""

import math
from collections.abc import Iterator
from functools import partial
from statistics import fmean

from numpy.typing import NDArray

from ...engines.protocols import NEVER_EDIT, PostEditingEngine
from ...input_layout import find_mt_span, get_max_side_length
from ..batching import decode_by_length
from .sentence_scores import SentenceScores, TextPair

_MIN_COPY_SCORE = 1e-3  # keeps the logarithm finite
_RECALL_WEIGHT = 2.9
_PRECISION_WEIGHT = 1.2


class PostEditorScorer:
    """A `SentenceScorer` for a post-editor."""

    def __init__(self, engine: PostEditingEngine) -> None:
        self.engine = engine

    def score_sentences(self, pairs: list[TextPair], batch_size: int) -> Iterator[tuple[TextPair, SentenceScores]]:
        engine = self.engine
        rows = {}
        end_offsets = {}
        for pair in pairs:
            encoding = engine.tokenizer.encode_pair(*pair)
            mt_span = find_mt_span(encoding.ids, engine.info.eos_token_id)
            if get_max_side_length(mt_span) <= engine.info.max_length:
                rows[pair] = encoding.ids
                end_offsets[pair] = [end for _, end in encoding.offsets[mt_span][:-1]]
        run_encoder = partial(engine.search_batch, num_beams=1, ratio_threshold=NEVER_EDIT)
        for pair, result in decode_by_length(run_encoder, rows, batch_size, engine.worker_count):
            token_scores = None
            if result.copy_scores is not None:
                token_scores = [math.log(max(score, _MIN_COPY_SCORE)) for score in result.copy_scores]
            score = fmean(token_scores or [0.0])
            if engine.info.aligns_words and result.similarity_matrix is not None and any(pair):
                score -= _compute_alignment_cost(result.similarity_matrix)
            yield pair, SentenceScores(score, end_offsets[pair], token_scores)


def _compute_alignment_cost(similarities: NDArray) -> float:
    """Return how far the tokens of each side are, on average, from the most similar token of the other side."""
    if not similarities.size:
        return _RECALL_WEIGHT + _PRECISION_WEIGHT
    recall, precision = similarities.max(1).mean(), similarities.max(0).mean()  # of [source tokens, mt tokens]
    return float(_RECALL_WEIGHT * (1 - recall) + _PRECISION_WEIGHT * (1 - precision))
