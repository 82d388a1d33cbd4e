"""Rows with one part changed, and how firmly the model then stands by an answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from svmcli.core.dataset import Array, Matrix, is_sparse, spans
from svmcli.core.threads import parallel_map
from svmcli.model.metrics import margins
from svmcli.model.model import Model
from svmcli.model.predict import answer

_VALUES_AT_ONCE = 500_000  # of features and scores, in one run of changed rows


class Columns:
    """Runs of features that change together."""

    def __init__(self, groups: Sequence[tuple[str, slice]], width: int) -> None:
        self.names = [name for name, _ in groups]
        self.starts = np.array([features.start for _, features in groups])
        self.of_feature = np.repeat(np.arange(len(groups)), np.diff(self.starts, append=width))

    def fingerprints(self, X: Matrix) -> Matrix:
        """One number for each cell: equal where its features are, and in the order of a column of amounts."""
        place = np.arange(X.shape[1]) - self.starts[self.of_feature]
        mix = 1 / (1 + np.pi * place)
        if not is_sparse(X):
            return np.add.reduceat(X * mix, self.starts, axis=1)
        from scipy import sparse

        return X @ sparse.csr_array((mix, self.of_feature, np.arange(len(mix) + 1)))

    def swapped(self, X: Matrix, donors: Matrix, columns: Array) -> Matrix:
        """Each row of X, with one column taken from the donor beside it. Both matrices are used up."""
        if not is_sparse(X):
            np.copyto(X, donors, where=self.of_feature == columns[:, None])
            return X
        X.data[self.of_feature[X.indices] == np.repeat(columns, np.diff(X.indptr))] = 0
        donors.data[self.of_feature[donors.indices] != np.repeat(columns, np.diff(donors.indptr))] = 0
        return (X + donors).sorted_indices()


def blanked(X: Matrix, features: Sequence[Array]) -> Matrix:
    """X, used up, with zeros for each row's `features`. Sparse zeros stay, to hold a character's place in a text."""
    rows, gone = np.repeat(np.arange(len(features)), list(map(len, features))), np.concatenate(features)
    if is_sparse(X):
        places = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr)) * X.shape[1] + X.indices
        X.data[np.isin(places, rows * X.shape[1] + gone, kind="sort")] = 0
    else:
        X[rows, gone] = 0
    return X


def lead(model: Model, class_scores: Array, answers: Array) -> Array:
    """How far each row's class in `answers` leads the best other, or in regression, the amount answered."""
    return 2 * margins(answers, class_scores) if model.task.has_classes else class_scores[:, 0]


def standing(model: Model, X: Matrix, changed: Callable[[slice], Matrix], answers: Array) -> Array:
    """The lead of each answer, in rows like X's that `changed` makes a run at a time."""

    def leads(run: slice) -> Array:
        class_scores = answer(model, changed(run), detailed=True).class_scores
        assert class_scores is not None
        return lead(model, class_scores, answers[run])

    size = min(_VALUES_AT_ONCE // int(_values_in_a_row(X) + len(model.function.bias)), 2048)
    return np.concatenate([np.zeros(0), *parallel_map(leads, spans(len(answers), max(size, 16)))])


def rows_within(seconds: float, model: Model, X: Matrix) -> int:
    """About how many rows like X's one core scores in that time. A clock would make results differ between runs."""
    function, values = model.function, _values_in_a_row(X)
    terms = sum(term.nanoseconds(values, is_sparse(X)) for term in function.terms)
    return int(seconds * 1e9 / (50 + 20 * values + 10 * len(function.bias) + terms))


def _values_in_a_row(X: Matrix) -> float:
    return float(X.nnz / X.shape[0] if is_sparse(X) else X.shape[1])
