"""Atomic checkpoints, with a marker file that distinguishes them from the user's directories."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ...atomic_io import FilePath, flush_to_disk, remove_directory_atomically, staging_directory
from ...errors import InputError
from ..acceleration.patches import override_attributes

STAGING_DIRECTORY_NAME = ".hf_evalmt.partial"
SAVE_ERRORS = (OSError, RuntimeError, SafetensorError)  # torch and safetensors do not raise OSError on a full disk
_OWNERSHIP_MARKER = ".hf_evalmt"  # contains the directory's name, so that a renamed copy belongs to the user
_UNFINISHED_MARKER = ".unfinished"


def get_checkpoint_step(checkpoint: Path) -> int:
    """Return N of a directory named `checkpoint-N`."""
    return int(checkpoint.name.removeprefix("checkpoint-"))


def _list_checkpoint_paths(directory: FilePath) -> list[Path]:
    """Return all paths named `checkpoint-N` in `directory`, sorted by step, including the user's."""
    paths = [path for path in Path(directory).glob("checkpoint-*") if path.name.removeprefix("checkpoint-").isdecimal()]
    return sorted(paths, key=get_checkpoint_step)


def _has_ownership_marker(checkpoint: Path) -> bool:
    marker = checkpoint / _OWNERSHIP_MARKER
    return not checkpoint.is_symlink() and marker.is_file() and marker.read_bytes() == checkpoint.name.encode()


def is_unfinished(checkpoint: Path) -> bool:
    """Return whether `checkpoint` is still being written, or its writer was interrupted."""
    return (checkpoint / _UNFINISHED_MARKER).exists()


def list_checkpoints(directory: FilePath) -> list[Path]:
    """Return the complete checkpoints that `EvalMTTrainer` wrote in `directory`, oldest first."""
    paths = _list_checkpoint_paths(directory)
    return [path for path in paths if _has_ownership_marker(path) and not is_unfinished(path)]


def remove_checkpoint(checkpoint: Path) -> None:
    """Delete `checkpoint`. It is renamed first, so that a partly deleted directory is never listed."""
    remove_directory_atomically(checkpoint, checkpoint.with_name(STAGING_DIRECTORY_NAME))


def create_save_error(directory: FilePath, error: Exception) -> InputError:
    """Return the user-facing error for one of `SAVE_ERRORS`."""
    return InputError(f"{directory}: could not save ({error}). Free disk space, then repeat the command")


def _create_conflict_error(path: Path) -> InputError:
    return InputError(f"{path}: this run would write there, but no run of ours did; move it, or change output_dir")


def _can_save_at_step(step: int, args: TrainingArguments, state: TrainerState) -> bool:
    if not state.global_step < step <= state.max_steps:
        return False
    if args.save_strategy == "steps":
        return step == state.max_steps or (state.save_steps > 0 and step % state.save_steps == 0)
    return args.save_strategy != "no"


class AtomicCheckpointCallback(TrainerCallback):
    """Marks each checkpoint as unfinished until it is flushed to disk, and then deletes the oldest ones.

    This replaces the rotation of `Trainer`, which would delete any directory named like a checkpoint.

    Args:
        barrier: Waits for the other processes.
        find_best_step: Returns the step whose checkpoint must be kept.
    """

    def __init__(self, barrier: Callable[[], None], find_best_step: Callable[[TrainerState], int | None]) -> None:
        self.barrier = barrier
        self.find_best_step = find_best_step
        self.save_total_limit = 1
        self.protected_checkpoint: Path | None = None
        self.pending_checkpoint: Path | None = None

    @contextmanager
    def manage_checkpoints(self, args: TrainingArguments, protected_checkpoint: Path | None) -> Iterator[None]:
        """Take over rotation and save errors during a run. `protected_checkpoint` is an input, and is never deleted."""
        self.save_total_limit = args.save_total_limit
        self.protected_checkpoint = protected_checkpoint
        try:
            with override_attributes(args, save_total_limit=None):
                yield
        except SAVE_ERRORS as error:
            if self.pending_checkpoint is None:
                raise
            if args.should_save and _has_ownership_marker(self.pending_checkpoint):
                remove_checkpoint(self.pending_checkpoint)
            raise create_save_error(args.output_dir, error) from None
        finally:
            self.pending_checkpoint = None

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        if not args.should_save:
            return
        for path in _list_checkpoint_paths(args.output_dir):
            if _has_ownership_marker(path):
                if is_unfinished(path):
                    remove_checkpoint(path)
            elif _can_save_at_step(get_checkpoint_step(path), args, state):
                raise _create_conflict_error(path)

    def start_checkpoint(self, args: TrainingArguments, checkpoint: Path) -> None:
        """Atomically create the directory `checkpoint` with both marker files. Every process must call this."""
        self.pending_checkpoint = checkpoint
        if args.should_save:
            if os.path.lexists(checkpoint):
                if not _has_ownership_marker(checkpoint):
                    raise _create_conflict_error(checkpoint)
                remove_checkpoint(checkpoint)
            with staging_directory(checkpoint.with_name(STAGING_DIRECTORY_NAME)) as directory:
                (directory / _OWNERSHIP_MARKER).write_text(checkpoint.name)
                (directory / _UNFINISHED_MARKER).touch()
                directory.rename(checkpoint)
        self.barrier()

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        self.barrier()
        checkpoint = self.pending_checkpoint
        if args.should_save and checkpoint is not None:
            flush_to_disk(checkpoint)
            (checkpoint / _UNFINISHED_MARKER).unlink()
            self.pending_checkpoint = None  # an error during rotation must not delete the complete checkpoint
            self._delete_old_checkpoints(checkpoint.parent, state)
        self.pending_checkpoint = None
        self.barrier()

    def _delete_old_checkpoints(self, directory: Path, state: TrainerState) -> None:
        checkpoints = [path for path in list_checkpoints(directory) if get_checkpoint_step(path) <= state.global_step]
        best_steps = (state.best_global_step, self.find_best_step(state))
        protected_path = None if self.protected_checkpoint is None else self.protected_checkpoint.resolve()
        for checkpoint in checkpoints[: -self.save_total_limit]:
            if checkpoint.resolve() != protected_path and get_checkpoint_step(checkpoint) not in best_steps:
                remove_checkpoint(checkpoint)


def resolve_resume_checkpoint(
    output_directory: FilePath, resume_from_checkpoint: FilePath | bool | None
) -> Path | None:
    """Return the checkpoint to resume from, if any. True selects the last complete one in `output_directory`."""
    if resume_from_checkpoint is True:
        checkpoints = list_checkpoints(output_directory)
        if not checkpoints:
            raise InputError(f"{output_directory}: holds no checkpoint to resume from")
        return checkpoints[-1]
    if not resume_from_checkpoint:
        return None
    checkpoint = Path(resume_from_checkpoint)
    if is_unfinished(checkpoint) or not (checkpoint / "trainer_state.json").is_file():
        raise InputError(f"{resume_from_checkpoint}: not a whole checkpoint")
    return checkpoint


def load_step_intervals(checkpoint: Path | None, args: TrainingArguments) -> dict[str, int]:
    """Return the step counts that `checkpoint` recorded for intervals that `args` gives as fractions.

    On resumption, `Trainer` would otherwise warn that the fraction and the step count differ.
    """
    if checkpoint is None:
        return {}
    state = TrainerState.load_from_json(checkpoint / "trainer_state.json")
    names = ("logging_steps", "eval_steps", "save_steps")
    return {name: getattr(state, name) for name in names if 0 < getattr(args, name) < 1}
