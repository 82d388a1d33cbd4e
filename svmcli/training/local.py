"""The widths of the cells' kernel.

Close neighbours differ in ways that a batch drawn from all the rows never shows, such as the day within a month.
So these widths are learned on batches of neighbours, from what the landmarks miss.
"""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array, Dataset, dense, spans
from svmcli.core.threads import parallel_map
from svmcli.model.decision import DecisionFunction
from svmcli.solvers.cell_ridge import BLOCK_ROWS, LocalWidths, Residuals
from svmcli.solvers.least_squares import weights_of
from svmcli.training.learned import Learned, Learner
from svmcli.training.widths import Schedule, Widths

POOL_ROWS, MOST_POOL_VALUES = 40_000, 15_000_000  # among which neighbours are sought
NEIGHBOURS, BATCHES_IN_A_SEARCH = 256, 4
SCHEDULE = Schedule(48, 0.25, 1, 1)


def learn_local(learner: Learner, lesson: Learned, function: DecisionFunction, data: Dataset) -> LocalWidths:
    """`function` was fitted on the lesson's scaling, to these unscaled rows."""
    problem, generator = learner.problem, np.random.default_rng(learner.problem.seed)
    pool = data.take(generator.permutation(len(data))[: min(POOL_ROWS, MOST_POOL_VALUES // lesson.scaler.width)])
    residuals = Residuals(function, lesson.scaler, problem)

    def block(run: slice) -> tuple[Array, Array]:
        X, misses = residuals.of(pool.take(run))
        return (X / lesson.widths).astype(np.float32), misses.astype(np.float32)

    X, misses = map(np.vstack, zip(*parallel_map(block, spans(len(pool), BLOCK_ROWS)), strict=True))
    X -= X.mean(axis=0)
    units, row_weights = learner.units(pool), weights_of(pool, problem)
    row_weights = row_weights / row_weights.mean()
    errors = row_weights * np.square(misses, dtype=float).sum(axis=1) + 1e-60
    misses /= np.sqrt(errors.mean())

    some = learner.shapes.scaler.apply(dense(pool.X[:NEIGHBOURS]))
    widths = Widths(learner.shapes, learner.kernel, False, some, misses[:NEIGHBOURS], row_weights)
    widths.drop_trend()
    widths.logs = lesson.logs.copy()
    batches: list[Array] = []

    def slope_at(step: int) -> Array:
        if step == len(batches):  # a batch lies around a row that is missed, as most may have nothing to teach
            centres = generator.choice(len(X), BATCHES_IN_A_SEARCH, p=errors / errors.sum())
            batches.extend(_nearest(X, centres, widths.values()[0][: X.shape[1]]))
        rows = batches[step]
        return widths.gradient(X[rows], misses[rows], None if units is None else units[rows], row_weights[rows])

    widths.descend(slope_at, SCHEDULE)
    own, _, ridge = widths.values()
    return LocalWidths(own[: X.shape[1]] / lesson.widths, ridge)


def _nearest(X: Array, centres: Array, widths: Array) -> Array:
    """Shaped (centres, neighbours)."""
    stretch = np.square(widths, dtype=np.float32)
    pulls = 2 * stretch * X[centres]
    distances = np.hstack([np.square(X[run]) @ stretch - pulls @ X[run].T for run in spans(len(X), 512)])
    return np.argpartition(distances, min(NEIGHBOURS, len(X) - 1))[:, :NEIGHBOURS]
