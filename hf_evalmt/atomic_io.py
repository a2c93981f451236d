"""Atomic writes of files and directories, validation of output paths, and file hashing."""

import os
import shutil
import stat
import sys
import uuid
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Protocol

import xxhash

from .errors import InputError

type FilePath = str | os.PathLike[str]

STANDARD_STREAM = "-"
_HASH_BLOCK_SIZE = 2**20


class _Hasher(Protocol):
    def update(self, block: bytes, /) -> None: ...

    def hexdigest(self) -> str: ...


def _create_staging_path(target: Path) -> Path:
    """Return a unique hidden sibling of `target`. A rename is atomic only within one file system."""
    return target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")


def _get_file_identity(path: FilePath, standard_stream: IO[str]) -> Hashable:
    """Return a value that is equal for all names of one regular or missing file; None for a pipe or a device.

    For `-`, it identifies the file that `standard_stream` is redirected to.
    """
    try:
        status = os.fstat(standard_stream.fileno()) if path == STANDARD_STREAM else os.stat(path)
    except OSError:
        return None if path == STANDARD_STREAM else Path(path).resolve()
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _find_open_descriptor(path: FilePath) -> int | None:
    """Return the open file descriptor that a path such as `/dev/stdout` or `/dev/fd/3` refers to, or None.

    Reopening the path would truncate a file that the shell opened in append mode.
    """
    is_descriptor_path = Path(path).name.isdecimal() and Path(path).parent.name == "fd"
    descriptors = [int(Path(path).name)] if is_descriptor_path else [1, 2]
    for descriptor in descriptors:
        with suppress(OSError, OverflowError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


def _check_writable(path: FilePath) -> None:
    """Raise `InputError` for a read-only file. Neither a rename nor the superuser would respect its mode."""
    if Path(path).is_file() and not (os.access(path, os.W_OK) and Path(path).stat().st_mode & 0o222):
        raise InputError(f"{path}: is read-only; choose another name, or make it writable")


def check_outputs(output_paths: Iterable[FilePath | None], input_paths: Iterable[FilePath | None]) -> None:
    """Raise `InputError` if an output path is not writable, or is the same file as an input or another output.

    `-` stands for the file that the shell redirected standard input or standard output to, if any.
    """
    used_identities = {_get_file_identity(path, sys.stdin) for path in input_paths if path}
    for output_path in filter(None, output_paths):
        identity = _get_file_identity(output_path, sys.stdout)
        if identity is not None and identity in used_identities:
            name = "standard output" if output_path == STANDARD_STREAM else output_path
            raise InputError(f"{name}: is also an input or another output of this command; choose another name")
        used_identities.add(identity)
        if output_path == STANDARD_STREAM:
            continue
        if Path(output_path).is_dir() or not Path(output_path).resolve().parent.is_dir():
            raise InputError(f"{output_path}: is a directory, or its parent directory does not exist")
        _check_writable(output_path)


def check_outside_model(output_paths: Iterable[FilePath | None], model_name: FilePath | None) -> None:
    """Raise `InputError` if `model_name` is a directory, and an output is inside it or is one of its linked files."""
    if not model_name or not Path(model_name).is_dir():
        return
    model_directory = Path(model_name).resolve()
    link_targets = {path.resolve() for path in model_directory.iterdir()}  # as in a snapshot of the Hub's cache
    for output_path in output_paths:
        if not output_path or output_path == STANDARD_STREAM or _find_open_descriptor(output_path) is not None:
            continue
        target = Path(output_path).resolve()
        if target.is_relative_to(model_directory) or target in link_targets:
            raise InputError(f"{output_path}: is inside the directory of the model {model_name}; choose another name")


@contextmanager
def open_output(path: FilePath) -> Iterator[IO[bytes]]:
    """Yield a binary stream that atomically replaces `path` if the block raises no exception. `-` is stdout."""
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif (descriptor := _find_open_descriptor(path)) is not None:
        with open(descriptor, "wb", closefd=False) as stream:
            yield stream
    elif Path(path).exists() and not Path(path).is_file():  # a pipe or a device cannot be replaced
        with open(path, "wb") as stream:
            yield stream
    else:
        _check_writable(path)
        target = Path(path).resolve()
        staging_path = _create_staging_path(target)
        try:
            with staging_path.open("wb") as stream:
                if target.exists():
                    shutil.copymode(target, staging_path)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            staging_path.replace(target)
        except BrokenPipeError:  # raised for another stream that the block writes to
            raise
        except OSError as error:
            raise InputError(f"{path}: {error.strerror or error}") from None
        finally:
            staging_path.unlink(missing_ok=True)


@contextmanager
def staging_directory(path: Path, create: bool = True) -> Iterator[Path]:
    """Yield `path` as a temporary directory. It is deleted before the block, if a killed process left it, and after.

    With `create=False`, the block creates the directory.
    """
    shutil.rmtree(path, ignore_errors=True)
    try:
        if create:
            path.mkdir(parents=True)
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def create_directory_atomically(path: FilePath) -> Iterator[Path]:
    """Yield a staging directory, renamed to `path` if the block raises no exception. `path` must be absent or empty."""
    target = Path(path).resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{path}: already exists and is not an empty directory")
    with staging_directory(_create_staging_path(target)) as staging_path:
        yield staging_path
        staging_path.replace(target)


def remove_directory_atomically(directory: Path, deletion_path: Path) -> None:
    """Rename `directory` to `deletion_path` and delete it, so that it never exists partly deleted under its name."""
    shutil.rmtree(deletion_path, ignore_errors=True)
    shutil.rmtree(directory.rename(deletion_path))


def move_files(source_directory: Path, target_directory: Path, commit_file_name: str) -> None:
    """Move all entries into `target_directory`, where `commit_file_name` is absent until all others have arrived."""
    (target_directory / commit_file_name).unlink(missing_ok=True)
    for path in sorted(source_directory.iterdir(), key=lambda path: path.name == commit_file_name):
        path.replace(target_directory / path.name)


def flush_to_disk(directory: Path) -> None:
    """Call `fsync` on every file below `directory`."""
    for path in directory.rglob("*"):
        if path.is_file():
            with path.open("r+b") as file:
                os.fsync(file.fileno())


def hash_files(paths: Iterable[Path], salt: str = "", create_hasher: Callable[[], _Hasher] = xxhash.xxh3_128) -> str:
    """Return the hexadecimal digest of `salt` followed by the contents of `paths`, in order."""
    hasher = create_hasher()
    hasher.update(salt.encode())
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(_HASH_BLOCK_SIZE):
                hasher.update(block)
    return hasher.hexdigest()
