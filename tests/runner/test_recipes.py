"""The recipes in training_scripts, and the benchmark grids that are built on them."""

import json
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import datasets
import pytest
import yaml

import hf_evalmt
from benchmarks.quality import grid_runner
from hf_evalmt import load_corpus, new_post_editor
from hf_evalmt.engines.model_loading import load_model
from hf_evalmt.models.configuration_copy_ape import PAPER_FORM
from hf_evalmt.runner.config import collect_flags
from hf_evalmt.runner.settings import parse_settings
from tests.support.corpora import SMALL_POST_EDITOR_CONFIG, generate_triplets

ROOT = Path(__file__).parents[2]
RECIPE_DIRECTORY = ROOT / "training_scripts/recipes"
ONE_STEP_FLAGS = shlex.split("--max_steps 1 --eval_strategy no --calibrate false --gradient_accumulation_steps 1")


@pytest.fixture(autouse=True)
def temporary_data_directory(monkeypatch, tmp_path):
    monkeypatch.setenv("EVALMT_DATA", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("recipe", sorted(RECIPE_DIRECTORY.glob("*.yaml")), ids=lambda path: path.name)
def test_recipe_output_directory_is_named_after_it(recipe):
    assert parse_settings(collect_flags([str(recipe)])).training_args.output_dir == f"runs/{recipe.stem}"


@pytest.mark.parametrize("grid", sorted((ROOT / "benchmarks/grids").glob("*.yaml")), ids=lambda path: path.name)
def test_grid_rows_have_distinct_settings_and_directories(grid):
    rows = grid_runner.read_grid(grid)
    distinct_settings = set()
    for row in rows.values():
        run_config, training_args, model_settings = parse_settings(collect_flags(row["argv"]))
        distinct_settings.add(str((run_config, training_args.to_dict(), model_settings)))
    assert len(distinct_settings) == len(rows)
    assert len(set(map(grid_runner.get_directory_name, rows))) == len(rows)


@pytest.mark.parametrize("recipe, language", [("wmt14-en-de", "de"), ("wmt16-en-ro", "ro")])
def test_wmt_recipe_reads_the_hub_dataset_layout(recipe, language, run_cli, tmp_path):
    dataset_directory = tmp_path / "wmt" / recipe.split("-")[0]
    dataset_directory.mkdir(parents=True)
    rows = [{"translation": {"en": source, language: target}} for source, _, target in generate_triplets(9, 0)]
    datasets.Dataset.from_list(rows).to_parquet(dataset_directory / "rows.parquet")
    splits = [{"split": split, "path": "rows.parquet"} for split in ("train", "validation")]
    metadata = yaml.dump({"configs": [{"config_name": f"{language}-en", "data_files": splits}]})
    (dataset_directory / "README.md").write_text(f"---\n{metadata}---\n")
    result = run_cli("train", RECIPE_DIRECTORY / f"{recipe}.yaml", "--size", "tiny", *ONE_STEP_FLAGS)
    assert result.code == 0
    assert "@validation: read 9 rows" in result.err


@pytest.mark.parametrize(
    "recipe, corpus_name, suffixes, message",
    [
        ("zh-en", "zh-en", ["zh", "en"], "train: read 1 rows"),
        ("wmt-ape-two-stage", "wmt-ape-en-de", ["src", "mt", "pe"], "20 x 1 real"),
    ],
)
def test_full_size_recipe_reads_its_files(recipe, corpus_name, suffixes, message, run_cli, write_file, tmp_path):
    (tmp_path / corpus_name).mkdir()
    for split in ("train", "dev", "synthetic"):
        for suffix in suffixes:
            write_file(f"{corpus_name}/{split}.{suffix}", "鹿 a\n")
    result = run_cli("train", RECIPE_DIRECTORY / f"{recipe}.yaml", "--size", "tiny", *ONE_STEP_FLAGS)
    assert result.code == 0
    assert message in result.err


def test_recipe_with_deep_nesting_is_rejected(run_failing_cli, write_file):
    assert "nested too deeply" in run_failing_cli("train", write_file("deep.yaml", "a: " + "[" * 5000 + "]" * 5000))


def test_grid_runner_tabulates_the_records_of_its_runs(corpus, write_file, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(grid_runner, "ProcessPoolExecutor", lambda *_, **__: ThreadPoolExecutor(1))
    monkeypatch.setattr(hf_evalmt, "PostEditor", partial(hf_evalmt.PostEditor, fp32=True))  # no ONNX conversion
    model_flags = [f"--{name}={value}" for name, value in SMALL_POST_EDITOR_CONFIG.items()]
    argv = ["wmt-ape-scratch.yaml", "--train", str(corpus / "train"), "--dev", str(corpus / "dev"), *ONE_STEP_FLAGS]
    rows = {
        "One step": {"train": shlex.join(argv), "seeds": [1, 2], "paper": "9", "out_of_domain": str(corpus / "dev")}
    }
    grid = write_file("small.yaml", yaml.dump(rows | {"all": shlex.join([*model_flags, "--max_steps", "2"])}))
    grid_runner.main([str(grid), "--dev_only"])
    assert "test" not in capsys.readouterr().out

    grid_runner.main([str(grid)])
    records = [json.loads(path.read_bytes()) for path in tmp_path.glob("runs/small/*/record.json")]
    assert len(records) == 2
    mean_ter = sum(record["test"]["ter"] for record in records) / 2
    table_row = capsys.readouterr().out.splitlines()[-1]
    assert table_row.startswith("| One step | 2 | 1 |")
    assert f"| {mean_ter:.2f} ± " in table_row
    assert table_row.endswith("| 9 |")
    assert all(record["out-of-domain"]["ter"] == record["dev"]["ter"] for record in records)
    assert "{improved}; {worsened}".format(**records[0]["test"]["segments"]) in table_row


def test_raw_post_edits_are_those_of_greedy_generate(post_editor, monkeypatch):
    monkeypatch.setattr(grid_runner, "RAW_BATCH_SIZE", 3)
    sources, mts, _ = map(list, zip(*generate_triplets(5, 1), strict=True))
    model, tokenizer = load_model(post_editor, "cpu")
    inputs = tokenizer(sources, mts, padding=True, return_tensors="pt")
    expected = tokenizer.batch_decode(
        model.generate(**inputs, num_beams=1, conservativeness=None), skip_special_tokens=True
    )
    assert grid_runner.generate_raw_post_edits(post_editor, sources, mts) == expected != mts


@pytest.mark.parametrize("is_pretrained", [False, True])
def test_paper_form_sets_the_papers_configuration(is_pretrained, corpus, tiny_t5):
    triplets = load_corpus(corpus / "dev", "post-editing")
    init_from = str(tiny_t5) if is_pretrained else None
    default_config = new_post_editor(triplets, init_from, paper_form=False)[0].config
    paper_config = new_post_editor(triplets, init_from, paper_form=True)[0].config
    names = ["predictor_input", "scores_in_encoder", "learn_score_strength", "gate_bias"]
    for name in [*names, "predictor_weight", "copy_weight"]:
        assert getattr(paper_config, name) == PAPER_FORM[name]
        assert getattr(default_config, name) != PAPER_FORM[name]
    assert not paper_config.use_alignment_prior
    assert default_config.use_alignment_prior != is_pretrained


def test_recipe_as_init_from_is_trained_first_with_the_same_exclusions(run_cli, corpus, write_file, tmp_path):
    test_rows = [f"{source.title()} .\tx\tx\n" for source, _, _ in generate_triplets(40, 1)]  # all the dev sources
    test_set = write_file("test.tsv", "".join(["src\tmt\tpe\n", *test_rows]))
    shared_flags = {"task": "post-editing", "dev": str(corpus / "dev"), "output_dir": "unused"}
    first_flags = SMALL_POST_EDITOR_CONFIG | {"train": str(corpus / "dev")}
    second_flags = {"train": str(corpus / "train"), "init_from": "first.yaml", "exclude": [str(test_set)]}
    (tmp_path / "recipes").mkdir()
    write_file("recipes/first.yaml", yaml.dump(shared_flags | first_flags))
    argv = ["train", write_file("recipes/second.yaml", yaml.dump(shared_flags | second_flags)), *ONE_STEP_FLAGS]
    assert "dev: every source is in" in run_cli(*argv).err

    test_set.write_text(f"src\tmt\tpe\n{test_rows[0]}")
    result = run_cli(*argv, "--output_dir", "model")
    assert result.code == 0
    assert "dev: left out 2 rows whose source is in" in result.err
    assert "model-start" in (tmp_path / "model/README.md").read_text("utf-8")

    shutil.rmtree(tmp_path / "model")
    result = run_cli(*argv, "--output_dir", "model")
    assert result.code == 0
    assert "First training" not in result.err
