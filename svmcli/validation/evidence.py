"""What the folds are guessed from. No column's name has a say."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np

from svmcli.core.dataset import Array, Dataset, dense, is_sparse
from svmcli.features.columns import Category, Number
from svmcli.features.training_data import TrainingData
from svmcli.validation.neighbours import Neighbours
from svmcli.validation.splits import Folds, Shuffle, Split

LEAST_MOMENTS = 10  # distinct values of a sorted column, to make periods of
LEAST_IN_ORDER = 0.95  # of the steps from row to row: logs have a few late entries
MOST_MEASUREMENTS = 24  # more would make a search for near rows slow
_GLIMPSE = 100  # rows

SHUFFLED = Folds(Shuffle(), "on rows drawn at random from among these", "--shuffle")


class Evidence:
    """`sample` holds these `rows` of the data, in the file's order. `plain` are the folds if nothing is found."""

    def __init__(self, data: TrainingData, sample: Dataset, rows: Array | slice, plain: Folds) -> None:
        self.sample, self.plain = sample, plain
        self.dates = {
            name: _filled(times[rows]) for name, times in data.dates.items() if np.isfinite(times[rows]).any()
        }
        # The features of a string kernel are characters, which have no order and no distances.
        self._width = 0 if data.encoder.sequence else sample.X.shape[1]
        self.columns = dict(data.encoder.groups()) if self._width and not data.encoder.sparse_input else {}
        self.numbers = {column.name for column in data.encoder.used if isinstance(column, Number)}
        self.categories = {column.name for column in data.encoder.used if isinstance(column, Category)}
        # A number's codes rise with it, however it was spelt.
        self.repeats = {
            name: np.unique(self._values(name), return_inverse=True)[1] if name in self.numbers else codes[rows]
            for name, codes in data.repeats.items()
        }

    @cached_property
    def usual(self) -> list[Split]:
        return self.plain.splits(self.sample)

    @cached_property
    def ordered(self) -> dict[str, Array]:
        """The columns that the file is sorted by."""
        names, starts = list(self.columns), np.array([at.start for at in self.columns.values()], np.intp)
        steps = np.sign(np.diff(dense(self.sample.X[:: len(self.sample) // _GLIMPSE + 1][:, starts]), axis=0))
        likely = np.flatnonzero(abs(steps.sum(axis=0)) > abs(steps).sum(axis=0) / 2)
        columns = {names[i]: self._values(names[i]) for i in likely}
        return {name: values for name, values in columns.items() if is_sorted(values)}

    @cached_property
    def measurements(self) -> Array:
        """The finely measured features, standardised. Coarse ones make clumps and lines that new rows share."""
        X = self.sample.X
        if is_sparse(X):
            return np.empty((len(self.sample), 0))
        some = X[np.random.default_rng(0).permutation(len(X))[:_GLIMPSE]]
        is_fine = (np.diff(np.sort(some, axis=0), axis=0) > 0).mean(axis=0) > 0.5
        X = X[:, np.flatnonzero(is_fine)[:MOST_MEASUREMENTS]]
        return np.asarray((X - X.mean(axis=0)) / X.std(axis=0))

    def features(self, without: Collection[str] = ()) -> Array:
        kept = np.ones(self._width, bool)
        for name in self.columns.keys() & without:
            kept[self.columns[name]] = False
        return np.flatnonzero(kept)

    def _values(self, name: str) -> Array:
        return dense(self.sample.X[:, [self.columns[name].start]])[:, 0]

    def leaks(self, strict: Folds, without: Collection[str] = (), loose: Folds | None = None) -> bool:
        """Whether rows are clearly easier to answer under the plain folds, or these `loose` ones."""
        features, splits = self.features(without), strict.splits(self.sample)
        if not len(features) or len(splits) < 2:
            return False
        probe = Neighbours(self.sample, features, np.concatenate([split.test for split in splits]))
        return probe.is_better(probe.nearest(loose.splits(self.sample) if loose else self.usual), probe.nearest(splits))

    def doubted(self, folds: Folds, reason: str) -> Folds:
        """New rows may leak just as these do, so the score under the plain folds is wanted too."""
        return replace(folds, reason=reason, alternative=replace(SHUFFLED, groups=self.plain.groups))


def is_sorted(values: Array) -> bool:
    """Rising or falling, as a whole and from row to row."""
    steps = np.diff(values)
    moves = steps[steps != 0]
    if len(moves) < LEAST_MOMENTS - 1 or LEAST_IN_ORDER > np.mean(moves > 0) > 1 - LEAST_IN_ORDER:
        return False
    ranks = np.searchsorted(np.sort(values), values)
    return bool(abs(np.corrcoef(ranks, np.arange(len(values)))[0, 1]) > LEAST_IN_ORDER)


def _filled(times: Array) -> Array:
    """A row with no date lies between its neighbours."""
    known = np.flatnonzero(np.isfinite(times))
    return np.interp(np.arange(len(times)), known, times[known])
