"""Whether labels that are numbers measure something or name classes, for `--task auto`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense
from svmcli.core.limits import MAX_CLASSES
from svmcli.core.sampling import own_generator
from svmcli.io.numerals import parse_numbers
from svmcli.io.table import Cells

# Gives columns of numbers, with NaN for gaps, for the rows that a mask chooses.
Evidence = Callable[[Array], Iterable[Array]]

_FEW = 12  # grades, ratings, digits and months are classes, though some are in order
_LEAST_COUNTS = 6  # different ones. Fewer, such as the stages 0 to 4, serve as classes.
_MOST_FRACTIONS = 20  # half stars, or codes such as 2.1
_MOST_WHOLE = 30  # an alphabet
_SAMPLE, _MOST_EVIDENCE = 5_000, 300  # rows and columns


def are_amounts(labels: Array, evidence: Evidence) -> bool | None:
    """True for amounts, False for classes, and None where the data cannot tell. A row with no label has NaN.

    >>> are_amounts(np.array([0.2, 0.7, 1.5, 1.9]), lambda _: ()), are_amounts(np.arange(520.0) % 26, lambda _: ())
    (True, False)
    """
    distinct, counts = np.unique(labels[~np.isnan(labels)], return_counts=True)
    count, seldom_repeat = len(distinct), len(distinct) > counts.sum() / 2
    if count <= 2 or count > MAX_CLASSES:
        return count > 2
    if (distinct % 1).any():
        return seldom_repeat or count > _MOST_FRACTIONS
    span = distinct[-1] - distinct[0] + 1
    if seldom_repeat and (count > _MOST_FRACTIONS or (count > 4 and span > 2 * count)):
        return True
    is_numbered = distinct[0] in (0, 1) and span == count
    # Counts of events start at none, and thin out.
    may_count = distinct[0] == 0 and _LEAST_COUNTS <= count > span / 3 and counts[-2:].sum() < counts.max() / 2
    # Sizes more even than chance makes them come from a design: so many examples of each class.
    is_designed = counts.var() < counts.mean() / 2 and (count <= _MOST_WHOLE or is_numbered)
    if is_designed or (count <= _FEW and not may_count):
        return False
    is_hill = _is_a_hill(counts)
    # Classes that are numbered from the commonest, or the rarest, thin out smoothly too, but only one way.
    if count > _FEW and is_hill and (span > count or max(counts[0], counts[-1]) < counts.max() / 2):
        return True
    if count <= _MOST_WHOLE or is_numbered:
        is_ordered = _is_ordered(labels, evidence)
        return is_ordered if is_ordered is not None or is_hill or count > _MOST_WHOLE else False
    if np.median(np.diff(distinct)) == 1 or np.median(counts) < 3 or (is_ordered := _is_ordered(labels, evidence)):
        return True
    # Scattered numbers that repeat may be postcodes, or a price list. Only codes are all of one length.
    if is_ordered is None:
        return None if counts.min() >= 3 else True
    return False if len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}") else None


def sampled(is_wanted: Array, size: int = _SAMPLE) -> Array:
    """A mask of about so many of the wanted rows, or of all."""
    return is_wanted & (own_generator(0).random(len(is_wanted)) * np.count_nonzero(is_wanted) < size)


def table_evidence(columns: Sequence[Cells], decimal: str) -> Iterator[Array]:
    """Before the columns have kinds: their numbers, or else flags for their commonest texts."""
    for cells in columns[:: len(columns) // _MOST_EVIDENCE + 1]:
        if cells.texts is None:
            yield cells.values
        elif np.isnan(numbers := cells.parsed(parse_numbers, decimal).values[cells.values]).mean() < 0.5:
            yield numbers
        else:
            yield from (1.0 * (cells.values == code) for code in np.argsort(-cells.counts, kind="stable")[:3])


def rows_evidence(X: Matrix) -> Array:
    """The columns that are most often filled."""
    filled = np.asarray((X != 0).sum(axis=0)).ravel()
    columns: Array = dense(X[:, np.argsort(-filled, kind="stable")[:_MOST_EVIDENCE]]).T
    return columns


def _is_a_hill(counts: Array) -> bool:
    """Counts of an amount thin out smoothly towards its ends. Those of classes do not follow their numbers."""
    heights = np.log(counts) - np.log(counts).mean()
    return bool(counts.max() > 10 * counts.min() and heights[1:] @ heights[:-1] > 0.5 * (heights @ heights))


def _is_ordered(labels: Array, evidence: Evidence) -> bool | None:
    """Whether rows of neighbouring labels are alike. None, if the features do not show.

    This is von Neumann's ratio: the squared step in a feature's mean from one label to the next, over that between any
    two labels, each less what chance gives. It is near 1 for codes, and for amounts near that of the labels themselves.
    """
    rows = sampled(~np.isnan(labels))
    _, y, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
    steps, pairs = len(sizes) - 1, sizes[1:] * sizes[:-1] / (sizes[1:] + sizes[:-1])

    def squared_steps(values: Array) -> Array:
        """To the next label, to any label, and the first one's standard error."""
        values = (values - values.mean()) / values.std()
        means = np.bincount(y, values) / sizes
        between = sizes @ means**2
        within = (len(y) - between) / max(len(y) - len(sizes), 1)
        near = (pairs @ np.diff(means) ** 2 - steps * within) / pairs.sum()
        anywhere = 2 * (between - steps * within) / (len(y) - sizes @ sizes / len(y))
        is_beyond_chance = between > within * (steps + 4 * (2 * steps) ** 0.5)
        return np.array([near, anywhere, within * (3 * steps) ** 0.5 / pairs.sum()] if is_beyond_chance else [0, 0, 0])

    # Row numbers follow the labels of any file that is sorted by them.
    ranks = (np.searchsorted(np.sort(x), x) for x in evidence(rows) if not (np.diff(x) > 0).all())
    near, anywhere, error = sum((squared_steps(x) for x in ranks if x.any()), np.zeros(3))
    if steps < 2 or not anywhere:
        return None
    least = np.divide(*squared_steps(1.0 * y)[:2])
    disorder, error = (near / anywhere - least) / (1 - least), error / anywhere / (1 - least)
    return True if disorder + error < 1 / 3 else False if disorder - 2 * error > 1 / 2 else None
