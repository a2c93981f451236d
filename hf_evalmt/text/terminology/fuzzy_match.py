"""Fuzzy matching: finds the most similar sentences in a large translation memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from rapidfuzz.distance import Indel

from ..words import WORD_PATTERN

MIN_SIMILARITY = 0.6  # the fraction of both sentences' words that is in their longest common subsequence
_DELETE_ACCELERATOR_MARKERS = str.maketrans("", "", "_~&")
_MAX_CANDIDATE_COUNT = 30
_MAX_POSTING_COUNT = 40_000  # for one query, which reads the posting lists of its rarest words first


def _tokenize_sentence(sentence: str) -> list[str]:
    return WORD_PATTERN.findall(sentence.lower().translate(_DELETE_ACCELERATOR_MARKERS))


class SentenceIndex:
    """An inverted index that retrieves candidates by word overlap, and ranks them by word-level edit distance."""

    def __init__(self, sentences: Iterable[str]) -> None:
        self.sentences = list(sentences)
        distinct_word_counts = []
        postings: dict[str, list[int]] = defaultdict(list)
        for index, sentence in enumerate(self.sentences):
            words = set(_tokenize_sentence(sentence))
            distinct_word_counts.append(len(words))
            for word in words:
                postings[word].append(index)
        self._postings = {word: np.array(indices, np.int32) for word, indices in postings.items()}
        self._distinct_word_counts = np.array(distinct_word_counts)

    def _retrieve_candidates(self, words: set[str]) -> list[int]:
        """Return the indices of the sentences with the highest overlap with `words`."""
        posting_lists = sorted((self._postings[word] for word in sorted(words) if word in self._postings), key=len)
        if not posting_lists:
            return []
        cumulative_lengths = np.cumsum([len(posting_list) for posting_list in posting_lists])
        list_count = max(1, int(np.searchsorted(cumulative_lengths, _MAX_POSTING_COUNT)))
        indices, shared_word_counts = np.unique(np.concatenate(posting_lists[:list_count]), return_counts=True)
        if len(indices) > _MAX_CANDIDATE_COUNT:
            overlap = shared_word_counts / (self._distinct_word_counts[indices] + len(words))
            indices = indices[np.argpartition(-overlap, _MAX_CANDIDATE_COUNT)[:_MAX_CANDIDATE_COUNT]]
        return indices.tolist()

    def find_fuzzy_matches(self, sentence: str) -> Iterator[int]:
        """Yield the indices of the sentences that reach `MIN_SIMILARITY`, best first. The higher index wins a tie."""
        words = _tokenize_sentence(sentence)
        scored_candidates = [
            (Indel.normalized_similarity(words, _tokenize_sentence(self.sentences[index])), index)
            for index in self._retrieve_candidates(set(words))
        ]
        return (index for similarity, index in sorted(scored_candidates, reverse=True) if similarity >= MIN_SIMILARITY)
