"""Feeding LIBSVM one two-class or regression problem as quickly as it can take it.

Only support vectors shape the answer. So solve a subset on a BLAS Gram matrix, find the rows that its
model leaves inside the margin, add them, and repeat until there are none. The answer is the exact one.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmcli.data import Array, Matrix, spans, squared_norms
from svmcli.errors import SvmcliError
from svmcli.kernels import Kernel, quickest_measure
from svmcli.machine import size_in_words
from svmcli.routes.problem import Problem, Setting
from svmcli.scorer import TILE_CENTRES, TILE_ROWS, Scorer
from svmcli.solvers import libsvm
from svmcli.solvers.libsvm import Solution
from svmcli.solvers.nodes import Gram, Nodes, feature_nodes
from svmcli.threads import parallel_map

TOLERANCE, ROUGH_TOLERANCE = 1e-3, 0.1
FIRST_SET = 600
GROWTH = 4
# Rows this far outside the margin come along, since LIBSVM has no warm start and a further round costs a whole fit.
SLACK = 0.25
# With fewer features than this, a measure is no quicker in float32, and mirroring it costs more than computing it.
WIDE = 48


def solve_exactly(X: Matrix, targets: Array, setting: Setting, problem: Problem) -> Solution:
    check_kernel_size(setting, float(setting.kernel.diagonal(_largest_rows(X)).max()))
    m = len(targets)
    classifying = problem.task == "classify"
    y = (targets > 0).astype(np.intp) if classifying else targets
    # nu is a share of all the rows, so a subset would pose another problem.
    if not classifying or problem.nu or m <= 2 * FIRST_SET:
        return _solve_rows(X, y, setting, problem)
    order = np.random.default_rng(problem.seed).permutation(m)
    chosen = np.zeros(m, bool)
    chosen[order[:FIRST_SET]] = True
    for side in (0, 1):
        chosen[order[y[order] == side][: FIRST_SET // 10]] = True
    growing = True
    while True:
        rows = np.flatnonzero(chosen)
        if len(rows) > 0.6 * m:
            return _solve_rows(X, y, setting, problem)
        solution = _solve_rows(X[rows], y[rows], setting, problem)
        solution = replace(solution, support=rows[solution.support])
        scorer = Scorer("value", solution.weights, solution.bias, y[:0], setting.kernel, X[solution.support])
        tolerance = tolerance_of(problem)
        margins = targets * scorer.scores_within(X, tolerance)[:, 0]
        if not solution.converged or margins[~chosen].min() >= 1 - tolerance:
            return solution
        near = margins < 1 + SLACK
        newcomers = order[(near & ~chosen)[order]]
        if growing:
            # Rows are let go only in the first rounds; after that the set only grows, so the loop ends.
            chosen &= near
            chosen[solution.support] = True
        room = max(GROWTH * int(chosen.sum()), FIRST_SET)
        chosen[newcomers if len(newcomers) < 2 * room else newcomers[:room]] = True
        growing = growing and chosen.sum() > len(rows)


def _solve_rows(X: Matrix, y: Array, setting: Setting, problem: Problem) -> Solution:
    kernel, size = setting.kernel, len(y)
    spare = problem.memory - Gram.bytes_for(size)
    # A one-class fit touches few rows' similarities, so LIBSVM's own kernel wins on narrow data.
    lazy = problem.task == "outliers" and X.shape[1] < WIDE and size > 2000
    if kernel.stock_type is not None and (spare < problem.memory // 8 or lazy):
        return solve_nodes(feature_nodes(X), y, kernel, setting.C, problem, problem.memory)
    if spare < 0:
        raise SvmcliError(
            f"The {kernel.name} kernel's matrix for {size:,} rows needs {size_in_words(Gram.bytes_for(size))}, "
            f"and the budget is {size_in_words(problem.memory)}.",
            hint="Raise --memory, or use --route landmarks.",
        )
    return solve_nodes(_gram(X, setting).nodes, y, None, setting.C, problem, spare)


def _gram(X: Matrix, setting: Setting) -> Gram:
    kernel, size = setting.kernel, X.shape[0]
    wide = X.shape[1] >= WIDE
    # A similarity's error reaches a score multiplied by C.
    measure = quickest_measure(kernel, X, 1e-3 / max(setting.C, 100)) if wide else kernel.measure(X)
    gram = Gram(size)
    stretch = 8 if measure.sparse else 1

    def fill(rows: slice) -> None:
        embedded = measure.embed(X[rows])
        for start in range(rows.start if wide else 0, size, TILE_CENTRES * stretch):
            tile = kernel.finish(measure.pairs(embedded, slice(start, start + TILE_CENTRES * stretch)))
            gram.write(rows.start, start, tile)
            if wide:
                gram.write(start, rows.start, tile.T)

    parallel_map(fill, spans(size, TILE_ROWS))
    return gram


def solve_nodes(
    nodes: Nodes, y: Array, kernel: Kernel | None, C: float, problem: Problem, cache_bytes: int
) -> Solution:
    svm_type = {
        "classify": libsvm.NU_SVC if problem.nu else libsvm.C_SVC,
        "regress": libsvm.NU_SVR if problem.nu else libsvm.EPSILON_SVR,
        "outliers": libsvm.ONE_CLASS,
    }[problem.task]
    return libsvm.solve(
        nodes,
        y,
        kernel,
        svm_type=svm_type,
        C=C,
        class_weights=problem.class_weights if svm_type == libsvm.C_SVC else (),
        nu=problem.nu or 0.0,
        epsilon=problem.epsilon,
        tolerance=tolerance_of(problem),
        cache_bytes=cache_bytes,
        # Shrinking pays only in a long solve, and a rough one at a moderate C is short.
        shrinking=not problem.rough or C > 30,
    )


def tolerance_of(problem: Problem) -> float:
    rough = problem.rough and not problem.nu  # under nu the margin is not 1, and may be far less
    return problem.tolerance or (ROUGH_TOLERANCE if rough else TOLERANCE) * problem.target_spread


def check_kernel_size(setting: Setting, largest: float) -> None:
    """LIBSVM keeps similarities in float32. When their rounding dwarfs the margin, it runs on without end."""
    if not (largest < 1e30 and largest * setting.C < 1e10):
        raise SvmcliError(
            f"The {setting.kernel.name} kernel reaches {largest:.3g} on this data, "
            f"too much for LIBSVM to solve with C = {setting.C:g}.",
            hint="Scale the features (--scale standard), or lower -C, --gamma or --degree.",
        )


def _largest_rows(X: Matrix) -> Matrix:
    return X[np.argsort(squared_norms(X))[-4:]]
