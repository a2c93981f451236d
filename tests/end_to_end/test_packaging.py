"""The package as users install it: from a wheel or a git URL, and run outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hf_evalmt import Translator, __version__

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE_FLAGS = ["--no-deps", "--no-build-isolation", "--no-index"]


def read_package_files(parent_directory):
    paths = [path for path in (parent_directory / "hf_evalmt").rglob("*") if path.is_file()]
    return {path.relative_to(parent_directory): path.read_bytes() for path in paths if "__pycache__" not in path.parts}


def install_package(requirement, site_directory):
    subprocess.run(
        [*PIP, "install", *OFFLINE_FLAGS, "--no-compile", "--target", site_directory, requirement], check=True
    )


def run_installed_cli(site_directory, *argv):
    environment = os.environ | {"PYTHONPATH": str(site_directory)}
    command = [site_directory / "bin/hf-evalmt", *argv]
    result = subprocess.run(command, cwd=site_directory.parent, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


@pytest.fixture
def source_directory(tmp_path):
    directory = tmp_path / "source"
    shutil.copytree(ROOT / "hf_evalmt", directory / "hf_evalmt", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, directory)
    return directory


def test_git_install_contains_every_package_file(source_directory, tmp_path):
    for command_line in ("init -q", "add -A", "-c user.name=test -c user.email=test@example.org commit -qm copy"):
        subprocess.run(["git", *command_line.split()], cwd=source_directory, check=True)
    install_package(f"git+{source_directory.as_uri()}", tmp_path / "site")
    assert read_package_files(tmp_path / "site") == read_package_files(source_directory)
    assert run_installed_cli(tmp_path / "site", "--version").stdout == f"{__version__}\n"


def test_wheel_install_runs_the_demo_outside_the_checkout(source_directory, tmp_path, tiny_t5):
    site_directory = tmp_path / "site"
    subprocess.run([*PIP, "wheel", *OFFLINE_FLAGS, "--wheel-dir", tmp_path, source_directory], check=True)
    install_package(next(tmp_path.glob("*.whl")), site_directory)
    assert read_package_files(site_directory) == read_package_files(source_directory)
    assert (site_directory / "hf_evalmt/py.typed").exists()

    # A random model decodes up to the length limit, so keep only two rows of each decoded split.
    for split in ("dev", "test"):
        path = site_directory / f"hf_evalmt/demo/{split}.tsv"
        path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:3]))
    argv = ["demo", "--init_from", tiny_t5, "--num_train_epochs", "0.02"]
    result = run_installed_cli(site_directory, *argv)
    assert str(site_directory / "hf_evalmt/demo/train.tsv") in result.stderr
    assert "after: fine-tuned translator" in result.stdout
    assert result.stdout.endswith("translate demo/translator\n")
    assert "<article" in (tmp_path / "demo/report.html").read_text("utf-8")


def test_t5_small_still_translates_after_training_with_the_evaluator(run_cli, t5_small, write_file, tmp_path):
    rows = "en\tde\nOpen {0}.\tÖffnen Sie {0}.\nThe file was saved.\tDie Datei wurde gespeichert.\n"
    pairs = write_file("pairs.tsv", rows)
    flags = ["--task", "translation", "--train", pairs, "--dev", pairs, "--source_lang", "en", "--target_lang", "de"]
    flags += ["--max_steps", 2, "--phase_switch", 0.5, "--eval_strategy", "no", "--save_strategy", "no"]
    result = run_cli("train", *flags, "--init_from", t5_small, "--output_dir", tmp_path / "model")
    assert result.code == 0
    assert "guidance " in result.err
    assert "base_model: google-t5/t5-small" in (tmp_path / "model/README.md").read_text("utf-8")
    translator = Translator(tmp_path / "model")
    assert translator(["The file was saved."]) == ["Die Datei wurde gespeichert."]
    tokenizer = translator.engine.tokenizer
    assert tokenizer.decode(tokenizer.encode(["Öffnen {0}"])[0]) == "Öffnen {0}"
