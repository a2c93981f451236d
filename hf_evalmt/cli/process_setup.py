"""Logging, progress bars and allocator settings. They affect the whole process, so only the commands apply them."""

import ctypes
import logging
import os
import platform
import sys

from tqdm import tqdm

_M_TRIM_THRESHOLD = -1  # parameter numbers of glibc's mallopt
_M_MMAP_THRESHOLD = -3


class _TqdmHandler(logging.Handler):
    """Writes records to standard error without breaking a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


def create_progress_bar(segment_count: int | None) -> tqdm:
    """Return a bar that appears after one second, and only on a terminal."""
    return tqdm(total=segment_count, unit=" segments", disable=None, delay=1, smoothing=0)


def _configure_logging() -> None:
    logger = logging.getLogger("hf_evalmt")
    logger.handlers = [_TqdmHandler()]
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    if not sys.stderr.isatty():
        for variable in ("HF_HUB_DISABLE_PROGRESS_BARS", "HF_DATASETS_DISABLE_PROGRESS_BARS"):
            os.environ.setdefault(variable, "1")


def _configure_allocator() -> None:
    # oneDNN caches a bf16 kernel for each tensor shape. Shapes seldom recur here, and a large cache fragments the heap.
    for variable in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "64")
    # By default glibc returns each large tensor's pages to the OS, and the next step has to fault them in again.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**28)


def set_up_process() -> None:
    """Log to standard error, hide library progress bars when it is redirected, and keep freed memory for reuse."""
    _configure_logging()
    _configure_allocator()
