"""gettext catalogs as documents: `.po`, `.pot` and compiled `.mo` files."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar, cast

from ...atomic_io import FilePath, open_output
from ...errors import InputError
from ...languages import Languages, check_language, standardize_language_tag
from ...text.segment_metadata import SegmentMetadata
from ..document import ColumnSpec, Document, DocumentType, Segment, SegmentResult, SegmentState, SegmentWriter
from ..existing_output import check_translations_kept, is_empty_file, log_kept_translations
from ..plain_text import is_gzipped, open_input
from ..review_notes import NOTE_AUTHOR, format_notes, get_review_decision, merge_notes
from .entry import Entry
from .format_strings import has_fewer_directives, repair_format_string
from .merge import merge_catalogs
from .parsed_catalog import Catalog
from .parser import has_undecodable_bytes, parse_catalog, parse_compiled_catalog
from .plural_forms import find_plural_rule, get_default_plural_rule, group_counts_by_form, is_rare_form

_SegmentKey = tuple[str | None, str, int]  # msgctxt, msgid and plural form index
_COMMENT_PREFIX = f"# {NOTE_AUTHOR}: "
_LANGUAGE_FIELDS = ("X-Source-Language", "Language")
_INVALID_DIRECTIVES = "was not written, because the program could not use its format directives"
_MISMATCHED_DIRECTIVES = "its format directives or outer line breaks differ from those of its msgid"
_INVALID_CHARACTER = "was not written, because it has a control character that gettext reserves"
_INCOMPLETE_PLURAL = "was not written, because another plural form of its entry is missing or invalid"


class PoDocument(Document):
    """A segment is an entry or one of its plural forms.

    A fuzzy entry is a draft. Any other translation is closed, unless `include_translated` is set.
    """

    format_name = "a gettext catalogue"
    document_type: ClassVar[DocumentType] = "job"
    has_keys = True

    def __init__(self, path: FilePath, column_spec: ColumnSpec, languages: Languages = (None, None)) -> None:
        super().__init__(path, column_spec, languages)
        if not self.is_rereadable or is_gzipped(path):
            raise InputError(f"{self.name}: a catalogue must be an uncompressed file")
        with open_input(path) as stream:
            self._set_catalog(self._parse_content(stream.read()))

    def _parse_content(self, content: bytes) -> Catalog:
        return parse_catalog(content, self.name)

    def _set_catalog(self, catalog: Catalog) -> None:
        self.catalog = catalog
        source_language, target_language = (
            standardize_language_tag(catalog.get_header_field(name)) for name in _LANGUAGE_FIELDS
        )
        self.declared_languages = (source_language, target_language)
        self._added_language: str | None = None
        self.declare_languages(self.languages)

    def declare_languages(self, languages: Languages) -> None:
        name = self.catalog.header_entry.file_name if self.catalog.header_entry else self.name
        source_language, target_language = self.declared_languages
        check_language(name, _LANGUAGE_FIELDS[0], source_language, languages[0])
        check_language(name, _LANGUAGE_FIELDS[1], target_language or self._added_language, languages[1])
        if not self.catalog.get_header_field("Language"):
            self._added_language = self._added_language or standardize_language_tag(languages[1])
        self._plural_rule = find_plural_rule(self.catalog.header) or get_default_plural_rule(
            target_language or self._added_language or ""
        )
        self._counts_by_form = group_counts_by_form(self._plural_rule)

    def merge_existing_output(self, output_path: FilePath, result_column: str) -> None:
        if is_empty_file(output_path):
            return
        existing = PoDocument(output_path, self.column_spec)
        if result_column != "mt":
            check_translations_kept(self, existing, lambda segment: not _get_entry(segment).is_fuzzy)
            return
        existing.declare_languages(self.declared_languages)
        log_kept_translations(existing)
        self._set_catalog(merge_catalogs(existing.catalog, self.catalog))

    def _get_counts_by_form(self, entry: Entry) -> list[set[int]]:
        """Return the counts that select each form of a plural `entry`. Without a rule, only the first is known."""
        return self._counts_by_form or [{1}, *[set()] * max(1, len(entry.translations) - 1)]

    def _select_sources(self, entry: Entry) -> list[str]:
        """Return the source text for each plural form of `entry`.

        The form for the count 1 uses the singular, unless that form also covers 21 and the singular shows no number,
        or msgfmt would reject the singular's directives, which it compares with those of the plural.
        """
        singular, plural = entry.msgid or "", entry.msgid_plural
        if plural is None:
            return [singular]
        counts_by_form = self._get_counts_by_form(entry)
        shows_count = len(counts_by_form) > 1 and not has_fewer_directives(singular, plural)
        return [
            singular
            if (counts == {1} or (shows_count and 1 in counts))
            and repair_format_string(plural, singular, entry.flags, may_omit_count=counts == {1})
            else plural
            for counts in counts_by_form
        ]

    def iterate_segments(self) -> Iterator[Segment]:
        finished_state = SegmentState.TRANSLATED if self.include_translated else SegmentState.CLOSED
        for entry in self.catalog.entries:
            if entry.is_obsolete or not entry.msgid:
                continue
            sources, translations = self._select_sources(entry), entry.translations
            if has_undecodable_bytes("".join([entry.msgctxt or "", entry.msgid, *sources, *translations])):
                continue
            translated_state = SegmentState.DRAFT if entry.is_fuzzy else finished_state
            for form_index, source in enumerate(sources):
                target = translations[form_index] if form_index < len(translations) else ""
                yield Segment(
                    entry.line_number,
                    source,
                    target,
                    state=translated_state if target else SegmentState.UNTRANSLATED,
                    key=(*entry.key, form_index),
                    format_data=entry,
                    metadata=SegmentMetadata(entry.msgctxt, None if entry.msgid_plural is None else form_index),
                )

    def get_location(self, segment: Segment) -> str:
        return f"{_get_entry(segment).file_name}, line {segment.line_number}"

    def get_extra_fields(self, segment: Segment) -> Mapping[str, object]:
        msgctxt, msgid, form_index = cast(_SegmentKey, segment.key)
        return {"msgctxt": msgctxt, "msgid": msgid, "form": form_index, "line": segment.line_number}

    @contextmanager
    def open_writer(self, output_path: FilePath, result_column: str) -> Iterator[SegmentWriter]:
        plural_entries = [
            entry for entry in self.catalog.entries if entry.msgid_plural is not None and not entry.is_obsolete
        ]
        if result_column == "mt" and plural_entries and not self._counts_by_form:
            raise InputError(f"{self.name}: has plurals but no Plural-Forms; pass --target_lang, or run msginit")
        results: dict[Entry, dict[int, SegmentResult]] = defaultdict(dict)  # by entry, then plural form index
        new_translations: dict[Entry, dict[int, str]] = defaultdict(dict)

        def write_segment(segment: Segment, result: SegmentResult) -> None:
            entry, form_index = _get_entry(segment), cast(_SegmentKey, segment.key)[2]
            results[entry][form_index] = result._replace(to_dict=dict)  # releases the model's result
            if result.should_replace_target(segment) and (text := self._validate_result(segment, result)):
                new_translations[entry][form_index] = text
            elif (
                segment.target
                and result.value == segment.target
                and self._repair_translation(entry, form_index, segment.target, True) != segment.target
            ):
                result.warnings.append(_MISMATCHED_DIRECTIVES)

        yield write_segment
        for entry, results_by_form in results.items():
            self._update_entry(entry, new_translations[entry], results_by_form)
        self._update_header(plural_entries)
        with open_output(output_path) as stream:
            stream.write(self.catalog.serialize())

    def _repair_translation(self, entry: Entry, form_index: int, text: str, may_omit_count: bool) -> str | None:
        """Return `text` in a form that msgfmt accepts as the plural form `form_index` of `entry`, or None."""
        msgid, template = entry.msgid or "", entry.msgid_plural or entry.msgid or ""
        if entry.msgid_plural is None:
            return repair_format_string(msgid, text, entry.flags)
        may_omit_count = may_omit_count and is_rare_form(self._get_counts_by_form(entry)[form_index])
        has_valid_newlines = repair_format_string(msgid, entry.msgid_plural, ()) is not None
        return repair_format_string(template, text, entry.flags, may_omit_count) if has_valid_newlines else None

    def _validate_result(self, segment: Segment, result: SegmentResult) -> str | None:
        """Return the text to write for `result`. If there is none, append the cause to its warnings."""
        entry, text = _get_entry(segment), str(result.value)
        if "\0" in text or "\x04" in text:
            result.warnings.append(_INVALID_CHARACTER)
            return None
        omits_count = any(
            has_fewer_directives(original, entry.msgid_plural or "")
            for original in filter(None, (segment.source, segment.target))
        )
        repaired_text = self._repair_translation(entry, cast(_SegmentKey, segment.key)[2], text, omits_count)
        if repaired_text is None:
            result.warnings.append(_INVALID_DIRECTIVES)
        return repaired_text

    def _update_entry(self, entry: Entry, new_texts: Mapping[int, str], results: Mapping[int, SegmentResult]) -> None:
        """Write `new_texts` and the notes of `results`, both by plural form index, into `entry`."""
        form_count = len(self._select_sources(entry))
        old_texts = dict(enumerate(entry.translations))
        texts = [new_texts.get(index) or old_texts.get(index, "") for index in range(form_count)]
        # msgfmt checks all forms of an entry as soon as the first one is translated.
        is_valid = all(texts) and not any(entry.translations[form_count:])
        if is_valid and not old_texts[0]:
            is_valid = all(
                self._repair_translation(entry, index, text, True) == text for index, text in enumerate(texts)
            )
        if new_texts and not is_valid and not old_texts[0]:
            results = {
                index: result._replace(warnings=[*result.warnings, _INCOMPLETE_PLURAL])
                if index in new_texts
                else result
                for index, result in results.items()
            }
        elif any(text != old_texts.get(index) for index, text in new_texts.items()):
            entry.set_translations(texts + ([] if is_valid else entry.translations[form_count:]))
            entry.mark_fuzzy()
        if any(entry.translations) and any(map(get_review_decision, results.values())):
            entry.mark_fuzzy()
        labels = [f"msgstr[{index}]" if entry.msgid_plural is not None else "" for index in range(form_count)]
        old_notes = [
            comment.removeprefix(_COMMENT_PREFIX)
            for comment in entry.translator_comments
            if comment.startswith(_COMMENT_PREFIX)
        ]
        new_notes = {labels[index]: format_notes(result) for index, result in results.items()}
        entry.replace_comments(_COMMENT_PREFIX, merge_notes(old_notes, new_notes, labels))

    def _update_header(self, plural_entries: list[Entry]) -> None:
        """Add a missing language, and a missing plural rule if `plural_entries` or a template's placeholder need it."""
        if self._added_language:
            self.catalog.set_header_field("Language", self._added_language.replace("-", "_"))
        has_valid_rule = self._plural_rule is not None and self._plural_rule == find_plural_rule(
            self.catalog.header, allow_spaces=False
        )
        if not has_valid_rule and (plural_entries or self.catalog.get_header_field("Plural-Forms") is not None):
            if self._plural_rule or not plural_entries:
                self.catalog.set_header_field("Plural-Forms", self._plural_rule)
            for entry in plural_entries:
                if not any(entry.translations):
                    entry.set_translations([""] * len(self._get_counts_by_form(entry)))
        self.catalog.declare_charset()


def _get_entry(segment: Segment) -> Entry:
    return cast(Entry, segment.format_data)


class MoDocument(PoDocument):
    """A compiled catalog. A segment's `line_number` is the number of its entry."""

    format_name = "a compiled gettext catalogue"
    document_type = "memory"

    def _parse_content(self, content: bytes) -> Catalog:
        return parse_compiled_catalog(content, self.name)
