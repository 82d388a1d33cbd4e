"""The contract of a splitter: no row, copy or group on both sides."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svmcli.core.dataset import Dataset
from svmcli.solvers import ROUTES
from svmcli.validation.guesses.oversampling import Originals
from svmcli.validation.rounds import make_rounds
from svmcli.validation.splits import File, Shuffle, Splitter, Time


def kinds(base=Splitter):
    return [kind for child in base.__subclasses__() for kind in (child, *kinds(child))]


ROWS = 240
SPLITTERS = {kind.name: kind for kind in kinds()}


def splitter_of(name, rows=ROWS):
    if SPLITTERS[name] is Originals:
        return Originals(np.full((4 * rows, 2), -1))
    return File(rows * 3 // 4) if SPLITTERS[name] is File else SPLITTERS[name]()


def dataset(rows, classes, group_size, seed):
    """Groups are scattered in place and time, but for the last quarter of the rows, which is a file of its own."""
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows) if classes else random.normal(size=rows)
    groups = random.integers(rows // group_size + 1, size=rows) + 2 * rows * (np.arange(rows) >= rows * 3 // 4)
    return Dataset(random.normal(size=(rows, 3)), y, None, groups, random.integers(rows // 2 + 2, size=rows) * 1.0)


@pytest.mark.parametrize("name", SPLITTERS)
@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(4, 300), st.sampled_from([0, 2, 7]), st.integers(1, 9), st.integers(2, 8), st.integers(0, 99))
def test_no_row_or_group_is_on_both_sides_or_held_out_twice(name, rows, classes, group_size, count, seed):
    data, splitter = dataset(rows, classes, group_size, seed), splitter_of(name, rows)

    splits, is_test = splitter.splits(data, count, seed), splitter.hold_out(data, 0.25, seed)

    assert len(splits) <= count and (rows < 100 or splits)
    held = [row for split in splits for row in split.test]
    assert len(held) == len(set(held))
    for train, test in [*splits, (~is_test, is_test)]:
        assert not set(data.groups[train]) & set(data.groups[test])
    for train, test in splits:
        assert len(train) and len(test)
        assert not isinstance(splitter, Time) or data.times[train].max() < data.times[test].min()


@pytest.mark.parametrize("name", SPLITTERS)
def test_the_same_seed_gives_the_same_splits_and_a_test_file_of_the_size_asked(name):
    data, splitter = dataset(ROWS, 3, 1, seed=0), splitter_of(name)
    data = Dataset(data.X, data.y, groups=np.arange(ROWS), times=data.times)

    first, again = (splitter.splits(data, 5, seed=1) for _ in range(2))

    assert all(np.array_equal(a.test, b.test) for a, b in zip(first, again, strict=True))
    assert splitter.hold_out(data, 0.25, seed=0).mean() == pytest.approx(0.25, abs=0.07)


@pytest.mark.parametrize("name", SPLITTERS)
def test_rounds_on_samples_keep_groups_apart_too(name):
    data, splitter = dataset(5000, 2, 4, seed=0), splitter_of(name, 5000)

    rounds = make_rounds(data, splitter, ROUTES["exact"].round_sizes, ROUTES["exact"].most_rows_for_folds, None, seed=0)

    assert len(rounds) > 1
    for round_ in rounds:
        groups = data.groups[round_.rows]
        for train, test in round_.splits:
            assert train.max() < round_.fitted and not set(groups[train]) & set(groups[test])


def test_shuffled_folds_share_out_every_class_and_keep_a_lone_row_in_training():
    y = np.repeat([0, 1, 2], [100, 10, 1])

    splits = Shuffle().splits(Dataset(np.zeros((len(y), 1)), y), 5, seed=0)

    assert [np.bincount(y[split.test], minlength=3).tolist() for split in splits] == [[20, 2, 0]] * 5


def test_as_many_folds_as_rows_leave_one_out():
    splits = Shuffle().splits(Dataset(np.zeros((30, 1)), np.arange(30) % 3), 30, seed=0)

    assert sorted(split.test.tolist() for split in splits) == [[row] for row in range(30)]


def test_subjects_who_stay_throughout_take_turns_to_be_new():
    data = Dataset(np.zeros((400, 1)), np.arange(400) % 2, None, np.arange(400) % 20, np.arange(400.0) // 20)

    splits = Time().splits(data, 5, seed=0)

    held = [group for split in splits for group in set(data.groups[split.test])]
    assert len(splits) == 5 and len(held) == len(set(held)) > 15


def test_a_stock_entry_is_no_copy():
    from svmcli.validation.copies import copies_of

    X = np.random.default_rng(0).normal(size=(400, 4))
    X[100:200], X[200:210] = X[0], X[1:11]

    groups = copies_of(X)

    assert len(set(groups[100:200])) == 100 and (groups[200:210] == groups[1:11]).all()
