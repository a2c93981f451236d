"""Creates the engine for a post-editor: ONNX Runtime on a CPU, and torch on a GPU or in fp32."""

import logging
from functools import partial
from pathlib import Path

from ...errors import InputError
from ..conversion_cache import get_or_create_conversion
from ..model_resolution import is_onnx_export
from ..protocols import PostEditingEngine
from ..selection import Runtime, select_engine
from .graph_format import GRAPH_FORMAT

logger = logging.getLogger(__name__)


def convert_to_onnx(model_directory: Path, output_directory: Path) -> None:
    """Load a post-editor's checkpoint and write its ONNX export."""
    from ..model_loading import load_model
    from .onnx_export import export_onnx

    model, tokenizer = load_model(model_directory, "cpu")
    logger.info("Converting the post-editor for ONNX Runtime")
    export_onnx(model, tokenizer, output_directory)


def create_post_editing_engine(
    model_directory: Path, device: str | None, fp32: bool, batch_size: int | None
) -> PostEditingEngine:
    """Return the fastest engine that works. A checkpoint is converted for ONNX Runtime on first use."""
    is_export = is_onnx_export(model_directory)

    def create_onnx_engine(device: str) -> PostEditingEngine:
        from .onnx_engine import OnnxEngine

        if is_export:
            return OnnxEngine(model_directory, batch_size)
        convert = partial(convert_to_onnx, model_directory)
        return OnnxEngine(get_or_create_conversion(model_directory, f"onnx {GRAPH_FORMAT}", convert), batch_size)

    def create_torch_engine(device: str) -> PostEditingEngine:
        from ..model_loading import load_model
        from .torch_engine import TorchEngine

        return TorchEngine(*load_model(model_directory, device))

    onnx_runtime = Runtime("ONNX Runtime", create_onnx_engine, device_types=("cpu",))
    if not is_export:
        return select_engine(None if fp32 else onnx_runtime, Runtime("torch", create_torch_engine), device)
    if fp32 or device not in (None, "cpu"):
        raise InputError(
            f"{model_directory}: an exported post-editor runs only on a CPU, in the precision of its export"
        )
    return onnx_runtime.start_engine("cpu")
