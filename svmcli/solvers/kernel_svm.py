"""The exact kernel SVM, with a landmark at every training example: LIBSVM, one class pair at a time."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmcli.core.dataset import Array, squared_norms
from svmcli.solvers.base import Examples, Fit, Output, Problem, Setting
from svmcli.solvers.chunking import solve_exactly
from svmcli.solvers.dual import check_kernel_size
from svmcli.solvers.gram import FitRows, Similarities
from svmcli.solvers.native.libsvm import Solution


def fit(examples: Examples, setting: Setting, problem: Problem) -> Fit:
    data, outputs = examples.sample, problem.outputs()
    longest = data.X[np.argsort(squared_norms(data.X))[-4:]]
    check_kernel_size(setting, float(setting.kernel.diagonal(longest).max()), problem)
    each = replace(problem, memory=problem.memory // min(examples.workers.width(), len(outputs)))
    solutions: list[Solution] = examples.workers.map(_solve_output, (FitRows(data.X, setting), data.y, each), outputs)
    support = np.unique(np.concatenate([solution.support for solution in solutions]))
    groups = None
    if problem.decision == "one-vs-one":
        support = support[np.argsort(data.y[support], kind="stable")]
        groups = np.bincount(data.y[support], minlength=len(problem.tie_order))
    place = np.zeros(len(data), np.intp)
    place[support] = np.arange(len(support))
    weights = np.zeros((len(support), len(outputs) if groups is None else len(groups) - 1))
    for number, (output, solution) in enumerate(zip(outputs, solutions, strict=True)):
        columns: Array | int = number
        if groups is not None and output.positive is not None and output.negative is not None:
            columns = np.where(data.y[solution.support] == output.positive, output.negative, output.positive - 1)
        weights[place[solution.support], columns] = solution.weights[:, 0]
    bias = np.concatenate([solution.bias for solution in solutions])
    return Fit(
        problem.decision_function(weights, bias, setting.kernel, data.X[support], groups),
        converged=all(solution.converged for solution in solutions),
        objective=None if problem.nu else sum(solution.objective for solution in solutions),
        support_vectors=len(support),
        effort=float(np.mean([solution.effort for solution in solutions])),
    )


def _solve_output(shared: tuple[FitRows, Array, Problem], output: Output) -> Solution:
    whole, y, problem = shared
    rows, targets = output.select(y)
    problem = replace(problem, class_weights=output.weights)
    solution = solve_exactly(Similarities(whole, rows, problem.memory), targets, whole.setting, problem)
    return replace(solution, support=rows[solution.support])
