import gc
import io
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock
from hypothesis import settings

from hf_evalmt.cli.main import main
from tests.support.corpora import build_train_argv, write_corpus

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.environ["OMP_NUM_THREADS"] = "1"  # set before torch loads: each xdist worker has one core
os.environ["TOKENIZERS_PARALLELISM"] = "false"
gc.set_threshold(50_000)

# These run first, so that the xdist workers finish together. The first two need no shared model at their start; the
# second then builds `post_editor` while the third builds `translator`.
SLOWEST_FILES = [
    "training/test_distributed.py",
    "inference/test_hints.py",
    "engines/test_speculative_search.py",
    "end_to_end/test_packaging.py",
    "end_to_end/test_interruptions.py",
    "end_to_end/test_docs.py",
    "runner/test_training_scripts.py",
    "hub/test_publishing.py",
    "runner/test_continued_training.py",
    "engines/test_onnx_engine.py",
    "metrics/test_scores.py",
    "training/test_reporting.py",
    "training/test_trainer.py",
]


def pytest_collection_modifyitems(items):
    index_by_path = {Path(__file__).parent / name: index for index, name in enumerate(SLOWEST_FILES)}
    items.sort(key=lambda item: index_by_path.get(item.path, len(SLOWEST_FILES)))


def pytest_unconfigure():
    gc.unfreeze()  # at exit, Triton's bindings report frozen objects as leaks


@pytest.fixture(scope="module", autouse=True)
def frozen_heap():
    """Exclude existing objects from garbage collection: each `Trainer.train` runs a full collection."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def session_directory(tmp_path_factory, worker_id):
    """A temporary directory that all xdist workers of one run share."""
    base_directory = tmp_path_factory.getbasetemp()
    return base_directory if worker_id == "master" else base_directory.parent


@pytest.fixture(scope="session")
def build_once(session_directory):
    """Call `build(directory)` once for all workers, and return the directory."""

    def build_directory(name, build):
        directory = session_directory / "shared" / name
        marker = directory.with_name(f"{name}.complete")
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory.with_name(f"{name}.lock")):
            if not marker.exists():
                build(directory)
                marker.touch()
        return directory

    return build_directory


@pytest.fixture(scope="session", autouse=True)
def isolated_caches(session_directory):
    """Downloaded models stay shared; everything that the tests write goes to a temporary HF_HOME."""
    from huggingface_hub import constants

    home = session_directory / "hf_home"
    os.environ.update(HF_HUB_CACHE=constants.HF_HUB_CACHE, HF_HOME=str(home))
    constants.HF_HOME = str(home)
    if datasets := sys.modules.get("datasets"):
        datasets.config.HF_DATASETS_CACHE = home / "datasets"


@pytest.fixture(autouse=True)
def torch_seed():
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)


@pytest.fixture
def run_cli(capfd, monkeypatch):
    """Run `hf-evalmt` in this process."""

    def run_command(*argv, stdin=b""):
        capfd.readouterr()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        code = main([str(argument) for argument in argv])
        out, err = capfd.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run_command


@pytest.fixture
def run_failing_cli(run_cli):
    """Run a command that must fail, and return its one-line message."""

    def run_command(*argv, **options):
        result = run_cli(*argv, **options)
        assert result.code == 1
        assert result.out == ""
        assert "Traceback" not in result.err
        message = result.err.splitlines()[-1]
        assert message.startswith("hf-evalmt: ")
        return message

    return run_command


@pytest.fixture
def write_file(tmp_path):
    def write_content(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write_content


@pytest.fixture(scope="session")
def data_directory():
    if not Path(os.environ.get("EVALMT_DATA") or "missing").is_dir():
        pytest.skip("EVALMT_DATA is not set")
    return Path(os.environ["EVALMT_DATA"])


@pytest.fixture(scope="session")
def t5_small():
    from transformers import AutoConfig

    try:
        AutoConfig.from_pretrained("google-t5/t5-small")
    except OSError:
        pytest.skip("t5-small cannot be downloaded")
    return "google-t5/t5-small"


@pytest.fixture(scope="session")
def tiny_t5(build_once):
    from tests.support.model_factories import save_backbone

    return build_once("t5", lambda directory: save_backbone("t5", directory))


@pytest.fixture(scope="session")
def corpus(build_once):
    return build_once("corpus", write_corpus)


@pytest.fixture(scope="session")
def translator(corpus, build_once):
    """The directory of a translator that has learned the synthetic task."""

    def train_model(directory):
        from tests.support.shallow_preset import patch_layer_count

        argv = build_train_argv("translation", corpus, directory, "--max_steps", 260, "--learning_rate", 0.002)
        with patch_layer_count(2):
            assert main(argv) == 0

    return build_once("translator", train_model)


@pytest.fixture(scope="session")
def post_editor(corpus, build_once):
    """The directory of a post-editor that has learned the synthetic task."""

    def train_model(directory):
        assert (
            main(build_train_argv("post-editing", corpus, directory, "--max_steps", 400, "--learning_rate", 0.005)) == 0
        )

    return build_once("post-editor", train_model)
