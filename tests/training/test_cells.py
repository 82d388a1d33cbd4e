"""Cells fit what a few landmarks miss, and are kept only where held-out rows show a gain."""

import numpy as np
import pandas as pd
import pytest
from harness import run
from helpers import numbers
from scipy.spatial.distance import cdist
from svmcli.solvers.cell_ridge import LocalWidths

from svmcli import train
from svmcli.model.file import load_model
from svmcli.solvers import cell_ridge, landmark_ridge

LANDMARKS = ["--route", "landmarks", "--scale", "learned"]


def ripples(rows, seed, pitch=45):
    """Far more bumps than there are landmarks."""
    random = np.random.default_rng(seed)
    a, b = random.random((2, rows)).round(4)
    shop = random.choice(["north", "south"], rows)
    label = np.sin(pitch * a) * np.sin(pitch * b) + (shop == "north") + 0.1 * random.normal(size=rows)
    return pd.DataFrame({"a": a, "b": b, "shop": shop, "label": label})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cells")
    ripples(6000, 0).to_csv(folder / "train.csv", index=False)
    ripples(2000, 1).to_csv(folder / "new.csv", index=False)
    run("train", "train.csv", *LANDMARKS, "-o", "m.model", "--jobs", 2, cwd=folder)
    return folder


def test_cells_gain_on_fine_detail_and_their_printed_score_comes_true(folder):
    plain = run("train", "train.csv", *LANDMARKS, "--landmarks", 500, "-o", "plain.model", "--json", cwd=folder).json
    summary = run("inspect", "m.model", "--json", cwd=folder).json

    truth, answers = ripples(2000, 1)["label"], numbers(run("predict", "m.model", "new.csv", cwd=folder), "prediction")
    fresh = 1 - np.mean((truth - answers[:, 0]) ** 2) / truth.var()
    assert (summary["cells"], plain["cells"]) == (16, None)
    assert 1 - summary["cv_score"] < 0.5 * (1 - plain["cv_score"])
    assert summary["cv_score"] == pytest.approx(fresh, abs=0.015)


def test_inspect_marks_the_trial_with_cells_as_chosen(folder):
    [chosen] = [
        line.split() for line in run("inspect", "m.model", cwd=folder).stdout.splitlines() if line.endswith("chosen")
    ]

    assert chosen[-3] == "yes" and float(chosen[-2]) > 0.9


def test_the_model_has_the_same_bytes_on_one_thread(folder):
    done = run("train", "train.csv", *LANDMARKS, "-o", "one.model", "--jobs", 1, cwd=folder)

    assert "refined in 16 cells" in " ".join(done.stdout.split())
    assert (folder / "one.model").read_bytes() == (folder / "m.model").read_bytes()


def test_the_reasons_count_what_the_cells_add(folder, monkeypatch):
    ripples(20, 1).to_csv(folder / "few.csv", index=False)

    def reasons():
        return run("predict", "m.model", "few.csv", "--explain", 1, cwd=folder, here=True)

    quick = reasons()
    monkeypatch.setattr("svmcli.model.reasons.shortcut.Shortcut.suits", lambda _: False)
    assert quick.column("reason_1") == reasons().column("reason_1")


@pytest.mark.parametrize("classes", [0, 3])
def test_onnxruntime_gives_the_same_answers(classes, tmp_path, monkeypatch):
    runtime = pytest.importorskip("onnxruntime")
    monkeypatch.setattr(landmark_ridge, "COUNT", 20)
    monkeypatch.setattr(cell_ridge, "CELL_ROWS", 200)
    old, new = ripples(1500, 0, pitch=18), ripples(50, 1)
    old = old.assign(label=pd.qcut(old["label"], classes, ["low", "mid", "high"])) if classes else old
    model = train(old, target="label", route="landmarks", scale="learned")
    model.save(tmp_path / "m.model")

    run("export", "m.model", "--to", "onnx", "-o", "m.onnx", cwd=tmp_path)

    session = runtime.InferenceSession(str(tmp_path / "m.onnx"))
    (theirs,) = session.run(["scores" if classes else "prediction"], {c: np.asarray(new[c]) for c in new.columns[:3]})
    assert model.summary["cells"] == 8
    assert theirs == pytest.approx(model.decision_function(new) if classes else model.predict(new), abs=1e-6)


def test_each_cell_solves_its_weighted_system_of_residuals(tmp_path, monkeypatch):
    table, weights = ripples(1500, 0), np.random.default_rng(2).uniform(0.5, 2, 1500)
    monkeypatch.setattr(landmark_ridge, "COUNT", 20)
    monkeypatch.setattr("svmcli.training.learned._mean_local", lambda _, widths: LocalWidths(3 + 0 * widths, 0.2))
    X, y, new = table[["a", "b"]].to_numpy(), table["label"].to_numpy(), ripples(200, 1)[["a", "b"]].to_numpy()
    y = y - (table["shop"] == "north").to_numpy()

    train(X, y, sample_weight=weights, route="landmarks", scale="learned").save(tmp_path / "m.model")

    model = load_model(tmp_path / "m.model")
    function, tree, width = model.function, model.function.cells.tree, model.function.centres.shape[1]
    old, fresh = model.scaler.apply(X), model.scaler.apply(new)

    def landmarks_alone(rows):
        sums = np.exp(-cdist(rows[:, :width], function.centres)) @ function.weights + rows @ function.trend
        return sums[:, 0] + function.bias

    expected, misses = landmarks_alone(fresh), y - landmarks_alone(old)
    for cell in range(4):
        own, asked = tree.cells_of(old) == cell, tree.cells_of(fresh) == cell
        assert 300 < own.sum() < 450
        matrix = np.exp(-3 * cdist(old[own, :width], old[own, :width])) + np.diag(0.2 * weights.mean() / weights[own])
        expected[asked] += np.exp(-3 * cdist(fresh[asked, :width], old[own, :width])) @ np.linalg.solve(
            matrix, misses[own]
        )
    assert function.scores(fresh)[:, 0] == pytest.approx(expected, abs=2e-3)


def test_a_smooth_target_under_noise_gets_no_cells():
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 3))

    model = train(X, np.sin(X[:, 0]) + random.normal(size=3000), route="landmarks", scale="learned")

    assert model.summary["cells"] is None
    assert any(trial.get("cells") for trial in model.summary["trials"])
