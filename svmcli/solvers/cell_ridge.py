"""What a few landmarks miss, fitted by exact least squares in each cell. The cost grows only as the rows do."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from svmcli.core.dataset import Array, Dataset, dense, nonzeros, spans
from svmcli.core.threads import parallel_map
from svmcli.features.scaler import Scaler
from svmcli.model.cells import Cells, Neighbourhood, PackedRows, Tree, local
from svmcli.model.decision import DecisionFunction
from svmcli.solvers.least_squares import targets_of, weights_of
from svmcli.solvers.problem import Problem

# The most rows in a cell, on average. Wide rows have more ways to differ, and so need more neighbours.
CELL_ROWS, MORE_FOR_EACH_VALUE, MOST_CELL_ROWS = 500, 4, 2000
# Equal rows cannot be parted. Where a cell has over this many times its share, a sample of them stands for the rest.
MOST_CROWDING = 2
ROWS_TO_PLACE_A_CELL, ROWS_FOR_A_DIRECTION, POWER_STEPS = 50, 500, 6
BLOCK_ROWS = 2048


@dataclass(frozen=True, eq=False)
class LocalWidths:
    factors: Array  # from the scaled features to those of the cells' kernel
    ridge: float


@dataclass(frozen=True, eq=False)
class Residuals:
    """What a fit to the squared loss leaves unexplained in unscaled rows."""

    function: DecisionFunction
    scaler: Scaler
    problem: Problem

    def of(self, rows: Dataset) -> tuple[Array, Array]:
        """The kernel's scaled features, and the residuals."""
        assert self.function.centres is not None
        X, sums = self.scaler.apply(dense(rows.X)), replace(self.function, logarithmic=False, least=None)
        return X[:, : self.function.centres.shape[1]], targets_of(rows.y, self.problem) - sums.rough_scores(X)


def refine(
    function: DecisionFunction, scaler: Scaler, problem: Problem, data: Dataset, widths: LocalWidths
) -> DecisionFunction:
    """Add cells of these unscaled rows."""
    residuals, generator = Residuals(function, scaler, problem), np.random.default_rng(problem.seed)
    kernel, factors = function.kernel, widths.factors
    size = min(CELL_ROWS + MORE_FOR_EACH_VALUE * nonzeros(data.X[:100]) // 100, MOST_CELL_ROWS)
    depth = max(math.ceil(math.log2(len(data) / size)), 0)
    sample = generator.permutation(len(data))[: ROWS_TO_PLACE_A_CELL * 2**depth]
    blocks = (local(scaler.apply(dense(data.X[sample[run]])), factors) for run in spans(len(sample), BLOCK_ROWS))
    tree = _grow(np.vstack(list(blocks)), depth, generator)
    tree = replace(tree, directions=tree.directions * factors)
    row_weights = weights_of(data, problem)
    ridges = widths.ridge * row_weights.mean() / row_weights

    def place(run: slice) -> Array:
        return tree.cells_of(scaler.apply(dense(data.X[run])))

    def solve(members: Array) -> tuple[PackedRows, Array]:
        kept = members[:: len(members) // (MOST_CROWDING * size) + 1]
        rows = data.take(kept)
        if not len(rows):
            return PackedRows.of(rows.X), targets_of(rows.y, problem)
        X, misses = residuals.of(rows)
        Z = local(X, factors)
        matrix = kernel.finish(Neighbourhood(Z).squared_distances(Z))
        np.fill_diagonal(matrix, 1 + ridges[kept] * len(kept) / len(members))
        return PackedRows.of(rows.X), np.linalg.solve(matrix.T, misses)

    cells = np.concatenate(parallel_map(place, spans(len(data), BLOCK_ROWS)))
    rows, weights = zip(*parallel_map(solve, tree.members(cells)), strict=True)
    starts = np.cumsum([0, *map(len, weights)])
    return replace(
        function, cells=Cells(tree, scaler, factors, PackedRows.joined(list(rows)), starts, np.vstack(weights))
    )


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
