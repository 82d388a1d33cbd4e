"""Learning the encoder of LIBSVM-format data."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array, Matrix, spans
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.features.checks import check_extremes, check_leak, spread_sample
from svmcli.features.encoder import Encoder
from svmcli.features.indices import IndexMap, check_magnitudes
from svmcli.features.labels import Labels, Targets, learn_labels
from svmcli.features.reading import Reading
from svmcli.features.spool import Spilled, Spool
from svmcli.io.libsvm import Rows
from svmcli.io.read import RowSource, no_rows
from svmcli.io.table import Cells

DENSE_FROM = 2 / 3  # where a dense matrix takes less memory than a sparse one
_BLOCK_VALUES = 1 << 20


@dataclass(frozen=True)
class KeptRows:
    """All the rows of a file, in the pieces in which they were read."""

    labels: Cells
    lines: Array
    starts: Array
    pieces: list[tuple[Array | Spilled, Array | Spilled]]  # indices and values
    piece_starts: Array
    indices: Array  # those that occur
    nonzeros: int

    @staticmethod
    def read(source: RowSource, reading: Reading) -> KeptRows:
        spool = Spool()
        labels, lines, counts, pieces, sizes, occurring = [], [], [], [], [0], []
        nonzeros = 0
        for rows in source.blocks:
            reading.lines = rows.lines
            check_magnitudes(rows, reading)
            labels.append(rows.labels)
            lines.append(rows.lines)
            counts.append(np.diff(rows.starts))
            pieces.append((spool.put(rows.indices), spool.put(rows.values)))
            sizes.append(len(rows.values))
            is_compact = rows.indices.max(initial=0) < 4 * len(rows.indices)
            occurring.append(np.flatnonzero(np.bincount(rows.indices)) if is_compact else _distinct(rows.indices))
            if len(occurring) == 64:
                occurring = [_distinct(np.concatenate(occurring))]
            nonzeros += int(np.count_nonzero(rows.values))
            reading.listener.progress(f"Reading {source.name}: {source.unit} {rows.lines[-1]:,}")
        if not lines:
            raise no_rows(source.name, has_header=False)
        if not nonzeros:
            raise SvmcliError(
                f"{source.name} has labels and no feature values.", hint="If it is CSV, pass --format csv."
            )
        reading.lines = np.concatenate(lines)
        starts = np.append(0, np.cumsum(np.concatenate(counts)))
        indices = _distinct(np.concatenate(occurring)).astype(np.int64)
        return KeptRows(Cells.join(labels), reading.lines, starts, pieces, np.cumsum(sizes), indices, nonzeros)

    @property
    def is_sparse(self) -> bool:
        return self.nonzeros < DENSE_FROM * len(self.lines) * len(self.indices)

    def blocks(self) -> Iterator[Rows]:
        return map(self.rows, spans(len(self.lines), _BLOCK_VALUES * len(self.lines) // int(self.starts[-1])))

    def rows(self, span: slice) -> Rows:
        starts = self.starts[span.start : span.stop + 1]
        indices, values = [np.zeros(0, np.int32)], [np.zeros(0)]
        first, last = np.searchsorted(self.piece_starts[:-1], starts[[0, -1]], side="right") - 1
        for piece in range(first, last + 1):
            offset = int(self.piece_starts[piece])
            part = slice(max(int(starts[0]) - offset, 0), int(starts[-1]) - offset)
            indices.append(self.pieces[piece][0][part])
            values.append(self.pieces[piece][1][part])
        labels = self.labels.take(span)
        return Rows(labels, starts - starts[0], np.concatenate(indices), np.concatenate(values), self.lines[span])

    def ranges(self) -> Array:
        """The least and greatest value at each index that occurs. An absent value counts as 0."""
        index_map, width = IndexMap(self.indices, is_sparse=True), len(self.indices)
        low, high, counts = np.full(width, np.inf), np.full(width, -np.inf), np.zeros(width, np.int64)
        for indices, values in self.pieces:
            columns, piece = index_map.columns_of(indices[:]).astype(np.intp), values[:]
            np.minimum.at(low, columns, piece)
            np.maximum.at(high, columns, piece)
            counts += np.bincount(columns, minlength=width)
        has_zeros = counts < len(self.lines)
        return np.where(has_zeros, [np.minimum(low, 0), np.maximum(high, 0)], [low, high]) + 0.0


def _distinct(indices: Array) -> Array:
    """As np.unique, which hashes and is slower here."""
    ordered = np.sort(indices)
    return ordered[np.diff(ordered, prepend=-1) > 0]


def refuse_column_options(source: RowSource, options: ReadOptions) -> None:
    for option in ("target", "ignore", "numeric", "categorical", "text", "date", "weight", "group", "time"):
        if getattr(options, option):
            raise SvmcliError(
                f"--{option} names a column, but {source.name} is in LIBSVM format, which has none.",
                hint=f"Leave --{option} out: the label is the first item of each line.",
            )


def learn_rows(
    source: RowSource, options: ReadOptions, listener: Listener, targets: Targets
) -> tuple[Encoder, Labels, Array, Callable[[slice], Matrix]]:
    refuse_column_options(source, options)
    reading = Reading(source.name, source.unit, ".", options, listener)
    kept = KeptRows.read(source, reading)
    count = len(kept.lines)
    if targets is Targets.OPTIONAL_CLASSES and not any(kept.labels.texts):
        labels, y, has_label = Labels(), np.zeros(count, np.int64), np.ones(count, bool)
    else:
        _check_finite_labels(kept.labels, reading)
        labels, y, has_label = learn_labels(None, kept.labels, reading, targets)
    is_sparse = kept.is_sparse
    index_map = IndexMap(kept.indices, is_sparse, ranges=None if is_sparse else kept.ranges())
    labelled = np.flatnonzero(has_label)

    def matrix(span: slice) -> Matrix:
        chosen = labelled[span]
        rows = kept.rows(slice(chosen[0], chosen[-1] + 1))
        X = index_map.matrix(rows, index_map.columns_of(rows.indices))
        return X if len(chosen) == len(rows) else X[chosen - chosen[0]]

    y = y[labelled]
    if not is_sparse and count * index_map.width <= _BLOCK_VALUES:
        reading.lines = kept.lines[labelled]
        for index, values in zip(kept.indices, matrix(slice(len(y))).T, strict=True):
            check_extremes(f"index {index}", values, spread_sample(values), reading)
            check_leak(f"Index {index}", values, y, len(labels.names), reading)
    reading.report()
    return Encoder(index_map=index_map), labels, y, matrix


def _check_finite_labels(labels: Cells, reading: Reading) -> None:
    """In LIBSVM format a label is a number, so nan is a fault and not a name."""
    words = [
        text.lstrip("+-").lower() if key else ""
        for text, key in zip(labels.texts, reading.keys(labels.texts), strict=True)
    ]
    if bad := [i for i, word in enumerate(words) if word in ("nan", "inf", "infinity")]:
        place, cell = reading.first(np.isin(labels.spelled()[0], bad), labels)
        hint = f"Correct it, or pass --missing {cell} to leave such rows out."
        raise SvmcliError(f"{place}: the label {cell} is not a finite number.", hint=hint)
