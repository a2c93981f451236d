"""Handling of closed pipes and termination signals, so that neither loses a result silently or leaves partial files."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from types import FrameType
from typing import Any, TextIO, cast

_TERMINATION_SIGNALS = [member for member in signal.Signals if member.name in ("SIGTERM", "SIGHUP")]


def redirect_to_null(stream: TextIO) -> None:
    """Point the file descriptor of `stream` at the null device, so that flushing it at exit cannot fail."""
    with open(os.devnull, "wb") as null_device:
        os.dup2(null_device.fileno(), stream.fileno())


class _DiagnosticStream:
    """A proxy for `stream` that discards its output once the reader has closed the pipe."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()  # leaves nothing buffered, so that `flush` cannot raise
        except BrokenPipeError:
            redirect_to_null(self._stream)
        return len(text)


def _raise_system_exit(signal_number: int, frame: FrameType | None) -> None:
    if not isinstance(sys.exception(), SystemExit | GeneratorExit):  # a repeated signal must not abort the cleanup
        raise SystemExit(128 + signal_number)


@contextmanager
def handle_interruptions() -> Iterator[None]:
    """Within the block, ignore a closed stderr pipe, and raise `SystemExit` on SIGTERM and SIGHUP.

    The exception runs the `finally` blocks that delete staging files. A signal that is ignored, as under `nohup`, or
    that has a handler already, is left alone.
    """
    with ExitStack() as stack:
        stack.enter_context(redirect_stderr(cast(TextIO, _DiagnosticStream(sys.stderr))))
        for signal_number in _TERMINATION_SIGNALS:
            is_main_thread = threading.current_thread() is threading.main_thread()
            if is_main_thread and signal.getsignal(signal_number) is signal.SIG_DFL:
                stack.callback(signal.signal, signal_number, signal.signal(signal_number, _raise_system_exit))
        yield
