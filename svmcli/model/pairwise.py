"""The costly half of every kernel: a distance or product for each pair of a row and a centre.

It does not depend on the kernel's width, so tuning computes it once and shares it.
"""

from __future__ import annotations

from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, is_sparse, spans, squared_norms

# BLAS on a dense copy beats a sparse product unless fewer cells than this are filled.
SPARSEST_FOR_BLAS = 0.02
MOST_DENSE_CELLS = 50_000_000


class Products:
    """row . centre"""

    def __init__(self, centres: Matrix, dtype: type[Any]) -> None:
        self.dtype = dtype
        self.sparse = stays_sparse(centres)
        self.centres = self._stored(centres)

    @property
    def stretch(self) -> int:
        """Sparse products have a high cost for each call, so their tiles are this many times as wide."""
        return 8 if self.sparse else 1

    def embed(self, rows: Matrix) -> Matrix:
        """Prepare rows once for any number of `pairs` calls."""
        return self._stored(rows)

    def embedded_centres(self) -> Matrix:
        """What `embed` would make of the centres."""
        return self.centres

    def subset(self, chosen: Array) -> Self:
        """The same measure, to the `chosen` centres alone."""
        other = copy(self)
        other.centres, other._transposed = self._stored(self.centres[chosen]), {}
        return other

    def pairs(self, embedded: Matrix, columns: slice) -> Array:
        """The measure between embedded rows and a run of centres, shaped (rows, centres)."""
        if not self.sparse:
            return dense(embedded @ self.centres[columns].T)
        key = (columns.start, columns.stop)
        if key not in self._transposed:
            self._transposed[key] = self.centres[columns].T.tocsr()
        return dense(embedded @ self._transposed[key])

    @cached_property
    def _transposed(self) -> dict[tuple[int, int], Matrix]:
        """Runs of sparse centres, in the layout that scipy would otherwise make again for every product."""
        return {}

    def _stored(self, X: Matrix) -> Matrix:
        if not self.sparse:
            return dense(X).astype(self.dtype, copy=False)
        from scipy import sparse

        return sparse.csr_array(X, dtype=self.dtype)


class Distances(Products):
    """|row - centre|^2, as one matrix product: (x, |x|^2, 1) . (-2c, 1, |c|^2).

    Measuring from the centres' mean keeps the digits of data that lies far from the origin.
    """

    def __init__(self, centres: Matrix, dtype: type[Any]) -> None:
        self.dtype = dtype
        self.sparse = stays_sparse(centres)
        self.origin = np.asarray(centres.mean(axis=0)) if centres.shape[0] else np.zeros(centres.shape[1])
        if self.sparse:
            self.centres = self._stored(centres)
            self.norms = squared_norms(self.centres)
        else:
            self.centres = self.embed(centres)
            self.norms = self.centres[:, -2].copy()
            self.centres[:, :-2] *= -2
            self.centres[:, -2], self.centres[:, -1] = 1, self.norms

    def embed(self, rows: Matrix) -> Matrix:
        if self.sparse:
            return self._stored(rows)
        embedded = np.empty((rows.shape[0], rows.shape[1] + 2), self.dtype)
        for run in spans(rows.shape[0], 4096):
            np.subtract(dense(rows[run]), self.origin, out=embedded[run, :-2], casting="same_kind")
        embedded[:, -2], embedded[:, -1] = squared_norms(embedded[:, :-2]), 1
        return embedded

    def embedded_centres(self) -> Matrix:
        if self.sparse:
            return self.centres
        embedded = self.centres * self.dtype(-0.5)
        embedded[:, -2], embedded[:, -1] = self.norms, 1
        return embedded

    def subset(self, chosen: Array) -> Self:
        other = super().subset(chosen)
        other.norms = self.norms[chosen]
        return other

    def pairs(self, embedded: Matrix, columns: slice) -> Array:
        products = super().pairs(embedded, columns)
        if not self.sparse:
            return products
        distances: Array = squared_norms(embedded)[:, None] - 2 * products + self.norms[columns]
        return distances


class Overlaps(Products):
    """The sum over features of min(row, centre). New data may dip below zero; that counts as zero."""

    def _stored(self, X: Matrix) -> Matrix:
        stored = super()._stored(X)
        return stored.maximum(0) if self.sparse else np.asfortranarray(np.maximum(stored, 0))

    def pairs(self, embedded: Matrix, columns: slice) -> Array:
        centres = self.centres[columns]
        total = np.zeros((embedded.shape[0], centres.shape[0]), self.dtype)
        if not self.sparse:
            for feature in range(centres.shape[1]):
                total += self._term(embedded[:, feature, None], centres[:, feature])
            return total
        # A term is zero unless both sides hold the feature, so only shared features are visited.
        left, right = embedded.tocsc(), centres.tocsc()
        for feature in np.flatnonzero((np.diff(left.indptr) > 0) & (np.diff(right.indptr) > 0)).tolist():
            a, b = (slice(*side.indptr[feature : feature + 2]) for side in (left, right))
            total[left.indices[a, None], right.indices[b]] += self._term(left.data[a, None], right.data[b])
        return total

    def _term(self, a: Array, b: Array) -> Array:
        smaller: Array = np.minimum(a, b)
        return smaller


class ChiSquares(Overlaps):
    """The sum over features of (a - b)^2 / (a + b), which is a + b - 4ab / (a + b)."""

    def pairs(self, embedded: Matrix, columns: slice) -> Array:
        totals = embedded.sum(axis=1)[:, None] + self.centres[columns].sum(axis=1)
        distances: Array = totals - 4 * super().pairs(embedded, columns)
        return distances

    def _term(self, a: Array, b: Array) -> Array:
        with np.errstate(divide="ignore", over="ignore"):  # 1/0 is infinite, which makes the term 0
            term: Array = 1 / a + 1 / b
        return np.divide(1, term, out=term)


class Substrings(Products):
    """The cosine between two texts' counts of substrings of 1 to `length` characters.

    A row holds a text's code points by position. With `positional`, substrings match only at the same place.
    """

    def __init__(self, centres: Matrix, dtype: type[Any], length: int, positional: bool) -> None:
        self.dtype, self.length, self.positional = dtype, length, positional
        self.known = np.unique(self._keys(centres)[1])
        counts = self._counts(centres)
        self.sparse = stays_sparse(counts)
        self.centres = self._stored(counts)

    def embed(self, rows: Matrix) -> Matrix:
        return self._stored(self._counts(rows))

    def _keys(self, texts: Matrix) -> tuple[Array, Array]:
        """Each substring's row, and a 64-bit hash that stands for it."""
        rows = np.repeat(np.arange(texts.shape[0]), np.diff(texts.indptr))
        codes = texts.data.astype(np.uint64)
        keys = texts.indices.astype(np.uint64) * np.uint64(self.positional) + np.uint64(1)
        found_rows, found_keys = [], []
        for extra in range(self.length):
            tails = codes[extra:]
            keys = (keys[: len(tails)] << np.uint64(21) ^ keys[: len(tails)] >> np.uint64(43)) + tails
            keys *= np.uint64(0x9E3779B97F4A7C15)
            within_row = rows[: len(tails)] == rows[extra:]
            found_rows.append(rows[extra:][within_row])
            found_keys.append(keys[within_row])
        return np.concatenate(found_rows), np.concatenate(found_keys)

    def _counts(self, texts: Matrix) -> Matrix:
        from scipy import sparse

        rows, keys = self._keys(texts)
        distinct, columns = np.unique(keys, return_inverse=True)
        shape = (texts.shape[0], len(distinct))
        counts = sparse.coo_array((np.ones(len(rows)), (rows, columns)), shape=shape).tocsr().tocoo()
        # Substrings that no centre holds match nothing, but still lengthen the row.
        norms = np.sqrt(np.bincount(counts.row, counts.data**2, shape[0]))
        kept = np.isin(distinct, self.known, assume_unique=True)[counts.col]
        places = (counts.row[kept], np.searchsorted(self.known, distinct)[counts.col[kept]])
        values = (counts.data / norms[counts.row])[kept]
        return sparse.csr_array((values, places), shape=(shape[0], len(self.known)))


def stays_sparse(X: Matrix) -> bool:
    cells = X.shape[0] * X.shape[1]
    return is_sparse(X) and (X.nnz < SPARSEST_FOR_BLAS * cells or cells > max(MOST_DENSE_CELLS, 4 * X.nnz))
