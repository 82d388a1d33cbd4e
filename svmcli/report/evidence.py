"""One pass over the data: figures from every row, and a bounded random sample for the pictures."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, join, nonzeros, spans
from svmcli.features.new_data import Block
from svmcli.model.drift import Watch
from svmcli.model.evaluate import UNSEEN, collect, evaluate
from svmcli.model.metrics import Predictions
from svmcli.model.model import Model
from svmcli.model.predict import answer
from svmcli.model.reasons.probe import rows_within
from svmcli.report.drawing import shown

MOST_SAMPLE_ROWS, MOST_SAMPLE_VALUES = 10_000, 8_000_000
MOST_SCORES_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Evidence:
    model: Model
    every: Predictions
    figures: dict[str, Any]  # those of `evaluate`
    X: Matrix  # the sample: encoded, not scaled, and shuffled, so that any leading run is fair
    y: Array  # of the sample. With no labels, these are its answers.
    predicted: Array
    scores: Array  # for each class or, in regression, the one answer

    @property
    def ranked(self) -> Predictions:
        """With class scores: every row or, with more than two classes, the sample."""
        if self.every.class_scores is not None:
            return self.every
        return Predictions(self.y, self.predicted, self.every.classes, class_scores=self.scores)

    @property
    def sought(self) -> int | None:
        """Of two classes, the one to be found."""
        return self.model.positive if self.model.task.is_supervised else 0

    @property
    def has_margin(self) -> bool:
        return self.model.task.learns_classes and "hinge" in (self.model.summary.loss or "")

    def called(self, label: int, width: int = 40) -> str:
        """A class's name for use in a sentence, where a bare 1 or A would mislead."""
        name = [*self.model.class_names, UNSEEN][label]
        return shown(f"class {name}" if sum(map(str.isalpha, name)) < 2 and name.isascii() else name, width)

    def feature(self, name: str) -> str:
        """Likewise a feature's, which in LIBSVM format is a bare index."""
        return shown(f"feature {name}" if self.model.encoder.index_map else name)

    def as_fitted(self, scores: Array) -> Array:
        """Class scores before a threshold moved them, so that the margins lie at 1."""
        return scores + self.model.shift * np.array([-1, 1]) if self.model.shift else scores

    def sample_note(self, rows: int) -> str:
        return f" Based on a random {rows:,} of the {len(self.every.y):,} rows." if rows < len(self.every.y) else ""


def gather(model: Model, blocks: Iterable[Block]) -> Evidence:
    kept, generator = list[Dataset](), np.random.default_rng(0)

    def sampled() -> Iterator[Block]:
        """Each row draws a ticket, and the lowest are kept: a fair sample, even of a sorted file."""
        tickets, size, start = np.zeros(0), 0, 0
        for block in blocks:
            values = nonzeros(block.X) // len(block) if model.encoder.is_sparse else block.X.shape[1]
            affordable = MOST_SAMPLE_VALUES // (values + len(model.class_names) + 1), rows_within(2, model, block.X)
            size = size or min(max(min(affordable), 300), MOST_SAMPLE_ROWS)
            drawn = generator.random(len(block))
            entering = np.flatnonzero(drawn < (tickets[-1] if len(tickets) == size else 1))
            tickets = np.append(tickets, drawn[entering])
            lowest = np.argsort(tickets)[:size]
            kept[:] = [join([*kept, Dataset(block.X[entering], start + entering)]).take(lowest)]
            tickets, start = tickets[lowest], start + len(block)
            yield block

    every = collect(model, sampled(), Watch(model))
    X, rows = kept[0].X, kept[0].y
    return Evidence(model, every, evaluate(model, every), X, every.y[rows], *score(model, X))


def score(model: Model, X: Matrix) -> tuple[Array, Array]:
    """Answers and class scores. In runs, because one-vs-one has a score for every pair of classes."""
    runs = spans(X.shape[0], MOST_SCORES_AT_ONCE // len(model.function.bias))
    parts = [answer(model, X[run], detailed=True) for run in runs]
    predicted = np.concatenate([part.predicted for part in parts])
    scores = [part.class_scores for part in parts if part.class_scores is not None]
    return predicted, np.concatenate(scores) if model.task.has_classes else predicted[:, None]
