"""The checks of translations and post-edits. A violation is a short warning for the user."""

import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache

from ...languages import Languages
from ..masking.accelerators import extract_accelerator
from ..masking.masked_sentence import is_uppercase
from ..masking.spans import SpanType, find_spans
from ..segment_metadata import SegmentMetadata
from ..words import TEXT_CACHE_SIZE, get_weighted_length
from .meaning.checks import find_meaning_violations
from .messages import format_violation
from .numbers import DOLLAR_DIGIT_PATTERN
from .syntax import find_syntax_violations

REPETITION = "repeats itself"
EXCESSIVE_LENGTH = "is far longer than the source"
UNKNOWN_OUTPUT_CHARACTER = "has a character that the model cannot write, shown as U+FFFD"

_INTRAWORD_REPETITION_PATTERN = re.compile(r"(\S{2,40}?)\1{3,}")
# One word may end a clause and start the next: `Wenn es gelöscht wird, wird es ersetzt`.
_REPETITION_PATTERN = re.compile(r"(.{2,40}?)\1{3,}|(?<!\w)(?!\w++, \w++ \w)(\w{4,}+(?: \w++){0,5}),? \2(?!\w)")
_REPEATED_BIGRAM_PATTERN = re.compile(r"(?<!\w)(\w+ \w+)(?: \w+)? \1(?!\w)")
_TOKEN_PATTERN = re.compile(r"\w+|\S")
_WHITESPACE_OR_ENTITY_PATTERN = re.compile(r"[\s&]")
_FULL_WIDTH_TO_ASCII = str.maketrans("。：！？）", ".:!?)")

# Ratios of the output length to the input length. They are far enough from 1 to hold for any language pair.
_MIN_LENGTH_RATIO = 0.5
_MAX_LENGTH_RATIO = 2.5
_MAX_POST_EDIT_LENGTH_RATIO = 1.4  # relative to the longer of the source and the mt
_MIN_LENGTH_FOR_OMISSION = 24  # characters
_LENGTH_TOLERANCE = 20  # characters

# A human post-editor rarely deletes more than this many characters, or a clause that is much of its sentence.
_MAX_DELETED_LENGTH = 48
_CLAUSE_LENGTH = 24
_MIN_RETAINED_RATIO = 0.75


@lru_cache(TEXT_CACHE_SIZE)
def _find_repetitions(text: str) -> tuple[str, ...]:
    """Return the repeated unit of each consecutive repetition in `text`."""
    token_counts = Counter(_TOKEN_PATTERN.findall(text))
    # The full pattern is slow, and only a text with a repeated token needs it.
    has_repeated_token = any(count >= 3 or (count == 2 and len(token) >= 4) for token, count in token_counts.items())
    pattern = _REPETITION_PATTERN if has_repeated_token else _INTRAWORD_REPETITION_PATTERN
    return tuple(match[match.lastindex or 0] for match in pattern.finditer(text))


def _count_alphabetic(repetitions: tuple[str, ...]) -> int:
    """Return how many of `repetitions` contain a letter."""
    return sum(any(map(str.isalpha, repetition)) for repetition in repetitions)


def has_repetition(input_text: str, output: str) -> bool:
    """Return whether `output` has a repetition that `input_text` does not explain, as `Ha ha ha ha` would."""
    output_repetitions = _find_repetitions(output)
    if not output_repetitions:
        return False
    input_repetitions = _find_repetitions(input_text)
    return (
        len(output_repetitions) > len(input_repetitions)
        # A run of digits or dots in the input does not explain repeated words.
        or _count_alphabetic(output_repetitions) > _count_alphabetic(input_repetitions)
        or get_weighted_length(output) > 2 * get_weighted_length(input_text) + _LENGTH_TOLERANCE
    )


def get_final_punctuation(text: str) -> str:
    """Return the `.`, `:`, `!` or `?` that ends `text`, before any closing quotes, or else an empty string."""
    text = text.translate(_FULL_WIDTH_TO_ASCII).rstrip(" \"'“”»«)")
    return text[-1] if text.endswith((".", ":", "!", "?")) else ""


def _count_unbalanced_parentheses(text: str) -> int:
    return abs(text.count("(") - text.count(")"))


def _count_repeated_bigrams(text: str) -> int:
    return len(_REPEATED_BIGRAM_PATTERN.findall(text))


def _exceeds_both_inputs(count_defects: Callable[[str], int], source: str, mt: str, post_edit: str) -> bool:
    """Return whether `post_edit` has more defects than each input. The inputs are read only if it has any."""
    defect_count = count_defects(post_edit)
    return defect_count > 0 and defect_count > max(count_defects(source), count_defects(mt))


def _has_implausible_length(source: str, mt: str, post_edit: str) -> bool:
    """Return whether `post_edit` deletes or adds more text than a human post-editor would."""
    source_length, mt_length, post_edit_length = map(get_weighted_length, (source, mt, post_edit))
    deleted_length = mt_length - post_edit_length
    return (
        deleted_length > _MAX_DELETED_LENGTH
        or (deleted_length > _CLAUSE_LENGTH and post_edit_length < min(_MIN_RETAINED_RATIO * mt_length, source_length))
        or (mt_length >= _MIN_LENGTH_FOR_OMISSION and post_edit_length < _MIN_LENGTH_RATIO * mt_length)
        or post_edit_length > _MAX_POST_EDIT_LENGTH_RATIO * max(source_length, mt_length) + _LENGTH_TOLERANCE // 2
    )


def fails_edit_checks(source: str, mt: str, post_edit: str) -> bool:
    """Return whether `post_edit` repeats, omits or invents text, or changes what both inputs agree on."""
    return (
        has_repetition(mt, post_edit)
        or _exceeds_both_inputs(_count_repeated_bigrams, source, mt, post_edit)
        or _has_implausible_length(source, mt, post_edit)
        or get_final_punctuation(source) == get_final_punctuation(mt) != get_final_punctuation(post_edit)
        or _exceeds_both_inputs(_count_unbalanced_parentheses, source, mt, post_edit)
        or (is_uppercase(source) and is_uppercase(mt) and not is_uppercase(post_edit))
    )


def find_content_violations(source: str, translation: str) -> list[str]:
    """Check that `translation` has no repetition and no invented text. Both texts are masked."""
    if has_repetition(source, translation):
        return [REPETITION]
    if get_weighted_length(translation) > _MAX_LENGTH_RATIO * get_weighted_length(source) + _LENGTH_TOLERANCE:
        return [EXCESSIVE_LENGTH]
    return []


def find_sentence_violations(source: str, target: str, languages: Languages) -> list[str]:
    """Check the syntax and the meaning of a hypothesis. Both texts are unmasked, and have no accelerator marker."""
    violations = find_syntax_violations(source, target, is_strict=True, source_language=languages[0])
    return violations + find_meaning_violations(source, target, languages)


def format_length_violation(metadata: SegmentMetadata) -> str:
    """Return the violation for a text that exceeds `metadata.max_length`."""
    unit = "bytes" if metadata.length_unit == "byte" else "characters"
    return f"is longer than the limit of {metadata.max_length} {unit}"


def _count_markup(text: str) -> Counter[str]:
    """Count the placeholders, tags and ICU messages in `text`."""
    counts = Counter[str]()
    for start, end, span_type in find_spans(text):
        span_text = text[start:end]
        if span_type is SpanType.ICU_MESSAGE:  # compare only the header, since plural forms differ between languages
            argument_name, message_type = span_text[1:].split(",", 2)[:2]
            counts[f"{{{argument_name.strip()}, {message_type.strip()}}}"] += 1
        elif not (
            span_type in (SpanType.LETTER, SpanType.SYMBOL, SpanType.IDENTIFIER)
            or _WHITESPACE_OR_ENTITY_PATTERN.match(span_text)
            or DOLLAR_DIGIT_PATTERN.fullmatch(span_text)
        ):
            counts[span_text] += 1
    return counts


def find_segment_violations(source: str, target: str, languages: Languages = (None, None)) -> list[str]:
    """Check the unmasked translation of an entire segment that came from another system, so cannot be retried."""
    target, target_accelerator = extract_accelerator(target, find_spans(target), source)
    source, source_accelerator = extract_accelerator(source, find_spans(source))
    expected_markup = _count_markup(source)
    actual_markup = _count_markup(target)
    violations = format_violation("lacks the source's", expected_markup - actual_markup)
    violations += format_violation(
        "adds", (markup for markup in actual_markup - expected_markup if markup[0] in "<{%$")
    )
    if source_accelerator and not target_accelerator and "(" not in target:  # `(&F)` is an accelerator too
        violations.append("lacks the source's accelerator")
    violations += find_syntax_violations(source, target, is_strict=False, source_language=languages[0])
    violations += find_meaning_violations(source, target, languages)
    if has_repetition(source, target):
        violations.append(REPETITION)
    if target.count("\ufffd") > source.count("\ufffd"):
        violations.append("has a broken character, U+FFFD")
    return violations
