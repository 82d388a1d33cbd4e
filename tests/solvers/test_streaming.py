"""Rows that do not fit in --memory are streamed, and the model is that of all the rows."""

import numpy as np
import pytest
from helpers import blobs
from scipy import sparse

from svmcli import train
from svmcli.solvers import streaming

ROWS = 20_000
pytestmark = pytest.mark.filterwarnings("ignore::svmcli.api.SvmcliWarning")


@pytest.mark.parametrize("whole_hessian", [True, False])
@pytest.mark.parametrize(
    ("classes", "layout", "options"),
    [
        (2, np.asarray, {"class_weight": {1: 3}}),
        (3, np.asarray, {"loss": "logistic", "multiclass": "one-vs-one"}),
        (3, sparse.csr_array, {}),
        (0, np.asarray, {}),
    ],
)
def test_a_streamed_linear_model_is_liblinears_on_all_the_rows(classes, layout, options, whole_hessian, monkeypatch):
    monkeypatch.setattr(streaming, "MOST_HESSIAN_VALUES", 1e6 * whole_hessian)
    X, y = blobs(ROWS, classes or 3, features=8, spread=2)
    X, y = layout(np.maximum(X, 0)), y if classes else 1000 + y + X[:, 0]

    held, streamed = (train(X, y, route="linear", C=1, memory=memory, **options) for memory in ("1G", "1M"))

    assert not held.summary["solved_by"] and "passes" in streamed.summary["solved_by"]
    assert streamed.summary["converged"]
    assert streamed.summary["objective"] == pytest.approx(held.summary["objective"], rel=1e-5)
    assert streamed.decision_function(X) == pytest.approx(held.decision_function(X), abs=0.02)


def test_landmarks_reach_the_same_optimum_when_no_row_is_kept_between_passes(monkeypatch):
    for module in ("training.memory", "tuning.svm"):  # so that both place the same landmarks
        monkeypatch.setattr(f"svmcli.{module}.SAMPLE_ROWS", 5000)
    X, y = blobs(ROWS, 2, features=8, spread=2)

    held, streamed = (train(X, y, landmarks=20, C=1, sigma=3, memory=memory) for memory in ("1G", "1M"))

    assert streamed.summary["objective"] == pytest.approx(held.summary["objective"], rel=1e-4)
