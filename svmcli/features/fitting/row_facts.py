"""What training needs to know of each row beside its features, for weighting it and for making folds."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.wording import quoted
from svmcli.features.cells.parse import CellParser
from svmcli.features.columns import Date, RawColumn
from svmcli.features.columns.infer import holds_dates
from svmcli.features.roles import Roles, read_groups, read_weights
from svmcli.io.table import Cells, Table

_FEWEST_SUBJECTS = 10  # fewer cannot fill the folds
# A column whose values recur more often than this is a category, unless they come in runs or all recur about as often.
_MOST_ROWS_OF_A_SUBJECT, _MOST_UNEVEN = 50, 1.25
_MOST_SUSPECTS = 8


class RowFacts:
    """Gathers them a block at a time. `columns` are those of the sample, but for the label."""

    def __init__(self, roles: Roles, columns: dict[int, RawColumn], parser: CellParser) -> None:
        self._roles, self._parser = roles, parser
        self._names = {position: raw.name for position, raw in columns.items()}
        self._dates: dict[int, Date] = {}
        self._cells: dict[int, list[Cells]] = {} if roles.group is None else {roles.group: []}
        suspects = []
        for position, raw in columns.items():
            if roles.kinds.get(position) == "date" or holds_dates(raw):
                self._fit_date(raw)
            elif unevenness := _unevenness(raw.cells):
                suspects.append((unevenness, position))
        self._cells |= {position: [] for _, position in sorted(suspects)[:_MOST_SUSPECTS]}
        self._seconds: dict[int, list[Array]] = {position: [] for position in self._dates}
        self._weights: list[Array] = []
        self._times: list[Array] = []

    def _fit_date(self, raw: RawColumn) -> None:
        is_time = raw.position == self._roles.time
        # A column that was left out may hold anything.
        with suppress(*([] if is_time else [SvmcliError])):
            speaks = is_time and raw.position not in self._roles.features
            if isinstance(date := Date.fit(raw if speaks else replace(raw, parser=raw.parser.silent())), Date):
                self._dates[raw.position] = date

    @property
    def positions(self) -> set[int]:
        """The columns that `add` reads."""
        return {*self._cells, *self._seconds, *(i for i in (self._roles.weight, self._roles.time) if i is not None)}

    def add(self, table: Table) -> None:
        roles, parser = self._roles, self._parser.at(table.lines)
        for position, parts in self._cells.items():
            parts.append(table.columns[position])
        for position, seconds in list(self._seconds.items()):
            try:
                seconds.append(self._dates[position].seconds(table.columns[position], parser.silent()))
            except SvmcliError:
                if position == roles.time:
                    raise
                del self._seconds[position]
        if roles.weight is not None:
            self._weights.append(read_weights(self._names[roles.weight], table.columns[roles.weight], parser))
        if roles.time is not None:
            self._times.append(self._read_times(roles.time, table.columns[roles.time], parser))

    def _read_times(self, position: int, cells: Cells, parser: CellParser) -> Array:
        name = self._names[position]
        if position in self._seconds:
            times = self._seconds[position][-1]
        else:
            times = parser.silent().numbers(name, cells, "", "must hold dates or numbers that differ, for --time")
        if np.isnan(times).any():
            place, cell = parser.first(np.isnan(times), cells)
            message = f"{place}: the time in column {quoted(name)} is {cell}."
            raise SvmcliError(message, hint="--time needs a date or a number in every row.")
        return times

    def fields(self) -> dict[str, Any]:
        """Of `TrainingData`."""
        weights = np.concatenate(self._weights) if self._weights else None
        if weights is not None and not weights.any():
            raise SvmcliError(f"{self._parser.source}: every weight is 0.", hint="Name another column with --weight.")
        codes = {i: read_groups(Cells.join(self._cells.pop(i)), self._parser) for i in list(self._cells)}
        return {
            "weights": weights,
            "groups": None if self._roles.group is None else codes[self._roles.group],
            "times": np.concatenate(self._times) if self._times else None,
            "repeats": {self._names[i]: c for i, c in codes.items() if _FEWEST_SUBJECTS <= c.max() + 1 <= len(c) / 2},
            "dates": {self._names[position]: np.concatenate(parts) for position, parts in self._seconds.items()},
        }


def _unevenness(cells: Cells) -> float | None:
    """Of texts or whole numbers that may name subjects: 1 if each has as many rows, and more the less that is so."""
    if cells.texts is None and (cells.values[:100] % 1 > 0).any():
        return None
    values = cells.values if cells.texts is not None else cells.values[~np.isnan(cells.values)]
    sizes, rows = np.unique(values, return_counts=True)[1], len(values)
    if not _FEWEST_SUBJECTS <= len(sizes) <= 0.95 * rows:
        return None
    usual = sizes @ sizes / rows  # the size of a row's own group
    unevenness, is_in_runs = usual * len(sizes) / rows, np.count_nonzero(np.diff(values)) < 1.1 * len(sizes)
    is_small = usual <= min(_MOST_ROWS_OF_A_SUBJECT, rows / 20)
    return float(unevenness) if is_small or is_in_runs or unevenness < _MOST_UNEVEN else None
