"""Conversion between the inline elements of XLIFF and TMX and the inline code tags of `text.codes`."""

import copy
import re
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from lxml import etree

from ...text.codes import CODE, InlineCode, InlineCodeType, split_inline_codes
from ...text.masking.spans import BASIC_BLOCK_TAGS, Tag, match_tags
from ..xml_io import get_local_name


class TranslateScope(NamedTuple):
    """An open XLIFF marker that sets the `translate` attribute."""

    marker_id: str
    is_translatable: bool


ScopeStack = tuple[TranslateScope, ...]  # innermost last
NativeCodeGetter = Callable[[etree.Element], str]  # returns the original file's markup that an element represents

_CONTAINER_TAGS = {"g", "pc", "mrk", "hi"}  # other inline elements contain native code, or nothing
# Elements that start or end a pair. A start and an end can match only within one family.
_START_TAG_FAMILIES = {"bpt": "pt", "bx": "x", "sc": "c", "sm": "m"}
_END_TAG_FAMILIES = {"ept": "pt", "ex": "x", "ec": "c", "em": "m"}
_BREAK_TYPES = {"lb", "pb", "cb", "xlf:lb", "xlf:pb", "x-br", "x-tab"}
_BREAK_TAG_NAMES = "|".join(["br", "cr", "tab", "line-?break", *sorted(BASIC_BLOCK_TAGS)])
_NATIVE_BREAK_PATTERN = re.compile(
    rf"\s+|\s*(?:</?(?:\w+:)?(?:{_BREAK_TAG_NAMES})(?:[\s/][^>]*)?>"
    r'|<mq:ch val="\s+"\s*/>|\{?\\(?:line|par|tab|n)\s*\}?)\s*',
    re.IGNORECASE,
)
_NATIVE_TAG_PATTERN = re.compile(r"<(?P<slash>/?)(?P<name>[\w:-]+)(?:\s[^>]*)?(?<!/)>")
_LINE_WRAP_PATTERN = re.compile(r"(?<![ \t\n])[ \t]*(?:\n[ \t]*)*\n[ \t]+")
_PROTECTED_IDENTITY = "protected"
_TRANSLATABLE_CONTAINER_SCOPE = TranslateScope("", is_translatable=True)


def get_native_code(element: etree.Element) -> str:
    """Return the original file's markup as stored in `element` itself."""
    return element.get("equiv-text") or element.get("disp") or element.text or element.get("equiv") or ""


def update_scopes(scopes: ScopeStack, element: etree.Element) -> ScopeStack:
    """Return the scopes after `element`. In XLIFF 2, `sm` opens a scope and `em` closes one."""
    tag = get_local_name(element)
    if tag == "sm" and element.get("translate"):
        return (*scopes, TranslateScope(element.get("id"), element.get("translate") != "no"))
    if tag == "em":
        return tuple(scope for scope in scopes if scope.marker_id != element.get("startRef"))
    return scopes


def _is_protected_scope(scopes: ScopeStack) -> bool:
    return bool(scopes) and not scopes[-1].is_translatable


def _is_protected_element(element: etree.Element) -> bool:
    return element.get("translate") == "no" or element.get("mtype") in ("protected", "x-sdl-deleted")


def _contains_scope_change(element: etree.Element) -> bool:
    return any(node.get("translate") or get_local_name(node) == "em" for node in element.iter(etree.Element))


def _get_first_attribute(element: etree.Element, names: tuple[str, ...]) -> str:
    """Return the first nonempty value among the attributes `names`, or an empty string."""
    return next(filter(None, map(element.get, names)), "")


def _get_pair_key(element: etree.Element, families: dict[str, str]) -> tuple[str, str] | None:
    """Return the key that the start and the end of a pair share, or None if the tag is not in `families`."""
    family = families.get(get_local_name(element))
    if family is None:
        return None
    return family, _get_first_attribute(element, ("startRef", "rid", "i", "id"))


@dataclass
class _InlineMarkup:
    """The XML for one inline code: the start or end of `container`, or `content` that is copied verbatim.

    Attributes:
        identity: Equal for the same code in the source and the target.
        pair_key: Equal for the start and the end of a pair.
        unpaired_type: Replaces `code_type` if the other end of the pair is missing.
        pair_start: For the end of a pair, its start.
    """

    code_type: InlineCodeType
    identity: str
    content: list[str | etree.Element] = field(default_factory=list)
    container: etree.Element | None = None
    pair_key: Hashable = None
    unpaired_type: InlineCodeType | None = None
    pair_start: "_InlineMarkup | None" = None

    @property
    def elements(self) -> list[etree.Element]:
        """The elements that start within this code."""
        if self.container is not None and self.code_type is InlineCodeType.OPEN:
            return [self.container]
        return [node for item in self.content if not isinstance(item, str) for node in item.iter(etree.Element)]


def _link_pairs(markups: list[_InlineMarkup]) -> None:
    """Set `pair_start` for pairs that nest. An end that overlaps another pair, or has no start, stays unpaired."""
    candidates = [markup for markup in markups if markup.pair_key is not None]
    tags = (
        Tag(markup.pair_key, markup.code_type is InlineCodeType.OPEN, is_barrier=markup.container is not None)
        for markup in candidates
    )
    for end_index, start_index in match_tags(tags).items():
        candidates[end_index].pair_start = candidates[start_index]
        candidates[end_index].unpaired_type = None
        candidates[start_index].unpaired_type = None
    for markup in candidates:
        if markup.unpaired_type is not None:
            markup.code_type = markup.unpaired_type


class InlineReader:
    """Reads the source and the target of one segment, and gives a code the same number in both.

    Args:
        native_code_getter: Returns the original file's markup for an element, which determines its code type.
        unwrap_lines: Read a line break followed by indentation as a space.
    """

    def __init__(self, native_code_getter: NativeCodeGetter = get_native_code, unwrap_lines: bool = False) -> None:
        self.native_code_getter = native_code_getter
        self.unwrap_lines = unwrap_lines
        self._code_numbers: dict[Hashable, int] = {}
        self._source_elements: dict[tuple[str, str], etree.Element] | None = None  # by tag and id
        self._scopes: ScopeStack = ()
        self._parts: list[str | _InlineMarkup] = []

    def read_element(self, element: etree.Element, scopes: ScopeStack = ()) -> "TaggedText":
        """Convert the content of `element`. `scopes` are the markers left open by previous segments of its unit."""
        self._scopes = scopes
        self._parts = []
        self._add_content(element)
        markups = [part for part in self._parts if isinstance(part, _InlineMarkup)]
        _link_pairs(markups)
        if self._source_elements is None:
            self._source_elements = {
                (get_local_name(node), node.get("id")): node for node in element.iter(etree.Element) if node.get("id")
            }
        codes_by_id: dict[int, InlineCode] = {}
        occurrence_counts: Counter[Hashable] = Counter()
        for markup in markups:
            key = (markup.code_type, markup.identity)
            occurrence_counts[key] += 1
            if markup.pair_start is not None:
                code_number = codes_by_id[id(markup.pair_start)].number
            else:
                code_number = self._code_numbers.setdefault((key, occurrence_counts[key]), len(self._code_numbers) + 1)
            codes_by_id[id(markup)] = InlineCode(markup.code_type, code_number)
        text = "".join(part if isinstance(part, str) else str(codes_by_id[id(part)]) for part in self._parts)
        return TaggedText(text, {codes_by_id[id(markup)]: markup for markup in markups})

    def _add_protected(self, item: str | etree.Element) -> None:
        """Add an untranslatable item. Consecutive items become one `VALUE` code."""
        previous_part = self._parts[-1] if self._parts else None
        if isinstance(previous_part, _InlineMarkup) and previous_part.identity == _PROTECTED_IDENTITY:
            previous_part.content.append(item)
        else:
            self._parts.append(_InlineMarkup(InlineCodeType.VALUE, _PROTECTED_IDENTITY, [item]))

    def _add_text(self, text: str | None) -> None:
        if not text:
            return
        if _is_protected_scope(self._scopes):
            self._add_protected(text)
            return
        if self.unwrap_lines:
            text = _LINE_WRAP_PATTERN.sub(" ", text)
        for part in split_inline_codes(text):
            if not isinstance(part, str):  # literal text that looks like an inline code tag
                self._parts.append(_InlineMarkup(InlineCodeType.VALUE, str(part), [str(part)]))
            elif part:
                self._parts.append(part)

    def _add_content(self, element: etree.Element) -> None:
        """Add the text and the children of `element`, recursively."""
        self._add_text(element.text)
        for child in element:
            was_protected = _is_protected_scope(self._scopes)
            self._scopes = update_scopes(self._scopes, child)
            is_text_container = (
                get_local_name(child) in _CONTAINER_TAGS
                and (child.text or len(child) > 0)
                and not _is_protected_element(child)
            )
            if is_text_container and (not was_protected or _contains_scope_change(child)):
                self._add_container(child)
            elif was_protected or _is_protected_scope(self._scopes):
                self._add_protected(child)
            else:
                self._parts.append(self._create_opaque_markup(child))
            self._add_text(child.tail)

    def _add_container(self, container: etree.Element) -> None:
        """Add the content of `container` between an `OPEN` and a `CLOSE` code."""
        identity = self._get_identity(container)
        opens_scope = bool(container.get("translate"))
        self._parts.append(_InlineMarkup(InlineCodeType.OPEN, identity, container=container, pair_key=container))
        if opens_scope:
            self._scopes = (*self._scopes, _TRANSLATABLE_CONTAINER_SCOPE)
        self._add_content(container)
        if opens_scope:
            self._scopes = tuple(scope for scope in self._scopes if scope != _TRANSLATABLE_CONTAINER_SCOPE)
        self._parts.append(_InlineMarkup(InlineCodeType.CLOSE, identity, container=container, pair_key=container))

    def _get_identity(self, element: etree.Element) -> str:
        """Return what identifies `element` in both source and target: its id, else its native code or its tag."""
        if element_id := _get_first_attribute(element, ("x", "id", "mid", "startRef", "hex")):
            return f"#{element_id}"
        tag = get_local_name(element)
        if not tag or tag in _CONTAINER_TAGS:
            return f"#{tag}"
        return f"#{self.native_code_getter(element)}"

    def _create_opaque_markup(self, element: etree.Element) -> _InlineMarkup:
        """Represent all of `element` as one code, and infer its code type."""
        tag = get_local_name(element)
        markup = _InlineMarkup(InlineCodeType.VALUE, self._get_identity(element), [element])
        if not tag or tag in _CONTAINER_TAGS:
            has_visible_text = tag and "".join(element.itertext()) and element.get("mtype") != "x-sdl-deleted"
            if not has_visible_text:  # an unpaired `OPEN` only marks a position
                markup.code_type = InlineCodeType.OPEN
            return markup
        # A target may omit or alter the attributes of a code, so the source's element with the same id sets its type.
        source_element = (self._source_elements or {}).get((tag, element.get("id")), element)
        native_code = self.native_code_getter(source_element)
        declared_types = set(map(source_element.get, ("ctype", "type", "subType")))
        if _NATIVE_BREAK_PATTERN.fullmatch(native_code) or _BREAK_TYPES & declared_types:
            markup.code_type = InlineCodeType.BREAK
        elif tag in _START_TAG_FAMILIES:
            markup.code_type = InlineCodeType.OPEN
            markup.pair_key = _get_pair_key(element, _START_TAG_FAMILIES)
        elif tag in _END_TAG_FAMILIES:
            markup.code_type = InlineCodeType.CLOSE
            markup.pair_key = _get_pair_key(element, _END_TAG_FAMILIES)
        elif tag == "it":
            is_start = element.get("pos") in ("begin", "open")
            markup.code_type = InlineCodeType.OPEN if is_start else InlineCodeType.CLOSE
        elif native_tag := _NATIVE_TAG_PATTERN.fullmatch(native_code):  # Angular writes a pair as two placeholders
            markup.code_type = InlineCodeType.CLOSE if native_tag["slash"] else InlineCodeType.OPEN
            markup.pair_key = native_tag["name"]
            markup.unpaired_type = InlineCodeType.VALUE
        return markup


@dataclass
class TaggedText:
    """An element's text with inline code tags, and the XML for each code in document order."""

    text: str
    markup_by_code: dict[InlineCode, _InlineMarkup]

    def _is_valid_order(self, codes: list[InlineCode]) -> bool:
        """Return whether pairs nest, no end precedes its start, and `canReorder="no"` codes keep their predecessors."""
        markups = self.markup_by_code.values()
        original_predecessors = {code: previous_code for previous_code, code in pairwise(self.markup_by_code)}
        pending_start_keys = {
            _get_pair_key(element, _START_TAG_FAMILIES) for markup in markups for element in markup.elements
        }
        pair_start_ids = {id(markup.pair_start) for markup in markups}
        open_stack = []
        for previous_code, code in zip([None, *codes], codes, strict=False):
            markup = self.markup_by_code[code]
            if id(markup) in pair_start_ids:
                open_stack.append(markup)
            elif markup.pair_start is not None:
                innermost_start = open_stack.pop() if open_stack else None
                if innermost_start is not markup.pair_start:
                    return False
            elements = markup.elements
            if elements and elements[0].get("canReorder") == "no" and previous_code != original_predecessors.get(code):
                return False
            for element in elements:
                pending_start_keys.discard(_get_pair_key(element, _START_TAG_FAMILIES))
                end_key = _get_pair_key(element, _END_TAG_FAMILIES)
                if end_key is not None and end_key in pending_start_keys:
                    return False
        return True

    def has_same_codes(self, text: str) -> bool:
        """Return whether `text` has exactly this text's inline codes, in any order."""
        return sorted(CODE.findall(text)) == sorted(map(str, self.markup_by_code))

    def write_element(self, element: etree.Element, text: str, warnings: list[str]) -> None:
        """Replace the content of `element` with `text`, which must have the same inline codes.

        If their order in `text` is invalid, the original order is restored and reported in `warnings`.
        """
        parts = split_inline_codes(text)
        codes = [part for part in parts if isinstance(part, InlineCode)]
        if codes != list(self.markup_by_code) and not self._is_valid_order(codes):
            warnings.append("its inline codes may not change places, so they were put back in their order")
            parts[1::2] = self.markup_by_code
        clear_content(element)
        parent = element
        for part in parts:
            if isinstance(part, str):
                _append_text(parent, part)
                continue
            markup = self.markup_by_code[part]
            if markup.container is None:
                for item in markup.content:
                    if isinstance(item, str):
                        _append_text(parent, item)
                    else:
                        _append_copy(parent, item)
            elif markup.code_type is InlineCodeType.CLOSE:
                parent = parent.getparent()
            else:
                parent = _append_copy(parent, markup.container)
                clear_content(parent)


def clear_content(element: etree.Element) -> None:
    """Remove the text and the children of `element`, but keep its attributes and tail."""
    element.text = None
    element[:] = []


def _append_text(parent: etree.Element, text: str) -> None:
    if not text:
        return
    last_child = next(parent.iterchildren(reversed=True), None)
    if last_child is None:
        parent.text = (parent.text or "") + text
    else:
        last_child.tail = (last_child.tail or "") + text


def _append_copy(parent: etree.Element, original: etree.Element) -> etree.Element:
    """Append a copy of `original` without its tail, and return the copy."""
    duplicate = copy.deepcopy(original)
    duplicate.tail = None
    parent.append(duplicate)
    return duplicate


def strip_inline_codes(text: str) -> str:
    """Return `text` without inline code tags. A `VALUE` or a `BREAK` is replaced by a space."""
    return CODE.sub(lambda match: " " if match[0].endswith("/>") else "", text)
