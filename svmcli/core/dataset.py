"""Numbers only: the matrices that pass between reading and solving."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A dense array or a scipy `csr_array`. scipy is imported only where sparse data turns up.
Matrix: TypeAlias = Any


@dataclass(frozen=True)
class Dataset:
    """m examples of n features. `y` holds class numbers 0..k-1, or values for regression."""

    X: Matrix
    y: Array
    weights: Array | None = None  # how much each row counts
    groups: Array | None = None  # rows with one number stay on one side of every split
    times: Array | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Array | slice) -> Dataset:
        return Dataset(**{name: column[rows] for name, column in vars(self).items() if column is not None})

    @property
    def row_weights(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    def with_features(self, X: Matrix) -> Dataset:
        return replace(self, X=X)


def is_sparse(X: Matrix) -> bool:
    return not isinstance(X, np.ndarray)


def dense(X: Matrix) -> Array:
    array: Array = X.toarray() if is_sparse(X) else X
    return array


def dense_columns(X: Matrix, columns: Array) -> Array:
    """A copy."""
    return dense(X[:, columns]) if is_sparse(X) else np.asarray(X.take(columns, axis=1))


def stack(blocks: Sequence[Matrix]) -> Matrix:
    if len(blocks) == 1:
        return blocks[0]
    if not any(map(is_sparse, blocks)):
        return np.concatenate(blocks)
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")


def join(parts: Sequence[Dataset]) -> Dataset:
    """Weights, groups and times are kept where every part has them."""
    shared = [name for name in vars(parts[0]) if all(getattr(part, name) is not None for part in parts)]
    return Dataset(**{name: stack([getattr(part, name) for part in parts]) for name in shared})


def extremes(values: Array) -> tuple[float, float]:
    """The least and the greatest, passing over NaN. One value needs no reduction, which costs ten times as much."""
    return (values.item(),) * 2 if len(values) == 1 else (np.fmin.reduce(values), np.fmax.reduce(values))


def nonzeros(X: Matrix) -> int:
    return int(X.nnz if is_sparse(X) else np.count_nonzero(X))


def entries(X: Matrix) -> tuple[Array, Array, Array]:
    """The row, column and value of each cell that is stored or, in a dense array, not zero."""
    if is_sparse(X):
        return np.repeat(np.arange(X.shape[0]), np.diff(X.indptr)), X.indices, X.data
    rows, columns = np.nonzero(X)
    return rows, columns, X[rows, columns]


def squared_norms(X: Matrix) -> Array:
    return np.asarray(X.multiply(X).sum(axis=1) if is_sparse(X) else np.einsum("ij,ij->i", X, X))


def fingerprints(X: Matrix) -> Array:
    """A number for each row, equal for equal rows."""
    factors = np.random.default_rng(0).random(X.shape[1]) + 1
    # Unlike BLAS, these add up equal rows in the same order.
    return np.asarray(X @ factors if is_sparse(X) else np.einsum("ij,j->i", X, factors))


def distinct_rows(X: Matrix, rows: Array) -> Array:
    """Those of `rows` that repeat no earlier one."""
    return np.asarray(rows[np.sort(np.unique(fingerprints(X[rows]), return_index=True)[1])])


def spans(count: int, size: int) -> Iterator[slice]:
    """Cut `count` rows into runs of at most `size`."""
    size = max(size, 1)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def rechunk(blocks: Iterable[Dataset], size: int) -> Iterator[Dataset]:
    """The same rows, in blocks of exactly `size` but for the last."""
    waiting: list[Dataset] = []
    count = 0
    for block in blocks:
        start = 0
        while start < len(block):
            waiting.append(block.take(slice(start, start + size - count)))
            start, count = start + len(waiting[-1]), count + len(waiting[-1])
            if count == size:
                yield join(waiting)
                waiting, count = [], 0
    if waiting:
        yield join(waiting)
