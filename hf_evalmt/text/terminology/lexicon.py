"""A bilingual lexicon from the co-occurrence counts of a parallel corpus: word translations and base forms."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..masking.masked_sentence import SENTINEL_PATTERN
from ..words import UNSPACED_RANGES, WORD_CHARACTER, CharSpan, get_weighted_length

MIN_TERM_LENGTH = 4  # characters
# In scripts without spaces, every two characters count as a word.
_LEXICON_WORD_PATTERN = re.compile(rf"{WORD_CHARACTER}+|(?:(?=\w)[{UNSPACED_RANGES}]){{1,2}}")
_MIN_DICE_SCORE = 0.15
_DISTORTION_PENALTY = 0.2  # for a distance of one sentence length between a source word and a target word
_MIN_MUTUAL_SCORE_RATIO = 0.9  # of a link's score to the best score of its source word
_MIN_NEIGHBOR_SCORE_RATIO = 0.6  # an adjacent source word with this fraction of a link's score joins its phrase
# A word is too frequent to be a term if its sentence count exceeds both thresholds.
_FREQUENT_WORD_FRACTION = 0.04
_FREQUENT_WORD_COUNT = 20
_MAX_SUFFIX_LENGTH = 2
_MAX_WORDS_PER_SENTENCE = 80


class WordLink(NamedTuple):
    """A source phrase and the target word that translates it."""

    source_span: CharSpan
    target_span: CharSpan


def find_words(sentence: str) -> list[re.Match[str]]:
    """Return the first `_MAX_WORDS_PER_SENTENCE` words of `sentence`, without sentinel tokens."""
    words = [word for word in _LEXICON_WORD_PATTERN.finditer(sentence) if not SENTINEL_PATTERN.search(word[0])]
    return words[:_MAX_WORDS_PER_SENTENCE]


class _Vocabulary:
    """The lowercased words of one side of a corpus, and the number of sentences that contain each."""

    def __init__(self, sentences: Sequence[str]) -> None:
        self._word_ids: dict[str, int] = {}
        self.encoded_sentences = []  # the distinct word ids of each sentence
        for sentence in sentences:
            distinct_words = dict.fromkeys(word[0].lower() for word in find_words(sentence))
            word_ids = [self._word_ids.setdefault(word, len(self._word_ids)) for word in distinct_words]
            self.encoded_sentences.append(np.array(word_ids, np.int64))
        self.sentence_counts = np.bincount(np.concatenate(self.encoded_sentences), minlength=len(self._word_ids) + 1)

    def encode_words(self, words: list[re.Match[str]]) -> np.ndarray:
        """Return the id of each word. Unknown words share an extra id, whose sentence count is 0."""
        return np.array([self._word_ids.get(word[0].lower(), len(self._word_ids)) for word in words], np.int64)


def _pack_id_pairs(source_ids: np.ndarray, target_ids: np.ndarray) -> np.ndarray:
    """Return one int64 key for each pair of word ids, with shape (source words, target words)."""
    return source_ids[:, None] << 32 | target_ids


class Lexicon:
    """Links two words of a sentence pair if neither has a much higher Dice coefficient with another word."""

    def __init__(self, sources: Sequence[str], targets: Sequence[str]) -> None:
        self._source_vocabulary = _Vocabulary(sources)
        self._target_vocabulary = _Vocabulary(targets)
        id_rows = zip(self._source_vocabulary.encoded_sentences, self._target_vocabulary.encoded_sentences, strict=True)
        keys = [_pack_id_pairs(source_ids, target_ids).ravel() for source_ids, target_ids in id_rows]
        # The key -1 matches no pair, and keeps the arrays non-empty.
        self._pair_keys, self._pair_counts = np.unique(np.concatenate([*keys, [-1]]), return_counts=True)
        self._max_term_sentence_count = max(_FREQUENT_WORD_COUNT, _FREQUENT_WORD_FRACTION * len(targets))
        self.target_word_counts = Counter(word[0] for target in targets for word in find_words(target))

    def _compute_dice_scores(self, source_ids: np.ndarray, target_ids: np.ndarray) -> np.ndarray:
        """Return smoothed Dice coefficients, with shape (source words, target words)."""
        keys = _pack_id_pairs(source_ids, target_ids)
        indices = np.searchsorted(self._pair_keys, keys).clip(max=len(self._pair_keys) - 1)
        pair_counts = np.where(self._pair_keys[indices] == keys, self._pair_counts[indices], 0)
        source_counts = self._source_vocabulary.sentence_counts[source_ids, None]
        target_counts = self._target_vocabulary.sentence_counts[target_ids]
        return 2 * pair_counts / (source_counts + target_counts + 1)

    def find_links(self, source: str, target: str) -> list[WordLink]:
        """Return the links of the words in `target` that are long enough and rare enough to be terms."""
        source_words = find_words(source)
        target_words = find_words(target)
        if not source_words or not target_words:
            return []
        source_ids = self._source_vocabulary.encode_words(source_words)
        target_ids = self._target_vocabulary.encode_words(target_words)
        # Both have shape (source words, target words).
        distortion = np.abs(np.linspace(0, 1, len(source_words))[:, None] - np.linspace(0, 1, len(target_words)))
        scores = self._compute_dice_scores(source_ids, target_ids) * (1 - _DISTORTION_PENALTY * distortion)
        links = []
        for target_index, target_word in enumerate(target_words):
            source_scores = scores[:, target_index]
            best_index = int(source_scores.argmax())
            best_score = source_scores[best_index]
            if (
                best_score < max(_MIN_DICE_SCORE, _MIN_MUTUAL_SCORE_RATIO * scores[best_index].max())
                or get_weighted_length(target_word[0]) < MIN_TERM_LENGTH
                or self._target_vocabulary.sentence_counts[target_ids[target_index]] > self._max_term_sentence_count
            ):
                continue
            in_phrase = (source_scores >= _MIN_NEIGHBOR_SCORE_RATIO * best_score) & (scores.argmax(1) == target_index)
            start, end = source_words[best_index].span()
            if best_index > 0 and in_phrase[best_index - 1]:
                start = source_words[best_index - 1].start()
            if best_index + 1 < len(source_words) and in_phrase[best_index + 1]:
                end = source_words[best_index + 1].end()
            links.append(WordLink((start, end), target_word.span()))
        return links

    def get_base_form(self, word: str) -> str:
        """Return the most frequent target word that is `word` without a suffix, or `word` if that is too rare."""
        counts = self.target_word_counts
        stems = [word[:-length] for length in range(1, _MAX_SUFFIX_LENGTH + 1) if len(word) - length >= MIN_TERM_LENGTH]
        stem = max(stems, key=counts.__getitem__, default=word)
        return stem if 0 < counts[word] <= 3 * counts[stem] else word
