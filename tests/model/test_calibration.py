"""Probabilities: they sum to 1, rise with the score, describe real frequencies, and agree with the label."""

import numpy as np
import pytest
from harness import run
from helpers import blobs, numbers, write_csv
from libsvm import svmutil
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from svmcli.model.calibration import Calibration


@pytest.fixture
def predicted(tmp_path):
    def train_and_predict(X, y, new, options):
        model = tmp_path / "m.model"
        run("train", write_csv(tmp_path / "train.csv", X, y), "--scale", "none", "-o", model, *options.split())
        return run("predict", model, write_csv(tmp_path / "new.csv", new), "--probabilities", "--scores")

    return train_and_predict


def rare_positives(rows, seed):
    """Rows, labels, and each row's true chance of being positive."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 2))
    chance = 1 / (1 + np.exp(3 - 2 * X[:, 0]))
    return X, (random.random(rows) < chance).astype(int), chance


@pytest.mark.parametrize(
    "route", ["--kernel linear --metric accuracy", "-g 0.05 -C 1,3", "-g 0.05 -C 1,3 --landmarks 20"]
)
@pytest.mark.parametrize("weights", ["", "--class-weight balanced"])
def test_a_tuned_models_probabilities_are_the_real_chances(predicted, route, weights):
    (X, y, _), (new, _, truth) = rare_positives(1500, seed=0), rare_positives(1000, seed=1)

    done = predicted(X, y, new, f"{route} {weights}")

    chances, scores, labels = numbers(done, "probability"), numbers(done, "score")[:, 0], np.array(done.column(), int)
    assert chances.sum(axis=1) == pytest.approx(1)
    assert (np.diff(chances[np.argsort(scores), 1]) >= 0).all()
    assert np.mean([abs((chances[rows, 1] - truth[rows]).mean()) for rows in np.split(np.argsort(scores), 5)]) < 0.04
    assert (labels == (scores >= 0)).all()
    # Weights move the label and not the probability, and `predict` says so.
    assert (labels != chances.argmax(axis=1)).any() == ("may not be the likeliest" in done.stderr) == bool(weights)


@pytest.mark.parametrize(("classes", "weights"), [(2, ""), (5, ""), (2, "1=6")])
def test_log_loss_is_within_a_tenth_of_libsvms(predicted, classes, weights):
    (X, y), (new, truth) = blobs(800, classes), blobs(1000, classes, seed=1)

    done = predicted(X, y, new, "-C 3 -g 0.1 --probabilities" + (weights and f" --class-weight {weights}"))

    with threadpool_limits(1):
        options = "-q -b 1 -c 3 -g 0.1" + (weights and f" -w{weights.replace('=', ' ')}")
        stock = svmutil.svm_train(y, csr_matrix(X), options)
        chances = np.array(svmutil.svm_predict([], csr_matrix(new), stock, "-q -b 1")[2])
    stock_loss = log_loss(truth, chances[:, np.argsort(stock.get_labels())])
    assert log_loss(truth, numbers(done, "probability")) < 1.1 * stock_loss


def test_logistic_regression_gives_its_own_probabilities(predicted):
    X, y, _ = rare_positives(300, seed=0)

    done = predicted(X, y, X, "--loss logistic -C 1")

    assert numbers(done, "probability") == pytest.approx(LogisticRegression().fit(X, y).predict_proba(X), abs=2e-3)


def test_with_three_classes_of_two_rows_the_label_is_the_likeliest(predicted, tmp_path):
    X, y = np.array([[0.0], [1], [5], [6], [10], [11]]), ["a", "a", "b", "b", "c", "c"]

    done = predicted(X, y, np.linspace(-5, 16, 200)[:, None], "--probabilities")

    assert done.column() == ["abc"[top] for top in numbers(done, "probability").argmax(axis=1)]
    assert done.column() == run("predict", tmp_path / "m.model", tmp_path / "new.csv").column()
    assert set(done.column()) == set("abc")


def test_noise_gets_the_classes_frequencies(predicted):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(600, 3)), random.permutation(np.repeat([0, 1, 2], [360, 180, 60]))

    chances = numbers(predicted(X, y, random.normal(size=(300, 3)), "-C 1 -g 0.1 --probabilities"), "probability")

    assert chances.mean(axis=0) == pytest.approx([0.6, 0.3, 0.1], abs=0.04)


@pytest.mark.parametrize("classes", [2, 3, 30])
def test_any_label_is_lifted_to_the_top(classes):
    random = np.random.default_rng(classes)
    scores = random.normal(size=(2000, classes)) * 10.0 ** random.integers(-6, 4, size=(2000, 1))
    labels = random.integers(classes, size=2000)

    chances = Calibration(2.0, random.normal(size=classes), follows_label=True).probabilities(scores, labels)

    assert (chances.round(6).argmax(axis=1) == labels).all()
    assert chances.sum(axis=1) == pytest.approx(1) and chances.min() >= 0


@pytest.mark.parametrize(("options", "cause"), [("", "again with --probabilities"), ("--task regress", "regress")])
def test_a_model_without_probabilities_says_why(tmp_path, options, cause):
    data, model = write_csv(tmp_path / "train.csv", *blobs(40, 2)), tmp_path / "m.model"
    run("train", data, "-C", 1, "-g", 1, "-o", model, *options.split())

    assert cause in run("predict", model, data, "--probabilities", code=1).stderr
