"""Splits HTML into tokens that keep their source text, and determines from the parse tree which are translatable."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import turbohtml
from turbohtml import TokenType

_UNTRANSLATABLE_TAGS = {"code", "kbd", "math", "pre", "samp", "svg", "var"}  # unless they have translate="yes"
_RAW_TEXT_TAGS = {"iframe", "noembed", "noframes", "plaintext", "script", "style", "textarea", "xmp"}
_TAG_TOKEN_TYPES = (TokenType.START_TAG, TokenType.END_TAG)
# The tokenizer reads the content of `noscript` as raw text. An alias of equal length makes it an ordinary element.
_NOSCRIPT_PATTERN = re.compile(r"(</?noscrip)t", re.IGNORECASE)
_NOSCRIPT_ALIAS_PATTERN = re.compile(r"(</?noscrip)\ue000", re.IGNORECASE)
_MARKER_PATTERN = re.compile(r"<!--([0-9]{1,9})-->")
_UNTERMINATED_TAG_PATTERN = re.compile(r"</?[a-zA-Z]")


class HtmlToken(NamedTuple):
    """A tag, a comment or a text.

    Attributes:
        token_type: The tokenizer's type.
        tag: The lowercase name of a tag, and otherwise empty.
        text: The content of a text token, with character references resolved.
        raw_html: The token's source.
        is_self_closing: Whether a start tag ends with `/>`.
        is_translatable_after: Whether the element that is open after this token is translatable.
    """

    token_type: TokenType
    tag: str
    text: str
    raw_html: str
    is_self_closing: bool
    is_translatable_after: bool


def _is_translatable(element: turbohtml.Element, is_parent_translatable: bool) -> bool:
    if element.tag in _RAW_TEXT_TAGS:
        return False
    mode = element.attrs.get("translate")
    if isinstance(mode, str) and mode.lower() in ("", "yes", "no"):
        return mode.lower() != "no"
    has_class = "notranslate" in (element.attrs.get("class") or ())
    return is_parent_translatable and not has_class and element.tag not in _UNTRANSLATABLE_TAGS


def _parse_with_markers(tokens: Sequence[turbohtml.Token]) -> turbohtml.Node:
    """Return the parse tree of `tokens`, in which each token is followed by a comment with its index.

    Text nodes have no source offsets, but the parser appends a comment to whichever element is open.
    """
    parts = []
    for index, token in enumerate(tokens):
        if token.type in _TAG_TOKEN_TYPES:
            parts.append(token.source or "")
        elif token.type == TokenType.TEXT and (token.data or "").strip():
            parts.append("x")  # text reopens formatting elements that were closed implicitly
        parts.append(f"<!--{index}-->")
    if any(token.tag in ("html", "body") for token in tokens):
        return turbohtml.parse("<!DOCTYPE html>" + "".join(parts), allow_declarative_shadow_roots=False)
    return turbohtml.parse_fragment("".join(parts), "template")  # the only context that also allows a leading `<tr>`


def _find_untranslatable_indices(tokens: Sequence[turbohtml.Token]) -> set[int]:
    """Return the indices of the tokens after which an untranslatable element is open."""
    indices = set()
    stack = [(_parse_with_markers(tokens), True)]
    while stack:
        node, is_translatable = stack.pop()
        if isinstance(node, turbohtml.Element):
            is_translatable = _is_translatable(node, is_translatable)
        elif isinstance(node, turbohtml.Comment) and not is_translatable and node.data.isdecimal():
            indices.add(int(node.data))
        elif isinstance(node, turbohtml.Text) and not is_translatable:  # a marker in raw text is not a comment
            indices.update(map(int, _MARKER_PATTERN.findall(node.data)))
        stack += [(child, is_translatable) for child in node.children]
    return indices


def _find_token_end(token: turbohtml.Token, fragment: str) -> int:
    """Return the offset at which the last token ends. The parser drops or closes any unterminated markup after it."""
    if token.type in _TAG_TOKEN_TYPES:
        return token.col + len(token.source or "")
    if token.type != TokenType.TEXT:
        return len(fragment) if fragment.endswith("-->") else token.col
    match = _UNTERMINATED_TAG_PATTERN.search(fragment, token.col)
    return match.start() if match else len(fragment)


def tokenize_html(fragment: str) -> tuple[list[HtmlToken], str]:
    """Return the tokens of `fragment` and any unterminated markup at its end. Together they hold all its characters."""
    single_line = re.sub(r"[\r\n]", " ", fragment)  # so that a token's column is its offset
    tokens = list(turbohtml.tokenize(_NOSCRIPT_PATTERN.sub("\\1\ue000", single_line), capture_source=True))
    if not tokens:
        return [], fragment
    offsets = [0, *(token.col for token in tokens[1:]), _find_token_end(tokens[-1], fragment)]
    untranslatable_indices = _find_untranslatable_indices(tokens)
    return [
        HtmlToken(
            token_type=token.type,
            tag=token.tag or "",
            text=_NOSCRIPT_ALIAS_PATTERN.sub(r"\1t", token.data or ""),
            raw_html=fragment[offsets[index] : offsets[index + 1]],
            is_self_closing=token.self_closing,
            is_translatable_after=index not in untranslatable_indices,
        )
        for index, token in enumerate(tokens)
    ], fragment[offsets[-1] :]
