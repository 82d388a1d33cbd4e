"""A column that tells the time, as against one that the rows are merely sorted by."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmcli.core.dataset import Array, dense
from svmcli.core.wording import quoted
from svmcli.features.association import association
from svmcli.io.dates import DAY
from svmcli.validation.evidence import Evidence, is_sorted
from svmcli.validation.guesses import subjects
from svmcli.validation.neighbours import Neighbours
from svmcli.validation.splits import Folds, Group, Time, periods_of

MOST_SUSPECTS = 3
# A series is studied in stretches of this many moments. It wanders if in most its autocorrelation is above this.
STRETCH, MOST_STRETCHES, LEAST_AUTOCORRELATION = 30, 40, 0.1
SLOW_STRETCHES, MOST_SERIES = 15, 20
# A column decides the class if it removes this share of the error, and classes do not return over this many periods.
LEAST_DECIDED, PERIODS = 0.25, 12
LEAST_TREND = 0.7  # the correlation of a class's share with the period


def by_time(folds: Folds, name: str, times: Array, is_date: bool) -> Folds:
    meaning, flag = (
        "on later days" if is_date and np.ptp(times) > 2 * DAY else "on later rows",
        f"--time {quoted(name)}",
    )
    if isinstance(folds.splitter, Group):
        meaning, flag = f"{meaning}, {folds.meaning}", f"{flag} {folds.flag}"
    return Folds(Time(), meaning, flag, folds.groups, times, name)


def guess(evidence: Evidence) -> Folds | None:
    """The file is sorted by dates, by a counter, or by a number along which the rest wanders."""
    dates = {name: times for name, times in evidence.dates.items() if is_sorted(times)}
    numbers = {name: times for name, times in evidence.ordered.items() if name not in evidence.dates}
    for name, times in [*dates.items(), *numbers.items()][:MOST_SUSPECTS]:
        is_log, ticks = _is_log(evidence, name, times), _ticks(times)
        # Several rows at each of a few steps, or of classes, are rather a table of doses or ages.
        moments = len(np.unique(times))
        counts = ticks and (moments > 0.9 * len(times) or (moments >= STRETCH and evidence.sample.y.dtype.kind == "f"))
        if not is_log and (not (name in dates or counts) or _decides_class(times, evidence.sample.y)):
            continue
        folds = by_time(subjects.guess(evidence, name) or evidence.plain, name, times, name in dates)
        if not folds.splits(evidence.sample):
            continue
        reason = f"the rows are in order of {quoted(name)}"
        folds = _with_clock(evidence, replace(folds, reason=reason), name, times, is_log)
        is_sure = is_log or (ticks and name in dates)
        # Where the column tells of the class, later rows have other shares of the classes, and so another score.
        is_telling = folds.clock is None and evidence.sample.y.dtype.kind != "f"
        return evidence.doubted(folds, reason) if not is_sure and (is_telling or evidence.leaks(folds)) else folds
    return None


def guess_shuffled(evidence: Evidence) -> Folds | None:
    """A log whose rows are in no order."""
    for name, times in list(evidence.dates.items())[:MOST_SUSPECTS]:
        folds = by_time(evidence.plain, name, times, is_date=True)
        if _is_log(evidence, name, times) and evidence.leaks(folds):
            folds = _with_clock(evidence, folds, name, times, is_log=True)
            return evidence.doubted(folds, f"rows that are close in {quoted(name)} are alike")
    return None


def _ticks(times: Array) -> bool:
    """Whole numbers in even steps, with about as many rows at each. A measurement falls at random."""
    moments, counts = np.unique(times, return_counts=True)
    steps = np.diff(moments)
    return bool(not (moments % 1).any() and np.median(steps) <= 1.1 * steps.min() and counts.var() < counts.mean() / 4)


def _is_log(evidence: Evidence, name: str, times: Array) -> bool:
    """Whether the label wanders from moment to moment, or half of the other columns do.

    In a table that is merely sorted, each is a smooth function of the sorted column, plus independent noise.
    """
    sample, (moments, which, counts) = evidence.sample, np.unique(times, return_inverse=True, return_counts=True)
    if len(moments) < STRETCH:
        return False
    others = [at.start for other, at in evidence.columns.items() if other not in (name, *evidence.ordered)]
    series = [sample.y, *dense(sample.X[:, others[:MOST_SERIES]]).T]
    means = np.column_stack([np.bincount(which, values) / counts for values in series])
    # A slow sensor shows only its own noise from one moment to the next. A label may be a curve of many bends.
    step = max(len(moments) // (SLOW_STRETCHES * STRETCH), 1)
    quick, slow = _wander(moments, means), _wander(moments[::step], means[::step])
    return bool(quick[0] or 2 * (quick | slow)[1:].sum() >= max(len(others[:MOST_SERIES]), 1))


def _wander(moments: Array, series: Array) -> Array:
    """For each column of `series`, whether it is autocorrelated in most stretches, once a cubic is taken from each."""
    count = min(len(moments) // STRETCH, MOST_STRETCHES)
    stretches = np.linspace(0, len(moments) - STRETCH, count).astype(np.intp)[:, None] + np.arange(STRETCH)
    elapsed = moments[stretches] - moments[stretches[:, :1]]
    cubics = np.linalg.qr((elapsed / elapsed[:, -1:])[..., None] ** np.arange(4))[0]
    values = (series - series[0])[stretches]
    rest = values - cubics @ (cubics.mT @ values)
    # What a cubic leaves of a smooth function is smooth too, but next to nothing.
    floor = 1e-5 * series.var(axis=0) + 1e-300
    autocorrelations = (rest[:, 1:] * rest[:, :-1]).mean(axis=1) / ((rest**2).mean(axis=1) + floor)
    # Taking out a cubic leaves independent noise an autocorrelation of about -4 / STRETCH.
    by_chance = 4 / np.sqrt(count * STRETCH) - 4 / STRETCH
    return np.asarray(np.median(autocorrelations, axis=0) > max(by_chance, LEAST_AUTOCORRELATION))


def _decides_class(times: Array, y: Array) -> bool:
    """As a date of birth may. Later rows would then be all of one class."""
    if y.dtype.kind == "f":
        return False
    # Spells of one class that come and go show only at a finer grain than the periods'.
    if association(periods_of(times, PERIODS), y).share < max(LEAST_DECIDED, 0.8 * association(times, y).share):
        return False
    return bool(np.count_nonzero(np.diff(_by_period(times, y).argmax(axis=1))) <= len(np.unique(y)))


def _with_clock(evidence: Evidence, folds: Folds, name: str, times: Array, is_log: bool) -> Folds:
    """With no `clock` if the column's own value tells of the label."""
    sample, features = evidence.sample, evidence.features()
    if name not in evidence.columns or sample.y.dtype.kind == "f" or len(features) == 1:
        is_needed = name in evidence.columns
    elif is_log:  # its time always tells of the rows close by, but of later ones only through a steady trend
        counts = _by_period(times, sample.y)
        shares, steps = counts / counts.sum(axis=1, keepdims=True), np.linspace(-1, 1, len(counts))
        is_needed = bool(
            (abs(steps @ shares) / len(steps) > LEAST_TREND * steps.std() * shares.std(axis=0) + 1e-9).any()
        )
    elif not (is_needed := association(times, sample.y).is_real):  # it may yet tell together with another column
        whole = Neighbours(sample, features)
        rest = Neighbours(sample, features[features != evidence.columns[name].start], whole.asked)
        is_needed = np.array_equal(whole.asked, rest.asked) and whole.is_better(
            whole.nearest(evidence.usual), rest.nearest(evidence.usual)
        )
    return replace(folds, clock=None) if is_needed else folds


def _by_period(times: Array, y: Array) -> Array:
    """The rows of each class, shaped (periods, classes)."""
    periods = periods_of(times, PERIODS)
    return np.array([np.bincount(y[periods == period], minlength=y.max() + 1) for period in np.unique(periods)])
