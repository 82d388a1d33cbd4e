"""Prediction intervals for regression: normalised conformal ones, from the errors on held-out rows."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense
from svmcli.core.errors import SvmcliError


@dataclass(frozen=True, eq=False)
class Intervals:
    """A row's usual error is exp(the sum of some broken lines): one of its answer, and one of each of `features`."""

    features: Array  # of the encoded row
    knots: Array  # (1 + features, points)
    heights: Array  # likewise
    errors: Array  # held out and in order: the truth less the answer, over the row's usual error
    never_negative: bool  # as the target was in training

    def usual_error(self, X: Matrix, predicted: Array) -> Array:
        inputs = np.column_stack([predicted, dense(X[:, self.features])]).T
        return np.asarray(np.exp(sum(map(np.interp, inputs, self.knots, self.heights))))

    def bounds(self, X: Matrix, predicted: Array, level: float) -> tuple[Array, Array]:
        (below, above), size = self.reach(level), self.usual_error(X, predicted)
        lower, upper = predicted + below * size, predicted + above * size
        return np.maximum(lower, np.minimum(predicted, 0)) if self.never_negative else lower, upper

    def reach(self, level: float) -> tuple[float, float]:
        """A new error falls into each of the n + 1 gaps between n known ones equally often."""
        count = len(self.errors)
        gaps = math.ceil(level * (count + 1) - 1e-9)
        if gaps >= count:
            raise SvmcliError(
                f"An interval at {level:g} takes {math.ceil(2 / (1 - level) - 1 - 1e-9):,} held-out rows, "
                f"and this model had {count:,}.",
                hint="Ask for a lower --interval, or train on more rows, with --folds 5 to hold out all of them.",
            )
        # The two tails are equal, unless that would leave the answer itself outside.
        negatives = int(np.searchsorted(self.errors, 0))
        first = int(np.clip(np.clip((count - 1 - gaps) // 2, negatives - gaps, negatives - 1), 0, count - 1 - gaps))
        return min(float(self.errors[first]), 0), max(float(self.errors[first + gaps]), 0)
