"""Least squares on similarities to landmarks: one pass over the rows adds up one matrix, which all classes share."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, spans
from svmcli.model.decision import ROUGH_SIMILARITY
from svmcli.model.pairwise import Products
from svmcli.solvers import positive_definite
from svmcli.solvers.least_squares import LeastSquares
from svmcli.solvers.problem import Examples, Fit, Problem, Setting

PART_ROWS, BLOCK_ROWS = 16_384, 4096
ROUNDING = 3e-7  # of the matrix's float32 sums, against its diagonal


@dataclass(frozen=True)
class _Features:
    """Similarities, trend and a constant. Taking off their `means` keeps the digits of the sums."""

    system: LeastSquares
    measure: Products
    means: Array | float = 0.0

    def of(self, X: Matrix) -> Array:
        measure, system, trend = self.measure, self.system, self.system.trend_features(X)
        embedded, count = measure.embed(system.kernel_features(X)), measure.centres.shape[0]
        features = np.empty((X.shape[0], count + trend.shape[1] + 1), np.float32)
        for run in spans(len(features), 128):
            features[run, :count] = system.kernel.finish(measure.pairs(embedded[run], slice(None)))
        features[:, count:-1], features[:, -1] = trend, 1
        features -= self.means
        return features


def _sums(features: _Features, part: Dataset) -> Array:
    """`F.T @ [F, Y]`, with each row weighted."""
    total: Array | float = 0.0
    for run in spans(len(part), BLOCK_ROWS):
        block = part.take(run)
        F, root = features.of(block.X), np.sqrt(features.system.weights(block))[:, None].astype(np.float32)
        F *= root
        total += np.hstack([F.T @ F, F.T @ (features.system.targets(block) * root).astype(np.float32)], dtype=float)
    return np.asarray(total)


def fit(examples: Examples, setting: Setting, problem: Problem, candidates: Array) -> Fit:
    """The landmarks are the first distinct rows among the `candidates`."""
    sample, kernel = examples.sample, setting.kernel
    system = LeastSquares.of(examples, problem, kernel)
    landmarks = system.kernel_features(sample.X[candidates])
    count, measure = landmarks.shape[0], kernel.quickest_measure(landmarks, ROUGH_SIMILARITY)
    means = np.append(_Features(system, measure).of(sample.X[candidates[:256]]).mean(axis=0)[:-1], np.float32(0))
    sums = examples.total(_sums, _Features(system, measure, means), PART_ROWS)
    matrix, right = sums[:, : len(sums)], sums[:, len(sums) :]
    matrix[:count, :count] += kernel.matrix(landmarks, landmarks) / (2 * setting.C)
    penalties = np.where(np.arange(len(sums)) < count, 1e-6, 1) / (2 * setting.C)
    penalties[-1] = 0
    theta = _solve(matrix, right, penalties)
    function = system.function(landmarks, theta[:count], theta[count:-1], theta[-1] - means @ theta)
    return Fit(function, True, solved_by="one pass of ridge regression")


def _solve(matrix: Array, right: Array, penalties: Array) -> Array:
    diagonal, rounding = matrix.diagonal().copy(), ROUNDING
    while True:
        np.fill_diagonal(matrix, diagonal + penalties + 10 * rounding * np.abs(diagonal))
        try:
            return positive_definite.solve(matrix, right)
        except np.linalg.LinAlgError:
            if (rounding := 10 * rounding) > 1:
                raise
