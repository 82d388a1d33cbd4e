"""Where the landmarks of one sigma go, and the penalty on their weights."""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, distinct_rows, is_sparse, spans
from svmcli.core.errors import SvmcliError
from svmcli.core.threads import parallel_map
from svmcli.model.kernels import Kernel

DEFAULT_COUNT = 1000
# Landmarks that nearly coincide would otherwise make their kernel matrix singular.
JITTER = 1e-8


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
