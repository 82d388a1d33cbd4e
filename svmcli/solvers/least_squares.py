"""The least-squares SVM, or kernel ridge: `C * sum((y - score)^2) + |theta|^2 / 2`, with y = -1 or 1 for a class.

It is the squared hinge with the rows beyond the margin counted too. So the fit is one linear system, whose matrix
all classes share. A regression may have a linear trend beside the kernel, and may be fitted to the target's logarithm.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, dense
from svmcli.model.decision import DecisionFunction
from svmcli.model.kernels import Kernel
from svmcli.solvers.problem import Examples, Problem, Trend

LOSS = "squared"


@dataclass(frozen=True)
class LeastSquares:
    """How rows become the system's targets, weights and features, and its solution a decision function."""

    problem: Problem
    kernel: Kernel
    trend: Trend | None
    level: float  # taken off a regression's targets, to keep their digits

    @staticmethod
    def of(examples: Examples, problem: Problem, kernel: Kernel) -> LeastSquares:
        raw = LeastSquares(problem, kernel, examples.trend, 0.0)
        if problem.task.has_classes:
            return raw
        return replace(
            raw, level=float(np.average(raw.targets(examples.sample)[:, 0], weights=examples.sample.weights))
        )

    def targets(self, data: Dataset) -> Array:
        """Shaped (rows, outputs)."""
        return targets_of(data.y, self.problem) - self.level

    def weights(self, data: Dataset) -> Array:
        return weights_of(data, self.problem)

    def kernel_features(self, X: Matrix) -> Matrix:
        return X[:, : self.trend.kernel_width] if self.trend else X

    def trend_features(self, X: Matrix) -> Array:
        """Scaled so that their weights are penalised as the kernel's are."""
        if not self.trend:
            return np.zeros((X.shape[0], 0))
        used = np.flatnonzero(self.trend.scales)
        return np.asarray(dense(X[:, used]) * self.trend.scales[used])

    def function(self, centres: Matrix, weights: Array, trend_weights: Array, bias: Array) -> DecisionFunction:
        function, trend = self.problem.decision_function(weights, bias + self.level, self.kernel, centres), None
        if self.trend:
            trend, used = np.zeros((len(self.trend.scales), len(bias))), np.flatnonzero(self.trend.scales)
            trend[used] = self.trend.scales[used, None] * trend_weights
        return replace(function, trend=trend, logarithmic=self.problem.logarithmic, least=self.problem.least)


def targets_of(y: Array, problem: Problem) -> Array:
    if not problem.task.has_classes:
        return np.asarray(np.log(y) if problem.logarithmic else y)[:, None]
    classes = len(problem.tie_order)
    return np.where(y[:, None] == (np.arange(classes) if classes > 2 else [1]), 1.0, -1.0)


def weights_of(data: Dataset, problem: Problem) -> Array:
    """Each row's own weight times its class's."""
    by_class = np.array(problem.class_weights)
    return data.row_weights * (by_class[data.y] if len(by_class) else 1)


def with_mean_factor(function: DecisionFunction, factor: float) -> DecisionFunction:
    """A fit to logarithms answers near the median. The factor lifts its answers to the mean."""
    return replace(function, bias=function.bias + math.log(factor))
