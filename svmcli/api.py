"""The Python interface: `svmcli.advise`, `svmcli.train` and `svmcli.load`, over the commands' own workflows."""

from __future__ import annotations

import importlib
import logging
import operator
import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import fields, replace
from typing import Any, Literal, TypedDict, TypeVar, Unpack

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from svmcli.core import options as choices
from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.listener import Listener
from svmcli.core.options import C_from, TrainOptions, parse_size
from svmcli.core.read_options import ReadOptions
from svmcli.core.threads import interruptible, with_jobs
from svmcli.features.new_data import Block, read_new
from svmcli.model import load as loading
from svmcli.model import model
from svmcli.model import predict as predicting
from svmcli.model.file import save_model
from svmcli.training import advise as advising
from svmcli.training import fit as training
from svmcli.training.experiment import SAMPLE_ROWS, prepare
from svmcli.training.request import Request

__all__ = ["Model", "SvmcliError", "SvmcliWarning", "advise", "load", "train"]
Result = TypeVar("Result")
Path = str | os.PathLike[str]
_limiting_blas = threading.Lock()


class SvmcliWarning(UserWarning):
    """Something that may make the result wrong: what the commands print as `warning:`."""


class Reading(TypedDict, total=False):
    """The commands' flags for reading data."""

    target: str
    ignore: str | Sequence[str]
    numeric: str | Sequence[str]
    categorical: str | Sequence[str]
    text: str | Sequence[str]
    date: str | Sequence[str]
    missing: str | float | Sequence[str | float]
    ignore_case: bool
    format: Literal["csv", "libsvm"]
    delimiter: str
    decimal: str
    encoding: str
    header: bool
    date_order: Literal["dmy", "mdy"]
    skip_lines: int


class Training(Reading, total=False):
    """The flags of `svmcli train`."""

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
    loss: choices.Loss
    penalty: choices.Penalty
    nu: float
    epsilon: float
    tolerance: float
    scale: choices.Scaling
    folds: int
    validation: Any
    group: str
    time: str
    weight: str
    shuffle: bool
    metric: str
    cost: Mapping[Any, float]
    threshold: float
    class_weight: Literal["balanced"] | Mapping[Any, float]
    positive: Any
    multiclass: choices.Multiclass
    probabilities: bool
    time_limit: float
    memory: int | str
    jobs: int
    cluster: str
    seed: int


class Model:
    """A trained model. Get one from `svmcli.train` or `svmcli.load`."""

    def __init__(self, inner: model.Model) -> None:
        self._inner = inner

    @property
    def summary(self) -> dict[str, Any]:
        """What was trained and how it scored, with the keys of `svmcli train --json`."""
        return msgspec.structs.asdict(self._inner.summary)

    @property
    def classes(self) -> Array:
        """The labels, in the order of `predict_proba`'s columns. Numbers or booleans if all are; else text."""
        return _typed(self._inner.summary.classes or [])

    def predict(self, data: Any, *, jobs: int | None = None, **reading: Unpack[Reading]) -> Array:
        """A label, or for regression a value, for each row of a path, DataFrame, array or sparse matrix."""
        classes = None if self._inner.summary.classes is None else self.classes
        blank = np.nan if classes is None or classes.dtype.kind in "if" else None
        parts = [
            block.blanked(answers.predicted if classes is None else classes[answers.predicted], blank)
            for block, answers in self._answer(data, reading, jobs, detailed=False)
        ]
        return np.concatenate(parts)

    def predict_proba(self, data: Any, *, jobs: int | None = None, **reading: Unpack[Reading]) -> Array:
        """Probabilities, shaped (rows, classes)."""
        predicting.require_probabilities(self._inner)
        blocks = self._answer(data, reading, jobs, detailed=True)
        return np.concatenate([block.blanked(answers.probabilities, np.nan) for block, answers in blocks])

    def save(self, path: Path) -> None:
        """Write the model file, whole or not at all."""
        save_model(self._inner, path)

    def __repr__(self) -> str:
        summary = self._inner.summary
        return f"<svmcli.Model {summary.task}, {summary.route} route, {summary.features:,} features>"

    def _answer(
        self, data: Any, reading: Mapping[str, Any], jobs: int | None, detailed: bool
    ) -> list[tuple[Block, predicting.Answers]]:
        inner, read = self._inner, _read_options(_known(reading, Reading))

        def work(listener: Listener) -> list[tuple[Block, predicting.Answers]]:
            blocks = read_new(data, inner.encoder, inner.labels, read, listener, with_empty_rows=True)
            return [(replace(block, X=None), predicting.answer(inner, block.X, detailed=detailed)) for block in blocks]

        return _run(work, TrainOptions(jobs=jobs).jobs, stacklevel=4)


def train(data: Any, y: Any = None, **options: Unpack[Training]) -> Model:
    """Train as `svmcli train` does, on a path, DataFrame, array or sparse matrix.

    Give the labels as `y`, or name their column with `target`. `validation` is a path, a DataFrame or (X, y).
    """
    request = _request(data, y, options)
    importlib.import_module("scipy.linalg")  # it brings a second BLAS, which can be limited only once loaded
    return Model(_run(lambda listener: training.train(request, listener), request.options.jobs).model)


def advise(
    data: Any = None,
    y: Any = None,
    *,
    examples: int | None = None,
    features: int | None = None,
    **options: Unpack[Training],
) -> dict[str, Any]:
    """What `train` would do with this data, or with these sizes: `svmcli advise --json`, less its `command`."""
    request = _request(data, y, options)

    def work(listener: Listener) -> dict[str, Any]:
        if advising.sizes_suffice(data, examples, features):
            return advising.advise_on_sizes(examples or 0, features or 0, request.options)
        return advising.advise_on_data(prepare(request, *request.load(listener), listener, SAMPLE_ROWS))

    return _run(work, request.options.jobs)


def load(path: Path, *, restore: Path | None = None) -> Model:
    """Open a model file: svmcli's own, or stock LIBSVM's or LIBLINEAR's with svm-scale's range file as `restore`."""
    return Model(loading.load(os.fspath(path), None if restore is None else os.fspath(restore)))


class _Collector(Listener):
    def __init__(self) -> None:
        self.warnings: dict[str, None] = {}

    def note(self, text: str) -> None:
        logging.getLogger("svmcli").info("%s", text)

    progress = note

    def warn(self, text: str) -> None:
        self.warnings[text] = None


def _run(work: Callable[[Listener], Result], jobs: int | None, stacklevel: int = 3) -> Result:
    listener = _Collector()
    with ExitStack() as stack, np.errstate(all="ignore"):
        # The limit is the whole process's. A call that overlapped another would "restore" that one's limit for good.
        if _limiting_blas.acquire(blocking=False):
            stack.callback(_limiting_blas.release)
            stack.enter_context(threadpool_limits(1, "blas"))
        result = interruptible(lambda: with_jobs(jobs, lambda: work(listener)))
    for text in listener.warnings:
        warnings.warn(text, SvmcliWarning, stacklevel=stacklevel)
    return result


def _known(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    if unknown := options.keys() - kind.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    # numpy's numbers could not be written to the model file.
    plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in options.items()}
    return {name: value for name, value in plain.items() if value is not None}


def _read_options(given: dict[str, Any]) -> ReadOptions:
    """Takes its own options out of `given`."""
    own = {field.name: given.pop(field.name) for field in fields(ReadOptions) if field.name in given}
    for name in own.keys() & {"ignore", "numeric", "categorical", "text", "date"}:
        own[name] = _several(own[name], _column_name)
    own["missing"] = _several(own.get("missing", ()), str)
    if "target" in own:
        _column_name(own["target"])
    return ReadOptions(**own)


def _column_name(name: Any) -> str:
    """Python counts columns from 0 and the commands from 1, so a bare number could silently mean the wrong one."""
    if not isinstance(name, str):
        raise UsageError(
            f"A column is given as {name!r}.", 'Give its name, or its number from 1 as text: "1" is the first.'
        )
    return name


def _request(data: Any, y: Any, options: Mapping[str, Any]) -> Request:
    given = _known(options, Training)
    read, validation = _read_options(given), given.pop("validation", None)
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
    return Request(data, read, TrainOptions(**given), y, validation)


def _several(value: Any, kind: Callable[[Any], Any]) -> tuple[Any, ...]:
    return tuple(map(kind, [value] if np.isscalar(value) else value))


def _typed(names: list[str]) -> Array:
    """Labels as pandas would read them, unless that would lose something, as with 007."""
    if set(names) == {"False", "True"}:
        return np.array([name == "True" for name in names])
    padded = any((name[:1] == "0" and name[1:2].isdigit()) or "_" in name for name in names)
    for kind in () if padded else (np.int64, np.float64):
        try:
            numbers = np.array(names).astype(kind)
        except (ValueError, OverflowError):
            continue
        if np.isfinite(numbers).all() and len(np.unique(numbers)) == len(names):
            return numbers
    return np.array(names, object)
