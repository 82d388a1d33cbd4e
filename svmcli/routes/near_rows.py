"""A short cut for the landmark route where the classes part well.

Under the squared hinge, a row outside the margin adds nothing to the objective. So gather the rows near the
margin, solve those alone, and repeat until no other row falls inside it. The answer is that of all the rows.
"""

from __future__ import annotations

import numpy as np

from svmcli.data import Array, Dataset, join, spans
from svmcli.routes import newton
from svmcli.workers import Parts

SLACK = 0.1
NEWCOMERS_PER_LANDMARK = 6
FEW_NEWCOMERS = 0.05
MOST_SHARE = 0.35
PART_ROWS = 4096


def worthwhile(model: newton.Landmarks, weights: Array, probe: Dataset, rows: int) -> bool:
    """Whether, judged on the `probe` rows, those inside the margin are few, and their similarities fit in memory."""
    if model.problem.task != "classify" or model.problem.loss != "squared-hinge":
        return False
    share = float(np.mean(_least_margins(model, weights, probe) < 1))
    return share < MOST_SHARE and 2 * share * rows < _room(model)


def minimise(
    model: newton.Landmarks, parts: Parts, C: float, penalty: Array, weights: Array
) -> tuple[Array, float | None, bool]:
    """As `newton.minimise`. With no objective, the rows grew too many, and the weights are only a start."""
    known, kept = np.zeros(0, np.int64), list[Dataset]()
    objective, converged, solved_as = None, False, None
    while True:
        found = sorted(parts.total(_near_rows, (model, weights)), key=lambda item: item[0])
        numbers, margins = (np.concatenate([item[field] for item in found]) for field in (1, 2))
        new = ~np.isin(numbers, known)
        inside = np.count_nonzero(margins[new] < 1)
        if not inside and solved_as == model.problem:
            return weights, objective, converged
        # The worst newcomers shape the boundary, and a sample of the others keeps the model steady elsewhere.
        quota = max(NEWCOMERS_PER_LANDMARK * len(weights), 1000, len(known) // 2)
        worst = margins <= min(np.sort(margins[new])[:quota].max(initial=-np.inf), 1)
        new &= worst | (np.random.default_rng(len(known)).random(len(new)) * new.sum() < quota)
        known = np.append(known, numbers[new])
        if not 0 < len(known) <= _room(model):
            return weights, None, False
        kept.append(join([item[3] for item in found]).take(np.flatnonzero(new)))
        pool = join(kept)
        near = Parts(newton.Part(pool.take(run), keep=True) for run in spans(len(pool), PART_ROWS))
        # A round that cannot be the last needs few digits.
        solver = model.rough() if inside > FEW_NEWCOMERS * len(pool) else model
        weights, objective, converged = newton.minimise(solver, near, C, penalty, weights, len(pool))
        solved_as = solver.problem


def _room(model: newton.Landmarks) -> int:
    return int(model.problem.memory // (16 * model.points.shape[0]))


def _near_rows(asked: tuple[newton.Landmarks, Array], part: newton.Part) -> list[tuple[int, Array, Array, Dataset]]:
    margins = _least_margins(*asked, part.data)
    rows = np.flatnonzero(margins < 1 + SLACK)
    return [(part.start, part.start + rows, margins[rows], part.data.take(rows))]


def _least_margins(model: newton.Landmarks, weights: Array, data: Dataset) -> Array:
    """Each row's smallest margin, over the outputs that learn from it."""
    scorer = model.problem.scorer(weights[:-1], weights[-1], model.kernel, model.points)
    scores, least = scorer.scores_within(data.X, 1e-3), np.full(len(data), np.inf)
    for column, output in enumerate(model.problem.outputs()):
        rows, targets = output.select(data.y)
        least[rows] = np.minimum(least[rows], targets * scores[rows, column])
    return least
