"""The effect of other values in a cell under a kernel of the distance, at a third of the cost of asking the model.

A squared distance is a sum over columns, so one term changes, and the usual values' terms are known beforehand.
Each row is multiplied by itself, so float32 rounds it alike whatever rows come with it.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, spans, squared_norms
from svmcli.core.threads import parallel_map
from svmcli.model.model import Model
from svmcli.model.reasons.probe import Columns, lead

_CELLS_IN_CACHE, _MOST_ROWS = 100_000, 64
_MOST_FEATURES, _MOST_CELLS, _MOST_OUTPUTS = 3000, 30_000_000, 100  # all is held dense
_MOST_ROUNDING = 1e-4  # of a score beside the scores' spread, and of a squared distance beside sigma squared


class Shortcut:
    @staticmethod
    def suits(model: Model) -> bool:
        function, width = model.function, model.scaler.width
        is_small = width <= _MOST_FEATURES and width * len(function.weights) <= _MOST_CELLS
        is_sum = function.kernel.is_euclidean and bool(function.kernel.sigma) and not model.scaler.unit_rows
        return is_sum and is_small and len(function.weights) > 0 and len(function.bias) <= _MOST_OUTPUTS

    def __init__(self, model: Model, columns: Columns, usual: Matrix, donors: Array, donated: Array) -> None:
        """Value i is what row `donors[i]` of `usual` holds in column `donated[i]`."""
        function, scaled = model.function, model.scaler.apply(usual)
        centres, scores = dense(function.centres), function.scores(scaled)
        self.model, self.donated, self.donors = model, donated, dense(scaled[donors])
        self.column_of, self.origin = columns.of_feature[model.scaler.sources], centres.mean(axis=0)
        spread = (np.log(scores) if function.logarithmic else scores).std(axis=0).min()
        rounding = np.finfo(np.float32).eps * np.linalg.norm(function.weights, axis=0).max()
        is_fine = rounding < _MOST_ROUNDING * spread and self._is_near(centres, np.float32).mean() > 0.5
        self.dtype: type[Any] = np.float32 if is_fine else np.float64
        self.weights = function.weights.astype(self.dtype)
        # As in `Distances`: |x - c|^2 = (x, |x|^2, 1) . (-2c, 1, |c|^2), here for each column and, last, for them all.
        self.parts = {c: np.flatnonzero(self.column_of[: len(self.origin)] == c) for c in np.unique(donated).tolist()}
        self.parts[-1], self.centres = np.arange(len(self.origin)), {}
        for column, features in self.parts.items():
            own = (centres[:, features] - self.origin[features]).T
            self.centres[column] = np.vstack([-2 * own, np.ones(len(centres)), (own**2).sum(axis=0)]).astype(self.dtype)
        self.terms = [self._distances(self.donors[[i]], column)[0] for i, column in enumerate(donated.tolist())]

    def serves(self, X: Matrix) -> Array:
        """Which rows it can work. A far cell's term would swamp the others' digits."""
        runs = spans(X.shape[0], _MOST_ROWS)
        return np.concatenate([self._is_near(dense(self.model.scaler.apply(X[run])), self.dtype) for run in runs])

    def _is_near(self, scaled: Array, dtype: type[Any]) -> Array:
        sigmas = (scaled[:, : len(self.origin)] - self.origin) / self.model.function.kernel.sigma
        return np.asarray(np.finfo(dtype).eps * squared_norms(sigmas) < _MOST_ROUNDING)

    def moves(self, X: Matrix, answers: Array, differs: Array) -> Array:
        """How far each row's lead falls under each value, shaped as `differs`, which marks those worth trying."""
        size = min(max(_CELLS_IN_CACHE // len(self.weights), 1), _MOST_ROWS)
        runs = spans(len(answers), size)
        return np.vstack(parallel_map(lambda run: self._moves(X[run], answers[run], differs[run]), runs))

    def _moves(self, X: Matrix, answers: Array, differs: Array) -> Array:
        function, scaled = self.model.function, dense(self.model.scaler.apply(X))
        distances = self._distances(scaled, -1)
        similarities = function.kernel.finish(distances.copy())
        products = self._products(similarities)
        changes = np.zeros((*differs.shape, *products.shape[1:]))
        for column in np.unique(self.donated).tolist():
            others = distances - self._distances(scaled, column)
            for value in np.flatnonzero(self.donated == column):
                rows = np.flatnonzero(differs[:, value])
                changed = others[rows]
                changed += self.terms[value]
                changed = function.kernel.finish(changed)
                changed -= similarities[rows]
                changes[rows, value] = self._products(changed)

        def leads(products: Array, scaled: Array, answers: Array) -> Array:
            scores = function.completed(function.combine(np.moveaxis(products, 0, -1)), scaled)
            return lead(self.model, function.class_scores(scores), answers)

        (rows, values), moves = np.nonzero(differs), np.zeros(differs.shape)
        swapped = np.where(self.column_of == self.donated[values, None], self.donors[values], scaled[rows])
        after = leads(products[rows] + changes[rows, values], swapped, answers[rows])
        moves[rows, values] = leads(products, scaled, answers)[rows] - after
        return moves

    def _distances(self, scaled: Array, column: int) -> Array:
        own = scaled[:, self.parts[column]] - self.origin[self.parts[column]]
        embedded = np.column_stack([own, (own**2).sum(axis=1), np.ones(len(own))])
        return np.asarray((np.ascontiguousarray(embedded, self.dtype)[:, None] @ self.centres[column])[:, 0])

    def _products(self, similarities: Array) -> Array:
        """Shaped (rows, groups of centres, weight columns)."""
        runs = self.model.function.group_runs
        return np.hstack([similarities[:, None, run] @ self.weights[run] for run in runs]).astype(np.float64)
