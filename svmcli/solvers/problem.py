"""What every solver is given beside its rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from svmcli.core.dataset import Array, Dataset
from svmcli.model.decision import DecisionFunction
from svmcli.model.kernels import Kernel
from svmcli.model.tasks import Task
from svmcli.model.terms import Term


@dataclass(frozen=True)
class Setting:
    """The values that tuning chooses."""

    kernel: Kernel
    C: float
    landmarks: int | None = None


@dataclass(frozen=True)
class Output:
    """One score of the model: `positive` against `negative`, or against all the rest. Neither: no classes."""

    positive: int | None = None
    negative: int | None = None
    weights: tuple[float, ...] = ()  # of the negative side and the positive side

    def select(self, y: Array) -> tuple[Array, Array]:
        """The rows that this output learns from, and their targets: -1 and +1, or values."""
        if self.positive is None:
            return np.arange(len(y)), y
        wanted = np.ones(len(y), bool) if self.negative is None else (y == self.negative) | (y == self.positive)
        rows = np.flatnonzero(wanted)
        return rows, np.where(y[rows] == self.positive, 1.0, -1.0)

    def row_weights(self, data: Dataset, rows: Array, targets: Array) -> Array:
        """How much each of the selected rows counts: its class's weight times its own."""
        weights = np.where(targets > 0, self.weights[1], self.weights[0]) if self.weights else np.ones(len(targets))
        return weights if data.weights is None else weights * data.weights[rows]


@dataclass(frozen=True)
class Problem:
    """What stays the same through a whole search."""

    task: Task
    loss: str  # one of `losses.LOSSES`
    penalty: str
    multiclass: str
    class_weights: tuple[float, ...]
    tie_order: tuple[int, ...]
    nu: float | None
    epsilon: float
    tolerance: float | None
    memory: int  # for one fit
    seed: int
    target_spread: float = 1.0  # the unit of a regression's errors
    tolerance_unit: float = 1.0  # of LIBSVM's tolerance in the final fit
    rough: bool = False  # a trial in a search needs fewer digits than the final fit
    sharers: int = 1  # how many such fits run at once

    @property
    def decision(self) -> str:
        if not self.task.has_classes:
            return "value"
        return "sign" if len(self.tie_order) == 2 else self.multiclass

    def among(self, classes: Array) -> Problem:
        """The same problem, for rows that hold only these classes, numbered afresh."""
        weights = tuple(self.class_weights[label] for label in classes)
        ties = np.argsort([self.tie_order.index(label) for label in classes])
        return replace(self, class_weights=weights, tie_order=tuple(ties.tolist()))

    def outputs(self) -> list[Output]:
        weights = self.class_weights
        if not self.task.learns_classes:
            return [Output()]
        if self.decision == "one-vs-all":
            # As in LIBLINEAR, a class's weight counts in its own problem alone.
            return [Output(label, None, (1.0, weight)) for label, weight in enumerate(weights)]
        return [Output(b, a, (weights[a], weights[b])) for a, b in combinations(range(len(weights)), 2)]

    def targets(self, y: Array) -> Array:
        """Where all outputs learn from every row: -1 and +1, or values, shaped (rows, outputs)."""
        if not self.task.has_classes:
            return y[:, None]
        classes = len(self.tie_order)
        return np.where(y[:, None] == (np.arange(classes) if classes > 2 else [1]), 1.0, -1.0)

    def row_weights(self, data: Dataset) -> Array:
        """Each row's own weight times its class's."""
        return data.row_weights * (np.array(self.class_weights)[data.y] if self.class_weights else 1)

    def decision_function(self, bias: Array, *terms: Term) -> DecisionFunction:
        return DecisionFunction(self.decision, terms, bias, np.array(self.tie_order, np.int64))
