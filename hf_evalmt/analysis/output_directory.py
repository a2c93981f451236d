"""The output directory of an analysis. Only unmodified files of a previous analysis are replaced."""

import hashlib
from pathlib import Path

from ..atomic_io import hash_files, open_output
from ..errors import InputError

OUTPUT_FILE_NAMES = ("analysis.json", "analysis.md", "curves.svg", "attention.svg")
_MANIFEST_FILE_NAME = ".hf_evalmt.analysis"  # the SHA-256 digests of the files that were written


def _hash_outputs(directory: Path) -> dict[str, str]:
    paths = (directory / name for name in OUTPUT_FILE_NAMES)
    return {path.name: hash_files([path], create_hasher=hashlib.sha256) for path in paths if path.is_file()}


def check_replaceable(output_directory: Path) -> None:
    """Raise `InputError` if an output file exists and its digest is not in the manifest."""
    manifest_path = output_directory / _MANIFEST_FILE_NAME
    recorded_digests = manifest_path.read_text().split() if manifest_path.is_file() else []
    for name, digest in _hash_outputs(output_directory).items():
        if digest not in recorded_digests:
            raise InputError(
                f"{output_directory / name}: is not as analyze wrote it; move it, or choose another output_dir"
            )


def publish_outputs(staging_directory: Path, output_directory: Path) -> None:
    """Replace the previous analysis in `output_directory` by the files in `staging_directory`."""
    check_replaceable(output_directory)
    # The manifest is written first and also lists the previous files, so that an interrupted command can be repeated.
    digests = [*_hash_outputs(output_directory).values(), *_hash_outputs(staging_directory).values()]
    with open_output(output_directory / _MANIFEST_FILE_NAME) as stream:
        stream.write("\n".join(digests).encode())
    for name in OUTPUT_FILE_NAMES:
        if (staging_directory / name).exists():
            with open_output(output_directory / name) as stream:
                stream.write((staging_directory / name).read_bytes())
        else:
            (output_directory / name).unlink(missing_ok=True)
