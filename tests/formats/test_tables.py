import json
import zipfile

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font

from hf_evalmt import InputError
from tests.support.format_stubs import post_edit_file, read_corpus_rows, translate_file


def save_workbook(path, **rows_by_title):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in rows_by_title.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return workbook


def read_sheet_values(path, title):
    return [list(row) for row in openpyxl.load_workbook(path)[title].values]


@pytest.mark.parametrize(
    "name, content, expected",
    [
        (
            "keys.csv",
            'key,source,note\n"k1",a,"x\ny"\n,,\n\nk2,"b, c"',
            'key,source,note,mt,mt_warnings\n"k1",a,"x\ny",A,\n,,,,\n\nk2,"b, c",,"B, C",',
        ),
        (
            "excel.csv",
            '\ufeffMy strings;\r\n;\r\nKey;Source\r\n007;"a ""b"""\r\n',
            '\ufeffMy strings;;;\r\n;;;\r\nKey;Source;mt;mt_warnings\r\n007;"a ""b""";"A ""B""";\r\n',
        ),
        ("commas.tsv", 'key,src\n1,"a, b"\n', 'key,src,mt,mt_warnings\n1,"a, b","A, B",\n'),
        (
            "pandas.tsv",
            'src\tnote\n"a\n\nb"\t"x\ny"\nc\t"open\nd\tshut"\n',
            'src\tnote\tmt\tmt_warnings\n"a\n\nb"\t"x\ny"\t"A\n\nB"\t\nc\t"open\tC\t\nd\tshut"\tD\t\n',
        ),
        ("spaced.csv", "key, src\n1, a\n", "key, src, mt, mt_warnings\n1, a, A, \n"),
        ("a.tsv", 'src\tmt\n"a" b\told\n', 'src\tmt\tmt_2\tmt_2_warnings\n"a" b\told\t"""A"" B"\t\n'),
    ],
)
def test_csv_writer_appends_result_columns(write_file, name, content, expected):
    assert translate_file(write_file(name, content), str.upper).output_text == expected


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_csv_formula_escaping_round_trips(write_file, suffix):
    texts = ["=1+1", "-v x", "@a", "+a", "'=' x", "'a'", "-"]
    outcome = translate_file(write_file(f"t.{suffix}", "\n".join(["src", *texts])), str)
    written_cells = [line.replace("\t", ",").split(",")[1] for line in outcome.output_text.splitlines()[1:]]
    assert written_cells == ["'=1+1", "'-v x", "'@a", "'+a", "''=' x", "'a'", "-"]
    assert post_edit_file(outcome.output_path, str).input_texts == texts
    assert post_edit_file(write_file("user.csv", "src,mt\na,'=' x\n"), str).input_texts == ["'=' x"]


def test_find_header_ignores_data_cell_named_source(write_file):
    with pytest.raises(InputError, match="line 1: expected the header"):
        translate_file(write_file("t.csv", "key,text\nk1,Open\nk2,Source\nk3,Save\n"), str)


def test_jsonl_writer_keeps_input_fields(write_file, tmp_path):
    record = {"id": 7, "source": "a", "pe": "right", "meta": {"x": ["\ud83d"]}, "MT": "b"}
    result = json.loads(post_edit_file(write_file("t.jsonl", json.dumps(record)), str.upper).output_text)
    result_fields = {"src": "a", "mt": "b", "pe": "B", "warnings": []}
    assert result == {"id": 7, "source": "a", "input_pe": "right", "meta": record["meta"]} | result_fields
    output_text = translate_file(write_file("t.csv", "key,src,\nk,a,x\n"), str.upper, tmp_path / "o.jsonl").output_text
    assert json.loads(output_text) == {"key": "k", "column_3": "x", "src": "a", "mt": "A", "warnings": []}


def test_xlsx_writer_adds_cells_and_preserves_other_content(tmp_path):
    path = tmp_path / "t.xlsx"
    rows = [["My strings"], [], ["Key", "Source", "Length"], [1, "a", "=LEN(B4)"], [], [2, "sum"], [3, 0.5], [4, None]]
    workbook = save_workbook(path, Notes=[["Read me"]], UI=rows, Help=[[None, "src"], [None, " b\nc "]])
    workbook["UI"]["B3"].font = Font(bold=True)
    workbook["UI"]["B7"].number_format = "0%"
    workbook["UI"]["D4"].font = workbook["UI"]["H4"].font = Font(italic=True)
    chart = BarChart()
    chart.add_data(Reference(workbook["UI"], 1, 4, 1, 7))
    workbook["UI"].add_chart(chart)
    workbook.save(path)
    outcome = translate_file(path, {"a": "A", "sum": "=1+1", "0.5": "0.5", "": "", " b\nc ": " B\nC\x0b\uffff"})
    sheet = openpyxl.load_workbook(outcome.output_path)["UI"]
    assert [row[:3] for row in read_sheet_values(outcome.output_path, "UI")] == [
        row[:3] for row in read_sheet_values(path, "UI")
    ]
    assert [cell.value for cell in sheet["D"]][:7] == [None, None, "mt", "A", None, "=1+1", 0.5]
    assert sheet["D6"].data_type == "s"
    assert sheet["D3"].font.bold
    assert sheet["D7"].number_format == "0%"
    assert read_sheet_values(outcome.output_path, "Help")[1] == [
        None,
        " b\nc ",
        " B\nC_x000B_\ufffd",
        outcome.warnings[0],
    ]
    with zipfile.ZipFile(path) as input_archive, zipfile.ZipFile(outcome.output_path) as output_archive:
        changed_parts = [
            name for name in input_archive.namelist() if input_archive.read(name) != output_archive.read(name)
        ]
    assert changed_parts == ["xl/worksheets/sheet2.xml", "xl/worksheets/sheet3.xml"]
    assert post_edit_file(outcome.output_path, str).input_texts == ["A", "=1+1", "0.5", "", " B\nC\x0b\ufffd"]


def test_xlsx_loads_as_corpus(tmp_path):
    save_workbook(
        tmp_path / "c.xlsx", Data=[[], ["Batch 7"], ["EN", "MT", "Post-edit"], ["NA", "007", 7], ["a_x000D_", "b"]]
    )
    rows = read_corpus_rows(tmp_path / "c.xlsx", "post-editing", "en", "de")
    assert rows == [(4, ("NA", "007", "7")), (5, ("a\r", "b", ""))]


def test_xlsx_reader_rejects_invalid_workbook(write_file, tmp_path):
    with pytest.raises(InputError, match="not an .xlsx workbook"):
        translate_file(write_file("t.xlsx", "src\na\n"), str)
    save_workbook(tmp_path / "t.xlsx", Empty=[], Data=[["Title"], ["key", "text"]])
    with pytest.raises(InputError, match="sheet Data, line 2: expected the header, but it has no column named src"):
        translate_file(tmp_path / "t.xlsx", str)
