"""Which scalings a search tries."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmcli.core.dataset import Array, Matrix
from svmcli.core.errors import SvmcliError
from svmcli.core.options import TrainOptions
from svmcli.features.scaler import Scaler, heavy_tails
from svmcli.features.statistics import Statistics
from svmcli.features.training_data import TrainingData
from svmcli.model.kernels import Linear
from svmcli.solvers.base import Plan


def scalers_to_try(
    data: TrainingData, X: Matrix, statistics: Statistics, plan: Plan, options: TrainOptions, clock: str | None
) -> dict[str, Scaler]:
    """`clock` is the column whose later values a model is meant for."""
    if data.encoder.sequence:  # the features are characters, not sizes
        return {"none": Scaler.identity(0)}
    unscaled = data.encoder.unscaled()
    kernel = plan.kernel or Linear
    elapsed = elapsed_time(data, plan, options, clock)
    scalers: dict[str, Scaler] = {}
    for method in _scaling_methods(data, statistics, unscaled, plan, options):
        scaler = Scaler.fit(method, statistics, unscaled, X)
        if elapsed and method != "none":
            scaler = replace(scaler, factor=np.where(np.arange(len(unscaled)) == elapsed[0], 0, scaler.factor))
        if not any(_alike(scaler, other, statistics) for other in scalers.values()):
            scalers[method] = scaler
    if kernel.needs_non_negative:
        method, scaler = next(iter(scalers.items()))
        lowest = scaler.apply(statistics.low[None, :])[0]
        if lowest.min() < -1e-12:
            raise SvmcliError(
                f"The {kernel.name} kernel needs features of 0 or more, but with --scale {method} "
                f"{data.encoder.feature_names()[int(lowest.argmin())]!r} goes down to {lowest.min():.3g}.",
                hint="Use --scale auto, which brings numbers to [0, 1] for this kernel.",
            )
    return scalers


def elapsed_time(data: TrainingData, plan: Plan, options: TrainOptions, clock: str | None) -> list[int]:
    """The feature to leave out, if any.

    Every new row lies beyond training's, and a drift in the labels, carried on, ends in one answer for all.
    """
    columns = data.encoder.groups() if clock and plan.task.has_classes and not options.fixes_model else []
    return [features.start for name, features in columns if name == clock and len(columns) > 1]


def _scaling_methods(
    data: TrainingData, statistics: Statistics, unscaled: Array, plan: Plan, options: TrainOptions
) -> list[str]:
    if options.scale != "auto":
        return [options.scale]
    kernel, sparse, positive = plan.kernel or Linear, data.encoder.sparse_input, statistics.low.min() >= 0
    if kernel.needs_non_negative:
        return ["maxabs" if sparse and positive else "range"]
    if not plan.task.is_supervised and kernel.parts_from_origin:
        return ["maxabs" if positive or sparse else "range"]
    methods = ["maxabs" if sparse else "mixed"]
    if options.C or options.gamma or options.sigma or not plan.task.is_supervised:
        return methods
    ranges = (statistics.high - statistics.low)[statistics.high > statistics.low]
    if not sparse:
        methods.append("range")
    if sparse and plan.kernel and kernel.is_linear and positive:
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
