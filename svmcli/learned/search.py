"""What held-out rows choose for the learned kernel: a target's logarithm, the number of landmarks, and cells."""

from __future__ import annotations

import time
from dataclasses import replace

import numpy as np

from svmcli.core.listener import Listener
from svmcli.learned.cells import cell_size
from svmcli.learned.estimator import LearnedKernel
from svmcli.learned.link import Linked
from svmcli.validation.bootstrap import is_better
from svmcli.validation.cross_validation import CrossValidation, Estimator, Tuned, trial_record

LEAST_ERROR = 1e-4  # with less of it left, no larger model is worth its time
ROUGH_ANSWERS = 0.15  # where the usual answer is off by less than this share, a logarithm has little to mend
GROWTH_OF_TIME = 4  # from one model to the next larger


class LearnedSearch:
    """Each larger model must beat the one before. It runs on all the folds only if it leads on the first ones."""

    def __init__(
        self, first: Linked, cv: CrossValidation, rows: int, listener: Listener, deadline: float | None
    ) -> None:
        self.cv, self.rows, self.listener, self.deadline = cv, rows, listener, deadline
        self.chosen, self.cut_short = first, self._drop_late_folds(first)
        listener.progress("Learning each column's shape and width")
        self.best = cv.cross_validate(first)
        self.tried = [self.best]

    def run(self, is_open: bool, logged: Linked | None) -> Tuned:
        """Unless `is_open`, the user has fixed the landmarks. `logged` is the first model, of the logarithm."""
        cv, held = self.cv, self.best.predictions
        if logged and (cv.is_ordered or np.median(np.abs(held.predicted / held.y - 1)) > ROUGH_ANSWERS):
            self._takes(logged, 0)
        kernel = self.chosen.estimator
        assert isinstance(kernel, LearnedKernel)
        config = kernel.learner.config
        for factor in config.category_factors if len(kernel.learner.shapes.rare) else ():
            if not self._takes(self._with(bolder := replace(kernel, category_factor=factor)), 0):
                break
            kernel = bolder
        helped = is_open
        for count in [count for count in config.counts if kernel.landmarks < count < cv.round.size / 2]:
            if helped:
                self.listener.progress(f"Trying {count:,} landmarks")
                larger, error = replace(kernel, landmarks=count), 1 - self.best.merit
                kernel = larger if self._takes(self._with(larger), 0, config.gain_for_more) else kernel
                helped = 1 - self.best.merit < (1 - config.gain_to_go_on) * error
        # Many cells have widths of their own, which may find what no number of landmarks showed.
        is_one_cell = cell_size(self.rows, kernel.learner) >= self.rows
        is_cheap = is_open and (cv.round.size <= config.rows_worth_a_try or not is_one_cell)
        if (helped or is_cheap) and 1 - self.best.merit > config.least_error_for_cells:
            self.listener.progress("Trying the rows themselves as landmarks")
            kernel = replace(kernel, landmarks=min(kernel.landmarks, config.counts[1]), with_cells=True)
            self._takes(self._with(kernel), config.errors_for_cells, config.gain_for_cells)
        cv.forget()
        trials = [trial_record(cv, result) for result in self.tried]
        return Tuned(self.chosen, cv, self.best, self.tried, trials, cut_short=self.cut_short)

    def _with(self, kernel: LearnedKernel) -> Linked:
        return replace(self.chosen, estimator=kernel)

    def _takes(self, estimator: Linked, errors: float, share: float = 0.0) -> bool:
        cv = self.cv
        if 1 - self.best.merit < LEAST_ERROR:
            return False
        if self.cut_short or not self._has_time(GROWTH_OF_TIME * self.best.seconds, len(cv.folds)):
            self.cut_short = True
            return False
        early = cv.folds[: -(-len(cv.folds) // 3)]
        holder = self.best if early == cv.folds else cv.cross_validate(self.chosen, early)
        if early != cv.folds and not is_better(
            cv.validation, cv.cross_validate(estimator, early), holder, 0, share / 2
        ):
            return False
        self.tried.append(result := cv.cross_validate(estimator))
        if leads := is_better(cv.validation, result, self.best, errors, share):
            self.chosen, self.best = estimator, result
        return leads

    def _has_time(self, seconds: float, folds: int) -> bool:
        """For so many fits to folds, and then the final one."""
        return not self.deadline or time.time() + seconds * (folds + 2 * self.rows / self.cv.round.size) < self.deadline

    def _drop_late_folds(self, estimator: Estimator) -> bool:
        cv = self.cv
        for done in range(1, len(cv.folds) if self.deadline else 0):
            if not self._has_time(cv.cross_validate(estimator, range(done)).seconds, 1):
                cv.round = replace(cv.round, splits=cv.round.splits[:done])
                return True
        return False
