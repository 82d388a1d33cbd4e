"""Large fits show the solvers part of the rows at a time, and still reach the optimum of them all."""

import numpy as np
import pytest
from harness import run
from helpers import blobs, numbers, write_csv
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

from svmcli import train
from svmcli.model.file import load_model
from svmcli.solvers import chunking as working_set
from svmcli.solvers import landmarks, near_rows, newton, nystroem
from svmcli.solvers.gram import Similarities
from svmcli.solvers.native.nodes import Gram


def count_calls(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: calls.append(1) or function(*given, **named))
    return calls


@pytest.mark.parametrize(
    ("C", "weight", "kernel"),
    [(1, 1, "rbf"), (10, 1, "rbf"), (0.01, 1, "rbf"), (1, 3, "rbf"), (1, 0.4371, "rbf"), (0.1, 1, "linear")],
)
def test_rows_held_at_C_leave_libsvms_answer(tmp_path, monkeypatch, C, weight, kernel):
    X, y = blobs(4100, 2, spread=2.0)
    data, model = write_csv(tmp_path / "train.csv", X, y), tmp_path / "m.model"
    monkeypatch.setattr(working_set, "USUAL_SET", 800)
    stand_ins = count_calls(monkeypatch, Gram, "write_last_rows")
    options = ["-g", 0.05] if kernel == "rbf" else ["--kernel", "linear", "--loss", "hinge"]
    options += ["-C", C, "--class-weight", f"1={weight}", "--scale", "none"]

    summary = run("train", data, "-o", model, "--json", *options, here=True).json
    scores = numbers(run("predict", model, data, "--scores"), "score")[:, 0]

    stock = SVC(C=C, kernel=kernel, gamma=0.05, class_weight={1: weight}, tol=1e-4).fit(X, y)
    expected, alphas = stock.decision_function(X), stock.dual_coef_[0]
    assert stand_ins
    np.testing.assert_allclose(scores, expected, atol=0.01)
    objective = np.abs(alphas).sum() - alphas @ (expected[stock.support_] - stock.intercept_) / 2
    assert summary["objective"] == pytest.approx(objective, rel=1e-4)


@pytest.mark.parametrize("memory", ["1G", "64M"])
def test_wide_rows_give_libsvms_answer_however_many_similarities_are_kept(tmp_path, monkeypatch, memory):
    X, y = blobs(2500, 2, features=300, spread=12.0)
    data, model = write_csv(tmp_path / "train.csv", X.round(2), y), tmp_path / "m.model"
    monkeypatch.setattr(working_set._Dual, "_quicker_whole", lambda *_: False)
    monkeypatch.setattr(working_set, "USUAL_SET", 800)
    rounds = count_calls(monkeypatch, Similarities, "times")

    run(
        "train",
        data,
        "-o",
        model,
        "-C",
        1,
        "-g",
        1e-5,
        "--scale",
        "none",
        "--route",
        "exact",
        "--memory",
        memory,
        here=True,
    )
    scores = numbers(run("predict", model, data, "--scores"), "score")[:, 0]

    stock = SVC(C=1, gamma=1e-5, tol=1e-4).fit(X.round(2), y)
    assert len(rounds) > 1
    np.testing.assert_allclose(scores, stock.decision_function(X.round(2)), atol=0.01)


@pytest.mark.slow
def test_thousands_of_rows_on_the_margin_do_not_drag_out_the_rounds(real_data, tmp_path, monkeypatch):
    rounds = count_calls(monkeypatch, Similarities, "times")

    options = ["-C", 10, "--sigma", 3, "--scale", "none"]
    summary = run("train", real_data / "libsvm/w8a", "-o", tmp_path / "m.model", "--json", *options, here=True).json

    assert summary["objective"] == pytest.approx(9254.923, rel=1e-5)  # from svm-train -c 10 -g 0.055555556
    assert 1 < len(rounds) < 30


def optimum(points, gamma, X, signs, costs):
    """The least objective with these landmarks, by scipy."""
    count = len(points)
    root = np.linalg.cholesky(np.exp(-gamma * cdist(points, points, "sqeuclidean")) + landmarks.JITTER * np.eye(count))
    features = np.linalg.solve(root, np.exp(-gamma * cdist(points, X, "sqeuclidean"))).T
    A, penalised = signs[:, None] * np.c_[features, np.ones(len(X))], np.r_[np.ones(count), 0]
    return minimize(
        lambda w: penalised @ w**2 / 2 + costs @ np.maximum(1 - A @ w, 0) ** 2,
        np.zeros(count + 1),
        jac=lambda w: penalised * w - 2 * (costs * np.maximum(1 - A @ w, 0)) @ A,
        hess=lambda w: np.diag(penalised) + 2 * (A[A @ w < 1].T * costs[A @ w < 1]) @ A[A @ w < 1],
        method="trust-exact",
    ).fun


def best_objective(model, X, y, positive_weight=1):
    """With the model's landmarks, C = 10 and gamma = 0.2."""
    points = load_model(str(model)).function.terms[0].centres
    return sum(
        optimum(points, 0.2, X, np.where(y == label, 1, -1), 10 * np.where(y == label, positive_weight, 1))
        for label in (np.unique(y) if y.max() > 1 else [1])
    )


@pytest.mark.parametrize("first_look", [12_000, 700])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_rows_near_the_margin_give_the_optimum_of_all_rows(tmp_path, monkeypatch, classes, first_look):
    X, y = blobs(12_000, classes, spread=0.5)
    data, model = write_csv(tmp_path / "train.csv", X, y), tmp_path / "m.model"
    monkeypatch.setattr(nystroem, "FEW_BYTES", 0)
    monkeypatch.setattr(near_rows, "MOST_SHARE", 1.1)
    monkeypatch.setattr(near_rows, "FIRST_LOOK", first_look)
    short_cuts = count_calls(monkeypatch, near_rows, "minimise")

    options = ["--landmarks", 60, "-C", 10, "-g", 0.2, "--scale", "none"]
    summary = run("train", data, "-o", model, "--json", *options, here=True).json

    assert short_cuts
    assert summary["objective"] == pytest.approx(best_objective(model, X, y), rel=1e-3)


@pytest.mark.parametrize("weights", [[], ["--class-weight", "1=2000"]])
@pytest.mark.parametrize("short_cut", [True, False])
def test_a_class_that_samples_would_miss_is_still_fitted(tmp_path, monkeypatch, short_cut, weights):
    y = (np.arange(16_000) % 4000 == 3999).astype(int)
    X = np.random.default_rng(0).normal(size=(len(y), 3)) + np.outer(y, [6, 0, 0])
    data, model = write_csv(tmp_path / "train.csv", X, y), tmp_path / "m.model"
    monkeypatch.setattr(nystroem, "FEW_BYTES", 0)
    monkeypatch.setattr(near_rows, "FIRST_LOOK", 700)
    if not short_cut:
        # The descent starts from a constant model, for which only the rare rows lie inside the margin.
        constant = np.r_[np.zeros(60), -1.0][:, None]
        monkeypatch.setattr(near_rows, "minimise", lambda *given: newton.minimise(*given[:4], constant, len(y)))

    options = ["--landmarks", 60, "-C", 10, "-g", 0.2, "--scale", "none", *weights]
    summary = run("train", data, "-o", model, "--json", *options, here=True).json

    assert summary["converged"]
    assert summary["objective"] == pytest.approx(best_objective(model, X, y, 2000 if weights else 1), rel=1e-3)


def test_many_copies_of_rows_on_the_margin_do_not_stop_the_descent_early(real_data, tmp_path):
    data, path = real_data / "csv/Skin_NonSkin.txt", tmp_path / "m.model"
    summary = run("train", data, "-o", path, "--json", "--landmarks", 300, "-C", 10, "-g", 2).json

    model = load_model(str(path))
    rows, copies = np.unique(np.loadtxt(data, skiprows=1), axis=0, return_counts=True)
    X, points = model.scaler.apply(rows[:, :3]), model.function.terms[0].centres
    scores = model.function.scores(X)[:, 0]
    signs = np.where(rows[:, 3] == int(summary["classes"][1]), 1, -1)
    assert copies @ (signs * scores > 0) > 0.99 * copies.sum()
    # Leaving rows out can only lower the optimum, so the far ones need not slow the oracle.
    near = signs * scores < 1.5
    assert summary["objective"] == pytest.approx(optimum(points, 2, X[near], signs[near], 10 * copies[near]), rel=2e-4)


def test_the_final_fit_tells_of_its_passes(tmp_path, monkeypatch):
    told = []
    monkeypatch.setattr("svmcli.cli.console.Console.progress", lambda _, text: told.append(text))
    data = write_csv(tmp_path / "train.csv", *blobs(500, 2))

    run("train", data, "-o", tmp_path / "m.model", "--landmarks", 20, "-C", 1, "--sigma", 1, here=True)

    assert "Fitting all 500 rows at C 1, sigma 1: 20 landmarks, pass 2" in told


def test_a_descent_that_float32_stalls_is_finished_in_float64():
    random = np.random.default_rng(0)
    X = random.random((6000, 2))
    y = np.sin(6 * X[:, 0]) * np.cos(6 * X[:, 1]) + 0.1 * random.normal(size=len(X))

    assert train(X, y, landmarks=500, C=100, gamma=5).summary["converged"]
