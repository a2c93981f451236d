"""Review routing, language flags and column flags, with a post-editor whose results are fixed."""

import csv
import json
import logging

import pytest

from hf_evalmt.cli.commands import post_edit
from hf_evalmt.cli.main import COMMANDS, main
from hf_evalmt.inference.post_editing.result import PostEdit
from hf_evalmt.inference.review_routing import is_review_needed
from hf_evalmt.inference.warning_counter import log_warnings
from hf_evalmt.text.segment_metadata import SegmentMetadata

RESULT_FIELDS = {
    "Datei": {"text": "Datei", "expected_ter": 2.0},
    "Passwort": {"text": "Kennwort", "expected_ter": 10.0},
    "Hafen": {"text": "Hafen", "expected_ter": 40.0},
    "Hund": {"text": "Hund", "abstained": True},
    "Hilfe": {"text": "Hilfe", "expected_ter": 0.0, "from_memory": True},
}
TABLE = "key,src,mt\nk1,File,Datei\nk2,Password,Passwort\nk3,Port,Hafen\nk4,Dog,Hund\nk5,Help,Hilfe\n"
CATALOG = 'msgid ""\nmsgstr "Language: de\\n"\n\nmsgctxt "login"\nmsgid "Password"\nmsgstr "Passwort"\n'


class StubPostEditor:
    languages = ("en", "de")

    def __init__(self):
        self.engine = self.info = self
        self.metadata = []

    def stream(self, pairs, progress_callback, *, metadata):
        for (source, mt), segment_metadata in zip(pairs, metadata, strict=True):
            self.metadata.append(segment_metadata)
            yield PostEdit(source, mt, **RESULT_FIELDS[mt])


@pytest.fixture
def stub_post_editor(monkeypatch):
    model = StubPostEditor()
    monkeypatch.setattr(post_edit, "load_post_editor", lambda name, args: model)
    return model


@pytest.fixture
def run_post_edit(run_cli, stub_post_editor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_command(*argv):
        result = run_cli("post-edit", "stub", *argv)
        assert result.code == 0, result.err
        return result

    return run_command


def read_records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize(
    "expected_ter, warnings, expected",
    [
        (9.9, [], False),
        (10.0, [], False),
        (10.1, [], True),
        (None, [], True),
        (float("nan"), [], True),
        (0, ["x"], True),
    ],
)
def test_is_review_needed_requires_a_low_estimate_and_no_warning(expected_ter, warnings, expected):
    assert is_review_needed(expected_ter, warnings, 10) is expected


def test_post_edit_writes_needs_review_to_records(run_post_edit, write_file, tmp_path):
    run_post_edit("--input", write_file("in.csv", TABLE), "--output", "out.jsonl", "--review_threshold", 10)
    assert [record["needs_review"] for record in read_records(tmp_path / "out.jsonl")] == [
        False,
        False,
        True,
        True,
        False,
    ]


def test_post_edit_writes_needs_review_to_a_table(run_post_edit, write_file, tmp_path):
    run_post_edit("--input", write_file("in.csv", TABLE), "--output", "out.csv", "--review_threshold", 0)
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert [row["needs_review"].lower() for row in rows] == ["true", "true", "true", "true", "false"]


def test_post_edit_omits_needs_review_without_a_threshold(run_post_edit, write_file, tmp_path):
    run_post_edit("--input", write_file("in.csv", TABLE), "--output", "out.jsonl")
    assert "needs_review" not in read_records(tmp_path / "out.jsonl")[0]


@pytest.mark.parametrize("value", ["-1", "nan", "inf"])
def test_post_edit_rejects_an_invalid_review_threshold(run_failing_cli, write_file, value):
    argv = ["post-edit", "./no-model", "--input", write_file("in.csv", TABLE), f"--review_threshold={value}"]
    assert "review_threshold must be a TER in percent" in run_failing_cli(*argv)


def test_post_edit_logs_outcomes_abstentions_and_review_count(run_post_edit, write_file):
    log = run_post_edit("--input", write_file("in.csv", TABLE), "--review_threshold", 5).err
    assert "Segments: 5 (2 unchanged, 1 edited, 1 from memory, 1 abstained)" in log
    assert "The model abstained on 1 of 5 segments" in log
    assert "To review: 3 of 5 (expected_ter above 5," in log


def test_post_edit_counts_an_unchanged_draft_for_review_without_a_threshold(run_post_edit, write_file, tmp_path):
    catalog = write_file("de.po", '#, fuzzy\nmsgid "File"\nmsgstr "Datei"\n')
    assert "To review: 1 of 1" in run_post_edit("--input", catalog, "--report", "report.html").err
    assert "<b>1</b>to review" in (tmp_path / "report.html").read_text()


def test_log_warnings_counts_abstentions(caplog):
    with caplog.at_level(logging.WARNING):
        log_warnings([PostEdit("a", "b", "b", abstained=True), PostEdit("a", "b", "b")])
    assert "abstained on 1 of 2 segments" in caplog.text


def test_post_edit_skips_translated_entries_by_default(run_post_edit, write_file):
    assert "Kennwort" not in run_post_edit("--input", write_file("de.po", CATALOG)).out


def test_post_edit_include_translated_edits_entries_with_their_context(run_post_edit, stub_post_editor, write_file):
    output = run_post_edit("--input", write_file("de.po", CATALOG), "--include_translated").out
    assert '#, fuzzy\nmsgctxt "login"\nmsgid "Password"\nmsgstr "Kennwort"' in output
    assert stub_post_editor.metadata == [SegmentMetadata(context="login")]


def test_post_edit_pairs_json_resources_by_key(run_post_edit, write_file, tmp_path):
    source_file = write_file("en.json", '{"menu": {"file": "File"}, "password": "Password"}')
    mt_file = write_file("de.json", '{"password": "Passwort", "menu": {"file": "Datei"}}')
    run_post_edit("--src", source_file, "--mt", mt_file, "--output", "out.json", "--report", "report.html")
    assert json.loads((tmp_path / "out.json").read_text()) == {"password": "Kennwort", "menu": {"file": "Datei"}}
    assert "menu.file" in (tmp_path / "report.html").read_text()


def test_post_edit_reads_named_columns_and_reports_name_key_and_savings(run_post_edit, write_file, tmp_path):
    table = write_file(
        "job.csv", "key,Original,Engine,Human\nlogin.password,Password,Passwort,Kennwort\nk2,File,Datei,\n"
    )
    column_flags = ["--source_column", "Original", "--mt_column", "Engine", "--target_column", "Human"]
    run_post_edit("--input", table, "--ref", table, "--report", "report.html", *column_flags)
    report = (tmp_path / "report.html").read_text()
    assert "<h1>Post-editing report: job.csv</h1>" in report
    assert "login.password · line 2" in report
    assert "<b>1</b>word edits saved, of 1" in report
    assert "Segments with a reference: 1 of 2" in report


@pytest.mark.parametrize("command", COMMANDS)
def test_commands_take_language_flags(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert {"--source_lang", "--target_lang"} <= set(capsys.readouterr().out.split())


def test_demo_rejects_another_language_pair(run_failing_cli):
    assert "its target_lang is de, not fr" in run_failing_cli("demo", "--target_lang", "fr")


def test_evaluate_reads_named_columns(run_cli, write_file):
    table = write_file("t.csv", "New,Old,Human\na b c d,a x c d,a b c d\n")
    column_flags = ["--mt_column", "New", "--baseline_column", "Old", "--target_column", "Human"]
    scores = json.loads(
        run_cli("evaluate", "--hyp", table, "--ref", table, "--baseline", table, "--json", *column_flags).out
    )
    assert (scores["ter"], scores["baseline"]["ter"]) == (0, 25)


@pytest.mark.parametrize(
    "suffix, hypotheses, references",
    [
        ("csv", "key,mt\na,eins\nb,zwei\n", "key,ref\nb,zwei\na,eins\n"),
        ("json", '{"a": "eins", "b": "zwei"}', '{"b": "zwei", "a": "eins"}'),
    ],
)
def test_evaluate_pairs_segments_by_key(run_cli, write_file, suffix, hypotheses, references):
    argv = ["--hyp", write_file(f"hyp.{suffix}", hypotheses), "--ref", write_file(f"ref.{suffix}", references)]
    assert json.loads(run_cli("evaluate", *argv, "--json").out)["ter"] == 0


def test_evaluate_rejects_a_table_as_its_own_reference(run_failing_cli, write_file):
    table = write_file("out.csv", "src,mt,pe,pe_warnings\nFile,Datei,Datei,\n")
    assert "out.csv" in run_failing_cli("evaluate", "--hyp", table, "--ref", table)


def test_evaluate_rejects_an_empty_reference_cell(run_failing_cli, write_file):
    table = write_file("out.csv", "mt,ref\neins,eins\nzwei,\n")
    assert "out.csv, line 3: is not translated" in run_failing_cli("evaluate", "--hyp", table, "--ref", table)


def test_post_edit_replaces_its_own_table_after_the_input_changed(run_post_edit, write_file, tmp_path):
    run_post_edit("--input", write_file("in.csv", TABLE), "--output", "out.csv", "--review_threshold", 5)
    run_post_edit("--input", write_file("in.csv", "key,src,mt\nrenamed,File,Hilfe\n"), "--output", "out.csv")
    assert [row["pe"] for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())] == ["Hilfe"]
