import json
import shutil
import subprocess
import sys

import torch
from safetensors.torch import load_file

from hf_evalmt import Translator
from tests.support.mock_hub import serve_mock_hub

DOWNLOAD_SCRIPT = """
import json
from hf_evalmt.engines.model_resolution import resolve_model_directory
print(json.dumps([str(resolve_model_directory(repo_id)) for repo_id in ("team/pickled", "team/both")]))
"""


def test_download_includes_pickled_weights_only_without_safetensors(tiny_t5, tmp_path):
    directory = shutil.copytree(tiny_t5, tmp_path / "model")
    torch.save(load_file(directory / "model.safetensors"), directory / "pytorch_model.bin")
    files = {path.name: path.read_bytes() for path in directory.iterdir()}
    with serve_mock_hub(tmp_path / "home") as (hub, environment):
        hub.repos["team/both"] = files
        hub.repos["team/pickled"] = {name: content for name, content in files.items() if name != "model.safetensors"}
        output = subprocess.check_output([sys.executable, "-c", DOWNLOAD_SCRIPT], env=environment)
    pickled_snapshot, safetensors_snapshot = (tmp_path / path for path in json.loads(output))
    assert [path.name for path in pickled_snapshot.glob("*model*")] == ["pytorch_model.bin"]
    assert [path.name for path in safetensors_snapshot.glob("*model*")] == ["model.safetensors"]
    options = {"languages": ("en", "de"), "fp32": True}
    assert Translator(pickled_snapshot, **options)(["one two"]) == Translator(tiny_t5, **options)(["one two"])
