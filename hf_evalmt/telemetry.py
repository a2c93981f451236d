"""Disables the telemetry of our dependencies, because the text that users process is confidential.

- ONNX Runtime stores a device id and an event database in the user's cache directory, and uploads the events.
- huggingface_hub adds details of the environment to its user agent, as do Transformers and kernels, which read the same
  setting. It also lets hf_xet report transfer statistics.
- datasets and evaluate report the name of each dataset or metric that they load to a download counter.
"""

import os
import sys

_OPT_OUT_VARIABLES = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
# The libraries copy those variables into these attributes when they are imported.
_OPT_OUT_ATTRIBUTES = (
    ("huggingface_hub.constants", "HF_HUB_DISABLE_TELEMETRY", True),
    ("datasets.config", "HF_UPDATE_DOWNLOAD_COUNTS", False),
    ("evaluate.config", "HF_UPDATE_DOWNLOAD_COUNTS", False),
)


def disable_telemetry() -> None:
    """Opt out for libraries that are imported later and for those that are imported already. Imports none of them."""
    os.environ.update(_OPT_OUT_VARIABLES)
    for module_name, attribute_name, value in _OPT_OUT_ATTRIBUTES:
        if module := sys.modules.get(module_name):
            setattr(module, attribute_name, value)
    if onnxruntime := sys.modules.get("onnxruntime"):
        onnxruntime.disable_telemetry_events()
