"""The exact kernel SVM, with a landmark at every training example: LIBSVM, one class pair at a time."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from svmcli.core.dataset import Array, Dataset, spans, squared_norms
from svmcli.core.examples import Examples
from svmcli.core.options import TrainOptions
from svmcli.core.sharing import Recent, SharedWork
from svmcli.model.kernels import Gaussian, Kernel
from svmcli.model.predictor import Fit
from svmcli.model.tasks import Task
from svmcli.model.terms import KernelTerm
from svmcli.solvers import kernel_ridge
from svmcli.solvers.base import Cost, Size, Solver
from svmcli.solvers.chunking import solve_exactly
from svmcli.solvers.dual import check_kernel_size, is_squared, ridge, solve_gram, solve_nodes
from svmcli.solvers.gram import WIDE, FitRows, Similarities
from svmcli.solvers.losses import Squared
from svmcli.solvers.native.libsvm import Solution
from svmcli.solvers.native.nodes import Gram
from svmcli.solvers.problem import Output, Problem, Setting

# Past this, most of a Gram matrix is never read, and working sets are quicker.
MOST_GRAM_ROWS = 12_000
# They win sooner where there are two classes and a similarity costs little.
MOST_GRAM_ROWS_IF_CHEAP, CHEAP_FEATURES = 5000, 256
SLOW_ROWS = 100_000


class KernelSVM(Solver):
    route = "exact"
    default_kernel = Gaussian
    losses = ("hinge", "squared-hinge", Squared.name)
    refuses = ("landmarks", "penalty")
    round_sizes, most_rows_for_folds = (800, 2400, 7200, 21_600), 30_000

    @classmethod
    def prepare(cls, examples: Examples, problem: Problem, fitted: int | None = None) -> Solver:
        data = examples.sample
        has_working_sets = not problem.nu and not is_squared(problem)
        most_rows = _most_gram_rows(len(problem.class_weights) if has_working_sets else 0, data.X.shape[1])
        if fitted and fitted <= most_rows and problem.decision != "one-vs-all" and problem.loss != Squared.name:
            # The measure, and two Gram matrices: one may still be in use while the next is filled.
            share = (4 * fitted * len(data) + 2 * Gram.bytes_for(fitted)) // problem.sharers
            if share < 0.8 * problem.memory:
                return _SharedGram(examples, replace(problem, memory=problem.memory - share), fitted)
        return cls(examples, problem)

    def fit(self, setting: Setting, rows: Array | None = None) -> Fit:
        fit = kernel_ridge.fit if self.problem.loss == Squared.name else _fit
        return fit(self.examples.take(rows), setting, self.problem)

    @classmethod
    def library(cls, task: Task, loss: str) -> str:
        return "numpy" if loss == Squared.name else "libsvm"

    @classmethod
    def takes(cls, kernel: type[Kernel]) -> bool:
        return True

    @classmethod
    def cost(cls, size: Size, options: TrainOptions, loss: str, multiclass: str) -> Cost:
        if loss == Squared.name:
            return kernel_ridge.cost(size)
        m, n = size.m, size.n
        pairs = size.outputs if multiclass == "one-vs-all" else 1 + size.classes / 25
        # Working sets keep the growth below m squared, until scoring every row takes over.
        fit = max(8e-7 * m**1.5, 2e-9 * m**2) * (1 + n / 400) * pairs
        fit = fit if size.classes else 6e-8 * m**2 * (1 + n / 400)  # a regression is solved whole
        search = 0.026 * math.sqrt(min(m, MOST_GRAM_ROWS)) * min(m / 1000, 1) * (1 + n / 1500) * pairs
        most, pair_rows = _most_gram_rows(size.classes, int(n)), min(m / max(size.classes / 2, 1), 5000)
        return Cost(fit, search, 12 * pair_rows**2, 16 * (m if m <= most else 0.6 * most) ** 2)

    @classmethod
    def slowness(cls, m: int, loss: str) -> str | None:
        slow = f"An exact kernel on {m:,} rows may take hours. --route landmarks is far quicker."
        return slow if m > SLOW_ROWS else None


class _SharedGram(KernelSVM):
    """For a search: one measure serves all kernels of a kind, and one Gram matrix all folds."""

    def __init__(self, examples: Examples, problem: Problem, fitted: int) -> None:
        super().__init__(examples, problem)
        self._fitted, self._measures = fitted, Recent(1)
        self._grams = Recent(int(np.clip(2**27 // Gram.bytes_for(fitted), 1, 8)))

    def fit_and_score(self, setting: Setting, rows: Array, held_out: Array) -> tuple[Fit, Array]:
        kernel, problem, data = setting.kernel, self.problem, self.examples.sample
        if not kernel.is_bounded:
            _check_size(data, setting, problem)
        measured = self._measures.get(kernel.measure_key(), lambda: self._measure(kernel)).finished()
        key = (kernel, setting.C if is_squared(problem) else None)
        gram = self._grams.get(key, lambda: self._gram(setting, measured)).finished()
        solution = solve_nodes(gram.nodes.take(rows), data.y[rows], None, setting.C, problem, problem.memory)
        support, groups = rows[solution.support], None
        if problem.decision == "one-vs-one":
            groups = np.bincount(data.y[support], minlength=len(problem.tie_order))
        term = KernelTerm(kernel, None, solution.weights, groups)  # it is scored from the measure, and not kept
        weights, span = solution.weights.astype(np.float32), slice(held_out.min(), held_out.max() + 1)
        products = np.zeros((len(term.group_runs), weights.shape[1], span.stop - span.start), np.float32)
        for product, group in zip(products, term.group_runs, strict=True):
            for start in range(group.start, group.stop, 64):
                tile = slice(start, min(start + 64, group.stop))
                product += weights[tile].T @ kernel.finish(measured[support[tile], span])
        fit = Fit(problem.decision_function(solution.bias, term), solution.converged, effort=solution.effort)
        return fit, term.combine(products)[held_out - span.start] + solution.bias

    def _measure(self, kernel: Kernel) -> SharedWork:
        X = self.examples.sample.X
        measure = kernel.quickest_measure(X, 1e-5) if X.shape[1] >= WIDE else kernel.measure(X)
        measured = np.empty((self._fitted, X.shape[0]), np.float32)

        def fill(rows: slice) -> None:
            measured[rows] = measure.pairs(measure.embed(X[rows]), slice(None))

        return SharedWork(measured, fill, list(spans(len(measured), 256 if X.shape[1] >= WIDE else 32)))

    def _gram(self, setting: Setting, measured: Array) -> SharedWork:
        size, weights = self._fitted, self.problem.row_weights(self.examples.sample)
        # `fill` must not refer to this solver: in a cycle, its matrices would outlive it.
        gram, has_ridge = Gram(size), is_squared(self.problem)

        def fill(rows: slice) -> None:
            gram.write(rows.start, 0, setting.kernel.finish(measured[rows, :size].copy()))
            if has_ridge:
                gram.add_to_diagonal(ridge(setting.C, weights[rows]), rows.start)

        return SharedWork(gram, fill, list(spans(size, 2 * max(50_000 // size, 1))))


def _most_gram_rows(classes: int, features: int) -> int:
    return MOST_GRAM_ROWS_IF_CHEAP if classes == 2 and features <= CHEAP_FEATURES else MOST_GRAM_ROWS


def _check_size(data: Dataset, setting: Setting, problem: Problem) -> None:
    longest = data.X[np.argsort(squared_norms(data.X))[-4:]]
    check_kernel_size(setting, float(setting.kernel.diagonal(longest).max()), problem)


def _fit(examples: Examples, setting: Setting, problem: Problem) -> Fit:
    data, outputs = examples.sample, problem.outputs()
    _check_size(data, setting, problem)
    each = replace(problem, memory=problem.memory // min(examples.workers.width(), len(outputs)))
    solutions: list[Solution] = examples.workers.map(_solve_output, (FitRows(data.X, setting), data, each), outputs)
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
        problem.decision_function(bias, KernelTerm(setting.kernel, data.X[support], weights, groups)),
        converged=all(solution.converged for solution in solutions),
        objective=None if problem.nu else sum(solution.objective for solution in solutions),
        support_vectors=len(support),
        effort=float(np.mean([solution.effort for solution in solutions])),
    )


def _solve_output(shared: tuple[FitRows, Dataset, Problem], output: Output) -> Solution:
    whole, data, problem = shared
    rows, targets = output.select(data.y)
    problem, similarities = replace(problem, class_weights=output.weights), Similarities(whole, rows, problem.memory)
    if is_squared(problem):
        y = (targets > 0).astype(np.intp) if problem.task.has_classes else targets
        solution = solve_gram(similarities, y, whole.setting, problem, output.row_weights(data, rows, targets))
    else:
        solution = solve_exactly(similarities, targets, whole.setting, problem)
    return replace(solution, support=rows[solution.support])
