"""The workflow of `advise`: what would be trained, why, and at what cost. Nothing is fitted."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from svmcli.core.errors import UsageError
from svmcli.core.options import TrainOptions
from svmcli.core.threads import job_count
from svmcli.features.fitting.cache import MEMORY_BUDGET
from svmcli.model.kernels import Linear
from svmcli.solvers.base import Size
from svmcli.training import findings
from svmcli.training.choose import candidates
from svmcli.training.experiment import Experiment
from svmcli.training.held_rows import bytes_for_rows
from svmcli.training.plan import Plan, make_plan, possible_tasks

START_SECONDS, START_BYTES = 0.5, 90e6
READ_SECONDS = 8e-8  # for one value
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
    plan = make_plan(m, n, possible_tasks(options)[0], options)
    return {"examples": m, "features": n} | plan.as_json() | _cost(plan, options, Size(m, n, 2), 24.0 * m * n)


def advise_on_data(experiment: Experiment) -> dict[str, Any]:
    data, plan, options, statistics = experiment.data, experiment.plan, experiment.options, experiment.statistics
    found = [*data.findings, *findings.about_scales(data, statistics), findings.about_folds(experiment.folds)]
    if classifying := plan.task.learns_classes:
        found += findings.about_classes(experiment) + findings.rare_classes(data, options.folds)
    learned, plain = candidates(experiment)
    likely = learned if learned and learned.learns_C else plain
    if likely.plan.route is not plan.route:
        found.append(likely.plan.reason)
    size, row_bytes = likely.size, bytes_for_rows(data, plan, statistics, options)
    if learned and not learned.learner.kernel:  # a linear model of the shapes is searched too, on far more values
        ramps = learned.learner.shapes.ramps
        size = replace(size, n=size.n + (ramps.stop - ramps.start) / 2)
        row_bytes *= size.n / likely.size.n
    return (
        {"examples": data.rows, "features": data.encoder.n}
        | plan.as_json()
        | _cost(likely.plan, options, size, row_bytes)
        | {
            "learned": learned.plan.as_json() if learned else None,
            "target": data.encoder.target,
            "classes": list(data.labels.names) if classifying else None,
            "class_counts": np.bincount(data.y).tolist() if classifying else None,
            "folds_by": experiment.folds.splitter.name,
            "columns": data.encoder.describe(),
            "findings": list(filter(None, found)),
        }
    )


def _cost(plan: Plan, options: TrainOptions, size: Size, row_bytes: float) -> dict[str, float]:
    """Rough, since how hard the classes are to part is unknown. It reads no clock, so a file's advice never varies."""
    cost, widths = plan.route.cost(size, options, plan.loss, plan.multiclass), options.gamma or options.sigma
    given = options.C and (widths or "gamma" not in (plan.kernel or Linear)().parameters())
    searching = not given or max(len(options.C), len(widths)) > 1 or options.asks_for_folds
    # More threads help, though not in proportion: a two-class solve runs on one.
    speed = (job_count() / 2) ** 0.6
    search = min(cost.search_seconds / speed, options.time_limit or math.inf) if searching else 0
    working = min(max(cost.fit_bytes, cost.search_bytes if searching else 0), options.memory_budget)
    reading = min(8 * size.m * size.n, MEMORY_BUDGET) + ROW_BYTES * size.m
    return {
        "estimated_seconds": START_SECONDS + READ_SECONDS * size.m * size.n + cost.fit_seconds / speed + search,
        "estimated_memory_bytes": int(START_BYTES + reading + row_bytes + working),
    }
