"""The one cross-validation loop: fit settings on a round's splits, and score the rows that each holds out."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svmcli.core.dataset import Array, Dataset
from svmcli.core.errors import SvmcliError
from svmcli.core.sharing import Recent
from svmcli.core.workers import Workers
from svmcli.model.decision import DecisionFunction
from svmcli.solvers.base import Solver
from svmcli.solvers.problem import Examples, Fit, Setting
from svmcli.training.experiment import Experiment
from svmcli.training.learned import ROUGH, Learned, Learner
from svmcli.training.rounds import Round
from svmcli.training.scoring import CVResult
from svmcli.validation.splits import DEFAULT_FOLDS, Split, periods_of


@dataclass(frozen=True)
class HeldOut:
    """One fit's answers for the rows that it did not see."""

    predicted: Array
    class_scores: Array
    converged: bool
    seconds: float
    effort: float
    lesson: Learned | None = None  # the scaling that this fold learned
    function: DecisionFunction | None = None  # kept where cells may be added to it

    def take(self, rows: slice) -> HeldOut:
        return replace(self, predicted=self.predicted[rows], class_scores=self.class_scores[rows])


class _Trial(NamedTuple):
    setting: Setting
    fold: int
    deadline: float | None


class CrossValidation:
    """Each setting is fitted once on each fold, however often it is asked about."""

    def __init__(self, experiment: Experiment, round_: Round, workers: Workers) -> None:
        self.round, self.scoring, self.workers = round_, experiment.scoring, workers
        self.is_ordered = experiment.folds.splitter.is_ordered
        self.data = experiment.pool.take(round_.rows)
        self.failures: dict[Setting, SvmcliError] = {}
        self.held_out: dict[tuple[Setting, int], HeldOut] = {}
        self._fitter = _Fitter(experiment, experiment.in_order(self.data, round_.rows), round_, workers.width())
        self._logarithmic = experiment.problem.logarithmic

    @property
    def folds(self) -> range:
        return range(len(self.round.splits))

    def fit(
        self, settings: Iterable[Setting], folds: range, deadline: float | None = None, spared: Setting | None = None
    ) -> None:
        """No fit starts after the deadline, except those of the `spared` setting."""
        trials = [
            _Trial(setting, fold, None if setting == spared else deadline)
            for setting in dict.fromkeys(settings)
            for fold in folds
            if (setting, fold) not in self.held_out and setting not in self.failures
        ]
        for trial, result in zip(trials, self.workers.map(_Fitter.run, self._fitter, trials), strict=True):
            if isinstance(result, SvmcliError):
                self.failures[trial.setting] = result
            elif result:
                self.held_out[trial.setting, trial.fold] = result

    def result(self, setting: Setting, folds: range) -> CVResult | None:
        """None, if a fit failed or was not started."""
        if any((setting, fold) not in self.held_out for fold in folds):
            return None
        return self.pooled([self.round.splits[fold].test for fold in folds], [self.held_out[setting, f] for f in folds])

    def pooled(self, rows: Sequence[Array], fits: Sequence[HeldOut]) -> CVResult:
        held = Dataset(np.empty((len(self.data), 0)), self.data.y, self.data.weights).take(np.concatenate(rows))
        predicted = np.concatenate([fit.predicted for fit in fits])
        factor = float(held.row_weights @ held.y / (held.row_weights @ predicted)) if self._logarithmic else 1.0
        predicted = predicted * factor if self._logarithmic else predicted
        if self.data.times is not None and held.y.dtype.kind == "f":
            # Later rows are judged against their own mean, so the trend over a far longer time is no spread to explain.
            periods = periods_of(self.data.times[np.concatenate(rows)], DEFAULT_FOLDS // 2)
            levels = (np.bincount(periods, held.y) / np.maximum(np.bincount(periods), 1))[periods]
            held, predicted = replace(held, y=held.y - levels), predicted - levels
        class_scores = np.concatenate([fit.class_scores for fit in fits])
        result = self.scoring.of(held, predicted, class_scores)
        seconds = float(np.mean([fit.seconds for fit in fits]))
        return replace(result, converged=all(fit.converged for fit in fits), seconds=seconds, mean_factor=factor)

    def cross_validate(self, setting: Setting) -> CVResult:
        self.fit([setting], self.folds)
        if result := self.result(setting, self.folds):
            return result
        raise self.failures[setting]

    def lessons(self, setting: Setting) -> list[Learned]:
        """The scalings that the folds learned, if they did."""
        return [
            fit.lesson
            for (own, _), fit in sorted(self.held_out.items(), key=lambda item: item[0][1])
            if own == setting and fit.lesson
        ]

    def forget(self) -> None:
        """Let go of the matrices that were kept for later fits."""
        self._fitter.solvers.clear()


class _Fitter:
    """A round's rows, unscaled, with all that a worker needs to fit them."""

    def __init__(self, experiment: Experiment, data: Dataset, round_: Round, width: int) -> None:
        self.data, self.round, self.scalers, self.route = data, round_, experiment.fixed_scalers, experiment.plan.route
        self.learner = None if self.scalers else experiment.learner
        self._lessons: dict[int, Learned] = {}
        self.problem = replace(experiment.problem, rough=True, memory=experiment.problem.memory // width, sharers=width)
        self.solvers = Recent(1)

    def run(self, trial: _Trial) -> HeldOut | SvmcliError | None:
        """The answers, or why the setting cannot be fitted, or nothing once the deadline has passed."""
        started, split = time.time(), self.round.splits[trial.fold]
        if trial.deadline and started > trial.deadline:
            return None
        setting = trial.setting
        if self.learner:
            solver, setting = self._prepare_learned(self.learner, setting, trial.fold)
        else:
            solver = self.solvers.get(setting.scaling, lambda: self._prepare(setting.scaling))
        try:
            present = np.unique(self.data.y[split.train]) if self.problem.task.learns_classes else np.zeros(0)
            if not (has_all_classes := len(present) == len(self.problem.class_weights)):
                fit, predicted, class_scores = self._fit_among(present, solver, setting, split)
            else:
                fit, scores = solver.fit_and_score(setting, *split)
                predicted, class_scores = fit.function.decide(scores), fit.function.class_scores(scores)
        except SvmcliError as error:
            return error
        converged, effort = (fit.converged, fit.effort) if fit else (True, 0.0)
        seconds, lesson = time.time() - started, self._lessons.get(trial.fold)
        function = fit.function if fit and lesson and setting.landmarks and has_all_classes else None
        return HeldOut(predicted, class_scores.astype(np.float32), converged, seconds, effort, lesson, function)

    def _prepare(self, scaling: str) -> Solver:
        scaled = self.data.with_features(self.scalers[scaling].apply(self.data.X))
        return self.route.prepare(Examples.of(scaled), self.problem, self.round.fitted)

    def _prepare_learned(self, learner: Learner, setting: Setting, fold: int) -> tuple[Solver, Setting]:
        """Each fold learns its own scaling, so that no held-out label shapes it."""
        if fold not in self._lessons:
            self._lessons[fold] = learner.learn(self.data.take(self.round.splits[fold].train), ROUGH)
        lesson = self._lessons[fold]
        scaled = self.data.with_features(lesson.scaler.apply(self.data.X))
        solver = self.route.prepare(Examples(scaled, len(scaled), trend=lesson.trend), self.problem)
        return solver, replace(setting, C=setting.C * lesson.C) if setting.relative else setting

    def _fit_among(
        self, present: Array, solver: Solver, setting: Setting, split: Split
    ) -> tuple[Fit | None, Array, Array]:
        """A fold that lacks a class can never answer it, so its score lies beyond the margin and all the others."""
        data, fit, known = solver.examples.sample, None, np.ones((len(split.test), 1))
        predicted = np.zeros(len(split.test), np.intp)
        if len(present) > 1:
            rows = data.take(split.train)
            rows = replace(rows, y=np.searchsorted(present, rows.y))
            fit = self.route.prepare(Examples.of(rows), self.problem.among(present)).fit(setting)
            scores = fit.function.scores(data.X[split.test])
            predicted, known = fit.function.decide(scores), fit.function.class_scores(scores)
        class_scores = np.tile(np.minimum(known.min(axis=1, keepdims=True), -1), len(self.problem.class_weights))
        class_scores[:, present] = known
        return fit, present[predicted], class_scores
