"""The workflow of `evaluate`: a model's answers beside the truth."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.features.new_data import Block, read_new
from svmcli.model import metrics
from svmcli.model.model import Model
from svmcli.model.predict import answer
from svmcli.model.tasks import TASKS

UNSEEN = "(not in training)"
# The figures for which less is better, so that --require is an upper bound.
ERRORS = ("rmse", "mae", "log_loss")


@dataclass(frozen=True)
class Results:
    """`y` is numbered as the model's answers are; -1 is a class that it never saw."""

    y: Array | None
    predicted: Array
    scores: Array | None  # for two classes: positive for the positive class
    own_probability: Array | None  # given to the true class


def labelled_blocks(model: Model, source: Any, read: ReadOptions, listener: Listener, y: Any = None) -> Iterable[Block]:
    summary = model.summary
    labelled = summary.task != "outliers" or summary.normal_label is not None
    return read_new(
        source, model.encoder, model.labels, read, listener, targets=TASKS[summary.task].targets, labelled=labelled, y=y
    )


def truth_of(model: Model, block: Block) -> Array | None:
    """For outliers, every label but the normal one marks an outlier."""
    if block.y is None or model.summary.normal_label is None:
        return block.y
    return np.asarray(block.y == model.labels.names.index(model.summary.normal_label), np.intp)


def collect(model: Model, blocks: Iterable[Block]) -> Results:
    classes = model.summary.classes or []
    detailed = len(classes) == 2 or model.calibration is not None
    columns: tuple[list[Array], ...] = ([], [], [], [])
    for block in blocks:
        y, answers = truth_of(model, block), answer(model, block.X, detailed=detailed)
        scores = own = None
        if answers.class_scores is not None and len(classes) == 2:
            scores = answers.class_scores[:, classes.index(model.summary.positive or "")]
        if answers.probabilities is not None and y is not None:
            own = answers.probabilities[np.arange(len(y)), y][y >= 0]
        for column, values in zip(columns, (y, answers.predicted, scores, own), strict=True):
            if values is not None:
                column.append(values)
    y, predicted, scores, own = (np.concatenate(column) if column else None for column in columns)
    if predicted is None or not len(predicted):
        raise SvmcliError("The data has no labelled rows.", "Use `svmcli predict` for rows without labels.")
    return Results(y, predicted, scores, own)


def evaluate(model: Model, results: Results) -> dict[str, Any]:
    """The JSON object of `evaluate`."""
    y, predicted, classes = results.y, results.predicted, list(model.summary.classes or [])
    figures: dict[str, Any] = {"task": model.summary.task, "rows": len(predicted)}
    if model.summary.task == "outliers":
        figures["outlier_share"] = float(np.mean(predicted == 0))
    if y is None:
        return figures
    if not classes:
        errors = y - predicted
        figures |= {"rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.abs(errors).mean())}
        return figures | {"r2": metrics.r2(y, predicted), "baseline_rmse": float(y.std())}
    if y.min() < 0:
        y = np.where(y < 0, len(classes), y)
        classes.append(UNSEEN)
    counts = metrics.confusion(y, predicted, len(classes))
    precision, recall, f1 = metrics.precision_recall_f1(counts)
    support = counts.sum(axis=1)
    positive = classes.index(model.summary.positive) if model.summary.positive is not None else None
    own = results.own_probability
    return figures | {
        "accuracy": float(counts.trace() / len(y)),
        "baseline_accuracy": float(support.max() / len(y)),
        "balanced_accuracy": metrics.balanced_accuracy(counts),
        "f1": float(f1[support > 0].mean() if positive is None else f1[positive]),
        "auc": None if results.scores is None else metrics.auc(y == positive, results.scores),
        "log_loss": None if own is None else float(-np.log(np.maximum(own, 1e-15)).mean()),
        "positive": model.summary.positive,
        "classes": classes,
        "per_class": {
            name: {"precision": float(p), "recall": float(r), "f1": float(f), "support": int(rows)}
            for name, p, r, f, rows in zip(classes, precision, recall, f1, support, strict=True)
        },
        "confusion": counts.tolist(),
    }


def warnings_about(figures: dict[str, Any]) -> list[str]:
    """A fair accuracy can hide a model that has learnt nothing."""
    if figures["task"] != "classify":
        return []
    counts = np.array(figures["confusion"])
    said = np.flatnonzero(counts.any(axis=0))
    if len(said) > 1 or np.count_nonzero(counts.any(axis=1)) < 2:
        return []
    return [
        f"On these rows the model only ever says {figures['classes'][said[0]]!r}. "
        "If the other classes matter, train it with --class-weight balanced."
    ]


def check_requirements(figures: dict[str, Any], requirements: dict[str, float]) -> None:
    for name, bound in requirements.items():
        value = figures.get(name)
        if value is None:
            raise SvmcliError(f"There is no {name} for this model and data.", "Require a figure that `evaluate` shows.")
        if value > bound if name in ERRORS else value < bound:
            side = "above" if name in ERRORS else "below"
            raise SvmcliError(f"{name} is {value:.6g}, {side} the required {bound:g}.")
