"""Encoded rows like those of training: the model's own sample, or else the best that its other parts suggest."""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, is_sparse
from svmcli.features.columns import Boolean, Category, Date, Number
from svmcli.features.scaler import Scaler
from svmcli.io.dates import DAY
from svmcli.model.model import Model
from svmcli.model.sample import FEWEST_ROWS, MOST_ROWS, MOST_VALUES, some_rows
from svmcli.model.terms import KernelTerm

_STANDARDISING = ("standard", "mixed", "log")
_WORDS_IN_A_TEXT = 20


def usual_rows(model: Model) -> Matrix:
    """Stock models and those of format 1 have no sample."""
    if model.sample:
        return model.sample.matrix(model.encoder)
    term, generator = model.function.only(KernelTerm), np.random.default_rng(0)
    if term and term.centres.shape[0] > 1:
        X = unscaled(model.scaler, some_rows(term.centres, generator))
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


def _invented(model: Model, generator: np.random.Generator) -> Array:
    """Each feature spreads evenly over what its scaling and range suggest, and every category is as common."""
    encoder, scaler = model.encoder, model.scaler
    rows = int(np.clip(10 * MOST_VALUES // encoder.width, FEWEST_ROWS, MOST_ROWS))
    even = generator.permuted(np.tile(np.linspace(0, 1, rows)[:, None], encoder.width), axis=0)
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
