"""The closed form equals refitting, and its gradient equals finite differences."""

import numpy as np
import pytest

from svmcli.learned.leave_one_out import LeaveOneOut
from svmcli.model.kernels import Gaussian, Laplace

RANDOM = np.random.default_rng(0)
Z, T, Y = RANDOM.normal(size=(60, 3)), 0.3 * RANDOM.normal(size=(60, 2)), RANDOM.normal(size=(60, 2))
Y += np.sin(2 * Z[:, :1]) + T[:, :1]
pytestmark = [
    pytest.mark.parametrize("kernel", [Gaussian(), Laplace()], ids=lambda kernel: kernel.name),
    pytest.mark.parametrize("units", [None, np.arange(60) // 7], ids=["rows", "groups"]),
]


def refitted_residuals(kernel, units, logs, row_weights=1):
    """`logs` holds those of Z's weights, of T's, and of the ridge."""
    weights, residuals = np.exp(logs), np.empty(Y.shape)
    K = kernel.matrix(Z * weights[:3], Z * weights[:3]) + (T * weights[3:5] ** 2) @ T.T
    units = np.arange(len(Y)) if units is None else units
    ridges = np.full(len(Y), 0.2 * weights[5]) / row_weights
    for unit in np.unique(units):
        out, kept = units == unit, units != unit
        alpha = np.linalg.solve(K[kept][:, kept] + np.diag(ridges[kept]), Y[kept])
        residuals[out] = Y[out] - K[out][:, kept] @ alpha
    return residuals


def test_the_residuals_are_those_of_refitting(kernel, units):
    expected = refitted_residuals(kernel, units, np.zeros(6))

    assert LeaveOneOut(kernel, Z, T, Y, 0.2, units).residuals == pytest.approx(expected, abs=1e-5)


def test_the_gradient_is_that_of_the_error_s_logarithm(kernel, units):
    def error(logs):
        return np.log(np.square(refitted_residuals(kernel, units, logs)).sum())

    expected = [(error(step) - error(-step)) / 2e-3 for step in 1e-3 * np.eye(6)]

    assert np.hstack(LeaveOneOut(kernel, Z, T, Y, 0.2, units).gradient()) == pytest.approx(expected, rel=0.03, abs=5e-4)


def test_a_weighted_row_is_fitted_with_less_ridge(kernel, units):
    weights = np.linspace(0.3, 3, 60)

    expected = refitted_residuals(kernel, units, np.zeros(6), weights) * np.sqrt(weights)[:, None]

    assert LeaveOneOut(kernel, Z, T, Y, 0.2, units, weights).residuals == pytest.approx(expected, abs=1e-5)
