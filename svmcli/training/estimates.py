"""Rough time and memory for a plan. How hard the classes are to part is unknown until they are fitted.

The constants come from the benchmark's runs on two cores. They are fixed, so that the same file gets the same advice.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from svmcli.core.options import TrainOptions
from svmcli.core.threads import job_count
from svmcli.model.kernels import KERNELS
from svmcli.solvers.nystroem import DEFAULT_COUNT
from svmcli.training.cv import MOST_GRAM_ROWS, most_gram_rows
from svmcli.training.plan import Plan

START_SECONDS, START_BYTES = 0.5, 90e6
READ_SECONDS = 8e-8  # for one value


@dataclass(frozen=True)
class _Cost:
    fit_seconds: float
    search_seconds: float
    fit_bytes: float
    search_bytes: float = 0


def estimate(
    plan: Plan, options: TrainOptions, m: int, values: int, classes: int, row_bytes: float
) -> dict[str, float]:
    """`values` counts the numbers that a solver reads in one pass over the rows."""
    cost = _cost(plan, options, m, values / m, classes)
    given = options.C and (options.gamma or "gamma" not in KERNELS[plan.kernel or "linear"]().parameters())
    searching = not given or max(len(options.C), len(options.gamma)) > 1 or options.folds or options.probabilities
    # More threads help, though not in proportion: a two-class solve runs on one.
    speed = (job_count() / 2) ** 0.6
    search = min(cost.search_seconds / speed, options.time_limit or math.inf) if searching else 0
    working = min(max(cost.fit_bytes, cost.search_bytes if searching else 0), options.memory_budget)
    return {
        "estimated_seconds": START_SECONDS + READ_SECONDS * values + cost.fit_seconds / speed + search,
        "estimated_memory_bytes": int(START_BYTES + row_bytes + working),
    }


def _cost(plan: Plan, options: TrainOptions, m: int, n: float, classes: int) -> _Cost:
    outputs = classes if classes > 2 else 1
    if plan.solver == "libsvm":
        pairs = outputs if plan.multiclass == "one-vs-all" else 1 + classes / 25
        # Working sets keep the growth below m squared, until scoring every row takes over.
        fit = max(8e-7 * m**1.5, 2e-9 * m**2) * (1 + n / 400) * pairs
        search = 0.026 * math.sqrt(min(m, MOST_GRAM_ROWS)) * min(m / 1000, 1) * (1 + n / 1500) * pairs
        most = most_gram_rows(classes, int(n))
        return _Cost(
            fit, search, 12 * min(m / max(classes / 2, 1), 5000) ** 2, 16 * (m if m <= most else 0.6 * most) ** 2
        )
    if plan.route == "landmarks":
        count = min(options.landmarks or DEFAULT_COUNT, m)
        fit = (5e-8 * m * count * (1 + n / 300) + 2e-9 * count**3) * math.sqrt(outputs)
        return _Cost(fit, 1.5e-4 * min(m, 50_000) * (1 + n / 300) * outputs, 150e6 + 50 * count**2 * outputs)
    if plan.route == "neural":
        fit = 2e-4 * m * (1 + n / 100)
        return _Cost(fit, 25 * fit * min(20_000 / m, 1), 100e6)
    fit = 1.5e-7 * m * n * outputs
    return _Cost(fit, 20 * fit * min(100_000 / m, 1), 0)
