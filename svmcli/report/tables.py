"""The report's words and figures, as plain values for the template."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from svmcli.features.scaler import METHODS
from svmcli.model.describe import model_in_words, score_in_words, settings_in_words
from svmcli.model.evaluate import UNSEEN
from svmcli.model.model import Summary
from svmcli.report.drawing import shown
from svmcli.report.evidence import Evidence

MOST_CLASSES_IN_MATRIX, MOST_CLASSES_LISTED = 26, 30


def choice(summary: Summary) -> list[tuple[str, str]]:
    size = f"n = {summary.features:,} feature{'s' * (summary.features != 1)}"
    rows = [
        ("Trained on", f"m = {summary.examples:,} examples, {size}" if summary.examples else size),
        ("Model", f"{summary.route} route: {model_in_words(summary)}"),
        ("Why", summary.reason),
        ("Settings", settings_in_words(summary)),
        ("Scaling", f"{summary.scaling}: {METHODS[summary.scaling]}"),
        ("Support vectors", f"{summary.support_vectors:,}" if summary.support_vectors else ""),
        ("Score in tuning", "" if summary.cv_score is None else score_in_words(summary)),
    ]
    return [row for row in rows if row[1]]


def headline(evidence: Evidence) -> str:
    figures = evidence.figures
    rows = f"{figures['rows']:,} row{'s' * (figures['rows'] != 1)}"
    if "outlier_share" in figures:
        called = f"The model calls {percent(figures['outlier_share'])} of {rows} outliers."
        outliers = figures.get("per_class", {}).get(figures.get("classes", [""])[0])
        if not outliers or not outliers["support"]:
            return called
        return f"{called} It finds {percent(outliers['recall'])} of the {outliers['support']:,} labelled as such."
    if "rmse" in figures:
        return (
            f"Over {rows}, the model's typical error (RMSE) is {_amount(figures['rmse'])}. "
            f"Always giving the mean would be off by {_amount(figures['baseline_rmse'])}."
        )
    accuracy, baseline = figures["accuracy"], figures["baseline_accuracy"]
    told = (
        f"The model is right on {round(accuracy * figures['rows']):,} of {rows} ({percent(accuracy)}). "
        f"Always giving the commonest class scores {percent(baseline)}"
    )
    if accuracy > baseline:
        return f"{told}."
    if not evidence.model.summary.class_weights:
        return f"{told}, so the model is no more accurate."
    balanced = percent(figures["balanced_accuracy"])
    return f"{told}, but this model was trained with class weights: judge it by its balanced accuracy, {balanced}."


def tiles(evidence: Evidence) -> list[tuple[str, str, str]]:
    """Each score's name, its value, and the baseline's value: the best that one constant answer can do."""
    figures, y = evidence.figures, evidence.judged.y
    if y is None:
        return []
    if "rmse" in figures:
        return [
            ("RMSE", _amount(figures["rmse"]), _amount(figures["baseline_rmse"])),
            ("Mean absolute error", _amount(figures["mae"]), _amount(np.abs(y - np.median(y)).mean())),
            ("R²", f"{figures['r2']:.3f}", "0"),
        ]
    shares = np.array([of["support"] for of in figures["per_class"].values()]) / figures["rows"]
    present, positive = shares[shares > 0], evidence.positive
    found = [
        ("Accuracy", percent(figures["accuracy"]), percent(figures["baseline_accuracy"])),
        ("Balanced accuracy", percent(figures["balanced_accuracy"]), percent(1 / len(present))),
    ]
    if evidence.task.learns_classes:
        name, share, among = "Mean F1", present.max(), len(present)
        if positive is not None:
            name, share, among = f"F1 of {shown(evidence.called(positive), 16)}", shares[positive], 1
        found.append((name, f"{figures['f1']:.3f}", f"{2 * share / (1 + share) / among:.3f}"))
    if figures["auc"] is not None:
        found.append(("AUC", f"{figures['auc']:.3f}", "0.500"))
    if figures["log_loss"] is not None:
        found.append(("Log loss", f"{figures['log_loss']:.3f}", f"{present @ np.log(1 / present):.3f}"))
    return found


def classes(evidence: Evidence) -> dict[str, Any] | None:
    """The confusion matrix and each class's scores. Past a readable size, the classes with most mistakes."""
    if "confusion" not in evidence.figures:
        return None
    counts, per_class = np.array(evidence.figures["confusion"]), list(evidence.figures["per_class"].values())
    names = [*evidence.names, UNSEEN][: len(counts)]
    mistakes = counts.sum(axis=1) - counts.diagonal()
    worst = np.argsort(-mistakes, kind="stable")
    listed, total = np.sort(worst[:MOST_CLASSES_LISTED]), len(names)
    rows = [{"name": names[label], **per_class[label]} for label in listed]
    if total > MOST_CLASSES_IN_MATRIX:
        kept = np.sort(worst[: MOST_CLASSES_IN_MATRIX - 6])
        merge = np.eye(total, dtype=np.int64)[kept]
        merge = np.vstack([merge, 1 - merge.sum(axis=0)])
        counts, names = merge @ counts @ merge.T, [*(names[label] for label in kept), "(the rest)"]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return {"names": names, "counts": counts.tolist(), "shares": shares.tolist(), "rows": rows, "total": total}


def percent(share: float) -> str:
    """With the digits that it takes to tell nearly all from all, and nearly none from none."""
    gap = min(share, 1 - share)
    return f"{share:.{max(math.ceil(-math.log10(gap)) - 2, 1) if gap > 1e-12 else 1}%}"


def _amount(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e12 else f"{value:.3g}"
