"""Scores of predictions against the truth. Classes are numbers 0..k-1."""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array


def confusion(y: Array, predicted: Array, classes: int) -> Array:
    """Counts with a row for each true class and a column for each predicted one."""
    return np.bincount(y * classes + predicted, minlength=classes**2).reshape(classes, classes)


def precision_recall_f1(counts: Array) -> tuple[Array, Array, Array]:
    """For each class; 0 where there is nothing to divide by."""
    right, said, true = counts.diagonal(), counts.sum(axis=0), counts.sum(axis=1)
    return right / np.maximum(said, 1), right / np.maximum(true, 1), 2 * right / np.maximum(said + true, 1)


def balanced_accuracy(counts: Array) -> float:
    return float(precision_recall_f1(counts)[1][counts.any(axis=1)].mean())


def auc(is_positive: Array, scores: Array) -> float | None:
    """The chance that a positive row outscores a negative one, ties counting half."""
    positives, negatives = scores[is_positive], np.sort(scores[~is_positive])
    if not len(positives) or not len(negatives):
        return None
    beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(beaten.mean() / (2 * len(negatives)))


def r2(y: Array, predicted: Array) -> float:
    spread = float(y.var())
    return 1 - float(np.mean((y - predicted) ** 2)) / spread if spread else 0.0


def score(metric: str, y: Array, predicted: Array, class_scores: Array, positive: int | None) -> float:
    """With more than two classes, F1 and AUC are means over the classes."""
    if metric == "r2":
        return r2(y, predicted)
    if metric == "accuracy":
        return float(np.mean(y == predicted))
    judged = np.unique(y) if positive is None else [positive]
    if metric == "auc":
        areas = [auc(y == label, class_scores[:, label]) for label in judged]
        return float(np.mean([0.5 if area is None else area for area in areas]))
    counts = confusion(y, predicted, class_scores.shape[1])
    if metric == "f1":
        return float(precision_recall_f1(counts)[2][judged].mean())
    return balanced_accuracy(counts)


def baseline(metric: str, y: Array, classes: int, positive: int | None) -> float:
    """The score of always giving one answer: the mean, the commonest class, or for F1 the positive one."""
    if metric == "r2":
        return 0.0
    answer = positive if metric == "f1" and positive is not None else np.bincount(y).argmax()
    return score(metric, y, np.full(len(y), answer), np.broadcast_to(0.0, (len(y), classes)), positive)


def margins(y: Array, class_scores: Array) -> Array:
    """Half the true class's lead over its best rival: for two classes, the course's y * (theta . x)."""
    rivals = class_scores.copy()
    rivals[np.arange(len(y)), y] = -np.inf
    return np.asarray((class_scores[np.arange(len(y)), y] - rivals.max(axis=1)) / 2)
