"""The scripts in training_scripts, run against a local mock of the Hub."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import datasets
import pytest
import sacrebleu
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

from hf_evalmt import PostEditor, Translator
from tests.support.corpora import generate_triplets, write_corpus
from tests.support.mock_hub import TOKEN, serve_mock_hub

SCRIPT_DIRECTORY = Path(__file__).parents[2] / "training_scripts"
STOCK_TRAINER_ARGV = ["run_stock_trainer.py", "--generation_max_length", 32, "--task"]
ARGV_BY_CASE = {
    "translation": ["run_translation.py"],
    "post-editing": ["run_post_editing.py"],
    "stock-translation": [*STOCK_TRAINER_ARGV, "translation"],
    "stock-post-editing": [*STOCK_TRAINER_ARGV, "post-editing"],
}
# huggingface_hub reads HF_ENDPOINT on import, so the scripts need a new interpreter. They share one.
RUN_ALL_SCRIPTS = """
import gc, json, runpy, shutil, sys
for case, (script, *argv) in json.loads(sys.argv[1]).items():
    upload_flags = ["--push_to_hub", "--hub_model_id", f"team/{case}"]
    sys.argv = [script, *argv, "--output_dir", case, "--test", "test", *upload_flags]
    runpy.run_path(script, run_name="__main__")
    gc.freeze()  # each `Trainer.train` runs a full garbage collection
    shutil.copytree(f"{case}/checkpoint-2", f"{case}-resumed/checkpoint-2")
    sys.argv = [script, *argv, "--output_dir", f"{case}-resumed", "--resume_from_checkpoint", "last"]
    runpy.run_path(script, run_name="__main__")
"""


def build_script_argv(case, init_from):
    script, *argv = ARGV_BY_CASE[case]
    argv += ["--train", "rows@train", "--dev", "dev", "--init_from", init_from]
    argv += ["--source_lang", "en", "--target_lang", "de", "--use_cpu", "--hub_token", TOKEN]
    argv += ["--max_steps", 3, "--learning_rate", 1e-4, "--save_strategy", "steps", "--save_steps", 2]
    return [str(argument) for argument in (SCRIPT_DIRECTORY / script, *argv)]


@pytest.fixture(scope="module")
def script_runs(tmp_path_factory, translator, post_editor):
    """The results of all cases. Each starts from a trained model, so that its output can be checked."""
    directory = write_corpus(tmp_path_factory.mktemp("scripts"), dev_count=24)
    rows = [dict(zip(("src", "mt", "pe"), row, strict=True)) for row in generate_triplets(32, 0)]
    (directory / "rows").mkdir()
    datasets.Dataset.from_list(rows).to_parquet(directory / "rows/train.parquet")
    initial_models = {case: translator if case.endswith("translation") else post_editor for case in ARGV_BY_CASE}
    argv_json = json.dumps({case: build_script_argv(case, initial_models[case]) for case in ARGV_BY_CASE})
    with serve_mock_hub(directory / "hf_home") as (hub, environment):
        command = [sys.executable, "-c", RUN_ALL_SCRIPTS, argv_json]
        result = subprocess.run(command, cwd=directory, env=environment, capture_output=True, timeout=400)
    assert result.returncode == 0, result.stderr.decode()
    return SimpleNamespace(directory=directory, initial_models=initial_models, repos=hub.repos, stderr=result.stderr)


@pytest.mark.parametrize("case", ARGV_BY_CASE)
def test_script_reports_the_test_ter_of_the_saved_model(case, script_runs):
    model_directory = script_runs.directory / case
    sources, mts, references = (
        (script_runs.directory / f"test.{suffix}").read_text("utf-8").splitlines() for suffix in ("src", "mt", "pe")
    )
    if case.endswith("translation"):
        hypotheses = Translator(model_directory, fp32=True)(sources)
    else:
        hypotheses = PostEditor(model_directory, fp32=True)(sources, mts)
    scores = json.loads((model_directory / "test_results.json").read_bytes())
    reported_ter = scores["test_ter" if case.startswith("stock") else "ter"]
    assert reported_ter == pytest.approx(sacrebleu.corpus_ter(hypotheses, [references]).score, abs=0.01)
    assert reported_ter < sacrebleu.corpus_ter(mts, [references]).score


@pytest.mark.parametrize("case", ARGV_BY_CASE)
def test_script_saves_a_model_that_solves_the_task(case, script_runs):
    model_directory = script_runs.directory / case
    if case.endswith("translation"):
        assert Translator(model_directory, fp32=True)(["one two three"]) == ["eins zwei drei"]
    else:
        inputs = ["one two three"], ["eins zwo drei"]
        assert PostEditor(model_directory, fp32=True)(*inputs) == ["eins zwei drei"]
        assert PostEditor(model_directory, fp32=True, conservativeness=1e9)(*inputs) == ["eins zwo drei"]


@pytest.mark.parametrize("case", ARGV_BY_CASE)
def test_script_updates_the_weights(case, script_runs):
    weights = load_file(script_runs.directory / case / "checkpoint-2/model.safetensors")
    initial_weights = load_file(script_runs.initial_models[case] / "model.safetensors")
    assert any(not torch.equal(weights[name], initial_weights[name]) for name in initial_weights)


@pytest.mark.parametrize("case", ARGV_BY_CASE)
def test_script_resumes_to_identical_weights(case, script_runs):
    resumed_weights = load_file(script_runs.directory / f"{case}-resumed/model.safetensors")
    assert_close(resumed_weights, load_file(script_runs.directory / case / "model.safetensors"), atol=0, rtol=0)


@pytest.mark.parametrize("case", ARGV_BY_CASE)
def test_script_uploads_the_model_without_the_token(case, script_runs):
    files = script_runs.repos[f"team/{case}"]
    assert files["model.safetensors"] == (script_runs.directory / case / "model.safetensors").read_bytes()
    assert "tokenizer.json" in files
    assert [name for name, content in files.items() if TOKEN.encode() in content] == []


@pytest.mark.parametrize("control_character", [b"\r", b"\x1b"])
def test_scripts_draw_no_progress_bars_when_redirected(control_character, script_runs):
    assert control_character not in script_runs.stderr


@pytest.mark.parametrize("case", ["translation", "post-editing", "stock-translation"])
def test_script_does_not_replace_a_finished_model(case, tmp_path, tiny_t5, monkeypatch):
    output_directory = shutil.copytree(tiny_t5, tmp_path / "model")
    monkeypatch.setattr(sys, "argv", [*build_script_argv(case, tiny_t5), "--output_dir", str(output_directory)])
    with pytest.raises(SystemExit, match="already holds a model"):
        runpy.run_path(sys.argv[0], run_name="__main__")
