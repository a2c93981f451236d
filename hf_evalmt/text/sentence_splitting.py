"""Splits a segment into sentences, and joins their results with the original whitespace and line breaks."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import sentencex

from .edits import Edit, apply_edits
from .masking.icu import find_icu_messages
from .masking.spans import Span, SpanType, find_spans, overwrite_spans
from .words import UNSPACED_CHARACTER_PATTERN

MAX_ICU_DEPTH = 16
_OPENING_TAG_FILLER = "\1"
_CLOSING_TAG_FILLER = "\2"
_VALUE_FILLER = "Ŋ"  # a letter that is in no abbreviation, so a value never hides a sentence boundary
_SPAN_FILLERS = {
    SpanType.BREAK: "\n",
    SpanType.OPEN: _OPENING_TAG_FILLER,
    SpanType.CLOSE: _CLOSING_TAG_FILLER,
    SpanType.LETTER: "x",
}
_TAG_FILLERS_TO_SPACES = str.maketrans({_OPENING_TAG_FILLER: " ", _CLOSING_TAG_FILLER: " "})
_STRIPPED_LINE_PATTERN = re.compile(r"\S(?:[^\n]*\S)?")
_INNER_PUNCTUATION_PATTERN = re.compile(r"[\w\s,'’\"()-]*+\W++\w")
_PUNCTUATION_AND_SYMBOL_PATTERN = re.compile(r"[!-/:-@][!-/:-@\[-`{-~]")  # such as `![` or `?>`
_LEADING_DOT_PATTERN = re.compile(r"(?<= \.)\w")  # the period of `.NET` ends no sentence
# Also matches the boundaries that sentencex skips as part of an abbreviation or of a quotation.
CANDIDATE_BOUNDARY_PATTERN = re.compile(r"[.!?…][\"'”“»«)]*\s+(?=[\"'„“»«(]?[^\W\da-zß-ÿ])|[。！？](?=\w)")
_CLAUSE_BOUNDARY_PATTERN = re.compile(rf"{CANDIDATE_BOUNDARY_PATTERN.pattern}|[;:]\s+|(?<=\w\w)[.!?]\s+(?=\w+ \w)")
# A word and final punctuation, before at least two words. `Yahoo! is` and `e.g. the` do not match.
_WORD_BEFORE_BOUNDARY_PATTERN = re.compile(r"(?<![\w.])(?:(?P<word>[^\W\d_]{2,}+)\.|[a-zß-ÿ]++[!?]) ++(?=\w\S* +\S)")
# Abbreviations that sentencex does not list, because it relies on the lowercase letter after them.
_ABBREVIATIONS = frozenset((
    "approx", "appr", "avg", "bspw", "bzgl", "bzw", "ca", "cf", "corp", "dept", "dvs", "env", "esp", "est", "etc",
    "evtl", "excl", "exkl", "ft", "ggf", "hr", "hrs", "inc", "incl", "inkl", "lb", "lbs", "ltd", "max", "min",
    "mio", "misc", "mrd", "oz", "resp", "sec", "sek", "sog", "sq", "std", "usw", "vgl", "viz", "vs", "zzgl",
))  # fmt: skip


@dataclass(eq=False)
class Sentence:
    """A sentence of a segment: `text` is `segment[start:end]`."""

    text: str
    start: int
    # The preceding sentence, if only spaces separate the two.
    previous: "Sentence | None" = field(default=None, repr=False)
    # For each ICU message in `text`: its start and end in the segment, and the sentences of its branches.
    icu_messages: list[tuple[int, int, list["Sentence"]]] = field(default_factory=list)
    exceeds_icu_depth: bool = False  # if True, `text` has an ICU message that is not in `icu_messages`

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def split_sentences(segment: str, language: str | None, split_clauses: bool = False) -> list[Sentence]:
    """Return the sentences of `segment`. With `split_clauses`, split at every candidate sentence or clause boundary."""
    return _split_range(segment, 0, len(segment), language, split_clauses, icu_depth=0)


def _split_range(
    segment: str, start: int, end: int, language: str | None, split_clauses: bool, icu_depth: int
) -> list[Sentence]:
    """Return the sentences of `segment[start:end]`, and recurse into their ICU messages."""
    text = segment[start:end]
    spans = find_spans(text)
    filled_text = _fill_spans(text, spans)
    sentences: list[Sentence] = []
    for line in _STRIPPED_LINE_PATTERN.finditer(filled_text):
        boundaries = [0, *_find_boundaries(line[0], language, split_clauses), len(line[0])]
        for left, right in pairwise(boundaries):
            if match := _STRIPPED_LINE_PATTERN.search(filled_text, line.start() + left, line.start() + right):
                previous = sentences[-1] if left > 0 else None
                sentences.append(Sentence(text[match.start() : match.end()], start + match.start(), previous))
    if any(span.span_type is SpanType.ICU_MESSAGE for span in spans):
        for sentence in sentences:
            offset = sentence.start
            for message in find_icu_messages(sentence.text):
                if icu_depth == MAX_ICU_DEPTH:
                    sentence.exceeds_icu_depth = True
                    break
                branch_sentences = []
                for branch_start, branch_end in message.branches:
                    branch_sentences += _split_range(
                        segment, offset + branch_start, offset + branch_end, language, split_clauses, icu_depth + 1
                    )
                sentence.icu_messages.append((offset + message.start, offset + message.end, branch_sentences))
    return sentences


def _fill_spans(text: str, spans: list[Span]) -> str:
    """Return `text` with fillers in place of `spans`, so that their punctuation does not affect splitting."""
    spans = [span for span in spans if span.span_type is not SpanType.IDENTIFIER]
    return overwrite_spans(text, spans, _VALUE_FILLER, _SPAN_FILLERS)


def _capitalize_sentence_starts(text: str) -> str:
    """Capitalize each lowercase word that may start a sentence, such as `macOS`. Offsets do not change."""
    edits = [
        Edit(match.end(), match.end() + 1, text[match.end()].upper()[0])
        for match in _WORD_BEFORE_BOUNDARY_PATTERN.finditer(text)
        if (match["word"] or "").lower() not in _ABBREVIATIONS
    ]
    return apply_edits(text, edits)


def _find_boundaries(filled_line: str, language: str | None, split_clauses: bool) -> list[int]:
    """Return the offsets between sentences. A closing tag ends its sentence, and an opening tag starts the next."""
    if not _INNER_PUNCTUATION_PATTERN.match(filled_line):
        return []
    text = filled_line.translate(_TAG_FILLERS_TO_SPACES)
    if split_clauses:
        ends = [match.end() for match in _CLAUSE_BOUNDARY_PATTERN.finditer(text)]
    else:
        if not text.islower():
            text = _capitalize_sentence_starts(text)
        ends = [boundary["end_index"] for boundary in sentencex.get_sentence_boundaries(language or "en", text)]
        if not text.islower():
            ends = [end for end in ends if not text[end : end + 1].islower()]
    boundaries = []
    for end in ends:
        if _LEADING_DOT_PATTERN.match(text, end):
            continue
        content_end = end
        while content_end > 0 and text[content_end - 1].isspace():
            content_end -= 1
        splits_markup = _PUNCTUATION_AND_SYMBOL_PATTERN.match(text, end - 1)
        if content_end > 0 and end < len(text) and not splits_markup:
            closing_tags_length = filled_line[content_end:end].rfind(_CLOSING_TAG_FILLER) + 1
            boundaries.append(content_end + closing_tags_length)
    return boundaries


def flatten_sentences(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """Yield each sentence, followed by the sentences in its ICU messages."""
    for sentence in sentences:
        yield sentence
        for _, _, branch_sentences in sentence.icu_messages:
            yield from flatten_sentences(branch_sentences)


def join_sentences(
    segment: str, sentences: list[Sentence], results: dict[int, str], start: int = 0, end: int | None = None
) -> str:
    """Return `segment[start:end]` with each sentence replaced by `results[sentence.start]`, if that exists.

    A result must contain its sentence's ICU messages unchanged: their branches are replaced here.
    """
    parts = [""]
    cursor = start
    for sentence in sentences:
        if not sentence.text:  # merged into the previous sentence
            continue
        text = results.get(sentence.start, sentence.text)
        if sentence.icu_messages:
            text = _replace_icu_messages(text, segment, sentence, results)
        separator = segment[cursor : sentence.start]
        if sentence.previous and not separator and UNSPACED_CHARACTER_PATTERN.match(segment, cursor - 1):
            # The input's script needs no space between sentences, but the result's script may.
            is_unspaced = UNSPACED_CHARACTER_PATTERN.search(parts[-1][-1:] + text[:1])
            separator = "" if is_unspaced else " "
        parts += [separator, text]
        cursor = sentence.end
    return "".join([*parts, segment[cursor:end]])


def _replace_icu_messages(text: str, segment: str, sentence: Sentence, results: dict[int, str]) -> str:
    """Return `text`, the result of `sentence`, with `results` in the branches of its ICU messages."""
    replacements = {
        segment[start:end]: join_sentences(segment, branch_sentences, results, start, end)
        for start, end, branch_sentences in sentence.icu_messages
    }
    edits = [
        Edit(start, end, replacements[text[start:end]])
        for start, end, _ in find_icu_messages(text)
        if text[start:end] in replacements
    ]
    return apply_edits(text, edits)
