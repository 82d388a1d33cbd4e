"""Lengths of time as spreadsheets, pandas and Python write them."""

from __future__ import annotations

import math
import re

SECONDS = "seconds"  # their unit: too long a word to be one that was typed beside a number
DAY = 86_400
_DURATION = re.compile(
    r"\s*(?:(?P<days>-?\d{1,9}) days?,? )?(?P<sign>[+-]?)(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?\s*", re.ASCII
)


def duration(text: str) -> float:
    """In seconds, or NaN.

    >>> [duration(text) for text in ("1 days 00:00:01", "-1 day, 23:59:00", "-100:00", "soon")]
    [86401.0, -60.0, -360000.0, nan]
    """
    if not (found := _DURATION.fullmatch(text)):
        return math.nan
    days, sign, hours, minutes, seconds = found.groups("0")
    clock = 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
    return DAY * int(days) + (-clock if sign == "-" else clock)


def is_surely_duration(text: str) -> bool:
    """02:00:00 may as well be a time of day."""
    seconds = duration(text)
    return seconds < 0 or seconds > DAY or (seconds >= 0 and "day" in text)


def clock_text(seconds: float) -> str:
    """As a spreadsheet shows it, such as 36:00:00."""
    minutes, microseconds = divmod(round(abs(seconds) * 1e6), 60_000_000)
    rest = f"{microseconds / 1e6:09.6f}".rstrip("0").rstrip(".")
    return f"{'-' if seconds < 0 else ''}{minutes // 60}:{minutes % 60:02}:{rest}"


def days_text(seconds: float) -> str:
    """In a form that pandas reads, and that cannot be taken for a time of day."""
    days, rest = divmod(seconds, DAY)
    return f"{days:.0f} days {'+' * (days < 0)}{'0' * (rest < 36_000)}{clock_text(rest)}"
