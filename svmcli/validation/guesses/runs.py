"""Runs of like rows, as in a log with no time, or subjects with no column."""

from __future__ import annotations

import numpy as np

from svmcli.validation.evidence import Evidence, is_sorted
from svmcli.validation.neighbours import Neighbours, mates, share_nearer, some_rows
from svmcli.validation.splits import Blocks, Folds

LEAST_NEARER = 0.6  # of the rows, to the next row than to another of their class
LEAST_ADJACENT = (
    0.15  # of the rows have their nearest neighbour close by in the file, beyond those that would by chance
)
# In fewer dimensions, like neighbours may be a curve that was written down point by point.
LEAST_FEATURES = 3


def guess(evidence: Evidence) -> Folds | None:
    sample, m = evidence.sample, len(evidence.sample)
    is_amount = sample.y.dtype.kind == "f"
    # Sorting by a column, or by the label, makes neighbours alike in it, and says nothing of how the rows came about.
    features, classmates = evidence.features(evidence.ordered), mates(np.zeros(m) if is_amount else sample.y)
    if len(features) < LEAST_FEATURES or (is_amount and is_sorted(sample.y)):
        return None
    rows = some_rows(m - 1)
    if share_nearer(sample.X, features, rows, rows + 1, classmates[rows]) <= LEAST_NEARER:
        return None
    probe = Neighbours(sample, features)
    nearest = probe.nearest(evidence.usual)
    found, by_chance = (
        (nearest >= 0) & (abs(them - probe.asked) <= max(m // 100, 3)) for them in (nearest, classmates[nearest])
    )
    folds = Folds(Blocks(), "on new runs of rows", "--time or --group", evidence.plain.groups)
    if found.mean() - by_chance.mean() > LEAST_ADJACENT + len(found) ** -0.5 and probe.is_better(
        nearest, probe.nearest(folds.splits(sample))
    ):
        return evidence.doubted(folds, "neighbouring rows are alike")
    return None
