"""A pass of the landmark route over the rows: a sum over parts, which threads or a cluster share out."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, spans
from svmcli.core.workers import Parts
from svmcli.model.decision import DecisionFunction
from svmcli.model.kernels import Kernel
from svmcli.model.terms import KernelTerm
from svmcli.solvers.losses import loss, slope_and_curvature
from svmcli.solvers.problem import Output, Problem

# A pass also takes the loss at these fractions of the step, so a line search needs no pass of its own.
FRACTIONS = np.array([1.0, 0.7, 0.5, 0.3, 0.15, 0.07, 0.03, 0.01, 1e-3, 1e-4, 1e-6])
TILE_VALUES = 100_000
PROBE_ROWS = 64


@dataclass(frozen=True)
class Landmarks:
    """Weights are shaped (landmarks + 1, outputs), with the bias last."""

    kernel: Kernel
    points: Matrix
    problem: Problem

    def rough(self) -> Landmarks:
        return replace(self, problem=replace(self.problem, rough=True))

    def function(self, weights: Array) -> DecisionFunction:
        return self.problem.decision_function(weights[-1], KernelTerm(self.kernel, self.points, weights[:-1]))


class Rounding:
    """How far float32 moves the scores of a few landmarks. A bound would be many times as large."""

    def __init__(self, model: Landmarks) -> None:
        kernel, probe = model.kernel, model.points[:: model.points.shape[0] // PROBE_ROWS + 1]
        self._exact, self._quick = kernel.matrix(probe, model.points), None
        if measure := kernel.float32_measure(model.points):
            self._quick = kernel.finish(measure.pairs(measure.embed(probe), slice(None)))

    def at(self, weights: Array) -> float:
        if self._quick is None:
            return math.inf
        return float(np.abs(self._quick @ weights[:-1].astype(np.float32) - self._exact @ weights[:-1]).max())


@dataclass
class Part:
    data: Dataset
    room: float = 0  # bytes for each row, in which to keep its similarities from one pass to the next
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


def points_and_steps(questions: list[Question]) -> Array:
    return np.column_stack([q.weights for q in questions] + [q.step for q in questions])


def make_pass(model: Landmarks, parts: Parts, questions: list[Question], in_float32: bool) -> Sums:
    dtype = np.float32 if in_float32 else np.float64
    sums: Sums = parts.total(_sum_part, (model, questions, dtype))
    return sums


def _sum_part(asked: tuple[Landmarks, list[Question], type[Any]], part: Part) -> Sums:
    model, questions, dtype = asked
    rows, count, outputs = len(part.data), model.points.shape[0], len(questions)
    targets, costs = np.ones((rows, outputs)), np.zeros((rows, outputs))
    for column, question in enumerate(questions):
        used, wanted = question.output.select(part.data.y)
        targets[used, column], costs[used, column] = wanted, question.output.row_weights(part.data, used, wanted)
    weights, similarities = points_and_steps(questions), _Similarities(model, part, dtype)
    scores, curvatures = np.empty((rows, 2 * outputs)), np.empty((rows, outputs))
    gradients, kernel_weights = np.zeros((outputs, count + 1)), weights[:-1].astype(dtype)
    for run in spans(rows, max(TILE_VALUES // count, 128)):
        tile = similarities.of(run)
        scores[run] = tile @ kernel_weights + weights[-1]
        slopes, curvatures[run] = slope_and_curvature(model.problem, scores[run, :outputs], targets[run])
        slopes *= costs[run]
        gradients[:, :-1] += slopes.T.astype(dtype, copy=False) @ tile
        gradients[:, -1] += slopes.sum(axis=0)
    curvatures *= costs

    # A row's draw goes by its number, so the steps are the same however the rows are cut into parts.
    draws = np.random.Generator(np.random.PCG64(0).advance(part.start)).random(rows)
    hessians = np.zeros((outputs, count + 1, count + 1))
    for column, question in enumerate(questions):
        picked = np.flatnonzero((curvatures[:, column] > 0) & (draws < question.share))
        for run in spans(len(picked), 2048):
            root = np.sqrt(curvatures[picked[run], column, None])
            features = np.empty((len(root), count + 1))
            np.multiply(similarities.of(picked[run]), root, out=features[:, :-1])
            features[:, -1:] = root
            hessians[column] += features.T @ features
    reached, stepped = scores[:, :outputs], scores[:, outputs:]
    losses = [(costs * loss(model.problem, reached - (1 - f) * stepped, targets)).sum(axis=0) for f in FRACTIONS]
    return Sums(np.column_stack(losses), gradients, hessians, np.count_nonzero(curvatures, axis=0))


class _Similarities:
    """Of a part's rows to the landmarks."""

    def __init__(self, model: Landmarks, part: Part, dtype: type[Any]) -> None:
        self._kernel, self._part, count = model.kernel, part, model.points.shape[0]
        if part.similarities is not None and part.similarities.dtype == dtype:
            return
        part.similarities, self._measure = None, model.kernel.measure(model.points, dtype)
        if np.dtype(dtype).itemsize * count <= part.room:
            held = np.empty((len(part.data), count), dtype)
            for run in spans(len(held), 512):
                held[run] = self.of(run)
            part.similarities = held

    def of(self, rows: slice | Array) -> Array:
        if self._part.similarities is not None:
            return self._part.similarities[rows]
        return self._kernel.finish(self._measure.pairs(self._measure.embed(self._part.data.X[rows]), slice(None)))
