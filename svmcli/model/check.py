"""What types cannot say: that a model's parts fit one another. A damaged file is refused before it is used."""

from __future__ import annotations

from typing import Any

import msgspec
import numpy as np

from svmcli.core.dataset import is_sparse
from svmcli.core.limits import MAX_DEGREE
from svmcli.features.scaler import METHODS, Scaler
from svmcli.model.cells import Cells
from svmcli.model.decision import DECISIONS
from svmcli.model.kernels import KERNELS
from svmcli.model.metrics import METRICS
from svmcli.model.model import Model
from svmcli.model.sample import MOST_ROWS
from svmcli.model.tasks import TASKS

MOST_ROWS_IN_A_CELL = 10_000  # a cell is held dense
LARGEST = 1e150  # no fit gives more, and the product of two such numbers is still finite


class _Trial(msgspec.Struct):
    """What the report reads from each trial."""

    rows: int
    C: float
    score: float
    scaling: str
    sigma: float | None = None


def check_model(model: Model) -> None:
    """Raise ValueError, naming the part that is wrong."""
    _check_summary(model)
    function, scaler, width = model.function, model.scaler, model.encoder.width
    classes = len(model.summary.classes or ())
    _check_scaler(scaler, 0 if model.encoder.sequence else width)
    width = scaler.width if scaler.ramps else width
    reads_text = function.kernel.reads_text
    _require(model.encoder.sequence == reads_text, "kernel")
    _require(not reads_text or (scaler.method == "none" and hasattr(function.centres, "indptr")), "string kernel")
    parameters = function.kernel.parameters()
    _require(parameters.get("gamma", 1) >= 0 and 0 <= parameters.get("degree", 1) <= MAX_DEGREE, "kernel")

    _require(function.decision in DECISIONS, "decision rule")
    _require({"value": classes == 0, "sign": classes == 2}.get(function.decision, classes > 2), "decision rule")
    outputs = {"one-vs-all": classes, "one-vs-one": classes * (classes - 1) // 2}.get(function.decision, 1)
    _check_array(function.bias, (outputs,), "bias")
    _check_array(function.tie_order, (classes,), "order of classes", np.int64)
    _require(np.array_equal(np.sort(function.tie_order), np.arange(classes)), "order of classes")
    _require(function.decision == "value" or not (function.logarithmic or function.least is not None), "decision rule")
    if function.trend is not None:
        _check_array(function.trend, (width, outputs), "trend")
        _require(function.centres is not None, "trend")
        width = width if function.centres is None else min(width, function.centres.shape[1])
    features = width if function.is_linear else len(function.weights)
    if function.centres is not None:
        _require(function.centres.shape == (features, width) and function.hidden is None, "support vectors")
        values = function.centres.data if is_sparse(function.centres) else function.centres
        _check_array(values, values.shape, "support vectors", largest=np.inf)
    if function.hidden is not None:
        _check_array(function.hidden, (width + 1, features), "hidden layer")
    if function.groups is not None:
        _check_array(function.groups, (classes,), "counts of support vectors", np.int64)
        _require(function.decision == "one-vs-one" and function.centres is not None, "counts of support vectors")
        _require(min(function.groups) >= 0 and sum(function.groups.tolist()) == features, "counts of support vectors")
    _check_array(function.weights, (features, outputs if function.groups is None else classes - 1), "weights")
    if function.cells is not None:
        _require(function.centres is not None and function.kernel.is_euclidean and function.groups is None, "cell")
        _check_cells(function.cells, model.encoder.width, width, outputs)
    if sample := model.sample:
        _check_array(sample.places, (sample.values.size,), "sample", np.int64)
        _check_array(sample.values, sample.places.shape, "sample", largest=np.inf)
        inside = (sample.places >= 0) & (sample.places < sample.rows * width)
        _require(0 < sample.rows <= MOST_ROWS and inside.all(), "sample")
    if intervals := model.intervals:
        used, errors = intervals.features, intervals.errors
        _check_array(used, (used.size,), "intervals", np.int64)
        _check_array(intervals.knots, (1 + len(used), max(intervals.knots.shape[-1], 1)), "intervals", largest=np.inf)
        _check_array(intervals.heights, intervals.knots.shape, "intervals", largest=np.log(np.finfo(float).max))
        _check_array(errors, (errors.size,), "intervals")
        _require(not classes and ((used >= 0) & (used < width)).all() and (np.diff(errors) >= 0).all(), "intervals")
    if calibration := model.calibration:
        _check_array(calibration.offsets, (classes,), "calibration")
        _require(classes > 1 and 0 < calibration.slope < LARGEST, "calibration")


def _check_scaler(scaler: Scaler, width: int) -> None:
    _require(scaler.method in METHODS, "scaling method")
    for array in (scaler.offset, scaler.factor, scaler.knee):
        _check_array(array, (width,), "scaling", largest=np.inf)
    if scaler.bend is not None:
        _check_array(scaler.bend, (width,), "scaling", largest=np.inf)
    if ramps := scaler.ramps:
        _check_array(ramps.sources, (len(ramps.sources),), "scaling", np.int64)
        _require(((ramps.sources >= 0) & (ramps.sources < width)).all(), "scaling")
        for array in (ramps.origin, ramps.low, ramps.high, ramps.slope):
            _check_array(array, ramps.sources.shape, "scaling", largest=np.inf)


def _check_cells(cells: Cells, encoded_width: int, width: int, outputs: int) -> None:
    """`width` counts the kernel's features."""
    tree, rows, leaves, count = cells.tree, cells.rows, 2**cells.tree.depth, len(cells.weights)
    _check_scaler(cells.scaler, encoded_width)
    _check_array(tree.directions, (leaves - 1, width), "tree of cells")
    _check_array(tree.thresholds, (leaves - 1,), "tree of cells")
    _check_array(cells.factors, (width,), "cell")
    _check_array(cells.weights, (count, outputs), "cell")
    for starts, runs, total in ((cells.starts, leaves, count), (rows.indptr, count, rows.data.size)):
        _check_array(starts, (runs + 1,), "cell", np.int64)
        _require(starts[0] == 0 and starts[-1] == total and (np.diff(starts) >= 0).all(), "cell")
    _require(rows.indices.shape == rows.data.shape == (rows.data.size,) and rows.indices.dtype.kind == "u", "cell")
    _require(rows.data.dtype.kind in "uif" and np.isfinite(rows.data).all(), "cell")
    _require(rows.indices.max(initial=0) < encoded_width and width <= cells.scaler.width, "cell")
    _require(np.diff(cells.starts).max() <= MOST_ROWS_IN_A_CELL, "cell")


def _check_summary(model: Model) -> None:
    summary = model.summary
    _require(summary.task in TASKS, "task")
    _require(summary.classes == TASKS[summary.task].classes(model.labels.names), "list of classes")
    _require(summary.kernel in (None, *KERNELS) and summary.metric in (None, *METRICS), "record of the settings")
    _require(summary.scaling == model.scaler.method, "scaling method")
    two_classes = summary.classes if summary.classes and len(summary.classes) == 2 else [None]
    _require(summary.positive in two_classes, "positive class")
    _require(summary.normal_label in (None, *model.labels.names), "normal label")
    _require(summary.cv_score is None or summary.metric is not None, "record of the metric")
    for per_class in (summary.class_counts, summary.class_shares, summary.class_weights, summary.costs, summary.recall):
        _require(per_class is None or len(per_class) == len(summary.classes or ()), "record of the classes")
    msgspec.convert(summary.trials, list[_Trial])


def _check_array(
    array: Any, shape: tuple[int, ...], part: str, dtype: type[Any] = np.float64, largest: float = LARGEST
) -> None:
    _require(array.shape == shape and array.dtype == dtype and (np.abs(array) < largest).all(), part)


def _require(sound: object, part: str) -> None:
    if not sound:
        raise ValueError(f"the {part} does not fit the rest of the model")
