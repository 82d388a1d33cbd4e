"""How the scores spread: margins for classes, scores for outliers, and errors for regression."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from svmcli.core.dataset import Array
from svmcli.model import metrics
from svmcli.report.drawing import BLUE, INK, ORANGE, YELLOW, Keys, Picture, half_page, legend, shown
from svmcli.report.evidence import LEVEL, Evidence

MOST_POINTS, MOST_INTERVALS = 3000, 70


def margins_picture(evidence: Evidence) -> Picture | None:
    ranked, decision, loss = evidence.ranked, evidence.model.function.decision, evidence.model.summary.loss
    known = ranked.y < len(evidence.model.class_names)
    if not (evidence.has_margin and evidence.has_labels) or ranked.class_scores is None or not known.any():
        return None
    y, scores = ranked.y[known], evidence.as_fitted(ranked.class_scores[known])
    margins = metrics.margins(y, scores) if decision == "one-vs-all" else scores[np.arange(len(y)), y]
    meaning = {"one-vs-one": "the true class's closest duel", "one-vs-all": "half the true class's lead"}
    figure, axes = half_page(f"margin: {meaning.get(decision, 'y × score')}", "rows")
    low, high = np.quantile(margins, [0.002, 0.995])
    # A support vector sits at 1 only to within the solver's tolerance.
    wrong, clear = margins < 0, margins >= 0.995
    bars = {"wrong side": margins[wrong], "inside the margin": margins[~wrong & ~clear]}
    keys = _histogram(axes, min(low, -1), max(high, 2), bars | {"on or past it": np.maximum(margins[clear], 1)})
    cost, places = axes.twinx(), np.union1d(np.linspace(*axes.get_xlim(), 60), [1])
    charged = np.maximum(1 - places, 0) ** (1 if loss == "hinge" else 2)
    keys.append((cost.plot(places, charged, color=INK, linewidth=1.5, clip_on=False)[0], f"{loss} loss"))
    cost.set(ylabel="loss", ylim=(0, 1.1 * charged[0]))
    legend(figure, keys, loc="outside upper center", ncols=2, fontsize=8.5, columnspacing=1)
    caption = (
        "A margin says how firmly a row lies on its own side of the boundary, as fitted and before any threshold. The "
        "hinge charges nothing from 1 upwards, and more the further a row falls short. End bars include the extremes."
    )
    return Picture("Margins against the hinge", figure, caption + evidence.sample_note(len(known)))


def outlier_picture(evidence: Evidence) -> Picture | None:
    every, verb = evidence.every, "labelled" if evidence.has_labels else "called"
    if evidence.model.task.is_supervised or every.class_scores is None:
        return None
    scores, (figure, axes) = every.class_scores[:, 1], half_page("score", "rows")
    parts = {f"{verb} outlier": scores[every.y == 0], f"{verb} ordinary": scores[every.y == 1]}
    keys = _histogram(axes, min(scores.min(), 0), max(scores.max(), 0), parts, (ORANGE, BLUE))
    legend(figure, keys, loc="outside upper center", ncols=2)
    axes.axvline(0, color=INK, linewidth=1)
    caption = "Rows to the left of the line are called outliers. The lower the score, the less a row is like the rest."
    return Picture("Scores", figure, caption)


def error_pictures(evidence: Evidence) -> list[Picture]:
    target, errors = shown(evidence.model.encoder.target or "value", 30), evidence.every.y - evidence.every.predicted
    y, predicted = evidence.y[:MOST_POINTS], evidence.predicted[:MOST_POINTS]
    fit_figure, fit = half_page(f"predicted {target}", f"true {target}")
    fit.scatter(predicted, y, 12, color=BLUE, alpha=0.45, linewidths=0, rasterized=True)
    fit.axline((y[0], y[0]), slope=1, color=INK, linewidth=1)
    fit.locator_params(nbins=5)
    error_figure, axes = half_page("error: true − predicted", "rows")
    reach = float(np.quantile(np.abs(errors), 0.995))
    parts = {"answered too high": errors[errors < 0], "too low": errors[errors >= 0]}
    legend(error_figure, _histogram(axes, -reach, reach, parts, (YELLOW, BLUE)), loc="outside upper center", ncols=2)
    axes.locator_params("x", nbins=5)
    caption = "Each dot is a row, and a perfect prediction lies on the line. A bend shows a pattern left unlearnt."
    return [
        Picture("Truth against prediction", fit_figure, caption + evidence.sample_note(len(y))),
        Picture("Errors", error_figure, "Good errors form one narrow heap around zero. End bars include the extremes."),
    ]


def interval_picture(evidence: Evidence) -> Picture | None:
    if not evidence.bounds:
        return None
    rows = np.argsort(evidence.predicted[:MOST_INTERVALS], kind="stable")
    lower, upper, y, predicted = (values[rows] for values in (*evidence.bounds, evidence.y, evidence.predicted))
    figure, axes = half_page(
        "rows, in the order of their predictions", shown(evidence.model.encoder.target or "value", 30)
    )
    places, is_held = np.arange(len(rows)), (lower <= y) & (y <= upper)
    keys: Keys = [
        (axes.vlines(places, lower, upper, color=BLUE, alpha=0.25, linewidth=3), f"{LEVEL:.0%} interval"),
        (axes.plot(places, predicted, color=BLUE, linewidth=1)[0], "prediction"),
        (axes.scatter(places[is_held], y[is_held], 7, INK, zorder=3), "truth, inside"),
        (axes.scatter(places[~is_held], y[~is_held], 22, ORANGE, marker="x", zorder=3), "truth, outside"),
    ]
    axes.set_xticks([])
    legend(figure, keys, loc="outside upper center", ncols=2)
    caption = (
        f"Each bar is a row's interval, as predict --interval {LEVEL} gives it. One truth in ten should lie outside."
    )
    return Picture("Intervals", figure, caption + evidence.sample_note(len(rows)))


def _histogram(
    axes: Axes, low: float, high: float, parts: dict[str, Array], colours: tuple[str, ...] = (ORANGE, YELLOW, BLUE)
) -> Keys:
    """Stack the parts. The edges are round, so that 0 is one of them, and 1 too unless the bars are wider than that."""
    keys, edges = Keys(), np.asarray(MaxNLocator(50, steps=[1, 2, 2.5, 5]).tick_values(low, high))
    floor, total, nudge = np.zeros(len(edges) - 1), sum(map(len, parts.values())), 1e-9 * (edges[1] - edges[0])
    for (name, part), colour in zip(parts.items(), colours, strict=True):
        top = floor + np.histogram(np.clip(part + nudge, edges[0], edges[-1]), edges)[0]
        bars = axes.stairs(top, edges, baseline=floor, fill=True, color=colour, linewidth=0)
        keys.append((bars, f"{name}: {len(part) / total:.1%}"))
        floor = top
    axes.set_xlim(edges[0], edges[-1])
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    return keys
