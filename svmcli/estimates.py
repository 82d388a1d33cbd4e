"""Rough time and memory for a plan. How hard the classes are to part is unknown until they are fitted."""

from __future__ import annotations

from svmcli.advice import Plan
from svmcli.options import TrainOptions
from svmcli.threads import job_count

START_SECONDS, START_BYTES = 0.6, 110e6


def estimate(
    plan: Plan, options: TrainOptions, m: int, values: int, classes: int, row_bytes: float
) -> dict[str, float]:
    """`values` counts the numbers that a solver reads in one pass over the rows."""
    seconds = START_SECONDS + 1e-7 * values + 1e-8 * m * m / job_count()
    return {"estimated_seconds": seconds, "estimated_memory_bytes": int(START_BYTES + row_bytes)}
