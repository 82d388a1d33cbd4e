"""Whether a set of words or rare categories is worth its many features."""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array

# In standard deviations. So high a bar lets noise through a few times in a thousand.
_ALL_TOGETHER, _ANY_ONE = 4.5, 5.0
_CLASSES = 10  # the commonest are enough to show it


def tells_of_label(rows: Array, terms: Array, y: Array | None) -> bool:
    """Row `rows[i]` holds the term `terms[i]`. This is a chi-square test of the terms against the label.

    The answer keeps or drops a whole set, so it leaks one bit of the labels, too little to flatter a score.
    """
    if y is None or not len(rows):
        return False
    if y.dtype.kind == "f":
        sides = [y > np.median(y), y < np.median(y)]
    else:
        sides = [y == label for label in np.argsort(-np.bincount(y), kind="stable")[:_CLASSES]]
    counts = np.bincount(terms)
    is_used = (counts > 1) & (counts < len(y))
    counts = counts[is_used]
    for side in sides:
        if not 0 < (share := side.mean()) < 1 or not len(counts):
            continue
        variance = share * (1 - share)
        hits = np.bincount(terms, side[rows])[is_used]
        squares = (hits - share * counts) ** 2 / (variance * counts * (1 - counts / len(y)))
        # The variance of a binomial's squared score, which is above 2 where a term expects few hits.
        spreads = 2 + (1 / variance - 6) / counts
        is_normal = variance * counts >= 2.5
        if (squares - 1).sum() > _ALL_TOGETHER * np.sqrt(spreads.sum()) or (squares[is_normal] > _ANY_ONE**2).any():
            return True
    return False
