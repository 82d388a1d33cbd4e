"""One pass over the data: figures from every row, and a bounded random sample for the pictures."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, is_sparse, join, spans
from svmcli.features.new_data import Block
from svmcli.model import evaluate as evaluating
from svmcli.model.model import Model
from svmcli.model.tasks import TASKS, Task

MOST_SAMPLE_ROWS = 10_000
MOST_SAMPLE_VALUES = 8_000_000
MOST_SCORES_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Scored:
    """In `y`, -1 is a class that training never saw. For regression, `class_scores` is the one predicted value."""

    y: Array | None
    predicted: Array
    class_scores: Array

    def __len__(self) -> int:
        return len(self.predicted)

    def head(self, rows: int) -> Scored:
        return Scored(None if self.y is None else self.y[:rows], self.predicted[:rows], self.class_scores[:rows])


@dataclass(frozen=True)
class Evidence:
    model: Model
    figures: dict[str, Any]  # those of `evaluate`
    X: Matrix  # the sample: encoded, not scaled, and shuffled, so that any leading run is fair
    sample: Scored
    judged: Scored  # every row or, with more than two classes, the sample

    @property
    def task(self) -> Task:
        return TASKS[self.model.summary.task]

    @property
    def names(self) -> list[str]:
        return self.model.summary.classes or [] if self.task.is_supervised else ["outlier", "ordinary"]

    def called(self, label: int) -> str:
        """A class's name for use in a sentence, where a bare 1 or A would mislead."""
        name = self.names[label]
        return f"class {name}" if sum(map(str.isalpha, name)) < 2 and name.isascii() else name

    def feature(self, name: str) -> str:
        """Likewise a feature's, which in LIBSVM format is a bare index."""
        return f"feature {name}" if self.model.encoder.index_map else name

    @property
    def positive(self) -> int | None:
        """Of two classes, the one that a positive score means."""
        summary = self.model.summary
        return summary.classes.index(summary.positive) if summary.classes and summary.positive is not None else None

    @property
    def has_margin(self) -> bool:
        return self.task.learns_classes and "hinge" in (self.model.summary.loss or "")

    def sample_note(self, rows: int) -> str:
        total = self.figures["rows"]
        return f" Based on a random {rows:,} of the {total:,} rows." if rows < total else ""


def gather(model: Model, blocks: Iterable[Block]) -> Evidence:
    sampler = _Sampler(model)
    results = evaluating.collect(model, sampler.watch(blocks))
    kept = join(sampler.parts).take(np.argsort(sampler.tickets)[: sampler.size])
    y = np.where(results.y == len(model.summary.classes or ()), -1, results.y) if results.classes else results.y
    has_truth = evaluating.has_truth(model)
    judged = sample = score(model, model.scaler.apply(kept.X), kept.y if has_truth else None)
    classes = model.summary.classes or []
    if not classes:
        judged = Scored(y, results.predicted, results.predicted[:, None])
    elif results.class_scores is not None:
        judged = Scored(y if has_truth else None, results.predicted, results.class_scores)
    return Evidence(model, evaluating.evaluate(model, results), kept.X, sample, judged)


def score(model: Model, scaled: Matrix, y: Array | None = None) -> Scored:
    """In runs, because one-vs-one has a score for every pair of classes."""
    function, predicted, class_scores = model.function, [], []
    for run in spans(scaled.shape[0], MOST_SCORES_AT_ONCE // len(function.bias)):
        scores = function.scores(scaled[run])
        predicted.append(function.decide(scores))
        class_scores.append(function.class_scores(scores))
    return Scored(y, np.concatenate(predicted), np.concatenate(class_scores))


def rows_within(seconds: float, model: Model, X: Matrix) -> int:
    """About how many rows like X's one core scores in that time. A clock would make the page differ between runs."""
    function = model.function
    values = X.nnz / X.shape[0] if is_sparse(X) else X.shape[1]
    units = len(function.bias) if function.hidden is None else function.hidden.shape[1]
    nanoseconds = 50 + 20 * values + 10 * len(function.bias)
    if function.centres is None:
        return int(seconds * 1e9 / (nanoseconds + values * units * (1 if is_sparse(X) else 0.1)))
    per_value = 4 if function.kernel.needs_non_negative or model.encoder.sequence else 1 if is_sparse(X) else 0.06
    nanoseconds += len(function.weights) * (5 + values * per_value + 0.1 * function.weights.shape[1])
    return int(seconds * 1e9 / (nanoseconds + 1000 * values * model.encoder.sequence))


class _Sampler:
    """Gives each row a random ticket and keeps the lowest: a fair sample, even of a sorted file."""

    def __init__(self, model: Model) -> None:
        self._model, self._generator = model, np.random.default_rng(0)
        self._highest = 1.0
        self.size = 0
        self.parts: list[Dataset] = []
        self.tickets: Array = np.zeros(0)

    def watch(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            self._add(block)
            yield block

    def _add(self, block: Block) -> None:
        X, y = block.X, evaluating.truth_of(self._model, block)
        if not self.size:
            values = (X.nnz // len(block) if is_sparse(X) else X.shape[1]) + len(self._model.function.tie_order)
            affordable = min(MOST_SAMPLE_VALUES // max(values, 1), rows_within(2, self._model, X))
            self.size = min(max(affordable, 300), MOST_SAMPLE_ROWS)
        tickets = self._generator.random(len(block))
        entering = np.flatnonzero(tickets < self._highest)
        self.parts.append(Dataset(X, np.zeros(len(block)) if y is None else y).take(entering))
        self.tickets = np.concatenate([self.tickets, tickets[entering]])
        if len(self.tickets) > 2 * self.size:
            lowest = np.argsort(self.tickets)[: self.size]
            self.parts, self.tickets = [join(self.parts).take(lowest)], self.tickets[lowest]
            self._highest = self.tickets[-1]
