"""The interface between `Scorer` and each kind of model."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from ...data.tokenizer_adapters import TokenizerAdapter
from ...engines.protocols import ModelInfo

type TextPair = tuple[str, str]  # a masked source and its masked translation


class SentenceScores(NamedTuple):
    """A model's scores for one sentence pair. 0 is best.

    Attributes:
        score: The score of the whole translation, before penalties.
        end_offsets: The character offset in the masked translation at which each token ends, without EOS.
        token_scores: A log-probability for each of those tokens, if the model has one.
        translator_log_probs: A translator's log-probabilities of those tokens and of EOS.
        evaluator_log_probs: Those of its evaluation module, if that was run.
    """

    score: float
    end_offsets: list[int]
    token_scores: list[float] | None
    translator_log_probs: list[float] | None = None
    evaluator_log_probs: list[float] | None = None


class Engine(Protocol):
    """The attributes that the engines of both tasks have."""

    @property
    def info(self) -> ModelInfo: ...

    @property
    def tokenizer(self) -> TokenizerAdapter: ...

    @property
    def device(self) -> str: ...


class SentenceScorer(Protocol):
    """Scores sentence pairs with one model."""

    @property
    def engine(self) -> Engine: ...

    def score_sentences(self, pairs: list[TextPair], batch_size: int) -> Iterator[tuple[TextPair, SentenceScores]]:
        """Yield each of the distinct `pairs` that fits the model's `max_length` with its scores, in any order."""
        ...
