"""The output directory of `train`: one run at a time, and no file of the user's is replaced without `--overwrite`."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..atomic_io import check_outputs, flush_to_disk, move_files, open_output, staging_directory
from ..errors import InputError
from ..training.callbacks.checkpointing import (
    SAVE_ERRORS,
    STAGING_DIRECTORY_NAME,
    create_save_error,
    list_checkpoints,
    remove_checkpoint,
)
from .fingerprint import Fingerprint

LOG_FILE = "training_log.json"
_CONFIG_FILE = "config.json"  # no model loads without it, so it marks a finished model
_RUN_FILE = ".hf_evalmt.run.json"  # exists while a run is unfinished
_LOCK_FILE = ".hf_evalmt.lock"


class _RunRecord(NamedTuple):
    """The contents of `_RUN_FILE`. `may_replace` is true if the run had `--overwrite`, or began to save its model."""

    fingerprint: Fingerprint | None
    may_replace: bool


class OutputDirectory:
    """Guards the output directory of a run. Only the process that saves the model uses it.

    The public methods are called in the order in which they are defined.

    Args:
        path: The output directory.
        overwrite: Whether the run may replace existing files and another run's checkpoints.
        input_paths: The files and directories that the run reads. They are never replaced or deleted.
        resume_checkpoint: The checkpoint that the user chose to resume from, which is never deleted either.
    """

    def __init__(
        self, path: Path, overwrite: bool, input_paths: Iterable[Path], resume_checkpoint: Path | None
    ) -> None:
        self.path = path
        self.may_replace = overwrite
        self.input_paths = [input_path.resolve() for input_path in input_paths]
        self.resume_checkpoint = resume_checkpoint.resolve() if resume_checkpoint else None
        self.fingerprint: Fingerprint = {}

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Lock and check the directory. The OS unlocks it if the process is killed; a new, empty one is removed."""
        is_new = not self.path.exists()
        lock_path = self.path / _LOCK_FILE
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(lock_path).acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.path}: another train command is using this folder") from None
        with lock:
            try:
                self._check_before_loading()
                yield
            finally:
                with suppress(OSError):  # rmdir raises unless the directory is empty
                    lock_path.unlink()
                    if is_new:
                        self.path.rmdir()

    def check_run(
        self, fingerprint: Fingerprint, saved_objects: Iterable[PreTrainedModel | PreTrainedTokenizerBase]
    ) -> None:
        """Raise `InputError` for another run's checkpoints, or for a file that `saved_objects` would replace."""
        self.fingerprint = fingerprint
        previous_run = self._read_run_record()
        if self._list_stale_checkpoints() and not self.may_replace:
            changed_names = []
            if previous_run.fingerprint is not None:
                changed_names = [
                    name for name in fingerprint if previous_run.fingerprint.get(name) != fingerprint[name]
                ]
            raise InputError(
                f"{self.path}: holds checkpoints of a run with another {', '.join(changed_names) or 'origin'}; repeat "
                "that command to resume it, choose another output_dir, or pass --overwrite"
            )
        if previous_run.may_replace and previous_run.fingerprint == fingerprint:
            self.may_replace = True
        if any(not path.name.startswith((".", "checkpoint-")) for path in self.path.iterdir()):
            with tempfile.TemporaryDirectory() as temporary_directory:  # only saving reveals the file names
                for saved_object in saved_objects:
                    saved_object.save_pretrained(temporary_directory)
                self._check_replaceable([*os.listdir(temporary_directory), "README.md", LOG_FILE])

    def claim_directory(self) -> None:
        """Delete another run's checkpoints and record this run. A finished model stays until the new one is saved."""
        for checkpoint in self._list_stale_checkpoints():
            remove_checkpoint(checkpoint)
        self._write_run_record()

    @contextmanager
    def publish_staged_files(self) -> Iterator[None]:
        """Move the files that the block writes into `STAGING_DIRECTORY_NAME` to the output directory, config last."""
        try:
            with staging_directory(self.path / STAGING_DIRECTORY_NAME, create=False) as staging_path:
                yield
                flush_to_disk(staging_path)
                self._check_replaceable(os.listdir(staging_path))  # files may have appeared during training
                self.may_replace = True  # if the move is interrupted, the resumed run may replace what was moved
                self._write_run_record()
                move_files(staging_path, self.path, _CONFIG_FILE)
        except SAVE_ERRORS as error:
            raise create_save_error(self.path, error) from None

    def finalize_run(self, keep_checkpoints: bool) -> None:
        """Delete the run record, and the checkpoints unless `keep_checkpoints` is true."""
        (self.path / _RUN_FILE).unlink()
        if not keep_checkpoints:
            for checkpoint in self._list_removable_checkpoints():
                remove_checkpoint(checkpoint)

    def _read_run_record(self) -> _RunRecord:
        """Return the record of the unfinished run in the directory. Its fingerprint is None if there is none."""
        try:
            record = json.loads((self.path / _RUN_FILE).read_bytes())
            return _RunRecord(record["identity"], record["may_replace"])
        except (FileNotFoundError, ValueError, KeyError):
            return _RunRecord(None, False)

    def _write_run_record(self) -> None:
        with open_output(self.path / _RUN_FILE) as file:
            file.write(json.dumps({"identity": self.fingerprint, "may_replace": self.may_replace}).encode())

    def _check_replaceable(self, file_names: Iterable[str]) -> None:
        """Raise `InputError` if one of `file_names` exists and may not be replaced."""
        existing_names = sorted(name for name in file_names if os.path.lexists(self.path / name))
        if existing_names and not self.may_replace:
            if _CONFIG_FILE in existing_names:
                conflict = "a model"
            else:
                conflict = f"{', '.join(existing_names)}, which the model would replace"
            raise InputError(f"{self.path}: already holds {conflict}; choose another output_dir, or pass --overwrite")
        check_outputs([self.path / name for name in existing_names], self.input_paths)

    def _check_before_loading(self) -> None:
        """Run the checks that need neither the data nor the model."""
        checkpoints = [checkpoint.resolve() for checkpoint in list_checkpoints(self.path)]
        for input_path in self.input_paths:
            is_output_model = input_path == self.path.resolve() and (input_path / _CONFIG_FILE).exists()
            if is_output_model or any(map(input_path.is_relative_to, checkpoints)):
                raise InputError(f"{input_path}: is an input that this run would replace or delete; change output_dir")
        if not self._read_run_record().may_replace:
            self._check_replaceable([_CONFIG_FILE])

    def _list_stale_checkpoints(self) -> list[Path]:
        """Return the removable checkpoints if a run with another fingerprint wrote them."""
        if self._read_run_record().fingerprint == self.fingerprint:
            return []
        return self._list_removable_checkpoints()

    def _list_removable_checkpoints(self) -> list[Path]:
        return [path for path in list_checkpoints(self.path) if path.resolve() != self.resume_checkpoint]
