"""The one cross-validation loop: fit estimators on a round's splits, and score the rows that each holds out."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from svmcli.core.dataset import Array, Dataset
from svmcli.core.errors import SvmcliError
from svmcli.core.examples import Examples
from svmcli.core.sharing import Recent
from svmcli.core.workers import Workers
from svmcli.model.predictor import Fit, Predictor
from svmcli.validation.rounds import Round, make_rounds
from svmcli.validation.scoring import CVResult, Scoring
from svmcli.validation.splits import DEFAULT_FOLDS, File, Folds, Split, periods_of

RUNS_IN_A_FOLD = 2


@dataclass(frozen=True)
class Fold:
    """One split of a round's rows, with what fits may share."""

    data: Dataset
    split: Split
    fitted: int  # only so many leading rows are fitted in any fold
    sharers: int  # how many fits run at once
    shared: Recent  # among all the folds
    memo: dict[Any, Any] = field(default_factory=dict)

    def training_rows(self) -> Examples:
        return Examples(self.data.take(self.split.train), len(self.split.train), is_fold=True, memo=self.memo)


class Estimator(ABC):
    """Frozen settings. The same `fit` serves the folds and the model that is kept."""

    @abstractmethod
    def fit(self, rows: Examples, start: Sequence[Predictor] = ()) -> Predictor:
        """The rows are encoded, and not scaled. `start` holds what the folds gave, which may save it work."""

    @abstractmethod
    def among(self, classes: Array) -> Self:
        """For rows that hold only these classes, numbered afresh."""

    def fit_and_score(self, fold: Fold) -> tuple[Predictor, Array]:
        """With the scores of the held-out rows. An estimator may override it to share work among its trials."""
        predictor = self.fit(fold.training_rows())
        return predictor, predictor.fit.function.rough_scores(predictor.scaler.apply(fold.data.X[fold.split.test]))

    def curves(self, rows: Examples) -> dict[str, dict[float, Estimator]]:
        """For each option that moves bias and variance: this estimator under a wide run of values, its own too."""
        return {}


@dataclass(frozen=True)
class HeldOut:
    """One fit's answers for the rows that it did not see."""

    predicted: Array
    class_scores: Array
    seconds: float
    predictor: Predictor | None  # none where the fold has one class

    @property
    def fit(self) -> Fit | None:
        return self.predictor.fit if self.predictor else None

    def take(self, rows: slice) -> HeldOut:
        return replace(self, predicted=self.predicted[rows], class_scores=self.class_scores[rows])


@dataclass(frozen=True)
class Validation:
    """How models are judged: on which rows, by which folds, and by what score."""

    rows: Dataset
    folds: Folds
    scoring: Scoring
    count: int | None  # of folds, if the user gave it
    seed: int
    workers: Workers
    hides_groups: bool = False  # from the fits, though the folds keep to them

    @property
    def is_declared(self) -> bool:
        """Whether the user gave the folds or a validation file, which must then judge the final choice."""
        return bool(self.count) or isinstance(self.folds.splitter, File)

    def rounds(self, sizes: Sequence[int] = (), most: float = math.inf) -> list[Round]:
        return make_rounds(self.folds.rows(self.rows), self.folds.splitter, sizes, most, self.count, self.seed)

    @cached_property
    def whole(self) -> CrossValidation | None:
        """On whole folds, and shared by all who ask. None, if no row can be held out."""
        return CrossValidation(self, rounds[-1]) if (rounds := self.rounds()) else None

    def for_fitting(self, rows: Array | slice) -> Dataset:
        """With the folds' groups, and with `times` just if the rows' order matters."""
        data = self.folds.rows(self.rows)
        times = (np.arange(len(data)) if data.times is None else data.times) if self.folds.splitter.is_ordered else None
        return replace(data, times=times, groups=None if self.hides_groups else data.groups).take(rows)


class _Trial(NamedTuple):
    estimator: Estimator
    fold: int
    deadline: float | None


class CrossValidation:
    """Each estimator is fitted once on each fold, however often it is asked about."""

    def __init__(self, validation: Validation, round_: Round) -> None:
        self.validation, self.round, self.scoring = validation, round_, validation.scoring
        self.is_ordered, self.data = validation.folds.splitter.is_ordered, validation.for_fitting(round_.rows)
        self.failures: dict[Estimator, SvmcliError] = {}
        self.held_out: dict[tuple[Estimator, int], HeldOut] = {}
        shared, sharers = Recent(1), validation.workers.width()
        self.parts = [Fold(self.data, split, round_.fitted, sharers, shared) for split in round_.splits]
        self._job = self.parts, self.scoring.classes * self.scoring.task.learns_classes

    @property
    def folds(self) -> range:
        return range(len(self.round.splits))

    def cross_validate(self, estimator: Estimator, folds: range | None = None) -> CVResult:
        self.fit([estimator], folds or self.folds)
        if result := self.result(estimator, folds or self.folds):
            return result
        raise self.failures[estimator]

    def fit(
        self,
        estimators: Iterable[Estimator],
        folds: range,
        deadline: float | None = None,
        spared: Estimator | None = None,
    ) -> None:
        """Several at once, to keep all the workers busy. No fit starts after the deadline, but the `spared` one's."""
        trials = [
            _Trial(estimator, fold, None if estimator == spared else deadline)
            for estimator in dict.fromkeys(estimators)
            for fold in folds
            if (estimator, fold) not in self.held_out and estimator not in self.failures
        ]
        for trial, result in zip(trials, self.validation.workers.map(_run, self._job, trials), strict=True):
            if isinstance(result, SvmcliError):
                self.failures[trial.estimator] = result
            elif result:
                self.held_out[trial.estimator, trial.fold] = result

    def result(self, estimator: Estimator, folds: range) -> CVResult | None:
        """None, if a fit failed or was not started."""
        if any((estimator, fold) not in self.held_out for fold in folds):
            return None
        return self.pooled([self.round.splits[fold] for fold in folds], [self.held_out[estimator, f] for f in folds])

    def pooled(self, splits: Sequence[Split], fits: Sequence[HeldOut]) -> CVResult:
        data, rows = self.data, np.concatenate([split.test for split in splits])
        held = Dataset(np.empty((len(rows), 0)), data.y[rows], None if data.weights is None else data.weights[rows])
        predicted, known = np.concatenate([fit.predicted for fit in fits]), self._known_beforehand(splits)
        if self.validation.folds.times is not None and data.times is not None and "guesses" in known:
            # As `evaluate` would on a later file, R2 takes its spread from nearby rows, and not from a long trend.
            periods = periods_of(data.times[rows], DEFAULT_FOLDS // 2)
            levels = (np.bincount(periods, held.y) / np.maximum(np.bincount(periods), 1))[periods]
            held, predicted, known["guesses"] = (
                replace(held, y=held.y - levels),
                predicted - levels,
                known["guesses"] - levels,
            )
        result = self.scoring.of(held, predicted, np.concatenate([fit.class_scores for fit in fits]), **known)
        return replace(
            result,
            rows=self.round.rows[rows],
            units=self._units(splits),
            predictors=tuple(fit.predictor for fit in fits if fit.predictor),
            seconds=float(np.mean([fit.seconds for fit in fits])),
        )

    def forget(self) -> None:
        """Let go of the matrices that were kept for later fits."""
        for part in self.parts:
            part.shared.clear()
            part.memo.clear()

    def _known_beforehand(self, splits: Sequence[Split]) -> dict[str, Array]:
        """What a baseline learns from the fitted rows alone."""
        data, guesses = replace(self.data, X=np.empty((len(self.data), 0))), []
        if self.scoring.task.has_classes:
            fitted = data.take(np.concatenate([split.train for split in splits]))
            return {"shares": np.bincount(fitted.y, fitted.weights, self.scoring.classes) / fitted.row_weights.sum()}
        for train, test in splits:
            fitted = data.take(train)
            known = [np.average(fitted.y, weights=fitted.weights)]
            if self.validation.folds.times is not None and fitted.times is not None:
                known.append(fitted.y[fitted.times == fitted.times.max()].mean())
            guesses.append(np.repeat(np.array(known)[:, None], len(test), axis=1))
        return {"guesses": np.hstack(guesses)}

    def _units(self, splits: Sequence[Split]) -> Array:
        """What each held-out row is resampled with: its group, or its run of time."""
        held, data = np.concatenate([split.test for split in splits]), self.data
        if data.times is None:
            groups = self.validation.folds.groups
            units = held if groups is None else groups[self.round.rows[held]]
        elif self.validation.folds.times is not None:
            units = periods_of(data.times[held], RUNS_IN_A_FOLD * DEFAULT_FOLDS)
        else:
            runs = [periods_of(data.times[split.test], RUNS_IN_A_FOLD) for split in splits]
            units = np.concatenate([fold * RUNS_IN_A_FOLD + run for fold, run in enumerate(runs)])
        return np.unique(units, return_inverse=True)[1]


@dataclass(frozen=True)
class Tuned:
    """The best estimator of a search. With nothing to choose, no rows are held out."""

    estimator: Estimator
    cv: CrossValidation | None = None
    best: CVResult | None = None
    tried: Sequence[CVResult] = ()  # on the same rows as the best, itself included
    trials: Sequence[dict[str, Any]] = ()  # the record of every round
    edges: Sequence[str] = ()  # the parameters that might gain from values beyond those tried
    cut_short: bool = False


def trial_record(cv: CrossValidation, result: CVResult) -> dict[str, Any]:
    settings = result.predictors[0].settings if result.predictors else {"C": 1.0, "scaling": "none"}
    return {"rows": cv.round.size} | settings | {"score": round(result.score, 6)}


def _run(job: tuple[list[Fold], int], trial: _Trial) -> HeldOut | SvmcliError | None:
    """The answers, or why the estimator cannot be fitted, or nothing once the deadline has passed."""
    fold, classes, started = job[0][trial.fold], job[1], time.time()
    if trial.deadline and started > trial.deadline:
        return None
    present = np.unique(fold.data.y[fold.split.train]) if classes else np.zeros(0)
    try:
        if len(present) < classes:
            return replace(_run_among(present, classes, trial.estimator, fold), seconds=time.time() - started)
        predictor, scores = trial.estimator.fit_and_score(fold)
    except SvmcliError as error:
        return error
    function = predictor.fit.function
    return HeldOut(function.decide(scores), function.class_scores(scores), time.time() - started, _bare(predictor))


def _run_among(present: Array, classes: int, estimator: Estimator, fold: Fold) -> HeldOut:
    """A fold that lacks a class can never answer it, so its score lies beyond the margin and all the others."""
    count, predictor = len(fold.split.test), None
    predicted, known = np.zeros(count, np.intp), np.ones((count, 1))
    if len(present) > 1:
        data = replace(fold.data, y=np.searchsorted(present, fold.data.y).clip(max=len(present) - 1))
        predictor, scores = Estimator.fit_and_score(estimator.among(present), replace(fold, data=data))
        predicted, known = predictor.fit.function.decide(scores), predictor.fit.function.class_scores(scores)
    class_scores = np.tile(np.minimum(known.min(axis=1, keepdims=True), -1), classes)
    class_scores[:, present] = known
    return HeldOut(present[predicted], class_scores, 0.0, predictor and _bare(predictor))


def _bare(predictor: Predictor) -> Predictor:
    """Without its terms: a search would otherwise keep every trial's support vectors."""
    return replace(predictor, fit=replace(predictor.fit, function=replace(predictor.fit.function, terms=())))
