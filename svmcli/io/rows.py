"""Sparse rows as read, before their indices have columns: what LIBSVM format gives in place of a table."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from svmcli.core.dataset import Array
from svmcli.io.table import Cells


@dataclass(frozen=True)
class Rows:
    """A block in compressed-row form: row i has `indices[starts[i]:starts[i + 1]]`, in rising order."""

    labels: Cells  # "" where a row has none
    starts: Array
    indices: Array
    values: Array
    lines: Array
    empty_lines: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # blank ones, with no comment

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: slice | Array) -> Rows:
        """A run of rows, or some in rising order."""
        counts = np.diff(self.starts)
        if isinstance(rows, slice):
            part: slice | Array = slice(self.starts[rows.start], self.starts[rows.stop])
        else:
            part = np.repeat(np.isin(np.arange(len(self)), rows), counts)
        starts = np.append(0, np.cumsum(counts[rows]))
        return Rows(self.labels.take(rows), starts, self.indices[part], self.values[part], self.lines[rows])

    @property
    def nbytes(self) -> int:
        return self.labels.nbytes + sum(part.nbytes for part in (self.starts, self.indices, self.values, self.lines))

    def row_of_each_value(self) -> Array:
        return np.repeat(np.arange(len(self)), np.diff(self.starts))


@dataclass(frozen=True)
class RowSource:
    """LIBSVM-format rows, to be read once. A block may have none, and only say where empty lines were."""

    name: str
    unit: str  # what `Rows.lines` counts
    blocks: Iterator[Rows]
