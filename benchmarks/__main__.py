"""python -m benchmarks --translator DIR --post_editor DIR [--only ROW ...], with EVALMT_DATA set."""

import argparse
import os
from functools import partial
from importlib.util import find_spec

from .harness import ON_GPU, print_quality, print_results, read_data_lines, run_interleaved
from .speed import commands, decoding, entry_points, post_editing, step_profile, training
from .speed.toolkits import TOOLKITS

KERNELS = ("eager", "sdpa")  # which attention is faster depends on the processor, so peers get both


def measure_translator_training(options, size):
    shape = {"size": size, "vocab_size": 8000, "max_tokens": 2048 if size == "tiny" else 4096 if ON_GPU else 1024}
    baselines = {
        f"stock, {name}": partial(training.train_baseline_translator, attention=name, **shape) for name in KERNELS
    }
    evalmt_systems = {
        "translator alone": partial(training.train_evalmt_translator, use_evaluator=False, **shape),
        "whole method": partial(training.train_evalmt_translator, **shape),
    }
    if ON_GPU:
        evalmt_systems |= {
            f"{name}, no graphs": partial(train, cuda_graphs=False) for name, train in evalmt_systems.items()
        }
    toolkits = {name: run for name, run in TOOLKITS.items() if size == "tiny" and find_spec(name)}
    results = run_interleaved(baselines | evalmt_systems | toolkits, options.laps)
    print_results(
        f"Training, {size}", "tokens", {name: results[name] for name in baselines | evalmt_systems}, baselines
    )
    if toolkits:
        print_results(
            "Against toolkits", "tokens", {name: results[name] for name in [*toolkits, "translator alone"]}, toolkits
        )


def measure_training_memory(options):
    shape = {"size": "tiny", "vocab_size": 32000, "max_tokens": 4096}
    baselines = {"stock": partial(training.train_baseline_translator, attention="sdpa", **shape)}
    results = run_interleaved(baselines | {"whole method": partial(training.train_evalmt_translator, **shape)}, 1)
    print_results("Training, tiny, 32k vocabulary, 4,096 tokens a batch", "tokens", results, baselines)


def measure_post_editor_training(options):
    trimmed = partial(training.train_evalmt_post_editor, trim_vocabulary=True)
    baselines = {f"stock, {name}": partial(training.train_baseline_post_editor, attention=name) for name in KERNELS}
    systems = baselines | {"ours": training.train_evalmt_post_editor, "ours, trimmed": trimmed}
    systems["trimmed, no copy parts"] = partial(trimmed, use_predictor=False, use_copynet=False)
    print_results("Training a post-editor from t5-small", "triplets", run_interleaved(systems, options.laps), baselines)


def measure_batch_sizes(options):
    """Each trainer at the default budget of a CPU and at a large one, so that the peer gets its best batch size."""
    baselines, systems = {}, {}
    for max_tokens in (1024, 8192):
        baselines[f"stock, {max_tokens}"] = partial(
            training.train_baseline_post_editor, attention="sdpa", max_tokens=max_tokens
        )
        systems[f"ours, {max_tokens}"] = partial(training.train_evalmt_post_editor, max_tokens=max_tokens)
        systems[f"ours, {max_tokens}, no graphs"] = partial(systems[f"ours, {max_tokens}"], cuda_graphs=False)
    results = run_interleaved(baselines | systems, options.laps)
    print_results("Training a post-editor from t5-small, by tokens a batch", "triplets", results, baselines)


def measure_translation(options):
    sizes = (1000, 256) if ON_GPU else (333, 16)
    corpora = ("multi30k/test.tok", "news/newstest2014")
    for model, corpus, size in zip((options.translator, training.T5_SMALL), corpora, sizes, strict=True):
        workload = {"model": model, "name": f"{corpus}.en", "size": size}
        decoders = {"generate()": decoding.translate_with_generate, "Translator": decoding.translate_with_evalmt}
        results = run_interleaved(
            {name: partial(decode, **workload) for name, decode in decoders.items()}, options.laps
        )
        print_results(f"Translating {corpus}, beam 4", "sentences", results, ["generate()"])
        print_quality("bleu", results, read_data_lines(f"{corpus}.de"), corpus.endswith("tok"))


def measure_startup(options):
    commands.measure_startup(options.translator)
    entry_points.measure_post_edit_startup(options.post_editor)


ROWS = {
    "tiny": partial(measure_translator_training, size="tiny"),
    "base": partial(measure_translator_training, size="base"),
    "memory": measure_training_memory,
    "post-editor-training": measure_post_editor_training,
    "batch-sizes": measure_batch_sizes,
    "step-operations": lambda options: step_profile.measure_step_operations(),
    "translate": measure_translation,
    "post-edit": partial(post_editing.compare_with_ctranslate2, single_segment=False),
    "post-edit-singly": partial(post_editing.compare_with_ctranslate2, single_segment=True),
    "post-edit-torch": post_editing.compare_with_generate,
    "start-up": measure_startup,
    "entry-points": lambda options: entry_points.measure_entry_points(options.translator, options.post_editor),
    "decoding-scale": lambda options: commands.measure_decoding_scaling(options.translator, options.post_editor),
    "training-scale": lambda options: commands.measure_training_scaling(),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--translator", type=os.path.abspath, default="runs/multi30k-evalmt")
    parser.add_argument("--post_editor", type=os.path.abspath, default="runs/wmt-ape-t5")
    parser.add_argument("--student", type=os.path.abspath, help="a distilled --post_editor, for the post-editing rows")
    parser.add_argument("--triplets", default="wmt-ape-en-de/test", help="the post-editing rows' corpus in EVALMT_DATA")
    parser.add_argument("--plot", help="receives the post-edit row as a plot of speed against TER")
    parser.add_argument("--rows", type=int, help="segments in each iteration of the post-editing rows")
    parser.add_argument("--laps", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    options = parser.parse_args()
    os.environ["EVALMT_DATA"] = os.path.abspath(os.environ.get("EVALMT_DATA") or parser.error("set EVALMT_DATA"))
    for row, measure in ROWS.items():
        if row in options.only:
            measure(options)
