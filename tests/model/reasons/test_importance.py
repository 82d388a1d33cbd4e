"""`inspect` ranks the user's columns: on data whose drivers are known, and for every kind of model."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from harness import ROOT, run
from helpers import warnings, write_csv, write_libsvm

from svmcli.model.file import load_model

FROZEN = ROOT / "tests/frozen"


def shares(svmcli, model, *flags):
    ranked = svmcli("inspect", model, "--json", *flags).json["importance"]
    found = [entry["importance"] for entry in ranked]
    assert found == sorted(found, reverse=True) and sum(found) == pytest.approx(1) and min(found) >= 0
    return {entry["column"]: entry["importance"] for entry in ranked}


@pytest.mark.parametrize(
    "flags",
    ["", "-C 10 --sigma 2", "--landmarks 100 -C 10 --sigma 2", "--route neural -C 10", "--kernel polynomial -C 1"],
)
def test_an_interaction_of_a_number_and_a_category_is_found(svmcli, tmp_path, flags):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(600, 3)), columns=["idle", "size", "spare"])
    table["town"], table["plan"] = random.choice(list("abcdef"), 600), random.choice(["x", "y", "z", "w"], 600)
    table["label"] = np.where((table["size"] > 0) ^ table.plan.isin(["x", "y"]), "yes", "no")
    table.to_csv(tmp_path / "xor.csv", index=False)
    svmcli("train", "xor.csv", *flags.split())

    found = shares(svmcli, "xor.model")

    assert set(found) == {"idle", "size", "spare", "town", "plan"}
    assert min(found["size"], found["plan"]) > 3 * max(found["idle"], found["spare"], found["town"])


@pytest.mark.parametrize("width", [4, 300])
def test_a_straight_line_gives_each_column_its_share_of_the_variance(svmcli, tmp_path, width):
    X, weights = np.random.default_rng(0).normal(size=(1500, width)), np.array([3.0, -2.0, 1.0])
    y, X[:, 0] = X[:, :3] @ weights, 1000 * X[:, 0]  # a column's unit must not matter
    svmcli("train", write_csv(tmp_path / "line.csv", X, y), "--task", "regress", "--route", "linear", "-C", 1)

    found = shares(svmcli, "line.model")

    assert len(found) == width
    assert [found[f"x{i}"] for i in range(3)] == pytest.approx(weights**2 / 14, rel=0.25)


def test_a_kernel_on_thousands_of_sparse_indices_names_its_drivers(svmcli, tmp_path, write):
    random = np.random.default_rng(0)
    X = 1.0 * (random.random((500, 3000)) < 0.005)
    X[:, [6, 41]] = random.random((500, 2)) < 0.3
    data = write_libsvm(tmp_path / "wide", X, 1 * X[:, [6, 41]].any(axis=1))
    svmcli("train", data, "--route", "exact", "-C", 10, "--sigma", 5)
    assert set(list(shares(svmcli, "wide.model"))[:2]) == {"7", "42"}

    numbered = write("numbered.txt", " / ".join(f"{i}\tword{i}" for i in range(3000, 0, -1)))
    bare = write("bare.txt", "\r\n".join(f"word{i}" for i in range(1, 3001)).encode("utf-8-sig"))
    for names in (numbered, bare):
        assert set(list(shares(svmcli, "wide.model", "--names", names))[:2]) == {"word7", "word42"}
    done = svmcli("inspect", "wide.model", "--names", write("few.txt", "7 free\x1b[2J / 8 x"))
    assert "free\\x1b[2J" in done.stdout and "has no name for" in warnings(done)[0]
    assert "line 3" in svmcli("inspect", "wide.model", "--names", write("bad.txt", "1 a / 2 b / c"), code=1).stderr


@pytest.mark.parametrize("trainer", ["svm-train", "liblinear-train"])
def test_a_stock_model_is_ranked_from_what_it_holds(svmcli, tmp_path, program, trainer):
    X = np.random.default_rng(0).uniform(-1, 1, size=(300, 5))
    write_libsvm(tmp_path / "data", X, 1 * (2 * X[:, 3] - X[:, 1] > 0))
    subprocess.run([program(trainer), "-q", "data", "stock"], cwd=tmp_path, check=True)

    assert list(shares(svmcli, "stock"))[:2] == ["4", "2"]
    firsts = [reason.split()[0] for reason in svmcli("predict", "stock", "data", "--explain", 1).column("reason_1")]
    assert firsts.count("4") > firsts.count("2") > 300 - firsts.count("4") - firsts.count("2")


def test_every_released_model_is_ranked_and_explained():
    for kind, released in json.loads((FROZEN / "model-1-expected.json").read_text()).items():
        path = FROZEN / f"model-1-{kind}.model"
        described = run("inspect", path, "--json", here=True).json
        ranked = {entry["column"]: entry["importance"] for entry in described["importance"]}
        assert set(ranked) == {name for name, _ in load_model(path).encoder.groups()}, path.name
        assert sum(ranked.values()) == pytest.approx(1), path.name
        firsts = run("predict", path, FROZEN / released["data"], "--explain", 1, here=True).column("reason_1")
        given = [reason for reason in firsts if reason]  # a text with no known word has none
        assert len(given) > len(firsts) / 2 and all(reason.startswith(tuple(ranked)) for reason in given), path.name
