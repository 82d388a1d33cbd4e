"""Local models. A tree cuts the space into cells, and the training rows in a cell are that cell's own landmarks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense_columns, entries, spans, squared_norms
from svmcli.core.threads import parallel_map
from svmcli.features.scaler import Scaler
from svmcli.model.kernels import Kernel
from svmcli.model.terms.base import Shape, Term, check_array, check_places, check_scaler, require

if TYPE_CHECKING:
    from svmcli.io.onnx import Graph

MOST_ROWS_IN_A_CELL = 30_000  # a cell is held dense
TILE_VALUES = 200_000
ROWS_AT_ONCE = 512  # so that each step finds them in the processor's cache


@dataclass(frozen=True, eq=False)
class Tree:
    """Node i sends a row on to node 2i + 2 if it lies past the threshold, and else to 2i + 1. Leaves come last."""

    directions: Array
    thresholds: Array

    @property
    def depth(self) -> int:
        return len(self.thresholds).bit_length()

    def cells_of(self, X: Array) -> Array:
        cells = np.zeros(X.shape[0], np.intp)
        for run in spans(len(cells), ROWS_AT_ONCE):
            rows, nodes = X[run], cells[run]
            for _ in range(self.depth):
                nodes[:] = (
                    2 * nodes + 1 + (np.einsum("ij,ij->i", rows, self.directions[nodes]) > self.thresholds[nodes])
                )
        return cells - len(self.thresholds)

    def onnx(self, graph: Graph, X: str) -> str:
        """`cells_of`, as a value of the graph."""
        nodes = graph("Expand", [0], graph("Shape", X, end=1))
        for _ in range(self.depth):
            places = graph("ReduceSum", graph("Mul", X, graph("Gather", self.directions, nodes)), [1], keepdims=0)
            step = graph("Where", graph("Greater", places, graph("Gather", self.thresholds, nodes)), [2], [1])
            nodes = graph("Add", graph("Add", nodes, nodes), step)
        return graph("Sub", nodes, [len(self.thresholds)])

    def members(self, cells: Array) -> list[Array]:
        """The numbers of each cell's rows."""
        sizes = np.bincount(cells, minlength=len(self.thresholds) + 1)
        return np.split(np.argsort(cells, kind="stable"), np.cumsum(sizes)[:-1])


@dataclass(frozen=True, eq=False)
class PackedRows:
    """CSR, with each array in the narrowest type that holds it exactly."""

    data: Array
    indices: Array
    indptr: Array

    @staticmethod
    def of(X: Matrix) -> PackedRows:
        rows, features, values = entries(X)
        with np.errstate(invalid="ignore", over="ignore"):
            kind = next(
                kind for kind in (np.uint8, np.int16, np.float32, float) if (values.astype(kind) == values).all()
            )
        ends = np.searchsorted(rows, np.arange(X.shape[0] + 1))
        return PackedRows(values.astype(kind), features.astype(np.min_scalar_type(X.shape[1])), ends)

    @staticmethod
    def joined(parts: list[PackedRows]) -> PackedRows:
        sizes = np.concatenate([[0], *(np.diff(part.indptr) for part in parts)])
        data, indices = zip(*((part.data, part.indices) for part in parts), strict=True)
        return PackedRows(np.concatenate(data), np.concatenate(indices), np.cumsum(sizes))

    def dense(self, rows: slice, width: int) -> Array:
        ends, X = self.indptr[rows.start : rows.stop + 1], np.zeros((rows.stop - rows.start, width))
        stored = slice(ends[0], ends[-1])
        X[np.repeat(np.arange(len(X)), np.diff(ends)), self.indices[stored]] = self.data[stored]
        return X


class Neighbourhood:
    """The rows of one cell. Most ramps and categories are constant there, and need no product."""

    def __init__(self, Z: Array) -> None:
        self._origin = Z[0].copy()
        self._varying = np.flatnonzero((self._origin != Z).any(axis=0))
        own = Z.take(self._varying, axis=1) - self._origin[self._varying]
        self._centres = np.column_stack([-2 * own, np.ones(len(Z)), squared_norms(own)])

    def sums(self, Z: Array, kernel: Kernel, weights: Array) -> Array:
        Z = Z - self._origin
        rows = np.column_stack([Z.take(self._varying, axis=1), squared_norms(Z), np.ones(len(Z))])
        tiles = spans(len(weights), TILE_VALUES // len(rows))
        return np.asarray(sum(kernel.finish(rows @ self._centres[tile].T) @ weights[tile] for tile in tiles))


@dataclass(frozen=True, eq=False)
class Cells(Term):
    """The tree sees `x[features]`, and the kernel that times `factors`."""

    name = "cells"
    kernel: Kernel
    features: Array
    factors: Array
    tree: Tree
    scaler: Scaler  # whose leading features are the same: the rows are kept unscaled, which takes far less room
    rows: PackedRows
    starts: Array  # cell i has the rows from starts[i] to starts[i + 1]
    weights: Array

    @property
    def count(self) -> int:
        return len(self.starts) - 1

    def sums(self, X: Matrix, error: float = 0.0) -> Array:
        X = dense_columns(X, self.features)
        sums, cells = np.zeros((len(X), self.weights.shape[1])), self.tree.cells_of(X)
        members, used = self.tree.members(cells), np.unique(cells)

        def add(cell: int) -> None:
            neighbourhood, weights = self._neighbourhood(cell), self.weights[self._run(cell)]
            runs = [members[cell][run] for run in spans(len(members[cell]), ROWS_AT_ONCE)]
            parts = parallel_map(lambda rows: neighbourhood.sums(X[rows] * self.factors, self.kernel, weights), runs)
            sums[members[cell]] = np.vstack(parts)

        parallel_map(add, used[self.starts[used + 1] > self.starts[used]].tolist())
        return sums

    def check(self, shape: Shape) -> None:
        rows, leaves, count, width = self.rows, 2**self.tree.depth, len(self.weights), len(self.features)
        check_scaler(self.scaler, self.scaler.factor.size)
        check_places(self.features, shape.width, "cell")
        check_array(self.tree.directions, (leaves - 1, width), "tree of cells")
        check_array(self.tree.thresholds, (leaves - 1,), "tree of cells")
        check_array(self.factors, (width,), "cell")
        check_array(self.weights, (count, shape.outputs), "cell")
        for starts, runs, total in ((self.starts, leaves, count), (rows.indptr, count, rows.data.size)):
            check_array(starts, (runs + 1,), "cell", np.int64)
            require(starts[0] == 0 and starts[-1] == total and (np.diff(starts) >= 0).all(), "cell")
        require(rows.indices.shape == rows.data.shape == (rows.data.size,) and rows.indices.dtype.kind == "u", "cell")
        require(rows.data.dtype.kind in "uif" and np.isfinite(rows.data).all(), "cell")
        require(rows.indices.max(initial=0) < len(self.scaler.factor) and width <= self.scaler.width, "cell")
        require(self.kernel.is_euclidean and np.diff(self.starts).max() <= MOST_ROWS_IN_A_CELL, "cell")

    def onnx(self, graph: Graph, X: str) -> str:
        """Scaled rows would make a huge file, so the graph scales those of the cells that it needs."""
        rows, width, sizes = self.rows, len(self.scaler.factor), np.diff(self.starts)
        row_in_cell = np.arange(len(self.weights)) - np.repeat(self.starts[:-1], sizes)
        places = (np.repeat(row_in_cell * width, np.diff(rows.indptr)) + rows.indices).astype(np.int32)
        # Each cell ends in a row of no weight, and the batch starts with a spare row, so that neither is ever empty.
        weights = np.insert(self.weights, self.starts[1:], 0, axis=0)
        X = graph("Concat", np.zeros((1, len(self.features))), graph("Gather", X, self.features, axis=1), axis=0)
        cells = self.tree.onnx(graph, X)

        def add(sums: str, cell: str) -> str:
            def own(values: Array, starts: Array) -> str:
                return graph("Slice", values, graph("Gather", starts[:-1], cell), graph("Gather", starts[1:], cell))

            zeros, stored = graph("Expand", 0.0, graph("Gather", (sizes + 1) * width, cell)), rows.indptr[self.starts]
            filled = graph("ScatterElements", zeros, own(places, stored), graph.number(own(rows.data, stored)))
            Z = self.scaler.onnx(graph, graph("Reshape", filled, [-1, width]))
            members = graph("Transpose", graph("NonZero", graph("Equal", cells, cell)))
            A, B = (
                graph("Mul", side, self.factors)
                for side in (graph("GatherND", X, members), graph("Slice", Z, [0], [len(self.factors)], [1]))
            )
            products = graph("MatMul", graph("Add", A, A), graph("Transpose", B))
            lengths = graph("Add", graph.squared_lengths(A), graph("Transpose", graph.squared_lengths(B)))
            similarities = self.kernel.onnx_of_distances(graph, graph("Sub", lengths, products))
            own_weights = own(weights, self.starts + np.arange(self.count + 1))
            return graph("ScatterND", sums, members, graph("MatMul", similarities, own_weights))

        start = graph("MatMul", X, np.zeros((len(self.features), weights.shape[1])))
        sums = graph.fold(add, start, graph.column(graph("Unique", cells)))
        return graph("Slice", sums, [1], [2**62])

    def nanoseconds(self, values: float, sparse: bool) -> float:
        return len(self.weights) / self.count * (5 + 0.06 * len(self.features))

    def _run(self, cell: int) -> slice:
        return slice(*self.starts[cell : cell + 2])

    def _neighbourhood(self, cell: int) -> Neighbourhood:
        """Together they may take a gigabyte, so one is kept only once it has been needed twice."""
        if not (found := self._known.get(cell)):
            scaled = self.scaler.apply(self.rows.dense(self._run(cell), len(self.scaler.factor)))
            found = Neighbourhood(scaled[:, : len(self.factors)] * self.factors)
            self._known[cell] = found if cell in self._known else None
        return found

    @cached_property
    def _known(self) -> dict[int, Neighbourhood | None]:
        return {}
