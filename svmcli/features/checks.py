"""Warnings about a feature that would quietly spoil a model."""

from __future__ import annotations

import numpy as np

from svmcli.data import Array
from svmcli.features.reading import Reading
from svmcli.formats.numerals import number_text

_SAMPLE = 5_000
_EXTREME = 200  # times the usual range


def spread_sample(values: Array) -> Array:
    """Evenly spaced values, without the missing ones, sorted."""
    present = values[~np.isnan(values)] if np.isnan(values.min()) else values
    return np.sort(present[:: -(-len(present) // _SAMPLE) or 1]).astype(np.float64)


def check_extremes(subject: str, values: Array, reading: Reading, sample: Array | None = None) -> None:
    """One value far from the rest, such as -9999 for "unknown", leaves the rest alike after scaling."""
    sample = spread_sample(values) if sample is None else sample
    edge = max(len(sample) // 100, 1)
    if len(sample) < 4 or sample[edge] == sample[-1 - edge]:
        return
    low, high = sample[edge], sample[-1 - edge]
    reach = _EXTREME * (high - low)
    if np.fmax.reduce(values) > high + reach or np.fmin.reduce(values) < low - reach:
        row = int(np.argmax((values > high + reach) | (values < low - reach)))
        value = number_text(float(values[row]))
        sentence = (
            f"{reading.where(row)}: {subject} holds {value}, far from its usual {low:g} to {high:g}. "
            "Scaling will "
            "squeeze the other values. Correct it or, if it stands for no value in a table, "
            f"pass --missing={value}."
        )
        reading.tally(("extreme", subject), 1, lambda _: sentence)


def check_leak(subject: str, values: Array, y: Array, classes: int, reading: Reading) -> None:
    """Warn of a feature that is the label under another name."""
    # Nearly every feature is cleared by its first rows.
    if len(y) >= 4 and all(_copies(values[:rows], y[:rows], classes) for rows in (100, len(y))):
        sentence = (
            f"{subject} copies the label, so it leaks the answer and scores will be too good. "
            "Unless it is known before the label is, leave it out (--ignore)."
        )
        if not classes or len(np.unique(values)) == classes:
            reading.tally(("leak", subject), 1, lambda _: sentence)


def _copies(values: Array, y: Array, classes: int) -> bool:
    if classes == 0:
        return y.dtype.kind == "f" and bool((values == y).all())
    of_class = np.zeros(classes, values.dtype)
    of_class[y] = values
    return classes > 1 and bool((of_class[y] == values).all())
