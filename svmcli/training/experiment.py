"""Training data made ready for a plan: the rows to hold in memory, their folds, and the problem to solve."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from svmcli.core.dataset import Array, Dataset, join
from svmcli.core.errors import SvmcliError, require_extra
from svmcli.core.listener import Listener
from svmcli.core.options import TrainOptions
from svmcli.core.wording import listed
from svmcli.core.workers import Workers
from svmcli.features.new_data import read_new
from svmcli.features.scaler import LEARNED, Scaler
from svmcli.features.statistics import Statistics
from svmcli.features.training_data import TrainingData
from svmcli.io.formats.mat import validation_variables
from svmcli.model.kernels import Decaying, Gaussian
from svmcli.model.tasks import Task
from svmcli.solvers import least_squares
from svmcli.solvers.base import Size
from svmcli.solvers.problem import Examples, Problem
from svmcli.training.held_rows import check_memory, rows_held, sample_of, share_held, solvers_sample
from svmcli.training.learned import FINISHING, WHOLE, Learned, Learner
from svmcli.training.plan import Plan, make_plan
from svmcli.training.request import Request
from svmcli.training.scalings import elapsed_time, scalers_to_try
from svmcli.training.scoring import Scoring
from svmcli.training.shapes import Shapes
from svmcli.validation.folds import Folds, choose_folds
from svmcli.validation.splits import File

DEFAULT_NU = 0.05


@dataclass(frozen=True)
class Experiment:
    data: TrainingData
    statistics: Statistics
    options: TrainOptions
    plan: Plan
    problem: Problem
    sample: Dataset  # unscaled; all the rows, unless the solver streams
    fixed_scalers: dict[str, Scaler]  # the first is the default; none, if the scaling is learned
    scoring: Scoring
    folds: Folds
    normal: int | None  # for outliers: the label in the file that marks an ordinary row
    validation: Dataset | None = None
    lessons: tuple[Learned, ...] = ()  # the folds' scalings, from which that of all the rows starts

    @property
    def can_be_judged(self) -> bool:
        """An outlier can be held out only if there are two."""
        return self.plan.task.is_supervised or int(np.count_nonzero(self.sample.y == 0)) >= 2

    @cached_property
    def pool(self) -> Dataset:
        """The rows that a search splits."""
        return self.folds.rows(join([self.sample, self.validation]) if self.validation else self.sample)

    @property
    def size(self) -> Size:
        kernel, data = self.plan.kernel, self.data
        # With no kernel, the solver never sees the zeros.
        n = self.statistics.filled.sum() / data.rows if kernel and kernel.is_linear else data.encoder.n
        return Size(data.rows, float(n), self.scoring.classes)

    def in_order(self, data: Dataset, rows: Array) -> Dataset:
        """For learning a scaling on these `rows` of the pool: `times` are there just if their order matters."""
        times = (rows if data.times is None else data.times) if self.folds.splitter.is_ordered else None
        return replace(data, times=times)

    @property
    def scalers(self) -> dict[str, Scaler]:
        return self.fixed_scalers or {LEARNED: self.learned.scaler}

    @property
    def learns_C(self) -> bool:
        """Whether C and sigma come with the scaling, as they do where its learning has the model's own loss."""
        is_own = self.plan.loss == least_squares.LOSS and self.plan.kernel and issubclass(self.plan.kernel, Decaying)
        return bool(is_own and not self.fixed_scalers and not self.options.fixes_model)

    @cached_property
    def learner(self) -> Learner:
        problem, encoder, kernel = self.problem, self.data.encoder, self.plan.kernel or Gaussian
        is_amount = not problem.task.has_classes
        # A few landmarks cannot stand for every category, so they too get a linear part.
        has_categories = bool(self.plan.route.landmark_counts and encoder.unscaled().any())
        with_trend = (is_amount or has_categories) and problem.loss == least_squares.LOSS
        shapes = Shapes.straight(encoder, self.statistics, self.sample.X)
        if not (encoder.index_map and kernel.stock_name) or with_trend:
            goes_on = is_amount and (with_trend or kernel.is_linear) and not problem.logarithmic
            unused = elapsed_time(self.data, self.plan, self.options, self.folds.clock)
            shapes = Shapes.bent(encoder, self.statistics, self.sample.X, goes_on, unused)
        own = kernel() if issubclass(kernel, Decaying) else None if kernel.is_linear else Gaussian()
        return Learner(shapes, own, self._balanced_problem(), with_trend)

    @cached_property
    def learned(self) -> Learned:
        """From all the rows. No held-out row is ever scored with it."""
        rows = self.in_order(self.pool.take(slice(len(self.sample))), np.arange(len(self.sample)))
        return self.learner.learn(rows, FINISHING if self.lessons else WHOLE, self.lessons)

    @property
    def may_have_cells(self) -> bool:
        return bool(self.learns_C and self.plan.route.landmark_counts and not self.options.landmarks)

    def _balanced_problem(self) -> Problem:
        """Two classes count alike, which ranks a rare one better. The calibrated cut restores their frequencies."""
        if not self.scoring.cut or self.options.class_weight:
            return self.problem
        counts = np.bincount(self.data.y)
        return replace(self.problem, class_weights=tuple((counts.min() / counts).tolist()))

    def settled(self) -> Experiment:
        """A model whose C is learned is fitted with the class weights of that learning."""
        return replace(self, problem=self._balanced_problem()) if self.learns_C else self

    def examples(self, scaling: str, workers: Workers) -> Examples:
        scaled = partial(_scaled, self.scalers[scaling])
        trend = None if self.fixed_scalers else self.learned.trend
        sample = solvers_sample(self.sample, self.plan, self.options)
        if len(sample) == self.data.rows:
            return Examples(scaled(sample), self.data.rows, None, workers, trend=trend)
        data, fits = self.data, share_held(self.data, self.plan, self.statistics, self.options) == 1
        return Examples(scaled(sample), data.rows, data.blocks, workers, data.readers(), trend, fits, scaled)

    def under(self, options: TrainOptions) -> Experiment:
        """The same rows, folds and question, for another model."""
        plan, positive = plan_for(self.data, self.plan.task, options), self.scoring.positive
        problem = _problem(self.data, self.sample, plan, options, positive)
        scalers = scalers_to_try(self.data, self.sample.X, self.statistics, plan, options, self.folds.clock)
        return replace(self, options=options, plan=plan, problem=problem, fixed_scalers=scalers).settled()


def _scaled(scaler: Scaler, rows: Dataset) -> Dataset:
    return rows.with_features(scaler.apply(rows.X))


def plan_for(data: TrainingData, task: Task, options: TrainOptions) -> Plan:
    plan = make_plan(data.rows, data.encoder.n, task, options, weighted=data.weights is not None)
    if plan.route.extra:
        require_extra(plan.route.extra[0], f"--route {plan.route.route}", plan.route.extra[1])
    return plan


def prepare(
    request: Request, data: TrainingData, task: Task, listener: Listener, most_rows: int | None = None
) -> Experiment:
    """With `most_rows`, only a sample is studied, and no model of all the rows will be fitted."""
    options, statistics = request.options, data.statistics()
    plan = plan_for(data, task, options)
    if most_rows is None:
        most_rows = rows_held(data, plan, statistics, options)
        check_memory(data, plan, statistics, options)
    rows, sample = sample_of(data, options, most_rows) if data.rows > most_rows else (slice(None), data.load())
    positive, normal = _positive(data, task, options), None
    if not task.is_supervised:
        normal, positive = _normal_class(data, task, positive), 1
        sample = replace(sample, y=(sample.y == (normal or 0)).astype(np.intp))
    validation = None if request.validation is None else _validation(request, data, task, normal, listener)
    folds = Folds(File(len(sample)), "on rows like the validation file's", "--validation")
    if not validation:
        folds = choose_folds(data, sample, rows, request.read, options.shuffle)
    experiment = Experiment(
        data,
        statistics,
        options,
        plan,
        _problem(data, sample, plan, options, positive),
        _without_zero_weights(sample),
        scalers_to_try(data, sample.X, statistics, plan, options, folds.clock),
        Scoring.choose(data, task, positive, options, folds.splitter.is_ordered),
        folds,
        normal,
        validation,
    )
    compares = options.folds or options.metric or validation or max(len(options.gamma), len(options.sigma)) > 1
    if compares and not experiment.can_be_judged:
        raise SvmcliError(
            f"Settings cannot be compared, because {data.name} has fewer than two rows labelled as outliers.",
            hint="Name the label column with --target, or leave out --folds, --metric, --validation and lists.",
        )
    return experiment.settled()


def _positive(data: TrainingData, task: Task, options: TrainOptions) -> int | None:
    names = data.labels.names
    if options.positive is None:
        return data.labels.positive(data.y, data.weights) if len(names) == 2 and task.is_supervised else None
    if not names:
        raise SvmcliError(
            f"--positive names a label, but no label column of {data.name} was named.", "Name it with --target."
        )
    if len(names) != 2 and task.is_supervised:
        raise SvmcliError(f"--positive needs two classes, and {data.name} has {len(names)}.", "Leave it out.")
    return data.labels.index(options.positive)


def _without_zero_weights(sample: Dataset) -> Dataset:
    """The solvers divide by a weight."""
    if sample.weights is None:
        return sample
    return replace(sample, weights=np.maximum(sample.weights, 1e-9 * sample.weights.mean()))


def _validation(request: Request, data: TrainingData, task: Task, normal: int | None, listener: Listener) -> Dataset:
    source, y = request.validation if isinstance(request.validation, tuple) else (request.validation, None)
    read = replace(request.read, variables=validation_variables(source) or request.read.variables)
    targets = task.targets
    blocks = read_new(source, data.encoder, data.labels, read, listener, targets=targets, labelled=True, y=y)
    rows = join([Dataset(block.X, block.y, block.weights) for block in blocks if block.y is not None])
    if data.weights is not None:
        rows = replace(rows, weights=rows.row_weights)
    if not (names := task.classes(data.labels.names)):
        return rows
    # No setting can get a class right that training never saw.
    rows = rows.take(np.flatnonzero(rows.y >= 0)) if task.is_supervised else replace(rows, y=1 * (rows.y == normal))
    absent = [name for number, name in enumerate(names) if not (rows.y == number).any()]
    if len(names) - len(absent) < 2:
        raise SvmcliError(
            f"The validation data lacks {listed(absent)}, and fewer than two classes cannot judge a model.",
            hint="Give --validation rows of every class, or leave it out to use folds.",
        )
    if absent:
        listener.warn(f"The validation data lacks {listed(absent)}, so the score and probabilities neglect them.")
    return rows


def _normal_class(data: TrainingData, task: Task, named: int | None) -> int | None:
    """The class that --positive names; else 1, as LIBSVM has it, where labels are -1 and 1; else the commonest."""
    names = [name.lstrip("+") for name in data.labels.names]
    if named is not None or not names:
        return named
    return 1 if tuple(names) == task.fixed_classes else int(np.bincount(data.y).argmax())


def _problem(data: TrainingData, sample: Dataset, plan: Plan, options: TrainOptions, positive: int | None) -> Problem:
    task = plan.task
    tie_order: tuple[int, ...] = ()
    nu, epsilon, spread, unit = options.nu, options.epsilon or 0.0, 1.0, 1.0
    if positive is not None:
        tie_order = (positive, 1 - positive)
    elif task.learns_classes:  # as in the stock solvers, the class met first wins a tie
        tie_order = tuple(np.argsort(np.unique(data.y, return_index=True)[1]).tolist())
    if not task.is_supervised and nu is None:
        nu = round(float(np.clip(1 - sample.y.mean(), 0.01, 0.5)), 3) if not sample.y.all() else DEFAULT_NU
    if not task.has_classes:
        # With one C given, LIBSVM's own defaults apply. Otherwise the target's units must not matter.
        spread = float(f"{data.y.std() or 1:.3g}")
        unit = 1.0 if len(options.C) == 1 else spread
        epsilon = float(f"{0.1 * unit:.3g}") if options.epsilon is None else options.epsilon
    return Problem(
        task=task,
        loss=plan.loss,
        penalty=options.penalty,
        multiclass=plan.multiclass,
        class_weights=_class_weights(data, options) if task.learns_classes else (),
        tie_order=tie_order,
        nu=nu,
        epsilon=epsilon,
        tolerance=options.tolerance,
        memory=options.memory_budget,
        seed=options.seed,
        target_spread=spread,
        tolerance_unit=min(unit, spread),
    )


def _class_weights(data: TrainingData, options: TrainOptions) -> tuple[float, ...]:
    counts = np.bincount(data.y)
    if isinstance(options.class_weight, str):
        return tuple((data.rows / (len(counts) * counts)).tolist())
    weights = [1.0] * len(counts)
    for label, weight in (options.class_weight or {}).items():
        weights[data.labels.index(label)] = weight
    return tuple(weights)
