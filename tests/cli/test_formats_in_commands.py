import csv
import json

import pytest

from hf_evalmt.text.codes import CODE

TABLE = "key,src,mt,pe\nk1,one two three,eins zwo drei,eins zwei drei\n,,,\nk2,four five,vier fünf,vier fünf\n"
XLIFF_UNIT = '<trans-unit id="{0}"><source>{0} <x id="1"/></source><target>{1} <x id="1"/></target></trans-unit>'
LONG_SOURCE = " ".join(["two"] * 1100)


def build_xliff(**target_by_source):
    units = "".join(XLIFF_UNIT.format(source, target) for source, target in target_by_source.items())
    return f'<xliff version="1.2"><file>{units}</file></xliff>'


@pytest.mark.parametrize("name", ["strings.xml", "a.YAML", "a.srt", "a.docx", "a.xls", "a.yaml.gz"])
def test_commands_reject_an_unsupported_file_extension(run_failing_cli, write_file, tmp_path, name):
    unsupported_file = write_file(name, "one\n")
    text_file = write_file("text", "one\n")
    for argv in (
        ["translate", "./no-model", "--input", unsupported_file],
        ["translate", "./no-model", "--input", text_file, "--output", tmp_path / f"out-{name}"],
        ["post-edit", "./no-model", "--src", text_file, "--mt", unsupported_file],
        ["score", "./no-model", "--input", unsupported_file],
        ["evaluate", "--hyp", text_file, "--ref", unsupported_file],
        ["synthesize", "--data", unsupported_file, "--model", "./no-model"],
    ):
        assert "format is not handled" in run_failing_cli(*argv)


@pytest.mark.parametrize(
    "command_line, message",
    [
        ("translate m --input t.txt --output o.xlsx", "gives plain text or JSONL"),
        ("translate m --input t.csv --output o.xlsx", "gives CSV or plain text or JSONL"),
        ("translate m --input t.csv --output o.csv.gz", "gives CSV or plain text or JSONL"),
        ("translate m --input j.xlf --output o.po", "gives XLIFF or JSONL"),
        ("score m --input j.xlf --output o.xlf", "gives JSONL"),
        ("synthesize --data t.csv --like t.csv --output o.tsv", "gives JSONL"),
        ("translate m --input m.tmx", "only read as a corpus"),
        ("post-edit m --src t.txt --mt t.csv", "is CSV, not plain text"),
        ("post-edit m --input t.txt", "plain text has one column"),
        ("translate m --glossary -", "only one input can be standard input"),
        ("translate m --input t.txt --glossary terms.tsv", "line 1: has several columns, like a termbase; --glossary"),
        ("post-edit m --input t.csv --glossary t.csv", "like a termbase"),
    ],
)
def test_commands_reject_mismatched_formats(run_failing_cli, write_file, tmp_path, monkeypatch, command_line, message):
    files = {
        "t.txt": "a",
        "t.csv": TABLE,
        "j.xlf": build_xliff(a="b"),
        "m.tmx": "<tmx><header/><body/></tmx>",
        "terms.tsv": "a\tb",
    }
    for name, content in files.items():
        write_file(name, content)
    monkeypatch.chdir(tmp_path)
    assert message in run_failing_cli(*command_line.split())


def test_translate_rejects_another_target_language(run_failing_cli, translator):
    message = run_failing_cli("translate", translator, "--target_lang", "fr", stdin=b"one two\n")
    assert "its target_lang is de, not fr" in message


def test_translate_preserves_glossary_terms(run_cli, write_file, translator):
    glossary = write_file("terms.csv", "two,\n")
    assert "two" in run_cli("translate", translator, "--glossary", glossary, stdin=b"one two\n").out


@pytest.mark.parametrize("output_name", ["out.csv", "out.jsonl"])
def test_evaluate_scores_the_column_that_post_edit_wrote(run_cli, write_file, post_editor, tmp_path, output_name):
    output = tmp_path / output_name
    assert run_cli("post-edit", post_editor, "--input", write_file("table.csv", TABLE), "--output", output).code == 0
    scores = json.loads(run_cli("evaluate", "--hyp", output, "--ref", output, "--baseline", output, "--json").out)
    assert scores["ter"] == 0
    assert scores["baseline"]["ter"] == 20
    reference = write_file("ref", "eins zwo drei\nvier fünf\n")
    assert json.loads(run_cli("evaluate", "--hyp", output, "--ref", reference, "--json").out)["ter"] == 20


def test_evaluate_scores_the_translation_and_not_an_existing_post_edit(run_cli, write_file, translator, tmp_path):
    table = write_file("table.jsonl", '{"src": "one two", "pe": "eins drei"}')
    output = tmp_path / "out.jsonl"
    assert run_cli("translate", translator, "--input", table, "--output", output).code == 0
    assert json.loads(run_cli("evaluate", "--hyp", output, "--ref", output, "--json").out)["ter"] == 50


def test_evaluate_matches_xliff_units_by_id_and_ignores_inline_codes(run_cli, run_failing_cli, write_file):
    argv = ["evaluate", "--json", "--hyp", write_file("hyp.xlf", build_xliff(one="eins", two="zwo")), "--ref"]
    reordered_units = build_xliff(two="zwei", six="sechs", one="eins")
    assert json.loads(run_cli(*argv, write_file("ref.xlf", reordered_units)).out)["ter"] == 50
    assert "lacks the segment of" in run_failing_cli(*argv, write_file("ref.xlf", build_xliff(two="zwei")))
    empty_target = build_xliff(one="eins", two="").replace('> <x id="1"/>', ">")
    assert "is not translated" in run_failing_cli(*argv, write_file("ref.xlf", empty_target))


def test_evaluate_omits_ter_for_a_segment_over_the_length_limit(run_cli, write_file):
    text_file = write_file("text", "short\n" + " ".join(map(str, range(40_000))))
    result = run_cli("evaluate", "--hyp", text_file, "--ref", text_file, "--baseline", text_file)
    assert [line.split()[:2] for line in result.out.splitlines()] == [["BLEU", "100.00"], ["chrF", "100.00"]]
    assert "text, line 2: has over 500 words, so TER is left out" in result.err


def test_score_gives_equal_scores_for_lines_and_tables(run_cli, write_file, translator, tmp_path):
    argv = ["--src", write_file("src", "one two three\nfour five\n")]
    argv += ["--hyp", write_file("hyp", "eins zwo drei\nvier fünf\n")]
    expected_scores = [json.loads(line)["score"] for line in run_cli("score", translator, *argv).out.splitlines()]
    output = tmp_path / "out.csv"
    assert run_cli("score", translator, "--input", write_file("table.csv", TABLE), "--output", output).code == 0
    rows = csv.DictReader(output.read_text("utf-8").splitlines())
    assert [float(row["score"]) for row in rows if row["key"]] == expected_scores


def test_score_writes_the_unit_id_for_xliff(run_cli, write_file, translator):
    record = json.loads(run_cli("score", translator, "--input", write_file("job.xlf", build_xliff(one="eins"))).out)
    assert record["unit"] == "one"
    assert record["score"] < 0


def test_post_edit_report_matches_xliff_references_by_id(run_cli, write_file, post_editor, tmp_path):
    argv = ["--input", write_file("job.xlf", build_xliff(one="eins", two="zwo"))]
    argv += ["--ref", write_file("reviewed.xlf", build_xliff(two="zwoo", one="ein"))]
    assert run_cli("post-edit", post_editor, *argv, "--report", tmp_path / "report.html").code == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index("ein &lt;x1/&gt;") < page.index("zwoo &lt;x1/&gt;")


def test_synthesize_preserves_xliff_inline_codes(run_cli, write_file, translator):
    xliff_file = write_file("job.xlf", build_xliff(one="eins"))
    for mt_flags in (["--model", translator], ["--like", write_file("table.csv", TABLE)]):
        record = json.loads(run_cli("synthesize", "--data", xliff_file, *mt_flags).out)
        assert record["src"] == "one <x1/>"
        assert record["pe"] == "eins <x1/>"
        assert record["mt"].count("<x1/>") == 1


def test_translate_leaves_an_overlong_catalog_entry_untranslated(run_cli, write_file, translator):
    catalog = write_file("de.po", f'msgid "{LONG_SOURCE}"\nmsgstr ""\n\nmsgid "one two"\nmsgstr ""\n')
    result = run_cli("translate", translator, "--input", catalog)
    assert f'\nmsgid "{LONG_SOURCE}"\nmsgstr ""\n\n#, fuzzy\nmsgid "one two"\nmsgstr "eins zwei"' in result.out
    assert "# hf-evalmt: warning: the translation was not translated" in result.out
    assert "de.po, line 1: the translation was not translated" in result.err
    assert "warnings: 1 of 2" in result.err


def test_score_leaves_an_overlong_row_unscored(run_cli, write_file, translator, tmp_path):
    table = write_file("table.tsv", f"src\tmt\n{LONG_SOURCE}\tzwei")
    assert run_cli("score", translator, "--input", table, "--output", tmp_path / "out.tsv").code == 0
    assert "\tzwei\t\tnot scored" in (tmp_path / "out.tsv").read_text()


def test_synthesize_like_neither_drops_nor_adds_inline_codes(run_cli, write_file):
    triplets = write_file("real.tsv", "src\tmt\tpe\n" + "a\t<x7/> wrong <x8/>\tright <x7/> one\n" * 9)
    pairs = write_file("data.tsv", "src\ttgt\n" + "a\tright <g1>one</g1> <x2/> two\n" * 50)
    output = run_cli("synthesize", "--data", pairs, "--like", triplets).out
    mts = [json.loads(line)["mt"] for line in output.splitlines()]
    assert {tuple(CODE.findall(mt)) for mt in mts} == {("<g1>", "</g1>", "<x2/>")}
    assert "wrong" in " ".join(mts)


@pytest.mark.parametrize("command, fixture_name", [("translate", "translator"), ("post-edit", "post_editor")])
def test_memory_gives_exact_matches_and_is_never_replaced(
    command, fixture_name, request, run_cli, run_failing_cli, write_file
):
    entries = 'msgid "one two three"\nmsgstr "1, 2, 3"\n\n#, fuzzy\nmsgid "four five"\nmsgstr "nein"\n'
    memory = write_file("memory.po", entries)
    argv = [command, request.getfixturevalue(fixture_name), "--input", write_file("table.csv", TABLE)]
    assert run_cli(*argv, "--memory", memory).out == "1, 2, 3\nvier fünf\n"
    assert "is also an input" in run_failing_cli(*argv, "--memory", memory, "--output", memory)
