"""Edit selection: which of the edits that the search produced for one sentence are applied."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...engines.protocols import SearchResult
from ...text.edits import Edit
from ...text.masking.masked_sentence import MaskedSentence
from ...text.sentence_alignment import SentenceWithOffset
from ...text.validation.edit_filter import EditGroup
from ...text.words import CharSpan
from .calibration_parameters import CalibrationParameters, compute_linear_score
from .features import FeatureExtractor, Features
from .fuzzy_match_edits import FuzzyMatch, decide_fuzzy_match_edit
from .term_constraints import TermPlacement
from .training_coverage import TrainingCoverage

type EditGroups = tuple[EditGroup, ...]


@dataclass(eq=False)
class SentenceCandidate:
    """The model's hypothesis for one sentence, as groups of edits to the masked `mt`.

    Attributes:
        mt_token_spans: The character span in the masked `mt` of each token except EOS.
        edit_groups: Empty if the search did not finish.
        fuzzy_match: The fuzzy match in the model's input, or None.
        coverage: The model's training coverage, if its checkpoint has one.
        abstains: Whether the sentence lies outside that coverage.
    """

    source: MaskedSentence
    mt: SentenceWithOffset
    search_result: SearchResult
    mt_token_spans: Sequence[CharSpan]
    edit_groups: list[EditGroup]
    feature_extractor: FeatureExtractor
    term_placement: TermPlacement
    fuzzy_match: FuzzyMatch | None
    coverage: TrainingCoverage | None = None
    abstains: bool = False
    _result_cache: dict[EditGroups, tuple[str, list[Edit]]] = field(default_factory=dict)

    @cached_property
    def _precedents(self) -> list[float]:
        """For each of `edit_groups`, the fraction of its edited characters that training also edited in this way."""
        mt = self.mt.sentence.masked_text
        return [self.coverage.compute_precedent(mt, group) if self.coverage else 1.0 for group in self.edit_groups]

    @cached_property
    def edit_features(self) -> list[Features]:
        """The features of each of `edit_groups`."""
        texts = self.source.masked_text, self.mt.sentence.masked_text
        covered_fraction = self.coverage.compute_coverage(*texts) if self.coverage else 1.0
        return [
            {
                **self.feature_extractor.extract_edit_features(group),
                "coverage": covered_fraction,
                "precedent": precedent,
            }
            for group, precedent in zip(self.edit_groups, self._precedents, strict=True)
        ]

    def _has_evidence(self, group_index: int, parameters: CalibrationParameters) -> bool:
        """Return whether the training data and the calibrated scores support an edit group."""
        if self.abstains or self._precedents[group_index] < parameters.min_precedent:
            return False
        if parameters.edit_coefficients is None:
            return self.search_result.exceeds_threshold(parameters.conservativeness)
        return compute_linear_score(self.edit_features[group_index], parameters.edit_coefficients) > 0

    def select_edit_groups(self, parameters: CalibrationParameters) -> EditGroups:
        """Return the groups to apply.

        Terminology constraints decide first. Any other group needs evidence: from training, or from the fuzzy match.
        """
        if not self.edit_groups:
            return ()
        mt = self.mt.sentence.masked_text
        selected_groups = []
        for group_index, group in enumerate(self.edit_groups):
            is_selected = self.term_placement.forced_decisions.get(group)
            if is_selected is None:
                aligner = self.term_placement.aligner
                is_selected = decide_fuzzy_match_edit(self.fuzzy_match, self.source.masked_text, mt, group, aligner)
            if is_selected is None:
                is_selected = self._has_evidence(group_index, parameters)
            if is_selected:
                selected_groups.append(group)
        return tuple(selected_groups)

    def drop_search_result(self) -> "SentenceCandidate":
        """Return the candidate that this sentence gets if its search is skipped."""
        mt = self.mt.sentence.masked_text
        result = self.search_result._replace(
            token_ids=[], is_finished=True, log_likelihood_ratio=None, token_log_probs=()
        )
        extractor = FeatureExtractor(mt, mt, self.mt_token_spans, self.mt_token_spans, result, [])
        return replace(self, search_result=result, edit_groups=[], feature_extractor=extractor)

    def apply_edit_groups(self, groups: EditGroups) -> tuple[str, list[Edit]]:
        """Return the unmasked sentence with the valid ones of `groups` applied, and their edits."""
        if groups not in self._result_cache:  # calibration applies the same groups under many parameters
            self._result_cache[groups] = self.term_placement.constraints.apply_edit_groups(groups)
        return self._result_cache[groups]
