"""The learned kernel's fit, from top to bottom: widths, landmarks, their weights, and any cells."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from svmcli.core.dataset import Array, Dataset
from svmcli.core.examples import Examples
from svmcli.features.scaler import LEARNED
from svmcli.learned.cells import cell_size, fit_cells
from svmcli.learned.config import Config
from svmcli.learned.placement import features_that_count, place
from svmcli.learned.weights import Basis, Objective, minimise
from svmcli.learned.widths import WidthLearner, Widths
from svmcli.model.predictor import Fit, Predictor, Settings
from svmcli.model.terms import Landmarks
from svmcli.solvers.base import Cost, Size
from svmcli.solvers.losses import LOSSES
from svmcli.validation.cross_validation import Estimator

MOST_HELD_VALUES = 60_000_000  # similarities of the rows in memory


@dataclass(frozen=True)
class LearnedPredictor(Predictor):
    widths: Widths = field(kw_only=True)


@dataclass(frozen=True)
class LearnedKernel(Estimator):
    learner: WidthLearner
    landmarks: int
    with_cells: bool = False
    category_factor: float = 1.0  # on the linear weights of each column that has rare categories

    def fit(self, rows: Examples, start: Sequence[Predictor] = ()) -> Predictor:
        learner, config, problem = self.learner, self.learner.config, self.learner.problem
        widths = learner.learn(rows, [each.widths for each in start if isinstance(each, LearnedPredictor)])
        objective = first_stage = self._objective(widths, rows)
        if self.with_cells and cell_size(len(rows.sample), learner) >= len(rows.sample):
            first_stage = replace(objective, C=config.first_stage_C * objective.C)

        level, unit = (0.0, 1.0) if problem.task.has_classes else _level_and_unit(rows.sample)
        rows = rows.once(_standardised, partial(rows.changed, partial(_standardised, level, unit)))
        most = min(config.most_rows, MOST_HELD_VALUES // self.landmarks)
        fit, _ = self._on_landmarks(rows.once(most, partial(rows.holding, most, problem.seed)), widths, first_stage)
        function, rows_held = fit.function, 0
        settings: Settings = {"scaling": LEARNED, "C": float(f"{objective.C:.3g}")}
        settings["landmarks"] = len(function.terms[0].weights)
        if self.with_cells:
            cells = fit_cells(learner, widths, objective, function, rows.sample)
            function, rows_held = replace(function, terms=(*function.terms, cells)), len(cells.weights)
            settings["cells"] = cells.count

        terms = tuple(term.with_weights(unit * term.weights) for term in function.terms)
        function = replace(function, terms=terms, bias=level + unit * function.bias)
        fit = replace(fit, function=function)
        return LearnedPredictor(learner.shapes.scaler, fit, settings, rows_held, widths=widths)

    def among(self, classes: Array) -> Self:
        return replace(self, learner=self.learner.among(classes))

    def curves(self, rows: Examples) -> dict[str, dict[float, Estimator]]:
        counts = {count for count in (4, 16, 48, *self.learner.config.counts) if count < len(rows.sample) / 2}
        curve: dict[float, Estimator] = {count: replace(self, landmarks=count, with_cells=False) for count in counts}
        return {"landmarks": curve | {self.landmarks: self}}

    def __str__(self) -> str:
        return f"{self.landmarks:,} landmarks{' and cells' * self.with_cells}"

    def _objective(self, widths: Widths, rows: Examples) -> Objective:
        epsilon = LOSSES[self.learner.problem.loss].rounding * widths.variance**0.5
        problem = replace(self.learner.problem, rough=rows.is_fold, epsilon=epsilon)
        C = LOSSES[problem.loss].C(widths.ridge, widths.variance)
        return Objective(problem, C / problem.row_weights(rows.sample).mean())

    def _on_landmarks(self, rows: Examples, widths: Widths, objective: Objective) -> tuple[Fit, Array]:
        """With its scores of the sample."""
        learner, data, first = self.learner, rows.sample, self.learner.config.counts[0]

        def fit() -> tuple[Fit, Array]:
            Z, targets = rows.once("dense", lambda: learner.shapes.dense(data.X)), learner.problem.targets(data.y)
            scores, losses = np.zeros(targets.shape), np.sqrt(learner.chances(data))
            if self.landmarks > first:  # a smaller model shows where landmarks are needed
                sample = rows.once("sample", lambda: replace(rows, count=len(data), blocks=None, readers={}))
                scores = replace(self, landmarks=first)._on_landmarks(sample, widths, objective)[1]
                losses = np.square(objective.derivatives(scores, data)[0]).sum(axis=1) / data.row_weights
            sides = data.y if learner.problem.task.has_classes else targets[:, 0] > scores[:, 0]
            has_rare = np.isin(learner.shapes.columns, learner.shapes.columns[learner.shapes.rare])
            sizes = widths.linear * np.where(has_rare, self.category_factor, 1)
            basis = Basis(learner.shapes, self._placed(Z, widths, losses, sides), sizes).centred(data.X, Z)
            theta, scores, converged = minimise(objective, basis, rows, Z, scores)
            return Fit(basis.function(objective.problem, theta), converged, solved_by="conjugate gradients"), scores

        return rows.once((self.landmarks, self.category_factor, objective.C, rows.count), fit)

    def _placed(self, Z: Array, widths: Widths, losses: Array, sides: Array) -> Landmarks:
        learner, seen = self.learner, features_that_count(Z, widths.kernel, self.learner.config.least_spread)
        assert learner.kernel
        U = Z.take(seen, axis=1) * widths.kernel[seen].astype(np.float32)
        points = place(U, losses, sides, self.landmarks, learner.config, learner.problem.seed)
        return Landmarks.at(learner.kernel, learner.shapes.features[seen], widths.kernel[seen], points)


def cost_of_learning(size: Size, landmarks: int | None) -> Cost:
    """`size.n` counts the dense features. How far the landmarks will grow is unknown, so it is a middling table's."""
    count, held = landmarks or Config.counts[1], min(size.m, Config.most_rows)
    per_row = 2e-11 * (count + size.n) * (count + 3 * size.n + 20 * size.outputs) + 4e-6
    fit = (0.1 + 4e-4 * size.n) * min(size.m / 400, 1) + per_row * (size.m + held)
    cells = 0 if landmarks or size.m < Config.most_rows else 2e-5 * min(size.m, 500_000)
    return Cost(fit, 0.2 + min(3 * fit, 8 * per_row * held) + cells, 60e6 + 12 * held * (count + 2 * size.n), 0)


def _level_and_unit(data: Dataset) -> tuple[float, float]:
    level = float(np.average(data.y, weights=data.weights))
    return level, float(np.average((data.y - level) ** 2, weights=data.weights)) ** 0.5 or 1.0


def _standardised(level: float, unit: float, data: Dataset) -> Dataset:
    return replace(data, y=(data.y - level) / unit) if data.y.dtype.kind == "f" else data
