"""Learning, from a search's held-out errors, how large a row's error usually is."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, is_sparse
from svmcli.model.intervals import Intervals
from svmcli.training.prepare import TrainingSet
from svmcli.validation.scoring import CVResult

QUANTILES = np.array([0, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 1])  # where a line may bend
MOST_ERRORS = 10_000
MOST_CANDIDATES, MOST_FEATURES = 300, 8
# An error's size varies by about 0.8 of itself, and a line is expected to rise by about 0.25 from knot to knot.
RIDGE = (0.8 / 0.25) ** 2
LARGEST_PULL = 5.0  # times the usual error, so that one wild row does not widen its neighbours' intervals
FOLDS = 5
GROWTHS = np.array([1.5, 2.5, 5, 10])


def learn_intervals(training: TrainingSet, best: CVResult | None) -> Intervals | None:
    if training.task.has_classes or not best:
        return None
    # Under folds in time, both of these are centred by period, so only their difference is in the target's terms.
    errors = best.predictions.y - best.predictions.predicted
    chosen = np.random.default_rng(training.validation.seed).permutation(len(errors))[:MOST_ERRORS]
    held, errors = training.validation.rows.take(best.rows[chosen]), errors[chosen]
    never_negative = bool(training.data.y.min() >= 0)
    if training.validation.folds.times is None:
        return _fit(held.X, held.y - errors, errors, held.row_weights, never_negative)
    # A few periods show neither which features widen an error, nor to which side the next period will stray.
    found = _fit(held.X[:, :0], held.y - errors, errors, held.row_weights, never_negative)
    found = replace(found, errors=np.sort(np.append(found.errors, -found.errors)))
    if not never_negative or found.knots[0, -1] <= 0:
        return found
    # A series may outgrow all that was held out, and its errors then grow with it.
    knots, heights = found.knots[:, -1:] * GROWTHS, found.heights[:, -1:] + np.log(GROWTHS)
    return replace(found, knots=np.hstack([found.knots, knots]), heights=np.hstack([found.heights, heights]))


def _fit(X: Matrix, predicted: Array, errors: Array, weights: Array, never_negative: bool) -> Intervals:
    filled = np.bincount(X.indices, minlength=X.shape[1]) if is_sparse(X) else np.count_nonzero(X, axis=0)
    candidates = np.argsort(-filled, kind="stable")[:MOST_CANDIDATES]
    inputs = np.vstack([predicted, dense(X[:, candidates]).T])
    knots = np.sort(inputs, axis=1)[:, np.round(QUANTILES * (len(errors) - 1)).astype(int)]
    weights = weights / weights.mean()
    unit = float(np.average(np.abs(errors), weights=weights)) or 1.0
    sizes = np.abs(errors) / unit

    # Add the feature that the sizes still follow most, while that is more than luck gives the best of so many.
    bands = sum((inputs > knot[:, None]).astype(np.uint8) for knot in knots.T[:-1])
    used, luck = [0], np.sqrt(2 * np.log(len(inputs))) + 1
    while True:
        ramps = np.hstack([np.ones((len(sizes), 1)), *(_ramps(inputs[number], knots[number]) for number in used)])
        rises = _rises(ramps, sizes, weights)
        surprise = _surprise(np.asarray(bands), _pull(sizes, ramps @ rises) * np.sqrt(weights))
        surprise[used] = 0
        if surprise.max() < luck or len(used) > MOST_FEATURES:
            break
        used.append(int(surprise.argmax()))

    # Each error is measured against lines that were fitted without it, as a new row's will be.
    fold, logs = np.arange(len(sizes)) % FOLDS, np.zeros(len(sizes))
    for out in (fold == number for number in range(FOLDS) if len(sizes) > 1):
        logs[out] = ramps[out] @ _rises(ramps[~out], sizes[~out], weights[~out])
    scaled = errors / (unit * np.exp(logs))
    order = np.argsort(scaled)
    by_weight = order[np.searchsorted(np.cumsum(weights[order]), np.arange(len(order)) + 0.5)]
    heights = np.pad(rises[1:].reshape(len(used), -1).cumsum(axis=1), [(0, 0), (1, 0)])
    heights[0] += rises[0] + np.log(unit)
    features = candidates[np.array(used[1:], np.int64) - 1].astype(np.int64)
    return Intervals(features, knots[used], heights, scaled[by_weight], never_negative)


def _ramps(values: Array, knots: Array) -> Array:
    """Each runs from 0 to 1 between two knots, and stays 0 where those are equal."""
    widths = np.diff(knots)
    return np.asarray(np.clip((values[:, None] - knots[:-1]) / np.where(widths > 0, widths, np.inf), 0, 1))


def _pull(sizes: Array, logs: Array) -> Array:
    return np.asarray(np.minimum(sizes * np.exp(-logs), LARGEST_PULL) - 1)


def _rises(ramps: Array, sizes: Array, weights: Array) -> Array:
    """Gamma regression with a log link, by Fisher scoring, whose Hessian is then constant. The first ramp is all 1."""
    ridge, weighted = np.append(1e-3, np.full(ramps.shape[1] - 1, RIDGE)), ramps.T * weights
    inverse, rises = np.linalg.inv(weighted @ ramps + np.diag(ridge)), np.zeros(ramps.shape[1])
    for _ in range(20):  # half steps, since a pull overshoots where errors are far above the usual
        rises += inverse @ (weighted @ _pull(sizes, ramps @ rises) - ridge * rises) / 2
    return rises


def _surprise(bands: Array, pulls: Array) -> Array:
    """For each input, how much the mean pull differs among its bands: a chi-square, as a normal deviate."""
    pulls, count = (pulls - pulls.mean()) / (pulls.std() or 1), len(QUANTILES)
    sums, rows = (np.array([np.bincount(band, values, count) for band in bands]) for values in (pulls, None))
    freedom = np.maximum(np.count_nonzero(rows, axis=1) - 1, 1)
    ratio, variance = (sums**2 / (rows + RIDGE)).sum(axis=1) / freedom, 2 / (9 * freedom)
    return np.asarray((np.cbrt(ratio) - 1 + variance) / np.sqrt(variance))  # Wilson and Hilferty's approximation
