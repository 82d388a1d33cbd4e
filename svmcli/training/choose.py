"""With no model named, two compete: the learned scaling, and the plain kernel with its searched C and sigma.

A glance at held-out rows shows when one of them is plainly behind, and that one is then spared its search.
"""

from __future__ import annotations

import time
from dataclasses import replace

import numpy as np

from svmcli.core.listener import Listener
from svmcli.core.workers import Workers
from svmcli.features.scaler import LEARNED
from svmcli.solvers.problem import Setting
from svmcli.training.bootstrap import estimate, resamples, units_of
from svmcli.training.cv import CrossValidation
from svmcli.training.experiment import Experiment
from svmcli.training.glance import errors_at_a_glance
from svmcli.training.plan import learned_options
from svmcli.training.rounds import Round, make_rounds
from svmcli.training.scoring import CVResult
from svmcli.training.search import Search, SearchResult, trial_record

# The learned error over the plain one, at a glance, from which a challenger is searched. Where most of the error is
# noise, any two models come close and neither can gain much, so the plain one must show more.
LEARNED_PROMISING, PLAIN_PROMISING, NOISE_ALLOWANCE = 0.8, 0.92, 0.25
# It wins if it leads on this share of resamples, which is a lead of one standard error.
CONVINCING = 0.84
# A positive target of this skewness is also fitted as its logarithm, if the usual answer is off by this share.
SKEWED, ROUGH_ANSWERS = 1.0, 0.15


def choose(experiment: Experiment, workers: Workers, listener: Listener, deadline: float | None) -> SearchResult:
    """The result's `experiment` says which model won."""

    def search(candidate: Experiment) -> SearchResult:
        if candidate.learns_C and (round_ := _last_round(candidate)):
            return _judge_learned(candidate, round_, workers, listener, deadline)
        return Search(candidate, workers, listener, deadline).run()

    options = learned_options(experiment.plan, experiment.options, experiment.data.rows, experiment.data.encoder)
    if options is None or not (round_ := _last_round(learned := experiment.under(options))):
        return search(experiment)
    # Where the model must suit the stock programs, the learned one needs a search of its own, and gains less.
    favourite, challenger = (learned, experiment) if learned.learns_C else (experiment, learned)
    found = search(favourite)
    if found.experiment.problem.logarithmic or found.cut_short or (deadline and time.time() > deadline):
        return found
    if learned.learner.kernel:  # with none, a search costs little more than a glance
        own, plain = errors_at_a_glance(learned, experiment, round_, next(iter(found.experiment.lessons), None))
        if challenger is learned and own > LEARNED_PROMISING * plain:
            return found
        if challenger is experiment and own < (PLAIN_PROMISING + NOISE_ALLOWANCE * own) * plain:
            return found
    return _better(found, search(challenger), workers)


def _last_round(experiment: Experiment) -> Round | None:
    options, splitter = experiment.options, experiment.folds.splitter
    rounds = make_rounds(experiment.pool, splitter, experiment.plan.route, options.folds, options.seed)
    return rounds[-1] if rounds else None


def _judge_learned(
    experiment: Experiment, round_: Round, workers: Workers, listener: Listener, deadline: float | None
) -> SearchResult:
    """C and the widths are learned, so nothing is left to search, but for the logarithm of a skewed target."""
    plan, y, problem = experiment.plan, experiment.data.y, experiment.problem
    assert plan.kernel
    landmarks = (experiment.options.landmarks or plan.route.ridge_landmarks) if plan.route.landmark_counts else None
    setting = Setting(LEARNED, plan.kernel(), 1.0, landmarks, relative=True)
    listener.progress(f"Learning each column's shape and width on {round_.size:,} rows")
    is_skewed = not plan.task.has_classes and y.min() >= 0 and np.mean((y - y.mean()) ** 3) > SKEWED * y.std() ** 3
    if is_skewed:
        experiment = replace(experiment, problem=replace(problem, least=float(y.min())))
    cv = CrossValidation(experiment, round_, workers)
    if cut_short := deadline is not None and _drop_late_folds(cv, setting, experiment.data.rows, deadline):
        round_ = cv.round
    tried = [cv.cross_validate(setting)]
    if is_skewed and not cut_short and y.min() > 0 and _relative_error(tried[0]) > ROUGH_ANSWERS:
        logged = replace(experiment, problem=replace(experiment.problem, logarithmic=True))
        other = CrossValidation(logged, round_, workers)
        # Only if it does better on the first folds is it run on the rest.
        other.fit([setting], heat := range(-(-len(round_.splits) // 3)))
        early, holder = other.result(setting, heat), cv.result(setting, heat)
        if early and holder and _error(early) < _error(holder):
            tried.append(other.cross_validate(setting))
            if _error(tried[1]) < _error(tried[0]):
                experiment, cv, tried = logged, other, tried[::-1]
    experiment = replace(experiment, lessons=tuple(cv.lessons(setting)))
    setting = replace(setting, C=float(f"{experiment.learned.C:.3g}"), relative=False)
    return SearchResult(
        experiment,
        setting,
        tried[0],
        round_,
        estimate(cv, tried[0], tried, experiment.options.seed),
        [trial_record(setting, round_.size, tried[0])],
        cut_short=cut_short,
        tried=tried,
    )


def _drop_late_folds(cv: CrossValidation, setting: Setting, rows: int, deadline: float) -> bool:
    """Fit the first fold, and others while that leaves time for the final fit. Say whether any were dropped."""
    growth = (rows / cv.round.size) ** (1 if setting.landmarks else 2)
    for done in range(1, len(cv.round.splits)):
        cv.fit([setting], range(done))
        if (last := cv.held_out.get((setting, done - 1))) and time.time() + last.seconds * (1 + growth) > deadline:
            cv.round = replace(cv.round, splits=cv.round.splits[:done])
            return True
    return False


def _relative_error(result: CVResult) -> float:
    return float(np.median(np.abs(result.predictions.predicted - result.predictions.y) / np.abs(result.predictions.y)))


def _error(result: CVResult) -> float:
    """The root mean square times the mean error: with a long tail, the first rests on a few rows."""
    held = result.predictions
    misses = np.abs(held.y - held.predicted)
    return float(np.sqrt(np.average(misses**2, weights=held.weights)) * np.average(misses, weights=held.weights))


def _better(holder: SearchResult, challenger: SearchResult, workers: Workers) -> SearchResult:
    if not (holder.best and holder.round and challenger.best and challenger.round):
        return holder
    experiment, trials = holder.experiment, holder.trials + challenger.trials
    cv = CrossValidation(challenger.experiment, holder.round, workers)
    if challenger.round.size != holder.round.size or not np.array_equal(challenger.round.rows, holder.round.rows):
        result = cv.cross_validate(challenger.setting)
        challenger = replace(challenger, best=result, round=holder.round, tried=[result])
    assert challenger.best
    merits, seed = experiment.scoring.merits, experiment.options.seed
    leads = [merits(challenger.best, counts) > merits(holder.best, counts) for counts in resamples(units_of(cv), seed)]
    winner = challenger if np.concatenate(leads).mean() > CONVINCING else holder
    assert winner.best
    tried = holder.tried + challenger.tried
    return replace(winner, trials=trials, tried=tried, estimate=estimate(cv, winner.best, tried, seed))
