"""Applies the edits of a model's post-edit that pass validation, and discards the others."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..edits import Edit, apply_edits
from ..masking.masked_sentence import SENTINEL_PATTERN, MaskedSentence, contains_words, have_same_sentinels
from ..masking.policy import Glossary
from ..masking.spans import SpanType
from ..words import NON_WHITESPACE_PATTERN, WORD_PATTERN
from .checks import fails_edit_checks
from .meaning.checks import worsens_meaning
from .syntax import preserves_syntax
from .word_edits import damages_words

_INVALID_WHITESPACE_PATTERN = re.compile(r"[^\S \u00a0\u202f]|  ")
_DETACHED_PUNCTUATION_PATTERN = re.compile(r'(?<!\S)[,."()]+(?!\S)')
_MAX_STOPWORD_LENGTH = 3  # two edits often share such a short word although it has not moved

type EditGroup = tuple[Edit, ...]


class _PartialGroup(NamedTuple):
    """An edit group under construction, with the keywords that its edits delete and insert."""

    edits: list[Edit]
    deleted_words: set[str]
    inserted_words: set[str]


def _extract_keywords(text: str) -> set[str]:
    """Return the lowercased words of `text` that are not stopwords or, if there are none, all its tokens."""
    words = WORD_PATTERN.findall(text)
    candidates = {word.lower() for word in words if len(word) > _MAX_STOPWORD_LENGTH or not word.isalpha()}
    keywords = {word for word in candidates if word[0].isalnum()}
    return keywords or set(words)


def group_dependent_edits(masked_text: str, edits: list[Edit]) -> list[EditGroup]:
    """Group the `edits` that must be accepted or rejected together, because one deletes a word that another inserts."""
    groups: list[_PartialGroup] = []
    for edit in edits:
        deleted_words = _extract_keywords(masked_text[edit.start : edit.end])
        inserted_words = _extract_keywords(edit.replacement)
        dependent_groups = [
            group for group in groups if group.deleted_words & inserted_words or group.inserted_words & deleted_words
        ]
        merged = _PartialGroup([edit], deleted_words, inserted_words)
        for group in dependent_groups:
            groups.remove(group)
            merged.edits.extend(group.edits)
            merged.deleted_words.update(group.deleted_words)
            merged.inserted_words.update(group.inserted_words)
        groups.append(merged)
    return [tuple(sorted(group.edits)) for group in groups]


def _find_insertion_offset(mt: MaskedSentence, masked_offset: int) -> int:
    """Map an offset in `mt.masked_text` to the unmasked text, so that inserted words fall outside any adjacent tags."""
    offset = mt.content_start
    if masked_offset > 0:
        _, offset = mt.map_to_unmasked_span(masked_offset - 1, masked_offset)
    for span in mt.spans:
        if span.span_type is SpanType.CLOSE and span.start == offset and offset < mt.content_end:
            offset = span.end
    return offset


def _unmask_edit(mt: MaskedSentence, edit: Edit) -> list[Edit] | None:
    """Convert an edit of `mt.masked_text` to edits of the unmasked text. Return None if it would delete a tag."""
    start, end, replacement = edit
    text = mt.masked_text
    tag_offsets = [offset for pair in mt.tag_pairs for offset in (pair.start, pair.end)]

    def contains_tag(span_start: int, span_end: int) -> bool:
        return any(span_start < offset < span_end for offset in tag_offsets)

    if start == end:
        offset = _find_insertion_offset(mt, start)
        return [Edit(offset, offset, mt.unmask_text(replacement))]
    if not contains_tag(start, end):
        return [Edit(*mt.map_to_unmasked_span(start, end), mt.unmask_text(replacement))]
    if not replacement and text[start - 1 : start] == text[end - 1] == " " and start not in tag_offsets:
        # Deleting the space before the words, instead of the space after them, may avoid the tag.
        if contains_tag(start, end - 1):
            return None
        return [Edit(*mt.map_to_unmasked_span(start - 1, end - 1), "")]
    # Replace word by word, which needs equal word counts and equal whitespace.
    old_words = list(NON_WHITESPACE_PATTERN.finditer(text, start, end))
    has_same_spacing = NON_WHITESPACE_PATTERN.sub("x", text[start:end]) == NON_WHITESPACE_PATTERN.sub("x", replacement)
    if not has_same_spacing or any(contains_tag(*word.span()) for word in old_words):
        return None
    return [
        Edit(*mt.map_to_unmasked_span(*old_word.span()), mt.unmask_text(new_word))
        for old_word, new_word in zip(old_words, replacement.split(), strict=True)
    ]


def _tokenizes_raw_text(source: str, mt: str, post_edit: str) -> bool:
    """Return whether only `post_edit` has punctuation between spaces, as a model trained on tokenized text writes."""
    is_raw = not _DETACHED_PUNCTUATION_PATTERN.search(f"{source} {mt}")
    return is_raw and bool(_DETACHED_PUNCTUATION_PATTERN.search(post_edit))


def _is_valid_post_edit(
    source: MaskedSentence, mt: MaskedSentence, masked_post_edit: str, target_terms: Sequence[str]
) -> bool:
    """Run the checks that need only masked text."""
    unknown_characters = mt.policy.find_unknown_characters(SENTINEL_PATTERN.sub("", masked_post_edit))
    invalid_whitespace_count = len(_INVALID_WHITESPACE_PATTERN.findall(masked_post_edit))
    return (
        contains_words(masked_post_edit)
        and masked_post_edit == masked_post_edit.strip()
        and invalid_whitespace_count <= len(_INVALID_WHITESPACE_PATTERN.findall(mt.masked_text))
        and have_same_sentinels(masked_post_edit, mt.masked_text)
        and unknown_characters.issubset(mt.masked_text)
        and not mt.adds_percent_sign(masked_post_edit)
        and not _tokenizes_raw_text(source.masked_text, mt.masked_text, masked_post_edit)
        and not fails_edit_checks(source.masked_text, mt.masked_text, masked_post_edit)
        and not damages_words(source.masked_text, mt.masked_text, masked_post_edit, target_terms)
    )


def _build_post_edit(
    source: MaskedSentence, mt: MaskedSentence, edits: list[Edit], target_terms: Sequence[str]
) -> str | None:
    """Return the sentence with `edits` applied and its markup restored, or None if it fails a check."""
    edits = sorted(edits)
    if not _is_valid_post_edit(source, mt, apply_edits(mt.masked_text, edits), target_terms):
        return None
    unmasked_edits = []
    for edit in edits:
        converted_edits = _unmask_edit(mt, edit)
        if converted_edits is None:
            return None
        unmasked_edits += converted_edits
    post_edit = apply_edits(mt.text_without_accelerator, unmasked_edits)
    texts = (source.text_without_accelerator, mt.text_without_accelerator, post_edit)
    if not preserves_syntax(*texts) or worsens_meaning(*texts, (source.language, mt.language)):
        return None
    return mt.restore_markup(post_edit)


def apply_valid_edits(
    source: MaskedSentence,
    mt: MaskedSentence,
    groups: Sequence[EditGroup],
    glossary: Glossary,
    is_allowed: Callable[[list[Edit]], bool] = lambda edits: True,
    target_terms: Sequence[str] = (),
) -> tuple[str, list[Edit]]:
    """Apply all `groups` at once or, if the result fails a check, greedily apply each group that passes.

    Args:
        source: The source sentence.
        mt: The machine translation.
        groups: Edits of `mt.masked_text`, in order of priority.
        glossary: Terms that no edit may remove.
        is_allowed: An additional check of a list of edits.
        target_terms: Required translations, which an edit may insert even if they equal the source's words.

    Returns:
        The post-edited sentence with its markup, and the accepted edits.
    """
    if not groups:
        return mt.original_text, []
    required_terms = Counter(glossary.find_terms(mt.original_text))

    def try_edits(edits: list[Edit]) -> str | None:
        if not is_allowed(edits):
            return None
        text = _build_post_edit(source, mt, edits, target_terms)
        if text is None or required_terms - Counter(glossary.find_terms(text)):
            return None
        return text

    all_edits = [edit for group in groups for edit in group]
    if (text := try_edits(all_edits)) is not None:
        return text, all_edits
    accepted_edits: list[Edit] = []
    post_edit = mt.original_text
    for group in groups:
        if (text := try_edits([*accepted_edits, *group])) is not None:
            accepted_edits += group
            post_edit = text
    return post_edit, accepted_edits
