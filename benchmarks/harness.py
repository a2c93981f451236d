"""Runs systems interleaved, one process each, so that variations in machine load affect all of them equally."""

import multiprocessing
import os
import re
import shutil
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

ON_GPU = shutil.which("nvidia-smi") is not None and os.environ.get("CUDA_VISIBLE_DEVICES") != ""


def get_data_path(name):
    return Path(os.environ["EVALMT_DATA"], name)


def read_data_lines(name):
    from hf_evalmt.formats.plain_text import read_lines

    return list(read_lines(get_data_path(name)))


class BenchmarkTimer:
    """A system calls `record_iteration` after each slice of work, which blocks until its next turn."""

    def __init__(self, pipe):
        self.pipe, self.start = pipe, time.perf_counter()

    def record_iteration(self, unit_count, outputs=()):
        # Not `ru_maxrss`, which a process inherits from its parent.
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.synchronize()
            peak = torch.cuda.max_memory_reserved() / 2**20
        self.pipe.send((float(unit_count) / (time.perf_counter() - self.start), peak, list(outputs)))
        self.pipe.recv()
        self.start = time.perf_counter()


@dataclass
class Measurement:
    rates: list = field(default_factory=list)
    peak_mb: float = 0.0
    outputs: list = field(default_factory=list)

    @property
    def rate(self):
        return statistics.median(self.rates)


def _run_system(system, pipe, directory):
    os.chdir(directory)
    with open("log", "w") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    system(BenchmarkTimer(pipe))


def run_interleaved(systems, iteration_count):
    """Return each system's `Measurement` over `iteration_count` iterations, after one uncounted warm-up."""
    context, running, results = multiprocessing.get_context("spawn"), {}, {name: Measurement() for name in systems}
    with tempfile.TemporaryDirectory() as root:
        try:
            for index, (name, system) in enumerate(systems.items()):
                directory, (parent_pipe, child_pipe) = Path(root, str(index)), context.Pipe()
                directory.mkdir()
                running[name] = (
                    context.Process(target=_run_system, args=(system, child_pipe, directory)),
                    parent_pipe,
                    directory,
                )
                running[name][0].start()
                child_pipe.close()
            for iteration in range(iteration_count + 1):
                for name, (_, pipe, directory) in running.items():
                    if iteration:
                        pipe.send("go")
                    try:
                        rate, results[name].peak_mb, outputs = pipe.recv()
                    except EOFError:
                        raise RuntimeError(f"{name} failed:\n{(directory / 'log').read_text()[-3000:]}") from None
                    if iteration:
                        results[name].rates.append(rate)
                        results[name].outputs += outputs
        finally:
            for process, *_ in running.values():
                process.kill()
                process.join()
    return results


def print_results(title, unit, results, peers):
    """Print each result, and ours as ratios to the fastest of `peers`."""
    best = max((results[name] for name in peers), key=lambda result: result.rate)
    print(f"\n{title}")
    for name, result in results.items():
        spread = f"{min(result.rates):,.1f} to {max(result.rates):,.1f}"
        ratio = (
            ""
            if name in peers
            else f"{result.rate / best.rate:5.2f}x speed, {result.peak_mb / best.peak_mb:.2f}x memory"
        )
        print(f"  {name:<28}{result.rate:9,.1f} {unit}/s ({spread}){result.peak_mb:7,.0f} MB  {ratio}", flush=True)


def print_quality(metric, results, references, tokenized):
    """Print and return the score of each system that has outputs."""
    from hf_evalmt import score_corpus

    scores = {}
    for name, result in results.items():
        if outputs := result.outputs[: len(references)]:
            score = score_corpus(outputs, [references[: len(outputs)]], tokenized=tokenized, metrics=[metric])[metric]
            scores[name] = score
            print(f"  {name}: {metric} {score:.2f} on {len(outputs):,} segments", flush=True)
    return scores
