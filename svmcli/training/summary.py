"""The record of a finished training, with the warnings that it calls for."""

from __future__ import annotations

import math

import msgspec
import numpy as np

from svmcli.core.dataset import Array, Dataset
from svmcli.core.sampling import stratified_order
from svmcli.model import metrics
from svmcli.model.describe import figure
from svmcli.model.model import Summary
from svmcli.solvers.base import Fit
from svmcli.training.job import OUTLIER_CLASSES, Job
from svmcli.training.search import Choice

# With no held-out rows, recall is taken on this many training rows.
RECALL_ROWS = 1000
# Even on noise, the best of many settings often beats the baseline by this many standard errors.
LUCK = 1.9
MOST_ROUNDING = 1e-3  # of a similarity


def summarise(job: Job, choice: Choice, fit: Fit, scaled: Dataset) -> Summary:
    plan, problem, setting, verdict = job.plan, job.problem, choice.setting, choice.verdict
    task, names = problem.task, list(job.data.labels.names)
    classes = {"classify": names, "regress": None, "outliers": list(OUTLIER_CLASSES)}[task]
    losses = {
        "regress": plan.loss.replace("hinge", "epsilon-insensitive").replace("logistic", "squared"),
        "outliers": None,
    }
    has_C = task == "regress" or not problem.nu
    counts = _confusion(job, choice, fit, scaled) if task == "classify" else None
    summary = Summary(
        task=task,
        examples=job.data.rows,
        features=job.data.encoder.n,
        route=plan.route,
        solver="liblinear" if task == "outliers" and plan.route == "linear" else plan.solver,
        kernel=plan.kernel,
        loss=losses.get(task, plan.loss),
        reason=plan.reason,
        scaling=setting.scaling,
        classes=classes,
        class_counts=np.bincount(job.data.y).tolist() if task == "classify" else None,
        class_weights=list(problem.class_weights) if job.options.class_weight else None,
        positive=classes[job.positive] if classes and job.positive is not None else None,
        normal_label=None if job.normal is None else names[job.normal],
        multiclass=plan.multiclass if task == "classify" and len(names) > 2 and plan.route != "neural" else None,
        penalty=problem.penalty,
        C=setting.C if has_C else None,
        sigma=setting.kernel.sigma,
        nu=problem.nu,
        epsilon=problem.epsilon if task == "regress" and not problem.nu and plan.route != "neural" else None,
        landmarks=len(fit.function.weights) if plan.route == "landmarks" else None,
        support_vectors=fit.support_vectors,
        objective=fit.objective,
        margin=_margin(fit) if task == "classify" else None,
        converged=fit.converged,
        metric=job.metric if job.can_be_judged else None,
        cv_score=verdict.score if verdict else None,
        cv_method=_method(job, choice),
        baseline=_baseline(job, choice),
        recall=None
        if counts is None
        else [row[i] / sum(row) if any(row) else None for i, row in enumerate(counts.tolist())],
        seed=problem.seed,
        trials=choice.trials,
        **setting.kernel.parameters(),
    )
    warnings = _warnings(job, choice, summary, counts) + _task_warnings(job, fit, scaled)
    return msgspec.structs.replace(summary, warnings=warnings + _rounding_warnings(fit))


def _baseline(job: Job, choice: Choice) -> float | None:
    if not job.can_be_judged:
        return None
    y = choice.verdict.y if choice.verdict else job.sample.y
    return metrics.baseline(job.metric, y, len(job.problem.tie_order), job.positive)


def _confusion(job: Job, choice: Choice, fit: Fit, scaled: Dataset) -> Array:
    classes = len(job.problem.tie_order)
    if choice.verdict:
        return metrics.confusion(choice.verdict.y, choice.verdict.predicted, classes)
    rows = scaled.take(stratified_order(scaled.y, job.problem.seed, head_start=True)[:RECALL_ROWS])
    return metrics.confusion(rows.y, fit.function.answers(rows.X), classes)


def _margin(fit: Fit) -> float | None:
    """1 / |theta|: the distance from the boundary to the margin, for two classes and no kernel."""
    function = fit.function
    if function.decision != "sign" or function.centres is not None or function.hidden is not None:
        return None
    length = float(np.linalg.norm(function.weights))
    return 1 / length if length > 1e-300 else None


def _method(job: Job, choice: Choice) -> str | None:
    round_ = choice.round
    if not round_ or not choice.verdict:
        return None
    held = len(choice.verdict.y)
    if job.validation:
        return f"{held:,} validation rows" + ("" if round_.whole else f", fitting {round_.size:,} rows")
    if not round_.folds:
        return f"{held:,} held-out rows, fitting {round_.size:,} others"
    used = len(round_.held_out)
    method = f"{used}-fold cross-validation" if used == round_.folds else f"{used} of {round_.folds} folds"
    return method + (f" on a sample of {round_.fitted:,} rows" if round_.fitted < job.data.rows else "")


def _warnings(job: Job, choice: Choice, summary: Summary, counts: Array | None) -> list[str]:
    warnings = []
    if not summary.converged:
        warnings.append(
            f"The solver ({summary.solver}) stopped before it converged, so the model may be poor. "
            f"Scale the features (--scale standard), or {'raise --nu' if summary.C is None else 'lower -C'}."
        )
    said, present = (np.count_nonzero(counts.any(axis=axis)) if counts is not None else 0 for axis in (0, 1))
    if counts is not None and summary.classes and present == 1:
        warnings.append(
            "Only one class has rows to hold out, so the score says nothing of how well classes are parted."
        )
    elif counts is not None and summary.classes and said == 1:
        weigh = "" if summary.class_weights else "If the other classes matter, use --class-weight balanced; "
        warnings.append(
            f"The model only ever says {summary.classes[int(counts.sum(axis=0).argmax())]!r}, which is no better than "
            f"the baseline. {weigh}`advise --diagnose` can say more."
        )
    elif choice.verdict and summary.baseline is not None:
        luck = LUCK * math.sqrt(max(summary.baseline * (1 - summary.baseline), 0.01) / len(choice.verdict.y))
        if (score := choice.verdict.score) <= summary.baseline + luck:
            sizes = summary.class_counts
            could_weigh = sizes and max(sizes) > 2 * min(sizes) and not summary.class_weights
            warnings.append(
                f"The model is no better than the baseline{', but for chance' if score > summary.baseline else ''}: "
                f"{job.metric} {figure(job.metric, score)} against {figure(job.metric, summary.baseline)}. "
                "`advise --diagnose` can say why"
                + ("; if rare classes matter, use --class-weight balanced." if could_weigh else ".")
            )
    for name in choice.edges if choice.tuned and not choice.cut_short else ():
        shown, flag, value = ("C", "-C", summary.C) if name == "C" else ("gamma", "--gamma", summary.gamma)
        if name == "gamma" and summary.sigma:
            shown, flag, value = "sigma", "--sigma", summary.sigma
        warnings.append(
            f"The best {shown}, {value:g}, lies at the edge of the search. Try values beyond it with {flag}."
        )
    if choice.cut_short:
        warnings.append("--time-limit ended the search early; the model uses the best setting found by then.")
    return warnings


def _task_warnings(job: Job, fit: Fit, scaled: Dataset) -> list[str]:
    problem = job.problem
    if problem.task == "outliers" and problem.nu:
        share = float(np.mean(fit.function.answers(scaled.X[:: len(scaled) // RECALL_ROWS + 1]) == 0))
        if share > 2 * problem.nu + 0.03:
            return [
                f"The model calls {share:.0%} of its own training rows outliers, though nu is {problem.nu:g}. "
                "A Gaussian kernel with a larger --sigma keeps closer to nu."
            ]
    if problem.task == "regress" and not problem.nu and job.plan.route != "neural":
        spread = problem.target_spread
        if problem.epsilon > spread / 2:
            return [
                f"Errors up to epsilon = {problem.epsilon:g} cost nothing, and the target's standard deviation is "
                f"only {spread:g}. Try --epsilon {spread / 10:.2g}."
            ]
    return []


def _rounding_warnings(fit: Fit) -> list[str]:
    function = fit.function
    if function.centres is None or function.kernel.float64_error(function.centres) <= MOST_ROUNDING:
        return []
    return [
        "Rows lie millions of sigmas apart, so rounding blurs the distances between neighbours and the model may be "
        "wrong. Scale the features (--scale standard), or raise --sigma."
    ]
