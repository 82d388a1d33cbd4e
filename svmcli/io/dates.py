"""Dates and times as people type them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

import numpy as np

from svmcli.core.dataset import Array
from svmcli.io.numerals import prevailing

DAY = 86_400.0
DATE_ORDERS = {"dmy": "day first", "mdy": "month first"}
STRPTIME_FIRST_YEAR = 1969  # `parse_dates` reads 69 as this, and 68 as 2068

_USUAL_YEAR = 1988  # which the century holds, unless years of four digits place it: few columns lie far ahead
_LEAST_GAP = 4  # years. Where they go all the way round, they are taken to end today.
_LONGEST = 60  # characters
# pyarrow and `re` both read this.
_MOMENT = (
    r"(?i)^(?P<day>.*?)(?:(?:^|T|,? )(?P<hour>\d{1,3}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>(?:Z|UTC|[A-Z]{2,3}T)?(?:[+-]\d\d?:?(?:\d\d)?)?)(?P<year> \d{4})?)?$"
)
_MONTH = r"(?P<b>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_WEEKDAY, _ORDINAL, _YEAR = r"(?:[a-z]{3,9},? )?", r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?", r"(?:(?P<Y>\d{4})|(?P<y>\d\d))"
# Groups are named by their strptime codes, but for `first` and `second`: the day and month, in either order.
_DAYS = (
    r"(?P<Y>\d{4})[-/.年](?P<m>\d\d?)[-/.月](?P<d>\d\d?)日?",
    # A short year needs slashes or padding, or the version 1.2.10 would be a date.
    rf"(?=.*\d{{4}}$|\d+/|\d\d.\d\d.)(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2{_YEAR}",
    r"(?P<Y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
    r"(?P<Y>(?:19|20)\d\d)(?:[-/](?=\d\d$)|年)(?P<m>\d\d?)月?",
    r"(?P<m>0[1-9]|1[0-2])[-/](?P<Y>(?:19|20)\d\d)",
    rf"{_WEEKDAY}{_ORDINAL}[-/ ]?{_MONTH}[-/, ]*{_YEAR}",
    rf"{_WEEKDAY}{_MONTH}[-/ ]{_ORDINAL}[-/, ]+{_YEAR}",
    rf"{_MONTH}(?:[-/, ]+(?P<Y>\d{{4}})|-(?P<y>\d\d))",
)
# What a cell may spell out, as bits of `Dates.parts`.
MONTH, DAY_OF_MONTH, CENTURY, CLOCK = 1, 2, 4, 8


@dataclass(frozen=True)
class Dates:
    """One entry for each text."""

    local: dict[str, Array]  # for each order of day and month: seconds since 1970 by the clock, or NaN
    offsets: Array  # seconds ahead of UTC, or NaN where the text does not say
    zones: Array  # a name such as EST, which can mean several offsets, or ""
    parts: Array
    needs_order: Array

    def order_shown(self, usual: str | None = None) -> str | None:
        """The order of day and month that most texts prove, if that is enough to overturn the `usual` one."""
        shift = self.local["dmy"] - self.local["mdy"]
        votes = {order: int((np.isnan(shift) & ~np.isnan(local)).sum()) for order, local in self.local.items()}
        return prevailing(votes, int((np.abs(shift) > 0).sum()), usual)

    def first_year(self, seconds: Array) -> int:
        """Of the century that years of two digits lie in: it is cut where the texts' years leave their widest gap."""
        is_dated = (self.parts & MONTH > 0) & ~np.isnan(seconds)
        if not is_dated.any():
            return STRPTIME_FIRST_YEAR
        years = _years(seconds[is_dated])
        ends, spelt_out = np.unique(years % 100), years[self.parts[is_dated] & CENTURY > 0]
        gaps = np.diff(ends, append=ends[0] + 100)
        if gaps.max() < _LEAST_GAP:
            return datetime.now(UTC).year - 99
        cut, inside = ends[gaps.argmax()] + gaps.max() // 2, np.median(spelt_out) if len(spelt_out) else _USUAL_YEAR
        return int(inside - (inside - cut) % 100)

    def in_century(self, seconds: Array, first_year: int) -> Array:
        """With each year of two digits moved into the hundred years from `first_year`."""
        rows = np.flatnonzero(self.has_short_year & ~np.isnan(seconds))
        months, moved = seconds[rows].astype("M8[s]").astype("M8[M]"), seconds.copy()
        others = months - 1200 * ((_years(seconds[rows]) - first_year) // 100)
        moved[rows] += (others.astype("M8[s]") - months).astype(np.int64)
        return moved

    @property
    def has_short_year(self) -> Array:
        found: Array = self.parts & (MONTH | CENTURY) == MONTH
        return found

    @property
    def is_date(self) -> Array:
        found: Array = ~(np.isnan(self.local["dmy"]) & np.isnan(self.local["mdy"]))
        return found


def _years(seconds: Array) -> Array:
    return seconds.astype("M8[s]").astype("M8[Y]").astype(np.int64) + 1970


def looks_like_date(text: str) -> bool:
    """By its form alone. Bare digits do not."""
    text = " ".join(text.split())
    if not len("1:00") <= len(text) <= _LONGEST or text.isdigit() or not re.search(r"\d", text):
        return False
    found = re.match(_MOMENT, text)
    assert found
    return not found["day"] or bool(_day_fields(found["day"] + (found["year"] or "")))


def parse_dates(texts: Sequence[str]) -> Dates:
    """A time or a duration with no day starts at zero.

    >>> parse_dates(["2/1/1970 00:01", "36:00", "soon"]).local["dmy"].tolist()
    [86460.0, 129600.0, nan]
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    cells = pa.array([text if len(text) <= 2 * _LONGEST else "" for text in texts], pa.string())
    cells = pc.utf8_trim(pc.replace_substring_regex(cells, r"[\s\pZ]+", " "), " ")
    found = pc.extract_regex(cells, _MOMENT)

    def number(name: str) -> Array:
        digits = pc.replace_substring(found.field(name), ",", ".")
        values: Array = pc.if_else(pc.equal(digits, ""), "nan", digits).cast(pa.float64()).to_numpy()
        return values

    def distinct(column: Any) -> tuple[Array, list[str]]:
        encoded = column.dictionary_encode()
        return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()

    day_codes, days = distinct(pc.binary_join_element_wise(found.field("day"), found.field("year"), ""))
    fields = list(map(_day_fields, days))
    midnights = {order: np.where([not day for day in days], 0.0, np.nan) for order in DATE_ORDERS}
    for names in {tuple(day) for day in fields if day}:
        places = [i for i, day in enumerate(fields) if tuple(day) == names]
        for order, seconds in midnights.items():
            codes = {"first": order[0], "second": order[1]}
            format = " ".join(f"%{codes.get(name, name)}" for name in names)
            seconds[places] = [_midnight(" ".join(fields[i].values()), format) for i in places]

    hours, half = number("hour"), pc.utf8_lower(found.field("half"))
    has_clock, has_day = ~np.isnan(hours), np.array(list(map(bool, days)), bool)[day_codes]
    is_am, is_pm = (pc.equal(half, word).to_numpy(zero_copy_only=False) for word in ("am", "pm"))
    clock = 3600 * np.where(is_am | is_pm, hours % 12 + 12 * is_pm, hours) + 60 * number("minute")
    clock = np.nan_to_num(clock) + np.nan_to_num(number("second"))
    clock[np.where(has_day, hours > 24, ~has_clock)] = np.nan
    zone_codes, zones = distinct(pc.utf8_upper(found.field("zone")))
    offsets = np.array(list(map(_offset, zones)), np.float64)
    parts = [MONTH * bool(day) | DAY_OF_MONTH * (len(day) == 3) | CENTURY * ("Y" in day) for day in fields]
    return Dates(
        {order: seconds[day_codes] + clock for order, seconds in midnights.items()},
        offsets[zone_codes],
        np.where(np.isnan(offsets), np.array(zones, object), "")[zone_codes],
        np.array(parts, np.uint8)[day_codes] | CLOCK * has_clock.astype(np.uint8),
        np.array(["first" in day for day in fields], bool)[day_codes],
    )


def _midnight(day: str, format: str) -> float:
    """pandas 2 would refuse the years before 1678 and after 2261."""
    try:
        return (datetime.strptime(day, format) - datetime(1970, 1, 1)).total_seconds()
    except ValueError:
        return np.nan


@cache
def _day_patterns() -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.ASCII) for pattern in _DAYS]


def _day_fields(text: str) -> dict[str, str]:
    for pattern in _day_patterns():
        if found := pattern.fullmatch(text.lower()):
            return {name: field for name, field in found.groupdict().items() if field}
    return {}


def _offset(zone: str) -> float:
    if found := re.search(r"([+-])(\d\d?):?(\d\d)?$", zone):
        return int(found[1] + "1") * (3600 * int(found[2]) + 60 * int(found[3] or 0))
    return 0 if zone in ("Z", "UTC", "GMT") else np.nan


def offset_text(seconds: float) -> str:
    return f"UTC{'-' if seconds < 0 else '+'}{abs(seconds) // 3600:02.0f}:{abs(seconds) // 60 % 60:02.0f}"


def date_text(seconds: float) -> str:
    """The day or, for what was typed with no day, the hours and minutes."""
    if 0 <= seconds < 1000 * 3600:
        return f"{seconds // 3600:02.0f}:{seconds // 60 % 60:02.0f}"
    shown = min(max(seconds, -62_135_596_800), 253_402_300_799)  # the years 1 to 9999
    return (datetime.fromtimestamp(0, UTC) + timedelta(seconds=shown)).date().isoformat()
