"""The numbers behind the ROC, precision-recall and calibration curves."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array


@dataclass(frozen=True)
class Rates:
    """At each threshold, from the strictest, where no row is called positive, to the laxest."""

    false_alarms: Array
    recall: Array
    precision: Array

    @property
    def auc(self) -> float:
        return float(np.trapezoid(self.recall, self.false_alarms))

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall) @ self.precision[1:])


def rates(is_positive: Array, scores: Array) -> Rates:
    """There must be rows of both kinds. Rows with equal scores cross the threshold together."""
    order = np.argsort(-scores, kind="stable")
    called = np.append(np.flatnonzero(np.diff(scores[order])) + 1, len(scores))
    found = np.cumsum(is_positive[order])[called - 1]
    wrong = called - found
    return Rates(np.append(0, wrong / wrong[-1]), np.append(0, found / found[-1]), np.append(1, found / called))


def reliability(happened: Array, chances: Array, bins: int = 10) -> tuple[Array, Array, Array]:
    """For each band of probability that holds rows: the mean probability, the share that came true, and the rows."""
    band = np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], chances)
    rows = np.bincount(band)
    filled = rows > 0
    return (
        np.bincount(band, chances)[filled] / rows[filled],
        np.bincount(band, happened)[filled] / rows[filled],
        rows[filled],
    )


def wilson_interval(share: Array, rows: Array, z: float = 1.96) -> tuple[Array, Array]:
    """A 95% interval for a share, which stays sensible with few rows and at 0 or 1."""
    middle = share + z**2 / (2 * rows)
    reach = z * np.sqrt(share * (1 - share) / rows + (z / (2 * rows)) ** 2)
    return (middle - reach) / (1 + z**2 / rows), (middle + reach) / (1 + z**2 / rows)


def thinned(x: Array, y: Array, steps: int) -> tuple[Array, Array]:
    """At most 2 * `steps` + 2 points of a curve, spread evenly along its length, with both ends."""
    travelled = np.append(0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
    after = np.searchsorted(travelled, np.linspace(0, travelled[-1], steps))
    kept = np.unique(np.concatenate([[0, len(x) - 1], after, np.maximum(after - 1, 0)]))
    return x[kept], y[kept]
