"""The workflow of `evaluate`: a model's answers beside the truth, and new rows beside training's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import quoted
from svmcli.features.new_data import Block, read_new
from svmcli.model.drift import Watch, what_is_lacking
from svmcli.model.metrics import METRICS, Metric, Predictions, precision_recall_f1
from svmcli.model.model import Model
from svmcli.model.predict import answer, warn_of_far_rows

UNSEEN = "(not in training)"
DRIFTS = ("drift", "answer_drift")


def evaluate_data(model: Model, source: Any, read: ReadOptions, listener: Listener, y: Any = None) -> dict[str, Any]:
    """The JSON object of `evaluate`."""
    watch = Watch(model, thorough=True)
    predictions = collect(model, blocks_to_judge(model, source, read, listener, y), watch, listener)
    figures = evaluate(model, predictions) if predictions else {"task": model.task.name, "rows": watch.rows}
    if not predictions:
        target = f" (column {quoted(model.encoder.target)}, or --target)" if model.encoder.target else ""
        listener.note(f"The data has no labels{target}, so the answers are not scored.")
    if lacking := what_is_lacking(model):
        (listener.note if predictions or model.profile else listener.warn)(lacking)
    for warning in _warnings_about(model, figures):
        listener.warn(warning)
    return figures | drift_figures(watch)


def drift_figures(watch: Watch) -> dict[str, Any]:
    moves, answers = watch.moves(), watch.answers()
    return {
        "drift": max((move.drift * (not move.moved_on) for _, move in moves), default=None),
        "answer_drift": answers and answers.drift,
        "answer_change": answers and answers.change,
        "columns": [
            {"column": name, "drift": move.drift, "change": move.change}
            | {"beyond_chance": move.is_clear or move.drift > move.chance, "moved_on": move.moved_on}
            for name, move in moves
        ],
    }


def blocks_to_judge(model: Model, source: Any, read: ReadOptions, listener: Listener, y: Any = None) -> Iterable[Block]:
    """Rows with no label come in blocks of their own."""
    labels = {"targets": model.task.targets, "labelled": has_truth(model), "with_unlabelled": True, "y": y}
    return read_new(source, model.encoder, model.labels, read, listener, **labels)


def truth_of(model: Model, block: Block) -> Array | None:
    """For outliers, every label but the normal one marks an outlier."""
    if block.y is None or model.summary.normal_label is None:
        return block.y
    return np.asarray(block.y == model.labels.names.index(model.summary.normal_label), np.intp)


def collect(
    model: Model, blocks: Iterable[Block], watch: Watch, listener: Listener | None = None
) -> Predictions | None:
    """Of the labelled rows, if there are any. A class that the model never saw is numbered after its own.

    For a model that has no labels, `y` repeats the answers.
    """
    classes = len(model.summary.classes or ())
    parts: list[dict[str, Array]] = []
    far, detailed = 0, classes == 2 or bool(model.calibration)
    for block in blocks:
        y, answers = truth_of(model, block), answer(model, block.X, detailed=detailed, count_far=bool(listener))
        far += answers.far
        watch.add(block, answers.predicted)
        if y is None and has_truth(model):
            continue
        y = answers.predicted if y is None else y
        part = {"y": np.where(y < 0, classes, y) if classes else y, "predicted": answers.predicted}
        if block.weights is not None:
            part["weights"] = block.weights
        if answers.class_scores is not None and classes == 2:
            part["class_scores"] = answers.class_scores
        if answers.probabilities is not None:
            part["own_probability"] = np.where(y < 0, np.nan, answers.probabilities[np.arange(len(y)), y])
        parts.append(part)
    if listener:
        warn_of_far_rows(far, listener)
    if not parts:
        return None
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if classes:
        classes = max(classes, int(columns["y"].max()) + 1)
    summary = model.summary
    if summary.costs:
        columns["costs"] = np.array([*summary.costs, 1.0])[:classes]
    if totals := summary.class_shares or summary.class_counts:
        columns["shares"] = np.array([*totals, 0])[:classes] / sum(totals)
    if known := [value for value in (summary.target_mean, summary.last_target) if value is not None]:
        columns["guesses"] = np.broadcast_to(np.array(known)[:, None], (len(known), len(columns["y"])))
    return Predictions(classes=classes, positive=model.positive, **columns)


def evaluate(model: Model, predictions: Predictions) -> dict[str, Any]:
    task = model.task
    figures: dict[str, Any] = {"task": task.name, "rows": len(predictions.y)}
    if not task.is_supervised:
        figures["outlier_share"] = float(np.mean(predictions.predicted == 0))
    if not has_truth(model):
        return figures
    figures |= {m.key: m.score(predictions) for m in METRICS.values() if m.of_classes == task.has_classes}
    beside = [METRICS[name] for name in (("accuracy", "cost") if task.has_classes else ("rmse", "mae", "r2"))]
    figures |= {f"baseline_{metric.key}": metric.baseline(predictions) for metric in beside}
    figures["baseline_answers"] = {metric.key: baseline_answer(model, metric, predictions) for metric in beside}
    if not task.has_classes:
        return figures
    classes = [*(model.summary.classes or ()), UNSEEN][: predictions.classes]
    counts, rows = predictions.confusion(), np.bincount(predictions.y, minlength=len(classes))
    precision, recall, f1 = precision_recall_f1(counts.diagonal(), counts.sum(axis=0), counts.sum(axis=1))
    return figures | {
        "positive": model.summary.positive,
        "threshold": model.summary.threshold,
        "classes": classes,
        "per_class": {
            name: {"precision": float(p), "recall": float(r), "f1": float(f), "support": int(support)}
            for name, p, r, f, support in zip(classes, precision, recall, f1, rows, strict=True)
        },
        "confusion": counts.tolist(),
    }


def baseline_answer(model: Model, metric: Metric, predictions: Predictions) -> str:
    """What the baseline always says, in words. A model that holds no record of its labels leaves it to these rows."""
    said = metric.blind(predictions).predicted[0]
    if predictions.classes:
        kind = "the cheapest answer" if metric.per_row else "the majority class"
        return f"{kind} {'of these rows' if predictions.shares is None else 'in training'}"
    known = {model.summary.last_target: "training's last value", model.summary.target_mean: "training's mean"}
    return f"{known.get(said, 'the best constant for these rows')}, {said:.6g}"


def _warnings_about(model: Model, figures: dict[str, Any]) -> list[str]:
    """A fair accuracy can hide a model that has learnt nothing."""
    if not model.task.learns_classes or "confusion" not in figures:
        return []
    counts = np.array(figures["confusion"])
    said = np.flatnonzero(counts.any(axis=0))
    if len(said) > 1 or np.count_nonzero(counts.any(axis=1)) < 2:
        return []
    opening = f"On these rows the model only ever says {figures['classes'][said[0]]!r}"
    if np.count_nonzero(np.array(model.summary.recall or [], float) > 0) > 1:
        return [f"{opening}, unlike in training. Check that they are of the same kind, and in the same units."]
    cure = ("give them a --cost, or " if model.calibration else "") + "train it with --class-weight balanced"
    return [f"{opening}. If the other classes matter, {cure}."]


def missed_requirement(figures: dict[str, Any], requirements: Mapping[str, float]) -> SvmcliError | None:
    """The requirements are by JSON key."""
    for key, bound in requirements.items():
        value, metric = figures.get(key), METRICS.get(key.replace("_", "-"))
        if value is None:
            return SvmcliError(f"There is no {key} for this model and data.", "Require a figure that `evaluate` shows.")
        if metric.is_worse(value, bound) if metric else value > bound:
            told = (
                f"{key} is {value:.6g}, {'below' if metric and not metric.is_error else 'above'} the required {bound:g}"
            )
            if key == "drift":
                worst = next(column for column in figures["columns"] if column["drift"] == value or not value)
                told += f": in column {quoted(worst['column'])} {worst['change']}"
            return SvmcliError(f"{told}.")
    return None


def has_truth(model: Model) -> bool:
    return model.task.is_supervised or model.summary.normal_label is not None
