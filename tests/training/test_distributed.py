import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close
from transformers import AutoModelForSeq2SeqLM

from tests.support.corpora import write_corpus
from tests.support.model_factories import save_backbone
from tests.training import distributed_worker
from tests.training.distributed_worker import MODEL_FACTORIES, TASKS, evaluate_seven_rows, run_one_step

FSDP_CONFIG = Path(__file__).parents[2] / "training_scripts/accelerate/fsdp.yaml"


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    """The corpus and the outputs of `distributed_worker`."""
    directory = write_corpus(tmp_path_factory.mktemp("distributed"), train_count=120, dev_count=3)
    (directory / "backbone").mkdir()
    save_backbone("m2m_100", directory / "backbone")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    command = [sys.executable, "-m", "accelerate.commands.launch", "--config_file", FSDP_CONFIG]
    command += ["--main_process_ip", "127.0.0.1", "--main_process_port", str(port)]
    subprocess.run([*command, "-m", distributed_worker.__name__, directory], check=True, timeout=600)
    return directory


def read_logged_values(model_directory, name):
    log_history = json.loads((model_directory / "training_log.json").read_bytes())
    return [entry[name] for entry in log_history if name in entry]


@pytest.mark.parametrize("create_model", MODEL_FACTORIES)
def test_gradients_and_loss_terms_are_independent_of_batch_split(create_model, run_directory, tmp_path):
    expected = run_one_step(create_model, tmp_path, batch_size=8, accumulation_steps=1)
    assert_close(run_one_step(create_model, tmp_path, batch_size=2, accumulation_steps=4), expected)
    assert_close(torch.load(run_directory / "results.pt")[create_model.__name__], expected)
    assert_close(torch.load(run_directory / "results.pt")["graphs"][create_model.__name__], expected)


def test_ddp_evaluation_of_odd_row_count_matches_single_process(run_directory, tmp_path):
    expected = evaluate_seven_rows(run_directory / "ddp-uninterrupted", run_directory, tmp_path)
    assert torch.load(run_directory / "results.pt")["scores"] == expected


def test_ddp_publishes_model_from_rank_zero_only(run_directory):
    assert (run_directory / "writer_ranks").read_text() == "00"


@pytest.mark.parametrize(
    "resumed, uninterrupted", [("ddp-resumed", "ddp-uninterrupted"), ("fsdp-resumed", "fsdp-post-editing")]
)
def test_distributed_run_resumes_exactly(resumed, uninterrupted, run_directory):
    actual = load_file(run_directory / resumed / "model.safetensors")
    assert_close(actual, load_file(run_directory / uninterrupted / "model.safetensors"), atol=0, rtol=0)


@pytest.mark.parametrize("task", TASKS)
def test_fsdp_logs_same_metrics_as_ddp(task, run_directory):
    for name in ("loss", "grad_norm", "eval_loss", "eval_bleu", "average_loss"):
        expected = read_logged_values(run_directory / f"ddp-{task}", name)
        assert expected
        assert read_logged_values(run_directory / f"fsdp-{task}", name) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("task", TASKS)
def test_fsdp_saves_loadable_model_with_same_config_as_ddp(task, run_directory):
    fsdp_directory, ddp_directory = run_directory / f"fsdp-{task}", run_directory / f"ddp-{task}"
    assert (fsdp_directory / "config.json").read_text() == (ddp_directory / "config.json").read_text()
    expected_count = AutoModelForSeq2SeqLM.from_pretrained(ddp_directory).num_parameters()
    assert AutoModelForSeq2SeqLM.from_pretrained(fsdp_directory).num_parameters() == expected_count


def test_fsdp_post_editor_is_calibrated_and_card_reports_muon_disabled(run_directory):
    model_directory = run_directory / "fsdp-post-editing"
    card = (model_directory / "README.md").read_text()
    assert read_logged_values(model_directory, "calibration_runtime")
    assert "Unedited MT" in card
    assert "| muon | False |" in card
