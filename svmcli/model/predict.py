"""The workflow of `predict`: new rows to answers, a block at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from svmcli.core.dataset import Array, Matrix
from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.listener import Listener
from svmcli.core.wording import counted
from svmcli.core.workers import Workers
from svmcli.features.new_data import Block
from svmcli.model.intervals import Intervals
from svmcli.model.model import Model
from svmcli.model.terms import KernelTerm


@dataclass(frozen=True)
class Answers:
    """`predicted` holds class numbers or values. The rest is there only when it was asked for."""

    predicted: Array
    class_scores: Array | None = None
    probabilities: Array | None = None
    far: int = 0  # how many answers rest on the bias alone


def answer(model: Model, X: Matrix, *, detailed: bool, count_far: bool = False) -> Answers:
    """`X` is encoded but not yet scaled."""
    function, scaled = model.function, model.scaler.apply(X)
    with np.errstate(over="ignore", invalid="ignore"):  # to a one-class model, a far row is rightly an outlier
        term = function.only(KernelTerm) if count_far and model.task.is_supervised else None
        far = term.count_far(scaled) if term else 0
    if not detailed and model.deciding_costs is None:
        return Answers(function.answers(scaled), far=far)
    scores = function.scores(scaled)
    predicted, class_scores = function.decide(scores), function.class_scores(scores)
    probabilities = model.calibration.probabilities(class_scores, predicted) if model.calibration else None
    if probabilities is not None and model.deciding_costs is not None:
        predicted = (probabilities * model.deciding_costs).argmax(axis=1)
    return Answers(predicted, class_scores, probabilities, far)


def warn_of_far_rows(count: int, listener: Listener) -> None:
    if count:
        listener.warn(
            f"{counted(count, 'row resembles', 'rows resemble')} no training row, so the answer there "
            "rests on little but the model's bias. Check their values and units, or train on rows like them."
        )


def answer_blocks(
    model: Model, blocks: Iterable[Block], workers: Workers, *, detailed: bool
) -> Iterator[tuple[Block, Answers]]:
    shared, remaining = (model, detailed), iter(blocks)
    while wave := list(islice(remaining, workers.blocks_at_once())):
        yield from zip(wave, workers.map(_answer, shared, [block.X for block in wave]), strict=True)


def _answer(shared: tuple[Model, bool], X: Matrix) -> Answers:
    return answer(shared[0], X, detailed=shared[1], count_far=True)


def require_probabilities(model: Model) -> None:
    if not model.task.learns_classes:
        raise SvmcliError(f"A model for --task {model.task.name} has no probabilities.", "Ask for scores instead.")
    if not model.calibration and model.is_stock:
        raise SvmcliError(
            "This stock model gives no probabilities here: that takes two classes, and either a rising sigmoid "
            "from `svm-train -b 1` or LIBLINEAR's logistic regression.",
            hint="Ask for --scores instead, or train on the same data with `svmcli train --probabilities`.",
        )
    if not model.calibration:
        raise SvmcliError(
            "This model has no probabilities, because no rows were held out while it was trained.",
            hint="Train it again with --probabilities.",
        )


def require_intervals(model: Model, level: float) -> Intervals:
    if not 0 < level < 1:
        raise UsageError(f"--interval is {level:g}, and must lie between 0 and 1.", "For 90% of rows, write 0.9.")
    if model.task.has_classes:
        raise SvmcliError("Intervals are for regression, and this model answers with classes.", "Ask for --scores.")
    if not model.intervals:
        raise SvmcliError(
            "This model has no intervals, because it holds no errors on held-out rows.",
            hint="Train it again with `svmcli train --folds 5`.",
        )
    model.intervals.reach(level)  # which refuses a level that so few rows cannot give
    return model.intervals


def shown_scores(model: Model, class_scores: Array) -> dict[str, Array]:
    """By column name: one score that is positive for the positive class, or else one for each class."""
    classes = model.summary.classes or []
    if len(classes) > 2:
        return {f"score_{name}": column for name, column in zip(classes, class_scores.T, strict=True)}
    return {"score": class_scores[:, model.positive or 0]}


def texts_of(model: Model, predicted: Array) -> list[str]:
    """Labels as they were typed, or numbers to twelve digits."""
    if model.summary.classes is None:
        return ("%.12g " * len(predicted) % tuple(predicted.tolist())).split()
    texts: list[str] = np.array(model.summary.classes, object)[predicted].tolist()
    return texts
