"""How each column was distributed in training: quantiles and shares, one column at a time, and so no row."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, dense_columns, is_sparse
from svmcli.features.columns import AnyColumn, Category, Mixed
from svmcli.features.encoder import Encoder

MOST_ROWS, FEWEST_ROWS, MOST_VALUES = 20_000, 1_000, 2_000_000  # that are summarised
MOST_TERMS = 2_000  # of the words and sparse indices, only the commonest are
MOST_STEPS, FEWEST_STEPS, STEPS_IN_ALL = 32, 4, 4_000  # between a distribution's quantiles
_TAILS = np.array([0, 0.002, 0.01, 0.99, 0.998, 1])


class Distribution(NamedTuple):
    """Some of the values, rising, with the share of cells below each, and up to it. Empty cells come after all."""

    values: Array
    below: Array
    up_to: Array

    @property
    def filled(self) -> float:
        return float(self.up_to.max(initial=0))

    def quantile(self, shares: Array | list[float]) -> Array:
        """Of the cells that are not empty."""
        if not len(self.values):
            return np.full(len(shares), np.nan)
        knots = np.column_stack([self.below, self.up_to]).ravel()
        return np.asarray(np.interp(np.multiply(shares, self.filled), knots, self.values.repeat(2)))


@dataclass(frozen=True, eq=False)
class Distributions:
    """Laid end to end. `counts` has two columns: the cells below each value, and those up to it."""

    rows: int
    starts: Array
    values: Array
    counts: Array

    @staticmethod
    def of(cells: Array, steps: Array) -> Distributions:
        """`cells` has a row for each distribution, with NaN for empty. One with few values keeps them all."""
        cells, rows = np.sort(cells), cells.shape[1]
        is_filled, is_first = ~np.isnan(cells), np.ones(cells.shape, bool)
        is_first[:, 1:] = cells[:, 1:] != cells[:, :-1]
        is_first &= is_filled
        starts, counts = [0], []
        for firsts, filled, most in zip(map(np.flatnonzero, is_first), is_filled.sum(axis=1), steps, strict=True):
            runs = np.column_stack([firsts, np.append(firsts, filled)[1:]])
            if len(runs) > most:
                ranks = np.append(np.arange(most) / most, _TAILS) * (filled - 1)
                runs = runs[np.unique(firsts.searchsorted(ranks, side="right") - 1)]
            counts.append(runs)
            starts.append(starts[-1] + len(runs))
        runs = np.concatenate([np.zeros((0, 2), int), *counts])
        values = cells[np.repeat(np.arange(len(cells)), np.diff(starts)), runs[:, 0]]
        return Distributions(rows, np.array(starts, np.int64), values, runs.astype(np.uint16))

    def each(self) -> list[Distribution]:
        below, up_to = self.counts.T / self.rows
        return [Distribution(self.values[a:b], below[a:b], up_to[a:b]) for a, b in pairwise(self.starts.tolist())]


class Part(NamedTuple):
    """What one distribution is of: a column, one of the numbers in a mixed one, a word, or a LIBSVM index."""

    group: int  # among the encoder's groups
    column: AnyColumn | None
    feature: int
    levels: int = 0  # of a category: its 0/1 features, which are told by their number, or by -1 for none of them
    gap: int | None = None  # the feature that marks an empty cell


@dataclass(frozen=True, eq=False)
class Profile:
    features: Array  # where each part starts
    cells: Distributions  # of each part
    answers: Distributions | None = None
    importance: Array | None = None  # a rough one, of each part's column
    clock: str | None = None  # the column that put the rows in order of time

    @staticmethod
    def of(X: Matrix, encoder: Encoder) -> Profile | None:
        """Of encoded rows."""
        if encoder.sequence:
            return None
        X, is_term = some_rows(X, MOST_ROWS), np.full(encoder.width, encoder.sparse_input)
        is_start = np.full(encoder.width, not encoder.used)
        for column, place in encoder.column_places():
            is_term[place] = column.is_text
            is_start[place][: column.amounts + 1 if isinstance(column, Mixed) else 1] = True
        if is_term.any():
            held = np.asarray((X != 0).sum(axis=0)).ravel() * is_term
            commonest = np.argsort(-held, kind="stable")[:MOST_TERMS]
            is_start &= ~is_term
            is_start[commonest[held[commonest] > 0]] = True
        features = np.flatnonzero(is_start)
        parts, X = parts_of(encoder, features), X[: max(MOST_VALUES // max(len(features), 1), FEWEST_ROWS)]
        steps = np.clip(STEPS_IN_ALL // max(int(np.sum(~is_term[features])), 1), FEWEST_STEPS, MOST_STEPS)
        steps = np.maximum(np.where(is_term[features], FEWEST_STEPS, steps), [part.levels + 1 for part in parts])
        return Profile(features, Distributions.of(cells_of(X, parts), steps))

    def by_feature(self) -> dict[int, Distribution]:
        """A column's is found by the number of its first feature."""
        return dict(zip(self.features.tolist(), self.cells.each(), strict=True))


def parts_of(encoder: Encoder, features: Array) -> list[Part]:
    if encoder.index_map:
        return [Part(feature, None, feature) for feature in features.tolist()]
    places, parts = encoder.column_places(), []
    groups = np.searchsorted([place.stop for _, place in places], features, side="right")
    for group, feature in zip(groups.tolist(), features.tolist(), strict=True):
        column, place = places[group]
        is_category = isinstance(column, Category | Mixed) and feature == place.start + column.amounts
        has_gap = column.knows_gaps and not (column.is_text or isinstance(column, Category | Mixed))
        parts.append(
            Part(group, column, feature, is_category * (place.stop - feature), place.stop - 1 if has_gap else None)
        )
    return parts


def cells_of(X: Matrix, parts: list[Part]) -> Array:
    """One number for each part of each encoded row, shaped (parts, rows)."""
    X = X.tocsc() if is_sparse(X) else X
    cells = np.array(dense_columns(X, np.array([part.feature for part in parts], int)).T, float, order="C")
    for own, part in zip(cells, parts, strict=True):
        if part.levels:
            own[:] = X[:, part.feature : part.feature + part.levels] @ np.arange(1.0, part.levels + 1) - 1
        elif part.gap is not None:
            own[dense(X[:, part.gap : part.gap + 1])[:, 0] != 0] = np.nan
    return cells


def some_rows(X: Matrix, most: int) -> Matrix:
    """In a random order, and fewer where they are long."""
    values = X.nnz // X.shape[0] if is_sparse(X) else X.shape[1]
    count = min(X.shape[0], most, max(MOST_VALUES // max(values, 1), FEWEST_ROWS))
    return X[np.random.default_rng(0).choice(X.shape[0], count, replace=False)]


def rows_of(encoder: Encoder, count: int, rows: Array, features: Array, values: Array) -> Matrix:
    """So many encoded rows, which are zero but for these values."""
    if encoder.is_sparse:
        from scipy import sparse

        return sparse.csr_array((values, (rows, features)), shape=(count, encoder.width))
    X = np.zeros((count, encoder.width))
    X[rows, features] = values
    return X
