"""The workflow of `advise`: what would be trained, why, and at what cost. Nothing is fitted."""

from __future__ import annotations

from typing import Any

import numpy as np

from svmcli import findings
from svmcli.advice import make_plan
from svmcli.estimates import estimate
from svmcli.features.statistics import Statistics
from svmcli.features.training_data import TrainingData
from svmcli.job import bytes_for_rows
from svmcli.options import TrainOptions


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
