"""A flat view of a model: where rows and support vectors lie on a plane, and the model's answers across it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, is_sparse, spans, stack
from svmcli.features.scaler import Scaler
from svmcli.model import metrics
from svmcli.report.drawing import shown
from svmcli.report.evidence import MOST_SCORES_AT_ONCE, Evidence, Scored, rows_within, score

MOST_POINTS, MOST_SUPPORT_VECTORS = 2000, 500
FINEST_GRID, COARSEST_GRID = 240, 24
NEIGHBOURS = 25
MOST_CLASSES_PROJECTED = 4
ACROSS = "rank along the rows' main other direction"


@dataclass(frozen=True)
class Plane:
    """`kind` says what the axes are: a key of `boundary.VIEWS`, which explains each."""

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
    if len(model.encoder.indices) in (1, 2) and not model.encoder.sequence:
        return _exact(evidence, X, rows, centres)
    if len(evidence.names) > MOST_CLASSES_PROJECTED and rows.y is not None and (rows.y >= 0).any():
        return _hardest_pair(evidence)
    scaled, scores = model.scaler.apply(X), rows.class_scores
    if centres is not None:
        scaled, scores = stack([scaled, centres]), np.vstack([scores, score(model, centres).class_scores])
    positive, names = evidence.positive, ("first principal component", "second principal component")
    if positive is not None:
        places, names = _along(scores[:, positive], _numbers(evidence, scaled)), ("the model's score", ACROSS)
    elif evidence.names:
        places, names = principal_components(scores, 2), (f"{names[0]} of the class scores", names[1])
    else:
        places = principal_components(_numbers(evidence, scaled), 2)
    points, support = places[: len(rows)], None if centres is None else places[len(rows) :]
    if positive is None:
        grid = _grid(*_extent(points), 100)
        return Plane("nearby", names, points, rows, support, grid, _nearby(evidence, points, rows, grid))
    grid = _score_grid(evidence, points)
    return Plane("score", names, points, rows, support, grid, _duel(evidence, grid[..., 0], 1 - positive, positive))


def _hardest_pair(evidence: Evidence) -> Plane:
    """Many classes on one plane make a tangle, so show the two that the model mixes up most."""
    model, sample, count = evidence.model, evidence.sample, len(evidence.names)
    assert sample.y is not None
    known = sample.y >= 0
    counts = metrics.confusion(sample.y[known], sample.predicted[known], count)
    # Without mistakes, the largest classes are shown.
    mix_ups = counts + counts.sum(axis=1, keepdims=True) / (2 * len(sample) + 1)
    pairs = np.triu_indices(count, 1)
    number = int((mix_ups + mix_ups.T)[pairs].argmax())
    earlier, later = (int(labels[number]) for labels in pairs)
    chosen = np.flatnonzero(np.isin(sample.y, (earlier, later)))[:MOST_POINTS]
    scaled, scores = model.scaler.apply(evidence.X[chosen]), sample.class_scores[chosen]
    leads = (scores[:, later] - scores[:, earlier]) / 2
    if model.function.decision == "one-vs-one":
        runs = spans(len(chosen), MOST_SCORES_AT_ONCE // len(model.function.bias))
        leads = np.concatenate([model.function.scores(scaled[run])[:, number] for run in runs])
    points = _along(leads, _numbers(evidence, scaled))
    first, second = (shown(evidence.called(label), 20) for label in (later, earlier))
    rows, grid = replace(_duel(evidence, leads, earlier, later), y=sample.y[chosen]), _score_grid(evidence, points)
    names = (f"score for {first} over {second}", ACROSS)
    return Plane("pair", names, points, rows, None, grid, _duel(evidence, grid[..., 0], earlier, later))


def _duel(evidence: Evidence, leads: Array, loser: int, winner: int) -> Scored:
    """The answers if there were only two classes, where a positive lead means `winner`."""
    leads = leads.ravel()
    scores = np.full((len(leads), len(evidence.names)), -np.abs(leads).max() - 2)
    scores[:, winner], scores[:, loser] = leads, -leads
    return Scored(None, np.where(leads >= 0, winner, loser), scores)


def _numbers(evidence: Evidence, scaled: Matrix) -> Matrix:
    """Characters are not numbers, but a text's similarities to a few others are."""
    return evidence.model.function.kernel.matrix(scaled, scaled[:100]) if evidence.model.encoder.sequence else scaled


def _extent(points: Array) -> tuple[Array, Array]:
    low, high = np.quantile(points, [0.002, 0.998], axis=0, method="nearest")
    return low, high


def _score_grid(evidence: Evidence, points: Array) -> Array:
    (low, high), reach = _extent(points), 1.1 if evidence.has_margin else 0.0
    low[0], high[0] = min(low[0], -reach), max(high[0], reach)
    return _grid(low, high, COARSEST_GRID)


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


def _along(scores: Array, X: Matrix) -> Array:
    """Places whose first axis is the score, and whose second is the rows' main direction apart from it."""
    components = principal_components(X, 3)
    known = np.column_stack([scores, np.ones(len(scores))])
    rest = components - known @ np.linalg.lstsq(known, components)[0]
    # With rows on one line and no kernel, nothing is left but rounding, which must not be blown up into a pattern.
    heights = principal_components(rest if rest.std() > 1e-9 * components.std() else components, 1)
    # Ranks fill the picture, where a few far rows would squeeze the rest into a line.
    ranks = np.unique(np.round(heights[:, 0] / (heights.std() or 1), 6), return_inverse=True)[1]
    return np.column_stack([scores, ranks])


def _support_vectors(evidence: Evidence) -> Matrix | None:
    """Scaled. A landmark model's centres are not support vectors."""
    centres = evidence.model.function.centres
    if centres is None or evidence.model.summary.landmarks or not centres.shape[0]:
        return None
    return centres[np.random.default_rng(0).permutation(centres.shape[0])[:MOST_SUPPORT_VECTORS]]


def _exact(evidence: Evidence, X: Matrix, rows: Scored, centres: Matrix | None) -> Plane:
    model, n = evidence.model, len(evidence.model.encoder.indices)
    points, support = dense(X)[:, :n], None
    names = [evidence.feature(name) for name in model.encoder.feature_names()[:n]]
    if n == 1:
        points, names = np.column_stack([points, np.random.default_rng(0).random(len(points))]), [*names, ""]
    elif centres is not None and not model.scaler.unit_rows:
        support = _unscaled(model.scaler, dense(centres))[:, :2]
    everything = points if support is None else np.vstack([points, support])
    side = min(max(math.isqrt(rows_within(1, model, X)), COARSEST_GRID), FINEST_GRID)
    grid = _grid(everything.min(axis=0), everything.max(axis=0), side)
    # A stock model has one more column, for the indices that it never saw.
    cells = np.pad(grid.reshape(-1, 2)[:, :n], [(0, 0), (0, X.shape[1] - n)])
    answers = score(model, model.scaler.apply(cells))
    return Plane("plane" if n == 2 else "line", (names[0], names[1]), points, rows, support, grid, answers)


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
