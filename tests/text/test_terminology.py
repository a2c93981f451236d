import pytest

from hf_evalmt.text.sentence_alignment import split_sentence_pairs
from hf_evalmt.text.terminology.fuzzy_match import SentenceIndex
from hf_evalmt.text.terminology.hint_format import format_match_hint
from hf_evalmt.text.terminology.lexicon import Lexicon
from hf_evalmt.text.terminology.termbase import Termbase
from tests.support.corpora import LEXICON, generate_lexicon_triplets

ENTRIES = {
    "layer": "Ebene",
    "layer mask": "Maske",
    "library": "Bibliothek",
    "form": "Formular",
    "operation": "Vorgang",
    "IT": "EDV",
    "PDF": "PDF-Datei",
    "tree": "Baum",
    "check box": "Kontrollkästchen",
}
TERMBASE = Termbase(ENTRIES.items(), ("en", "de-DE"))


@pytest.mark.parametrize(
    "source, expected",
    [
        ("Layers and libraries", ["Layers", "libraries"]),
        ("Add a layer mask to the layer.", ["layer mask", "layer"]),
        ("The former operator formats a player.", []),
        ("Ask IT about it.", ["IT"]),
        ("Two PDFs", ["PDFs"]),
        ("Clear the check-boxes", ["check-boxes"]),
    ],
)
def test_find_terms_matches_only_inflections(source, expected):
    assert [term.source for term in TERMBASE.find_terms(source)] == expected


@pytest.mark.parametrize(
    "source, translation, expected_count",
    [
        ("layers", "die Ebenen", 1),
        ("trees", "Bäume", 1),
        ("layer", "der Ebenenname", 1),
        ("layer", "die Textebene", 1),
        ("layer", "die Schicht", 0),
        ("layer on layer", "Ebene auf Schicht", 1),
        ("layer", "Ebene, Ebene", 1),
        ("PDF", "die PDF Dateien", 1),
    ],
)
def test_count_term_occurrences_accepts_inflections_and_compounds(source, translation, expected_count):
    assert TERMBASE.count_term_occurrences(TERMBASE.find_terms(source), translation) == [expected_count]


@pytest.mark.parametrize(
    "languages, entry, source, with_term, without_term",
    [
        (("de", "en"), ("Anschluss", "port"), "Anschlusses", "ports", "report"),
        (("en", "zh"), ("folder", "文件夹"), "a folder", "打开文件夹。", "打开文件。"),
        (("zh", "en"), ("文件夹", "folder"), "打开文件夹", "folders", "file"),
        ((None, None), ("folder", "Verzeichnis"), "two folders", "Verzeichnisse", "Ordner"),
    ],
)
def test_termbase_supports_other_and_unspecified_languages(languages, entry, source, with_term, without_term):
    termbase = Termbase([entry], languages)
    terms = termbase.find_terms(source)
    assert termbase.count_term_occurrences(terms, with_term) == [1]
    assert termbase.count_term_occurrences(terms, without_term) == [0]


def test_termbase_accepts_any_target_and_lists_first_entry_first():
    termbase = Termbase([("Folder", "Verzeichnis"), ("folder", "Ordner")], ("en", "de"))
    [term] = termbase.find_terms("the folder")
    assert term.targets[0] == "Verzeichnis"
    assert termbase.count_term_occurrences([term], "der Ordner") == [1]


def test_find_fuzzy_matches_ranks_by_similarity_then_index():
    distractors = [f"Open the file number {number} now" for number in range(500)]
    index = SentenceIndex([*distractors, "_Save the red file now", "Save the blue file now", "Quite another matter"])
    assert list(index.find_fuzzy_matches("Save the green file now"))[:2] == [501, 500]
    assert next(index.find_fuzzy_matches("Open the file number 77 later")) == 77
    assert list(index.find_fuzzy_matches("Nothing like the rest")) == []
    assert list(index.find_fuzzy_matches("")) == []


def test_format_match_hint_lists_source_edits():
    assert format_match_hint("Save the file", "Open the file", "Datei öffnen") == "Datei öffnen | Open > Save"


def test_split_sentence_pairs_splits_only_one_to_one_alignments():
    source = "It ran. It fell."
    expected = [("It ran.", "Es lief."), ("It fell.", "Es fiel.")]
    assert split_sentence_pairs(source, "Es lief. Es fiel.", ("en", "de")) == expected
    assert split_sentence_pairs(source, "Es lief und fiel.", ("en", "de")) == [(source, "Es lief und fiel.")]


def test_lexicon_links_mutual_translations():
    sources, mts, _ = zip(*generate_lexicon_triplets(400, 0), strict=True)
    lexicon = Lexicon(sources, mts)
    word_pairs = [
        (source[slice(*link.source_span)], mt[slice(*link.target_span)])
        for source, mt, _ in generate_lexicon_triplets(30, 1)
        for link in lexicon.find_links(source, mt)
    ]
    assert len(word_pairs) > 80
    assert set(word_pairs) <= set(LEXICON.items())
