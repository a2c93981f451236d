"""Word patterns and word boundaries, for scripts with and without spaces."""

import re

type CharSpan = tuple[int, int]  # start and end offsets in a string

TEXT_CACHE_SIZE = 32  # the checks of one sentence's edits or hypotheses repeat its source and its mt

# Thai, Lao, Khmer, Myanmar, and Chinese and Japanese with their punctuation.
UNSPACED_RANGES = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uff00-\uffef"
_COMBINING_RANGES = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # `\w` omits combining marks
WORD_CHARACTER = rf"(?:[^\W{UNSPACED_RANGES}]|[{_COMBINING_RANGES}])"
WORD_PATTERN = re.compile(rf"\d+(?:[.,]\d+)+|{WORD_CHARACTER}+|\S")  # a number, a word, or any other character
NON_WHITESPACE_PATTERN = re.compile(r"\S+")
# Splits at whitespace, and into characters in scripts without spaces.
WORD_OR_CHARACTER_PATTERN = re.compile(rf"[^\s{UNSPACED_RANGES}]+|\S")
LETTER_PATTERN = re.compile(r"[^\W\d_]")
LETTERS_PATTERN = re.compile(r"[^\W\d_]+")
UNSPACED_CHARACTER_PATTERN = re.compile(f"[{UNSPACED_RANGES}]")
_TWO_WORD_CHARACTERS_PATTERN = re.compile(f"{WORD_CHARACTER}{{2}}")
_CJK_PATTERN = re.compile("[\u2e80-\u9fff\uac00-\ud7af]")


def get_weighted_length(text: str) -> int:
    """Return a length that is comparable across scripts: a Chinese, Japanese or Korean character counts as three."""
    if text.isascii():
        return len(text)
    return len(text) + 2 * len(_CJK_PATTERN.findall(text))


def expand_to_word_boundaries(text: str, start: int, end: int) -> CharSpan:
    """Return the span of `text[start:end]`, stripped of whitespace and then expanded so that it splits no word."""
    substring = text[start:end]
    word_start = end - len(substring.lstrip())
    word_end = start + len(substring.rstrip())
    while is_inside_word(text, word_start):
        word_start -= 1
    while is_inside_word(text, word_end):
        word_end += 1
    return word_start, word_end


def is_inside_word(text: str, offset: int) -> bool:
    """Return whether `offset` lies between two characters of one word."""
    return offset > 0 and bool(_TWO_WORD_CHARACTERS_PATTERN.match(text, offset - 1))
