import json
import os
import resource
import shutil
import subprocess
import sys
from dataclasses import fields

import pytest
from transformers import AutoConfig

from hf_evalmt.cli.main import COMMANDS, main
from hf_evalmt.runner.config import RunConfig
from tests.support.corpora import build_train_argv

PROGRAM = [sys.executable, "-m", "hf_evalmt"]


def get_help_text(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    return capsys.readouterr().out


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_the_command_docstring(command, capsys):
    assert COMMANDS[command].__doc__.strip() in get_help_text(command, capsys)


def test_train_help_lists_every_run_config_field(capsys):
    help_text = get_help_text("train", capsys)
    assert [field.name for field in fields(RunConfig) if f"\n  --{field.name} " not in help_text] == []
    assert "--exclude CORPUS [CORPUS ...]" in help_text
    assert "[--overwrite]" in help_text


def test_translate_reads_stdin_and_preserves_line_alignment(run_cli, translator):
    stdin = b"\xef\xbb\xbfone two\r\n\r\n \r\n-\r\nfour three"
    result = run_cli("translate", translator, "--num-beams", 2, stdin=stdin)
    assert result.code == 0
    assert result.out == "eins zwei\n\n \n-\nvier drei\n"


def test_post_edit_writes_text_tags_and_report_and_logs_a_fallback(run_cli, write_file, post_editor, tmp_path):
    long_mt = " ".join(["zwo"] * 1100)
    argv = ["--src", write_file("src", "one two three\n\ntwo\n")]
    argv += ["--mt", write_file("mt", f"eins zwo drei\n\n{long_mt}\n")]
    argv += ["--ref", write_file("ref", "eins zwei drei\n\nzwei\n")]
    argv += ["--tags", tmp_path / "tags", "--report", tmp_path / "report.html"]
    result = run_cli("post-edit", post_editor, *argv)
    assert result.code == 0
    assert result.out == f"eins zwei drei\n\n{long_mt}\n"
    assert "mt, line 3: kept the mt: longer than the model's 1024 tokens" in result.err
    assert (tmp_path / "tags").read_text().splitlines()[:2] == ["OK BAD OK", ""]
    assert "▲ improved" in (tmp_path / "report.html").read_text("utf-8")


def test_post_edit_conservativeness_and_glossary_suppress_edits(run_cli, write_file, post_editor):
    argv = ["post-edit", post_editor, "--input", write_file("table.csv", "Source;MT\none two;eins zwo\n")]
    assert run_cli(*argv, "--conservativeness", "off").out == "eins zwei\n"
    assert run_cli(*argv, "--conservativeness", 999).out == "eins zwo\n"
    assert run_cli(*argv, "--glossary", write_file("terms", "\ufeffzwo \r\n\r\n")).out == "eins zwo\n"


def test_post_edit_rejects_a_multiline_cell_for_line_output(
    run_cli, run_failing_cli, write_file, post_editor, tmp_path
):
    input_flags = ["--input", write_file("table.csv", 'src,mt\nx,"=1+1\n="\n')]
    assert "table.csv, line 2: holds a line break" in run_failing_cli("post-edit", post_editor, *input_flags)
    assert "holds a line break" in run_failing_cli("post-edit", "./no-model", *input_flags)
    output = tmp_path / "output.jsonl"
    assert run_cli("post-edit", post_editor, *input_flags, "--conservativeness", 999, "--output", output).code == 0
    assert json.loads(output.read_text())["pe"] == "=1+1\n="


def test_commands_validate_input_files_before_loading_a_model(run_failing_cli, write_file):
    short_file = write_file("short", "a\n" * 3)
    long_file = write_file("long", "a\n" * 4)
    message = run_failing_cli("post-edit", "./no-model", "--src", short_file, "--mt", long_file)
    assert message.endswith(f"{short_file} has 3, {long_file} has 4")
    message = run_failing_cli("translate", "./no-model", "--input", write_file("invalid", b"a\n\xff\n"))
    assert "invalid, line 2: not UTF-8" in message
    assert "absent: No such file" in run_failing_cli("evaluate", "--hyp", short_file, "--ref", "absent")


@pytest.mark.parametrize(
    "command_line, message",
    [
        ("translate model --num_beam 2", "did you mean --num_beams?"),
        ("translate model --num_beams 0", "expected an integer above 0, not '0'"),
        ("post-edit model --conservativeness nan", "expected a number or `off`, not 'nan'"),
        ("post-edit model --src a", "post-edit needs either --src and --mt, or --input"),
        ("score model --input a --hyp b", "score needs either --src and --hyp, or --input"),
        ("serve model --port 65536", "expected a port from 0 to 65535"),
        ("train --task translation", "needs --train, --output_dir"),
        ("train first.yaml second.yaml", "unexpected argument second.yaml"),
    ],
)
def test_commands_reject_invalid_arguments(command_line, message, run_failing_cli):
    assert message in run_failing_cli(*command_line.split())


def test_translate_never_replaces_its_input(run_failing_cli, write_file, translator):
    source = write_file("source", "one\n")
    os.symlink(source, source.with_name("link"))
    for output in (source, source.with_name("link")):
        assert "is also an input" in run_failing_cli("translate", translator, "--input", source, "--output", output)
    assert source.read_text() == "one\n"


def test_translate_keeps_the_previous_output_after_a_failure(run_failing_cli, write_file, translator, tmp_path):
    output = write_file("output", "old\n")
    stdin = b"one two\n" * 1500 + b"\xff"
    assert "line 1501" in run_failing_cli("translate", translator, "--output", output, stdin=stdin)
    assert list(tmp_path.iterdir()) == [output]
    assert output.read_text() == "old\n"


def test_commands_reject_the_wrong_model_type(run_failing_cli, write_file, translator, post_editor, tmp_path):
    text_file = write_file("text", "a\n")
    assert "not a post-editor" in run_failing_cli("post-edit", translator, "--src", text_file, "--mt", text_file)
    assert "a post-editor, not a translator" in run_failing_cli("translate", post_editor)
    assert "not a finished model" in run_failing_cli("translate", tmp_path)
    assert "neither a directory nor" in run_failing_cli("translate", tmp_path / "absent")


@pytest.mark.parametrize("command, fixture_name", [("post-edit", "post_editor"), ("translate", "translator")])
def test_commands_report_a_corrupt_model(command, fixture_name, request, run_failing_cli, write_file, tmp_path):
    original_directory = request.getfixturevalue(fixture_name)
    model_directory = shutil.copytree(original_directory, tmp_path / "model")
    argv = [command, model_directory, "--input", write_file("table.csv", "src,mt\na,a\n")]

    config = json.loads((model_directory / "config.json").read_bytes())
    (model_directory / "config.json").write_text(json.dumps(config | {"format_version": 99}))
    assert "upgrade hf_evalmt" in run_failing_cli(*argv)
    shutil.copy(original_directory / "config.json", model_directory)

    os.truncate(model_directory / "model.safetensors", 999)
    assert str(model_directory) in run_failing_cli(*argv)
    shutil.copy(original_directory / "model.safetensors", model_directory)

    (model_directory / "tokenizer.json").unlink()
    assert str(model_directory) in run_failing_cli(*argv)


def test_train_reports_invalid_flags_and_recipe_keys(run_failing_cli, write_file, corpus, tmp_path):
    argv = build_train_argv("translation", corpus, tmp_path / "model")
    assert "did you mean learning_rate?" in run_failing_cli(*argv, "--learning_rat", 1)
    assert "did you mean guidance?" in run_failing_cli("train", write_file("recipe.yaml", "guidence: kl"), *argv[1:])
    recipe = write_file("recipe.yaml", "train: ${UNSET_NAME}/a")
    assert "needs the environment variable UNSET_NAME" in run_failing_cli("train", recipe)
    assert "must be one of reward, kl, soft, confident, none" in run_failing_cli(*argv, "--guidance", "hard")


def test_train_flags_override_recipe_values_which_stay_strings(run_cli, write_file, corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("CORPUS", str(corpus))
    lines = ["task: post-editing", "train: ${CORPUS}/dev", "dev: ${CORPUS}/dev", "target-lang: no", "max_steps: 1"]
    lines += ["eval_strategy: no", "calibrate: false", "use_copynet: false", "copy_weight: 0.5", "learning_rate: 1e-3"]
    recipe = write_file("recipe.yaml", "\n".join(lines))
    result = run_cli("train", recipe, "--output-dir", tmp_path / "model", "--copy-weight=0.25")
    assert result.code == 0
    assert result.out == ""
    assert "40 of 40 rows are in the training set too" in result.err
    config = AutoConfig.from_pretrained(tmp_path / "model")
    assert config.target_lang == "no"
    assert config.use_copynet is False
    assert config.copy_weight == 0.25


def test_translate_score_evaluate_and_train_help_do_not_import_torch(run_cli, write_file, translator):
    text_path = str(write_file("text", "one two\n"))
    commands = [
        ["translate", str(translator), "--input", text_path],
        ["evaluate", "--hyp", text_path, "--ref", text_path],
        ["score", str(translator), "--src", text_path, "--hyp", text_path],
        ["train", "-h"],
    ]
    run_cli(*commands[0])  # fills the conversion cache
    script = f"""
import atexit, sys
atexit.register(lambda: print({{"torch", "transformers"}} & set(sys.modules)))
from hf_evalmt.cli.main import main
assert not any(map(main, {commands}))"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.startswith("eins zwei\nBLEU")
    assert "--init_from" in output
    assert output.endswith("set()\n")


def test_translate_exits_silently_on_a_closed_pipe(run_cli, write_file, translator):
    run_cli("translate", translator)  # fills the conversion cache
    command = [*PROGRAM, "translate", translator, "--input", write_file("input", "-\n" * 200_000)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"-\n"
        process.stdout.close()
        assert process.wait(60) == 141
        assert [line for line in process.stderr if not line.startswith(b"Using CTranslate2")] == []


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's resource limits")
@pytest.mark.parametrize("command_line", ["translate m --input", "post-edit m --mt x --src", "score m --hyp x --src"])
def test_commands_reject_a_100_mb_line_within_resource_limits(command_line, write_file, tmp_path):
    def set_resource_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (90 * 2**20, 90 * 2**20))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    write_file("x", "a\n")
    large_file = write_file("large", b"word " * 20_000_000)
    command = [*PROGRAM, *command_line.split(), large_file]
    result = subprocess.run(command, cwd=tmp_path, preexec_fn=set_resource_limits, capture_output=True, text=True)
    large_file.unlink()
    assert result.returncode == 1
    assert result.stderr.endswith("line 1: longer than 1 MiB; put one segment on each line\n")


def test_evaluate_lowercase_ignores_case(run_cli, write_file):
    argv = ["evaluate", "--hyp", write_file("hyp", "das ist ein HAUS\n"), "--json"]
    argv += ["--ref", write_file("ref", "Das ist ein Haus\n")]
    assert json.loads(run_cli(*argv).out)["ter"] == 50
    scores = json.loads(run_cli(*argv, "--lowercase").out)
    assert scores["ter"] == 0
    assert scores["bleu"] == pytest.approx(100)
    assert scores["chrf"] == pytest.approx(100)


@pytest.mark.parametrize("extra_flags, row_count", [([], 15 * 40 + 600), (["--oversample", 2], 2 * 40 + 600)])
def test_train_mixes_real_and_synthetic_rows(run_cli, corpus, tmp_path, extra_flags, row_count):
    flags = ["--max_steps", 1, "--eval_strategy", "no", "--calibrate", "false"]
    flags += ["--train", corpus / "test", "--synthetic", corpus / "train", *extra_flags]
    assert run_cli(*build_train_argv("post-editing", corpus, tmp_path, *flags)).code == 0
    assert f"on `test` mixed with `train` ({row_count:,} rows)" in (tmp_path / "README.md").read_text()


@pytest.mark.parametrize("objective, expected_phases", [("rl", {2}), ("bow", {1, 2})])
def test_train_applies_a_baseline_objective_in_its_phases(run_cli, corpus, tmp_path, objective, expected_phases):
    flags = ["--objective", objective, "--use_evaluator", "false", "--max_steps", 4, "--eval_strategy", "no"]
    assert run_cli(*build_train_argv("translation", corpus, tmp_path, *flags)).code == 0
    log = json.loads((tmp_path / "training_log.json").read_text())
    assert {entry["phase"] for entry in log if "objective_loss" in entry} == expected_phases


@pytest.mark.parametrize("fixture_name", ["translator", "post_editor"])
def test_export_rejects_another_target_language(fixture_name, request, run_failing_cli, tmp_path):
    argv = ["export", request.getfixturevalue(fixture_name), tmp_path / "export", "--target_lang", "fr"]
    assert "its target_lang is de, not fr" in run_failing_cli(*argv)
    assert list(tmp_path.iterdir()) == []
