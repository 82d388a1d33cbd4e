"""No kernel: LIBLINEAR for the smooth losses, and LIBSVM for the course's plain hinge."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, is_sparse
from svmcli.core.examples import Examples
from svmcli.core.options import TrainOptions
from svmcli.model.kernels import Kernel, Linear
from svmcli.model.predictor import Fit
from svmcli.model.tasks import Task
from svmcli.model.terms import KernelTerm, LinearTerm
from svmcli.solvers import streaming
from svmcli.solvers.base import Cost, Size, Solver
from svmcli.solvers.kernel_svm import KernelSVM
from svmcli.solvers.losses import loss, slope_and_curvature, total_loss
from svmcli.solvers.native import liblinear
from svmcli.solvers.native.nodes import Nodes, feature_nodes
from svmcli.solvers.problem import Output, Problem, Setting

# LIBLINEAR's own default, 0.01, stops visibly short of the optimum on features of unlike scale.
TOLERANCE, ROUGH_TOLERANCE = 1e-4, 1e-2
WIDE = 3  # features for each row, from which the rows are turned to fewer
SLOW_HINGE_ROWS = 20_000


class LinearSVM(Solver):
    """One copy of the rows in LIBLINEAR's layout serves every output, fold and C: a fold is a list of addresses."""

    route = "linear"
    default_kernel = Linear
    losses = ("squared-hinge", "hinge", "logistic")
    refuses = ("landmarks",)
    row_copies = 6
    round_sizes, most_rows_for_folds = (10_000, 50_000), 100_000

    def __init__(self, examples: Examples, problem: Problem) -> None:
        super().__init__(examples, problem)
        X, y = examples.sample.X, examples.sample.y
        # The bias is free, so centring changes no answer, and it keeps the digits of data far from the origin.
        is_centred = problem.task.is_supervised and not is_sparse(X)
        self._origin = np.asarray(X.mean(axis=0)) if is_centred else np.zeros(X.shape[1])
        self._level = 0.0 if problem.task.has_classes else float(y.mean())

    def fit(self, setting: Setting, rows: Array | None = None) -> Fit:
        problem, data = self.problem, self.examples.sample
        if self.library(problem.task, problem.loss) == "libsvm":
            examples = self.examples.take(rows)
            centred = examples.sample.with_features(self._centred(examples.sample.X))
            fit = KernelSVM(replace(examples, sample=centred), problem).fit(setting)
            term = fit.function.only(KernelTerm)
            assert term
            weights, bias = term.primal_weights(), fit.function.bias
        else:
            shared = (self, setting, np.arange(len(data)) if rows is None else rows)
            solutions = self.examples.workers.map(_solve_output, shared, problem.outputs())
            theta = np.column_stack([solution.theta for solution in solutions])
            weights, bias = theta[:-1], theta[-1] + self._level
            weights = weights if self._span is None else self._span @ weights
            solved_by = None if data.weights is None else "SciPy's Newton steps, since LIBLINEAR cannot weight rows"
            fit = Fit(
                problem.decision_function(bias, LinearTerm(weights)),
                all(s.converged for s in solutions),
                solved_by=solved_by,
            )
        bias = bias - self._origin @ weights
        if rows is None and self.examples.blocks:
            theta, total, converged = streaming.minimise(self.examples, problem, setting.C, np.vstack([weights, bias]))
            solved_by = "LIBLINEAR on a sample, then L-BFGS passes over all the rows"
            return Fit(
                problem.decision_function(theta[-1], LinearTerm(theta[:-1])), converged, total, solved_by=solved_by
            )
        objective = (
            None if problem.rough else _objective(self.examples.take(rows).sample, weights, bias, setting.C, problem)
        )
        return replace(fit, function=problem.decision_function(bias, LinearTerm(weights)), objective=objective)

    def solve(self, setting: Setting, rows: Array, output: Output) -> liblinear.Solution:
        problem, data, task, C = self.problem, self.examples.sample, self.problem.task, setting.C
        used, targets = output.select(data.y[rows])
        # The one-class solver's tolerance is absolute, and a regression's trials need the usual digits.
        rough = not task.is_supervised or (problem.rough and task.has_classes)
        tolerance = problem.tolerance or (ROUGH_TOLERANCE if rough else TOLERANCE)
        if data.weights is not None:
            costs = C * output.row_weights(data, rows[used], targets)
            X = self._centred(data.X[rows[used]]) if self._span is None else self._in_span[rows[used]]
            return _minimise(X, targets - self._level, costs, problem, tolerance)
        kind = problem.loss if task.learns_classes else "squared-epsilon" if task.is_supervised else "one-class"
        return liblinear.solve(
            self._nodes.take(rows[used]),
            targets - self._level,
            solver_type=liblinear.SOLVERS[kind, problem.penalty],
            C=C,
            class_weights=output.weights,
            nu=problem.nu or 0.0,
            epsilon=problem.epsilon,
            tolerance=tolerance,
            seed=problem.seed,
        )

    @cached_property
    def _nodes(self) -> Nodes:
        """Made where they are used, since addresses mean nothing to another process."""
        X = self._centred(self.examples.sample.X) if self._span is None else self._in_span
        return feature_nodes(X, bias=self.problem.task.is_supervised)

    @cached_property
    def _span(self) -> Array | None:
        """Under the L2 penalty theta lies among the rows, so m directions serve for far more features."""
        X = self.examples.sample.X
        if is_sparse(X) or self.problem.penalty != "l2" or X.shape[1] < WIDE * X.shape[0]:
            return None
        return np.asarray(np.linalg.qr(self._centred(X).T)[0])

    @cached_property
    def _in_span(self) -> Array:
        return np.asarray(self._centred(self.examples.sample.X) @ self._span)

    def _centred(self, X: Matrix) -> Matrix:
        return X - self._origin if self._origin.any() else X

    @classmethod
    def library(cls, task: Task, loss: str) -> str:
        """No LIBLINEAR solver has the plain hinge with a free bias."""
        return "libsvm" if loss == "hinge" and task.is_supervised else "liblinear"

    @classmethod
    def can_stream(cls, task: Task, loss: str, options: TrainOptions) -> bool:
        """The passes need a smooth objective."""
        return task.is_supervised and loss != "hinge" and not options.given("penalty")

    @classmethod
    def takes(cls, kernel: type[Kernel]) -> bool:
        return kernel.is_linear

    @classmethod
    def cost(cls, size: Size, options: TrainOptions, loss: str, multiclass: str) -> Cost:
        if loss == "hinge":
            return KernelSVM.cost(size, options, loss, multiclass)
        fit = 1.5e-7 * size.m * min(size.n, WIDE * size.m) * size.outputs
        return Cost(fit, 10 * fit * min(cls.most_rows_for_folds / size.m, 1), 0)

    @classmethod
    def unit_of_C(cls, kernel: Kernel, sample: Matrix) -> float:
        return super().unit_of_C(kernel, sample if is_sparse(sample) else sample - sample.mean(axis=0))

    @classmethod
    def slowness(cls, m: int, loss: str) -> str | None:
        if loss != "hinge" or m <= SLOW_HINGE_ROWS:
            return None
        return (
            f"The plain hinge loss is solved by LIBSVM, which is slow on {m:,} rows. "
            "--loss squared-hinge is far quicker, and about as accurate."
        )


def _solve_output(shared: tuple[LinearSVM, Setting, Array], output: Output) -> liblinear.Solution:
    solver, setting, rows = shared
    return solver.solve(setting, rows, output)


def _minimise(X: Matrix, targets: Array, costs: Array, problem: Problem, tolerance: float) -> liblinear.Solution:
    """LIBLINEAR's objective and stopping rule, with a cost for each row."""
    from scipy.optimize import minimize

    bends: dict[bytes, Array] = {}

    def scores(theta: Array) -> Array:
        return np.asarray(X @ theta[:-1] + theta[-1])

    def pulled_back(by_row: Array, theta: Array) -> Array:
        return np.append(X.T @ by_row + theta[:-1], by_row.sum())

    def value_and_gradient(theta: Array) -> tuple[float, Array]:
        at = scores(theta)
        value = costs @ loss(problem, at, targets) + theta[:-1] @ theta[:-1] / 2
        return float(value), pulled_back(costs * slope_and_curvature(problem, at, targets)[0], theta)

    def hessian_times(theta: Array, step: Array) -> Array:
        if (key := theta.tobytes()) not in bends:
            bends.clear()
            bends[key] = costs * slope_and_curvature(problem, scores(theta), targets)[1]
        return pulled_back(bends[key] * scores(step), step)

    start = np.zeros(X.shape[1] + 1)
    least = 0.1 * tolerance * float(np.linalg.norm(value_and_gradient(start)[1])) + 1e-300
    limits = {"gtol": least, "maxiter": 1000, "max_trust_radius": 1e100}
    result = minimize(value_and_gradient, start, jac=True, hessp=hessian_times, method="trust-ncg", options=limits)
    return liblinear.Solution(result.x, converged=bool(np.linalg.norm(result.jac) <= 10 * least))


def _objective(data: Dataset, weights: Array, bias: Array, C: float, problem: Problem) -> float | None:
    if problem.nu:
        return None
    penalty = float(np.abs(weights).sum() if problem.penalty == "l1" else np.square(weights).sum() / 2)
    return penalty + C * total_loss(problem, data, lambda column: data.X @ weights[:, column] + bias[column])
