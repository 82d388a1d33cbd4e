"""Training data: read and encoded once, and then given out as numbers as often as needed."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, join, rechunk, spans, stack
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.threads import parallel_map
from svmcli.core.workers import Workers
from svmcli.features.cells.findings import Findings
from svmcli.features.encoder import Encoder
from svmcli.features.fitting.cache import BlockCache
from svmcli.features.fitting.remote import FEWEST_PARTS_A_THREAD, Divided, RemoteRows
from svmcli.features.fitting.rows import fit_rows
from svmcli.features.fitting.table import fit_table
from svmcli.features.indices import canonical
from svmcli.features.labels import Labels, Targets
from svmcli.features.statistics import Statistics
from svmcli.io.read import is_path, open_source
from svmcli.io.rows import RowSource
from svmcli.io.source import DividedSource, TableSource


@dataclass(frozen=True, eq=False)
class TrainingData:
    """X is filled and encoded, and not scaled."""

    name: str
    encoder: Encoder
    labels: Labels
    y: Array
    lines: Array  # where each row starts in its file
    findings: list[str]
    encoded: BlockCache[Any] | RemoteRows  # what `Encoder.assemble` takes
    leaks: list[str] = field(default_factory=list)  # warnings, given already, that the model's summary must keep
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

    def statistics(self) -> Statistics:
        if isinstance(self.encoded, RemoteRows):
            return self.encoded.statistics
        return Statistics.of(block.X for block in self.blocks())

    def take(self, is_chosen: Array) -> Dataset:
        if isinstance(self.encoded, RemoteRows):
            return self._dataset(self.encoded.take(is_chosen), np.flatnonzero(is_chosen))
        parts, start = [], 0
        for block in self.blocks():
            parts.append(block.take(np.flatnonzero(is_chosen[start : start + len(block)])))
            start += len(block)
        return join(parts)

    def readers(self) -> dict[int, Callable[[], Dataset]]:
        """Where workers read the file: what gives each part's rows there, by the number of its first row."""
        if not isinstance(self.encoded, RemoteRows):
            return {}
        runs = [slice(*ends) for ends in pairwise(accumulate(self.encoded.rows, initial=0))]
        bare = replace(self, groups=None, times=None)  # a fit needs neither
        return {
            run.start: partial(_with_features, bare._dataset(None, run), read)
            for run, read in zip(runs, self.encoded.hand_over(), strict=True)
        }

    def _pieces(self) -> Iterator[Dataset]:
        start = 0
        for block in self.encoded:
            for span in spans(len(block), self.encoder.block_rows):
                X = self.encoder.assemble(block.take(span))
                yield self._dataset(X, slice(start + span.start, start + span.stop))
            start += len(block)

    def _dataset(self, X: Matrix, rows: Array | slice = slice(None)) -> Dataset:
        columns = (None if column is None else column[rows] for column in (self.weights, self.groups, self.times))
        return Dataset(X, self.y[rows], *columns)


def _with_features(rows: Dataset, read: Callable[[], Matrix]) -> Dataset:
    return rows.with_features(read())


def read_training(
    source: Any,
    options: ReadOptions,
    listener: Listener,
    *,
    targets: Targets = Targets.CLASSES,
    y: Any = None,
    sequence: bool = False,
    marks_unseen: bool = False,
    workers: Workers | None = None,
) -> TrainingData:
    """Read a path, `-`, a DataFrame, an array or a sparse matrix. `sequence` is for the string kernel."""
    divided = _divide(source, options, listener, workers) if workers and y is None else None
    with open_source(source, options, listener, y=y) as opened:
        return fit_source(opened, options, listener, targets, y, sequence, divided, marks_unseen)


def _divide(source: Any, options: ReadOptions, listener: Listener, workers: Workers) -> Divided | None:
    """None where the command must read the rows, and send them."""
    if not (is_path(source) and os.path.isfile(source) and workers.can_read(os.path.abspath(source))):
        return None
    with open_source(source, options, listener) as opened:
        parts = opened.parts(workers.width()) if isinstance(opened, DividedSource) else []
    return Divided(parts, workers) if len(parts) >= FEWEST_PARTS_A_THREAD * workers.width() else None


def fit_source(
    source: TableSource | RowSource,
    options: ReadOptions,
    listener: Listener,
    targets: Targets,
    y: Any = None,
    sequence: bool = False,
    divided: Divided | None = None,
    marks_unseen: bool = False,
) -> TrainingData:
    findings = Findings(listener)
    if not isinstance(source, RowSource):
        name, fields = (
            source.header.source,
            fit_table(source, options, findings, targets, y, sequence, divided, marks_unseen),
        )
    elif sequence:
        raise SvmcliError(
            f"The string kernel needs a column of text, and {source.name} has only numbers.",
            hint="Give it a CSV file, or choose another --kernel.",
        )
    else:
        name, fields = source.name, fit_rows(source, options, findings, targets)
    findings.report()
    return TrainingData(name, findings=findings.sentences, **fields)
