"""The one way to skip a search that cannot win: leave-one-out errors on a batch, under each candidate's scaling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, is_sparse, join
from svmcli.core.examples import Examples
from svmcli.learned.leave_one_out import LeaveOneOut
from svmcli.learned.widths import Batch, leave_one_out, units_of
from svmcli.model.kernels import Gaussian
from svmcli.training.candidates import Candidate, CourseSVM

ROWS = 384
FEW_ROWS = 600  # on these, a search costs less than a wrong skip would
# The plain kernel's settings: the variance of all the scaled features together, in sigmas, and the ridge.
VARIANCES, RIDGES = (0.03, 0.25, 2.0, 16.0), (0.003, 0.3)
# A second search of C and sigma is costly, so learned widths must bring the error down to this share to get one.
WORTH_A_SEARCH = 0.8
# The rule's model is searched unless the learned kernel's error is under this share of its own. Where most of the
# error is noise, any two models come close and neither can gain much, so the share rises with the error.
BEHIND, NOISE_ALLOWANCE = 0.7, 0.55
AS_GOOD = 1.1  # where a line has no more than this times any kernel's error, a kernel could win only by luck


def hopeless(candidates: Sequence[Candidate]) -> list[Candidate]:
    if len(candidates) != 2:
        return []
    rule, other = candidates
    assert isinstance(rule, CourseSVM)
    if not (rounds := rule.training.validation.rounds()) or not (learner := other.learner) or not learner.kernel:
        return []
    (train, test), validation = rounds[-1].splits[0], rule.training.validation
    fitted, held = (validation.for_fitting(rounds[-1].rows[rows[: learner.config.most_rows]]) for rows in (train, test))
    widths, judged = learner.learn(replace(Examples.of(fitted), is_fold=True)), next(learner.batches(held, [ROWS]))[0]
    rows = join([held.take(judged), fitted.take(next(learner.batches(fitted, [ROWS]))[0][len(judged) :])])
    Y, units = learner.targets(rows.y), units_of(rows)
    batch = Batch(learner.shapes.dense(rows.X), Y - Y.mean(axis=0), units)

    def error(errors: LeaveOneOut) -> float:
        """As a share of the variance, on rows that the widths were not learned from."""
        return float(np.square(errors.residuals[: len(judged)]).mean() / (Y.var(axis=0).mean() + 1e-12))

    own, lines, curves = error(leave_one_out(learner.kernel, widths, learner.shapes.features, batch)), [], []
    for scaler in rule.scalers.values():
        Z = _of_unit_variance(scaler.apply(rows.X))
        for size, ridge in product(VARIANCES, RIDGES):
            lines.append(error(LeaveOneOut(Gaussian(), Z[:, :0], Z * size**0.5, batch.Y, ridge, units)))
            curves.append(error(LeaveOneOut(Gaussian(), Z * size**0.5, Z[:, :0], batch.Y, ridge, units)))
    is_linear = not rule.plan.route.takes(Gaussian)
    plain = min(lines if is_linear else curves)
    if isinstance(other, CourseSVM):
        return [other] if own > WORTH_A_SEARCH * plain else []
    if is_linear:  # its search costs little
        return []
    is_a_line = not rule.plan.task.has_classes and min(lines) < AS_GOOD * min(plain, own)
    is_behind = len(validation.rows) > FEW_ROWS and own < (BEHIND + NOISE_ALLOWANCE * own) * plain
    return [rule] if is_a_line or is_behind else []


def _of_unit_variance(X: Matrix) -> Array:
    X = dense(X[:, np.unique(X.tocoo().col)]) if is_sparse(X) else X
    X = X - X.mean(axis=0)
    return np.asarray(X / (np.sqrt(X.var(axis=0).sum()) or 1), np.float32)
