import json
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import transformers
from huggingface_hub import ModelCard

from hf_evalmt import EvalMTTrainer, EvalMTTrainingArguments, Translator, pipeline
from hf_evalmt.engines.model_loading import load_model
from hf_evalmt.engines.protocols import NEVER_EDIT
from tests.support.corpora import build_train_argv, write_corpus
from tests.support.mock_hub import TOKEN, serve_mock_hub

# It runs in a child process, because huggingface_hub reads HF_ENDPOINT on import.
PUSH_AND_LOAD_SCRIPT = """
import gc, json, sys
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
import hf_evalmt, hf_evalmt.models
from hf_evalmt.cli.main import main
gc.freeze()  # each `Trainer.train` runs a full garbage collection
model_directory, commands = json.loads(sys.argv[1])
AutoModelForSeq2SeqLM.from_pretrained(model_directory).push_to_hub("team/model")
AutoTokenizer.from_pretrained(model_directory).push_to_hub("team/model")
assert [main(argv) for argv in commands] == [0, 0]
outputs = {name: hf_evalmt.Translator(f"team/{name}", fp32=True)(["one two"]) for name in ("model", "translation")}
outputs["post-editing"] = hf_evalmt.PostEditor("team/post-editing", fp32=True)(["one two"], ["eins zwo"])
print(json.dumps(outputs))
"""


@pytest.fixture(scope="module")
def uploads(tmp_path_factory, corpus, translator, post_editor, tiny_t5):
    """The mock Hub's repositories after three uploads, and the outputs of the models downloaded from it."""
    directory = tmp_path_factory.mktemp("uploads")
    corpus_with_small_dev = write_corpus(directory, dev_count=3)
    commands = []
    for task, task_corpus, init_from, hub_strategy in (
        ("translation", corpus_with_small_dev, tiny_t5, "every_save"),
        ("post-editing", corpus, post_editor, "end"),
    ):
        (directory / task).mkdir()
        (directory / task / "notes.txt").write_text("private")
        flags = ["--init_from", init_from, "--max_steps", 2, "--learning_rate", 1e-6, "--report_to", "tensorboard"]
        flags += ["--push_to_hub", "--hub_model_id", f"team/{task}", "--hub_token", TOKEN]
        commands.append(build_train_argv(task, task_corpus, directory / task, *flags, "--hub_strategy", hub_strategy))
    command = [sys.executable, "-c", PUSH_AND_LOAD_SCRIPT, json.dumps([str(translator), commands])]
    with serve_mock_hub(directory / "hf_home") as (hub, environment):
        stdout = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True, timeout=300).stdout
    return SimpleNamespace(directory=directory, repos=hub.repos, outputs=json.loads(stdout))


def test_uploaded_models_produce_same_output(uploads):
    assert uploads.outputs["model"] == ["eins zwei"]
    assert uploads.outputs["translation"] == Translator(uploads.directory / "translation", fp32=True)(["one two"])
    assert uploads.outputs["post-editing"] == ["eins zwei"]


def test_upload_excludes_tokens_paths_pickles_and_training_text(uploads, session_directory, corpus):
    sentences = [line for line in (corpus / "train.de").read_text("utf-8").splitlines() if line.count(" ") > 2][:50]
    assert sorted(uploads.repos) == ["team/model", "team/post-editing", "team/translation"]
    for files in uploads.repos.values():
        assert {name.rpartition(".")[2] for name in files} == {"json", "safetensors", "py", "md"}
        for secret in (TOKEN, str(session_directory), *sentences):
            assert [name for name, content in files.items() if secret.encode() in content] == []


@pytest.mark.parametrize("fixture_name", ["translator", "post_editor"])
def test_model_card_has_metadata_scores_and_runnable_snippet(fixture_name, request, monkeypatch, capsys):
    model_directory = request.getfixturevalue(fixture_name)
    card = ModelCard.load(model_directory / "README.md")
    assert card.data.language == ["en", "de"]
    assert "nrefs:1" in card.text
    assert {result.metric_type: result.metric_value for result in card.data.eval_results}["bleu"] > 90
    monkeypatch.chdir(model_directory.parent)
    snippet = re.search(r"```python\n(.*?)```", card.text, re.S)[1]
    capsys.readouterr()
    assert pipeline is transformers.pipeline
    exec(snippet.replace("Your source.", "one two").replace("Its machine translation.", "eins zwo"))
    assert capsys.readouterr().out == "eins zwei\n"


def test_model_card_opens_with_the_gain_and_names_no_task_for_a_post_editor(post_editor):
    card = ModelCard.load(post_editor / "README.md")
    assert card.data.pipeline_tag is None
    assert re.search(r"On 40 dev rows its TER is \*\*0.00\*\*, against [\d.]+ for", card.text.split("## Use")[0])


def test_model_card_uses_the_package_if_only_single_edits_have_a_gain(post_editor, tmp_path, capsys, monkeypatch):
    model, tokenizer = load_model(post_editor, "cpu")
    model.generation_config.conservativeness = NEVER_EDIT
    model.config.calibration = {"edits": {"constant": 1.0}}
    EvalMTTrainer(model, EvalMTTrainingArguments(tmp_path / "model"), processing_class=tokenizer).save_model()
    card = ModelCard.load(tmp_path / "model/README.md")
    assert "| conservativeness | infinite |" in card.text
    monkeypatch.chdir(tmp_path)
    snippet = re.search(r"```python\n(.*?)```", card.text, re.S)[1]
    assert snippet.startswith("from hf_evalmt import pipeline")
    capsys.readouterr()
    exec(snippet.replace("Your source.", "one two").replace("Its machine translation.", "eins zwo"))
    assert capsys.readouterr().out == "eins zwei\n"


def test_model_card_names_the_license_of_the_first_backbone(corpus, tiny_t5, run_cli, tmp_path):
    shutil.copytree(tiny_t5, tmp_path / "0")
    (tmp_path / "0/README.md").write_text("---\nlicense: apache-2.0\n---\n")
    for index in (1, 2):
        flags = ["--init_from", tmp_path / str(index - 1), "--max_steps", 1, "--eval_strategy", "no"]
        assert run_cli(*build_train_argv("post-editing", corpus, tmp_path / str(index), *flags)).code == 0
    assert "licence is `apache-2.0`" in (tmp_path / "2/README.md").read_text("utf-8")
