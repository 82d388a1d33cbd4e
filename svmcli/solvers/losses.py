"""The losses, as functions of a row's score and its target. A new one is a `Loss` and its entry in `LOSSES`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from svmcli.core.dataset import Array, Dataset
from svmcli.solvers.problem import Problem


class Loss(ABC):
    """A class's target is -1 or 1. In regression, the hinges are their epsilon-insensitive twins."""

    name: ClassVar[str]
    rounding: ClassVar[float] = 0.0  # the epsilon that it needs, against the errors' standard deviation

    @abstractmethod
    def values(self, problem: Problem, scores: Array, targets: Array) -> Array: ...

    @abstractmethod
    def derivatives(self, problem: Problem, scores: Array, targets: Array) -> tuple[Array, Array]:
        """The slope and the curvature, by the score. A larger curvature than the true one only shortens a step."""

    def C(self, ridge: float, variance: float) -> float:
        """The C that asks for as smooth a fit as least squares with this ridge, whose errors have this variance."""
        return 1 / (2 * ridge)


class Squared(Loss):
    """The least-squares SVM: the squared hinge, with the rows beyond the margin counted too."""

    name = "squared"

    def values(self, problem: Problem, scores: Array, targets: Array) -> Array:
        return np.asarray((scores - targets) ** 2)

    def derivatives(self, problem: Problem, scores: Array, targets: Array) -> tuple[Array, Array]:
        return 2 * (scores - targets), np.full_like(scores, 2)


class Hinge(Loss):
    name = "hinge"

    def values(self, problem: Problem, scores: Array, targets: Array) -> Array:
        gap = 1 - targets * scores if problem.task.has_classes else np.abs(scores - targets) - problem.epsilon
        return np.asarray(np.maximum(gap, 0))

    def derivatives(self, problem: Problem, scores: Array, targets: Array) -> tuple[Array, Array]:
        raise NotImplementedError("it has a kink, so only LIBSVM solves it")


class SquaredHinge(Hinge):
    name = "squared-hinge"

    def values(self, problem: Problem, scores: Array, targets: Array) -> Array:
        return super().values(problem, scores, targets) ** 2

    def derivatives(self, problem: Problem, scores: Array, targets: Array) -> tuple[Array, Array]:
        shortfall = super().values(problem, scores, targets)
        direction = -targets if problem.task.has_classes else np.sign(scores - targets)
        return 2 * direction * shortfall, 2 * np.sign(shortfall)


class Logistic(Loss):
    name = "logistic"

    def values(self, problem: Problem, scores: Array, targets: Array) -> Array:
        return np.asarray(np.logaddexp(0, -targets * scores))

    def derivatives(self, problem: Problem, scores: Array, targets: Array) -> tuple[Array, Array]:
        wrong = 0.5 - 0.5 * np.tanh(targets * scores / 2)
        return -targets * wrong, wrong * (1 - wrong)

    def C(self, ridge: float, variance: float) -> float:
        """Log odds are the least-squares scores over about half their variance, as in discriminant analysis."""
        return 2 / (ridge * max(variance, 0.05))


class Absolute(Loss):
    """Its least is at the median. The kink is rounded off within epsilon."""

    name, rounding = "absolute", 0.15

    def values(self, problem: Problem, scores: Array, targets: Array) -> Array:
        return np.asarray(np.hypot(scores - targets, problem.epsilon))

    def derivatives(self, problem: Problem, scores: Array, targets: Array) -> tuple[Array, Array]:
        sizes = self.values(problem, scores, targets)
        return (scores - targets) / sizes, 1 / sizes

    def C(self, ridge: float, variance: float) -> float:
        return float(np.sqrt(variance)) / ridge


LOSSES = {loss.name: loss for loss in (Hinge(), SquaredHinge(), Logistic(), Squared(), Absolute())}


def loss(problem: Problem, scores: Array, targets: Array) -> Array:
    return LOSSES[problem.loss].values(problem, scores, targets)


def slope_and_curvature(problem: Problem, scores: Array, targets: Array) -> tuple[Array, Array]:
    return LOSSES[problem.loss].derivatives(problem, scores, targets)


def total_loss(problem: Problem, data: Dataset, scores_of: Callable[[int], Array]) -> float:
    """Over the rows and outputs. `scores_of` gives one output's at a time, as one-vs-one may have thousands."""
    total = 0.0
    for column, output in enumerate(problem.outputs()):
        rows, targets = output.select(data.y)
        total += float(output.row_weights(data, rows, targets) @ loss(problem, scores_of(column)[rows], targets))
    return total
