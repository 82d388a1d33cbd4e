"""Which rows are copies of one another, as against rows that are equal by chance."""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array, Matrix, entries, is_sparse, squared_norms

# Equal rows are copies if independent columns would give fewer than this many such rows.
CHANCE = 0.1
# With fewer distinct rows than this, new rows are bound to repeat them too.
LEAST_DISTINCT = 30
_COLUMNS_WEIGHED = 50
# Rows lie in clumps if, for most, the distance to the next of their nearest neighbours jumps by this factor somewhere.
CLUMP_GAP, LARGEST_CLUMP, _ROWS_ASKED = 1.8, 30, 100
LEAST_CLUMPS = 15  # fewer are the kinds of row that there are
# In fewer measurements such jumps come by chance. More of them, or more rows, would make the search slow.
LEAST_MEASUREMENTS, MOST_MEASUREMENTS, MOST_ROWS_SEARCHED = 3, 12, 20_000


def fingerprints(X: Matrix) -> Array:
    """A number for each row, equal for equal rows."""
    factors = np.random.default_rng(0).random(X.shape[1]) + 1
    # Unlike BLAS, these add up equal rows in the same order.
    return np.asarray(X @ factors if is_sparse(X) else np.einsum("ij,j->i", X, factors))


def copies_of(X: Matrix) -> Array | None:
    """A number for each row, shared by its copies; None if there are none.

    Where columns have few values, rows repeat in new data just as they do here, and holding all of a kind out
    together would understate the score.
    """
    _, first, kinds, counts = np.unique(fingerprints(X), return_index=True, return_inverse=True, return_counts=True)
    if not LEAST_DISTINCT <= len(first) < len(kinds):
        return None
    repeated = np.flatnonzero(counts[kinds] > 1)
    # A huge column can swamp the others in the sum.
    differences = abs(X[repeated] - X[first[kinds[repeated]]]).sum(axis=1)
    repeated = repeated[(differences == 0) & (_expected_equals(X)[repeated] < CHANCE)]
    groups = np.arange(len(kinds))
    groups[repeated] = first[kinds[repeated]]
    return groups if len(repeated) else None


def near_copies_of(X: Matrix) -> Array | None:
    """A number for each tight clump of rows, such as repeated readings of one thing; None if most rows are in none."""
    m = X.shape[0]
    if is_sparse(X) or not LARGEST_CLUMP < m <= MOST_ROWS_SEARCHED:
        return None
    asked = np.random.default_rng(0).permutation(m)[:_ROWS_ASKED]
    # Categories and coarse numbers make clumps too, but new rows fall into the same ones.
    is_fine = (np.diff(np.sort(X[asked], axis=0), axis=0) > 0).mean(axis=0) > 0.5
    X = X[:, np.flatnonzero(is_fine)[:MOST_MEASUREMENTS]]
    if X.shape[1] < LEAST_MEASUREMENTS:
        return None
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    norms = squared_norms(X)
    squares = np.partition(norms - 2 * X[asked] @ X.T, LARGEST_CLUMP, axis=1)[:, : LARGEST_CLUMP + 1]
    nearest = np.sqrt(np.maximum(np.sort(squares, axis=1)[:, 1:] + norms[asked, None], 1e-12))
    last = (nearest[:, 1:] / nearest[:, :-1]).argmax(axis=1)
    inside, outside = (nearest[np.arange(len(asked)), last + step] for step in (0, 1))
    if np.median(outside / inside) < CLUMP_GAP:
        return None
    from scipy.sparse import coo_array, csgraph
    from scipy.spatial import KDTree

    reach = np.median(np.sqrt(inside * outside))
    others = KDTree(X).query(X, LARGEST_CLUMP, distance_upper_bound=reach)[1]
    rows, places = np.nonzero(others < m)
    links = coo_array((np.ones(len(rows)), (rows, others[rows, places])), shape=(m, m))
    count, clumps = csgraph.connected_components(links, directed=False)
    return np.asarray(clumps) if count >= LEAST_CLUMPS else None


def merge_groups(groups: Array | None, others: Array | None) -> Array | None:
    """Rows that share either number share the result."""
    if groups is None or others is None:
        return others if groups is None else groups
    from scipy.sparse import coo_array, csgraph

    start, size = groups.max() + 1, groups.max() + others.max() + 2
    links = coo_array((np.ones(len(groups)), (groups, start + others)), shape=(size, size))
    return np.asarray(csgraph.connected_components(links, directed=False)[1][groups])


def _expected_equals(X: Matrix) -> Array:
    """m times the shares of each of a row's values. Zeros do not count, so a one-hot column counts once."""
    m = X.shape[0]
    if not is_sparse(X):
        X = X[:, np.argsort(-np.count_nonzero(X[:: m // 1000 + 1], axis=0), kind="stable")[:_COLUMNS_WEIGHED]]
    rows, columns, values = entries(X)
    cells = values.view(np.uint64) + columns.astype(np.uint64)
    _, kinds, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.asarray(m * np.exp(np.bincount(rows, np.log(counts / m)[kinds], m)))
