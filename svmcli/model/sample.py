"""A few encoded training rows, kept in the model: what a usual row is, for importance and reasons to compare with."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array, Matrix, entries, nonzeros
from svmcli.features.encoder import Encoder

# 500 rows put a column's share within about a tenth of itself. Long rows are fewer, to add about 1 MB at most.
MOST_ROWS, FEWEST_ROWS, MOST_VALUES = 500, 16, 80_000


@dataclass(frozen=True, eq=False)
class Sample:
    """The values that are not zero, and the place of each in the rows laid end to end."""

    rows: int
    places: Array
    values: Array

    @staticmethod
    def of(X: Matrix, encoder: Encoder, seed: int, *, whole_rows: bool) -> Sample | None:
        """Without `whole_rows` each column is shuffled by itself, so a model that held no rows still holds none."""
        if len(encoder.used) == 1 and encoder.used[0].is_text:
            return None  # there is nothing to rank, and a word is compared with its absence
        generator = np.random.default_rng(seed)
        X = some_rows(X, generator)
        rows, features, values = entries(X)
        if not whole_rows:
            rows = _scattered(rows, _kept_together(encoder)[features], X.shape[0], generator)
        places = rows.astype(np.int64) * encoder.width + features
        order = np.argsort(places)
        return Sample(X.shape[0], places[order], values[order].astype(np.float64))

    def matrix(self, encoder: Encoder) -> Matrix:
        shape, places = (self.rows, encoder.width), np.divmod(self.places, encoder.width)
        if encoder.is_sparse:
            from scipy import sparse

            return sparse.csr_array((self.values, places), shape=shape)
        X = np.zeros(shape)
        X[places] = self.values
        return X


def some_rows(X: Matrix, generator: np.random.Generator) -> Matrix:
    X = X[generator.choice(X.shape[0], min(X.shape[0], MOST_ROWS), replace=False)]
    return X[: max(MOST_VALUES * X.shape[0] // max(nonzeros(X), 1), FEWEST_ROWS)]


def _kept_together(encoder: Encoder) -> Array:
    """Equal for the features of one cell, but for a text, whose words would spell it."""
    together = np.arange(encoder.width)
    for column, features in encoder.column_places():
        if not column.is_text:
            together[features] = features.start
    return together


def _scattered(rows: Array, columns: Array, count: int, generator: np.random.Generator) -> Array:
    """A new row for each value. A column's filled cells go to neighbouring rows, in a random order."""
    cells, cell_of_value = np.unique(columns.astype(np.int64) * count + rows, return_inverse=True)
    ranks = np.argsort(np.lexsort((generator.random(len(cells)), cells // count)))
    shifts = generator.integers(count, size=columns.max(initial=0) + 1)
    return np.asarray(((ranks + shifts[cells // count]) % count)[cell_of_value])
