"""Dates and times as people type them, as seconds since 1970 in UTC."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

DAY = 86_400.0
DATE_ORDERS = {"dmy": "day first", "mdy": "month first"}

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: n for n, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:|$)|\d{8}$")
_TIME = re.compile(
    r"(?:^|T|,? )(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?"
    # A zone's name alone, such as CST, can mean several offsets, so its clock time is taken as it stands.
    r" ?([ap]m)? ?(?:Z|UTC|[A-Z]{2,3}T)?(?:([+-])(\d\d?):?(\d\d)?)?(?P<year> \d{4})?$",
    re.IGNORECASE,
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?")
# A short year needs slashes or padding, or the version 1.2.10 would be a date.
_YEAR_LAST = re.compile(r"(?=.*\d{4}$|\d+/|\d\d.\d\d.)(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_DAY_MONTH = re.compile(r"(?:[a-z]{3,9},? )?(\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?([a-z]{3,9})\.?[-/, ]*(\d{4}|\d\d)")
_MONTH_DAY = re.compile(r"(?:[a-z]{3,9},? )?([a-z]{3,9})\.?[-/ ](\d\d?)(?:st|nd|rd|th)?[-/, ]+(\d{4}|\d\d)")
_YEAR_MONTH = re.compile(r"((?:19|20)\d\d)(?:[-/](\d\d)|年(\d\d?)月)")
_MONTH_YEAR = re.compile(r"([a-z]{3,9})\.?(?:[-/, ]+(\d{4})|-(\d\d))")
_LONGEST = 60


def parse_date(text: str, order: str | None) -> float | None:
    """None if this is no date, or needs an `order` that is not given. A time or a duration starts at zero.

    >>> parse_date("2/1/1970 00:01", "dmy"), parse_date("1970-01-02T01:01+01:00", None)
    (86460.0, 86460.0)
    """
    text = " ".join(text.split())
    if not text or len(text) > _LONGEST:
        return None
    if _ISO.match(text):
        try:
            moment = datetime.fromisoformat(text)
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except ValueError:
            pass
    seconds = 0.0
    if time := _TIME.search(text):
        hours, minutes, rest, half, sign, zone_hours, zone_minutes, year = time.groups()
        hour = int(hours) % 12 + 12 * (half.lower() == "pm") if half else int(hours)
        if int(hours) > 24 and time.start():
            return None
        seconds = hour * 3600 + int(minutes) * 60 + float((rest or "0").replace(",", "."))
        if sign:
            seconds -= int(sign + "1") * (int(zone_hours) * 3600 + int(zone_minutes or 0) * 60)
        text = text[: time.start()] + (year or "")
        if not text:
            return seconds
    try:
        return _midnight(text.lower(), order) + seconds
    except (ValueError, KeyError):
        return None


def _midnight(text: str, order: str | None) -> float:
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = match.groups()
    elif order and (match := _YEAR_LAST.fullmatch(text)):
        day, month, year = match.group(1, 3, 4) if order == "dmy" else match.group(3, 1, 4)
    elif match := _DAY_MONTH.fullmatch(text):
        day, month, year = match[1], str(_MONTH_NUMBERS[match[2]]), match[3]
    elif match := _MONTH_DAY.fullmatch(text):
        day, month, year = match[2], str(_MONTH_NUMBERS[match[1]]), match[3]
    elif match := _YEAR_MONTH.fullmatch(text):
        day, month, year = "1", match[2] or match[3], match[1]
    elif match := _MONTH_YEAR.fullmatch(text):
        day, month, year = "1", str(_MONTH_NUMBERS[match[1]]), match[2] or match[3]
    else:
        raise ValueError(text)
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    return datetime(century + int(year), int(month), int(day), tzinfo=UTC).timestamp()


def date_text(seconds: float) -> str:
    """The day or, for what was typed with no day, the hours and minutes."""
    if 0 <= seconds < 1000 * 3600:
        return f"{seconds // 3600:02.0f}:{seconds // 60 % 60:02.0f}"
    shown = min(max(seconds, -62_135_596_800), 253_402_300_799)  # the years 1 to 9999
    return (datetime.fromtimestamp(0, UTC) + timedelta(seconds=shown)).date().isoformat()


def is_date(text: str) -> bool:
    return not text.strip().isdigit() and any(parse_date(text, order) is not None for order in DATE_ORDERS)


def order_shown(texts: Iterable[str]) -> tuple[str | None, str | None]:
    """The order of day and month that the cells prove, if any, and a cell that reads both ways."""
    doubtful = None
    for text in texts:
        if text[:4].isdigit():
            continue
        day_first, month_first = parse_date(text, "dmy"), parse_date(text, "mdy")
        if (day_first is None) != (month_first is None):
            return ("mdy" if day_first is None else "dmy"), doubtful
        if day_first is not None and parse_date(text, None) is None:
            doubtful = doubtful or text
    return None, doubtful
