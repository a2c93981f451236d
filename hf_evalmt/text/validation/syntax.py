"""One rule for all syntax: a token that is not a word or prose punctuation survives, with its position."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from ..masking.syntax import Placement, SyntaxToken, TokenType, find_syntax_tokens
from .literals import count_literals
from .messages import format_violation

_WORD_PATTERN = re.compile(r"\w+")
_NAME_PATTERN = re.compile(r"[A-Za-z0-9]+|^\[[A-Z]\w+\]")
_LOCALIZABLE_TOKEN_PATTERN = re.compile(r"[\[\]<>~]|#[A-Z]\w*")  # a bracket, `>` for "over", or `#VALUE`
_SYMBOL_TYPES = (TokenType.SYMBOL, TokenType.NAME)
# A translation may change any other placement: `Ctrl+S` may become `Strg + S`.
_STRUCTURAL_PLACEMENTS = (Placement.OPENING, Placement.CLOSING, Placement.LINE_START, Placement.LINE_END)


def _count_keys(tokens: Iterable[SyntaxToken]) -> Counter[str]:
    return Counter(token.key for token in tokens)


def _may_be_prose(token: SyntaxToken) -> bool:
    """Return whether a human translator may spell `token` out or omit it, as with `+` or an editor's brackets."""
    is_localizable = token.token_type is TokenType.NON_WORD and not token.text[:2].islower()  # `Q1`, `HEX2DEC`
    return token.is_operator or is_localizable or bool(_LOCALIZABLE_TOKEN_PATTERN.fullmatch(token.text))


def find_syntax_violations(source: str, target: str, is_strict: bool, source_language: str | None) -> list[str]:
    """Check that `target` has the syntax tokens of `source`, with the same pairs and the same line prefixes.

    Without `is_strict`, the tokens that may be prose are not required.
    """
    source_tokens = [
        token
        for token in find_syntax_tokens(source)
        if not token.is_translatable(source_language) and (is_strict or not _may_be_prose(token))
    ]
    if not source_tokens:
        return []
    target_tokens = find_syntax_tokens(target)
    missing_counts = _count_keys(source_tokens) - _count_keys(target_tokens)
    # A compound may contain a non-word, and a translation may name it only once. `[Name]` may start the translation.
    present_names = set(_NAME_PATTERN.findall(target))
    missing_tokens = [
        token for token in source_tokens if token.key in missing_counts and token.text not in present_names
    ]
    if missing_tokens:
        return format_violation("lacks the source's", (token.text for token in missing_tokens))
    expected = Counter((token.key, token.placement) for token in source_tokens)
    actual = Counter((token.key, token.placement) for token in target_tokens)
    misplaced_keys = (key for key, placement in expected - actual if placement in _STRUCTURAL_PLACEMENTS)
    return format_violation("misplaces the source's", misplaced_keys)


def _count_placements(text: str, tokens: Iterable[SyntaxToken]) -> Counter[tuple[str, Placement, bool]]:
    """Count `tokens` by key and placement. A line prefix also has its space, which separates `* a` from `*a`."""
    return Counter(
        (token.key, token.placement, token.placement is Placement.LINE_START and text.startswith(" ", token.end))
        for token in tokens
    )


def _split_words(text: str, separators: Sequence[SyntaxToken]) -> list[Counter[str]]:
    """Return the lowercased words before, between and after `separators`."""
    starts = [0, *(token.end for token in separators)]
    ends = [*(token.start for token in separators), len(text)]
    return [Counter(_WORD_PATTERN.findall(text[start:end].lower())) for start, end in zip(starts, ends, strict=True)]


def _moves_separator(mt: str, post_edit: str, shared_keys: set[str]) -> bool:
    """Return whether `post_edit` reorders the shared symbols, empties a pair, or moves a word across a delimiter."""
    old_tokens, new_tokens = (
        [
            token
            for token in find_syntax_tokens(text)
            if token.key in shared_keys
            and (token.token_type is TokenType.SYMBOL or token.placement in _STRUCTURAL_PLACEMENTS)
        ]
        for text in (mt, post_edit)
    )
    if [token.key for token in old_tokens] != [token.key for token in new_tokens]:
        return _count_keys(old_tokens) == _count_keys(new_tokens)
    fields = list(zip(_split_words(mt, old_tokens), _split_words(post_edit, new_tokens), strict=True))
    if any(old_words and not new_words for old_words, new_words in fields[1:-1]):
        return True
    return any(
        (old_left - new_left) & (new_right - old_right) or (new_left - old_left) & (old_right - new_right)
        for token, ((old_left, new_left), (old_right, new_right)) in zip(old_tokens, pairwise(fields), strict=True)
        if token.placement is not Placement.FREE
    )


def preserves_syntax(source: str, mt: str, post_edit: str) -> bool:
    """Return whether `post_edit` keeps the syntax that `source` and `mt` share, and adds no symbol that both lack."""
    if not count_literals(source) & count_literals(mt) <= count_literals(post_edit):
        return False
    source_tokens, mt_tokens, post_edit_tokens = map(find_syntax_tokens, (source, mt, post_edit))
    if not mt_tokens and not post_edit_tokens:
        return True
    source_counts = _count_keys(source_tokens)
    mt_counts = _count_keys(mt_tokens)
    shared_counts = source_counts & mt_counts
    shared_placements = _count_placements(source, source_tokens) & _count_placements(mt, mt_tokens)
    symbol_counts = _count_keys(token for token in post_edit_tokens if token.token_type in _SYMBOL_TYPES)
    return (
        shared_counts <= _count_keys(post_edit_tokens)
        and shared_placements <= _count_placements(post_edit, post_edit_tokens)
        and symbol_counts <= source_counts | mt_counts
        and all(token.text in post_edit for token in mt_tokens if token.token_type is TokenType.DATE_PATTERN)
        and not _moves_separator(mt, post_edit, set(shared_counts))
    )
