"""Rows in the solvers' own layout, built with numpy: runs of (index, value), each ended by index -1."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array, Matrix, is_sparse, nonzeros

NODE = np.dtype([("index", "i4"), ("value", "f8")], align=True)


@dataclass(frozen=True)
class Nodes:
    memory: Array  # kept alive here, since the solvers hold only addresses
    addresses: Array
    features: int

    def take(self, rows: Array) -> Nodes:
        """A subset of rows. Nothing is copied but their addresses."""
        return Nodes(self.memory, self.addresses[rows], self.features)


def feature_nodes(X: Matrix, *, bias: bool = False) -> Nodes:
    """Features are numbered from 1, as LIBLINEAR requires. `bias` appends a feature that is always 1."""
    m, n = X.shape
    extra = 1 + bias
    if is_sparse(X) or 2 * nonzeros(X) < X.size:  # the solvers' time goes by nodes, so zeros are left out
        counts, columns, values = _nonzero_entries(X)
        bounds = np.append(0, np.cumsum(counts + extra, dtype=np.int64))
        memory = np.zeros(bounds[-1], NODE)
        slots = np.arange(len(values)) + extra * np.repeat(np.arange(m), counts)
        memory["index"][slots], memory["value"][slots] = columns + 1, values
    else:
        bounds = (n + extra) * np.arange(m + 1, dtype=np.int64)
        memory = np.zeros(bounds[-1], NODE)
        table = memory.reshape(m, n + extra)
        table["index"][:, :n], table["value"][:, :n] = np.arange(1, n + 1), X
    memory["index"][bounds[1:] - 1] = -1
    if bias:
        memory[bounds[1:] - 2] = (n + 1, 1.0)
    return Nodes(memory, (memory.ctypes.data + NODE.itemsize * bounds[:-1]).astype(np.uintp), n + bias)


def _nonzero_entries(X: Matrix) -> tuple[Array, Array, Array]:
    """How many each row has, their columns and their values."""
    if is_sparse(X):
        return np.diff(X.indptr), X.indices, X.data
    kept = X != 0
    return kept.sum(axis=1), np.flatnonzero(kept) % X.shape[1], X[kept]


class Gram:
    """A precomputed kernel matrix for LIBSVM, in half the usual memory.

    LIBSVM finds K(i, j) as `row_i[serial_j].value` and never reads a node's index. So two rows are
    interleaved, each one's values lying where the other's indices would be.
    """

    def __init__(self, size: int) -> None:
        pairs = (size + 1) // 2
        memory = np.empty(1 + pairs * (size + 1) * 2)
        self._cells = memory[1:].reshape(pairs, size + 1, 2)
        self._cells[:, 0, :] = np.arange(1, 2 * pairs + 1).reshape(pairs, 2)
        rows = np.arange(size, dtype=np.int64)
        addresses = memory.ctypes.data + 8 * (rows // 2 * (size + 1) * 2 + rows % 2)
        self.nodes = Nodes(memory, addresses.astype(np.uintp), size)

    def write(self, top: int, left: int, tile: Array) -> None:
        """Store a tile whose first cell is K(top, left). `top` must be even."""
        for parity in (0, 1):
            rows = tile[parity::2]
            self._cells[top // 2 : top // 2 + len(rows), 1 + left : 1 + left + tile.shape[1], parity] = rows

    def add_to_diagonal(self, values: Array, start: int = 0) -> None:
        rows = start + np.arange(len(values))
        self._cells[rows // 2, 1 + rows, rows % 2] += values

    def write_last_rows(self, rows: Array, diagonal: float) -> None:
        """Store the last few rows' similarities to all earlier ones. Among themselves they have only a diagonal."""
        count, start = rows.shape
        whole = np.hstack([rows, diagonal * np.eye(count)])
        self.write(0, start, rows.T)
        for row, values in enumerate(whole, start):
            self._cells[row // 2, 1:, row % 2] = values

    def times(self, vector: Array) -> Array:
        """K @ vector, over the leading rows and columns."""
        size = len(vector)
        with np.errstate(all="ignore"):  # an odd row's partner may hold anything
            return np.asarray(vector @ self._cells[: (size + 1) // 2, 1 : 1 + size]).ravel()[:size]

    @staticmethod
    def bytes_for(size: int) -> int:
        return 8 * size * size
