"""The kinds of column. Each is fixed in training, and turns cells into features in two steps.

`read` gives one compact value for each row, and `features` spreads those values over `width` columns.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from svmcli.core.dataset import Array, Matrix
from svmcli.core.limits import MAX_MAGNITUDE
from svmcli.core.wording import counted, listed, quoted
from svmcli.features.reading import Reading
from svmcli.features.spelling import BOOLEANS, KnownValues, loose_key
from svmcli.features.stored import require
from svmcli.io.dates import DATE_ORDERS, DAY, date_text
from svmcli.io.numerals import is_missing
from svmcli.io.table import Cells


@dataclass(frozen=True)
class Column(ABC):
    name: str
    position: int  # in the training file, from 0

    kind: ClassVar[str]
    is_scaled: ClassVar[bool] = False

    @property
    def width(self) -> int:
        return len(self.feature_names())

    def feature_names(self) -> list[str]:
        return [self.name]

    @abstractmethod
    def detail(self) -> str: ...

    @abstractmethod
    def read(self, cells: Cells, reading: Reading) -> Matrix: ...

    def features(self, values: Matrix) -> Matrix:
        return values

    def sparse_features(self, values: Matrix) -> Matrix:
        from scipy import sparse

        return sparse.csr_array(self.features(values), dtype=np.float64)

    def _tally_missing(self, is_missing: Array, reading: Reading, filled_with: str) -> None:
        reading.tally(
            ("missing", self.name),
            int(np.count_nonzero(is_missing)),
            lambda count: f"Column {quoted(self.name)} has {counted(count, 'missing cell')}, {filled_with}.",
            warn=False,
        )

    def _tally_unseen(self, is_unseen: Array, cells: Cells, reading: Reading, treated_as: str) -> None:
        if is_unseen.any():
            place, cell = reading.first(is_unseen, cells)
            reading.tally(
                ("unseen", self.name),
                int(is_unseen.sum()),
                lambda count: (
                    f"Column {quoted(self.name)} has a value unseen in training in {counted(count, 'row')}, "
                    f"such as {cell} ({place}); it counts as {treated_as}."
                ),
            )


@dataclass(frozen=True)
class LeftOut:
    name: str
    position: int
    reason: str

    kind: ClassVar[str] = "left out"

    def detail(self) -> str:
        return self.reason


@dataclass(frozen=True)
class Number(Column):
    fill: float
    low: float
    high: float
    unit: str

    kind = "number"
    is_scaled = True

    def __post_init__(self) -> None:
        require(-MAX_MAGNITUDE <= self.low <= self.fill <= self.high <= MAX_MAGNITUDE, "range of a column")

    def detail(self) -> str:
        return f"{self.low:g} to {self.high:g} {self.unit}".strip()

    def read(self, cells: Cells, reading: Reading) -> Array:
        values = reading.numbers(self.name, cells, self.unit, "held numbers in training")
        reading.check_range(f"column {quoted(self.name)}", values, self.low, self.high)
        return self.filled(values, reading)

    def filled(self, values: Array, reading: Reading) -> Array:
        if values.dtype.kind != "f" or not (is_missing := np.isnan(values)).any():
            return values
        self._tally_missing(is_missing, reading, f"filled with the training median, {self.fill:g}")
        return np.where(is_missing, self.fill, values)

    def features(self, values: Array) -> Array:
        return values[:, None]


@dataclass(frozen=True)
class Boolean(Column):
    fill: bool

    kind = "boolean"
    WORDS: ClassVar[dict[str, float]] = BOOLEANS | dict.fromkeys("1yt", 1.0) | dict.fromkeys("0nf", 0.0)

    def detail(self) -> str:
        return "yes or true is 1, no or false is 0"

    def read(self, cells: Cells, reading: Reading) -> Array:
        codes, texts = cells.spelled()
        keys = reading.keys(texts)
        meanings = [self.WORDS.get(loose_key(key), -1 if is_missing(key) else -2) for key in keys]
        values = np.array(meanings, np.int8)[codes]
        commonest = f"the commoner value, {'yes' if self.fill else 'no'}"
        self._tally_missing(values == -1, reading, f"filled with {commonest}")
        self._tally_unseen(values == -2, cells, reading, commonest)
        return np.where(values < 0, np.int8(self.fill), values)

    def features(self, values: Array) -> Array:
        return values[:, None]


@dataclass(frozen=True)
class Category(Column):
    """One 0/1 feature for each value ("" is an empty cell), and a last one for the rare values, if any."""

    values: tuple[str, ...]
    pooled: int  # how many rare values share the last feature

    kind = "category"

    def __post_init__(self) -> None:
        require(self.values and len(set(self.values)) == len(self.values), "list of categories")

    @cached_property
    def known(self) -> KnownValues:
        return KnownValues(self.values)

    @property
    def width(self) -> int:
        return len(self.values) + bool(self.pooled)

    def feature_names(self) -> list[str]:
        names = [value or "(missing)" for value in self.values] + ["(other)"] * bool(self.pooled)
        return [f"{self.name}={name}" for name in names]

    def detail(self) -> str:
        rare = f"; {self.pooled:,} rare ones pooled" if self.pooled else ""
        return f"{counted(len(self.values), 'value')}: {listed(self.values, 4)}{rare}"

    def read(self, cells: Cells, reading: Reading) -> Array:
        codes, texts = cells.spelled()
        keys = reading.keys(texts)
        # pandas and spreadsheets turn NA into an empty cell and back, so either stands for the other.
        if len(gaps := [key for key in self.known.exact if is_missing(key)]) == 1:
            keys = [gaps[0] if is_missing(key) and "" in (key, gaps[0]) else key for key in keys]
        found = np.array([self.known.find(key) for key in keys], dtype=np.int32)[codes]
        is_unknown = found < 0
        if is_unknown.any():
            is_empty = np.array([not key for key in keys])[codes]
            treated_as = "one of the rare values" if self.pooled else "none of the known values"
            self._tally_missing(is_unknown & is_empty, reading, f"counted as {treated_as}")
            self._tally_unseen(is_unknown & ~is_empty, cells, reading, treated_as)
            found[is_unknown] = len(self.values)
        return found

    def features(self, values: Array) -> Array:
        one_hot: Array = values[:, None] == np.arange(self.width)
        return one_hot

    def sparse_features(self, values: Array) -> Matrix:
        from scipy import sparse

        rows = np.flatnonzero(values < self.width)
        return sparse.csr_array((np.ones(len(rows)), (rows, values[rows])), shape=(len(values), self.width))


@dataclass(frozen=True)
class Date(Column):
    """Days since 1970, and a sine and cosine for each cycle, so that 23:59 lies beside 00:01."""

    fill: float
    low: float
    high: float
    order: str | None
    cycles: tuple[str, ...]

    kind = "date"
    is_scaled = True
    PERIODS: ClassVar[dict[str, float]] = {
        "time of day": DAY,
        "day of week": 7 * DAY,
        "time of year": 365.2425 * DAY,
    }

    def __post_init__(self) -> None:
        require(-1e11 < self.low <= self.fill <= self.high < 1e12, "range of dates")
        require(self.order in (None, *DATE_ORDERS), "date order")
        require(len(set(self.cycles) & set(self.PERIODS)) == len(self.cycles), "date cycles")

    def feature_names(self) -> list[str]:
        waves = [f"{cycle}, {wave}" for cycle in self.cycles for wave in ("sine", "cosine")]
        return [f"{self.name} ({part})" for part in ("days", *waves)]

    def detail(self) -> str:
        return f"{date_text(self.low)} to {date_text(self.high)}, as " + ", ".join(["elapsed time", *self.cycles])

    def read(self, cells: Cells, reading: Reading) -> Array:
        seconds = reading.dates(self.name, cells, self.order)
        name = f"column {quoted(self.name)}, in days since 1970,"
        reading.check_range(name, seconds / DAY, self.low / DAY, self.high / DAY)
        return self.filled(seconds, reading)

    def filled(self, seconds: Array, reading: Reading) -> Array:
        self._tally_missing(np.isnan(seconds), reading, "filled with the median date of training")
        return np.where(np.isnan(seconds), self.fill, seconds)

    def features(self, values: Array) -> Array:
        angles = [2 * np.pi * (values / self.PERIODS[cycle] % 1) for cycle in self.cycles]
        return np.column_stack([values / DAY, *(wave(angle) for angle in angles for wave in (np.sin, np.cos))])
