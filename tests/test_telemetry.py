import os
import subprocess
import sys

import pytest

IMPORT_LIBRARIES = "import datasets.config, huggingface_hub.constants"
DISABLE_TELEMETRY = "from hf_evalmt.telemetry import disable_telemetry; disable_telemetry()"
PRINT_SETTINGS = "print(datasets.config.HF_UPDATE_DOWNLOAD_COUNTS, huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY)"


@pytest.mark.parametrize("statements", [(IMPORT_LIBRARIES, DISABLE_TELEMETRY), (DISABLE_TELEMETRY, IMPORT_LIBRARIES)])
def test_disable_telemetry_works_in_either_import_order(statements, tmp_path):
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    argv = [sys.executable, "-c", "\n".join([*statements, PRINT_SETTINGS])]
    assert subprocess.check_output(argv, env=environment, text=True) == "False True\n"
