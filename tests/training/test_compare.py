"""`advise --compare`: the rule put to the test."""

import shlex

import numpy as np
import pandas as pd
import pytest


def test_the_rule_stands_on_rings_and_scores_are_scikit_learns(svmcli, samples):
    from sklearn.datasets import load_svmlight_file
    from sklearn.linear_model import LogisticRegression

    files = samples / "rings.libsvm", samples / "rings_new.libsvm"
    flags = ["--validation", str(files[1]), "-C", "3", "--scale", "none"]
    advice = svmcli("advise", files[0], *flags, "--compare", "--json").json
    rows = {row["model"]: row for row in advice["comparison"]}
    training, held_out = map(load_svmlight_file, files)

    assert list(rows) == ["logistic regression", "linear SVM", "Gaussian SVM", "landmarks", "neural network"]
    assert (advice["rule_stands"], advice["winner"]) == (True, "Gaussian SVM")
    assert sorted(shlex.split(advice["command"])[3:]) == sorted(flags)
    assert rows["logistic regression"]["score"] == LogisticRegression(C=3).fit(*training).score(*held_out)
    assert rows["Gaussian SVM"]["score"] > 0.9
    for row in rows.values():
        binomial = (row["score"] * (1 - row["score"]) / len(held_out[1])) ** 0.5
        assert row["uncertainty"] == pytest.approx(binomial, rel=0.25)


def test_a_clear_winner_overturns_the_rule_and_its_command_runs(svmcli, tmp_path):
    # More features than rows, so the rule says linear; but they all repeat two, and the boundary is a circle.
    generator = np.random.default_rng(0)
    plane = generator.uniform(-1, 1, (80, 2))
    table = pd.DataFrame(plane @ generator.normal(size=(2, 80))).add_prefix("x")
    table.assign(label=np.where(np.hypot(*plane.T) < 0.8, "in", "out")).to_csv(tmp_path / "wide.csv", index=False)

    run = svmcli("advise", "wide.csv", "-C", "10", "--folds", "3", "--compare")
    trained = svmcli(*shlex.split(run.stdout.splitlines()[-1])[1:], "--json").json

    assert "The rule's choice does not stand" in run.stdout
    assert trained["route"] != "linear"
    assert trained["C"] == 10
    assert trained["cv_score"] > 0.8


def test_with_no_time_only_the_rules_choice_is_scored(svmcli, samples):
    run = svmcli("advise", samples / "rings.libsvm", "--compare", "--time-limit", "0.001", "--json")
    scored = [row["model"] for row in run.json["comparison"] if row["score"] is not None]
    assert scored == ["Gaussian SVM"]
    assert [row["skipped"] for row in run.json["comparison"] if not row["by_rule"]] == ["out of time"] * 5
    assert "untested" in run.json["conclusion"]
    assert "--time-limit" in run.stderr


@pytest.mark.slow
def test_an_exact_kernel_is_not_advised_for_many_rows(svmcli, real_data):
    advice = svmcli("advise", real_data / "csv/Skin_NonSkin.txt", "--target", "SKIN", "--compare", "--json").json
    assert advice["rows_used"] < advice["examples"]
    assert all(row["score"] > 0.9 for row in advice["comparison"])
    assert "exact" not in advice["command"]
