"""The contract of a solver, for every member of the table. tests/test_contract.py has what its models promise."""

from dataclasses import replace

import numpy as np
import pytest
from harness import run
from helpers import blobs, numbers, write_csv
from scipy.optimize import minimize
from sklearn.metrics.pairwise import rbf_kernel

from svmcli.core.dataset import Dataset
from svmcli.core.examples import Examples
from svmcli.core.threads import with_jobs
from svmcli.model.kernels import Linear
from svmcli.model.tasks import CLASSIFY
from svmcli.solvers import ROUTES
from svmcli.solvers.problem import Problem, Setting

CASES = [(route, loss) for route, solver in ROUTES.items() for loss in solver.losses]


@pytest.mark.parametrize(("route", "loss"), CASES)
def test_shared_work_and_threads_change_no_fit(route, loss):
    solver, data = ROUTES[route], Dataset(*blobs(240, 3))
    multiclass = "one-vs-one" if solver.library(CLASSIFY, loss) == "libsvm" else "one-vs-all"
    problem = Problem(CLASSIFY, loss, "l2", multiclass, (1.0, 2.0, 1.0), (0, 1, 2), None, 0.0, 1e-6, 2**28, 0)
    setting = Setting((solver.default_kernel or Linear)(), 1.0, 30 if solver.landmark_counts else None)
    rows, held = np.arange(0, 200, 2), np.arange(200, 240)
    problem = replace(problem, tolerance=None) if not solver.default_kernel else problem

    _, shared = solver.prepare(Examples.of(data), problem, 200).fit_and_score(setting, rows, held)
    alone, threaded = (
        with_jobs(jobs, lambda: solver.prepare(Examples.of(data.take(rows)), problem).fit(setting)) for jobs in (1, 3)
    )

    assert alone.converged
    assert np.array_equal(alone.function.terms[0].weights, threaded.function.terms[0].weights)
    assert shared == pytest.approx(alone.function.scores(data.X[held]), abs=2e-3)


@pytest.mark.parametrize("route", ROUTES)
def test_a_model_says_who_solved_it(route, tmp_path):
    data = write_csv(tmp_path / "d.csv", *blobs(80, 2))

    done = run("train", data, "--route", route, "--folds", 2, "-C", 1, "-o", tmp_path / "m")

    named = {"linear": "LIBLINEAR", "exact": "LIBSVM", "landmarks": "Newton steps", "neural": "scikit-learn"}[route]
    assert named in next(line for line in done.stdout.splitlines() if "solved by" in line)


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_the_exact_squared_hinge_reaches_the_primals_optimum(tmp_path, task):
    X, y = blobs(60, 2, spread=1.5)
    K, C, weights = rbf_kernel(X, gamma=0.3), 2.0, np.random.default_rng(0).uniform(0.5, 3, len(y))
    targets = 2.0 * y - 1 if task == "classify" else X[:, 0] + y
    data = write_csv(tmp_path / "d.csv", np.column_stack([X, weights]), y if task == "classify" else targets)
    values, vectors = np.linalg.eigh(K)
    features = np.column_stack([vectors * np.sqrt(np.maximum(values, 0)), np.ones(len(y))])

    def objective(theta):
        scores = features @ theta
        shortfall = np.maximum(1 - targets * scores if task == "classify" else abs(scores - targets) - 0.1, 0)
        return C * weights @ shortfall**2 + theta[:-1] @ theta[:-1] / 2

    options = f"--task {task} --weight x4 --scale none -C {C} -g 0.3 --tolerance 1e-6 --json"
    summary = run("train", data, *options.split(), "-o", tmp_path / "m").json

    optimum = minimize(objective, np.zeros(len(y) + 1))
    assert (summary["route"], summary["solver"]) == ("exact", "libsvm")
    assert summary["objective"] == pytest.approx(optimum.fun, rel=1e-4)
    scores = numbers(run("predict", tmp_path / "m", data, "--scores"), "score")[:, 0]
    assert scores == pytest.approx(features @ optimum.x, abs=2e-3)


@pytest.mark.parametrize(
    "options",
    ["--route linear", "--route linear --loss logistic", "--loss squared-hinge -g 0.2", "--landmarks 200 -g 0.2"],
)
def test_a_weight_of_two_is_a_row_given_twice(tmp_path, options):
    X, y = blobs(90, 3, spread=2)
    counts = np.random.default_rng(0).integers(1, 4, len(y))
    weighted = write_csv(tmp_path / "weighted.csv", np.column_stack([X, counts]), y)
    repeated = write_csv(tmp_path / "repeated.csv", np.repeat(X, counts, axis=0), np.repeat(y, counts))
    fixed = [*options.split(), "-C", 1, "--scale", "none", "--tolerance", 1e-7]

    run("train", weighted, *fixed, "--weight", "x4", cwd=tmp_path)
    run("train", repeated, *fixed, cwd=tmp_path)

    ours, expected = (
        run("predict", f"{name}.model", weighted, "--scores", cwd=tmp_path) for name in ("weighted", "repeated")
    )
    assert numbers(ours, "score") == pytest.approx(numbers(expected, "score"), abs=2e-3)
    by_weight = run("evaluate", "weighted.model", weighted, "--weight", "x4", "--json", cwd=tmp_path).json
    assert (
        by_weight["confusion"] == run("evaluate", "weighted.model", repeated, "--json", cwd=tmp_path).json["confusion"]
    )
