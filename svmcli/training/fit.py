"""The workflow of `train`: read, plan, search, fit, and say how it went."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener, stage
from svmcli.core.workers import Workers, open_workers
from svmcli.model.calibration import Calibration
from svmcli.model.costs import with_threshold
from svmcli.model.model import Model
from svmcli.model.sample import Sample
from svmcli.solvers.cell_ridge import refine
from svmcli.solvers.least_squares import with_mean_factor
from svmcli.training import findings
from svmcli.training.choose import choose
from svmcli.training.climb import describe
from svmcli.training.cv import CrossValidation
from svmcli.training.experiment import Experiment, prepare
from svmcli.training.intervals import learn_intervals
from svmcli.training.request import Request
from svmcli.training.rounds import make_rounds
from svmcli.training.search import SearchResult
from svmcli.training.summary import summarise


@dataclass(frozen=True)
class Trained:
    model: Model
    tune_seconds: float
    fit_seconds: float


def train(request: Request, listener: Listener) -> Trained:
    options = request.options
    deadline = options.time_limit and time.time() + options.time_limit
    with open_workers(options.cluster) as workers:
        experiment = prepare(request, *request.load(listener, workers), listener)
        for warning in findings.warnings_before(experiment):
            listener.warn(warning)
        search_started = time.time()
        found = choose(experiment, workers, listener, deadline)
        asked, experiment = experiment, found.experiment
        if found.best and (note := findings.about_folds(experiment.folds)):
            listener.note(note)
        rival_score = _rival_score(asked, found, workers, listener, deadline)
        calibration = _calibration(experiment, found)
        if late := findings.about_time_limit(experiment):
            listener.warn(late)
        with stage(listener, f"Fitting all {experiment.data.rows:,} rows at {describe(found.setting)}"):
            examples, fit_started = experiment.examples(found.setting.scaling, workers), time.time()
            fit = experiment.plan.route.prepare(examples, experiment.problem).fit(found.setting)
        if found.setting.cells and (widths := experiment.learned.local):
            listener.progress("Fitting what the landmarks miss, cell by cell")
            refined = refine(fit.function, experiment.learned.scaler, experiment.problem, experiment.sample, widths)
            fit = replace(fit, function=refined)
        if found.best and fit.function.logarithmic:
            fit = replace(fit, function=with_mean_factor(fit.function, found.best.mean_factor))
        fit_seconds = time.time() - fit_started
    summary = summarise(experiment, found, fit, examples.sample, calibration, rival_score)
    for warning in summary.warnings:
        listener.warn(warning)
    summary = msgspec.structs.replace(summary, warnings=[*experiment.data.leaks, *summary.warnings])
    data, scaler, cut = experiment.data, experiment.scalers[found.setting.scaling], experiment.scoring.cut
    sample = Sample.of(experiment.sample.X, data.encoder, options.seed, whole_rows=fit.function.centres is not None)
    intervals = learn_intervals(experiment, found)
    model = Model(summary, data.encoder, data.labels, scaler, fit.function, calibration, sample, intervals)
    if cut and found.best and found.best.threshold is not None:
        model = with_threshold(model, found.best.threshold, cut.reason)
    return Trained(model, fit_started - search_started, fit_seconds)


def _rival_score(
    experiment: Experiment, found: SearchResult, workers: Workers, listener: Listener, deadline: float | None
) -> float | None:
    """The score under the other reading of the data, where it cannot tell which is meant."""
    folds, options = experiment.folds, experiment.options
    if not folds.alternative or not found.best or (deadline and time.time() > deadline):
        return None
    other = replace(experiment, folds=folds.alternative)
    if folds.reason:  # the setting was chosen to gain nothing from the leak, so it would not show the leak's size
        estimate = choose(other, workers, listener, deadline).estimate
        return estimate.score if estimate else None
    other = replace(found.experiment, folds=folds.alternative)
    rounds = make_rounds(other.pool, other.folds.splitter, other.plan.route, options.folds, options.seed)
    return CrossValidation(other, rounds[:2][-1], workers).cross_validate(found.setting).score if rounds else None


def _calibration(experiment: Experiment, found: SearchResult) -> Calibration | None:
    if found.best or not experiment.plan.task.learns_classes:
        return found.best.calibration if found.best else None
    if experiment.options.needs_probabilities:
        raise SvmcliError(
            "Probabilities need held-out rows, and every class has only one row.",
            "Add rows, or leave out --probabilities, --cost and --threshold.",
        )
    weights, is_network = experiment.problem.class_weights, experiment.plan.kernel is None
    if experiment.plan.loss == "logistic" and len(set(weights)) == 1 and (len(weights) == 2 or is_network):
        # These scores are log odds already. Two classes' scores, -s and s, are twice as far apart.
        return Calibration(0.5 if len(weights) == 2 else 1.0, np.zeros(len(weights)), follows_label=True)
    return None
