"""Phrases about a model, shared by the terminal and the report."""

from __future__ import annotations

from svmcli.model.kernels import KERNELS
from svmcli.model.metrics import METRICS
from svmcli.model.model import Summary
from svmcli.model.tasks import TASKS

SOLVERS = {"libsvm": "LIBSVM", "liblinear": "LIBLINEAR"}


def shape_in_words(kernel: str | None, landmarks: str | None) -> str:
    if kernel is None:
        return "a network with one hidden layer"
    if KERNELS[kernel].is_linear:
        return "no kernel"
    return f"{KERNELS[kernel].title} " + (f"similarities to {landmarks}" if landmarks else "kernel")


def model_in_words(summary: Summary) -> str:
    parts = [
        shape_in_words(summary.kernel, f"{summary.landmarks:,} landmarks" if summary.landmarks else None),
        f"refined in {summary.cells:,} cells" if summary.cells else None,
        f"{summary.loss} loss" if summary.loss else "one class",
        "L1 penalty" if summary.penalty == "l1" else None,
        summary.multiclass,
        f"solved by {summary.solved_by or SOLVERS.get(summary.solver, summary.solver)}",
    ]
    return ", ".join(filter(None, parts))


def settings_in_words(summary: Summary) -> str:
    names = ("C", "nu", "epsilon", "sigma", "gamma", "degree", "coef0")
    parts = [f"{name} = {value:.6g}" for name in names if (value := getattr(summary, name)) is not None]
    if summary.positional is not None:
        parts.append("substrings match in place" if summary.positional else "substrings match anywhere")
    return ", ".join(parts) + (f" (best of {len(summary.trials)} trials)" if len(summary.trials) > 1 else "")


def score_in_words(summary: Summary) -> str:
    if summary.metric is None or summary.baseline is None:
        return ""
    if summary.cv_score is None:
        return f"{summary.metric} not measured, as no rows were held out (see --folds)"
    spell = METRICS[summary.metric].spell
    words = f"{summary.metric} {spell(summary.cv_score)} {summary.cv_meaning or 'on held-out rows'}"
    return words + (" (95% interval {} to {})".format(*map(spell, summary.cv_interval)) if summary.cv_interval else "")


def baseline_in_words(summary: Summary) -> str:
    if summary.metric is None or summary.baseline is None:
        return ""
    task, metric = TASKS[summary.task], METRICS[summary.metric]
    answer = task.constant_answer if metric.name == task.default_metric else "one answer"
    return f"baseline {metric.spell(summary.baseline)} (always {answer})"


def decision_in_words(summary: Summary) -> str:
    """How probabilities become labels, where that is not the plain way."""
    costs = zip(summary.classes or (), summary.costs or (), strict=False)
    priced = ", ".join(f"a missed {name!r} costs {cost:g}" for name, cost in costs if cost != 1)
    if summary.threshold is None or not summary.threshold_reason:
        return f"the class of least expected cost: {priced}" if priced else ""
    words = (
        f"{summary.positive!r} from a probability of {summary.threshold:.3g}, the threshold {summary.threshold_reason}"
    )
    return f"{words}; {priced}" if priced else words


def figure(metric: str, value: float) -> str:
    return METRICS[metric].spell(value)
