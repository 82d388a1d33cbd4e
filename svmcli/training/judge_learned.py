"""The search of a model whose C and widths are learned. Left to choose are the cells, and a target's logarithm."""

from __future__ import annotations

import time
from dataclasses import replace

import numpy as np

from svmcli.core.dataset import dense
from svmcli.core.listener import Listener
from svmcli.core.workers import Workers
from svmcli.features.scaler import LEARNED
from svmcli.solvers import landmark_ridge
from svmcli.solvers.problem import Setting
from svmcli.training.bootstrap import estimate
from svmcli.training.cv import CrossValidation
from svmcli.training.experiment import Experiment
from svmcli.training.judge_cells import judge_cells
from svmcli.training.rounds import Round
from svmcli.training.scoring import CVResult
from svmcli.training.search import SearchResult, trial_record

# A positive target of this skewness is also fitted as its logarithm, if the usual answer is off by this share.
SKEWED, ROUGH_ANSWERS = 1.0, 0.15
# A target is a straight line if one explains this share of its variance, on about so many rows.
STRAIGHT, LINE_ROWS = 0.85, 500


def judge_learned(
    experiment: Experiment, round_: Round, workers: Workers, listener: Listener, deadline: float | None
) -> SearchResult:
    plan, y, problem, rows = experiment.plan, experiment.data.y, experiment.problem, experiment.data.rows
    assert plan.kernel
    is_skewed = not plan.task.has_classes and y.min() >= 0 and np.mean((y - y.mean()) ** 3) > SKEWED * y.std() ** 3
    # A straight line goes on, even below zero.
    if is_skewed or (not plan.task.has_classes and y.min() >= 0 and share_of_a_line(experiment) < STRAIGHT):
        experiment = replace(experiment, problem=replace(problem, least=float(y.min()) * is_skewed))
    count = experiment.options.landmarks or (landmark_ridge.COUNT if plan.route.landmark_counts else None)
    setting = Setting(LEARNED, plan.kernel(), 1.0, count, relative=True)
    cv = CrossValidation(experiment, round_, workers)
    cut_short = deadline is not None and _drop_late_folds(cv, setting, rows, deadline)
    step = max(workers.width(), 2)  # a lone fit would stay in this process, and leave a cluster idle
    for done in range(0, len(cv.folds), step):
        listener.progress(f"Learning each column's shape and width: fold {done + 1} of {len(cv.folds)}")
        cv.fit([setting], cv.folds[: done + step])
    best = cv.cross_validate(setting)
    tried = [(setting, round_.size, best)]
    if is_skewed and not cut_short and y.min() > 0 and _relative_error(best) > ROUGH_ANSWERS:
        logged = replace(experiment, problem=replace(experiment.problem, logarithmic=True))
        if _has_less_error(other := CrossValidation(logged, round_, workers), cv, setting):
            experiment, cv, best = logged, other, other.cross_validate(setting)
            tried.append((setting, round_.size, best))
    fitted, lessons = None, cv.lessons(setting)
    if experiment.may_have_cells and not cut_short:
        fits = [cv.held_out[setting, fold] for fold in cv.folds]
        verdict = judge_cells(experiment, cv, fits, best, listener, deadline)
        tried += [(replace(setting, cells=True), size, result) for size, result in verdict.trials]
        cut_short = verdict.cut_short
        if verdict.lessons:
            (setting, fitted, best), lessons = tried[-1], verdict.lessons
    experiment = replace(experiment, lessons=tuple(lessons))
    C, results = float(f"{experiment.learned.C:.3g}"), [result for *_, result in tried]
    return SearchResult(
        experiment,
        replace(setting, C=C, relative=False),
        best,
        cv.round,
        estimate(cv, best, results, experiment.options.seed),
        [trial_record(replace(own, C=C), size, result) for own, size, result in tried],
        cut_short=cut_short,
        tried=results,
        fitted=fitted,
    )


def share_of_a_line(experiment: Experiment) -> float:
    """How much of the target's variance a straight line in the amounts explains."""
    sample, amounts = experiment.sample, np.flatnonzero(~experiment.data.encoder.unscaled())
    rows = slice(None, None, len(sample) // LINE_ROWS + 1)
    y = sample.y[rows] - sample.y[rows].mean()
    if 2 * len(amounts) >= len(y):  # a line would fit anything
        return 0.0
    X = dense(sample.X[rows][:, amounts])
    X = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-300)
    return float(np.var(X @ np.linalg.lstsq(X, y, rcond=None)[0]) / (y.var() or 1))


def _drop_late_folds(cv: CrossValidation, setting: Setting, rows: int, deadline: float) -> bool:
    """Fit the first fold, and others while that leaves time for the final fit. Say whether any were dropped."""
    growth = (rows / cv.round.size) ** (1 if setting.landmarks else 2)
    for done in range(1, len(cv.round.splits)):
        cv.fit([setting], range(done))
        if (last := cv.held_out.get((setting, done - 1))) and time.time() + last.seconds * (1 + growth) > deadline:
            cv.round = replace(cv.round, splits=cv.round.splits[:done])
            return True
    return False


def _has_less_error(rival: CrossValidation, holder: CrossValidation, setting: Setting) -> bool:
    """Only a rival that does better on the first folds is run on the rest."""
    for folds in (range(-(-len(holder.folds) // 3)), holder.folds):
        rival.fit([setting], folds)
        theirs, ours = rival.result(setting, folds), holder.result(setting, folds)
        if not (theirs and ours and _error(theirs) < _error(ours)):
            return False
    return True


def _relative_error(result: CVResult) -> float:
    held = result.predictions
    return float(np.median(np.abs(held.predicted - held.y) / (np.abs(held.y) + 1e-300)))


def _error(result: CVResult) -> float:
    """The root mean square times the mean error: with a long tail, the first rests on a few rows."""
    held = result.predictions
    misses = np.abs(held.y - held.predicted)
    return float(np.sqrt(np.average(misses**2, weights=held.weights)) * np.average(misses, weights=held.weights))
