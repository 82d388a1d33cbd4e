"""The columns that have moved since training, before and after."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from svmcli.core.dataset import Array
from svmcli.model.drift import Move
from svmcli.model.profile import Distribution
from svmcli.report.drawing import ORANGE, PALE, Keys, legend, percent, shown, small_plot, value_ticks
from svmcli.report.evidence import Evidence

MOST_COLUMNS, MOST_BARS = 8, 7


class Moved(NamedTuple):
    name: str
    move: Move
    figure: Figure


def moved(evidence: Evidence) -> list[Moved]:
    """Those that have clearly moved, and then the answers."""
    moves = [(evidence.feature(name), move) for name, move in evidence.moves[:MOST_COLUMNS]]
    if (answers := evidence.watch.answers()) and (moves or answers.is_clear):
        moves.append(("The answers", answers))
    return [Moved(name, move, _before_and_after(move)) for name, move in moves]


def _before_and_after(move: Move) -> Figure:
    (figure, axes), both = small_plot(), (move.usual, move.now)
    values, *shares = move.shares()
    if move.is_category or len(values) <= MOST_BARS:
        drawn = np.sort(np.argsort(-np.abs(shares[1] - shares[0]), kind="stable")[:MOST_BARS])
        marks = [
            axes.barh(np.arange(len(drawn)) + offset, heights[drawn], 0.4, color=colour)[0]
            for heights, offset, colour in zip(shares, (-0.2, 0.2), (PALE, ORANGE), strict=True)
        ]
        axes.set_yticks(range(len(drawn)), [shown(move.spelled(value), 18) for value in values[drawn]])
        axes.invert_yaxis()
        axis: Axis = axes.xaxis
    else:
        ends = np.array([of.quantile([0.01, 0.5, 0.99]) for of in both if of.filled])
        (low, high), is_whole = np.quantile(ends, [0, 1]), not (values % 1).any()
        edges = np.asarray(MaxNLocator(16, integer=is_whole).tick_values(low, high + is_whole)) - is_whole / 2
        if value_ticks(axes, move.model, move.part, ends):
            edges = np.geomspace(low, high, 21)
        before, after = (_shares_between(of, edges) for of in both)
        marks = [axes.stairs(before, edges, fill=True, color=PALE), axes.stairs(after, edges, color=ORANGE, lw=2)]
        axis = axes.yaxis
    axis.set(major_locator=MaxNLocator(4, steps=[1, 2, 5, 10]), major_formatter=PercentFormatter(1, decimals=0))
    empties = (f", {percent(1 - of.filled)} empty" * (of.filled < 1) for of in both)
    keys: Keys = [(mark, name + empty) for mark, name, empty in zip(marks, ("training", "now"), empties, strict=True)]
    legend(figure, keys, loc="outside lower center", ncols=2, fontsize=8, columnspacing=0.8, handlelength=1)
    return figure


def _shares_between(of: Distribution, edges: Array) -> Array:
    """The end bars include the extremes."""
    if not of.filled:
        return np.zeros(len(edges) - 1)
    knots, inner = np.column_stack([of.below, of.up_to]).ravel(), edges[1:-1]
    return np.asarray(np.diff(np.interp(inner, of.values.repeat(2), knots), prepend=0, append=of.filled))
