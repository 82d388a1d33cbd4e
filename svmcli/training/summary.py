"""The record of a finished training."""

from __future__ import annotations

from typing import Any

import msgspec
import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.sampling import stratified_sample
from svmcli.features.scaler import LEARNED
from svmcli.model.calibration import Calibration
from svmcli.model.metrics import METRICS, Predictions
from svmcli.model.model import Summary
from svmcli.model.predictor import Fit, Predictor
from svmcli.model.terms import LinearTerm
from svmcli.training import warnings
from svmcli.training.prepare import TrainingSet
from svmcli.training.select import Selection
from svmcli.validation.splits import File

RECALL_ROWS = 1000  # with no held-out rows, recall is taken on this many training rows
# Two readings of the data differ if their scores do by this share of the way from the baseline to a perfect score.
LEAST_DIFFERENCE = 0.04


def summarise(selection: Selection, predictor: Predictor, calibration: Calibration | None) -> Summary:
    winner, fit, best = selection.winner, predictor.fit, selection.chosen.best
    training, plan, problem = winner.training, winner.plan, winner.problem
    data, task, scoring = training.data, training.task, training.validation.scoring
    classes, settings = task.classes(data.labels.names), winner.describe()[0] | predictor.settings
    if settings["scaling"] == LEARNED and settings.get("sigma"):  # it is only a factor of each column's own
        settings |= {"sigma": None, "gamma": None}
    if task.has_classes and problem.nu:
        settings["C"] = None
    counts = _confusion(training, selection, predictor) if task.learns_classes else None
    summary = Summary(
        task=task.name,
        examples=data.rows,
        features=data.encoder.n,
        solver=plan.solver,
        solved_by=fit.solved_by,
        reason=plan.reason,
        classes=classes,
        class_counts=np.bincount(data.y).tolist() if task.learns_classes else None,
        class_weights=list(problem.class_weights) if winner.options.class_weight else None,
        positive=classes[scoring.positive] if classes and scoring.positive is not None else None,
        normal_label=None if training.normal is None else data.labels.names[training.normal],
        penalty=problem.penalty,
        nu=problem.nu,
        epsilon=problem.epsilon if "epsilon" in (settings["loss"] or "") and not problem.nu else None,
        support_vectors=fit.support_vectors,
        training_rows_held=predictor.rows_held,
        objective=fit.objective,
        margin=_margin(fit) if task.learns_classes else None,
        converged=fit.converged,
        metric=scoring.metric.name if training.can_be_judged else None,
        baseline=best.baseline if best else _baseline(training),
        threshold=_threshold(calibration, scoring.positive),
        costs=None if scoring.costs is None else scoring.costs.tolist(),
        recall=None
        if counts is None
        else [row[i] / sum(row) if any(row) else None for i, row in enumerate(counts.tolist())],
        seed=problem.seed,
        candidates=selection.as_json(),
        trials=[trial for tuned in selection.tuned.values() for trial in tuned.trials],
        **_score(selection),
        **_known_beforehand(training),
        **settings,
    )
    found = [*data.leaks, *warnings.after_training(selection, summary, predictor, counts)]
    return msgspec.structs.replace(summary, warnings=found)


def _score(selection: Selection) -> dict[str, Any]:
    best, estimate, validation = selection.chosen.best, selection.estimate, selection.winner.training.validation
    if not (best and estimate):
        return {}
    folds, metric = validation.folds, validation.scoring.metric
    keys: dict[str, Any] = {
        "cv_score": estimate.score,
        "cv_interval": [estimate.low, estimate.high],
        "cv_plain_score": best.score,
        "cv_method": _method(selection),
        "folds_by": folds.splitter.name,
        "cv_meaning": folds.meaning,
    }
    if not validation.scoring.task.has_classes:
        keys |= {f"cv_{name}": METRICS[name].score(best.predictions) for name in ("rmse", "mae")}
    if folds.alternative and (other := selection.alternative):
        room = best.baseline if metric.is_error else 1 - best.baseline
        if (
            not estimate.low <= other.score <= estimate.high
            and abs(other.score - estimate.score) > LEAST_DIFFERENCE * room
        ):
            keys |= {"alternative_score": other.score, "alternative_meaning": folds.alternative.meaning}
    return keys


def _method(selection: Selection) -> str:
    cv, best, training = selection.chosen.cv, selection.chosen.best, selection.winner.training
    assert cv and best
    round_, splitter, held, used = cv.round, cv.validation.folds.splitter, len(best.rows), len(cv.folds)
    if isinstance(splitter, File):
        return f"{held:,} validation rows" + ("" if round_.folds else f", fitting {round_.size:,} rows")
    if not splitter.is_ordered and used != round_.folds:
        return f"{held:,} held-out rows, fitting {round_.size:,} others{' at a time' * (used > 1)}"
    is_sample = not round_.folds or len(training.rows.sample) < training.data.rows
    return splitter.method(used) + f" on a sample of {len(round_.rows):,} rows" * is_sample


def _baseline(training: TrainingSet) -> float | None:
    sample, scoring = training.rows.sample, training.validation.scoring
    truth = Predictions(sample.y, sample.y, scoring.classes, scoring.positive, weights=sample.weights)
    return scoring.metric.baseline(truth) if training.can_be_judged else None


def _known_beforehand(training: TrainingSet) -> dict[str, Any]:
    data, task, folds = training.data, training.task, training.validation.folds
    if task.has_classes:
        totals = np.bincount(data.y, data.weights)
        return {"class_shares": (totals / totals.sum()).tolist()} if task.is_supervised else {}
    y, known = training.rows.sample.y, {"target_mean": float(np.average(data.y, weights=data.weights))}
    if folds.splitter.is_ordered:
        known["last_target"] = float(y[-1] if folds.times is None else y[folds.times == folds.times.max()].mean())
    return known


def _confusion(training: TrainingSet, selection: Selection, predictor: Predictor) -> Array:
    if best := selection.chosen.best:
        return best.predictions.confusion()
    rows = training.rows.sample.take(stratified_sample(training.rows.sample.y, RECALL_ROWS, training.validation.seed))
    answers = predictor.fit.function.answers(predictor.scaler.apply(rows.X))
    return Predictions(rows.y, answers, training.validation.scoring.classes).confusion()


def _threshold(calibration: Calibration | None, positive: int | None) -> float | None:
    """The probability on the SVM's own boundary."""
    if calibration is None or positive is None:
        return None
    return 0.5 if calibration.follows_label else calibration.at_boundary(positive)


def _margin(fit: Fit) -> float | None:
    """1 / |theta|: the distance from the boundary to the margin, for two classes and no kernel."""
    if fit.function.decision != "sign" or not (term := fit.function.only(LinearTerm)):
        return None
    length = float(np.linalg.norm(term.weights))
    return 1 / length if length > 1e-300 else None
