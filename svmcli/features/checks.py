"""Warnings about a feature that would quietly spoil a model."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from svmcli.core.dataset import Array
from svmcli.features.reading import Reading
from svmcli.io.numerals import number_text

_SAMPLE = 5_000
_EXTREME = 200  # times the usual range


def spread_sample(values: Array) -> Array:
    """Evenly spaced values, without the missing ones, sorted."""
    present = values[~np.isnan(values)] if np.isnan(values.min()) else values
    return np.sort(present[:: -(-len(present) // _SAMPLE) or 1].astype(np.float64))


def check_extremes(
    subject: str, values: Array, sample: Array, reading: Reading, spell: Callable[[float], str] = number_text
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
        reading.remark(
            ("extreme", subject),
            f"{reading.where(row)}: {subject} holds {value}, far from its usual {spell(low)} to {spell(high)}. "
            "It will dwarf the other values. Correct it or, if it stands for no value, name it with --missing.",
        )


def check_total(subject: str, values: Array, reading: Reading) -> None:
    """A row of totals that is not marked as one shows in its numbers."""
    last, above = float(values[-1]), values[:-1]
    is_largest = len(above) >= 4 and all(last > np.fmax.reduce(part) for part in (above[:50], above))
    if is_largest and np.count_nonzero(above > 0) >= 4 and math.isclose(np.nansum(above), last, rel_tol=1e-6):
        reading.remark(
            ("total", ""),
            f"{reading.where(-1)}: {subject} holds the sum of the rows above. If this is a row of totals, remove it.",
        )


def check_leak(subject: str, values: Array, y: Array, classes: int, reading: Reading) -> None:
    """Warn of a feature that is the label under another name."""
    # Nearly every feature is cleared by its first rows.
    if len(y) >= 4 and all(_copies(values[:rows], y[:rows], classes) for rows in (100, len(y))):
        sentence = (
            f"{subject} copies the label, so it leaks the answer and scores will be too good. "
            "Unless it is known before the label is, leave it out (--ignore)."
        )
        if not classes or len(np.unique(values)) == classes:
            reading.remark(("leak", subject), sentence)


def _copies(values: Array, y: Array, classes: int) -> bool:
    if classes == 0:
        return y.dtype.kind == "f" and bool((values == y).all())
    of_class = np.zeros(classes, values.dtype)
    of_class[y] = values
    return classes > 1 and bool((of_class[y] == values).all())
