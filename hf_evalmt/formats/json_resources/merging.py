"""Adding the entries of a source resource file to a target file that lacks them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...errors import InputError
from .plural_keys import get_plural_stem, list_missing_plural_keys
from .resource_file import ResourceFile
from .syntax_tree import Container, Member, Node, Scalar, detect_layout


class PendingMessage(NamedTuple):
    """A string of the target file that awaits its translation.

    Attributes:
        node: The value in the target file. If it was inserted, it still has the source's text.
        parent: The object into which the message was inserted; None if it existed, or is an array's element.
        is_derived_form: Whether it is a plural form that the source language lacks.
    """

    key: str
    source: str
    line_number: int
    node: Scalar
    parent: Container | None
    is_derived_form: bool


class ResourceMerger:
    """Inserts into `target` each entry of `source` that it lacks, in the source's order and the target's layout.

    Args:
        source: The file in the source language.
        target: The file to change. Its nonempty strings are never touched.
        target_lang: Selects the plural forms to add.
    """

    def __init__(self, source: ResourceFile, target: ResourceFile, target_lang: str | None) -> None:
        self._source = source
        self._target = target
        self._target_lang = target_lang
        self._is_new_file = not target.root.members
        self._source_layout = detect_layout(source.root)
        self._target_layout = self._source_layout if self._is_new_file else detect_layout(target.root)
        self._translated_keys = {message.key for message in target.list_messages() if message.text}
        self._pending_messages: list[PendingMessage] = []

    def merge_files(self) -> list[PendingMessage]:
        """Change the target's tree, and return its untranslated messages."""
        self._merge_containers(self._source.root, self._target.root, key_prefix="", depth=0)
        return self._pending_messages

    def _convert_whitespace(self, whitespace: str, depth: int) -> str:
        if self._source_layout == self._target_layout or "\n" not in whitespace:
            return whitespace
        return self._target_layout.line_ending + self._target_layout.indentation * depth

    def _expand_plural_forms(self, members: dict[str, Member]) -> Iterator[tuple[str, Member]]:
        """Yield each member with its key, and `_other` also with the key of each form that the source lacks."""
        for key, member in members.items():
            for plural_key in list_missing_plural_keys(key, members, self._target_lang):
                yield plural_key, member
            yield key, member

    def _copy_member(self, key: str, member: Member, depth: int, is_metadata: bool) -> Member:
        """Return a copy of `member` for the target. A container is empty, unless it is metadata."""
        raw_key = member.raw_key
        if key != member.key:
            raw_key = json.dumps(key, ensure_ascii=False) + raw_key[raw_key.rindex('"') + 1 :]
        node: Node = member.value
        if isinstance(node, Scalar):
            node = Scalar(node.raw_text, node.line_number)
        elif not is_metadata:
            node = Container(node.is_object, node.line_number)
        return Member(key, raw_key, node, self._convert_whitespace(member.leading_whitespace, depth))

    def _merge_containers(self, source: Container, target: Container, key_prefix: str, depth: int) -> None:
        source_members, target_members = source.index_members(), target.index_members()
        plural_stems = {get_plural_stem(key) for key in target_members if re.search(r"_[0-5]$", key)}
        insertions: dict[str | None, list[Member]] = defaultdict(list)  # by the key of the preceding target member
        previous_key = None
        for key, source_member in self._expand_plural_forms(source_members):
            is_metadata = self._source.is_metadata(key, source_members)
            member = target_members.get(key)
            is_inserted = member is None
            if member is None:
                stem = key.removesuffix("_plural")
                has_numbered_forms = stem in plural_stems and f"{stem}_plural" in source_members
                is_translated = key_prefix + key in self._translated_keys  # as `a.b`, where the source nests `b` in `a`
                if is_translated or has_numbered_forms or (is_metadata and not self._is_new_file):
                    continue
                member = self._copy_member(key, source_member, depth + 1, is_metadata)
            if not is_metadata:
                parent = target if is_inserted and target.is_object else None
                self._merge_values(source_member, member, key_prefix + key, parent, is_inserted, depth + 1)
            if not is_inserted:
                previous_key = f"@{key}" if f"@{key}" in target_members else key
            elif not (target.is_object and _is_emptied(source_member.value, member.value)):
                insertions[previous_key].append(member)
        if not target.members:
            target.closing_whitespace = self._convert_whitespace(source.closing_whitespace, depth)
        members = insertions.pop(None, [])
        for member in target.members:
            members += [member, *insertions.pop(member.key, [])]
        target.members = members

    def _merge_values(
        self, source_member: Member, member: Member, key: str, parent: Container | None, is_inserted: bool, depth: int
    ) -> None:
        source_node, node = source_member.value, member.value
        is_blank = isinstance(node, Scalar) and node.raw_text in ('""', "null")
        if isinstance(source_node, Container):
            if is_blank:
                node = member.value = Container(source_node.is_object, node.line_number)
            if not isinstance(node, Container) or node.is_object != source_node.is_object:
                raise self._create_type_error(key, node)
            self._merge_containers(source_node, node, f"{key}.", depth)
        elif (text := source_node.get_string()) and text.strip():
            if not isinstance(node, Scalar):
                raise self._create_type_error(key, node)
            if is_inserted or is_blank:
                is_derived_form = member.key != source_member.key
                self._pending_messages.append(
                    PendingMessage(key, text, source_node.line_number, node, parent, is_derived_form)
                )

    def _create_type_error(self, key: str, node: Node) -> InputError:
        return InputError(
            f"{self._target.name}, line {node.line_number}: {key!r} has another type of value than in "
            f"{self._source.name}; correct it, or choose another output"
        )


def _is_emptied(source_node: Node, node: Node) -> bool:
    """Return whether `node` is the copy of a container of which no member had to be inserted."""
    return (
        isinstance(source_node, Container)
        and isinstance(node, Container)
        and bool(source_node.members and not node.members)
    )
