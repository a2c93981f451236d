"""Whole commands, as users run them."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.sax.saxutils import escape

from ..harness import get_data_path, read_data_lines


def time_command(*argv, repeats=1, module="hf_evalmt"):
    """The median seconds and the peak megabytes of an `hf-evalmt` command."""
    seconds, search_path = [], os.pathsep.join([str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")])
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as directory, open(Path(directory, "log"), "w+") as log:
            start = time.perf_counter()
            command = [sys.executable, "-m", module, *map(str, argv)]
            environment = os.environ | {"HF_DATASETS_CACHE": directory, "PYTHONPATH": search_path}
            process = subprocess.Popen(command, cwd=directory, env=environment, stdout=subprocess.DEVNULL, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
            seconds.append(time.perf_counter() - start)
            if status:
                raise RuntimeError(Path(log.name).read_text()[-3000:])
    return statistics.median(seconds), usage.ru_maxrss / 1024


def print_timing(name, timing):
    print(f"  {name:<46}{timing[0]:8.2f} s{timing[1]:8,.0f} MB", flush=True)


def _write_sample(directory, name, count, step=1):
    texts, path = read_data_lines(name), Path(directory, f"{count}.{name.rpartition('.')[2]}")
    path.write_text("".join(texts[index * step % len(texts)] + "\n" for index in range(count)), "utf-8")
    return path


def _write_xliff(directory, names, count):
    units = [
        f'<trans-unit id="{index}">'
        + "".join(f"<{tag}>{escape(text)}</{tag}>" for tag, text in zip(("source", "target"), row, strict=False))
        + "</trans-unit>"
        for index, row in enumerate(
            zip(*(_write_sample(directory, name, count).read_text("utf-8").splitlines() for name in names), strict=True)
        )
    ]
    path = Path(directory, "job.xlf")
    path.write_text(f'<xliff version="1.2"><file><body>{"".join(units)}</body></file></xliff>', "utf-8")
    return path


def measure_startup(translator):
    print("\nStart-up")
    with tempfile.TemporaryDirectory() as directory:
        print_timing("--help", time_command("--help", repeats=3))
        for count in (100, 1000):
            files = [_write_sample(directory, f"wmt-ape-en-de/dev.{side}", count) for side in ("mt", "pe")]
            print_timing(
                f"evaluate, {count:,} lines", time_command("evaluate", "--hyp", files[0], "--ref", files[1], repeats=3)
            )
        argv = ["translate", translator, "--input", _write_sample(directory, "multi30k/test.tok.en", 1)]
        time_command(*argv)
        print_timing("translate, one line, repeated", time_command(*argv, repeats=3))
        argv = ["score", translator, "--src", argv[-1], "--hyp", _write_sample(directory, "multi30k/test.tok.de", 1)]
        print_timing("score, one line, repeated", time_command(*argv, repeats=3))


def measure_decoding_scaling(translator, post_editor):
    print("\nTen times the input, decoding")
    with tempfile.TemporaryDirectory() as directory:
        time_command(
            "translate", translator, "--input", _write_sample(directory, "multi30k/test.tok.en", 1)
        )  # converts it
        for count in (1000, 10_000):
            source, target = (_write_sample(directory, f"multi30k/test.tok.{side}", count) for side in ("en", "de"))
            print_timing(f"translate, {count:,} lines", time_command("translate", translator, "--input", source))
            print_timing(f"score, {count:,} lines", time_command("score", translator, "--src", source, "--hyp", target))
            job = _write_xliff(directory, ["multi30k/test.tok.en"], count)
            print_timing(f"translate, XLIFF of {count:,} units", time_command("translate", translator, "--input", job))
        for count in (100, 1000):
            names = [f"wmt-ape-en-de/test.{side}" for side in ("src", "mt")]
            job = _write_xliff(directory, names, count)
            argv = ["post-edit", post_editor, "--input", job, "--report", "report.html"]
            print_timing(f"post-edit, XLIFF of {count:,} units, with report", time_command(*argv))


def _time_training(corpus, dev, *flags):
    languages = ["--source_lang", "en", "--target_lang", "de"]
    return time_command(
        "train", "--task", "translation", "--train", corpus, "--dev", dev, "--output_dir", "out", *languages, *flags
    )


def measure_training_scaling():
    print("\nTen times the input, training")
    with tempfile.TemporaryDirectory() as directory:
        for counts, flags, note in (
            ((1000, 10_000), ["--num_train_epochs", 1], "one epoch"),
            ((16_900, 169_000), ["--max_steps", 10], "10 updates"),
        ):
            for count in counts:
                path = [
                    _write_sample(directory, f"tatoeba/all.{side}", count, 169_000 // count) for side in ("en", "de")
                ][0]
                print_timing(
                    f"train, {count:,} rows, {note}",
                    _time_training(
                        path.with_suffix(""), get_data_path("multi30k/dev"), "--eval_strategy", "no", *flags
                    ),
                )
