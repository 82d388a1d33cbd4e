"""No kernel: LIBLINEAR for the smooth losses, and LIBSVM for the course's plain hinge."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, is_sparse
from svmcli.core.workers import Workers
from svmcli.solvers import kernel_svm as exact
from svmcli.solvers.base import Examples, Fit, Output, Problem, Setting
from svmcli.solvers.losses import loss
from svmcli.solvers.native import liblinear
from svmcli.solvers.native.nodes import Nodes, feature_nodes

# LIBLINEAR's own default, 0.01, stops visibly short of the optimum on features of unlike scale.
TOLERANCE, ROUGH_TOLERANCE = 1e-4, 1e-2


class LinearSolver:
    """One set of rows in LIBLINEAR's layout, shared by all the outputs, folds and values of C."""

    def __init__(self, data: Dataset, problem: Problem) -> None:
        self._data, self._problem, self._origin = data, problem, _origin(data.X, problem)
        self._level = float(data.y.mean()) if problem.task == "regress" else 0.0

    def fit(self, C: float, rows: Array | None = None, workers: Workers | None = None) -> Fit:
        """Fit the given `rows`, or all."""
        rows = np.arange(len(self._data)) if rows is None else rows
        solutions = (workers or Workers()).map(_solve_output, (self, C, rows), self._problem.outputs())
        theta = np.column_stack([solution.theta for solution in solutions])
        function = self._problem.decision_function(theta[:-1], theta[-1] + self._level - self._origin @ theta[:-1])
        return Fit(function, all(solution.converged for solution in solutions))

    def solve(self, C: float, rows: Array, output: Output) -> liblinear.Solution:
        problem = self._problem
        used, targets = output.select(self._data.y[rows])
        kind = {"classify": problem.loss, "regress": "squared-epsilon", "outliers": "one-class"}[problem.task]
        # The one-class solver's tolerance is absolute, and a regression's trials need the usual digits.
        rough = problem.task == "outliers" or (problem.rough and problem.task == "classify")
        return liblinear.solve(
            self._nodes.take(rows[used]),
            targets - self._level,
            solver_type=liblinear.SOLVERS[kind, problem.penalty],
            C=C,
            class_weights=output.weights,
            nu=problem.nu or 0.0,
            epsilon=problem.epsilon,
            tolerance=problem.tolerance or (ROUGH_TOLERANCE if rough else TOLERANCE),
            seed=problem.seed,
        )

    @cached_property
    def _nodes(self) -> Nodes:
        """Made where they are used, since addresses mean nothing to another process."""
        return feature_nodes(_about(self._data.X, self._origin), bias=self._problem.task != "outliers")


def _solve_output(shared: tuple[LinearSolver, float, Array], output: Output) -> liblinear.Solution:
    solver, C, rows = shared
    return solver.solve(C, rows, output)


def needs_libsvm(problem: Problem) -> bool:
    return problem.loss == "hinge" and problem.task != "outliers"


def fit(examples: Examples, setting: Setting, problem: Problem) -> Fit:
    data = examples.sample
    if needs_libsvm(problem):
        origin = _origin(data.X, problem)
        fitted = exact.fit(replace(examples, sample=Dataset(_about(data.X, origin), data.y)), setting, problem)
        weights = fitted.function.primal_weights()
        fitted = replace(fitted, function=problem.decision_function(weights, fitted.function.bias - origin @ weights))
    else:
        fitted = LinearSolver(data, problem).fit(setting.C, workers=examples.workers)
    weights, bias = fitted.function.weights, fitted.function.bias
    return replace(fitted, objective=None if problem.rough else _objective(data, weights, bias, setting.C, problem))


def _origin(X: Matrix, problem: Problem) -> Array:
    """The bias is free, so centring changes no answer, and it keeps the digits of data far from the origin."""
    return np.zeros(X.shape[1]) if is_sparse(X) or problem.task == "outliers" else np.asarray(X.mean(axis=0))


def _about(X: Matrix, origin: Array) -> Matrix:
    return X - origin if origin.any() else X


def _objective(data: Dataset, weights: Array, bias: Array, C: float, problem: Problem) -> float | None:
    if problem.nu:
        return None
    total = float(np.abs(weights).sum() if problem.penalty == "l1" else np.square(weights).sum() / 2)
    for column, output in enumerate(problem.outputs()):
        rows, targets = output.select(data.y)
        scores = (data.X @ weights[:, column])[rows] + bias[column]
        total += C * float(output.row_weights(targets) @ loss(problem, scores, targets))
    return total
