"""The losses, as functions of a row's score and its target."""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array, Dataset
from svmcli.solvers.problem import Problem


def loss(problem: Problem, scores: Array, targets: Array) -> Array:
    if problem.loss == "logistic":
        return np.asarray(np.logaddexp(0, -targets * scores))
    shortfall = _shortfall(problem, scores, targets)
    return shortfall if problem.loss == "hinge" else shortfall**2


def weighted_losses(problem: Problem, scores: Array, data: Dataset) -> Array:
    """Shaped as `scores`, (rows, outputs), and 0 where an output does not learn from a row."""
    losses = np.zeros(scores.shape)
    for column, output in enumerate(problem.outputs()):
        rows, targets = output.select(data.y)
        losses[rows, column] = output.row_weights(data, rows, targets) * loss(problem, scores[rows, column], targets)
    return losses


def slope_and_curvature(problem: Problem, scores: Array, targets: Array) -> tuple[Array, Array]:
    """The first and second derivatives by the score, for the smooth losses."""
    if problem.loss == "logistic":
        wrong = 0.5 - 0.5 * np.tanh(targets * scores / 2)
        return -targets * wrong, wrong * (1 - wrong)
    shortfall = _shortfall(problem, scores, targets)
    direction = -targets if problem.task.has_classes else np.sign(scores - targets)
    return 2 * direction * shortfall, 2.0 * (shortfall > 0)


def _shortfall(problem: Problem, scores: Array, targets: Array) -> Array:
    gap = 1 - targets * scores if problem.task.has_classes else np.abs(scores - targets) - problem.epsilon
    return np.asarray(np.maximum(gap, 0))
