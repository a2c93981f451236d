"""Closed pipes and signals, in a child process whose `train` and `translate` commands are stubs."""

import os
import signal
import subprocess
import sys

import pytest

STUB_PROGRAM = """
import os, signal, sys
from hf_evalmt.atomic_io import create_directory_atomically, open_output
from hf_evalmt.cli.commands import train
from hf_evalmt.cli.main import main

def run_stub(argv):
    with open_output("result") as stream, create_directory_atomically("export"):
        stream.write(b"complete")
        exec(argv[0])

train.run_with_argv = run_stub
sys.exit(main(["train", sys.argv[1]]))
"""


def run_stub_command(directory, statement, **options):
    """Run a command that executes `statement` while a file and a directory are staged, and return its exit status."""
    return subprocess.run([sys.executable, "-c", STUB_PROGRAM, statement], cwd=directory, **options).returncode


@pytest.fixture
def closed_pipe():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    yield write_descriptor
    os.close(write_descriptor)


def test_main_finishes_when_stderr_is_a_closed_pipe(closed_pipe, tmp_path):
    statement = "sys.stderr.write('step 1'); sys.stderr.flush(); print('step 2', file=sys.stderr)"
    assert run_stub_command(tmp_path, statement, stdout=closed_pipe, stderr=closed_pipe) == 0
    assert (tmp_path / "result").read_bytes() == b"complete"


@pytest.mark.parametrize("flush", [True, False])
def test_main_returns_141_when_stdout_is_a_closed_pipe(closed_pipe, tmp_path, flush):
    assert run_stub_command(tmp_path, f"print('BLEU', flush={flush})", stdout=closed_pipe) == 141


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_main_deletes_partial_outputs_on_a_termination_signal(tmp_path, signal_number):
    status = run_stub_command(
        tmp_path,
        f"signal.raise_signal({signal_number})",
        preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL),
    )
    assert status == 128 + signal_number
    assert list(tmp_path.iterdir()) == []


def test_main_keeps_ignoring_sighup_under_nohup(tmp_path):
    statement = "signal.raise_signal(signal.SIGHUP)"
    assert run_stub_command(tmp_path, statement, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) == 0
