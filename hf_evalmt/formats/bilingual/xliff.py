"""XLIFF 1.2 and 2.x. The writer modifies the parsed tree, so everything but targets, states and its notes is kept."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from itertools import chain
from typing import cast

from lxml import etree

from ...atomic_io import FilePath, open_output
from ...errors import InputError
from ...languages import Languages, check_language, languages_conflict, standardize_language_tag
from ...text.codes import CODE
from ...text.segment_metadata import SegmentMetadata
from ..document import ColumnSpec, Document, Segment, SegmentState, SegmentWriter
from ..existing_output import check_translations_kept, is_empty_file, log_kept_translations
from ..xml_io import SAFE_PARSER_OPTIONS, XML_LANG, get_inherited_attribute, get_local_name, open_xml
from .inline_elements import NativeCodeGetter, ScopeStack, TranslateScope, get_native_code, update_scopes
from .xliff_limits import SIZE_NAMESPACE, distribute_length_limit, read_length_limit
from .xliff_states import TRADOS_NAMESPACE, is_locked, iterate_unit_level_elements
from .xliff_units import SegmentElements, TranslationUnit, find_segment_markers, split_unit
from .xliff_writer import XliffWriter, get_segment_elements

logger = logging.getLogger(__name__)

_UNTRANSLATABLE_UNIT_SCOPE = TranslateScope("#unit", is_translatable=False)


def _create_native_code_getter(trados_codes: Mapping[str, str], unit_element: etree.Element) -> NativeCodeGetter:
    """Return a getter that also looks in the unit's `originalData` (XLIFF 2) and in `trados_codes`."""
    original_data = {data.get("id"): data.text or "" for data in unit_element.iterfind("{*}originalData/{*}data")}
    if not original_data and not trados_codes:
        return get_native_code

    def lookup_native_code(element: etree.Element) -> str:
        return (
            original_data.get(element.get("dataRef")) or trados_codes.get(element.get("id")) or get_native_code(element)
        )

    return lookup_native_code


class XliffDocument(Document):
    """An XLIFF job. A segment's `key` is (file id, unit id, segment id)."""

    format_name = "XLIFF"
    document_type = "job"
    has_keys = True

    def __init__(self, path: FilePath, column_spec: ColumnSpec, languages: Languages = (None, None)) -> None:
        super().__init__(path, column_spec, languages)
        with open_xml(path) as stream:
            self.root = etree.parse(stream, etree.XMLParser(strip_cdata=False, **SAFE_PARSER_OPTIONS)).getroot()
        self.is_rereadable = True
        if get_local_name(self.root) != "xliff":
            raise InputError(f"{path}: not XLIFF: its root element is {get_local_name(self.root)}")
        self._segments_by_unit: dict[etree.Element, list[Segment]] = {}
        self._languages_by_file = {file: self._read_languages(file) for file in self.root.iterchildren("{*}file")}
        source_language, target_language = (
            next(
                filter(None, (standardize_language_tag(tags[side]) for tags in self._languages_by_file.values())), None
            )
            for side in range(2)
        )
        self.declared_languages = (source_language, target_language)
        self.declare_languages(languages)
        for file_element in self._languages_by_file:
            self._read_file(file_element)

    @property
    def is_version_2(self) -> bool:
        return bool(self.root.get("version", "1").startswith("2"))

    @property
    def _language_attributes(self) -> tuple[str, str]:
        return ("srcLang", "trgLang") if self.is_version_2 else ("source-language", "target-language")

    def _read_languages(self, file_element: etree.Element) -> Languages:
        """Return the languages that apply to `file_element`. If one is not declared, the first `xml:lang` sets it."""
        source_language, target_language = (
            get_inherited_attribute(file_element, attribute)
            or next(
                (
                    element.get(XML_LANG)
                    for element in file_element.iter(tag)
                    if element.get(XML_LANG) and get_local_name(element.getparent()) in ("trans-unit", "segment")
                ),
                None,
            )
            for attribute, tag in zip(self._language_attributes, ("{*}source", "{*}target"), strict=True)
        )
        return source_language, target_language

    def iterate_segments(self) -> Iterator[Segment]:
        return chain.from_iterable(self._segments_by_unit.values())

    def _read_file(self, file_element: etree.Element) -> None:
        namespace = self.root.tag.removesuffix("xliff")
        file_id = file_element.get("id") or file_element.get("original", "")
        trados_codes = {  # Trados stores native codes in the file's header
            code.getparent().get("id"): code.text or "" for code in file_element.iter(f"{TRADOS_NAMESPACE}ph")
        }
        size_profiles = file_element.find(f"{SIZE_NAMESPACE}profiles")
        skipped_line_numbers = []
        for unit_element in file_element.iter(f"{namespace}trans-unit", f"{namespace}unit"):
            if _has_other_language(unit_element, self._languages_by_file[file_element]):
                skipped_line_numbers.append(unit_element.sourceline)
                continue
            segments = list(
                self._read_unit(unit_element, file_id, _create_native_code_getter(trados_codes, unit_element))
            )
            self._segments_by_unit[unit_element] = _add_metadata(segments, unit_element, size_profiles)
        if skipped_line_numbers:
            logger.warning(
                f"{self.name}, line {skipped_line_numbers[0]}: xml:lang differs from the file's language; "
                f"left out {len(skipped_line_numbers):,} such units"
            )

    def _read_unit(
        self, unit_element: etree.Element, file_id: str, native_code_getter: NativeCodeGetter
    ) -> Iterator[Segment]:
        """Yield the nonblank segments of a `trans-unit` (XLIFF 1.2) or a `unit` (XLIFF 2)."""
        is_translatable = get_inherited_attribute(unit_element, "translate") != "no"
        if not is_translatable and unit_element.find(".//{*}source//*[@translate='yes']") is None:
            return
        is_unit_locked = is_locked(iterate_unit_level_elements(unit_element))
        trados_records = {record.get("id"): record for record in unit_element.iter(f"{TRADOS_NAMESPACE}seg")}
        elements: Iterable[etree.Element] = [unit_element]
        if get_local_name(unit_element) != "trans-unit":
            elements = unit_element.iterchildren("{*}segment", "{*}ignorable")
        scopes: ScopeStack = () if is_translatable else (_UNTRANSLATABLE_UNIT_SCOPE,)
        for element in elements:
            source = element.find("{*}source")
            if source is None:
                raise InputError(f"{self.name}, line {element.sourceline}: a unit without a source")
            target = element.find("{*}target")
            unit = TranslationUnit(element, target, native_code_getter, scopes, find_segment_markers(target))
            scopes = reduce(update_scopes, source.iter("{*}sm", "{*}em"), scopes)
            # With `equiv-trans="no"`, the target is not a translation of this source, even if it is empty.
            if get_local_name(element) == "ignorable" or (target is not None and target.get("equiv-trans") == "no"):
                continue
            default_segment_id = "" if element is unit_element else element.get("id", "")
            for segment_elements in split_unit(unit, source, trados_records):
                key = (file_id, unit_element.get("id", ""), segment_elements.marker_id or default_segment_id)
                segment = _read_segment(segment_elements, key, is_unit_locked)
                if segment and (is_translatable or CODE.sub("", segment.source).strip()):
                    yield segment

    def get_extra_fields(self, segment: Segment) -> Mapping[str, object]:
        file_id, unit_id, segment_id = cast(tuple[str, str, str], segment.key)
        return {"file": file_id, "unit": unit_id, "segment": segment_id, "line": segment.line_number}

    def declare_languages(self, languages: Languages) -> None:
        for file_element, file_languages in self._languages_by_file.items():
            element = self.root if self.is_version_2 else file_element
            for name, declared, language in zip(self._language_attributes, file_languages, languages, strict=True):
                check_language(self.name, name, element.get(name) or declared, language)
                if not element.get(name) and (tag := standardize_language_tag(language and (declared or language))):
                    element.set(name, tag)

    def merge_existing_output(self, output_path: FilePath, result_column: str) -> None:
        if is_empty_file(output_path):
            return
        existing = XliffDocument(output_path, self.column_spec)
        if result_column != "mt":
            check_translations_kept(self, existing, _is_reviewed)
        elif not _is_later_version(existing, self):
            check_translations_kept(self, existing, lambda segment: True)
        else:
            existing.declare_languages(self.declared_languages)
            existing.declare_languages(self.languages)
            log_kept_translations(existing)
            self.name, self.root = existing.name, existing.root
            self._segments_by_unit, self._languages_by_file = existing._segments_by_unit, existing._languages_by_file

    @contextmanager
    def open_writer(self, output_path: FilePath, result_column: str) -> Iterator[SegmentWriter]:
        if self.is_version_2 and result_column == "mt" and not self.root.get("trgLang"):
            raise InputError(f"{self.name}: neither it nor the model names the target language; pass --target_lang")
        writer = XliffWriter(self._segments_by_unit)
        yield writer.write_segment
        writer.write_states_and_notes()
        with open_output(output_path) as stream:
            self.root.getroottree().write(stream, encoding="UTF-8", xml_declaration=True)
            stream.write(b"\n")


def _has_other_language(unit_element: etree.Element, languages: Languages) -> bool:
    """Return whether the `xml:lang` of a source or target in `unit_element` conflicts with its file's `languages`."""
    return any(
        languages_conflict(element.get(XML_LANG), language)
        for container in (unit_element, *unit_element.iterchildren("{*}segment"))
        for tag, language in zip(("{*}source", "{*}target"), languages, strict=True)
        for element in container.iterchildren(tag)
        if element.get(XML_LANG)
    )


def _add_metadata(
    segments: list[Segment], unit_element: etree.Element, size_profiles: etree.Element | None
) -> list[Segment]:
    """Return `segments` with the resource name and the length limit of their unit."""
    context = unit_element.get("resname") or unit_element.get("name")
    limit = read_length_limit(unit_element, size_profiles)
    if limit is None:
        return [segment._replace(metadata=SegmentMetadata(context)) for segment in segments]
    return [
        segment._replace(metadata=SegmentMetadata(context, None, max_length, limit.length_unit))
        for segment, max_length in zip(segments, distribute_length_limit(limit, segments), strict=True)
    ]


def _read_segment(elements: SegmentElements, key: tuple[str, str, str], is_unit_locked: bool) -> Segment | None:
    """Return the segment for `elements`, or None if its source and target are both blank."""
    tagged_source, tagged_target = elements.read_texts()
    source = tagged_source.text
    target = "" if tagged_target is None else tagged_target.text
    if not source.strip() and not target.strip():
        return None
    state = SegmentState.CLOSED if is_unit_locked else elements.infer_state(source, target)
    is_placeholder = not CODE.sub("", target).strip() or target.split() == source.split()
    if state is SegmentState.UNTRANSLATED and is_placeholder:
        target = ""
    return Segment(elements.source.sourceline, source, target, state=state, key=key, format_data=elements)


def _is_reviewed(segment: Segment) -> bool:
    elements = get_segment_elements(segment)
    return not elements.state_elements.is_machine_output(elements.unit.target)


def _is_later_version(existing: XliffDocument, document: XliffDocument) -> bool:
    """Return whether `existing` has the segments of `document`, and each of its translations or a reviewed one."""
    old_segments, segments = list(existing.iterate_segments()), list(document.iterate_segments())
    return len(old_segments) == len(segments) and all(
        (old.key, old.source) == (new.key, new.source)
        and (
            new.state is SegmentState.UNTRANSLATED
            or ((old.state or 0) >= (new.state or 0) and (old.target == new.target or _is_reviewed(old)))
            or (old.target == new.target and new.state is not SegmentState.CLOSED)
        )
        for old, new in zip(old_segments, segments, strict=True)
    )
