"""How many rows are held in memory, and what they take. A solver that streams reads the others in passes."""

from __future__ import annotations

from svmcli.core.errors import SvmcliError
from svmcli.core.machine import available_memory, size_in_words
from svmcli.core.options import TrainOptions
from svmcli.features.statistics import Statistics
from svmcli.features.training_data import TrainingData
from svmcli.solvers.base import Plan
from svmcli.tuning.svm import SAMPLE_ROWS

LEAST_SAMPLE_ROWS = 5_000  # where rows are very wide
# A model with cells keeps its rows, so it is given as many as make a file of some tens of megabytes.
MOST_ROWS_IN_CELLS, MOST_VALUES_IN_CELLS, MOST_BYTES_IN_CELLS = 500_000, 10_000_000, 250e6
# Rows that would take more than this, or than --memory, are streamed if they can be.
MOST_HELD_BYTES = 2**30


def rows_held(data: TrainingData, plan: Plan, statistics: Statistics, options: TrainOptions, for_cells: bool) -> int:
    """How many rows are tuned on. The final fit streams any others."""
    share, most = share_held(data, plan, statistics, options), SAMPLE_ROWS
    if not plan.route.streams and share == 1:
        return data.rows
    if for_cells:
        room = min(MOST_VALUES_IN_CELLS / statistics.filled.sum(), MOST_BYTES_IN_CELLS / _bytes(data, statistics))
        most = max(min(MOST_ROWS_IN_CELLS, int(room * data.rows)), most)
    return min(most, max(int(share * data.rows), LEAST_SAMPLE_ROWS))


def bytes_for_rows(data: TrainingData, plan: Plan, statistics: Statistics, options: TrainOptions) -> float:
    """The rows as read and as scaled, and the solver's own copies of them."""
    share = share_held(data, plan, statistics, options)
    return _bytes(data, statistics) * plan.route.row_copies * (min(SAMPLE_ROWS / data.rows, share) if share < 1 else 1)


def share_held(data: TrainingData, plan: Plan, statistics: Statistics, options: TrainOptions) -> float:
    if not plan.route.can_stream(plan.task, plan.loss, options):
        return 1
    return min(min(MOST_HELD_BYTES, options.memory_budget) / (_bytes(data, statistics) * plan.route.row_copies), 1)


def check_memory(data: TrainingData, plan: Plan, statistics: Statistics, options: TrainOptions) -> None:
    needed = bytes_for_rows(data, plan, statistics, options)
    advice = "a model that streams its rows: --route landmarks, or --route linear with no --loss or --penalty"
    if (matrices := 64.0 * min(options.landmarks or 0, data.rows) ** 2) > needed:
        needed, advice = needed + matrices, "fewer --landmarks"
    if needed > available_memory():
        raise SvmcliError(
            f"Training on {data.name} by the {plan.route.route} route needs about {size_in_words(needed)}, "
            f"and this machine allows {size_in_words(available_memory())}.",
            hint=f"Leave columns out with --ignore, or use {advice}.",
        )


def _bytes(data: TrainingData, statistics: Statistics) -> float:
    return 1 + (
        12.0 * float(statistics.filled.sum()) if data.encoder.is_sparse else 8.0 * data.rows * data.encoder.width
    )
