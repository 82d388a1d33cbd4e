"""How well the scores rank the rows, and whether probabilities come true: gains, calibration, ROC and precision."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmcli.core.dataset import Array
from svmcli.model.metrics import METRICS, wilson_interval
from svmcli.report.drawing import BLUE, COLOURS, DASHES, GUIDE, ORANGE, Keys, Picture, half_page, legend
from svmcli.report.evidence import Evidence

MOST_CURVES, BANDS = 4, 10
# Among many classes, a curve or a dot needs this many rows, and a curve with a larger area is only a right angle.
FEWEST_ROWS, LARGEST_AREA = 20, 0.98
# Each curve's title, its axes, the metric that is its area, and how to read it.
CURVES = {
    "Gains": (
        ("flagged", "recall"),
        None,
        "If only some rows can be acted on, take those with the highest scores. The curve shows how much of the class "
        "they hold, and the dashes what a random pick would.",
    ),
    "ROC curve": (
        ("false alarms", "recall"),
        ("AUC", METRICS["auc"]),
        "Lowering the threshold finds more of a class, at the price of false alarms. The nearer the top left corner, "
        "the better: the area under the curve (AUC) is 1 if perfect and 0.5 for guessing.",
    ),
    "Precision and recall": (
        ("recall", "precision"),
        ("AP", METRICS["average-precision"]),
        "How often a flagged row is right, as more of a class is found. The nearer the top right corner, the better. "
        "For a rare class, trust this curve and its average precision (AP) over ROC.",
    ),
}
AXES = {
    "flagged": "rows flagged, highest scores first",
    "recall": "recall: rows of the class found",
    "false alarms": "false alarms: other rows flagged",
    "precision": "precision: flagged rows that are right",
}


def curve_pictures(evidence: Evidence) -> list[Picture]:
    """Of the class that is sought, or else of the weakest classes, each against the rest."""
    ranked, sought = evidence.ranked, evidence.sought
    y, scores = ranked.y, ranked.class_scores
    assert scores is not None
    among = {c: replace(ranked, positive=c) for c in range(scores.shape[1]) if sought in (None, c) and (y == c).any()}
    if not among or len(np.unique(y)) < 2:
        return []
    if sought is None:
        among = {label: rest for label, rest in among.items() if np.count_nonzero(y == label) >= FEWEST_ROWS}
    weakest = sorted(among, key=lambda c: METRICS["average-precision"].score(among[c]) or 0)[:MOST_CURVES]
    curves, pictures = {label: _curve(y == label, scores[:, label]) for label in weakest}, []
    for title, ((across, up), area, caption) in CURVES.items():
        areas = {label: (area[1].score(among[label]) or 0) if area else 1 for label in weakest}
        if not (drawn := [label for label in weakest if sought is not None or areas[label] < LARGEST_AREA]):
            continue
        (figure, axes), keys = half_page(AXES[across], AXES[up], shares=True), Keys()
        for label, colour, dashes in zip(drawn, COLOURS, DASHES, strict=False):
            (line,) = axes.plot(*_thinned(curves[label][across], curves[label][up], 200), dashes, color=colour, lw=1.8)
            line.set(drawstyle="steps-pre" if up == "precision" else "default", zorder=3)
            keys.append((line, evidence.called(label, 18) + (f": {area[0]} {areas[label]:.3f}" if area else "")))
        if up != "precision" or sought is not None:
            guess = [np.mean(y == sought)] * 2 if up == "precision" else [0, 1]
            keys.append((axes.plot([0, 1], guess, **GUIDE)[0], "guessing"))
        if sought is not None and (flagged := ranked.predicted == sought).any():
            own = _rates(y == sought, flagged.sum(), flagged[y == sought].sum())
            keys.append((axes.scatter(own[across], own[up], color=ORANGE, zorder=4), "the model's threshold"))
        legend(axes, keys, loc="lower left" if up == "precision" else "lower right", frameon=True, edgecolor="none")
        if sought is None:
            caption += " The weakest classes are drawn, each against the rest."
        elif not area:
            fifth = np.interp(0.2, curves[sought][across], curves[sought][up])
            caption += f" The top fifth of the rows holds {fifth:.0%} of {evidence.called(sought)}."
        pictures.append(Picture(title, figure, caption + evidence.sample_note(len(y))))
    return pictures


def calibration_picture(evidence: Evidence) -> Picture | None:
    """Of the positive class or, with many classes, of each row's likeliest one."""
    ranked, positive = evidence.ranked, evidence.model.positive
    if not evidence.model.calibration or ranked.class_scores is None:
        return None
    chances = evidence.model.calibration.probabilities(ranked.class_scores, ranked.predicted)
    labels = chances.argmax(axis=1) if positive is None else np.full(len(chances), positive)
    chances = chances[np.arange(len(chances)), labels]
    _, band, rows = np.unique(np.minimum(chances * BANDS // 1, BANDS - 1), return_inverse=True, return_counts=True)
    said, true = (np.bincount(band, values) / rows for values in (chances, ranked.y == labels))
    gap, drawn = np.abs(said - true) @ rows / len(band), rows >= (FEWEST_ROWS if positive is None else 1)
    if positive is None and drawn.sum() < 3:
        return None
    said, true, rows = said[drawn], true[drawn], rows[drawn]
    name = "the likeliest class" if positive is None else evidence.called(positive, 20)
    figure, axes = half_page(f"probability given to {name}", "share of rows where that was true", shares=True)
    axes.plot([0, 1], [0, 1], **GUIDE)
    low, high = wilson_interval(true, rows)
    axes.vlines(said, low, high, color=BLUE, alpha=0.35, lw=2)
    axes.plot(said, true, color=BLUE, linewidth=1)
    axes.scatter(said, true, 12 + 110 * rows / rows.max(), color=BLUE, clip_on=False, zorder=3)
    caption = (
        "Rows are grouped by their probability. On the diagonal, probabilities mean what they say. Larger dots hold "
        f"more rows, and bars are 95% intervals. The average gap is {gap:.1%}."
    )
    return Picture("Calibration", figure, caption + evidence.sample_note(len(band)))


def _curve(wanted: Array, scores: Array) -> dict[str, Array]:
    """At each threshold, from the one that flags no row. Rows with equal scores cross it together."""
    order = np.argsort(-scores, kind="stable")
    flagged = np.concatenate([[0], np.flatnonzero(np.diff(scores[order])) + 1, [len(scores)]])
    return _rates(wanted, flagged, np.append(0, np.cumsum(wanted[order]))[flagged])


def _rates(wanted: Array, flagged: Array, found: Array) -> dict[str, Array]:
    return {
        "flagged": flagged / len(wanted),
        "recall": found / wanted.sum(),
        "false alarms": (flagged - found) / np.sum(~wanted),
        "precision": np.where(flagged, found / np.maximum(flagged, 1), 1),
    }


def _thinned(x: Array, y: Array, steps: int) -> tuple[Array, Array]:
    """At most 2 * `steps` + 2 points of a curve, spread evenly along its length, with both ends."""
    travelled = np.append(0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
    after = np.searchsorted(travelled, np.linspace(0, travelled[-1], steps))
    kept = np.unique(np.concatenate([[0, len(x) - 1], after, np.maximum(after - 1, 0)]))
    return x[kept], y[kept]
