"""Whole numbers that never repeat: a row's number, which is of no use, or a rank or a week, which is."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from svmcli.core.dataset import Array
from svmcli.features.association import association, is_sorted
from svmcli.features.cells.checks import Spread
from svmcli.io.numerals import number_text

COUNTER = "it numbers the rows; --numeric brings it in"
_LEAST_SHARE = 0.05


def may_count_rows(spread: Spread, *, has_labels: bool) -> bool:
    """Whether the numbers run in order, repeat far less often than they would by chance, or are long and all differ.

    With no labels to ask, they must also fill most of their span.
    """
    sample = spread.sample
    if len(sample) < 10 or 2 * len(spread.distinct) < len(sample) or (sample % 1).any():
        return False
    if spread.low >= 1700 and spread.high <= 2100:  # years are a measurement
        return False
    values = spread.values[~np.isnan(spread.values)]
    steps = np.diff(values)
    if np.mean(np.abs(steps) == 1) > 0.9:  # a few rows may have been copied, or two tables joined
        return True
    gaps, span = np.diff(np.sort(values)), spread.high - spread.low + 1
    if len(values) < 20 or not (has_labels or np.median(gaps) == 1):
        return False
    places = span / max(int(np.gcd.reduce(gaps.clip(max=2**53).astype(np.int64))), 1)  # numbers may go up in tens
    chance_repeats = len(values) + places * math.expm1(-len(values) / places)
    if repeats := np.count_nonzero(gaps == 0):
        return bool(chance_repeats > 7 + 10 * repeats)
    return bool(
        chance_repeats > 7 or (steps > 0).all() or (steps < 0).all() or (len(values) >= 100 and 1e6 < span < 2**53)
    )


def is_worth_keeping(values: Array, y: Array, others: Callable[[], list[Array]]) -> bool:
    """Whether such numbers tell of the label, and not merely of how the rows were sorted before they were numbered."""
    rows = np.flatnonzero(~np.isnan(values))
    steps = np.diff(values[rows])
    is_in_order = bool(max(np.mean(steps > 0), np.mean(steps < 0)) > 0.9)
    if not is_in_order and _are_in_alphabetical_order(values[rows]):
        return False
    rows = rows if is_in_order else rows[np.argsort(values[rows])]
    # Neighbouring rows that are merely alike say nothing of the rows to come.
    own = association(values[rows], y[rows], is_coarse=is_in_order)
    if not own.is_real or (is_in_order and own.share < _LEAST_SHARE):
        return False
    gaps = np.abs(np.diff(values[rows]))
    is_grid, is_dense = (gaps == gaps[0]).all() and gaps[0] > 1, np.median(gaps) <= 4
    if is_sorted(y[rows]) and (is_grid or is_dense):
        # A dose, or a rank with a sharp cut-off, looks the same. It is believed if nothing else explains the label.
        return bool(is_grid or not is_in_order) and not any(association(other, y).is_real for other in others())
    as_sorted = (other for other in others() if is_sorted(other[rows]))
    return not any(association(other, y, is_coarse=is_in_order).share > 0.95 * own.share for other in as_sorted)


def _are_in_alphabetical_order(values: Array) -> bool:
    """With 100 before 99: names are sorted so, and amounts never are."""
    pairs = list(pairwise(values[:1000].tolist()))
    falls = sum(later < value for value, later in pairs)
    return bool(10 * sum(number_text(later) < number_text(value) for value, later in pairs) < falls)
