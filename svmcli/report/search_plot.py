"""The record of tuning. The search is sparse and adaptive, so only settings that were tried are drawn."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from svmcli.model.metrics import METRICS
from svmcli.model.model import Summary
from svmcli.report.drawing import COLOURS, DASHES, INK, MARKERS, ORANGE, WIDTH, Picture, amount, plain_log_ticks, shown

Trial: TypeAlias = dict[str, Any]
Rounds: TypeAlias = dict[str, list[Trial]]

PARAMETERS = ("C", "sigma", "gamma", "degree", "coef0", "positional")
MOST_MAPS, MOST_CURVES = 2, 4  # one for each round of the search
MOST_VECTOR_MARKS = 200


def search_picture(summary: Summary) -> Picture | None:
    # A width means another thing under another scaling, so those trials cannot share the axes.
    trials = [trial for trial in summary.trials if trial.get("scaling") == summary.scaling]
    varied = [name for name in PARAMETERS if len({trial.get(name) for trial in trials}) > 1]
    varied = [name for name in varied if getattr(summary, name) is not None and not (name == "gamma" and summary.sigma)]
    if not varied or summary.solver == "numpy":  # the learned kernel's C is no cause of its trials' scores
        return None
    is_map = varied[:2] == ["C", "sigma"]
    rounds = _rounds(trials, MOST_MAPS if is_map else MOST_CURVES)
    if is_map:
        title, figure = "C by sigma", _map(summary, rounds)
        caption = (
            "Each cell is a setting; the lighter, the better it scored on held-out rows. The search skipped the blank "
            "ones. Towards the lower right (large C, small sigma) lies high variance, and towards the "
            "upper left, high bias."
        )
    else:
        title, figure = f"Score by {varied[0]}", _curve(summary, rounds, varied[0])
        caption = "Each mark is a setting that was tried, scored on held-out rows."
        if varied[0] == "C":
            caption += " Small C leans to high bias, and large C to high variance."
        if len(varied) > 1:
            caption += f" Lines join the best over {' and '.join(varied[1:])}."
    if len(rounds) > 1:
        caption += " The search starts wide on few rows and narrows on more, so compare scores within one sample size."
    return Picture(title, figure, caption + _left_out(summary, sum(map(len, rounds.values()))))


def _rounds(trials: list[Trial], most: int) -> Rounds:
    """By title: the first round, which is the widest, and the last ones."""
    rounds: Rounds = {}
    for trial in trials:
        landmarks = f", {trial['landmarks']:,} landmarks" if trial.get("landmarks") else ""
        rounds.setdefault(f"{trial['rows']:,} rows{landmarks}", []).append(trial)
    first, *later = rounds
    return {title: rounds[title] for title in [first, *later[1 - most :]]}


def _left_out(summary: Summary, drawn: int) -> str:
    if drawn == len(summary.trials):
        return ""
    others = sorted({shown(str(trial.get("scaling"))) for trial in summary.trials} - {summary.scaling})[:8]
    scalings = f" Those with another scaling ({', '.join(others)}) are left out." if others else ""
    return f" Shown: {drawn} of {len(summary.trials)} trials.{scalings}"


def _is_chosen(summary: Summary, trial: Trial) -> bool:
    return all(getattr(summary, name) in (None, trial.get(name)) for name in PARAMETERS)


def _map(summary: Summary, rounds: Rounds) -> Figure:
    """A cell for each pair of values that the search used, so that cells never overlap."""
    metric, every = METRICS[summary.metric or "accuracy"], [trial for trials in rounds.values() for trial in trials]
    costs, sigmas = (sorted({trial[name] for trial in every}) for name in ("C", "sigma"))
    figure = Figure(figsize=(WIDTH, 1 + len(rounds) * min(0.7 + 0.2 * len(sigmas), 3.6)))
    panels = figure.subplots(len(rounds), 1, sharex=True, sharey=True, squeeze=False)[:, 0]
    scores = sorted((trial["score"] for trial in every), reverse=metric.is_error)
    # Hopeless settings would use up the colours, and leave the good ones all alike.
    poor, colours = scores[len(scores) // 5], colormaps["viridis_r" if metric.is_error else "viridis"]
    shades = Normalize(min(poor, scores[-1]) - 1e-3 * (poor == scores[-1]), max(poor, scores[-1]))
    roomy = len(costs) <= 8 and len(sigmas) <= 18
    for axes, (title, trials) in zip(panels, rounds.items(), strict=True):
        cells = np.full((len(sigmas), len(costs)), np.nan)
        for trial in trials:
            x, y, score = costs.index(trial["C"]), sigmas.index(trial["sigma"]), trial["score"]
            cells[y, x] = score
            if roomy:
                text = f"{100 * score:.1f}" if metric.as_percent else amount(score)
                ink = INK if colours(shades(score))[1] > 0.65 else "white"
                axes.text(x, y, text, ha="center", va="center", size=8, color=ink)
            if _is_chosen(summary, trial):
                axes.add_patch(_frame(x, y))
        image = axes.imshow(cells, colours, shades, aspect="auto", origin="lower", interpolation="none")
        axes.set(ylabel="sigma", facecolor="#f5f7f9")
        best = metric.spell((np.nanmin if metric.is_error else np.nanmax)(cells))
        axes.set_title(f"fitted on {title}\nbest {best}", fontsize=9)
    panels[-1].set_xlabel("C")
    for axis, values, most in ((panels[0].xaxis, costs, 7), (panels[0].yaxis, sigmas, 18)):
        places = range(0, len(values), -(-len(values) // most))
        axis.set_ticks(places, [f"{values[place]:g}" for place in places])
    bar = figure.colorbar(image, ax=panels, label=metric.name, extend="max" if metric.is_error else "min", pad=0.02)
    if metric.as_percent:
        bar.ax.yaxis.set_major_formatter(PercentFormatter(1))
    chosen = f"chosen: C = {summary.C:g}, sigma = {summary.sigma:g}"
    figure.legend([_frame(0, 0)], [chosen], loc="outside lower center")
    return figure


def _curve(summary: Summary, rounds: Rounds, name: str) -> Figure:
    metric, chosen = METRICS[summary.metric or "accuracy"], getattr(summary, name)
    figure = Figure(figsize=(WIDTH, 3.8))
    axes = figure.subplots()
    for number, (title, trials) in enumerate(rounds.items()):
        points = sorted(((float(trial[name]), trial["score"]) for trial in trials), reverse=metric.is_error)
        best = dict(points)  # the best score of each value comes last
        look: dict[str, Any] = {"color": COLOURS[number], "marker": MARKERS[number]}
        look["rasterized"] = len(points) > MOST_VECTOR_MARKS
        axes.plot(*zip(*points, strict=True), linestyle="", markersize=4, alpha=0.4, **look)
        axes.plot(list(best), list(best.values()), linestyle=DASHES[number], markersize=5, label=title, **look)
    axes.axvline(chosen, color=INK, linewidth=1, zorder=0, label=f"chosen: {name} = {chosen:g}")
    axes.set(xlabel=name, ylabel=f"held-out {metric.name}")
    if name in ("C", "sigma", "gamma"):
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis, [trial[name] for trials in rounds.values() for trial in trials])
    if metric.as_percent:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=1 if summary.landmarks else 2)
    return figure


def _frame(x: int, y: int) -> Rectangle:
    return Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, edgecolor=ORANGE, linewidth=2.5, zorder=3, clip_on=False)
