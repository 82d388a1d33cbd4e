"""The workflow of `advise`: what would be trained, why, and at what cost. Nothing is fitted."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from svmcli.core.errors import UsageError
from svmcli.core.options import TrainOptions
from svmcli.core.threads import job_count
from svmcli.features.fitting.cache import MEMORY_BUDGET
from svmcli.model.kernels import Linear
from svmcli.solvers.base import Cost, Plan, Size
from svmcli.training import findings
from svmcli.training.candidates import candidates
from svmcli.training.memory import bytes_for_rows
from svmcli.training.prepare import TrainingSet
from svmcli.training.rule import make_plan, plan_for, possible_tasks, size_for
from svmcli.training.screening import hopeless

START_SECONDS, START_BYTES = 0.5, 90e6
VALUE_SECONDS, COLUMN_SECONDS = 8e-8, 8e-5  # to read and describe one
ROW_BYTES = 50  # its label, line number and place in the sampling order are held even where it is streamed
MOST_SIZE = 10**15


def sizes_suffice(data: Any, examples: int | None, features: int | None) -> bool:
    """Whether advice was asked for on sizes alone, in place of data."""
    sizes = [size for size in (examples, features) if size is not None]
    if len(sizes) != (2 if data is None else 0):
        raise UsageError("advise needs either DATA, or both --examples and --features.", "See svmcli advise --help.")
    if not all(1 <= size <= MOST_SIZE for size in sizes):
        raise UsageError(f"--examples and --features must be from 1 to {MOST_SIZE:.0e}.")
    return data is None


def advise_on_sizes(m: int, n: int, options: TrainOptions) -> dict[str, Any]:
    """The JSON object of `advise`, but for the command to paste."""
    plan, size = make_plan(m, n, possible_tasks(options)[0], options), Size(m, n, 2)
    costs = [plan.route.cost(size, options, plan.loss, plan.multiclass)]
    return {"examples": m, "features": n} | _keys(plan) | _cost(costs, plan, options, size, 24.0 * m * n)


def advise_on_data(training: TrainingSet, options: TrainOptions) -> dict[str, Any]:
    data, statistics, folds = training.data, training.statistics, training.validation.folds
    found = [*data.findings, *findings.about_scales(data, statistics), findings.about_folds(folds)]
    if classifying := training.task.learns_classes:
        found += findings.about_classes(training) + findings.rare_classes(data, options.folds)
    contest, plan = candidates(training, options), plan_for(data, statistics, training.task, options)
    skipped = hopeless(contest)
    costs = [candidate.cost() for candidate in contest if candidate not in skipped]
    size, row_bytes = size_for(plan, data, statistics), bytes_for_rows(data, plan, statistics, options)
    return (
        {"examples": data.rows, "features": data.encoder.n}
        | _keys(plan)
        | _cost(costs, plan, options, size, row_bytes, searches=2 if folds.alternative else 1)
        | {
            "candidates": [entry for candidate in contest for entry in candidate.describe()],
            "target": data.encoder.target,
            "classes": list(data.labels.names) if classifying else None,
            "class_counts": np.bincount(data.y).tolist() if classifying else None,
            "folds_by": folds.splitter.name,
            "columns": data.encoder.describe(),
            "findings": list(filter(None, found)),
        }
    )


def _keys(plan: Plan) -> dict[str, Any]:
    return vars(plan) | {"task": plan.task.name, "route": plan.route.route, "kernel": plan.kernel and plan.kernel.name}


def _cost(
    costs: list[Cost], plan: Plan, options: TrainOptions, size: Size, row_bytes: float, searches: int = 1
) -> dict[str, float]:
    """Rough, since how hard the classes are to part is unknown. It reads no clock, so a file's advice never varies."""
    widths = options.gamma or options.sigma
    given = options.C and (widths or "gamma" not in (plan.kernel or Linear)().parameters())
    searching = not given or max(len(options.C), len(widths)) > 1 or options.asks_for_folds
    # More threads help, though not in proportion: a two-class solve runs on one.
    speed = (job_count() / 2) ** 0.6
    search = (
        min(searches * sum(cost.search_seconds for cost in costs) / speed, options.time_limit or math.inf) * searching
    )
    working = min(max(max(cost.fit_bytes, cost.search_bytes * searching) for cost in costs), options.memory_budget)
    reading = min(8 * size.m * size.n, MEMORY_BUDGET) + ROW_BYTES * size.m
    start = START_SECONDS + VALUE_SECONDS * size.m * size.n + COLUMN_SECONDS * min(size.n, 20_000)
    return {
        "estimated_seconds": start + costs[-1].fit_seconds / speed + search,
        "estimated_memory_bytes": int(START_BYTES + reading + row_bytes + working),
    }
