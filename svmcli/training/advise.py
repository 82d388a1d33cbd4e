"""The workflow of `advise`: what would be trained, why, and at what cost. Nothing is fitted."""

from __future__ import annotations

from typing import Any

import numpy as np

from svmcli.core.errors import UsageError
from svmcli.core.options import TrainOptions
from svmcli.features.statistics import Statistics
from svmcli.features.training_data import TrainingData
from svmcli.training import findings
from svmcli.training.estimates import estimate
from svmcli.training.job import bytes_for_rows
from svmcli.training.plan import make_plan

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
    plan = make_plan(m, n, options)
    cost = estimate(plan, options, m, values=m * n, classes=2, row_bytes=24.0 * m * n)
    return {"examples": m, "features": n} | vars(plan) | cost


def advise_on_data(data: TrainingData, statistics: Statistics, options: TrainOptions) -> dict[str, Any]:
    plan, names = make_plan(data.rows, data.encoder.n, options), data.labels.names
    found = [*data.findings, *findings.about_scales(data, statistics)]
    classifying = options.task == "classify"
    if classifying:
        found += findings.about_classes(data) + findings.rare_classes(data, options.folds)
    values = int(statistics.filled.sum()) if plan.route == "linear" else data.rows * data.encoder.n
    row_bytes = bytes_for_rows(data, plan, statistics)
    return (
        {"examples": data.rows, "features": data.encoder.n}
        | vars(plan)
        | estimate(plan, options, data.rows, values, len(names) if classifying else 2, row_bytes)
        | {
            "target": data.encoder.target,
            "classes": list(names) if classifying else None,
            "class_counts": np.bincount(data.y).tolist() if classifying else None,
            "columns": data.encoder.describe(),
            "findings": found,
        }
    )
