"""The result of post-editing one segment."""

import re
from dataclasses import dataclass, field
from typing import Any

from ...text.edits import Edit, compute_word_edits
from ...text.words import NON_WHITESPACE_PATTERN, CharSpan

type SpanScores = list[tuple[CharSpan, float]]


@dataclass
class PostEdit:
    """One post-edited segment.

    Attributes:
        source: The source segment.
        mt: The machine translation.
        text: The post-edited translation.
        gain: The log-likelihood ratio, in nats, of the model's hypothesis over `mt`, or None if it was not computed.
            The search stops computing it once it reaches the conservativeness, so it may be a lower bound.
        fallback: The reason why `mt`, or one of its sentences, was returned without considering an edit, or None.
        copy_scores: The character span in `mt` and the Predictor's score of each `mt` token.
        warnings: Each fallback reason, and each check that `text` fails.
        from_memory: Whether `text` is an exact match from the translation memory, for which no model was run.
        expected_ter: The predicted TER, in percent, of `text` against a human post-edit (HTER). None if the model
            was not calibrated on enough rows or abstained, and for a segment with a warning.
        abstained: Whether a sentence lies outside the model's training data, and so got no edit of the model's own.
        needs_review: Set by a job that has a review threshold, and None otherwise.
        keep_probabilities: The character span in `mt` of each word, and the calibrated probability that a human
            post-editor keeps it. None for an uncalibrated model.
    """

    source: str
    mt: str
    text: str
    gain: float | None = None
    fallback: str | None = None
    copy_scores: SpanScores = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    from_memory: bool = False
    expected_ter: float | None = None
    keep_probabilities: SpanScores | None = field(default=None, repr=False)
    abstained: bool = False
    needs_review: bool | None = None

    @classmethod
    def from_exact_match(cls, source: str, mt: str, text: str) -> "PostEdit":
        """Return the result for the translation memory target `text`. The `mt` words that it replaces score 0."""
        copy_scores = [((edit.start, edit.end), 0.0) for edit in compute_word_edits(mt, text)]
        return cls(source, mt, text, copy_scores=copy_scores, from_memory=True, expected_ter=0.0)

    def word_scores(self, word_pattern: re.Pattern[str] = NON_WHITESPACE_PATTERN) -> list[float]:
        """Compute word-level quality scores.

        Args:
            word_pattern: Matches one word. By default, words are separated by whitespace.

        Returns:
            For each word of `mt`, the probability that it is correct: 0 in a sentence that the model skipped.
        """
        span_scores = self.copy_scores if self.keep_probabilities is None else self.keep_probabilities
        character_scores = [1.0] * len(self.mt)
        for (start, end), score in span_scores:
            character_scores[start:end] = [min(score, current) for current in character_scores[start:end]]
        return [min(character_scores[word.start() : word.end()]) for word in word_pattern.finditer(self.mt)]

    def get_tags(self, threshold: float) -> list[str]:
        """Return "BAD" for each word of `mt` whose score is below `threshold`, and "OK" for the others."""
        return ["BAD" if score < threshold else "OK" for score in self.word_scores()]

    @property
    def edits(self) -> list[Edit]:
        """The word-level edits that turn `mt` into `text`."""
        return [] if self.text == self.mt else compute_word_edits(self.mt, self.text)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of the JSONL output."""
        record = {
            "src": self.source,
            "mt": self.mt,
            "pe": self.text,
            "fallback": self.fallback,
            "word_scores": self.word_scores(),
            "edits": [edit._asdict() for edit in self.edits],
            "expected_ter": self.expected_ter,
            "abstained": self.abstained,
            "warnings": self.warnings,
        }
        return record | {"from_memory": True} if self.from_memory else record
