"""The default model of `--task outliers`: what it ranks first, where it cuts, and what it blames."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from harness import run
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score

svmcli = partial(run, here=True)


@pytest.fixture
def scored(tmp_path):
    """Train on one table, and give the answers for another, or for the same."""

    def score(old, new=None, *options, explain=False):
        for name, rows in (("old.csv", old), ("new.csv", old if new is None else new)):
            pd.DataFrame(rows).rename(columns=lambda c: f"x{c}" if isinstance(c, int) else c).to_csv(
                tmp_path / name, index=False
            )
        svmcli("train", "old.csv", "--task", "outliers", "-o", "m.model", *options, cwd=tmp_path)
        reasons = ["--explain", 1] * explain
        svmcli("predict", "m.model", "new.csv", "--scores", *reasons, "-o", "out.csv", cwd=tmp_path)
        return pd.read_csv(tmp_path / "out.csv")

    return score


def customers(rows, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": random.normal(40, 10, rows).round(1),
            "pay": random.lognormal(10, 0.5, rows).round(2),
            "plan": ["trial", *random.choice(["basic", "plus", "pro"], rows - 1, p=[0.6, 0.3, 0.1])],
            "member": random.choice(["yes", "no"], rows),
            "joined": (np.datetime64("2020-01-01") + 700 * seed + random.integers(700, size=rows)).astype(str),
        }
    )


def odd_customers():
    """An ordinary row, and then copies of it with one cell changed."""
    usual = {"age": 40, "pay": 22000, "plan": "basic", "member": "yes", "joined": "2020-06-10"}
    changes = [{"age": None}, {"plan": "trial"}, {"plan": "gold"}, {"plan": None}, {"member": "maybe"}]
    changes += [{"joined": "1990-06-10"}, {"joined": None}, {"pay": 2e6}]
    return pd.DataFrame([usual | change for change in [{}, *changes]]), [next(iter(change)) for change in changes]


def plant(kind, X, random):
    if kind == "a clump":
        X[:20] = 3 + X[:20] / 20
    elif kind == "between clusters":
        X[20:] += 12 * (np.arange(20, len(X)) % 5 == 0)[:, None]
        X[:20] += random.uniform(4, 8, (20, 1))
    elif kind == "a broken link":
        X[:, 1] = X[:, 0] + X[:, 1] / 10
        X[:20, :2] = random.choice([-1, 1], (20, 1)) * [1, -1]
    else:
        X = np.hstack([X, random.normal(size=(len(X), 34))])
        X[np.arange(20), np.arange(20)] = 9
    return X


@pytest.mark.parametrize("kind", ["a clump", "between clusters", "a broken link", "one cell of many"])
def test_outliers_of_each_kind_rank_first(scored, kind):
    random, truth = np.random.default_rng(0), np.arange(1000) < 20
    X = plant(kind, random.normal(size=(1000, 6)), random)
    forest = average_precision_score(truth, -IsolationForest(n_estimators=30, random_state=0).fit(X).score_samples(X))

    assert average_precision_score(truth, -scored(X).score) > max(forest - 0.02, 0.9)


DRAWS = {
    "normal": lambda random, rows: random.normal(size=(rows, 12)),
    "heavy tails": lambda random, rows: random.lognormal(0, 1.5, (rows, 4)),
    "ties": lambda random, rows: random.poisson(1, (rows, 4)),
    "one row repeated": lambda random, rows: random.normal(size=(rows, 3)) * (random.random((rows, 1)) < 0.4),
}


@pytest.mark.parametrize(("draw", "nu"), [*((draw, 0.05) for draw in DRAWS), ("normal", 0.4)])
def test_the_share_of_new_rows_flagged_is_nu(scored, draw, nu):
    random = np.random.default_rng(0)
    answers = scored(DRAWS[draw](random, 3000), DRAWS[draw](random, 5000), "--nu", nu)

    assert np.mean(answers.prediction == -1) == pytest.approx(nu, rel=0.2)


def test_rows_are_no_stranger_for_coming_later(scored):
    assert np.mean(scored(customers(3000), customers(3000, seed=1)).prediction == -1) == pytest.approx(0.05, rel=0.2)


def test_scores_keep_falling_far_away(scored):
    new = np.outer([6, 12, 100, 1e4, 1e9, 1e40], [1, 0, 0])
    answers = scored(np.random.default_rng(0).normal(size=(300, 3)), new)

    assert (answers.prediction == -1).all() and (np.diff(answers.score) < -0.1).all()


def test_a_training_row_is_blamed_on_its_odd_cell_with_the_usual_range(scored):
    rows = customers(1000)
    rows.loc[1, "age"] = 150
    answers = scored(rows, explain=True)

    found = re.fullmatch(r"age = 150.0, usually (\S+) to (\S+) \(towards outlier\)", answers.reason_1[1])
    assert list(map(float, found.groups())) == pytest.approx(rows.age.quantile([0.025, 0.975]).tolist(), abs=1.5)
    assert answers.reason_1[0] == "plan = trial, usually 'basic', 'plus', 'pro' (towards outlier)"
    assert answers.prediction[:2].tolist() == [-1, -1] and answers.reason_1[answers.prediction == -1].notna().all()


def test_gaps_and_rare_or_unseen_values_make_a_row_strange(scored):
    new, columns = odd_customers()
    answers = scored(customers(1000), new, explain=True)

    assert answers.prediction.tolist() == [1] + [-1] * len(columns)
    assert [reason.split()[0] for reason in answers.reason_1[1:]] == columns


@pytest.mark.parametrize(
    ("rows", "held"), [(np.random.default_rng(0).normal(size=(200, 3)), 0), ([[1, 2], [3, 5]] * 50, 2)]
)
def test_a_landmark_is_a_training_row_only_where_rows_repeat(scored, tmp_path, rows, held):
    scored(rows)

    assert svmcli("inspect", tmp_path / "m.model", "--json").json["training_rows_held"] == held


@pytest.mark.parametrize("rows", [[[1.5], [2.5]], [[1, 7]] * 30 + [[2, 7]], np.eye(4, 30) * 1e-200, np.eye(5) * 1e90])
def test_tiny_and_flat_tables_train(scored, rows):
    assert np.isfinite(scored(rows).score).all()


def test_labels_judge_the_model_that_advise_describes(tmp_path):
    rows = customers(400).assign(state=np.repeat(["broken", "fine"], [20, 380]))
    rows.loc[:19, "age"] += 60
    rows.to_csv(tmp_path / "d.csv", index=False)
    options = (tmp_path / "d.csv", "--task", "outliers", "--target", "state", "--json")

    summary, (advised,) = svmcli("train", *options, "--no-model").json, svmcli("advise", *options).json["candidates"]

    assert summary["metric"] == "auc" and summary["cv_score"] > 0.9 and summary["nu"] == 0.05
    assert advised == {key: summary[key] for key in advised}


def test_a_named_kernel_gives_the_svm_that_the_stock_programs_read(scored, tmp_path):
    X, export = np.random.default_rng(0).normal(size=(100, 3)), ("export", "m.model", "--to", "libsvm", "-o", "stock")
    scored(X)
    assert "--kernel gaussian" in svmcli(*export, cwd=tmp_path, code=1).stderr

    scored(X, None, "--kernel", "gaussian")
    svmcli(*export, cwd=tmp_path)
    assert "svm_type one_class" in (tmp_path / "stock").read_text()


def test_onnx_gives_the_same_scores(scored, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    new = pd.concat([customers(200, seed=1), odd_customers()[0]]).drop(columns="joined")
    answers = scored(customers(300).drop(columns="joined"), new)
    svmcli("export", "m.model", "--to", "onnx", "-o", "m.onnx", cwd=tmp_path)

    feed = {name: new[name].to_numpy(float) for name in ("age", "pay")}
    feed |= {name: new[name].fillna("").to_numpy(object) for name in ("plan", "member")}
    labels, scores = onnxruntime.InferenceSession(str(tmp_path / "m.onnx")).run(None, feed)

    np.testing.assert_allclose(scores[:, 0], answers.score, atol=1e-7)
    assert labels.astype(int).tolist() == answers.prediction.tolist()
