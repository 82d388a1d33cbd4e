"""Training data: read and encoded once, and then given out as numbers as often as needed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, rechunk, spans, stack
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.threads import parallel_map
from svmcli.features.cache import BlockCache
from svmcli.features.encoder import Encoder
from svmcli.features.findings import Findings
from svmcli.features.fit_rows import fit_rows
from svmcli.features.fit_table import fit_table
from svmcli.features.indices import canonical
from svmcli.features.labels import Labels, Targets
from svmcli.io.libsvm import RowSource
from svmcli.io.read import open_source
from svmcli.io.source import TableSource


@dataclass(frozen=True, eq=False)
class TrainingData:
    """X is filled and encoded, and not scaled."""

    name: str
    encoder: Encoder
    labels: Labels
    y: Array
    lines: Array  # where each row starts in its file
    findings: list[str]
    encoded: BlockCache[Any]  # what `Encoder.assemble` takes
    weights: Array | None = None
    groups: Array | None = None  # numbered from 0
    times: Array | None = None
    repeats: dict[str, Array] = field(default_factory=dict)  # row codes of each column that may name a subject
    dates: dict[str, Array] = field(default_factory=dict)  # seconds of each date column; NaN where empty

    @property
    def rows(self) -> int:
        return len(self.y)

    def blocks(self) -> Iterator[Dataset]:
        """One pass over the rows, in memory that does not grow with them."""
        return rechunk(self._pieces(), self.encoder.block_rows)

    def load(self) -> Dataset:
        encoder, blocks = self.encoder, range(len(self.encoded.rows))
        if encoder.is_sparse:
            return self._dataset(canonical(stack(parallel_map(lambda i: encoder.assemble(self.encoded[i]), blocks))))
        X, starts = np.zeros((self.rows, encoder.width)), np.cumsum([0, *self.encoded.rows])
        parallel_map(lambda i: encoder.assemble(self.encoded[i], out=X[starts[i] : starts[i + 1]]), blocks)
        return self._dataset(X)

    def _pieces(self) -> Iterator[Dataset]:
        start = 0
        for block in self.encoded:
            for span in spans(len(block), self.encoder.block_rows):
                X = self.encoder.assemble(block.take(span))
                yield self._dataset(X, slice(start + span.start, start + span.stop))
            start += len(block)

    def _dataset(self, X: Matrix, rows: slice = slice(None)) -> Dataset:
        columns = (None if column is None else column[rows] for column in (self.weights, self.groups, self.times))
        return Dataset(X, self.y[rows], *columns)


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
    with open_source(source, options, listener, y=y) as opened:
        return fit_source(opened, options, listener, targets, y, sequence)


def fit_source(
    source: TableSource | RowSource,
    options: ReadOptions,
    listener: Listener,
    targets: Targets,
    y: Any = None,
    sequence: bool = False,
) -> TrainingData:
    findings = Findings(listener)
    if not isinstance(source, RowSource):
        name, fields = source.header.source, fit_table(source, options, findings, targets, y, sequence)
    elif sequence:
        raise SvmcliError(
            f"The string kernel needs a column of text, and {source.name} has only numbers.",
            hint="Give it a CSV file, or choose another --kernel.",
        )
    else:
        name, fields = source.name, fit_rows(source, options, findings, targets)
    findings.report()
    return TrainingData(name, findings=findings.sentences, **fields)
