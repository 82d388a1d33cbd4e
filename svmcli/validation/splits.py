"""The splitters: ways to part rows into those that are fitted and those that are held out.

Each gives every row a position from 0 to 1, the same for all the rows of a group. A fold, or a test file, is a
range of positions.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from svmcli.core.dataset import Array, Dataset, squared_norms
from svmcli.core.sampling import own_generator, strata_of

DEFAULT_FOLDS = 5
NEVER = -1.0  # the position of a row that is never held out
# In time order, this share of the rows is never held out, and a fit is judged up to this many periods ahead.
FIRST_PAST, HORIZONS = 0.4, 3


class Split(NamedTuple):
    train: Array
    test: Array


class Splitter(ABC):
    name: ClassVar[str]  # `folds_by` in the summary
    # Whether the folds differ in kind, as days do. Then all are needed for a score, and a run of rows is one witness.
    is_ordered: ClassVar[bool] = False
    parts_files: ClassVar[bool] = True  # false if some rows belong on neither side

    @abstractmethod
    def positions(self, data: Dataset, count: int, seed: int) -> Array:
        """`count` is how many equal ranges they will be cut into."""

    def splits(self, data: Dataset, count: int, seed: int) -> list[Split]:
        """Up to `count` folds."""
        folds = np.floor(self.positions(data, count, seed) * count)
        splits = (Split(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds[folds >= 0]))
        return [split for split in splits if len(split.train)]

    def hold_out(self, data: Dataset, share: float, seed: int) -> Array:
        """Which rows go to a test file."""
        return self.positions(data, round(1 / min(share, 1 - share)), seed) >= 1 - share

    def method(self, used: int) -> str:
        return f"{used}-fold cross-validation"


class Shuffle(Splitter):
    """Stratified: each fold has its share of every class. Copies of a row are a group."""

    name = "shuffle"

    def positions(self, data: Dataset, count: int, seed: int) -> Array:
        generator, groups = own_generator(seed), groups_of(data)
        sizes = np.bincount(groups)
        # A group goes by its rarest class, which has the most need to be spread.
        strata = strata_of(data.y)
        rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))[strata]
        of_group = np.full(len(sizes), rarity.max())
        np.minimum.at(of_group, groups, rarity)
        order = np.lexsort((generator.random(len(sizes)), of_group))
        totals, stratum = np.bincount(of_group, sizes), of_group[order]
        before = np.cumsum(sizes[order]) - sizes[order] - (np.cumsum(totals) - totals)[stratum]
        keys = np.empty(len(sizes))
        keys[order] = (before + generator.random(len(totals))[stratum] * sizes[order]) / totals[stratum]
        # A class of one group could not be both learnt and judged.
        is_alone = np.bincount(of_group)[of_group] == 1
        return _ranks(keys[groups], ~is_alone[groups] | (data.y.dtype.kind == "f"))


class Group(Shuffle):
    """As `Shuffle`, where the groups are subjects."""

    name = "group"


class Blocks(Splitter):
    """Whole runs of rows, for files in which neighbours are alike. A file sorted by class is cut class by class."""

    name, is_ordered = "blocks", True

    def positions(self, data: Dataset, count: int, seed: int) -> Array:
        positions = np.empty(len(data))
        classes = np.unique(data.y).tolist() if data.y.dtype.kind != "f" else []
        is_sorted = np.count_nonzero(np.diff(data.y)) < 2 * len(classes)
        for rows in [np.flatnonzero(data.y == label) for label in classes] if is_sorted else [np.arange(len(data))]:
            cuts = [0, *(_widest_gap(data, rows, k / count, 0.25 / count) for k in range(1, count)), len(rows)]
            positions[rows] = np.interp(np.arange(len(rows)) + 0.5, np.sort(cuts), np.linspace(0, 1, count + 1))
        groups = groups_of(data)
        return positions[np.unique(groups, return_index=True)[1]][groups]

    def method(self, used: int) -> str:
        if used == 1:
            return "one held-out run of neighbouring rows"
        return f"{used} runs of neighbouring rows, each held out in turn"


class Time(Splitter):
    """The later rows are cut into periods. A fold fits all that came before one, and is judged on it and the next."""

    name, is_ordered = "time", True

    def positions(self, data: Dataset, count: int, seed: int) -> Array:
        assert data.times is not None
        return _ranks(data.times, np.ones(len(data), bool))

    def splits(self, data: Dataset, count: int, seed: int) -> list[Split]:
        positions, groups = self.positions(data, count, seed), groups_of(data)
        periods = np.floor((positions - FIRST_PAST) / (1 - FIRST_PAST) * count)
        # A model must last, and one that only continues its last rows looks good on the very next ones.
        lags = np.random.default_rng(seed).integers(HORIZONS, size=len(data))
        starts = np.unique(periods[periods >= 0])
        folds = np.where(periods < 0, -1, np.maximum(np.searchsorted(starts, periods) - lags, 0))
        splits, is_free = [], np.ones(len(data), bool)
        for fold, period in enumerate(starts):
            before = periods < period
            # Subjects that were seen before take turns to be left out of the past, and so to count as new.
            has_turn = (groups % count == period) & ~before & (periods < period + HORIZONS)
            held = np.where(np.isin(groups, groups[before]), has_turn, folds == fold) & is_free
            is_free &= ~held
            splits.append(Split(np.flatnonzero(before & ~np.isin(groups, groups[held])), np.flatnonzero(held)))
        return [split for split in splits if len(split.train) and len(split.test)]

    def hold_out(self, data: Dataset, share: float, seed: int) -> Array:
        """A group goes by its first row, so that no test row is early."""
        groups = groups_of(data)
        first = np.full(groups.max() + 1, np.inf)
        np.minimum.at(first, groups, self.positions(data, 0, seed))
        return _ranks(first[groups], np.ones(len(data), bool)) >= 1 - share

    def method(self, used: int) -> str:
        if used == 1:
            return "one fit to earlier rows, scored on later ones"
        return f"{used} fits to earlier rows, each scored on later ones"


@dataclass(frozen=True)
class File(Splitter):
    """The rows of --validation, which follow the training rows."""

    name = "file"
    training_rows: int

    def positions(self, data: Dataset, count: int, seed: int) -> Array:
        return np.where(np.arange(len(data)) < self.training_rows, NEVER, 1 - 1e-9)

    def method(self, used: int) -> str:
        return "the validation file"


@dataclass(frozen=True, eq=False)
class Folds:
    """A splitter, with the groups and times of the rows that it splits."""

    splitter: Splitter
    meaning: str  # of the score: "on new rows"
    flag: str  # the option that says so outright, if there is one
    groups: Array | None = None
    times: Array | None = None
    clock: str | None = None  # the column of the times, if its elapsed time may be left out of the features
    reason: str | None = None  # why it was guessed
    alternative: Folds | None = None  # a less cautious reading, where the data cannot say which is meant

    def rows(self, data: Dataset) -> Dataset:
        return replace(data, groups=self.groups, times=self.times)

    def splits(self, data: Dataset, count: int = DEFAULT_FOLDS, seed: int = 0) -> list[Split]:
        return self.splitter.splits(self.rows(data), count, seed)


def groups_of(data: Dataset) -> Array:
    """Numbered from 0 with no gaps. With no groups, each row is its own."""
    return np.arange(len(data)) if data.groups is None else np.unique(data.groups, return_inverse=True)[1]


def periods_of(times: Array, count: int) -> Array:
    """Which of `count` equal shares of the rows, in time order, each row falls in."""
    return np.asarray(_ranks(times, np.ones(len(times), bool)) * count, np.intp)


def _ranks(keys: Array, counted: Array) -> Array:
    """The share of the counted rows that lie below each one, ties counting half."""
    _, places, sizes = np.unique(keys[counted], return_inverse=True, return_counts=True)
    positions = np.full(len(keys), NEVER)
    positions[counted] = (np.cumsum(sizes) - sizes / 2)[places] / len(places)
    return positions


def _widest_gap(data: Dataset, rows: Array, share: float, leeway: float) -> int:
    """Where to cut near this share of the rows: between the least like neighbours, as one subject ends."""
    middle, reach = round(share * len(rows)), min(round(leeway * len(rows)), 500)
    start = max(middle - reach - 1, 0)
    near = data.X[rows[start : middle + reach + 1]]
    if near.shape[0] < 3:
        return middle
    steps = abs(near[1:] - near[:-1])
    usual = np.asarray(steps.mean(axis=0))
    return start + 1 + int(squared_norms(steps * (1 / np.where(usual, usual, 1))).argmax())
