"""Quality estimation features of each edit group, each word of the `mt`, and a whole result.

Calibration fits one coefficient to each feature, so a feature's definition is part of the checkpoint format.
`calibration_parameters.py` maps the names below to the stored keys.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from ...engines.protocols import SearchResult, TokenLogProbs
from ...text.edits import Edit
from ...text.words import LETTER_PATTERN, WORD_OR_CHARACTER_PATTERN, WORD_PATTERN, CharSpan

type Features = Mapping[str, float]

_MAX_LOGIT = 8.0  # also bounds log-probabilities. Beyond it, int8 and the shortlist make differences unreliable
_DEFAULT_COPY_SCORE = 0.85  # for a model without a Predictor
_MAX_NLL_PER_WORD = 2.0
_MAX_EDIT_WORD_COUNT = 8  # dev sets have too few longer edits for a linear model to extrapolate to them


def compute_sigmoid(logit: float) -> float:
    """Return the logistic function of `logit`, without overflow."""
    return (1 + math.tanh(logit / 2)) / 2


def _compute_clipped_logit(probability: float) -> float:
    probability = min(max(probability, compute_sigmoid(-_MAX_LOGIT)), compute_sigmoid(_MAX_LOGIT))
    return math.log(probability / (1 - probability))


def is_span_edited(span: CharSpan, edits: Sequence[Edit]) -> bool:
    """Return whether any of `edits` overlaps `span`."""
    start, end = span
    return any(edit.start < end and start < edit.end for edit in edits)


def compute_length_change(edit: Edit) -> int:
    """Return how many characters longer `edit` makes the text."""
    return len(edit.replacement) - (edit.end - edit.start)


class _CharToTokenMap:
    """Maps character offsets to token positions. An offset outside every token maps to the EOS token."""

    def __init__(self, token_spans: Sequence[CharSpan], text_length: int) -> None:
        eos_position = len(token_spans)
        self._positions = [range(eos_position, eos_position + 1)] * (text_length + 1)
        first_positions: dict[int, int] = {}  # one character may consist of several byte tokens
        for position, (start, end) in enumerate(token_spans):
            for offset in range(start, min(end, text_length)):
                self._positions[offset] = range(first_positions.setdefault(offset, position), position + 1)

    def get_token_slice(self, start: int, end: int) -> slice:
        """Return the positions of the tokens that cover the characters from `start` to `end`, clamped to the text."""
        max_offset = len(self._positions) - 1
        first_offset = min(max(start, 0), max_offset)
        last_offset = min(max(start, end - 1, 0), max_offset)
        return slice(self._positions[first_offset].start, self._positions[last_offset].stop)


class _EditScores(NamedTuple):
    log_prob: float  # of the edit's new tokens and of the token that rejoins the mt
    log_prob_margin: float  # of its first token over the mt's token
    predictor_edit_probability: float  # of the words that it removes or is inserted between


class FeatureExtractor:
    """Computes the features of one sentence from the scores of its search.

    Args:
        mt: The masked `mt` sentence.
        output: The decoded hypothesis.
        mt_token_spans: The character span in `mt` of each token except EOS.
        output_token_spans: The character span in `output` of each token except EOS.
        search_result: The search that produced `output`.
        edits: All edits that turn `mt` into `output`, in order.
    """

    def __init__(
        self,
        mt: str,
        output: str,
        mt_token_spans: Sequence[CharSpan],
        output_token_spans: Sequence[CharSpan],
        search_result: SearchResult,
        edits: Sequence[Edit],
    ) -> None:
        self._similarity_matrix = search_result.similarity_matrix
        self._mt = mt
        self._edits = edits
        self._is_unsearched = not search_result.token_log_probs
        copy_scores = search_result.copy_scores or [_DEFAULT_COPY_SCORE] * len(mt_token_spans)
        self._copy_scores = [*copy_scores, 1.0]  # EOS is always kept

        output_length = len(output_token_spans) + 1  # with EOS
        steps = list(search_result.token_log_probs[:output_length])
        steps += [TokenLogProbs(0.0, 0.0)] * (output_length - len(steps))
        self._log_probs = [step.log_prob for step in steps]
        self._log_prob_margins = [step.log_prob - step.draft_log_prob for step in steps]

        self._mt_tokens = _CharToTokenMap(mt_token_spans, len(mt))
        self._output_tokens = _CharToTokenMap(output_token_spans, len(output))
        shifts = accumulate(map(compute_length_change, edits), initial=0)
        self._edit_scores = {
            edit: self._score_edit(edit, edit.start + shift) for edit, shift in zip(edits, shifts, strict=False)
        }

    def _get_min_copy_score(self, start: int, end: int) -> float:
        return min(self._copy_scores[self._mt_tokens.get_token_slice(start, end)], default=1.0)

    def _score_edit(self, edit: Edit, output_start: int) -> _EditScores:
        """Return the scores of `edit`, whose replacement starts at the offset `output_start` of the output."""
        output_end = output_start + len(edit.replacement) + 1
        log_prob = sum(self._log_probs[self._output_tokens.get_token_slice(output_start, output_end)])
        margins = self._log_prob_margins[self._output_tokens.get_token_slice(output_start - 1, output_end)]
        first_margin = next((margin for margin in margins if margin), 0.0)
        word_spans = [word.span() for word in WORD_PATTERN.finditer(self._mt, edit.start, edit.end)]
        if not word_spans:  # an insertion is scored by its two neighbours
            word_spans = [(edit.start - 2, edit.start + 2)]
        copy_score = fmean([self._get_min_copy_score(*span) for span in word_spans])
        return _EditScores(log_prob, max(-_MAX_LOGIT, min(first_margin, _MAX_LOGIT)), 1 - copy_score)

    def extract_edit_features(self, group: Sequence[Edit]) -> Features:
        """Return the features of a group of edits that are accepted or rejected together."""
        edit_scores = [self._edit_scores[edit] for edit in group]
        removed_text = "".join(f"{self._mt[edit.start : edit.end]} " for edit in group)
        added_text = " ".join(edit.replacement for edit in group)
        removed_word_count = len(WORD_PATTERN.findall(removed_text))
        added_word_count = len(WORD_PATTERN.findall(added_text))
        clipped_removed_count = min(removed_word_count, _MAX_EDIT_WORD_COUNT)
        log_prob = sum(scores.log_prob for scores in edit_scores)
        predictor_edit_probability = fmean(scores.predictor_edit_probability for scores in edit_scores)
        return {
            "intercept": 1.0,
            "probability": math.exp(log_prob),
            "log_prob": max(log_prob, -_MAX_LOGIT),
            "log_prob_margin": edit_scores[0].log_prob_margin,
            "predictor_edit_probability": predictor_edit_probability,
            "is_insertion": removed_word_count == 0,
            "is_deletion": added_word_count == 0,
            "is_move": len(group) > 1,
            "has_no_letters": not LETTER_PATTERN.search(removed_text + added_text),
            "log_word_count": math.log(max(removed_word_count, added_word_count, 1)),
            "sentence_mean_log_prob": fmean(self._log_probs),
            "removed_word_count": clipped_removed_count,
            "added_word_count": min(added_word_count, _MAX_EDIT_WORD_COUNT),
            "expected_removed_error_count": clipped_removed_count * predictor_edit_probability,
        }

    def _find_edit_scores(self, span: CharSpan) -> _EditScores | None:
        """Return the scores of the first edit that overlaps `span`, if any does."""
        return next((self._edit_scores[edit] for edit in self._edits if is_span_edited(span, [edit])), None)

    def _compute_decoder_probability(self, span: CharSpan, edit_scores: _EditScores | None) -> float:
        """Return the decoder's probability of the `mt` word at `span`, which is below 0.5 if it was edited."""
        if edit_scores is not None:
            return compute_sigmoid(-edit_scores.log_prob_margin) / 2
        start, end = span
        shift = sum(compute_length_change(edit) for edit in self._edits if edit.end <= start)
        return math.exp(sum(self._log_probs[self._output_tokens.get_token_slice(start + shift, end + shift)]))

    def _compute_similarities(self, spans: Sequence[CharSpan]) -> tuple[list[float], float]:
        """Return each word's similarity to the source, and the source's to the `mt`, as in BERTScore.

        Both are means, over tokens, of the highest similarity to an encoder state of the other side. A mistranslation
        lowers the first, and an omission the second. They are 0 for a model that returns no similarities.
        """
        if self._similarity_matrix is None or not self._similarity_matrix.size:
            return [0.0] * len(spans), 0.0
        token_similarities = self._similarity_matrix.max(0).tolist()
        word_similarities = [
            fmean(token_similarities[self._mt_tokens.get_token_slice(*span)] or [0.0]) for span in spans
        ]
        return word_similarities, float(self._similarity_matrix.max(1).mean())

    @cached_property
    def word_features(self) -> dict[CharSpan, Features]:
        """The features of each word of the `mt`, by its character span."""
        spans = [word.span() for word in WORD_OR_CHARACTER_PATTERN.finditer(self._mt)]
        if not spans:
            return {}
        edit_scores = [self._find_edit_scores(span) for span in spans]
        predictor_probabilities = [self._get_min_copy_score(*span) for span in spans]
        decoder_probabilities = list(map(self._compute_decoder_probability, spans, edit_scores))
        predictor_logits = list(map(_compute_clipped_logit, predictor_probabilities))
        decoder_logits = list(map(_compute_clipped_logit, decoder_probabilities))
        similarities, source_similarity = self._compute_similarities(spans)
        sentence_features = {
            "mean_similarity": fmean(similarities),
            "source_similarity": source_similarity,
            "mean_predictor_probability": fmean(predictor_probabilities),
            "mean_decoder_probability": fmean(decoder_probabilities),
        }
        features: dict[CharSpan, Features] = {}
        for index, (span, scores) in enumerate(zip(spans, edit_scores, strict=True)):
            previous_index = max(index - 1, 0)
            next_index = min(index + 1, len(spans) - 1)
            features[span] = sentence_features | {
                "intercept": 1.0,
                "predictor_logit": predictor_logits[index],
                "is_unsearched": self._is_unsearched,
                "unsearched_predictor_logit": predictor_logits[index] if self._is_unsearched else 0.0,
                "decoder_logit": decoder_logits[index],
                "is_edited": scores is not None,
                "edit_probability": 0.0 if scores is None else math.exp(scores.log_prob),
                "previous_predictor_logit": predictor_logits[previous_index],
                "next_predictor_logit": predictor_logits[next_index],
                "previous_decoder_logit": decoder_logits[previous_index],
                "next_decoder_logit": decoder_logits[next_index],
                "has_no_letters": not LETTER_PATTERN.search(self._mt, *span),
                "similarity": similarities[index],
            }
        return features

    def extract_sentence_features(
        self, keep_probabilities: Mapping[CharSpan, float], accepted_edits: Sequence[Edit]
    ) -> Features:
        """Return the features of the sentence that results from applying `accepted_edits` to the `mt`."""
        word_count = max(1, len(keep_probabilities))
        unedited_probabilities = [
            probability for span, probability in keep_probabilities.items() if not is_span_edited(span, accepted_edits)
        ]
        # An edit that makes a term agree comes from a grammar table, so it has no score.
        edit_scores = [self._edit_scores[edit] for edit in accepted_edits if edit in self._edit_scores]
        expected_edit_errors = sum(1 - math.exp(score.log_prob) for score in edit_scores)
        return {
            "intercept": 1.0,
            "expected_word_error_rate": (len(unedited_probabilities) - sum(unedited_probabilities)) / word_count,
            "edited_word_fraction": 1 - len(unedited_probabilities) / word_count,
            "expected_edit_error_rate": expected_edit_errors / word_count,
            "rejected_edit_rate": (len(self._edits) - len(accepted_edits)) / word_count,
            "nll_per_word": min(-sum(self._log_probs) / word_count, _MAX_NLL_PER_WORD),
            "inverse_sqrt_length": 1 / math.sqrt(word_count),
            "is_unsearched": self._is_unsearched,
        }
