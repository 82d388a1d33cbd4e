"""Rows that were made up to swell a rare class, each on the line between two real ones, as SMOTE makes them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array, Dataset, spans
from svmcli.core.sampling import own_generator, strata_of
from svmcli.validation.evidence import Evidence
from svmcli.validation.neighbours import nearest_rows, some_rows
from svmcli.validation.splits import NEVER, Folds, Shuffle, Split, groups_of

NEIGHBOURS, MOST_CLASSES, _ASKED = 30, 10, 50
MOST_NEIGHBOURS, MOST_PAIRS = 120, 20_000_000  # where rows are few, a row's ends are sought further off
LEAST_MEASUREMENTS = 3  # in a plane, rows line up by chance
# Of a class, this share must be made up, and this many times that of some other: or the rows just lie along curves.
LEAST_MADE_UP, LEAST_CONTRAST = 0.2, 5
LEAST_REAL, PASSES = 10, 3


@dataclass(frozen=True, eq=False)
class Originals(Shuffle):
    """Only real rows are held out, and no row that was made from one of them is then fitted."""

    name, parts_files = "originals", False
    parents: Array  # by the number of a row's group: the two groups that it was made from, or -1

    def positions(self, data: Dataset, count: int, seed: int) -> Array:
        """As few are held out of each class as of the most swollen one, so that they have the file's shares."""
        assert data.groups is not None
        groups, is_real = groups_of(data), self.parents[data.groups, 0] < 0
        strata = strata_of(data.y)
        shares = np.bincount(strata, is_real)[strata] / np.bincount(strata)[strata]
        is_held = is_real & (own_generator(seed + 1).random(groups.max() + 1)[groups] * shares <= shares.min())
        positions = np.full(len(data), NEVER)
        positions[is_held] = super().positions(data.take(np.flatnonzero(is_held)), count, seed)
        return positions

    def splits(self, data: Dataset, count: int, seed: int) -> list[Split]:
        groups = data.groups
        assert groups is not None
        return [
            Split(train[~np.isin(self.parents[groups[train]], groups[test]).any(axis=1)], test)
            for train, test in super().splits(data, count, seed)
        ]


def guess(evidence: Evidence) -> Folds | None:
    y, X = evidence.sample.y, evidence.measurements
    if y.dtype.kind == "f" or X.shape[1] < LEAST_MEASUREMENTS:
        return None
    sizes = np.bincount(y)
    classes = [np.flatnonzero(y == label) for label in np.argsort(-sizes)[:MOST_CLASSES] if sizes[label] > NEIGHBOURS]
    # Columns that move together would line rows up.
    variances, axes = np.linalg.eigh(X.T @ X / len(X))
    X = X @ (axes / np.sqrt(np.maximum(variances, 0.01)))
    shares = [_share_made_up(X[rows]) for rows in classes]
    least = max(LEAST_MADE_UP, LEAST_CONTRAST * min(shares, default=0))
    if not (swollen := [rows for rows, share in zip(classes, shares, strict=True) if share >= least]):
        return None
    groups = np.arange(len(y)) if evidence.plain.groups is None else evidence.plain.groups
    parents = np.full((groups.max() + 1, 2), -1)
    for rows in swollen:
        rows = rows[np.unique(groups[rows], return_index=True)[1]]
        found = _parents(X[rows])
        if np.count_nonzero(found[:, 0] < 0) < LEAST_REAL:
            return None
        parents[groups[rows]] = np.where(found < 0, -1, groups[rows][found])
    folds = Folds(Originals(parents), "on rows that oversampling did not make", "", groups)
    if not evidence.leaks(folds):
        return None
    count = np.count_nonzero(parents[groups, 0] >= 0)
    return evidence.doubted(folds, f"{count:,} rows lie between two others of their class, as oversampling puts them")


def _share_made_up(X: Array) -> float:
    asked = some_rows(len(X), _ASKED)
    return float(np.mean(_between(X, asked, nearest_rows(X, asked, NEIGHBOURS))[:, 0] >= 0))


def _between(X: Array, rows: Array, near: Array) -> Array:
    """For each row, two of those `near` it that lie in opposite directions; or -1."""
    rays = X[near] - X[rows, None]
    rays /= np.linalg.norm(rays, axis=2, keepdims=True) + 1e-300
    cosines = (rays @ rays.mT).reshape(len(rows), -1)
    ends = np.take_along_axis(near, np.column_stack(np.divmod(cosines.argmin(axis=1), near.shape[1])), axis=1)
    # An angle that allows for rounding, and that these pairs seldom make by chance.
    angle = min((0.1 / cosines.shape[1]) ** (1 / (X.shape[1] - 1)), 0.2)
    return np.where(cosines.min(axis=1, keepdims=True) < -np.cos(angle), ends, -1)


def _parents(X: Array) -> Array:
    """For each made-up row, the real ones at the ends of its line; -1 for a real row.

    A row is first found between others of its line. Each pass looks only among the rows that still seem real.
    """
    from scipy.spatial import KDTree

    rows, parents = np.arange(len(X)), np.full((len(X), 2), -1)
    count = int(np.clip(np.sqrt(MOST_PAIRS / len(X)), NEIGHBOURS, MOST_NEIGHBOURS))
    for _ in range(PASSES):
        real = np.flatnonzero(parents[:, 0] < 0)
        tree, ranks = KDTree(X[real]), range(1, min(count, len(real)) + 1)
        for span in spans(len(X), MOST_PAIRS // 20 // count**2):
            ends = _between(X, rows[span], real[tree.query(X[span], ranks, eps=1)[1]])
            parents[span] = np.where(ends < 0, parents[span], ends)
    return parents
