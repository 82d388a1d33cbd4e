"""The Python interface: `svmcli.advise`, `svmcli.train` and `svmcli.load`, over the commands' own workflows."""

from __future__ import annotations

import importlib
import logging
import operator
import os
import sys
import threading
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

import msgspec
import numpy as np
from threadpoolctl import ThreadpoolController

from svmcli.advice.advise import advise_on_data, advise_on_sizes, sizes_suffice
from svmcli.core.dataset import Array, Matrix
from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.listener import Listener, Relay
from svmcli.core.threads import interruptible, with_jobs
from svmcli.core.workers import Workers
from svmcli.features.new_data import read_new
from svmcli.model import model
from svmcli.model.costs import with_decision
from svmcli.model.drift import Watch
from svmcli.model.evaluate import evaluate_data
from svmcli.model.file import save_model
from svmcli.model.load import open_model
from svmcli.model.predict import (
    Answers,
    answer,
    require_intervals,
    require_probabilities,
    shown_scores,
    warn_of_far_rows,
)
from svmcli.model.reasons.explain import Explainer
from svmcli.training import fit
from svmcli.training.keywords import Deciding, Evaluating, Training, make_request
from svmcli.training.prepare import prepare
from svmcli.training.request import Request
from svmcli.tuning.svm import SAMPLE_ROWS

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["Model", "SvmcliError", "SvmcliWarning", "advise", "load", "train"]
Result = TypeVar("Result")
Path = str | os.PathLike[str]
_limiting_blas = threading.Lock()


class SvmcliWarning(UserWarning):
    """Something that may make the result wrong: what the commands print as `warning:`."""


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
        return self._classes.copy()

    def predict(self, data: Any, **options: Unpack[Deciding]) -> Array:
        """A label, or for regression a value, for each row. A dict or a Series is one row."""
        if self._inner.summary.classes is None:
            return self._answer(data, options, lambda _, answers: answers.predicted)
        classes = self._classes
        blank = np.nan if classes.dtype.kind in "if" else None
        return self._answer(data, options, lambda _, answers: classes[answers.predicted], blank=blank)

    def predict_proba(self, data: Any, **options: Unpack[Deciding]) -> Array:
        """Probabilities, shaped (rows, classes)."""
        require_probabilities(self._inner)
        return self._answer(data, options, lambda _, answers: answers.probabilities, detailed=True)

    def decision_function(self, data: Any, **options: Unpack[Deciding]) -> Array:
        """What `predict --scores` adds: one score a row, or with more than two classes, (rows, classes)."""

        def shown(_: Matrix, answers: Answers) -> Array:
            assert answers.class_scores is not None
            columns = list(shown_scores(self._inner, answers.class_scores).values())
            return columns[0] if len(columns) == 1 else np.column_stack(columns)

        return self._answer(data, options, shown, detailed=True)

    def explain(self, data: Any, k: int = 3, **options: Unpack[Deciding]) -> DataFrame:
        """What `predict --explain K` adds: the columns `reason_1` to `reason_K`, with a row for each row."""
        import pandas as pd

        if operator.index(k) < 1:
            raise UsageError(f"k is {k}.", "Ask for one reason or more.")
        inner, request = self._under(data, options, Deciding)

        def work(listener: Listener) -> DataFrame:
            explainer, read = Explainer(inner), request.read
            blocks = read_new(data, inner.encoder, inner.labels, read, listener, with_empty_rows=True, with_cells=True)
            parts = ({n: block.blanked(texts) for n, texts in explainer.reasons(block, k).items()} for block in blocks)
            return pd.concat(map(pd.DataFrame, parts), ignore_index=True)

        reasons = _run(work, request.options.jobs)
        return reasons.set_axis(data.index) if isinstance(data, pd.DataFrame) else reasons

    def predict_interval(self, data: Any, level: float = 0.9, **options: Unpack[Deciding]) -> Array:
        """What `predict --interval` adds: the lower and upper bounds, shaped (rows, 2)."""
        intervals = require_intervals(self._inner, level)
        return self._answer(
            data, options, lambda X, answers: np.column_stack(intervals.bounds(X, answers.predicted, level))
        )

    def evaluate(self, data: Any, y: Any = None, **options: Unpack[Evaluating]) -> dict[str, Any]:
        """The object of `svmcli evaluate --json`. Any labels are `y`, or a column of the data."""
        inner, request = self._under(data, options, Evaluating)

        return _run(lambda listener: evaluate_data(inner, data, request.read, listener, y), request.options.jobs)

    def save(self, path: Path) -> None:
        """Write the model file, whole or not at all."""
        save_model(self._inner, path)

    def __repr__(self) -> str:
        summary = self._inner.summary
        return f"<svmcli.Model {summary.task}, {summary.route} route, {summary.features:,} features>"

    @cached_property
    def _classes(self) -> Array:
        return _typed(self._inner.summary.classes or [])

    def _under(self, data: Any, options: Mapping[str, Any], kind: type) -> tuple[model.Model, Request]:
        """The model under any cost or threshold among the options."""
        request = make_request(data, None, options, kind)
        return with_decision(self._inner, request.options.cost, request.options.threshold), request

    def _place_of(self, label: Any) -> int:
        return self._inner.labels.index(str(label))

    def _answer(
        self,
        data: Any,
        options: Mapping[str, Any],
        pick: Callable[[Matrix, Answers], Any],
        *,
        detailed: bool = False,
        blank: Any = np.nan,
    ) -> Array:
        """What `pick` takes from each block's rows and answers, with `blank` for a file's empty rows."""
        inner, request = self._under(data, options, Deciding)

        def work(listener: Listener) -> Array:
            blocks = read_new(data, inner.encoder, inner.labels, request.read, listener, with_empty_rows=True)
            picked, far, watch = [], 0, Watch(inner)
            for block in blocks:
                answers = answer(inner, block.X, detailed=detailed, count_far=True)
                picked.append(block.blanked(pick(block.X, answers), blank))
                far += answers.far
                watch.add(block, answers.predicted)
            warn_of_far_rows(far, listener)
            watch.warn(listener)
            return np.concatenate(picked)

        return _run(work, request.options.jobs, stacklevel=4)


def train(data: Any, y: Any = None, **options: Unpack[Training]) -> Model:
    """Train as `svmcli train` does, on a path, DataFrame, array or sparse matrix.

    Give the labels as `y`, or name their column with `target`. `validation` is a path, a DataFrame or (X, y).
    """
    request = make_request(data, y, options)
    importlib.import_module("scipy.linalg")  # it brings a second BLAS, which can be limited only once loaded
    return Model(_run(lambda listener: interruptible(lambda: fit.train(request, listener)), request.options.jobs).model)


def advise(
    data: Any = None,
    y: Any = None,
    *,
    examples: int | None = None,
    features: int | None = None,
    **options: Unpack[Training],
) -> dict[str, Any]:
    """What `train` would do with this data, or with these sizes: `svmcli advise --json`, less its `command`."""
    request = make_request(data, y, options)

    def work(listener: Listener) -> dict[str, Any]:
        if sizes_suffice(data, examples, features):
            return advise_on_sizes(examples or 0, features or 0, request.options)
        return advise_on_data(
            prepare(request, *request.load(listener), Workers(), listener, SAMPLE_ROWS), request.options
        )

    return _run(lambda listener: interruptible(lambda: work(listener)), request.options.jobs)


def load(path: Path, *, restore: Path | None = None) -> Model:
    """Open a model file: svmcli's own, or stock LIBSVM's or LIBLINEAR's with svm-scale's range file as `restore`."""
    return Model(open_model(os.fspath(path), None if restore is None else os.fspath(restore)))


class _Logger(Listener):
    def note(self, text: str) -> None:
        logging.getLogger("svmcli").info("%s", text)

    progress = note


@cache
def _blas(has_scipy: bool) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so it is done again only once scipy has brought its own."""
    return ThreadpoolController().select(user_api="blas")


def _run(work: Callable[[Listener], Result], jobs: int | None, stacklevel: int = 3) -> Result:
    listener = Relay(_Logger())
    with ExitStack() as stack, np.errstate(all="ignore"):
        # The limit is the whole process's. A call that overlapped another would "restore" that one's limit for good.
        if _limiting_blas.acquire(blocking=False):
            stack.callback(_limiting_blas.release)
            stack.enter_context(_blas("scipy.linalg" in sys.modules).limit(limits=1))
        result = with_jobs(jobs, lambda: work(listener))
    for text in listener.warnings:
        warnings.warn(text, SvmcliWarning, stacklevel=stacklevel)
    return result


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
