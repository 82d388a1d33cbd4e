"""A quick probe for leaks between folds: each row is answered by its nearest neighbour, which gains most from one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, dense, is_sparse, spans, squared_norms
from svmcli.validation.splits import Split

# Rows asked about, within a budget of distances and of the products behind them.
MOST_ASKED, LEAST_ASKED, MOST_DISTANCES, MOST_PRODUCTS = 600, 150, 4_000_000, 5e8
# A leak adds this share to the error, and this share of the error of guessing, by this many standard errors.
LEAST_RISE, LEAST_SHARE, LEAST_ERRORS = 0.15, 0.05, 3


class Neighbours:
    """For some rows `among` these, the nearest of the others over the chosen features, each divided by its spread."""

    def __init__(self, data: Dataset, features: Array, among: Array | None = None) -> None:
        m, X = len(data), data.X
        if is_sparse(X):
            X = X[:, features].astype(np.float32)
        else:
            some = X[some_rows(m)]
            X = (X - some.mean(axis=0)).astype(np.float32).take(features, axis=1)
            X *= _factors(some[:, features])
        self._X = X
        work = X.nnz if is_sparse(X) else X.size
        count = int(np.clip(min(MOST_DISTANCES / m, MOST_PRODUCTS / (work + 1)), LEAST_ASKED, MOST_ASKED))
        self.asked = np.sort(some_rows(m, count) if among is None else among[some_rows(len(among), count)])
        # Or the first of equally near rows would always be taken, and in a sorted file it has the first label.
        self._norms = squared_norms(self._X) + 1e-3 * np.random.default_rng(1).random(m, np.float32)
        self._y = np.searchsorted(np.sort(data.y), data.y) / m if data.y.dtype.kind == "f" else data.y

    def nearest(self, splits: Sequence[Split]) -> Array:
        """Among the rows that are fitted when each asked row is held out; -1 if it never is."""
        nearest = np.full(len(self.asked), -1)
        for split in splits:
            norms = np.full(len(self._y), np.inf, np.float32)
            norms[split.train] = self._norms[split.train]
            if (held := np.isin(self.asked, split.test)).any():
                nearest[held] = np.concatenate([d.argmin(axis=1) for d in _distances(self._X, self.asked[held], norms)])
        return nearest

    def is_better(self, answering: Array, others: Array) -> bool:
        """Whether the asked rows are clearly better answered by the first rows than by the `others`."""
        both = (answering >= 0) & (others >= 0)
        if np.count_nonzero(both) < 10:
            return False
        easy, hard = (errors(self._y, self.asked[both], rows[both]) for rows in (answering, others))
        guessing = errors(self._y, np.arange(len(self._y)), some_rows(len(self._y), len(self._y))).mean()
        luck = LEAST_ERRORS * (hard - easy).std() / np.sqrt(len(easy))
        return bool((hard - easy).mean() > max(LEAST_RISE * easy.mean(), LEAST_SHARE * guessing, luck))


def errors(y: Array, rows: Array, answering: Array) -> Array:
    gaps = y[rows] - y[answering]
    return np.asarray(gaps**2 if y.dtype.kind == "f" else gaps != 0, float)


def some_rows(m: int, count: int = MOST_ASKED) -> Array:
    return np.random.default_rng(0).permutation(m)[:count]


def mates(codes: Array) -> Array:
    """For each row, another of its code, drawn at random; or itself, if there is none."""
    order = np.lexsort((np.random.default_rng(1).random(len(codes)), codes))
    is_last = np.append(np.diff(codes[order]) != 0, True)
    following = np.roll(order, -1)
    following[is_last] = order[np.roll(is_last, 1)]
    found = np.empty_like(order)
    found[order] = following
    return found


def share_nearer(X: Matrix, features: Array, rows: Array, these: Array, those: Array) -> float:
    """How many of the rows are nearer to one of `these` than to one of `those`: a half by chance. It is cheap."""
    own, first, second = (X[some][:, features] for some in (rows, these, those))
    factors = 1 if is_sparse(X) else _factors(own)
    leads = squared_norms((own - second) * factors) - squared_norms((own - first) * factors)
    return float(np.sign(leads).mean() + 1) / 2


def nearest_rows(X: Array, asked: Array, count: int) -> Array:
    """The `count` rows nearest to each asked one, itself among them, in no order."""
    parts = (np.argpartition(d, count - 1, axis=1)[:, :count].copy() for d in _distances(X, asked, squared_norms(X)))
    return np.concatenate(list(parts))


def _distances(X: Matrix, asked: Array, norms: Array) -> Iterator[Array]:
    """Squared, and less the asked row's own norm. A few rows at a time, to bound the memory."""
    for span in spans(len(asked), MOST_DISTANCES // max(X.shape)):
        yield -2 * dense(X[asked[span]]) @ X.T + norms


def _factors(X: Array) -> Array:
    """0/1 features stay as they are, or a rare category would outweigh all else."""
    spread = np.where(((X == 0) | (X == 1)).all(axis=0), 1, X.std(axis=0))
    return np.asarray(1 / np.where(spread, spread, 1))
