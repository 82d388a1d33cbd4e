"""Local models. A tree cuts the space into cells, and the training rows in a cell are that cell's own landmarks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, entries, spans, squared_norms
from svmcli.core.threads import parallel_map
from svmcli.features.scaler import Scaler
from svmcli.model.kernels import Kernel

ROWS_AT_ONCE = 512  # so that each step finds them in the processor's cache


@dataclass(frozen=True, eq=False)
class Tree:
    """Node i sends a row on to node 2i + 2 if it lies past the threshold, and else to 2i + 1. Leaves come last."""

    directions: Array
    thresholds: Array

    @property
    def depth(self) -> int:
        return len(self.thresholds).bit_length()

    def cells_of(self, X: Matrix) -> Array:
        cells = np.zeros(X.shape[0], np.intp)
        for run in spans(len(cells), ROWS_AT_ONCE):
            rows, nodes = dense(X[run])[:, : self.directions.shape[1]], cells[run]
            for _ in range(self.depth):
                nodes[:] = (
                    2 * nodes + 1 + (np.einsum("ij,ij->i", rows, self.directions[nodes]) > self.thresholds[nodes])
                )
        return cells - len(self.thresholds)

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

    def squared_distances(self, Z: Array) -> Array:
        Z = Z - self._origin
        rows = np.column_stack([Z.take(self._varying, axis=1), squared_norms(Z), np.ones(len(Z))])
        return np.asarray(rows @ self._centres.T)


@dataclass(frozen=True, eq=False)
class Cells:
    tree: Tree
    scaler: Scaler  # the model's own: the rows are kept unscaled, which takes far less room
    factors: Array  # from the scaled features to those of the local kernel
    rows: PackedRows
    starts: Array  # cell i has the rows from starts[i] to starts[i + 1]
    weights: Array

    def __len__(self) -> int:
        return len(self.starts) - 1

    def sums(self, X: Matrix, kernel: Kernel) -> Array:
        """What its cell adds to the scores of each scaled row."""
        sums, members = np.zeros((X.shape[0], self.weights.shape[1])), self.tree.members(self.tree.cells_of(X))

        def add(cell: int) -> None:
            neighbourhood, weights = self._neighbourhood(cell), self.weights[self.run(cell)]
            for run in spans(len(members[cell]), ROWS_AT_ONCE):
                rows = members[cell][run]
                sums[rows] = kernel.finish(neighbourhood.squared_distances(local(X[rows], self.factors))) @ weights

        parallel_map(add, [cell for cell in np.flatnonzero(np.diff(self.starts)).tolist() if len(members[cell])])
        return sums

    def run(self, cell: int) -> slice:
        return slice(*self.starts[cell : cell + 2])

    def unscaled_rows(self, cell: int) -> Array:
        return self.rows.dense(self.run(cell), len(self.scaler.factor))

    def _neighbourhood(self, cell: int) -> Neighbourhood:
        """Together they may take a gigabyte, so one is kept only once it has been needed twice."""
        if not (found := self._known.get(cell)):
            found = Neighbourhood(local(self.scaler.apply(self.unscaled_rows(cell)), self.factors))
            self._known[cell] = found if cell in self._known else None
        return found

    @cached_property
    def _known(self) -> dict[int, Neighbourhood | None]:
        return {}


def local(X: Matrix, factors: Array) -> Array:
    """The local kernel's features of scaled rows."""
    return np.asarray(dense(X)[:, : len(factors)] * factors)
