"""Learned scaling: a weight for each feature, which is the course's 1 / sigma for that feature alone.

The weights go down the gradient of the leave-one-out error on small batches, so the cost does not grow with the rows.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, dense, is_sparse
from svmcli.core.threads import stop_if_cancelled
from svmcli.features.scaler import Scaler
from svmcli.model.kernels import Decaying, Gaussian
from svmcli.solvers.least_squares import targets_of
from svmcli.solvers.problem import Problem, Trend
from svmcli.training.leave_out import LeaveOut
from svmcli.training.shapes import Shapes

# A batch's cost grows with the cube of its rows, so it grows slowly with the data.
LEAST_BATCH, MOST_BATCH, BATCHES_IN_DATA = 384, 640, 20
MOMENTUM, MEMORY = 0.7, 0.99  # of Adam
# The pull toward equal weights, in rows of evidence: strong among one column's features, which would learn noise.
PULL_ON_COLUMN, PULL_ON_FEATURE, PULL_ON_TREND = 8, 30, 2
FIRST_RIDGE, LEAST_RIDGE = 0.3, 1e-3  # float32 cannot bear less
# Of all the weighted features together. The straight ones start large, so that they take the whole of a slope.
FIRST_VARIANCE, FIRST_TREND_VARIANCES = 0.25, (0.1, 10.0)
# A column has a straight trend if that explains this share of the target's variance, and this many rows' worth.
TREND_SHARE, TREND_ROWS = 0.01, 4
MOST_TREND_FEATURES = 2000  # the fit holds them dense
LEAST_CHANCE = 1e-4  # of the mean: a small table is all in one batch, but for rows of next to no weight
RUNS = 10  # rows in order are left out a run at a time


class Schedule(NamedTuple):
    steps: int
    rate: float
    first_batch: float  # as a share of the full size: the early steps need only a rough direction
    last_batch: float


# A fold's weights serve to judge the model. The mean of the folds' is then a close start for those of all the rows.
ROUGH, FINISHING, WHOLE = Schedule(24, 0.25, 0.3, 0.7), Schedule(16, 0.1, 1, 1), Schedule(40, 0.2, 0.5, 1)


@dataclass(frozen=True, eq=False)
class Learned:
    scaler: Scaler
    trend: Trend | None
    ridge: float
    C: float  # of the squared loss
    logs: Array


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
        weights = _Weights(self, X, Y, _evidence(self._chances(data)))
        if lessons:
            weights.logs = np.mean([lesson.logs for lesson in lessons], axis=0)
        mean = square = np.zeros(len(weights.logs))
        for step, (rows, units) in enumerate(batches, 1):
            stop_if_cancelled()
            rows = np.searchsorted(used, rows)
            slope = weights.gradient(X[rows], Y[rows] - Y[rows].mean(axis=0), units)
            mean, square = MOMENTUM * mean + (1 - MOMENTUM) * slope, MEMORY * square + (1 - MEMORY) * slope**2
            rate = schedule.rate * min(1, 2 * (1 - (step - 1) / len(batches)))
            weights.logs -= rate * mean / (1 - MOMENTUM**step) / (np.sqrt(square / (1 - MEMORY**step)) + 1e-8)
        in_kernel, in_trend, ridge = weights.values()
        C = 1 / (2 * ridge * max(self.problem.class_weights, default=1) * data.row_weights.mean())
        if self.kernel is None:
            return Learned(self.shapes.scaler.weighted(in_trend), None, ridge, C, weights.logs)
        in_kernel[self.shapes.ramps.stop :] = 1
        trend = Trend(in_trend / in_kernel, self.shapes.ramps.stop) if self.with_trend else None
        return Learned(self.shapes.scaler.weighted(in_kernel), trend, ridge, C, weights.logs)

    def targets(self, y: Array) -> Array:
        Y = targets_of(y, self.problem)
        return (Y if self.problem.task.has_classes else (Y - Y.mean()) / (Y.std() or 1)).astype(np.float32)

    def batches(self, data: Dataset, sizes: Iterable[int]) -> Iterator[Batch]:
        """A row comes up in proportion to its weight. No row is ever predicted from its own copy, subject or run."""
        generator, chances, units = np.random.default_rng(self.problem.seed), self._chances(data), self.units(data)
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

    def _chances(self, data: Dataset) -> Array:
        by_class = np.array(self.problem.class_weights)
        return data.row_weights * (by_class[data.y] if len(by_class) else 1)


def _evidence(chances: Array) -> float:
    """How many rows of equal weight would tell as much."""
    return float(chances.sum() ** 2 / np.square(chances).sum())


class _Weights:
    """A weight's logarithm is a sum of parts: one shared by all features, one by its column, and one its own."""

    def __init__(self, learner: Learner, X: Matrix, Y: Array, evidence: float) -> None:
        shapes, self._kernel = learner.shapes, learner.kernel or Gaussian()
        columns, features, count = shapes.columns, np.arange(X.shape[1]), int(shapes.columns.max()) + 1
        is_straight = features >= shapes.ramps.stop
        is_ramp = (features >= shapes.ramps.start) & ~is_straight
        self._in_kernel = ~is_straight & (learner.kernel is not None)
        self._in_trend = np.full(
            len(features), not learner.kernel or (learner.with_trend and len(features) <= MOST_TREND_FEATURES)
        )
        self._in_trend[is_straight] = _plain_trends(dense(X[:, shapes.ramps.stop :]), Y[:, 0])
        self.logs, self._pulls = np.log([FIRST_RIDGE]), np.zeros(1)

        def part(index: Array, pull: float, first: Array | float = 0.0) -> Array:
            start, size = len(self.logs), int(index.max()) + 1
            self.logs = np.append(self.logs, np.resize(first, size))
            self._pulls = np.append(self._pulls, np.full(size, pull / evidence))
            return np.asarray(start + index)

        variances = np.maximum((X * X).mean(axis=0, dtype=np.float64) - X.mean(axis=0, dtype=np.float64) ** 2, 0)
        totals = np.bincount(is_straight, variances * (self._in_kernel | self._in_trend), 2) + 1e-6
        self._kernel_parts = [
            part(0 * features, 0, np.log(FIRST_VARIANCE / totals[0]) / 2),
            part(1 * is_ramp, 0),
            part(columns, PULL_ON_COLUMN),
            part(features, PULL_ON_FEATURE),
        ]
        self._trend_parts = [
            part(1 * is_straight, 0, np.log(FIRST_TREND_VARIANCES / totals) / 2),
            part(columns + count * is_straight, PULL_ON_TREND),
        ]

    def values(self) -> tuple[Array, Array, float]:
        """Each feature's weight in the kernel and in the trend, and the ridge."""
        kernel, trend = (np.exp(self.logs[parts].sum(axis=0)) for parts in (self._kernel_parts, self._trend_parts))
        return kernel * self._in_kernel, trend * self._in_trend, float(np.exp(self.logs[0])) + LEAST_RIDGE

    def gradient(self, X: Matrix, Y: Array, units: Array | None) -> Array:
        # A batch of sparse rows has few of the features.
        present = np.bincount(X.indices, minlength=X.shape[1]) > 0 if is_sparse(X) else True
        kernel_weights, trend_weights, ridge = self.values()
        in_kernel, in_trend = np.flatnonzero(self._in_kernel & present), np.flatnonzero(self._in_trend & present)
        Z, T = _weighted(X, kernel_weights, in_kernel), _weighted(X, trend_weights, in_trend)
        by = LeaveOut(self._kernel, Z, T, Y, ridge, units).gradient()
        slope = self._pulls * self.logs
        slope[0] = by.ridge
        for parts, features, each in (
            (self._kernel_parts, in_kernel, by.kernel),
            (self._trend_parts, in_trend, by.trend),
        ):
            for part in parts:
                slope += np.bincount(part[features], each, len(slope))
        return np.asarray(slope)


def _plain_trends(X: Array, y: Array) -> Array:
    """Forward selection. A column that only echoes another stays out, so that its far values can do no harm."""
    columns = np.column_stack([X, y]).astype(float)
    columns -= columns.mean(axis=0)
    moments, chosen = columns.T @ columns, np.zeros(X.shape[1], bool)
    least = TREND_SHARE * moments[-1, -1]
    while not chosen.all():
        gains = moments[-1, :-1] ** 2 / (np.abs(moments.diagonal()[:-1]) + 1e-6 * len(y)) * ~chosen
        best = int(gains.argmax())
        if gains[best] <= max(least, TREND_ROWS * moments[-1, -1] / len(y)):
            break
        chosen[best] = True
        moments -= np.outer(moments[best], moments[best]) / moments[best, best]
    return chosen


def _weighted(X: Matrix, weights: Array, features: Array) -> Array:
    block = dense(X[:, features]) if is_sparse(X) else X.take(features, axis=1)
    block -= block.mean(axis=0)
    block *= weights[features].astype(np.float32)
    return np.asarray(block)
