"""The models that `train` judges and `advise` describes, the rule's first."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from svmcli.core.listener import Listener
from svmcli.core.options import TrainOptions
from svmcli.features.scaler import LEARNED, Scaler
from svmcli.learned.config import Config
from svmcli.learned.estimator import LearnedKernel, cost_of_learning
from svmcli.learned.link import Linked, bounds_of, is_skewed
from svmcli.learned.search import LearnedSearch
from svmcli.learned.shapes import Shapes
from svmcli.learned.widths import WidthLearner
from svmcli.model.decision import Link
from svmcli.model.kernels import Decaying, Gaussian, Laplace
from svmcli.solvers.base import Cost, Plan
from svmcli.solvers.losses import Absolute, Logistic, Squared
from svmcli.solvers.nystroem import Nystroem
from svmcli.solvers.problem import Problem
from svmcli.training import outliers
from svmcli.training.prepare import TrainingSet
from svmcli.training.problem import problem_of
from svmcli.training.rule import AUTO, plan_for, size_for
from svmcli.training.scalings import elapsed_time, scalers_to_try
from svmcli.tuning.search import Search
from svmcli.tuning.svm import Family
from svmcli.validation.cross_validation import Tuned

ROWS_PER_COLUMN = 20  # from which a table's numbers may bend, however many categories or words lie beside them
LEAST_ROWS_TO_LEARN = 10
KERNEL = Laplace  # of the learned model


@dataclass(frozen=True, eq=False)
class Candidate(ABC):
    training: TrainingSet
    plan: Plan
    options: TrainOptions  # with which `train` gives this model and no other

    @abstractmethod
    def tune(self, listener: Listener, deadline: float | None) -> Tuned: ...

    @abstractmethod
    def cost(self) -> Cost: ...

    @property
    @abstractmethod
    def scalings(self) -> list[str]:
        """Those that its search chooses among."""

    @property
    def learner(self) -> WidthLearner | None:
        return None

    @cached_property
    def problem(self) -> Problem:
        return problem_of(self.training, self.plan, self.options)

    def describe(self) -> list[dict[str, Any]]:
        """One entry for each scaling, under the summary's keys."""
        plan, route = self.plan, self.plan.route
        has_pairs = len(self.problem.tie_order) > 2 and "multiclass" not in route.refuses
        model = {
            "route": route.route,
            "kernel": plan.kernel and plan.kernel.name,
            "loss": route.loss_name(plan.task, plan.loss),
        }
        return [
            model | {"multiclass": plan.multiclass if has_pairs else None, "scaling": name} for name in self.scalings
        ]

    def _shapes(self, with_line: bool, config: Config) -> Shapes:
        training, data = self.training, self.training.data
        if data.encoder.index_map and self.plan.kernel and self.plan.kernel.stock_name:
            return Shapes.straight(data.encoder, training.statistics, training.rows.sample.X, config)
        unused = elapsed_time(data, self.plan, self.options, training.validation.folds.clock)
        return Shapes.bent(data.encoder, training.statistics, training.rows.sample.X, config, with_line, unused)


@dataclass(frozen=True, eq=False)
class CourseSVM(Candidate):
    """A route's solver, with C and sigma searched."""

    link: Link = Link()  # noqa: RUF009 (frozen)

    def tune(self, listener: Listener, deadline: float | None) -> Tuned:
        training, plan = self.training, self.plan
        if deadline:  # the search keeps a third of the time, since the final fit's is only an estimate
            deadline -= min(self.cost().fit_seconds, max(deadline - time.time(), 0) * 2 / 3)
        scalings = {LEARNED: self.learner} if self.learner else self.scalers
        families = {name: Family(plan.route, self.problem, scaling) for name, scaling in scalings.items()}
        search = Search(families, training.rows, plan, self.options, listener, deadline)
        tuned = search.run(training.validation if training.can_be_judged else None)
        if self.link == Link() or not (tuned.cv and tuned.best):
            return tuned
        bounded = Linked(tuned.estimator, self.link)
        best = tuned.cv.cross_validate(bounded)
        return replace(
            tuned, estimator=bounded, best=best, tried=[best, *(r for r in tuned.tried if r is not tuned.best)]
        )

    def cost(self) -> Cost:
        plan, training = self.plan, self.training
        return plan.route.cost(
            size_for(plan, training.data, training.statistics), self.options, plan.loss, plan.multiclass
        )

    @property
    def scalings(self) -> list[str]:
        return [LEARNED] if self.options.scale == LEARNED else list(self.scalers)

    @cached_property
    def scalers(self) -> dict[str, Scaler]:
        training = self.training
        X, clock = training.rows.sample.X, training.validation.folds.clock
        return scalers_to_try(training.data, X, training.statistics, self.plan, self.options, clock)

    @cached_property
    def learner(self) -> WidthLearner | None:
        if self.options.scale != LEARNED:
            return None
        kernel, config = self.plan.kernel or Gaussian, Config()
        own = kernel() if issubclass(kernel, Decaying) else None if kernel.is_linear else Gaussian()
        shapes = self._shapes(kernel.is_linear and not self.plan.task.has_classes, config)
        return WidthLearner(shapes, own, kernel.is_linear, self.problem, config)


@dataclass(frozen=True, eq=False)
class Learned(Candidate):
    """The learned kernel."""

    link: Link = Link()  # noqa: RUF009 (frozen)

    def tune(self, listener: Listener, deadline: float | None) -> Tuned:
        is_exact, given = not self.plan.route.landmark_counts, self.options.landmarks
        kernel = LearnedKernel(self.learner, given or self.learner.config.counts[0], with_cells=is_exact)
        first = Linked(kernel, self.link, keeps_mean=self.plan.loss != Absolute.name)
        if not (cv := self.training.validation.whole):
            return Tuned(first)
        search = LearnedSearch(first, cv, self.training.rows.count, listener, deadline)
        return search.run(not (given or is_exact), self._logged(first, kernel, cv.is_ordered))

    def _logged(self, first: Linked, kernel: LearnedKernel, is_series: bool) -> Linked | None:
        """For a positive target with a long tail, or a series, which may grow by a share of itself."""
        y = self.training.data.y
        if self.plan.task.has_classes or y.min() <= 0 or not (is_series or is_skewed(y)):
            return None
        # Past the training range a line in the logarithm soon runs wild, so only a series gets one.
        learner = replace(self.learner, shapes=self._shapes(is_series, self.learner.config))
        return replace(first, estimator=replace(kernel, learner=learner), link=replace(self.link, logarithmic=True))

    def cost(self) -> Cost:
        size = size_for(self.plan, self.training.data, self.training.statistics)
        return cost_of_learning(replace(size, n=len(self.learner.shapes.kinds)), self.options.landmarks)

    @property
    def scalings(self) -> list[str]:
        return [LEARNED]

    @cached_property
    def learner(self) -> WidthLearner:
        config = Config() if self.plan.route.landmark_counts else Config(cell_pairs=np.inf)
        return WidthLearner(self._shapes(not self.plan.task.has_classes, config), KERNEL(), True, self.problem, config)


@dataclass(frozen=True, eq=False)
class Ranking(Candidate):
    """The default for outliers. It has nothing to tune, so labels only judge it."""

    def tune(self, listener: Listener, deadline: float | None) -> Tuned:
        training, ranking = self.training, outliers.OutlierRanking(self.training.data.encoder, self.problem)
        if not (training.can_be_judged and (cv := training.validation.whole)):
            return Tuned(ranking)
        best = cv.cross_validate(ranking)
        return Tuned(ranking, cv, best, [best])

    def cost(self) -> Cost:
        size = size_for(self.plan, self.training.data, self.training.statistics)
        return outliers.cost_of_ranking(size, self.problem.nu or 0)

    @property
    def scalings(self) -> list[str]:
        return [outliers.SCALING]


def candidates(training: TrainingSet, options: TrainOptions) -> list[Candidate]:
    """Naming any part of a model ends the contest."""
    data, task = training.data, training.task
    encoder, plan = data.encoder, plan_for(data, training.statistics, task, options)
    if not (task.is_supervised or plan.kernel):
        return [Ranking(training, plan, options)]
    rule, widths = CourseSVM(training, plan, options), replace(options, scale=LEARNED)
    is_free = task.is_supervised and not encoder.sequence and not replace(options, scale=AUTO).names_model
    takes_kernel = options.route == AUTO or plan.route.takes(KERNEL)
    if not (is_free and takes_kernel and options.scale in (AUTO, LEARNED)):
        return [rule]
    link = Link() if task.has_classes or encoder.index_map else bounds_of(data.y)
    learned = Learned(training, _learned_plan(training, plan, options), widths, link)
    if options.scale == LEARNED:
        return [learned]
    has_numbers = not (encoder.index_map or encoder.unscaled().all())
    has_rows = data.rows > encoder.n or (has_numbers and data.rows > ROWS_PER_COLUMN * len(encoder.used))
    if not has_rows or data.rows < LEAST_ROWS_TO_LEARN:
        return [rule]
    if encoder.index_map:  # the model of a LIBSVM-format file must suit the stock programs
        widths = replace(widths, kernel=Gaussian.name)
        return [rule, CourseSVM(training, plan_for(data, training.statistics, task, widths), widths)]
    if plan.route.takes(KERNEL):  # what another scaling might gain, learned widths gain too
        options = replace(options, scale=rule.scalings[0])
    return [CourseSVM(training, plan, options, link), learned]


def _learned_plan(training: TrainingSet, rule: Plan, options: TrainOptions) -> Plan:
    scoring = training.validation.scoring
    loss = Logistic if scoring.classes == 2 else Squared
    loss_name = Absolute.name if scoring.metric.name == "mae" else loss.name
    route = rule.route if options.route != AUTO else Nystroem
    reason = (
        rule.reason if route == rule.route else f"The rule picks {rule.route.route}: {rule.reason.partition(':')[0]}."
    )
    return Plan(rule.task, route, KERNEL, loss_name, "one-vs-all", reason, "numpy")
