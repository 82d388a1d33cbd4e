"""A weight for each feature, which is the course's 1 / sigma for that feature alone, and the descent that learns it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, is_sparse
from svmcli.core.threads import stop_if_cancelled
from svmcli.model.kernels import Decaying, Gaussian
from svmcli.training.leave_out import LeaveOut
from svmcli.training.shapes import Shapes

MOMENTUM, MEMORY = 0.7, 0.99  # of Adam
# The pull toward equal weights, in rows of evidence: strong among one column's features, which would learn noise.
PULL_ON_COLUMN, PULL_ON_FEATURE, PULL_ON_TREND = 8, 30, 2
FIRST_RIDGE, LEAST_RIDGE = 0.3, 1e-3  # float32 cannot bear less
# Of all the weighted features together. The straight ones start large, so that they take the whole of a slope.
FIRST_VARIANCE, FIRST_TREND_VARIANCES = 0.25, (0.1, 10.0)
# A column has a straight trend if that explains this share of the target's variance, and this many rows' worth.
TREND_SHARE, TREND_ROWS = 0.01, 4
MOST_TREND_FEATURES = 2000  # the fit holds them dense


class Schedule(NamedTuple):
    steps: int
    rate: float
    first_batch: float  # as a share of the full size: the early steps need only a rough direction
    last_batch: float


class Widths:
    """A weight's logarithm is a sum of parts: one shared by all features, one by its column, and one its own."""

    def __init__(
        self, shapes: Shapes, kernel: Decaying | None, with_trend: bool, X: Matrix, Y: Array, row_weights: Array
    ) -> None:
        """X and Y are a sample of the rows whose weights are given."""
        self._kernel = kernel or Gaussian()
        evidence = row_weights.sum() ** 2 / np.square(row_weights).sum()  # so many equal rows would tell as much
        columns, features, count = shapes.columns, np.arange(X.shape[1]), int(shapes.columns.max()) + 1
        is_straight = features >= shapes.ramps.stop
        is_ramp = (features >= shapes.ramps.start) & ~is_straight
        self._in_kernel = ~is_straight & (kernel is not None)
        self._in_trend = np.full(len(features), not kernel or (with_trend and len(features) <= MOST_TREND_FEATURES))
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

    def drop_trend(self) -> None:
        self._in_trend[:] = False

    def descend(self, slope_at: Callable[[int], Array], schedule: Schedule) -> None:
        mean = square = np.zeros(len(self.logs))
        for step in range(1, schedule.steps + 1):
            stop_if_cancelled()
            slope = slope_at(step - 1)
            mean, square = MOMENTUM * mean + (1 - MOMENTUM) * slope, MEMORY * square + (1 - MEMORY) * slope**2
            rate = schedule.rate * min(1, 2 * (1 - (step - 1) / schedule.steps))
            self.logs -= rate * mean / (1 - MOMENTUM**step) / (np.sqrt(square / (1 - MEMORY**step)) + 1e-8)

    def gradient(self, X: Matrix, Y: Array, units: Array | None, row_weights: Array | None = None) -> Array:
        # A batch of sparse rows has few of the features.
        present = np.bincount(X.indices, minlength=X.shape[1]) > 0 if is_sparse(X) else True
        kernel_weights, trend_weights, ridge = self.values()
        in_kernel, in_trend = np.flatnonzero(self._in_kernel & present), np.flatnonzero(self._in_trend & present)
        Z, T = _weighted(X, kernel_weights, in_kernel), _weighted(X, trend_weights, in_trend)
        by = LeaveOut(self._kernel, Z, T, Y, ridge, units, row_weights).gradient()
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
