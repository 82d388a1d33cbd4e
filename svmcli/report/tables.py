"""The report's tables, as plain values for the template."""

from __future__ import annotations

from typing import Any

import numpy as np

from svmcli.core.wording import counted
from svmcli.features.scaler import METHODS
from svmcli.model import describe
from svmcli.model.evaluate import UNSEEN
from svmcli.model.inspect import top_weights, weights_legend
from svmcli.model.metrics import METRICS
from svmcli.model.model import Summary
from svmcli.report.drawing import amount, percent
from svmcli.report.evidence import Evidence

MOST_CLASSES_IN_MATRIX, MOST_CLASSES_LISTED, MOST_WEIGHT_PANELS = 26, 30, 24
TILES = ("cost", "accuracy", "balanced-accuracy", "f1", "auc", "log-loss", "mae", "rmse", "r2")
THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4)  # then a half, and their mirror images


def tiles(evidence: Evidence) -> list[tuple[str, str, str]]:
    """Each score's name, its value, and the baseline's."""
    found = []
    for metric in map(METRICS.__getitem__, TILES if evidence.has_labels else ()):
        value, baseline = evidence.figures.get(metric.key), None
        if value is not None and (baseline := metric.baseline(evidence.every)) is not None:
            spell = percent if metric.as_percent else amount if metric.is_error else "{:z.3f}".format
            found.append((metric.title, spell(value), spell(baseline)))
    # F1 would be that of the ordinary rows, which are not the ones sought.
    return [tile for tile in found if evidence.model.task.is_supervised or tile[0] != METRICS["f1"].title]


def thresholds(evidence: Evidence) -> list[dict[str, Any]]:
    """What each threshold on the positive class's probability would do, with the model's own among them."""
    every, model, positive = evidence.every, evidence.model, evidence.model.positive
    if not (evidence.has_labels and model.calibration) or positive is None or every.class_scores is None:
        return []
    chances = model.calibration.probabilities(every.class_scores, every.predicted)[:, positive]
    share, own = float(np.mean(every.y == positive)), model.summary.threshold
    if own is None:  # a stock model's, on its boundary
        own = model.calibration.at_boundary(positive)
    tried = [t for t in (*THRESHOLDS, 0.5, *(1 - t for t in THRESHOLDS)) if share / 4 <= t <= 1 - (1 - share) / 8]
    rows, costs = [], np.ones(every.classes) if every.costs is None else every.costs
    for threshold in sorted({own, *(t for t in tried if f"{t:.3f}" != f"{own:.3f}")}):
        said = every.predicted if threshold == own else np.where(chances >= threshold, positive, 1 - positive)
        flagged, wanted = said == positive, every.y == positive
        found = int(np.sum(flagged & wanted))
        rows.append(
            {"threshold": threshold, "in_use": threshold == own, "cost": costs[every.y] @ (said != every.y)}
            | {"found": found, "missed": wanted.sum() - found, "false_alarms": flagged.sum() - found}
            | {"flagged": flagged.mean()}
        )
    return rows


def classes(evidence: Evidence) -> dict[str, Any] | None:
    """The confusion matrix and each class's scores. Past a readable size, the classes with most mistakes."""
    if "confusion" not in evidence.figures:
        return None
    counts, per_class = np.array(evidence.figures["confusion"]), list(evidence.figures["per_class"].values())
    names = [*evidence.model.class_names, UNSEEN][: len(counts)]
    worst = np.argsort(counts.diagonal() - counts.sum(axis=1), kind="stable")
    listed, total = np.sort(worst[:MOST_CLASSES_LISTED]), len(names)
    rows = [{"name": names[label], **per_class[label]} for label in listed]
    if total > MOST_CLASSES_IN_MATRIX:
        kept = np.sort(worst[: MOST_CLASSES_IN_MATRIX - 6])
        merge = np.eye(total, dtype=np.int64)[kept]
        merge = np.vstack([merge, 1 - merge.sum(axis=0)])
        counts, names = merge @ counts @ merge.T, [*(names[label] for label in kept), "(the rest)"]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return {"names": names, "counts": counts.tolist(), "shares": shares.tolist(), "rows": rows, "total": total}


def weights(evidence: Evidence) -> dict[str, Any] | None:
    """A linear model's largest, in a panel for each answer. One-vs-one would need one for each pair."""
    model, many = evidence.model, len(evidence.model.class_names) > 2
    if model.function.decision == "one-vs-one" or not (outputs := top_weights(model, 6 if many else 15)):
        return None
    if many:
        sides = {evidence.called(label): of["for"] for label, of in enumerate(outputs[:MOST_WEIGHT_PANELS])}
    else:
        ends = ["a higher value", "a lower value"]
        if model.positive is not None:
            ends = [evidence.called(model.positive), evidence.called(1 - model.positive)]
        sides = dict(zip(ends, (outputs[0]["for"], outputs[0]["against"]), strict=True))
    panels = {end: [(evidence.feature(w["feature"]), w["weight"]) for w in side] for end, side in sides.items() if side}
    longest = max((abs(weight) for bars in panels.values() for _, weight in bars), default=0)
    return {"panels": panels, "longest": longest, "legend": weights_legend(outputs), "cut": len(outputs) > len(sides)}


def choice(summary: Summary) -> list[tuple[str, str]]:
    size = f"n = {counted(summary.features, 'feature')}"
    rows = [
        ("Score in training", "" if summary.cv_score is None else describe.score_in_words(summary)),
        ("Or", describe.alternative_in_words(summary)),
        ("Error", describe.errors_in_words(summary)),
        ("Against", "" if summary.cv_score is None else describe.baseline_in_words(summary)),
        ("Judged by", describe.judging_in_words(summary)),
        ("Answers", describe.decision_in_words(summary)),
        ("Data", f"m = {summary.examples:,} examples, {size}" if summary.examples else size),
        ("Route", f"{summary.route}. {summary.reason}"),
        ("Chosen", describe.choice_in_words(summary)),
        ("Model", describe.model_in_words(summary)),
        ("Scaling", f"{summary.scaling}: {METHODS[summary.scaling]}"),
        ("Settings", describe.settings_in_words(summary)),
        ("Support vectors", f"{summary.support_vectors:,}" if summary.support_vectors else ""),
    ]
    return [row for row in rows if row[1]]
