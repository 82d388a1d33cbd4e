"""The rows themselves as landmarks, for what a few landmarks miss: an exact least-squares fit in each cell.

A small table is one cell. A large one is cut into many, so that the cost grows only as the rows do. Close neighbours
differ in ways that a batch drawn from all the rows never shows, such as the day within a month, so those cells get
widths of their own.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from svmcli.core.dataset import Array, Dataset, dense, dense_columns, spans
from svmcli.core.threads import parallel_map
from svmcli.learned.weights import Objective
from svmcli.learned.widths import Batch, Descent, WidthLearner, Widths, units_of
from svmcli.model.decision import DecisionFunction
from svmcli.model.terms import Cells
from svmcli.model.terms.cells import MOST_ROWS_IN_A_CELL, PackedRows, Tree
from svmcli.solvers import kernel_ridge

# Equal rows cannot be parted. Where a cell has over this many times its share, a sample of them stands for the rest.
MOST_CROWDING = 2
ROWS_TO_PLACE_A_CELL, ROWS_FOR_A_DIRECTION, POWER_STEPS = 50, 500, 6
BLOCK_ROWS = 2048
LEAST_CURVATURE = 0.2  # of the loss's own at a score of 0: a row that the landmarks are sure of still counts a little
NEIGHBOURS, BATCHES_IN_A_SEARCH, MOST_POOL_VALUES = 256, 4, 15_000_000


def cell_size(rows: int, learner: WidthLearner) -> int:
    config, room = learner.config, math.sqrt(learner.problem.memory / 5)  # for two matrices of float32, each a half
    return int(min(max(min(config.cell_pairs / rows, room), config.least_cell), MOST_ROWS_IN_A_CELL))


def fit_cells(
    learner: WidthLearner, widths: Widths, objective: Objective, function: DecisionFunction, data: Dataset
) -> Cells:
    """One Newton step from `function`, whose sums are in the unit of the targets of these unscaled rows."""
    shapes, problem, kernel = learner.shapes, objective.problem, learner.kernel
    assert kernel
    generator, size = np.random.default_rng(problem.seed), cell_size(len(data), learner)
    misses, bends = _working_responses(learner, objective, function, data)
    depth, factors, ridges = max(math.ceil(math.log2(len(data) / size)), 0), widths.kernel, 1 / bends
    if depth:
        local = _local_widths(learner, widths, data, misses, bends / bends.mean())
        factors, ridges = local.kernel, local.ridge * bends.mean() / bends

    def features(rows: Array | slice) -> Array:
        return dense(shapes.dense_scaler.apply(dense_columns(data.X[rows], shapes.inputs)))[:, : len(factors)]

    tree = _grow(
        features(generator.permutation(len(data))[: ROWS_TO_PLACE_A_CELL * 2**depth]) * factors, depth, generator
    )
    tree = replace(tree, directions=tree.directions * factors)

    def solve(members: Array) -> tuple[PackedRows, Array]:
        kept = members[:: len(members) // min(MOST_CROWDING * size, MOST_ROWS_IN_A_CELL + 1) + 1]
        weights = misses[kept]
        if len(kept):
            diagonal = ridges[kept] * len(kept) / len(members)
            weights = kernel_ridge.solve(kernel, features(kept) * factors, weights, diagonal, problem)[0]
        return PackedRows.of(dense_columns(data.X[kept], shapes.inputs)), weights

    cells = np.concatenate(parallel_map(lambda run: tree.cells_of(features(run)), spans(len(data), BLOCK_ROWS)))
    rows, weights = zip(*parallel_map(solve, tree.members(cells)), strict=True)
    packed, starts = PackedRows.joined(list(rows)), np.cumsum([0, *map(len, weights)])
    seen = shapes.features[: len(factors)]
    return Cells(kernel, seen, factors, tree, shapes.dense_scaler, packed, starts, np.vstack(weights))


def _working_responses(
    learner: WidthLearner, objective: Objective, function: DecisionFunction, data: Dataset
) -> tuple[Array, Array]:
    """The loss near the present scores, as a weighted square: each row's residuals, and its weight."""

    def of(run: slice) -> tuple[Array, Array]:
        rows = data.take(run)
        scores = function.sums(learner.shapes.scaler.apply(rows.X), math.inf)
        (slopes, curvatures), at_zero = (objective.derivatives(each, rows) for each in (scores, 0 * scores))
        bends = np.maximum(curvatures.max(axis=1), LEAST_CURVATURE * at_zero[1].max(axis=1))
        return -slopes / bends[:, None], bends

    misses, bends = zip(*parallel_map(of, spans(len(data), BLOCK_ROWS)), strict=True)
    return np.vstack(misses), np.concatenate(bends)


def _local_widths(learner: WidthLearner, widths: Widths, data: Dataset, misses: Array, weights: Array) -> Widths:
    """Learned on batches of neighbours, each around a row that is missed, as most may have nothing to teach."""
    generator, count = np.random.default_rng(learner.problem.seed), len(widths.kernel)
    pool = generator.permutation(len(data))[: min(learner.config.most_rows, MOST_POOL_VALUES // count)]
    Z, misses, weights, units = (
        learner.shapes.dense(data.X[pool]),
        misses[pool],
        weights[pool],
        units_of(data.take(pool)),
    )
    Z -= Z.mean(axis=0)
    errors = weights * np.square(misses).sum(axis=1) + 1e-60
    misses = (misses / np.sqrt(errors.mean())).astype(np.float32)
    descent = Descent(replace(learner, with_linear=False), Z[:NEIGHBOURS], np.ones(Z.shape[1], bool), len(pool))
    descent.logs, batches = widths.logs, list[Array]()

    def batch(step: int) -> Batch:
        if step == len(batches):
            centres = generator.choice(len(Z), BATCHES_IN_A_SEARCH, p=errors / errors.sum())
            batches.extend(_nearest(Z[:, :count], centres, descent.widths().kernel))
        rows = batches[step]
        return Batch(Z[rows], misses[rows], None if units is None else units[rows], weights[rows])

    return descent.run(batch, learner.config.local_steps, learner.config.local_rate)


def _nearest(Z: Array, centres: Array, factors: Array) -> Array:
    """Shaped (centres, neighbours)."""
    stretch = np.square(factors, dtype=np.float32)
    pulls = 2 * stretch * Z[centres]
    distances = np.hstack([np.square(Z[run]) @ stretch - pulls @ Z[run].T for run in spans(len(Z), 512)])
    return np.argpartition(distances, min(NEIGHBOURS, len(Z) - 1))[:, :NEIGHBOURS]


def _grow(Z: Array, depth: int, generator: np.random.Generator) -> Tree:
    """Each node halves its rows across the direction in which they spread most."""
    tree = Tree(np.zeros((2**depth - 1, Z.shape[1])), np.zeros(2**depth - 1))
    waiting = [np.arange(len(Z))]
    for node in range(len(tree.thresholds)):
        rows = waiting.pop(0)
        direction = _widest_direction(Z[rows[:ROWS_FOR_A_DIRECTION]], generator)
        places = Z[rows] @ direction
        ranked = np.sort(places)
        # The cut goes in a gap, so that rounding never parts equal rows.
        gaps = np.flatnonzero(np.diff(ranked) > 1e-9 * np.abs(ranked).max(initial=0))
        if len(gaps):
            gap = gaps[np.abs(gaps + 1 - len(rows) / 2).argmin()]
            tree.directions[node], tree.thresholds[node] = direction, ranked[gap : gap + 2].mean()
        is_past = (places > tree.thresholds[node]) & bool(len(gaps))
        waiting += [rows[~is_past], rows[is_past]]
    return tree


def _widest_direction(Z: Array, generator: np.random.Generator) -> Array:
    Z, direction = Z - Z.sum(axis=0) / max(len(Z), 1), generator.standard_normal(Z.shape[1])
    for _ in range(POWER_STEPS):
        direction = (Z @ direction) @ Z
        direction /= np.linalg.norm(direction) or 1
    return np.asarray(direction)
