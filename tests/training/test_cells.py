"""Cells fit what a few landmarks miss, and are kept only where held-out rows show a gain."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from harness import run
from helpers import numbers
from scipy.spatial.distance import cdist

from svmcli import train
from svmcli.learned.config import Config
from svmcli.model.file import load_model


def ripples(rows, seed, pitch=18):
    """Far more bumps than there are landmarks."""
    random = np.random.default_rng(seed)
    a, b = random.random((2, rows)).round(4)
    shop = random.choice(["north", "south"], rows)
    label = np.sin(pitch * a) * np.sin(pitch * b) + (shop == "north") + 0.1 * random.normal(size=rows)
    return pd.DataFrame({"a": a, "b": b, "shop": shop, "label": label})


@pytest.fixture
def many_cells(monkeypatch):
    """As on a large table."""
    small = partial(Config, counts=(20, 60), cell_pairs=1, least_cell=400)
    monkeypatch.setattr("svmcli.training.candidates.Config", small)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cells")
    ripples(900, 0).to_csv(folder / "train.csv", index=False)
    ripples(2000, 1).to_csv(folder / "new.csv", index=False)
    run("train", "train.csv", "--scale", "learned", "-o", "m.model", "--jobs", 2, cwd=folder)
    return folder


def test_cells_gain_on_fine_detail_and_their_printed_score_comes_true(folder):
    plain = run("train", "train.csv", "--scale", "learned", "--landmarks", 128, "--no-model", "--json", cwd=folder).json
    summary = run("inspect", "m.model", "--json", cwd=folder).json

    truth, answers = (
        ripples(2000, 1)["label"],
        numbers(run("predict", "m.model", "new.csv", cwd=folder), "prediction"),
    )
    fresh = 1 - np.mean((truth - answers[:, 0]) ** 2) / truth.var()
    assert (summary["cells"], summary["training_rows_held"]) == (1, 900)
    assert (plain["cells"], plain["training_rows_held"], plain["landmarks"]) == (None, 0, 128)
    assert 1 - summary["cv_score"] < 0.5 * (1 - plain["cv_score"])
    assert summary["cv_score"] == pytest.approx(fresh, abs=0.04)


def test_inspect_marks_the_trial_with_cells_as_chosen(folder):
    lines = run("inspect", "m.model", cwd=folder).stdout.splitlines()

    [chosen] = [line.split() for line in lines if line.endswith("chosen")]
    assert chosen[-3] == "1" and float(chosen[-2]) > 0.8
    assert any("refined by 900 training rows" in line for line in lines)


def test_many_cells_have_the_same_bytes_on_one_thread(many_cells, tmp_path):
    for jobs in (1, 3):
        model = train(ripples(1500, 0), target="label", scale="learned", jobs=jobs)
        model.save(tmp_path / f"m{jobs}")

    assert model.summary["cells"] == 4
    assert (tmp_path / "m1").read_bytes() == (tmp_path / "m3").read_bytes()


@pytest.mark.parametrize("classes", [0, 3])
def test_onnxruntime_gives_the_same_answers_for_any_number_of_rows(classes, many_cells, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    old, new = ripples(1500, 0), ripples(50, 1)
    old = old.assign(label=pd.qcut(old["label"], classes, ["low", "mid", "high"])) if classes else old
    model = train(old, target="label", scale="learned")
    model.save(tmp_path / "m.model")

    run("export", "m.model", "--to", "onnx", "-o", "m.onnx", cwd=tmp_path)

    session = runtime.InferenceSession(str(tmp_path / "m.onnx"))
    ours = model.decision_function(new) if classes else model.predict(new)
    assert model.summary["cells"] == 4
    for count in (50, 1, 0):
        given = {name: np.asarray(new[name])[:count] for name in new.columns[:3]}
        (theirs,) = session.run(["scores" if classes else "prediction"], given)
        assert theirs.shape == ours[:count].shape and theirs == pytest.approx(ours[:count], abs=1e-6)


def test_each_cell_solves_its_weighted_system_of_residuals(many_cells, tmp_path):
    table, weights = ripples(1500, 0), np.random.default_rng(2).uniform(0.5, 2, 1500)
    X, y = table[["a", "b"]].to_numpy(), (table["label"] - (table["shop"] == "north")).to_numpy()

    train(X, y, sample_weight=weights, scale="learned").save(tmp_path / "m.model")

    model = load_model(tmp_path / "m.model")
    (landmarks, linear, cells), scaled = model.function.terms, model.scaler.apply(X)
    similarities = np.exp(-cdist(scaled[:, landmarks.features] * landmarks.factors, landmarks.points))
    misses = y - (similarities @ landmarks.weights + scaled @ linear.weights + model.function.bias)[:, 0]
    seen, ridges = scaled[:, cells.features], []
    for cell in range(4):
        own = cells.tree.cells_of(seen) == cell
        alpha = cells.weights[cells.starts[cell] : cells.starts[cell + 1], 0]
        left = misses[own] - np.exp(-cdist(seen[own] * cells.factors, seen[own] * cells.factors)) @ alpha
        # What is left of each residual is its alpha times one ridge, over the row's weight.
        ridges.append(left @ (alpha / weights[own]) / np.square(alpha / weights[own]).sum())
        assert 250 < own.sum() < 500  # the cuts are medians of a sample
        assert left == pytest.approx(ridges[-1] * alpha / weights[own], abs=5e-3)
    assert ridges == pytest.approx([ridges[0]] * 4, rel=0.05) and ridges[0] > 0


def test_a_smooth_target_under_noise_gets_no_cells():
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 3))

    model = train(X, np.sin(X[:, 0]) + random.normal(size=900), scale="learned")

    assert (model.summary["cells"], model.summary["training_rows_held"]) == (None, 0)
