"""A weight for each feature, which is the course's 1 / sigma for that feature alone, and the descent that learns it.

The weights go down the gradient of the leave-one-out error on small batches, so the cost does not grow with the rows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svmcli.core.dataset import Array, Dataset
from svmcli.core.examples import Examples
from svmcli.core.threads import stop_if_cancelled
from svmcli.features.scaler import Scaler
from svmcli.learned.config import Config
from svmcli.learned.leave_one_out import LeaveOneOut
from svmcli.learned.shapes import STRAIGHT, Shapes
from svmcli.model.kernels import Decaying, Gaussian
from svmcli.solvers.problem import Problem

MOMENTUM, MEMORY = 0.7, 0.99  # of Adam
FIRST_RIDGE, LEAST_RIDGE = 0.3, 1e-3  # float32 cannot bear less
# Of all the features together: the kernel's, and each kind's in the linear part. A line starts with a whole slope.
FIRST_VARIANCE, FIRST_LINEAR_VARIANCES = 0.25, (0.1, 0.1, 10.0)
MOST_LINEAR = 6.0  # a linear weight levels off here: beside a larger one, float32 would lose the kernel and the ridge
# A column has a straight line if that explains this share of the target's variance, and this many rows' worth.
LINE_SHARE, LINE_ROWS = 0.01, 4
BATCHES_IN_DATA = 20
LEAST_CHANCE = 1e-4  # of the mean: a small table is all in one batch, but for rows of next to no weight
RUNS = 10  # rows in order are left out a run at a time


@dataclass(frozen=True, eq=False)
class Widths:
    kernel: Array  # a weight for each feature that the kernel sees
    linear: Array  # for each scaled feature, the size that its linear weight is expected to have
    ridge: float
    variance: float  # of the leave-one-out errors
    logs: Array  # what the descent moves


class Batch(NamedTuple):
    Z: Array  # dense features
    Y: Array
    units: Array | None  # rows with one number are left out together
    weights: Array | None = None


@dataclass(frozen=True, eq=False)
class WidthLearner:
    shapes: Shapes
    kernel: Decaying | None  # with none, the weights are those of a linear model
    with_linear: bool
    problem: Problem
    config: Config

    def learn(self, rows: Examples, start: Sequence[Widths] = ()) -> Widths:
        return rows.once((self.kernel, self.with_linear), lambda: self._learn(rows, start))

    def among(self, classes: Array) -> WidthLearner:
        return replace(self, problem=self.problem.among(classes))

    def __call__(self, rows: Examples) -> Scaler:
        """As a scaling, for a model that knows nothing of widths. A rare feature gets the median weight."""
        widths, shapes = self.learn(rows), self.shapes
        if self.kernel is None:
            return shapes.scaler.weighted(widths.linear)
        weights = np.full(shapes.scaler.width, np.median(widths.kernel))
        weights[shapes.features[: shapes.in_kernel]] = widths.kernel
        return shapes.scaler.weighted(weights)

    def targets(self, y: Array) -> Array:
        Y = self.problem.targets(y)
        return (Y if self.problem.task.has_classes else (Y - Y.mean()) / (Y.std() or 1)).astype(np.float32)

    def chances(self, data: Dataset) -> Array:
        """Of being in a batch. Two classes count alike, so that a batch has enough of a rare one to learn from."""
        weights = self.problem.row_weights(data)
        return weights / np.bincount(data.y, weights)[data.y] if len(self.problem.tie_order) == 2 else weights

    def batches(self, data: Dataset, sizes: Iterable[int]) -> Iterator[tuple[Array, Array | None]]:
        """Rows and their units. No row is ever predicted from its own copy, subject or run."""
        generator, chances, units = np.random.default_rng(self.problem.seed), self.chances(data), units_of(data)
        distinct = len(data) if units is None else len(np.unique(units))
        for size in sizes:
            keys = generator.exponential(size=len(data)) / chances
            rows = np.argpartition(keys, min(2 * size, len(data) - 1))[: 2 * size]
            counting = np.count_nonzero(chances[rows] > LEAST_CHANCE * chances.mean())
            rows = rows[np.argsort(keys[rows])][: max(counting, RUNS)]
            if units is None:
                yield rows[:size], None
            elif distinct > min(2 * size, 0.8 * len(data)):  # one row of each will do, and is quicker
                yield rows[np.sort(np.unique(units[rows], return_index=True)[1])][:size], None
            else:
                yield rows[:size], units[rows[:size]]

    def _learn(self, rows: Examples, start: Sequence[Widths]) -> Widths:
        config, data = self.config, rows.holding(self.config.most_rows, self.problem.seed).sample
        schedule = config.fold if rows.is_fold else config.finish if start else config.alone
        steps = schedule.steps(len(data) / config.rows_for_a_step)
        size = np.clip(len(data) // BATCHES_IN_DATA, *config.batch)
        shares = np.linspace(schedule.first_batch, schedule.last_batch, steps)
        batches = list(self.batches(data, (int(size * share) for share in shares)))
        used = np.unique(np.concatenate([chosen for chosen, _ in batches]))
        Z, Y, chances = self.shapes.dense(data.X[used]), self.targets(data.y[used]), self.chances(data)
        evidence = chances.sum() ** 2 / (chances @ chances)
        descent = Descent(self, Z[:2000], _straight_lines(self.shapes, Z, Y), evidence)
        if start:
            descent.logs = np.mean([widths.logs for widths in start], axis=0)

        def batch(step: int) -> Batch:
            places = np.searchsorted(used, batches[step][0])
            return Batch(Z[places], Y[places] - Y[places].mean(axis=0), batches[step][1])

        return descent.run(batch, steps, schedule.rate)


class Descent:
    """A weight's logarithm is a sum of parts: one shared by its kind of feature, one by its column, and one its own."""

    def __init__(self, learner: WidthLearner, Z: Array, in_linear: Array, evidence: float) -> None:
        """Z is a sample of the dense features. The rows tell as much as `evidence` rows of equal weight would."""
        shapes, config, count = learner.shapes, learner.config, learner.shapes.in_kernel
        self._kernel, self._dense = learner.kernel or Gaussian(), shapes.features
        self._has_kernel, self._in_linear = (
            learner.kernel is not None,
            np.full(shapes.scaler.width, learner.with_linear),
        )
        self._in_linear[self._dense] &= in_linear
        self.logs, self._pulls, self._variance = np.log([FIRST_RIDGE]), np.zeros(1), 1.0

        def part(index: Array, pull: float, first: Array | float = 0.0) -> Array:
            start, size = len(self.logs), int(index.max()) + 1
            self.logs = np.append(self.logs, np.resize(first, size))
            self._pulls = np.append(self._pulls, np.full(size, pull / evidence))
            return np.asarray(start + index)

        variances, kinds = Z.var(axis=0, dtype=float), np.zeros(shapes.scaler.width, np.intp)
        kinds[self._dense] = shapes.kinds
        bent, straight = variances[:count].sum() + 1e-6, variances[count:] @ in_linear[count:] + 1e-6
        self._kernel_parts = [
            part(0 * shapes.kinds[:count], 0, np.log(FIRST_VARIANCE / bent) / 2),
            part(shapes.kinds[:count], 0),
            part(shapes.columns[self._dense[:count]], config.pull_on_column),
            part(np.arange(count), config.pull_on_feature),
        ]
        self._linear_parts = [
            part(kinds, 0, np.log(np.divide(FIRST_LINEAR_VARIANCES, [bent, bent, straight])) / 2),
            part(2 * shapes.columns + (kinds == STRAIGHT), config.pull_on_linear),
        ]
        self._paces = np.ones(len(self.logs))
        self._paces[self._kernel_parts[-1]] = config.pace_of_feature

    def widths(self) -> Widths:
        kernel, linear = (np.exp(self.logs[parts].sum(axis=0)) for parts in (self._kernel_parts, self._linear_parts))
        linear, ridge = linear / np.hypot(1, linear / MOST_LINEAR), float(np.exp(self.logs[0])) + LEAST_RIDGE
        return Widths(kernel * self._has_kernel, linear * self._in_linear, ridge, self._variance, self.logs)

    def run(self, batch_at: Callable[[int], Batch], steps: int, first_rate: float) -> Widths:
        mean = square = np.zeros(len(self.logs))
        for step in range(1, steps + 1):
            stop_if_cancelled()
            slope = self.gradient(batch_at(step - 1))
            mean, square = MOMENTUM * mean + (1 - MOMENTUM) * slope, MEMORY * square + (1 - MEMORY) * slope**2
            rate = first_rate * min(1, 2 * (1 - (step - 1) / steps))
            direction = mean / (1 - MOMENTUM**step) / (np.sqrt(square / (1 - MEMORY**step)) + 1e-8)
            self.logs = self.logs - rate * self._paces * direction
        return self.widths()

    def gradient(self, batch: Batch) -> Array:
        """Of the logarithm of the batch's error, with the pulls."""
        errors = leave_one_out(self._kernel, widths := self.widths(), self._dense, batch)
        self._variance += (float(np.square(errors.residuals).mean()) - self._variance) / 3
        by, slope = errors.gradient(), self._pulls * self.logs
        slope[0] = by.ridge
        for part in self._kernel_parts:
            slope += np.bincount(part, by.kernel, len(slope))
        for part in self._linear_parts if len(by.linear) else ():
            room = 1 - (widths.linear[self._dense] / MOST_LINEAR) ** 2
            slope += np.bincount(part[self._dense], by.linear * room, len(slope))
        return np.asarray(slope)


def leave_one_out(kernel: Decaying, widths: Widths, dense: Array, batch: Batch) -> LeaveOneOut:
    Z, linear = batch.Z - batch.Z.mean(axis=0), widths.linear[dense].astype(np.float32)
    U, T = Z[:, : len(widths.kernel)] * widths.kernel.astype(np.float32), Z * linear if linear.any() else Z[:, :0]
    return LeaveOneOut(kernel, U, T, batch.Y, widths.ridge, batch.units, batch.weights)


def units_of(data: Dataset) -> Array | None:
    """Rows with one number are left out together."""
    units = data.groups
    if data.times is not None:
        units = np.argsort(np.argsort(data.times, kind="stable")) * RUNS // len(data)
    return units if units is not None and 1 < len(np.unique(units)) < len(units) else None


def _straight_lines(shapes: Shapes, Z: Array, Y: Array) -> Array:
    """Which dense features the linear part has: all that are bent, and straight ones by forward selection.

    A column that only echoes another stays out, so that its far values can do no harm.
    """
    columns = np.column_stack([Z[:, shapes.in_kernel :], Y[:, 0]]).astype(float)
    columns -= columns.mean(axis=0)
    moments, chosen = columns.T @ columns, np.zeros(columns.shape[1] - 1, bool)
    least = LINE_SHARE * moments[-1, -1]
    while not chosen.all():
        gains = moments[-1, :-1] ** 2 / (np.abs(moments.diagonal()[:-1]) + 1e-6 * len(Y)) * ~chosen
        best = int(gains.argmax())
        if gains[best] <= max(least, LINE_ROWS * moments[-1, -1] / len(Y)):
            break
        chosen[best] = True
        moments -= np.outer(moments[best], moments[best]) / moments[best, best]
    return np.append(np.ones(shapes.in_kernel, bool), chosen)
