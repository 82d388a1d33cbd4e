"""Handing LIBSVM a set of rows: as a Gram matrix made by BLAS where that fits, and otherwise as they are."""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array, dense, nonzeros, squared_norms
from svmcli.core.errors import SvmcliError
from svmcli.core.machine import size_in_words
from svmcli.model.kernels import Gaussian, Kernel
from svmcli.model.pairwise import stays_sparse
from svmcli.solvers.base import Problem, Setting
from svmcli.solvers.gram import WIDE, Similarities
from svmcli.solvers.native import libsvm
from svmcli.solvers.native.libsvm import Solution
from svmcli.solvers.native.nodes import Gram, Nodes, feature_nodes

TOLERANCE, ROUGH_TOLERANCE, ROUGH_REGRESSION_TOLERANCE = 1e-3, 0.1, 0.02
# Values in a row, zeros aside. Up to here, LIBSVM's own kernel is as quick as a Gram matrix, and takes less memory.
NARROW = 24
# gamma * |x|^2. Below this, float64's rounding is less than that of the float32 in which LIBSVM keeps similarities.
FAR = 1e7


def suits_stock_kernel(rows: Similarities, problem: Problem) -> bool:
    """Whether LIBSVM had best get the rows as they are. Where class pairs share the threads, BLAS wins."""
    if problem.task == "outliers":  # the fit touches few rows' similarities
        return rows.features < WIDE and len(rows) > 2000
    return len(problem.tie_order) == 2 and not problem.rough and nonzeros(rows.X) <= NARROW * len(rows)


def solve_rows(rows: Similarities, y: Array, setting: Setting, problem: Problem) -> Solution:
    kernel, size = setting.kernel, len(y)
    spare = problem.memory - Gram.bytes_for(size)
    if kernel.stock_type is not None and (spare < problem.memory // 8 or suits_stock_kernel(rows, problem)):
        X = rows.X
        # LIBSVM gets distances from squared lengths, which lose their digits far from the origin.
        if isinstance(kernel, Gaussian) and not stays_sparse(X) and kernel.gamma * squared_norms(X).max() > FAR:
            X = dense(X)
            X = X - np.median(X, axis=0)
        return solve_nodes(feature_nodes(X), y, kernel, setting.C, problem, problem.memory)
    if spare < 0:
        raise SvmcliError(
            f"The {kernel.name} kernel's matrix for {size:,} rows needs {size_in_words(Gram.bytes_for(size))}, "
            f"and the budget is {size_in_words(problem.memory)}.",
            hint="Raise --memory, or use --route landmarks.",
        )
    return solve_nodes(rows.gram(np.arange(size)).nodes, y, None, setting.C, problem, spare)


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
    if problem.tolerance:
        return problem.tolerance
    if problem.rough and problem.task == "regress":
        return ROUGH_REGRESSION_TOLERANCE * problem.target_spread
    # Under nu the margin is not 1, and may be far less.
    return ROUGH_TOLERANCE if problem.rough and not problem.nu else TOLERANCE * problem.tolerance_unit


def check_kernel_size(setting: Setting, largest: float, problem: Problem) -> None:
    """LIBSVM keeps similarities in float32. When their rounding dwarfs the margin, it runs on without end."""
    # A search is stricter, since it would pay for the slow fit many times. A regression's C grows with its target.
    if not (largest < 1e30 and largest * setting.C < (1e8 if problem.rough else 1e10) * max(problem.target_spread, 1)):
        raise SvmcliError(
            f"The {setting.kernel.name} kernel reaches {largest:.3g} on this data, "
            f"too much for LIBSVM to solve with C = {setting.C:g}.",
            hint="Scale the features (--scale standard), or lower -C, --gamma or --degree.",
        )
