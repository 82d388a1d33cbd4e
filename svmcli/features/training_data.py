"""Training data: read once, surveyed, and then given out as numbers as often as needed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, spans, stack
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.threads import parallel_map
from svmcli.features.encoder import Encoder
from svmcli.features.indices import canonical
from svmcli.features.labels import Labels, Targets
from svmcli.features.learn_rows import learn_rows
from svmcli.features.learn_table import learn_table
from svmcli.io.read import RowSource, open_source


@dataclass(frozen=True, eq=False)
class TrainingData:
    """X is filled and encoded, and not scaled."""

    name: str
    encoder: Encoder
    labels: Labels
    y: Array
    findings: list[str]
    matrix: Callable[[slice], Matrix]  # X for a run of rows
    weights: Array | None = None
    groups: Array | None = None  # numbered from 0
    times: Array | None = None
    repeats: dict[str, Array] = field(default_factory=dict)  # row codes of each column that may name a subject
    dates: dict[str, Array] = field(default_factory=dict)  # seconds of each date column; NaN where empty

    @property
    def rows(self) -> int:
        return len(self.y)

    def blocks(self) -> Iterator[Dataset]:
        return (self._dataset(self.matrix(span), span) for span in spans(self.rows, self.encoder.block_rows))

    def _dataset(self, X: Matrix, rows: slice = slice(None)) -> Dataset:
        columns = (None if column is None else column[rows] for column in (self.weights, self.groups, self.times))
        return Dataset(X, self.y[rows], *columns)

    def load(self) -> Dataset:
        parts = list(spans(self.rows, self.encoder.block_rows))
        if self.encoder.is_sparse:
            return self._dataset(canonical(stack([self.matrix(span) for span in parts])))
        if not self.encoder.index_map:  # a table's columns go straight into place
            return self._dataset(self.matrix(slice(0, self.rows)))
        X = np.empty((self.rows, self.encoder.width))
        parallel_map(lambda span: np.copyto(X[span], self.matrix(span)), parts)
        return self._dataset(X)


class _Findings(Listener):
    """Passes everything on, and keeps a copy."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.sentences: list[str] = []

    def note(self, text: str) -> None:
        self.sentences.append(text)
        self._listener.note(text)

    def warn(self, text: str) -> None:
        self.sentences.append(text)
        self._listener.warn(text)

    def progress(self, text: str) -> None:
        self._listener.progress(text)


def read_training(
    source: Any,
    options: ReadOptions,
    listener: Listener,
    *,
    targets: Targets = Targets.CLASSES,
    y: Any = None,
    sequence: bool = False,
) -> TrainingData:
    """Read a path, `-`, a DataFrame, an array or a sparse matrix. `sequence` is for the string kernel."""
    findings = _Findings(listener)
    extras: dict[str, Any] = {}
    with open_source(source, options, listener, y=y) as opened:
        if not isinstance(opened, RowSource):
            name = opened.heading.source
            encoder, labels, y, matrix = learn_table(opened, options, findings, targets, y, sequence, extras)
        elif sequence:
            raise SvmcliError(
                f"The string kernel needs a column of text, and {opened.name} has only numbers.",
                hint="Give it a CSV file, or choose another --kernel.",
            )
        else:
            name = opened.name
            encoder, labels, y, matrix = learn_rows(opened, options, findings, targets)
    encoder = replace(encoder, missing=tuple(sorted(set(options.missing))))
    return TrainingData(name, encoder, labels, y, findings.sentences, matrix, **extras)
