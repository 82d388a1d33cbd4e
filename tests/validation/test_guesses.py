"""Which folds the data calls for. No model is trained."""

import numpy as np
import pandas as pd
import pytest
from row_patterns import noise, oversampled, shuffled, subjects, table, walk

from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.features.labels import Targets
from svmcli.features.training_data import read_training
from svmcli.validation.folds import choose_folds

ROWS = 600
ALONG = np.linspace(0, 1, ROWS)
DAYS = pd.date_range("2021-01-01", periods=ROWS).astype(str)
UNEVEN = np.sort(np.random.default_rng(7).random(ROWS)).round(5)


def folds_of(frame):
    read = ReadOptions(target="y")
    data = read_training(frame, read, Listener(), targets=Targets.AUTO)
    rows = data.load()
    return choose_folds(data, rows, slice(None), read, shuffle=False), rows


def sensors(y=None):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 4))).ewm(alpha=0.2).mean().to_numpy()
    return table(X, np.where(X[:, 0] > 0 if y is None else y, "a", "b"))


def by_value(count, rows):
    """The label follows a code, and the other columns are noise."""
    random = np.random.default_rng(3)
    codes = rows(random)
    return noise(len(codes)).assign(c=[f"k{n}" for n in codes], y=random.choice(["a", "b"], count)[codes])


def wide_and_mostly_in_order_of_class():
    random, y = np.random.default_rng(0), np.repeat([0, 1, 2, 0, 3, 4, 5, 1, 6, 7, 8, 9], 5)
    return table(random.normal(size=(10, 300))[y] + 2 * random.normal(size=(60, 300)), [f"k{n}" for n in y])


PATTERNS = {
    "numbered subjects": (shuffled(subjects().assign(c=np.arange(360) // 6 * 7 % 61)), "group"),
    "a few subjects of many rows": (shuffled(subjects("c", people=16, visits=60)), "group"),
    "visits that share only a label": (by_value(50, lambda random: random.permutation(400) % 50), "group"),
    "a category that decides": (by_value(50, lambda random: random.integers(50, size=600)), "shuffle"),
    "a whole number that decides": (noise(ROWS).assign(c=np.arange(ROWS) * 7 % 60, y=lambda t: t.c > 25), "shuffle"),
    "sensors by the second": (sensors().assign(c=1000 * UNEVEN), "time"),
    "a walk": (walk().rename(columns={"day": "c"}), "time"),
    "a panel with a trend": (noise(ROWS).assign(c=np.arange(ROWS) // 5, y=lambda t: t.c + t.x0), "time"),
    "spells of one class": (noise(ROWS).assign(c=DAYS, y=np.arange(ROWS) // 37 % 2), "time"),
    "a curve, sorted": (noise(ROWS).assign(c=UNEVEN, y=np.sin(15 * UNEVEN)), "shuffle"),
    "a band of birth dates": (noise(ROWS).assign(c=DAYS, y=abs(ALONG - 0.5) < 0.2), "shuffle"),
    "wide": (wide_and_mostly_in_order_of_class().rename(columns={"x0": "c"}), "shuffle"),
}


@pytest.mark.parametrize("name", ["hours", "patient", "year", "weight"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_the_folds_follow_the_data_under_any_name(pattern, name):
    frame, folds_by = PATTERNS[pattern]

    assert folds_of(frame.rename(columns={"c": name}))[0].splitter.name == folds_by


@pytest.mark.parametrize(
    ("frame", "clock"),
    [
        (sensors(), "c"),
        (noise(ROWS), "c"),
        (sensors(np.random.default_rng(1).random(ROWS) < ALONG), None),
        (noise(ROWS, features=2).assign(y=lambda t: (t.x0 > 0) ^ (ALONG > 0.5)), None),
    ],
)
def test_elapsed_time_is_left_out_only_where_it_tells_nothing(frame, clock):
    folds, _ = folds_of(frame.assign(c=DAYS))

    assert (folds.splitter.name, folds.clock) == ("time", clock)


@pytest.mark.parametrize(("clumps", "size", "lone"), [(6000, 4, 0), (120, 3, 700)])
def test_near_copies_stay_together_among_many_rows_or_many_others(clumps, size, lone):
    random = np.random.default_rng(0)
    own = random.permutation(np.concatenate([np.repeat(np.arange(clumps), size), clumps + np.arange(lone)]))
    X = random.normal(size=(clumps + lone, 7))[own] + 0.01 * random.normal(size=(len(own), 7))

    folds, rows = folds_of(table(X, random.choice(["a", "b"], clumps + lone)[own]))

    assert folds.alternative.splitter.name == "shuffle"
    assert all(np.isin(own[test], own[train]).mean() < 0.01 for train, test in folds.splits(rows))


def test_made_up_rows_are_never_judged_nor_fitted_beside_a_judged_parent():
    folds, rows = folds_of(oversampled(common=250, rare=40))

    splits = folds.splits(rows)

    assert len(splits) == 5
    for train, test in splits:
        made, parents = rows.X[train[train >= 290]], rows.X[250:290]
        to_parents = np.linalg.norm(made[:, None] - parents, axis=2)
        detours = to_parents[:, :, None] + to_parents[:, None] - np.linalg.norm(parents[:, None] - parents, axis=2)
        assert test.max() < 290 and detours[:, test[test >= 250] - 250].min() > 1e-4
