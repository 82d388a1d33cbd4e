"""LIBSVM-format features: which indices occur, and the column that each one gets."""

from __future__ import annotations

from functools import cached_property

import msgspec
import numpy as np

from svmcli.core.dataset import Array, Matrix
from svmcli.core.errors import SvmcliError
from svmcli.core.limits import MAX_INDEX, MAX_MAGNITUDE
from svmcli.core.wording import counted
from svmcli.features.cells.parse import CellParser, far_outside
from svmcli.features.columns.base import require
from svmcli.io.rows import Rows

# A table up to this index takes 16 MB. Past it, a binary search finds the columns.
_LARGEST_LOOKUP = 1 << 22


class IndexMap(msgspec.Struct, frozen=True, dict=True, eq=False):
    """Only indices that occur get a column, so memory follows the data and not the largest index."""

    indices: Array
    is_sparse: bool
    lump_unseen: bool = False
    ranges: Array | None = None  # of dense data: the least and greatest value of each column

    def __post_init__(self) -> None:
        indices, ranges = self.indices, self.ranges
        require(indices.ndim == 1 and indices.dtype.kind == "i" and self.width, "list of indices")
        require(
            ((indices >= 0) & (indices <= MAX_INDEX)).all() and (np.diff(indices) > 0).all(),
            "list of indices",
        )
        if ranges is not None:
            require(ranges.shape == (2, len(indices)) and ranges.dtype == np.float64, "shape of the ranges")
            require((np.abs(ranges) <= MAX_MAGNITUDE).all(), "ranges")

    @property
    def width(self) -> int:
        return len(self.indices) + self.lump_unseen

    @property
    def first_index(self) -> int:
        """The index that the first column of a matrix stands for."""
        return 0 if len(self.indices) and self.indices[0] == 0 else 1

    @property
    def n(self) -> int:
        """The count of features as LIBSVM gives it, unless the indices are scattered, as hashes are."""
        largest = int(self.indices.max(initial=0)) + 1 - self.first_index
        return largest if 10 * len(self.indices) >= largest else len(self.indices)

    @cached_property
    def _lookup(self) -> Array | None:
        largest = int(self.indices.max(initial=0))
        if largest > _LARGEST_LOOKUP:
            return None
        lookup = np.full(largest + 2, -1, np.int32)
        lookup[self.indices] = np.arange(len(self.indices))
        return lookup

    def columns_of(self, indices: Array) -> Array:
        """The column of each index, or -1."""
        if self._lookup is not None:
            return self._lookup.take(indices, mode="clip")
        columns = np.searchsorted(self.indices, indices)
        return np.where(self.indices.take(columns, mode="clip") == indices, columns, -1)

    def transform(self, rows: Rows, parser: CellParser) -> Matrix:
        """Encode new rows, and count what training never saw."""
        check_magnitudes(rows, parser)
        columns = self.columns_of(rows.indices)
        is_unseen = (columns < 0) & (rows.values != 0)
        if is_unseen.any() and not self.lump_unseen:
            at = int(np.argmax(is_unseen))
            first = f"index {rows.indices[at]} ({parser.where(rows.row_of_each_value()[at])})"
            parser.findings.tally(
                "unseen",
                "",
                int(is_unseen.sum()),
                lambda count: f"Ignored {counted(count, 'value')} at indices unseen in training, such as {first}.",
            )
        X = self.matrix(rows, columns)
        if self.ranges is not None and not self.is_sparse:
            low, high = self.ranges
            for i in np.flatnonzero(far_outside(X[:, : len(low)], low, high).any(axis=0)):
                parser.check_range(f"index {self.indices[i]}", X[:, i], low[i], high[i])
        elif self.ranges is not None:  # a stock model of scaled data, given no range file
            largest = abs(X[:, : len(self.indices)]).max(axis=1).toarray().ravel()
            parser.check_range("with no --restore, a value", largest, -1, 1)
        return X

    def matrix(self, rows: Rows, columns: Array | None = None, out: Array | None = None) -> Matrix:
        """`out` is an array of zeros for dense rows to go into."""
        columns = self.columns_of(rows.indices) if columns is None else columns
        values, starts = rows.values, rows.starts
        is_kept = (columns >= 0) & (values != 0) if self.is_sparse else columns >= 0
        if not is_kept.all():
            kept = np.flatnonzero(is_kept)
            values, columns, starts = values[kept], columns[kept], np.searchsorted(kept, starts)
        if not self.is_sparse:
            X: Matrix = np.zeros((len(rows), self.width)) if out is None else out
            X.ravel()[np.repeat(np.arange(len(rows)) * self.width, np.diff(starts)) + columns] = values
            return X
        from scipy import sparse

        X = sparse.csr_array((values, columns, starts), shape=(len(rows), len(self.indices)))
        if self.lump_unseen:
            squares = np.bincount(rows.row_of_each_value()[~is_kept], rows.values[~is_kept] ** 2, len(rows))
            X = sparse.hstack([X, sparse.csr_array(np.sqrt(squares)[:, None])], format="csr")
        return canonical(X)


def canonical(X: Matrix) -> Matrix:
    X.indices, X.indptr = X.indices.astype(np.int32, copy=False), X.indptr.astype(np.int32, copy=False)
    X.sum_duplicates()
    return X


def check_magnitudes(rows: Rows, parser: CellParser) -> None:
    if (is_huge := np.abs(rows.values) > MAX_MAGNITUDE).any():
        at = int(np.argmax(is_huge))
        raise SvmcliError(
            f"{parser.where(rows.row_of_each_value()[at])}: the value {rows.values[at]:g} at index "
            f"{rows.indices[at]} is beyond the limit of {MAX_MAGNITUDE:g}.",
            hint="Correct it, or change its units.",
        )
