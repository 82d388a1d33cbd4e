"""What every model promises, whatever its route, kernel and way with many classes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import run
from helpers import blobs, numbers, write_csv, write_libsvm
from scipy.sparse import csr_array

import svmcli as api
from svmcli.model.kernels import KERNELS
from svmcli.solvers import ROUTES

KERNEL_ROUTES = ("exact", "landmarks")
WAYS = ("one-vs-one", "one-vs-all")
CASES = [
    *({"route": route} for route in ROUTES if route not in KERNEL_ROUTES),
    *({"route": route, "kernel": kernel} for route in KERNEL_ROUTES for kernel in KERNELS if kernel != "linear"),
    *({"route": route, "multiclass": way} for route in ("linear", *KERNEL_ROUTES) for way in WAYS),
    *({"route": "linear", "loss": "hinge", "multiclass": way} for way in WAYS),
    *({"route": route, "task": "regress"} for route in ROUTES),
    *({"route": route, "task": "outliers"} for route in ROUTES if route != "neural"),
]
NUMERIC_CASES = [case for case in CASES if case.get("kernel") != "string"]
ROWS, NEW_ROWS = 90, 600

pytestmark = pytest.mark.filterwarnings("ignore::svmcli.api.SvmcliWarning")


def name_of(case):
    return "-".join(case.values())


def settings_for(case):
    """Nothing is left to tune, which keeps the whole set quick."""
    kernel = KERNELS[case.get("kernel", "gaussian" if case["route"] in KERNEL_ROUTES else "linear")]
    values = {"gamma": 0.02 if kernel.name == "sigmoid" else 0.2, "degree": 2, "coef0": 0.5}
    settings = case | {name: value for name, value in values.items() if name in kernel().parameters()}
    settings |= {"landmarks": 30} if case["route"] == "landmarks" else {}
    settings |= {"folds": 2} if "task" not in case else {}
    return settings | ({"nu": 0.2} if case.get("task") == "outliers" else {"C": 1})


def flags_for(case):
    return [
        word for name, value in settings_for(case).items() for word in ("-C" if name == "C" else f"--{name}", value)
    ]


def rows_for(case):
    """Three classes that a straight line can tell apart, with zeros among the values."""
    X, y = blobs(ROWS + NEW_ROWS, 3, features=8, spread=0.5)
    X = np.maximum(X, 0).round(3)
    return X, {"regress": X[:, 0] + y, "outliers": np.ones(len(y), int)}.get(case.get("task"), y)


@dataclass
class Trained:
    case: dict
    data: Path
    new: Path
    model: Path
    scores: np.ndarray
    labels: list

    def assert_same_answers(self, model, data, rows=slice(None), **options):
        done = run("predict", model, data, "--scores", **options)
        assert numbers(done, "score") == pytest.approx(self.scores[rows], abs=1e-7)
        assert self.case.get("task") == "regress" or done.column() == self.labels[rows]


@pytest.fixture(scope="module", params=CASES, ids=name_of)
def trained(request, tmp_path_factory):
    case, folder = request.param, tmp_path_factory.mktemp("contract")
    X, y = rows_for(case)
    table = pd.DataFrame(X).add_prefix("x")
    if case.get("kernel") == "string":
        table = pd.DataFrame({"text": ["".join("acgt"[min(int(value), 3)] * 2 for value in row) for row in X]})
    data, new, model = folder / "train.csv", folder / "new.csv", folder / "m.model"
    table.assign(label=y)[:ROWS].to_csv(data, index=False)
    table.assign(label=y)[ROWS:].to_csv(new, index=False)
    run("train", data, *flags_for(case), "--jobs", 2, "-o", model)
    done = run("predict", model, new, "--scores")
    return Trained(case, data, new, model, numbers(done, "score"), done.column())


def test_it_learns_and_says_what_it_is(trained):
    figures, described = (
        run("evaluate", trained.model, trained.new, "--json").json,
        run("inspect", trained.model, "--json"),
    )

    task = trained.case.get("task")
    assert figures["r2" if task == "regress" else "accuracy"] > {"regress": 0.6, "outliers": 0.5, None: 0.8}[task]
    assert trained.case.items() <= described.json.items()
    assert trained.case["route"] in run("inspect", trained.model).stdout


def test_one_job_gives_the_same_bytes_and_saving_loses_nothing(trained, tmp_path):
    in_memory = api.train(trained.data, **settings_for(trained.case), jobs=1)
    in_memory.save(tmp_path / "again.model")
    loaded = api.load(trained.model)
    loaded.save(tmp_path / "copy.model")

    assert (tmp_path / "again.model").read_bytes() == trained.model.read_bytes()
    assert (tmp_path / "copy.model").read_bytes() == trained.model.read_bytes()
    assert loaded.predict(trained.new) == pytest.approx(in_memory.predict(trained.new), abs=1e-12)


def test_a_rows_answer_does_not_depend_on_the_other_rows(trained, tmp_path):
    header, *lines = trained.new.read_text().splitlines()

    for rows in (slice(7, 8), slice(None, None, -3)):
        (tmp_path / "part.csv").write_text("\n".join([header, *lines[rows]]))
        trained.assert_same_answers(trained.model, tmp_path / "part.csv", rows)


def test_column_order_does_not_matter_and_no_trainer_is_needed(trained, tmp_path):
    pd.read_csv(trained.new, dtype=str).iloc[:, ::-1].to_csv(tmp_path / "reordered.csv", index=False)

    trained.assert_same_answers(trained.model, tmp_path / "reordered.csv", hide=["sklearn"])


def test_asking_for_more_changes_no_label(trained):
    assert run("predict", trained.model, trained.new, "--plain").stdout.splitlines() == trained.labels
    if "task" not in trained.case:
        done = run("predict", trained.model, trained.new, "--probabilities")
        chances = numbers(done, "probability")
        assert done.column() == trained.labels == [str(label) for label in chances.argmax(axis=1)]
        assert chances.sum(axis=1) == pytest.approx(1) and chances.min() >= 0


@pytest.mark.parametrize("case", NUMERIC_CASES, ids=name_of)
def test_sparse_rows_give_the_dense_model(case, tmp_path):
    X, y = rows_for(case)
    X, y = X[: 2 * ROWS], y[: 2 * ROWS]
    # A column of its own for each row makes the file sparse enough to stay so.
    X = np.hstack([X, 0.1 * np.tile(np.eye(ROWS), (2, 1))])
    flags = [*flags_for(case), "--scale", "none", *["--tolerance", 1e-7] * (case["route"] != "neural")]
    scores = []
    for writer in (write_csv, write_libsvm):
        run("train", writer(tmp_path / "train", X[:ROWS], y[:ROWS]), *flags, "-o", tmp_path / "m.model")
        done = run("predict", tmp_path / "m.model", writer(tmp_path / "new", X[ROWS:], y[ROWS:]), "--scores")
        scores.append(numbers(done, "score"))

    assert "sparse" in run("inspect", tmp_path / "m.model").stdout
    # The network's descent is not convex, so rounding sends it to a slightly different place.
    assert np.abs(scores[0] - scores[1]).mean() < (0.1 if case["route"] == "neural" else 1e-3)


@pytest.mark.parametrize("name", sorted(KERNELS.keys() - {"linear", "string"}))
def test_rows_too_sparse_for_blas_give_the_dense_model(name):
    random = np.random.default_rng(0)
    X = random.random((200, 400)) * (random.random((200, 400)) < 0.01)
    y = X[:, :200].sum(axis=1) - X[:, 200:].sum(axis=1)
    settings = settings_for({"route": "exact", "kernel": name, "task": "regress"}) | {"scale": "none"}

    dense, sparse = (api.train(rows, y, **settings, tolerance=1e-6).predict(rows) for rows in (X, csr_array(X)))

    assert sparse == pytest.approx(dense, abs=1e-4)


@pytest.mark.parametrize("route", ["linear", "exact", "landmarks"])
def test_a_search_gives_the_same_file_in_every_process_at_any_jobs(svmcli, samples, tmp_path, route):
    train = ("train", samples / "penguins.csv", "--target", "species", "--route", route, "--folds", 2)
    train += ("--landmarks", 50) * (route == "landmarks")
    for jobs in (1, 2):
        svmcli(*train, "--jobs", jobs, "-o", f"{jobs}.model", env={"PYTHONHASHSEED": str(jobs)})

    assert (tmp_path / "1.model").read_bytes() == (tmp_path / "2.model").read_bytes()
