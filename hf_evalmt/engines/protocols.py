"""The interfaces between an engine and `Translator` or `PostEditor`. Importing this module does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ..data.tokenizer_adapters import BackendTokenizerAdapter, TokenizerAdapter
from ..languages import Languages

if TYPE_CHECKING:
    from numpy.typing import NDArray

NEVER_EDIT = 1e9  # a conservativeness that no log-likelihood ratio can reach

TargetPrefixes = Sequence[Sequence[int]]  # for each segment, the token ids that its output must start with
Coefficients = dict[str, float]  # of a linear model, by feature name


class UnsupportedModelError(Exception):
    """A runtime cannot run this model, or would compute different results."""


def get_max_post_edit_length(source_length: int, mt_length: int) -> int:
    """Return the number of tokens after which a post-edit counts as unfinished."""
    return 2 * max(source_length, mt_length) + 16


def get_max_translation_length(source_length: int, model_max_length: int) -> int:
    """Return the number of tokens after which a translation counts as unfinished."""
    return min(3 * source_length + 24, model_max_length)


@dataclass(frozen=True)
class ModelInfo:
    """The config values that callers need without loading the model. `max_length` applies to each side, in tokens."""

    max_length: int
    eos_token_id: int
    num_beams: int
    source_lang: str | None
    target_lang: str | None
    known_characters: str | None

    @property
    def languages(self) -> Languages:
        return self.source_lang, self.target_lang


@dataclass(frozen=True)
class TranslatorInfo(ModelInfo):
    source_prefix: str


@dataclass(frozen=True)
class PostEditorInfo(ModelInfo):
    """Stored in ONNX exports: see `post_editing/graph_format.py` before renaming a field."""

    conservativeness: float | None
    tag_threshold: float
    has_predictor: bool
    supports_hints: bool = False
    aligns_words: bool = False
    calibration: dict[str, Coefficients] | None = None
    training_coverage: dict[str, Any] | None = None


def exceeds_threshold(log_likelihood_ratio: float | None, conservativeness: float | None) -> bool:
    """Return whether an edit with this `log P(edit) - log P(mt)` is accepted. No `conservativeness` accepts all."""
    return conservativeness is None or (log_likelihood_ratio or 0) >= conservativeness


def should_skip_search(copy_scores: Sequence[float] | None, skip_threshold: float | None) -> bool:
    """Return whether the Predictor expects every `mt` token to be kept, with a score of at least `skip_threshold`."""
    return skip_threshold is not None and copy_scores is not None and min(copy_scores, default=0.0) >= skip_threshold


class TokenLogProbs(NamedTuple):
    """The log-probabilities of an output token, and of the draft (`mt`) token at the same step."""

    log_prob: float
    draft_log_prob: float


class SearchResult(NamedTuple):
    """The model's post-edit of one segment, before `conservativeness` is applied.

    Attributes:
        token_ids: The output, which ends with the EOS token if `is_finished`.
        is_finished: False if the output reached its maximum length.
        log_likelihood_ratio: `log P(token_ids) - log P(mt)`, or a lower bound of it that reaches `ratio_threshold`.
            None without a `ratio_threshold`, and if the output equals the `mt`.
        copy_scores: The Predictor's score for each `mt` token, without the EOS token.
        token_log_probs: One entry for each output token. Empty if the search was skipped.
        similarity_matrix: Cosine similarities of encoder states, `[source tokens, mt tokens]`, without EOS tokens.
    """

    token_ids: list[int]
    is_finished: bool
    log_likelihood_ratio: float | None
    copy_scores: list[float] | None
    token_log_probs: Sequence[TokenLogProbs] = ()
    similarity_matrix: "NDArray | None" = None

    def exceeds_threshold(self, conservativeness: float | None) -> bool:
        return exceeds_threshold(self.log_likelihood_ratio, conservativeness)


class TranslationEngine(Protocol):
    """Runs a translator. Up to `worker_count` threads may call it concurrently."""

    info: TranslatorInfo
    tokenizer: TokenizerAdapter
    device: str
    worker_count: int

    def translate_batch(
        self, input_ids: list[list[int]], num_beams: int, max_new_tokens: int | None
    ) -> list[list[list[int]]]:
        """Return each row's `num_beams` hypotheses, best first. One without an EOS token reached its maximum length."""
        ...

    def score_batch(self, pairs: Sequence[tuple[list[int], list[int]]]) -> list[list[float]]:
        """Return the log-probability of each target token and of EOS. Only the source of a pair has special tokens."""
        ...


class PostEditingEngine(Protocol):
    """Runs a post-editor. Up to `worker_count` threads may call it concurrently."""

    info: PostEditorInfo
    tokenizer: BackendTokenizerAdapter
    device: str
    worker_count: int

    def search_batch(
        self,
        input_ids: list[list[int]],
        num_beams: int,
        ratio_threshold: float | None,
        target_prefixes: TargetPrefixes = (),
        skip_threshold: float | None = None,
    ) -> list[SearchResult]:
        """Post-edit a batch with speculative decoding.

        Args:
            input_ids: One unpadded row for each segment: `src </s> mt </s>`, and any number of `hint </s>`.
            num_beams: The beam size.
            ratio_threshold: The log-likelihood ratio is computed only if this is set, and only until it is reached.
            target_prefixes: For forced decoding, the token ids that each row's output must start with.
            skip_threshold: A row whose copy scores are all at least this is returned unedited, without a search.

        Returns:
            One result for each row.
        """
        ...
