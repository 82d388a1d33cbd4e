"""With no option the folds fit the data, and the printed score comes true."""

import re

import numpy as np
import pandas as pd
import pytest
from harness import run
from helpers import warnings, write_csv
from row_patterns import noise, oversampled, shuffled, subjects, table, walk


@pytest.fixture
def train(tmp_path):
    def train_on(frame, *options, command="train", code=0):
        frame.to_csv(tmp_path / "train.csv", index=False)
        return run(command, "train.csv", "--target", "y", "--json", *options, cwd=tmp_path, code=code)

    return train_on


def holds_baseline(summary):
    return summary["cv_interval"][0] <= summary["baseline"] <= summary["cv_interval"][1]


def test_copies_of_noise_score_as_noise_unless_told_to_shuffle(train):
    frame = shuffled(pd.concat([noise(120, seed=3)] * 3))

    assert holds_baseline(train(frame).json)
    assert train(frame, "--shuffle").json["cv_score"] > 0.85


def test_rows_that_are_equal_by_chance_are_not_held_out_together(train):
    random = np.random.default_rng(0)
    a, b = random.integers(7, size=(2, 900))
    frame = pd.DataFrame(
        {"a": [f"a{n}" for n in a], "b": [f"b{n}" for n in b], "y": random.integers(2, size=(7, 7))[a, b]}
    )

    assert train(frame).json["cv_score"] > 0.98


@pytest.mark.parametrize(
    ("frame", "folds_by", "meaning"),
    [
        (shuffled(subjects("Patient ID")), "group", "on new patients"),
        (shuffled(subjects("device")), "group", "on new values of 'device'"),
        (subjects(), "blocks", "on new runs of rows"),
        (subjects().sort_values("y", kind="stable"), "blocks", "on new runs of rows"),
    ],
)
def test_subjects_stay_together_and_a_warning_gives_both_scores(train, frame, folds_by, meaning):
    done = train(frame)

    assert (done.json["folds_by"], done.json["cv_meaning"]) == (folds_by, meaning)
    assert done.json["cv_score"] < 0.7
    [warning] = [text for text in warnings(done) if "--group" in text]
    own, shuffled_score = map(float, re.findall(r"([\d.]+)% on", warning))
    assert own == round(100 * done.json["cv_score"], 2) and shuffled_score > 98 and "--shuffle" in warning


def test_a_named_group_is_no_feature_and_leaves_no_doubt(train):
    done = train(shuffled(subjects("who")), "--group", "who")

    assert (done.json["folds_by"], done.json["features"]) == ("group", 5)
    assert done.json["cv_score"] < 0.7 and "--shuffle" not in done.stderr


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (walk(), []),
        (walk()[::-1], []),
        (shuffled(walk()), ["--time", "day"]),
        (walk().assign(day=range(0, 600, 2)), []),
    ],
)
def test_a_random_walk_is_judged_on_later_rows(train, frame, options):
    summary = train(frame, *options).json

    assert summary["folds_by"] == "time" and summary["cv_meaning"].startswith("on later")
    assert summary["cv_score"] < 0.3


def test_a_log_in_no_order_gets_both_scores(train):
    done = train(shuffled(walk()))

    assert done.json["folds_by"] == "time" and done.json["cv_score"] < 0.3
    assert "on later days" in done.stderr and "drawn at random" in done.stderr


@pytest.mark.parametrize("by", [None, "y", "x0"])
@pytest.mark.parametrize("amounts", [False, True])
def test_independent_rows_in_any_order_are_shuffled(train, by, amounts):
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 4))
    y = (X[:, 0] + X[:, 1]).round(3)
    frame = table(
        X, y if amounts else np.digitize(y, [-1, 1]), shop=[f"shop {n}" for n in random.integers(40, size=600)]
    )

    advice = train(frame.sort_values(by) if by else frame, command="advise").json

    assert advice["folds_by"] == "shuffle"


def test_the_best_of_many_settings_on_noise_does_not_beat_the_baseline(train):
    summaries = [train(noise(100, seed=seed)).json for seed in range(8)]

    assert np.mean([summary["cv_score"] for summary in summaries]) < 0.55
    assert sum(map(holds_baseline, summaries)) >= 7


def test_a_fold_may_lack_a_class(train):
    frame = noise(200).assign(t=range(200))
    frame.loc[190:, "y"], frame.loc[:149, "y"] = "late", "a"

    summary = train(frame, "--time", "t").json

    assert summary["classes"] == ["a", "b", "late"] and summary["recall"][2] == 0


def test_a_target_far_from_zero_keeps_its_score(train):
    x = np.random.default_rng(0).uniform(0, 6, 150)

    assert train(table(x[:, None], 1e9 + np.sin(x))).json["cv_score"] > 0.98


@pytest.mark.parametrize(
    ("options", "code", "named"),
    [("--group x0 --shuffle", 2, "--shuffle"), ("--group y2", 1, "no rows"), ("--time nope", 1, "nope")],
)
def test_folds_that_cannot_be_made_are_refused(train, options, code, named):
    assert named in train(noise(50).assign(y2="one"), *options.split(), code=code).stderr


@pytest.mark.parametrize("options", [[], ["--ignore", "date"]])
def test_a_sensor_log_is_right_on_the_next_days(real_data, tmp_path, options):
    header, *lines = (real_data / "csv/occupancy_datatraining.txt").read_text().splitlines(keepends=True)
    (tmp_path / "early.txt").write_text("".join([header, *lines[:7000]]))
    (tmp_path / "late.txt").write_text("".join([header, *lines[7000:]]))

    summary = run("train", "early.txt", "--target", "Occupancy", *options, "--json", cwd=tmp_path).json

    for later in ("late.txt", real_data / "csv/occupancy_datatest.txt"):
        accuracy = run("evaluate", "early.model", later, "--json", cwd=tmp_path).json["accuracy"]
        assert accuracy >= 0.9 and summary["cv_interval"][0] < accuracy + 0.03


@pytest.mark.parametrize("label", ["of the clump", "of the place"])
def test_near_copies_with_no_name_or_order_get_both_scores_if_they_differ(svmcli, tmp_path, label):
    random = np.random.default_rng(0)
    centres, clump = random.normal(size=(60, 5)), random.permutation(240) % 60
    y = random.integers(2, size=60) if label == "of the clump" else (centres[:, 0] > 0).astype(int)
    centres[:, 0] += 2 * y * (label == "of the place")
    write_csv(tmp_path / "train.csv", centres[clump] + 0.05 * random.normal(size=(240, 5)), y[clump])

    done = svmcli("train", "train.csv", "--no-model", "--json")

    is_leaky = label == "of the clump"
    assert ("near-copies" in done.stderr, "drawn at random" in done.stderr) == (is_leaky, is_leaky)
    assert (done.json["cv_score"] < 0.7) == is_leaky


@pytest.mark.parametrize("column", ["hours", "born"])
def test_a_sorted_column_that_decides_the_label_stays_a_feature(train, tmp_path, column):
    frame, age = noise(500, features=2), np.random.default_rng(5).uniform(0, 40, 500)
    values = age.round(2) if column == "hours" else (pd.Timestamp("1950") + pd.to_timedelta(365 * age // 1, "D"))
    frame = frame.assign(**{column: values}, y=np.where(age > 27, "a", "b"))
    frame[300:].to_csv(tmp_path / "new.csv", index=False)

    summary = train(frame[:300].sort_values(column)).json

    accuracy = run("evaluate", "train.model", "new.csv", "--json", cwd=tmp_path).json["accuracy"]
    assert summary["folds_by"] == "shuffle" and min(accuracy, summary["cv_score"]) > 0.93


def test_oversampled_noise_scores_as_noise_and_is_not_split_in_silence(train, tmp_path):
    done = train(oversampled())
    parted = run("split", "train.csv", "--train", "a.csv", "--test", "b.csv", "--target", "y", cwd=tmp_path)

    assert done.json["folds_by"] == "originals" and done.json["cv_score"] < 0.65
    assert "oversampling" in done.stderr and any("oversampling" in text for text in warnings(parted))


def test_rows_that_often_repeat_get_a_score_with_and_without_repeats(train):
    done = train(shuffled(pd.concat([noise(100)] * 3)))

    assert "no copies" in done.json["cv_meaning"] and "may repeat these" in done.stderr


def test_folds_do_not_follow_a_column_that_was_generated_with_their_seed(train):
    x = np.random.default_rng(0).random(600)

    assert train(pd.DataFrame({"x": x, "y": np.sin(60 * x)})).json["cv_score"] > 0.95
