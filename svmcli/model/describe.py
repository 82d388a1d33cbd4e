"""Phrases about a model, shared by the terminal and the report."""

from __future__ import annotations

from svmcli.model.model import Summary

SOLVERS = {"libsvm": "LIBSVM", "liblinear": "LIBLINEAR"}


def model_in_words(summary: Summary) -> str:
    kernel = "Gaussian" if summary.kernel == "gaussian" else summary.kernel
    shape = {
        "linear": "no kernel",
        "neural": "a network with one hidden layer",
        "landmarks": f"{kernel} similarities to {summary.landmarks or 0:,} landmarks",
    }.get(summary.route, f"{kernel} kernel")
    parts = [
        shape,
        f"{summary.loss} loss" if summary.loss else "one class",
        "L1 penalty" if summary.penalty == "l1" else None,
        summary.multiclass,
        f"solved by {SOLVERS.get(summary.solver, summary.solver)}",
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
    answer = "the mean" if summary.task == "regress" else "one class"
    answer = "the majority class" if summary.metric == "accuracy" else answer
    baseline = f"baseline {figure(summary.metric, summary.baseline)} (always {answer})"
    if summary.cv_score is None:
        return f"not measured, as no rows were held out (see --folds); {summary.metric} {baseline}"
    return f"{summary.metric} {figure(summary.metric, summary.cv_score)} by {summary.cv_method}; {baseline}"


def figure(metric: str, value: float) -> str:
    return f"{value:.2%}" if "accuracy" in metric else f"{value:.4f}"
