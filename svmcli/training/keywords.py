"""The keywords of the Python interface, and the checked options that they become."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any, Literal, TypedDict

import numpy as np

from svmcli.core.errors import UsageError
from svmcli.core.options import C_from, Loss, Multiclass, Penalty, Scaling, TrainOptions, parse_size
from svmcli.core.read_options import COLUMN_KINDS, COLUMN_ROLES, ReadOptions
from svmcli.training.request import Request

_DEFAULTS = ReadOptions(), TrainOptions()


class Deciding(TypedDict, total=False):
    """The flags of `svmcli predict`."""

    missing: str | float | Sequence[str | float]
    format: str
    delimiter: str
    decimal: str
    encoding: str
    header: bool
    date_order: Literal["dmy", "mdy"]
    skip_lines: int
    sheet: str
    variables: str | Sequence[str]
    cost: Mapping[Any, float]
    threshold: float
    jobs: int


class Evaluating(Deciding, total=False):
    """The flags of `svmcli evaluate`."""

    target: str
    weight: str


class Training(Evaluating, total=False):
    """The flags of `svmcli train`."""

    ignore: str | Sequence[str]
    numeric: str | Sequence[str]
    categorical: str | Sequence[str]
    text: str | Sequence[str]
    date: str | Sequence[str]
    ignore_case: bool
    task: str
    route: str
    kernel: str
    C: float | Sequence[float]
    lambda_: float | Sequence[float]
    sigma: float | Sequence[float]
    gamma: float | Sequence[float]
    degree: int | Sequence[int]
    coef0: float | Sequence[float]
    landmarks: int
    loss: Loss
    penalty: Penalty
    nu: float
    epsilon: float
    tolerance: float
    scale: Scaling
    folds: int
    validation: Any
    group: str
    time: str
    sample_weight: Any
    groups: Any
    shuffle: bool
    metric: str
    class_weight: Literal["balanced"] | Mapping[Any, float]
    positive: Any
    multiclass: Multiclass
    probabilities: bool
    time_limit: float
    memory: int | str
    cluster: str
    seed: int


def _known(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    if unknown := options.keys() - kind.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    # numpy's numbers could not be written to the model file.
    plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in options.items()}
    return {name: value for name, value in plain.items() if value is not None}


def _read_options(given: dict[str, Any]) -> ReadOptions:
    """Takes its own options out of `given`."""
    own = {field.name: given.pop(field.name) for field in fields(ReadOptions) if field.name in given}
    for name in own.keys() & COLUMN_KINDS:
        own[name] = _several(own[name], _column_name)
    own["missing"] = _several(own.get("missing", ()), str)
    for name in own.keys() & COLUMN_ROLES:
        _column_name(own[name])
    if "variables" in own:
        own["variables"] = ",".join(_several(own["variables"], str))
    return ReadOptions(**own)


def _column_name(name: Any) -> str:
    """Python counts columns from 0 and the commands from 1, so a bare number could silently mean the wrong one."""
    if not isinstance(name, str):
        raise UsageError(
            f"A column is given as {name!r}.", 'Give its name, or its number from 1 as text: "1" is the first.'
        )
    return name


def make_request(data: Any, y: Any, options: Mapping[str, Any], kind: type = Training) -> Request:
    """`kind` declares the keywords that are allowed."""
    if not options:  # checking nothing would take a tenth of the time of one row's answer
        return Request(data, *_DEFAULTS, y)
    given = _known(options, kind)
    read = _read_options(given)
    beside = {name: given.pop(name, None) for name in ("validation", "sample_weight", "groups")}
    C, lambda_, gamma, sigma, coef0 = (
        _several(given.pop(name, ()), float) for name in ("C", "lambda_", "gamma", "sigma", "coef0")
    )
    given |= {"C": C_from(C, lambda_), "gamma": gamma, "sigma": sigma}
    given |= {"coef0": coef0, "degree": _several(given.get("degree", ()), operator.index)}
    given |= {name: operator.index(given[name]) for name in given.keys() & {"folds", "landmarks", "jobs", "seed"}}
    if "memory" in given:
        given["memory"] = parse_size(str(given["memory"]))
    if "positive" in given:
        given["positive"] = str(given["positive"])
    if isinstance(weights := given.get("class_weight", "balanced"), Mapping):
        given["class_weight"] = {str(label): float(weight) for label, weight in weights.items()}
    elif weights != "balanced":
        raise UsageError(f"class_weight is {weights!r}.", 'Give "balanced", or a dict from labels to weights.')
    if "cost" in given:
        given["cost"] = {str(label): float(cost) for label, cost in given["cost"].items()}
    return Request(data, read, TrainOptions(**given), y, **beside)


def _several(value: Any, kind: Callable[[Any], Any]) -> tuple[Any, ...]:
    return tuple(map(kind, [value] if np.isscalar(value) else value))
