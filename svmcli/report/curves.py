"""The learning and validation curves of `advise --diagnose`, drawn as errors, as the course draws them."""

from __future__ import annotations

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from svmcli.io.files import atomic_output
from svmcli.report.drawing import BLUE, GREY, INK, ORANGE, figure_bytes, house_style, plain_log_ticks

# Raising any other parameter (C, gamma, degree) makes the model more flexible.
SMOOTHING_PARAMETERS = ("sigma", "lambda", "nu")


def write_curves(diagnosis: dict[str, Any], path: str) -> None:
    """Write SVG if `path` ends in .svg, and otherwise PNG."""
    with house_style():
        content = figure_bytes(draw_curves(diagnosis), "svg" if path.lower().endswith(".svg") else "png")
    with atomic_output(path) as stream:
        stream.write(content)


def draw_curves(diagnosis: dict[str, Any]) -> Figure:
    curves = {name: points for name, points in diagnosis["validation_curves"].items() if len(points) > 1}
    figure = Figure(figsize=(max(4.0 * (1 + len(curves)), 6.4), 4.2))
    learning, *others = panels = figure.subplots(1, 1 + len(curves), sharey=True, squeeze=False)[0]
    _errors(learning, diagnosis["learning_curve"], "rows", diagnosis["baseline"])
    learning.set(title="Learning curve", xlabel="training examples, m", ylabel=f"error (1 − {diagnosis['metric']})")
    learning.set_xlim(left=0)
    learning.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    for axes, (name, points) in zip(others, curves.items(), strict=True):
        _errors(axes, points, "value", diagnosis["baseline"])
        _label_parameter(axes, name, [point["value"] for point in points], diagnosis["setting"].get(name))
    top = learning.get_ylim()[1]
    learning.set_ylim(-0.02 * top, 1.12 * top)  # the headroom holds the labels of the two ends
    if "accuracy" in diagnosis["metric"]:
        learning.yaxis.set_major_formatter(PercentFormatter(1))
    named = {line.get_label(): line for axes in panels for line in axes.get_legend_handles_labels()[0]}
    figure.legend(handles=list(named.values()), loc="outside lower center", ncols=len(named))
    figure.suptitle(f"Diagnosis: {diagnosis['diagnosis'].replace('-', ' ')}", fontweight="bold")
    return figure


def _errors(axes: Axes, points: list[dict[str, float]], key: str, baseline: float) -> None:
    points = sorted(points, key=lambda point: point[key])
    places = [point[key] for point in points]
    axes.plot(places, [1 - point["train_score"] for point in points], "o--", color=BLUE, ms=4, label="training")
    axes.plot(places, [1 - point["cv_score"] for point in points], "s-", color=ORANGE, ms=4, label="cross-validation")
    axes.axhline(1 - baseline, color=GREY, linestyle=":", label="baseline")


def _label_parameter(axes: Axes, name: str, values: list[float], chosen: float | None) -> None:
    axes.set(title=f"Validation curve for {name}", xlabel=name if chosen is None else f"{name} (chosen: {chosen:.3g})")
    if chosen is not None:
        axes.axvline(chosen, ymax=0.9, color=INK, linewidth=1, label="chosen value")
    if min(values) > 0:
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis, values)
    left, right = ("variance", "bias") if name in SMOOTHING_PARAMETERS else ("bias", "variance")
    axes.text(0.02, 0.98, f"← high {left}", transform=axes.transAxes, va="top", color=GREY)
    axes.text(0.98, 0.98, f"high {right} →", transform=axes.transAxes, va="top", ha="right", color=GREY)
