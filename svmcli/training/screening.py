"""The one way to skip a search that cannot win: leave-one-out errors on a batch, under each candidate's scaling."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, is_sparse, join
from svmcli.learned.leave_one_out import LeaveOneOut
from svmcli.learned.widths import Batch, leave_one_out, units_of
from svmcli.model.kernels import Gaussian
from svmcli.training.candidates import Candidate, CourseSVM

ROWS = 384
# The plain kernel's settings: the variance of all the scaled features together, in sigmas, and the ridge.
VARIANCES, RIDGES = (0.03, 0.25, 2.0, 16.0), (0.003, 0.3)
# A second search of C and sigma is costly, so learned widths must bring the error down to this share to get one.
WORTH_A_SEARCH = 0.8
# The rule's model is searched unless the learned kernel's error is under this share of its own. Where most of the
# error is noise, any two models come close and neither can gain much, so the share rises with the error.
BEHIND, NOISE_ALLOWANCE = 0.92, 0.3
DOUBT = 150  # over the rows, is taken off that share: on few, the batch says little and a search costs little
AS_GOOD = 1.1  # where a line has no more than this times any kernel's error, a kernel could win only by luck


def hopeless(candidates: Sequence[Candidate]) -> list[Candidate]:
    if len(candidates) != 2:
        return []
    rule, other = candidates
    assert isinstance(rule, CourseSVM)
    learner, is_linear = other.learner, not rule.plan.route.takes(Gaussian)
    if (is_linear and not isinstance(other, CourseSVM)) or not (learner and learner.kernel):
        return []  # a linear search costs little
    if not (cv := rule.training.validation.whole):
        return []
    fitted, held = cv.parts[0].training_rows(), cv.data.take(cv.parts[0].split.test)
    widths, judged = learner.learn(fitted), next(learner.batches(held, [ROWS]))[0]
    filling = next(learner.batches(fitted.sample, [ROWS]))[0][len(judged) :]
    rows = join([held.take(judged), fitted.sample.take(filling)])
    Y, units = learner.targets(rows.y), units_of(rows)
    batch = Batch(learner.shapes.dense(rows.X), Y - Y.mean(axis=0), units)

    def error(errors: LeaveOneOut) -> float:
        """As a share of the variance, on rows that the widths were not learned from."""
        return float(np.square(errors.residuals[: len(judged)]).mean() / (Y.var(axis=0).mean() + 1e-12))

    scaled = [_of_unit_variance(scaler.apply(rows.X)) for scaler in rule.scalers.values()]

    def least_error(as_a_line: bool) -> float:
        trials = ((Z * size**0.5, ridge) for Z, size, ridge in product(scaled, VARIANCES, RIDGES))
        parts = ((Z[:, :0], Z, ridge) if as_a_line else (Z, Z[:, :0], ridge) for Z, ridge in trials)
        return min(error(LeaveOneOut(Gaussian(), U, T, batch.Y, ridge, units)) for U, T, ridge in parts)

    own, plain = error(leave_one_out(learner.kernel, widths, learner.shapes.features, batch)), least_error(is_linear)
    if isinstance(other, CourseSVM):
        return [other] if own > WORTH_A_SEARCH * plain else []
    is_behind = own < (BEHIND + NOISE_ALLOWANCE * own - DOUBT / len(cv.data)) * plain
    is_a_line = not (is_behind or rule.plan.task.has_classes) and least_error(True) < AS_GOOD * min(plain, own)
    return [rule] if is_behind or is_a_line else []


def _of_unit_variance(X: Matrix) -> Array:
    X = dense(X[:, np.unique(X.tocoo().col)]) if is_sparse(X) else X
    X = X - X.mean(axis=0)
    return np.asarray(X / (np.sqrt(X.var(axis=0).sum()) or 1), np.float32)
