"""Fitting one setting on one split of a round, and scoring the rows that were held out."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from svmcli.core.dataset import Array, Dataset, spans
from svmcli.core.errors import SvmcliError
from svmcli.features.scaler import Scaler
from svmcli.solvers import ROUTES
from svmcli.solvers.base import Examples, Fit, Problem, Setting
from svmcli.solvers.dual import check_kernel_size, solve_nodes
from svmcli.solvers.gram import WIDE
from svmcli.solvers.linear import LinearSolver, needs_libsvm
from svmcli.solvers.native.nodes import Gram
from svmcli.training.rounds import Round

Value = TypeVar("Value")
# Past this, most of a Gram matrix is never read, and working sets are quicker.
MOST_GRAM_ROWS = 12_000
# They win sooner where there are two classes and a similarity costs little.
MOST_GRAM_ROWS_IF_CHEAP, CHEAP_FEATURES = 5000, 256


@dataclass(frozen=True)
class Outcome:
    predicted: Array
    class_scores: Array
    converged: bool
    seconds: float
    effort: float = 0.0


@dataclass(frozen=True)
class Task:
    setting: Setting
    part: int
    deadline: float | None = None


class Trials:
    """A round's rows, unscaled, with all that a worker needs to run trials on them."""

    def __init__(
        self, pool: Dataset, round_: Round, scalers: dict[str, Scaler], route: str, problem: Problem, width: int
    ) -> None:
        self.pool, self.round, self.scalers, self.route = pool, round_, scalers, route
        self.problem, self.width = replace(problem, rough=True), width
        self._scaled = _Recent(2)

    def run(self, task: Task) -> Outcome | SvmcliError | None:
        """The outcome, or why the setting cannot be fitted, or nothing once the deadline has passed."""
        started = time.time()
        if task.deadline and started > task.deadline:
            return None
        try:
            fit, scores = self._fit_and_score(task.setting, task.part)
        except SvmcliError as error:
            return error
        class_scores = fit.function.class_scores(scores).astype(np.float32)
        return Outcome(fit.function.decide(scores), class_scores, fit.converged, time.time() - started, fit.effort)

    def forget(self) -> None:
        """Let go of the matrices that were kept for later trials."""
        for value in vars(self).values():
            if isinstance(value, _Recent):
                value.clear()

    def scaled(self, scaling: str) -> Dataset:
        return self._scaled.get(scaling, lambda: Dataset(self.scalers[scaling].apply(self.pool.X), self.pool.y))

    def _fit_and_score(self, setting: Setting, part: int) -> tuple[Fit, Array]:
        data = self.scaled(setting.scaling)
        training = data.take(self.round.training_rows(part))
        problem = replace(self.problem, memory=self.problem.memory // self.width)
        fit = ROUTES[self.route](Examples(training, len(training)), setting, problem)
        return fit, fit.function.scores_within(data.X[self.round.held_out[part]], 1e-3)


class LinearTrials(Trials):
    """LIBLINEAR trials that share one copy of the rows in its layout: a fold is only a list of their addresses."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._solvers = _Recent(2)

    def _fit_and_score(self, setting: Setting, part: int) -> tuple[Fit, Array]:
        data = self.scaled(setting.scaling)
        solver = self._solvers.get(setting.scaling, lambda: LinearSolver(data, self.problem))
        fit = solver.fit(setting.C, self.round.training_rows(part))
        return fit, fit.function.scores(data.X[self.round.held_out[part]])


class GramTrials(Trials):
    """LIBSVM trials that share one measure across kernels, and one Gram matrix across folds and values of C."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._measures = _Recent(1)
        self._grams = _Recent(int(np.clip(2**27 // Gram.bytes_for(self.round.fitted), 1, 8)))

    @staticmethod
    def bytes_for(round_: Round) -> int:
        """The measure, and two Gram matrices: one may still be in use while the next is filled."""
        return 4 * round_.fitted * len(round_.rows) + 2 * Gram.bytes_for(round_.fitted)

    def _fit_and_score(self, setting: Setting, part: int) -> tuple[Fit, Array]:
        kernel, problem = setting.kernel, self.problem
        data = self.scaled(setting.scaling)
        if kernel.name in ("linear", "polynomial"):
            check_kernel_size(setting, float(kernel.diagonal(data.X).max()), problem)
        key = (setting.scaling, kernel.measure_key())
        measured = self._measures.get(key, lambda: self._measure(setting)).finished()
        gram = self._grams.get((setting.scaling, kernel), lambda: self._gram(setting, measured)).finished()
        rows = self.round.training_rows(part)
        cache = (problem.memory - self.bytes_for(self.round)) // self.width
        solution = solve_nodes(gram.nodes.take(rows), data.y[rows], None, setting.C, problem, cache)
        support, held = rows[solution.support], self.round.held_out[part]
        groups = None
        if problem.decision == "one-vs-one":
            groups = np.bincount(data.y[support], minlength=len(problem.tie_order))
        function = problem.decision_function(solution.weights, solution.bias, groups=groups)
        weights = solution.weights.astype(np.float32)
        products = np.zeros((len(function.group_runs), weights.shape[1], held.stop - held.start), np.float32)
        for product, group in zip(products, function.group_runs, strict=True):
            for start in range(group.start, group.stop, 64):
                tile = slice(start, min(start + 64, group.stop))
                product += weights[tile].T @ kernel.finish(measured[support[tile], held])
        return Fit(function, solution.converged, effort=solution.effort), function.combine(products)

    def _measure(self, setting: Setting) -> _SharedWork:
        X, kernel = self.scaled(setting.scaling).X, setting.kernel
        measure = kernel.quickest_measure(X, 1e-5) if X.shape[1] >= WIDE else kernel.measure(X)
        measured = np.empty((self.round.fitted, X.shape[0]), np.float32)

        def fill(rows: slice) -> None:
            measured[rows] = measure.pairs(measure.embed(X[rows]), slice(None))

        return _SharedWork(measured, fill, list(spans(len(measured), 256 if X.shape[1] >= WIDE else 32)))

    def _gram(self, setting: Setting, measured: Array) -> _SharedWork:
        size = len(measured)
        gram = Gram(size)

        def fill(rows: slice) -> None:
            gram.write(rows.start, 0, setting.kernel.finish(measured[rows, :size].copy()))

        return _SharedWork(gram, fill, list(spans(size, 2 * max(50_000 // size, 1))))


def most_gram_rows(classes: int, features: int) -> int:
    return MOST_GRAM_ROWS_IF_CHEAP if classes == 2 and features <= CHEAP_FEATURES else MOST_GRAM_ROWS


def trials_for(
    pool: Dataset, round_: Round, scalers: dict[str, Scaler], route: str, problem: Problem, width: int
) -> Trials:
    if route == "linear" and not needs_libsvm(problem):
        return LinearTrials(pool, round_, scalers, route, problem, width)
    most_rows = most_gram_rows(0 if problem.nu else len(problem.class_weights), pool.X.shape[1])
    shares = route == "exact" and problem.decision != "one-vs-all" and round_.fitted <= most_rows
    kind = GramTrials if shares and GramTrials.bytes_for(round_) < 0.8 * problem.memory else Trials
    return kind(pool, round_, scalers, route, problem, width)


class _Recent:
    """The last few values, each made once however many threads ask. A copy sent to a worker starts empty."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._values: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Recent, (self._size,)

    def clear(self) -> None:
        self._values.clear()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            if key not in self._values:
                if len(self._values) == self._size:
                    del self._values[next(iter(self._values))]
                self._values[key] = make()
            value: Value = self._values[key]
            return value


class _SharedWork:
    """A matrix that the threads waiting for it fill together."""

    def __init__(self, result: Any, fill: Callable[[slice], None], runs: list[slice]) -> None:
        self._result, self._fill, self._runs = result, fill, runs
        self._locks = [threading.Lock() for _ in runs]
        self._done = [False] * len(runs)

    def finished(self) -> Any:
        # First take whatever is free; then wait for the runs that others took.
        for wait in (False, True):
            for number, lock in enumerate(self._locks):
                if not self._done[number] and lock.acquire(wait):
                    try:
                        if not self._done[number]:
                            self._fill(self._runs[number])
                            self._done[number] = True
                    finally:
                        lock.release()
        return self._result
