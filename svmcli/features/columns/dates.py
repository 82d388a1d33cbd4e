"""A column of dates or times."""

from __future__ import annotations

import time
from typing import Literal, cast

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.wording import quoted
from svmcli.features.cells.checks import Spread, check_extremes, without_sentinels
from svmcli.features.cells.parse import CellParser
from svmcli.features.columns.base import CONSTANT, EMPTY, Column, LeftOut, RawColumn, require, side_by_side
from svmcli.io.dates import (
    CLOCK,
    DATE_ORDERS,
    DAY,
    DAY_OF_MONTH,
    MONTH,
    STRPTIME_FIRST_YEAR,
    date_text,
    offset_text,
    parse_dates,
)
from svmcli.io.durations import clock_text, duration
from svmcli.io.table import Cells

YEAR = 365.2425 * DAY
PERIODS = {"time of day": DAY, "day of week": 7 * DAY, "time of year": YEAR}
# What databases and spreadsheets write for "never" and "not yet".
_PLACEHOLDERS = ("0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01", "9999-12-31")
_ASSUMED = {
    MONTH: "no date, so it was read as a time on 1970-01-01",
    DAY_OF_MONTH: "no day, so it was read as the first of its month",
    CLOCK: "no time of day, so it was read as midnight",
}
_USUAL = 0.9  # of the training cells


class Date(Column, frozen=True, tag="date"):
    """Days since 1970, and a sine and cosine for each cycle, so that 23:59 lies beside 00:01."""

    fill: float
    low: float
    high: float
    order: Literal["dmy", "mdy"] | None
    cycles: tuple[str, ...]
    gaps: bool = False
    sentinels: tuple[float, ...] = ()
    parts: int = 0  # those that training's cells spelt out
    offsets: tuple[float, ...] = ()  # from UTC, in training: the commonest first
    zones: tuple[str, ...] = ()  # the names in training, such as EST
    first_year: int = STRPTIME_FIRST_YEAR  # of the century that a year of two digits lies in
    marked: tuple[float, ...] = ()  # sentinels that have a 0/1 feature of their own, as in a column of numbers

    def __post_init__(self) -> None:
        require(-1e11 < self.low <= self.fill <= self.high < 1e12, "range of dates")
        require(len(set(self.cycles) & set(PERIODS)) == len(self.cycles), "date cycles")
        require(all(abs(offset) < 5 * DAY for offset in self.offsets) and 0 <= self.parts < 2 * CLOCK, "time zones")
        require(all(-1e11 < value < 1e12 for value in self.marked), "marked dates")
        require(abs(self.first_year) < 10_000, "century")

    @classmethod
    def fit(cls, raw: RawColumn) -> Date | LeftOut:
        parser, subject, order = raw.parser, f"column {quoted(raw.name)}", _order(raw)
        dates, (codes, _) = raw.cells.parsed(parse_dates), raw.cells.coded()
        local = parser.clock_times(raw.name, raw.cells, order)
        local = dates.in_century(local, first_year := dates.first_year(local))
        rows = np.where(np.isnan(local), 0, raw.cells.counts)
        has_offset = ~np.isnan(dates.offsets)
        distinct, which = np.unique(dates.offsets[has_offset], return_inverse=True)
        commonest = distinct[np.argsort(-np.bincount(which, rows[has_offset]), kind="stable")]
        offsets = tuple(commonest.tolist()) if 2 * rows[has_offset].sum() > rows.sum() else ()
        spread = Spread.of(_in_utc(local, dates.offsets, offsets)[codes])
        sentinels: tuple[float, ...] = ()
        has_blanks = spread.has_gaps
        if not len(spread.sample):
            return raw.left_out(EMPTY)
        if not raw.is_named:
            spread, sentinels = without_sentinels(subject, spread, parser, "--date", date_text, _PLACEHOLDERS)
        fill, low, high, has_gaps = spread.median, spread.low, spread.high, spread.has_gaps
        if low == high and not has_gaps:
            return raw.left_out(CONSTANT)
        check_extremes(subject, spread, parser, date_text)
        # A cycle needs values at several points of it, and enough of a span to be told from the trend.
        cycles = tuple(
            cycle
            for cycle, period in PERIODS.items()
            if high - low >= period * (0.5 if period == DAY else 1) and np.ptp(spread.sample % period) > period / 20
        )
        parts = sum(part for part in _ASSUMED if rows[dates.parts & part > 0].sum() >= _USUAL * rows.sum())
        zones = tuple(sorted(set(dates.zones.tolist()) - {""}))
        return cls(
            raw.name,
            raw.position,
            fill,
            low,
            high,
            order,
            cycles,
            has_gaps,
            sentinels,
            parts,
            offsets,
            zones,
            first_year,
            sentinels if has_blanks else sentinels[1:],
        )

    def seconds(self, cells: Cells, parser: CellParser) -> Array:
        """Since 1970 in UTC, with NaN for missing cells."""
        return self._read(cells, parser)[0]

    def _read(self, cells: Cells, parser: CellParser) -> tuple[Array, list[Array]]:
        """The seconds, and which rows hold each of the marked values."""
        if self.high < YEAR and any("day" in text for text in cells.texts or ()):  # training had 2:00:00
            texts = [clock_text(value) if (value := duration(text)) >= 0 else text for text in cells.texts or ()]
            cells = Cells(cells.values, texts)
        local, dates = parser.clock_times(self.name, cells, self.order), cells.parsed(parse_dates)
        seconds = _in_utc(dates.in_century(local, self.first_year), dates.offsets, self.offsets)
        codes = cells.coded()[0]
        marks = [(seconds == value)[codes] for value in self.marked]
        seconds[np.isin(seconds, self.sentinels)] = np.nan
        self._check_guesses(cells, seconds, parser)
        return seconds[codes], marks

    def transform(self, cells: Cells, parser: CellParser) -> Array:
        seconds, marks = self._read(cells, parser)
        # A random split leaves a few rows just past the last of training.
        is_later = (seconds > self.high + (self.high - self.low) / 50) & (self.high > YEAR) & (not parser.is_training)
        parser.tally(
            "later",
            self.name,
            is_later,
            cells,
            lambda cell, count: (
                f"column {quoted(self.name)} has dates past training's last, {date_text(self.high)}, such as {cell} "
                f"({count:,} in all). Answers for them assume that the past goes on; train on newer rows if it has not."
            ),
        )
        earlier = np.where(is_later, np.nan, seconds)
        parser.check_range(f"column {quoted(self.name)}", earlier, self.low, self.high, date_text)
        seconds, gaps = self._filled(seconds, self.fill, parser, "the median date of training")
        angles = [2 * np.pi * (seconds / PERIODS[cycle] % 1) for cycle in self.cycles]
        waves = (wave(angle) for angle in angles for wave in (np.sin, np.cos))
        return side_by_side(seconds / DAY, *waves, *marks, *gaps)

    def feature_names(self) -> list[str]:
        waves = [f"{cycle}, {wave}" for cycle in self.cycles for wave in ("sine", "cosine")]
        marks = [f"{self.name}={date_text(value)}" for value in self.marked]
        return [f"{self.name} ({part})" for part in ("days", *waves)] + marks + self._gap_names()

    def detail(self) -> str:
        return f"{date_text(self.low)} to {date_text(self.high)}, as " + ", ".join(["elapsed time", *self.cycles])

    @property
    def amounts(self) -> int:
        return 1 + 2 * len(self.cycles)

    @property
    def knows_gaps(self) -> bool:
        return self.gaps or self.marks_unseen

    def _check_guesses(self, cells: Cells, seconds: Array, parser: CellParser) -> None:
        """Say what was assumed of the parts that a cell leaves out."""
        dates, is_open = cells.parsed(parse_dates), ~np.isnan(seconds)

        def tally(is_guessed: Array, assumed: str, warn: bool = True) -> None:
            if (is_guessed := is_guessed & is_open).any():
                is_open[is_guessed] = False  # one remark for a cell is enough
                parser.tally(
                    assumed,
                    self.name,
                    is_guessed[cells.coded()[0]],
                    cells,
                    lambda cell, count: f"{cell} in column {quoted(self.name)} has {assumed} ({count:,} in all).",
                    warn,
                )

        for part, assumed in _ASSUMED.items():
            # Programs leave out a time of 00:00, and where all times are that, nothing is lost.
            if self.parts & part and (part != CLOCK or ("time of day" in self.cycles and not parser.is_training)):
                tally(dates.parts & part == 0, assumed)
        is_short = dates.has_short_year & (seconds > time.time() + YEAR)
        tally(is_short, "a year of two digits, which was read as in the future; write all four if it is past")
        has_offset, zone = ~np.isnan(dates.offsets), offset_text(self.offsets[0]) if self.offsets else "training's zone"
        is_other_zone = np.array([name not in ("", *self.zones) for name in dates.zones.tolist()], bool)
        tally(is_other_zone & bool(self.parts), f"a zone's name, which is not applied: it was read as in {zone}")
        if self.offsets:
            tally(~has_offset, f"no offset, so it was read as in {zone}, as in training", len(self.offsets) > 1)
        elif self.parts:
            tally(has_offset, "an offset, which training's cells lack, so it was moved to UTC and they were not")


def _in_utc(local: Array, offsets: Array, usual: tuple[float, ...]) -> Array:
    seconds: Array = local - np.nan_to_num(offsets, nan=usual[0] if usual else 0.0)
    return seconds


def _order(raw: RawColumn) -> Literal["dmy", "mdy"] | None:
    dates, findings, name = raw.cells.parsed(parse_dates), raw.parser.findings, quoted(raw.name)
    order = raw.parser.options.date_order
    if not order and (order := dates.order_shown()):
        findings.note(f"Column {name} has dates with the {DATE_ORDERS[order]} (--date-order).")
    elif not order and (is_doubtful := dates.needs_order & dates.is_date).any():
        example = raw.cells.coded()[1][int(np.argmax(is_doubtful))]
        order, other = ("mdy", "dmy") if "/" in example and raw.parser.decimal == "." else ("dmy", "mdy")
        findings.warn(
            f"Column {name} has ambiguous dates, such as {quoted(example)}. "
            f"They were read with the {DATE_ORDERS[order]}; if that is wrong, pass --date-order {other}."
        )
    return cast(Literal["dmy", "mdy"] | None, order or None)
