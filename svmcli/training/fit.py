"""The workflow of `train`: rows, folds, candidates, the winner, the model."""

from __future__ import annotations

import time
from dataclasses import dataclass

import numpy as np

from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener, stage
from svmcli.core.workers import open_workers
from svmcli.model.calibration import Calibration
from svmcli.model.costs import with_threshold
from svmcli.model.model import Model
from svmcli.training import findings
from svmcli.training.candidates import candidates
from svmcli.training.intervals import learn_intervals
from svmcli.training.prepare import prepare
from svmcli.training.profile import with_profile
from svmcli.training.request import Request
from svmcli.training.select import Selection, select, with_alternative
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
        training = prepare(request, *request.load(listener, workers), workers, listener)
        data, folds, contest = training.data, training.validation.folds, candidates(training, options)
        for warning in findings.warnings_before(contest[0]):
            listener.warn(warning)

        search_started = time.time()
        selection = with_alternative(select(contest, listener, deadline), listener, deadline)
        estimator, best = selection.chosen.estimator, selection.chosen.best
        if best and (note := findings.about_folds(folds)):
            listener.note(note)
        calibration = _calibration(selection)

        if late := findings.about_time_limit(selection.winner):
            listener.warn(late)
        with stage(listener, f"Fitting all {data.rows:,} rows at {estimator}"):
            fit_started = time.time()
            predictor = estimator.fit(selection.rows, best.predictors if best else ())
        fit_seconds = time.time() - fit_started

    summary = summarise(selection, predictor, calibration)
    for warning in summary.warnings[len(data.leaks) :]:  # those were said as the data was read
        listener.warn(warning)
    intervals = learn_intervals(training, best)
    model = Model(
        summary, data.encoder, data.labels, predictor.scaler, predictor.fit.function, calibration, intervals=intervals
    )
    if best and best.threshold is not None:
        model = with_threshold(model, best.threshold, best.threshold_reason)
    model = with_profile(model, training.rows.sample.X, folds.clock)
    return Trained(model, fit_started - search_started, fit_seconds)


def _calibration(selection: Selection) -> Calibration | None:
    best, plan = selection.chosen.best, selection.winner.plan
    if best or not plan.task.learns_classes:
        return best.calibration if best else None
    if selection.winner.options.needs_probabilities:
        raise SvmcliError(
            "Probabilities need held-out rows, and every class has only one row.",
            "Add rows, or leave out --probabilities, --cost and --threshold.",
        )
    weights, is_network = selection.winner.problem.class_weights, plan.kernel is None
    if plan.loss == "logistic" and len(set(weights)) == 1 and (len(weights) == 2 or is_network):
        # These scores are log odds already. Two classes' scores, -s and s, are twice as far apart.
        return Calibration(0.5 if len(weights) == 2 else 1.0, np.zeros(len(weights)), follows_label=True)
    return None
