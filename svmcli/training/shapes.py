"""The features that a learned scaling weights. No label is used to make them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, is_sparse
from svmcli.features.encoder import Encoder
from svmcli.features.scaler import LEARNED, Ramps, Scaler
from svmcli.features.statistics import Statistics

SQUASH = 3.0  # interquartile ranges from the median: no squashed value lies further out
# For one column, and for all: time grows with the features, and many columns leave little evidence for each.
MOST_RAMPS, MOST_RAMPS_IN_ALL = 20, 384
RAMPS_LENGTH = 4.0  # with this distance from end to end, a column's ramps vary twice as much as a standardised number
# A trend goes on for this many training ranges past each end. Further out, a value is more likely wrong than right.
REACH = 3.0
MOST_ROWS = 20_000  # enough to place quantiles


@dataclass(frozen=True, eq=False)
class Shapes:
    """The scaler gives the encoder's features, then the ramps, then the straight copies that a trend uses."""

    scaler: Scaler
    columns: Array  # which of the user's columns each feature came from
    ramps: slice

    @staticmethod
    def straight(encoder: Encoder, statistics: Statistics, X: Matrix) -> Shapes:
        """A factor for each feature and no more, as svm-scale can repeat."""
        scaler = Scaler.fit("maxabs" if is_sparse(X) else "mixed", statistics, encoder.unscaled(), X)
        return Shapes(replace(scaler, method=LEARNED), _columns_of(encoder), slice(encoder.width, encoder.width))

    @staticmethod
    def bent(encoder: Encoder, statistics: Statistics, X: Matrix, with_trend: bool, unused: list[int]) -> Shapes:
        plain, X = Shapes.straight(encoder, statistics, X), X[:: X.shape[0] // MOST_ROWS + 1]
        plain.scaler.factor[unused] = 0
        numbers = np.flatnonzero(~encoder.unscaled() & ~statistics.binary & (plain.scaler.factor != 0))
        if encoder.sparse_input or not len(numbers):
            return plain
        values, low, high = dense(X[:, numbers]), statistics.low[numbers], statistics.high[numbers]
        lower, middle, upper = np.quantile(values, [0.25, 0.5, 0.75], axis=0)
        unit = np.where(upper - lower > 1e-12 * (high - low), upper - lower, (high - low) / 2)
        z = (values - middle) / unit
        spread = (z / np.hypot(1, z / SQUASH)).std(axis=0)
        spread[spread < 1e-6] = 1
        offset, factor, bend = plain.scaler.offset.copy(), plain.scaler.factor.copy(), np.zeros(encoder.width)
        offset[numbers], factor[numbers], bend[numbers] = middle, 1 / (unit * spread), spread / SQUASH

        pieces, count = [], min(MOST_RAMPS, MOST_RAMPS_IN_ALL // len(numbers))
        for source, column, ends in zip(numbers, values.T, np.column_stack([low, high]), strict=True):
            if count > 1 and len(edges := _edges(np.append(column, ends), count)) > 2:
                height = RAMPS_LENGTH / np.sqrt(len(edges) - 1)
                pieces += [(source, a, a, b, height / (b - a)) for a, b in pairwise(edges)]
        ramps = slice(encoder.width, encoder.width + len(pieces))
        if with_trend:
            reach, slope = REACH * (high - low), 1 / np.sqrt(statistics.variance[numbers] + 1e-300)
            pieces += zip(numbers, statistics.mean[numbers], low - reach, high + reach, slope, strict=True)
        sources, *bounds = np.array(pieces).reshape(-1, 5).T
        added = Ramps(sources.astype(np.int64), *bounds)
        scaler = replace(plain.scaler, offset=offset, factor=factor, bend=bend, ramps=added if pieces else None)
        return Shapes(scaler, np.append(plain.columns, plain.columns[added.sources]), ramps)


def _columns_of(encoder: Encoder) -> Array:
    sizes = [place.stop - place.start for _, place in encoder.groups()]
    return np.repeat(np.arange(len(sizes)), sizes)


def _edges(values: Array, count: int) -> Array:
    """Quantiles, at which no value counts for more than one ramp: a column of mostly zeros still gets them all."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > count + 1:
        largest = np.sort(counts)[::-1][:count]
        shares = (len(values) - np.cumsum(largest) + largest) / np.arange(count, 0, -1)
        below = np.cumsum(np.minimum(counts, shares.min()))
        distinct = np.unique(distinct[np.searchsorted(below, np.linspace(0, below[-1], count + 1))])
    return distinct[np.diff(distinct, prepend=-np.inf) > 1e-150]
