"""The code blocks, links and reference of the documentation.

Set EVALMT_DOCS_ROOT to another checkout to test its README.md and docs/ against this code.
"""

import filecmp
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hf_evalmt
from tests.support.mock_hub import serve_mock_hub
from tests.support.model_factories import save_backbone

ROOT = Path(__file__).parents[2]
DOCS_ROOT = Path(os.environ.get("EVALMT_DOCS_ROOT") or ROOT).resolve()
PAGES = [DOCS_ROOT / "README.md", *sorted(DOCS_ROOT.glob("C*.md")), *sorted((DOCS_ROOT / "docs").rglob("*.md"))]
REFERENCE_PATH = ROOT / "docs/reference.md"
GENERATOR_PATH = ROOT / "docs/generate_reference.py"
TRIPLET_CORPORA = ("data", "wmt-ape-en-de", "wmt-ape-en-de-nmt", "mlqe-pe-ro-en", "mlqe-pe-en-zh")


@pytest.fixture
def working_directory(tmp_path, corpus, translator, post_editor, tiny_t5):
    """Holds small models and corpora at the paths that the documentation uses."""
    directories = {"my-translator": translator, "my-editor": post_editor, "google-t5/t5-small": tiny_t5}
    for name, directory in (directories | {"training_scripts": ROOT / "training_scripts"}).items():
        shutil.copytree(directory, tmp_path / name)
    save_backbone("xlm-roberta", tmp_path / "FacebookAI/xlm-roberta-base")
    for path in corpus.iterdir():
        content = b"".join(path.read_bytes().splitlines(keepends=True)[:6])
        names = [f"{name}/{path.name}" for name in TRIPLET_CORPORA]
        for name in [*names, f"multi30k/{path.stem}.tok{path.suffix}"]:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content)
    shutil.copytree(DOCS_ROOT / "docs/examples", tmp_path, dirs_exist_ok=True)
    return tmp_path


def test_docs_code_blocks_run(working_directory):
    results_path = working_directory / "snippet_results.json"
    command = [sys.executable, "-m", "tests.end_to_end.snippets", "--results", results_path, *PAGES]
    if ROOT.resolve() != DOCS_ROOT:  # its make targets and benchmarks are not this checkout's
        command.append("--skip_checkout_commands")
    # huggingface_hub reads HF_ENDPOINT on import, so the blocks need a new interpreter. The session's HF_HOME holds
    # the cached conversions of the shared models.
    with serve_mock_hub(os.environ["HF_HOME"]) as (hub, environment):
        search_path = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
        environment |= {"EVALMT_DATA": str(working_directory), "PYTHONPATH": search_path}
        subprocess.run(command, cwd=working_directory, env=environment, check=True)
    results = json.loads(results_path.read_bytes())
    failures = [f"{result['location']}\n{result['error']}" for result in results if result["error"]]
    assert not failures, "\n".join(failures)
    assert len(results) == sum(page.read_text("utf-8").count("```") for page in PAGES) // 2
    assert "team/tuned" in hub.repos


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_docs_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def get_reference_section(heading):
    return REFERENCE_PATH.read_text("utf-8").partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def test_reference_is_current(tmp_path):
    # A new interpreter, because `HfArgumentParser` in other tests modifies the field types of `RunConfig`.
    output_path = tmp_path / "reference.md"
    subprocess.run([sys.executable, GENERATOR_PATH, "--output", output_path], check=True)
    assert filecmp.cmp(output_path, REFERENCE_PATH, shallow=False), "run `python docs/generate_reference.py`"


def test_reference_covers_public_names():
    documented_names = re.findall(r"^### (\w+)", get_reference_section("Python API"), re.MULTILINE)
    names_without_heading = {"EvalMTTrainingArguments", "pipeline"}
    assert set(hf_evalmt.__all__) - set(documented_names) == names_without_heading


def test_reference_lists_jsonl_fields():
    from hf_evalmt.inference.post_editing.result import PostEdit
    from hf_evalmt.inference.scorer import QualityEstimate
    from hf_evalmt.inference.translator import Translation

    field_names = {
        *PostEdit("", "", "", from_memory=True).to_dict(),
        *Translation("", "", [], from_memory=True).to_dict(),
        *QualityEstimate.__dataclass_fields__,
    }
    assert field_names <= set(re.findall(r"`(\w+)`", get_reference_section("JSONL fields")))


@pytest.mark.parametrize("heading", ["Warnings", "Errors"])
def test_reference_messages_occur_in_source(heading):
    source = "".join(path.read_text("utf-8") for path in (ROOT / "hf_evalmt").rglob("*.py"))
    first_cells = re.findall(r"^\|([^|]*)", get_reference_section(heading), re.MULTILINE)
    messages = re.findall(r"`([^`]+)`", "".join(first_cells))
    assert messages
    assert [message for message in messages if message not in source] == []
