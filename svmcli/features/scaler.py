"""Feature scaling: learnt from the training rows, stored in the model, and applied to all later rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, dense_columns, is_sparse, squared_norms
from svmcli.core.errors import SvmcliError
from svmcli.features.statistics import Statistics

if TYPE_CHECKING:
    from svmcli.io.onnx import Graph

# A column has a heavy tail when its largest value lies this many standard deviations above its mean.
HEAVY_TAIL = 5.0

LEARNED = "learned"
METHODS = {
    LEARNED: "each column's shape and width, learned from the labels",
    "standard": "every feature standardised",
    "mixed": "numbers standardised; 0/1 and TF-IDF features left alone",
    "log": "numbers standardised, after a logarithm where tails are heavy",
    "minmax": "every feature to [-1, 1]",
    "range": "numbers to [0, 1]",
    "maxabs": "every feature divided by its largest size",
    "tfidf": "values damped and weighted by rarity; rows of length 1",
    "none": "features as they are",
}


@dataclass(frozen=True, eq=False)
class Ramps:
    """Features that follow one of the encoder's between two bounds: `(clip(x, low, high) - origin) * slope`."""

    sources: Array
    origin: Array
    low: Array
    high: Array
    slope: Array

    def names(self, features: list[str]) -> list[str]:
        spans = zip(self.sources, self.low, self.high, strict=True)
        return [f"{features[source]} from {low:.4g} to {high:.4g}" for source, low, high in spans]

    def of(self, X: Matrix) -> Array:
        ramps = dense_columns(X, self.sources).astype(float, copy=False)
        np.minimum(np.maximum(ramps, self.low, out=ramps), self.high, out=ramps)
        ramps -= self.origin
        ramps *= self.slope
        return ramps


@dataclass(frozen=True, eq=False)
class Scaler:
    """`(x - offset) * factor`, for each feature.

    Where `knee` is positive, x is first replaced by asinh(x / knee): a logarithm that is defined at 0 and below.
    With `unit_rows`, each row is then divided by its length.
    With `bend`, the result z is squashed to z / sqrt(1 + (bend * z)^2). Any `ramps` are further features, put last.
    """

    method: str
    offset: Array
    factor: Array
    knee: Array
    unit_rows: bool = False
    bend: Array | None = None
    ramps: Ramps | None = None

    @property
    def width(self) -> int:
        return len(self.factor) + (len(self.ramps.sources) if self.ramps else 0)

    @property
    def sources(self) -> Array:
        """The encoder's feature that each scaled one follows."""
        own = np.arange(len(self.factor))
        return np.append(own, self.ramps.sources) if self.ramps else own

    def weighted(self, weights: Array) -> Scaler:
        """The scaler whose features are these ones times the weights."""
        own, added = np.split(weights, [len(self.factor)])
        return replace(
            self,
            factor=self.factor * own,
            bend=None if self.bend is None else self.bend / own,
            ramps=self.ramps and replace(self.ramps, slope=self.ramps.slope * added),
        )

    def apply(self, X: Matrix) -> Matrix:
        if self.method == "none":
            return X
        scaled = self._straight(X) if self.bend is None else _squash(self._straight(X), self.bend)
        if not self.ramps:
            return scaled
        if not is_sparse(scaled):
            return np.hstack([scaled, self.ramps.of(X)])
        from scipy import sparse

        return sparse.hstack([scaled, sparse.csr_array(self.ramps.of(X))], format="csr")

    def onnx(self, graph: Graph, X: str) -> str:
        """`apply`, as a value of the graph."""
        if self.method == "none":
            return X
        given = X
        if self.knee.any():
            X = graph("Where", self.knee > 0, graph.asinh(graph("Div", X, np.where(self.knee > 0, self.knee, 1))), X)
        X = graph("Mul", graph("Sub", X, self.offset), self.factor)
        if self.unit_rows:  # the floor leaves a row of zeros as it is
            X = graph("Div", X, graph("Max", graph("Sqrt", graph.squared_lengths(X)), 1e-300))
        if self.bend is not None:
            X = graph("Max", graph("Min", X, 1e100), -1e100)
            bent = graph("Mul", X, self.bend)
            X = graph("Div", X, graph("Sqrt", graph("Add", graph("Mul", bent, bent), 1.0)))
        if ramps := self.ramps:
            clipped = graph("Min", graph("Max", graph("Gather", given, ramps.sources, axis=1), ramps.low), ramps.high)
            X = graph("Concat", X, graph("Mul", graph("Sub", clipped, ramps.origin), ramps.slope), axis=1)
        return X

    def _straight(self, X: Matrix) -> Matrix:
        if is_sparse(X) and 2 * np.count_nonzero(self.offset) > len(self.offset):
            X = dense(X)
        with np.errstate(over="ignore"):
            X = _compress(X, self.knee)
            X = self._apply_sparse(X) if is_sparse(X) else self._apply_dense(X)
        if not self.unit_rows:
            return X
        lengths = np.sqrt(squared_norms(X))
        lengths[lengths == 0] = 1
        if is_sparse(X):
            return _with_values(X, X.data / np.repeat(lengths, np.diff(X.indptr)))
        return X / lengths[:, None]

    def _apply_dense(self, X: Array) -> Array:
        scaled: Array = X - self.offset
        scaled *= self.factor
        return scaled

    def _apply_sparse(self, X: Matrix) -> Matrix:
        from scipy import sparse

        shifted = np.flatnonzero(self.offset)
        if len(shifted):  # only these columns are filled in
            m = X.shape[0]
            layout = (np.tile(shifted, m), len(shifted) * np.arange(m + 1))
            X = X - sparse.csr_array((np.tile(self.offset[shifted], m), *layout), shape=X.shape)
        return _with_values(X, X.data * self.factor[X.indices])

    @staticmethod
    def identity(width: int) -> Scaler:
        return Scaler("none", np.zeros(width), np.ones(width), np.zeros(width))

    @staticmethod
    def fit(method: str, statistics: Statistics, unscaled: Array, sample: Matrix) -> Scaler:
        """`unscaled` marks features that are already on a common scale: one-hot columns and TF-IDF."""
        low, high, width = statistics.low, statistics.high, len(statistics.low)
        if not (np.isfinite(statistics.variance).all() and max(-low.min(), high.max()) < 1e150):
            raise SvmcliError(
                f"The data holds a value of size {max(-low.min(), high.max()):.3g}, too large to compute with.",
                hint="Correct it, or pass it to --missing if it marks an empty cell.",
            )
        if method == "none":
            return Scaler.identity(width)
        zeros = np.zeros(width)
        if method == "tfidf":
            rarity = 1 + np.log((1 + statistics.rows) / (1 + statistics.filled))
            # The unit is the typical small value, so that counts and shares are damped alike.
            values = np.abs(sample.data if is_sparse(sample) else sample[sample != 0])
            unit = float(np.median(values)) if values.any() else 1.0
            return Scaler(method, zeros, rarity, np.full(width, unit), unit_rows=True)
        knee, mean, spread = zeros, statistics.mean, np.sqrt(statistics.variance)
        alone = unscaled | statistics.binary
        if method == "log":
            knee = _knees(statistics, alone, sample)
            logged = Statistics.of([_compress(sample, knee)])
            mean = np.where(knee > 0, logged.mean, mean)
            spread = np.where(knee > 0, np.sqrt(logged.variance), spread)
        offset, size = {
            "standard": (mean, spread),
            "mixed": (np.where(alone, 0, mean), np.where(alone, 1, spread)),
            "log": (np.where(alone | is_sparse(sample), 0, mean), np.where(alone, 1, spread)),
            "minmax": (low / 2 + high / 2, high / 2 - low / 2),
            "range": (np.where(unscaled, 0, low), np.where(unscaled, 1, high - low)),
            "maxabs": (zeros, np.maximum(-low, high)),
        }[method]
        # A constant feature tells nothing, so it is dropped, as svm-scale drops it. maxabs keeps it.
        useful = (size > 1e-300) & ((high > low) | (method == "maxabs"))
        return Scaler(method, np.where(useful, offset, 0), np.divide(1, size, out=zeros.copy(), where=useful), knee)


def heavy_tails(statistics: Statistics, unscaled: Array) -> Array:
    reach = np.maximum(statistics.high - statistics.mean, statistics.mean - statistics.low)
    # The logarithm changes nothing for a column that is far from zero beside its own spread.
    near_zero = np.abs(statistics.mean) < 3 * np.sqrt(statistics.variance)
    heavy: Array = (reach > HEAVY_TAIL * np.sqrt(statistics.variance)) & near_zero
    return heavy & ~unscaled & ~statistics.binary


def _knees(statistics: Statistics, alone: Array, sample: Matrix) -> Array:
    """Where each heavy-tailed column turns from linear to logarithmic: the lower quartile of its sizes."""
    knee = np.zeros(len(alone))
    heavy = np.flatnonzero(heavy_tails(statistics, alone))
    columns = sample[:5000][:, heavy]
    columns = columns.tocsc() if is_sparse(columns) else columns
    for place, feature in enumerate(heavy):
        sizes = np.abs(dense(columns[:, place : place + 1]))
        if len(np.unique(sizes)) > 2:
            knee[feature] = np.quantile(sizes[sizes > 0], 0.25)
    return knee


def _compress(X: Matrix, knee: Array) -> Matrix:
    if not knee.any():
        return X
    values, knees = (X.data, knee[X.indices]) if is_sparse(X) else (X, knee)
    values = np.where(knees > 0, np.arcsinh(values / np.where(knees > 0, knees, 1)), values)
    return _with_values(X, values) if is_sparse(X) else values


def _squash(X: Matrix, bend: Array) -> Matrix:
    values, bends = (X.data, bend[X.indices]) if is_sparse(X) else (X, bend)
    values = values.clip(-1e100, 1e100)
    values /= np.sqrt(1 + np.square(values * bends))
    return _with_values(X, values) if is_sparse(X) else values


def _with_values(X: Matrix, values: Array) -> Matrix:
    return type(X)((values, X.indices, X.indptr), shape=X.shape)
