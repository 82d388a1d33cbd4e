"""With no option but the label, `train` picks the rule's route and is as accurate as a careful scikit-learn user."""

import random

import numpy as np
import pytest
from harness import run
from helpers import blobs, write_csv
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

# Training file, test file, options, and the reference accuracy. With no test file, every fourth row is held out.
REFERENCES = [
    ("csv/penguins.csv", None, "--target species", 0.988),
    ("csv/titanic_train.csv", None, "--target Survived", 0.824),
    ("csv/winequality-red.csv", None, "--target quality", 0.667),
    ("libsvm/pendigits", "libsvm/pendigits.t", "", 0.982),
    ("csv/covtype5000.train.csv", "csv/covtype5000.test.csv", "--target 1", 0.815),
    ("libsvm/news.tr", "libsvm/news.te", "", 0.859),
    ("course/spam.train", "course/spam.test", "", 0.993),
]


def split(source, folder, shuffle=False):
    header, *rows = source.read_text().splitlines(keepends=True)
    if shuffle:
        random.Random(0).shuffle(rows)
    for name, held_out in (("train.csv", False), ("test.csv", True)):
        (folder / name).write_text(header + "".join(r for i, r in enumerate(rows) if (i % 4 == 3) == held_out))
    return folder / "train.csv", folder / "test.csv"


def tuned(folder, train, test, *options):
    summary = run("train", train, "-o", folder / "m.model", "--json", *options).json
    return summary, run("evaluate", folder / "m.model", test, "--json").json


@pytest.mark.slow
@pytest.mark.parametrize(("train", "test", "options", "reference"), REFERENCES)
def test_accuracy_is_within_chance_of_a_careful_scikit_learn_users(
    real_data, tmp_path, train, test, options, reference
):
    files = (real_data / train, real_data / test) if test else split(real_data / train, tmp_path)

    _, scores = tuned(tmp_path, *files, *options.split())

    assert scores["accuracy"] >= reference - 2 * np.sqrt(reference * (1 - reference) / scores["rows"])


def test_svmguide1_is_tuned_as_well_as_the_guide_does(real_data, tmp_path):
    summary, scores = tuned(tmp_path, real_data / "guide/svmguide1", real_data / "guide/svmguide1.t")

    assert summary["route"] == "exact" and scores["accuracy"] >= 0.965


def test_skin_is_learnt_through_landmarks(real_data, tmp_path):
    summary, scores = tuned(tmp_path, *split(real_data / "csv/Skin_NonSkin.txt", tmp_path, shuffle=True))

    assert summary["route"] == "landmarks" and scores["accuracy"] >= 0.998


def test_the_search_follows_a_kernel_that_narrows_as_the_rows_grow(tmp_path):
    """A fine checkerboard looks like noise on the first sample, where any wide kernel does as well."""

    def board(name, rows, seed):
        X = np.random.default_rng(seed).uniform(0, 10, size=(rows, 2))
        return write_csv(tmp_path / name, X, X.astype(int).sum(axis=1) % 2)

    summary, scores = tuned(tmp_path, board("train.csv", 2500, 0), board("test.csv", 2000, 1), "--kernel", "gaussian")

    assert summary["sigma"] < 0.3 and scores["accuracy"] > 0.88


def test_the_search_is_as_good_as_a_full_grid(tmp_path):
    (X, y), (new, truth) = blobs(500, 3), blobs(5000, 3, seed=1)
    points = {"C": [0.1, 1, 10, 100], "gamma": [0.003, 0.03, 0.3, 3]}

    _, scores = tuned(tmp_path, write_csv(tmp_path / "train.csv", X, y), write_csv(tmp_path / "test.csv", new, truth))

    assert scores["accuracy"] >= GridSearchCV(SVC(), points).fit(X, y).score(new, truth) - 0.01


@pytest.mark.parametrize("unit", [1e-4, 1e5])
def test_a_list_of_C_is_judged_alike_in_any_unit_of_the_target(tmp_path, unit):
    X = np.random.default_rng(0).normal(size=(200, 2))
    data = write_csv(tmp_path / "d.csv", X, unit * np.sin(X).sum(axis=1))

    summary = run("train", data, "--task", "regress", "-C", f"{unit},{10 * unit}", "--no-model", "--json").json

    assert summary["cv_score"] > 0.97


def test_an_epsilon_that_covers_the_target_is_named(tmp_path):
    X = np.random.default_rng(0).normal(size=(50, 2))
    data = write_csv(tmp_path / "d.csv", X, X[:, 0] / 100)

    assert "Try --epsilon" in run("train", data, "--task", "regress", "-C", 1, "-g", 1, "--no-model").stderr


def test_outliers_keep_to_nu_or_say_that_they_do_not(tmp_path):
    data, model = write_csv(tmp_path / "d.csv", np.random.default_rng(0).normal(size=(1500, 3))), tmp_path / "m.model"
    train = ("train", data, "--task", "outliers", "-o", model)

    run(*train, "--landmarks", 200, "--sigma", 0.5, "--memory", "4M")
    assert run("predict", model, data).column().count("-1") == pytest.approx(0.05 * 1500, abs=2)
    assert "though nu is 0.05" in run(*train, "--sigma", 0.1).stderr


def test_held_out_rows_of_one_class_judge_nothing(tmp_path):
    X, y = blobs(90, 3)
    data = write_csv(tmp_path / "d.csv", X, y)

    def validated(rows, code):
        held = write_csv(tmp_path / "held.csv", X[rows], y[rows])
        return run("train", data, "--validation", held, "--no-model", code=code).stderr

    assert "fewer than two classes" in validated(y == 0, 1)
    assert "lacks '2'" in validated(y < 2, 0)
    lone = run("train", write_csv(tmp_path / "lone.csv", X, np.arange(90) == 0), "--no-model").stderr
    assert "Only one class has rows to hold out" in lone and "only ever says" not in lone


def test_a_search_that_is_cut_short_at_once_keeps_the_middle_of_a_list(tmp_path):
    data = write_csv(tmp_path / "d.csv", *blobs(200, 2))

    done = run("train", data, "-C", "0.0001,1,100", "-g", 1, "--time-limit", 1e-9, "--no-model", "--json")

    assert done.json["C"] == 1 and "edge" not in done.stderr
