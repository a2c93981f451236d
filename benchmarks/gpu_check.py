"""Runs tests/gpu and the GPU rows of the benchmarks within a time limit. `make gpu-check` calls this.

A stage that fails or times out does not stop the others. The exit status is 0 only if every stage passed. Without
`--translator` and `--post_editor`, the decoding rows use models that are trained briefly, so only their speed counts.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from .speed.training import T5_SMALL

_MIN_STAGE_SECONDS = 15


def run_stage(arguments, log_path, timeout):
    """Run Python with `arguments`, print the end of its output, and return `passed`, `failed` or `timed out`."""
    with log_path.open("w") as log:
        command = [sys.executable, "-u", *map(str, arguments)]
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        try:
            status = "failed" if process.wait(timeout) else "passed"
        except subprocess.TimeoutExpired:
            status = "timed out"
        finally:
            with suppress(ProcessLookupError):  # also ends the stage's child processes, which hold GPU memory
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    print(*log_path.read_text(errors="replace").splitlines()[-20:], sep="\n", flush=True)
    return status


def list_stages(options):
    """Return the name, Python arguments and timeout of each stage, the most important first."""
    pytest = ["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    benchmark = ["-m", "benchmarks", "--laps", 2]
    data_directory = Path(os.environ.get("EVALMT_DATA", ""))
    stages = [
        ("training-tests", [*pytest, "tests/gpu/test_training_on_gpu.py"], 180),
        ("decoding-tests", [*pytest, "tests/gpu/test_decoding_on_gpu.py"], 120),
        ("batch-sizes", [*benchmark, "--only", "batch-sizes"], 150),
    ]
    rows = [
        ("post-edit-torch", "post_editor", "post-editing", "wmt-ape-en-de/{}"),
        ("translate", "translator", "translation", "multi30k/{}.tok"),
    ]
    for row, option, task, corpus in rows:
        model_directory = getattr(options, option)
        if model_directory is None:
            model_directory = options.output_dir / option
            train = ["-m", "hf_evalmt", "train", "--task", task, "--init_from", T5_SMALL, "--num_train_epochs", 0.5]
            train += ["--train", data_directory / corpus.format("train"), "--source_lang", "en", "--target_lang", "de"]
            train += ["--tokenized", "--output_dir", model_directory, "--overwrite"]
            stages.append((f"train-{option}", train, 100))
        stages.append((row, [*benchmark, f"--{option}", model_directory, "--only", row], 150))
    stages.append(("tiny", [*benchmark, "--only", "tiny"], 90))
    return stages


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--translator", type=Path)
    parser.add_argument("--post_editor", type=Path)
    parser.add_argument("--output_dir", type=Path, default=Path("runs/gpu-check"), help="receives a log for each stage")
    parser.add_argument("--timeout", type=float, default=570, help="seconds for all stages together")
    parser.add_argument("--only", nargs="+", help="the names of the stages to run")
    options = parser.parse_args()
    deadline = time.monotonic() + options.timeout
    stages = list_stages(options)
    if unknown_names := set(options.only or ()) - {name for name, *_ in stages}:
        parser.error(f"unknown stages {sorted(unknown_names)}; choose from {[name for name, *_ in stages]}")
    options.output_dir.mkdir(parents=True, exist_ok=True)
    probe = "import torch; print(torch.cuda.device_count(), 'x', torch.cuda.get_device_name(), torch.__version__)"
    if run_stage(["-c", probe], options.output_dir / "device.log", 60) != "passed":
        sys.exit("torch finds no CUDA device, so nothing was checked")

    statuses = {}
    for name, arguments, timeout in stages:
        if options.only and name not in options.only:
            continue
        remaining_seconds = deadline - time.monotonic()
        if not name.endswith("tests") and not os.environ.get("EVALMT_DATA"):
            statuses[name] = "not run: EVALMT_DATA is not set"
        elif remaining_seconds < _MIN_STAGE_SECONDS:
            statuses[name] = "not run: no time was left; use --only"
        else:
            print(f"\n== {name}", flush=True)
            statuses[name] = run_stage(arguments, options.output_dir / f"{name}.log", min(timeout, remaining_seconds))
    print("", *(f"{name:<20}{status}" for name, status in statuses.items()), sep="\n")
    sys.exit(any(status != "passed" for status in statuses.values()))


if __name__ == "__main__":
    main()
