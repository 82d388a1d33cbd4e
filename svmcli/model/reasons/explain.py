"""Each row's reasons: the cells and words that moved its answer most.

A cell's effect is the row's score, less its mean score with that column's usual values in the cell's place.
A word's, or that of an index in wide sparse data, is the score less the score without it.
The default model of outliers needs no such trials, since its score is made of a part for each column.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, spans
from svmcli.core.wording import listed, safe
from svmcli.features.columns import Boolean, Category, Date, Number
from svmcli.features.new_data import Block
from svmcli.io.dates import DAY, date_text
from svmcli.io.numerals import number_text
from svmcli.model.model import Model
from svmcli.model.predict import answer
from svmcli.model.profile import Distribution, Part, cells_of, parts_of
from svmcli.model.reasons.importance import MANY_INDICES, shares
from svmcli.model.reasons.probe import Columns, blanked, lead, standing
from svmcli.model.reasons.usual import usual_rows
from svmcli.model.terms import Strangeness

# Each of these costs a row one more answer.
USUAL_VALUES = 6  # that stand for a column
MOST_COLUMNS = 100  # the most important, of a wider table
MOST_PIECES = 300  # of a row's words or indices
USUAL_SHARE = 0.95  # of training's cells lie in a column's usual range
LEAST_BLAME = 0.2  # of an outlier's first reason, or of the way from a usual row to a strange one
_ROWS_AT_ONCE = 2048


class _Piece(NamedTuple):
    row: int
    words: str
    features: Array


class Explainer:
    def __init__(self, model: Model) -> None:
        self.model, encoder = model, model.encoder
        self.columns = Columns(encoder.groups(), encoder.width)
        self._by_absence = encoder.sparse_input and encoder.width > MANY_INDICES
        self._texts = [number for number, column in enumerate(encoder.used) if column.is_text]

    def reasons(self, block: Block, count: int) -> dict[str, list[str]]:
        """`reason_1` and on, for a block read `with_cells`. A row with fewer reasons ends in empty ones."""
        rows = [
            reasons + [""] * (count - len(reasons))
            for run in spans(len(block), _ROWS_AT_ONCE)
            for reasons in self._reasons(block.take(np.arange(run.start, run.stop)), count)
        ]
        return {f"reason_{place + 1}": [row[place] for row in rows] for place in range(count)}

    def _reasons(self, block: Block, count: int) -> list[list[str]]:
        X, model = block.X, self.model
        if term := model.function.only(Strangeness):
            return self._strangest(block, term.blame(model.scaler.apply(X), self.columns.of_feature), count)
        found = answer(model, X, detailed=True)
        assert found.class_scores is not None
        answers, before = found.predicted, lead(model, found.class_scores, found.predicted)
        pieces = list(self._pieces(block))
        of_piece, features = np.array([piece.row for piece in pieces], int), [piece.features for piece in pieces]
        without = standing(model, X, lambda run: blanked(X[of_piece[run]], features[run]), answers[of_piece])
        of_cells = self._cell_effects(X, answers, before)
        effects = np.concatenate([of_cells.ravel(), before[of_piece] - without])
        row_of = np.concatenate([np.repeat(np.arange(len(block)), of_cells.shape[1]), of_piece])

        # Rounding must neither make a reason of nothing, nor decide between equal ones.
        largest = np.abs(before)
        np.maximum.at(largest, row_of, np.abs(effects))
        sizes = np.round(np.abs(effects) / np.where(largest, largest, 1)[row_of], 11)
        order = np.lexsort((-sizes.astype(np.float32), row_of))
        is_leading = np.arange(len(order)) - row_of[order].searchsorted(row_of[order]) < count
        reasons: list[list[str]] = [[] for _ in range(len(block))]
        for cause in order[is_leading & (sizes[order] > 0)].tolist():
            row = int(row_of[cause])
            if cause < of_cells.size:
                words = self._cell_words(block, row, self._tried[cause % of_cells.shape[1]])
            else:
                words = pieces[cause - of_cells.size].words
            reasons[row].append(safe(f"{words} ({self._direction(answers[row], float(effects[cause]))})"))
        return reasons

    def _strangest(self, block: Block, blame: Array, count: int) -> list[list[str]]:
        order, reasons = np.argsort(-blame, axis=1, kind="stable")[:, :count], []
        usual = {column: self._usual[column] for column in np.unique(order).tolist() if column in self._usual}
        cells = dict(zip(usual, cells_of(block.X, [part for part, _, _ in usual.values()]), strict=True))

        # An outlier always has a reason, but an ordinary row may have none.
        is_outlier = answer(self.model, block.X, detailed=False).predicted == 0
        least = np.maximum(LEAST_BLAME * blame.max(axis=1), np.where(is_outlier, 0, LEAST_BLAME))

        def reason(row: int, column: int) -> str:
            words = self._cell_words(block, row, column)
            if column in usual:
                _, spelt, (low, high) = usual[column]
                words += f", usually {spelt}" + " but not in rows like this" * bool(low <= cells[column][row] <= high)
            return safe(f"{words} (towards outlier)")

        for row, columns in enumerate(order.tolist()):
            reasons.append([reason(row, column) for column in columns if blame[row, column] > least[row]])
        return reasons

    @cached_property
    def _usual(self) -> dict[int, tuple[Part, str, Array]]:
        """By column: its part of the profile, and its usual values."""
        if not (profile := self.model.profile):
            return {}
        pairs = zip(parts_of(self.model.encoder, profile.features), profile.cells.each(), strict=True)
        return {part.group: (part, *found) for part, cells in pairs if (found := _usual_values(part, cells))}

    def _cell_effects(self, X: Matrix, answers: Array, before: Array) -> Array:
        """Shaped (rows, columns in `_tried`)."""
        if not len(self._tried):
            return np.zeros((X.shape[0], 0))
        columns, donors, weights = self._values
        cells, given = (self.columns.fingerprints(rows)[:, columns] for rows in (X, self._rows[donors]))
        differs = dense(cells) != given.diagonal()
        moves = np.zeros(differs.shape)
        row, value = np.nonzero(differs)

        def changed(run: slice) -> Matrix:
            return self.columns.swapped(X[row[run]], self._rows[donors[value[run]]], columns[value[run]])

        moves[row, value] = before[row] - standing(self.model, X, changed, answers[row])
        return np.add.reduceat(moves * weights, columns.searchsorted(np.unique(columns)), axis=1)

    def _pieces(self, block: Block) -> Iterator[_Piece]:
        for number in self._texts:
            column, start = self.model.encoder.used[number], self.columns.starts[number]
            for row, text in enumerate(block.cells[number].as_list()):
                for words, features in islice(column.pieces(text), MOST_PIECES):
                    yield _Piece(row, f"{column.name} has {words}", start + np.array(features, int))
        for row in range(len(block)) if self._by_absence else ():
            held = np.arange(*block.X.indptr[row : row + 2])
            if len(held) > MOST_PIECES:
                held = held[np.argsort(-self._shares[block.X.indices[held]], kind="stable")[:MOST_PIECES]]
            for feature, value in zip(block.X.indices[held].tolist(), block.X.data[held].tolist(), strict=True):
                yield _Piece(row, f"{self.columns.names[feature]} = {number_text(value)}", np.array([feature]))

    def _cell_words(self, block: Block, row: int, column: int) -> str:
        typed = block.cells[column].text_at(row).strip() if block.cells else number_text(float(block.X[row, column]))
        return f"{self.columns.names[column]} = {typed}" if typed else f"{self.columns.names[column]} is empty"

    def _direction(self, answered: int, effect: float) -> str:
        model, classes = self.model, self.model.class_names
        if not classes:
            size = f"{float(f'{abs(effect):.3g}'):.12g}"
            return f"{'raises' if effect > 0 else 'lowers'} {model.encoder.target or 'the answer'} by {size}"
        if effect > 0 or len(classes) == 2:
            return f"towards {classes[answered if effect > 0 else 1 - answered]}"
        return f"away from {classes[answered]}"

    @cached_property
    def _rows(self) -> Matrix:
        return usual_rows(self.model)

    @cached_property
    def _shares(self) -> Array:
        return shares(self.model, None, self.columns)

    @cached_property
    def _tried(self) -> Array:
        """The columns whose cells are compared with usual values."""
        chosen = np.setdiff1d(np.arange(0 if self._by_absence else len(self.columns.names)), self._texts)
        if len(chosen) > MOST_COLUMNS:
            return np.sort(chosen[np.argsort(-self._shares[chosen], kind="stable")[:MOST_COLUMNS]])
        return chosen

    @cached_property
    def _values(self) -> tuple[Array, ...]:
        """For each usual value: its column, a usual row that holds it, and the share of rows that it stands for."""
        prints, found = dense(self.columns.fingerprints(self._rows)[:, self._tried]), []
        for column, cells in zip(self._tried, prints.T, strict=True):
            rows = np.argsort(cells, kind="stable")
            if len(np.unique(cells)) > USUAL_VALUES:  # evenly spaced quantiles stand for them
                rows = rows[((np.arange(USUAL_VALUES) + 0.5) * len(rows) / USUAL_VALUES).astype(int)]
            _, first, counts = np.unique(cells[rows], return_index=True, return_counts=True)
            found.append((np.full(len(first), column), rows[first], counts / len(rows)))
        return tuple(map(np.concatenate, zip(*found, strict=True)))


def _usual_values(part: Part, cells: Distribution) -> tuple[str, Array] | None:
    """In words, and as two bounds where they are a range."""
    column, ends = part.column, cells.quantile([(1 - USUAL_SHARE) / 2, (1 + USUAL_SHARE) / 2])
    if isinstance(column, Category):
        shares = (cells.up_to - cells.below) * (cells.values < len(column.values))
        order = np.argsort(-shares, kind="stable")
        commonest = order[(np.cumsum(shares[order]) - shares[order] < USUAL_SHARE) & (shares[order] > 0)]
        names = [column.values[int(number)] for number in cells.values[commonest]]
        return (listed(names, 3), np.full(2, np.nan)) if names else None
    if not (isinstance(column, Number | Date | Boolean | None) and np.isfinite(ends).all()):
        return None
    if isinstance(column, Boolean):
        return " or ".join(dict.fromkeys("yes" if end else "no" for end in ends.round())), ends
    digits = 2 - int(np.log10(np.ptp(ends)) // 1) if np.ptp(ends) else 12
    texts = (
        date_text(end * DAY) if isinstance(column, Date) else number_text(round(end, digits)) for end in ends.tolist()
    )
    return " to ".join(dict.fromkeys(texts)), ends
