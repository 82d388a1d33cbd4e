"""No label is changed, and --task auto tells amounts from classes."""

import numpy as np
import pytest
from helpers import numbers, write_csv, write_libsvm

from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.features.labels import Targets
from svmcli.features.new_data import read_new
from svmcli.features.training_data import read_training

RANDOM = np.random.default_rng(0)


def table(labels, name="label"):
    return " / ".join([f"x,{name}", *(f"{i % 7},{label}" for i, label in enumerate(labels))])


@pytest.mark.parametrize(
    ("labels", "options", "names"),
    [
        (["017", "0017", "K9", "2E1", "20"], {}, ["0017", "017", "20", "2E1", "K9"]),
        (["017", "0017", "17"], {}, ["0017", "017", "17"]),
        (["01", "1", "2"], {"categorical": ("label",)}, ["01", "1", "2"]),
        (["1", "1", "+1", "1.0", "2"], {}, ["1", "2"]),
        (["0", "1", "NA", "?"], {}, ["0", "1"]),
        (["'-1'", "'1'"], {}, ["-1", "1"]),
    ],
)
def test_classes_are_the_same_in_training_and_in_scoring(write, labels, options, names):
    path = write("d.csv", table(labels * 3))

    data = read_training(path, ReadOptions(**options), Listener())

    assert list(data.labels.names) == names
    [block] = read_new(path, data.encoder, data.labels, ReadOptions(), Listener(), labelled=True)
    assert block.y.tolist() == data.y.tolist()


@pytest.mark.parametrize(("name", "labels", "warns"), [("y", "01", False), ("kind", "ab", False), ("z", "01", True)])
def test_only_a_last_column_that_is_not_plainly_the_label_draws_a_warning(svmcli, write, name, labels, warns):
    assert ("warning: The last" in svmcli("advise", write("d.csv", table(labels * 9, name))).stderr) == warns


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([0.2, 0.7, 1.5, 1.9], "amounts"),
        (RANDOM.exponential(250, 2000).astype(int), "amounts"),
        (RANDOM.integers(18, 80, 2000), "amounts"),
        ([f"${price}" for price in range(1000, 9000, 100)], "amounts"),
        (RANDOM.binomial(5, 0.5, 1500) + 3, "classes"),
        (RANDOM.integers(1, 27, 2000), "classes"),
        (np.arange(1000) % 200, "classes"),
        (["a", "b", "c"] * 9, "classes"),
        (RANDOM.integers(0, 101, 3000), "unclear"),
        (RANDOM.poisson(10, 4000), "amounts"),
        (np.repeat(np.arange(20), 400 // np.arange(1, 21)), "unclear"),
    ],
)
def test_auto_tells_amounts_from_classes_or_stops(write, labels, expected):
    path = write("d.csv", table(labels))
    if expected == "unclear":
        with pytest.raises(SvmcliError, match="--task"):
            read_training(path, ReadOptions(), Listener(), targets=Targets.AUTO)
        return
    data = read_training(path, ReadOptions(), Listener(), targets=Targets.AUTO)

    assert len(data.labels.names) == (len(set(labels)) if expected == "classes" else 0)
    assert any("--task" in finding for finding in data.findings) == (expected == "amounts")


@pytest.mark.parametrize(
    ("common", "rare", "positive"),
    [
        ("sound", "broken", "broken"),
        ("sound", "worn", "worn"),
        ("2", "1", "1"),
        ("1", "2", "2"),
        ("1.0", "0.0", "1.0"),
        ("+1", "-1", "+1"),
        ("Y", "N", "Y"),
        ("TRUE", "unproven", "TRUE"),
    ],
)
def test_the_positive_class_is_the_one_that_means_yes_or_else_the_rarer(svmcli, write, common, rare, positive):
    path = write("d.csv", table([common, rare, common] * 6))

    assert svmcli("train", path, "-C", 1, "--kernel", "linear", "--json", here=True).json["positive"] == positive


@pytest.mark.parametrize(("options", "positive"), [((), "broken"), (("--positive", "sound"), "sound")])
def test_one_class_serves_for_the_threshold_the_scores_and_the_figures(svmcli, tmp_path, options, positive):
    X = np.random.default_rng(1).normal(size=(300, 2))
    y = np.where(X.sum(axis=1) > 1.8, "broken", "sound")
    data = write_csv(tmp_path / "d.csv", X[:, :1], y)

    summary = svmcli("train", data, "--kernel", "linear", *options, "-o", "m", "--json", here=True).json
    answers = svmcli("predict", "m", data, "--scores", here=True)

    said = np.array(answers.column()) == positive
    assert ("broken" in (summary["threshold_reason"] or "")) == (positive == "broken")
    assert (numbers(answers, "score")[:, 0] > 0).tolist() == said.tolist()
    assert svmcli("evaluate", "m", data, "--json", here=True).json["recall"] == said[y == positive].mean()


def counts_of_events(random, X):
    return random.poisson(np.exp(0.5 + 0.4 * X[:, 0]).clip(max=4))


def nearest_of(codes):
    """Each code has a clump, and the clumps are of very different sizes."""

    def labels(random, X):
        y = np.append(np.arange(len(codes)), random.zipf(1.5, len(X)) % len(codes))[: len(X)]
        X += 3 * random.normal(size=(len(codes), X.shape[1]))[y]
        return np.array(codes)[y]

    return labels


@pytest.mark.parametrize("save", [write_csv, write_libsvm])
@pytest.mark.parametrize(
    ("labels", "are_amounts"),
    [
        (counts_of_events, True),
        (lambda _, X: np.argsort(np.argsort(X[:, 0] + X[:, 1])) ** 2 // 30_000, True),
        (lambda _, X: 500 + 37 * np.round(9 * X[:, 0]), True),
        (lambda _, X: np.round(5.6 + X[:, 0]).clip(3, 8), False),
        (nearest_of(range(9)), False),
        (nearest_of(np.random.default_rng(1).choice(range(10_000, 99_999), 45, replace=False)), False),
    ],
)
def test_the_features_show_whether_the_labels_order_means_anything(tmp_path, save, labels, are_amounts):
    random = np.random.default_rng(2)
    X = random.normal(size=(800, 3))
    path = save(tmp_path / "data", X, labels(random, X).astype(int))

    assert (not read_training(path, ReadOptions(), Listener(), targets=Targets.AUTO).labels.names) == are_amounts


@pytest.mark.parametrize("sentinel", [-999, 9999])
def test_a_label_that_stands_for_none_is_left_out_and_counted(svmcli, tmp_path, sentinel):
    X = np.random.default_rng(3).normal(size=(120, 2))
    y = np.where(np.arange(120) % 30 == 7, sentinel, 50 + 4 * X[:, 0])
    data, options = write_csv(tmp_path / "d.csv", X, y), ("--kernel", "linear", "-C", 10, "-o", "m", "--json")

    trained = svmcli("train", data, *options, here=True)
    scored = svmcli("evaluate", "m", data, "--json", here=True)

    assert trained.json["examples"] == scored.json["rows"] == 116 and scored.json["r2"] > 0.99
    assert all("line 9" in run.stderr and "4 such rows" in run.stderr for run in (trained, scored))
    assert svmcli("train", data, *options, "--numeric", "label", here=True).json["examples"] == 120


def test_a_far_label_that_the_features_foretell_is_a_true_amount(svmcli, tmp_path):
    X = np.random.default_rng(3).normal(size=(300, 2))
    data = write_csv(tmp_path / "d.csv", X, np.where(X[:, 1] > 1.2, 999, 50 + 4 * X[:, 0]))

    assert svmcli("train", data, "--kernel", "linear", "-C", 1, "--json", here=True).json["examples"] == 300
