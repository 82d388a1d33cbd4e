"""Linear algebra of positive definite matrices, made of matrix products.

NumPy's own routines widen float32 to float64 and have no triangular solve, and SciPy's take long to import.
"""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array

SMALL = 40  # below this size, a call costs more than its arithmetic


def inverse_factor(A: Array) -> Array:
    """The lower triangular W with `W.T @ W` the inverse of A. Raises LinAlgError unless A is positive definite.

    >>> inverse_factor(np.array([[4.0]]))
    array([[0.5]])
    """
    if len(A) <= SMALL:
        return np.linalg.inv(np.linalg.cholesky(A))
    half, W = len(A) // 2, np.zeros_like(A)
    W[:half, :half] = first = inverse_factor(A[:half, :half])
    below = A[half:, :half] @ first.T
    W[half:, half:] = second = inverse_factor(A[half:, half:] - below @ below.T)
    W[half:, :half] = second @ (below @ -first)
    return W


def solve(A: Array, B: Array) -> Array:
    W = inverse_factor(A)
    return np.asarray(W.T @ (W @ B))
