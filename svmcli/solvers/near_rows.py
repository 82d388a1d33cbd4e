"""A short cut for the landmark route where the classes part well.

Under the squared hinge, a row outside the margin adds nothing to the objective. So gather the rows near the
margin, solve those alone, and repeat until the other rows add nothing. The answer is that of all the rows.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from svmcli.core.dataset import Array, Dataset, join, spans
from svmcli.core.workers import Parts
from svmcli.solvers import newton
from svmcli.solvers.losses import total_loss
from svmcli.solvers.passes import Landmarks, Part, Rounding

SLACK = 0.1
NEWCOMERS_PER_LANDMARK = 6
FEW_NEWCOMERS = 0.25
MOST_SHARE, FEW_ERRORS = 0.35, 0.05
PART_ROWS = 4096
FIRST_LOOK, GROWTH = 10_000, 4  # rows, and how many times as many each later look takes in


class _Found(NamedTuple):
    """The rows of one part that lie near the margin."""

    start: int
    numbers: Array
    margins: Array
    data: Dataset


def worthwhile(model: Landmarks, weights: Array, probe: Dataset) -> bool:
    """Whether the classes seem to part well on the `probe` rows. A first model's margins are too rough to say more."""
    if not model.problem.task.learns_classes or model.problem.loss != "squared-hinge":
        return False
    margins = _margins(model, model.function(weights).rough_scores(probe.X), probe.y)
    return bool(np.mean(margins < 1) < MOST_SHARE or np.mean(margins < 0) < FEW_ERRORS)


def minimise(model: Landmarks, parts: Parts, C: float, penalty: Array, weights: Array, rows: int) -> newton.Solution:
    """As `newton.minimise`, which takes over if the rows near the margin grow too many."""
    known, near, rounding = np.zeros(0, np.int64), Parts([]), Rounding(model)
    objective, converged, solved_as = 0.0, False, None
    # The first models are poor, and a sample of the rows shows where.
    stride = GROWTH ** int(math.log(max(rows / FIRST_LOOK, 1), GROWTH))
    while True:
        is_quick = rounding.at(weights) < SLACK / 3
        found = sorted(parts.total(_near_rows, (model, weights, stride, is_quick)), key=lambda item: item.start)
        numbers = np.concatenate([item.numbers for item in found])
        margins = np.concatenate([item.margins for item in found])
        new, data = ~np.isin(numbers, known), join([item.data for item in found])
        if stride == 1 and solved_as == model.problem:
            # No model does better on all the rows than this one does on those known, so this bounds the gap.
            others = data.take(np.flatnonzero(new))
            missed = C * total_loss(model.problem, others, model.function(weights).scores(others.X).T.__getitem__)
            if missed <= newton.tolerance_of(model.problem) * objective:
                return newton.Solution(weights, objective + missed, converged)
        if solved_as and stride * np.count_nonzero(margins < 1) > MOST_SHARE * rows:
            break
        inside = np.count_nonzero(margins[new] < 1)
        # The worst newcomers shape the boundary, and a sample of the others keeps the model steady elsewhere.
        quota = max(NEWCOMERS_PER_LANDMARK * len(weights), 1000, 2 * len(known))
        worst = margins <= min(np.sort(margins[new])[:quota].max(initial=-np.inf), 1)
        new &= worst | (np.random.default_rng(len(known)).random(len(new)) * new.sum() < quota / 3)
        known = np.append(known, numbers[new])
        if not 0 < len(known) <= _room(model):
            break
        added = data.take(np.flatnonzero(new))
        near.pieces += [Part(added.take(run), math.inf) for run in spans(len(added), PART_ROWS)]
        # A round that cannot be the last needs few digits.
        solver = model.rough() if stride > 1 or inside > FEW_NEWCOMERS * len(known) else model
        weights, objective, converged = newton.minimise(solver, near, C, penalty, weights, len(known))
        solved_as, stride = solver.problem, max(stride // GROWTH, 1)
    del near
    return newton.minimise(model, parts, C, penalty, weights, rows)


def _room(model: Landmarks) -> int:
    return int(model.problem.memory // (16 * model.points.shape[0]))


def _near_rows(asked: tuple[Landmarks, Array, int, bool], part: Part) -> list[_Found]:
    model, weights, stride, is_quick = asked
    function, data, numbers = model.function(weights), part.data, np.arange(len(part.data))
    if stride > 1:  # class by class, so that a rare one is not passed over
        numbers = np.concatenate([np.flatnonzero(data.y == label)[::stride] for label in np.unique(data.y)])
        data = data.take(numbers)
    margins = _margins(model, (function.rough_scores if is_quick else function.scores)(data.X), data.y)
    rows = np.flatnonzero(margins < 1 + SLACK)
    return [_Found(part.start, part.start + numbers[rows], margins[rows], data.take(rows))]


def _margins(model: Landmarks, scores: Array, y: Array) -> Array:
    """Each row's smallest, over the outputs that learn from it."""
    least = np.full(len(y), np.inf)
    for column, output in enumerate(model.problem.outputs()):
        rows, targets = output.select(y)
        least[rows] = np.minimum(least[rows], targets * scores[rows, column])
    return least
