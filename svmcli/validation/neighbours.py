"""A quick probe for leaks between folds: each row is answered by its nearest neighbour, which gains most from one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from svmcli.core.dataset import Array, Dataset, dense, is_sparse, squared_norms
from svmcli.validation.splits import Split

# Rows asked about, within a budget of distances and of the products behind them.
MOST_ASKED, LEAST_ASKED, MOST_DISTANCES, MOST_PRODUCTS = 600, 150, 12e6, 2e9
# A leak adds this share to the error, and this share of the error of guessing, by this many standard errors.
LEAST_RISE, LEAST_SHARE, LEAST_ERRORS = 0.15, 0.05, 3
# Neighbours in the file are alike if this share of the rows have their nearest neighbour close by.
LEAST_ADJACENT = 0.25
# They cannot be, unless this share are nearer to the next row than to another of their class. Chance gives a half.
LEAST_NEARER_TO_NEXT = 0.6


def may_be_in_runs(data: Dataset) -> bool:
    """A first look at the file's order, which costs next to nothing."""
    generator = np.random.default_rng(0)
    rows = generator.permutation(len(data) - 1)[:MOST_ASKED]
    by_class = np.lexsort((generator.random(len(data)), data.y if data.y.dtype.kind != "f" else np.zeros(len(data))))
    others = np.roll(by_class, 1)[np.argsort(by_class)[rows]]
    X = data.X[rows]
    factors = 1 if is_sparse(X) else _factors(X)
    to_next, to_other = (squared_norms((X - data.X[them]) * factors) for them in (rows + 1, others))
    return bool(np.mean(to_next < to_other) > LEAST_NEARER_TO_NEXT)


class Neighbours:
    """Distances from some rows to all, over the chosen features, each divided by its spread."""

    def __init__(self, data: Dataset, features: Array) -> None:
        m, X = len(data), data.X[:, features]
        X = X if is_sparse(X) else (X - X.mean(axis=0)) * _factors(X)
        X = X.astype(np.float32)
        work = X.nnz if is_sparse(X) else X.size
        count = int(np.clip(min(MOST_DISTANCES / m, MOST_PRODUCTS / (work + 1)), LEAST_ASKED, MOST_ASKED))
        self._asked = np.sort(np.random.default_rng(0).permutation(m)[:count])
        self._distances = squared_norms(X) - 2 * dense(X[self._asked] @ X.T)
        # Or the first of equally near rows would always be taken, and in a sorted file it has the first label.
        self._distances += 1e-3 * np.random.default_rng(1).random(m, np.float32)
        self._is_amount = data.y.dtype.kind == "f"
        self._y = np.searchsorted(np.sort(data.y), data.y) / m if self._is_amount else data.y

    def leak(self, usual: Sequence[Split], strict: Sequence[Split]) -> bool:
        """Whether answers are clearly better under the `usual` splits than under the `strict` ones."""
        nearest = np.array([self._nearest(usual), self._nearest(strict)])
        both = (nearest >= 0).all(axis=0)
        if np.count_nonzero(both) < 10:
            return False
        easy, hard = self._errors(self._asked[both], nearest[:, both])
        guessing = self._errors(np.arange(len(self._y)), np.random.default_rng(0).permutation(len(self._y))).mean()
        luck = LEAST_ERRORS * (hard - easy).std() / np.sqrt(len(easy))
        return bool((hard - easy).mean() > max(LEAST_RISE * easy.mean(), LEAST_SHARE * guessing, luck))

    def are_adjacent(self, usual: Sequence[Split]) -> bool:
        """Whether rows tend to lie beside their nearest neighbour in the file."""
        nearest = self._nearest(usual)
        gaps = np.abs(nearest - self._asked)[nearest >= 0]
        return len(gaps) > 0 and bool(np.mean(gaps <= max(len(self._y) // 100, 3)) > LEAST_ADJACENT)

    def _nearest(self, splits: Sequence[Split]) -> Array:
        """Among the rows that are fitted when each asked row is held out; -1 if it never is."""
        nearest = np.full(len(self._asked), -1)
        for split in splits:
            barred = np.full(len(self._y), np.inf, np.float32)
            barred[split.train] = 0
            held = np.isin(self._asked, split.test)
            nearest[held] = (self._distances[held] + barred).argmin(axis=1)
        return nearest

    def _errors(self, rows: Array, answering: Array) -> Array:
        gaps = self._y[rows] - self._y[answering]
        return np.asarray(gaps**2 if self._is_amount else gaps != 0, float)


def _factors(X: Array) -> Array:
    """0/1 features stay as they are, or a rare category would outweigh all else."""
    spread = np.where(((X == 0) | (X == 1)).all(axis=0), 1, X.std(axis=0))
    return np.asarray(1 / np.where(spread, spread, 1))
