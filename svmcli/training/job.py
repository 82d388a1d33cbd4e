"""Training data made ready for a plan: the rows to hold in memory, the scalings to try, the problem to solve."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, join
from svmcli.core.errors import SvmcliError, require_extra
from svmcli.core.machine import available_memory, size_in_words
from svmcli.core.options import TrainOptions
from svmcli.core.sampling import strata_of, stratified_order
from svmcli.core.workers import Workers
from svmcli.features.scaler import Scaler, heavy_tails
from svmcli.features.statistics import Statistics
from svmcli.features.training_data import TrainingData
from svmcli.model.kernels import KERNELS
from svmcli.solvers.base import Examples, Problem
from svmcli.training.plan import Plan, make_plan

# The landmark route tunes on this many rows, and streams the rest.
SAMPLE_ROWS = 60_000
DEFAULT_NU = 0.05
OUTLIER_CLASSES = ("-1", "1")


@dataclass(frozen=True)
class Job:
    data: TrainingData
    options: TrainOptions
    plan: Plan
    problem: Problem
    sample: Dataset  # unscaled; all the rows, except on the landmark route
    scalers: dict[str, Scaler]  # the first is the default
    metric: str
    positive: int | None  # of two classes
    normal: int | None  # for outliers: the label in the file that marks an ordinary row
    validation: Dataset | None = None

    @property
    def can_be_judged(self) -> bool:
        """An outlier can be held out only if there are two."""
        return self.options.task != "outliers" or int(np.count_nonzero(self.sample.y == 0)) >= 2

    def rows_with_validation(self) -> Dataset:
        return join([self.sample, self.validation]) if self.validation else self.sample

    def examples(self, scaling: str, workers: Workers) -> Examples:
        scaler = self.scalers[scaling]

        def blocks() -> Iterator[Dataset]:
            return (Dataset(scaler.apply(block.X), block.y) for block in self.data.blocks())

        sample = Dataset(scaler.apply(self.sample.X), self.sample.y)
        return Examples(sample, self.data.rows, blocks if len(sample) < self.data.rows else None, workers)


def survey(data: TrainingData) -> Statistics:
    return Statistics.of(block.X for block in data.blocks())


def prepare(data: TrainingData, options: TrainOptions, statistics: Statistics, most_rows: int | None = None) -> Job:
    """With `most_rows`, the job is for a study of a sample, and no model of all the rows will be fitted."""
    plan = make_plan(data.rows, data.encoder.n, options)
    if plan.route == "neural":
        require_extra("neural", "--route neural", "sklearn")
    if most_rows is None:
        _check_memory(data, plan, statistics, options)
        most_rows = SAMPLE_ROWS if plan.route == "landmarks" else data.rows
    sample = _sample(data, options, most_rows) if data.rows > most_rows else data.load()
    names = data.labels.names
    positive = data.labels.index(options.positive) if options.positive is not None else None
    normal = None
    if options.task == "outliers":
        normal, positive = _normal_class(data, positive), 1
        sample = Dataset(sample.X, (sample.y == (normal or 0)).astype(np.intp))
    elif len(names) == 2:
        positive = 1 if positive is None else positive
    elif positive is not None:
        raise SvmcliError(f"--positive needs two classes, and {data.name} has {len(names)}.", "Leave it out.")
    usual_metric = {"regress": "r2", "outliers": "auc"}.get(options.task, "accuracy")
    return Job(
        data,
        options,
        plan,
        _problem(data, sample, plan, options, positive),
        sample,
        _scalers(data, sample.X, statistics, plan, options),
        options.metric or ("balanced-accuracy" if options.class_weight else usual_metric),
        positive,
        normal,
    )


def bytes_for_rows(data: TrainingData, plan: Plan, statistics: Statistics) -> float:
    """The rows as read and as scaled, and LIBLINEAR's own copies of them."""
    dense_bytes = 8.0 * data.rows * data.encoder.width
    sparse_bytes = 12.0 * float(statistics.filled.sum())
    size = sparse_bytes if data.encoder.sparse_input or 4 * sparse_bytes < dense_bytes else dense_bytes
    return size * {"landmarks": 1.5, "linear": 6}.get(plan.route, 3)


def _check_memory(data: TrainingData, plan: Plan, statistics: Statistics, options: TrainOptions) -> None:
    needed, advice = bytes_for_rows(data, plan, statistics), "--route landmarks, which keeps one copy of the rows"
    if plan.route == "landmarks":
        needed = 0 if options.cluster else needed
        advice = "--cluster, which shares the rows among workers"
        if (matrices := 64.0 * min(options.landmarks or 0, data.rows) ** 2) > needed:
            needed, advice = needed + matrices, "fewer --landmarks"
    if needed > available_memory():
        raise SvmcliError(
            f"Training on {data.name} by the {plan.route} route needs about {size_in_words(needed)}, "
            f"and this machine allows {size_in_words(available_memory())}.",
            hint=f"Leave columns out with --ignore, or use {advice}.",
        )


def _sample(data: TrainingData, options: TrainOptions, size: int) -> Dataset:
    chosen = np.zeros(data.rows, bool)
    chosen[stratified_order(strata_of(data.y, options.task), options.seed, head_start=True)[:size]] = True
    parts, start = [], 0
    for block in data.blocks():
        parts.append(block.take(np.flatnonzero(chosen[start : start + len(block)])))
        start += len(block)
    return join(parts)


def _normal_class(data: TrainingData, named: int | None) -> int | None:
    """The class that --positive names; else 1, as LIBSVM has it, where labels are -1 and 1; else the commonest."""
    names = [name.lstrip("+") for name in data.labels.names]
    if named is not None or not names:
        return named
    return 1 if tuple(names) == OUTLIER_CLASSES else int(np.bincount(data.y).argmax())


def _problem(data: TrainingData, sample: Dataset, plan: Plan, options: TrainOptions, positive: int | None) -> Problem:
    tie_order: tuple[int, ...] = ()
    nu, epsilon, spread, unit = options.nu, options.epsilon or 0.0, 1.0, 1.0
    if positive is not None:
        tie_order = (positive, 1 - positive)
    elif options.task == "classify":  # as in the stock solvers, the class met first wins a tie
        tie_order = tuple(np.argsort(np.unique(data.y, return_index=True)[1]).tolist())
    if options.task == "outliers" and nu is None:
        nu = round(float(np.clip(1 - sample.y.mean(), 0.01, 0.5)), 3) if not sample.y.all() else DEFAULT_NU
    if options.task == "regress":
        # With one C given, LIBSVM's own defaults apply. Otherwise the target's units must not matter.
        spread = float(f"{data.y.std() or 1:.3g}")
        unit = 1.0 if len(options.C) == 1 else spread
        epsilon = float(f"{0.1 * unit:.3g}") if options.epsilon is None else options.epsilon
    return Problem(
        task=options.task,
        loss=plan.loss,
        penalty=options.penalty,
        multiclass=plan.multiclass,
        class_weights=_class_weights(data, options) if options.task == "classify" else (),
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


def _scalers(
    data: TrainingData, X: Matrix, statistics: Statistics, plan: Plan, options: TrainOptions
) -> dict[str, Scaler]:
    if data.encoder.sequence:  # the features are characters, not sizes
        return {"none": Scaler.identity(0)}
    unscaled = data.encoder.unscaled()
    non_negative = KERNELS[plan.kernel or "linear"].needs_non_negative
    scalers: dict[str, Scaler] = {}
    for method in _scaling_methods(data, statistics, unscaled, plan, options):
        scaler = Scaler.fit(method, statistics, unscaled, X)
        if not any(_alike(scaler, other, statistics) for other in scalers.values()):
            scalers[method] = scaler
    if non_negative:
        method, scaler = next(iter(scalers.items()))
        lowest = scaler.apply(statistics.low[None, :])[0]
        if lowest.min() < -1e-12:
            raise SvmcliError(
                f"The {plan.kernel} kernel needs features of 0 or more, but with --scale {method} "
                f"{data.encoder.feature_names()[int(lowest.argmin())]!r} goes down to {lowest.min():.3g}.",
                hint="Use --scale auto, which brings numbers to [0, 1] for this kernel.",
            )
    return scalers


def _scaling_methods(
    data: TrainingData, statistics: Statistics, unscaled: Array, plan: Plan, options: TrainOptions
) -> list[str]:
    if options.scale != "auto":
        return [options.scale]
    sparse, positive = data.encoder.sparse_input, statistics.low.min() >= 0
    if KERNELS[plan.kernel or "linear"].needs_non_negative:
        return ["maxabs" if sparse and positive else "range"]
    if options.task == "outliers" and plan.kernel in ("linear", "polynomial", "sigmoid"):
        # These one-class models part the rows from the origin, so the rows must not surround it.
        return ["maxabs" if positive or sparse else "range"]
    methods = ["maxabs" if sparse else "mixed"]
    if options.C or options.gamma or options.task == "outliers":
        return methods
    ranges = (statistics.high - statistics.low)[statistics.high > statistics.low]
    if not sparse:
        methods.append("range")
    if sparse and plan.route == "linear" and positive:
        methods.append("tfidf")
    elif heavy_tails(statistics, unscaled).any():
        methods.append("log")
    # Features in one unit, such as pixels or word weights, often do best as they are.
    if len(ranges) and not unscaled.any() and ranges.max() < 10 * np.median(ranges):
        methods.append("none")
    return methods


def _alike(a: Scaler, b: Scaler, statistics: Statistics) -> bool:
    """Whether two scalings differ by little more than a common factor, which C and sigma would absorb."""
    if a.unit_rows != b.unit_rows or not np.array_equal(a.knee, b.knee):
        return False
    shares = [scaler.factor**2 * statistics.variance for scaler in (a, b)]
    first, second = (share / (share.sum() or 1) for share in shares)
    return bool(np.abs(first - second).sum() < 0.15)
