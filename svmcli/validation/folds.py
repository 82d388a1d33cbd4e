"""Which rows a score should speak for: what the user said, or else what the data shows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from svmcli.core.dataset import Array, Dataset, dense
from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import quoted
from svmcli.features.training_data import TrainingData
from svmcli.io.dates import DAY
from svmcli.io.table import spaced
from svmcli.validation.copies import copies_of, merge_groups, near_copies_of
from svmcli.validation.neighbours import Neighbours, may_be_in_runs
from svmcli.validation.splits import DEFAULT_FOLDS, Blocks, Group, Shuffle, Split, Splitter, Time

LEAST_ROWS = 40  # with fewer, no pattern could be told from chance
LEAST_MOMENTS = 10  # distinct times, to make periods of
LEAST_IN_ORDER = 0.95  # of the steps from row to row: logs have a few late entries
# A column whose values recur more often than this is a category, unless its name or its runs say otherwise.
MOST_ROWS_OF_A_SUBJECT = 50
# In fewer dimensions, like neighbours may be a curve that was written down point by point.
LEAST_FEATURES_FOR_RUNS = 3
# Each column that is tried costs a search for neighbours.
MOST_SUSPECTS = 3
_PERSON = re.compile(
    r"(patient|subject|participant|speaker|volunteer|individual|person|animal)s?( (id|no|nr|number|code))?"
)
_IDENTIFIER = re.compile(r"(.+?) (id|uid|uuid|key)|id")
_CLOCK = re.compile(r"(time ?)?(t|time|stamp|step|epoch|second|minute|hour|day|week|month|quarter|year|date|period)s?")


@dataclass(frozen=True, eq=False)
class Folds:
    """A splitter, with the groups and times of the rows that it splits."""

    splitter: Splitter
    meaning: str  # of the score: "on new rows"
    flag: str  # the option that says so outright
    groups: Array | None = None
    times: Array | None = None
    clock: str | None = None  # the column that gave the times
    reason: str | None = None  # why it was guessed
    alternative: Folds | None = None  # a less cautious reading, where the data cannot say which is meant

    def rows(self, data: Dataset) -> Dataset:
        return replace(data, groups=self.groups, times=self.times)

    def splits(self, data: Dataset, count: int = DEFAULT_FOLDS, seed: int = 0) -> list[Split]:
        return self.splitter.splits(self.rows(data), count, seed)


def choose_folds(data: TrainingData, sample: Dataset, rows: Array | slice, read: ReadOptions, shuffle: bool) -> Folds:
    """`sample` holds these `rows` of the data, in the file's order."""
    if shuffle and (sample.groups is not None or sample.times is not None):
        raise UsageError("--shuffle goes with neither --group nor --time.", "Give only the one that fits the data.")
    plain = Folds(Shuffle(), "on new rows", "--shuffle", None if shuffle else copies_of(sample.X))
    if sample.groups is None and sample.times is None:
        return plain if shuffle or len(sample) < LEAST_ROWS else _Guess(data, sample, rows, plain).folds()
    folds = plain if sample.groups is None else _by_subject(plain, read.group or "groups", sample.groups)
    if sample.times is not None:
        folds = _by_time(folds, read.time or "", sample.times, _key(read.time or "") in map(_key, data.dates))
    if not folds.splits(sample):
        raise SvmcliError(
            f"Under {folds.flag}, no rows of {data.name} can be held out.",
            hint="That takes two or more times, or two or more groups of each class. Name another column.",
        )
    return folds


def _by_subject(plain: Folds, name: str, subjects: Array) -> Folds:
    person, identifier = _PERSON.fullmatch(_key(name)), _IDENTIFIER.fullmatch(_key(name))
    noun = (person and person[1]) or (identifier and identifier[1])
    meaning = f"on new {noun}s" if noun and noun[-1] not in "sxyh" else f"on new values of {quoted(name)}"
    return Folds(Group(), meaning, f"--group {quoted(name)}", merge_groups(subjects, plain.groups))


def _by_time(folds: Folds, name: str, times: Array, is_date: bool) -> Folds:
    meaning = "on later days" if is_date and np.ptp(times) > 2 * DAY else "on later rows"
    if isinstance(folds.splitter, Group):
        return Folds(
            Time(), f"{meaning}, {folds.meaning}", f"--time {quoted(name)} {folds.flag}", folds.groups, times, name
        )
    return Folds(Time(), meaning, f"--time {quoted(name)}", folds.groups, times, name)


def _key(name: str) -> str:
    """A column's name as lower-case words."""
    return " ".join(re.findall(r"[^\W_]+", spaced(name).lower()))


class _Guess:
    def __init__(self, data: TrainingData, sample: Dataset, rows: Array | slice, plain: Folds) -> None:
        self.sample, self.plain, self.usual = sample, plain, plain.splits(sample)
        self.subjects = {name: codes[rows] for name, codes in data.repeats.items()}
        self.dates = {
            name: _filled(times[rows]) for name, times in data.dates.items() if np.isfinite(times[rows]).any()
        }
        self.columns = {} if data.encoder.sparse_input or data.encoder.sequence else dict(data.encoder.groups())
        self.can_measure = not data.encoder.sequence

    def folds(self) -> Folds:
        by_subject = next(self._by_subjects(), None)
        is_sure = by_subject is not None and by_subject.reason is not None
        for name, times in self._clocks():
            folds = _by_time(by_subject if by_subject and is_sure else self.plain, name, times, name in self.dates)
            if folds.splits(self.sample):
                return replace(folds, reason=f"the rows are in order of {quoted(name)}")
        mixed = replace(self.plain, meaning="on rows drawn at random from among these")
        if by_subject and is_sure:
            return replace(by_subject, alternative=mixed)
        if (by_runs := self._by_runs()) and by_runs.reason:
            return replace(by_runs, alternative=mixed)
        alternative = by_subject or by_runs or next(self._by_unsorted_dates(), None) or self._by_clumps()
        return replace(self.plain, alternative=alternative)

    def _clocks(self) -> Iterator[tuple[str, Array]]:
        """The columns of dates, or of numbers named as times are, that the file is sorted by."""
        numbers = {name: self._feature(at.start) for name, at in self.columns.items() if _CLOCK.fullmatch(_key(name))}
        for name, times in (numbers | self.dates).items():
            if _is_sorted(times):
                yield name, times

    def _by_subjects(self) -> Iterator[Folds]:
        """Those with a `reason` first. The others may as well be categories that new rows will share."""
        doubtful = []
        suspects = [name for name, codes in self.subjects.items() if _may_be_subjects(name, codes)]
        for name in sorted(suspects, key=lambda name: not _PERSON.fullmatch(_key(name)))[:MOST_SUSPECTS]:
            folds = _by_subject(self.plain, name, self.subjects[name])
            if len(splits := folds.splits(self.sample)) < 2:
                continue
            if _PERSON.fullmatch(_key(name)):
                yield replace(folds, reason=f"{quoted(name)} names subjects with several rows each")
            elif (others := self._neighbours([name])) and others.leak(self.usual, splits):
                yield replace(folds, reason=f"rows that share {quoted(name)} are alike")
            elif _IDENTIFIER.fullmatch(_key(name)) and name in self.columns:
                doubtful.append(folds)
        yield from doubtful

    def _by_runs(self) -> Folds | None:
        y = self.sample.y
        if not may_be_in_runs(self.sample) or (y.dtype.kind == "f" and _is_sorted(y)):
            return None
        # Sorting by a column makes neighbours alike in it, and says nothing of how the rows came about.
        ordered = [name for name, at in self.columns.items() if _is_sorted(self._feature(at.start))]
        neighbours = self._neighbours(ordered)
        if not neighbours or not neighbours.are_adjacent(self.usual):
            return None
        folds = Folds(Blocks(), "on new runs of rows", "--time or --group", self.plain.groups)
        if not neighbours.leak(self.usual, folds.splits(self.sample)):
            return None
        is_sure = len(self._features(ordered)) >= LEAST_FEATURES_FOR_RUNS
        return replace(folds, reason="neighbouring rows are alike" if is_sure else None)

    def _by_unsorted_dates(self) -> Iterator[Folds]:
        for name, times in list(self.dates.items())[:MOST_SUSPECTS]:
            folds = _by_time(self.plain, name, times, is_date=True)
            if (neighbours := self._neighbours([])) and neighbours.leak(self.usual, folds.splits(self.sample)):
                yield folds

    def _by_clumps(self) -> Folds | None:
        if not self.can_measure or (clumps := near_copies_of(self.sample.X)) is None:
            return None
        folds = Folds(Group(), "on new clumps of near-copies", "--group", merge_groups(clumps, self.plain.groups))
        neighbours, splits = self._neighbours([]), folds.splits(self.sample)
        return folds if neighbours and splits and neighbours.leak(self.usual, splits) else None

    def _features(self, without: list[str]) -> Array:
        kept = np.ones(self.sample.X.shape[1], bool)
        for name in self.columns.keys() & without:
            kept[self.columns[name]] = False
        return np.flatnonzero(kept)

    def _neighbours(self, without: list[str]) -> Neighbours | None:
        return Neighbours(self.sample, kept) if self.can_measure and len(kept := self._features(without)) else None

    def _feature(self, number: int) -> Array:
        return dense(self.sample.X[:, number : number + 1])[:, 0]


def _may_be_subjects(name: str, codes: Array) -> bool:
    sizes = np.unique(codes, return_counts=True)[1]
    is_named = _PERSON.fullmatch(_key(name)) or _IDENTIFIER.fullmatch(_key(name))
    is_in_runs = np.count_nonzero(np.diff(codes)) < 1.1 * len(sizes)
    return bool(is_named or is_in_runs or sizes @ sizes / len(codes) <= min(MOST_ROWS_OF_A_SUBJECT, len(codes) / 20))


def _is_sorted(values: Array) -> bool:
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
