"""With no model named, two compete: the learned scaling, and the plain kernel with its searched C and sigma.

A glance at held-out rows shows when one of them is plainly behind, and that one is then spared its search.
"""

from __future__ import annotations

import time
from dataclasses import replace

import numpy as np

from svmcli.core.listener import Listener
from svmcli.core.workers import Workers
from svmcli.model.metrics import METRICS
from svmcli.training.bootstrap import estimate, resamples, units_of
from svmcli.training.cv import CrossValidation
from svmcli.training.experiment import Experiment
from svmcli.training.glance import errors_at_a_glance
from svmcli.training.judge_learned import judge_learned, share_of_a_line
from svmcli.training.plan import learned_options, sooner_options
from svmcli.training.rounds import Round, make_rounds
from svmcli.training.scoring import CVResult
from svmcli.training.search import Search, SearchResult

# The learned error over the plain one, at a glance, from which a challenger is searched. Where most of the error is
# noise, any two models come close and neither can gain much, so the plain one must show more.
LEARNED_PROMISING, PLAIN_PROMISING, NOISE_ALLOWANCE = 0.8, 0.92, 0.25
# It wins if it leads on this share of resamples, which is a lead of one standard error.
CONVINCING = 0.84
# Only the learned model carries a line past the training range. Where a line explains this share of what that model
# does, the plain one must also bring the error down to this share.
MOSTLY_A_LINE, WORTH_A_LINE = 0.95, 0.85


def choose(experiment: Experiment, workers: Workers, listener: Listener, deadline: float | None) -> SearchResult:
    """The result's `experiment` says which model won."""

    def search(candidate: Experiment) -> SearchResult:
        if candidate.learns_C and (round_ := _last_round(candidate)):
            return judge_learned(candidate, round_, workers, listener, deadline)
        return Search(candidate, workers, listener, deadline and _less_final_fit(candidate, deadline)).run()

    learned, experiment = candidates(experiment)
    if learned is None or not (round_ := _last_round(learned)):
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


def candidates(asked: Experiment) -> tuple[Experiment | None, Experiment]:
    """The model with a learned scaling, if one competes, and the plain one."""

    def in_good_time(experiment: Experiment) -> Experiment:
        # A model that the user has named gives way only to the user's own time limit.
        is_free = not asked.options.names_model or (asked.options.time_limit and not asked.options.fixes_model)
        if not is_free or not (sooner := sooner_options(experiment.plan, experiment.options, experiment.size)):
            return experiment
        quicker = experiment.under(sooner)
        fault = "too slow or large for --time-limit and --memory" if asked.options.time_limit else "slow or large"
        reason = f"An exact kernel on m = {asked.data.rows:,} rows would be {fault}, so landmarks stand in for them."
        return replace(quicker, plan=replace(quicker.plan, reason=reason))

    options = learned_options(asked.plan, asked.options, asked.data.rows, asked.data.encoder)
    return in_good_time(asked.under(options)) if options else None, in_good_time(asked)


def _less_final_fit(experiment: Experiment, deadline: float) -> float:
    """When a search must end. It keeps a third of the time, since the fit's is only an estimate."""
    plan = experiment.plan
    seconds = plan.route.cost(experiment.size, experiment.options, plan.loss, plan.multiclass).fit_seconds
    return deadline - min(seconds, max(deadline - time.time(), 0) * 2 / 3)


def _last_round(experiment: Experiment) -> Round | None:
    options, splitter = experiment.options, experiment.folds.splitter
    rounds = make_rounds(experiment.pool, splitter, experiment.plan.route, options.folds, options.seed)
    return rounds[-1] if rounds else None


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
    needed = WORTH_A_LINE if _follows_a_line(experiment, holder.best) else 1
    leads = [
        1 - merits(challenger.best, counts) < needed * (1 - merits(holder.best, counts))
        for counts in resamples(units_of(cv), seed)
    ]
    winner = challenger if np.concatenate(leads).mean() > CONVINCING else holder
    assert winner.best
    tried = holder.tried + challenger.tried
    return replace(winner, trials=trials, tried=tried, estimate=estimate(cv, winner.best, tried, seed))


def _follows_a_line(experiment: Experiment, result: CVResult) -> bool:
    if experiment.plan.task.has_classes or not experiment.learns_C:
        return False
    return share_of_a_line(experiment) > MOSTLY_A_LINE * (METRICS["r2"].score(result.predictions) or 0) > 0
