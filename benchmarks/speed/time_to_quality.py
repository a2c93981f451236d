"""Time to quality: how soon `hf-evalmt train` reaches the dev score of one epoch under the stock `Seq2SeqTrainer`.

    python -m benchmarks.speed.time_to_quality --task post-editing [--train_rows N --dev_rows N] [FLAGS OF train]

Each time is that of a new process with an empty datasets cache, from the files to a saved model. Ours includes its
evaluations and calibration; the peer evaluates nothing while it is timed. Both are scored afterwards, untimed, with
the same number of beams. Our runs are complete runs of increasing length, because the learning rate decays over a run.
Finished runs are cached in `--cache_dir` by their settings and data, but not by code: delete it after a code change.
"""

import argparse
import hashlib
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ..harness import ON_GPU, get_data_path
from .training import T5_SMALL

CORPORA = {"post-editing": "wmt-ape-en-de/{}", "translation": "software-en-de/{}.jsonl"}
PEER_PREFIX = "translate English to German: "
PEER_SCRIPT = Path(__file__).with_name("stock_fine_tuning.py")
_MAX_EQUAL_TIME_ATTEMPTS = 3


def run_timed_command(command, log_path):
    """Return the wall and CPU seconds of `command`."""
    with tempfile.TemporaryDirectory() as cache_directory, log_path.open("w") as log:
        environment = os.environ | {"HF_DATASETS_CACHE": cache_directory}
        start_usage, start_time = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        result = subprocess.run(command, env=environment, stdout=log, stderr=log)
        wall_seconds, usage = time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN)
    if result.returncode:
        raise RuntimeError(f"{log_path.parent} failed:\n{log_path.read_text()[-3000:]}")
    return {"wall": wall_seconds, "cpu": usage.ru_utime + usage.ru_stime - start_usage.ru_utime - start_usage.ru_stime}


def decode_with_peer(model_directory, columns, num_beams):
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    from .stock_fine_tuning import tokenize_inputs

    tokenizer = AutoTokenizer.from_pretrained(model_directory)
    model = AutoModelForSeq2SeqLM.from_pretrained(model_directory).to("cuda" if ON_GPU else "cpu")
    order = sorted(range(len(columns["src"])), key=lambda index: len(columns["src"][index]))
    outputs = {}
    for start in range(0, len(order), 32):
        indices = order[start : start + 32]
        batch = {name: [texts[index] for index in indices] for name, texts in columns.items()}
        inputs = tokenize_inputs(tokenizer, batch, PEER_PREFIX, padding=True, return_tensors="pt").to(model.device)
        with torch.inference_mode():
            token_ids = model.generate(**inputs, num_beams=num_beams, max_length=2 * inputs.input_ids.shape[1] + 10)
        texts = tokenizer.batch_decode(token_ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        outputs.update(zip(indices, texts, strict=True))
    return [outputs[index] for index in range(len(order))]


def decode_with_evalmt(model_directory, columns, num_beams):
    from hf_evalmt import PostEditor, Translator

    if "mt" in columns:
        return PostEditor(model_directory, num_beams=num_beams, fp32=True)(columns["src"], columns["mt"])
    return Translator(model_directory, num_beams=num_beams, fp32=True)(columns["src"])


class Experiment:
    """Trains and scores both systems on one task. A run is a directory with its model, log and `record.json`."""

    def __init__(self, options, train_flags):
        from hf_evalmt import load_corpus
        from hf_evalmt.training.arguments import has_fast_bf16

        self.options = options
        self.train_flags = train_flags
        self.is_post_editing = options.task == "post-editing"
        self.metric = "ter" if self.is_post_editing else "bleu"
        self.bf16 = has_fast_bf16(False) and not options.fp32
        self.columns = {}
        for split, limit in {"train": options.train_rows, "dev": options.dev_rows, "test": options.dev_rows}.items():
            corpus = load_corpus(get_data_path(CORPORA[options.task].format(split)), options.task, "en", "de")
            if limit and limit < len(corpus):
                corpus = corpus.shuffle(0).select(range(limit))
            self.columns[split] = corpus.remove_columns("line")[:]
        environment = [options.backbone, options.num_beams, self.bf16, ON_GPU, os.environ.get("OMP_NUM_THREADS")]
        self.directory = options.cache_dir / f"{options.task}-{self._hash_value([self.columns, environment])}"
        self.directory.mkdir(parents=True, exist_ok=True)
        for split, columns in self.columns.items():
            records = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
            (self.directory / f"{split}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))

    @staticmethod
    def _hash_value(value):
        return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:8]

    def _get_run(self, name, create_command):
        directory = self.directory / name
        if not (directory / "record.json").exists():
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            times = run_timed_command(create_command(str(directory / "model")), directory / "log")
            (directory / "record.json").write_text(json.dumps(times))
        return directory

    def train_peer(self, learning_rate, epoch_count):
        batch_size = self.options.peer_batch_size
        arguments = {"learning_rate": learning_rate, "num_train_epochs": epoch_count, "warmup_steps": 0.08}
        arguments |= {"per_device_train_batch_size": batch_size, "bf16": self.bf16}
        settings = {"backbone": self.options.backbone, "train": str(self.directory / "train.jsonl")}
        settings |= {"prefix": PEER_PREFIX, "arguments": arguments}
        return self._get_run(
            f"peer-{learning_rate:g}-{epoch_count:g}-{batch_size}",
            lambda output: [sys.executable, PEER_SCRIPT, json.dumps(settings | {"output_dir": output})],
        )

    def train_evalmt(self, epoch_count):
        flags = {"task": self.options.task, "init_from": self.options.backbone, "num_train_epochs": epoch_count}
        flags |= {"train": self.directory / "train.jsonl", "dev": self.directory / "dev.jsonl", "bf16": self.bf16}
        flags |= {"source_lang": "en", "target_lang": "de", "tokenized": self.is_post_editing}
        if self.is_post_editing:  # calibration is valid for one beam size only
            flags["generation_num_beams"] = self.options.num_beams
        argv = [*(f"--{name}={value}" for name, value in flags.items()), *self.train_flags]
        return self._get_run(
            f"ours-{epoch_count:g}-{self._hash_value(self.train_flags)}",
            lambda output: [sys.executable, "-m", "hf_evalmt", "train", *argv, "--output_dir", output],
        )

    def compute_score(self, outputs, split):
        from hf_evalmt import score_corpus

        references = self.columns[split]["pe" if self.is_post_editing else "tgt"]
        return score_corpus(outputs, [references], "de", self.is_post_editing, metrics=[self.metric])[self.metric]

    def read_result(self, run, name):
        """Return the seconds (`wall`, `cpu`) or the score (`dev`, `test`) of `run`. A missing score is computed."""
        record = json.loads((run / "record.json").read_bytes())
        if name not in record:
            decode = decode_with_peer if run.name.startswith("peer") else decode_with_evalmt
            outputs = decode(run / "model", self.columns[name], self.options.num_beams)
            record[name] = self.compute_score(outputs, name)
            (run / "record.json").write_text(json.dumps(record))
        return record[name]

    def read_quality(self, run):
        """Return the dev score, negated if lower is better."""
        return self.read_result(run, "dev") * (-1 if self.is_post_editing else 1)

    def print_run(self, label, run, splits=("dev",)):
        times = "".join(f"{self.read_result(run, clock):8,.0f} s {clock}" for clock in ("wall", "cpu"))
        scores = "".join(f"  {split} {self.metric} {self.read_result(run, split):.2f}" for split in splits)
        print(f"  {label:<40}{times}{scores}", flush=True)


def find_equal_time_run(experiment, seconds_by_epochs, time_limit):
    """Return the epoch count of our longest run within `time_limit`, or None. New runs aim at 97% of the limit."""
    for _ in range(_MAX_EQUAL_TIME_ATTEMPTS):
        if any(0.9 * time_limit <= seconds <= time_limit for seconds in seconds_by_epochs.values()):
            break
        points = sorted(seconds_by_epochs.items(), key=lambda point: abs(point[1] - time_limit))
        (epochs, seconds), (other_epochs, other_seconds) = [*points, (0, 0)][:2]
        slope = (seconds - other_seconds) / (epochs - other_epochs)
        epoch_count = round(epochs + (0.97 * time_limit - seconds) / (slope if slope > 0 else seconds / epochs), 2)
        if epoch_count <= 0 or epoch_count in seconds_by_epochs:
            break
        run = experiment.train_evalmt(epoch_count)
        seconds_by_epochs[epoch_count] = experiment.read_result(run, experiment.options.clock)
    return max((epochs for epochs, seconds in seconds_by_epochs.items() if seconds <= time_limit), default=None)


def measure_time_to_quality(experiment):
    options = experiment.options
    row_counts = ", ".join(f"{len(columns['src']):,} {split}" for split, columns in experiment.columns.items())
    precision = "bf16" if experiment.bf16 else "fp32"
    print(f"{options.task}, {options.backbone}, {precision}, {options.num_beams} beams; rows: {row_counts}")
    if experiment.is_post_editing:
        scores = [experiment.compute_score(experiment.columns[split]["mt"], split) for split in ("dev", "test")]
        print(f"  Unedited MT: dev ter {scores[0]:.2f}, test ter {scores[1]:.2f}")

    search_runs = {}
    for learning_rate in options.learning_rates:
        search_runs[learning_rate] = experiment.train_peer(learning_rate, options.search_epochs)
        experiment.print_run(f"peer, {options.search_epochs:g} epochs at {learning_rate:g}", search_runs[learning_rate])
    learning_rate = max(search_runs, key=lambda rate: experiment.read_quality(search_runs[rate]))
    peer_run = experiment.train_peer(learning_rate, 1)
    experiment.print_run(f"peer, 1 epoch at {learning_rate:g}", peer_run, ("dev", "test"))

    seconds_by_epochs = {}
    for epoch_count in sorted(options.epoch_counts):
        run = experiment.train_evalmt(epoch_count)
        seconds_by_epochs[epoch_count] = experiment.read_result(run, options.clock)
        is_reached = experiment.read_quality(run) >= experiment.read_quality(peer_run)
        experiment.print_run(f"ours, {epoch_count:g} epochs", run, ("dev", "test") if is_reached else ("dev",))
        if is_reached:
            ratios = [
                experiment.read_result(run, name) / experiment.read_result(peer_run, name) for name in ("wall", "cpu")
            ]
            print(f"Reached the peer's dev score in {ratios[0]:.2f} of its wall time, {ratios[1]:.2f} of its CPU time")
            if experiment.is_post_editing and experiment.read_result(run, "dev") >= scores[0]:
                print("That model does not beat the unedited MT on dev, so the peer's score is no useful target")
            break
    else:
        print(f"Did not reach the peer's dev score in {max(options.epoch_counts):g} epochs")

    peer_run = experiment.train_peer(learning_rate, options.equal_time_epochs)
    time_limit = experiment.read_result(peer_run, options.clock)
    if (epoch_count := find_equal_time_run(experiment, seconds_by_epochs, time_limit)) is None:
        print(f"None of our runs fits in the peer's {options.clock} time")
    else:
        print(f"At equal {options.clock} time")
        experiment.print_run(f"peer, {options.equal_time_epochs:g} epochs", peer_run, ("test",))
        experiment.print_run(f"ours, {epoch_count:g} epochs", experiment.train_evalmt(epoch_count), ("test",))


def main():
    formatter_class = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter_class, allow_abbrev=False)
    parser.add_argument("--task", choices=CORPORA, required=True)
    parser.add_argument("--backbone", default=T5_SMALL, help="a T5")
    parser.add_argument("--train_rows", type=int, help="use a random sample of the training set")
    parser.add_argument("--dev_rows", type=int, help="use a random sample of the dev set and of the test set")
    parser.add_argument("--learning_rates", type=float, nargs="+", default=[3e-4, 1e-3, 3e-3], help="the peer's")
    parser.add_argument("--search_epochs", type=float, default=0.1, help="of each run that selects the peer's rate")
    parser.add_argument("--peer_batch_size", type=int, default=64 if ON_GPU else 32)
    parser.add_argument("--epoch_counts", type=float, nargs="+", default=[0.1, 0.2, 0.4, 0.7, 1], help="of our runs")
    parser.add_argument("--equal_time_epochs", type=float, default=1, help="the peer's, in the test at equal time")
    parser.add_argument("--num_beams", type=int, default=1)
    parser.add_argument("--fp32", action="store_true", help="train both in fp32 even if the device has bf16")
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall", help="defines equal time")
    parser.add_argument("--cache_dir", type=Path, default=Path("runs/time-to-quality"))
    options, train_flags = parser.parse_known_args()
    if not os.environ.get("EVALMT_DATA"):
        parser.error("set EVALMT_DATA")
    measure_time_to_quality(Experiment(options, train_flags))


if __name__ == "__main__":
    main()
