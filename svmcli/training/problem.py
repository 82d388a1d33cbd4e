"""The options and the data as the problem that a solver is given."""

from __future__ import annotations

import numpy as np

from svmcli.core.options import TrainOptions
from svmcli.features.training_data import TrainingData
from svmcli.solvers.base import Plan
from svmcli.solvers.problem import Problem
from svmcli.training.prepare import TrainingSet

DEFAULT_NU = 0.05


def problem_of(training: TrainingSet, plan: Plan, options: TrainOptions) -> Problem:
    data, sample, task, positive = training.data, training.rows.sample, plan.task, training.validation.scoring.positive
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
