"""The error of a least-squares SVM on rows that it has not seen, and its gradient, with no refit.

With A the inverse of `K + ridge`, and `alpha = A y`, a row left out would be missed by `alpha / diag(A)`.
Where like rows must be left out together, each one's block of A takes the place of the diagonal.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from svmcli.core.dataset import Array, squared_norms
from svmcli.model.kernels import Decaying
from svmcli.solvers.positive_definite import inverse_factor


class Gradient(NamedTuple):
    """Of the error's logarithm, by the logarithms of each feature's weight and of the ridge."""

    kernel: Array
    linear: Array
    ridge: float


class LeaveOneOut:
    """A batch in float32: the kernel's features Z, the linear part's features T, and centred targets Y.

    With `weights`, each residual is multiplied by the root of its row's weight.
    """

    def __init__(
        self,
        kernel: Decaying,
        Z: Array,
        T: Array,
        Y: Array,
        ridge: float,
        units: Array | None,
        weights: Array | None = None,
    ) -> None:
        norms, distances = squared_norms(Z), Z @ Z.T
        distances *= -2
        distances += norms
        distances += norms[:, None]
        np.fill_diagonal(distances, 0)
        K, self._slopes = kernel.finish_with_slopes(distances)
        if weights is not None:
            roots = np.sqrt(weights, dtype=np.float32)[:, None]
            K, self._slopes, T, Y = K * (roots * roots.T), self._slopes * (roots * roots.T), T * roots, Y * roots
        self._Z, self._T, self._ridge = Z, T, ridge
        if T.shape[1]:
            K += T @ T.T
        self._inverse = _inverse(K, ridge)
        self._alpha = self._inverse @ Y
        self._together = None if units is None else units[:, None] == units
        self._blocks = None if units is None else _inverse(self._inverse * self._together, 0.0)
        self.residuals = self._over_blocks(self._alpha)

    def gradient(self) -> Gradient:
        A, residuals, Z, T = self._inverse, self.residuals, self._Z, self._T
        pulls = self._over_blocks(residuals)
        if self._together is None:
            scaled = A * np.sqrt((pulls * residuals).sum(axis=1))
            by_K = scaled @ scaled.T
        else:
            by_K = A @ (pulls @ residuals.T * self._together) @ A
            by_K = (by_K + by_K.T) / 2
        pushed = A @ pulls
        by_K -= np.hstack([pushed, self._alpha]) @ (np.hstack([self._alpha, pushed]).T / 2)
        unit = 2 / (float(np.square(residuals).sum()) + 1e-20)
        by_linear, by_ridge = 2 * unit * (T * (by_K @ T)).sum(axis=0), unit * self._ridge * float(by_K.trace())
        by_K *= self._slopes
        np.fill_diagonal(by_K, 0)
        return Gradient(-4 * unit * (by_K.sum(axis=1) @ Z**2 - (Z * (by_K @ Z)).sum(axis=0)), by_linear, by_ridge)

    def _over_blocks(self, values: Array) -> Array:
        return np.asarray(values / self._inverse.diagonal()[:, None] if self._blocks is None else self._blocks @ values)


def _inverse(K: Array, ridge: float) -> Array:
    """Of `K + ridge`, overwriting K. Where rounding leaves that short of positive definite, the ridge is raised."""
    while True:
        K.flat[:: len(K) + 1] += ridge
        try:
            W = inverse_factor(K)
            return np.asarray(W.T @ W)
        except np.linalg.LinAlgError:
            if not np.isfinite(K).all():
                raise
            ridge = 4 * ridge + 1e-6 * float(np.abs(K.diagonal()).max())
