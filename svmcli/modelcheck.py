"""Checks that a model's parts fit one another, so that a damaged file is refused before it is used."""

from __future__ import annotations

import math
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from svmcli.data import is_sparse
from svmcli.features.scaling import METHODS
from svmcli.model import Model, Summary
from svmcli.options import MOST_DEGREE
from svmcli.scorer import DECISIONS


def check_model(model: Model) -> None:
    """Raise ValueError, naming the part that is wrong."""
    _check_summary(model)
    scorer, scaler, width = model.scorer, model.scaler, model.encoder.width
    classes = len(model.summary.classes or ())
    _require(scaler.method in METHODS and isinstance(scaler.unit_rows, bool), "scaling method")
    for array in (scaler.offset, scaler.factor, scaler.knee):
        _check_array(array, (0 if model.encoder.sequence else width,), "scaling")
    is_string = scorer.kernel.name == "string"
    _require(model.encoder.sequence == is_string, "kernel")
    _require(not is_string or (scaler.method == "none" and hasattr(scorer.centres, "indptr")), "string kernel")
    kinds = get_type_hints(type(scorer.kernel))
    parameters = scorer.kernel.parameters()
    _require(all(_is_a(value, kinds[name]) for name, value in parameters.items()), "kernel's parameters")
    _require(parameters.get("gamma", 1) >= 0 and 0 <= parameters.get("degree", 1) <= MOST_DEGREE, "kernel")

    _require(scorer.decision in DECISIONS, "decision rule")
    _require({"value": classes == 0, "sign": classes == 2}.get(scorer.decision, classes > 2), "decision rule")
    outputs = {"one-vs-all": classes, "one-vs-one": classes * (classes - 1) // 2}.get(scorer.decision, 1)
    _check_array(scorer.bias, (outputs,), "bias")
    _check_array(scorer.tie_order, (classes,), "order of classes", np.int64)
    _require(np.array_equal(np.sort(scorer.tie_order), np.arange(classes)), "order of classes")
    features = width if scorer.centres is None and scorer.hidden is None else len(scorer.weights)
    if scorer.centres is not None:
        _require(scorer.centres.shape == (features, width) and scorer.hidden is None, "support vectors")
        values = scorer.centres.data if is_sparse(scorer.centres) else scorer.centres
        _check_array(values, values.shape, "support vectors")
    if scorer.hidden is not None:
        _check_array(scorer.hidden, (width + 1, features), "hidden layer")
    if scorer.groups is not None:
        _check_array(scorer.groups, (classes,), "counts of support vectors", np.int64)
        _require(scorer.decision == "one-vs-one" and scorer.centres is not None, "counts of support vectors")
        _require(min(scorer.groups) >= 0 and sum(scorer.groups.tolist()) == features, "counts of support vectors")
    _check_array(scorer.weights, (features, outputs if scorer.groups is None else classes - 1), "weights")
    if calibration := model.calibration:
        _check_array(calibration.offsets, (classes,), "calibration")
        _require(classes > 1 and _is_a(calibration.slope, float) and calibration.slope > 0, "calibration")


def _check_summary(model: Model) -> None:
    summary = model.summary
    for name, kind in get_type_hints(Summary).items():
        _require(_is_a(getattr(summary, name), kind), f"record of {name}")
    classes = {"classify": list(model.labels.names), "regress": None, "outliers": ["-1", "1"]}
    _require(summary.task in classes and summary.classes == classes[summary.task], "list of classes")
    _require(summary.scaling == model.scaler.method, "scaling method")
    two_classes = summary.classes if summary.classes and len(summary.classes) == 2 else [None]
    _require(summary.positive in two_classes, "positive class")
    _require(summary.normal_label in (None, *model.labels.names), "normal label")
    _require(summary.cv_score is None or summary.metric is not None, "record of the metric")
    for per_class in (summary.class_counts, summary.class_weights, summary.recall):
        _require(per_class is None or len(per_class) == len(summary.classes or ()), "record of the classes")
    numbers = {"rows": int, "C": float, "score": float, "scaling": str, "sigma": float | None}
    _require(all(_is_a(t.get(key), kind) for t in summary.trials for key, kind in numbers.items()), "tuning record")


def _is_a(value: Any, kind: Any) -> bool:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return any(_is_a(value, option) for option in inner)
    if origin is list:
        return isinstance(value, list) and all(_is_a(item, inner[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(_is_a(item, inner[1]) for item in value.values())
    if kind is float:
        return isinstance(value, int | float) and math.isfinite(value)
    return isinstance(value, kind)


def _check_array(array: Any, shape: tuple[int, ...], part: str, dtype: type[Any] = np.float64) -> None:
    _require(array.shape == shape and array.dtype == dtype and np.isfinite(array).all(), part)


def _require(sound: object, part: str) -> None:
    if not sound:
        raise ValueError(f"the {part} does not fit the rest of the model")
