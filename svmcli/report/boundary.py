"""The decision boundary with its margins and support vectors or, for regression, the fitted values."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from svmcli.core.dataset import Array
from svmcli.report.drawing import BLUE, COLOURS, GREY, INK, MARKERS, ORANGE, WIDTH, Keys, Picture, legend, shown
from svmcli.report.evidence import Evidence
from svmcli.report.plane import Plane, is_drawn_exactly, plane_of

MOST_REGIONS, MOST_RINGS = 40, 500
# Everything below this layer becomes one image, whose size does not grow with the data.
VECTOR_LAYER = 1.45

VIEWS = {
    "plane": "The model has two features, so this picture is exact, and its axes are in the data's own units.",
    "line": "The model has one feature, so this picture is exact.",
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


def boundary_picture(evidence: Evidence) -> Picture | None:
    if not (evidence.model.class_names or is_drawn_exactly(evidence.model)):
        return None  # in projection, fitted values say less than the truth against the prediction does
    plane, figure, model = plane_of(evidence), Figure(figsize=(WIDTH, 4.8)), evidence.model
    axes, size = figure.subplots(), float(np.clip(400 / np.sqrt(len(plane.rows)), 8, 26))
    axes.set_rasterization_zorder(VECTOR_LAYER)
    axes.set(xlim=plane.grid[[0, -1], [0, -1], 0], xlabel=shown(plane.axis_names[0], 50))
    axes.spines[:].set_visible(True)
    caption = VIEWS[plane.kind].format(n=model.summary.features)
    is_curve = plane.kind == "line" and not model.class_names
    if is_curve:
        keys = _curve(axes, evidence, plane)
    else:
        keys = (_classes if model.class_names else _values)(axes, evidence, plane, size)
        axes.set(ylim=plane.grid[[0, -1], [0, -1], 1], ylabel=shown(plane.axis_names[1], 50))
        axes.tick_params(left=plane.kind == "plane", labelleft=plane.kind == "plane")
        axes.tick_params(bottom=plane.kind != "nearby", labelbottom=plane.kind != "nearby")
        if plane.kind == "line":
            caption += " Height is random, and only spreads the rows out."
        if not model.class_names:
            caption += " The background is the prediction and a dot's colour the truth, so errors stand out."
        elif evidence.has_labels and plane.kind != "nearby":
            caption += " A mark on another class's ground is a mistake."
        caption += _support(axes, evidence, plane, size, keys)
    if keys:
        legend(figure, keys, loc="outside lower center", ncols=2 if max(len(name) for _, name in keys) > 15 else 3)
    title = "Decision boundary" if model.class_names else "Fitted values"
    title += "" if plane.kind in ("plane", "line") else ", in projection"
    return Picture(
        title, figure, caption + evidence.sample_note(len(evidence.y if plane.kind == "pair" else plane.rows))
    )


def _classes(axes: Axes, evidence: Evidence, plane: Plane, size: float) -> Keys:
    count, marked, (x, y) = plane.scores.shape[1], evidence.y[plane.rows], np.moveaxis(plane.grid, -1, 0)
    counts, areas = (np.bincount(labels, minlength=count)[:count] for labels in (marked, plane.predicted))
    named = [label for label in np.argsort(-counts, kind="stable").tolist() if counts[label] or areas[label]]
    named = sorted(named[: len(COLOURS)], reverse=not evidence.model.task.is_supervised)  # outliers get the warm colour
    runner_up, best = np.partition(plane.scores, -2, axis=1)[:, -2:].T

    def outline(heights: Array, level: float, **look: Any) -> None:
        if heights.min() < level < heights.max():
            axes.contour(x, y, heights.reshape(x.shape), [level], zorder=1.3, **look)

    for label in np.argsort(-areas, kind="stable")[: min(np.count_nonzero(areas), MOST_REGIONS)].tolist():
        # The lead makes a smooth outline, and the answer gives its sign, since votes and costs can overrule it.
        own, colour = plane.scores[:, label], COLOURS[named.index(label)] if label in named else GREY
        lead = np.maximum(np.abs(own - np.where(own == best, runner_up, best)), 1e-9)
        lead *= np.where(plane.predicted == label, 1, -1)
        axes.contourf(x, y, lead.reshape(x.shape), [0, np.inf], colors=[colour], alpha=0.09, zorder=0)
        outline(lead, 0, colors=INK, linewidths=1.4 if len(named) < 5 else 0.7)
        if evidence.has_margin:
            own = evidence.as_fitted(plane.scores)[:, label]
            own = np.where((lead > 0) | (count == 2), own, np.minimum(own, 0))
            outline(own, 1, colors=colour, linestyles="--", linewidths=1.1)
    keys, groups = Keys(), [(marked == c, COLOURS[i], MARKERS[i], evidence.called(c, 20)) for i, c in enumerate(named)]
    if (others := ~np.isin(marked, named)).any():
        groups.append((others, "#9aa3ad", ".", "other classes"))
    for rows, colour, marker, name in groups:
        dots = axes.scatter(plane.points[rows, 0], plane.points[rows, 1], size, colour, marker=marker, alpha=0.85)
        dots.set(edgecolor="white", linewidth=0.3, zorder=1.2 - 0.1 * rows.mean())  # rare classes on top
        keys.append((Line2D([], [], color=colour, marker=marker, linestyle=""), name))
    keys.append((Line2D([], [], color=INK, linewidth=1.4), "boundary"))
    if evidence.has_margin:
        keys.append((Line2D([], [], color=GREY, linewidth=1.1, linestyle="--"), "margins"))
    return keys


def _values(axes: Axes, evidence: Evidence, plane: Plane, size: float) -> Keys:
    y, ((left, bottom), (right, top)) = evidence.y[plane.rows], plane.grid[[0, -1], [0, -1]]
    shades, heights = Normalize(*np.quantile(y, [0.01, 0.99])), plane.predicted.reshape(plane.grid.shape[:2])
    axes.imshow(heights, "viridis", shades, aspect="auto", origin="lower", extent=(left, right, bottom, top), zorder=0)
    dots = axes.scatter(plane.points[:, 0], plane.points[:, 1], size, y, cmap="viridis", norm=shades, zorder=1)
    dots.set(edgecolor="white", linewidth=0.4)
    axes.figure.colorbar(dots, label=shown(evidence.model.encoder.target or "value", 40), extend="both")
    return []


def _curve(axes: Axes, evidence: Evidence, plane: Plane) -> Keys:
    along, fitted = plane.grid[0, :, 0], plane.predicted[: len(plane.grid)]
    axes.set_ylabel(shown(evidence.model.encoder.target or "value", 50))
    keys: Keys = [(axes.scatter(plane.points[:, 0], evidence.y[plane.rows], 14, BLUE, alpha=0.6, linewidths=0), "rows")]
    keys.append((axes.plot(along, fitted, color=ORANGE, linewidth=2)[0], "prediction"))
    if epsilon := evidence.model.summary.epsilon:
        tube = axes.fill_between(along, fitted - epsilon, fitted + epsilon, color=ORANGE, alpha=0.2, lw=0)
        keys.append((tube, "tube, where errors cost nothing"))
    return keys


def _support(axes: Axes, evidence: Evidence, plane: Plane, size: float, keys: Keys) -> str:
    """Ring the support vectors, and return a sentence about them."""
    if plane.support is not None:
        places, name = plane.support, "support vectors"
        sentence = " Rings are the support vectors: training rows that the model rests on, which this file may lack."
    elif evidence.has_margin:
        places, name = plane.points[plane.margins <= 1.005], "on or inside margin"
        sentence = " Rings mark rows that do not clear their margin; in training, those are the support vectors."
    else:
        return ""
    # Away from the exact view, many rings would only hide the rows.
    x, y = places[: MOST_RINGS // (1 if plane.kind == "plane" else 3)].T
    size, width = (2.4 * size, 0.5) if len(x) > 150 else (3.6 * size, 0.8)
    keys.append((axes.scatter(x, y, size, facecolors="none", edgecolors=INK, lw=width, zorder=1.25, alpha=0.75), name))
    return f"{sentence} {len(x):,} of {len(places):,} are ringed." if len(x) < len(places) else sentence
