"""The workflow of `train`: read, plan, tune, fit, and say how it went."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.core.connect import open_workers
from svmcli.core.dataset import Dataset, join
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.options import TrainOptions
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import listed
from svmcli.features.new_data import read_new
from svmcli.features.training_data import TrainingData, read_training
from svmcli.model.calibration import Calibration
from svmcli.model.model import Model
from svmcli.model.tasks import TASKS
from svmcli.solvers import ROUTES
from svmcli.training import findings
from svmcli.training.climb import describe
from svmcli.training.job import OUTLIER_CLASSES, Job, prepare, survey
from svmcli.training.plan import check_options
from svmcli.training.search import Choice, Tuner
from svmcli.training.summary import summarise


@dataclass(frozen=True)
class Request:
    """`source` and `validation` are paths or data in memory; `y` holds the labels of the latter kind of source."""

    source: Any
    read: ReadOptions
    options: TrainOptions
    y: Any = None
    validation: Any = None


@dataclass(frozen=True)
class Trained:
    model: Model
    tune_seconds: float
    fit_seconds: float


def train(request: Request, listener: Listener) -> Trained:
    options, started = request.options, time.time()
    with open_workers(options.cluster) as workers:
        data = read(request, listener)
        job = with_validation(prepare(data, options, survey(data)), request, listener)
        for warning in findings.warnings_before(job):
            listener.warn(warning)
        tuning_started = time.time()
        choice = Tuner(job, workers, listener, options.time_limit and started + options.time_limit).choose()
        listener.progress(f"Fitting all {data.rows:,} rows at {describe(choice.setting)}")
        examples = job.examples(choice.setting.scaling, workers)
        fit_started = time.time()
        fit = ROUTES[job.plan.route](examples, choice.setting, job.problem)
        fit_seconds = time.time() - fit_started
    summary = summarise(job, choice, fit, examples.sample)
    for warning in summary.warnings:
        listener.warn(warning)
    scaler = job.scalers[choice.setting.scaling]
    model = Model(summary, data.encoder, data.labels, scaler, fit.function, _calibration(job, choice))
    return Trained(model, fit_started - tuning_started, fit_seconds)


def read(request: Request, listener: Listener) -> TrainingData:
    options = request.options
    check_options(options)
    return read_training(
        request.source,
        request.read,
        listener,
        targets=TASKS[options.task].targets,
        y=request.y,
        sequence=options.kernel == "string",
    )


def with_validation(job: Job, request: Request, listener: Listener) -> Job:
    data, options = job.data, job.options
    if not job.can_be_judged and (
        options.folds or options.metric or request.validation is not None or len(options.gamma) > 1
    ):
        raise SvmcliError(
            f"Settings cannot be compared, because {data.name} has fewer than two rows labelled as outliers.",
            hint="Name the label column with --target, or leave out --folds, --metric, --validation and lists.",
        )
    if request.validation is None:
        return job
    source, y = request.validation if isinstance(request.validation, tuple) else (request.validation, None)
    targets = TASKS[options.task].targets
    blocks = read_new(
        source,
        data.encoder,
        data.labels,
        request.read,
        listener,
        targets=TASKS[options.task].targets,
        labelled=True,
        y=y,
    )
    rows = join([Dataset(block.X, block.y) for block in blocks if block.y is not None])
    if options.task == "outliers":
        rows = Dataset(rows.X, (rows.y == job.normal).astype(np.intp))
    elif options.task == "classify":  # no setting can get a class right that training never saw
        rows = rows.take(np.flatnonzero(rows.y >= 0))
    if options.task != "regress":
        names = OUTLIER_CLASSES if options.task == "outliers" else data.labels.names
        absent = [name for number, name in enumerate(names) if not (rows.y == number).any()]
        if len(names) - len(absent) < 2:
            raise SvmcliError(
                f"The validation data lacks {listed(absent)}, and fewer than two classes cannot judge a model.",
                hint="Give --validation rows of every class, or leave it out to use folds.",
            )
        if absent:
            listener.warn(f"The validation data lacks {listed(absent)}, so the score and probabilities neglect them.")
    return replace(job, validation=rows)


def _calibration(job: Job, choice: Choice) -> Calibration | None:
    if job.options.task != "classify":
        return None
    unweighted = len(set(job.problem.class_weights)) == 1
    if choice.verdict:
        return Calibration.fit(choice.verdict.class_scores, choice.verdict.y, follows_label=unweighted)
    classes = len(job.problem.class_weights)
    if job.plan.loss == "logistic" and unweighted and (classes == 2 or job.plan.route == "neural"):
        # These scores are log odds already. Two classes' scores, -s and s, are twice as far apart.
        return Calibration(0.5 if classes == 2 else 1.0, np.zeros(classes), follows_label=True)
    if job.options.probabilities:
        raise SvmcliError(
            "Probabilities need held-out rows, and every class has only one row.",
            "Add rows, or leave out --probabilities.",
        )
    return None
