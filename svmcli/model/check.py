"""What types cannot say: that a model's parts fit one another. A damaged file is refused before it is used."""

from __future__ import annotations

import msgspec
import numpy as np

from svmcli.model.decision import DECISIONS, Link
from svmcli.model.kernels import KERNELS
from svmcli.model.metrics import METRICS
from svmcli.model.model import Model
from svmcli.model.profile import Distributions
from svmcli.model.tasks import TASKS
from svmcli.model.terms import KernelTerm
from svmcli.model.terms.base import LARGEST, Shape, check_array, check_places, check_scaler, require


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
    check_scaler(scaler, 0 if model.encoder.sequence else width)
    require(not model.encoder.sequence or (scaler.method == "none" and function.only(KernelTerm)), "string kernel")
    require(function.decision in DECISIONS, "decision rule")
    require({"value": classes == 0, "sign": classes == 2}.get(function.decision, classes > 2), "decision rule")
    outputs = {"one-vs-all": classes, "one-vs-one": classes * (classes - 1) // 2}.get(function.decision, 1)
    check_array(function.bias, (outputs,), "bias")
    check_array(function.tie_order, (classes,), "order of classes", np.int64)
    require(np.array_equal(np.sort(function.tie_order), np.arange(classes)), "order of classes")
    require(function.terms and (function.decision == "value" or function.link == Link()), "decision rule")
    for term in function.terms:
        term.check(Shape(scaler.width if scaler.ramps else width, outputs, classes, model.encoder.sequence))
    if profile := model.profile:
        check_places(profile.features, width, "profile")
        _check_distributions(profile.cells, len(profile.features))
        if profile.answers:
            _check_distributions(profile.answers, 1)
        if profile.importance is not None:
            check_array(profile.importance, profile.features.shape, "profile")
    if intervals := model.intervals:
        used, errors = intervals.features, intervals.errors
        check_places(used, width, "intervals")
        check_array(intervals.knots, (1 + len(used), max(intervals.knots.shape[-1], 1)), "intervals", largest=np.inf)
        check_array(intervals.heights, intervals.knots.shape, "intervals", largest=np.log(np.finfo(float).max))
        check_array(errors, (errors.size,), "intervals")
        require(not classes and (np.diff(errors) >= 0).all(), "intervals")
    if calibration := model.calibration:
        check_array(calibration.offsets, (classes,), "calibration")
        require(classes > 1 and 0 < calibration.slope < LARGEST, "calibration")


def _check_distributions(stored: Distributions, count: int) -> None:
    size = stored.values.size
    check_array(stored.values, (size,), "profile", largest=np.inf)
    check_array(stored.counts, (size, 2), "profile", np.uint16, largest=stored.rows + 1)
    check_array(stored.starts, (count + 1,), "profile", np.int64)
    require(0 < stored.rows < 2**16 and (np.diff(stored.starts, prepend=0, append=size) >= 0).all(), "profile")


def _check_summary(model: Model) -> None:
    summary = model.summary
    require(summary.task in TASKS, "task")
    require(summary.classes == TASKS[summary.task].classes(model.labels.names), "list of classes")
    require(summary.kernel in (None, *KERNELS) and summary.metric in (None, *METRICS), "record of the settings")
    require(summary.scaling == model.scaler.method, "scaling method")
    two_classes = summary.classes if summary.classes and len(summary.classes) == 2 else [None]
    require(summary.positive in two_classes, "positive class")
    require(summary.normal_label in (None, *model.labels.names), "normal label")
    require(summary.cv_score is None or summary.metric is not None, "record of the metric")
    for per_class in (summary.class_counts, summary.class_shares, summary.class_weights, summary.costs, summary.recall):
        require(per_class is None or len(per_class) == len(summary.classes or ()), "record of the classes")
    msgspec.convert(summary.trials, list[_Trial])
