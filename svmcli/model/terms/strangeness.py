"""How strange a row is: the worst of four measures, each of which sees outliers that the others miss.

    bulk     its mean distance to the nearest of the central landmarks, which a clump of outliers cannot shorten
    local    its mean distance to the nearest of all the landmarks, for a row that falls between clusters
    pattern  its Mahalanobis distance, for ordinary values that do not go together
    cell     how far its oddest value lies past its column's tail, which a sum over many columns would drown

Distances are Manhattan, after asinh has drawn in the tails, so that each is a sum of one part for each feature.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense_columns, spans
from svmcli.model.terms.base import Shape, Term, check_array, check_places, require

if TYPE_CHECKING:
    from svmcli.io.onnx import Graph

BULK, LOCAL, PATTERN, CELL = range(4)
TIE_BREAK = 0.1  # of the bulk measure is added, to rank the rows that share their oddest value
_ROWS_AT_ONCE, _VALUES_IN_CACHE = 512, 65_536


@dataclass(frozen=True, eq=False)
class Strangeness(Term):
    """Adds `-asinh(max(weights * (measures - levels)))`, which falls without end. Scaled rows have a median of 0."""

    name = "strangeness"
    features: Array
    tails: Array  # (2, features): below 0 and above it, a value's surprise is `asinh(|x| / tails)`
    factors: Array  # distances are between `factors * asinh(x)`, of so many leading features
    landmarks: Array
    central: int  # so many landmarks, from the first
    neighbours: tuple[int, int]  # how many landmarks the bulk and local measures average over
    mean: Array
    whitening: Array
    levels: Array  # from which each measure counts
    weights: Array
    usual_parts: Array  # (3, distance features): the mean of each feature's part in the three distances

    def sums(self, X: Matrix, error: float = 0.0) -> Array:
        measures = [self.measures(X[run]) for run in spans(X.shape[0], _ROWS_AT_ONCE)]
        return self.combine(np.vstack([np.zeros((0, 4)), *measures]))

    def combine(self, measures: Array) -> Array:
        excess = (measures - self.levels) * self.weights.T
        return np.asarray(-np.arcsinh(excess.max(axis=1) + TIE_BREAK * excess[:, BULK]))[:, None]

    def measures(self, X: Matrix, stretch: Array | float = 1.0) -> Array:
        """Shaped (rows, 4). `stretch` multiplies the distance from each row to each landmark."""
        points, surprises = self._read(X)
        distances = manhattan(points, self.landmarks) * stretch
        near = [mean_of_least(distances[:, :among], count) for among, count in self._circles]
        pattern = np.linalg.norm((points - self.mean) @ self.whitening, axis=1)
        return np.column_stack([*near, pattern, surprises.max(axis=1)])

    def parts(self, X: Matrix) -> Array:
        """What each feature adds to the three distances, shaped (3, rows, distance features)."""
        points = self._read(X)[0]
        distances, parts = manhattan(points, self.landmarks), np.zeros((3, *points.shape))
        for part, (among, count) in zip(parts, self._circles, strict=False):
            for nearest in np.argsort(distances[:, :among], axis=1, kind="stable")[:, :count].T:
                part += np.abs(points - self.landmarks[nearest]) / count
        white = (points - self.mean) @ self.whitening
        white /= np.maximum(np.linalg.norm(white, axis=1, keepdims=True), 1e-300)
        parts[PATTERN] = (points - self.mean) * (white @ self.whitening.T)
        return parts

    def blame(self, X: Matrix, column_of: Array) -> Array:
        """How much stranger than usual each column makes each row: by the row's worst measure, or by its own cell."""
        worst = ((self.measures(X) - self.levels) * self.weights.T).argmax(axis=1)
        excess = (self.parts(X) - self.usual_parts[:, None]) * self.weights[:CELL, None]
        columns, blame = column_of[self.features], np.zeros((column_of.max() + 1, X.shape[0]))
        for measure in (BULK, LOCAL, PATTERN):
            np.add.at(blame, columns[: len(self.factors)], excess[measure].T * (worst == measure))
        np.maximum.at(blame, columns, (self._read(X)[1].T - self.levels[CELL]) * self.weights[CELL])
        return blame.T

    def check(self, shape: Shape) -> None:
        check_places(self.features, shape.width, "landmarks")
        read, n = len(self.features), self.factors.size
        for array, size in (
            (self.tails, (2, read)),
            (self.factors, (min(n, read),)),
            (self.landmarks, (len(self.landmarks), n)),
            (self.mean, (n,)),
            (self.whitening, (n, self.whitening.shape[-1])),
            (self.levels, (4,)),
            (self.weights, (4, shape.outputs)),
            (self.usual_parts, (3, n)),
        ):
            check_array(array, size, "landmarks")
        is_within = all(0 < count <= among <= len(self.landmarks) for among, count in self._circles)
        require(n and is_within and shape.outputs == 1 and (self.tails > 0).all(), "landmarks")

    def onnx(self, graph: Graph, X: str) -> str:
        X, count = graph("Gather", X, self.features, axis=1), len(self.landmarks)
        points = graph("Mul", graph.asinh(graph("Slice", X, [0], [len(self.factors)], [1])), self.factors)

        def add_feature(distances: str, values: str) -> str:
            theirs, own = graph("Slice", values, [0], [count]), graph("Slice", values, [count], [2**62])
            return graph("Add", distances, graph("Abs", graph("Sub", graph.column(own), theirs)))

        # A feature at a time, since all the differences at once would take gigabytes.
        zeros = graph("Mul", graph.row_sums(points), np.zeros(count))
        distances = graph.fold(add_feature, zeros, graph("Transpose", graph("Concat", self.landmarks, points, axis=0)))
        measures = []
        for among, nearest in self._circles:
            least = graph("TopK", graph("Slice", distances, [0], [among], [1]), [nearest], axis=1, largest=0)
            graph.proto.node[-1].output.append(f"{least}/places")  # TopK must name its second output
            measures.append(graph("Div", graph.row_sums(least), float(nearest)))
        white = graph("MatMul", graph("Sub", points, self.mean), self.whitening)
        reaches = graph("Max", graph("Div", X, -self.tails[0]), graph("Div", X, self.tails[1]))
        measures += [graph("Sqrt", graph.squared_lengths(white)), graph.asinh(graph("ReduceMax", reaches, axes=[1]))]
        excess = graph("Mul", graph("Sub", graph("Concat", *measures, axis=1), self.levels), self.weights.T)
        tie_break = graph("Mul", graph("Gather", excess, [BULK], axis=1), TIE_BREAK)
        return graph("Neg", graph.asinh(graph("Add", graph("ReduceMax", excess, axes=[1]), tie_break)))

    def nanoseconds(self, values: float, sparse: bool) -> float:
        return float(self.landmarks.size + 10 * len(self.landmarks) + 30 * len(self.features))

    def _read(self, X: Matrix) -> tuple[Array, Array]:
        """The points between which distances are measured, and each value's surprise."""
        values = dense_columns(X, self.features)
        reaches = values / np.where(values > 0, self.tails[1], -self.tails[0])
        return np.arcsinh(values[:, : len(self.factors)]) * self.factors, np.arcsinh(reaches)

    @cached_property
    def _circles(self) -> list[tuple[int, int]]:
        """For the bulk and local measures: among how many landmarks, and how many of the nearest."""
        return list(zip((self.central, len(self.landmarks)), self.neighbours, strict=True))


def manhattan(rows: Array, centres: Array) -> Array:
    """The sum of |row - centre| for every pair, as 2 max(a, b) - a - b, which saves a pass.

    >>> manhattan(np.array([[0.0, 1.0]]), np.array([[3.0, -3.0]]))
    array([[7.]])
    """
    rows, across = np.ascontiguousarray(rows), np.ascontiguousarray(centres.T)
    distances = np.empty((len(rows), len(centres)), rows.dtype)
    for run in spans(len(rows), max(_VALUES_IN_CACHE // centres.size, 1)):
        np.maximum(rows[run, :, None], across).sum(axis=1, out=distances[run])
    distances *= 2
    distances -= rows.sum(axis=1, keepdims=True)
    distances -= across.sum(axis=0)
    return distances


def mean_of_least(distances: Array, count: int) -> Array:
    return np.asarray(np.partition(distances, count - 1, axis=1)[:, :count].mean(axis=1))
