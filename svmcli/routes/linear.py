"""No kernel: LIBLINEAR for the smooth losses, and LIBSVM for the course's plain hinge."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from svmcli.data import Array, Dataset, is_sparse
from svmcli.routes import exact
from svmcli.routes.losses import loss
from svmcli.routes.problem import Examples, Fit, Output, Problem, Setting
from svmcli.solvers import liblinear
from svmcli.solvers.nodes import Nodes, feature_nodes

# LIBLINEAR's own default, 0.01, stops visibly short of the optimum on features of unlike scale.
TOLERANCE, ROUGH_TOLERANCE = 1e-4, 1e-2


class LinearSolver:
    """One set of rows in LIBLINEAR's layout, shared by all the outputs."""

    def __init__(self, data: Dataset, C: float, problem: Problem) -> None:
        self.data, self.C, self.problem = data, C, problem
        self.one_class = problem.task == "outliers"

    @cached_property
    def nodes(self) -> Nodes:
        return feature_nodes(self.data.X, bias=not self.one_class)

    def solve(self, output: Output) -> liblinear.Solution:
        problem = self.problem
        rows, targets = output.select(self.data.y)
        kind = {"classify": problem.loss, "regress": "squared-epsilon", "outliers": "one-class"}[problem.task]
        # The one-class solver's tolerance is absolute, and a regression's trials need the usual digits.
        rough = self.one_class or (problem.rough and problem.task == "classify")
        return liblinear.solve(
            self.nodes.take(rows),
            targets,
            solver_type=liblinear.SOLVERS[kind, problem.penalty],
            C=self.C,
            class_weights=output.weights,
            nu=problem.nu or 0.0,
            epsilon=problem.epsilon,
            tolerance=problem.tolerance or (ROUGH_TOLERANCE if rough else TOLERANCE),
            seed=problem.seed,
        )


def fit(examples: Examples, setting: Setting, problem: Problem) -> Fit:
    data = examples.sample
    # The bias is free, so centring changes no answer, and it keeps the digits of data far from the origin.
    origin = np.zeros(data.X.shape[1])
    if not is_sparse(data.X) and problem.task != "outliers":
        origin = data.X.mean(axis=0)
        data = Dataset(data.X - origin, data.y)
    if problem.loss == "hinge" and problem.task != "outliers":
        fitted = exact.fit(replace(examples, sample=data), setting, problem)
        weights, bias = exact.primal_weights(fitted.scorer), fitted.scorer.bias
    else:
        level = float(data.y.mean()) if problem.task == "regress" else 0.0
        solver = LinearSolver(Dataset(data.X, data.y - level), setting.C, problem)
        solutions = examples.workers.map(LinearSolver.solve, solver, problem.outputs())
        theta = np.column_stack([solution.theta for solution in solutions])
        weights, bias = theta[:-1], theta[-1] + level
        converged = all(solution.converged for solution in solutions)
        fitted = Fit(problem.scorer(weights, bias), converged)
    objective = None if problem.rough else _objective(data, weights, bias, setting.C, problem)
    return replace(fitted, scorer=problem.scorer(weights, bias - origin @ weights), objective=objective)


def _objective(data: Dataset, weights: Array, bias: Array, C: float, problem: Problem) -> float | None:
    if problem.nu:
        return None
    total = float(np.abs(weights).sum() if problem.penalty == "l1" else np.square(weights).sum() / 2)
    for column, output in enumerate(problem.outputs()):
        rows, targets = output.select(data.y)
        scores = (data.X @ weights[:, column])[rows] + bias[column]
        total += C * float(output.row_weights(targets) @ loss(problem, scores, targets))
    return total
