import hashlib
import subprocess
import sys

import pytest
import xxhash

from hf_evalmt import InputError
from hf_evalmt.atomic_io import (
    check_outputs,
    create_directory_atomically,
    hash_files,
    move_files,
    open_output,
    remove_directory_atomically,
    staging_directory,
)

WRITE_SCRIPT = """
import sys
from hf_evalmt.atomic_io import check_outputs, open_output
check_outputs(sys.argv[1:], [])
with open_output(sys.argv[1]) as stream:
    stream.write(b"new\\n")
"""


@pytest.mark.parametrize("path_template", ["/dev/stdout", "/dev/fd/1", "/dev/fd/{descriptor}"])
def test_open_output_appends_to_inherited_descriptor(path_template, write_file):
    path = write_file("all.txt", "previous\n")
    with path.open("ab") as file:
        options = {"pass_fds": [file.fileno()]} if "{descriptor}" in path_template else {"stdout": file}
        output_path = path_template.format(descriptor=file.fileno())
        subprocess.run([sys.executable, "-c", WRITE_SCRIPT, output_path], check=True, **options)
    assert path.read_text() == "previous\nnew\n"


def test_open_output_rejects_read_only_file(write_file):
    path = write_file("final.txt", "approved")
    path.chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        check_outputs([path], [])
    with pytest.raises(InputError, match="read-only"), open_output(path) as stream:
        stream.write(b"new")
    assert path.read_text() == "approved"


def test_open_output_keeps_target_after_exception(write_file, tmp_path):
    path = write_file("out.txt", "previous")
    with pytest.raises(KeyboardInterrupt), open_output(path) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert path.read_text() == "previous"
    assert list(tmp_path.iterdir()) == [path]


def test_create_directory_atomically_publishes_at_end_of_block(tmp_path):
    target = tmp_path / "model"
    with create_directory_atomically(target) as staging_path:
        (staging_path / "config.json").write_text("{}")
        assert not target.exists()
    assert (target / "config.json").read_text() == "{}"
    assert list(tmp_path.iterdir()) == [target]


def test_create_directory_atomically_leaves_nothing_after_exception(tmp_path):
    with pytest.raises(KeyboardInterrupt), create_directory_atomically(tmp_path / "model") as staging_path:
        (staging_path / "config.json").touch()
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_create_directory_atomically_rejects_nonempty_target(write_file, tmp_path):
    write_file("notes.txt", "notes")
    with pytest.raises(InputError, match="not an empty directory"), create_directory_atomically(tmp_path):
        pytest.fail("the block ran")


def test_staging_directory_discards_stale_contents(tmp_path):
    (tmp_path / "staging" / "stale").mkdir(parents=True)
    with staging_directory(tmp_path / "staging") as staging_path:
        assert list(staging_path.iterdir()) == []
    assert not staging_path.exists()


def test_remove_directory_atomically_clears_deletion_path(tmp_path):
    for name in ("checkpoint/weights", "deleted/stale"):
        (tmp_path / name).mkdir(parents=True)
    remove_directory_atomically(tmp_path / "checkpoint", tmp_path / "deleted")
    assert list(tmp_path.iterdir()) == []


def test_move_files_leaves_no_commit_file_after_failure(tmp_path):
    source, target = tmp_path / "source", tmp_path / "target"
    source.mkdir()
    (target / "weights").mkdir(parents=True)  # a file cannot replace a directory
    for path in (source / "config.json", source / "weights", target / "config.json"):
        path.touch()
    with pytest.raises(OSError):
        move_files(source, target, "config.json")
    assert not (target / "config.json").exists()

    (target / "weights").rmdir()
    move_files(source, target, "config.json")
    assert sorted(path.name for path in target.iterdir()) == ["config.json", "weights"]


def test_hash_files_digests_salt_and_contents_in_order(write_file):
    paths = [write_file("b", "first"), write_file("a", "second")]
    assert hash_files(paths, "salt") == xxhash.xxh3_128_hexdigest(b"saltfirstsecond")
    assert hash_files(paths, create_hasher=hashlib.sha256) == hashlib.sha256(b"firstsecond").hexdigest()
