"""A dict, a list of dicts and a Series get the answers that the same rows get in a file."""

import datetime
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from harness import run

import svmcli

pytestmark = pytest.mark.filterwarnings("ignore::svmcli.SvmcliWarning")
ROW = {"age": 41, "plan": "pro", "active": True, "since": "2021-03-04", "zip": 7}
# Each value, with the cell that a file would hold for it.
SPELLINGS = {
    "age": [(41.5, "41.5"), (" 41.5", "41.5"), (np.float32(41.1), "41.1"), (Decimal("41.5"), "41.5"), ("NA", "")],
    "plan": [(" PRO", "pro"), ("gold", "gold"), (np.str_("free"), "free")],
    "active": [(False, "no"), (np.True_, "yes"), (0, "no"), (1.0, "yes"), ("false", "no")],
    "since": [
        (datetime.date(2021, 5, 6), "2021-05-06"),
        (datetime.datetime(2021, 5, 6, 18, 30), "2021-05-06 18:30"),
        (pd.Timestamp("2021-05-06"), "2021-05-06"),
        (np.datetime64("2021-05-06"), "2021-05-06"),
    ],
    "zip": [(8, "8"), (8.0, "8"), ("8", "8"), (np.int32(9), "9")],
}
GAPS = [(gap, "") for gap in (None, np.nan, np.float32("nan"), pd.NA, pd.NaT, "")]


@pytest.fixture(scope="module")
def table():
    draw = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": draw.uniform(18, 80, 120).round(1),
            "plan": draw.choice(["free", "pro", "team"], 120),
            "active": draw.choice(["yes", "no"], 120),
            "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(draw.integers(0, 900, 120), "D"),
            "zip": draw.integers(7, 10, 120),
        }
    )
    return table.assign(spend=table.age + 9 * (table.plan == "pro") + draw.normal(size=120))


@pytest.fixture(scope="module")
def model(table):
    return svmcli.train(table, target="spend", categorical="zip", C=10, sigma=2, folds=3)


def test_every_kind_of_value_gets_the_answer_of_its_cell(model, tmp_path):
    cases = [(key, *pair) for key, pairs in SPELLINGS.items() for pair in pairs + GAPS]
    rows = [ROW | {key: value} for key, value, _ in cases]
    pd.DataFrame([ROW | {key: cell} for key, _, cell in cases]).to_csv(tmp_path / "new.csv", index=False)
    model.save(tmp_path / "model")

    expected = np.array(run("predict", tmp_path / "model", tmp_path / "new.csv", here=True).column(), float)

    assert len(set(expected)) > 12
    np.testing.assert_allclose(model.predict(rows), expected, rtol=1e-9)
    for form in (dict, pd.Series, lambda row: dict(reversed(row.items())) | {"note": "extra"}):
        np.testing.assert_allclose(np.concatenate([model.predict(form(row)) for row in rows]), expected, rtol=1e-9)


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function", "explain", "predict_interval"])
def test_every_method_takes_rows(model, table, method):
    if method in ("predict_proba", "decision_function"):
        model = svmcli.train(table.drop(columns="spend"), table.spend > 50, C=1, sigma=2, probabilities=True)
    ask, rows = getattr(model, method), table[:3].to_dict("records")
    expected = np.ravel(ask(table[:3])).tolist()

    for data, count in ((rows, 3), (rows[0], 1), (table.iloc[0], 1)):
        assert np.ravel(ask(data)).tolist() == pytest.approx(expected[: len(expected) * count // 3])


def test_dicts_train_and_evaluate_as_their_frame_does(model, table):
    rows = table.to_dict("records")

    again = svmcli.train(rows, target="spend", categorical="zip", C=10, sigma=2, folds=3)

    assert again.predict(table).tolist() == model.predict(table).tolist()
    assert model.evaluate(rows) == model.evaluate(table)


def test_numbers_as_text_follow_the_decimal_mark_of_training(tmp_path):
    (tmp_path / "data.csv").write_text(
        "kg;m;y\n" + "".join(f"{i % 9},{i}5;{i % 4},5;{i % 9 + i % 4}\n" for i in range(40))
    )
    model = svmcli.train(tmp_path / "data.csv", task="regress", route="linear", C=10)

    assert model.predict({"kg": "1,234", "m": 2.5}) == pytest.approx(model.predict({"kg": 1.234, "m": "2,5"}))
    assert model.predict({"kg": "1,234", "m": 2.5}) == pytest.approx(model.predict([[1.234, 2.5]]))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({key: ROW[key] for key in ROW if key != "plan"}, "lacks the column 'plan'"),
        ({key.replace("age", "aeg"): ROW[key] for key in ROW}, "lacks the column 'age'"),
        (pd.Series(ROW).drop("zip"), "lacks the column 'zip'"),
        ([ROW, {key.replace("plan", "plna"): ROW[key] for key in ROW}], "row 2: it lacks the key 'plan'"),
        ([], "has no rows"),
        (pd.DataFrame([ROW | {"age": [41]}]), "'age' held numbers in training"),
        ({}, "lacks the columns 'age'"),
        ([ROW, [41, "pro"]], "row 2: it is no dict"),
        ({key: [value] for key, value in ROW.items()}, "A dict is one row"),
        (ROW | {"age": "old"}, "'age' held numbers in training, but here it holds 'old'"),
        (ROW | {"age": [41]}, "'age' held numbers in training"),
        (ROW | {"age": 10**400}, "'age' holds '1000"),
    ],
)
def test_a_bad_row_is_an_error_that_names_the_key(model, data, words):
    with pytest.raises(svmcli.SvmcliError, match=words):
        model.predict(data)


def test_the_order_of_a_dicts_keys_never_stands_in_for_names(table):
    model = svmcli.train(table[["age", "zip"]].to_numpy(), table.spend, C=1, sigma=1)

    assert model.predict({"column2": 7, "column1": 41}) == model.predict({1: 7, 0: 41}) == model.predict([[41, 7]])
    with pytest.raises(svmcli.SvmcliError, match="lacks the columns 'column1'"):
        model.predict({"zip": 7, "age": 41})


def test_threads_share_a_model(model, table, tmp_path):
    model.save(tmp_path / "model")
    rows = table.to_dict("records")

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(svmcli.load(tmp_path / "model").predict, rows))

    assert np.concatenate(answers) == pytest.approx(model.predict(table))


@pytest.mark.parametrize("keyword", ["target", "ignore", "numeric", "categorical", "text", "date", "ignore_case"])
def test_what_training_settled_is_no_keyword_of_predict(model, keyword):
    with pytest.raises(TypeError, match=keyword):
        model.predict(ROW, **{keyword: "age"})
