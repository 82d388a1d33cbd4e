"""Newton steps for the landmark route: minimise `C * sum(loss) + w . P w / 2`, with a free bias.

Each pass over the rows is a sum over parts, which threads or a cluster share out. The gradient is exact.
The Hessian only steers, so it comes from a sample of the rows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, spans
from svmcli.core.threads import parallel_map
from svmcli.core.workers import Parts
from svmcli.model.kernels import Kernel
from svmcli.model.pairwise import Products
from svmcli.solvers.losses import loss, slope_and_curvature
from svmcli.solvers.problem import Output, Problem

# The search stops when a full step promises less than this share of the objective.
TOLERANCE, ROUGH_TOLERANCE = 3e-5, 3e-3
# If more than the first share of the rows inside the margin have just changed, the promise must be far smaller.
STEADY, LEAST_TRUST = 0.01, 1e-3
MOST_PASSES = 200
HESSIAN_ROWS_PER_LANDMARK = 12
# A pass also takes the loss at these fractions of the step, so a line search needs no pass of its own.
FRACTIONS = np.array([1.0, 0.7, 0.5, 0.3, 0.15, 0.07, 0.03, 0.01, 1e-3, 1e-4, 1e-6])
TILE_VALUES = 100_000
# A pass runs in float32 if that moves a score by no more than about this.
SCORE_ERROR = 3e-3


@dataclass(frozen=True)
class Landmarks:
    kernel: Kernel
    points: Matrix
    problem: Problem

    def rough(self) -> Landmarks:
        return replace(self, problem=replace(self.problem, rough=True))


@dataclass
class Part:
    data: Dataset
    keep: bool = False  # its similarities, from one pass to the next
    start: int = 0  # the number of its first row
    similarities: Array | None = None


@dataclass(frozen=True)
class Question:
    """Where one output stands. `weights` end in the bias, and were reached by `step`."""

    output: Output
    weights: Array
    step: Array
    share: float  # of the rows that go into the Hessian


@dataclass
class Sums:
    """Over rows, for each question."""

    losses: Array
    gradients: Array
    hessians: Array
    curved_rows: Array

    def __iadd__(self, other: Sums) -> Sums:
        for name, value in vars(other).items():
            getattr(self, name).__iadd__(value)
        return self


def minimise(
    model: Landmarks, parts: Parts, C: float, penalty: Array, start: Array, rows: int
) -> tuple[Array, float, bool]:
    """Return the weights, shaped (landmarks + 1, outputs), the objective, and whether all converged."""
    problem = model.problem
    penalty = np.pad(penalty, (0, 1))  # the bias is free
    descents = [
        _Descent(output, weights, C, penalty, problem, rows)
        for output, weights in zip(problem.outputs(), start.T, strict=True)
    ]
    at_once = max(problem.memory // (16 * penalty.nbytes), 1)
    for batch in spans(len(descents), at_once):
        for _ in range(MOST_PASSES):
            unfinished = [descent for descent in descents[batch] if not descent.finished]
            if not unfinished:
                break
            _advance(unfinished, parts.total(sum_part, (model, [descent.question for descent in unfinished])))
    return (
        np.column_stack([descent.weights for descent in descents]),
        sum(descent.value for descent in descents),
        all(descent.finished and not descent.stuck for descent in descents),
    )


def tolerance_of(problem: Problem) -> float:
    return problem.tolerance or (ROUGH_TOLERANCE if problem.rough else TOLERANCE)


def _advance(descents: list[_Descent], sums: Sums) -> None:
    parallel_map(lambda number: descents[number].advance(sums, number), range(len(descents)))


class _Descent:
    """One output's way down, a pass at a time."""

    def __init__(self, output: Output, start: Array, C: float, penalty: Array, problem: Problem, rows: int):
        self.C, self.penalty, self.tolerance, self.rough = C, penalty, tolerance_of(problem), problem.rough
        self.curved_rows = rows
        self.quota = HESSIAN_ROWS_PER_LANDMARK * len(start) + 2000
        self.question = Question(output, start, np.zeros_like(start), min(self.quota / rows, 1))
        self.weights, self.value = start, np.inf  # the best so far
        self.promise, self.was_sampled = np.inf, True  # of the last step, and of its Hessian
        self.finished = self.stuck = False

    def advance(self, sums: Sums, number: int) -> None:
        asked = self.question
        points = self.weights + np.outer(FRACTIONS, asked.step)
        values = self.C * sums.losses[number] + ((points @ self.penalty) * points).sum(axis=1) / 2
        best, step = int(values.argmin()), np.zeros_like(asked.step)
        if asked.step.any() and not values[best] < self.value:
            # No part of the step helps: it is lost in rounding, or the Hessian's sample missed the rows that matter.
            self.finished = self.promise <= self.tolerance * self.value or not self.was_sampled
            self.stuck = self.finished and self.promise > max(self.tolerance, ROUGH_TOLERANCE) * self.value
            self.question = Question(asked.output, self.weights, step, 1)
            return
        if asked.step.any() and self.value - values[0] < 0.5 * (self.value - values[best]):
            # The step overshot. Go back along it, and trust a sampled Hessian less from here on.
            self.quota *= 2
            self.weights, self.value = points[best], float(values[best])
        else:
            self.weights, self.value = asked.weights, float(values[0])
            gradient = self.C * sums.gradients[number] + self.penalty @ self.weights
            hessian = self.C / asked.share * sums.hessians[number] + self.penalty
            if not hessian[-1, -1]:  # no sampled row holds the bias, so it must not run away
                hessian[-1, -1] = self.C * (1 + 2 * sums.curved_rows[number])
            hessian[np.diag_indices_from(hessian)] += 1e-14 * hessian.diagonal().max() + 1e-30
            step = -np.linalg.solve(hessian, gradient)
            self.promise, self.was_sampled = float(-gradient @ step / 2), asked.share < 1
            # A step's promise holds only while the same rows stay inside the margin.
            moved, self.curved_rows = abs(sums.curved_rows[number] - self.curved_rows), sums.curved_rows[number]
            trust = 1 if self.rough or moved <= STEADY * self.curved_rows else LEAST_TRUST
            self.finished = self.promise <= trust * self.tolerance * self.value
        share = min(self.quota / (sums.curved_rows[number] + 1), 1)
        self.question = Question(asked.output, self.weights + step, step, share)


def sum_part(asked: tuple[Landmarks, list[Question]], part: Part) -> Sums:
    """One part's share of the losses, gradients and Hessians."""
    model, questions = asked
    rows, count, outputs = len(part.data), model.points.shape[0], len(questions)
    targets, costs = np.ones((rows, outputs)), np.zeros((rows, outputs))
    for column, question in enumerate(questions):
        used, wanted = question.output.select(part.data.y)
        targets[used, column], costs[used, column] = wanted, question.output.row_weights(part.data, used, wanted)
    asked_weights = np.column_stack([q.weights for q in questions] + [q.step for q in questions])
    # A row's draw goes by its number, so the steps are the same however the rows are cut into parts.
    draws = np.random.Generator(np.random.PCG64(0).advance(part.start)).random(rows)
    if part.keep and part.similarities is None:
        part.similarities = model.kernel.matrix(part.data.X, model.points)
    if part.similarities is not None:
        similarities: Callable[[Any], Array] = part.similarities.__getitem__
        quick_similarities = similarities
    else:
        reach = float(np.linalg.norm(asked_weights[:-1], axis=0).max()) + 1
        similarities = _similarities(model, part, model.kernel.measure(model.points))
        quick_similarities = _similarities(
            model, part, model.kernel.quickest_measure(model.points, SCORE_ERROR / reach)
        )
    scores, curvatures = np.empty((rows, 2 * outputs)), np.empty((rows, outputs))
    gradients = np.zeros((outputs, count + 1))
    for run in spans(rows, max(TILE_VALUES // count, 128)):
        tile = quick_similarities(run)
        scores[run] = tile @ asked_weights[:-1].astype(tile.dtype, copy=False) + asked_weights[-1]
        slopes, curvatures[run] = slope_and_curvature(model.problem, scores[run, :outputs], targets[run])
        slopes *= costs[run]
        gradients[:, :-1] += slopes.T.astype(tile.dtype, copy=False) @ tile
        gradients[:, -1] += slopes.sum(axis=0)
    curvatures *= costs

    hessians = np.zeros((outputs, count + 1, count + 1))
    for column, question in enumerate(questions):
        picked = np.flatnonzero((curvatures[:, column] > 0) & (draws < question.share))
        for run in spans(len(picked), 2048):
            root = np.sqrt(curvatures[picked[run], column, None])
            features = np.empty((len(root), count + 1))
            np.multiply(similarities(picked[run]), root, out=features[:, :-1])
            features[:, -1:] = root
            hessians[column] += features.T @ features
    reached, stepped = scores[:, :outputs], scores[:, outputs:]
    losses = [(costs * loss(model.problem, reached - (1 - f) * stepped, targets)).sum(axis=0) for f in FRACTIONS]
    return Sums(np.column_stack(losses), gradients, hessians, np.count_nonzero(curvatures, axis=0))


def _similarities(model: Landmarks, part: Part, measure: Products) -> Callable[[Any], Array]:
    return lambda rows: model.kernel.finish(measure.pairs(measure.embed(part.data.X[rows]), slice(None)))
