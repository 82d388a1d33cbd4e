"""Costs and thresholds: stored by `train` or given later, and the cut for a rare class."""

import numpy as np
import pytest
from harness import run
from helpers import blobs, numbers, write_csv
from sklearn.metrics import f1_score

FIXED = ("-C", 1, "-g", 0.1, "--probabilities")


def rare(rows, seed, names=("no", "yes")):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3))
    chance = 1 / (1 + np.exp(3.5 - 1.5 * X[:, 0]))
    return X, np.array(names)[1 * (random.random(rows) < chance)], chance


@pytest.fixture(scope="module", params=[2, 3])
def fitted(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("costs")
    data, new = (write_csv(folder / f"{seed}.csv", *blobs(300, request.param, seed=seed, spread=2)) for seed in (0, 1))
    run("train", data, *FIXED, "-o", folder / "m.model")
    return folder / "m.model", data, new, request.param


def test_the_answer_is_the_class_of_least_expected_cost_whenever_the_cost_is_given(fitted, tmp_path):
    model, data, new, classes = fitted
    costs = np.array([1, 6, 1])[:classes]
    run("train", data, *FIXED, "--cost", "1=6", "-o", tmp_path / "stored")

    later = run("predict", model, new, "--cost", "1=6", "--probabilities")

    labels, chances = np.array(later.column(), int), numbers(later, "probability")
    assert (labels == (chances * costs).argmax(axis=1)).all() and (labels != chances.argmax(axis=1)).any()
    assert run("predict", tmp_path / "stored", new).column() == later.column()
    figures = run("evaluate", tmp_path / "stored", new, "--json").json
    truth = np.loadtxt(new, delimiter=",", skiprows=1)[:, -1].astype(int)
    assert figures["cost"] == costs[truth[truth != labels]].sum()
    assert figures["cost"] < run("evaluate", model, new, "--json").json["confusion"] @ np.ones(classes) @ costs


@pytest.mark.parametrize("positive", ["0", "1"])
def test_a_threshold_moves_labels_and_scores_but_not_probabilities(tmp_path, positive):
    data, model = write_csv(tmp_path / "d.csv", *blobs(300, 2, spread=2)), tmp_path / "m"
    summary = run("train", data, *FIXED, "--positive", positive, "--threshold", 0.8, "-o", model, "--json").json

    stored, later = (
        run("predict", model, data, "--probabilities", "--scores", *more) for more in ([], ["--threshold", 0.3])
    )

    chances = numbers(stored, f"probability_{positive}")[:, 0]
    assert summary["threshold"] == 0.8
    assert numbers(later, "probability") == pytest.approx(numbers(stored, "probability"), abs=1e-8)
    for done, threshold in ((stored, 0.8), (later, 0.3)):
        said = np.array(done.column()) == positive
        assert (said == (chances >= threshold)).all() and (said == (numbers(done, "score")[:, 0] >= 0)).all()


@pytest.mark.parametrize("names", [("no", "yes"), ("ok", "fraud")])
def test_a_rare_class_is_cut_for_its_f1_unless_a_metric_is_named(tmp_path, names):
    data, (X, y, chance) = write_csv(tmp_path / "d.csv", *rare(1200, 0, names)[:2]), rare(4000, 1, names)
    new, is_rare = write_csv(tmp_path / "new.csv", X), y == names[1]

    done = run("train", data, "-o", tmp_path / "default")
    run("train", data, "--metric", "accuracy", "-o", tmp_path / "accurate")

    default, accurate = (np.array(run("predict", tmp_path / name, new).column()) for name in ("default", "accurate"))
    best = max(f1_score(is_rare, chance > cut) for cut in np.linspace(0.05, 0.5, 20))
    assert "best F1" in done.stdout and "warning" not in done.stderr
    assert f1_score(is_rare, default == names[1]) > best - 0.05
    assert np.mean(accurate == y) > max(np.mean(default == y), np.mean(~is_rare) - 0.005)


def test_what_cannot_be_decided_so_is_refused(fitted, tmp_path):
    model, data, new, classes = fitted
    run("train", data, "-C", 1, "-g", 0.1, "-o", tmp_path / "bare")

    assert "--probabilities" in run("predict", tmp_path / "bare", new, "--cost", "1=2", code=1).stderr
    assert "The classes are" in run("predict", model, new, "--cost", "nope=2", code=1).stderr
    assert "positive number" in run("predict", model, new, "--cost", "1=-2", code=2).stderr
    assert run("predict", model, new, "--threshold", 0.3, code=None).code == (classes > 2)


def test_evaluate_prints_its_figures_and_writes_no_file_when_the_gate_stays_shut(fitted, tmp_path):
    model, _, new, _ = fitted

    done = run("evaluate", model, new, "--require", "accuracy=1", "--json", "-o", tmp_path / "figures", code=1)

    assert done.json["passed"] is False and not (tmp_path / "figures").exists()
