"""Combines the sentence candidates of a segment into a `PostEdit`, with word-level and segment-level quality scores."""

from typing import NamedTuple

from ...engines.protocols import Coefficients
from ...text.segment_metadata import SegmentMetadata
from ...text.sentence_alignment import SentenceWithOffset
from ...text.sentence_splitting import Sentence, join_sentences
from ...text.words import LETTER_PATTERN, CharSpan
from .calibration_parameters import (
    DEFAULT_WORD_COEFFICIENTS,
    CalibrationParameters,
    compute_linear_score,
)
from .features import Features, compute_length_change, compute_sigmoid
from .result import PostEdit, SpanScores
from .sentence_candidate import EditGroups, SentenceCandidate
from .term_constraints import get_term_edit_warnings

ABSTENTION_REASON = "outside the model's training data"
_NO_METADATA = SegmentMetadata()

type EditSelection = dict[SentenceCandidate, EditGroups]


class SkippedSentence(NamedTuple):
    """An `mt` sentence that was not given to the model. `reason` appears in the result's warnings."""

    mt: SentenceWithOffset
    reason: str


def map_to_segment_span(mt: SentenceWithOffset, masked_span: CharSpan) -> CharSpan:
    """Convert a span of a masked sentence to a span of the original segment."""
    start, end = mt.sentence.map_to_original_span(*masked_span)
    return mt.start + start, mt.start + end


def _compute_keep_probabilities(
    candidate: SentenceCandidate, coefficients: Coefficients | None
) -> dict[CharSpan, float]:
    """Return the probability that a human post-editor keeps each word, by its span in the masked `mt`."""
    return {
        span: compute_sigmoid(compute_linear_score(features, coefficients or DEFAULT_WORD_COEFFICIENTS))
        for span, features in candidate.feature_extractor.word_features.items()
    }


class SegmentCandidate(NamedTuple):
    """The model's hypotheses for one segment, which can be evaluated under any parameters without decoding again.

    Attributes:
        mt_sentences: All sentences of `mt`.
        candidates: One for each sentence that the model decoded.
        skipped_sentences: The other sentences that contain words.
    """

    source: str
    mt: str
    mt_sentences: list[Sentence]
    candidates: list[SentenceCandidate]
    skipped_sentences: list[SkippedSentence]

    def build_text(self, parameters: CalibrationParameters) -> str:
        """Return the `mt` with the edits that `parameters` select."""
        return self.apply_edit_groups(self.select_edit_groups(parameters))

    @property
    def abstains(self) -> bool:
        """Whether a sentence lies outside the model's training coverage."""
        return any(candidate.abstains for candidate in self.candidates)

    def select_edit_groups(self, parameters: CalibrationParameters) -> EditSelection:
        """Return the groups that `parameters` select in each sentence."""
        return {candidate: candidate.select_edit_groups(parameters) for candidate in self.candidates}

    def _limit_length(self, selection: EditSelection, metadata: SegmentMetadata) -> EditSelection:
        """Return `selection` without the groups that lengthen the text most, until it fits the length limit."""
        if metadata.max_length is None:
            return selection
        selection = dict(selection)
        selected_groups = [(candidate, group) for candidate, groups in selection.items() for group in groups]
        selected_groups.sort(key=lambda item: -sum(map(compute_length_change, item[1])))
        for candidate, group in selected_groups:
            text = self.apply_edit_groups(selection)
            is_harmless = metadata.exceeds_max_length(self.mt) and len(text) <= len(self.mt)
            if is_harmless or not metadata.exceeds_max_length(text):
                break
            selection[candidate] = tuple(other for other in selection[candidate] if other != group)
        return selection

    def apply_edit_groups(self, groups_by_candidate: EditSelection) -> str:
        """Return the `mt` with the valid ones of the given groups applied."""
        text_by_offset = {
            candidate.mt.start: candidate.apply_edit_groups(groups)[0]
            for candidate, groups in groups_by_candidate.items()
        }
        return join_sentences(self.mt, self.mt_sentences, text_by_offset)

    def _is_out_of_vocabulary(self) -> bool:
        """Return whether the segment has letters, but no sentence with a word in the model's vocabulary."""
        if self.candidates or self.skipped_sentences:
            return False
        has_letters = bool(LETTER_PATTERN.search(self.mt) or LETTER_PATTERN.search(self.source))
        return has_letters and self.mt.split() != self.source.split()

    def _score_skipped_spans(self) -> SpanScores:
        """Return a score of 0 for each span that the model did not process, so that it is never tagged OK."""
        if self._is_out_of_vocabulary():
            return [((0, len(self.mt)), 0.0)]
        return [((mt.start, mt.start + len(mt.sentence.original_text)), 0.0) for mt, _ in self.skipped_sentences]

    def extract_hter_features(self, parameters: CalibrationParameters, selection: EditSelection) -> Features | None:
        """Return the sentence features averaged by word count, or None unless the model supports every sentence."""
        if self.skipped_sentences or self.abstains or not self.candidates:
            return None
        sentence_features = []
        word_counts = []
        for candidate in self.candidates:
            keep_probabilities = _compute_keep_probabilities(candidate, parameters.word_coefficients)
            _, accepted_edits = candidate.apply_edit_groups(selection[candidate])
            extractor = candidate.feature_extractor
            sentence_features.append(extractor.extract_sentence_features(keep_probabilities, accepted_edits))
            word_counts.append(max(1, len(keep_probabilities)))
        return {
            name: sum(count * features[name] for count, features in zip(word_counts, sentence_features, strict=True))
            / sum(word_counts)
            for name in sentence_features[0]
        }

    def _predict_hter(self, parameters: CalibrationParameters, selection: EditSelection) -> float | None:
        """Return the predicted HTER in percent, or None if calibration supports no estimate for this segment."""
        if parameters.hter_coefficients is None:
            return None
        if not self.candidates and not self.skipped_sentences:
            return None if self._is_out_of_vocabulary() else 0.0  # the segment has nothing to translate
        features = self.extract_hter_features(parameters, selection)
        if features is None:
            return None
        hter = compute_linear_score(features, parameters.hter_coefficients)
        return min(max(hter, parameters.min_expected_ter), 100.0)

    def _collect_copy_scores(self) -> SpanScores:
        scores = self._score_skipped_spans()
        for candidate in self.candidates:
            spans = (map_to_segment_span(candidate.mt, span) for span in candidate.mt_token_spans)
            scores += zip(spans, candidate.search_result.copy_scores or (), strict=False)
        return scores

    def _collect_keep_probabilities(self, coefficients: Coefficients) -> SpanScores:
        return self._score_skipped_spans() + [
            (map_to_segment_span(candidate.mt, span), probability)
            for candidate in self.candidates
            for span, probability in _compute_keep_probabilities(candidate, coefficients).items()
        ]

    def build_result(self, parameters: CalibrationParameters, metadata: SegmentMetadata = _NO_METADATA) -> PostEdit:
        """Return the post-edit under `parameters`, with its scores and warnings."""
        selection = self._limit_length(self.select_edit_groups(parameters), metadata)
        result = PostEdit(
            self.source,
            self.mt,
            self.apply_edit_groups(selection),
            copy_scores=self._collect_copy_scores(),
            expected_ter=self._predict_hter(parameters, selection),
            abstained=self.abstains,
        )
        if parameters.word_coefficients:
            result.keep_probabilities = self._collect_keep_probabilities(parameters.word_coefficients)
        fallback_reasons = [sentence.reason for sentence in self.skipped_sentences]
        for candidate in self.candidates:
            search_result = candidate.search_result
            if search_result.log_likelihood_ratio is not None:
                result.gain = (result.gain or 0) + search_result.log_likelihood_ratio
            if not search_result.is_finished:
                fallback_reasons.append("the model began to repeat itself")
        result.fallback = next(iter(fallback_reasons), ABSTENTION_REASON if self.abstains else None)
        result.warnings = [f"kept the mt: {reason}" for reason in dict.fromkeys(fallback_reasons)]
        result.warnings += get_term_edit_warnings(candidate.term_placement for candidate in self.candidates)
        if metadata.exceeds_max_length(result.text):
            result.warnings.append(f"the mt exceeds the length limit of {metadata.max_length}")
        return result
