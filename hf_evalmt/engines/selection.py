"""The choice of device and runtime, for both tasks. torch is imported only if the choice depends on it."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .protocols import UnsupportedModelError

logger = logging.getLogger(__name__)


class UnsupportedDeviceError(Exception):
    """A runtime cannot use this device, for example because a CUDA library is missing."""


@dataclass(frozen=True)
class Runtime[Engine]:
    """One way to run a model. `create_engine` takes a device such as `cpu` or `cuda:1`."""

    name: str
    create_engine: Callable[[str], Engine]
    device_types: tuple[str, ...] | None = None  # None allows every type

    def supports_device(self, device: str) -> bool:
        return self.device_types is None or device.partition(":")[0] in self.device_types

    def start_engine(self, device: str) -> Engine:
        """Create the engine, and log which it is."""
        engine = self.create_engine(device)
        logger.info(f"Using {self.name} on {device}")
        return engine


def has_cuda_device() -> bool:
    """Ask CTranslate2, which is much faster to import than torch."""
    import ctranslate2

    return ctranslate2.get_cuda_device_count() > 0


def get_default_torch_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _iterate_optimized_devices(requested_device: str | None) -> Iterator[str]:
    """Yield the devices on which the optimized runtime is faster than torch on its best device, fastest first."""
    if requested_device is not None:
        yield requested_device
        return
    if has_cuda_device():
        yield "cuda"
        if get_default_torch_device() == "cuda":
            return
    yield "cpu"


def select_engine[Engine](
    optimized_runtime: Runtime[Engine] | None, torch_runtime: Runtime[Engine], requested_device: str | None
) -> Engine:
    """Create the fastest engine that works, and log which it is.

    The order is: the optimized runtime on a GPU, torch on a GPU, the optimized runtime on the CPU, torch on the CPU.

    Args:
        optimized_runtime: CTranslate2 or ONNX Runtime, or None to use torch only.
        torch_runtime: The fallback, which runs every model.
        requested_device: Restricts the choice to this device.

    Returns:
        The engine.
    """
    if optimized_runtime is not None:
        for device in filter(optimized_runtime.supports_device, _iterate_optimized_devices(requested_device)):
            try:
                return optimized_runtime.start_engine(device)
            except (UnsupportedModelError, UnsupportedDeviceError) as error:
                logger.info(f"Cannot use {optimized_runtime.name} on {device}: {error}")
            except OSError as error:
                logger.warning(f"Using a slower engine, because the converted model cannot be cached: {error}")
    return torch_runtime.start_engine(requested_device or get_default_torch_device())
