"""The contract of tasks and metrics: each equals scikit-learn's, and serves --metric, evaluate and --require."""

import numpy as np
import pytest
from harness import run
from helpers import blobs, write_csv
from sklearn import metrics as sk

from svmcli.model.metrics import METRICS, Predictions, best_f1_threshold
from svmcli.model.tasks import TASKS

COSTS = np.array([1.0, 5.0, 0.5])


def by_class(function):
    def oracle(p, w):
        return function(p.y, p.predicted, average="binary" if p.classes == 2 else "macro", sample_weight=w)

    return oracle


def ranking(function):
    def oracle(p, w):
        labels = [1] if p.classes == 2 else range(p.classes)
        return np.mean([function(p.y == label, p.class_scores[:, label], sample_weight=w) for label in labels])

    return oracle


def total_cost(p, w):
    counts = sk.confusion_matrix(p.y, p.predicted, sample_weight=w)
    return (counts.sum(axis=1) - counts.diagonal()) @ p.costs


def of_answers(function):
    return lambda p, w: function(p.y, p.predicted, sample_weight=w)


ORACLES = {
    "accuracy": of_answers(sk.accuracy_score),
    "balanced-accuracy": of_answers(sk.balanced_accuracy_score),
    "precision": by_class(sk.precision_score),
    "recall": by_class(sk.recall_score),
    "f1": by_class(sk.f1_score),
    "auc": ranking(sk.roc_auc_score),
    "average-precision": ranking(sk.average_precision_score),
    "log-loss": lambda p, w: sk.log_loss(p.y, softmax(p.class_scores), sample_weight=w),
    "cost": total_cost,
    "mean-cost": lambda p, w: total_cost(p, w) / w.sum(),
    "rmse": of_answers(sk.root_mean_squared_error),
    "mae": of_answers(sk.mean_absolute_error),
    "r2": of_answers(sk.r2_score),
}
CASES = [(name, classes) for name, metric in METRICS.items() for classes in ((2, 3) if metric.of_classes else (0,))]


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)


def predictions(classes, weighted, rows=200):
    random = np.random.default_rng(classes)
    weights = random.uniform(0.1, 3, rows) if weighted else None
    if not classes:
        y = 1e9 + random.normal(size=rows)
        return Predictions(y, y + 0.5 * random.normal(size=rows), weights=weights)
    y = random.integers(classes, size=rows)
    scores = (np.eye(classes)[y] + random.normal(size=(rows, classes))).round(1)  # so that there are ties
    own, positive = softmax(scores)[np.arange(rows), y], 1 if classes == 2 else None
    return Predictions(y, scores.argmax(axis=1), classes, positive, scores, own, weights, COSTS[:classes])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("name", "classes"), CASES)
def test_a_metric_equals_scikit_learns_on_the_rows_and_on_resamples(name, classes, weighted):
    p = predictions(classes, weighted)
    counts = np.random.default_rng(0).poisson(1.0, (3, len(p.y))).astype(float)

    assert METRICS[name].score(p) == pytest.approx(ORACLES[name](p, p.row_weights))
    assert METRICS[name].resampled(p, counts) == pytest.approx([ORACLES[name](p, c * p.row_weights) for c in counts])


@pytest.mark.parametrize(
    ("name", "y", "baseline"),
    [
        ("accuracy", [0, 0, 0, 1], 0.75),
        ("balanced-accuracy", [0, 0, 0, 1], 0.5),
        ("f1", [0, 0, 0, 1], 0.4),
        ("auc", [0, 0, 0, 1], 0.5),
        ("average-precision", [0, 0, 0, 1], 0.25),
        ("log-loss", [0, 0, 1, 1], np.log(2)),
        ("cost", [0, 0, 0, 1], 3),
        ("mae", [0.0, 1.0, 11.0], 11 / 3),
        ("rmse", [0.0, 2.0], 1),
        ("r2", [0.0, 1.0, 11.0], 0),
    ],
)
def test_the_baseline_is_the_best_constant_answer(name, y, baseline):
    y, classes = np.array(y), 2 * METRICS[name].of_classes

    assert METRICS[name].baseline(Predictions(y, y, classes, classes // 2, costs=COSTS[:2])) == pytest.approx(baseline)


def test_a_baseline_answers_from_what_it_knew_beforehand():
    y, labels = np.array([4.0, 6.0]), np.array([1, 1, 1, 0])

    assert METRICS["mae"].baseline(Predictions(y, y, guesses=np.array([0.0, 1.0]))) == 4.5
    assert METRICS["r2"].baseline(Predictions(y, y, guesses=np.array([[0.0, 0.0], [3.0, 4.0]]))) == -1.5
    assert METRICS["accuracy"].baseline(Predictions(labels, labels, 2, 1, shares=np.array([0.6, 0.4]))) == 0.25


def test_the_threshold_of_best_f1_is_as_good_as_any():
    random = np.random.default_rng(0)
    chance = 1 / (1 + np.exp(3 - 2 * random.normal(size=20_000)))
    y = random.random(len(chance)) < chance
    precision, recall, _ = sk.precision_recall_curve(y, chance)

    threshold = best_f1_threshold(y, chance, np.ones(len(y)))

    assert (
        sk.f1_score(y, chance >= threshold) > np.nanmax(2 * precision * recall / (precision + recall + 1e-12)) - 0.005
    )


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """By whether the targets are classes."""
    folder, (X, y) = tmp_path_factory.mktemp("metrics"), blobs(150, 2, spread=1.5)
    return {True: write_csv(folder / "c.csv", X, y), False: write_csv(folder / "r.csv", X, X[:, 0] + y + X[:, 1] ** 2)}


@pytest.mark.parametrize("name", METRICS)
def test_every_metric_can_be_tuned_for_and_required(files, tmp_path, name):
    metric, model = METRICS[name], tmp_path / "m.model"
    data, cost = files[metric.of_classes], ["--cost", "1=3"] * ("cost" in name)

    summary = run("train", data, "--metric", metric.key, "-C", "1e-4,10", "-g", 0.2, *cost, "-o", model, "--json").json
    value = run("evaluate", model, data, "--json").json[metric.key]

    scores = [trial["score"] for trial in summary["trials"]]
    chosen = next(trial["score"] for trial in summary["trials"] if trial["C"] == summary["C"])
    assert summary["metric"] == (metric.per_row or name)
    assert chosen == (min if metric.is_error else max)(scores)
    assert summary["cv_interval"][0] <= summary["cv_score"] <= summary["cv_interval"][1]
    slack = 0.01 if metric.is_error else -0.01
    assert run("evaluate", model, data, "--require", f"{name}={value + slack}", "--json").json["passed"] is True
    assert (
        run("evaluate", model, data, "--require", f"{name}={value - slack}", "--json", code=1).json["passed"] is False
    )


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_a_task_is_scored_by_its_own_metric_and_refuses_others(files, tmp_path, task):
    data, other = files[task.has_classes], "mae" if task.has_classes else "f1"

    summary = run("train", data, "--task", task.name, "--folds", 3, "-o", tmp_path / "m", "--json").json

    assert (summary["task"], summary["metric"]) == (task.name, task.default_metric)
    assert summary["classes"] == task.classes(["0", "1"])
    assert run("evaluate", tmp_path / "m", data, "--json").json[task.default_metric] is not None
    assert "does not apply" in run("train", data, "--task", task.name, "--metric", other, code=2).stderr


def test_evaluate_and_the_report_compare_with_what_training_knew(svmcli, write, tmp_path):
    def baselines(old, new, *options):
        svmcli("train", write("old.csv", old), "-C", 1, "--kernel", "linear", *options, "-o", "m", here=True)
        return svmcli("evaluate", "m", write("new.csv", new), "--json", here=True).json

    assert baselines("x,y / 1,a / 2,a / 3,a / 8,b / 9,b", "x,y / 1,a / 7,b / 8,b / 9,b")["baseline_accuracy"] == 0.25
    old, new = "t,x,y / " + " / ".join(f"{t},{t % 3},{t + 0.5}" for t in range(20)), "t,x,y / 20,2,20.5 / 22,1,22.5"
    assert baselines(old, new, "--time", "t")["baseline_mae"] == 2
    figures = baselines(old, new, "--shuffle")
    assert figures["baseline_mae"] == 11.5
    assert figures["baseline_r2"] == pytest.approx(sk.r2_score([20.5, 22.5], [10, 10]))
    assert "baseline 11.5 (always training's mean, 10)" in svmcli("evaluate", "m", "new.csv", here=True).stdout
    svmcli("report", "m", "new.csv", "-o", "page.html", here=True)
    assert "mean, 10, misses by 11.5" in (tmp_path / "page.html").read_text()
