"""What a post-editor's training data covered: its words, its word replacements and its sentence lengths.

A model abstains on a sentence outside that coverage. The checkpoint stores one bit for each hashed word or replacement,
without order or counts, so it reveals no training sentence.
"""

import base64
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import xxhash

from ...text.edits import Edit, compute_word_edits
from ...text.words import WORD_PATTERN

# The next two values, the hash function and the keys are part of the checkpoint format.
_BIT_COUNT = 2**23
_KEY_SEPARATOR = "\t"

MAX_KEY_COUNT = 30_000  # of words, and again of replacements: under 1% of the bits, so under 1% false positives
MAX_COVERAGE_THRESHOLD = 0.85
_COVERAGE_PERCENTILE = 2  # the percentage of in-domain text that may fall below the coverage threshold
_LENGTH_PERCENTILE = 0.5  # the same for the minimum sentence length


def _hash_key(key: str) -> int:
    return xxhash.xxh3_64_intdigest(key.encode(errors="replace")) % _BIT_COUNT


def _extract_words(text: str) -> list[str]:
    """Return the case-folded words. Numbers, punctuation and sentinel tokens say nothing about a domain."""
    return [word for word in WORD_PATTERN.findall(text.casefold()) if word[0].isalpha() and not word[-1].isdigit()]


def _iterate_replacements(mt: str, edit: Edit) -> Iterator[tuple[str, str]]:
    """Yield each (removed word, added word) of `edit`. One is empty for an insertion or a deletion."""
    removed_words = WORD_PATTERN.findall(mt, edit.start, edit.end)
    added_words = WORD_PATTERN.findall(edit.replacement)
    return product(removed_words or [""], added_words or [""])


@dataclass
class TrainingCoverage:
    """A Bloom filter of the training data's words and replacements, and the thresholds for abstaining.

    Attributes:
        bits: The filter, which has one hash function.
        min_coverage: The fraction of a sentence pair's words that must occur in the training data.
        min_word_count: The number of words that its `mt` must have.
    """

    bits: bytearray
    min_coverage: float = 0.0
    min_word_count: int = 0

    @classmethod
    def from_triplets(
        cls, triplets: Iterable[Sequence[str]], previous: "TrainingCoverage | None" = None
    ) -> "TrainingCoverage":
        """Return the coverage of masked (src, mt, pe) sentences, joined with that of a `previous` training run."""
        coverage = cls(bytearray(previous.bits if previous else _BIT_COUNT // 8))
        input_words = []
        mt_word_counts = []
        word_counts = Counter[str]()
        replacement_counts = Counter[str]()
        for source, (mt, post_edit) in {row[0]: row[1:] for row in triplets}.items():
            mt_words = _extract_words(mt)
            mt_word_counts.append(len(mt_words))
            input_words.append(_extract_words(source) + mt_words)
            word_counts.update(dict.fromkeys(input_words[-1] + _extract_words(post_edit), 1))
            for edit in compute_word_edits(mt, post_edit):
                replacement_counts.update(map(_KEY_SEPARATOR.join, _iterate_replacements(mt, edit)))
        frequent_words = dict(word_counts.most_common(MAX_KEY_COUNT))

        # Leave-one-out: a word of a training sentence counts as covered only if another sentence has it too.
        covered_words = {word for word in word_counts if frequent_words.get(word, 0) > 1 or word in coverage}
        lengths = np.array([len(words) for words in input_words], int)
        fractions = np.array([sum(word in covered_words for word in words) for words in input_words]) / lengths.clip(1)
        weighted_fractions = fractions.repeat(lengths)  # by length, since the coverage of a short label is mostly noise
        threshold = float(np.percentile(weighted_fractions, _COVERAGE_PERCENTILE)) if lengths.any() else 0.0
        coverage.min_coverage = min(threshold, MAX_COVERAGE_THRESHOLD)
        weighted_counts = np.repeat(mt_word_counts, mt_word_counts) if any(mt_word_counts) else [0]
        coverage.min_word_count = int(np.percentile(weighted_counts, _LENGTH_PERCENTILE, method="lower"))
        if previous:
            coverage.min_word_count = min(coverage.min_word_count, previous.min_word_count)

        for key in (*frequent_words, *dict(replacement_counts.most_common(MAX_KEY_COUNT))):
            byte_index, bit_index = divmod(_hash_key(key), 8)
            coverage.bits[byte_index] |= 1 << bit_index
        return coverage

    @classmethod
    def from_config(cls, stored: dict[str, Any] | None) -> "TrainingCoverage | None":
        """Return the coverage in `config.training_coverage`, which older checkpoints lack."""
        if stored is None:
            return None
        bits = zlib.decompress(base64.b64decode(stored["bloom_filter"]))
        return cls(bytearray(bits), stored["min_coverage"], stored["min_word_count"])

    def to_config(self) -> dict[str, Any]:
        """Return the value of `config.training_coverage`."""
        return {
            "bloom_filter": base64.b64encode(zlib.compress(self.bits)).decode(),
            "min_coverage": self.min_coverage,
            "min_word_count": self.min_word_count,
        }

    def __contains__(self, key: str) -> bool:
        byte_index, bit_index = divmod(_hash_key(key), 8)
        return bool(self.bits[byte_index] >> bit_index & 1)

    def compute_coverage(self, source: str, mt: str) -> float:
        """Return the fraction of the words of `source` and `mt` that occur in the training data."""
        words = _extract_words(source) + _extract_words(mt)
        return sum(word in self for word in words) / len(words) if words else 1.0

    def supports_sentence(self, source: str, mt: str) -> bool:
        """Return whether the sentence pair resembles the training data enough to be edited."""
        has_enough_words = len(_extract_words(mt)) >= self.min_word_count
        return has_enough_words and self.compute_coverage(source, mt) >= self.min_coverage

    def compute_precedent(self, mt: str, edits: Sequence[Edit]) -> float:
        """Return the fraction of the edited characters that lie in a word with a precedent.

        A word has one if a training post-edit exchanged it with a word on the other side of its edit. Weighting by
        length keeps a known change of the article from vouching for an unknown change of the noun.
        """
        has_precedent: dict[str, bool] = {}
        for edit in edits:
            for replacement in _iterate_replacements(mt, edit):
                is_known = _KEY_SEPARATOR.join(replacement) in self
                for word in replacement:
                    has_precedent[word] = has_precedent.get(word, False) or is_known
        known_length = sum(len(word) for word, is_known in has_precedent.items() if is_known)
        return known_length / max(1, sum(map(len, has_precedent)))
