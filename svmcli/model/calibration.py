"""From class scores to probabilities. For two classes this is Platt's sigmoid."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array

# A lead that survives being printed with six digits.
LEAD = 1e-4
# For scores of size 1. A slope of 0 would lose the order of the rows.
LEAST_SLOPE = 1e-3


@dataclass(frozen=True, eq=False)
class Calibration:
    """softmax(slope * class scores + offsets). With `follows_label`, the predicted class always comes top."""

    slope: float
    offsets: Array
    follows_label: bool

    def probabilities(self, class_scores: Array, predicted: Array) -> Array:
        chances = _softmax(self.slope * class_scores + self.offsets)
        if not self.follows_label:
            return chances
        rows = np.arange(len(chances))
        own = chances[rows, predicted]
        chances[rows, predicted] = 0
        # The least change that lifts the label to the top: share equally with the classes above it.
        rivals = -np.sort(-chances, axis=1)
        pooled = (own[:, None] + np.cumsum(rivals, axis=1)) / np.arange(2, chances.shape[1] + 2)
        level = np.maximum(own, pooled.max(axis=1))
        np.minimum(chances, level[:, None], out=chances)
        # The lead grows with the score, so that pooled rows keep their order.
        chances *= 1 - LEAD * (1 + own[:, None])
        chances[rows, predicted] = 1 - chances.sum(axis=1)
        return chances

    @staticmethod
    def fit(class_scores: Array, y: Array, weights: Array | None = None) -> Calibration:
        """Maximum likelihood on held-out scores, by Newton's method. The search calls this for every setting."""
        rows, classes = class_scores.shape
        unit = float(np.abs(class_scores).mean()) or 1.0
        scores = np.ascontiguousarray(class_scores.T, np.float64) / unit  # sums over classes are quicker this way round
        weights = np.ones(rows) if weights is None else weights / weights.mean()
        # Platt's softened targets keep the slope finite when the classes separate.
        doubt = 1 / (np.bincount(y, minlength=classes)[y] + 2)
        targets = np.tile(weights * doubt / (classes - 1), (classes, 1))
        targets[y, np.arange(rows)] = weights * (1 - doubt)
        observed = np.append((targets * scores).sum(), targets.sum(axis=1))
        ridge = np.diag([1e-6] + [0.05] * classes)

        def cost_and_chances(theta: Array) -> tuple[float, Array]:
            exponents = theta[0] * scores + theta[1:, None]
            top = exponents.max(axis=0)
            powers = np.exp(exponents - top)
            total = powers.sum(axis=0)
            return float(theta @ ridge @ theta / 2 + weights @ (top + np.log(total)) - observed @ theta), powers / total

        theta = np.append(1.0, np.zeros(classes))
        cost, chances = cost_and_chances(theta)
        for _ in range(50):
            weighted, centred = chances * weights, scores - (chances * scores).sum(axis=0)
            gradient = np.append((weighted * scores).sum(), weighted.sum(axis=1)) - observed + ridge @ theta
            hessian = ridge.copy()
            hessian[0, 0] += (weighted * centred**2).sum()
            hessian[0, 1:] = hessian[1:, 0] = (weighted * centred).sum(axis=1)
            hessian[1:, 1:] += np.diag(weighted.sum(axis=1)) - weighted @ chances.T
            step = np.linalg.solve(hessian, gradient)
            if gradient @ step < 1e-6:
                break
            while (trial := cost_and_chances(theta - step))[0] > cost and np.abs(step).max() > 1e-9:
                step /= 2
            theta, (cost, chances) = theta - step, trial
        if theta[0] <= LEAST_SLOPE:  # the scores tell nothing, so only the classes' frequencies are left
            return Calibration(LEAST_SLOPE / unit, np.log(observed[1:] / rows), follows_label=False)
        return Calibration(float(theta[0]) / unit, theta[1:], follows_label=False)

    def at_boundary(self, label: int) -> float:
        """Of two classes: this one's probability at a score of 0."""
        return float(self.probabilities(np.zeros((1, 2)), np.array([label]))[0, label])

    def score_at(self, probability: float) -> float:
        """Of two classes: the score at which the second has this probability."""
        return (math.log(probability / (1 - probability)) - float(self.offsets[1] - self.offsets[0])) / (2 * self.slope)


def _softmax(values: Array) -> Array:
    powers: Array = np.exp(values - values.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers
