"""Around any estimator of amounts: the bounds that the target keeps to, and a fit to its logarithm."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from svmcli.core.dataset import Array, Dataset
from svmcli.core.examples import Examples
from svmcli.model.decision import Link
from svmcli.model.predictor import Predictor
from svmcli.validation.cross_validation import Estimator, Fold

SKEWED = 1.0
# An end is a bound if this share of the rows lie on it, and this many times as many as on a usual value.
PILE_SHARE, PILE_HEIGHT = 0.02, 2.5
ROWS_FOR_THE_MEAN = 5000


@dataclass(frozen=True)
class Linked(Estimator):
    estimator: Estimator
    link: Link
    keeps_mean: bool = True  # a fit to logarithms answers near the median, and its answers are then lifted

    def fit(self, rows: Examples, start: Sequence[Predictor] = ()) -> Predictor:
        if not self.link.logarithmic:
            return self._linked(self.estimator.fit(rows, start))
        predictor = self.estimator.fit(rows.once(Link, lambda: rows.changed(_logged)), start)
        if not self.keeps_mean:
            return self._linked(predictor)
        some = rows.sample.take(slice(None, None, len(rows.sample) // ROWS_FOR_THE_MEAN + 1))
        answers = np.exp(predictor.fit.function.rough_scores(predictor.scaler.apply(some.X))[:, 0])
        return self._linked(predictor, math.log(some.row_weights @ some.y / (some.row_weights @ answers)))

    def fit_and_score(self, fold: Fold) -> tuple[Predictor, Array]:
        if self.link.logarithmic:
            return super().fit_and_score(fold)
        predictor, scores = self.estimator.fit_and_score(fold)
        return self._linked(predictor), self.link(scores)

    def among(self, classes: Array) -> Self:
        return replace(self, estimator=self.estimator.among(classes))

    def curves(self, rows: Examples) -> dict[str, dict[float, Estimator]]:
        return {
            name: {value: replace(self, estimator=inner) for value, inner in curve.items()}
            for name, curve in self.estimator.curves(rows).items()
        }

    def __str__(self) -> str:
        return str(self.estimator)

    def _linked(self, predictor: Predictor, lift: float = 0.0) -> Predictor:
        function = replace(predictor.fit.function, link=self.link, bias=predictor.fit.function.bias + lift)
        settings = predictor.settings | ({"logarithmic": True} if self.link.logarithmic else {})
        return replace(predictor, fit=replace(predictor.fit, function=function), settings=settings)


def bounds_of(y: Array) -> Link:
    """An end at which rows pile up, or which a long tail leads away from. A straight line has neither, and goes on."""
    values, counts = np.unique(y, return_counts=True)
    is_pile = counts[[0, -1]] >= max(PILE_SHARE * len(y), PILE_HEIGHT * np.median(counts))
    return Link(
        False, float(values[0]) if is_pile[0] or is_skewed(y) else None, float(values[-1]) if is_pile[1] else None
    )


def is_skewed(y: Array) -> bool:
    return bool(y.min() >= 0 and np.mean(((y - y.mean()) / (y.std() or 1)) ** 3) > SKEWED)


def _logged(data: Dataset) -> Dataset:
    return replace(data, y=np.log(data.y))
