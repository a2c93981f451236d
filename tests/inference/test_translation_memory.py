import numpy as np
import pytest

from hf_evalmt.inference.post_editing.fuzzy_match_edits import FuzzyMatch, decide_fuzzy_match_edit
from hf_evalmt.inference.post_editing.word_alignment import EmbeddingAligner
from hf_evalmt.inference.translation_memory import TranslationMemoryIndex
from hf_evalmt.text.edits import compute_word_edits
from hf_evalmt.text.masking.policy import Glossary
from hf_evalmt.text.segment_metadata import SegmentMetadata
from hf_evalmt.text.words import WORD_PATTERN

CATALOG = r"""msgid ""
msgstr "Content-Type: text/plain; charset=UTF-8\nLanguage: pl\n"
"Plural-Forms: nplurals=3; plural=(n==1 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2);\n"

msgctxt "verb"
msgid "View"
msgstr "Wyświetl"

msgctxt "noun"
msgid "View"
msgstr "Widok"

msgctxt "month"
msgid "May"
msgstr "Maj"

msgid "Close"
msgstr "Zamknij"

msgid "%d files"
msgstr "%d pliki"

msgid "%d cat"
msgid_plural "%d cats"
msgstr[0] "%d kot"
msgstr[1] "%d koty"
msgstr[2] "%d kotów"
"""


@pytest.fixture
def create_index(write_file):
    def create(*pairs):
        rows = ["src\ttgt", *map("\t".join, pairs)]
        return TranslationMemoryIndex(write_file("m.tsv", "\n".join(rows)), ("en", "de"), Glossary(["Finder"]))

    return create


@pytest.mark.parametrize(
    "source, metadata, expected",
    [
        ("View", SegmentMetadata("verb"), "Wyświetl"),
        ("View", SegmentMetadata("noun"), "Widok"),
        ("View", SegmentMetadata(), None),
        ("May", SegmentMetadata(), "Maj"),
        ("May", SegmentMetadata("permission"), None),
        ("Close", SegmentMetadata("button"), "Zamknij"),
        ("Close", SegmentMetadata(max_length=5), None),
        ("%d cats", SegmentMetadata(plural_index=1), "%d koty"),
        ("%d cats", SegmentMetadata(plural_index=2), "%d kotów"),
        ("%d cats", SegmentMetadata(), None),
        ("%d files", SegmentMetadata(plural_index=2), None),
    ],
)
def test_find_exact_match_respects_metadata(write_file, source, metadata, expected):
    index = TranslationMemoryIndex(write_file("m.po", CATALOG), ("en", "pl"))
    assert index.find_exact_match(source, source, metadata) == expected


def test_find_exact_match_uses_a_plain_entry_for_the_only_plural_form(create_index):
    index = create_index(("%d files", "%d Dateien"))
    assert index.find_exact_match("%d files", "%d files", SegmentMetadata(plural_index=1)) == "%d Dateien"


def test_find_fuzzy_match_skips_a_label_of_another_context(write_file):
    assert TranslationMemoryIndex(write_file("m.po", CATALOG), ("en", "pl")).find_fuzzy_match("May", "Może") is None


@pytest.mark.parametrize(
    "source, target",
    [("Copy %s now", "Jetzt kopieren"), ("Wait 3 days.", "Warten Sie 30 Tage."), ("Open Finder", "Sucher öffnen")],
)
def test_find_exact_match_rejects_and_logs_an_entry_that_fails_a_check(create_index, caplog, source, target):
    assert create_index((source, target)).find_exact_match(source, source) is None
    assert "m.tsv, line 2: not used as an exact match" in caplog.text


def test_find_fuzzy_match_skips_an_entry_that_fails_a_check(create_index):
    assert create_index(("Wait 3 days.", "Warten Sie 30 Tage.")).find_fuzzy_match("Wait 3 days.") is None


def test_conflicting_entries_are_hints_and_not_results(create_index):
    index = create_index(("Save", "Speichern"), ("Save", "Sparen"))
    assert index.find_exact_match("Save", "Speichern") is None
    assert index.find_fuzzy_match("Save", "Speichern") == ("Save", "Speichern")


@pytest.mark.parametrize(
    "match, output, has_aligner, expected",
    [
        (FuzzyMatch("open the folder", "öffne den Katalog"), "lösche den Katalog", True, True),
        (FuzzyMatch("open the folder", "öffne den Katalog"), "öffne den Ordner", True, False),
        (FuzzyMatch("open the folder", "öffne den Katalog"), "den Ordner", True, False),
        (FuzzyMatch("open the folder", "öffne den Katalog"), "den Ordner", False, False),
        (FuzzyMatch("open the folder", "öffne den Katalog"), "entferne den Ordner", True, None),
        (FuzzyMatch("delete the old folder", "lösche den alten Ordner"), "lösche den alten Ordner", True, False),
    ],
)
def test_decide_fuzzy_match_edit_accepts_only_where_the_sources_agree(match, output, has_aligner, expected):
    source, mt = "delete the folder", "lösche den Ordner"
    source_spans, mt_spans = ([word.span() for word in WORD_PATTERN.finditer(text)] for text in (source, mt))
    aligner = EmbeddingAligner(np.eye(3), source_spans, mt_spans, mt) if has_aligner else None
    assert decide_fuzzy_match_edit(match, source, mt, tuple(compute_word_edits(mt, output)), aligner) is expected
