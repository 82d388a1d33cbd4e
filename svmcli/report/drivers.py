"""What drives the answer: the most important columns, and which of their values lean which way."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from svmcli.core.dataset import Array, dense
from svmcli.features.columns import Boolean, Category, Date, Mixed
from svmcli.io.dates import DAY, date_text
from svmcli.model.calibration import Calibration
from svmcli.model.reasons.importance import shares
from svmcli.model.reasons.probe import Columns, rows_within
from svmcli.report.drawing import amount, shown
from svmcli.report.evidence import Evidence, score

MOST_DRIVERS, MOST_VALUES, MOST_ROWS = 10, 8, 2000
LEAST_SHARE = 0.01  # of the first column's, below which a direction is noise
# A direction is given only where the rows agree: the mean move must hold this share of their moves' squares.
LEAST_AGREEMENT = 0.2


class Driver(NamedTuple):
    name: str
    share: float
    leans: list[tuple[str, str]]  # values, and the answer that they favour


def drivers(evidence: Evidence) -> list[Driver]:
    columns = _columns(evidence)
    if len(evidence.y) < 2 or not columns:
        return []
    found = shares(evidence.model, evidence.X[:MOST_ROWS], columns)
    # A part of a word, such as *lick*, means little to the reader.
    ranked = [n for n in np.argsort(-found, kind="stable").tolist() if "*" not in columns.names[n].partition(": ")[2]]
    leaders = [number for number in ranked[:MOST_DRIVERS] if found[number] > LEAST_SHARE * found[ranked[0]]]
    return [Driver(evidence.feature(columns.names[n]), found[n], _leans(evidence, columns, n)) for n in leaders]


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


def _leans(evidence: Evidence, columns: Columns, number: int) -> list[tuple[str, str]]:
    """Partial dependence: the mean score when every row is given the same value."""
    model, X = evidence.model, evidence.X
    if not (values := _values(evidence, columns, number)):
        return []
    count = min(max(rows_within(0.2, model, X) // len(values), 30), 300, len(evidence.y))
    rows, donors = np.tile(np.arange(count), len(values)), np.repeat(list(values), count)
    predicted, scores = score(model, columns.swapped(X[rows], X[donors], np.full(len(rows), number)))
    if scores.shape[1] > 2:  # the score of a class that has no chance tells nothing
        rough = Calibration(2.0, np.zeros(scores.shape[1]), follows_label=False)  # odds of 55 to 1 at the margin
        scores = (model.calibration or rough).probabilities(scores, predicted)
    moves = scores.reshape(len(values), count, -1) - scores.reshape(len(values), count, -1).mean(axis=0)
    means, words = moves.mean(axis=1), list(values.values())
    if not np.mean(means**2) > LEAST_AGREEMENT * np.mean(moves**2) / max(scores.shape[1] - 1, 1):
        return []
    if not model.task.has_classes:
        return [(words[means.argmax()], "a higher value"), (words[means.argmin()], "a lower value")]
    first = int(means.max(axis=0).argmax()) if evidence.sought is None else evidence.sought
    second = int(np.where(np.arange(means.shape[1]) == first, np.inf, means[means[:, first].argmax()]).argmin())
    return [(words[means[:, label].argmax()], evidence.called(label, 24)) for label in (first, second)]


def _values(evidence: Evidence, columns: Columns, number: int) -> dict[int, str]:
    """Rows of the sample that hold the values to try, and what to call each."""
    used, features = evidence.model.encoder.used, np.flatnonzero(columns.of_feature == number)
    cells = dense(columns.fingerprints(evidence.X)[:, [number]])[:, 0]
    if len(columns.names) > len(used) > 0:
        return (
            {} if evidence.model.encoder.sequence else {int(cells.argmin()): "absent", int(cells.argmax()): "present"}
        )
    column = used[number] if used else None
    _, firsts, counts = np.unique(cells, return_index=True, return_counts=True)
    if column and column.is_text:
        return {}
    rows = firsts[np.sort(np.argsort(-counts, kind="stable")[:MOST_VALUES])]
    if len(firsts) > MOST_VALUES and not isinstance(column, Category):
        spread = np.unique(np.quantile(cells, [0.05, 0.25, 0.5, 0.75, 0.95], method="nearest"))
        rows = firsts[np.searchsorted(cells[firsts], spread) if len(spread) > 1 else [0, -1]]

    def words(row: int, cell: Array) -> str:
        if isinstance(column, Category):
            return shown(column.feature_names()[cell.argmax()][len(column.name) + 1 :], 30) if cell.any() else "(new)"
        if isinstance(column, Mixed):
            return shown(column.spelled(cell), 30)
        if column and column.knows_gaps and cell[-1]:
            return "(missing)"
        if isinstance(column, Boolean | Date):
            return date_text(cell[0] * DAY) if isinstance(column, Date) else "yes" if cell[0] else "no"
        place = "low" if row == rows[0] else "high" if row == rows[-1] else "middle"
        value = f"{cell[0]:z.4g}" if abs(cell[0]) < 9999 else amount(cell[0])  # so that a year gets no comma
        return f"{place} ({value})" if len(firsts) > 2 else value

    return {
        row: words(row, cell) for row, cell in zip(rows.tolist(), dense(evidence.X[rows][:, features]), strict=True)
    }
