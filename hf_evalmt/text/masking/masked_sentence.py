"""Converts a sentence to the model's input, in training and in inference, and restores the markup in its output."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..validation.numbers import NUMBER_PATTERN
from ..words import LETTER_PATTERN, CharSpan
from .accelerators import extract_accelerator
from .policy import MaskingPolicy
from .spans import (
    APOSTROPHE_ESCAPES,
    TAG_SPAN_TYPES,
    MarkupSignature,
    Span,
    SpanType,
    decode_entity,
    find_spans,
    match_tag_spans,
    overwrite_spans,
)
from .syntax import add_syntax_spans

SENTINEL_PATTERN = re.compile(r"X\d{2,}")
_FIRST_SENTINEL_NUMBER = 10  # T5 copies tokens of the form `X10` intact, and every tokenizer treats them as one word
_PADDED_SENTINEL_PATTERN = re.compile(rf"( ?)({SENTINEL_PATTERN.pattern})( ?)")
_IRREGULAR_WHITESPACE_PATTERN = re.compile(r"[^\S ]|  |\A | \Z")
_MORE_THAN_ACRONYMS_PATTERN = re.compile(r"[^\W\d_]{4}|[^\W\d_] [^\W\d_]+ [^\W\d_]")  # 4 letters, or 3 words
# An unpaired tag that does not match, such as `<PATH>` or `<file name>`, is more likely a placeholder.
_FORMATTING_TAG_PATTERN = re.compile(r"(?si)</.*|<(?:g?\d+|\w|em|strong|span|font)>|.*=.*")


class TagPair(NamedTuple):
    """Paired tags that were removed from the model's input. They enclose `masked_text[start:end]`."""

    start: int
    end: int
    opening_tag: str
    closing_tag: str


@dataclass
class MaskedValue:
    """The text that a sentinel token replaces.

    A flag is True if every occurrence adjoins a word on that side. Masking adds a space there; unmasking removes it.
    """

    text: str
    adjoins_previous_word: bool = True
    adjoins_next_word: bool = True


class MaskedSentence:
    """A sentence and the model input for it.

    Args:
        text: One sentence of a segment.
        policy: Selects the glossary terms and out-of-vocabulary words to mask.
        source: The sentence that `text` translates. Equal values get the same sentinel token in both.
        mask_tags_and_numbers: Replace paired tags and numbers with sentinel tokens too.
        mask_syntax: Mask the tokens of `find_syntax_tokens` too. A pair of delimiters is treated as a pair of tags.
        language: The language tag of `text`, for its syntax tokens and for the checks of an edit.

    Attributes:
        original_text: `text`, unchanged.
        text_without_accelerator: `text` without its accelerator marker. Offsets in `spans` refer to this string.
        masked_text: The model input. It has sentinel tokens in place of values, and has no paired tags, accelerator,
            or leading and trailing symbols. It represents `text_without_accelerator[content_start:content_end]`.
        masked_values: The value of each sentinel token.
        tag_pairs: The removed tags, sorted by the offset of the opening tag.
    """

    def __init__(
        self,
        text: str,
        policy: MaskingPolicy,
        source: "MaskedSentence | None" = None,
        mask_tags_and_numbers: bool = False,
        mask_syntax: bool = False,
        language: str | None = None,
    ) -> None:
        self.language = language
        self.original_text = text
        self.policy = policy
        markup_spans = find_spans(text)
        stripped_text, self.accelerator = extract_accelerator(
            text, markup_spans, source.original_text if source else ""
        )
        if self.accelerator is not None:
            markup_spans = find_spans(stripped_text)
        self.text_without_accelerator = stripped_text
        self.spans = policy.extend_spans(stripped_text, markup_spans)
        delimiter_pairs: dict[Span, Span] = {}
        if mask_syntax:
            self.spans, delimiter_pairs = add_syntax_spans(stripped_text, self.spans, mask_tags_and_numbers, language)
        if mask_tags_and_numbers:
            numbers = NUMBER_PATTERN.finditer(overwrite_spans(stripped_text, self.spans, "\n"))
            number_spans = [Span(*number.span("digits"), SpanType.VERBATIM) for number in numbers]
            self.spans = sorted(self.spans + number_spans)

        self.masked_text = stripped_text
        self.content_start = 0
        self.content_end = len(stripped_text)
        self.tag_pairs: list[TagPair] = []
        self.masked_values: dict[str, MaskedValue] = {}
        # Keyed by the value and its occurrence count, which only increases for positional placeholders.
        self._sentinels: dict[tuple[str, int], str] = source._sentinels if source else {}
        # The span in `text_without_accelerator` of each character of `masked_text`; None if the two are equal.
        self._offset_mapping: list[CharSpan] | None = None
        if self.spans or _IRREGULAR_WHITESPACE_PATTERN.search(text):
            delimiters = {*delimiter_pairs, *delimiter_pairs.values()}
            pairs = match_tag_spans(stripped_text, [span for span in self.spans if span not in delimiters])
            pairs |= delimiter_pairs
            content_spans = self._trim_content(pairs)
            removed_pairs = {}
            if not mask_tags_and_numbers:
                removed_pairs = {
                    span: pairs[span]
                    for span in content_spans
                    if span in pairs and stripped_text[span.end : pairs[span].start].strip()
                }
            self._mask_spans(content_spans, removed_pairs)

    def _trim_content(self, pairs: dict[Span, Span]) -> list[Span]:
        """Move `content_start` and `content_end` past outer whitespace and markup, and return the spans between them.

        That markup keeps its position in any translation, so the model does not need it.
        """
        text = self.text_without_accelerator
        spans = self.spans
        paired_spans = {*pairs, *pairs.values()}
        first_index = 0
        last_index = len(spans) - 1

        def is_trimmable(span: Span) -> bool:
            if span.span_type in TAG_SPAN_TYPES:
                return span not in paired_spans and bool(_FORMATTING_TAG_PATTERN.fullmatch(text, span.start, span.end))
            return span.span_type in (SpanType.SYMBOL, SpanType.BREAK)

        while True:
            while self.content_start < self.content_end and text[self.content_start].isspace():
                self.content_start += 1
            while self.content_start < self.content_end and text[self.content_end - 1].isspace():
                self.content_end -= 1
            if first_index > last_index:
                return []
            first_span = spans[first_index]
            last_span = spans[last_index]
            is_leading = first_span.start <= self.content_start
            is_trailing = last_span.end >= self.content_end
            is_enclosing_pair = is_leading and is_trailing and pairs.get(first_span) == last_span
            trim_first = is_enclosing_pair or (is_leading and is_trimmable(first_span))
            trim_last = is_enclosing_pair or (is_trailing and is_trimmable(last_span))
            if not trim_first and not trim_last:
                return spans[first_index : last_index + 1]
            if trim_first:
                self.content_start = max(self.content_start, first_span.end)
                first_index += 1
            if trim_last and first_index <= last_index:
                self.content_end = max(self.content_start, min(self.content_end, last_span.start))
                last_index -= 1

    def _mask_spans(self, spans: list[Span], removed_pairs: dict[Span, Span]) -> None:
        """Build `masked_text`: remove the tags of `removed_pairs`, and replace the other spans with sentinel tokens."""
        text = self.text_without_accelerator
        removed_tags = {*removed_pairs, *removed_pairs.values()}
        characters: list[str] = []
        offset_mapping: list[CharSpan] = []
        tag_offsets: dict[Span, int] = {}  # in `masked_text`
        occurrence_counts = Counter[str]()
        preceding_value: MaskedValue | None = None  # set until the first character after a sentinel token

        def append_output(output: str, start: int, end: int) -> None:
            characters.extend(output)
            offset_mapping.extend([(start, end)] * len(output))

        def copy_text(start: int, end: int) -> None:
            """Append `text[start:end]`, and collapse each run of spaces into one that maps to the whole run."""
            nonlocal preceding_value
            for offset in range(start, end):
                if preceding_value is not None:
                    if text[offset].isalnum():
                        append_output(" ", offset, offset)
                    else:
                        preceding_value.adjoins_next_word = False
                    preceding_value = None
                character = self.policy.normalize_whitespace(text[offset])
                if character != " " or (characters and characters[-1] != " "):
                    append_output(character, offset, offset + 1)
                elif characters and offset_mapping[-1][1] == offset:  # a run ends at a removed tag
                    offset_mapping[-1] = (offset_mapping[-1][0], offset + 1)

        cursor = self.content_start
        for span in _merge_adjacent_values(text, spans, removed_tags):
            copy_text(cursor, span.start)
            cursor = span.end
            span_text = text[span.start : span.end]
            if span in removed_tags:
                tag_offsets[span] = len(characters)
            elif span.span_type is SpanType.LETTER:
                append_output(decode_entity(span_text), span.start, span.end)
            else:
                if span.span_type is SpanType.POSITIONAL:
                    occurrence_counts[span_text] += 1
                new_sentinel = f"X{_FIRST_SENTINEL_NUMBER + len(self._sentinels)}"
                sentinel = self._sentinels.setdefault((span_text, occurrence_counts[span_text]), new_sentinel)
                preceding_value = self.masked_values.setdefault(sentinel, MaskedValue(span_text))
                if characters and characters[-1].isalnum():
                    append_output(" ", span.start, span.start)
                else:
                    preceding_value.adjoins_previous_word = False
                append_output(sentinel, span.start, span.end)
        copy_text(cursor, self.content_end)
        if preceding_value is not None:
            preceding_value.adjoins_next_word = False

        self.masked_text = "".join(characters).rstrip(" ")
        self._offset_mapping = offset_mapping
        self.tag_pairs = [
            TagPair(
                start=tag_offsets[opening],
                end=min(tag_offsets[closing], len(self.masked_text)),
                opening_tag=text[opening.start : opening.end],
                closing_tag=text[closing.start : closing.end],
            )
            for opening, closing in sorted(removed_pairs.items())
        ]

    @cached_property
    def has_words(self) -> bool:
        """Whether the sentence needs a model at all."""
        return contains_words(self.masked_text)

    @cached_property
    def markup_signature(self) -> MarkupSignature:
        return MarkupSignature.from_text(self.text_without_accelerator)

    def map_to_unmasked_span(self, start: int, end: int) -> CharSpan:
        """Map a non-empty span of `masked_text` to offsets in `text_without_accelerator`."""
        if self._offset_mapping is None:
            return start, end
        return self._offset_mapping[start][0], self._offset_mapping[end - 1][1]

    def map_to_original_span(self, start: int, end: int) -> CharSpan:
        """Map a token's span in `masked_text` to `original_text`, without its leading space; (0, 0) if it is empty."""
        if self.masked_text[start:end].startswith(" "):
            start += 1
        if start >= end:
            return 0, 0
        start, end = self.map_to_unmasked_span(start, end)
        marker_offset = self.accelerator.text_offset if self.accelerator else len(self.text_without_accelerator)
        if start > marker_offset:
            start += 1
        if end > marker_offset:
            end += 1
        return start, end

    def unmask_text(self, text: str) -> str:
        """Replace each sentinel token in the model output `text` with its value. An unknown token stays unchanged."""

        def replace_sentinel(match: re.Match[str]) -> str:
            value = self.masked_values.get(match[2])
            if value is None:
                return match[0]
            leading_space = "" if value.adjoins_previous_word else match[1]
            trailing_space = "" if value.adjoins_next_word else match[3]
            return leading_space + value.text + trailing_space

        return _PADDED_SENTINEL_PATTERN.sub(replace_sentinel, text) if self.masked_values else text

    def adds_percent_sign(self, masked_output: str) -> bool:
        """Return whether `masked_output` adds a `%` to a sentence with `%` placeholders, which would start another."""
        if masked_output.count("%") <= self.masked_text.count("%"):
            return False
        return any("%" in span_text for span_text in self.markup_signature.span_counts)

    def _escape_apostrophes(self, text: str) -> str:
        """Return `text` with its apostrophes escaped, if the original text escapes all of its own."""
        original = self.text_without_accelerator
        letters = {original[start:end] for start, end, span_type in self.spans if span_type is SpanType.LETTER}
        for escape in APOSTROPHE_ESCAPES:
            if escape in letters and "'" not in original.replace(escape, ""):
                return text.replace(escape, "'").replace("'", escape)
        return text

    def restore_markup(self, text: str) -> str | None:
        """Insert the accelerator into `text`, an unmasked translation or post-edit. None if its markup differs."""
        if text == self.text_without_accelerator:
            return self.original_text
        text = self._escape_apostrophes(text)
        markup_spans = find_spans(text)
        if (markup_spans or self.spans) and MarkupSignature.from_text(text) != self.markup_signature:
            return None
        if self.accelerator is None:
            return text
        return self.accelerator.insert_marker(text, self.policy.extend_spans(text, markup_spans))


def contains_words(masked_text: str) -> bool:
    """Return whether `masked_text` has a letter outside its sentinel tokens."""
    return bool(LETTER_PATTERN.search(SENTINEL_PATTERN.sub("", masked_text)))


def is_uppercase(masked_text: str) -> bool:
    """Return whether `masked_text` is written in capitals, and is neither an acronym or two nor a dotted name."""
    text = SENTINEL_PATTERN.sub("", masked_text)
    is_dotted_name = " " not in text and "." in text.rstrip(".")
    return text.isupper() and not is_dotted_name and bool(_MORE_THAN_ACRONYMS_PATTERN.search(text))


def have_same_sentinels(first_text: str, second_text: str) -> bool:
    """Return whether both texts contain each sentinel token equally often."""
    return sorted(SENTINEL_PATTERN.findall(first_text)) == sorted(SENTINEL_PATTERN.findall(second_text))


def _merge_adjacent_values(text: str, spans: list[Span], removed_tags: set[Span]) -> list[Span]:
    """Merge adjacent values into one span, because a model continues a run of sentinel tokens as if counting.

    A tag that is not in `removed_tags` becomes a positional value, so that it keeps its order.
    """
    merged_spans: list[Span] = []
    previous_is_value = False
    for span in spans:
        is_value = span not in removed_tags and span.span_type is not SpanType.LETTER
        if is_value and span.span_type in TAG_SPAN_TYPES:
            span = span._replace(span_type=SpanType.POSITIONAL)
        if is_value and previous_is_value and text[merged_spans[-1].end : span.start] in ("", " "):
            previous = merged_spans.pop()
            span_type = SpanType.POSITIONAL if previous.span_type is SpanType.POSITIONAL else span.span_type
            span = Span(previous.start, span.end, span_type)
        merged_spans.append(span)
        previous_is_value = is_value
    return merged_spans
