"""How many landmarks a fit has, where they go, and the penalty on their weights."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, dense, is_sparse, spans, stack
from svmcli.core.errors import SvmcliError
from svmcli.core.threads import parallel_map
from svmcli.model.kernels import Kernel
from svmcli.solvers.losses import weighted_losses
from svmcli.solvers.passes import Landmarks
from svmcli.solvers.problem import Problem, Setting

DEFAULT_COUNT, GROWN_COUNTS = 1000, (500, 1000, 3000, 8000)
# A fit grows past the default only while all the similarities can be held, which also bounds its time.
MOST_HELD_BYTES, BYTES_PER_PAIR = 2e9, 32
EVEN_SHARE = 0.05  # a row with no loss keeps about this share of the usual chance
# Landmarks that nearly coincide would otherwise make their kernel matrix singular.
JITTER = 1e-8


def counts_for(setting: Setting, problem: Problem, rows: int, sampled: int) -> list[int]:
    """The numbers of landmarks through which a fit goes."""
    count = setting.landmarks or DEFAULT_COUNT
    if not problem.task.is_supervised or sampled <= 2 * count:
        return [count]
    if not setting.grows:
        return sorted({min(count, DEFAULT_COUNT), count})
    held = min(MOST_HELD_BYTES, problem.memory // 2) // (4 * rows)
    most = min(held, math.isqrt(problem.memory // BYTES_PER_PAIR), sampled // 2)
    return [each for each in GROWN_COUNTS if each <= max(most, count)]


def add_landmarks(model: Landmarks, weights: Array, sample: Dataset, count: int) -> tuple[Landmarks, Array]:
    """The exact model's landmarks are its rows with a loss, so rows are drawn in proportion to theirs."""
    known = model.points.shape[0]
    losses = weighted_losses(model.problem, model.function(weights).rough_scores(sample.X), sample).sum(axis=1)
    luck = np.random.default_rng([model.problem.seed, count]).exponential(size=len(losses))
    ranked = np.argsort(luck / (losses + EVEN_SHARE * losses.mean() + 1e-300))[: 3 * count]
    rows = sample.X[ranked] if is_sparse(model.points) else dense(sample.X[ranked])
    points = stack([model.points, rows])
    fresh = distinct_rows(points, np.arange(points.shape[0]))
    points = points[np.append(np.arange(known), fresh[fresh >= known][: count - known])]
    return replace(model, points=points), np.insert(weights, np.full(points.shape[0] - known, known), 0, axis=0)


def place_landmarks(X: Matrix, order: Array, kernel: Kernel, count: int) -> Matrix:
    """Distinct rows at random. Under a Euclidean distance, k-means steps then spread them over the data."""
    distinct = distinct_rows(X, order[: 12 * count])
    landmarks = X[distinct[:count]]
    if not kernel.is_euclidean or len(distinct) < 2 * count or (is_sparse(X) and X.shape[1] > 1000):
        return landmarks
    landmarks, points = dense(landmarks), dense(X[distinct])
    for _ in range(3):
        nearest = _nearest(points, landmarks, kernel)
        by_landmark = np.argsort(nearest, kind="stable")
        used, starts, members = np.unique(nearest[by_landmark], return_index=True, return_counts=True)
        landmarks[used] = np.add.reduceat(points[by_landmark], starts) / members[:, None]
    return landmarks


def distinct_rows(X: Matrix, rows: Array) -> Array:
    fingerprints = X[rows] @ np.random.default_rng(0).random(X.shape[1])
    return np.asarray(rows[np.sort(np.unique(fingerprints, return_index=True)[1])])


def _nearest(points: Array, landmarks: Array, kernel: Kernel) -> Array:
    measure = kernel.measure(landmarks)

    def nearest(rows: slice) -> Array:
        return np.asarray(measure.pairs(measure.embed(points[rows]), slice(None)).argmin(axis=1))

    return np.concatenate(parallel_map(nearest, spans(len(points), 256)))


def penalty_of(kernel: Kernel, landmarks: Matrix) -> Array:
    """The matrix P of `w . P w / 2`."""
    similarities = kernel.matrix(landmarks, landmarks)
    if not max(similarities.max(), -similarities.min()) < 1e100:
        raise SvmcliError(
            "The kernel's values overflow on this data.",
            hint="Scale the features (--scale standard), or lower --gamma or --degree.",
        )
    floor = JITTER * (float(np.abs(similarities.diagonal()).mean()) or 1.0)
    similarities.flat[:: len(similarities) + 1] += floor
    try:
        np.linalg.cholesky(similarities)
    except np.linalg.LinAlgError:  # the sigmoid is not a Mercer kernel: its negative directions are flipped
        values, vectors = np.linalg.eigh(similarities)
        return np.asarray((vectors * (np.abs(values) + floor)) @ vectors.T)
    return similarities
