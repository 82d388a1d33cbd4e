"""How held-out predictions become a score to report and a merit to steer by."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array
from svmcli.model import metrics
from svmcli.training.cv import Outcome

# The width, as a share of the typical margin, over which a row passes from wrong to right.
SOFTNESS = 0.1


@dataclass(frozen=True)
class Verdict:
    score: float
    merit: float
    y: Array
    predicted: Array
    class_scores: Array
    converged: bool
    seconds: float  # for one split


@dataclass(frozen=True)
class Judge:
    """With `strict`, as for a list that the user gave, the metric alone decides and smoothness breaks ties."""

    metric: str
    positive: int | None
    strict: bool = False

    def weigh(self, truth: Sequence[Array], outcomes: Sequence[Outcome]) -> Verdict:
        y = np.concatenate(truth)
        predicted = np.concatenate([outcome.predicted for outcome in outcomes])
        class_scores = np.concatenate([outcome.class_scores for outcome in outcomes])
        merit = score = metrics.score(self.metric, y, predicted, class_scores, self.positive)
        if self.metric not in ("auc", "r2"):
            share = 1e-6 if self.strict else 0.05 if self.metric == "f1" else 0.5
            merit += share * (self._smooth_accuracy(y, class_scores) - score)
        converged = all(outcome.converged for outcome in outcomes)
        seconds = float(np.mean([outcome.seconds for outcome in outcomes]))
        return Verdict(score, merit, y, predicted, class_scores, converged, seconds)

    def least_gain(self, usual: float) -> float:
        return 0.0 if self.strict else usual

    def far(self, lead: float) -> float:
        """How far behind the lead a setting must be to be given up."""
        return 0.01 + 0.25 * (1 - lead)

    def _smooth_accuracy(self, y: Array, class_scores: Array) -> float:
        """A count of right answers jumps with every row near the boundary; giving those part marks steadies it."""
        margins = metrics.margins(y, class_scores)
        marks = 0.5 + 0.5 * np.tanh(margins / (SOFTNESS * float(np.median(np.abs(margins))) + 1e-30))
        weights = None if self.metric == "accuracy" else 1 / np.bincount(y)[y]
        return float(np.average(marks, weights=weights))
