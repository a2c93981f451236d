"""JSON resource files as documents: a single file, or the files of several languages paired by key."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import cast

from ...atomic_io import FilePath, open_output
from ...errors import InputError
from ...languages import Languages, check_language, languages_match, standardize_language_tag
from ..document import ColumnSpec, Document, Segment, SegmentResult, SegmentState, SegmentWriter
from ..plain_text import read_text
from ..tables.language_columns import parse_language_code
from .merging import PendingMessage, ResourceMerger
from .plural_keys import find_equivalent_key, get_plural_stem
from .resource_file import Message, ResourceFile, detect_path_language
from .syntax_tree import Container, Scalar

logger = logging.getLogger(__name__)

_MAX_LOGGED_KEYS = 5


def _log_skipped_keys(file_name: str, keys: Sequence[str], reason: str) -> None:
    if keys:
        listing = ", ".join(map(repr, keys[:_MAX_LOGGED_KEYS])) + (", ..." if len(keys) > _MAX_LOGGED_KEYS else "")
        logger.warning(f"{file_name}: skipped {len(keys):,} keys that {reason}: {listing}")


class _MessageIndex:
    """Finds a file's text for the key of another file. `a.b` and a nested `b` in `a` have the same key."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self._texts_by_key: dict[str, list[str]] = defaultdict(list)
        for message in messages:
            self._texts_by_key[message.key].append(message.text)

    def find_text(self, key: str, occurrence_index: int) -> str | None:
        """Return the text for `key` or its equivalent plural form. A file that spells `key` both ways has two."""
        equivalent_key = find_equivalent_key(key, self._texts_by_key)
        return None if equivalent_key is None else self._texts_by_key[equivalent_key][: occurrence_index + 1][-1]


class ResourceDocument(Document):
    """Existing translations: `path` has the last field of `column_spec`, and `preceding_paths` the fields before it.

    A segment is a string of `path`. The writer changes only the strings that have a new text.
    """

    format_name = "a JSON resource file"
    document_type = "job"
    has_keys = True

    def __init__(
        self,
        path: FilePath,
        column_spec: ColumnSpec,
        languages: Languages = (None, None),
        preceding_paths: Sequence[FilePath] = (),
    ) -> None:
        super().__init__(path, column_spec, languages)
        if len(preceding_paths) + 1 != len(column_spec):
            raise InputError(
                f"{self.name}: a JSON resource file has one language, and this needs {len(column_spec)} files; give "
                "--src with --mt or --hyp, or a corpus as en.json,de.json or en.json,mt.json,de.json"
            )
        self.is_rereadable = True
        self.files = [ResourceFile(file_path) for file_path in (*preceding_paths, path)]
        self._file_languages = [self._detect_language(file) for file in self.files]
        tags = dict(zip(column_spec, self._file_languages, strict=True))
        self.declared_languages = tags.get("source"), tags.get("post_edit") or tags.get("target")
        self._check_languages(languages)

    def _detect_language(self, file: ResourceFile) -> str | None:
        """Return the language of `file`. In `en/app.json` with `de/app.json`, only the directories tell them apart."""
        has_same_names = len(self.files) > 1 and len({Path(other.path).name for other in self.files}) == 1
        if has_same_names and not file.get_locale_node():
            return parse_language_code(Path(file.path).absolute().parent.name, self.languages)
        return file.detect_language(self.languages)

    def _check_languages(self, languages: Languages) -> None:
        for field, file, tag in zip(self.column_spec, self.files, self._file_languages, strict=True):
            check_language(file.name, "language", tag, languages[0] if field == "source" else languages[1])

    def declare_languages(self, languages: Languages) -> None:
        self._check_languages(languages)

    @cached_property
    def _segments(self) -> list[Segment]:
        *preceding_messages, messages = (file.list_messages(log_duplicates=True) for file in self.files)
        indices = [_MessageIndex(other_messages) for other_messages in preceding_messages]
        segments = []
        unpaired_keys = []
        occurrence_counts: Counter[str] = Counter()
        for key, text, node in messages:
            other_texts = [index.find_text(key, occurrence_counts[key]) for index in indices]
            occurrence_counts[key] += 1
            if None in other_texts:
                unpaired_keys.append(key)
                continue
            segment = self._create_segment(node.line_number, [*cast(list[str], other_texts), text], node, key)
            segments.append(segment._replace(state=SegmentState.TRANSLATED if text else SegmentState.UNTRANSLATED))
        if preceding_messages:
            other_names = " or ".join(file.name for file in self.files[:-1])
            if not segments:
                raise InputError(f"{self.name}: shares no key with {other_names}")
            _log_skipped_keys(self.name, unpaired_keys, f"are not in {other_names}")
            stems = set(map(get_plural_stem, occurrence_counts))
            missing_keys = [key for key, _, _ in preceding_messages[0] if get_plural_stem(key) not in stems]
            _log_skipped_keys(self.files[0].name, missing_keys, f"are not in {self.name}")
        return segments

    def iterate_segments(self) -> Iterator[Segment]:
        return iter(self._segments)

    def get_extra_fields(self, segment: Segment) -> Mapping[str, object]:
        return {"key": segment.key}

    def merge_existing_output(self, output_path: FilePath, result_column: str) -> None:
        """Raise `InputError` if `output_path` is in another language, or has a translation that the input lacks."""
        if not read_text(output_path).strip():
            return
        existing_file = ResourceFile(output_path)
        check_language(
            existing_file.name, "language", existing_file.detect_language(self.languages), self.declared_languages[1]
        )
        translated_keys = {message.key for message in self.files[-1].list_messages() if message.text}
        for key, text, node in existing_file.list_messages():
            if text and key not in translated_keys:
                raise InputError(
                    f"{existing_file.name}, line {node.line_number}: has a translation of {key!r} that {self.name} "
                    "lacks, which would be lost; choose another output"
                )

    @contextmanager
    def open_writer(self, output_path: FilePath, result_column: str) -> Iterator[SegmentWriter]:
        has_review_threshold = False

        def write_segment(segment: Segment, result: SegmentResult) -> None:
            nonlocal has_review_threshold
            has_review_threshold = result.needs_review is not None
            if result.should_replace_target(segment):
                cast(Scalar, segment.format_data).raw_text = self.files[-1].encode_string(str(result.value))

        yield write_segment
        _write_file(self.files[-1], output_path)
        if has_review_threshold:
            logger.warning(f"{output_path}: a resource file cannot store needs_review; use --report or a .jsonl output")


class SourceResourceDocument(ResourceDocument):
    """A resource file to translate. Its segments are the strings that the output lacks, or has empty."""

    def __init__(self, path: FilePath, column_spec: ColumnSpec, languages: Languages = (None, None)) -> None:
        super().__init__(path, column_spec, languages)
        self.files[0].list_messages(log_duplicates=True)  # also validates the strings
        self._existing_path: FilePath | None = None
        self._existing_lang: str | None = None
        self._target_lang = languages[1]
        self._merge_files()

    def _merge_files(self) -> None:
        source_file = self.files[0]
        self._target_file = (
            ResourceFile(self._existing_path) if self._existing_path else source_file.create_empty_copy()
        )
        self._pending_messages = ResourceMerger(source_file, self._target_file, self._target_lang).merge_files()

    def declare_languages(self, languages: Languages) -> None:
        super().declare_languages(languages)
        if self._existing_path:
            check_language(str(self._existing_path), "language", self._existing_lang, languages[1])
        if languages[1] and not self._target_lang:
            self._target_lang = languages[1]
            self._merge_files()

    def merge_existing_output(self, output_path: FilePath, result_column: str) -> None:
        """Continue from the file `output_path`, so that all of its translations are kept."""
        if read_text(output_path).strip():
            self._existing_path = output_path
            self._existing_lang = ResourceFile(output_path).detect_language(self.languages)
            check_language(str(output_path), "language", self._existing_lang, self._target_lang)
            self._target_lang = self._target_lang or self._existing_lang
            self._merge_files()

    def iterate_segments(self) -> Iterator[Segment]:
        for message in self._pending_messages:
            yield Segment(
                message.line_number,
                message.source,
                state=SegmentState.UNTRANSLATED,
                key=message.key,
                format_data=message,
            )

    def _set_locale(self, output_path: FilePath) -> None:
        """Check the language in `output_path`, and write it to an `@@locale` that was copied from the source."""
        path_lang = detect_path_language(output_path, (None, self._target_lang))
        check_language(str(output_path), "name's language", path_lang, self._target_lang)
        locale_node = self._target_file.get_locale_node()
        if locale_node is None or (
            self._existing_path and languages_match(locale_node.get_string(), self._existing_lang)
        ):
            return
        tag = path_lang or standardize_language_tag(self._target_lang)  # Flutter requires the locale of the file's name
        if tag is None:
            raise InputError(f"{self.name}: @@locale needs the target language; pass --target_lang")
        locale_node.raw_text = self._target_file.encode_string(tag.replace("-", "_"))

    @contextmanager
    def open_writer(self, output_path: FilePath, result_column: str) -> Iterator[SegmentWriter]:
        self._set_locale(output_path)
        failed_messages: list[PendingMessage] = []

        def write_segment(segment: Segment, result: SegmentResult) -> None:
            message = cast(PendingMessage, segment.format_data)
            if not result.should_replace_target(segment):
                failed_messages.append(message)
                return
            message.node.raw_text = self._target_file.encode_string(str(result.value))
            if message.is_derived_form:
                result.warnings.append(f"is the plural form {message.key}, translated from the source's form _other")

        yield write_segment
        _remove_messages(failed_messages)
        _write_file(self._target_file, output_path)


def _remove_messages(messages: Sequence[PendingMessage]) -> None:
    """Remove the inserted `messages`, so that the next run does not take their source text for a translation."""
    node_ids = {id(message.node) for message in messages}
    parents: dict[int, Container] = {id(message.parent): message.parent for message in messages if message.parent}
    for parent in parents.values():
        removed_keys = {member.key for member in parent.members if id(member.value) in node_ids}
        removed_keys |= {f"@{key}" for key in removed_keys}  # Flutter rejects the metadata of a missing message
        parent.members = [member for member in parent.members if member.key not in removed_keys]


def _write_file(file: ResourceFile, output_path: FilePath) -> None:
    with open_output(output_path) as stream:
        stream.write(file.render_text().encode())
