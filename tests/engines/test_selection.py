import logging

import ctranslate2
import pytest
import torch

from hf_evalmt.engines.protocols import UnsupportedModelError
from hf_evalmt.engines.selection import Runtime, UnsupportedDeviceError, select_engine
from hf_evalmt.engines.translation import ctranslate2_engine
from hf_evalmt.engines.translation.factory import create_translation_engine

TORCH_RUNTIME = Runtime("torch", lambda device: f"torch on {device}")


def create_stub_runtime(errors_by_device, device_types=("cpu", "cuda")):
    def create_engine(device):
        if device in errors_by_device:
            raise errors_by_device[device]
        return f"optimized on {device}"

    return Runtime("optimized", create_engine, device_types)


WORKING = create_stub_runtime({})
CPU_ONLY = create_stub_runtime({}, device_types=("cpu",))
WITHOUT_CUBLAS = create_stub_runtime({"cuda": UnsupportedDeviceError("libcublas.so.12 is missing")})
WITH_UNSUPPORTED_MODEL = create_stub_runtime({"cpu": UnsupportedModelError("unknown model type")})


@pytest.mark.parametrize(
    "runtime, requested_device, has_gpu, torch_has_cuda, expected",
    [
        (WORKING, None, False, False, "optimized on cpu"),
        (WORKING, None, True, False, "optimized on cuda"),
        (WORKING, "cpu", True, True, "optimized on cpu"),
        (WORKING, "cuda:1", True, True, "optimized on cuda:1"),
        (WORKING, "mps", False, False, "torch on mps"),
        (WITHOUT_CUBLAS, None, True, True, "torch on cuda"),
        (WITHOUT_CUBLAS, None, True, False, "optimized on cpu"),
        (WITHOUT_CUBLAS, "cuda", True, False, "torch on cuda"),
        (CPU_ONLY, None, True, True, "torch on cuda"),
        (CPU_ONLY, None, True, False, "optimized on cpu"),
        (WITH_UNSUPPORTED_MODEL, None, False, False, "torch on cpu"),
        (None, None, True, True, "torch on cuda"),
    ],
)
def test_select_engine_returns_and_logs_the_fastest_working_engine(
    runtime, requested_device, has_gpu, torch_has_cuda, expected, monkeypatch, caplog
):
    caplog.set_level(logging.INFO, "hf_evalmt")
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: int(has_gpu))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: torch_has_cuda)
    assert select_engine(runtime, TORCH_RUNTIME, requested_device) == expected
    assert caplog.messages[-1] == f"Using {expected}"


def test_select_engine_logs_the_reason_for_a_fallback(caplog):
    caplog.set_level(logging.INFO, "hf_evalmt")
    select_engine(WITHOUT_CUBLAS, TORCH_RUNTIME, "cuda")
    assert caplog.messages[0] == "Cannot use optimized on cuda: libcublas.so.12 is missing"


@pytest.mark.parametrize(
    "gpu_compute_types, expected",
    [({"float16", "bfloat16"}, "bfloat16"), ({"float16"}, "float32"), (None, "int8_float32")],
)
def test_ctranslate2_never_uses_fp16_and_falls_back_to_int8(gpu_compute_types, expected, tmp_path, monkeypatch):
    def get_compute_types(device_type, device_index):
        if device_type == "cpu":
            return {"int8_float32"}
        if gpu_compute_types is None:
            raise RuntimeError("libcublas.so.12 is missing")
        return gpu_compute_types

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    monkeypatch.setattr(ctranslate2, "get_supported_compute_types", get_compute_types)
    monkeypatch.setattr(ctranslate2_engine, "get_or_create_conversion", lambda *_: tmp_path)
    monkeypatch.setattr(ctranslate2_engine, "CTranslate2Engine", lambda _, __, compute_type, ___: compute_type)
    assert create_translation_engine(tmp_path, None, False, None, (None, None)) == expected
