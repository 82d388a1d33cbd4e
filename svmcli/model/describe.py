"""Phrases about a model, shared by the terminal and the report."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, cast

from svmcli.features.scaler import LEARNED
from svmcli.model.kernels import KERNELS
from svmcli.model.metrics import METRICS
from svmcli.model.model import Summary
from svmcli.model.tasks import TASKS

SOLVERS = {"libsvm": "LIBSVM", "liblinear": "LIBLINEAR"}
CUT_SHORT = "--time-limit ended the search early; the model uses the best setting found by then."


def _shape_in_words(kernel: str | None, landmarks: str | None) -> str:
    if kernel is None:
        return f"distances to the nearest of {landmarks}" if landmarks else "a network with one hidden layer"
    if KERNELS[kernel].is_linear:
        return "no kernel"
    return f"{KERNELS[kernel].title} " + (f"similarities to {landmarks}" if landmarks else "kernel")


def candidate_in_words(candidate: Mapping[str, Any]) -> str:
    if candidate["kernel"] is None and candidate["loss"] is None:  # the ranking of outliers
        return _shape_in_words(None, "the landmarks")
    words = f"{_shape_in_words(candidate['kernel'], None)} on the {candidate['route']} route"
    if candidate.get("scaling") == LEARNED:
        return f"{words}, with each column's width learned"
    return f"{words}, logistic loss" if candidate["loss"] == "logistic" else words


def choice_in_words(summary: Summary) -> str:
    """Of a model that took the place of the rule's."""
    if not summary.metric or len(summary.candidates) < 2 or summary.scaling != LEARNED or summary.cv_score is None:
        return ""
    rule, spell = summary.candidates[0], METRICS[summary.metric].spell
    scores = [
        entry["cv_score"] for entry in summary.candidates if not entry["chosen"] and entry["cv_score"] is not None
    ]
    untuned = "was not tuned" + ", as it trailed in a first trial" * (CUT_SHORT not in summary.warnings)
    theirs = f"scores {spell(cast(float, scores[0]))}" if scores else untuned
    if scores and not METRICS[summary.metric].is_worse(cast(float, scores[0]), summary.cv_score):
        theirs += f", but does worse {summary.alternative_meaning or 'on rows that repeat these'}"
    return f"learned widths score {spell(summary.cv_score)}; the rule's model ({candidate_in_words(rule)}) {theirs}"


def model_in_words(summary: Summary) -> str:
    cells = f" in {summary.cells:,} cells" if summary.cells and summary.cells > 1 else ""
    parts = [
        _shape_in_words(summary.kernel, f"{summary.landmarks:,} landmarks" if summary.landmarks else None),
        f"refined by {summary.training_rows_held:,} training rows{cells}" if summary.cells else None,
        "of the target's logarithm" if summary.logarithmic else None,
        f"{summary.loss} loss" if summary.loss else "one class",
        "L1 penalty" if summary.penalty == "l1" else None,
        summary.multiclass,
        f"solved by {summary.solved_by or SOLVERS.get(summary.solver, summary.solver)}",
    ]
    return ", ".join(filter(None, parts))


def settings_in_words(summary: Summary) -> str:
    names = ("C", "nu", "epsilon", "sigma", "gamma", "degree", "coef0")
    parts = [f"{name} = {value:.6g}" for name in names if (value := getattr(summary, name)) is not None]
    if summary.scaling == LEARNED and summary.kernel and not KERNELS[summary.kernel].is_linear:
        parts.append("a sigma for each column")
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


def judging_in_words(summary: Summary) -> str:
    if summary.metric is None or summary.cv_score is None or summary.cv_plain_score is None:
        return summary.cv_method or ""
    metric, plain = METRICS[summary.metric], summary.cv_plain_score
    if metric.spell(plain) == metric.spell(summary.cv_score):
        return summary.cv_method or ""
    return f"{summary.cv_method}: {metric.spell(plain)} there, before allowing for the luck of the search"


def alternative_in_words(summary: Summary) -> str:
    if summary.metric is None or summary.alternative_score is None:
        return ""
    return f"{summary.metric} {METRICS[summary.metric].spell(summary.alternative_score)} {summary.alternative_meaning}"


def errors_in_words(summary: Summary) -> str:
    if summary.cv_mae is None or summary.cv_rmse is None:
        return ""
    mean, root = figure("mae", summary.cv_mae), figure("rmse", summary.cv_rmse)
    return f"off by {mean} on average (RMSE {root}), in the target's units"


def baseline_in_words(summary: Summary) -> str:
    if summary.metric is None or summary.baseline is None:
        return ""
    task, metric = TASKS[summary.task], METRICS[summary.metric]
    answer = task.constant_answer if metric.name == task.default_metric or not task.has_classes else "one answer"
    if summary.last_target is not None and summary.folds_by == "time":
        answer = "the mean or the last known value, whichever is better"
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
