"""A flat view of a model: where rows and support vectors lie on a plane, and the model's answers across it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, is_sparse, spans
from svmcli.model import metrics
from svmcli.model.model import Model
from svmcli.model.reasons.probe import rows_within
from svmcli.model.reasons.usual import unscaled
from svmcli.model.terms import KernelTerm
from svmcli.report.evidence import MOST_SCORES_AT_ONCE, Evidence, score

MOST_POINTS, FINEST_GRID, COARSEST_GRID = 2000, 240, 24
NEIGHBOURS, MOST_CLASSES_PROJECTED = 25, 4
ACROSS = "rank along the rows' main other direction"


@dataclass(frozen=True)
class Plane:
    """`kind` says what the axes are: a key of `boundary.VIEWS`, which explains each."""

    kind: str
    axis_names: tuple[str, str]
    rows: Array  # of the sample
    points: Array
    grid: Array  # (side, side, 2)
    predicted: Array  # for the grid, row by row
    scores: Array
    margins: Array  # each row's score for its own class, as fitted
    support: Array | None = None  # where the model's support vectors lie


def is_drawn_exactly(model: Model) -> bool:
    return len(model.encoder.seen) in (1, 2) and not model.encoder.sequence


def plane_of(evidence: Evidence) -> Plane:
    model, rows, count = evidence.model, np.arange(len(evidence.y))[:MOST_POINTS], len(evidence.model.class_names)
    if is_drawn_exactly(model):
        return _exact(evidence, rows)
    if model.positive is not None:
        return _duel(evidence, "score", "the model's score", rows, 1 - model.positive, model.positive)
    if count <= MOST_CLASSES_PROJECTED or (evidence.y >= count).all():
        return _nearby(evidence, rows)
    # Many classes on one plane make a tangle, so show the two that are mixed up most, or else the largest.
    counts = metrics.confusion(evidence.y, evidence.predicted, count + 1)[:count, :count]
    mix_ups = counts + counts.sum(axis=1, keepdims=True) / (2 * len(evidence.y) + 1)
    earlier, later = divmod(int(np.triu(mix_ups + mix_ups.T, 1).argmax()), count)
    name = f"score for {evidence.called(later, 20)} over {evidence.called(earlier, 20)}"
    return _duel(
        evidence, "pair", name, np.flatnonzero(np.isin(evidence.y, (earlier, later)))[:MOST_POINTS], earlier, later
    )


def _exact(evidence: Evidence, rows: Array) -> Plane:
    model, seen, generator = evidence.model, evidence.model.encoder.seen, np.random.default_rng(0)
    n, names = len(seen), model.encoder.feature_names()
    points, support, term = dense(evidence.X[rows])[:, seen], None, model.function.only(KernelTerm)
    can_be_undone = not model.scaler.unit_rows and model.scaler.bend is None
    first, second, *_ = [*(evidence.feature(names[feature]) for feature in seen), ""]
    if n == 1:
        points = np.column_stack([points, generator.random(len(points))])
    elif term and not model.summary.landmarks and can_be_undone:
        support = generator.permutation(unscaled(model.scaler, dense(term.centres))[:, :2])
    side = min(max(math.isqrt(rows_within(1, model, evidence.X)), COARSEST_GRID), FINEST_GRID)
    grid = _grid(points if support is None else np.vstack([points, support]), side)
    cells = np.zeros((side * side, model.encoder.width))
    cells[:, seen] = grid.reshape(-1, 2)[:, :n]
    margins = _margins(evidence, rows, evidence.scores[rows])
    return Plane(
        "plane" if n == 2 else "line", (first, second), rows, points, grid, *score(model, cells), margins, support
    )


def _duel(evidence: Evidence, kind: str, name: str, rows: Array, loser: int, winner: int) -> Plane:
    """Across is the winner's lead, and up is the rows' main direction apart from it."""
    function, count = evidence.model.function, evidence.scores.shape[1]
    leads = (evidence.scores[rows, winner] - evidence.scores[rows, loser]) / 2
    if function.decision == "one-vs-one":
        pair = list(combinations(range(count), 2)).index((loser, winner))
        scaled = evidence.model.scaler.apply(evidence.X[rows])
        leads = np.concatenate(
            [
                function.scores(scaled[run])[:, pair]
                for run in spans(len(rows), MOST_SCORES_AT_ONCE // len(function.bias))
            ]
        )

    def as_scores(across: Array) -> Array:
        scores = np.full((len(across), count), -np.abs(across).max() - 2)
        scores[:, winner], scores[:, loser] = across, -across
        return scores

    components, known = _components(_numbers(evidence, rows), 3), np.column_stack([leads, np.ones(len(rows))])
    rest = components - known @ np.linalg.lstsq(known, components)[0]
    # With rows on one line and no kernel, nothing is left but rounding, which must not be blown up into a pattern.
    heights = _components(rest if rest.std() > 1e-9 * components.std() else components, 1)[:, 0]
    # Ranks fill the picture, where a few far rows would squeeze the rest into a line.
    points = np.column_stack([leads, np.unique(np.round(heights / (heights.std() or 1), 6), return_inverse=True)[1]])
    reach = (np.array([-1.1, 1.1]) - evidence.model.shift * (1 if winner else -1)) * evidence.has_margin
    grid = _grid(np.vstack([_extent(points), np.outer(reach, [1, 0])]), COARSEST_GRID)
    scores, margins = as_scores(grid[..., 0].ravel()), _margins(evidence, rows, as_scores(leads))
    return Plane(kind, (name, ACROSS), rows, points, grid, scores.argmax(axis=1), scores, margins)


def _nearby(evidence: Evidence, rows: Array) -> Plane:
    """A weighted mean of the nearest rows' scores. A place on the plane stands for many rows, so none is exact."""
    from scipy import spatial

    has_classes = evidence.model.task.has_classes
    points = _components(evidence.scores[rows] if has_classes else _numbers(evidence, rows), 2)
    grid = _grid(_extent(points), 100)
    span, ranks = grid[-1, -1] - grid[0, 0], range(1, min(NEIGHBOURS, len(points)) + 1)
    distances, nearest = spatial.KDTree(points / span).query(grid.reshape(-1, 2) / span, ranks)
    weights = (1.001 - distances / (distances[:, -1:] + 1e-12)) ** 2
    scores = np.column_stack([np.average(own[nearest], 1, weights) for own in evidence.scores[rows].T])
    names = (
        "first principal component" + (" of the class scores" if has_classes else ""),
        "second principal component",
    )
    predicted = scores.argmax(axis=1) if has_classes else scores[:, 0]
    return Plane(
        "nearby", names, rows, points, grid, predicted, scores, _margins(evidence, rows, evidence.scores[rows])
    )


def _margins(evidence: Evidence, rows: Array, scores: Array) -> Array:
    """Infinite where there is none: for a class that training never saw, or a loss with no margin."""
    own = np.arange(scores.shape[1]) == evidence.y[rows, None]
    return np.asarray(evidence.as_fitted(scores).min(axis=1, where=own & evidence.has_margin, initial=np.inf))


def _numbers(evidence: Evidence, rows: Array) -> Matrix:
    """The features that the kernel sees. Characters are not numbers, but a text's similarities to a few others are."""
    function, scaled = evidence.model.function, evidence.model.scaler.apply(evidence.X[rows])
    if evidence.model.encoder.sequence and (term := function.only(KernelTerm)):
        return term.kernel.matrix(scaled, scaled[:100])
    return scaled if (seen := function.terms[0].in_sigmas(scaled)) is None else seen


def _components(X: Matrix, count: int) -> Array:
    """The rows' places along their main directions, by subspace iteration. Sparse rows stay sparse."""
    X = X if is_sparse(X) else X - X.mean(axis=0)
    X = X / (abs(X).max() or 1)
    basis = np.random.default_rng(0).standard_normal((X.shape[0], count + 6))
    for _ in range(6):
        basis = np.linalg.qr(basis - basis.mean(axis=0))[0]
        spanned, basis = basis, X @ (X.T @ (basis - basis.mean(axis=0)))
    variances, turns = np.linalg.eigh(spanned.T @ (basis - basis.mean(axis=0)))
    places = (spanned @ (turns * np.sqrt(np.where(variances > 1e-12 * abs(variances[-1]), variances, 0))))[:, ::-1]
    return np.pad(places, [(0, 0), (0, count)])[:, :count]


def _extent(points: Array) -> Array:
    """Two corners, between which all but the furthest few points lie."""
    return np.asarray(np.quantile(points, [0.002, 0.998], axis=0, method="nearest"))


def _grid(points: Array, side: int) -> Array:
    low, high = points.min(axis=0), points.max(axis=0)
    border = np.where(high > low, 0.05 * (high - low), np.maximum(0.05 * np.abs(low), 0.5))
    return np.stack(np.meshgrid(*np.linspace(low - border, high + border, side).T), axis=-1)
