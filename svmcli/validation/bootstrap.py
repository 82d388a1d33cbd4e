"""An honest score: the optimism of choosing taken out, and an interval, both from resamples of the held-out rows.

The best of many settings is partly the luckiest. So choose afresh on each resample, and score that choice on the rows
that the resample left out. This is the bootstrap bias correction of Tsamardinos, Greasidou and Borboudakis (2018).
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from svmcli.core.dataset import Array, spans
from svmcli.model.metrics import METRICS, Metric, Predictions, wilson_interval
from svmcli.validation.cross_validation import Validation
from svmcli.validation.scoring import CVResult

RESAMPLES = 200
MOST_CONTENDERS = 20  # settings that trail all of these never win a resample
# Scores on the left-out rows vary 1.7 times as much as those on all rows would. Folds share training rows, which
# resampling cannot see, so not all of that is taken off: benchmarks/honesty.py checks the coverage that results.
VARIANCE_SHARE = 0.7
# For the same reason the best setting keeps some luck on pure noise, up to about this many standard errors.
LUCK = 3.5


@dataclass(frozen=True)
class Estimate:
    score: float
    low: float
    high: float
    has_signal: bool  # whether the answers follow the truth more closely than luck would have them


def estimate(validation: Validation, chosen: CVResult, tried: Sequence[CVResult], competes: bool) -> Estimate:
    """`tried` holds the trials that it was chosen from. It `competes` if there are other searches too."""
    metric, units, seed = validation.scoring.metric, chosen.units, validation.seed
    ordered = validation.folds.splitter.is_ordered
    if ordered and metric is METRICS["r2"]:  # a few runs may hold next to no spread, so all are set against the whole's
        rmse, spread = METRICS["rmse"], float(chosen.predictions.y.std()) or 1
        metric = replace(metric, function=lambda p, weights: 1 - (rmse.function(p, weights) / spread) ** 2)
    others = sorted((result for result in tried if result is not chosen), key=lambda result: -result.merit)
    contenders, constants = [chosen, *others[:MOST_CONTENDERS]], _likeliest_constants(chosen.predictions)
    batches = []
    for counts in resamples(units, seed):
        merits = [validation.scoring.merits(result, counts) for result in contenders]
        shares = [METRICS["accuracy"].resampled(constant, counts) for constant in constants]
        batches.append(
            [
                *_left_out(metric, [result.predictions for result in contenders], merits, counts),
                _left_out(metric, constants, shares, counts)[1] if constants else np.zeros(len(counts)),
                _skill(chosen, counts),
            ]
        )
    scores, changes, constant_changes, skills = np.hstack(batches)
    score = chosen.score + (max if metric.is_error else min)(_moments(changes)[0], 0)
    # A share of the error removed is the square of a correlation, whose standard errors are twice its own.
    errors = 2 * max(float(_skill(chosen, np.ones((1, len(units))))[0]), 0) / math.sqrt(_moments(skills)[1] + 1e-24)
    if chosen.predictions.classes == 2:  # a rare class may be ranked well, and yet remove little squared error
        ranks = np.concatenate(
            [METRICS["auc"].resampled(chosen.predictions, counts) for counts in resamples(units, seed)]
        )
        mean, variance = _moments(ranks)
        errors = max(errors, (mean - 0.5) / math.sqrt(variance + 1e-24))
    score = hoped = _within_bounds(metric, score)
    if others or competes or chosen.threshold is not None:
        # Where a lead may be luck, expect the baseline, less its own luck in which class is the commonest.
        expected = chosen.baseline + (_moments(constant_changes)[0] if metric.of_labels else 0)
        if metric.is_worse(expected, score):
            score = _within_bounds(metric, score + (expected - score) * math.exp(-(min(errors / LUCK, 9) ** 4)))
    variance = VARIANCE_SHARE * _moments(scores)[1]
    independent_rows = _independent_rows(metric, chosen.predictions.y, len(units) if ordered else int(units.max()) + 1)
    # A lead that was taken for luck may yet be real, so the interval allows for both.
    ends = [
        end
        for middle in (score, hoped)
        for end in _interval(metric, middle, variance, units.max() + 1, independent_rows)
    ]
    return Estimate(score, float(min(ends)), float(max(ends)), errors > LUCK)


def _within_bounds(metric: Metric, score: float) -> float:
    score = max(score, 0) if metric.is_share or metric.is_error else score
    return score if metric.is_error else min(score, 1)


def is_better(validation: Validation, one: CVResult, other: CVResult, errors: float, share: float = 0.0) -> bool:
    """Whether `one` leads on the same rows by so many standard errors, and removes this share of the other's error."""
    merits, once = validation.scoring.merits, np.ones((1, len(one.units)))
    ours, theirs = (float(merits(result, once)[0]) for result in (one, other))
    if (lead := ours - theirs) <= share * (1 - theirs) or not errors:
        return lead > share * (1 - theirs)
    leads = [merits(one, counts) - merits(other, counts) for counts in resamples(one.units, validation.seed)]
    return lead > errors * math.sqrt(_moments(np.concatenate(leads))[1])


def standard_error(validation: Validation, result: CVResult) -> float:
    metric = validation.scoring.metric
    scores = [metric.resampled(result.predictions, counts) for counts in resamples(result.units, validation.seed)]
    return math.sqrt(_moments(np.concatenate(scores))[1])


def resamples(units: Array, seed: int) -> Iterator[Array]:
    """How often each row is drawn, shaped (resamples, rows), a few megabytes at a time."""
    generator, count = np.random.default_rng(seed), int(units.max()) + 1
    for batch in spans(RESAMPLES, 1_000_000 // len(units)):
        draws = generator.integers(count, size=(batch.stop - batch.start, count))
        yield np.array([np.bincount(drawn, minlength=count) for drawn in draws], float)[:, units]


def _left_out(metric: Metric, contenders: list[Predictions], merits: list[Array], counts: Array) -> tuple[Array, Array]:
    """For each resample, its winner's score on the rows left out, and how far that is from the first contender's."""
    first = metric.resampled(contenders[0], counts == 0)
    scores, winners = first.copy(), np.argmax(merits, axis=0)
    for winner in np.unique(winners[winners > 0]):
        scores[winners == winner] = metric.resampled(contenders[winner], counts[winners == winner] == 0)
    return scores, scores - first


def _likeliest_constants(p: Predictions) -> list[Predictions]:
    commonest = np.argsort(-np.bincount(p.y, p.weights), kind="stable")[:3].tolist() if p.classes else []
    return [replace(p, predicted=np.full(len(p.y), label), class_scores=None) for label in commonest]


def _skill(result: CVResult, counts: Array) -> Array:
    """The share of the squared error of the baseline that the answers remove."""
    p = result.predictions
    if result.brier is not None:
        return np.asarray(1 - counts @ (p.row_weights * result.brier) / (counts @ p.row_weights))
    if p.classes:
        return np.asarray(2 * METRICS["auc"].resampled(p, counts) - 1)
    rmse = METRICS["rmse"]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(1 - (rmse.resampled(p, counts) / rmse.resampled(rmse.blind(p), counts)) ** 2, neginf=0)


def _moments(values: Array) -> tuple[float, float]:
    """The mean and variance, over the resamples that have a value."""
    known = values[np.isfinite(values)]
    return (float(known.mean()), float(known.var())) if len(known) else (0.0, 0.0)


def _independent_rows(metric: Metric, y: Array, independent: int) -> int:
    """Where no row is wrong there is no spread, and the count of rows alone says how sure that is."""
    if metric.is_share and metric is not METRICS["accuracy"]:
        return min(independent, 2 * int(np.unique(y, return_counts=True)[1].min()))
    return independent


def _interval(metric: Metric, score: float, variance: float, units: int, independent_rows: int) -> tuple[float, float]:
    """At 95%: Wilson's for a share, and otherwise the error times or over one factor."""
    t = 1.96 + 2.4 / max(units - 1, 1) + 8 / max(units - 1, 1) ** 3  # Student's, to within a few per cent
    if metric.is_share:
        rows = score * (1 - score) / variance if variance > 1e-12 and 0 < score < 1 else independent_rows
        low, high = map(float, wilson_interval(score, rows, t))
        return min(max(low, 0), score), max(min(high, 1), score)
    error = score if metric.is_error else 1 - score
    factor = math.exp(math.asinh(t * math.sqrt(variance) / error)) if error else 1.0
    return (error / factor, error * factor) if metric.is_error else (1 - error * factor, 1 - error / factor)
