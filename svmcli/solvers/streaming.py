"""A linear model of more rows than memory holds: L-BFGS from a sample's solution, a pass over the rows for each step.

The steps are taken in coordinates where the sample's Hessian is the identity, so narrow data needs only a few.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from svmcli.core.dataset import Array, Dataset, dense, is_sparse
from svmcli.core.examples import Examples
from svmcli.solvers import positive_definite
from svmcli.solvers.losses import loss, slope_and_curvature
from svmcli.solvers.problem import Output, Problem

PART_VALUES = 1 << 20
MOST_PASSES = 300
TOLERANCE = 1e-7  # the share of the objective below which a step's gain ends the descent
# Up to this many numbers in all the outputs' Hessians, they are used whole. Past it, only their diagonals are.
MOST_HESSIAN_VALUES = 4e6


def minimise(examples: Examples, problem: Problem, C: float, start: Array) -> tuple[Array, float, bool]:
    """The weights with the bias last, shaped (n + 1, outputs) as `start` is, the objective, and if it converged."""
    from scipy.optimize import minimize

    X, outputs = examples.sample.X, problem.outputs()
    rows = max(PART_VALUES * X.shape[0] // max(X.nnz if is_sparse(X) else X.size, 1), 256)
    cost = C * examples.count / len(examples.sample)
    is_whole = len(outputs) * len(start) ** 2 <= MOST_HESSIAN_VALUES
    roots = [
        _inverse_root(examples.sample, problem, *pair, cost, is_whole) for pair in zip(outputs, start.T, strict=True)
    ]

    def each_output(function: Callable[[Array, Array], Array], columns: Array) -> Array:
        return np.column_stack([function(root, column) for root, column in zip(roots, columns.T, strict=True)])

    def theta_at(point: Array) -> Array:
        return start + each_output(lambda root, z: z @ root if is_whole else z * root, point.reshape(start.shape))

    def value_and_gradient(point: Array) -> tuple[float, Array]:
        theta = theta_at(point)
        sums, penalised = C * examples.total(_sums, (problem, theta), rows), np.vstack([theta[:-1], 0 * theta[-1]])
        gradient = each_output(np.dot if is_whole else np.multiply, sums[:-1] + penalised)
        return float(sums[-1].sum() + np.square(penalised).sum() / 2), gradient.ravel()

    limits: dict[str, Any] = {"maxfun": MOST_PASSES, "ftol": TOLERANCE, "gtol": 0}
    result = minimize(value_and_gradient, np.zeros(start.size), jac=True, method="L-BFGS-B", options=limits)
    return theta_at(result.x), float(result.fun), result.nfev < MOST_PASSES


def _sums(asked: tuple[Problem, Array], data: Dataset) -> Array:
    """For each output: the gradient of the loss by the weights and by the bias, and then the loss."""
    problem, theta = asked
    scores = data.X @ theta[:-1] + theta[-1]
    slopes, losses = np.zeros_like(scores), []
    for column, output in enumerate(problem.outputs()):
        rows, targets = output.select(data.y)
        weights = output.row_weights(data, rows, targets)
        slopes[rows, column] = weights * slope_and_curvature(problem, scores[rows, column], targets)[0]
        losses.append(weights @ loss(problem, scores[rows, column], targets))
    return np.vstack([data.X.T @ slopes, slopes.sum(axis=0), losses])


def _inverse_root(
    sample: Dataset, problem: Problem, output: Output, theta: Array, cost: float, is_whole: bool
) -> Array:
    rows, targets = output.select(sample.y)
    X = sample.X[rows]
    # A little of every row keeps the matrix definite, where the sample has hardly any on the margin.
    bends = slope_and_curvature(problem, X @ theta[:-1] + theta[-1], targets)[1] + 1 / len(rows)
    bends *= cost * output.row_weights(sample, rows, targets)
    if not is_whole:
        # A feature that the sample lacks may still be in as many rows as one of its rows stands for.
        return np.asarray(np.append((X * X).T @ bends + 1 + bends.mean(), bends.sum()) ** -0.5)
    pull = X.T @ bends
    hessian = np.block([[dense(X.T @ (X * bends[:, None])) + np.eye(X.shape[1]), pull[:, None]], [pull, bends.sum()]])
    hessian.flat[:: len(hessian) + 1] *= 1 + 1e-9
    return positive_definite.inverse_factor(hessian)
