"""A word-level model of MT errors, which turns a reference into a synthetic `mt`."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from rapidfuzz.distance import Levenshtein

from ..errors import InputError
from ..text.codes import CODE

type Phrase = tuple[str | None, ...]  # the `mt` words aligned to one `pe` word; None is that word itself

_UNCHANGED: Phrase = (None,)
_MAX_PHRASE_LENGTH = 3
_BACKOFF_COUNT = 2  # a pseudo-count, so that a rare word mostly samples from the phrases of all words


def _split_words(text: str) -> list[str]:
    return CODE.sub(" ", text).split()


def _align_phrases(pe_words: list[str], mt_words: list[str]) -> list[Phrase]:
    """Return the `mt` phrase that the Levenshtein alignment assigns to each of `pe_words`."""
    if not pe_words:
        return []
    phrases = [_UNCHANGED] * len(pe_words)
    for operation in Levenshtein.editops(pe_words, mt_words):
        pe_index, mt_index = operation.src_pos, operation.dest_pos
        if operation.tag == "insert" and pe_index > 0:
            phrases[pe_index - 1] = (*phrases[pe_index - 1], mt_words[mt_index])[:_MAX_PHRASE_LENGTH]
            continue
        inserted_words = tuple(filter(None, phrases[pe_index]))
        if operation.tag == "insert":  # before the first word
            phrases[0] = (*inserted_words, mt_words[mt_index], None)[:_MAX_PHRASE_LENGTH]
        elif operation.tag == "replace":
            phrases[pe_index] = (*inserted_words, mt_words[mt_index])
        else:
            phrases[pe_index] = inserted_words
    return phrases


class ErrorModel:
    """The empirical distribution of `mt` phrases for each `pe` word: the word itself, nothing, or other words.

    Inline code tags are not learned, and a word that contains one is never changed.

    Args:
        pairs: Real `(mt, pe)` pairs.
        seed: Seeds the sampling.
    """

    def __init__(self, pairs: Iterable[Sequence[str]], seed: int) -> None:
        phrases_by_word: dict[str, list[Phrase]] = defaultdict(list)
        for mt, pe in pairs:
            pe_words = _split_words(pe)
            for word, phrase in zip(pe_words, _align_phrases(pe_words, _split_words(mt)), strict=True):
                phrases_by_word[word].append(phrase)
        if not phrases_by_word:
            raise InputError("the real triplets hold no words to learn from")
        self._phrases_by_word = dict(phrases_by_word)
        self._all_phrases = list(chain.from_iterable(phrases_by_word.values()))
        self._generator = random.Random(seed)

    def _sample_phrase(self, word: str) -> Phrase:
        phrases = self._phrases_by_word.get(word, ())
        index = int(self._generator.random() * (len(phrases) + _BACKOFF_COUNT))
        if index < len(phrases):
            return phrases[index]
        return self._all_phrases[int(self._generator.random() * len(self._all_phrases))]

    def corrupt_text(self, target: str) -> str:
        """Return `target` with sampled errors, or unchanged if every word was deleted."""
        mt_words: list[str] = []
        for word in target.split():
            phrase = self._sample_phrase(word)
            if phrase is _UNCHANGED or CODE.search(word):
                mt_words.append(word)
            else:
                mt_words += [word if phrase_word is None else phrase_word for phrase_word in phrase]
        return " ".join(mt_words) or target
