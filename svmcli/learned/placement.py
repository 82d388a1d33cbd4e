"""Where learned landmarks go: among the rows that a smaller model gets wrong, and never on one of them."""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array, distinct_rows, spans, squared_norms
from svmcli.core.sampling import weighted_order
from svmcli.learned.config import Config

POOL = 6  # rows for each landmark, among which its members are sought
ROWS_FOR_SPREADS = 600


def nearest_in_another_unit(U: Array, units: Array, asked: int) -> Array:
    """For so many leading rows, the nearest row whose unit is not their own."""
    halves = squared_norms(U) / 2
    nearest = [
        np.where(units[run, None] == units, -np.inf, U[run] @ U.T - halves).argmax(axis=1)
        for run in spans(min(len(U), asked), 128)
    ]
    return np.concatenate(nearest)


def features_that_count(Z: Array, factors: Array, least_share: float) -> Array:
    """All but those that together make under this share of the distances, both between any rows and between neighbours.

    One heavy feature may make nearly all of the first, and yet leave the others to tell neighbours apart.
    """
    U = Z[:: len(Z) // ROWS_FOR_SPREADS + 1, : len(factors)] * factors
    U = U[distinct_rows(U, np.arange(len(U)))]
    neighbours = U[nearest_in_another_unit(U, np.arange(len(U)), len(U))]
    spreads = U.var(axis=0), np.square(U - neighbours).mean(axis=0)
    shares = np.mean([spread / (spread.sum() + 1e-300) for spread in spreads], axis=0)
    order = np.argsort(shares, kind="stable")
    return np.sort(order[np.cumsum(shares[order]) >= least_share * shares.sum()])


def place(U: Array, losses: Array, sides: Array, count: int, config: Config, seed: int) -> Array:
    """Rows are drawn in proportion to their loss, as the exact model's landmarks are its rows with a loss.

    Each then gives way to the mean of itself and its nearest distinct rows on the same side: of its class, or above
    or below the fit.
    """
    order = weighted_order(losses + config.even_share * losses.mean(), np.random.default_rng(seed))
    pool = distinct_rows(U, order[: POOL * count + 1000])
    points, sides, size = U[pool], sides[pool], min(config.rows_in_a_landmark, len(pool))
    halves, members = squared_norms(points) / 2, []
    for run in spans(min(len(pool), count + count // 3), 256):  # a few spare, as neighbours may share their members
        nearness = points[run] @ points.T - halves
        nearness -= (sides[run, None] != sides) * (8 * halves.max())
        nearest = np.empty((len(nearness), size), np.intp)
        for column in nearest.T:
            column[:] = nearness.argmax(axis=1)
            nearness[np.arange(len(column)), column] = -np.inf
        members.append(np.sort(nearest, axis=1))
    sets = np.vstack(members)
    return np.asarray(points[sets[np.sort(np.unique(sets, axis=0, return_index=True)[1])[:count]]].mean(axis=1))
