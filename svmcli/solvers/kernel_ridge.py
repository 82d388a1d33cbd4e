"""Least squares with a landmark at every row: `(K + ridge) alpha + bias = y`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from svmcli.core.dataset import Array, Matrix, spans
from svmcli.core.errors import SvmcliError
from svmcli.core.examples import Examples
from svmcli.core.threads import parallel_map, stop_if_cancelled
from svmcli.model.kernels import Kernel
from svmcli.model.predictor import Fit
from svmcli.model.terms import KernelTerm
from svmcli.solvers import positive_definite
from svmcli.solvers.base import Cost, Size
from svmcli.solvers.dual import check_gram_fits, ridge
from svmcli.solvers.problem import Problem, Setting

STRIP_ROWS = 128  # a strip is used twice, and stays in the cache meanwhile
PRECONDITIONER_ROWS = 256  # more landmarks save steps, but no time
TOLERANCE, ROUGH_TOLERANCE = 1e-3, 1e-2  # of the residuals, against the targets
MOST_STEPS = 500
ALLOWED_ERROR = 0.5  # in a float32 similarity, as a share of the ridge
BIAS_FEATURE = 100.0  # a constant so large that its weight is as good as free
# With fewer rows than this for each output, a factorisation is quicker than the steps.
DIRECT_ROWS_PER_OUTPUT = 40


def bytes_for(rows: int) -> int:
    return 2 * rows * (rows + STRIP_ROWS)


def cost(size: Size) -> Cost:
    """Two folds may be fitted at once."""
    fit = 1e-8 * size.m**2 * (1 + size.n / 500 + size.outputs / 30)
    return Cost(fit, 0.7 + 4 * fit, 1.2 * bytes_for(size.m), 1.6 * bytes_for(size.m) + 120 * size.m * size.outputs)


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

    def columns(self, chosen: Array) -> Array:
        """`chosen` is sorted."""
        columns = np.empty((self._runs[-1].stop, len(chosen)))
        for run, strip in zip(self._runs, self._strips, strict=True):
            first, last = np.searchsorted(chosen, [run.start, run.stop])
            columns[run, :last] = strip[:, chosen[:last]]
            columns[: run.start, first:last] = strip[chosen[first:last] - run.start, : run.start].T
        return columns


def fit(examples: Examples, setting: Setting, problem: Problem) -> Fit:
    data = examples.sample
    Y, diagonal = problem.targets(data.y), ridge(setting.C, problem.row_weights(data))
    level = np.average(Y, axis=0, weights=data.weights)  # taken off, to keep a regression's digits
    alpha, converged = solve(setting.kernel, data.X, Y - level, diagonal, problem, BIAS_FEATURE)
    term = KernelTerm(setting.kernel, data.X, alpha)
    function = problem.decision_function(level + BIAS_FEATURE**2 * alpha.sum(axis=0), term)
    return Fit(function, converged, support_vectors=len(data), solved_by="one linear system")


def solve(
    kernel: Kernel, X: Matrix, Y: Array, diagonal: Array, problem: Problem, constant: float = 0.0
) -> tuple[Array, bool]:
    """Alpha, and whether it converged. `constant` is a further feature of every row, with a linear weight."""
    T = np.full((len(Y), 1), constant)
    # Where many rows nearly coincide, float32's errors can add up to more than the ridge.
    for share_of_ridge in (ALLOWED_ERROR, 0):
        gram = _Gram(kernel, X, share_of_ridge * float(diagonal.min()), problem.memory * problem.sharers)
        with suppress(np.linalg.LinAlgError):
            return _solve(gram, T, Y, diagonal[:, None], problem)
    raise SvmcliError(
        f"Least squares cannot be solved with the {kernel.name} kernel at so large a C.",
        hint="Lower -C, or use --loss hinge.",
    )


def _solve(gram: _Gram, T: Array, Y: Array, diagonal: Array, problem: Problem) -> tuple[Array, bool]:
    if len(Y) <= max(DIRECT_ROWS_PER_OUTPUT * Y.shape[1], 3 * PRECONDITIONER_ROWS):
        A = gram.columns(np.arange(len(Y))) + T @ T.T
        A.flat[:: len(A) + 1] += diagonal[:, 0]
        return positive_definite.solve(A, Y), True
    tolerance = problem.tolerance or (ROUGH_TOLERANCE if problem.rough else TOLERANCE)
    return _conjugate_gradients(
        lambda V: gram.times(V) + T @ (T.T @ V) + diagonal * V, _preconditioner(gram, T, diagonal), Y, tolerance
    )


def _preconditioner(gram: _Gram, T: Array, diagonal: Array) -> Callable[[Array], Array]:
    """The inverse of the system in which a few landmarks stand for the kernel, by Woodbury's identity."""
    chosen = np.linspace(0, len(T) - 1, PRECONDITIONER_ROWS).astype(np.intp)
    columns = gram.columns(chosen)
    own_similarity = columns[chosen].diagonal().mean()
    jitter = (1e-4 * own_similarity + diagonal.min()) * np.eye(PRECONDITIONER_ROWS)
    U = columns @ positive_definite.inverse_factor(columns[chosen] + jitter).T
    unexplained = max(own_similarity - np.einsum("ij,ij->", U, U) / len(U), 0)
    root = 1 / np.sqrt(diagonal + unexplained)
    U = np.hstack([U, T])
    U *= root
    W = positive_definite.inverse_factor(U.T @ U + np.eye(U.shape[1]))

    def precondition(V: Array) -> Array:
        V = V * root
        return np.asarray((V - U @ (W.T @ (W @ (V.T @ U).T))) * root)

    return precondition


def _conjugate_gradients(
    times: Callable[[Array], Array], precondition: Callable[[Array], Array], Y: Array, tolerance: float
) -> tuple[Array, bool]:
    """Each column takes its own steps, and all share each pass over the matrix."""
    solution, residuals, direction, size = np.zeros(Y.shape), Y.copy(), np.zeros(Y.shape), np.ones(Y.shape[1])
    enough = tolerance * np.linalg.norm(Y - Y.mean(axis=0), axis=0) + 1e-12 * np.linalg.norm(Y)
    for _ in range(MOST_STEPS):
        if (np.linalg.norm(residuals, axis=0) <= enough).all():
            return solution, True
        stop_if_cancelled()
        preconditioned = precondition(residuals)
        size, before = (residuals * preconditioned).sum(axis=0) + 1e-300, size
        direction = preconditioned + size / before * direction
        change = times(direction)
        if ((bend := (direction * change).sum(axis=0)) < 0).any():
            raise np.linalg.LinAlgError
        step = size / (bend + 1e-300)
        solution += step * direction
        residuals -= step * change
    return solution, False
