"""Turning one file's cells into values, by that file's habits, and keeping count of what was odd."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.limits import MAX_MAGNITUDE
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import quoted
from svmcli.features.spelling import value_key
from svmcli.io.dates import DATE_ORDERS, order_shown, parse_date
from svmcli.io.numerals import (
    CURRENCY_SIGNS,
    OTHER_MARK,
    is_missing,
    plain_number,
    plain_numbers,
    typed_number,
)
from svmcli.io.table import Cells


class ParsedTexts(NamedTuple):
    values: Array  # NaN where missing or bad
    is_bad: Array
    units: dict[int, str]
    other_mark: list[int]  # texts that are numbers only under the other decimal mark


@dataclass
class Reading:
    source: str
    unit: str  # "line" or "row"
    decimal: str
    options: ReadOptions
    listener: Listener
    lines: Array = field(default_factory=lambda: np.zeros(0, int))  # of the rows in hand
    date_orders: dict[str, str] = field(default_factory=dict)
    _tallies: dict[tuple[str, str], tuple[int, Callable[[int], str], bool]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.options.date_order not in (None, *DATE_ORDERS):
            raise UsageError("--date-order must be dmy (day first) or mdy (month first).")
        self._missing = {value_key(token, self.decimal) for token in self.options.missing}
        self._missing_numbers = [number for number in map(plain_number, self._missing) if number == number]

    def where(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.lines[row]}"

    def first(self, is_odd: Array, cells: Cells) -> tuple[str, str]:
        """The place and the text of the first odd cell."""
        row = int(np.argmax(is_odd))
        return self.where(row), quoted(cells.text_at(row))

    def tally(self, key: tuple[str, str], count: int, sentence: Callable[[int], str], *, warn: bool = True) -> None:
        """Add to a count that is reported once, at the end, in the words that came with its first rows."""
        if count:
            before, sentence, warn = self._tallies.get(key, (0, sentence, warn))
            self._tallies[key] = before + count, sentence, warn

    def remark(self, key: tuple[str, str], sentence: str, *, warn: bool = True) -> None:
        """As `tally`, for what needs no count."""
        self.tally(key, 1, lambda _: sentence, warn=warn)

    def report(self) -> None:
        """Say what was counted. Many columns with one fault get a few sentences, not one each."""
        by_kind: dict[str, list[tuple[int, Callable[[int], str], bool]]] = {}
        for (kind, _), tally in self._tallies.items():
            by_kind.setdefault(kind, []).append(tally)
        for tallies in by_kind.values():
            say = self.listener.warn if tallies[0][2] else self.listener.note
            for count, sentence, _ in tallies[:5]:
                say(sentence(count))
            if len(tallies) > 5:
                say(f"The same holds for {len(tallies) - 5:,} more of the columns.")
        self._tallies.clear()

    def keys(self, texts: Sequence[str]) -> list[str]:
        """The key of each text, and "" for one that the user calls missing."""
        keys = [value_key(text, self.decimal) for text in texts]
        return ["" if key in self._missing else key for key in keys] if self._missing else keys

    def is_blank(self, text: str) -> bool:
        """Whether a cell among numbers or dates stands for no value."""
        return is_missing(text) or (bool(self._missing) and value_key(text, self.decimal) in self._missing)

    def parse_texts(self, texts: Sequence[str]) -> ParsedTexts:
        parsed = ParsedTexts(plain_numbers(texts, self.decimal), np.zeros(len(texts), bool), {}, [])
        for i in np.flatnonzero(np.isnan(parsed.values)).tolist():
            if self.is_blank(texts[i]):
                continue
            found = typed_number(texts[i], self.decimal)
            if not found and not self.options.decimal and (found := typed_number(texts[i], OTHER_MARK[self.decimal])):
                parsed.other_mark.append(i)
            if not found:
                parsed.is_bad[i] = True
                continue
            parsed.values[i] = found[0]
            if found[1]:
                parsed.units[i] = found[1]
        return parsed

    def numbers(self, name: str, cells: Cells, unit: str, held: str, parsed: ParsedTexts | None = None) -> Array:
        """A column's numbers, with NaN for missing ones. `held` tells the user why numbers are expected."""
        values = np.full(len(cells), np.nan) if cells.numbers is None else cells.numbers
        if cells.codes is not None:
            parsed = parsed or self.parse_texts(cells.texts)
            is_bad = np.append(parsed.is_bad, False)
            # Where training had bare numbers, a currency sign or the unit in the column's name changes nothing.
            allowed = {unit} if unit else {*CURRENCY_SIGNS, re.split(r"[\s_(\[]", name.rstrip(")]"))[-1]}
            for i, found in parsed.units.items():
                is_bad[i] = found not in allowed
            if is_bad.any():
                place, cell = self.first(is_bad[cells.codes], cells)
                raise SvmcliError(
                    f"{place}: column {quoted(name)} {held}, but here it holds {cell}.",
                    hint=f"Correct the cell, or pass --missing {cell} to treat it as empty."
                    + ("" if "training" in held else " If the column is not numeric, name it with --categorical."),
                )
            values = np.where(cells.codes >= 0, np.append(parsed.values, np.nan)[cells.codes], values)
            if parsed.other_mark:
                self._tally_other_mark(name, cells, np.isin(cells.codes, parsed.other_mark))
        if self._missing_numbers:
            values = np.where(np.isin(values, self._missing_numbers), np.nan, values)
        if unit == "%":
            has_sign = np.isin(cells.codes, list(parsed.units)) if parsed and cells.codes is not None else np.False_
            self._tally_bare_shares(name, cells, ~has_sign & (np.abs(values) > 0) & (np.abs(values) <= 1))
        if values.dtype.kind == "f":
            values = values.astype(np.float64, copy=False)
            if (is_huge := np.abs(values) > MAX_MAGNITUDE).any():
                place, cell = self.first(is_huge, cells)
                raise SvmcliError(
                    f"{place}: column {quoted(name)} holds {cell}, which is infinite or beyond {MAX_MAGNITUDE:g}.",
                    hint=f"Correct the cell, or pass --missing {cell} to treat it as empty.",
                )
        return values

    def _tally_bare_shares(self, name: str, cells: Cells, rows: Array) -> None:
        """A spreadsheet saves 35% as 0.35 once the cell has lost its format."""
        if rows.any():
            place, cell = self.first(rows, cells)
            self.tally(
                ("share", name),
                int(rows.sum()),
                lambda count: (
                    f"{place}: column {quoted(name)} is in per cent, so {cell} was read as {cell[1:-1]}% "
                    f"({count:,} in all). If such cells are shares of 1, write them with a % sign."
                ),
            )

    def _tally_other_mark(self, name: str, cells: Cells, rows: Array) -> None:
        place, cell = self.first(rows, cells)
        self.tally(
            ("decimal", name),
            int(rows.sum()),
            lambda count: (
                f"{place}: {cell} in column {quoted(name)} was read with '{OTHER_MARK[self.decimal]}' as "
                f"its decimal mark ({count:,} in all), though the file has '{self.decimal}'. "
                "A number such as 1,234 may be misread; --decimal settles it."
            ),
        )

    def dates(self, name: str, cells: Cells, stored_order: str | None) -> Array:
        """A column's dates in seconds, with NaN for missing ones."""
        codes, texts = cells.spelled()
        order = self.options.date_order or self.date_orders.get(name)
        if not order:
            shown, doubtful = order_shown(texts)
            order = shown or stored_order
            if doubtful and not order:
                raise SvmcliError(
                    f"{self.where(int(np.argmax(codes == texts.index(doubtful))))}: the date {quoted(doubtful)} "
                    f"in column {quoted(name)} is ambiguous: its day or its month may come first.",
                    hint="Pass --date-order dmy or --date-order mdy.",
                )
            if order and (shown or doubtful):
                self.date_orders[name] = order
        seconds = np.array([parse_date(text, order) for text in texts], dtype=np.float64)
        bad = [i for i in np.flatnonzero(np.isnan(seconds)).tolist() if not self.is_blank(texts[i])]
        if bad:
            place, cell = self.first(np.isin(codes, bad), cells)
            raise SvmcliError(
                f"{place}: column {quoted(name)} holds dates{f' with the {DATE_ORDERS[order]}' if order else ''}, "
                f"but here it holds {cell}.",
                hint=f"Write it as 2024-01-31, pass --date-order, or pass --missing {cell} to treat it as empty.",
            )
        return seconds[codes]

    def check_range(self, name: str, values: Array, low: float, high: float) -> None:
        if (is_far := far_outside(values, low, high)).any():
            row = int(np.argmax(is_far))
            place, value = f"{self.unit} {self.lines[row]}", values[row]
            self.tally(
                ("range", name),
                int(is_far.sum()),
                lambda count: (
                    f"{self.source}: {name} lies far outside its training range, {low:g} to {high:g}, "
                    f"in {count:,} of the rows ({value:g} at {place}). Have its units changed?"
                ),
            )


def far_outside(values: Array, low: float | Array, high: float | Array) -> Array:
    """Three ranges away, or a tenth of the least value seen, as when grams turn into kilograms."""
    span = high - low
    has_shrunk = (values < low / 10) & (values > 0) & (low > span / 10)
    is_far: Array = ((values > high + 3 * span) | (values < low - 3 * span) | has_shrunk) & (span > 0)
    return is_far
