"""Several models on the same rows and the same folds, as --diagnose and --compare need."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import fields, replace
from typing import Any, TypeVar

from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.options import TrainOptions
from svmcli.training.candidates import Candidate, candidates
from svmcli.training.prepare import TrainingSet
from svmcli.training.select import Selection, scored_on, select
from svmcli.validation.bootstrap import is_better
from svmcli.validation.cross_validation import Tuned
from svmcli.validation.scoring import CVResult

Result = TypeVar("Result")

# The sample studied, where LIBSVM solves and where it does not: about a minute's work.
MOST_KERNEL_ROWS, MOST_ROWS = 6000, 20_000
# With a few models, a lead of fewer standard errors than this may be luck.
CONVINCING = 2.5
# What the user said about the question, as against what they said about the model.
QUESTION = (
    *("task", "folds", "shuffle", "metric", "class_weight", "cost", "threshold", "positive"),
    *("time_limit", "memory", "jobs", "cluster", "seed"),
)


class CommonFolds:
    def __init__(self, training: TrainingSet, options: TrainOptions, listener: Listener) -> None:
        self.training, self.options, self.listener = training, options, listener
        self._deadline = options.time_limit and time.time() + options.time_limit
        if not (cv := training.validation.whole) or not training.can_be_judged:
            message = f"{training.data.name} has too few labelled rows to hold any out."
            raise SvmcliError(message, "Add rows, or name --target.")
        self.cv = cv
        self.metric = self.cv.scoring.metric
        self.candidates = candidates(training, options)
        self._selection: Selection | None = None

    def selection(self) -> Selection:
        """What `train` gives with the user's options."""
        self._selection = self._selection or self.select(self.candidates, 0.3)
        return self._selection

    def variant(self, **model_options: Any) -> list[Candidate]:
        """The candidates of `train` with these options for the model, and the user's for the question."""
        question = {name: getattr(self.options, name) for name in QUESTION}
        return candidates(self.training, TrainOptions(**question, **model_options))

    def select(self, contest: list[Candidate], share_of_time: float) -> Selection:
        """`share_of_time` is of what is left before --time-limit."""
        deadline = self._deadline and time.time() + share_of_time * (self._deadline - time.time())
        selection = select(contest, self.listener, deadline)
        if selection.cut_short:
            self.listener.warn("--time-limit cut the tuning short, so a model may do better than it shows here.")
        return selection

    def score(self, tuned: Tuned) -> CVResult:
        best = scored_on(self.cv, tuned).best
        assert best
        return best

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

    def goodness(self, result: CVResult) -> float:
        """The score, or for an error the share of the baseline's that it removes: 1 is perfect, and more is better."""
        return 1 - result.score / (result.baseline or 1) if self.metric.is_error else result.score

    def beats(self, one: CVResult, other: CVResult, errors: float = CONVINCING) -> bool:
        """By the score that is printed: what only breaks its ties is no lead."""
        validation = replace(self.cv.validation, scoring=self.cv.scoring.by_metric_alone())
        return self.goodness(one) > self.goodness(other) and is_better(validation, one, other, errors)


def model_options(options: TrainOptions) -> dict[str, Any]:
    """Those that were given, and are about the model."""
    names = (field.name for field in fields(options) if field.name not in (*QUESTION, "probabilities"))
    return {name: getattr(options, name) for name in names if options.given(name)}
