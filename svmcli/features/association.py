"""Whether a column tells of the label: each row is held out, and answered by the other rows that share its value.

The answer keeps or drops a whole column, so it leaks one bit of the labels, too little to flatter a score.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array

# In standard deviations. So high a bar lets noise through a few times in a thousand.
_ALL_TOGETHER, _ANY_ONE = 3.3, 5.0
_CLASSES = 10  # the commonest are enough to show it


@dataclass(frozen=True, order=True)
class Association:
    is_real: bool = False  # beyond chance
    share: float = 0.0  # of the squared error, which the column alone removes


def association(values: Array, y: Array | None) -> Association:
    """Of a column: integers are codes of categories, from 0, and floats are numbers, with NaN for a gap.

    `y` holds classes, or amounts as floats. Amounts count by rank, so that a few large ones decide nothing.

    >>> association(np.arange(40) % 4, np.arange(40) % 2)
    Association(is_real=True, share=1.0)
    """
    if y is None or len(y) < 2:
        return Association()
    sides, binnings = list(_sides(y)), _bins(values) if values.dtype.kind == "f" else [values]
    return max(_held_out(slice(None), bins, sides) for bins in binnings)


def tells_of_label(rows: Array, terms: Array, y: Array | None) -> bool:
    """Of terms, of which a row may hold none or several: row `rows[i]` holds the term `terms[i]`."""
    return y is not None and len(rows) > 0 and _held_out(rows, terms, list(_sides(y))).is_real


def _places(values: Array) -> Array:
    """From 0 to 1: the share of the values that are smaller, with ties counted as half."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    places: Array = ((np.cumsum(counts) - counts / 2) / len(values))[which]
    return places


def _sides(y: Array) -> Iterator[Array]:
    """What is to be predicted, less its mean."""
    if y.dtype.kind == "f":
        yield _places(y) - 0.5
        return
    counts = np.bincount(y)
    classes = np.count_nonzero(counts)
    for label in np.argsort(-counts, kind="stable")[: 1 if classes == 2 else min(classes, _CLASSES)]:
        yield (y == label) - counts[label] / len(y)


def _bins(values: Array) -> Iterator[Array]:
    """Ever finer ones: coarse bins show a faint trend, and fine ones a sharp rule. Gaps have their own."""
    places, is_gap, count = _places(values), np.isnan(values), 4
    while True:
        yield np.where(is_gap, count, places * count).astype(np.intp)
        if (count := 4 * count) > len(values) / 2:
            return


def _held_out(rows: Array | slice, bins: Array, sides: list[Array]) -> Association:
    """In a bin of n rows whose labels r sum to S, a row's answer is (S - r) / (n - 1).

    The share is the squared correlation of answers and labels. Under chance, their covariance is like a chi-square.
    """
    sizes = np.bincount(bins)
    is_used = (sizes > 1) & (sizes < len(sides[0]))
    n, removed, total, is_real = sizes[is_used], 0.0, 0.0, False
    for side in sides:
        r, variance = side[rows], float(side @ side) / len(side)
        total += variance * len(side)
        if not (len(n) and variance):
            continue
        sums, squares, fourths = (np.bincount(bins, power)[is_used] for power in (r, r * r, (r * r) ** 2))
        if (covariance := ((sums**2 - squares) / (n - 1)).sum()) > 0:
            removed += covariance**2 / (((n - 2) * sums**2 + squares) / (n - 1) ** 2).sum()
        # Where a class is rare, a few of its rows meet by chance, and the labels' own spread allows for that.
        noise = 2 * max(((squares**2 - fourths) / (n - 1) ** 2).sum(), variance**2 * (n / (n - 1)).sum())
        # The bar for a chi-square, by Wilson and Hilferty's cube root.
        skew = 2 / (9 * len(n))
        bar = ((1 - skew + _ALL_TOGETHER * skew**0.5) ** 3 - 1) * (len(n) / 2) ** 0.5
        stands_out = sums**2 > _ANY_ONE**2 * np.maximum(squares, n * variance) * (1 - n / len(side))
        is_real = is_real or bool(covariance > bar * noise**0.5 or stands_out.any())
    return Association(is_real, min(float(removed / total), 1.0) if total else 0.0)
