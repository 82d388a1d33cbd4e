"""Least squares with a landmark at every row: `(K + ridge) alpha + bias = y`.

LIBSVM solves it, as a regression with an epsilon of 0. Trials, and fits that it would be slow on, solve the system.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from svmcli.core.dataset import Array, Matrix, spans
from svmcli.core.errors import SvmcliError
from svmcli.core.threads import parallel_map, stop_if_cancelled
from svmcli.model.kernels import Kernel
from svmcli.model.tasks import REGRESS
from svmcli.solvers import positive_definite
from svmcli.solvers.base import Cost, Size
from svmcli.solvers.dual import check_gram_fits, ridge, solve_nodes
from svmcli.solvers.least_squares import LeastSquares
from svmcli.solvers.native.nodes import Gram
from svmcli.solvers.problem import Examples, Fit, Problem, Setting

STRIP_ROWS = 128  # a strip is used twice, and stays in the cache meanwhile
GUIDE_ROWS = 256  # the preconditioner's landmarks: more save steps, but no time
TOLERANCE, ROUGH_TOLERANCE = 1e-3, 1e-2  # of the residuals, against the targets
MOST_STEPS = 500
ALLOWED_ERROR = 0.5  # in a float32 similarity, as a share of the ridge
BIAS_FEATURE = 100.0  # a constant so large that its weight is as good as free
# With fewer rows than this for each output, a factorisation is quicker than the steps.
DIRECT_ROWS_PER_OUTPUT = 40
# LIBSVM takes half a second for this many similarities times outputs, several times what the system takes. Its steps
# grow in proportion once the ridge is under this share of a row's similarity to itself.
MOST_LIBSVM_WORK, EASY_RIDGE = 1e7, 0.01


def bytes_for(rows: int) -> int:
    return 2 * rows * (rows + STRIP_ROWS)


def cost(size: Size) -> Cost:
    """The folds take about twice the final fit's time, and two of them may be fitted at once."""
    fit = 1e-8 * size.m**2 * (1 + size.n / 500 + size.outputs / 30)
    return Cost(fit, 0.7 + 1.5 * fit, 1.2 * bytes_for(size.m), 1.6 * bytes_for(size.m) + 120 * size.m * size.outputs)


class _Gram:
    """The lower half of the kernel matrix, as strips of rows."""

    def __init__(self, kernel: Kernel, X: Matrix, allowed_error: float, memory: int) -> None:
        measure = kernel.quickest_measure(X, allowed_error)
        self._runs, embedded = list(spans(X.shape[0], STRIP_ROWS)), measure.embedded_centres()
        check_gram_fits(kernel, X.shape[0], bytes_for(X.shape[0]), memory)
        # One allocation, which the system can give in large pages.
        ends = np.cumsum([(run.stop - run.start) * run.stop for run in self._runs])
        pieces = np.split(np.empty(ends[-1], np.float32), ends[:-1])
        self._strips = [piece.reshape(-1, run.stop) for piece, run in zip(pieces, self._runs, strict=True)]

        def fill(number: int) -> None:
            run, strip = self._runs[number], self._strips[number]
            strip[:] = kernel.finish(measure.pairs(embedded[run], slice(0, run.stop)))
            if kernel.is_euclidean:  # rounding is worst at a distance of 0
                np.fill_diagonal(strip[:, run], 1)

        parallel_map(fill, range(len(self._runs)))

    def times(self, V: Array) -> Array:
        V, product = V.astype(np.float32), np.zeros(V.shape)
        for run, strip in zip(self._runs, self._strips, strict=True):
            product[run] += strip @ V[: run.stop]
            product[: run.start] += (V[run].T @ strip[:, : run.start]).T
        return product

    def for_libsvm(self, T: Array, diagonal: Array) -> Gram:
        """With the trend's products and the ridge added."""
        gram = Gram(len(T))
        for run, strip in zip(self._runs, self._strips, strict=True):
            tile = strip + T[run] @ T[: run.stop].T if T.size else strip
            gram.write(0, run.start, tile.T)
            gram.write(run.start, 0, tile)
        gram.add_to_diagonal(diagonal)
        return gram

    def columns(self, chosen: Array) -> Array:
        """`chosen` is sorted."""
        columns = np.empty((self._runs[-1].stop, len(chosen)))
        for run, strip in zip(self._runs, self._strips, strict=True):
            first, last = np.searchsorted(chosen, [run.start, run.stop])
            columns[run, :last] = strip[:, chosen[:last]]
            columns[: run.start, first:last] = strip[chosen[first:last] - run.start, : run.start].T
        return columns


def fit(examples: Examples, setting: Setting, problem: Problem) -> Fit:
    # Where many rows nearly coincide, float32's errors can add up to more than the ridge.
    for share_of_ridge in (ALLOWED_ERROR, 0):
        with suppress(np.linalg.LinAlgError):
            return _fit(examples, setting, problem, share_of_ridge)
    raise SvmcliError(
        f"Least squares cannot be solved with the {setting.kernel.name} kernel at C = {setting.C:g}.",
        hint="Lower -C, or use --loss hinge.",
    )


def _fit(examples: Examples, setting: Setting, problem: Problem, share_of_ridge: float) -> Fit:
    data, system = examples.sample, LeastSquares.of(examples, problem, setting.kernel)
    X, T, Y = system.kernel_features(data.X), system.trend_features(data.X), system.targets(data)
    diagonal = ridge(setting.C, system.weights(data))[:, None]
    by_libsvm = _suits_libsvm(setting, problem, T, Y, diagonal)
    # LIBSVM would run on without end where rounding left the matrix indefinite, so it gets none from float32 sums.
    allowed_error = 0 if by_libsvm else share_of_ridge * float(diagonal.min())
    gram = _Gram(setting.kernel, X, allowed_error, problem.memory * problem.sharers)
    if by_libsvm:
        alpha, bias, converged = _by_libsvm(gram.for_libsvm(T, diagonal[:, 0]), Y, data.weights, problem)
        return Fit(system.function(X, alpha, T.T @ alpha, bias), converged, support_vectors=len(data), library="libsvm")
    T = np.column_stack([T, np.full(len(T), BIAS_FEATURE)])
    if len(data) <= max(DIRECT_ROWS_PER_OUTPUT * Y.shape[1], 2 * GUIDE_ROWS):
        A = gram.columns(np.arange(len(data))) + T @ T.T
        A.flat[:: len(A) + 1] += diagonal[:, 0]
        alpha, converged, solved_by = positive_definite.solve(A, Y), True, "a Cholesky factorisation"
    else:
        tolerance = problem.tolerance or (ROUGH_TOLERANCE if problem.rough else TOLERANCE)
        guide, solved_by = _preconditioner(gram, T, diagonal), "conjugate gradients"
        alpha, converged = _conjugate_gradients(
            lambda V: gram.times(V) + T @ (T.T @ V) + diagonal * V, guide, Y, tolerance
        )
    linear = T.T @ alpha
    function = system.function(X, alpha, linear[:-1], BIAS_FEATURE * linear[-1])
    return Fit(function, converged, support_vectors=len(data), solved_by=f"{solved_by}, as LIBSVM would be slow")


def _suits_libsvm(setting: Setting, problem: Problem, T: Array, Y: Array, diagonal: Array) -> bool:
    hardness = max(EASY_RIDGE * (1 + np.square(T).sum(axis=1).mean()) / diagonal.min(), 1)
    is_quick = setting.kernel.is_euclidean and len(Y) * Y.size * hardness <= MOST_LIBSVM_WORK
    return bool(is_quick and not problem.rough and 2 * Gram.bytes_for(len(Y)) < problem.memory)


def _by_libsvm(gram: Gram, Y: Array, row_weights: Array | None, problem: Problem) -> tuple[Array, Array, bool]:
    """The weights, the biases, and whether all converged."""
    size = Y.std() if row_weights is None else np.sqrt(np.average(Y**2, axis=0, weights=row_weights).mean())
    unit = float(size) or 1.0
    squared = replace(
        problem, task=REGRESS, loss="squared-hinge", epsilon=0.0, tolerance=problem.tolerance or TOLERANCE
    )
    solutions = parallel_map(lambda y: solve_nodes(gram.nodes, y / unit, None, 1.0, squared, problem.memory // 4), Y.T)
    alpha = np.zeros(Y.shape)
    for column, solution in zip(alpha.T, solutions, strict=True):
        column[solution.support] = unit * solution.weights[:, 0]
    return alpha, unit * np.concatenate([each.bias for each in solutions]), all(each.converged for each in solutions)


def _preconditioner(gram: _Gram, T: Array, diagonal: Array) -> Callable[[Array], Array]:
    """The inverse of the system in which a few landmarks stand for the kernel, by Woodbury's identity."""
    chosen = np.linspace(0, len(T) - 1, GUIDE_ROWS).astype(np.intp)
    columns = gram.columns(chosen)
    own_similarity = columns[chosen].diagonal().mean()
    jitter = (1e-4 * own_similarity + diagonal.min()) * np.eye(GUIDE_ROWS)
    U = columns @ positive_definite.inverse_factor(columns[chosen] + jitter).T
    unexplained = max(own_similarity - np.einsum("ij,ij->", U, U) / len(U), 0)
    root = 1 / np.sqrt(diagonal + unexplained)
    U = np.hstack([U, T])
    U *= root
    W = positive_definite.inverse_factor(U.T @ U + np.eye(U.shape[1]))

    def guide(V: Array) -> Array:
        V = V * root
        return np.asarray((V - U @ (W.T @ (W @ (V.T @ U).T))) * root)

    return guide


def _conjugate_gradients(
    times: Callable[[Array], Array], guide: Callable[[Array], Array], Y: Array, tolerance: float
) -> tuple[Array, bool]:
    """Each column takes its own steps, and all share each pass over the matrix."""
    solution, residuals, direction, size = np.zeros(Y.shape), Y.copy(), np.zeros(Y.shape), np.ones(Y.shape[1])
    enough = tolerance * np.linalg.norm(Y - Y.mean(axis=0), axis=0) + 1e-12 * np.linalg.norm(Y)
    for _ in range(MOST_STEPS):
        if (np.linalg.norm(residuals, axis=0) <= enough).all():
            return solution, True
        stop_if_cancelled()
        guided = guide(residuals)
        size, before = (residuals * guided).sum(axis=0) + 1e-300, size
        direction = guided + size / before * direction
        change = times(direction)
        if ((bend := (direction * change).sum(axis=0)) < 0).any():
            raise np.linalg.LinAlgError
        step = size / (bend + 1e-300)
        solution += step * direction
        residuals -= step * change
    return solution, False
