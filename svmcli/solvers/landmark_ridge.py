"""Least squares on similarities to landmarks: one pass over the rows adds up one matrix, which all classes share."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, spans
from svmcli.model.decision import ROUGH_SIMILARITY
from svmcli.model.pairwise import Products
from svmcli.solvers import positive_definite
from svmcli.solvers.base import Cost, Size
from svmcli.solvers.least_squares import LeastSquares
from svmcli.solvers.problem import Examples, Fit, Problem, Setting

PART_ROWS, BLOCK_ROWS = 16_384, 4096
COUNT = 500  # of the default model, whose cells fit what so few landmarks miss
BYTES_PER_PAIR = 64  # of landmarks: the sums, their terms and the factor
PILOT_LANDMARKS = 256
EVEN_SHARE = 0.2  # a row that the first fit gets right keeps about this share of the usual chance
ROUNDING = 3e-7  # of the matrix's float32 sums, against its diagonal


def cost(size: Size, landmarks: int | None) -> Cost:
    count = min(landmarks or COUNT, size.m)
    per_row = 1.2e-11 * count * (count + 2 * size.n + 2 * size.outputs + 1000)
    judged, in_cells = min(size.m, 40_000), 0 if landmarks else min(size.m, 500_000)
    search = 2 + 1.5 * per_row * judged + (6e-5 * judged + 2.5e-5 * in_cells) * (1 + size.n / 300)
    return Cost(
        per_row * size.m, search, 150e6 + BYTES_PER_PAIR * count**2, 300e6 + 1500 * in_cells + 30 * judged * size.n
    )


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


def fit(examples: Examples, setting: Setting, problem: Problem, order: Array) -> Fit:
    """`order` holds distinct rows of the sample, shuffled. Landmarks go where a small first fit is most wrong."""
    count, system = setting.landmarks or COUNT, LeastSquares.of(examples, problem, setting.kernel)
    if len(order) <= max(count, PILOT_LANDMARKS):
        return _fit(examples, setting, problem, order[:count])
    pool = examples.take(order)
    pilot = _fit(pool, setting, problem, np.arange(PILOT_LANDMARKS)).function
    scores = replace(pilot, logarithmic=False, least=None).rough_scores(pool.sample.X) - system.level
    targets = system.targets(pool.sample)
    misses = np.maximum(1 - targets * scores, 0) if problem.task.has_classes else targets - scores
    sizes = np.square(misses).sum(axis=1)
    keys = np.random.default_rng(problem.seed).exponential(size=len(order)) / (
        sizes + EVEN_SHARE * sizes.mean() + 1e-300
    )
    return _fit(examples, setting, problem, order[np.sort(np.argsort(keys)[:count])])


def _fit(examples: Examples, setting: Setting, problem: Problem, candidates: Array) -> Fit:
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
