"""A quick look at whether a learned scaling or a plain one suits the data, by leave-one-out on one batch."""

from __future__ import annotations

from itertools import product

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, is_sparse, join
from svmcli.model.kernels import Decaying, Gaussian
from svmcli.training.experiment import Experiment
from svmcli.training.learned import ROUGH, Learned
from svmcli.training.leave_out import LeaveOut
from svmcli.training.rounds import Round

ROWS = 256
# The plain kernel's candidates: the variance of all the scaled features together, in sigmas, and the ridge.
VARIANCES, RIDGES = (0.03, 0.25, 2.0), (0.003, 0.3)


def errors_at_a_glance(
    learned: Experiment, plain: Experiment, round_: Round, lesson: Learned | None
) -> tuple[float, float]:
    """Each one's share of the variance, on rows that the scaling was not learned from. `lesson` is the first fold's."""
    learner, (train, test) = learned.learner, round_.splits[0]
    data = learned.in_order(learned.pool.take(round_.rows), round_.rows)
    assert learner.kernel
    fitted, held = data.take(train), data.take(test)
    lesson = lesson or learner.learn(fitted, ROUGH)
    judged = next(learner.batches(held, [ROWS])).rows
    batch = join([held.take(judged), fitted.take(next(learner.batches(fitted, [ROWS])).rows[len(judged) :])])
    units, Y = learner.units(batch), learner.targets(batch.y)

    def error(kernel: Decaying, Z: Array, T: Array, ridge: float) -> float:
        residuals = LeaveOut(kernel, Z, T, Y - Y.mean(axis=0), ridge, units).residuals
        return float(np.square(residuals[: len(judged)]).mean() / (Y.var(axis=0).mean() + 1e-12))

    X, trend = lesson.scaler.apply(batch.X), lesson.trend
    Z, T = (X[:, : trend.kernel_width], X * trend.scales) if trend else (X, X[:, :0])
    own, others = error(learner.kernel, _centred(Z), _centred(T), lesson.ridge), []
    for scaler in plain.scalers.values():
        Z = _centred(scaler.apply(batch.X))
        Z /= np.sqrt(Z.var(axis=0).sum()) or 1
        others += [error(Gaussian(), Z * size**0.5, Z[:, :0], ridge) for size, ridge in product(VARIANCES, RIDGES)]
    return own, min(others)


def _centred(X: Matrix) -> Array:
    X = dense(X[:, np.unique(X.tocoo().col)]) if is_sparse(X) else X
    return np.asarray(X - X.mean(axis=0), np.float32)
