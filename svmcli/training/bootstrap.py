"""An honest score: the optimism of choosing taken out, and an interval, both from resamples of the held-out rows.

The best of many settings is partly the luckiest. So choose afresh on each resample, and score that choice on the rows
that the resample left out. This is the bootstrap bias correction of Tsamardinos, Greasidou and Borboudakis (2018).
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array, spans
from svmcli.model.metrics import Metric
from svmcli.training.cv import CrossValidation
from svmcli.training.scoring import CVResult

RESAMPLES = 200
MOST_CONTENDERS = 20  # settings that trail all of these never win a resample
# Scores on the left-out rows vary 1.7 times as much as those on all rows would. Folds share training rows, which
# resampling cannot see, so not all of that is taken off: benchmarks/honesty.py checks the coverage that results.
VARIANCE_SHARE = 0.7
RUNS_IN_A_FOLD = 2


@dataclass(frozen=True)
class Estimate:
    score: float
    low: float
    high: float
    units: int  # how many independent rows, groups or runs it rests on


def estimate(cv: CrossValidation, chosen: CVResult, tried: Sequence[CVResult], ordered: bool, seed: int) -> Estimate:
    metric, units = cv.scoring.metric, units_of(cv, ordered)
    rivals = sorted((result for result in tried if result is not chosen), key=lambda result: -result.merit)
    contenders = [chosen, *rivals[:MOST_CONTENDERS]]
    own, afresh = [], []
    for counts in resamples(units, seed):
        own.append(metric.resampled(chosen.predictions, counts == 0))
        afresh.append(own[-1].copy())
        winners = np.argmax([cv.scoring.merits(result, counts) for result in contenders], axis=0)
        for winner in np.unique(winners[winners > 0]):
            won = winners == winner
            afresh[-1][won] = metric.resampled(contenders[winner].predictions, counts[won] == 0)
    scores, changes = np.concatenate(afresh), np.concatenate(afresh) - np.concatenate(own)
    known = np.isfinite(changes)
    optimism, variance = (-changes[known].mean(), scores[known].var()) if known.any() else (0.0, 0.0)
    score = float(
        np.clip(
            chosen.score - optimism,
            0 if metric.is_share or metric.is_error else -np.inf,
            np.inf if metric.is_error else 1,
        )
    )
    y = chosen.predictions.y
    # Where no row is wrong there is no spread, and the count of rows alone says how sure that is.
    count = int(units.max()) + 1
    witnesses = len(y) if ordered else count
    if metric.is_share and not metric.as_percent:
        witnesses = min(witnesses, 2 * np.unique(y, return_counts=True)[1].min())
    return Estimate(score, *_interval(metric, score, VARIANCE_SHARE * float(variance), count, int(witnesses)), count)


def units_of(cv: CrossValidation, ordered: bool) -> Array:
    """What each held-out row is resampled with: its group, or its run of time."""
    tests = [split.test for split in cv.round.splits]
    if ordered:
        place = cv.round.rows if cv.data.times is None else cv.data.times
        ranks = [np.argsort(np.argsort(place[test], kind="stable")) * RUNS_IN_A_FOLD // len(test) for test in tests]
        units = np.concatenate([fold * RUNS_IN_A_FOLD + runs for fold, runs in enumerate(ranks)])
    else:
        units = np.concatenate(tests) if cv.data.groups is None else cv.data.groups[np.concatenate(tests)]
    return np.unique(units, return_inverse=True)[1]


def resamples(units: Array, seed: int) -> Iterator[Array]:
    """How often each row is drawn, shaped (resamples, rows), a few megabytes at a time."""
    generator, count = np.random.default_rng(seed), int(units.max()) + 1
    for batch in spans(RESAMPLES, 1_000_000 // len(units)):
        draws = generator.integers(count, size=(batch.stop - batch.start, count))
        yield np.array([np.bincount(drawn, minlength=count) for drawn in draws], float)[:, units]


def _interval(metric: Metric, score: float, variance: float, units: int, witnesses: int) -> tuple[float, float]:
    """At 95%: Wilson's for a share, and otherwise the error times or over one factor."""
    t = 1.96 + 2.4 / max(units - 1, 1) + 8 / max(units - 1, 1) ** 3  # Student's, to within a few per cent
    if metric.is_share:
        rows = score * (1 - score) / variance if variance > 1e-12 and 0 < score < 1 else witnesses
        rows = min(rows, witnesses) if metric.as_percent and score > 0.9 else rows
        pull = t**2 / rows
        middle, half = score + pull / 2, math.sqrt(pull * score * (1 - score) + pull**2 / 4)
        return min(max((middle - half) / (1 + pull), 0), score), max(min((middle + half) / (1 + pull), 1), score)
    error = score if metric.is_error else 1 - score
    factor = math.exp(math.asinh(t * math.sqrt(variance) / error)) if error else 1.0
    return (error / factor, error * factor) if metric.is_error else (1 - error * factor, 1 - error / factor)
