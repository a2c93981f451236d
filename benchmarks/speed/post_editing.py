"""The post-editing rows: `PostEditor` against a plain model on CTranslate2, and against `generate()`."""

import os
import tempfile
from functools import partial
from pathlib import Path

from ..harness import ON_GPU, print_quality, print_results, read_data_lines, run_interleaved
from . import decoding

BEAM_COUNTS = (1, 4)


def _get_workload(options, default_size):
    return {"names": [f"{options.triplets}.{side}" for side in ("src", "mt")], "size": options.rows or default_size}


def _export_peers(models, directory):
    """Return, for each of `models`, its plain counterpart's directory by compute type."""
    exports = {name: {} for name in models}
    for name, model in models.items():
        for compute_type in ("int8", "bfloat16") if ON_GPU else ("int8",):
            exports[name][compute_type] = directory / f"{name}-{compute_type}"
            decoding.export_plain_model(model, exports[name][compute_type], compute_type)
    return exports


def _create_peers(label, exports, workload):
    """Return the plain model under each way to share the cores."""
    cores = len(os.sched_getaffinity(0))
    thread_layouts = [(1, 1)] if ON_GPU else [(1, cores), (1, 1) if workload["single_segment"] else (cores, 1)]
    post_edit = partial(decoding.post_edit_with_ctranslate2, **workload)
    return {
        f"{label} {compute_type}, {workers}x{threads}": partial(
            post_edit, model=directory, compute_type=compute_type, workers=workers, threads=threads
        )
        for compute_type, directory in exports.items()
        for workers, threads in thread_layouts
    }


def plot_speed_against_ter(points, peer_rates, path):
    """Plot `points`, (rate, TER) by name and beam count. The peers have no TER, so `peer_rates` are vertical lines."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    colors = {name: f"C{index}" for index, name in enumerate(dict.fromkeys(name for name, _ in points))}
    for (name, num_beams), (rate, ter) in points.items():
        label = f"{name}, {'greedy' if num_beams == 1 else f'{num_beams} beams'}"
        axes.plot(rate, ter, "o" if num_beams == 1 else "s", color=colors[name], label=label)
        style = {"color": colors[name], "linestyle": ":" if num_beams == 1 else "--", "linewidth": 1}
        axes.axvline(peer_rates[name, num_beams], label="CTranslate2, same size and beams", **style)
    axes.set(xlabel="Segments a second, in bulk", ylabel="TER (lower is better)")
    axes.set_xlim(left=0)
    figure.legend(loc="outside right center", fontsize=8)
    figure.savefig(path, dpi=110)


def compare_with_ctranslate2(options, single_segment):
    """Ratios are to the fastest peer of `--post_editor`'s size. No side gets `set_up_process()`."""
    if ON_GPU and (error := decoding.find_ctranslate2_gpu_error()):
        print(f"\nSkipped post-editing against CTranslate2, which cannot use the GPU: {error}. See post-edit-torch")
        return
    models = {"Teacher": options.post_editor, "Student": options.student}
    if options.student is None:
        models = {"PostEditor": options.post_editor}
    workload = _get_workload(options, 20 if single_segment else 637 if ON_GPU else 256)
    points, peer_rates = {}, {}
    with tempfile.TemporaryDirectory() as directory:
        exports = _export_peers(models, Path(directory))
        for num_beams in BEAM_COUNTS:
            workload |= {"single_segment": single_segment, "num_beams": num_beams}
            peers, systems = {}, {}
            for (name, model), label in zip(models.items(), ("CTranslate2", "Small CTranslate2"), strict=False):
                peers[name] = _create_peers(label, exports[name], workload)
                systems |= peers[name] | {name: partial(decoding.post_edit_with_evalmt, model=model, **workload)}
                if single_segment:  # each operation is then split over the cores
                    systems[f"{name}, batch_size=1"] = partial(systems[name], batch_size=1)
            results = run_interleaved(systems, options.laps)
            title = f"Post-editing, {'one at a time' if single_segment else 'in bulk'}, num_beams={num_beams}"
            print_results(title, "segments", results, next(iter(peers.values())))
            ters = print_quality("ter", results, read_data_lines(f"{options.triplets}.pe"), True)
            for name in models:
                points[name, num_beams] = results[name].rate, ters[name]
                peer_rates[name, num_beams] = max(results[peer].rate for peer in peers[name])
    if options.plot and not single_segment:
        plot_speed_against_ter(points, peer_rates, options.plot)


def compare_with_generate(options):
    """One model on every side. The search alone does the same work as `generate()`, and `PostEditor` does more."""
    workload = _get_workload(options, 1024 if ON_GPU else 64) | {"model": options.post_editor}
    for num_beams in BEAM_COUNTS:
        workload["num_beams"] = num_beams
        systems = {
            "generate()": partial(decoding.post_edit_in_sorted_batches, is_speculative=False, **workload),
            "speculative search": partial(decoding.post_edit_in_sorted_batches, is_speculative=True, **workload),
            "PostEditor": partial(decoding.post_edit_with_torch_engine, **workload),
        }
        results = run_interleaved(systems, options.laps)
        print_results(f"Post-editing on torch, num_beams={num_beams}", "segments", results, ["generate()"])
        print_quality("ter", results, read_data_lines(f"{options.triplets}.pe"), True)
