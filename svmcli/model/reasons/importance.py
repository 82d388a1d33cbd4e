"""Which columns the answers rest on: how far the score moves when a row takes one column from another row.

A column's share is the mean square of that move, over the sum for all columns. For independent columns this is
Sobol's total index, so an interaction counts for each of its columns.
"""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array, Matrix, is_sparse
from svmcli.model.model import Model
from svmcli.model.predict import answer
from svmcli.model.reasons.probe import Columns, rows_within, standing
from svmcli.model.reasons.usual import usual_rows
from svmcli.model.terms import LinearTerm

SECONDS = 0.7  # for a look at every column, and again for a closer one at the leaders
LEADERS = 20
MOST_DONORS = 4  # for each row
FEWEST_SWAPS = 2  # for a column. Where even that is too much, the columns that rows seldom hold are left at 0.
MANY_INDICES = 100


def importance(model: Model, X: Matrix | None = None, columns: Columns | None = None) -> list[tuple[str, float]]:
    """Each of the user's columns with its share, largest first. X is encoded rows, by default like training's."""
    columns = columns or Columns(model.encoder.groups(), model.encoder.width)
    found = shares(model, X, columns)
    return [(columns.names[number], float(found[number])) for number in np.argsort(-found, kind="stable")]


def shares(model: Model, X: Matrix | None, columns: Columns, seconds: float = SECONDS) -> Array:
    """In the columns' order. They add up to 1, unless the model always gives one score."""
    if len(columns.names) == 1:
        return np.ones(1)
    term = model.function.only(LinearTerm)
    if term and len(term.weights) == len(columns.names) > MANY_INDICES:
        moves = _linear_moves(model, term, usual_rows(model) if X is None and model.profile else X)
    else:
        moves = _swap_moves(model, usual_rows(model) if X is None else X, columns, seconds)
    return np.asarray(moves / (moves.sum() or 1))


def _linear_moves(model: Model, term: LinearTerm, X: Matrix | None) -> Array:
    """The swaps in closed form. With no rows to go by, all scaled features spread alike."""
    squares: Array = np.square(term.weights).sum(axis=1)
    if X is None:
        return squares
    X = model.scaler.apply(X)
    variances = (X * X).mean(axis=0) - X.mean(axis=0) ** 2 if is_sparse(X) else X.var(axis=0)
    return np.asarray(squares * np.maximum(variances, 0))


def _swap_moves(model: Model, X: Matrix, columns: Columns, seconds: float) -> Array:
    count, m, budget = len(columns.names), X.shape[0], max(rows_within(seconds, model, X), 500)
    generator, turns = np.random.default_rng(0), int(np.clip(budget // (m * min(count, LEADERS)), 1, MOST_DONORS))
    # Each turn is one cycle through the rows, so that no row is its own donor.
    cycles = np.array([generator.permutation(m) for _ in range(turns)])
    rows, donors = cycles.ravel(), np.roll(cycles, 1, axis=1).ravel()
    prints = columns.fingerprints(X)
    # Only a swap that changes a cell needs a score, which in sparse data is few of them.
    column_of, pair_of = (prints[rows] != prints[donors]).T.nonzero()
    order = np.lexsort((pair_of, column_of))
    column_of, pair_of = column_of[order], pair_of[order]
    changes, rank = np.bincount(column_of, minlength=count), np.arange(len(order)) - column_of.searchsorted(column_of)

    answers = answer(model, X, detailed=False).predicted
    before = standing(model, X, lambda run: X[run], answers)
    moves = np.full(len(order), np.nan)

    def measure(among: Array) -> Array:
        """Spend the budget evenly on these columns, and give the estimate for all."""
        is_open = np.isin(column_of, among) & np.isnan(moves)
        depth = np.searchsorted(np.cumsum(np.bincount(rank[is_open])), budget, side="right")
        swaps = np.flatnonzero(is_open & (rank < depth))
        own, given, column = rows[pair_of[swaps]], donors[pair_of[swaps]], column_of[swaps]
        after = standing(model, X, lambda run: columns.swapped(X[own[run]], X[given[run]], column[run]), answers[own])
        moves[swaps] = (after - before[own]) / (np.abs(before).max() or 1)
        known = ~np.isnan(moves)
        squares, tried = (np.bincount(column_of[known], values, count) for values in (moves[known] ** 2, None))
        return np.asarray(changes * squares / np.maximum(tried, 1))

    rough = measure(np.argsort(-changes, kind="stable")[: budget // FEWEST_SWAPS])
    return measure(np.argsort(-rough, kind="stable")[:LEADERS])
