"""SVG plots. Labels are stored as text, not paths, so that the viewer's fonts can render any script."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .post_editing import HeatMap

type TrainingLog = Sequence[dict[str, Any]]

_RC_PARAMS: Any = {"svg.fonttype": "none", "text.parse_math": False}
_INCHES_PER_TOKEN = 0.22
_UNPRINTABLE_PATTERN = re.compile("[\x00-\x08\x0a-\x1f\ufffd-\uffff]")


def _save_svg(figure: Figure, path: Path) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(path, format="svg", bbox_inches="tight")


def _plot_panel(axes: Axes, title: str, training_log: TrainingLog, label_by_key: dict[str, str]) -> None:
    """Draw one curve for each log key in `label_by_key`, and a line at the phase switch."""
    axes.set(title=title, xlabel="update")
    for key, label in label_by_key.items():
        value_by_step = {entry["step"]: entry[key] for entry in training_log if key in entry}
        axes.plot(list(value_by_step), list(value_by_step.values()), ".-", label=label)
    first_phase_steps = [entry["step"] for entry in training_log if entry.get("phase") == 1]
    if first_phase_steps and any(entry.get("phase") == 2 for entry in training_log):
        axes.axvline(first_phase_steps[-1], color="grey", linestyle="--", label="phase switch")
    if label_by_key:
        axes.legend()


@rc_context(_RC_PARAMS)
def plot_curves(training_log: TrainingLog, path: Path) -> None:
    """Plot the loss terms and the dev scores of `training_log` to `path`."""
    loss_keys = [key for entry in training_log if "loss" in entry for key in entry if key.endswith("_loss")]
    score_keys = [key for key in ("eval_bleu", "eval_ter") if any(key in entry for entry in training_log)]
    figure = Figure((10, 4), layout="constrained")
    loss_axes, score_axes = figure.subplots(1, 2, sharex=True)
    _plot_panel(loss_axes, "Training loss", training_log, {key: key.removesuffix("_loss") for key in loss_keys})
    _plot_panel(score_axes, "Dev", training_log, {key: key.removeprefix("eval_").upper() for key in score_keys})
    _save_svg(figure, path)


def _sanitize_labels(tokens: list[str]) -> list[str]:
    return [_UNPRINTABLE_PATTERN.sub("?", token) for token in tokens]


@rc_context(_RC_PARAMS)
def plot_heat_map(heat_map: HeatMap, path: Path) -> None:
    """Plot the attention weights of `heat_map`, below a bar chart of its copy scores, to `path`."""
    row_count = len(heat_map.output_tokens)
    column_count = len(heat_map.mt_tokens)
    figure = Figure((2 + _INCHES_PER_TOKEN * column_count, 2 + _INCHES_PER_TOKEN * row_count), layout="constrained")
    score_axes, attention_axes = figure.subplots(2, sharex=True, height_ratios=(2, row_count))
    if heat_map.copy_scores:
        score_axes.bar(range(column_count), heat_map.copy_scores)
    score_axes.set(ylim=(0, 1), title="Copy scores", visible=bool(heat_map.copy_scores))
    image = attention_axes.imshow(heat_map.attention_weights, cmap="Blues", vmin=0, aspect="auto")
    figure.colorbar(image, label="attention")
    attention_axes.set_xticks(range(column_count), _sanitize_labels(heat_map.mt_tokens), rotation=90)
    attention_axes.set_yticks(range(row_count), _sanitize_labels(heat_map.output_tokens))
    attention_axes.set(xlabel="mt", ylabel="output")
    _save_svg(figure, path)
