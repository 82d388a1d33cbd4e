"""Which rows are held in memory, and what they take. A solver that streams reads the others in passes."""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array, Dataset
from svmcli.core.errors import SvmcliError
from svmcli.core.machine import available_memory, size_in_words
from svmcli.core.options import TrainOptions
from svmcli.core.sampling import strata_of, stratified_order
from svmcli.features.scaler import LEARNED
from svmcli.features.statistics import Statistics
from svmcli.features.training_data import TrainingData
from svmcli.training.plan import Plan

# A solver that streams is tuned on this many rows, or on fewer if they are very wide.
SAMPLE_ROWS, LEAST_SAMPLE_ROWS = 60_000, 5_000
# A model with cells keeps its rows, so it is given as many as make a file of some tens of megabytes.
MOST_ROWS_IN_CELLS, MOST_VALUES_IN_CELLS = 500_000, 10_000_000
# Rows that would take more than this, or than --memory, are streamed if they can be.
MOST_HELD_BYTES = 2**30


def rows_held(data: TrainingData, plan: Plan, statistics: Statistics, options: TrainOptions) -> int:
    """How many rows are tuned on. The final fit streams any others."""
    share = share_held(data, plan, statistics, options)
    if plan.route.streams or share < 1:
        most = SAMPLE_ROWS
        if plan.route.streams and not options.landmarks and (options.scale == LEARNED or not options.names_model):
            most = max(min(MOST_ROWS_IN_CELLS, int(MOST_VALUES_IN_CELLS * data.rows / statistics.filled.sum())), most)
        return min(most, max(int(share * data.rows), LEAST_SAMPLE_ROWS))
    return data.rows


def bytes_for_rows(data: TrainingData, plan: Plan, statistics: Statistics, options: TrainOptions) -> float:
    share = share_held(data, plan, statistics, options)
    return _bytes_if_held(data, plan, statistics) * (min(SAMPLE_ROWS / data.rows, share) if share < 1 else 1)


def share_held(data: TrainingData, plan: Plan, statistics: Statistics, options: TrainOptions) -> float:
    if not plan.route.can_stream(plan.task, plan.loss, options):
        return 1
    return min(min(MOST_HELD_BYTES, options.memory_budget) / (_bytes_if_held(data, plan, statistics) + 1), 1)


def _bytes_if_held(data: TrainingData, plan: Plan, statistics: Statistics) -> float:
    """The rows as read and as scaled, and the solver's own copies of them."""
    dense_bytes = 8.0 * data.rows * data.encoder.width
    sparse_bytes = 12.0 * float(statistics.filled.sum())
    size = sparse_bytes if data.encoder.sparse_input or 4 * sparse_bytes < dense_bytes else dense_bytes
    return size * plan.route.row_copies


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


def sample_of(data: TrainingData, options: TrainOptions, size: int) -> tuple[Array, Dataset]:
    chosen = np.zeros(data.rows, bool)
    chosen[_chosen(data.y, options, size)] = True
    return np.flatnonzero(chosen), data.take(chosen)


def solvers_sample(held: Dataset, plan: Plan, options: TrainOptions) -> Dataset:
    """Scaled rows are wider than those held, so a solver that streams is given fewer."""
    return held.take(_chosen(held.y, options, SAMPLE_ROWS)) if plan.route.streams and len(held) > SAMPLE_ROWS else held


def _chosen(y: Array, options: TrainOptions, size: int) -> Array:
    return np.sort(stratified_order(strata_of(y), options.seed, head_start=True)[:size])
