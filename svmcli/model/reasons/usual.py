"""Encoded rows like those of training: drawn from the model's profile, or else as its other parts suggest."""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, entries, is_sparse
from svmcli.features.columns import Boolean, Category, Date, Number
from svmcli.features.columns.dates import PERIODS
from svmcli.features.encoder import Encoder
from svmcli.features.scaler import Scaler
from svmcli.io.dates import DAY
from svmcli.model.model import Model
from svmcli.model.profile import Profile, parts_of, rows_of, some_rows
from svmcli.model.terms import KernelTerm

# 500 rows put a column's share within about a tenth of itself. Long rows are fewer.
MOST_ROWS, FEWEST_ROWS, MOST_VALUES = 500, 16, 1_000_000
_STANDARDISING = ("standard", "mixed", "log")
_WORDS_IN_A_TEXT = 20


def usual_rows(model: Model) -> Matrix:
    """Stock models and those of format 1 have no profile."""
    if model.profile:
        return _drawn(model.profile, model.encoder)
    term, generator = model.function.only(KernelTerm), np.random.default_rng(0)
    if term and term.centres.shape[0] > 1:
        X = unscaled(model.scaler, some_rows(term.centres, MOST_ROWS))
    else:
        X = _invented(model, generator)
    if not model.encoder.is_sparse:
        return dense(X)
    from scipy import sparse

    return sparse.csr_array(X)


def unscaled(scaler: Scaler, scaled: Matrix) -> Matrix:
    """Rows that a scaling of one feature at a time turns into these."""
    if scaler.method == "none":
        return scaled

    def undo(values: Array, features: Array | slice) -> Array:
        factor, knee = scaler.factor[features], scaler.knee[features]
        values = np.divide(values, factor, out=np.zeros(values.shape), where=factor != 0) + scaler.offset[features]
        return np.where(knee > 0, np.sinh(values * (knee > 0)) * knee, values)

    if not is_sparse(scaled) or scaler.offset.any():
        return undo(dense(scaled), slice(None))
    return type(scaled)((undo(scaled.data, scaled.indices), scaled.indices, scaled.indptr), shape=scaled.shape)


def _even(columns: int, most: int = MOST_ROWS) -> Array:
    """In each column, evenly spaced shares in a random order."""
    rows = int(np.clip(MOST_VALUES // max(columns, 1), FEWEST_ROWS, most))
    return np.random.default_rng(0).permuted(np.tile((np.arange(rows)[:, None] + 0.5) / rows, columns), axis=0)


def _drawn(profile: Profile, encoder: Encoder) -> Matrix:
    """Each column has its own distribution, and is independent of the others."""
    even = _even(len(profile.features), min(profile.cells.rows, MOST_ROWS))
    count, found = len(even), [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    for part, usual, shares in zip(parts_of(encoder, profile.features), profile.cells.each(), even.T, strict=True):
        cells, column = usual.quantile(shares / (usual.filled or 1)), part.column
        is_empty = shares > usual.filled
        cells[is_empty] = getattr(column, "fill", 0) / (DAY if isinstance(column, Date) else 1)
        own = cells[:, None] == np.arange(part.levels) if part.levels else cells[:, None]
        if isinstance(column, Date):
            angles = (2 * np.pi * (cells * DAY / PERIODS[cycle] % 1) for cycle in column.cycles)
            own = np.column_stack([cells, *(wave(angle) for angle in angles for wave in (np.sin, np.cos))])
        if part.gap is not None:
            own = np.column_stack([own, np.zeros((count, part.gap - part.feature - own.shape[1])), is_empty])
        rows, features, values = entries(own)
        found.append((rows, part.feature + features, values))
    return rows_of(encoder, count, *map(np.concatenate, zip(*found, strict=True)))


def _invented(model: Model, generator: np.random.Generator) -> Array:
    """Each feature spreads evenly over what its scaling and range suggest, and every category is as common."""
    encoder, scaler = model.encoder, model.scaler
    even = _even(encoder.width)
    reach = np.sqrt(3) if scaler.method in _STANDARDISING else 1 if scaler.method == "minmax" else None
    X: Array = unscaled(scaler, even if reach is None else reach * (2 * even - 1))
    if encoder.index_map and encoder.index_map.ranges is not None and not encoder.is_sparse:
        low, high = encoder.index_map.ranges
        X = low + even * (high - low) if scaler.method == "none" else X.clip(low, high)
    for column, features in encoder.column_places():
        cells, draw = X[:, features], even[:, features.start]
        if isinstance(column, Number | Date):
            low, high = np.divide([column.low, column.high], DAY if isinstance(column, Date) else 1)
            cells[:, 0] = low + draw * (high - low) if scaler.method == "none" else cells[:, 0].clip(low, high)
        elif isinstance(column, Category | Boolean):
            levels = max(column.width, 2)
            cells[:] = np.minimum(draw * levels, levels - 1).astype(int)[:, None] == np.arange(column.width)
        else:
            cells[:] = (generator.random(cells.shape) * column.width < _WORDS_IN_A_TEXT) / np.sqrt(_WORDS_IN_A_TEXT)
    return X
