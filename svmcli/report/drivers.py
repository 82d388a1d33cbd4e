"""What drives the answer: the most important columns, and how the answer moves with each."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from svmcli.core.dataset import Array, dense
from svmcli.features.columns import Boolean, Mixed
from svmcli.model.drift import spelled
from svmcli.model.profile import Part, cells_of, parts_of
from svmcli.model.reasons.importance import shares
from svmcli.model.reasons.probe import Columns, rows_within
from svmcli.report.drawing import COLOURS, DASHES, GUIDE, MARKERS, Keys, amount, legend, shown, small_plot, value_ticks
from svmcli.report.evidence import Evidence, score

MOST_DRIVERS, MOST_ROWS = 9, 2000
MOST_POINTS, MOST_LEVELS, MOST_CLASSES = 15, 7, 3  # in one picture
LEAST_SHARE = 0.01  # of the first column's, below which a curve is noise


class Driver(NamedTuple):
    name: str
    share: float
    figure: Figure | None


class Dependence(NamedTuple):
    """Partial dependence: the mean answer when every row is given the same value."""

    part: Part
    values: Array  # with NaN last, for an empty cell
    names: list[str] | None  # of values that have no place along an axis
    means: Array  # (values, outputs)
    band: Array  # (2, values, outputs): where the middle half of the rows lie, once each row's own level is taken away


def drivers(evidence: Evidence) -> list[Driver]:
    columns = _columns(evidence)
    if len(evidence.y) < 2 or not columns:
        return []
    found = shares(evidence.model, evidence.X[:MOST_ROWS], columns)
    # A part of a word, such as *lick*, means little to the reader.
    ranked = [n for n in np.argsort(-found, kind="stable").tolist() if "*" not in columns.names[n].partition(": ")[2]]
    leaders = [number for number in ranked[:MOST_DRIVERS] if found[number] > LEAST_SHARE * found[ranked[0]]]
    curves = [dependence(evidence, columns, number) for number in leaders]
    # One scale for all, so that a steeper curve is a stronger column.
    heights = [np.append(curve.band, curve.means).ravel() for curve in curves if curve]
    limits = np.quantile(np.concatenate(heights), [0, 1]) if heights else np.zeros(2)
    return [
        Driver(evidence.feature(columns.names[number]), found[number], curve and _draw(evidence, curve, limits))
        for number, curve in zip(leaders, curves, strict=True)
    ]


def measure(evidence: Evidence) -> str:
    """What the pictures show of the answer."""
    model, sought = evidence.model, evidence.sought
    if not model.task.has_classes:
        return f"the predicted {shown(model.encoder.target or 'value')}"
    whose = "the classes most affected" if sought is None else f"“{evidence.called(sought)}”"
    return f"the probability of {whose}" if model.calibration else f"the score for {whose}"


def _columns(evidence: Evidence) -> Columns | None:
    """A lone text is split into its terms, and aligned sequences into runs of positions."""
    encoder = evidence.model.encoder
    groups = encoder.groups()
    if encoder.sequence:
        ends = np.unique(np.linspace(0, encoder.n, 21).astype(int)).tolist()
        groups = [
            (f"{groups[0][0]}, positions {start + 1} to {stop}", slice(start, stop)) for start, stop in pairwise(ends)
        ]
    elif len(encoder.used) == 1 and encoder.used[0].is_text:
        groups = [(name, slice(number, number + 1)) for number, name in enumerate(encoder.feature_names())]
    return None if encoder.sequence and not evidence.model.summary.positional else Columns(groups, encoder.width)


def dependence(evidence: Evidence, columns: Columns, number: int) -> Dependence | None:
    """None for a whole text, which has no values to compare."""
    model, X, [part] = evidence.model, evidence.X, parts_of(evidence.model.encoder, columns.starts[[number]])
    column, is_term = part.column, bool(part.column and part.column.is_text)
    if model.encoder.sequence or (is_term and len(model.encoder.used) > 1):
        return None
    cells = cells_of(X, [part])[0]
    values, donors, counts = np.unique(cells, return_index=True, return_counts=True)
    tried, is_filled = np.arange(len(values)), ~np.isnan(values)
    if is_term:
        tried = np.unique(tried[[0, -1]])
    elif part.levels:
        tried = np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])
    elif is_filled.sum() > (most := MOST_LEVELS if isinstance(column, Mixed) else MOST_POINTS):
        # A value that fills most of the rows must leave room for the others.
        reach = np.minimum(counts, len(cells) // 10)[is_filled].cumsum()
        tried = np.union1d(reach.searchsorted(np.linspace(0.02, 0.98, most) * reach[-1]), tried[~is_filled])
    values, donors, names = values[tried], donors[tried], None
    if is_term:
        names = ["present" if value else "absent" for value in values]
    elif isinstance(column, Mixed):
        names = list(map(column.spelled, dense(X[donors][:, part.feature : part.feature + column.width])))
    elif part.levels or isinstance(column, Boolean) or is_filled.sum() <= 2:
        names = [spelled(model, part, value) for value in values]

    count = min(max(rows_within(0.2, model, X) // len(values), 30), 300, len(cells))
    rows = np.tile(np.arange(count), len(values))
    predicted, heights = score(model, columns.swapped(X[rows], X[donors.repeat(count)], np.full(len(rows), number)))
    if model.calibration:
        heights = model.calibration.probabilities(heights, predicted)
    heights = heights.reshape(len(values), count, -1)
    if evidence.sought is not None:
        heights = heights[:, :, [evidence.sought]]
    means = heights.mean(axis=1)
    if means.shape[1] > 1:  # several bands would hide one another
        return Dependence(part, values, names, means, np.array([means, means]))
    band = np.quantile(heights - heights.mean(axis=0) + heights.mean(axis=(0, 1)), [0.25, 0.75], axis=1)
    return Dependence(part, values, names, means, band.clip(0, 1) if model.calibration else band)


def _draw(evidence: Evidence, curve: Dependence, limits: Array) -> Figure:
    (figure, axes), keys, model = small_plot(), Keys(), evidence.model
    outputs = np.argsort(-np.ptp(curve.means, axis=0), kind="stable")[:MOST_CLASSES]
    is_alone, is_filled = len(outputs) == 1, ~np.isnan(curve.values)
    for rank, output in enumerate(outputs.tolist()):
        means, (low, high), colour = curve.means[:, output], curve.band[:, :, output], COLOURS[output % len(COLOURS)]
        if curve.names:
            places = np.arange(len(means))
            (line,) = axes.plot(means, places, MARKERS[rank], color=colour, clip_on=False)
            axes.hlines(places, low, high, color=colour, alpha=0.25, linewidth=6)
        else:
            along = curve.values[is_filled]
            (line,) = axes.plot(along, means[is_filled], DASHES[rank], color=colour, linewidth=2)
            axes.fill_between(along, low[is_filled], high[is_filled], color=colour, alpha=0.15, lw=0)
            if is_alone and not is_filled.all():
                keys.append((axes.axhline(means[-1], **GUIDE), "if the cell is empty"))
        keys += [] if is_alone else [(line, evidence.called(output, 12))]
    if curve.names:
        axes.set_yticks(range(len(curve.names)), [shown(name, 18) for name in curve.names])
        axes.set_ylim(len(curve.names) - 0.5, -0.5)
    else:
        value_ticks(axes, model, curve.part, curve.values[is_filled])
    axis, margin = axes.xaxis if curve.names else axes.yaxis, 0.04 * (np.ptp(limits) or 1)
    (axes.set_xlim if curve.names else axes.set_ylim)(limits[0] - margin, limits[1] + margin)
    axes.locator_params("x" if curve.names else "y", nbins=4, steps=[1, 2, 2.5, 5, 10])
    axis.set_major_formatter(FuncFormatter(lambda at, _: f"{amount(100 * at)}%" if model.calibration else amount(at)))
    axis.grid(color="#e8ecef")
    if keys:
        legend(
            figure, keys, loc="outside lower center", ncols=len(keys), fontsize=8, columnspacing=0.8, handlelength=1.5
        )
    return figure
