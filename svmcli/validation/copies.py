"""Which rows are copies of one another, as against rows that are equal by chance."""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array, Matrix, entries, fingerprints, is_sparse

# Equal rows are copies if independent columns would give fewer than this many such rows.
CHANCE = 0.1
# With fewer distinct rows than this, new rows are bound to repeat them too.
LEAST_DISTINCT = 30
# A row that recurs this many times as often as repeated rows usually do is a stock entry, such as "no damage".
STOCK = 20
_COLUMNS_WEIGHED = 50


def copies_of(X: Matrix) -> Array | None:
    """A number for each row, shared by its copies; None if there are none.

    Where columns have few values, rows repeat in new data just as they do here, and holding all of a kind out
    together would understate the score.
    """
    _, first, kinds, counts = np.unique(fingerprints(X), return_index=True, return_inverse=True, return_counts=True)
    if not LEAST_DISTINCT <= len(first) < len(kinds):
        return None
    repeated = np.flatnonzero((counts[kinds] > 1) & (counts[kinds] < STOCK * np.median(counts[counts > 1])))
    # A huge column can swamp the others in the sum.
    differences = abs(X[repeated] - X[first[kinds[repeated]]]).sum(axis=1)
    repeated = repeated[(differences == 0) & (_expected_equals(X)[repeated] < CHANCE)]
    groups = np.arange(len(kinds))
    groups[repeated] = first[kinds[repeated]]
    return groups if len(repeated) else None


def merge_groups(groups: Array | None, others: Array | None) -> Array | None:
    """Rows that share either number share the result."""
    if groups is None or others is None:
        return others if groups is None else groups
    start = groups.max() + 1
    return np.asarray(components(groups, start + others, start + others.max() + 1)[groups])


def components(starts: Array, stops: Array, size: int) -> Array:
    """A number for each of `size` things, shared by those that these links join."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(starts)), (starts, stops)), shape=(size, size))
    return np.asarray(csgraph.connected_components(links, directed=False)[1])


def _expected_equals(X: Matrix) -> Array:
    """m times the shares of each of a row's values. Zeros do not count, so a one-hot column counts once."""
    m = X.shape[0]
    if not is_sparse(X):
        X = X[:, np.argsort(-np.count_nonzero(X[:: m // 1000 + 1], axis=0), kind="stable")[:_COLUMNS_WEIGHED]]
    rows, columns, values = entries(X)
    cells = values.view(np.uint64) + columns.astype(np.uint64)
    _, kinds, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.asarray(m * np.exp(np.bincount(rows, np.log(counts / m)[kinds], m)))
