"""Several models on the same rows and the same folds, as --diagnose and --compare need."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import Any, TypeVar

import numpy as np

from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.options import TrainOptions
from svmcli.core.workers import Workers
from svmcli.solvers.linear import LinearSVM
from svmcli.training.bootstrap import resamples, units_of
from svmcli.training.cv import CrossValidation
from svmcli.training.experiment import Experiment
from svmcli.training.rounds import make_rounds
from svmcli.training.scoring import CVResult
from svmcli.training.search import Search, SearchResult

Result = TypeVar("Result")

# The sample studied, where LIBSVM solves and where it does not: about a minute's work.
MOST_KERNEL_ROWS, MOST_ROWS = 6000, 20_000
# With a few rivals, a lead of fewer standard errors than this may be luck.
CONVINCING = 2.5
# What the user said about the question, as against what they said about the model.
QUESTION = (
    *("task", "folds", "shuffle", "metric", "class_weight", "cost", "threshold", "positive"),
    *("time_limit", "memory", "jobs", "cluster", "seed"),
)


class CommonFolds:
    def __init__(self, experiment: Experiment, workers: Workers, listener: Listener) -> None:
        options, splitter = experiment.options, experiment.folds.splitter
        self.experiment = experiment
        self.workers = workers
        self.listener = listener
        self.metric = experiment.scoring.metric
        self._deadline = options.time_limit and time.time() + options.time_limit
        rounds = make_rounds(experiment.pool, splitter, LinearSVM, options.folds, options.seed)
        if not rounds or not experiment.can_be_judged:
            message = f"{experiment.data.name} has too few labelled rows to hold any out."
            raise SvmcliError(message, "Add rows, or name --target.")
        self.round = rounds[-1]
        self._units = units_of(CrossValidation(experiment, self.round, workers))

    def variant(self, **model_options: Any) -> Experiment:
        question = {name: getattr(self.experiment.options, name) for name in QUESTION}
        return self.experiment.under(TrainOptions(**question, **model_options))

    def has_time(self) -> bool:
        return not self._deadline or time.time() < self._deadline

    def in_time(self, work: Callable[..., Result], *arguments: Any) -> Result | None:
        """Nothing, if --time-limit comes first. A fit cannot be stopped, so it is left to end with the process."""
        if not self._deadline:
            return work(*arguments)
        if not self.has_time():
            return None
        future = ThreadPoolExecutor(1).submit(copy_context().run, work, *arguments)
        return future.result() if wait([future], self._deadline - time.time()).done else None

    def tune(self, experiment: Experiment, share_of_time: float) -> SearchResult:
        """`share_of_time` is of what is left before --time-limit."""
        deadline = self._deadline and time.time() + share_of_time * (self._deadline - time.time())
        found = Search(experiment, self.workers, self.listener, deadline).run()
        if found.cut_short:
            self.listener.warn("--time-limit cut the tuning short, so a model may do better than it shows here.")
        return found

    def tune_and_score(self, experiment: Experiment, share_of_time: float) -> CVResult:
        found = self.tune(experiment, share_of_time)
        if found.best and found.round and np.array_equal(found.round.rows, self.round.rows):
            return found.best
        return CrossValidation(experiment, self.round, self.workers).cross_validate(found.setting)

    def goodness(self, result: CVResult) -> float:
        """The score, or for an error the share of the baseline's that it removes: 1 is perfect, and more is better."""
        return 1 - result.score / (result.baseline or 1) if self.metric.is_error else result.score

    def beats(self, one: CVResult, other: CVResult, errors: float = CONVINCING) -> bool:
        lead = other.score - one.score if self.metric.is_error else one.score - other.score
        return lead > errors * self.uncertainty(one, against=other)

    def uncertainty(self, result: CVResult, against: CVResult | None = None) -> float:
        """The standard error of a score, or of its lead over another, by resampling the held-out rows."""
        leads = [
            self.metric.resampled(result.predictions, counts)
            - (self.metric.resampled(against.predictions, counts) if against else 0)
            for counts in resamples(self._units, self.experiment.options.seed)
        ]
        return float(np.nan_to_num(np.nanstd(np.concatenate(leads))))
