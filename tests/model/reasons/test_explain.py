"""`predict --explain`: true causes, values as typed, and reasons that depend on the row alone."""

import re

import numpy as np
import pandas as pd
import pytest
from harness import run
from helpers import write_csv, write_libsvm


def reasons(done):
    return [[cell for name, cell in row.items() if name.startswith("reason_")] for row in done.rows]


@pytest.fixture(scope="module")
def xor(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("xor"), np.random.default_rng(0)
    table = pd.DataFrame({"idle": random.normal(size=600), "town": random.choice(list("abcdef"), 600)})
    size = random.choice([-1, 1], 600) * random.uniform(1, 2, 600)
    table["size"], table["plan"] = [f"{value:+.3f}0" for value in size], random.choice(["Basic", "Pro"], 600)
    table["label"] = np.where((size > 0) ^ (table.plan == "Pro"), "yes", "no")
    table.to_csv(folder / "xor.csv", index=False)
    run("train", "xor.csv", cwd=folder)
    return folder, table, run("predict", "xor.model", "xor.csv", "--explain", 5, cwd=folder)


def test_both_sides_of_an_interaction_are_named_as_typed(xor):
    _, table, done = xor
    expected = [
        {f"size = {size} (towards {label})", f"plan = {plan} (towards {label})"}
        for size, plan, label in zip(table["size"], table.plan, table.label, strict=True)
    ]
    assert np.mean([set(row[:2]) == true for row, true in zip(reasons(done), expected, strict=True)]) > 0.97
    assert set(done.column("reason_5")) == {""}  # there are only four columns


def test_a_rows_reasons_do_not_depend_on_the_other_rows(xor):
    folder, table, done = xor
    for rows in ([17], range(599, 0, -7)):
        few = table.iloc[list(rows), ::-1].to_csv(index=False)
        again = run("predict", "xor.model", "-", "--explain", 5, "--jobs", 1, cwd=folder, stdin=few)
        assert reasons(again) == [reasons(done)[row] for row in rows]


def test_a_lines_effects_are_weight_times_distance_from_the_mean(svmcli, tmp_path, write):
    X = np.random.default_rng(0).uniform(-1, 1, size=(500, 3))
    data = write_csv(tmp_path / "line.csv", X, X @ [30, -20, 0])
    svmcli("train", data, "--task", "regress", "--route", "linear", "-C", 10)

    (row,) = reasons(svmcli("predict", "line.model", write("new.csv", "x0,x1,x2 / 0.5,1,0.9"), "--explain", 2))

    found = [re.fullmatch(r"(\w+) = (\S+) \((\w+) label by (\S+)\)", reason).groups() for reason in row]
    assert [groups[:3] for groups in found] == [("x1", "1", "lowers"), ("x0", "0.5", "raises")]
    expected = [20 * (1 - X[:, 1].mean()), 30 * (0.5 - X[:, 0].mean())]
    assert [float(groups[3]) for groups in found] == pytest.approx(expected, rel=0.05)


def test_among_many_classes_a_reason_is_for_or_against_the_answer(svmcli, samples):
    svmcli("train", samples / "penguins.csv", "--target", "species", "-C", 1, "--sigma", 2)
    done = svmcli("predict", "penguins.model", samples / "penguins_new.csv", "--explain", 5, "--name", "guess")
    for label, row in zip(done.column("guess"), reasons(done), strict=True):
        assert all(reason.endswith((f"(towards {label})", f"(away from {label})")) for reason in row if reason)
    assert np.mean(["towards" in reason for reason in done.column("reason_1")]) > 0.9
    clash = ["--explain", 1, "--name", "reason_1"]
    assert "another column" in svmcli("predict", "penguins.model", samples / "penguins_new.csv", *clash, code=2).stderr


def test_an_outlier_is_blamed_on_its_odd_cell(svmcli, tmp_path, write):
    X = np.random.default_rng(0).normal(size=(300, 3))
    svmcli("train", write_csv(tmp_path / "data.csv", X), "--task", "outliers", "--kernel", "gaussian")
    done = svmcli("predict", "data.model", write("new.csv", "x0,x1,x2 / 0.1,7,0.3"), "--explain", 1)
    assert reasons(done) == [["x1 = 7 (towards outlier)"]]


@pytest.mark.parametrize("flags", ["--ignore length -C 1", "-C 1", "--ignore length --kernel string -C 1 --degree 4"])
def test_a_text_is_explained_by_its_word(svmcli, tmp_path, write, flags):
    random, filler = np.random.default_rng(0), ["the", "parcel", "came", "today", "with", "our", "order", "again"]
    labels = random.choice(["angry", "calm"], 300)
    texts = [" ".join(random.permutation([*random.choice(filler, 6), *["refund"] * (y == "angry")])) for y in labels]
    pd.DataFrame({"note": texts, "length": random.normal(size=300), "y": labels}).to_csv(
        tmp_path / "a.csv", index=False
    )
    svmcli("train", "a.csv", *flags.split())

    done = svmcli("predict", "a.model", write("new.csv", "note,length / our parcel refund today,0.2"), "--explain", 1)

    assert re.fullmatch(r"note has 'refund' (at 12 )?\(towards angry\)", done.column("reason_1")[0])


def test_sparse_data_is_explained_by_the_indices_that_a_row_holds(svmcli, tmp_path, write):
    random = np.random.default_rng(0)
    X = 1.0 * (random.random((400, 500)) < 0.02)
    X[:, 41] = random.random(400) < 0.4
    svmcli("train", write_libsvm(tmp_path / "wide", X, 2 * X[:, 41].astype(int) - 1), "-C", 1)
    done = svmcli("predict", "wide.model", write("new", "3:1 42:1 77:1"), "--explain", 4)
    assert reasons(done)[0][0] == "42 = 1 (towards 1)"
    assert sorted(reason.split(" ")[0] for reason in reasons(done)[0]) == ["", "3", "42", "77"]


def test_users_text_stays_text_and_empty_rows_keep_their_place(svmcli, write):
    rows = ["@a\x1b[2J,1,yes", "b,2,no", ",3,yes"] * 10
    data = write("odd.csv", " / ".join(["=cmd|x,n,y", *rows]))
    svmcli("train", data, "--ignore", "n", "-C", 10, "--kernel", "linear")

    done = svmcli("predict", "odd.model", write("new.csv", "=cmd|x,n / @a\x1b[2J,1 / , / ,3"), "--explain", 1)

    assert done.column("reason_1") == ["'=cmd|x = @a\\x1b[2J (towards yes)", "", "'=cmd|x is empty (towards yes)"]


@pytest.mark.parametrize("flags", ["", "-C 30 --sigma 3", "--landmarks 40"])
def test_effects_are_those_of_predicting_the_changed_rows(svmcli, tmp_path, flags):
    """With few values in each column, and few rows, the usual values are exactly those of training."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.integers(5, size=400), "b": random.choice(list("pqr"), 400)})
    table["c"] = random.choice([0.5, 1.5, 7], 400)
    table["y"] = np.exp(table.a * (table.b == "p") / 2 + table.c / 4 + random.normal(size=400) / 3)
    table.to_csv(tmp_path / "data.csv", index=False)
    svmcli("train", "data.csv", "--task", "regress", *flags.split())
    rows = pd.DataFrame({"a": [4, 1.5, 2e5], "b": ["p", "q", "p"], "c": [1.0, 7.0, 6.0]})

    def predict(frame, *flags):
        return svmcli("predict", "data.model", "-", *flags, stdin=frame.to_csv(index=False))

    done = predict(rows, "--explain", 3)

    for name in rows:
        shares = table[name].value_counts(normalize=True)
        others = np.array(predict(pd.concat(rows.assign(**{name: value}) for value in shares.index)).column(), float)
        expected = np.array(done.column(), float) - shares.to_numpy() @ others.reshape(-1, len(rows))
        for row, effect in zip(reasons(done), expected, strict=True):
            found = re.search(rf"\b{name} = \S+ \((\w+) y by (\S+)\)", " ".join(row))
            told = {"raises": 1, "lowers": -1}[found[1]] * float(found[2]) if found else 0
            assert told == pytest.approx(effect, rel=0.006, abs=0.002)
