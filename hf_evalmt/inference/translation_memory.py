"""A translation memory: an exact match replaces the model's output, and a fuzzy match is a hint for the post-editor."""

import logging
import threading
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from rapidfuzz.distance import Indel

from ..atomic_io import FilePath
from ..data.corpus import TRANSLATION, create_segment_reader, list_corpus_files
from ..errors import InputError
from ..formats.po.plural_forms import get_default_plural_rule, group_counts_by_form
from ..languages import Languages
from ..text.codes import CODE
from ..text.masking.policy import Glossary
from ..text.segment_metadata import SegmentMetadata
from ..text.sentence_alignment import split_sentence_pairs
from ..text.terminology.fuzzy_match import SentenceIndex
from ..text.validation.checks import find_segment_violations
from ..text.words import WORD_OR_CHARACTER_PATTERN

logger = logging.getLogger(__name__)

_MAX_LOGGED_REJECTION_COUNT = 10
_MAX_LABEL_WORD_COUNT = 3  # the translation of a source this short depends on its context
_NO_METADATA = SegmentMetadata()
_NO_GLOSSARY = Glossary()


class _Entry(NamedTuple):
    line_number: int
    target: str
    context: str | None
    plural_index: int | None


def _select_entries(entries: list[_Entry], metadata: SegmentMetadata) -> list[_Entry]:
    """Return the entries of the plural form and context of `metadata`, or else those that declare none.

    A segment that declares no plural form or no context can take any entry.
    """
    plural_index = metadata.plural_index
    form_entries = [entry for entry in entries if entry.plural_index == plural_index]
    if not form_entries:
        form_entries = [entry for entry in entries if plural_index is None or entry.plural_index is None]
    context_entries = [entry for entry in form_entries if entry.context == metadata.context]
    return context_entries or [entry for entry in form_entries if None in (entry.context, metadata.context)]


class TranslationMemoryIndex:
    """A snapshot of a corpus's (source, target) pairs, each with its context and plural form."""

    def __init__(self, corpus: FilePath | None, languages: Languages, glossary: Glossary = _NO_GLOSSARY) -> None:
        self.corpus = corpus
        self.languages = languages
        self._glossary = glossary
        self._logged_line_numbers: set[int] = set()
        # The keys of each inner dict remove duplicates.
        self._entries_by_source: dict[str, dict[tuple[str, str | None, int | None], _Entry]] = defaultdict(dict)
        for segment in create_segment_reader(str(corpus), TRANSLATION, *languages)() if corpus else ():
            source, metadata = segment.source.strip(), segment.metadata
            entry = _Entry(segment.line_number, segment.target.strip(), metadata.context, metadata.plural_index)
            if source and entry.target:
                self._entries_by_source[source][entry[1:]] = entry

    def find_exact_match(self, source: str, replaced_text: str, metadata: SegmentMetadata = _NO_METADATA) -> str | None:
        """Return the target for `source`, with the leading and trailing whitespace of `replaced_text`.

        Returns None unless exactly one target fits `metadata`, has the inline codes and the glossary terms of
        `replaced_text`, and passes the checks of any other result.
        """
        source = source.strip()
        if source not in self._entries_by_source:
            return None
        codes = sorted(CODE.findall(replaced_text))
        entries = {
            entry.target: entry
            for entry in _select_entries(list(self._entries_by_source[source].values()), metadata)
            if sorted(CODE.findall(entry.target)) == codes and self._fits_plural_form(entry, metadata)
        }
        valid_entries = []
        for entry in entries.values():
            if violation := self._find_violation(source, entry.target, replaced_text, metadata):
                self._log_rejection(entry, violation)
                continue
            valid_entries.append(entry)
            if len(valid_entries) > 1:
                self._log_rejection(entry, f"conflicts with that of line {valid_entries[0].line_number}")
                return None
        if not valid_entries:
            return None
        stripped_text = replaced_text.strip()
        target = valid_entries[0].target
        return replaced_text.replace(stripped_text, target, 1) if stripped_text else target

    def _fits_plural_form(self, entry: _Entry, metadata: SegmentMetadata) -> bool:
        """Return False for an entry without a plural form if the segment is one of several forms with its source."""
        if not metadata.plural_index or entry.plural_index is not None:
            return True
        forms = group_counts_by_form(get_default_plural_rule(self.languages[1] or ""))
        return forms is not None and len(forms) <= 2

    def _find_violation(self, source: str, target: str, replaced_text: str, metadata: SegmentMetadata) -> str | None:
        if metadata.exceeds_max_length(target):
            return f"exceeds the length limit of {metadata.max_length}"
        missing_terms = set(self._glossary.find_terms(replaced_text)) - set(self._glossary.find_terms(target))
        if missing_terms:
            return f"lacks the glossary term {min(missing_terms)}"
        return next(iter(find_segment_violations(source, target, self.languages)), None)

    def _log_rejection(self, entry: _Entry, reason: str) -> None:
        logged_line_numbers = self._logged_line_numbers
        if entry.line_number not in logged_line_numbers and len(logged_line_numbers) < _MAX_LOGGED_REJECTION_COUNT:
            logged_line_numbers.add(entry.line_number)
            logger.warning(f"{self.corpus}, line {entry.line_number}: not used as an exact match: its target {reason}")

    @cached_property
    def _targets_by_sentence(self) -> dict[str, list[str]]:
        targets_by_sentence = defaultdict(list)
        for source, entries in self._entries_by_source.items():
            for target in dict.fromkeys(entry.target for entry in entries.values()):
                for source_sentence, target_sentence in split_sentence_pairs(source, target, self.languages):
                    targets_by_sentence[source_sentence].append(target_sentence)
        return targets_by_sentence

    @cached_property
    def _sentence_index(self) -> SentenceIndex:
        return SentenceIndex(self._targets_by_sentence)

    def _is_context_dependent(self, source: str) -> bool:
        entries = self._entries_by_source.get(source, {}).values()
        is_label = len(WORD_OR_CHARACTER_PATTERN.findall(source)) <= _MAX_LABEL_WORD_COUNT
        return is_label and any(entry.context is not None for entry in entries)

    def find_fuzzy_match(self, sentence: str, mt: str = "") -> tuple[str, str] | None:
        """Return the (source, target) sentence pair most similar to `sentence` that passes the checks, or None.

        Of conflicting targets, it has the one most similar to `mt`.
        """
        if not self._entries_by_source:
            return None
        for index in self._sentence_index.find_fuzzy_matches(sentence):
            source = self._sentence_index.sentences[index]
            if self._is_context_dependent(source):
                continue
            targets = reversed(self._targets_by_sentence[source])  # the last entry wins a tie
            for target in sorted(targets, key=lambda target: -Indel.normalized_similarity(mt, target)):
                if not find_segment_violations(source, target, self.languages):
                    return source, target
        return None


class TranslationMemory:
    """A corpus that is reloaded whenever its files change. It is empty if `corpus` is None."""

    def __init__(self, corpus: FilePath | None, languages: Languages, glossary: Glossary = _NO_GLOSSARY) -> None:
        self.corpus = corpus
        self.languages = languages
        self._glossary = glossary
        self._lock = threading.Lock()
        self._paths = [path for path in list_corpus_files(str(corpus)) if path.is_file()] if corpus else []
        self._file_signatures = self._get_file_signatures()
        self._index = TranslationMemoryIndex(corpus, languages, glossary)

    def _get_file_signatures(self) -> list[tuple[int, int]]:
        """Return the modification time and size of each file that exists."""
        statuses = [path.stat() for path in self._paths if path.exists()]
        return [(status.st_mtime_ns, status.st_size) for status in statuses]

    def get_index(self) -> TranslationMemoryIndex:
        """Return the current index. A partially written file must not abort a job, so it leaves the previous one."""
        with self._lock:
            file_signatures = self._get_file_signatures()
            if file_signatures != self._file_signatures:
                self._file_signatures = file_signatures
                try:
                    self._index = TranslationMemoryIndex(self.corpus, self.languages, self._glossary)
                except (InputError, OSError):
                    logger.warning(f"{self.corpus}: has changed and cannot be reloaded; using its previous entries")
            return self._index
