"""Whether labels that are numbers measure something or name classes, for `--task auto`."""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.limits import MAX_CLASSES

_FEW = 12  # grades, ratings, digits and months are classes whatever their counts
_MOST_FRACTIONS = 20  # half stars, or codes such as 2.1
_MOST_WHOLE = 30  # an alphabet


def are_amounts(values: Array) -> bool | None:
    """True for plain amounts, False for plain classes, and None where the numbers cannot tell.

    >>> are_amounts(np.array([0.2, 0.7, 1.5, 1.9])), are_amounts(np.arange(520.0) % 26)
    (True, False)
    """
    distinct, counts = np.unique(values, return_counts=True)
    count, seldom_repeat = len(distinct), len(distinct) > len(values) / 2
    if count <= 2 or count > MAX_CLASSES:
        return count > 2
    if (distinct % 1).any():
        return seldom_repeat or count > _MOST_FRACTIONS
    span = distinct[-1] - distinct[0] + 1
    if seldom_repeat and (count > _MOST_FRACTIONS or (count > 4 and span > 2 * count)):
        return True
    if count > _FEW and _is_a_hill(counts):
        # Classes that are numbered from the commonest, or the rarest, thin out smoothly too, but only one way.
        return True if span > count or max(counts[0], counts[-1]) < counts.max() / 2 else None
    if count <= _MOST_WHOLE:
        return False
    if distinct[0] in (0, 1) and span == count:
        # Counts more even than chance makes them come from a design: so many examples of each class.
        return False if counts.var() < counts.mean() / 2 else None
    # Scattered numbers that all repeat may be codes, such as postcodes.
    return None if counts.min() >= 5 and np.median(np.diff(distinct)) > 1 else True


def _is_a_hill(counts: Array) -> bool:
    """Counts of an amount thin out smoothly towards its ends. Those of classes do not follow their numbers."""
    heights = np.log(counts) - np.log(counts).mean()
    return bool(counts.max() > 10 * counts.min() and heights[1:] @ heights[:-1] > 0.6 * (heights @ heights))
