"""Commands refuse an output that would replace an input, a model's file or a translation, before loading a model."""

import sys

import pytest

from hf_evalmt.cli.main import main

CATALOG = 'msgid "Open"\nmsgstr "Öffnen"\n'


@pytest.fixture(autouse=True)
def working_directory(tmp_path, write_file, monkeypatch):
    (tmp_path / "model").mkdir()
    for name, content in {"in.txt": "a\n", "in.csv": "src,mt,pe\na,b,c\n", "blob": "{}", "de.po": CATALOG}.items():
        write_file(name, content)
    write_file("model/config.json", "{}")
    (tmp_path / "model/tokenizer.json").symlink_to(tmp_path / "blob")
    (tmp_path / "alias").symlink_to("model")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "command_line",
    [
        "translate model --input in.txt --output model/config.json",
        "translate model --input in.txt --output alias/new.txt",
        "translate alias --input in.txt --output model/../model/new.txt",
        "translate model --input in.txt --output model/tokenizer.json",
        "translate model --input in.txt --output blob",
        "post-edit model --input in.csv --report model/config.json",
        "post-edit model --input in.csv --tags model/vocab.txt",
        "score model --input in.csv --output model/config.json",
        "synthesize --model model --data in.csv --output model/rows.jsonl",
    ],
)
def test_commands_reject_an_output_inside_the_model_directory(run_failing_cli, command_line):
    assert "is inside the directory of the model" in run_failing_cli(*command_line.split())


@pytest.mark.parametrize(
    "stream_name, mode, command_line",
    [
        ("stdin", "r", "translate model --output in.txt"),
        ("stdin", "r", "post-edit model --src - --mt blob --report in.txt"),
        ("stdout", "a", "translate model --input in.txt"),
        ("stdout", "a", "post-edit model --input in.csv --tags in.txt"),
    ],
)
def test_commands_reject_an_output_that_is_a_redirected_stream(capsys, monkeypatch, stream_name, mode, command_line):
    with open("in.txt", mode) as stream, monkeypatch.context() as patch:
        patch.setattr(sys, stream_name, stream)
        assert main(command_line.split()) == 1
    assert "is also an input or another output" in capsys.readouterr().err


@pytest.mark.parametrize("flag", ["--tags", "--report"])
def test_post_edit_does_not_replace_a_catalog_with_a_side_output(run_failing_cli, flag):
    assert f"which {flag} would replace" in run_failing_cli("post-edit", "model", "--input", "in.csv", flag, "de.po")


@pytest.mark.parametrize(
    "existing_table, message",
    [
        ("src,note,mt,mt_warnings,reviewed\nOpen,,Offen,,Öffnen\n", "line 2: has a cell in the column reviewed"),
        ("src,note,mt,mt_warnings\nOpen,a verb,Offen,\n", "line 2: has a cell in the column note"),
        ("src,target\nClose,Schließen\n", "line 2: has a cell in the column target"),
        ("key,text\nopen,Öffnen\n", "is not an earlier result for"),
    ],
)
def test_translate_does_not_replace_a_table_with_human_cells(run_failing_cli, write_file, existing_table, message):
    argv = ["--input", write_file("en.csv", "src,note\nOpen,\n"), "--output", write_file("de.csv", existing_table)]
    assert message in run_failing_cli("translate", "model", *argv)
