"""A run deletes and replaces only the files that it wrote."""

import shutil

import pytest
from datasets import Dataset
from safetensors.torch import load_file, save_file

from hf_evalmt import EvalMTTrainer, EvalMTTrainingArguments, InputError
from hf_evalmt.runner.output_directory import OutputDirectory
from hf_evalmt.training.callbacks.checkpointing import list_checkpoints
from tests.end_to_end.test_interruptions import interrupt_training
from tests.support.corpora import build_train_argv, write_corpus
from tests.support.model_factories import create_post_editor, generate_id_rows


@pytest.fixture
def output_directory(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def argv(tmp_path, output_directory):
    """A run of three steps that saves a checkpoint after each."""
    corpus = write_corpus(tmp_path, train_count=12, dev_count=2)
    flags = ["--max_steps", 3, "--save_steps", 1, "--calibrate", "false", "--eval_strategy", "no"]
    return build_train_argv("post-editing", corpus, output_directory, *flags)


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["layers.py", "tokenizer.json", "README.md", "training_log.json"])
def test_train_rejects_a_conflicting_file_before_training(name, argv, run_failing_cli, write_file, monkeypatch):
    user_file = write_file(f"out/{name}", "user data")
    monkeypatch.setattr(EvalMTTrainer, "train", lambda *_: pytest.fail("training started"))
    assert f"already holds {name}" in run_failing_cli(*argv)
    assert list(user_file.parent.iterdir()) == [user_file]
    assert user_file.read_text() == "user data"


def test_train_needs_overwrite_for_a_file_created_during_the_run(argv, run_cli, run_failing_cli, write_file):
    def train_and_write_file(self, *args, original=EvalMTTrainer.train):
        original(self, *args)
        write_file("out/layers.py", "user data")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(EvalMTTrainer, "train", train_and_write_file)
        assert "already holds layers.py" in run_failing_cli(*argv)
    assert "already holds layers.py" in run_failing_cli(*argv)
    result = run_cli(*argv, "--overwrite")
    assert result.code == 0
    assert "checkpoint-3" in result.err


def test_train_keeps_checkpoints_that_it_did_not_write(argv, run_cli, write_file, output_directory):
    assert run_cli(*argv, "--keep_checkpoints").code == 0
    shutil.copytree(output_directory / "checkpoint-3", output_directory / "checkpoint-99")
    for name in ("checkpoint-2024", "checkpoint-0", ".partial"):
        (output_directory / name).mkdir()
        write_file(f"out/{name}/notes.txt", "user data")
    result = run_cli(*argv, "--overwrite", "--save_total_limit", 1)
    assert result.code == 0
    assert "Resuming" not in result.err
    checkpoint_names = {path.name for path in output_directory.glob("checkpoint-*")}
    assert checkpoint_names == {"checkpoint-0", "checkpoint-99", "checkpoint-2024"}
    assert len(list(output_directory.glob("*/notes.txt"))) == 3


def test_train_rejects_a_user_directory_at_a_checkpoint_path(argv, run_failing_cli, write_file, output_directory):
    (output_directory / "checkpoint-3").mkdir()
    write_file("out/checkpoint-3/model.safetensors", "user data")
    assert "checkpoint-3: this run would write there" in run_failing_cli(*argv, "--overwrite")
    assert list(read_files(output_directory / "checkpoint-3").values()) == [b"user data"]
    assert list_checkpoints(output_directory) == []


def test_overwrite_deletes_no_input(argv, run_cli, run_failing_cli, output_directory):
    assert run_cli(*argv, "--keep_checkpoints").code == 0
    original_files = read_files(output_directory)
    for init_from in (output_directory, output_directory / "checkpoint-2"):
        assert "is an input that this run would" in run_failing_cli(*argv, "--overwrite", "--init_from", init_from)
    assert read_files(output_directory) == original_files

    checkpoint = output_directory / "checkpoint-1"
    checkpoint_files = read_files(checkpoint)
    assert run_cli(*argv, "--overwrite", "--resume_from_checkpoint", checkpoint, "--save_total_limit", 1).code == 0
    assert list_checkpoints(output_directory) == [checkpoint]
    assert read_files(checkpoint) == checkpoint_files


def lock_directory(path):
    """Lock `path` as a run does. flock conflicts between two descriptors of one process, as between two processes."""
    return OutputDirectory(path, overwrite=True, input_paths=[], resume_checkpoint=None).acquire_lock()


def test_train_rejects_a_locked_directory_before_reading_data(argv, run_failing_cli, output_directory, tmp_path):
    with lock_directory(output_directory):
        message = run_failing_cli(*argv, "--overwrite", "--train", tmp_path / "absent")
    assert "another train command is using this folder" in message


def test_train_holds_the_lock_and_is_unaffected_by_a_rejected_run(argv, run_cli, output_directory, monkeypatch):
    def train_after_lock_attempts(self, *args, original=EvalMTTrainer.train):
        for _ in range(2):  # the first failed attempt must leave the lock in place
            with pytest.raises(InputError, match="another train command"), lock_directory(output_directory):
                pass
        return original(self, *args)

    monkeypatch.setattr(EvalMTTrainer, "train", train_after_lock_attempts)
    assert run_cli(*argv).code == 0
    assert (output_directory / "config.json").exists()


def test_resume_rejects_changed_initial_weights(argv, run_cli, run_failing_cli, tiny_t5, tmp_path):
    backbone = shutil.copytree(tiny_t5, tmp_path / "backbone")
    argv = argv[: argv.index("--hidden_size")] + argv[argv.index("--max_steps") :]  # the backbone sets the shape
    interrupt_training(run_cli, [*argv, "--init_from", backbone], step=2)
    changed_weights = {name: weight + 1 for name, weight in load_file(backbone / "model.safetensors").items()}
    save_file(changed_weights, backbone / "model.safetensors", {"format": "pt"})
    assert "another init_from model;" in run_failing_cli(*argv, "--init_from", backbone)
    assert "Resuming" in run_cli(*argv, "--init_from", tiny_t5).err


def test_rejected_run_leaves_no_directory(argv, run_failing_cli, tmp_path):
    run_failing_cli(*argv, "--train", tmp_path / "absent", "--output_dir", tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_trainer_resumes_only_from_a_complete_checkpoint(tmp_path):
    def create_trainer():
        training_args = EvalMTTrainingArguments(tmp_path, max_tokens=48, max_steps=4, save_steps=2, bf16=False)
        train_dataset = Dataset.from_list(generate_id_rows(16, with_mt=True))
        return EvalMTTrainer(create_post_editor(), training_args, train_dataset=train_dataset)

    create_trainer().train()
    (tmp_path / "checkpoint-4/.unfinished").touch()
    trainer = create_trainer()
    with pytest.raises(InputError, match="not a whole checkpoint"):
        trainer.train(str(tmp_path / "checkpoint-4"))
    trainer.train(True)
    assert [path.name for path in list_checkpoints(tmp_path)] == ["checkpoint-2", "checkpoint-4"]
