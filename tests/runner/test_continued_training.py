"""Training without a dev set, from parallel text, and from a previously trained model."""

import json

import pytest
from datasets import Dataset
from safetensors.torch import load_file
from torch.testing import assert_close

from hf_evalmt import Translator
from hf_evalmt.runner import corpora
from hf_evalmt.runner.corpora import exclude_sources, generate_triplets, split_dev_set
from tests.support import corpora as synthetic_corpora
from tests.support.corpora import build_train_argv, write_corpus

SOURCES = [f"Open file {index}" for index in range(3000)]
TASKS_AND_FIXTURES = [("translation", "translator"), ("post-editing", "post_editor")]


def remove_dev_flag(argv):
    index = argv.index("--dev")
    return argv[:index] + argv[index + 2 :]


def create_corpus(sources):
    return Dataset.from_dict({"src": sources, "line": range(len(sources))})


def test_split_dev_set_keeps_all_rows_of_a_source_in_one_split():
    variants = [f" {source.upper()}" for source in SOURCES[:1000]]
    train, dev = split_dev_set(create_corpus(SOURCES[:1000] + variants))
    dev_sources = set(dev["src"]) & set(SOURCES)
    assert 70 < len(dev_sources) < 130
    assert len(dev) == 2 * len(dev_sources)
    assert len(train) + len(dev) == 2000
    assert set(exclude_sources(create_corpus(SOURCES), dev)["src"]) == set(SOURCES) - dev_sources


def test_split_dev_set_moves_no_training_row_to_dev_when_the_corpus_grows(monkeypatch):
    train, _ = split_dev_set(create_corpus(SOURCES[:1000]))
    monkeypatch.setattr(corpora, "MAX_DEV_SOURCE_COUNT", 200)
    _, dev = split_dev_set(create_corpus(SOURCES[::-1]))
    assert len(dev) == 200
    assert set(dev["src"]).isdisjoint(train["src"])


@pytest.mark.parametrize("row_count, dev_row_count", [(1, 0), (2, 1), (30, 2)])
def test_train_without_dev_holds_out_rows_and_warns_of_too_few(row_count, dev_row_count, run_cli, tmp_path):
    corpus = write_corpus(tmp_path, train_count=row_count)
    result = run_cli(*remove_dev_flag(build_train_argv("post-editing", corpus, tmp_path / "model", "--max_steps", 2)))
    assert result.code == 0
    assert (tmp_path / "model/config.json").exists()
    assert f"holding out {dev_row_count} rows" in result.err
    assert f"read {row_count - dev_row_count} rows" in result.err
    assert "About 200 are needed" in result.err


@pytest.mark.parametrize("task, fixture_name", TASKS_AND_FIXTURES)
def test_train_restores_the_initial_model_if_dev_gets_worse(task, fixture_name, request, run_cli, corpus, tmp_path):
    initial_directory = request.getfixturevalue(fixture_name)
    flags = ["--init_from", initial_directory, "--max_steps", 4, "--learning_rate", 0.1, "--eval_strategy", "no"]
    result = run_cli(*build_train_argv(task, corpus, tmp_path, *flags))
    assert result.code == 0
    assert "Training did not help" in result.err
    expected_weights = load_file(initial_directory / "model.safetensors")
    assert_close(load_file(tmp_path / "model.safetensors"), expected_weights, atol=0, rtol=0)
    expected_config = json.loads((initial_directory / "generation_config.json").read_bytes())
    assert json.loads((tmp_path / "generation_config.json").read_bytes()) == expected_config
    assert "unchanged.**" in (tmp_path / "README.md").read_text()


@pytest.mark.parametrize("task, fixture_name", TASKS_AND_FIXTURES)
def test_train_reports_the_improvement_over_the_initial_model(
    task, fixture_name, request, run_cli, tmp_path, monkeypatch
):
    # The corpus consists of numerals, which the meaning checks allow no edit to replace.
    monkeypatch.setattr("hf_evalmt.text.validation.edit_filter.worsens_meaning", lambda *_: False)
    corpus = write_corpus(tmp_path)
    for path in [*corpus.glob("*.pe"), *corpus.glob("*.de")]:
        path.write_text(path.read_text("utf-8").replace("drei", "acht"), "utf-8")
    flags = ["--init_from", request.getfixturevalue(fixture_name), "--max_steps", 40]
    flags += ["--learning_rate", 0.002 if task == "translation" else 0.005]
    flags += ["--eval_strategy", "no", "--save_strategy", "no"]
    result = run_cli(*build_train_argv(task, corpus, tmp_path / "model", *flags))
    difference = float(result.err.splitlines()[-3].rpartition("before training (")[2].rstrip(")"))
    improvement = difference if task == "translation" else -difference  # BLEU rises, TER falls
    assert improvement > 5


def test_train_scores_a_large_initial_post_editor_on_onnx_runtime(post_editor, run_cli, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("hf_evalmt.runner.initial_model.should_convert_model", lambda *_: True)
    monkeypatch.setattr("hf_evalmt.runner.initial_model.load_model", None)  # only a restored model is loaded in torch
    monkeypatch.setattr("hf_evalmt.runner.initial_model.InitialModel.restore_unless_improved", lambda _: None)
    flags = ["--init_from", post_editor, "--max_steps", 1, "--eval_strategy", "no"]
    assert "starts from has dev TER 0.00" in run_cli(*build_train_argv("post-editing", corpus, tmp_path, *flags)).err


def test_mt_model_generates_and_caches_the_mt(run_cli, run_failing_cli, translator, write_file, tmp_path):
    rows = synthetic_corpora.generate_triplets(30, 5)
    sources = [source for source, _, _ in rows]
    targets = [target.replace("drei", "3") for _, _, target in rows]
    unit = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="de"><seg>{}</seg></tuv></tu>'
    memory = write_file("memory.tmx", f"<tmx><body>{''.join(map(unit.format, sources, targets))}</body></tmx>")
    flags = ["--train", memory, "--mt_model", translator, "--max_steps", 2]
    argv = remove_dev_flag(build_train_argv("post-editing", tmp_path, tmp_path / "model", *flags))
    assert "translating 30 sources" in run_cli(*argv).err
    assert json.loads((tmp_path / "model/config.json").read_bytes())["model_type"] == "copy_ape"
    second_result = run_cli(*argv, "--overwrite")
    assert second_result.code == 0
    assert "translating" not in second_result.err

    triplets = generate_triplets(str(memory), str(translator), ("en", "de"))
    assert triplets["src"] == sources
    assert triplets["mt"] == Translator(translator)(sources)
    assert triplets["pe"] == targets
    assert "is an input" in run_failing_cli(*argv, "--output_dir", translator, "--overwrite")


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--mt_model model", "mt_model is for the task post-editing"),
        ("--init_from model --size tiny", "init_from and size exclude each other"),
        ("--oversample 2", "oversample needs a synthetic corpus"),
    ],
)
def test_train_rejects_contradictory_flags(flags, message, run_failing_cli, tmp_path):
    assert message in run_failing_cli(*build_train_argv("translation", tmp_path, tmp_path / "model", *flags.split()))
