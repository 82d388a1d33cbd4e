"""The `split` workflow: one file parted into a training file and a test file, as `train` would make its folds."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace

import numpy as np

from svmcli.core.dataset import Array, Dataset, fingerprints
from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import counted, listed, quoted
from svmcli.features.every_row import EveryRow, read_every_row
from svmcli.io.files import atomic_output, check_output
from svmcli.io.read import copy_rows, format_of, open_file
from svmcli.io.rereading import from_start
from svmcli.io.source import Expected
from svmcli.validation.copies import merge_groups
from svmcli.validation.folds import Folds, choose_folds

# Where a row recurs more often than this on average, its columns have so few values that new rows repeat it too.
MOST_COPIES = 5
SIZE_LEEWAY = 0.1  # of all the rows: a test file further than this from the share that was asked for gets a warning


@dataclass(frozen=True)
class SplitOptions:
    train: str
    test: str
    test_size: float
    shuffle: bool
    seed: int

    def __post_init__(self) -> None:
        if not 0 < self.test_size < 1:
            raise UsageError(f"--test-size is {self.test_size:g}.", "Give a share above 0 and below 1, such as 0.25.")
        if self.seed < 0:
            raise UsageError(f"--seed is {self.seed}.", "Give 0 or more.")
        if os.path.realpath(self.train) == os.path.realpath(self.test):
            raise UsageError("--train and --test name the same place.", "Give each its own file.")


def split(source: str, how: SplitOptions, read: ReadOptions, listener: Listener) -> None:
    for output in (how.train, how.test):
        check_output(output, [source])
    with open_file(source, read, listener, Expected()) as file:
        first = from_start(file, listener)
        rows = read_every_row(format_of(first).read(first), read, listener)
        data = rows.data.load()
        folds = choose_folds(rows.data, data, slice(None), read, how.shuffle)
        if folds.alternative and not folds.splitter.parts_files:
            listener.warn(f"The test file will flatter a model, since {folds.reason}. Split the real rows first.")
            folds = folds.alternative
        if not how.shuffle and folds.times is None:
            folds = replace(folds, groups=merge_groups(folds.groups, _equal_rows(data, how.test_size)))
        # No share is finer than one row.
        share = min(max(how.test_size, 0.1 / len(data)), 1 - 0.1 / len(data))
        is_test = folds.splitter.hold_out(folds.rows(data), share, how.seed)
        if is_test.all() or not is_test.any():
            raise SvmcliError(
                f"The {'training' if is_test.any() else 'test'} file would be empty: {rows.data.name} has "
                f"{counted(len(data), 'row')}, and --test-size is {how.test_size:g}.",
                hint="Change --test-size. Rows of one group or time stay together, and a class needs two rows.",
            )
        with atomic_output(how.train) as train:
            copy_rows(file, rows.lines, ~is_test, train, how.train)
            train.flush()  # a full disk must show before the test file takes its place
            with atomic_output(how.test) as test:
                copy_rows(file, rows.lines, is_test, test, how.test)
    _report(rows, folds, is_test, how, listener)


def _equal_rows(data: Dataset, share: float) -> Array | None:
    """A number for each kind of row. Folds let rows that may be equal by chance part; a test file is stricter."""
    _, kinds, sizes = np.unique(fingerprints(data.X) + 1j * data.y, return_inverse=True, return_counts=True)
    # One kind must not fill much of a file.
    largest = max(min(share, 1 - share) * len(kinds) / 2, MOST_COPIES)
    return kinds if len(kinds) <= MOST_COPIES * len(sizes) and sizes.max() <= largest else None


def _report(rows: EveryRow, folds: Folds, is_test: Array, how: SplitOptions, listener: Listener) -> None:
    data, tested = rows.data, int(is_test.sum())
    if folds.reason:
        way = f"since {folds.reason} (--shuffle draws at random)"
    elif data.groups is not None or data.times is not None:
        way = f"by {folds.flag}"
    else:
        way = f"stratified by {quoted(rows.label)} (--target)" if rows.label else "at random, as no column is a label"
    listener.note(f"Split {data.name} for a score {folds.meaning}, {way}.")
    train, test = ("standard output" if name == "-" else name for name in (how.train, how.test))
    listener.note(f"Wrote {counted(len(is_test) - tested, 'row')} to {train} and {tested:,} to {test}.")
    if folds.times is not None and (late := int((folds.times[~is_test] > folds.times[is_test].min()).sum())):
        listener.warn(
            f"{train} has {counted(late, 'row')} later than the first in {test}, since each group, and each row's "
            "copies, went whole to the side of their first row. --time with no --group parts the groups."
        )
    if abs(tested - how.test_size * len(is_test)) > max(SIZE_LEEWAY * len(is_test), 1):
        listener.warn(
            f"{test} has {tested / len(is_test):.0%} of the rows, not {how.test_size:.0%}, "
            "since rows of one group or time stay together, and a class of one row is kept for training."
        )
    learnt = set(np.unique(data.y[~is_test]).tolist()) if data.labels.names else set()
    if rows.label and (unseen := [name for y, name in enumerate(data.labels.names) if y not in learnt]):
        listener.warn(f"Only {test} has rows of {listed(unseen)}, so a model of {train} cannot predict them.")
