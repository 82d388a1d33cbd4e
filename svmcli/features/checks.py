"""Warnings about a feature that would quietly spoil a model."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection

import numpy as np

from svmcli.core.dataset import Array
from svmcli.features.parse import CellParser
from svmcli.io.numerals import number_text

_SAMPLE = 5_000
_EXTREME = 200  # times the usual range
# How far from the other values a sentinel lies, in their ranges: one of the usual ones, and any round value.
_USUAL_SENTINEL, _ROUND_SENTINEL = 3, 20
_USUAL_SENTINELS = re.compile(r"-9{2,}(\.9+)?|-?9{3,}\.9+|-?9+[7-9]|-32768|32767|65535|-?214748364[78]")
_ROUND = re.compile(r"-?(\d)(\1*|\d?0*)(e\+\d+)?")


def spread_sample(values: Array) -> Array:
    """Evenly spaced values, without the missing ones, sorted."""
    present = values[~np.isnan(values)] if np.isnan(values.min()) else values
    return np.sort(present[:: -(-len(present) // _SAMPLE) or 1].astype(np.float64))


def check_extremes(
    subject: str, values: Array, sample: Array, parser: CellParser, spell: Callable[[float], str] = number_text
) -> None:
    """One value far from the rest, such as -9999 for "unknown", leaves the rest alike after scaling."""
    edge = max(len(sample) // 100, 1)
    if len(sample) < 4 or sample[edge] == sample[-1 - edge]:
        return
    low, high = float(sample[edge]), float(sample[-1 - edge])
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    if low - _EXTREME * (high - low) <= least and most <= high + _EXTREME * (high - low):
        return
    distinct = np.unique(sample)
    if len(distinct) >= 4 and np.count_nonzero(sample == sample[len(sample) // 2]) > 0.8 * len(sample):
        # In a column that is nearly always one value, as a pixel in a corner is, the others show the usual range.
        low, high = min(low, float(distinct[1])), max(high, float(distinct[-2]))
    reach = _EXTREME * (high - low)
    if most > high + reach or least < low - reach:
        row = int(np.argmax((values > high + reach) | (values < low - reach)))
        value = spell(float(values[row]))
        parser.findings.remark(
            "extreme",
            subject,
            f"{parser.where(row)}: {subject} holds {value}, far from its usual {spell(low)} to {spell(high)}. "
            "It will dwarf the other values. Correct it or, if it stands for no value, name it with --missing.",
        )


def find_sentinels(
    values: Array, sample: Array, spell: Callable[[float], str] = number_text, usual: Collection[str] = ()
) -> list[float]:
    """Values such as -999 that lie apart from all the others, and so stand for no value."""
    distinct = np.unique(np.append(sample, [np.fmin.reduce(values), np.fmax.reduce(values)]))
    reaches = {}
    for value in {*distinct[:3].tolist(), *distinct[-3:].tolist()}:
        if spell(value) in usual or _USUAL_SENTINELS.fullmatch(spell(value)):
            reaches[value] = _USUAL_SENTINEL
        elif len(distinct) > 10 and value in (distinct[0], distinct[-1]) and _ROUND.fullmatch(spell(value)):
            reaches[value] = _ROUND_SENTINEL

    def apart(others: Array) -> list[float]:
        low, high = np.fmin.reduce(others), np.fmax.reduce(others)
        return [
            value
            for value, reach in sorted(reaches.items())
            if max(low - value, value - high) > reach * (high - low) or (reach == _USUAL_SENTINEL and value < 0 <= low)
        ]

    rest = distinct[~np.isin(distinct, list(reaches))]
    if len(rest) < 3 or not apart(rest):  # the sample clears nearly every column
        return []
    found = apart(values[~np.isin(values, list(reaches))])
    return [value for value in found if reaches[value] == _USUAL_SENTINEL or np.count_nonzero(values == value) > 1]


def without_sentinels(
    subject: str,
    values: Array,
    sample: Array,
    parser: CellParser,
    option: str,
    spell: Callable[[float], str] = number_text,
    usual: Collection[str] = (),
) -> tuple[Array, tuple[float, ...]]:
    """The values with NaN for each sentinel, and the sentinels. `option` would keep them as values."""
    sentinels = find_sentinels(values, sample, spell, usual)
    for value in sentinels:
        parser.findings.remark(
            "sentinel",
            f"{subject} {value}",
            f"{parser.where(int(np.argmax(values == value)))}: {subject} holds {spell(value)}, far from its other "
            f"values, so such cells were read as missing. --missing={spell(value)} confirms it; {option} undoes it.",
        )
    return np.where(np.isin(values, sentinels), np.nan, values) if sentinels else values, tuple(sentinels)


def check_sentinels(subject: str, values: Array, parser: CellParser, cure: str = "correct it") -> bool:
    """For values that cannot be read as missing unasked."""
    sentinels = find_sentinels(values, spread_sample(values))
    for value in sentinels:
        parser.findings.remark(
            "sentinel",
            f"{subject} {value}",
            f"{parser.where(int(np.argmax(values == value)))}: {subject} holds {number_text(value)}, far from its "
            f"other values. If it stands for no value, {cure.format(number_text(value))}.",
        )
    return bool(sentinels)


def check_total(subject: str, values: Array, parser: CellParser) -> None:
    """A row of totals that is not marked as one shows in its numbers."""
    last, above = float(values[-1]), values[:-1]
    is_largest = len(above) >= 4 and all(last > np.fmax.reduce(part) for part in (above[:50], above))
    if is_largest and np.count_nonzero(above > 0) >= 4 and math.isclose(np.nansum(above), last, rel_tol=1e-6):
        parser.findings.remark(
            "total",
            "",
            f"{parser.where(-1)}: {subject} holds the sum of the rows above. If this is a row of totals, remove it.",
        )


def check_leak(subject: str, values: Array, y: Array, classes: int, parser: CellParser) -> None:
    """Warn of a feature that is the label under another name."""
    # Nearly every feature is cleared by its first rows.
    if len(y) >= 4 and all(_copies(values[:rows], y[:rows], classes) for rows in (100, len(y))):
        sentence = (
            f"{subject} copies the label, so it leaks the answer and scores will be too good. "
            "Unless it is known before the label is, leave it out (--ignore)."
        )
        if not classes or len(np.unique(values)) == classes:
            parser.findings.remark("leak", subject, sentence)


def _copies(values: Array, y: Array, classes: int) -> bool:
    if classes == 0:
        return y.dtype.kind == "f" and bool((values == y).all())
    of_class = np.zeros(classes, values.dtype)
    of_class[y] = values
    return classes > 1 and bool((of_class[y] == values).all())
