"""The workflow of `inspect`: what a model holds, as plain values."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import msgspec
import numpy as np

from svmcli.core.dataset import dense
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.wording import counted, quoted
from svmcli.features.columns import Number
from svmcli.features.scaler import LEARNED
from svmcli.io.files import PathLike, input_name, open_input
from svmcli.io.text import HEAD_BYTES, open_text
from svmcli.model.model import Model
from svmcli.model.profile import rows_of
from svmcli.model.reasons.importance import importance
from svmcli.model.terms import LinearTerm

MOST_NAMES_BYTES = 2**26


def describe_model(model: Model, top: int, names: Mapping[str, str] | None = None) -> dict[str, Any]:
    """The JSON object of `inspect`. `names` stand in for LIBSVM indices."""
    names, ranked, columns = names or {}, importance(model), model.encoder.describe()
    if model.encoder.index_map:  # one entry stands for all the indices, so those that matter most are added
        widths = learned_widths(model, [name for name, _ in ranked[:top]])
        columns += [{"name": name, "kind": "number", "detail": names.get(name, "an index")} for name in widths]
    else:
        widths = learned_widths(model, [column.name for column in model.encoder.used if isinstance(column, Number)])
    return msgspec.structs.asdict(model.summary) | {
        "target": model.encoder.target,
        "probabilities": model.calibration is not None,
        "columns": [each | ({"sigma": widths[each["name"]]} if each["name"] in widths else {}) for each in columns],
        "importance": [{"column": names.get(name, name), "importance": share} for name, share in ranked],
        "top_weights": top_weights(model, top, names),
    }


def learned_widths(model: Model, columns: list[str]) -> dict[str, float | None]:
    """Each numeric column's sigma in its own units, between its quartiles. None where the kernel does not see it."""
    if model.scaler.method != LEARNED or not model.profile:
        return {}
    encoder, usual, widths = model.encoder, model.profile.by_feature(), dict[str, float | None]()
    features = {name: place.start for name, place in encoder.groups() if place.start in usual}
    for name in filter(features.__contains__, columns):
        low, lower, upper, high = usual[features[name]].quantile([0, 0.25, 0.75, 1])
        ends = np.array([lower, upper] if lower < upper else [low, high] if low < high else [low, low + 1])
        scaled = model.scaler.apply(rows_of(encoder, 2, np.arange(2), np.full(2, features[name]), ends))
        if seen := [dense(Z) for term in model.function.terms if (Z := term.in_sigmas(scaled)) is not None]:
            distance = np.linalg.norm(seen[0][1] - seen[0][0])
            widths[name] = float((ends[1] - ends[0]) / distance) if distance else None
    return widths


def read_names(path: PathLike, model: Model, listener: Listener) -> dict[str, str]:
    """By index. A line holds an index and its name, as in the course's vocab.txt, or the name of the next index."""
    source, index_map = input_name(path), model.encoder.index_map
    # A .mat file's columns, x1, x2 and so on, are numbered as indices are.
    prefix, first = ("", index_map.first_index) if index_map else ("x", 1)
    columns = [name for name, _ in model.encoder.groups()[: len(model.encoder.indices)]]
    if not all(re.fullmatch(rf"{prefix}\d+", column) for column in columns):
        raise SvmcliError("--names is for numbered features, and this model's columns have names.", "Leave it out.")
    with open_input(path) as stream:
        text = open_text(source, stream, stream.read(HEAD_BYTES), None, listener)
        lines = text.take(MOST_NAMES_BYTES).decode().splitlines()
        is_whole = not text.peek(1)
    if not is_whole:
        raise SvmcliError(f"{source} is above the limit of {MOST_NAMES_BYTES // 2**20} MB for a file of names.")
    pairs = [re.fullmatch(r"\s*(\d{1,10})\s*[\s,;:]\s*(\S.*)", line) for line in lines if line.strip()]
    if all(pairs):
        names = {f"{prefix}{int(pair[1])}": pair[2].strip() for pair in pairs if pair}
    elif 2 * sum(map(bool, pairs)) > len(pairs):
        line = [number for number, text in enumerate(lines, 1) if text.strip()][pairs.index(None)]
        raise SvmcliError(
            f"{source}, line {line}: {quoted(lines[line - 1])} is not an index and a name, as most lines are.",
            hint="Correct the line, or remove it.",
        )
    else:
        names = {f"{prefix}{index}": line.strip() for index, line in enumerate(lines, first) if line.strip()}
    if unnamed := [column for column in columns if column not in names]:
        count = counted(len(unnamed), "index", "indices")
        listener.warn(f"{source} has no name for {count} of the model, such as {unnamed[0]}.")
    return names


def top_weights(model: Model, count: int, names: Mapping[str, str] | None = None) -> list[dict[str, Any]] | None:
    """For a linear model: each output's bias and its largest weights of either sign, on the scaled features."""
    function, summary = model.function, model.summary
    if not (term := function.only(LinearTerm)):
        return None
    classes, called = summary.classes or [], [(names or {}).get(name, name) for name in model.encoder.feature_names()]
    called += model.scaler.ramps.names(called) if model.scaler.ramps else []
    sign = -1 if len(classes) == 2 and summary.positive == classes[0] else 1
    outputs = {
        "value": [model.encoder.target or "the target"],
        "sign": [summary.positive or ""],
        "one-vs-all": classes,
        "one-vs-one": [f"{later} over {earlier}" for earlier, later in combinations(classes, 2)],
    }[function.decision]
    described = []
    for output, weights, bias in zip(outputs, sign * term.weights.T, sign * function.bias, strict=True):
        order = np.argsort(-weights, kind="stable")
        sides = {"for": order[weights[order] > 0], "against": order[weights[order] < 0][::-1]}
        described.append(
            {"output": output, "bias": float(bias)}
            | {
                side: [{"feature": called[feature], "weight": float(weights[feature])} for feature in features[:count]]
                for side, features in sides.items()
            }
        )
    return described


def weights_legend(outputs: list[dict[str, Any]]) -> str:
    """A sentence for the reader, if any of the top weights belongs to a part of a word."""
    names = (weight["feature"] for output in outputs for weight in output["for"] + output["against"])
    return "A * stands for the rest of a word." if any("*" in name.partition(": ")[2] for name in names) else ""
