"""From class scores to probabilities. For two classes this is Platt's sigmoid."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array

# A lead that survives being printed with six digits.
LEAD = 1e-4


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
    def fit(class_scores: Array, y: Array, follows_label: bool) -> Calibration:
        """Maximum likelihood on held-out scores, by Newton's method."""
        rows, classes = class_scores.shape
        unit = float(np.abs(class_scores).mean()) or 1.0
        scores = class_scores.astype(np.float64) / unit
        # Platt's softened targets keep the slope finite when the classes separate.
        doubt = 1 / (np.bincount(y, minlength=classes)[y] + 2)
        targets = np.repeat(doubt[:, None] / (classes - 1), classes, axis=1)
        targets[np.arange(rows), y] = 1 - doubt
        ridge = np.diag([1e-6] + [0.05] * classes)

        def cost(theta: Array) -> float:
            chances = _softmax(theta[0] * scores + theta[1:])
            return float(theta @ ridge @ theta / 2 - (targets * np.log(chances + 1e-300)).sum())

        theta = np.concatenate([[0.1], np.zeros(classes)])
        for _ in range(50):
            chances = _softmax(theta[0] * scores + theta[1:])
            centred = scores - (chances * scores).sum(axis=1, keepdims=True)
            gradient = np.append(((chances - targets) * scores).sum(), (chances - targets).sum(axis=0))
            hessian = ridge.copy()
            hessian[0, 0] += (chances * centred**2).sum()
            hessian[0, 1:] = hessian[1:, 0] = (chances * centred).sum(axis=0)
            hessian[1:, 1:] += np.diag(chances.sum(axis=0)) - chances.T @ chances
            step, before = np.linalg.solve(hessian, gradient + ridge @ theta), cost(theta)
            while cost(theta - step) > before and np.abs(step).max() > 1e-9:
                step /= 2
            theta = theta - step
            if np.abs(step).max() < 1e-4:
                break
        if theta[0] <= 1e-3:  # the scores tell nothing, so only the classes' frequencies are left
            return Calibration(1e-3 / unit, np.log(targets.mean(axis=0)), follows_label)
        return Calibration(float(theta[0]) / unit, theta[1:], follows_label)


def _softmax(values: Array) -> Array:
    powers: Array = np.exp(values - values.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers
