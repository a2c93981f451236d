"""Finds syntax by its form, without knowing the markup language: whatever is neither a word nor prose punctuation.

`spans.py` finds the placeholders and tags that are always masked. This module covers the rest, in two classes: a
symbol such as `**` or `::`, which has a position among the words, and a name such as `[player]` or `$t(key)`.
"""

import re
import unicodedata
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from ..validation.meaning.language_data import get_language_data
from .spans import Span, SpanType, Tag, find_spans, match_tags, overwrite_spans


class TokenType(Enum):
    """The class of a syntax token. Each value is the name of a group in `_TOKEN_PATTERN`."""

    DATE_PATTERN = "date_pattern"
    NAME = "name"  # letters that are joined to symbols, and are not translated
    SYMBOL = "symbol"
    MERGE_FIELD = "merge_field"  # `«name»`, which is a quotation in a language that has angle quotes
    NON_WORD = "non_word"  # `macOS` or `utf8`, which a model usually copies
    PROSE_SYMBOL = "prose_symbol"  # `%` or `&`, which a translation may spell out
    NO_BREAK_SPACE = "no_break_space"


class Placement(Enum):
    """The position of a syntax token relative to the words."""

    OPENING = auto()  # the first delimiter of a pair
    CLOSING = auto()
    LINE_START = auto()
    LINE_END = auto()
    PREFIX = auto()  # adjoins only the next word
    SUFFIX = auto()
    INFIX = auto()
    FREE = auto()  # adjoins no word, or may move like a word


class SyntaxToken(NamedTuple):
    """A syntax token at `[start:end]` of a text. An opening delimiter has the index of its closing delimiter."""

    start: int
    end: int
    text: str
    token_type: TokenType
    placement: Placement
    closing_index: int | None = None

    @property
    def key(self) -> str:
        """Identifies the token across languages, which differ in their typography and in the order of date fields."""
        if self.token_type is TokenType.DATE_PATTERN:
            return " ".join(sorted(re.findall(_DATE_FIELD, self.text)))
        return _ASCII_SPELLINGS.get(self.text, self.text)

    @property
    def is_operator(self) -> bool:
        """Whether the token is a single symbol between words, as in `File > Open` or `Ctrl+S`."""
        is_between_words = self.placement in (Placement.FREE, Placement.INFIX)
        return self.token_type is TokenType.SYMBOL and len(self.text) == 1 and is_between_words

    def is_translatable(self, language: str | None) -> bool:
        """Return whether a translation from `language` may spell the token in its own way."""
        if self.token_type is TokenType.MERGE_FIELD:
            return bool(get_language_data(language).table.get("has_angle_quotes", True))
        return self.token_type is TokenType.PROSE_SYMBOL


_VALUE_FILLER = "\ue000"  # replaces a span of `find_spans` that acts as a word
_ASCII_SPELLINGS = {"–": "-", "→": "->", "←": "<-", "↔": "<->"}
_UNICODE_SYMBOLS = "".join(
    character
    for character in map(chr, range(0xA0, 0x3400))
    if unicodedata.category(character) in ("Sm", "So") and character not in "°℃℉№−"
)
_BIDI_CONTROLS = "\u202a-\u202e\u2066-\u2069"
_EMOJI_MODIFIERS = "\u200d\ufe0e\ufe0f\u20e3\U000e0020-\U000e007f"
_SYMBOL = rf"[#*+<=>@\[\\\]^_{{|}}~§¶•†‡{_BIDI_CONTROLS}{_UNICODE_SYMBOLS}\U0001f000-\U0001faff][{_EMOJI_MODIFIERS}]*+"
_WORD = r"[A-Za-z][A-Za-z0-9]*+"
# A hyphen before a capital letter is not part of an argument: it forms a compound, as in `a=b-Paar`.
_ARGUMENT = rf"[\w{_VALUE_FILLER}]++(?:(?:[./:#]|-(?![A-Z]))[\w{_VALUE_FILLER}]++)*+"
_DATE_FIELD = "y++|Y++|M++|d++|D++|E++|H++|h++|m++|s++|S++"
_DATE_PATTERN_EVIDENCE = r"yy|YY|MMM|EEE|[Hh]:mm|mm:ss|MM[./-][dD]|[dD][./-]MM"

# At each offset, the first pattern that matches takes precedence.
_PATTERNS_BY_TYPE = {
    TokenType.DATE_PATTERN: (
        rf"(?<![\w'’])(?=[yYMdDEHhmsS ,.:/-]{{0,12}}?(?:{_DATE_PATTERN_EVIDENCE}))"
        rf"(?:{_DATE_FIELD})(?:(?:[ ,.:/-]{{0,2}}|'?T'?)(?:{_DATE_FIELD})){{0,12}}(?:(?<=mm|ss) ?[azZ])?(?!\w)",
    ),
    TokenType.NAME: (
        # A link's target, after or before its label: `](url)`, `][id]`, `[[Page|`, `link:url[`, `[url label]`.
        r"\]\([^\s()]{0,500}(?: \"[^\"\n]{0,200}\")?\)|\]\[[\w-]{0,80}\]|\[\[[^\[\]|\n]{1,80}\|",
        rf"(?<![\w{_VALUE_FILLER}])(?:[a-z]++::?[^\s\[\]]{{0,200}}|{_VALUE_FILLER}++)"
        rf"\[(?=[^\W\d_][^\[\]]{{0,200}}\](?!{_VALUE_FILLER}))",
        # A command with a prose argument: `\textbf{`.
        r"\\[A-Za-z]++\*?\{",
        # Brackets around one token or an assignment, but not a link's label, or a line's label such as `[Warning]`.
        r"(?!(?m:^\[[A-Z][^\W\dA-Z_]++\]:?(?:$| [A-Z])))"
        r"\[(?![.…]++\])(?:[^\s\[\]]{1,80}| |\w++[^\[\]=\n]{0,40}=[^\[\]\n]{1,200})\]"
        r"(?!\(|\[[\w-]{0,80}\](?!\w))",
        # A variable between delimiters that no markup uses for emphasis: `@@name@@`, `((name))`, `<%= name %>`.
        r"(?P<delimiter>[@#$%¤§£]{1,3}+|(?<!\S)[?!])[A-Za-z][\w.]{0,80}(?P=delimiter)|\(\([\w.-]{1,80}\)\)",
        r"<(?P<directive>[%?#@])[^<>\n]{1,200}(?P=directive)>|(?m:^\.\. [\w:-]{1,80}::)",
        # A shell's special parameter, an option's value, a keycap emoji, or an emoticon.
        rf"(?<!\S)(?<!\d )\$[?@!*]|(?<={_VALUE_FILLER})=(?=[a-z]){_ARGUMENT}|\d\ufe0f?\u20e3",
        r"(?<!\S)[:;]-?[()DP](?![^\s.,!?])",
        # A word with a sigil, a call, or words that are joined by operators: `#tag`, `-rf`, `$t(key)`, `a.b=c`.
        r"(?<![^\s(\"'])(?:-[A-Za-z]{1,3}(?!\w)|[.!][a-z]\w*+|\.[A-Z]{2,}+\b)|(?<![\w§])§[0-9a-z](?=[A-Za-z])|§!",
        rf"(?<![\w$@#])(?:[$@#]{_WORD}(?:[.:-]{_ARGUMENT})?(?:\([^()\n]{{0,200}}\))?"
        rf"|{_WORD}(?:(?:::|->|=>?|:(?=[a-z])|(?<=\w\w)\.(?=[a-z]\w)){_ARGUMENT})++(?:\([^()\s]{{0,200}}\))?"
        rf"|{_WORD}\((?!(?:e?[ns]|e|ies|in|innen|r)\))(?:{_ARGUMENT}(?:, ?{_ARGUMENT}){{0,9}})?\))",
    ),
    TokenType.SYMBOL: (
        # Any punctuation, or an item number, that is separated from the start of a line's text.
        r"(?m:^(?:(?:[-–.:;!/%$]{1,6}|\d{1,3}[.)]|[a-z]\))(?=[ \t]++\S)))",
        # A run of symbols, escapes, and punctuation that prose does not double.
        rf"(?:\\[^\w\s{_VALUE_FILLER}]|!(?=\[)|-++(?=>)|<-++|(?!\[[^\s\[\]]{{1,80}}\](?![(\[])|\][(\[]|\\\w){_SYMBOL}"
        r"|::++|''++|;;++|&&++|//++|\$\$++|---++|```++)++",
        rf"{_SYMBOL}|(?<= )·(?= )",
    ),
    TokenType.MERGE_FIELD: (r"«[A-Za-z][\w.]{0,80}»",),
    TokenType.NON_WORD: (r"(?<![^\W_])(?:[a-z]++[A-Z]|[A-Za-z]{1,3}[0-9])[A-Za-z0-9]*+(?![^\W_])",),
    TokenType.PROSE_SYMBOL: ("[%&/°¹²³\u2011\u00ad\u200b\u200e\u200f]",),
    TokenType.NO_BREAK_SPACE: ("[\u00a0\u202f]",),
}
_TOKEN_PATTERN = re.compile(
    "|".join(f"(?P<{token_type.value}>{'|'.join(patterns)})" for token_type, patterns in _PATTERNS_BY_TYPE.items())
)
# A fast check: a text without a match has no tokens.
_PREFILTER_PATTERN = re.compile(
    r"[^\w .,?'\"()’“”„»–-]|[_¹²³]|[a-z][A-Z]|[A-Za-z][0-9(]|yy|YY|MM|EEE|''|\(\(|--|\.[a-z]|(?<!\w)-\w"
    r"|^\W|^\w+\)|^\d+\.| [.?]\w"
)
# `find_spans` takes `dd.MM.yyyy` for a file name.
_UNFILLED_SPAN_PATTERN = re.compile(f"[_~]+|{_PATTERNS_BY_TYPE[TokenType.DATE_PATTERN][0]}")
_BRACKET_PATTERN = re.compile(r"[\[\]{}<>]")
_OPENING_BRACKETS = str.maketrans("]}>", "[{<")
_DELIMITER_TYPES = (TokenType.NAME, TokenType.SYMBOL)
_WORD_EDGE_PATTERN = re.compile(rf"[^\W_]|{_VALUE_FILLER}")
_LABEL_START_PATTERN = re.compile(rf"[\"'„“«(¿¡]?(?:[^\W_]|{_VALUE_FILLER})")
_SELECTOR_PATTERN = re.compile(r"(?:\[[^\]]*\]|\{\d+\}) +[A-Z]")  # `[2,*] Files` or `{0} No files`


def _fill_values(text: str) -> str:
    """Return `text` with fillers in place of the spans of `find_spans`, except for those that are symbols."""
    spans = [
        span
        for span in find_spans(text)
        if span.span_type is not SpanType.SYMBOL and not _UNFILLED_SPAN_PATTERN.fullmatch(text, span.start, span.end)
    ]
    return overwrite_spans(text, spans, _VALUE_FILLER, {SpanType.BREAK: "\n", SpanType.LETTER: "é"})


def _find_token_spans(filled_text: str) -> list[tuple[int, int, TokenType]]:
    """Return the offsets and type of each token. Adjacent symbols and names form one token, such as `**[`."""
    spans: list[tuple[int, int, TokenType]] = []
    for match in _TOKEN_PATTERN.finditer(filled_text):
        start = match.start()
        token_type = TokenType(match.lastgroup)
        if spans and spans[-1][1] == start and token_type in _DELIMITER_TYPES and spans[-1][2] in _DELIMITER_TYPES:
            start, _, previous_type = spans.pop()
            token_type = token_type if token_type is previous_type else TokenType.NAME
        spans.append((start, match.end(), token_type))
    return spans


def _match_delimiters(filled_text: str, spans: list[tuple[int, int, TokenType]]) -> dict[int, int]:
    """Map the index of each opening delimiter to the index of its closing delimiter.

    As in Markdown, a delimiter opens if it adjoins only the next word, and closes if it adjoins only the preceding
    text. A pair has the same kind of bracket or, without brackets, the same first character.
    """
    indices = []
    tags = []
    for index, (start, end, token_type) in enumerate(spans):
        if token_type not in _DELIMITER_TYPES:
            continue
        previous_character = filled_text[start - 1 : start]
        precedes_word = bool(_LABEL_START_PATTERN.match(filled_text, end))
        is_opening = precedes_word and not _WORD_EDGE_PATTERN.match(previous_character)
        if is_opening or (previous_character.strip() and not precedes_word):
            bracket = _BRACKET_PATTERN.search(filled_text, start, end)
            indices.append(index)
            tags.append(Tag(bracket[0].translate(_OPENING_BRACKETS) if bracket else filled_text[start], is_opening))
    return {indices[opening]: indices[closing] for closing, opening in match_tags(tags).items()}


def _get_unpaired_placement(filled_text: str, start: int, end: int, token_type: TokenType) -> Placement:
    """Return the placement of the token at `filled_text[start:end]`, which is not part of a pair."""
    if token_type not in _DELIMITER_TYPES:
        return Placement.FREE
    follows_word = start > 0 and bool(_WORD_EDGE_PATTERN.match(filled_text, start - 1))
    precedes_word = bool(_WORD_EDGE_PATTERN.match(filled_text, end))
    is_symbol = token_type is TokenType.SYMBOL
    if filled_text[start - 1 : start] in ("", "\n") and (is_symbol or precedes_word):
        return Placement.LINE_START
    if filled_text[end : end + 1] in ("", "\n") and (is_symbol or follows_word):
        return Placement.LINE_END
    if follows_word:
        return Placement.INFIX if precedes_word else Placement.SUFFIX
    return Placement.PREFIX if precedes_word else Placement.FREE


@lru_cache(maxsize=64)  # a source and its mt are compared with many hypotheses
def find_syntax_tokens(text: str) -> tuple[SyntaxToken, ...]:
    """Return the syntax tokens of `text`, sorted and without overlaps. `text` has no accelerator marker."""
    if not _PREFILTER_PATTERN.search(text):
        return ()
    filled_text = _fill_values(text)
    spans = _find_token_spans(filled_text)
    closing_indices = _match_delimiters(filled_text, spans)
    placements = dict.fromkeys(closing_indices, Placement.OPENING)
    placements |= dict.fromkeys(closing_indices.values(), Placement.CLOSING)
    return tuple(
        SyntaxToken(
            start,
            end,
            text[start:end],
            token_type,
            placements.get(index) or _get_unpaired_placement(filled_text, start, end, token_type),
            closing_indices.get(index),
        )
        for index, (start, end, token_type) in enumerate(spans)
    )


class SyntaxSpans(NamedTuple):
    """Spans to mask, and the closing span of each opening delimiter among them."""

    spans: list[Span]
    pairs: dict[Span, Span]


def add_syntax_spans(text: str, spans: list[Span], mask_all: bool, language: str | None) -> SyntaxSpans:
    """Return `spans` and the spans of the syntax tokens, which replace those that they contain.

    A model usually copies non-words and operators, and it translates better when it sees them. They are masked only
    with `mask_all`.
    """
    tokens = find_syntax_tokens(text)
    # A token must not start or end inside a span, such as a glossary term.
    inner_offsets = {offset for start, end, _ in spans for offset in range(start + 1, end)}
    spans_by_index = {}
    for index, token in enumerate(tokens):
        is_symbol = token.token_type is TokenType.SYMBOL
        if (
            token.is_translatable(language)
            or token.token_type is TokenType.NO_BREAK_SPACE
            or (not mask_all and (token.is_operator or token.token_type is TokenType.NON_WORD))
            or token.start in inner_offsets
            or token.end in inner_offsets
        ):
            continue
        is_value = not is_symbol and token.placement not in (Placement.LINE_START, Placement.LINE_END)
        span_type = SpanType.VALUE if is_value else SpanType.SYMBOL
        if token.placement in (Placement.OPENING, Placement.CLOSING):
            span_type = SpanType.OPEN if token.placement is Placement.OPENING else SpanType.CLOSE
        spans_by_index[index] = Span(token.start, token.end, span_type)
    pairs = {
        span: spans_by_index[closing_index]
        for index, span in spans_by_index.items()
        if (closing_index := tokens[index].closing_index) in spans_by_index
    }
    masked_offsets = {offset for start, end, _ in spans_by_index.values() for offset in range(start, end)}
    all_spans = sorted([*spans_by_index.values(), *(span for span in spans if span.start not in masked_offsets)])
    if all_spans and all_spans[0] not in pairs and _SELECTOR_PATTERN.match(text) and all_spans[0].start == 0:
        all_spans[0] = all_spans[0]._replace(span_type=SpanType.SYMBOL)
    return SyntaxSpans(all_spans, pairs)
