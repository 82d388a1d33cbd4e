"""`--loss squared` against the linear system, written out and solved whole."""

import numpy as np
import pytest
from helpers import blobs
from scipy.spatial.distance import cdist

from svmcli import train


def solved_whole(X, Y, weights, new, C, sigma):
    ones = np.ones((len(X), 1))
    system = np.block([[np.exp(-cdist(X, X) / sigma) + np.diag(1 / (2 * C * weights)), ones], [ones.T, 0]])
    solution = np.linalg.solve(system, np.vstack([Y, np.zeros(Y.shape[1])]))
    return np.exp(-cdist(new, X) / sigma) @ solution[:-1] + solution[-1]


@pytest.mark.parametrize(("route", "rows"), [("exact", 200), ("exact", 900), ("landmarks", 300)])
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_scores_solve_the_weighted_system(route, rows, classes):
    (X, y), new = blobs(rows, classes or 3), blobs(50, classes or 3, seed=1)[0]
    weights = np.random.default_rng(0).uniform(0.5, 2, rows)
    y = y if classes else 1e6 + y + X[:, 0]
    Y = np.where(y[:, None] == (np.arange(classes) if classes > 2 else [1]), 1.0, -1.0) if classes else y[:, None]

    model = train(
        X, y, sample_weight=weights, route=route, loss="squared", kernel="laplace", C=2, sigma=3, scale="none"
    )

    scores = model.decision_function(new) if classes else model.predict(new)
    assert np.reshape(scores, (50, -1)) == pytest.approx(solved_whole(X, Y, weights, new, 2, 3), abs=0.01)
