"""Pictures of the scores against the truth: curves and margins for classes, errors for regression."""

from __future__ import annotations

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from svmcli.core.dataset import Array
from svmcli.model import metrics
from svmcli.report.drawing import BLUE, COLOURS, DASHES, GREY, INK, ORANGE, PALE, Picture, legend, shown
from svmcli.report.evidence import Evidence
from svmcli.report.rates import Rates, rates, reliability, thinned, wilson_interval

HALF_WIDTH = 4.7
NAMED_CURVES, MOST_CURVES = 4, 30
MOST_POINTS = 3000
LOSSES = {
    "hinge": lambda margin: np.maximum(1 - margin, 0),
    "squared-hinge": lambda margin: np.maximum(1 - margin, 0) ** 2,
    "logistic": lambda margin: np.logaddexp(0, -margin),
}


def score_pictures(evidence: Evidence) -> list[Picture]:
    y, task = evidence.judged.y, evidence.task
    if y is None:
        return [_outlier_scores(evidence)]
    if not task.has_classes:
        return _regression(evidence, y)
    pictures = _threshold_curves(evidence, y)
    if not task.is_supervised:
        return [*pictures, _outlier_scores(evidence)]
    return pictures + _calibration(evidence, y) + _margins(evidence, y)


def class_rates(evidence: Evidence, y: Array) -> dict[int, Rates]:
    """Each class that matters against the rest, where the data has rows on both sides."""
    sought = 0 if not evidence.task.is_supervised else evidence.positive
    labels = range(len(evidence.names)) if sought is None else [sought]
    scores = evidence.judged.class_scores
    return {label: rates(y == label, scores[:, label]) for label in labels if 0 < np.sum(y == label) < len(y)}


def _axes(xlabel: str, ylabel: str, *, shares: bool = False) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(HALF_WIDTH, 3.6))
    axes = figure.subplots()
    axes.set(xlabel=xlabel, ylabel=ylabel)
    if shares:
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure, axes


def _threshold_curves(evidence: Evidence, y: Array) -> list[Picture]:
    curves = class_rates(evidence, y)
    if not curves:
        return []
    roc_figure, roc = _axes("false alarms: other rows flagged", "recall: rows of the class found", shares=True)
    pr_figure, pr = _axes("recall: rows of the class found", "precision: flagged rows that are right", shares=True)
    weakest = sorted(curves, key=lambda label: curves[label].average_precision)[:MOST_CURVES]
    roc_keys: list[tuple[Artist, str]] = []
    pr_keys: list[tuple[Artist, str]] = []
    for rank, label in enumerate(weakest):
        curve, name, named = curves[label], shown(evidence.called(label), 18), rank < NAMED_CURVES
        for axes, keys, points, area in (
            (roc, roc_keys, (curve.false_alarms, curve.recall), f"AUC {curve.auc:.3f}"),
            (pr, pr_keys, (curve.recall, curve.precision), f"AP {curve.average_precision:.3f}"),
        ):
            (line,) = axes.plot(*thinned(*points, 200 if named else 40), color=PALE, linewidth=0.8, zorder=1)
            if axes is pr:
                line.set_drawstyle("steps-pre")
            if named:
                line.set(color=COLOURS[rank], linestyle=DASHES[rank], linewidth=1.8, zorder=2)
                keys.append((line, f"{name}: {area}"))
            elif rank == NAMED_CURVES:
                keys.append((line, "stronger classes"))
    roc_keys.append((roc.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, dashes=(6, 4))[0], "guessing"))
    if len(evidence.names) == 2:
        truth, flagged = y == weakest[0], evidence.judged.predicted == weakest[0]
        pr_keys.append((pr.axhline(truth.mean(), color=GREY, linewidth=0.8, dashes=(6, 4)), "guessing"))
        if flagged.any():
            recall, own = flagged[truth].mean(), "the model's threshold"
            roc_keys.append((roc.scatter(flagged[~truth].mean(), recall, color=ORANGE, zorder=3), own))
            pr_keys.append((pr.scatter(recall, truth[flagged].mean(), color=ORANGE, zorder=3), own))
        roc_note = pr_note = ""
    else:
        roc_note = (
            f" Each class is set against the rest; their mean AUC is {np.mean([c.auc for c in curves.values()]):.3f}."
        )
        pr_note = f" The {NAMED_CURVES} weakest classes are named" * (len(curves) > NAMED_CURVES)
        pr_note += f" and the {MOST_CURVES} weakest drawn." if len(curves) > MOST_CURVES else "." * bool(pr_note)
    legend(roc, roc_keys, loc="lower right", frameon=True, edgecolor="none")
    corner = "lower left" if curves[weakest[0]].average_precision > 0.75 else "best"
    legend(pr, pr_keys, loc=corner, frameon=True, edgecolor="none")
    note = evidence.sample_note(len(y))
    return [
        Picture(
            "ROC curve",
            roc_figure,
            "Lowering the threshold finds more of a class, at the price of false alarms. The nearer the top left "
            f"corner, the better: the area under the curve (AUC) is 1 if perfect and 0.5 for guessing.{roc_note}{note}",
        ),
        Picture(
            "Precision and recall",
            pr_figure,
            "How often a flagged row is right, as more of a class is found. The nearer the top right corner, the "
            f"better. For a rare class, trust this curve and its average precision (AP) over ROC.{pr_note}{note}",
        ),
    ]


def calibration_points(evidence: Evidence, y: Array) -> tuple[Array, Array, Array] | None:
    """Of the positive class or, with many classes, of each row's likeliest one."""
    if not evidence.model.calibration:
        return None
    chances = evidence.model.calibration.probabilities(evidence.judged.class_scores, evidence.judged.predicted)
    if evidence.positive is None:
        return reliability(y == chances.argmax(axis=1), chances.max(axis=1))
    return reliability(y == evidence.positive, chances[:, evidence.positive])


def _calibration(evidence: Evidence, y: Array) -> list[Picture]:
    if not (points := calibration_points(evidence, y)):
        return []
    said, true, rows = points
    name = "the likeliest class" if evidence.positive is None else shown(evidence.called(evidence.positive), 20)
    figure, axes = _axes(f"probability given to {name}", "share of rows where that was true", shares=True)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, dashes=(6, 4))
    axes.vlines(said, *wilson_interval(true, rows), color=BLUE, alpha=0.35, linewidth=2)
    axes.plot(said, true, color=BLUE, linewidth=1)
    axes.scatter(said, true, 12 + 110 * rows / rows.max(), color=BLUE, clip_on=False, zorder=3)
    caption = (
        "Rows are grouped by their probability. On the diagonal, probabilities mean what they say. Larger dots hold "
        f"more rows, and bars are 95% intervals. The average gap is {np.abs(said - true) @ rows / len(y):.1%}."
    )
    return [Picture("Calibration", figure, caption + evidence.sample_note(len(y)))]


def margins_of(evidence: Evidence, y: Array) -> Array:
    """For the rows whose class the model knows."""
    scores, y = evidence.judged.class_scores[y >= 0], y[y >= 0]
    if evidence.model.function.decision == "one-vs-all":
        return metrics.margins(y, scores)
    own: Array = scores[np.arange(len(y)), y]
    return own


def _margins(evidence: Evidence, y: Array) -> list[Picture]:
    margins, loss = margins_of(evidence, y), evidence.model.summary.loss
    if not len(margins):
        return []
    meaning = {"one-vs-one": "the true class's closest duel", "one-vs-all": "half the true class's lead"}
    figure, axes = _axes(f"margin: {meaning.get(evidence.model.function.decision, 'y × score')}", "rows")
    low, high = np.quantile(margins, [0.002, 0.995])
    edges = _edges(min(low, -1), max(high, 2))
    # A support vector sits at 1 only to within the solver's tolerance.
    wrong, clear = margins < 0, margins >= 0.995
    bars = [margins[wrong], margins[~wrong & ~clear], np.maximum(margins[clear], 1)]
    keys = _histogram(
        axes, edges, bars, ["wrong side", "inside the margin", "on or past it"], [ORANGE, "#f0c566", BLUE]
    )
    cost, places = axes.twinx(), np.union1d(np.linspace(edges[0], edges[-1], 60), [1])
    keys.append((cost.plot(places, LOSSES["hinge"](places), color=INK, linewidth=1.5, clip_on=False)[0], "hinge loss"))
    if loss in LOSSES and loss != "hinge":
        (line,) = cost.plot(places, LOSSES[loss](places), "--", color=INK, linewidth=1.2)
        keys.append((line, f"{loss} (used)"))
    cost.set(ylabel="loss", ylim=(0, 1.1 * (1 - edges[0])))
    legend(figure, keys, loc="outside upper center", ncols=2, fontsize=8.5, columnspacing=1)
    caption = (
        "A margin says how firmly a row lies on its own side of the boundary. The hinge charges nothing from 1 "
        "upwards, and more the further a row falls short. The end bars include the extremes."
    )
    return [Picture("Margins against the hinge", figure, caption + evidence.sample_note(len(y)))]


def _outlier_scores(evidence: Evidence) -> Picture:
    y, scores = evidence.judged.y, evidence.judged.class_scores[:, 1]
    figure, axes = _axes("score", "rows")
    is_outlier, verb = (evidence.judged.predicted == 0, "called") if y is None else (y == 0, "labelled")
    edges = _edges(min(scores.min(), 0), max(scores.max(), 0))
    parts, names = [scores[is_outlier], scores[~is_outlier]], [f"{verb} outlier", f"{verb} ordinary"]
    legend(figure, _histogram(axes, edges, parts, names, [ORANGE, BLUE]), loc="outside upper center", ncols=2)
    axes.axvline(0, color=INK, linewidth=1)
    caption = "Rows to the left of the line are called outliers. The lower the score, the less a row is like the rest."
    return Picture("Scores", figure, caption)


def _regression(evidence: Evidence, y: Array) -> list[Picture]:
    target, epsilon = shown(evidence.model.encoder.target or "value", 30), evidence.model.summary.epsilon
    drawn = evidence.sample.head(MOST_POINTS)
    assert drawn.y is not None
    fit_figure, fit = _axes(f"predicted {target}", f"true {target}")
    fit.scatter(drawn.predicted, drawn.y, 12, color=BLUE, alpha=0.45, linewidths=0, rasterized=True)
    fit.axline((y[0], y[0]), slope=1, color=INK, linewidth=1)
    errors = y - evidence.judged.predicted
    error_figure, axes = _axes("error: true − predicted", "rows")
    reach = max(float(np.quantile(np.abs(errors), 0.995)), 1.5 * (epsilon or 0))
    free = np.abs(errors) <= (epsilon or -1)
    parts, names = [errors[free], errors[~free]], ["inside the tube", "outside it"]
    keys = _histogram(axes, _edges(-reach, reach), parts, names, ["#f0c566", BLUE])
    caption = "Good errors form one narrow heap around zero. The end bars include the extremes."
    if epsilon:
        legend(error_figure, keys, loc="outside upper center", ncols=2)
        caption += f" Training charges nothing inside the tube, where errors are within epsilon = {epsilon:.3g}."
    fit_caption = "Each dot is a row, and a perfect prediction lies on the line. A bend shows a pattern left unlearnt."
    return [
        Picture("Truth against prediction", fit_figure, fit_caption + evidence.sample_note(len(drawn))),
        Picture("Errors", error_figure, caption),
    ]


def _edges(low: float, high: float) -> Array:
    """Round edges, so that 0 is one of them, and 1 too unless the bars are wider than that."""
    return np.asarray(MaxNLocator(50, steps=[1, 2, 2.5, 5]).tick_values(low, high))


def _histogram(
    axes: Axes, edges: Array, parts: list[Array], names: list[str], colours: list[str]
) -> list[tuple[Artist, str]]:
    """Stack the parts, and return their entries for a legend."""
    keys: list[tuple[Artist, str]] = []
    floor, total, nudge = np.zeros(len(edges) - 1), sum(map(len, parts)), 1e-9 * (edges[1] - edges[0])
    for part, name, colour in zip(parts, names, colours, strict=True):
        top = floor + np.histogram(np.clip(part + nudge, edges[0], edges[-1]), edges)[0]
        bars = axes.stairs(top, edges, baseline=floor, fill=True, color=colour, linewidth=0)
        keys.append((bars, f"{name}: {len(part) / total:.1%}"))
        floor = top
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    return keys
