"""Drift needs no labels: `evaluate` measures it, and `predict` warns of it."""

import numpy as np
import pandas as pd
import pytest
from harness import ROOT, run
from helpers import warnings, write_libsvm
from scipy.stats import ks_2samp

import svmcli

FROZEN = ROOT / "tests/frozen"


def customers(rows, seed, start="2020-01-01"):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"minutes": random.normal(180, 50, rows).round(1), "idle": random.normal(size=rows)})
    table["plan"] = random.choice(["basic", "plus", "pro"], rows, p=[0.6, 0.3, 0.1])
    table["abroad"] = np.where(random.random(rows) < 0.08, "yes", "no")
    days = random.integers(300, size=rows)
    table["seen"] = (pd.Timestamp(start) + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d")
    risk = (table.minutes - 180) / 25 + 2 * (table.plan == "pro") + 4 * (table.abroad == "yes") + days / 150
    return table.assign(left=np.where(risk + random.normal(size=rows) > 2, "left", "stayed"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drift")
    customers(2000, 0).to_csv(folder / "old.csv", index=False)
    run("train", "old.csv", "--route", "linear", "-C", 1, cwd=folder, here=True)
    return folder


def on(folder, command, table, *flags, code=0):
    table.to_csv(folder / "new.csv", index=False)
    return run(command, "old.model", "new.csv", *flags, cwd=folder, code=code, here=True)


def drift_warnings(done):
    return [text for text in warnings(done) if "drifted" in text]


def test_drift_is_the_distance_between_the_distributions(folder):
    old, new = customers(2000, 0), customers(900, 1).drop(columns="left")
    new["minutes"] *= 1.25
    new.loc[:299, "plan"] = "trial"
    figures = on(folder, "evaluate", new, "--json").json
    found = {of["column"]: of["drift"] for of in figures["columns"]}

    def gaps(before, after):
        return before.value_counts(normalize=True).sub(after.value_counts(normalize=True), fill_value=0).abs().sum() / 2

    for name in ("minutes", "idle"):
        assert found[name] == pytest.approx(ks_2samp(old[name], new[name]).statistic, abs=0.015)
    for name in ("plan", "abroad"):
        assert found[name] == pytest.approx(gaps(old[name], new[name]))
    answers = [pd.Series(on(folder, "predict", table).column()) for table in (old, new)]
    assert figures["answer_drift"] == pytest.approx(gaps(*answers))
    assert list(found.values()) == sorted(found.values(), reverse=True) and figures["drift"] == max(found.values())
    assert figures["rows"] == 900 and "accuracy" not in figures
    assert on(folder, "evaluate", old, "--json").json["drift"] == 0


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("minutes", lambda cells: cells * 1.25, "the median went from 17"),
        ("minutes", lambda cells: cells / 60, "the median went from 17"),
        ("minutes", lambda cells: 180, "every value is now 180"),
        ("minutes", lambda cells: None, "the share of empty cells went from 0% to 100%"),
        ("plan", lambda cells: cells.mask(cells.index % 2 == 0), "the share of empty cells went from 0% to "),
        ("abroad", lambda cells: "no", "the share of 'no' went from 92% to 100%"),
        ("seen", lambda cells: cells.str.replace("2020", "2016"), "the median went from 2020-"),
    ],
)
def test_predict_names_a_column_that_moved(folder, column, change, words):
    new = customers(600, 2)
    new[column] = change(new[column])

    [told] = drift_warnings(on(folder, "predict", new))

    assert f"in column '{column}' {words}" in told and told.count("in column") == 1
    with pytest.warns(svmcli.SvmcliWarning) as caught:
        svmcli.load(folder / "old.model").predict(new)
    assert any(f"drifted from training's: in column '{column}'" in str(warning.message) for warning in caught)


def test_chance_an_idle_column_and_passing_time_draw_no_warning(folder):
    model = svmcli.load(folder / "old.model")
    with pytest.warns(svmcli.SvmcliWarning) as caught:  # only of the later dates
        for seed in range(40):
            model.predict(customers(20 + 10 * seed, seed + 1, "2021-01-01").eval("idle = idle + 1"))
    assert not [warning for warning in caught if "drifted" in str(warning.message)]

    figures = on(folder, "evaluate", customers(900, 1, "2021-01-01"), "--json", "--require", "drift=0.1").json
    assert figures["columns"][0].items() >= {"column": "seen", "drift": 1, "moved_on": True}.items()


def test_the_gate_names_the_column_and_counts_rows_that_have_no_label(folder):
    new = customers(800, 3)
    new.loc[400:, ["minutes", "left"]] = [900, None]

    done = on(folder, "evaluate", new, "--json", "--require", "drift=0.2", code=1)

    assert "above the required 0.2: in column 'minutes'" in done.stderr
    assert done.json["rows"] == 400 and done.json["drift"] == pytest.approx(0.5, abs=0.01)
    assert "minutes" in on(folder, "evaluate", new.assign(left=None), "--require", "drift=0.6").stdout
    assert "no accuracy" in on(folder, "evaluate", new[400:], "--require", "accuracy=0.5", code=1).stderr


def test_a_long_sorted_file_is_sampled_fairly(folder):
    model, new = svmcli.load(folder / "old.model"), customers(150_000, 4).sort_values("minutes")
    assert model.evaluate(new.drop(columns="left"))["drift"] < 0.04


def test_sparse_indices_and_words_drift_too(tmp_path):
    random = np.random.default_rng(0)
    X = 1.0 * (random.random((400, 1500)) < 0.01)
    X[:, 6] = y = random.random(400) < 0.4
    write_libsvm(tmp_path / "old", X, 1 * y)
    write_libsvm(tmp_path / "new", X * (np.arange(1500) != 6), 1 * y)
    texts = [
        " ".join([*random.choice(list(map("word{}".format, "abcdefghijkl")), 6), "refund" * int(is_so)]) for is_so in y
    ]
    pd.DataFrame({"note": texts, "label": y}).to_csv(tmp_path / "words.csv", index=False)
    pd.DataFrame({"note": [text.replace("refund", "") for text in texts]}).to_csv(tmp_path / "new.csv", index=False)
    for old, new, words in (("old", "new", "column '7'"), ("words.csv", "new.csv", "column 'note' the share of rows")):
        run("train", old, "--route", "linear", "-C", 1, "-o", "m", cwd=tmp_path, here=True)
        assert words in drift_warnings(run("predict", "m", new, cwd=tmp_path, here=True))[0]


def test_older_models_say_what_they_cannot_compare():
    first = run("evaluate", FROZEN / "model-1-dense.model", FROZEN / "model-new.libsvm", "--json", here=True)
    second = run("evaluate", FROZEN / "model-2-cells.model", FROZEN / "model-ripples.csv", "--json", here=True)

    assert first.json["drift"] is None and "drift cannot be measured" in first.stderr
    assert not second.json["columns"][0]["beyond_chance"] and second.json["answer_drift"] is None
    assert "its answers cannot be compared" in second.stderr
