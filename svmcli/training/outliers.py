"""The default model of outliers: rank the rows by their strangeness, and then cut at the share nu.

A one-class SVM does both at once, so with a small nu its support vectors are the outliers, and they all score near 0.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense_columns, fingerprints, spans, squared_norms
from svmcli.core.examples import Examples
from svmcli.core.limits import MAX_MAGNITUDE
from svmcli.features.columns import Category, Date
from svmcli.features.columns.dates import YEAR
from svmcli.features.encoder import Encoder
from svmcli.features.scaler import Scaler
from svmcli.model.predictor import Fit, Predictor
from svmcli.model.terms.strangeness import BULK, CELL, PATTERN, Strangeness, manhattan, mean_of_least
from svmcli.solvers.base import Cost, Size
from svmcli.solvers.problem import Problem
from svmcli.validation.cross_validation import Estimator

SCALING = "standard"
MOST_LANDMARKS, FEWEST_LANDMARKS, LANDMARK_VALUES = 512, 128, 30_000  # a wide table has fewer
MOST_MEMBERS, FEWEST_MEMBERS, MEMBER_SHARE = 10, 3, 0.05  # the rows whose mean is a landmark
LEAST_ROWS, ROWS_PAST_THE_CUT = 8000, 400  # that are fitted. So many past the cut put its share within a tenth.
MOST_WORDS = 100  # of each text, the commonest
MOST_PATTERN_FEATURES = 200
# The central landmarks are this share of all: those with the least distance to the nearest so many of the others.
CENTRAL, CROWD = 0.7, 0.4
BULK_SHARE, LOCAL_SHARE = 0.04, 0.05  # of the landmarks, that are a row's neighbours
PATTERN_ROWS, RIDGE = 0.9, 0.01  # the share of rows that give the covariance, and the share of their variance added
CLIPPED, TAIL = 0.005, 0.003  # shares of rows, at either end: that a spread ignores, and by which a tail is measured
FAR = 2.0  # a value must lie at least so many times as far out as its tail, to be as strange as one row in twenty


@dataclass(frozen=True, eq=False)
class OutlierRanking(Estimator):
    encoder: Encoder
    problem: Problem

    def fit(self, rows: Examples, start: Sequence[Predictor] = ()) -> Predictor:
        nu, generator = self.problem.nu or 0, np.random.default_rng(self.problem.seed)
        X = rows.sample.X[generator.permutation(len(rows.sample))[: rows_fitted(nu)]]
        features, factors, moves_on = self._features(X)
        values = dense_columns(X, features)
        scaler = _scaler(values, features, self.encoder.width)
        values, X = (values - scaler.offset[features]) * scaler.factor[features], scaler.apply(X)
        tails = _tails(values)
        tails[1, moves_on] = MAX_MAGNITUDE

        points = np.arcsinh(values[:, : len(factors)]) * factors
        members = _members(points)
        landmarks, central = points[members].mean(axis=1), math.ceil(CENTRAL * len(members))
        neighbours = _share(BULK_SHARE, central), _share(LOCAL_SHARE, len(members))
        mean, whitening, is_in_pattern = _pattern(points)
        term = Strangeness(
            *(features, tails, factors, landmarks, central, neighbours, mean, whitening),
            *(np.zeros(4), np.ones((4, 1)), np.zeros((3, len(factors)))),
        )

        measures = _as_new_rows(term, X, members, is_in_pattern)
        levels, weights = _units(measures)
        term = replace(term, levels=levels, weights=weights[:, None], usual_parts=term.parts(X[:500]).mean(axis=1))
        cut = _cut(term.combine(measures)[:, 0], nu)
        # What training never saw, such as a gap in a full column, lies past the cut whatever the rest of the row.
        is_unseen = ~values.any(axis=0) & ~moves_on
        reach = np.sinh(min(levels[CELL] + (max(np.sinh(-cut), 0) + 1) / weights[CELL], 100))
        term = replace(term, tails=np.where(is_unseen, 1 / max(reach, TAIL * len(values) * 4), tails))

        fit = Fit(self.problem.decision_function(np.array([-cut]), term), True)
        held = np.intersect1d(fingerprints(landmarks.round(9)), fingerprints(points.round(9)))
        return Predictor(scaler, fit, {"scaling": SCALING, "landmarks": len(landmarks)}, len(held))

    def among(self, classes: Array) -> Self:
        return self

    def __str__(self) -> str:
        return f"nu = {self.problem.nu:g}"

    def _features(self, X: Matrix) -> tuple[Array, Array, Array]:
        """Those that are read; the factors of the leading ones, which distances use; and which are a calendar's."""
        factors, moves_on = np.ones(X.shape[1]), np.zeros(X.shape[1], bool)
        is_read, filled = np.ones(X.shape[1], bool), np.asarray((X != 0).sum(axis=0)).ravel()
        for column, place in self.encoder.column_places():
            if column.is_text:  # all its words together count as one column
                is_read[place][np.argsort(-filled[place], kind="stable")[MOST_WORDS:]] = False
                factors[place] = 1 / min(column.width, MOST_WORDS)
            elif isinstance(column, Category):  # two values differ in two features
                factors[place] = 0.5
            elif isinstance(column, Date):  # new rows are later than all of training's, and none the stranger
                moves_on[place.start], factors[place] = column.high > YEAR, 1 / column.amounts
        read = np.flatnonzero(is_read)
        is_measured = (np.ptp(dense_columns(X, read), axis=0) > 0) & ~moves_on[read]
        read = read[np.argsort(~is_measured, kind="stable")]
        return read, (factors * ~moves_on)[read[: max(is_measured.sum(), 1)]], moves_on[read]


def rows_fitted(nu: float) -> int:
    return max(LEAST_ROWS, round(ROWS_PAST_THE_CUT / nu))


def cost_of_ranking(size: Size, nu: float) -> Cost:
    rows = min(size.m, rows_fitted(nu))
    return Cost(0.05 + 1e-9 * rows * (5000 + _landmark_count(size.n) * size.n), 0, 30e6 + 60 * rows * size.n)


def _landmark_count(n: float) -> int:
    return int(np.clip(LANDMARK_VALUES / n, FEWEST_LANDMARKS, MOST_LANDMARKS))


def _share(share: float, count: int) -> int:
    return min(max(round(share * count), 2), count)


def _scaler(values: Array, features: Array, width: int) -> Scaler:
    """About the median, by a standard deviation that a few wild values cannot inflate."""
    low, middle, high = np.quantile(values, [CLIPPED, 0.5, 1 - CLIPPED], axis=0, method="nearest")
    spread = (np.where(high > low, values.clip(low, high), values) - middle).std(axis=0)
    offset, factor = np.zeros(width), np.ones(width)
    offset[features], factor[features] = middle, 1 / np.where(spread > 1e-100, spread, 1)
    return Scaler(SCALING, offset, factor, np.zeros(width))


def _tails(values: Array) -> Array:
    """On each side of the median, the size that few rows pass. It shrinks where few leave the median at all."""
    ranked, few = np.sort(values, axis=0), math.ceil(TAIL * len(values)) + 1
    tails = np.zeros((2, values.shape[1]))
    for tail, sizes in zip(tails, (-ranked, ranked[::-1]), strict=True):
        counts = (sizes > 0).sum(axis=0)
        tail[:] = sizes[np.minimum(counts // 2, few), np.arange(len(counts))] * np.minimum(counts / (2 * few), 1)
    # A side that training never reached is measured like the other.
    return np.where(tails > 0, tails, np.where(tails[::-1] > 0, tails[::-1], 1))


def _members(points: Array) -> Array:
    """The rows whose mean is each landmark: a row and its nearest. The central landmarks come first."""
    count = _landmark_count(points.shape[1])
    size = min(int(np.clip(MEMBER_SHARE * len(points), FEWEST_MEMBERS, MOST_MEMBERS)), len(points))
    pool = points[: size * count]
    nearness = pool[:count] @ pool.T - squared_norms(pool) / 2
    members = np.argpartition(-nearness, (0, size - 1), axis=1)[:, :size]
    landmarks = points[members].mean(axis=1)
    remoteness = mean_of_least(manhattan(landmarks, landmarks), _share(CROWD, len(members)))
    return np.asarray(members[np.argsort(remoteness, kind="stable")])


def _pattern(points: Array) -> tuple[Array, Array, Array]:
    """The mean and whitening of all but the farthest rows, and which rows those are."""
    (m, n), sizes = points.shape, np.abs(points).sum(axis=1)
    is_kept = sizes <= np.quantile(sizes, PATTERN_ROWS)
    mean = points[is_kept].mean(axis=0)
    if n > min(MOST_PATTERN_FEATURES, m / 3):
        return mean, np.zeros((n, 1)), is_kept
    centred = points[is_kept] - mean
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    return mean, axes / np.sqrt(variances + RIDGE * (variances.mean() or 1)), is_kept


def _as_new_rows(term: Strangeness, X: Matrix, members: Array, is_in_pattern: Array) -> Array:
    """The measures of the fitted rows, each as if it had been left out, so that the cut holds for new rows.

    A repeated row keeps its own, since a new copy of it would get just those.
    """
    _, which, copies = np.unique(fingerprints(X), return_inverse=True, return_counts=True)
    is_alone, found = copies[which] == 1, []
    for run in spans(X.shape[0], 512):
        stretch = np.ones((run.stop - run.start, len(members)))
        landmark, place = np.nonzero((members >= run.start) & (members < run.stop) & is_alone[members])
        # A mean of k rows lies k / (k - 1) times as far from one of them once that one is left out.
        # The first of them chose the others, so without it the landmark would not be there at all.
        stretch[members[landmark, place] - run.start, landmark] += np.where(place, 1 / max(members.shape[1] - 1, 1), 1)
        found.append(term.measures(X[run], stretch))
    measures = np.vstack(found)
    leverage = (measures[:, PATTERN] ** 2 + 1) / is_in_pattern.sum() * (is_in_pattern & is_alone)
    measures[:, PATTERN] /= np.sqrt(np.maximum(1 - leverage, RIDGE))
    return measures


def _units(measures: Array) -> tuple[Array, Array]:
    """Each measure's level and weight. Its unit is the way from its median to its 95th percentile.

    The bulk measure counts from the median, and the others from a unit beyond, so they speak only when they are sure.
    """
    medians, highs = np.quantile(measures, [0.5, 0.95], axis=0)
    # Where nearly all rows tie, the few others give the unit.
    units = np.where(highs - medians > 1e-9 * highs, highs, measures.max(axis=0)) - medians
    medians[CELL] = max(medians[CELL], np.arcsinh(1))
    units[CELL] = max(highs[CELL] - medians[CELL], (np.arcsinh(FAR) - np.arcsinh(1)) / 2)
    units[units < 1e-9] = 1
    return medians + units * (np.arange(len(units)) != BULK), 1 / units


def _cut(scores: Array, nu: float) -> float:
    """Between two scores, so that rounding cannot part equal rows, and with the share below it nearest to nu."""
    ranked = np.sort(np.append(scores, scores.min() - 0.1))
    steps = np.flatnonzero(np.diff(ranked) > 1e-9)  # each is also how many rows lie below that step
    step = steps[np.abs(steps + 0.5 - nu * len(ranked)).argmin()]
    return float(ranked[step : step + 2].mean())
