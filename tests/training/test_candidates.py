"""`advise` lists the models that `train` judges. The rule's comes first, and wins a tie."""

import json
import shlex

import numpy as np
import pytest
from harness import run
from helpers import blobs, write_csv, write_libsvm

from svmcli.solvers.base import Cost
from svmcli.validation.splits import Blocks, Time

KEYS = ("route", "kernel", "loss", "multiclass", "scaling")


def models(entries):
    return [tuple(entry[key] for key in KEYS) for entry in entries]


def curved(rows, columns=6):
    X = np.random.default_rng(0).normal(size=(rows, columns))
    return X, (X[:, 0] * X[:, 1] > 0).astype(int)


@pytest.mark.parametrize(
    ("write", "data", "options"),
    [
        (write_csv, curved(200), []),
        (write_csv, blobs(120, 3), []),
        (write_csv, (curved(120)[0], np.sin(curved(120)[0][:, 0])), []),
        (write_csv, curved(20, 30), []),
        (write_csv, curved(120), ["--kernel", "gaussian"]),
        (write_csv, curved(120), ["--route", "exact"]),
        (write_libsvm, curved(120), []),
    ],
    ids=["two classes", "three", "amounts", "wide", "named", "route", "libsvm"],
)
def test_train_gives_one_of_the_models_that_advise_lists(svmcli, tmp_path, write, data, options):
    write(tmp_path / "d.txt", *data)

    advice = svmcli("advise", "d.txt", "--json", *options).json
    summary = svmcli("train", "d.txt", "--json", *options).json

    [chosen] = [entry for entry in summary["candidates"] if entry["chosen"]]
    assert models(advice["candidates"]) == models(summary["candidates"])
    assert models([chosen]) == models([summary]) and chosen["cv_score"] == summary["cv_score"]
    assert (advice["route"], advice["kernel"]) == models(advice["candidates"])[0][:2]


@pytest.mark.parametrize("name", ["ex6data1", "ex6data2"])
def test_the_courses_exercises_get_the_courses_svm(svmcli, real_data, name):
    summary = svmcli("train", real_data / f"course/{name}.csv", "--json").json

    assert models([summary]) == [("exact", "gaussian", "hinge", None, "mixed")] and summary["solver"] == "libsvm"
    assert summary["training_rows_held"] == summary["support_vectors"] < summary["examples"] / 2


def test_where_learned_widths_win_one_line_gives_both_scores_and_no_sigma(svmcli, tmp_path):
    write_csv(tmp_path / "d.csv", *curved(150))

    [line] = [line for line in svmcli("train", "d.csv").stdout.splitlines() if line.startswith("Chosen")]

    summary = svmcli("inspect", "d.model", "--json").json
    rule, learned = (entry["cv_score"] for entry in summary["candidates"])
    assert learned > rule and f"{learned:.2%}" in line and f"{rule:.2%}" in line
    assert summary["sigma"] is summary["gamma"] is None


def test_a_search_that_cannot_win_is_skipped(svmcli, tmp_path):
    write_csv(tmp_path / "d.csv", *curved(1200, 12))

    summary = svmcli("train", "d.csv", "--json").json

    assert [entry["cv_score"] is None for entry in summary["candidates"]] == [True, False]
    assert {trial["scaling"] for trial in summary["trials"]} == {"learned"}


def test_the_command_of_compare_gives_the_model_that_it_scored(svmcli, tmp_path):
    write_csv(tmp_path / "d.csv", *curved(150))

    advice = svmcli("advise", "d.csv", "--compare", "--json").json
    summary = svmcli(*shlex.split(advice["command"])[1:], "--json").json

    [row] = [row for row in advice["comparison"] if row["model"] == advice["winner"]]
    assert (advice["winner"], summary["scaling"]) == ("learned kernel", "learned")
    assert row["score"] == summary["cv_plain_score"]
    assert ("takes any lead" in advice["conclusion"]) == advice["rule_stands"]


def test_diagnose_draws_the_learned_kernel_by_its_landmarks(svmcli, tmp_path):
    write_csv(tmp_path / "d.csv", *curved(300))

    advice = svmcli("advise", "d.csv", "--diagnose", "--json").json
    summary = svmcli(*shlex.split(advice["command"])[1:], "--json").json

    assert advice["setting"] == {"landmarks": 128} and len(advice["validation_curves"]["landmarks"]) > 2
    assert advice["cv_score"] == pytest.approx(summary["cv_plain_score"], abs=0.01)


def test_diagnose_follows_C_far_enough_to_see_it_help(svmcli, samples):
    advice = svmcli("advise", samples / "rings.libsvm", "-C", 0.001, "--sigma", 1, "--diagnose", "--json").json

    assert advice["diagnosis"] == "high-bias" and advice["remedies"][0].startswith("Use a larger C")
    assert {point["cv_score"] for point in advice["validation_curves"]["sigma"]} == {advice["cv_score"]}
    assert not any(remedy.startswith(("Use a smaller sigma", "Add features")) for remedy in advice["remedies"])


def test_advise_writes_its_file_whole_or_not_at_all(svmcli, samples, tmp_path):
    done = svmcli("advise", samples / "rings.libsvm", "--json", "-o", "advice")
    svmcli("advise", "absent.csv", "-o", "advice", code=1)

    assert not done.stdout and json.loads((tmp_path / "advice").read_text())["route"] == "exact"


def test_a_score_says_how_it_was_judged(svmcli, tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(10_000, 2))
    write_csv(tmp_path / "d.csv", X, 100 * X[:, 0] + 10 * random.normal(size=len(X)))

    done = svmcli("train", "d.csv", "--landmarks", 10, "--scale", "learned")

    summary = svmcli("inspect", "d.model", "--json").json
    assert "4,000 held-out rows" in done.stdout and f"off by {summary['cv_mae']:.4g} on average" in done.stdout
    assert (summary["cv_mae"], summary["cv_rmse"]) == pytest.approx((10 * np.sqrt(2 / np.pi), 10), rel=0.05)


def test_a_model_left_out_for_time_is_said_to_be_and_not_to_have_trailed(tmp_path, monkeypatch):
    write_csv(tmp_path / "d.csv", *curved(150))
    monkeypatch.setattr("svmcli.training.select.hopeless", lambda candidates: [])
    monkeypatch.setattr("svmcli.training.candidates.Learned.cost", lambda self: Cost(0, 0, 0, 0))

    done = run("train", "d.csv", "--time-limit", 1e-6, cwd=tmp_path, here=True)

    assert "was not tuned\n" in done.stdout and "--time-limit ended the search early" in done.stderr


def test_a_single_ordered_fold_is_not_spoken_of_as_several():
    assert all(splitter().method(1).startswith("one ") for splitter in (Time, Blocks))


def test_a_string_kernel_is_not_sent_to_convert_which_refuses_it_too(tmp_path):
    (tmp_path / "d.csv").write_text("s,y\nGATTACA,a\nGATTACC,a\nCCGTAGC,b\nCCGTAGG,b\n")
    run("train", "d.csv", "--kernel", "string", "-C", 1, "--degree", 2, cwd=tmp_path, here=True)

    done = run("export", "d.model", "--to", "onnx", "-o", "d.onnx", cwd=tmp_path, here=True, code=1)

    assert "sequence column" in done.stderr and "convert" not in done.stderr
