"""The segments that calibration decodes once: the dev set, and correct translations that need no edit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...engines.protocols import should_skip_search
from ...formats.plain_text import read_lines
from ...inference.post_editing.calibration_parameters import CalibrationParameters
from ...inference.post_editing.segment_candidate import SegmentCandidate
from ...languages import Languages, find_closest_language
from ...metrics.corpus_scores import count_ter_edits

type Output = tuple[int, str]  # a segment's index and a text for it

_GENERAL_DOMAIN_PATH = Path(__file__).with_name("general_domain.tsv")  # model-written for this project
_MAX_POST_EDIT_COUNT = 250


def collect_correct_pairs(triplets: Sequence[Sequence[str]], languages: Languages) -> list[tuple[str, str]]:
    """Return (source, correct translation) pairs: dev post-edits, and text of other domains if `languages` have any."""
    pairs = [(source, post_edit) for source, mt, post_edit in triplets if mt != post_edit]
    pairs = pairs[:: -(-len(pairs) // _MAX_POST_EDIT_COUNT) or 1]
    header, *rows = (line.split("\t") for line in read_lines(_GENERAL_DOMAIN_PATH))
    source_column, target_column = (find_closest_language(language, header) for language in languages)
    if source_column and target_column:
        pairs += [(row[header.index(source_column)], row[header.index(target_column)]) for row in rows]
    return pairs


@dataclass
class CalibrationSet:
    """A post-editor's candidates and their references.

    The first `dev_count` segments are the dev set. Each of the others has a correct translation as its `mt`.
    """

    segments: list[SegmentCandidate]
    references: list[str]
    dev_count: int
    target_lang: str | None
    tokenized: bool
    _ter_cache: dict[Output, tuple[int, int]] = field(default_factory=dict)

    def count_ter_edits(self, outputs: Sequence[Output]) -> np.ndarray:
        """Return `[len(outputs), 2]`: the TER edits and the reference length of each output."""
        new_outputs = [output for output in dict.fromkeys(outputs) if output not in self._ter_cache]
        if new_outputs:
            texts = [text for _, text in new_outputs]
            references = [self.references[index] for index, _ in new_outputs]
            counts = count_ter_edits(texts, references, self.target_lang, self.tokenized)
            self._ter_cache.update(zip(new_outputs, map(tuple, counts.tolist()), strict=True))
        return np.array([self._ter_cache[output] for output in outputs]).reshape(-1, 2)

    def compute_edit_reductions(self, outputs: Sequence[Output]) -> np.ndarray:
        """Return how many fewer TER edits each output needs than its segment's `mt`."""
        mt_counts = self.count_ter_edits([(index, self.segments[index].mt) for index, _ in outputs])
        return (mt_counts - self.count_ter_edits(outputs))[:, 0]

    def build_outputs(self, indices: Iterable[int], parameters: CalibrationParameters) -> list[Output]:
        """Return the post-edit of each of these segments under `parameters`."""
        return [(index, self.segments[index].build_text(parameters)) for index in indices]

    def select_dev_segments(self, skip_threshold: float | None = None) -> "CalibrationSet":
        """Return only the dev segments, as the engine would return them under `skip_threshold`."""
        segments = []
        for segment in self.segments[: self.dev_count]:
            candidates = [
                candidate.drop_search_result()
                if should_skip_search(candidate.search_result.copy_scores, skip_threshold)
                else candidate
                for candidate in segment.candidates
            ]
            segments.append(segment._replace(candidates=candidates))
        return replace(self, segments=segments, references=self.references[: self.dev_count])
