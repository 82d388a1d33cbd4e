"""The features that learned widths weight. No label is used to make them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense_columns, is_sparse, spans
from svmcli.features.encoder import Encoder
from svmcli.features.scaler import LEARNED, Ramps, Scaler
from svmcli.features.statistics import Statistics
from svmcli.learned.config import Config

MOST_ROWS = 20_000  # enough to place quantiles
PLAIN, RAMP, STRAIGHT = range(3)


@dataclass(frozen=True, eq=False)
class Shapes:
    """The scaler gives the encoder's features, then the ramps, then straight copies of the numbers for a line.

    All but the rare categories and words are held dense, and it is those that `kinds` speaks of.
    """

    scaler: Scaler
    columns: Array  # which of the user's columns each scaled feature came from
    inputs: Array  # the encoder's features that are held dense
    kinds: Array

    @property
    def features(self) -> Array:
        """The dense ones' places among the scaled features."""
        return np.append(self.inputs, np.arange(len(self.scaler.factor), self.scaler.width))

    @property
    def rare(self) -> Array:
        return np.setdiff1d(np.arange(len(self.scaler.factor)), self.inputs)

    @property
    def in_kernel(self) -> int:
        """The kernel sees so many leading dense features."""
        return int(np.count_nonzero(self.kinds != STRAIGHT))

    @property
    def dense_scaler(self) -> Scaler:
        """From the `inputs` to the dense features."""
        scaler, kept, ramps = self.scaler, self.inputs, self.scaler.ramps
        ramps = ramps and replace(ramps, sources=np.searchsorted(kept, ramps.sources))
        bend = None if scaler.bend is None else scaler.bend[kept]
        return Scaler(LEARNED, scaler.offset[kept], scaler.factor[kept], scaler.knee[kept], bend=bend, ramps=ramps)

    def dense(self, X: Matrix) -> Array:
        """Of encoded rows, in float32."""
        Z, scaler = np.empty((X.shape[0], len(self.kinds)), np.float32), self.dense_scaler
        for run in spans(len(Z), 1024):
            Z[run] = scaler.apply(dense_columns(X[run], self.inputs))
        return Z

    @staticmethod
    def straight(encoder: Encoder, statistics: Statistics, X: Matrix, config: Config) -> Shapes:
        """A factor for each feature and no more, as svm-scale can repeat."""
        scaler = Scaler.fit("maxabs" if is_sparse(X) else "mixed", statistics, encoder.unscaled(), X)
        sizes = [place.stop - place.start for _, place in encoder.groups()]
        may_be_rare = encoder.unscaled() | encoder.sparse_input
        by_count = np.flatnonzero(may_be_rare)[np.argsort(-statistics.filled[may_be_rare], kind="stable")]
        rare = by_count[config.common_indices if encoder.sparse_input else config.common_categories :]
        inputs = np.setdiff1d(np.arange(encoder.width), rare)
        columns = np.repeat(np.arange(len(sizes)), sizes)
        return Shapes(replace(scaler, method=LEARNED), columns, inputs, np.full(len(inputs), PLAIN))

    @staticmethod
    def bent(
        encoder: Encoder, statistics: Statistics, X: Matrix, config: Config, with_line: bool, unused: list[int]
    ) -> Shapes:
        plain, X = Shapes.straight(encoder, statistics, X, config), X[:: X.shape[0] // MOST_ROWS + 1]
        plain.scaler.factor[unused] = 0
        numbers = np.flatnonzero(~encoder.unscaled() & ~statistics.binary & (plain.scaler.factor != 0))
        if encoder.sparse_input or not len(numbers):
            return plain
        values, low, high = dense_columns(X, numbers), statistics.low[numbers], statistics.high[numbers]
        lower, middle, upper = np.quantile(values, [0.25, 0.5, 0.75], axis=0)
        unit = np.where(upper - lower > 1e-12 * (high - low), upper - lower, (high - low) / 2)
        z = (values - middle) / unit
        spread = (z / np.hypot(1, z / config.squash)).std(axis=0)
        spread[spread < 1e-6] = 1
        offset, factor, bend = plain.scaler.offset.copy(), plain.scaler.factor.copy(), np.zeros(encoder.width)
        offset[numbers], factor[numbers], bend[numbers] = middle, 1 / (unit * spread), spread / config.squash

        pieces, count = [], min(config.ramps, config.ramps_in_all // len(numbers))
        for source, column, ends in zip(numbers, values.T, np.column_stack([low, high]), strict=True):
            if count > 1 and len(edges := _edges(np.append(column, ends), count)) > 2:
                height = config.ramps_length / np.sqrt(len(edges) - 1)
                pieces += [(source, a, a, b, height / (b - a)) for a, b in pairwise(edges)]
        kinds = np.append(plain.kinds, np.repeat([RAMP, STRAIGHT], [len(pieces), with_line * len(numbers)]))
        if with_line:
            reach, slope = config.reach * (high - low), 1 / np.sqrt(statistics.variance[numbers] + 1e-300)
            pieces += zip(numbers, statistics.mean[numbers], low - reach, high + reach, slope, strict=True)
        sources, *bounds = np.array(pieces).reshape(-1, 5).T
        added = Ramps(sources.astype(np.int64), *bounds)
        scaler = replace(plain.scaler, offset=offset, factor=factor, bend=bend, ramps=added if pieces else None)
        return Shapes(scaler, np.append(plain.columns, plain.columns[added.sources]), plain.inputs, kinds)


def _edges(values: Array, count: int) -> Array:
    """Quantiles, at which no value counts for more than one ramp: a column of mostly zeros still gets them all."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > count + 1:
        largest = np.sort(counts)[::-1][:count]
        shares = (len(values) - np.cumsum(largest) + largest) / np.arange(count, 0, -1)
        below = np.cumsum(np.minimum(counts, shares.min()))
        distinct = np.unique(distinct[np.searchsorted(below, np.linspace(0, below[-1], count + 1))])
    return distinct[np.diff(distinct, prepend=-np.inf) > 1e-150]
