"""A flat view of a model: where rows and support vectors lie on a plane, and the model's answers across it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from svmcli.data import Array, Matrix, dense, is_sparse, stack
from svmcli.features.scaling import Scaler
from svmcli.report.evidence import Evidence, Scored, rows_within, score

MOST_POINTS, MOST_SUPPORT_VECTORS = 2000, 500
FINEST_GRID, COARSEST_GRID = 240, 24
NEIGHBOURS = 25


@dataclass(frozen=True)
class Plane:
    """`kind` is "exact", "score" (the first axis is the score) or "nearby" (the grid averages nearby rows)."""

    kind: str
    axis_names: tuple[str, str]
    points: Array
    rows: Scored
    support: Array | None  # where the model's support vectors lie, if it stores them
    grid: Array  # (side, side, 2)
    answers: Scored  # for the grid, row by row


def plane_of(evidence: Evidence) -> Plane:
    model, rows = evidence.model, evidence.sample.head(MOST_POINTS)
    X, centres = evidence.X[: len(rows)], _support_vectors(evidence)
    if len(model.encoder.indices) == 2 and not model.encoder.sequence:
        return _exact(evidence, X, rows, centres)
    scaled = model.scaler.apply(X)
    scores = rows.class_scores
    if centres is not None:
        scaled, scores = stack([scaled, centres]), np.vstack([scores, score(model, centres).class_scores])
    if model.encoder.sequence:  # characters are not numbers, but their similarities to a few rows are
        scaled = model.scorer.kernel.matrix(scaled, scaled[:100])
    positive, names = evidence.positive, ("first principal component", "second principal component")
    if positive is not None:
        places = np.column_stack([scores[:, positive], _main_direction_beside(scores[:, positive], scaled)])
        names = ("the model's score", "main direction in which rows differ otherwise")
    elif evidence.names:
        places, names = principal_components(scores, 2), (f"{names[0]} of the class scores", names[1])
    else:
        places = principal_components(scaled, 2)
    points, support = places[: len(rows)], None if centres is None else places[len(rows) :]
    low, high = np.quantile(points, [0.002, 0.998], axis=0, method="nearest")
    if positive is None:
        grid = _grid(low, high, 100)
        return Plane("nearby", names, points, rows, support, grid, _nearby(evidence, points, rows, grid))
    reach = 1.1 if evidence.has_margin else 0.0
    low[0], high[0] = min(low[0], -reach), max(high[0], reach)
    grid = _grid(low, high, COARSEST_GRID)
    later = grid[..., 0].reshape(-1, 1) * (1 if positive else -1)
    answers = Scored(None, model.scorer.decide(later), model.scorer.class_scores(later))
    return Plane("score", names, points, rows, support, grid, answers)


def principal_components(X: Matrix, count: int) -> Array:
    """The rows' places along their main directions, by subspace iteration. Sparse rows stay sparse."""
    X = X if is_sparse(X) else X - X.mean(axis=0)
    X = X / (abs(X).max() or 1)
    basis = np.random.default_rng(0).standard_normal((X.shape[0], count + 6))
    for _ in range(6):
        basis = np.linalg.qr(basis - basis.mean(axis=0))[0]
        spanned, basis = basis, X @ (X.T @ (basis - basis.mean(axis=0)))
    basis -= basis.mean(axis=0)
    variances, turns = np.linalg.eigh(spanned.T @ basis)
    variances = np.where(variances > 1e-12 * variances[-1], variances, 0)
    places = (spanned @ (turns * np.sqrt(np.maximum(variances, 0))))[:, ::-1][:, :count]
    return np.pad(places, [(0, 0), (0, count - places.shape[1])])


def _main_direction_beside(scores: Array, X: Matrix) -> Array:
    components = principal_components(X, 3)
    known = np.column_stack([scores, np.ones(len(scores))])
    rest = components - known @ np.linalg.lstsq(known, components)[0]
    # With one feature and no kernel nothing is left but rounding, which must not be blown up into a pattern.
    return principal_components(rest if rest.std() > 1e-9 * components.std() else components, 1)[:, 0]


def _support_vectors(evidence: Evidence) -> Matrix | None:
    """Scaled. A landmark model's centres are not support vectors."""
    centres = evidence.model.scorer.centres
    if centres is None or evidence.model.summary.route == "landmarks" or not centres.shape[0]:
        return None
    return centres[np.random.default_rng(0).permutation(centres.shape[0])[:MOST_SUPPORT_VECTORS]]


def _exact(evidence: Evidence, X: Matrix, rows: Scored, centres: Matrix | None) -> Plane:
    model, points = evidence.model, dense(X)[:, :2]
    support = None if centres is None or model.scaler.unit_rows else _unscaled(model.scaler, dense(centres))[:, :2]
    everything = points if support is None else np.vstack([points, support])
    side = min(max(math.isqrt(rows_within(1, model, X)), COARSEST_GRID), FINEST_GRID)
    grid = _grid(everything.min(axis=0), everything.max(axis=0), side)
    # A stock model has one more column, for the indices that it never saw.
    cells = np.pad(grid.reshape(-1, 2), [(0, 0), (0, X.shape[1] - 2)])
    first, second = (f"{'feature ' * bool(model.encoder.index_map)}{n}" for n in model.encoder.feature_names()[:2])
    return Plane("exact", (first, second), points, rows, support, grid, score(model, model.scaler.apply(cells)))


def _unscaled(scaler: Scaler, scaled: Array) -> Array:
    X: Array = np.divide(scaled, scaler.factor, out=np.zeros(scaled.shape), where=scaler.factor != 0) + scaler.offset
    logged = scaler.knee > 0
    X[:, logged] = np.sinh(X[:, logged]) * scaler.knee[logged]
    return X


def _grid(low: Array, high: Array, side: int) -> Array:
    border = np.where(high > low, 0.05 * (high - low), np.maximum(0.05 * np.abs(low), 0.5))
    return np.stack(np.meshgrid(*np.linspace(low - border, high + border, side).T), axis=-1)


def _nearby(evidence: Evidence, points: Array, rows: Scored, grid: Array) -> Scored:
    """A weighted mean of the nearest rows' scores. A place on the plane stands for many rows, so none is exact."""
    from scipy import sparse, spatial

    span, count = grid[-1, -1] - grid[0, 0], min(NEIGHBOURS, len(points))
    distances, nearest = spatial.KDTree(points / span).query(grid.reshape(-1, 2) / span, range(1, count + 1))
    weights = (1.001 - distances / (distances[:, -1:] + 1e-12)) ** 2
    weights /= weights.sum(axis=1, keepdims=True)
    starts = count * np.arange(len(weights) + 1)
    mixing = sparse.csr_array((weights.ravel(), nearest.ravel(), starts), shape=(len(weights), len(points)))
    scores = mixing @ rows.class_scores
    return Scored(None, scores.argmax(axis=1) if evidence.names else scores[:, 0], scores)
