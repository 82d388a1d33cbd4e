"""With no option, each column's shape and width are learned, and the printed score stays honest."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from harness import run
from helpers import blobs, numbers, warnings, write_csv, write_libsvm
from sklearn.metrics import r2_score, roc_auc_score

from svmcli import train
from svmcli.learned.config import Config


def few_useful_columns(rows, seed, columns=20):
    """A curved boundary in two columns, one of them with a heavy tail, among others of noise."""
    X = np.random.default_rng(seed).normal(size=(rows, columns))
    y = (X[:, 0] * X[:, 1] > 0).astype(int)
    X[:, 1] = np.exp(3 * X[:, 1])
    return X, y


def predictions(folder, X, *options):
    write_csv(folder / "new.csv", X)
    return numbers(run("predict", "m", "new.csv", *options, cwd=folder), "probability" if options else "prediction")


def fit(folder, X, y, *options):
    write_csv(folder / "train.csv", X, y)
    return run("train", "train.csv", "-o", "m", "--json", *options, cwd=folder).json


@pytest.mark.parametrize("route", ["auto", "landmarks"])
def test_useless_columns_and_a_heavy_tail_do_not_blur_the_kernel(tmp_path, route):
    new, truth = few_useful_columns(1000, 1, columns=10)

    summary = fit(tmp_path, *few_useful_columns(700, 0, columns=10), "--route", route)

    accuracy = np.mean(predictions(tmp_path, new)[:, 0] == truth)
    assert (summary["scaling"], summary["kernel"]) == ("learned", "laplace")
    assert accuracy > 0.94
    assert summary["cv_score"] == pytest.approx(accuracy, abs=0.05)


@pytest.mark.filterwarnings("ignore:The model is no better")
def test_widths_learned_from_wide_noise_do_not_lift_the_score():
    scores = []
    for seed in range(4):
        X, y = np.random.default_rng(seed).normal(size=(100, 200)), np.arange(100) % 2
        summary = train(X, y, scale="learned", route="exact", shuffle=True).summary
        scores.append(summary["trials"][0]["score"])  # as the folds gave it, before any correction
        assert summary["cv_interval"][0] <= 0.5
    assert np.mean(scores) < 0.6


def test_the_plain_gaussian_is_kept_where_it_scores_better(tmp_path):
    X = np.random.default_rng(0).normal(size=(250, 12))
    y = np.exp(-np.square(X).sum(axis=1) / 24)

    summary = fit(tmp_path, X, y, "--task", "regress")

    assert summary["kernel"] == "gaussian"
    assert {trial["scaling"] for trial in summary["trials"]} > {"learned"}


def test_a_straight_line_goes_on_past_the_training_range(tmp_path):
    random = np.random.default_rng(0)
    X = random.uniform(0, 10, (200, 3))
    new = np.array([[15.0, 5, 5], [30, 5, 5], [5, -10, 5]])

    fit(tmp_path, X, X @ [4, -2, 0] + random.normal(size=200))

    assert predictions(tmp_path, new)[:, 0] == pytest.approx(new @ [4, -2, 0], rel=0.08)


def test_a_slight_lead_of_the_plain_kernel_does_not_cost_a_line():
    for seed in range(5):
        random = np.random.default_rng(seed)
        X = random.uniform(0, 10, (120, 2))

        model = train(X, 4 * X[:, 0] + 2 * random.normal(size=120))

        assert model.predict(np.array([[38.0, 5]]))[0] == pytest.approx(152, rel=0.06)


def test_evaluate_names_a_column_that_has_moved_as_a_whole(svmcli, tmp_path):
    X = np.random.default_rng(0).uniform(0, 10, (80, 2))
    fit(tmp_path, X, (X[:, 0] > 8).astype(int))
    write_csv(tmp_path / "test.csv", X + np.array([20, 0]), (X[:, 0] > 8).astype(int))

    said = warnings(svmcli("evaluate", "m", "test.csv"))

    assert sum("far outside its training range" in line for line in said) == 1
    assert not any("--class-weight" in line for line in said)


def test_a_target_that_is_never_negative_gets_no_negative_answer_unless_it_is_a_line(tmp_path):
    random = np.random.default_rng(0)
    X = random.uniform(0, 10, (200, 2))

    fit(tmp_path, X, np.maximum(X[:, 0] + 5 * np.sin(X[:, 1]), 0))
    assert predictions(tmp_path, random.uniform(0, 10, (500, 2))).min() == 0

    fit(tmp_path, X, 50 - 4 * X[:, 0] + random.normal(size=200))
    assert predictions(tmp_path, np.array([[20.0, 5]]))[0, 0] == pytest.approx(-30, abs=3)


def test_a_far_value_in_a_column_that_only_echoes_another_does_little_harm(tmp_path):
    random = np.random.default_rng(0)
    size = random.uniform(0, 10, 300)
    X = np.column_stack([size, size + random.normal(size=300)])

    fit(tmp_path, X, 3 * size + random.normal(size=300))

    assert predictions(tmp_path, np.array([[5.0, 9999]]))[0, 0] == pytest.approx(15, abs=3)


def test_a_skewed_target_gets_positive_answers_of_the_right_size_and_mean(tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(2600, 2))
    usual = np.exp(3 + 1.2 * np.tanh(X[:, 0]) + np.sin(X[:, 1]))
    y = usual * np.exp(0.5 * random.normal(size=len(X)))

    fit(tmp_path, X[:600], y[:600])

    answers = predictions(tmp_path, X[600:])[:, 0]
    assert answers.min() > 0
    assert np.median(np.abs(answers / (usual[600:] * np.exp(0.125)) - 1)) < 0.12
    assert answers.mean() == pytest.approx(y[600:].mean(), rel=0.07)


def test_amounts_that_are_often_zero_get_no_answer_below_it(tmp_path):
    X = np.random.default_rng(0).normal(size=(900, 3))
    y = np.maximum(X[:, 0] + X[:, 1] - 1, 0)

    fit(tmp_path, X[:400], y[:400], "--task", "regress", "--scale", "learned")

    answers = predictions(tmp_path, X[400:])[:, 0]
    assert answers.min() == 0
    assert r2_score(y[400:], answers) > 0.9


def test_a_table_of_very_many_categories_is_past_the_rules_limit_and_still_learns_a_curve(svmcli, tmp_path):
    random = np.random.default_rng(0)
    shop, x = random.integers(1100, size=9000), random.normal(size=9000)
    y = 3 * np.cos(3 * x) + 2 * (shop % 2) + random.logistic(size=9000) > 1
    frame = pd.DataFrame({"shop": [f"s{number}" for number in shop], "x": x, "label": y})
    frame[:8000].to_csv(tmp_path / "train.csv", index=False)
    frame[8000:].to_csv(tmp_path / "new.csv", index=False)

    summary = svmcli("train", "train.csv", "-o", "m", "--json").json

    assert [(each["route"], each["chosen"]) for each in summary["candidates"]][:: len(summary["candidates"]) - 1] == [
        ("linear", False),
        ("landmarks", True),
    ]
    assert roc_auc_score(y[8000:], numbers(svmcli("predict", "m", "new.csv", "--scores"), "score")[:, 0]) > 0.88
    svmcli("train", "train.csv", "-o", "m", "--scale", "learned", "--route", "linear", "-C", 1)
    assert "x from " in svmcli("inspect", "m", "--top", "2000").stdout


@pytest.mark.parametrize("route", ["exact", "landmarks"])
@pytest.mark.parametrize("task", ["classify", "regress"])
def test_the_model_has_the_same_bytes_at_any_number_of_jobs(svmcli, tmp_path, route, task):
    X, y = blobs(700, 3)
    write_csv(tmp_path / "train.csv", X, y if task == "classify" else y + X[:, 0])

    for jobs in (1, 3):
        svmcli("train", "train.csv", "--route", route, "--scale", "learned", "-j", jobs, "-o", f"m{jobs}")

    assert (tmp_path / "m1").read_bytes() == (tmp_path / "m3").read_bytes()


def test_a_libsvm_file_gets_learned_widths_that_the_stock_programs_can_hold(svmcli, tmp_path):
    X = np.random.default_rng(0).normal(size=(400, 12))
    write_libsvm(tmp_path / "train.libsvm", X, (X[:, 0] * X[:, 1] > 0).astype(int))

    summary = svmcli("train", "train.libsvm", "-o", "m", "--json").json
    exported = svmcli("export", "m", "--to", "libsvm", "-o", "stock")

    assert (summary["scaling"], summary["kernel"], summary["solver"]) == ("learned", "gaussian", "libsvm")
    assert summary["cv_score"] > 0.9
    assert (tmp_path / "stock.range").exists() and not warnings(exported)


def test_export_names_the_option_that_suits_the_stock_programs(svmcli, tmp_path):
    fit(tmp_path, *few_useful_columns(200, 0, columns=4))

    assert "--kernel gaussian" in svmcli("export", "m", "--to", "libsvm", "-o", "stock", code=1).stderr

    fit(tmp_path, *few_useful_columns(200, 0, columns=4), "--kernel", "gaussian")
    svmcli("export", "m", "--to", "libsvm", "-o", "stock")


def test_answers_that_rest_on_the_bias_alone_are_counted(svmcli, tmp_path):
    X = np.random.default_rng(0).uniform(0, 10, (100, 1))
    fit(tmp_path, X, 3 * X[:, 0], "-C", "10", "--sigma", "0.3")
    write_csv(tmp_path / "new.csv", np.array([[5.0], [30], [10.2], [-40]]))

    assert any("2 rows resemble no training row" in line for line in warnings(svmcli("predict", "m", "new.csv")))
    assert not warnings(svmcli("predict", "m", "train.csv"))
    write_csv(tmp_path / "test.csv", np.array([[5.0], [30]]), np.array([15.0, 90]))
    assert any("1 row resembles no training row" in line for line in warnings(svmcli("evaluate", "m", "test.csv")))


def test_landmarks_stand_in_where_the_exact_fit_would_be_late_and_advise_says_so(svmcli, tmp_path):
    options = ["--kernel", "gaussian", "--time-limit", "0.01"]

    summary = fit(tmp_path, *few_useful_columns(3100, 0, columns=2), *options)

    assert summary["route"] == "landmarks"
    assert summary["reason"] == svmcli("advise", "train.csv", *options, "--json").json["reason"]


def test_a_small_memory_budget_still_gives_a_learned_model(tmp_path):
    summary = fit(tmp_path, *few_useful_columns(1200, 0, columns=4), "--memory", "1M")

    assert summary["route"] == "landmarks" and summary["cv_score"] > 0.9


def test_rows_of_weight_zero_change_nothing_however_wild_they_are():
    random = np.random.default_rng(0)
    x, weight = random.normal(size=300), random.integers(2, size=300)
    y = np.where(weight, 2 * x + 10, -500 * x - 1e4) + 0.1 * random.normal(size=300)
    frame, new = pd.DataFrame({"x": x, "w": weight, "target": y}), pd.DataFrame({"x": [1.0, -1.0]})

    without = train(frame[weight > 0], weight="w").predict(new)

    assert train(frame, weight="w").predict(new).tolist() == without.tolist()
    assert train(frame[["x"]], y, sample_weight=weight).predict(new) == pytest.approx([12, 8], abs=0.1)


def test_asking_for_the_mean_absolute_error_lowers_it():
    random = np.random.default_rng(0)
    X = random.normal(size=(2600, 2))
    y = 10 * np.sin(X[:, 0]) + 8 * random.exponential(size=len(X)) ** 2 - 30

    usual, asked = (train(X[:600], y[:600], scale="learned", metric=metric) for metric in (None, "mae"))

    assert asked.summary["loss"] == "absolute"
    assert np.abs(asked.predict(X[600:]) - y[600:]).mean() < 0.9 * np.abs(usual.predict(X[600:]) - y[600:]).mean()


def test_a_curved_target_is_learned_past_a_thousand_features():
    random = np.random.default_rng(0)
    hidden = random.normal(size=(1900, 3))
    X, y = hidden @ random.normal(size=(3, 1010)) + random.normal(size=(1900, 1010)), hidden[:, 0] * hidden[:, 1] > 0

    model = train(X[:1200], y[:1200], folds=2)

    assert model.summary["candidates"][0]["route"] == "linear" and np.mean(model.predict(X[1200:]) == y[1200:]) > 0.85


@pytest.mark.parametrize("options", [{}, {"route": "landmarks"}, {"route": "landmarks", "kernel": "gaussian"}])
def test_the_targets_unit_changes_no_answer(options):
    X = np.random.default_rng(0).normal(size=(150, 2))
    y = np.sin(X[:, 0]) + X[:, 1] ** 2

    small, huge = (train(X, unit * y, task="regress", **options).predict(X) / unit for unit in (1, 1e36))

    assert huge == pytest.approx(small, abs=0.05)


def test_a_target_that_piles_up_at_both_ends_is_answered_within_them():
    random = np.random.default_rng(0)
    X = random.normal(size=(700, 2))
    y = np.clip(50 + 45 * X[:, 0] + 3 * random.normal(size=700), 0, 100)

    answers = train(X[:300], y[:300]).predict(X[300:])

    assert (answers.min(), answers.max()) == (0, 100)


@pytest.mark.filterwarnings("ignore::svmcli.SvmcliWarning")
def test_a_growing_series_is_followed_and_its_intervals_hold_on_later_days():
    days, random = pd.date_range("2020-01-01", periods=260), np.random.default_rng(0)
    frame = pd.DataFrame({"day": days, "target": 20 * np.exp(np.arange(260) / 90 + 0.04 * random.normal(size=260))})

    model = train(frame[:200], scale="learned")

    lower, upper = model.predict_interval(frame[200:]).T
    assert model.summary["folds_by"] == "time" and model.summary["logarithmic"]
    assert np.mean((lower <= frame["target"][200:]) & (frame["target"][200:] <= upper)) > 0.75


@pytest.mark.filterwarnings("ignore::svmcli.SvmcliWarning")
def test_a_random_walk_is_set_against_its_last_known_value():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "t": np.arange(300),
            "x": random.normal(size=300),
            "target": random.normal(size=300).cumsum() + np.arange(300) / 3,
        }
    )

    summary = train(frame, time="t", ignore="t", scale="learned", metric="rmse").summary

    assert summary["baseline"] < 0.6 * summary["cv_score"]
    assert any("no better than the baseline" in warning for warning in summary["warnings"])


@pytest.mark.filterwarnings("ignore::svmcli.SvmcliWarning")
def test_a_rare_class_with_no_signal_is_not_flagged_everywhere():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(800, 3)), random.random(800) < 0.1

    model = train(X, y, scale="learned")

    assert model.predict(X).mean() < 0.01 and model.summary["threshold_reason"] is None


@pytest.mark.filterwarnings("ignore::svmcli.SvmcliWarning")
def test_counts_of_each_outcome_give_the_probabilities_of_the_rows_written_out():
    random = np.random.default_rng(0)
    dose, site = np.repeat(np.arange(20.0), 3), np.tile(["a", "b", "c"], 20)
    chance = 1 / (1 + np.exp(-(dose - 10) / 3 - (site == "a")))
    hits, cells = random.binomial(30, chance), pd.DataFrame({"dose": dose, "site": site})
    frame = pd.concat([cells.assign(n=hits, label="yes"), cells.assign(n=30 - hits, label="no")]).sample(
        frac=1, random_state=0
    )

    model = train(frame, weight="n")

    assert np.abs(model.predict_proba(cells)[:, 1] - chance).mean() < 0.06


@pytest.mark.filterwarnings("ignore::svmcli.SvmcliWarning")
def test_where_rows_may_repeat_one_model_serves_both_readings():
    random = np.random.default_rng(0)
    X = random.normal(size=(150, 4))
    y, again = X[:, 0] + 1.5 * random.normal(size=150) > 0, random.integers(150, size=450)

    model = train(X[again], y[again])

    summary = model.summary
    assert summary["cv_score"] < 0.78 and summary["alternative_score"] > 0.88
    assert np.mean(model.predict(X[again]) == y[again]) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_the_rows_beyond_the_sample_do_no_harm_where_classes_barely_overlap(monkeypatch, seed):
    monkeypatch.setattr("svmcli.training.candidates.Config", partial(Config, most_rows=1000))
    random = np.random.default_rng(seed)
    X = random.normal(size=(12_000, 2))
    y = (np.hypot(*X.T) > 1.2) ^ ((X[:, 0] > 2.2) & (random.random(len(X)) < 0.1))

    model = train(X[:10_000], y[:10_000], scale="learned", landmarks=60, shuffle=True)

    assert np.mean(model.predict(X[10_000:]) == y[10_000:]) > max(0.97, model.summary["cv_score"] - 0.015)
