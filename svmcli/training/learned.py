"""Learned scaling: the shapes, each with its own width.

The widths go down the gradient of the leave-one-out error on small batches, so the cost does not grow with the rows.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svmcli.core.dataset import Array, Dataset
from svmcli.features.scaler import Scaler
from svmcli.model.kernels import Decaying
from svmcli.solvers.cell_ridge import LocalWidths
from svmcli.solvers.least_squares import targets_of, weights_of
from svmcli.solvers.problem import Problem, Trend
from svmcli.training.shapes import Shapes
from svmcli.training.widths import Schedule, Widths

# A batch's cost grows with the cube of its rows, so it grows slowly with the data.
LEAST_BATCH, MOST_BATCH, BATCHES_IN_DATA = 384, 640, 20
LEAST_CHANCE = 1e-4  # of the mean: a small table is all in one batch, but for rows of next to no weight
RUNS = 10  # rows in order are left out a run at a time

# A fold's weights serve to judge the model. The mean of the folds' is then a close start for those of all the rows.
ROUGH, FINISHING, WHOLE = Schedule(24, 0.25, 0.3, 0.7), Schedule(16, 0.1, 1, 1), Schedule(40, 0.2, 0.5, 1)


@dataclass(frozen=True, eq=False)
class Learned:
    scaler: Scaler
    trend: Trend | None
    ridge: float
    C: float  # of the squared loss
    logs: Array
    widths: Array  # each feature's weight in the kernel
    local: LocalWidths | None = None


def _mean_local(lessons: Sequence[Learned], widths: Array) -> LocalWidths | None:
    """The geometric mean of the folds' local widths, which held-out rows have vouched for."""
    logs = [np.log(np.append(each.local.factors * each.widths, each.local.ridge)) for each in lessons if each.local]
    if not logs:
        return None
    mean = np.exp(np.mean(logs, axis=0))
    return LocalWidths(mean[:-1] / widths, float(mean[-1]))


class Batch(NamedTuple):
    rows: Array
    units: Array | None  # rows with one number are left out together


@dataclass(frozen=True, eq=False)
class Learner:
    shapes: Shapes
    kernel: Decaying | None  # with none, the weights are those of a linear model
    problem: Problem
    with_trend: bool

    def learn(self, data: Dataset, schedule: Schedule, lessons: Sequence[Learned] = ()) -> Learned:
        size = np.clip(len(data) // BATCHES_IN_DATA, LEAST_BATCH, MOST_BATCH)
        shares = np.linspace(schedule.first_batch, schedule.last_batch, schedule.steps)
        batches = list(self.batches(data, (int(size * share) for share in shares)))
        used = np.unique(np.concatenate([batch.rows for batch in batches]))
        X, Y = self.shapes.scaler.apply(data.X[used]).astype(np.float32), self.targets(data.y[used])
        weights = Widths(self.shapes, self.kernel, self.with_trend, X, Y, weights_of(data, self.problem))
        if lessons:
            weights.logs = np.mean([lesson.logs for lesson in lessons], axis=0)

        def slope_at(step: int) -> Array:
            rows = np.searchsorted(used, batches[step].rows)
            return weights.gradient(X[rows], Y[rows] - Y[rows].mean(axis=0), batches[step].units)

        weights.descend(slope_at, schedule)
        in_kernel, in_trend, ridge = weights.values()
        C = 1 / (2 * ridge * max(self.problem.class_weights, default=1) * data.row_weights.mean())
        widths = in_kernel[: self.shapes.ramps.stop]
        if self.kernel is None:
            return Learned(self.shapes.scaler.weighted(in_trend), None, ridge, C, weights.logs, widths)
        in_kernel[self.shapes.ramps.stop :] = 1
        trend = Trend(in_trend / in_kernel, self.shapes.ramps.stop) if self.with_trend else None
        scaler = self.shapes.scaler.weighted(in_kernel)
        return Learned(scaler, trend, ridge, C, weights.logs, widths, _mean_local(lessons, widths))

    def targets(self, y: Array) -> Array:
        Y = targets_of(y, self.problem)
        return (Y if self.problem.task.has_classes else (Y - Y.mean()) / (Y.std() or 1)).astype(np.float32)

    def batches(self, data: Dataset, sizes: Iterable[int]) -> Iterator[Batch]:
        """A row comes up in proportion to its weight. No row is ever predicted from its own copy, subject or run."""
        generator, chances, units = (
            np.random.default_rng(self.problem.seed),
            weights_of(data, self.problem),
            self.units(data),
        )
        distinct = len(data) if units is None else len(np.unique(units))
        for size in sizes:
            keys = generator.exponential(size=len(data)) / chances
            rows = np.argpartition(keys, min(2 * size, len(data) - 1))[: 2 * size]
            counting = np.count_nonzero(chances[rows] > LEAST_CHANCE * chances.mean())
            rows = rows[np.argsort(keys[rows])][: max(counting, RUNS)]
            if units is None:
                yield Batch(rows[:size], None)
            elif distinct > min(2 * size, 0.8 * len(data)):  # one row of each will do, and is quicker
                yield Batch(rows[np.sort(np.unique(units[rows], return_index=True)[1])][:size], None)
            else:
                yield Batch(rows[:size], units[rows[:size]])

    def units(self, data: Dataset) -> Array | None:
        """Rows with one number are left out together."""
        units = data.groups
        if data.times is not None:
            units = np.argsort(np.argsort(data.times, kind="stable")) * RUNS // len(data)
        return units if units is not None and 1 < len(np.unique(units)) < len(units) else None
