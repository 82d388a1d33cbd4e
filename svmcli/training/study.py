"""Several models on the same rows and the same folds, as --diagnose and --compare need."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.options import TrainOptions
from svmcli.core.sampling import strata_of
from svmcli.core.workers import Workers
from svmcli.features.statistics import Statistics
from svmcli.features.training_data import TrainingData
from svmcli.model import metrics
from svmcli.solvers.base import Setting
from svmcli.training import fit as training
from svmcli.training.cv import Task, Trials, trials_for
from svmcli.training.job import Job, prepare
from svmcli.training.judge import Judge, Verdict
from svmcli.training.rounds import make_ladder
from svmcli.training.search import Choice, Tuner

Result = TypeVar("Result")

RESAMPLES = 200
# With a few rivals, a lead of fewer standard errors than this may be luck.
CONVINCING = 2.5
# What the user said about the question, as against what they said about the model.
QUESTION = ("task", "folds", "metric", "class_weight", "positive", "time_limit", "memory", "jobs", "cluster", "seed")


class Study:
    MOST_KERNEL_ROWS, MOST_ROWS = 6000, 20_000

    def __init__(
        self,
        request: training.Request,
        data: TrainingData,
        statistics: Statistics,
        most_rows: int,
        workers: Workers,
        listener: Listener,
    ) -> None:
        options = request.options
        self.workers, self.listener, self._statistics, self._most_rows = workers, listener, statistics, most_rows
        self._deadline = options.time_limit and time.time() + options.time_limit
        self.job = training.with_validation(prepare(data, options, statistics, most_rows), request, listener)
        strata, held = strata_of(self.job.sample.y, options.task), len(self.job.validation or ())
        self.round = make_ladder(strata, "linear", options.folds, held, options.seed)[-1]
        if not self.round.held_out or not self.job.can_be_judged:
            raise SvmcliError(f"{data.name} has too few labelled rows to hold any out.", "Add rows, or name --target.")

    def variant(self, **model_options: Any) -> Job:
        """The same data and question, for another model."""
        options = TrainOptions(**{name: getattr(self.job.options, name) for name in QUESTION}, **model_options)
        job = prepare(self.job.data, options, self._statistics, self._most_rows)
        return replace(job, validation=self.job.validation)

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

    def tune(self, job: Job, share_of_time: float) -> Choice:
        """`share_of_time` is of what is left before --time-limit."""
        deadline = self._deadline and time.time() + share_of_time * (self._deadline - time.time())
        choice = Tuner(job, self.workers, self.listener, deadline).choose()
        if choice.cut_short:
            self.listener.warn("--time-limit cut the tuning short, so a model may do better than it shows here.")
        return choice

    def tune_and_score(self, job: Job, share_of_time: float) -> Verdict:
        choice = self.tune(job, share_of_time)
        last, common = choice.round, self.round
        if choice.verdict and last and last.held_out == common.held_out and np.array_equal(last.rows, common.rows):
            return choice.verdict
        return self._cross_validate(job, choice.setting)

    def _cross_validate(self, job: Job, setting: Setting) -> Verdict:
        pool = job.rows_with_validation().take(self.round.rows)
        trials = trials_for(pool, self.round, job.scalers, job.plan.route, job.problem, self.workers.width())
        outcomes = self.workers.map(
            Trials.run, trials, [Task(setting, part) for part in range(len(self.round.held_out))]
        )
        for outcome in outcomes:
            if isinstance(outcome, SvmcliError):
                raise outcome
        return Judge(job.metric, job.positive).weigh([pool.y[held] for held in self.round.held_out], outcomes)

    def baseline(self, verdict: Verdict) -> float:
        return metrics.baseline(self.job.metric, verdict.y, len(self.job.problem.tie_order), self.job.positive)

    def beats(self, one: Verdict, other: Verdict, errors: float = CONVINCING) -> bool:
        return one.score - other.score > errors * self.uncertainty(one, against=other)

    def uncertainty(self, verdict: Verdict, against: Verdict | None = None) -> float:
        """The standard error of a score, or of its lead over another, by resampling the held-out rows."""

        def score(of: Verdict | None, rows: Any) -> float:
            if of is None:
                return 0.0
            return metrics.score(
                self.job.metric, of.y[rows], of.predicted[rows], of.class_scores[rows], self.job.positive
            )

        generator, count = np.random.default_rng(self.job.options.seed), len(verdict.y)
        draws = (generator.integers(count, size=count) for _ in range(RESAMPLES))
        return float(np.std([score(verdict, rows) - score(against, rows) for rows in draws]))
