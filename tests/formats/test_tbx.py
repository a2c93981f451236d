import pytest

from hf_evalmt import InputError
from hf_evalmt.data.corpus import create_row_reader, read_corpus_languages
from hf_evalmt.formats.terminology import read_termbase
from hf_evalmt.text.terminology.termbase import TermEntry

TERMS_BY_LANGUAGE = {
    "fr": {"dossier": "preferredTerm-admn-sts"},
    "de-DE": {"Mappe": "deprecatedTerm-admn-sts", "Ordner": "admittedTerm-admn-sts", "Verzeichnis": "preferred"},
    "en": {"drawer": "supersededTerm-admn-sts", "folder": ""},
}
VERSION_2 = (
    '<!DOCTYPE martif SYSTEM "TBXBasiccoreStructV02.dtd"><martif type="TBX-Basic" xml:lang="en"><text><body>\n'
    "<termEntry>{}</termEntry></body></text></martif>"
)
VERSION_3 = (
    '<tbx xmlns="urn:iso:std:iso:30042:ed-2" xmlns:min="http://www.tbxinfo.net/ns/min" xml:lang="en"><text><body>\n'
    "<conceptEntry>{}</conceptEntry></body></text></tbx>"
)
STATUS_NOTE = '<termNote type="administrativeStatus">{1}</termNote>'
STYLES = {
    "tig": (VERSION_2, "langSet", f"<tig><!-- note --><term>{{0}}</term>{STATUS_NOTE}</tig>"),
    "ntig": (
        VERSION_2,
        "langSet",
        f"<ntig><termGrp><term> <hi>{{0}}</hi>\n</term><termNoteGrp>{STATUS_NOTE}</termNoteGrp></termGrp></ntig>",
    ),
    "dca": (VERSION_3, "langSec", f"<termSec><term>{{0}}</term>{STATUS_NOTE}</termSec>"),
    "dct": (
        VERSION_3,
        "langSec",
        "<termSec><term>{0}</term><min:administrativeStatus>{1}</min:administrativeStatus></termSec>",
    ),
}


def build_tbx(style="tig", terms_by_language=TERMS_BY_LANGUAGE):
    document, section_tag, term_template = STYLES[style]
    sections = [
        f'<{section_tag} xml:lang="{language}">{"".join(term_template.format(*item) for item in terms.items())}'
        f"</{section_tag}>"
        for language, terms in terms_by_language.items()
    ]
    return document.format("".join(sections))


@pytest.mark.parametrize("style", STYLES)
def test_tbx_termbase_orders_terms_by_status(write_file, style):
    targets = [("Verzeichnis", False), ("Ordner", False), ("Mappe", True)]
    expected = [TermEntry(source, *target) for source in ("folder", "drawer") for target in targets]
    assert read_termbase(write_file("t.tbx", build_tbx(style)), ("en", "de")) == expected


def test_tbx_termbase_reads_gender_and_boolean_notes(write_file):
    notes = '<termNote type="forbidden">true</termNote><termNote type="grammaticalGender">feminine</termNote>'
    content = build_tbx(terms_by_language={"de": {"Mappe": ""}}).replace("</tig>", f"{notes}</tig>")
    assert read_termbase(write_file("t.tbx", content), ("en", "de")) == [TermEntry("", "Mappe", True, "feminine")]


def test_tbx_corpus_omits_forbidden_and_admitted_targets(write_file):
    read_rows = create_row_reader(str(write_file("t.tbx", build_tbx())), "translation", "en", "de")
    assert list(read_rows()) == [(2, ("folder", "Verzeichnis"))]


def test_tbx_corpus_declares_the_root_language_as_source(write_file):
    path = write_file("t.tbx", build_tbx("dct", {"de": {"Ordner": ""}, "en": {"folder": ""}}))
    assert read_corpus_languages(path) == ("en", "de")


@pytest.mark.parametrize(
    "content, languages, message",
    [
        (build_tbx(), ("en", "ja"), r"no entry has both en and ja; it has \['de-DE', 'en', 'fr'\]"),
        (build_tbx(), (None, None), "pass --source_lang and --target_lang"),
        (build_tbx()[:-30], ("en", "de"), "line 2: broken XML"),
        ("<tmx/>", ("en", "de"), "not a TBX termbase"),
    ],
    ids=["missing language", "ambiguous languages", "truncated", "other format"],
)
def test_tbx_termbase_rejects_invalid_file(write_file, content, languages, message):
    with pytest.raises(InputError, match=message):
        read_termbase(write_file("t.tbx", content), languages)
