"""One pass over the data: figures from every row, and a bounded random sample for the pictures."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, join, nonzeros, spans
from svmcli.core.sampling import Reservoir
from svmcli.features.new_data import Block
from svmcli.model.drift import Move, Watch
from svmcli.model.evaluate import UNSEEN, collect, evaluate, truth_of
from svmcli.model.metrics import Predictions
from svmcli.model.model import Model
from svmcli.model.predict import answer
from svmcli.model.reasons.probe import rows_within
from svmcli.report.drawing import shown

MOST_SAMPLE_ROWS, MOST_SAMPLE_VALUES = 10_000, 8_000_000
MOST_SCORES_AT_ONCE = 4_000_000
LEVEL = 0.9  # of the intervals that are checked


@dataclass(frozen=True)
class Evidence:
    model: Model
    every: Predictions
    figures: dict[str, Any]  # those of `evaluate`
    X: Matrix  # the sample: encoded, not scaled, and shuffled, so that any leading run is fair
    y: Array  # of the sample. With no labels, these are its answers.
    predicted: Array
    scores: Array  # for each class or, in regression, the one answer
    has_labels: bool
    watch: Watch

    @cached_property
    def moves(self) -> list[tuple[str, Move]]:
        """The columns that have clearly moved since training, but for a time that has only moved on."""
        return [(name, move) for name, move in self.watch.moves(only_clear=True) if not move.moved_on]

    @cached_property
    def bounds(self) -> tuple[Array, Array] | None:
        """The sample's intervals."""
        intervals = self.model.intervals
        if not intervals or len(intervals.errors) <= 2 / (1 - LEVEL):
            return None
        return intervals.bounds(self.X, self.predicted, LEVEL)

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
        total = self.figures["rows"]
        return f" Based on a random {rows:,} of the {total:,} rows." if rows < total else ""


def gather(model: Model, blocks: Iterable[Block]) -> Evidence:
    """The sample is of the labelled rows, if there are any."""
    samples, watch = dict[bool, tuple[Reservoir, list[Dataset]]](), Watch(model, thorough=True)

    def sampled() -> Iterator[Block]:
        for block in blocks:
            if (has_labels := (y := truth_of(model, block)) is not None) not in samples:
                values = nonzeros(block.X) // len(block) if model.encoder.is_sparse else block.X.shape[1]
                most = MOST_SAMPLE_VALUES // (values + len(model.class_names) + 1), rows_within(2, model, block.X)
                samples[has_labels] = Reservoir(min(max(min(most), 300), MOST_SAMPLE_ROWS)), []
            reservoir, held = samples[has_labels]
            entering, kept = reservoir.draw(len(block))
            held[:] = [join([*held, Dataset(block.X[entering], entering if y is None else y[entering])]).take(kept)]
            yield block

    every, classes = collect(model, sampled(), watch), len(model.class_names)
    [sample], has_labels = samples[max(samples)][1], max(samples)
    predicted, scores = score(model, sample.X)
    y = predicted if not has_labels else np.where(sample.y < 0, classes, sample.y) if classes else sample.y
    figures = evaluate(model, every) if every else {"rows": watch.rows}
    every = every or Predictions(y, predicted, classes, class_scores=scores if classes else None)
    return Evidence(model, every, figures, sample.X, y, predicted, scores, has_labels, watch)


def score(model: Model, X: Matrix) -> tuple[Array, Array]:
    """Answers and class scores. In runs, because one-vs-one has a score for every pair of classes."""
    runs = spans(X.shape[0], MOST_SCORES_AT_ONCE // len(model.function.bias))
    parts = [answer(model, X[run], detailed=True) for run in runs]
    predicted = np.concatenate([part.predicted for part in parts])
    scores = [part.class_scores for part in parts if part.class_scores is not None]
    return predicted, np.concatenate(scores) if model.task.has_classes else predicted[:, None]
