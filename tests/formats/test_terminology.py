import openpyxl
import pytest

from hf_evalmt import InputError
from hf_evalmt.formats.terminology import TermbaseFile, read_glossary, read_termbase
from hf_evalmt.text.terminology.termbase import TermEntry

ENTRIES = [TermEntry("folder", "Verzeichnis"), TermEntry("save, as", "sichern")]
TSV_BODY = "folder\tVerzeichnis\nsave, as\tsichern\n"


@pytest.mark.parametrize("languages", [("en", "de"), (None, None)])
@pytest.mark.parametrize(
    "name, content",
    [
        ("t.tsv", TSV_BODY),
        ("t.txt", f"\ufeff{TSV_BODY}\n".replace("\n", "\r\n")),
        ("t.tsv", f"src\ttgt\n{TSV_BODY}"),
        ("t.tsv", f"Term\tTranslation\n{TSV_BODY}no translation\t\n"),
        ("t.tsv", f"English\tGerman\n{TSV_BODY}"),
        ("t.tsv", f"\nen-US\tde_DE\n{TSV_BODY}"),
        ("t.csv", 'folder,Verzeichnis\n"save, as",sichern\n'),
        ("t.csv", "Our terms\nfolder;Verzeichnis\nsave, as;sichern\n"),
        ("t.tsv", "en-GB\tde-AT\tnote\nfolder\tVerzeichnis\tx\nsave, as\tsichern\t\n"),
        ("t.csv", "Englisch;Deutsch\nfolder;Verzeichnis\nsave, as;sichern\n"),
        ("t.csv", 'note,target,source\nx,Verzeichnis,folder\n,sichern,"save, as"\n'),
        ("t.jsonl", '{"src": "folder", "tgt": "Verzeichnis"}\n{"src": "save, as", "tgt": "sichern"}\n'),
    ],
)
def test_read_termbase_accepts_common_layouts(write_file, name, content, languages):
    assert read_termbase(write_file(name, content), languages) == ENTRIES


@pytest.mark.parametrize("header", ["German\tEnglish", "de-DE\ten-GB"])
def test_read_termbase_accepts_swapped_columns(write_file, header):
    assert read_termbase(write_file("t.tsv", f"{header}\nVerzeichnis\tfolder\n"), ("en", "de")) == ENTRIES[:1]


@pytest.mark.parametrize("header", [[], [("English", "Deutsch", "Note")]])
def test_read_termbase_reads_workbook(tmp_path, header):
    workbook = openpyxl.Workbook()
    for row in header + [entry[:2] for entry in ENTRIES]:
        workbook.active.append(row)
    workbook.save(tmp_path / "t.xlsx")
    assert read_termbase(tmp_path / "t.xlsx", ("en", "de")) == ENTRIES


def test_read_termbase_chooses_columns_by_language_on_each_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    sheets = {
        "fr": [("English", "French"), ("folder", "dossier")],
        "de": [("English", "French", "German"), ("folder", "dossier", "Verzeichnis")],
        "reversed": [("DEU", "ENG"), ("sichern", "save, as")],
    }
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(tmp_path / "t.xlsx")
    assert read_termbase(tmp_path / "t.xlsx", ("en", "de")) == ENTRIES


def test_read_termbase_reads_the_columns_that_options_name(write_file):
    path = write_file("t.tsv", "Ours\tTheirs\tWord\nVerzeichnis\tOrdner\tfolder\n")
    assert read_termbase(TermbaseFile(path, "Word", "Ours"), ("en", "de")) == ENTRIES[:1]


def test_read_termbase_keeps_language_name_as_first_term(write_file):
    assert read_termbase(write_file("t.tsv", "French\tFranzösisch\n"), ("en", "de")) == [
        TermEntry("French", "Französisch")
    ]


@pytest.mark.parametrize(
    "content, message",
    [
        ("folder\nfile\n", "needs 2 columns or a header"),
        ("a\tb\tc\n", "needs 2 columns or a header"),
        (f"English\tFrench\n{TSV_BODY}", "target language is fr, not de"),
        ("ENG\tFRA\nfolder\tdossier\n", "target language is fr, not de"),
        ("Term\tDefinition\nfolder\ta container\n", "line 1: .*pass --termbase_target_column"),
        ("en\tde-AT\tde-CH\nfolder\tOrdner\tMappe\n", "several possible columns.*--termbase_target_column"),
        ("src\ttgt\n", "holds no term"),
        ("", "is empty"),
    ],
)
def test_read_termbase_rejects_invalid_file(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_termbase(write_file("t.tsv", content), ("en", "de"))


@pytest.mark.parametrize("name, content", [("g.txt", " Save As \n\nPDF\t\n"), ("g.csv", "Save As,\n,\nPDF;\n")])
def test_read_glossary_strips_delimiters_and_blank_lines(write_file, name, content):
    assert read_glossary(write_file(name, content)) == ["Save As", "PDF"]


@pytest.mark.parametrize(
    "name, message", [("g.tsv", "line 1: has several columns, like a termbase"), ("g.jsonl", "is JSONL; --glossary")]
)
def test_read_glossary_rejects_termbase(write_file, name, message):
    with pytest.raises(InputError, match=message):
        read_glossary(write_file(name, TSV_BODY))
