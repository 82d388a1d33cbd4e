"""The decision boundary with its margins and support vectors or, for regression, the fitted values."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from svmcli.core.dataset import Array, dense
from svmcli.report.drawing import BLUE, COLOURS, GREY, INK, MARKERS, ORANGE, Picture, legend, shown
from svmcli.report.evidence import Evidence, score
from svmcli.report.plane import MOST_POINTS, MOST_SUPPORT_VECTORS, Plane, plane_of

SIZE = (9.2, 5.4)
MOST_REGIONS = 40
# Everything below this layer becomes one image, whose size does not grow with the data.
VECTOR_LAYER = 1.45
Keys = list[tuple[Artist, str]]

VIEWS = {
    "plane": "The model has two features, so this picture is exact, and its axes are in the data's own units.",
    "line": "The model has one feature, so this picture is exact. Height is random, and only spreads the rows out.",
    "pair": (
        "This is a projection of {n:,} features, for the two classes that the model mixes up most. Left to right is "
        "its own score between those two, so their boundary is drawn straight. Height only spreads the rows out."
    ),
    "score": (
        "This is a projection of {n:,} features. Left to right is the model's own score, so the boundary is drawn "
        "straight and every row lies on the side where the model puts it. Height only spreads the rows out."
    ),
    "nearby": (
        "This is a projection of {n:,} features, so the background is approximate: it shows what the model says of "
        "the rows drawn nearby. Rows that overlap here may be far apart in the data."
    ),
}


def boundary_picture(evidence: Evidence) -> Picture:
    if not evidence.names and evidence.model.encoder.width == 1 and not evidence.model.encoder.sequence:
        return _fitted_curve(evidence)
    plane, figure = plane_of(evidence), Figure(figsize=SIZE)
    axes = figure.subplots()
    axes.set_rasterization_zorder(VECTOR_LAYER)
    caption = VIEWS[plane.kind].format(n=evidence.model.summary.features)
    if evidence.names:
        title, keys = "Decision boundary", _classes(axes, evidence, plane)
        caption += " A mark on another class's ground is a mistake." * (
            plane.rows.y is not None and plane.kind != "nearby"
        )
    else:
        title, keys = "Fitted values", _values(figure, axes, evidence, plane)
        caption += (
            " The background is the prediction and a dot's colour is the truth, so dots that stand out are errors."
        )
    caption += _support(axes, evidence, plane, keys)
    (left, bottom), (right, top) = plane.grid[0, 0], plane.grid[-1, -1]
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.set(xlabel=shown(plane.axis_names[0], 70), ylabel=shown(plane.axis_names[1], 50))
    axes.spines[:].set_visible(True)
    if plane.kind != "plane":
        axes.set_yticks([])
    if plane.kind == "nearby":
        axes.set_xticks([])
    if keys:
        legend(figure, keys, loc="outside right upper" if evidence.names else "outside lower center")
    title += "" if plane.kind in ("plane", "line") else ", in projection"
    drawn = len(evidence.sample if plane.kind == "pair" else plane.rows)
    return Picture(title, figure, caption + evidence.sample_note(drawn))


def _mark_size(plane: Plane) -> float:
    return float(np.clip(700 / np.sqrt(len(plane.rows)), 12, 40))


def _classes(axes: Axes, evidence: Evidence, plane: Plane) -> Keys:
    names, side = evidence.names, len(plane.grid)
    marked = plane.rows.predicted if plane.rows.y is None else plane.rows.y
    counts = np.bincount(marked[marked >= 0], minlength=len(names))
    areas = np.bincount(plane.answers.predicted, minlength=len(names))
    named = [label for label in np.argsort(-counts, kind="stable").tolist() if counts[label] or areas[label]]
    named = sorted(named[: len(COLOURS)])
    if not evidence.task.is_supervised:
        named.reverse()  # the warm colour goes to the outliers
    x, y, scores = plane.grid[..., 0], plane.grid[..., 1], plane.answers.class_scores
    runner_up, best = np.partition(scores, -2, axis=1)[:, -2:].T
    for label in np.argsort(-areas, kind="stable")[: min(np.count_nonzero(areas), MOST_REGIONS)].tolist():
        lead = _lead(evidence, plane, label, best, runner_up).reshape(side, side)
        colour = COLOURS[named.index(label)] if label in named else GREY
        axes.contourf(x, y, lead, [0, np.inf], colors=[colour], alpha=0.09, zorder=0)
        _line(axes, plane, lead, 0, colors=INK, linewidths=1.4 if len(named) < 5 else 0.7)
        if evidence.has_margin:
            own = scores[:, label].reshape(side, side)
            own = np.where(lead > 0, own, np.minimum(own, 0))
            _line(axes, plane, own, 1, colors=colour, linestyles="--", linewidths=1.1)
    keys: Keys = []
    groups = [(marked == c, COLOURS[i], MARKERS[i], shown(evidence.called(c), 20)) for i, c in enumerate(named)]
    if (others := ~np.isin(marked, named)).any():
        groups.append((others, "#9aa3ad", ".", "other classes"))
    for rows, colour, marker, name in groups:
        dots = axes.scatter(
            plane.points[rows, 0], plane.points[rows, 1], _mark_size(plane), colour, marker=marker, alpha=0.85
        )
        dots.set(edgecolor="white", linewidth=0.3, zorder=1.2 - 0.1 * rows.mean())  # rare classes on top
        keys.append((Line2D([], [], color=colour, marker=marker, linestyle=""), name))
    keys.append((Line2D([], [], color=INK, linewidth=1.4), "boundary"))
    if evidence.has_margin:
        keys.append((Line2D([], [], color=GREY, linewidth=1.1, linestyle="--"), "margins"))
    return keys


def _lead(evidence: Evidence, plane: Plane, label: int, best: Array, runner_up: Array) -> Array:
    """Positive exactly where the model answers `label`, and smooth where it can be, which makes a clean outline."""
    own = plane.answers.class_scores[:, label]
    lead: Array = own - np.where(own == best, runner_up, best)
    if evidence.model.function.decision != "one-vs-one":
        return lead
    # Where no class wins all its duels, the vote may differ from the best score.
    return np.where(plane.answers.predicted == label, 1, -1) * np.maximum(np.abs(lead), 1e-9)


def _line(axes: Axes, plane: Plane, heights: Array, level: float, **look: Any) -> None:
    if heights.min() < level < heights.max():
        axes.contour(plane.grid[..., 0], plane.grid[..., 1], heights, [level], zorder=1.3, **look)


def _values(figure: Figure, axes: Axes, evidence: Evidence, plane: Plane) -> Keys:
    assert plane.rows.y is not None
    shades = Normalize(*np.quantile(plane.rows.y, [0.01, 0.99]))
    (left, bottom), (right, top) = plane.grid[0, 0], plane.grid[-1, -1]
    heights = plane.answers.predicted.reshape(plane.grid.shape[:2])
    axes.imshow(
        heights, "viridis", shades, aspect="auto", origin="lower", extent=(left, right, bottom, top), zorder=0
    ).set_interpolation("bilinear")
    x, y = plane.points.T
    dots = axes.scatter(x, y, _mark_size(plane), plane.rows.y, cmap="viridis", norm=shades, zorder=1)
    dots.set(edgecolor="white", linewidth=0.4)
    figure.colorbar(dots, label=shown(evidence.model.encoder.target or "value", 40), extend="both")
    return []


def _support(axes: Axes, evidence: Evidence, plane: Plane, keys: Keys) -> str:
    """Ring the support vectors, and return a sentence about them."""
    y, centres = plane.rows.y, evidence.model.function.centres
    if plane.support is not None and centres is not None:
        places, name, total = plane.support, "support vectors", centres.shape[0]
        sentence = " Rings are the support vectors: training rows that the model rests on, which this file may lack."
    elif evidence.has_margin and y is not None:
        places = plane.points[(plane.rows.class_scores[np.arange(len(y)), y] <= 1.005) & (y >= 0)]
        name, total = "on or inside margin", len(places)
        sentence = " Rings mark rows that do not clear their margin; in training, those are the support vectors."
    else:
        return ""
    # Away from the exact view, many rings would only hide the rows.
    places = places[: MOST_SUPPORT_VECTORS // (1 if plane.kind == "plane" else 3)]
    crowded = len(places) > 150
    look: dict[str, Any] = {"facecolors": "none", "edgecolors": INK, "linewidths": 0.5 if crowded else 0.8}
    axes.scatter(
        places[:, 0], places[:, 1], _mark_size(plane) * (2.4 if crowded else 3.6), zorder=1.25, alpha=0.75, **look
    )
    keys.append((Line2D([], [], color=INK, marker="o", markersize=9, fillstyle="none", mew=0.8, linestyle=""), name))
    return f"{sentence} {len(places):,} of {total:,} are ringed." if len(places) < total else sentence


def _fitted_curve(evidence: Evidence) -> Picture:
    model, rows = evidence.model, evidence.sample.head(MOST_POINTS)
    assert rows.y is not None
    x, figure = dense(evidence.X[: len(rows)])[:, 0], Figure(figsize=SIZE)
    axes, along = figure.subplots(), np.linspace(x.min(), x.max(), 400)
    fitted = score(model, model.scaler.apply(along[:, None])).predicted
    axes.scatter(x, rows.y, 14, BLUE, alpha=0.6, linewidths=0, rasterized=True, label="rows")
    axes.plot(along, fitted, color=ORANGE, linewidth=2, label="prediction")
    if epsilon := model.summary.epsilon:
        axes.fill_between(along, fitted - epsilon, fitted + epsilon, color=ORANGE, alpha=0.2, lw=0, label="tube")
    axes.set(
        xlabel=shown(evidence.feature(model.encoder.feature_names()[0])),
        ylabel=shown(model.encoder.target or "value", 50),
    )
    figure.legend(loc="outside right upper")
    caption = "The model has one feature, so this curve is all of it."
    caption += " Training rows on or outside the tube are the support vectors." * bool(epsilon)
    return Picture("Fitted values", figure, caption + evidence.sample_note(len(rows)))
