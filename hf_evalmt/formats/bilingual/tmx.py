"""TMX translation memories, read as a stream."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from lxml import etree

from ...atomic_io import FilePath
from ...errors import InputError
from ...languages import (
    Languages,
    find_closest_language,
    languages_conflict,
    languages_match,
    normalize_language,
    standardize_language_tag,
)
from ..document import ColumnSpec, Document, Segment
from ..xml_io import SAFE_PARSER_OPTIONS, XML_LANG, open_xml
from .inline_elements import InlineReader

_SAMPLED_UNIT_COUNT = 1000


@lru_cache
def _select_language_tag(available_tags: tuple[str, ...], requested_tag: str) -> str | None:
    """Return the best tag with the same language and script: `en` matches `en-US`, but `en-GB` does not."""
    return find_closest_language(requested_tag, available_tags, allow_other_region=False)


def _find_variants(unit: etree.Element) -> dict[str, etree.Element | None]:
    """Return the `seg` elements of `unit` by language tag."""
    return {
        variant.get(XML_LANG) or variant.get("lang") or "": variant.find("{*}seg")
        for variant in unit.iterchildren("{*}tuv")
    }


def _read_declared_languages(path: FilePath) -> Languages:
    """Return the header's `srclang`, and the language of the first units' other variants if there is only one."""
    source_language = None
    tags: set[str] = set()
    with open_xml(path) as stream:
        events = etree.iterparse(stream, tag=("{*}header", "{*}tu"), **SAFE_PARSER_OPTIONS)
        for _, element in islice(events, _SAMPLED_UNIT_COUNT):
            source_language = source_language or standardize_language_tag(element.get("srclang"))
            tags.update(filter(None, map(standardize_language_tag, _find_variants(element))))
    other_tags = {tag for tag in tags if languages_conflict(tag, source_language)}
    candidates = other_tags if len(other_tags) == 1 else set(map(normalize_language, other_tags))
    return source_language, candidates.pop() if len(candidates) == 1 else None


def _read_unit_texts(variants: dict[str, etree.Element | None], languages: tuple[str, str]) -> list[str]:
    """Return the text in each of `languages`, from a unit's `seg` elements by language tag."""
    reader = InlineReader()
    texts = []
    for language in languages:
        tag = _select_language_tag(tuple(variants), language)
        element = None if tag is None else variants[tag]
        texts.append("" if element is None else reader.read_element(element).text)
    return texts


class TmxDocument(Document):
    """A TMX file. A unit that lacks one of the two languages has an empty source or target."""

    format_name = "a TMX memory"
    document_type = "memory"

    def __init__(self, path: FilePath, column_spec: ColumnSpec, languages: Languages = (None, None)) -> None:
        super().__init__(path, column_spec, languages)
        if not self.is_rereadable:
            return
        source_lang, target_lang = _read_declared_languages(path)
        # A memory can be read in either direction.
        if languages_match(languages[0], target_lang) or languages_match(languages[1], source_lang):
            source_lang, target_lang = target_lang, source_lang
        self.declared_languages = (
            None if languages_conflict(source_lang, languages[0]) else source_lang,
            None if languages_conflict(target_lang, languages[1]) else target_lang,
        )

    def iterate_segments(self) -> Iterator[Segment]:
        source_lang = self.languages[0] or self.declared_languages[0]
        target_lang = self.languages[1] or self.declared_languages[1]
        if not source_lang or not target_lang:
            raise InputError(f"{self.name}: a TMX file needs source_lang and target_lang")
        available_tags: set[str] = set()
        has_complete_unit = False
        with open_xml(self.path) as stream:
            for _, unit in etree.iterparse(stream, tag="{*}tu", **SAFE_PARSER_OPTIONS):
                variants = _find_variants(unit)
                available_tags.update(variants)
                source, target = _read_unit_texts(variants, (source_lang, target_lang))
                if source and target:
                    has_complete_unit = True
                yield Segment(unit.sourceline, source, target)
                # Free the parsed units, so that memory use stays constant.
                unit.clear()
                while unit.getprevious() is not None:
                    del unit.getparent()[0]
        if not has_complete_unit:
            raise InputError(
                f"{self.name}: no unit has both {source_lang} and {target_lang}; it has {sorted(available_tags)}"
            )
