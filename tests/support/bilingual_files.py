"""Helpers for the tests of gettext and XLIFF files: a writer that needs no model, and `msgfmt` as an oracle."""

import shutil
import subprocess

import pytest

from hf_evalmt.formats.document import SegmentResult
from hf_evalmt.formats.po.parser import parse_catalog
from hf_evalmt.formats.registry import open_document
from hf_evalmt.inference.document_job import POST_EDIT_TASK

PO_HEADER = """msgid ""
msgstr ""
"Content-Type: text/plain; charset=UTF-8\\n"
"Language: de\\n"
"Plural-Forms: nplurals=2; plural=(n != 1);\\n"

"""


def run_gettext(*arguments, content=None):
    """Run a gettext program with the bytes `content` as its input."""
    if not shutil.which(arguments[0]):
        pytest.skip(f"{arguments[0]} is not installed")
    return subprocess.run(arguments, input=content, capture_output=True, check=False)


def run_msgfmt(content, *flags):
    """Return the `.mo` file for the catalog `content`, which must pass `msgfmt -c`."""
    process = run_gettext("msgfmt", "-c", *flags, "-o", "-", "-", content=content)
    errors = [line for line in process.stderr.decode(errors="replace").splitlines() if "warning" not in line]
    assert process.returncode == 0, errors
    return process.stdout


def read_translations(path):
    """Return the translations of each active entry of the catalog at `path`, by `msgid`."""
    entries = parse_catalog(path.read_bytes(), path.name).entries
    return {entry.msgid: entry.translations for entry in entries if entry.msgid and not entry.is_obsolete}


def create_result(text, warnings=(), expected_ter=None, needs_review=None):
    return SegmentResult(text, list(warnings), dict, expected_ter, needs_review)


def write_results(path, get_result, task=POST_EDIT_TASK, include_translated=False):
    """Write `get_result(segment)` for each segment of `path` that `task` accepts, and return the output's path."""
    document = open_document(path, {})
    document.include_translated = include_translated
    output_path = path.with_name(f"out-{path.name}")
    with document.open_writer(output_path, task.result_column) as write_segment:
        for segment in filter(task.accepts_segment, document.iterate_segments()):
            write_segment(segment, get_result(segment))
    return output_path
