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
from svmcli.features.columns.infer import holds_dates, may_name_subjects
from svmcli.features.roles import Roles, read_groups, read_weights
from svmcli.io.table import Cells, Table

_FEWEST_SUBJECTS = 10  # fewer cannot fill the folds


class RowFacts:
    """Gathers them a block at a time. `columns` are those of the sample, but for the label."""

    def __init__(self, roles: Roles, columns: dict[int, RawColumn], parser: CellParser) -> None:
        self._roles, self._parser = roles, parser
        self._names = {position: raw.name for position, raw in columns.items()}
        self._dates: dict[int, Date] = {}
        self._cells: dict[int, list[Cells]] = {} if roles.group is None else {roles.group: []}
        for position, raw in columns.items():
            if roles.kinds.get(position) == "date" or holds_dates(raw):
                self._fit_date(raw)
            elif may_name_subjects(raw) and _FEWEST_SUBJECTS <= _distinct(raw.cells) <= 0.95 * len(raw.cells):
                self._cells[position] = []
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


def _distinct(cells: Cells) -> int:
    return len(np.unique(cells.values) if cells.texts is None else cells.texts)
