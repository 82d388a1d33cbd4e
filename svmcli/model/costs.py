"""From probabilities to a decision: the answer of least expected cost, or a threshold for two classes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import msgspec
import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.options import check_decision
from svmcli.features.labels import Labels
from svmcli.model.model import Model
from svmcli.model.predict import require_probabilities

# A probability of 0 or 1 lies at an infinite score.
_LEAST_PROBABILITY = 1e-12


def costs_of(labels: Labels, named: Mapping[str, float]) -> Array:
    """What it costs to miss a row of each class."""
    costs = np.ones(len(labels.names))
    for label, cost in named.items():
        costs[labels.index(label)] = cost
    return costs


def cheapest_threshold(costs: Array, positive: int) -> float:
    """Saying no risks p times the positive class's cost, and saying yes 1 - p times the other's."""
    return float(costs[1 - positive] / costs.sum())


def check_two_classes(labels: Labels) -> None:
    if len(labels.names) != 2:
        raise SvmcliError(
            f"--threshold needs two classes, and there are {len(labels.names)}.", "Use --cost LABEL=X instead."
        )


def with_decision(model: Model, cost: Mapping[str, float] | None, threshold: float | None) -> Model:
    """The same fit under --cost and --threshold. Given both, the threshold decides and the costs are only counted."""
    if not cost and threshold is None:
        return model
    check_decision(cost, threshold)
    require_probabilities(model)
    assert model.calibration
    if cost:
        costs = costs_of(model.labels, cost)
        summary = msgspec.structs.replace(model.summary, costs=costs.tolist())
        model = replace(model, summary=summary, calibration=replace(model.calibration, follows_label=False))
    if threshold is not None:
        check_two_classes(model.labels)
        return with_threshold(model, threshold, "as given")
    if model.positive is None:
        return model
    return with_threshold(model, cheapest_threshold(costs, model.positive), "for the least cost")


def with_threshold(model: Model, threshold: float, reason: str | None) -> Model:
    """Move the bias, so that a positive score still means the positive class, here and in every export."""
    calibration, function = model.calibration, model.function
    assert calibration
    second = threshold if model.positive else 1 - threshold
    shift = calibration.score_at(min(max(second, _LEAST_PROBABILITY), 1 - _LEAST_PROBABILITY))
    offsets = calibration.offsets + calibration.slope * shift * np.array([-1, 1])
    return replace(
        model,
        summary=msgspec.structs.replace(model.summary, threshold=threshold, threshold_reason=reason),
        function=replace(function, bias=function.bias - shift),
        shift=model.shift + shift,
        calibration=replace(calibration, offsets=offsets, follows_label=False),
    )
