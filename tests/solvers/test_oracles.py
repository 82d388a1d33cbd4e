"""At given settings, the answers are those of the stock solvers and of scikit-learn."""

import numpy as np
import pytest
from harness import run
from helpers import blobs, numbers, write_csv, write_libsvm
from liblinear import liblinearutil
from libsvm import svmutil
from scipy.sparse import csr_matrix
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, LinearSVC, LinearSVR
from threadpoolctl import threadpool_limits

from svmcli.model.file import load_model


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Stock LIBSVM starts OpenMP threads for every row that it predicts, and they crawl on a busy machine."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def model(tmp_path):
    return tmp_path / "m.model"


@pytest.fixture
def ours(tmp_path, model):
    """Train on unscaled rows; return the summary, and the predictions and scores for new rows."""

    def train_and_predict(X, y, new, options):
        data = write_csv(tmp_path / "train.csv", X, y)
        summary = run("train", data, "--scale", "none", "-o", model, "--json", *options.split(), here=True).json
        done = run("predict", model, write_csv(tmp_path / "new.csv", new), "--scores")
        return summary, np.array(done.column(), float), numbers(done, "score")

    return train_and_predict


def stock_libsvm(X, y, new, options):
    model = svmutil.svm_train(y, csr_matrix(X), f"-q {options}")
    # svm_predict in svmutil overruns its buffer under nu with many classes.
    rows = (svmutil.gen_svm_nodearray(row)[0] for row in new.tolist())
    return np.array([svmutil.libsvm.svm_predict(model, row) for row in rows])


def stock_liblinear(X, y, new, options):
    model = liblinearutil.train(y, csr_matrix(X), f"-q {options}")
    return np.array(liblinearutil.predict([], csr_matrix(new), model, "-q")[0])


def wave(rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3))
    return X, 5 + 2 * np.sin(2 * X[:, 0]) + X[:, 1] + 0.2 * random.normal(size=rows)


@pytest.mark.parametrize(
    ("rows", "classes", "options", "stock_options"),
    [
        (300, 2, "-C 3 -g 0.5", "-c 3 -g 0.5"),
        (600, 6, "-C 3 -g 0.5", "-c 3 -g 0.5"),
        # Over 1,200 rows in a pair are solved by working sets.
        (4000, 2, "-C 10 -g 0.2", "-c 10 -g 0.2"),
        (4500, 3, "-C 10 -g 0.2", "-c 10 -g 0.2"),
        (3000, 2, "-C 1 -g 0.2 --class-weight 1=5", "-c 1 -g 0.2 -w1 5"),
        (600, 3, "-C 1 -g 0.2 --class-weight 0=4 --class-weight 2=0.3", "-c 1 -g 0.2 -w0 4 -w2 0.3"),
        (1500, 2, "-C 3 -g 0.5 --memory 1M", "-c 3 -g 0.5"),  # no room for a Gram matrix
        (1500, 2, "--nu 0.4 -g 0.2", "-s 1 -n 0.4 -g 0.2"),
        (600, 4, "--nu 0.4 -g 0.2", "-s 1 -n 0.4 -g 0.2"),
        (600, 3, "--kernel polynomial -C 1 -g 0.1 --degree 3 --coef0 1", "-t 1 -c 1 -g 0.1 -d 3 -r 1"),
        (600, 3, "--kernel sigmoid -C 1 -g 0.02 --coef0 -1", "-t 3 -c 1 -g 0.02 -r -1"),
        (2100, 3, "--kernel linear --loss hinge -C 0.3", "-t 0 -c 0.3"),
    ],
)
def test_labels_equal_libsvms(ours, rows, classes, options, stock_options):
    (X, y), (new, _) = blobs(rows, classes), blobs(2000, classes, seed=1)

    _, labels, _ = ours(X, y, new, options)

    assert np.mean(labels == stock_libsvm(X, y, new, stock_options)) >= 0.999


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(
    ("options", "stock_options"),
    [
        ("", "-s 2"),
        ("--class-weight 1=4", "-s 2 -w1 4"),
        ("--loss logistic", "-s 0"),
        ("--penalty l1", "-s 5"),
        ("--penalty l1 --loss logistic", "-s 6"),
    ],
)
def test_labels_equal_liblinears(ours, classes, options, stock_options):
    (X, y), (new, _) = blobs(1000, classes, features=8), blobs(2000, classes, features=8, seed=1)

    summary, labels, _ = ours(X, y, new, f"--kernel linear -C 0.05 --tolerance 1e-6 {options}")

    assert summary["solver"] == "liblinear"
    assert np.mean(labels == stock_liblinear(X, y, new, f"{stock_options} -B 1 -R -c 0.05 -e 1e-6")) >= 0.999


def test_the_l1_penalty_drops_the_useless_features(ours, model):
    X = np.random.default_rng(0).normal(size=(300, 30))

    ours(X, (X[:, 3] > X[:, 7]).astype(int), X, "--penalty l1 -C 0.02")

    [weights] = run("inspect", model, "--json").json["top_weights"]
    assert [[weight["feature"] for weight in weights[side]] for side in ("for", "against")] == [["x3"], ["x7"]]


def test_the_other_multiclass_way_matches_scikit_learn(ours):
    (X, y), (new, _) = blobs(600, 4), blobs(500, 4, seed=1)

    _, _, scores = ours(X, y, new, "-C 2 -g 0.3 --multiclass one-vs-all")
    assert scores == pytest.approx(OneVsRestClassifier(SVC(C=2, gamma=0.3)).fit(X, y).decision_function(new), abs=0.01)

    _, labels, scores = ours(X, y, new, "--loss logistic -C 2 --multiclass one-vs-one")
    expected = OneVsOneClassifier(LogisticRegression(C=2, tol=1e-8)).fit(X, y).predict(new)
    undisputed = scores.max(axis=1) > 0.01  # scikit-learn breaks tied votes in its own way
    assert undisputed.mean() > 0.9 and (labels == expected)[undisputed].all()


# Wide rows are measured in float32, and narrow ones by LIBSVM itself.
@pytest.mark.parametrize(("features", "shift"), [(4, 1e6), (4, 1e9), (60, 1e6)])
def test_data_far_from_the_origin_agrees_with_a_float64_oracle(ours, features, shift):
    (X, y), (new, _) = blobs(1500, 2, features, spread=features**0.5 / 2), blobs(1000, 2, features, seed=1)
    X, new, gamma = X + shift, new + shift, 2 / features**2
    oracle = SVC(C=5, kernel="precomputed").fit(np.exp(-gamma * cdist(X, X, "sqeuclidean")), y)
    expected = oracle.decision_function(np.exp(-gamma * cdist(new, X, "sqeuclidean")))

    _, labels, scores = ours(X, y, new, f"-C 5 -g {gamma}")

    assert scores[:, 0] == pytest.approx(expected, abs=0.01)
    assert np.mean(labels == (expected > 0)) >= 0.999


@pytest.mark.parametrize("write", [write_csv, write_libsvm])
def test_a_row_of_zeros_among_far_rows_costs_no_digits(tmp_path, model, write):
    X, y = blobs(600, 2)
    X += 1e7
    X[0] = 0
    similarities = np.exp(-0.5 * cdist(X, X, "sqeuclidean"))
    expected = SVC(kernel="precomputed").fit(similarities, y).decision_function(similarities)

    run("train", data := write(tmp_path / "train", X, y), "--scale", "none", "-C", 1, "-g", 0.5, "-o", model)

    assert numbers(run("predict", model, data, "--scores"), "score")[1:, 0] == pytest.approx(expected[1:], abs=0.01)


@pytest.mark.parametrize(("gap", "is_blurred"), [(1e5, False), (1e8, True)])
def test_clumps_too_far_apart_for_float64_get_a_warning(ours, gap, is_blurred):
    X, y = blobs(400, 2)
    X[:200] += gap

    summary = ours(X, y, X, "-C 1 -g 0.5")[0]

    assert any("rounding blurs" in warning for warning in summary["warnings"]) == is_blurred


@pytest.mark.parametrize("options", ["--kernel linear", "--kernel linear --loss hinge", "--landmarks 40 -g 0.2"])
def test_a_shift_of_a_million_changes_no_score(ours, options):
    (X, y), (new, _) = blobs(500, 2), blobs(200, 2, seed=1)

    near, far = (ours(X + shift, y, new + shift, f"-C 1 {options}")[2] for shift in (0, 1e6))

    assert far == pytest.approx(near, abs=0.01)


def landmark_features(model, gamma):
    landmarks = load_model(model).function.terms[0].centres
    return Nystroem(gamma=gamma, n_components=len(landmarks)).fit(landmarks).transform


@pytest.mark.parametrize(("classes", "loss"), [(2, "squared-hinge"), (3, "squared-hinge"), (2, "logistic")])
def test_the_landmark_route_reaches_scikit_learns_optimum(ours, model, monkeypatch, classes, loss):
    for module in ("training.memory", "tuning.svm"):  # so that most rows are streamed, as in a large file
        monkeypatch.setattr(f"svmcli.{module}.SAMPLE_ROWS", 1000)
    (X, y), (new, _) = blobs(6000, classes), blobs(2000, classes, seed=1)

    summary, labels, _ = ours(X, y, new, f"--landmarks 40 -C 0.5 -g 0.2 --loss {loss}")

    features = landmark_features(model, 0.2)
    # A large constant feature makes LinearSVC's penalty on the bias negligible.
    svm = LinearSVC(C=0.5, tol=1e-9, intercept_scaling=100)
    oracle = (LogisticRegression(C=0.5, tol=1e-9) if loss == "logistic" else svm).fit(features(X), y)
    signs = np.where(y[:, None] == np.arange(classes)[-len(oracle.coef_) :], 1, -1)
    margins = signs * oracle.decision_function(features(X)).reshape(signs.shape)
    losses = np.logaddexp(0, -margins) if loss == "logistic" else np.maximum(1 - margins, 0) ** 2
    assert summary["objective"] == pytest.approx(0.5 * losses.sum() + np.square(oracle.coef_).sum() / 2, rel=1e-4)
    assert np.mean(labels == oracle.predict(features(new))) >= 0.998


@pytest.mark.parametrize("classes", [2, 3])
def test_the_stored_network_scores_as_scikit_learns_does(ours, model, monkeypatch, classes):
    networks, fit = [], MLPClassifier.fit
    monkeypatch.setattr(MLPClassifier, "fit", lambda *given, **named: networks.append(given[0]) or fit(*given, **named))
    (X, y), (new, _) = blobs(120, classes), blobs(200, classes, seed=1)

    _, labels, _ = ours(X, y, new, "--route neural -C 1")

    assert (labels == networks[0].predict(new)).all()
    chances = numbers(run("predict", model, model.with_name("new.csv"), "--probabilities"), "probability")
    assert chances == pytest.approx(networks[0].predict_proba(new), abs=1e-3)


@pytest.mark.parametrize(
    ("options", "oracle", "stock_options"),
    [
        ("-C 3 -g 0.5", stock_libsvm, "-s 3 -c 3 -g 0.5"),
        ("-C 3 -g 0.5 --epsilon 0.4", stock_libsvm, "-s 3 -c 3 -g 0.5 -p 0.4"),
        ("-C 3 -g 0.5 --nu 0.3", stock_libsvm, "-s 4 -c 3 -g 0.5 -n 0.3"),
        ("-C 1 --kernel linear --loss hinge", stock_libsvm, "-s 3 -t 0 -c 1"),
        ("-C 1 --kernel linear", stock_liblinear, "-s 11 -c 1 -B 1 -R -e 1e-6"),
    ],
)
def test_regression_equals_the_stock_solvers(ours, options, oracle, stock_options):
    (X, y), (new, _) = wave(400), wave(300, seed=1)

    _, values, _ = ours(X, y, new, f"--task regress {options}")

    assert values == pytest.approx(oracle(X, y, new, stock_options), abs=0.01)


def test_regression_on_landmarks_equals_scikit_learns(ours, model):
    (X, y), (new, _) = wave(1000), wave(300, seed=1)

    _, values, _ = ours(X, y, new, "--task regress --landmarks 40 -C 1 -g 0.3")

    features = landmark_features(model, 0.3)
    oracle = LinearSVR(epsilon=0.1, loss="squared_epsilon_insensitive", dual=False, tol=1e-10, intercept_scaling=100)
    assert values == pytest.approx(oracle.fit(features(X), y).predict(features(new)), abs=0.01)


@pytest.mark.parametrize("route", ["exact", "landmarks", "neural"])
def test_regression_is_tuned_in_any_unit_and_evaluated_as_scikit_learn_does(tmp_path, model, route):
    (X, y), (new, truth) = wave(150), wave(200, seed=1)
    y, truth = 1e4 * y, 1e4 * truth
    data, test = write_csv(tmp_path / "train.csv", X, y), write_csv(tmp_path / "test.csv", new, truth)

    summary = run("train", data, "--task", "regress", "--route", route, "--folds", 2, "-o", model, "--json").json

    assert summary["metric"] == "r2" and summary["cv_score"] > 0.6
    assert len({trial["C"] for trial in summary["trials"]}) > 1
    values, figures = np.array(run("predict", model, test).column(), float), run("evaluate", model, test, "--json").json
    assert figures["r2"] == pytest.approx(metrics.r2_score(truth, values)) and figures["r2"] > 0.85
    assert figures["rmse"] == pytest.approx(metrics.root_mean_squared_error(truth, values))
    assert figures["mae"] == pytest.approx(metrics.mean_absolute_error(truth, values))
    assert "RMSE" in run("evaluate", model, test).stdout and "r2" in run("inspect", model).stdout


@pytest.mark.parametrize(
    ("rows", "options", "oracle", "stock_options"),
    [
        (500, "-g 0.2", stock_libsvm, "-s 2 -g 0.2"),
        (2500, "-g 0.2", stock_libsvm, "-s 2 -g 0.2"),
        (500, "--kernel linear", stock_liblinear, "-s 21"),
    ],
)
def test_outliers_equal_the_stock_solvers(ours, rows, options, oracle, stock_options):
    X, new = blobs(rows, 1)[0] + 4, blobs(2000, 1, seed=1)[0] + 4

    _, labels, scores = ours(X, None, new, f"--task outliers --nu 0.1 --tolerance 1e-5 {options}")

    assert np.mean(labels == oracle(X, np.ones(rows), new, f"{stock_options} -n 0.1 -e 1e-5")) >= 0.999
    assert ((scores[:, 0] >= 0) == (labels == 1)).all()


@pytest.mark.parametrize("route", ["exact", "landmarks"])
def test_outliers_are_tuned_and_evaluated_where_rows_are_labelled(tmp_path, model, route):
    random = np.random.default_rng(0)
    X = np.vstack([blobs(380, 1)[0], random.uniform(-12, 12, size=(20, 4))])
    y = np.repeat(["fine", "broken"], [380, 20])
    data = write_csv(tmp_path / "train.csv", X, y)

    summary = run("train", data, "--task", "outliers", "--route", route, "-o", model, "--json").json

    assert (summary["normal_label"], summary["metric"], summary["nu"]) == ("fine", "auc", 0.05)
    assert summary["cv_score"] > 0.95 and len(summary["trials"]) > 1
    done, figures = run("predict", model, data, "--scores"), run("evaluate", model, data, "--json").json
    assert figures["auc"] == pytest.approx(metrics.roc_auc_score(y == "fine", numbers(done, "score")), abs=1e-3)
    assert figures["accuracy"] == np.mean((np.array(done.column()) == "1") == (y == "fine")) > 0.95
    assert 0.02 < figures["outlier_share"] < 0.08
    assert "'fine'" in run("inspect", model).stdout


@pytest.mark.parametrize("classes", [2, 4])
def test_evaluate_gives_scikit_learns_figures(tmp_path, model, classes):
    (X, y), (new, truth) = blobs(200, classes), blobs(301, classes, seed=1)
    run("train", write_csv(tmp_path / "train.csv", X, y), "-C", 1, "-g", 1, "--probabilities", "-o", model)
    test = write_csv(tmp_path / "test.csv", new, truth)
    done = run("predict", model, test, "--probabilities", "--scores")
    labels = np.array(done.column(), int)

    figures = run("evaluate", model, test, "--json").json

    assert figures["confusion"] == metrics.confusion_matrix(truth, labels).tolist()
    expected = {
        "accuracy": metrics.accuracy_score(truth, labels),
        "baseline_accuracy": np.mean(truth == np.bincount(y).argmax()),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, labels),
        "f1": metrics.f1_score(truth, labels, average="binary" if classes == 2 else "macro"),
        "auc": metrics.roc_auc_score(truth, numbers(done, "score")) if classes == 2 else None,
        "log_loss": metrics.log_loss(truth, numbers(done, "probability")),
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected)
    per_class = [list(of_class.values()) for of_class in figures["per_class"].values()]
    assert np.transpose(per_class) == pytest.approx(np.array(metrics.precision_recall_fscore_support(truth, labels)))


def test_far_more_features_than_rows_give_scikit_learns_weights(ours):
    X, y = blobs(60, 2, features=400, spread=8.0)

    _, _, scores = ours(X[:40], y[:40], X[40:], "--loss logistic -C 0.01 --tolerance 1e-7")

    expected = LogisticRegression(C=0.01, tol=1e-9).fit(X[:40], y[:40]).decision_function(X[40:])
    assert scores[:, 0] == pytest.approx(expected, abs=2e-3)
