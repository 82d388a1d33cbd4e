"""The weights of landmarks and of a linear part: minimise `C * sum(loss) + theta . P theta / 2`, for any smooth loss.

Conjugate gradients solve the rows in memory, preconditioned by a sample's Hessian. One Newton step takes in any others.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, spans
from svmcli.core.examples import Examples
from svmcli.core.threads import parallel_map, stop_if_cancelled
from svmcli.learned.shapes import Shapes
from svmcli.model.decision import DecisionFunction
from svmcli.model.pairwise import Distances
from svmcli.model.terms import Landmarks, LinearTerm
from svmcli.solvers import positive_definite
from svmcli.solvers.losses import Squared, loss, slope_and_curvature
from svmcli.solvers.problem import Problem

MOST_STEPS, REFRESHES = 30, (0, 6, 12, 20)  # the steps at which the preconditioner is made anew
TOLERANCE, ROUGH_TOLERANCE = 3e-4, 2e-3  # what a step promises, against the rows' summed squared slopes
STALLED = 0.01  # of what the first step promised
HESSIAN_ROWS = 4  # for each weight
MOST_IN_HESSIAN = 800  # of the linear part's features. Any more are preconditioned one by one, as rare ones are.
JITTER = 1e-6  # of the Hessian's diagonal, for float32's rounding
PART_ROWS = 4096
LENGTHS = np.append(0.5 ** np.arange(10), 0)  # of a Newton step


@dataclass(frozen=True, eq=False)
class Basis:
    """The features that get weights: similarities to landmarks, the linear part, and a constant.

    They come as two blocks. The first is dense and centred, and has a Hessian. The second has the remaining features.
    """

    shapes: Shapes
    landmarks: Landmarks
    sizes: Array  # of the linear weights: see `Widths.linear`
    means: Array | float = 0.0

    @cached_property
    def linear(self) -> tuple[Array, Array]:
        """The scaled features in each block."""
        used = self.shapes.features[self.sizes[self.shapes.features] > 0]
        return used[:MOST_IN_HESSIAN], np.append(used[MOST_IN_HESSIAN:], self.shapes.rare)

    def blocks(self, X: Matrix, Z: Array) -> tuple[Array, Matrix]:
        """Z is the dense features of the encoded rows X."""
        (first, second), dense, rare = self.linear, self.shapes.features, self.shapes.rare
        term, count = self.landmarks, len(self.landmarks.codes)
        F = np.ones((len(Z), count + len(first) + 1), np.float32)

        def weighted(rows: slice, features: Array, factors: Array) -> Array:
            return np.asarray(Z[rows].take(np.searchsorted(dense, features), axis=1) * factors.astype(np.float32))

        def fill(rows: slice) -> None:
            embedded = self._measure.embed(weighted(rows, term.features, term.factors))
            F[rows, :count] = term.kernel.finish(self._measure.pairs(embedded, slice(None)))
            F[rows, count:-1] = weighted(rows, first, self.sizes[first])
            F[rows] -= self.means

        parallel_map(fill, spans(len(Z), 256))
        R = weighted(slice(None), second[: len(second) - len(rare)], self.sizes[second[: len(second) - len(rare)]])
        if not len(rare):
            return F, R
        from scipy import sparse

        counts = sparse.csr_array(X[:, rare]) * (self.shapes.scaler.factor[rare] * self.sizes[rare])
        return F, sparse.hstack([sparse.csr_array(R), counts], format="csr", dtype=np.float32)

    def centred(self, X: Matrix, Z: Array) -> Basis:
        """Taking off the means keeps the digits of float32 sums."""
        some = slice(None, None, len(Z) // 200 + 1)
        return replace(self, means=np.append(self.blocks(X[some], Z[some])[0].mean(axis=0)[:-1], np.float32(0)))

    def penalty(self) -> Array:
        """P of the first block. That of the second is 1."""
        term, count = self.landmarks, len(self.landmarks.codes)
        P = np.eye(count + len(self.linear[0]) + 1)
        P[:count, :count] = term.kernel.matrix(term.points, term.points) + 1e-6 * np.eye(count)
        P[-1, -1] = 1e-9  # the bias is free
        return P

    def function(self, problem: Problem, theta: Array) -> DecisionFunction:
        (first, second), count = self.linear, len(self.landmarks.codes)
        landmarks = replace(self.landmarks, weights=theta[:count].copy())
        linear, bias = np.zeros((len(self.sizes), theta.shape[1])), count + len(first)
        linear[first], linear[second] = theta[count:bias], theta[bias + 1 :]
        offset = theta[bias] - np.broadcast_to(self.means, bias + 1) @ theta[: bias + 1]
        return problem.decision_function(offset, landmarks, LinearTerm(linear * self.sizes[:, None]))

    @cached_property
    def _measure(self) -> Distances:
        return Distances(self.landmarks.points, np.float32)


@dataclass(frozen=True)
class Objective:
    problem: Problem
    C: float

    def derivatives(self, scores: Array, data: Dataset) -> tuple[Array, Array]:
        """Of `C * loss` by each score, with the rows' weights."""
        costs = (self.C * self.problem.row_weights(data))[:, None]
        slopes, curvatures = slope_and_curvature(self.problem, scores, self.problem.targets(data.y))
        return costs * slopes, costs * curvatures


class Solution(NamedTuple):
    theta: Array
    scores: Array  # of the sample
    converged: bool


def minimise(objective: Objective, basis: Basis, rows: Examples, Z: Array, scores: Array) -> Solution:
    """Z is the sample's dense features, and `scores` are a guess at its scores."""
    P, share = basis.penalty(), 1 if rows.is_fold else rows.count / len(rows.sample)
    found = _descend(replace(objective, C=objective.C * share), basis, P, rows, Z, scores)
    return found if share == 1 else found._replace(theta=_with_all_rows(objective, basis, rows, found.theta, P))


def _descend(objective: Objective, basis: Basis, P: Array, rows: Examples, Z: Array, guess: Array) -> Solution:
    data, problem = rows.sample, objective.problem
    (F, R), labels = basis.blocks(data.X, Z), data.with_features(None)
    count = F.shape[1]

    def times(V: Array) -> Array:
        V = V.astype(np.float32)
        return np.asarray(F @ V[:count] + R @ V[count:])

    def penalised(V: Array) -> Array:
        return np.vstack([P @ V[:count], V[count:]])

    theta, scores = np.zeros((count + R.shape[1], guess.shape[1])), np.zeros(guess.shape)
    tolerance = problem.tolerance or (ROUGH_TOLERANCE if rows.is_fold else TOLERANCE)
    first_promise = 0.0
    for step in range(REFRESHES[2] if problem.loss == Squared.name else MOST_STEPS):  # whose Hessian never changes
        stop_if_cancelled()
        slopes, curvatures = objective.derivatives(scores, labels)
        if step in REFRESHES:
            # The guess shows which rows will matter, so that a sample's Hessian often serves to the end.
            bends = (curvatures if step else objective.derivatives(guess, labels)[1]).mean(axis=1)
            hessian = _hessian(F, bends) if step else _sampled_hessian(F, bends)
            W, diagonal = _inverse_factor(hessian, P), (R * R).T @ bends[:, None] + 1
            direction, last = np.zeros(theta.shape), None
        pulls, single = penalised(theta), slopes.astype(np.float32)
        gradient = np.vstack([F.T @ single, R.T @ single]) + pulls
        steered = np.vstack([W.T @ (W @ gradient[:count].astype(W.dtype)), gradient[count:] / diagonal])
        promise = np.vdot(gradient, steered)
        first_promise = first_promise or promise
        if not promise > (enough := tolerance * np.vdot(slopes, slopes) / (curvatures.mean() + 1e-300)):
            break
        keep = 0 if last is None else max((promise - np.vdot(last[0], steered)) / last[1], 0)  # Polak and Ribiere's
        direction, last = keep * direction - steered, (gradient, promise)
        change, stiffness = times(direction), np.vdot(direction, penalised(direction))
        length = _line_search(objective, labels, scores, change, np.vdot(pulls, direction), stiffness)
        theta, scores = theta + length * direction, scores + length * change
    # Where next to no error is left, float32 stalls the last digits of a fit that is done all the same.
    return Solution(theta, scores, bool(promise <= STALLED * first_promise or promise <= enough))


def _line_search(
    objective: Objective, data: Dataset, scores: Array, change: Array, pull: float, stiffness: float
) -> float:
    """Newton's steps along the line, kept within the bracket that the slopes so far give."""
    length, low, high = 0.0, 0.0, np.inf
    for _ in range(10):
        slopes, curvatures = objective.derivatives(scores + length * change, data)
        slope = np.vdot(slopes, change) + pull + length * stiffness
        low, high = (length, high) if slope < 0 else (low, length)
        step = -slope / (np.vdot(curvatures * change, change) + stiffness + 1e-300)
        if abs(step) <= 0.05 * length:
            break
        length = length + step if low < length + step < high else (low + high) / 2
    return float(length)


def _sampled_hessian(F: Array, bends: Array) -> Array:
    """Rows are drawn in proportion to their curvature."""
    chances = np.minimum(bends * (HESSIAN_ROWS * F.shape[1] + 1000) / (bends.sum() + 1e-300), 1)
    drawn = np.flatnonzero(np.random.default_rng(0).random(len(F)) < chances)
    return _hessian(F[drawn], bends[drawn] / chances[drawn]).astype(np.float32)


def _hessian(F: Array, bends: Array) -> Array:
    """Added up in float64, a block at a time."""
    total = np.zeros((F.shape[1],) * 2)
    for run in spans(len(F), PART_ROWS):
        G = F[run] * np.sqrt(bends[run], dtype=np.float32)[:, None]
        total += G.T @ G
    return total


def _inverse_factor(hessian: Array, P: Array) -> Array:
    for jitter in JITTER * 10.0 ** np.arange(7):
        try:
            added = (P + np.diag(jitter * hessian.diagonal())).astype(hessian.dtype)
            return positive_definite.inverse_factor(hessian + added)
        except np.linalg.LinAlgError:
            continue
    return np.diag((hessian + P).diagonal() ** -0.5)


def _with_all_rows(objective: Objective, basis: Basis, rows: Examples, theta: Array, P: Array) -> Array:
    """One Newton step. It is exact for the squared loss. Another may overshoot, so a second pass finds its length."""
    count, outputs = len(P), theta.shape[1]
    hessian, sums = np.split(rows.total(_newton_sums, (objective, basis, theta), PART_ROWS), [count**2])
    W, sums = _inverse_factor(hessian.reshape(count, count), P), sums.reshape(-1, outputs + 1)
    gradient = sums[:, :-1] + np.vstack([P @ theta[:count], theta[count:]])
    step = -np.vstack([W.T @ (W @ gradient[:count]), gradient[count:] / (sums[count:, -1:] + 1)])
    if objective.problem.loss == Squared.name:
        return np.asarray(theta + step)
    tried = [theta + length * step for length in LENGTHS]
    penalties = [(np.vdot(t[:count], P @ t[:count]) + np.vdot(t[count:], t[count:])) / 2 for t in tried]
    return np.asarray(tried[np.argmin(rows.total(_losses, (objective, basis, theta, step), PART_ROWS) + penalties)])


def _losses(asked: tuple[Objective, Basis, Array, Array], data: Dataset) -> Array:
    """`C * sum(loss)` at each of the step's `LENGTHS`."""
    objective, basis, *vectors = asked
    (F, R), problem = basis.blocks(data.X, basis.shapes.dense(data.X)), objective.problem
    scores, change = (F @ V[: F.shape[1]].astype(np.float32) + R @ V[F.shape[1] :] for V in vectors)
    costs, targets = objective.C * problem.row_weights(data), problem.targets(data.y)
    return np.array([(costs @ loss(problem, scores + length * change, targets)).sum() for length in LENGTHS])


def _newton_sums(asked: tuple[Objective, Basis, Array], data: Dataset) -> Array:
    """The first block's Hessian; then for every feature its gradients, and a bound on its curvature."""
    objective, basis, theta = asked
    (F, R), single = basis.blocks(data.X, basis.shapes.dense(data.X)), theta.astype(np.float32)
    slopes, curvatures = objective.derivatives(F @ single[: F.shape[1]] + R @ single[F.shape[1] :], data)
    bends, sizes = curvatures.max(axis=1), abs(R)
    gradients = np.vstack([F.T @ slopes.astype(np.float32), R.T @ slopes])
    bounds = np.append(np.zeros(F.shape[1]), sizes.T @ (bends * np.asarray(sizes.sum(axis=1))))
    return np.append(_hessian(F, bends), np.column_stack([gradients, bounds]))
