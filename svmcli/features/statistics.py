"""Each feature's range, mean and spread, gathered a block at a time. Absent sparse values count as 0."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from svmcli.core.dataset import Array, Matrix, is_sparse


@dataclass(frozen=True)
class Statistics:
    rows: int
    low: Array
    high: Array
    mean: Array
    variance: Array
    binary: Array  # holds nothing but 0 and 1
    filled: Array  # how many rows are not 0

    @staticmethod
    def of(blocks: Iterable[Matrix]) -> Statistics:
        with np.errstate(over="ignore", invalid="ignore"):  # `Scaler.fit` refuses what overflowed
            return reduce(_merge, (_of_sparse(X) if is_sparse(X) else _of_dense(X) for X in blocks))

    @staticmethod
    def merged(parts: Iterable[Statistics]) -> Statistics:
        with np.errstate(over="ignore", invalid="ignore"):
            return reduce(_merge, parts)


def _of_dense(X: Array) -> Statistics:
    filled = np.count_nonzero(X, axis=0)
    binary = np.count_nonzero(X == 1, axis=0) == filled
    return Statistics(len(X), X.min(axis=0), X.max(axis=0), X.mean(axis=0), X.var(axis=0), binary, filled)


def _of_sparse(X: Matrix) -> Statistics:
    m, n = X.shape
    columns, values = X.indices.astype(np.intp), X.data
    stored = np.bincount(columns, minlength=n)
    low, high = np.where(stored < m, 0.0, np.inf), np.where(stored < m, 0.0, -np.inf)
    np.minimum.at(low, columns, values)
    np.maximum.at(high, columns, values)
    mean = np.bincount(columns, values, n) / m
    variance = (np.bincount(columns, (values - mean[columns]) ** 2, n) + (m - stored) * mean**2) / m
    filled = np.bincount(columns, values != 0, n)
    return Statistics(m, low, high, mean, variance, np.bincount(columns, values == 1, n) == filled, filled)


def _merge(a: Statistics, b: Statistics) -> Statistics:
    rows = a.rows + b.rows
    share, gap = b.rows / rows, b.mean - a.mean
    return Statistics(
        rows,
        np.minimum(a.low, b.low),
        np.maximum(a.high, b.high),
        a.mean + share * gap,
        (1 - share) * a.variance + share * b.variance + share * (1 - share) * gap**2,
        a.binary & b.binary,
        a.filled + b.filled,
    )
