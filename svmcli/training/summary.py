"""The record of a finished training, with the warnings that it calls for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from svmcli.core.dataset import Array, Dataset
from svmcli.core.sampling import stratified_order
from svmcli.model.calibration import Calibration
from svmcli.model.metrics import METRICS, Predictions
from svmcli.model.model import Summary
from svmcli.solvers import least_squares
from svmcli.solvers.problem import Fit
from svmcli.training.experiment import Experiment
from svmcli.training.scoring import RARE_SHARE
from svmcli.training.search import SearchResult

# With no held-out rows, recall is taken on this many training rows.
RECALL_ROWS = 1000
MOST_ROUNDING = 1e-3  # of a similarity
# Two readings of the data differ if their scores do by this share of the way from the baseline to a perfect score.
LEAST_DIFFERENCE = 0.04


def summarise(
    experiment: Experiment,
    found: SearchResult,
    fit: Fit,
    scaled: Dataset,
    calibration: Calibration | None,
    rival_score: float | None,
) -> Summary:
    plan, problem, scoring, data = experiment.plan, experiment.problem, experiment.scoring, experiment.data
    task, setting, estimate = plan.task, found.setting, found.estimate
    classes = task.classes(data.labels.names)
    counts = _confusion(experiment, found, fit, scaled) if task.learns_classes else None
    summary = Summary(
        task=task.name,
        examples=data.rows,
        features=data.encoder.n,
        route=plan.route.route,
        solver=fit.library or plan.library,
        solved_by=fit.solved_by,
        kernel=plan.kernel.name if plan.kernel else None,
        loss=plan.route.loss_name(task, plan.loss),
        reason=plan.reason,
        scaling=setting.scaling,
        classes=classes,
        class_counts=np.bincount(data.y).tolist() if task.learns_classes else None,
        class_weights=list(problem.class_weights) if experiment.options.class_weight else None,
        positive=classes[scoring.positive] if classes and scoring.positive is not None else None,
        normal_label=None if experiment.normal is None else data.labels.names[experiment.normal],
        multiclass=plan.multiclass if scoring.classes > 2 and "multiclass" not in plan.route.refuses else None,
        penalty=problem.penalty,
        C=None if task.has_classes and problem.nu else setting.C,
        sigma=setting.kernel.sigma,
        nu=problem.nu,
        epsilon=None
        if task.has_classes or problem.nu or "epsilon" in plan.route.refuses or plan.loss == least_squares.LOSS
        else problem.epsilon,
        landmarks=len(fit.function.weights) if setting.landmarks else None,
        cells=len(fit.function.cells) if fit.function.cells else None,
        support_vectors=fit.support_vectors,
        objective=fit.objective,
        margin=_margin(fit) if task.learns_classes else None,
        converged=fit.converged,
        metric=scoring.metric.name if experiment.can_be_judged else None,
        cv_score=estimate.score if estimate else None,
        cv_interval=[estimate.low, estimate.high] if estimate else None,
        cv_method=_method(experiment, found),
        folds_by=experiment.folds.splitter.name if estimate else None,
        cv_meaning=experiment.folds.meaning if estimate else None,
        baseline=found.best.baseline if found.best else _baseline(experiment),
        **_known_beforehand(experiment),
        threshold=_threshold(calibration, scoring.positive),
        costs=None if scoring.costs is None else scoring.costs.tolist(),
        recall=None
        if counts is None
        else [row[i] / sum(row) if any(row) else None for i, row in enumerate(counts.tolist())],
        seed=problem.seed,
        trials=found.trials,
        **setting.kernel.parameters(),
    )
    warnings = [
        *_about_the_score(found, summary, counts),
        *_about_the_rival(experiment, found, rival_score),
        *_about_the_search(found, summary),
        *_about_the_fit(experiment, summary, fit, scaled),
    ]
    return msgspec.structs.replace(summary, warnings=warnings)


def _baseline(experiment: Experiment) -> float | None:
    sample, scoring = experiment.sample, experiment.scoring
    truth = Predictions(sample.y, sample.y, scoring.classes, scoring.positive, weights=sample.weights)
    return scoring.metric.baseline(truth) if experiment.can_be_judged else None


def _known_beforehand(experiment: Experiment) -> dict[str, Any]:
    data, task, folds = experiment.data, experiment.plan.task, experiment.folds
    if task.has_classes:
        totals = np.bincount(data.y, data.weights)
        return {"class_shares": (totals / totals.sum()).tolist()} if task.is_supervised else {}
    y, known = experiment.sample.y, {"target_mean": float(np.average(data.y, weights=data.weights))}
    if folds.splitter.is_ordered:
        known["last_target"] = float(y[-1] if folds.times is None else y[folds.times == folds.times.max()].mean())
    return known


def _confusion(experiment: Experiment, found: SearchResult, fit: Fit, scaled: Dataset) -> Array:
    if found.best:
        return found.best.predictions.confusion()
    rows = scaled.take(stratified_order(scaled.y, experiment.problem.seed, head_start=True)[:RECALL_ROWS])
    return Predictions(rows.y, fit.function.answers(rows.X), experiment.scoring.classes).confusion()


def _threshold(calibration: Calibration | None, positive: int | None) -> float | None:
    """The probability on the SVM's own boundary."""
    if calibration is None or positive is None:
        return None
    return 0.5 if calibration.follows_label else calibration.at_boundary(positive)


def _margin(fit: Fit) -> float | None:
    """1 / |theta|: the distance from the boundary to the margin, for two classes and no kernel."""
    function = fit.function
    if function.decision != "sign" or not function.is_linear:
        return None
    length = float(np.linalg.norm(function.weights))
    return 1 / length if length > 1e-300 else None


def _method(experiment: Experiment, found: SearchResult) -> str | None:
    round_, splitter = found.round, experiment.folds.splitter
    if not round_ or not found.best:
        return None
    held, used, fitted = len(found.best.predictions.y), len(round_.splits), found.fitted or round_.size
    if experiment.validation:
        return f"{held:,} validation rows" + ("" if round_.folds else f", fitting {fitted:,} rows")
    if not round_.folds and used == 1:
        return f"{held:,} held-out rows, fitting {fitted:,} others"
    is_sample = not round_.folds or len(experiment.sample) < experiment.data.rows
    method = splitter.method(used, round_.folds or used)
    return f"{method} on a sample of {max(len(round_.rows), fitted):,} rows" if is_sample else method


def _about_the_score(found: SearchResult, summary: Summary, counts: Array | None) -> Iterator[str]:
    cure = "`advise --diagnose` can say why."
    if counts is not None and summary.classes:
        if np.count_nonzero(counts.any(axis=1)) == 1:
            yield "Only one class has rows to hold out, so the score says nothing of how well classes are parted."
            return
        if np.count_nonzero(counts.any(axis=0)) == 1:
            is_rare = counts.sum(axis=1).max() > (1 - RARE_SHARE) * counts.sum()
            has_signal = not found.estimate or found.estimate.has_signal
            if (is_rare or has_signal) and not (summary.class_weights or summary.costs):
                cure = "If the other classes matter, use --class-weight balanced, or --cost."
            said = summary.classes[int(counts.sum(axis=0).argmax())]
            yield f"The model only ever says {said!r}, which is no better than the baseline. {cure}"
            return
    if found.best and found.estimate and summary.metric and not found.estimate.has_signal:
        metric, estimate, baseline = METRICS[summary.metric], found.estimate, found.best.baseline
        if not metric.is_worse(baseline, estimate.high if metric.is_error else estimate.low):
            differs = metric.spell(baseline) != metric.spell(estimate.score)
            but = ", but for chance" if differs and metric.is_worse(baseline, estimate.score) else ""
            scores = f"{metric.name} {metric.spell(estimate.score)} against {metric.spell(baseline)}"
            yield f"The model is no better than the baseline {summary.cv_meaning}{but}: {scores}. {cure}"


def _about_the_rival(experiment: Experiment, found: SearchResult, rival_score: float | None) -> Iterator[str]:
    folds, metric, estimate = experiment.folds, experiment.scoring.metric, found.estimate
    if rival_score is None or not (folds.alternative and estimate and found.best):
        return
    room = found.best.baseline if metric.is_error else 1 - found.best.baseline
    if not estimate.low <= rival_score <= estimate.high and abs(rival_score - estimate.score) > LEAST_DIFFERENCE * room:
        yield (
            f"The score depends on which rows will come: {metric.name} is {metric.spell(estimate.score)} "
            f"{folds.meaning}, and {metric.spell(rival_score)} {folds.alternative.meaning}. The model is tuned for the "
            f"first. Pass {folds.flag and f'{folds.flag} to confirm that, or '}{folds.alternative.flag} for the second."
        )


def _about_the_search(found: SearchResult, summary: Summary) -> Iterator[str]:
    if found.cut_short:
        yield "--time-limit ended the search early; the model uses the best setting found by then."
        return
    for name in found.edges:
        shown, flag, value = ("C", "-C", summary.C) if name == "C" else ("gamma", "--gamma", summary.gamma)
        if name == "gamma" and summary.sigma:
            shown, flag, value = "sigma", "--sigma", summary.sigma
        yield f"The best {shown}, {value:g}, lies at the edge of the search. Try values beyond it with {flag}."


def _about_the_fit(experiment: Experiment, summary: Summary, fit: Fit, scaled: Dataset) -> Iterator[str]:
    problem, function = experiment.problem, fit.function
    if not summary.converged:
        yield (
            "The solver stopped before it converged, so the model may be poor. "
            f"Scale the features (--scale standard), or {'raise --nu' if summary.C is None else 'lower -C'}."
        )
    if not problem.task.is_supervised and problem.nu:
        share = float(np.mean(function.answers(scaled.X[:: len(scaled) // RECALL_ROWS + 1]) == 0))
        if share > 2 * problem.nu + 0.03:
            yield (
                f"The model calls {share:.0%} of its own training rows outliers, though nu is {problem.nu:g}. "
                "A Gaussian kernel with a larger --sigma keeps closer to nu."
            )
    if summary.epsilon is not None and summary.epsilon > problem.target_spread / 2:
        yield (
            f"Errors up to epsilon = {problem.epsilon:g} cost nothing, and the target's standard deviation is "
            f"only {problem.target_spread:g}. Try --epsilon {problem.target_spread / 10:.2g}."
        )
    if function.centres is not None and function.kernel.float64_error(function.centres) > MOST_ROUNDING:
        yield (
            "Rows lie millions of sigmas apart, so rounding blurs the distances between neighbours and the model "
            "may be wrong. Scale the features (--scale standard), or raise --sigma."
        )
