"""The flags and result files of Transformers' `run_translation.py`, and the languages and columns of `train`."""

import json
import runpy
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.support.corpora import generate_triplets

SCRIPT = str(Path(__file__).parents[2] / "training_scripts/run_translation.py")
ROWS = generate_triplets(8, 0)


def run_script(*argv):
    with patch.object(sys, "argv", [SCRIPT, *map(str, argv)]):
        runpy.run_path(SCRIPT, run_name="__main__")


def read_json(path):
    return json.loads(path.read_bytes())


@pytest.fixture(scope="module")
def directory(tmp_path_factory, tiny_t5):
    """Holds `train.json`, and in `out` the results of a stock command line."""
    directory = tmp_path_factory.mktemp("script_flags")
    corpus = directory / "train.json"
    corpus.write_text("\n".join(json.dumps({"translation": {"en": row[0], "de": row[2]}}) for row in ROWS))
    run_script(
        *("--model_name_or_path", tiny_t5, "--do_train", "--do_eval", "--do_predict", "--source_lang", "en"),
        *("--target_lang", "de", "--source_prefix", "to German: ", "--output_dir", directory / "out"),
        *("--train_file", corpus, "--validation_file", corpus, "--test_file", corpus, "--num_train_epochs", 1),
        *("--per_device_train_batch_size=2", "--per_device_eval_batch_size=4", "--overwrite_output_dir"),
        *("--predict_with_generate", "--max_source_length", 128, "--max_target_length", 128, "--num_beams", 2),
        *("--max_train_samples", 6, "--max_eval_samples", 1, "--max_predict_samples", 2),
    )
    return directory


def test_script_writes_stock_metrics(directory):
    metrics = read_json(directory / "out/all_results.json")
    assert [metrics[f"{prefix}_samples"] for prefix in ("train", "eval", "predict")] == [6, 1, 2]
    assert {"train_loss", "eval_bleu", "eval_loss", "eval_gen_len", "predict_bleu", "predict_runtime"} <= metrics.keys()
    assert read_json(directory / "out/eval_results.json")["eval_bleu"] == metrics["eval_bleu"]


def test_script_writes_state_of_run_with_given_batch_size(directory):
    assert read_json(directory / "out/trainer_state.json")["global_step"] == 3


def test_script_writes_one_prediction_per_row(directory):
    assert (directory / "out/generated_predictions.txt").read_bytes().count(b"\n") == 2


def test_script_saves_source_prefix(directory):
    assert read_json(directory / "out/config.json")["source_prefix"] == "to German: "


def test_script_evaluates_saved_model_on_dataset_from_json_flags(directory, tmp_path):
    (tmp_path / "dataset").mkdir()
    (tmp_path / "dataset/validation.jsonl").write_bytes((directory / "train.json").read_bytes())
    flags = {"model_name_or_path": str(directory / "out"), "do_eval": True, "output_dir": str(tmp_path / "out")}
    flags |= {"dataset_name": str(tmp_path / "dataset"), "dataset_config_name": "default", "source_lang": "en"}
    (tmp_path / "flags.json").write_text(json.dumps(flags | {"max_eval_samples": 1, "num_beams": 1}))
    run_script(tmp_path / "flags.json")
    expected_loss = read_json(directory / "out/eval_results.json")["eval_loss"]
    assert read_json(tmp_path / "out/eval_results.json")["eval_loss"] == pytest.approx(expected_loss)
    assert not (tmp_path / "out/config.json").exists()


@pytest.mark.parametrize(
    "argv, message",
    [
        (["--do_predict"], "do_predict needs --test_file"),
        (["--dataset_name", "rows"], "either --dataset_name"),
        (["--tokenizer_name", "other"], "tokenizer_name must equal"),
        (["--max_train_samples", 0], "max_train_samples must be at least 1"),
        (["--max_source_length", 1], "every training row is longer"),
    ],
)
def test_script_exits_on_unusable_flag(argv, message, directory, tmp_path):
    with pytest.raises(SystemExit, match=message):
        run_script("--train_file", directory / "train.json", "--source_lang", "en", "--output_dir", tmp_path, *argv)


@pytest.mark.parametrize(
    "header, flags",
    [
        ("English\tGerman", []),
        ("German\tEnglish", ["--source_column", "English", "--target_column", "German"]),
    ],
)
def test_train_saves_languages_that_columns_declare(header, flags, run_cli, write_file, tiny_t5, tmp_path):
    corpus = write_file("rows.tsv", f"{header}\none\teins\n")
    argv = ["--task", "translation", "--train", corpus, "--init_from", tiny_t5, "--max_steps", 1, *flags]
    assert run_cli("train", *argv, "--output_dir", tmp_path / "out").code == 0
    config = read_json(tmp_path / "out/config.json")
    assert (config["source_lang"], config["target_lang"]) == ("en", "de")
