"""The log lines, the default evaluation schedule and the model card of a run."""

import json
import re
import shlex
import subprocess
import sys

import pytest
from datasets import Dataset
from huggingface_hub import ModelCard

from hf_evalmt import EvalMTTrainer, EvalMTTrainingArguments
from hf_evalmt.training.callbacks import evaluation_schedule
from hf_evalmt.training.callbacks.evaluation_schedule import EvaluationScheduleCallback, sample_by_length
from tests.support.corpora import build_train_argv, write_corpus
from tests.support.model_factories import create_post_editor


def create_dataset_with_lengths(lengths):
    return Dataset.from_list([{"input_ids": [3] * length, "labels": [3]} for length in lengths])


def test_redirected_run_logs_plain_lines_and_valid_next_command(tiny_t5, run_cli, tmp_path):
    corpus = write_corpus(tmp_path, train_count=40, dev_count=3)
    argv = build_train_argv("translation", corpus, tmp_path / "my model", "--init_from", tiny_t5, "--max_steps", 2)
    # A child process, because the command disables the libraries' progress bars before it imports them.
    process = subprocess.run([sys.executable, "-m", "hf_evalmt", *argv], capture_output=True, check=True)
    stderr = process.stderr.decode()
    assert process.stdout == b""
    assert not re.search("[\r\x1b{}]", stderr)
    training_pattern = r"^Step 1 of 2, epoch 0\.\d: loss [\d.]+ \(.*translation [\d.]+.*\), \d+ s left$"
    assert re.search(training_pattern, stderr, re.M)
    assert re.search(r"^Step 2, dev: BLEU [\d.]+, chrF [\d.]+, loss [\d.]+ \(\d+ s\)$", stderr, re.M)
    score_line, saved_line, command = stderr.splitlines()[-3:]
    assert re.fullmatch(r"Dev BLEU [\d.]+, against [\d.]+ before training \([+-][\d.]+\)", score_line)
    assert re.fullmatch(r"Saved the model in .*my model after \d+ (s|min)\. Next:", saved_line)
    argv = shlex.split(command.replace("FILE", str(corpus / "dev.en")))[1:]
    assert run_cli(*argv, "--fp32").out.count("\n") == 3


def test_sample_by_length_returns_sorted_quantiles():
    dataset = create_dataset_with_lengths(range(100, 0, -1))
    assert [len(ids) for ids in sample_by_length(dataset, 4)["input_ids"]] == [13, 38, 63, 88]
    assert [len(ids) for ids in sample_by_length(dataset, 100)["input_ids"]] == list(range(1, 101))


@pytest.mark.parametrize(
    "settings, dev_row_count, expected_interval, expected_row_count",
    [
        ({}, 600, 2, 500),
        ({}, 500, 2, 500),
        ({}, 10, 2, 10),
        ({"num_train_epochs": 2}, 600, 1, 500),
        ({"eval_steps": 0.1}, 600, 1, 600),
        ({"eval_strategy": "epoch"}, 600, 1, 600),
    ],
)
def test_evaluation_schedule_applies_limits_only_by_default(
    settings, dev_row_count, expected_interval, expected_row_count, tmp_path
):
    callback = EvaluationScheduleCallback(evaluate=None)
    dev_dataset = create_dataset_with_lengths([1] * dev_row_count)
    sample = callback.configure_schedule(EvalMTTrainingArguments(tmp_path, **settings), dev_dataset, False)
    assert callback.checkpoints_per_evaluation == expected_interval
    assert len(sample) == expected_row_count
    assert callback.sampled_row_count == (expected_row_count if expected_row_count < dev_row_count else None)


@pytest.mark.parametrize("task", ["translation", "post-editing"])
def test_default_run_evaluates_four_times_on_reported_sample(task, run_cli, tiny_t5, tmp_path, monkeypatch):
    monkeypatch.setattr(evaluation_schedule, "MAX_DEV_ROW_COUNT", 4)
    corpus = write_corpus(tmp_path, train_count=40, dev_count=10)
    flags = ["--init_from", tiny_t5] if task == "translation" else []
    argv = build_train_argv(task, corpus, tmp_path / "model", "--max_steps", 8, *flags)
    flag_index = argv.index("--eval_steps")
    del argv[flag_index : flag_index + 2]
    result = run_cli(*argv)
    log_history = json.loads((tmp_path / "model/training_log.json").read_bytes())
    assert [entry["step"] for entry in log_history if "eval_loss" in entry] == [2, 4, 6, 8]
    assert "compared on 4 of the 10 dev rows" in result.err
    assert "averaged weights" in result.err
    # A post-editor's scores come from calibration, which uses all of dev.
    assert ("4 rows of `dev`" in (tmp_path / "model/README.md").read_text()) == (task == "translation")


@pytest.mark.parametrize("tags, expected", [(("eng_Latn", "pt-BR"), ["en", "pt"]), (("en-US", "en-GB"), ["en"])])
def test_model_card_lists_iso_639_codes(tags, expected, tmp_path):
    model = create_post_editor(source_lang=tags[0], target_lang=tags[1])
    EvalMTTrainer(model, EvalMTTrainingArguments(tmp_path)).save_model()
    assert ModelCard.load(tmp_path / "README.md").data.language == expected
