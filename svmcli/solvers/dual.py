"""Handing LIBSVM a set of rows: as a Gram matrix made by BLAS where that fits, and otherwise as they are."""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array, dense, nonzeros, squared_norms
from svmcli.core.errors import SvmcliError
from svmcli.core.machine import size_in_words
from svmcli.model.kernels import Kernel
from svmcli.model.pairwise import stays_sparse
from svmcli.solvers.gram import WIDE, Similarities
from svmcli.solvers.native import libsvm
from svmcli.solvers.native.libsvm import Solution
from svmcli.solvers.native.nodes import Gram, Nodes, feature_nodes
from svmcli.solvers.problem import Problem, Setting

TOLERANCE, ROUGH_TOLERANCE, ROUGH_REGRESSION_TOLERANCE = 1e-3, 0.1, 0.02
# Values in a row, zeros aside. Up to here, LIBSVM's own kernel is as quick as a Gram matrix, and takes less memory.
NARROW = 24
# |x|^2 / sigma^2. Below this, float64's rounding is less than that of the float32 in which LIBSVM keeps similarities.
FAR = 2e7
# The squared hinge leaves alpha with no upper bound.
UNBOUNDED = 1e30
SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")  # in the order of LIBSVM's -s


def suits_stock_kernel(rows: Similarities, problem: Problem) -> bool:
    """Whether LIBSVM had best get the rows as they are. Where class pairs share the threads, BLAS wins."""
    if not problem.task.is_supervised:  # the fit touches few rows' similarities
        return rows.features < WIDE and len(rows) > 2000
    return len(problem.tie_order) == 2 and not problem.rough and nonzeros(rows.X) <= NARROW * len(rows)


def solve_rows(rows: Similarities, y: Array, setting: Setting, problem: Problem) -> Solution:
    kernel, size = setting.kernel, len(y)
    spare = problem.memory - Gram.bytes_for(size)
    if kernel.stock_type is not None and (spare < problem.memory // 8 or suits_stock_kernel(rows, problem)):
        X = rows.X
        # LIBSVM gets distances from squared lengths, which lose their digits far from the origin.
        if kernel.is_euclidean and not stays_sparse(X) and squared_norms(X).max() > FAR * (kernel.sigma or np.inf) ** 2:
            X = dense(X)
            X = X - np.median(X, axis=0)
        return solve_nodes(feature_nodes(X), y, kernel, setting.C, problem, problem.memory)
    return solve_gram(rows, y, setting, problem)


def is_squared(problem: Problem) -> bool:
    return problem.loss == "squared-hinge"


def ridge(C: float, row_weights: Array) -> Array:
    """With this added to the Gram matrix's diagonal, the hard-margin problem is that of the squared hinge."""
    return np.asarray(1 / (2 * C * row_weights))


def solve_gram(
    rows: Similarities, y: Array, setting: Setting, problem: Problem, row_weights: Array | None = None
) -> Solution:
    """`row_weights` are for the squared hinge."""
    size, needed = len(y), Gram.bytes_for(len(y))
    check_gram_fits(setting.kernel, size, needed, problem.memory)
    gram = rows.gram(np.arange(size))
    if row_weights is not None:
        gram.add_to_diagonal(ridge(setting.C, row_weights))
    return solve_nodes(gram.nodes, y, None, setting.C, problem, problem.memory - needed)


def solve_nodes(
    nodes: Nodes, y: Array, kernel: Kernel | None, C: float, problem: Problem, cache_bytes: int
) -> Solution:
    svm_type = SVM_TYPES.index(problem.task.libsvm_types[bool(problem.nu)])
    return libsvm.solve(
        nodes,
        y,
        kernel,
        svm_type=svm_type,
        C=UNBOUNDED if is_squared(problem) else C,
        class_weights=problem.class_weights if svm_type == libsvm.C_SVC and not is_squared(problem) else (),
        nu=problem.nu or 0.0,
        epsilon=problem.epsilon,
        tolerance=tolerance_of(problem),
        cache_bytes=cache_bytes,
        # Shrinking pays only in a long solve, and a rough one at a moderate C is short.
        shrinking=not problem.rough or C > 30,
    )


def tolerance_of(problem: Problem) -> float:
    if problem.tolerance:
        return problem.tolerance
    if problem.rough and not problem.task.has_classes:
        return ROUGH_REGRESSION_TOLERANCE * problem.target_spread
    # Under nu the margin is not 1, and may be far less.
    return ROUGH_TOLERANCE if problem.rough and not problem.nu else TOLERANCE * problem.tolerance_unit


def check_gram_fits(kernel: Kernel, rows: int, needed: int, memory: int) -> None:
    if needed > memory:
        raise SvmcliError(
            f"The {kernel.name} kernel's matrix for {rows:,} rows needs {size_in_words(needed)}, "
            f"and the budget is {size_in_words(memory)}.",
            hint="Raise --memory, or use --route landmarks.",
        )


def check_kernel_size(setting: Setting, largest: float, problem: Problem) -> None:
    """LIBSVM keeps similarities in float32. When their rounding dwarfs the margin, it runs on without end."""
    # A search is stricter, since it would pay for the slow fit many times. A regression's C grows with its target.
    if not (largest < 1e30 and largest * setting.C < (1e8 if problem.rough else 1e10) * max(problem.target_spread, 1)):
        raise SvmcliError(
            f"The {setting.kernel.name} kernel reaches {largest:.3g} on this data, "
            f"too much for LIBSVM to solve with C = {setting.C:g}.",
            hint="Scale the features (--scale standard), or lower -C, --gamma or --degree.",
        )
