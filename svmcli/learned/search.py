"""What held-out rows choose for the learned kernel: a target's logarithm, the number of landmarks, and cells."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

import numpy as np

from svmcli.core.dataset import Matrix
from svmcli.core.listener import Listener
from svmcli.learned.cells import cell_size
from svmcli.learned.estimator import LearnedKernel, LearnedPredictor
from svmcli.learned.link import Linked
from svmcli.learned.placement import nearest_in_another_unit
from svmcli.validation.bootstrap import is_better
from svmcli.validation.cross_validation import CrossValidation, Tuned, trial_record
from svmcli.validation.scoring import CVResult

LEAST_ERROR = 1e-4  # with less of it left, no larger model is worth its time
ROUGH_ANSWERS = 0.15  # where the usual answer is off by less than this share, a logarithm has little to mend
ROWS_ASKED, MOST_NEIGHBOURS = 2000, 4000
GROWTH_OF_TIME = 4  # from one model to the next larger


class LearnedSearch:
    """Each larger model must beat the one before. A costly one gets all the folds only if it leads on the first."""

    def __init__(
        self, first: Linked, cv: CrossValidation, rows: int, listener: Listener, deadline: float | None
    ) -> None:
        self.cv, self.rows, self.listener, self.deadline = cv, rows, listener, deadline
        listener.progress("Learning each column's shape and width")
        self.chosen, self.cut_short = first, self._drop_late_folds(first)
        self.best = cv.cross_validate(first)
        self.tried, self._likeness, self._last_gain = [self.best], dict[Linked, float](), 0.0

    @property
    def kernel(self) -> LearnedKernel:
        assert isinstance(self.chosen.estimator, LearnedKernel)
        return self.chosen.estimator

    def run(self, is_open: bool, logged: Linked | None) -> Tuned:
        """Unless `is_open`, the user has fixed the landmarks. `logged` is the first model, of the logarithm."""
        cv, held, learner = self.cv, self.best.predictions, self.kernel.learner
        if logged and (cv.is_ordered or np.median(np.abs(held.predicted - held.y) > ROUGH_ANSWERS * held.y)):
            self._takes(logged)
        for factor in learner.config.category_factors if len(learner.shapes.rare) else ():
            if not self._takes(self._with(category_factor=factor)):
                break
        if is_open:
            self._grow()
        cv.forget()
        trials = [trial_record(cv, result) for result in self.tried]
        return Tuned(self.chosen, cv, self.best, self.tried, trials, cut_short=self.cut_short)

    def _grow(self) -> None:
        config = self.kernel.learner.config
        has_detail, self._last_gain = True, 0.0
        for count in config.counts[1:]:
            is_next = count == config.counts[1]  # which costs so little that it is tried in any case
            if count < self.cv.round.size / 2 and (is_next or (has_detail := self._misses_detail())):
                share = config.gain_for_more * (count**2 - self.kernel.landmarks**2)
                has_detail = self._takes(self._with(landmarks=count), share=share, is_costly=not is_next) or is_next
        # Many cells have widths of their own, which may find what the kernel's own neighbours do not show.
        has_many = cell_size(self.rows, self.kernel.learner) < self.rows
        if 1 - self.best.merit > config.least_error_for_cells and (has_many or (has_detail and self._misses_detail())):
            with_cells = self._with(landmarks=min(self.kernel.landmarks, config.counts[1]), with_cells=True)
            self._takes(with_cells, config.errors_for_cells, config.gain_for_cells)

    def _with(self, **changes: Any) -> Linked:
        return replace(self.chosen, estimator=replace(self.kernel, **changes))

    def _takes(self, estimator: Linked, errors: float = 0.0, share: float = 0.0, is_costly: bool = True) -> bool:
        """Try it, and choose it if it `is_better`."""
        cv = self.cv
        if 1 - self.best.merit < LEAST_ERROR:
            return False
        if self.cut_short or not self._has_time(GROWTH_OF_TIME * self.best.seconds, len(cv.folds)):
            self.cut_short = True
            return False
        self.listener.progress(f"Trying {estimator}")
        if is_costly and (early := cv.folds[: -(-len(cv.folds) // 3)]) != cv.folds:
            results = cv.cross_validate(estimator, early), cv.cross_validate(self.chosen, early)
            if not is_better(cv.validation, *results, 0, share / 2):
                return False
        self.tried.append(result := cv.cross_validate(estimator))
        if leads := is_better(cv.validation, result, self.best, errors, share):
            self._last_gain = (result.merit - self.best.merit) / (1 - self.best.merit)
            self.chosen, self.best = estimator, result
        return leads

    def _misses_detail(self) -> bool:
        """Whether growing still pays well, or held-out errors resemble their neighbours', as mere noise would not."""
        if self._last_gain > self.kernel.learner.config.gain_to_go_on:
            return True
        if self.chosen not in self._likeness:
            self._likeness[self.chosen] = _likeness_of_errors(self.kernel, self.best, self.cv.validation.rows.X)
        return self._likeness[self.chosen] > self.kernel.learner.config.least_likeness

    def _has_time(self, seconds: float, folds: int) -> bool:
        """For so many fits to folds, and then the final one."""
        return not self.deadline or time.time() + seconds * (folds + 2 * self.rows / self.cv.round.size) < self.deadline

    def _drop_late_folds(self, estimator: Linked) -> bool:
        cv = self.cv
        for done in range(1, len(cv.folds) if self.deadline else 0):
            if not self._has_time(cv.cross_validate(estimator, range(done)).seconds, 1):
                cv.round = replace(cv.round, splits=cv.round.splits[:done])
                return True
        return False


def _likeness_of_errors(kernel: LearnedKernel, result: CVResult, X: Matrix) -> float:
    """A correlation."""
    held, rows = result.predictions, slice(MOST_NEIGHBOURS)
    if not (fitted := [each for each in result.predictors if isinstance(each, LearnedPredictor)]):
        return 0.0
    errors, factors = (held.y - held.predicted)[:, None], fitted[0].widths.kernel.astype(np.float32)
    if result.calibration and held.class_scores is not None:
        errors = np.eye(held.classes)[held.y] - result.calibration.probabilities(held.class_scores, held.predicted)
    U, units = kernel.learner.shapes.dense(X[result.rows[rows]])[:, : len(factors)] * factors, result.units[rows]
    errors = errors[rows] - errors[rows].mean(axis=0)
    own, theirs = errors[:ROWS_ASKED], errors[nearest_in_another_unit(U, units, ROWS_ASKED)]
    return float(np.vdot(own, theirs) / (np.linalg.norm(own) * np.linalg.norm(theirs) + 1e-300))
