"""From a block's cells to values, by the habits of its file, with errors that name the line and the cell."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from svmcli.core.dataset import Array, extremes
from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.limits import MAX_MAGNITUDE
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import quoted
from svmcli.features.cells.findings import Findings
from svmcli.features.cells.spelling import value_key
from svmcli.io.dates import DATE_ORDERS, parse_dates
from svmcli.io.durations import DAY, SECONDS
from svmcli.io.numerals import CURRENCY_SIGNS, OTHER_MARK, decimal_shown, is_missing, parse_numbers, plain_number
from svmcli.io.table import Cells

_TIME_UNITS = {SECONDS: 1, "days": DAY}
_ROWS_OF_A_MOVE = 10  # a few rows outside the range may just be questions about what lies there


@dataclass(frozen=True)
class CellParser:
    source: str
    unit: str  # "line" or "row"
    decimal: str
    options: ReadOptions
    findings: Findings
    is_training: bool = False
    lines: Array = field(default_factory=lambda: np.zeros(0, int))  # of the rows in hand
    date_orders: dict[str, str] = field(default_factory=dict)  # by column: what earlier blocks showed
    gaps: dict[str, Array] = field(default_factory=dict)  # by column: which of the new rows in hand are empty

    def __post_init__(self) -> None:
        if self.options.date_order not in (None, *DATE_ORDERS):
            raise UsageError("--date-order must be dmy (day first) or mdy (month first).")

    def at(self, lines: Array) -> CellParser:
        return replace(self, lines=lines)

    def silent(self) -> CellParser:
        """For cells that will be read again, and spoken of then."""
        return replace(self, findings=Findings(Listener()))

    def where(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.lines[row]}"

    def first(self, is_odd: Array, cells: Cells) -> tuple[str, str]:
        """The place and the text of the first odd cell."""
        row = int(np.argmax(is_odd))
        return self.where(row), quoted(cells.text_at(row).strip())

    def tally(
        self, kind: str, name: str, is_odd: Array, cells: Cells, sentence: Callable[[str, int], str], warn: bool = True
    ) -> None:
        """Count odd cells. `sentence` gets the first one's text and the count, and follows its place."""
        if count := int(np.count_nonzero(is_odd)):
            place, cell = self.first(is_odd, cells)
            self.findings.tally(kind, name, count, lambda count: f"{place}: {sentence(cell, count)}", warn=warn)

    @cached_property
    def _missing_keys(self) -> set[str]:
        return {value_key(token, self.decimal) for token in self.options.missing}

    @cached_property
    def missing_numbers(self) -> list[float]:
        return [number for number in map(plain_number, sorted(self._missing_keys)) if number == number]

    def filled(self, texts: Sequence[str]) -> Sequence[str]:
        """The texts, with "" for each that --missing names."""
        missing = self._missing_keys
        return ["" if value_key(text, self.decimal) in missing else text for text in texts] if missing else texts

    def is_blank(self, text: str) -> bool:
        """Whether a cell among numbers or dates stands for no value."""
        return is_missing(text) or (bool(self._missing_keys) and value_key(text, self.decimal) in self._missing_keys)

    def not_numbers(self, cells: Cells) -> Array:
        """For each distinct text, whether it is neither a number nor blank."""
        parsed = cells.parsed(parse_numbers, self.decimal)
        return self._not_blank(cells, np.isnan(parsed.values) | (parsed.has_other_mark & bool(self.options.decimal)))

    def numbers(self, name: str, cells: Cells, unit: str, held: str = "") -> Array:
        """A column's numbers, with NaN for missing ones. `held` tells the user why numbers are expected."""
        values, has_unit = cells.values, np.False_
        if cells.texts is not None:
            parsed = cells.parsed(parse_numbers, self.decimal)
            if unit in _TIME_UNITS:  # pandas writes 3 days with no clock, if no row has hours
                sizes = (
                    np.array([_TIME_UNITS.get(found, np.nan) for found in parsed.units.tolist()]) / _TIME_UNITS[unit]
                )
                units = np.where(np.isnan(sizes), parsed.units, unit)
                parsed = replace(parsed, values=parsed.values * np.nan_to_num(sizes, nan=1), units=units)
            # Where training had bare numbers, a currency sign or the unit in the column's name changes nothing.
            allowed = (
                {"", unit} if unit else {"", SECONDS, *CURRENCY_SIGNS, re.split(r"[\s_(\[]", name.rstrip(")]"))[-1]}
            )
            is_other = np.array([found not in allowed for found in parsed.units.tolist()], bool)
            if (is_bad := self.not_numbers(cells) | self._not_blank(cells, is_other)).any():
                place, cell = self.first(is_bad[values], cells)
                other = " If it is not numeric, name it with --categorical." if self.is_training and not held else ""
                held = held or ("holds numbers" if self.is_training else "held numbers in training")
                raise SvmcliError(
                    f"{place}: column {quoted(name)} {held}, but here it holds {cell}.",
                    hint=f"Correct the cell, or pass --missing {cell} to treat it as empty.{other}",
                )
            if parsed.has_other_mark.any() and not self.is_training and (doubtful := decimal_shown(cells.texts)[1]):
                place, cell = self.first(parsed.has_other_mark[values], cells)
                raise SvmcliError(
                    f"{place}: {cell} in column {quoted(name)} has '{OTHER_MARK[self.decimal]}' as its decimal mark, "
                    f"where {quoted(doubtful)} was read with '{self.decimal}'.",
                    hint="Correct the cell or, if it has the file's mark, pass --decimal.",
                )
            self.tally(
                "decimal",
                name,
                parsed.has_other_mark[values],
                cells,
                lambda cell, count: (
                    f"{cell} in column {quoted(name)} was read with '{OTHER_MARK[self.decimal]}' as its decimal mark "
                    f"({count:,} in all), though the file has '{self.decimal}'. "
                    "A number such as 1,234 may be misread; --decimal settles it."
                ),
            )
            is_named_missing = [not text for text in self.filled(cells.texts)]
            values, has_unit = np.where(is_named_missing, np.nan, parsed.values)[values], (parsed.units != "")[values]
        elif self.missing_numbers:
            values = np.where(np.isin(values, self.missing_numbers), np.nan, values)
        if unit == "%":  # a spreadsheet saves 35% as 0.35 once the cell has lost its format
            self.tally(
                "share",
                name,
                ~has_unit & (np.abs(values) > 0) & (np.abs(values) <= 1),
                cells,
                lambda cell, count: (
                    f"column {quoted(name)} is in per cent, so {cell} was read as {cell[1:-1]}% "
                    f"({count:,} in all). If such cells are shares of 1, write them with a % sign."
                ),
            )
        if max(map(abs, extremes(values))) > MAX_MAGNITUDE:
            place, cell = self.first(np.abs(values) > MAX_MAGNITUDE, cells)
            raise SvmcliError(
                f"{place}: column {quoted(name)} holds {cell}, whose size is beyond the limit of {MAX_MAGNITUDE:g}.",
                hint=f"Correct the cell, or pass --missing {cell} to treat it as empty.",
            )
        return values

    def clock_times(self, name: str, cells: Cells, usual_order: str | None) -> Array:
        """For each distinct text, its seconds since 1970 before any offset, or NaN if it is blank."""
        dates, (codes, texts) = cells.parsed(parse_dates), cells.coded()
        order = self.options.date_order or self.date_orders.get(name) or dates.order_shown(usual_order)
        if order and dates.needs_order.any():
            self.date_orders[name] = order
        elif (is_doubtful := self._not_blank(cells, dates.needs_order & dates.is_date)).any():
            place, cell = self.first(is_doubtful[codes], cells)
            raise SvmcliError(
                f"{place}: the date {cell} in column {quoted(name)} is ambiguous: its day or its month may come first.",
                hint="Pass --date-order dmy or --date-order mdy.",
            )
        seconds = dates.local[order or "dmy"]
        if (is_bad := self._not_blank(cells, np.isnan(seconds))).any():
            place, cell = self.first(is_bad[codes], cells)
            raise SvmcliError(
                f"{place}: column {quoted(name)} holds dates{f' with the {DATE_ORDERS[order]}' if order else ''}, "
                f"but here it holds {cell}.",
                hint=f"Write it as 2024-01-31, pass --date-order, or pass --missing {cell} to treat it as empty.",
            )
        return np.where([not text for text in self.filled(texts)], np.nan, seconds)

    def check_range(
        self, subject: str, values: Array, low: float, high: float, spell: Callable[[float], str] = "{:g}".format
    ) -> None:
        if self.is_training:
            return
        least, most = extremes(values)
        if (least < low or most > high) and (is_far := far_outside(values, low, high)).any():
            row = int(np.argmax(is_far))
            first = f"{spell(values[row])} at {self.unit} {self.lines[row]}"
            self.findings.tally(
                "range",
                subject,
                int(is_far.sum()),
                lambda count: (
                    f"{self.source}: {subject} lies far outside its training range, {spell(low)} to {spell(high)}, "
                    f"in {count:,} of the rows ({first}). Have its units changed? "
                    "If that stands for no value, name it with --missing."
                ),
            )

    def _not_blank(self, cells: Cells, is_chosen: Array) -> Array:
        texts, result = cells.coded()[1], is_chosen.copy()
        result[is_chosen] = [not self.is_blank(texts[i]) for i in np.flatnonzero(is_chosen).tolist()]
        return result


def far_outside(values: Array, low: float | Array, high: float | Array) -> Array:
    """Three ranges away, or a tenth of the least value seen, as when grams turn into kilograms.

    Where most rows lie outside, the column as a whole has moved, and a quarter of a range is far.
    """
    span = high - low
    beyond = np.maximum(values - high, low - values)
    has_moved = (np.count_nonzero(beyond > span / 4, axis=0) > len(values) / 2) & (len(values) >= _ROWS_OF_A_MOVE)
    has_shrunk = (values < low / 10) & (values > 0) & (low > span / 10)
    is_far: Array = ((beyond > np.where(has_moved, 0.25, 3) * span) | has_shrunk) & (span > 0)
    return is_far
