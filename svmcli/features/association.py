"""Whether a column tells of the label: each row is held out, and answered by the other rows that share its value.

The answer keeps or drops a whole column, so it leaks one bit of the labels, too little to flatter a score.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.sampling import strata_of, stratified_order

# In standard deviations. So high a bar lets noise through a few times in a thousand.
_ALL_TOGETHER, _TREND, _ANY_ONE = 3.3, 3.5, 5.0
_CLASSES = 10  # the commonest are enough to show it
_ROWS = 20_000  # and so are this many rows
# The shares from which a column all but decides the label. One honest measurement often explains most of an amount.
_DECIDES_CLASS, _DECIDES_AMOUNT = 0.9, 0.98


@dataclass(frozen=True, order=True)
class Association:
    is_real: bool = False  # beyond chance
    share: float = 0.0  # of the squared error, which the column alone removes


def association(values: Array, y: Array | None, *, is_coarse: bool = False) -> Association:
    """Of a column: integers are codes of categories, from 0, and floats are numbers, with NaN for a gap.

    `y` holds classes, or amounts as floats. Amounts count by rank, so that a few large ones decide nothing.
    With `is_coarse`, only long stretches of the numbers count, and not single values.

    >>> association(np.arange(40) % 4, np.arange(40) % 2)
    Association(is_real=True, share=1.0)
    """
    if y is None or len(y) < 2:
        return Association()
    sides = list(_sides(y))
    if values.dtype.kind != "f":
        return _held_out(slice(None), values, sides)
    # Ever finer bins: coarse ones show a faint pattern, and fine ones a sharp rule. Gaps have their own.
    places, most = _places(values), max(min(len(y) // 2, 16) if is_coarse else len(y) // 2, 4)
    counts = [4**power for power in range(1, 16) if 4**power <= most]
    binnings = (np.where(np.isnan(values), count, places * count).astype(np.intp) for count in counts)
    best = max(_held_out(slice(None), bins, sides) for bins in binnings)
    # A steady rise shows in fewer rows than bins need.
    places -= 0.5
    rises = any((places @ side) ** 2 * len(y) > _TREND**2 * (places @ places) * (side @ side) > 0 for side in sides)
    return Association(best.is_real or rises, best.share)


def tells_of_label(rows: Array, terms: Array, y: Array | None) -> bool:
    """Of terms, of which a row may hold none or several: row `rows[i]` holds the term `terms[i]`."""
    return y is not None and len(rows) > 0 and _held_out(rows, terms, list(_sides(y))).is_real


def deciding(columns: Sequence[Array], y: Array) -> Iterator[int]:
    """Which of the columns all but decide the label, each by itself."""
    are_amounts = y.dtype.kind == "f"
    order = stratified_order(strata_of(y), 0, head_start=True)
    few, rows = order[: 256 if are_amounts else max(256, 8 * int(y.max()))], order[: _ROWS // 4]
    labels = _places(y[few]) if are_amounts else y[few]

    def jumps(labels: Array) -> float:
        steps = labels[1:] - labels[:-1]
        return float(steps @ steps if are_amounts else np.count_nonzero(steps))

    by_chance, classes = jumps(labels), 0 if are_amounts else len(np.unique(y))
    bar = _DECIDES_AMOUNT if are_amounts else _DECIDES_CLASS
    for number, values in enumerate(columns):
        # A few rows clear nearly every column of numbers: in its order, neighbours' labels differ.
        if values.dtype.kind == "f" and jumps(labels[values[few].argsort(kind="stable")]) > by_chance / 2 > 2:
            continue
        found = association(values[rows], y[rows])
        # A plain copy needs only a few rows to show.
        is_copy = (values == y).all() if are_amounts else found.share > 0.999 and len(np.unique(values)) == classes
        if (found.is_real and found.share >= bar) or (is_copy and len(y) >= 4):
            # The time of a log shows only that neighbouring rows are alike.
            is_time = values.dtype.kind == "f" and (np.diff(values) > 0).mean() > 0.9
            if is_copy or not is_time or (np.diff(y) >= 0).all():
                yield number


def order_is_arbitrary(values: Array, y: Array | None) -> bool:
    """Whether whole numbers are codes: each tells of the label, and the two beside it do not tell the same."""
    step = len(values) // _ROWS + 1
    is_present = ~np.isnan(values[::step])
    if y is None or (values := values[::step][is_present]).size < 2 or (values != values.round()).any():
        return False
    y = y[::step][is_present]
    y = y > np.median(y) if y.dtype.kind == "f" else np.argsort(np.argsort(-np.bincount(y), kind="stable"))[y]
    levels, codes = np.unique(values, return_inverse=True)
    width = min(int(y.max()), _CLASSES) + 1
    table = np.bincount(codes * width + np.minimum(y, width - 1), minlength=len(levels) * width).reshape(-1, width)
    levels, table = levels[is_repeated := table.sum(axis=1) > 1], table[is_repeated]
    n, shares = table.sum(axis=1), table.sum(axis=0) / max(table.sum(), 1)
    if len(n) < 6 or 2 * n.sum() < len(values) or shares.max() == 1:  # a kernel makes what it likes of a few values
        return False
    if np.mean(levels % 5 == 0) > 0.6 or np.mean(values == 0) > 0.5:  # amounts are round, or mostly nothing
        return False
    means = (table / n[:, None] - shares) / np.sqrt(shares @ (1 - shares))
    noise = 1 / n[1:-1] + (1 / n[2:] + 1 / n[:-2]) / 4
    misses = np.square(means[1:-1] - (means[2:] + means[:-2]) / 2).sum(axis=1) / noise  # about 1 by chance
    # The share of the error that the values remove, and how much of it their neighbours could not.
    share, own = (n @ np.square(means).sum(axis=1) - len(n)) / n.sum(), (misses - 1).sum() / (1.5 / noise).sum()
    # Clipped, so that one odd value, such as the 0 of a count, decides nothing.
    is_real = (misses.clip(max=9) - 1).sum() > 8 * np.sqrt(len(misses))
    # Measurements are a little rough too, where rows come in batches. Those that repeat lie close together, though.
    is_rough = np.mean(misses > 4) > 0.3 or (len(n) >= 100 and own > 0.08)
    is_clear = (is_rough and min(share, own) > 0.05) or np.median(np.diff(levels)) >= 8
    slopes = np.linspace(-1, 1, len(n)) @ means
    has_trend = slopes @ slopes > 3 * len(n) * means.var(axis=0).sum()  # three standard deviations
    return bool(is_real and is_clear and own > share / 2 and not has_trend)


def rise_together(values: Array, others: Array) -> bool:
    """Whether two columns of numbers put the rows in much the same order, or in opposite ones."""
    rows = np.flatnonzero(~np.isnan(values + others))[:_ROWS]
    if (levels := min(len(np.unique(column[rows])) for column in (values, others))) < 2:
        return False
    correlation = abs(np.corrcoef(_places(values[rows]), _places(others[rows]))[0, 1])
    return bool(correlation > max(0.8, _TREND / levels**0.5))  # a few codes may line up by chance


def goes_on(values: Array, y: Array | None, value: float) -> bool:
    """Whether the label goes on as far as a value at one end of the column, as it was going towards that end."""
    if y is None:
        return False
    is_value, is_present = values == value, ~np.isnan(values)
    distances = np.abs(values - value)
    if not (is_other := is_present & ~is_value).any():
        return False
    others = np.sort(distances[is_other])
    is_near = is_other & (distances <= others[min(max(20, int(is_value.sum())), len(others) // 3)])
    steps = [(is_near, is_other & ~is_near), (is_value, is_near)]
    if not all(association(a[a | b].astype(np.intp), y[a | b]).is_real for a, b in steps):
        return False
    return bool(sum(np.prod([side[a].mean() - side[b].mean() for a, b in steps]) for side in _sides(y)) > 0)


def is_sorted(values: Array) -> bool:
    """Whether numbers all but never turn back, or categories come in long runs."""
    steps = np.diff(values)
    turns = min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0))
    by_chance = (len(values) - np.square(np.unique(values, return_counts=True)[1]).sum() / len(values)) / 2
    return bool(turns <= by_chance / (40 if values.dtype.kind == "f" else 5))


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
