"""Train and score each system of a grid, and print the table.

python -m benchmarks.quality.grid_runner GRID.yaml [FLAGS]

A grid maps each row's name to its `train` arguments, and optionally the `paper`'s figure and `seeds` (by default 42,
43, 44). Its entry `all` holds flags that the rows share, and FLAGS override both. The test corpus is named as the dev
corpus, with `test` for `dev`. A row's `out_of_domain` names a further test corpus in EVALMT_DATA. With `raw_output`, a
post-editor's greedy output is scored without the checks and edit selection, which fall back to the `mt` if it is poor.

A run is trained and decoded once, and resumes if it has a checkpoint. It is tested against the run of the same seed in
the first row, or in the row that `against` names. Without such a baseline, a post-editor is tested against its
unedited MT.
"""

import argparse
import json
import multiprocessing
import re
import shlex
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import batched
from pathlib import Path
from statistics import fmean, stdev

import yaml

from ..harness import get_data_path

RECIPES = Path(__file__).parents[2] / "training_scripts" / "recipes"
SEEDS = [42, 43, 44]
RAW_BATCH_SIZE = 64


def get_directory_name(row_name):
    return "-".join(re.findall(r"[a-z0-9.]+", row_name.lower()))


def read_grid(path):
    """The rows, with each one's arguments as `argv`."""
    grid = yaml.safe_load(path.read_bytes())
    shared = shlex.split(grid.pop("all", ""))
    for row in grid.values():
        recipe, *flags = shlex.split(row["train"])
        row["argv"] = [str(RECIPES / recipe), *shared, *flags]
    return grid


def _read_outputs(directory):
    return json.loads((directory / "outputs.json").read_bytes()) if (directory / "outputs.json").exists() else {}


def _load_splits(argv, row, dev_only):
    """The run's settings, and the columns of each split that it is scored on."""
    from hf_evalmt import load_corpus
    from hf_evalmt.runner.config import collect_flags
    from hf_evalmt.runner.settings import parse_settings

    run, args, _ = parse_settings(collect_flags(argv))
    names = {"dev": run.dev}
    if not dev_only:
        names["test"] = "test".join(run.dev.rsplit("dev", 1))
        if "out_of_domain" in row:
            names["out-of-domain"] = get_data_path(row["out_of_domain"])
    corpora = {split: load_corpus(name, run.task, run.source_lang, run.target_lang) for split, name in names.items()}
    return run, args, {split: [*corpus.remove_columns("line").to_dict().values()] for split, corpus in corpora.items()}


def generate_raw_post_edits(directory, sources, mts):
    from hf_evalmt.engines.model_loading import load_model
    from hf_evalmt.engines.post_editing.torch_engine import search_with_torch

    model, tokenizer = load_model(directory)
    batches = batched(tokenizer(sources, mts)["input_ids"], RAW_BATCH_SIZE)
    results = [result for batch in batches for result in search_with_torch(model, list(batch))]
    return tokenizer.batch_decode([result.token_ids for result in results], skip_special_tokens=True)


def _train_and_decode(directory, argv, row, dev_only):
    from hf_evalmt import PostEditor, Translator
    from hf_evalmt.cli.main import main

    if not (directory / "config.json").exists() and main(["train", *argv]):
        raise RuntimeError(f"{directory}: training failed")
    run, _, splits = _load_splits(argv, row, dev_only)
    if row.get("raw_output"):
        decode = partial(generate_raw_post_edits, directory)
    else:
        decode = PostEditor(directory) if run.task == "post-editing" else Translator(directory)
    outputs = {split: decode(*columns[:-1]) for split, columns in splits.items()}
    (directory / "outputs.json").write_text(json.dumps(outputs))


def _score_run(directory, argv, row, dev_only, baseline_directory):
    """A run's scores, with paired tests on the test sets, or else on dev. They are kept beside its outputs."""
    from hf_evalmt import score_corpus

    run, args, splits = _load_splits(argv, row, dev_only)
    has_baseline_run = baseline_directory not in (None, directory)
    baseline_outputs = _read_outputs(baseline_directory) if has_baseline_run else {}
    record_path = directory / "record.json"
    record = {"splits": list(splits), "baseline": [has_baseline_run and baseline_directory.name, *baseline_outputs]}
    if record_path.exists() and (saved_record := json.loads(record_path.read_bytes())).items() >= record.items():
        return saved_record
    metric = "ter" if run.task == "post-editing" else "bleu"
    record |= {"metric": metric, "updates": json.loads((directory / "training_log.json").read_bytes())[-1]["step"]}
    for split, columns in splits.items():
        baseline = baseline_outputs.get(split, columns[1] if run.task == "post-editing" else None)
        options = {"baseline": baseline if dev_only or split != "dev" else None, "metrics": [metric]}
        record[split] = score_corpus(
            _read_outputs(directory)[split], columns[-1:], run.target_lang, args.tokenized, **options
        )
    record_path.write_text(json.dumps(record, indent=1))
    return record


def _format_mean(values, sign=""):
    return f"{fmean(values):{sign}.2f}" + (f" ± {stdev(values):.2f}" if len(values) > 1 else "")


def format_table_row(name, row, records):
    metric, cells = records[0]["metric"], {"System": name, "Seeds": str(len(records))}
    cells["Updates"] = f"{fmean(record['updates'] for record in records):,.0f}"
    for split in records[0]["splits"]:
        cells[f"{split} {metric.upper()}"] = _format_mean([record[split][metric] for record in records])
        tests = [record[split] for record in records if "baseline" in record[split]]
        changes = [test[metric] - test["baseline"][metric] for test in tests]
        cells[f"{split} change"] = _format_mean(changes, "+") if tests else ""
        cells[f"{split} p"] = ", ".join(f"{test['p_values'][metric]:.3f}" for test in tests)
        segment_counts = ("{improved}; {worsened}".format(**test["segments"]) for test in tests if metric == "ter")
        cells[f"{split} improved; worsened"] = ", ".join(segment_counts)
    return cells | {"Paper": str(row.get("paper", ""))}


def main(arguments=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("grid", type=Path)
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where the runs' directories go")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--finished_only", action="store_true", help="train nothing")
    parser.add_argument("--dev_only", action="store_true", help="leave the test set alone, as when tuning")
    options, common = parser.parse_known_args(arguments)
    grid, table = read_grid(options.grid), []
    required_split = "dev" if options.dev_only else "test"

    def get_run_directory(name, seed):
        return options.runs / options.grid.stem / f"{get_directory_name(name)}-{seed}"

    def build_argv(name, seed):
        return [*grid[name]["argv"], *common, "--seed", str(seed), "--output_dir", str(get_run_directory(name, seed))]

    runs = sorted(((name, seed) for name, row in grid.items() for seed in row.get("seeds", SEEDS)), key=lambda x: x[1])
    missing = [run for run in runs if required_split not in _read_outputs(get_run_directory(*run))]
    if not options.finished_only:
        with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            for job in [
                pool.submit(
                    _train_and_decode, get_run_directory(*run), build_argv(*run), grid[run[0]], options.dev_only
                )
                for run in missing
            ]:
                if job.exception():
                    print(repr(job.exception()), file=sys.stderr)
    for name, row in grid.items():
        baseline_name = row.get("against", next(iter(grid)))
        seeds = [
            seed
            for run_name, seed in runs
            if run_name == name and required_split in _read_outputs(get_run_directory(name, seed))
        ]
        records = [
            _score_run(
                get_run_directory(name, seed),
                build_argv(name, seed),
                row,
                options.dev_only,
                get_run_directory(baseline_name, seed) if baseline_name else None,
            )
            for seed in seeds
        ]
        table += [format_table_row(name, row, records)] if records else []
    all_columns = dict.fromkeys(column for cells in table for column in cells)
    columns = [column for column in all_columns if any(cells.get(column) for cells in table)]
    for cells in (columns, ["---"] * len(columns), *([cells.get(column, "") for column in columns] for cells in table)):
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
