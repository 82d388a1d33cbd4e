"""The workflow of `inspect`: what a model holds, as plain values."""

from __future__ import annotations

from itertools import combinations
from typing import Any

import msgspec
import numpy as np

from svmcli.model.model import Model


def describe_model(model: Model, top: int) -> dict[str, Any]:
    """The JSON object of `inspect`."""
    return msgspec.structs.asdict(model.summary) | {
        "target": model.encoder.target,
        "probabilities": model.calibration is not None,
        "columns": model.encoder.describe(),
        "top_weights": top_weights(model, top),
    }


def top_weights(model: Model, count: int) -> list[dict[str, Any]] | None:
    """For a linear model: each output's bias and its largest weights of either sign, on the scaled features."""
    function, summary = model.function, model.summary
    if function.centres is not None or function.hidden is not None:
        return None
    classes, names = summary.classes or [], model.encoder.feature_names()
    sign = -1 if len(classes) == 2 and summary.positive == classes[0] else 1
    outputs = {
        "value": [model.encoder.target or "the target"],
        "sign": [summary.positive or ""],
        "one-vs-all": classes,
        "one-vs-one": [f"{later} over {earlier}" for earlier, later in combinations(classes, 2)],
    }[function.decision]
    described = []
    for output, weights, bias in zip(outputs, sign * function.weights.T, sign * function.bias, strict=True):
        order = np.argsort(-weights, kind="stable")
        sides = {"for": order[weights[order] > 0], "against": order[weights[order] < 0][::-1]}
        described.append(
            {"output": output, "bias": float(bias)}
            | {
                side: [{"feature": names[feature], "weight": float(weights[feature])} for feature in features[:count]]
                for side, features in sides.items()
            }
        )
    return described


def weights_legend(outputs: list[dict[str, Any]]) -> str:
    """A sentence for the reader, if any of the top weights belongs to a part of a word."""
    names = (weight["feature"] for output in outputs for weight in output["for"] + output["against"])
    return "A * stands for the rest of a word." if any("*" in name.partition(": ")[2] for name in names) else ""
