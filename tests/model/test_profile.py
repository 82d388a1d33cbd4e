"""A model keeps a small summary of each column, and no row."""

import numpy as np
import pandas as pd
import pytest
from harness import run
from helpers import write_libsvm

from svmcli.model.file import load_model
from svmcli.model.reasons.usual import usual_rows


def trained(path, *flags):
    run("train", path, "-o", path.with_suffix(".model"), *flags, here=True)
    return load_model(path.with_suffix(".model"))


def test_usual_rows_have_each_columns_distribution_and_are_no_training_rows(tmp_path):
    random, m = np.random.default_rng(0), 3000
    table = pd.DataFrame({"size": random.lognormal(size=m), "age": random.normal(40, 9, m)})
    table["age"] = table.age.mask(random.random(m) < 0.2)
    table["plan"] = random.choice(["a", "b", "c"], m, p=[0.7, 0.2, 0.1])
    table["label"] = np.where(table["size"] > 1, "yes", "no")
    table.to_csv(tmp_path / "data.csv", index=False)
    model = trained(tmp_path / "data.csv", "--route", "linear", "-C", 1)

    usual = pd.DataFrame(usual_rows(model), columns=model.encoder.feature_names())

    shares, is_empty = [0.05, 0.3, 0.5, 0.95], usual["age (missing)"] == 1
    assert list(usual["size"].quantile(shares)) == pytest.approx(list(table["size"].quantile(shares)), rel=0.08)
    assert list(usual.age[~is_empty].quantile(shares)) == pytest.approx(list(table.age.quantile(shares)), rel=0.02)
    assert is_empty.mean() == pytest.approx(table.age.isna().mean(), abs=0.002)
    assert list(usual.filter(like="plan").mean()) == pytest.approx(list(pd.get_dummies(table.plan).mean()), abs=0.002)
    assert usual.merge(table, on=["size", "age"]).empty
    assert model.profile.cells.values.size < 100


def test_the_profile_of_wide_sparse_data_is_bounded(tmp_path):
    random = np.random.default_rng(0)
    X = random.random((200, 9000)) * (random.random((200, 9000)) < 0.02)
    write_libsvm(tmp_path / "wide", X, np.arange(200) % 2)

    profile = trained(tmp_path / "wide", "--route", "linear", "-C", 1).profile

    held = (X != 0).sum(axis=0)
    assert len(profile.features) == 2000 and profile.cells.values.size < 10_000
    assert held[held > 0][profile.features].min() == np.sort(held)[-2000]


def test_a_learned_width_is_in_the_columns_own_units(tmp_path):
    x, z, idle = np.random.default_rng(0).uniform(-1, 1, (3, 600))
    widths = []
    for unit in (1, 1024):
        table = pd.DataFrame({"x": unit * x, "z": z, "idle": idle, "y": np.sin(5 * x) * np.cos(2 * z)})
        table.to_csv(tmp_path / "waves.csv", index=False)
        trained(tmp_path / "waves.csv")
        columns = run("inspect", tmp_path / "waves.model", "--json", here=True).json["columns"]
        widths.append({column["name"]: column["sigma"] or np.inf for column in columns})

    assert 0.05 < widths[0]["x"] < widths[0]["z"] < widths[0]["idle"]
    assert (widths[1]["x"], widths[1]["z"]) == pytest.approx((1024 * widths[0]["x"], widths[0]["z"]), rel=0.2)
    assert "; sigma " in run("inspect", tmp_path / "waves.model", here=True).stdout


def test_the_widths_shown_for_libsvm_indices_are_those_of_the_kernel(tmp_path):
    X = np.random.default_rng(0).normal(size=(150, 4)) * [1, 100, 1, 1]
    write_libsvm(tmp_path / "d", X, (X[:, 0] * X[:, 1] > 0).astype(int))
    model = trained(tmp_path / "d", "--kernel", "gaussian", "--scale", "learned")

    columns = run("inspect", tmp_path / "d.model", "--json", "--top", 2, here=True).json["columns"]

    own = model.function.terms[0].kernel.sigma / model.scaler.factor
    assert {column["name"]: column["sigma"] for column in columns[1:]} == pytest.approx({"1": own[0], "2": own[1]})
