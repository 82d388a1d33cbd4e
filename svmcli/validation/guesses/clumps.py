"""Tight clumps of rows that no column names, such as repeated readings of one thing, and exact copies."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmcli.core.dataset import Array
from svmcli.validation.copies import components, merge_groups
from svmcli.validation.evidence import SHUFFLED, Evidence
from svmcli.validation.neighbours import nearest_rows, some_rows
from svmcli.validation.splits import Folds, Group

# A row is in a clump if the distance to the next of its nearest neighbours jumps somewhere. By such a factor, it must
# be so for such a share of the rows.
GAPS_AND_SHARES, LARGEST_CLUMP, _ASKED = ((1.8, 0.5), (3.0, 0.15)), 30, 100
LEAST_CLUMPS = 15  # fewer are the kinds of row that there are
LEAST_MEASUREMENTS = 3  # in fewer, such jumps come by chance
LEAST_COPIES = 0.2  # of the rows: fewer hardly move a score


def guess(evidence: Evidence) -> Folds | None:
    if (clumps := _clumps(evidence.measurements)) is None:
        return None
    folds = Folds(Group(), "on new clumps of near-copies", "--group", merge_groups(clumps, evidence.plain.groups))
    return evidence.doubted(folds, "the rows lie in clumps of near-copies") if evidence.leaks(folds) else None


def guess_copies(evidence: Evidence) -> Folds | None:
    """The plain folds keep copies together, but new rows may repeat these too."""
    plain = evidence.plain
    if plain.groups is None or np.mean(np.bincount(plain.groups)[plain.groups] > 1) < LEAST_COPIES:
        return None
    alternative = replace(SHUFFLED, meaning="on rows that may repeat these")
    folds = replace(plain, meaning="on new rows that are no copies", flag="", alternative=alternative)
    return folds if evidence.leaks(plain, loose=alternative) else None


def _clumps(X: Array) -> Array | None:
    """A number for each row, shared by its clump; None if few rows are in one."""
    if X.shape[1] < LEAST_MEASUREMENTS:
        return None
    asked = some_rows(len(X), _ASKED)
    distances = np.sort(np.linalg.norm(X[nearest_rows(X, asked, LARGEST_CLUMP + 1)] - X[asked, None], axis=2))
    gaps = distances[:, 1:] / np.where(distances > 0, distances, np.inf)[:, :-1]
    widest = gaps.max(axis=1)
    if not (least := next((gap for gap, share in GAPS_AND_SHARES if np.mean(widest >= gap) >= share), None)):
        return None
    from scipy.spatial import KDTree

    inside = distances[np.arange(len(asked)), gaps.argmax(axis=1)]
    reach = np.median((inside * np.sqrt(widest))[widest >= least])
    # A clump holds together though each row is linked to just a few of its others, and not the very nearest.
    others = KDTree(X).query(X, 8, eps=1, distance_upper_bound=reach)[1]
    rows, places = np.nonzero(others < len(X))
    clumps = components(rows, others[rows, places], len(X))
    return clumps if clumps.max() + 1 >= LEAST_CLUMPS else None
