"""TBX termbases, read as a stream: versions 2 and 3, with data categories as attributes (DCA) or as tags (DCT)."""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from lxml import etree

from ..atomic_io import FilePath
from ..errors import InputError
from ..languages import Languages, find_closest_language, languages_match, normalize_language, standardize_language_tag
from ..text.terminology.termbase import TermEntry
from .document import ColumnSpec, Document, Segment
from .xml_io import SAFE_PARSER_OPTIONS, XML_LANG, get_local_name, open_xml

_SAMPLED_CONCEPT_COUNT = 1000
_CONCEPT_TAGS = ("{*}termEntry", "{*}conceptEntry")
_LANGUAGE_TAGS = ("{*}langSet", "{*}langSec")
_TERM_TAGS = ("{*}tig", "{*}ntig", "{*}termSec")
_STATUS_CATEGORY_PATTERN = re.compile(r".*status|normativeauthorization|usage")
_TRUE_VALUES = {"true", "yes", "1"}


class _Status(IntEnum):
    """A term's status. Lower values are requested first."""

    PREFERRED = 0
    UNSPECIFIED = 1
    ADMITTED = 2
    FORBIDDEN = 3


# Each pattern matches the start of a normalized value: TBX's own, and those that terminology tools export.
_VALUE_PATTERNS_BY_STATUS = {
    _Status.FORBIDDEN: re.compile(
        "deprecated|superseded|notrecommended|obsolete|forbidden|prohibited|rejected|donotuse"
    ),
    _Status.PREFERRED: re.compile("preferred|recommended"),
    _Status.ADMITTED: re.compile("admitted|allowed|permitted"),
}


class _Term(NamedTuple):
    text: str
    status: _Status
    gender: str | None


class _Concept(NamedTuple):
    """The terms of one entry in the two languages, each sorted by status."""

    line_number: int
    source_terms: list[_Term]
    target_terms: list[_Term]


def _normalize_value(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def _read_data_categories(term_group: etree.Element) -> Iterator[tuple[str, str]]:
    """Yield the normalized name and value of each data category that describes the whole term."""
    for element in term_group.iterchildren(etree.Element):
        name = get_local_name(element)
        if name.endswith("Grp"):
            yield from _read_data_categories(element)
        elif name not in ("term", "termCompList", "termCompSec"):
            yield _normalize_value(element.get("type") or name), _normalize_value(element.text or "")


def _read_term(term_group: etree.Element) -> _Term:
    element = next(term_group.iter("{*}term"), None)
    text = "" if element is None else " ".join("".join(element.itertext()).split())
    categories = list(_read_data_categories(term_group))
    status_values = [value for name, value in categories if _STATUS_CATEGORY_PATTERN.fullmatch(name)]
    status_values += [name for name, value in categories if value in _TRUE_VALUES]  # as in type="forbidden"
    statuses = (
        status for status, pattern in _VALUE_PATTERNS_BY_STATUS.items() if any(map(pattern.match, status_values))
    )
    return _Term(text, next(statuses, _Status.UNSPECIFIED), dict(categories).get("grammaticalgender"))


def _group_sections_by_language(entry: etree.Element) -> dict[str, list[etree.Element]]:
    sections = defaultdict(list)
    for section in entry.iterchildren(*_LANGUAGE_TAGS):
        sections[section.get(XML_LANG) or section.get("lang") or ""].append(section)
    return sections


@lru_cache
def _select_language_tag(available_tags: tuple[str, ...], requested_tag: str) -> str | None:
    return find_closest_language(requested_tag, available_tags, allow_other_region=False)


def _read_terms(sections_by_tag: dict[str, list[etree.Element]], language: str) -> list[_Term]:
    tag = _select_language_tag(tuple(sections_by_tag), language)
    sections = [] if tag is None else sections_by_tag[tag]
    terms = (_read_term(group) for section in sections for group in section.iterchildren(*_TERM_TAGS))
    return sorted((term for term in terms if term.text), key=lambda term: term.status)


class TbxDocument(Document):
    """A TBX file. As a corpus, it pairs each source term with the best target term, and omits forbidden terms."""

    format_name = "a TBX termbase"
    document_type = "memory"

    def __init__(self, path: FilePath, column_spec: ColumnSpec, languages: Languages = (None, None)) -> None:
        super().__init__(path, column_spec, languages)
        if self.is_rereadable:
            self.declared_languages = self._read_declared_languages()

    def _iterate_entry_elements(self) -> Iterator[etree.Element]:
        with open_xml(self.path) as stream:
            for _, entry in etree.iterparse(stream, tag=_CONCEPT_TAGS, **SAFE_PARSER_OPTIONS):
                yield entry
                # Free the parsed entries, so that memory use stays constant.
                entry.clear()
                while entry.getprevious() is not None:
                    del entry.getparent()[0]

    def _read_declared_languages(self) -> Languages:
        """Return the source language, which defaults to the root element's, and the only other language, if any."""
        tag_by_language: dict[str | None, str | None] = {}
        root_language = None
        for entry in islice(self._iterate_entry_elements(), _SAMPLED_CONCEPT_COUNT):
            root_language = entry.getroottree().getroot().get(XML_LANG)
            for tag in _group_sections_by_language(entry):
                if language := normalize_language(tag):
                    is_new = language not in tag_by_language
                    standard_tag = standardize_language_tag(tag)
                    # A language that occurs with several regions is declared without one.
                    tag_by_language[language] = (
                        standard_tag if is_new or tag_by_language[language] == standard_tag else language
                    )
        source_lang, target_lang = self.languages
        target_tag = tag_by_language.pop(normalize_language(target_lang), None)
        tags = sorted(tag_by_language.values(), key=lambda tag: not languages_match(tag, root_language))
        source_tag = tag_by_language.get(normalize_language(source_lang)) if source_lang else next(iter(tags), None)
        other_tags = [tag for tag in tags if tag != source_tag]
        if target_lang is None and len(other_tags) == 1:
            [target_tag] = other_tags
        return source_tag, target_tag

    def _iterate_concepts(self) -> Iterator[_Concept]:
        source_lang = self.languages[0] or self.declared_languages[0]
        target_lang = self.languages[1] or self.declared_languages[1]
        available_tags: set[str] = set()
        has_complete_concept = False
        for entry in self._iterate_entry_elements():
            sections = _group_sections_by_language(entry)
            available_tags.update(sections)
            if source_lang and target_lang:
                concept = _Concept(
                    entry.sourceline, _read_terms(sections, source_lang), _read_terms(sections, target_lang)
                )
                if any(concept.source_terms or term.status is _Status.FORBIDDEN for term in concept.target_terms):
                    has_complete_concept = True
                    yield concept
        if has_complete_concept:
            return
        if not available_tags:
            raise InputError(
                f"{self.name}: has no termEntry or conceptEntry with a language, so it is not a TBX termbase"
            )
        if not source_lang or not target_lang:
            raise InputError(
                f"{self.name}: has the languages {sorted(available_tags)}; pass --source_lang and --target_lang"
            )
        raise InputError(
            f"{self.name}: no entry has both {source_lang} and {target_lang}; it has {sorted(available_tags)}"
        )

    def iterate_segments(self) -> Iterator[Segment]:
        for line_number, source_terms, target_terms in self._iterate_concepts():
            for source_term in source_terms:
                if _Status.FORBIDDEN not in (source_term.status, target_terms[0].status):
                    yield Segment(line_number, source_term.text, target_terms[0].text)

    def read_term_entries(self) -> list[TermEntry]:
        """Return every pair of a source term and a target term of one concept, the best target first.

        A forbidden source term still needs a correct translation, but its entries follow those of any concept that
        allows it.
        """
        entries: list[TermEntry] = []
        fallback_entries: list[TermEntry] = []
        for _, source_terms, target_terms in self._iterate_concepts():
            for source_text, source_status, _ in source_terms or [_Term("", _Status.UNSPECIFIED, None)]:
                (fallback_entries if source_status is _Status.FORBIDDEN else entries).extend(
                    TermEntry(source_text, term.text, term.status is _Status.FORBIDDEN, term.gender)
                    for term in target_terms
                )
        return entries + fallback_entries
