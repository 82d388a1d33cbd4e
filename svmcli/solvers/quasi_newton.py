"""L-BFGS steps, for more landmarks than each output could have a Hessian of."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

import numpy as np

from svmcli.core.dataset import Array

MEMORY = 30
JITTER = 1e-6  # of a row's sum: float32 cannot bear less


class Guide:
    """An inverse Hessian for all outputs. The landmarks stand for the rows, which makes it that of `P + c P P`."""

    def __init__(self, penalty: Array, curvature: float) -> None:
        """`curvature` is the loss's, summed over the rows."""
        from scipy.linalg import cho_factor, cho_solve

        def inverse(ridge: float) -> Callable[[Array], Array]:
            matrix = np.divide(penalty, size, out=np.empty(penalty.shape, np.float32), casting="same_kind")
            matrix.flat[:: len(matrix) + 1] += JITTER + ridge / size
            factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)

            def solve(B: Array) -> Array:
                unit = np.abs(B).max() or 1.0  # a polynomial's values may lie beyond the range of float32
                solved = cho_solve(factor, (B / unit).astype(np.float32), check_finite=False)
                return np.asarray(solved.astype(float) * unit / size)

            return solve

        self._c, size = curvature / len(penalty), max(np.abs(row).sum() for row in penalty)
        self._first, self._second = inverse(0), inverse(1 / self._c)
        self._constant = self._second(np.ones(len(penalty)))  # the weights that can take the bias's place

    def times(self, gradients: Array) -> Array:
        """Shaped (outputs, landmarks + 1)."""
        bias = (gradients[:, -1] - gradients[:, :-1] @ self._constant) / self._constant.sum()
        weights = self._second(self._first(gradients[:, :-1].T)).T / self._c
        return np.column_stack([weights - np.outer(bias, self._constant), bias])


class History:
    """How one output's gradient has changed with its weights."""

    def __init__(self) -> None:
        self._last: Array | None = None
        self._changes: deque[Array] = deque(maxlen=MEMORY)

    def step(self, weights: Array, gradient: Array, guided: Array) -> Array:
        """`guided` is the guide times the gradient."""
        now, size = np.array([weights, gradient, guided]), 1.0
        if self._last is not None and (change := now - self._last)[0] @ change[1] > 0:
            self._changes.append(change)
        self._last, rest, shares = now, now[1:].copy(), []
        for change in reversed(self._changes):
            shares.append(change[0] @ rest[0] / (change[0] @ change[1]))
            rest -= shares[-1] * change[1:]
        if self._changes:
            moved, turned, guided_turn = self._changes[-1]
            size = moved @ turned / (turned @ guided_turn)
        step = size * rest[1]
        for (moved, turned, _), share in zip(self._changes, reversed(shares), strict=True):
            step += (share - turned @ step / (moved @ turned)) * moved
        return np.asarray(-step)
