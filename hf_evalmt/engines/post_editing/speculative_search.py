"""Speculative decoding for post-editing, with the `mt` as the draft. Independent of the runtime.

Most of a post-edit equals its `mt`, so no draft model is needed. The search of one segment repeats three steps:

1. `get_draft_candidates` drafts the next few `mt` tokens for each hypothesis. The caller scores all drafts in one
   decoder pass.
2. `verify_draft` accepts draft tokens while they are the model's top choice. At the first mismatch it takes the model's
   token instead, and realigns the hypothesis with the `mt`. With one beam the result is that of plain greedy search;
   the draft only determines the number of passes.
3. `prune_hypotheses` applies the beam size and the beam threshold. The beam is expanded only where a second token is
   nearly as likely as the best, so a segment without uncertain tokens costs as much as greedy search.

When all hypotheses have ended, the same steps score the unedited `mt` from the first edit on, which gives the
log-likelihood ratio that `conservativeness` is compared with. Each further token only lowers `log P(mt)`, so scoring
stops as soon as the ratio reaches `ratio_threshold`.

No decision depends on another segment of the batch.
"""

import math
from bisect import insort
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..protocols import SearchResult, TokenLogProbs

_MAX_MATCH_LENGTH = 4  # output tokens that are compared with the mt to realign a hypothesis
_ALIGNMENT_PROBABILITIES = (0.5, 0.75, 0.9)  # that `Hypothesis.mt_position` is correct, by `match_length`; then 1
_DEFAULT_COPY_SCORE = 0.85  # for a model without a Predictor
_EDIT_RATE_FACTOR = 0.5  # a model edits fewer tokens than its Predictor's scores imply
_MIN_FORCED_LOG_PROB = -10.0  # of a token of `target_prefix`
_BEAM_THRESHOLD = 1.25  # maximum log-probability below the best hypothesis of the same length


class DraftConfig(NamedTuple):
    """The lengths of drafts.

    Attributes:
        min_acceptance_probability: A draft grows while it is at least this likely to pass.
        max_length: The maximum length of one draft.
        max_total_length: Is divided among the drafts of a segment, because a pass is padded to its widest segment.
        min_scoring_length: The `mt` tokens scored in a pass, plus one for each nat that the ratio still lacks.
    """

    min_acceptance_probability: float
    max_length: int
    max_total_length: int
    min_scoring_length: int


# On a CPU, a draft token costs about as much as its segment's fraction of a pass. On a GPU its cost is negligible.
CPU_DRAFT_CONFIG = DraftConfig(
    min_acceptance_probability=0.65, max_length=8, max_total_length=1024, min_scoring_length=2
)
GPU_DRAFT_CONFIG = DraftConfig(
    min_acceptance_probability=0.0, max_length=32, max_total_length=64, min_scoring_length=32
)


class DraftScores(NamedTuple):
    """The decoder's output at each position of a draft, or of several consecutive drafts."""

    top_token_ids: NDArray[np.int64]  # [positions, top_k], most likely first
    top_log_probs: NDArray[np.float32]  # [positions, top_k]
    draft_log_probs: list[float]
    uncontested_ids: list[int]  # the top token, or -1 where the beam would be expanded

    @classmethod
    def from_arrays(
        cls, top_token_ids: NDArray, top_log_probs: NDArray, draft_log_probs: NDArray, num_beams: int
    ) -> "DraftScores":
        is_contested = (top_log_probs[:, 1:num_beams] >= top_log_probs[:, :1] - np.float64(_BEAM_THRESHOLD)).any(1)
        uncontested_ids = np.where(is_contested, -1, top_token_ids[:, 0])
        return cls(top_token_ids, top_log_probs, draft_log_probs.tolist(), uncontested_ids.tolist())

    def select_positions(self, start: int, stop: int) -> "DraftScores":
        return DraftScores(*(values[start:stop] for values in self))  # type: ignore[arg-type]

    def get_top_tokens(self, step: int) -> list[tuple[int, float]]:
        """Return the id and the log-probability of the most likely tokens at one position, best first."""
        return list(zip(self.top_token_ids[step].tolist(), self.top_log_probs[step].tolist(), strict=True))


@dataclass(eq=False, slots=True)
class Hypothesis:
    """A partial post-edit, and its alignment with the `mt`."""

    mt_ids: list[int]
    token_ids: list[int] = field(default_factory=list)
    cache_slots: list[int] = field(default_factory=list)  # KV cache slot of the decoder input that produced each token
    token_log_probs: list[TokenLogProbs] = field(default_factory=list)
    log_prob: float = 0.0
    mt_position: int = 0  # of the mt token that is expected next, where the next draft starts
    match_length: int = _MAX_MATCH_LENGTH  # number of final tokens that equal the mt before `mt_position`
    is_pruned: bool = False

    def copy(self) -> "Hypothesis":
        lists = self.token_ids[:], self.cache_slots[:], self.token_log_probs[:]
        return Hypothesis(self.mt_ids, *lists, self.log_prob, self.mt_position, self.match_length, self.is_pruned)

    def append_mt_tokens(self, log_probs: list[float], first_cache_slot: int) -> None:
        """Append one `mt` token for each of `log_probs`, from `mt_position` on."""
        count = len(log_probs)
        self.token_ids += self.mt_ids[self.mt_position : self.mt_position + count]
        self.cache_slots += range(first_cache_slot, first_cache_slot + count)
        self.token_log_probs += map(TokenLogProbs, log_probs, log_probs)
        self.log_prob = sum(log_probs, self.log_prob)
        self.mt_position = min(self.mt_position + count, len(self.mt_ids) - 1)
        self.match_length += count

    def append_token(self, token_id: int, log_prob: float, draft_log_prob: float, cache_slot: int) -> None:
        """Append any token, and advance or realign `mt_position`."""
        if token_id == self.mt_ids[self.mt_position]:
            self.append_mt_tokens([log_prob], cache_slot)
            return
        self.token_ids.append(token_id)
        self.cache_slots.append(cache_slot)
        self.token_log_probs.append(TokenLogProbs(log_prob, draft_log_prob))
        self.log_prob += log_prob
        self._realign_with_mt()

    def _realign_with_mt(self) -> None:
        """Move `mt_position` after the longest match of the output's suffix in the `mt`; on a tie, the nearest."""
        last_id = self.token_ids[-1]
        positions = [position for position, token_id in enumerate(self.mt_ids[:-1], 1) if token_id == last_id]
        if not positions:
            self.match_length = 0
            return
        next_position = self.mt_position + 1
        self.mt_position = max(
            positions, key=lambda position: (self._get_match_length(position), -abs(position - next_position))
        )
        self.match_length = self._get_match_length(self.mt_position)

    def _get_match_length(self, end: int) -> int:
        """Return the length of the common suffix of the output and `mt_ids[:end]`, up to `_MAX_MATCH_LENGTH`."""
        max_length = min(_MAX_MATCH_LENGTH, end, len(self.token_ids))
        for length in range(max_length):
            if self.mt_ids[end - 1 - length] != self.token_ids[-1 - length]:
                return length
        return max_length


class DraftCandidate(NamedTuple):
    """A hypothesis, and the positions of the `mt` tokens that are drafted as its continuation."""

    hypothesis: Hypothesis
    draft_positions: range


class SpeculativeBeamSearch:
    """The search state of one segment.

    Args:
        mt_ids: The draft. Like a finished output, it ends with the EOS token.
        copy_scores: The Predictor's score for each of `mt_ids`, which determines the lengths of drafts.
        max_length: The maximum number of output tokens.
        num_beams: The beam size.
        ratio_threshold: The log-likelihood ratio is computed only if this is set, and only until it is reached.
        draft_config: The limits of a draft.
        target_prefix: The token ids that the output must start with.
    """

    def __init__(
        self,
        mt_ids: list[int],
        copy_scores: list[float] | None,
        max_length: int,
        num_beams: int,
        ratio_threshold: float | None,
        draft_config: DraftConfig,
        target_prefix: Sequence[int] = (),
    ) -> None:
        self.mt_ids = mt_ids
        self.copy_scores = copy_scores
        self.max_length = max_length
        self.num_beams = num_beams
        self.ratio_threshold = ratio_threshold
        self.draft_config = draft_config
        self.target_prefix = target_prefix
        self.acceptance_probabilities = [
            1 - _EDIT_RATE_FACTOR * (1 - score) for score in copy_scores or [_DEFAULT_COPY_SCORE] * len(mt_ids)
        ]
        self.hypotheses = [Hypothesis(mt_ids)]
        self.mt_hypothesis = Hypothesis(mt_ids)  # the prefix of the unedited mt that has been scored
        self.next_cache_slot = 0
        self.log_probs_by_length: defaultdict[int, list[float]] = defaultdict(list)  # each list is ascending

    # Step 1: draft.

    def get_draft_candidates(self) -> list[DraftCandidate]:
        """Return the drafts for the next decoder pass, or an empty list if the search is complete."""
        hypotheses = [
            hypothesis
            for hypothesis in self.hypotheses
            if not self._is_finished(hypothesis) and len(hypothesis.token_ids) < self.max_length
        ]
        if not hypotheses:
            return self._get_mt_scoring_candidates()
        max_draft_length = min(
            self.draft_config.max_length, math.ceil(self.draft_config.max_total_length / len(hypotheses))
        )
        return [
            DraftCandidate(hypothesis, self._get_draft_positions(hypothesis, max_draft_length))
            for hypothesis in hypotheses
        ]

    def _get_draft_positions(self, hypothesis: Hypothesis, max_draft_length: int) -> range:
        """Return at least one `mt` position, and more while the draft is likely to be accepted up to there."""
        start = hypothesis.mt_position
        stop = min(len(self.mt_ids), start + max_draft_length, start + self.max_length - len(hypothesis.token_ids))
        probability = 1.0
        if hypothesis.match_length < len(_ALIGNMENT_PROBABILITIES):
            probability = _ALIGNMENT_PROBABILITIES[hypothesis.match_length]
        for position in range(start, stop - 1):
            probability *= self.acceptance_probabilities[position]
            if probability < self.draft_config.min_acceptance_probability:
                return range(start, position + 1)
        return range(start, stop)

    def _get_mt_scoring_candidates(self) -> list[DraftCandidate]:
        """Return the next unscored tokens of the `mt`, while the log-likelihood ratio is below its threshold."""
        ratio = self._get_log_likelihood_ratio()
        scored_length = len(self.mt_hypothesis.token_ids)
        if ratio is None or self.ratio_threshold is None:
            return []
        if ratio >= self.ratio_threshold or scored_length == len(self.mt_ids):
            return []
        config = self.draft_config
        draft_length = int(min(config.min_scoring_length + self.ratio_threshold - ratio, config.max_length))
        stop = min(scored_length + draft_length, len(self.mt_ids))
        return [DraftCandidate(self.mt_hypothesis, range(scored_length, stop))]

    # Step 2: verify.

    def verify_draft(self, candidate: DraftCandidate, scores: DraftScores) -> int:
        """Extend a hypothesis up to and including the first token at which the model departs from the draft.

        Args:
            candidate: One of the results of `get_draft_candidates`.
            scores: The decoder's output at each of its `draft_positions`.

        Returns:
            The number of leading decoder inputs that the caller must cache, from the previous `next_cache_slot` on.
        """
        hypothesis, draft_positions = candidate
        cached_count = 0
        # Before the first edit, the whole draft also scores the mt, including the tokens that are rejected.
        if self.ratio_threshold is not None and hypothesis.token_ids == self.mt_hypothesis.token_ids:
            self.mt_hypothesis.append_mt_tokens(scores.draft_log_probs, self.next_cache_slot)
            cached_count = len(draft_positions)
        if hypothesis is not self.mt_hypothesis:
            draft_ids = self.mt_ids[draft_positions.start : draft_positions.stop]
            cached_count = max(cached_count, self._extend_hypothesis(hypothesis, draft_ids, scores))
        self.next_cache_slot += cached_count
        return cached_count

    def _extend_hypothesis(self, hypothesis: Hypothesis, draft_ids: list[int], scores: DraftScores) -> int:
        """Append tokens until one differs from `draft_ids` or the hypothesis is pruned, and return their number."""
        step = 0
        while step < len(draft_ids) and not hypothesis.is_pruned:
            if len(hypothesis.token_ids) < len(self.target_prefix):
                self._append_forced_token(hypothesis, scores, step)
                step += 1
            elif scores.uncontested_ids[step] == draft_ids[step]:
                step = self._accept_uncontested_tokens(hypothesis, draft_ids, scores, step)
            else:
                self._append_top_tokens(hypothesis, scores, step)
                step += 1
            if hypothesis.token_ids[-1] != draft_ids[step - 1]:
                break
        return step

    def _append_forced_token(self, hypothesis: Hypothesis, scores: DraftScores, step: int) -> None:
        token_id = self.target_prefix[len(hypothesis.token_ids)]
        log_probs = [log_prob for top_id, log_prob in scores.get_top_tokens(step) if top_id == token_id]
        log_prob = max([*log_probs, _MIN_FORCED_LOG_PROB])
        hypothesis.append_token(token_id, log_prob, scores.draft_log_probs[step], self.next_cache_slot + step)

    def _accept_uncontested_tokens(
        self, hypothesis: Hypothesis, draft_ids: list[int], scores: DraftScores, start: int
    ) -> int:
        """Append at once the draft tokens from `start` on that have no alternative, and return the next step."""
        length, log_prob = len(hypothesis.token_ids), hypothesis.log_prob
        stop = start
        while stop < len(draft_ids) and scores.uncontested_ids[stop] == draft_ids[stop] and not hypothesis.is_pruned:
            length += 1
            log_prob += scores.draft_log_probs[stop]
            hypothesis.is_pruned = self.num_beams > 1 and not self._add_to_beam(length, log_prob)
            stop += 1
        hypothesis.append_mt_tokens(scores.draft_log_probs[start:stop], self.next_cache_slot + start)
        return stop

    def _append_top_tokens(self, hypothesis: Hypothesis, scores: DraftScores, step: int) -> None:
        """Append the top token, and add a hypothesis for each other token within `_BEAM_THRESHOLD` of it."""
        top_tokens = scores.get_top_tokens(step)[: self.num_beams]
        min_log_prob = top_tokens[0][1] - _BEAM_THRESHOLD
        alternatives = [hypothesis.copy() for _, log_prob in top_tokens[1:] if log_prob >= min_log_prob]
        self.hypotheses += alternatives
        for extended, (token_id, log_prob) in zip([hypothesis, *alternatives], top_tokens, strict=False):
            extended.append_token(token_id, log_prob, scores.draft_log_probs[step], self.next_cache_slot + step)
            extended.is_pruned = self.num_beams > 1 and not self._add_to_beam(
                len(extended.token_ids), extended.log_prob
            )

    def _add_to_beam(self, length: int, log_prob: float) -> bool:
        """Return whether a hypothesis survives among all that have had its `length`, since they advance unevenly."""
        log_probs = self.log_probs_by_length[length]
        insort(log_probs, log_prob)
        worst_in_beam = log_probs[-self.num_beams :][0]
        return log_prob >= worst_in_beam and log_prob >= log_probs[-1] - _BEAM_THRESHOLD

    # Step 3: prune.

    def prune_hypotheses(self) -> None:
        """Remove the pruned hypotheses after a decoder pass. If all are pruned, the best one is kept."""
        remaining_hypotheses = [hypothesis for hypothesis in self.hypotheses if not hypothesis.is_pruned]
        self.hypotheses = remaining_hypotheses or [self._get_best_hypothesis()]
        self.hypotheses[0].is_pruned = False

    # The result.

    def get_result(self) -> SearchResult:
        best = self._get_best_hypothesis()
        copy_scores = None if self.copy_scores is None else self.copy_scores[:-1]
        return SearchResult(
            best.token_ids, self._is_finished(best), self._get_log_likelihood_ratio(), copy_scores, best.token_log_probs
        )

    def _get_best_hypothesis(self) -> Hypothesis:
        """Prefer finished hypotheses, and then the highest length-normalized log-probability."""
        return max(
            self.hypotheses,
            key=lambda hypothesis: (self._is_finished(hypothesis), hypothesis.log_prob / len(hypothesis.token_ids)),
        )

    def _get_log_likelihood_ratio(self) -> float | None:
        """Return `log P(best) - log P(scored prefix of the mt)`, or None if it is not requested or nothing changed."""
        best = self._get_best_hypothesis()
        if self.ratio_threshold is None or best.token_ids == self.mt_ids:
            return None
        return best.log_prob - self.mt_hypothesis.log_prob

    def _is_finished(self, hypothesis: Hypothesis) -> bool:
        return hypothesis.token_ids[-1:] == self.mt_ids[-1:]
