"""The course's model: scale the features, then hand them to a route's solver."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, fingerprints
from svmcli.core.examples import Examples
from svmcli.features.scaler import Scaler
from svmcli.model.predictor import Fit, Predictor
from svmcli.model.terms import KernelTerm
from svmcli.solvers.base import Solver
from svmcli.solvers.problem import Problem, Setting
from svmcli.validation.cross_validation import Estimator, Fold

SAMPLE_ROWS = 60_000  # held by a solver that streams
ROWS_FOR_UNITS = 400  # enough for the median distance between rows
MOST_POINTS_ON_A_CURVE = 10


class LearnedScaling(Protocol):
    """Each fold learns its own, so that no held-out label shapes it."""

    def __call__(self, rows: Examples) -> Scaler: ...
    def among(self, classes: Array) -> LearnedScaling: ...


@dataclass(frozen=True, eq=False)
class Family:
    """What the trials of one search share."""

    route: type[Solver]
    problem: Problem
    scaling: Scaler | LearnedScaling

    def scaler(self, rows: Examples) -> Scaler:
        return self.scaling if isinstance(self.scaling, Scaler) else self.scaling(rows)

    def some_rows(self, rows: Examples) -> Dataset:
        """Scaled, to show what C and sigma are natural."""
        return rows.holding(ROWS_FOR_UNITS, self.problem.seed).scaled(self.scaler(rows).apply).sample

    def unit_of_C(self, setting: Setting, sample: Dataset) -> float:
        """C trades against the kernel's values, the rows' weights, and the size of a regression's errors."""
        unit = self.route.unit_of_C(setting.kernel, sample.X[:128]) / sample.row_weights.mean()
        return float(unit * self.problem.target_spread ** (self.problem.loss == "hinge"))


@dataclass(frozen=True)
class SVM(Estimator):
    family: Family
    setting: Setting

    def fit(self, rows: Examples, start: Sequence[Predictor] = ()) -> Predictor:
        route, problem, scaler = self.family.route, self.family.problem, self.family.scaler(rows)
        scaled = (rows.holding(SAMPLE_ROWS, problem.seed) if route.streams else rows).scaled(scaler.apply)
        fit = route.prepare(scaled, replace(problem, rough=rows.is_fold)).fit(self.setting)
        return replace(self._predictor(scaler, fit), rows_held=_rows_held(fit, scaled.sample.X))

    def fit_and_score(self, fold: Fold) -> tuple[Predictor, Array]:
        """Under one scaling, the folds and settings share a solver, and so its Gram matrix or its copy of the rows."""
        family, problem, scaler = self.family, self.family.problem, self.family.scaling
        if not isinstance(scaler, Scaler):
            return super().fit_and_score(fold)
        problem = replace(problem, rough=True, memory=problem.memory // fold.sharers, sharers=fold.sharers)
        solver = fold.shared.get(
            (family.route, scaler.method, repr(problem)),
            lambda: family.route.prepare(Examples.of(fold.data).scaled(scaler.apply), problem, fold.fitted),
        )
        fit, scores = solver.fit_and_score(self.setting, *fold.split)
        return self._predictor(scaler, fit), scores

    def among(self, classes: Array) -> Self:
        scaling = self.family.scaling
        scaling = scaling if isinstance(scaling, Scaler) else scaling.among(classes)
        return replace(self, family=Family(self.family.route, self.family.problem.among(classes), scaling))

    def curves(self, rows: Examples) -> dict[str, dict[float, Estimator]]:
        """Each runs well past the value in use, and past those that are natural to the data."""
        setting, problem, sample, curves = self.setting, self.family.problem, self.family.some_rows(rows), {}
        if not (problem.task.has_classes and problem.nu):  # where nu takes its place
            unit = self.family.unit_of_C(setting, sample)
            values = _ladder(setting.C, 10, min(setting.C / 1000, unit / 10), max(100 * setting.C, 100 * unit))
            curves["C"] = {C: replace(setting, C=C) for C in values}
        if sigma := (kernel := setting.kernel).sigma:
            axis = kernel.axis("gamma", sample.X)
            usual = [kernel.with_parameters(gamma=axis.values[start]).sigma or sigma for start in axis.starts]
            values = _ladder(sigma, 2, min(sigma / 8, min(usual) / 2), max(8 * sigma, *usual))
            kernels = {value: kernel.with_parameters(gamma=kernel.gamma_of(value)) for value in values} | {
                sigma: kernel
            }
            curves["sigma"] = {value: replace(setting, kernel=each) for value, each in kernels.items()}
        return {name: {value: SVM(self.family, s) for value, s in curve.items()} for name, curve in curves.items()}

    def __str__(self) -> str:
        kernel = self.setting.kernel
        values = {"C": self.setting.C} | ({"sigma": kernel.sigma} if kernel.sigma else kernel.parameters())
        return ", ".join(f"{name} {value:g}" for name, value in values.items())

    def _predictor(self, scaler: Scaler, fit: Fit) -> Predictor:
        setting = self.setting
        landmarks = setting.landmarks and len(fit.function.terms[0].weights)
        settings = {"scaling": scaler.method, "C": setting.C, "sigma": setting.kernel.sigma, "landmarks": landmarks}
        return Predictor(scaler, fit, settings | setting.kernel.parameters())


def _ladder(own: float, factor: float, low: float, high: float) -> list[float]:
    """In steps of a power of the factor, through `own`."""
    below, above = math.log(own / low, factor), math.log(high / own, factor)
    stride = math.ceil((below + above) / MOST_POINTS_ON_A_CURVE)
    steps = range(-round(below / stride), round(above / stride) + 1)
    return [float(f"{own * factor ** (stride * step):.12g}") if step else own for step in steps]


def _rows_held(fit: Fit, X: Matrix) -> int:
    """Support vectors are rows. A landmark is one unless k-means has moved it."""
    term = fit.function.only(KernelTerm)
    if not term or fit.support_vectors is not None:
        return len(term.weights) if term else 0
    ours, rows = fingerprints(term.centres), np.sort(fingerprints(X))
    after = np.searchsorted(rows, ours).clip(1, len(rows) - 1)
    return int((np.isclose(ours, rows[after], 1e-12, 0) | np.isclose(ours, rows[after - 1], 1e-12, 0)).sum())
