import json

import openpyxl
import pytest
from openpyxl.styles import Font

from hf_evalmt import InputError
from hf_evalmt.data.corpus import create_row_reader, read_corpus_languages
from hf_evalmt.formats.document import SegmentResult
from hf_evalmt.formats.registry import OutputTarget, open_document
from hf_evalmt.formats.segment_matching import match_segments
from hf_evalmt.formats.tables.columns import HYPOTHESIS_COLUMNS, MT_COLUMNS, REFERENCE_COLUMNS, SOURCE_COLUMNS
from hf_evalmt.formats.tables.language_columns import parse_column_name
from tests.support.format_stubs import post_edit_file, read_corpus_cells, translate_file

PAIR_SPEC = {"source": SOURCE_COLUMNS, "target": MT_COLUMNS}


def write_table(write_file, header):
    """Write a table whose one row has each column's index."""
    return write_file("t.csv", f"{header}\n{','.join(map(str, range(header.count(',') + 1)))}\n")


def save_workbook(path, *rows, configure=None):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    if configure:
        configure(workbook.active)
    workbook.save(path)
    return path


def read_sheet_values(path):
    return [list(row) for row in openpyxl.load_workbook(path).active.values]


def write_post_edits(path, output_name, text, expected_ter=None, needs_review=None, warnings=()):
    """Write the same result for every row of `path`, and return the output's path."""
    document = open_document(path, PAIR_SPEC)
    output_path = path.with_name(output_name)
    with OutputTarget(document, output_path, "pe").open_writer() as write_segment:
        for segment in document.iterate_segments():
            record = {"src": segment.source, "mt": segment.target, "pe": text, "edits": [], "warnings": list(warnings)}
            write_segment(segment, SegmentResult(text, list(warnings), record.copy, expected_ter, needs_review))
    return output_path


def match_references(hypothesis_path, reference_path):
    document = open_document(hypothesis_path, {"target": HYPOTHESIS_COLUMNS})
    reference_document = open_document(reference_path, {"target": REFERENCE_COLUMNS})
    return [match.target for match in match_segments(document, list(document.iterate_segments()), reference_document)]


@pytest.mark.parametrize(
    "name, expected",
    [
        ("English", ("en", "UNQUALIFIED")),
        ("de_AT", ("de-AT", "UNQUALIFIED")),
        ("DEU", ("de", "UNQUALIFIED")),
        ("Deutsch", ("de", "UNQUALIFIED")),
        ("text_fr", ("fr", "UNQUALIFIED")),
        ("Chinese (Traditional)", ("zh-Hant", "UNQUALIFIED")),
        ("Portuguese (Brazil)", ("pt-BR", "UNQUALIFIED")),
        ("German (de-CH)", ("de-CH", "UNQUALIFIED")),
        ("German (DeepL)", ("de", "MACHINE")),
        ("Japanese\uff08DeepL\uff09", ("ja", "MACHINE")),
        ("de_mt", ("de", "MACHINE")),
        ("German - post-edited", ("de", "HUMAN")),
        ("Source (en-US)", ("en-US", "SOURCE")),
        ("German (Acme)", ("de", "UNKNOWN")),
    ],
)
def test_parse_column_name_finds_language_and_role(name, expected):
    language, role = parse_column_name(name)
    assert (language, role.name) == expected


@pytest.mark.parametrize("name", ["id", "No.", "mt", "mt_2", "src", "Key", "OS", "German notes", "German owner", ""])
def test_parse_column_name_ignores_other_columns(name):
    assert parse_column_name(name) is None


@pytest.mark.parametrize(
    "header, expected",
    [
        ("en,mt", "1"),
        ("Key, English, German (DeepL)", "2"),
        ("id,French,German,English", "2"),
        ("English,German,German (Google)", "2"),
        ("English,German (reviewed),German notes,German", "3"),
        ("src,mt,mt_2,mt_2_warnings", "2"),
        ("src,mt,mt_warnings,mt_2,mt_2_warnings,pe,pe_warnings", "3"),
        ("src,mt,mt_2", "1"),
    ],
)
def test_post_edit_selects_mt_column(write_file, header, expected):
    assert post_edit_file(write_table(write_file, header), str).input_texts == [expected]


@pytest.mark.parametrize(
    "header, message",
    [
        ("English,German (DeepL),German (Google)", "several possible columns, .*; pass --mt_column"),
        ("English,French (DeepL)", "target language is fr, not de"),
        ("fr,mt", "source language is fr, not en"),
        ("Key,Text,Vorschlag", "pass --source_column"),
    ],
)
def test_post_edit_rejects_unsuitable_header(write_file, header, message):
    with pytest.raises(InputError, match=message):
        post_edit_file(write_table(write_file, header), str)


def test_find_header_skips_title_that_names_language(write_file):
    assert translate_file(write_file("t.csv", "English\nKey;English\nk;a, b\n"), str).input_texts == ["a, b"]


def test_find_header_ignores_data_cell_that_names_language(write_file):
    with pytest.raises(InputError, match="line 1: expected the header"):
        translate_file(write_file("t.csv", "key,label\n\nlocale,English\n"), str)


@pytest.mark.parametrize(
    "header, task, expected_cells, expected_languages",
    [
        ("Key,English,German", "translation", ("1", "2"), ("en", "de")),
        ("Target (fr),Source (de)", "translation", ("1", "0"), ("de", "fr")),
        ("English,German,German (DeepL)", "post-editing", ("0", "2", "1"), ("en", "de")),
        ("src,mt,pe,mt_2,mt_2_warnings", "post-editing", ("0", "1", "2"), (None, None)),
    ],
)
def test_corpus_columns_declare_languages(write_file, header, task, expected_cells, expected_languages):
    path = write_table(write_file, header)
    assert read_corpus_cells(path, task) == [expected_cells]
    assert read_corpus_languages(path, task) == expected_languages


@pytest.mark.parametrize(
    "header, task", [("English,German,French", "translation"), ("English,German,German (Anna)", "post-editing")]
)
def test_corpus_rejects_ambiguous_columns(write_file, header, task):
    with pytest.raises(InputError, match="several possible columns"):
        read_corpus_cells(write_table(write_file, header), task)


def test_corpus_needs_direction_for_nested_translations(write_file):
    path = write_file("t.jsonl", '{"translation": {"de": "Ja", "en": "Yes"}}')
    assert read_corpus_languages(path, source_lang="en") == ("en", "de")
    with pytest.raises(InputError, match="pass --source_lang and --target_lang"):
        read_corpus_languages(path)


def test_column_options_override_default_names(write_file):
    path = write_table(write_file, "src,mt,pe,Vorlage,Maschine,French")
    options = {"source_column": "vorlage", "mt_column": "Maschine", "target_column": "French"}
    assert list(create_row_reader(str(path), "post-editing", **options)()) == [(2, ("3", "4", "5"))]
    assert read_corpus_languages(path, "post-editing", **options) == (None, "fr")


def test_column_option_never_falls_back_to_another_column(write_file):
    with pytest.raises(InputError, match="no column named Text among"):
        create_row_reader(str(write_table(write_file, "English,German")), "translation", source_column="Text")


@pytest.mark.parametrize("header", ["src,mt,pe,pe_warnings", "Key,English,German", "src,tgt"])
def test_match_segments_rejects_column_as_its_own_reference(write_file, header):
    path = write_table(write_file, header)
    with pytest.raises(InputError, match="would be compared with itself"):
        match_references(path, path)


def test_match_segments_finds_reference_by_language(write_file):
    path = write_table(write_file, "English,German,German (DeepL)")
    assert match_references(path, path) == ["1"]


def test_match_segments_pairs_rows_by_key(write_file):
    hypothesis_path = write_file("h.jsonl", '{"id": 1, "hyp": "a"}\n{"id": 2, "hyp": "b"}\n{"id": 1, "hyp": "c"}')
    assert match_references(hypothesis_path, write_file("r.csv", "Key,ref\n2,B\n1,A\n1,C\n")) == ["A", "B", "C"]
    with pytest.raises(InputError, match=r"r.csv: lacks the key '2' of .*h.jsonl, line 2"):
        match_references(hypothesis_path, write_file("r.csv", "Key,ref\n3,B\n1,A\n1,C\n"))


def test_csv_writer_replaces_its_columns_on_second_run(write_file):
    first_path = write_post_edits(write_file("t.csv", 'src,mt\n"a",b\n'), "1.csv", "x, y", 40.5, True, ["lacks %d"])
    assert first_path.read_text() == (
        'src,mt,pe,pe_warnings,expected_ter,needs_review\n"a",b,"x, y",lacks %d,40.5,true\n'
    )
    header, row = first_path.read_text().splitlines()
    second_path = write_post_edits(write_file("t.csv", f'{header},note\n{row},"a ""b"""\n'), "2.csv", "z", 0.0, False)
    assert second_path.read_text() == f'{header},note\n"a",b,z,,0.0,false,"a ""b"""\n'


def test_csv_writer_keeps_foreign_columns_with_its_names(write_file):
    path = write_file("t.csv", "src,mt,pe,needs_review\na,b,c,ask Kim\n")
    output_path = write_post_edits(write_post_edits(path, "1.csv", "x", 1.0, True), "2.csv", "y", 2.0, False)
    assert output_path.read_text() == (
        "src,mt,pe,needs_review,pe_2,pe_2_warnings,expected_ter,pe_2_needs_review\na,b,c,ask Kim,y,,2.0,false\n"
    )


def test_tsv_writer_quotes_carriage_returns(write_file):
    outcome = translate_file(write_file("t.tsv", "key\tsource\nk\ta\r=b\n"), str.upper)
    assert outcome.output_text == 'key\tsource\tmt\tmt_warnings\nk\t"a\r=b"\t"A\r=B"\t\n'
    assert post_edit_file(outcome.output_path, str).input_texts == ["A\r=B"]


@pytest.mark.parametrize("first_name", ["1.jsonl", "1.csv"])
def test_record_writer_replaces_its_fields_on_second_run(write_file, first_name):
    first_path = write_post_edits(write_file("t.csv", "src,mt,note\na,b,n\n"), first_name, "x", 9.0, True, ["old"])
    record = json.loads(write_post_edits(first_path, "2.jsonl", "y", 1.0, False).read_text())
    result_fields = {"pe": "y", "edits": [], "warnings": [], "expected_ter": 1.0, "needs_review": False}
    assert record == {"note": "n", "src": "a", "mt": "b"} | result_fields


def test_xlsx_writer_replaces_its_columns_on_second_run(tmp_path):
    path = save_workbook(tmp_path / "t.xlsx", ["src", "mt"], ["a", "b"])
    first_path = write_post_edits(path, "1.xlsx", "x", 40.5, warnings=["old"])
    assert read_sheet_values(write_post_edits(first_path, "2.xlsx", "y", 2.5, False)) == [
        ["src", "mt", "pe", "pe_warnings", "expected_ter", "needs_review"],
        ["a", "b", "y", None, 2.5, False],
    ]


def test_xlsx_results_avoid_merged_cells(tmp_path):
    def merge_cells(sheet):
        sheet.merge_cells("B2:B3")
        sheet.merge_cells("B4:D4")

    path = save_workbook(tmp_path / "t.xlsx", ["key", "src"], [1, "a"], [2], [3, "b"], configure=merge_cells)
    rows = read_sheet_values(translate_file(path, str.upper).output_path)
    assert [row[4] for row in rows] == ["mt", "A", "A", "B"]


def test_xlsx_results_are_not_in_hidden_columns(tmp_path):
    path = save_workbook(
        tmp_path / "t.xlsx",
        ["src"],
        ["a"],
        configure=lambda sheet: sheet.column_dimensions.group("B", "Z", hidden=True),
    )
    dimensions = openpyxl.load_workbook(translate_file(path, str).output_path).active.column_dimensions
    assert [(column.min, column.max, column.hidden) for column in dimensions.values()] == [(2, 3, False), (4, 26, True)]


def test_xlsx_reader_stores_no_styled_empty_cells(tmp_path):
    def style_last_column(sheet):
        sheet["XFD2"].font = Font(bold=True)

    document = open_document(
        save_workbook(tmp_path / "t.xlsx", ["src", "mt"], ["a", "b"], configure=style_last_column), PAIR_SPEC
    )
    assert document.sheets[0].rows == {1: {0: "src", 1: "mt"}, 2: {0: "a", 1: "b"}}


def test_xlsx_sheets_are_selected_by_language(tmp_path):
    def add_sheet(sheet):
        other_sheet = sheet.parent.create_sheet()
        other_sheet.append(["English", "German"])
        other_sheet.append(["yes", "ja"])

    path = save_workbook(tmp_path / "t.xlsx", ["English", "French"], ["yes", "oui"], configure=add_sheet)
    assert read_corpus_cells(path, "translation", "en", "de") == [("yes", "ja")]
    with pytest.raises(InputError, match="its sheets have different languages"):
        read_corpus_cells(path, "translation")
