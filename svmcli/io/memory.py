"""DataFrames, arrays and sparse matrices, read as if they were files."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from svmcli.core.dataset import spans
from svmcli.core.errors import SvmcliError
from svmcli.io.libsvm import Rows
from svmcli.io.numerals import number_text
from svmcli.io.table import Cells, Heading, Table, unnamed

NAME = "the data"
_BLOCK_VALUES = 1 << 22


def cells_of(values: Any, as_typed: bool, decimal: str = ".") -> Cells:
    """A Series, array or list as a column."""
    if isinstance(getattr(values, "dtype", None), np.dtype) and values.dtype.kind in "iuf":
        cells = Cells(np.asarray(values))
        return Cells(None, *cells.spelled()) if as_typed else cells
    import pandas as pd

    codes, distinct = pd.factorize(np.asarray(values, dtype=object))
    texts = [number_text(float(value)) if isinstance(value, float) else str(value) for value in distinct]
    if (codes < 0).any():
        codes[codes < 0] = len(texts)
        texts.append("")
    cells = Cells(None, codes.astype(np.int32), texts)
    return cells if as_typed else cells.with_numbers(decimal)


def labels_of(y: Any, rows: int) -> Cells:
    if np.ndim(y) != 1 or len(y) != rows:
        raise SvmcliError(f"y must hold one label for each of the {rows:,} rows, but its shape is {np.shape(y)}.")
    return cells_of(y, as_typed=True)


def _as_matrix(source: Any) -> Any:
    try:
        matrix = source if hasattr(source, "tocsr") else np.asarray(source)
    except ValueError:
        raise SvmcliError("The rows of the data differ in length.") from None
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise SvmcliError(
            f"The data must have rows and columns, but its shape is {matrix.shape}.",
            hint="Pass a path, a DataFrame, a 2-D array or a sparse matrix.",
        )
    return matrix


class MemoryTable:
    decimal = "."
    unit = "row"

    def __init__(self, source: Any) -> None:
        if hasattr(source, "columns") and hasattr(source, "iloc"):
            self._columns = [values for _, values in source.items()]
            # A DataFrame made from a bare array has no names of its own.
            header = list(source.columns) != list(range(len(self._columns)))
            names = [str(name).strip() if header else "" for name in source.columns]
        else:
            source = _as_matrix(source)
            self._columns = list(source.T)
            header, names = False, [""] * len(self._columns)
        self.rows = len(source)
        self.heading = Heading(NAME, [name or unnamed(i) for i, name in enumerate(names)], header)

    def tables(self, as_typed: Collection[int]) -> Iterator[Table]:
        for span in spans(self.rows, _BLOCK_VALUES // max(len(self._columns), 1)):
            parts = [getattr(values, "iloc", values)[span] for values in self._columns]
            columns = [cells_of(values, i in as_typed) for i, values in enumerate(parts)]
            yield Table(columns, np.arange(span.start, span.stop) + 1)


def matrix_rows(source: Any, y: Any, first_index: int) -> Iterator[Rows]:
    """A matrix as LIBSVM-format rows, where its first column has the index `first_index`."""
    from scipy import sparse

    try:
        matrix = sparse.csr_array(_as_matrix(source), dtype=np.float64, copy=True)
    except (ValueError, TypeError):
        raise SvmcliError("The data must hold only numbers, as it did in training.") from None
    matrix.sum_duplicates()
    count = matrix.shape[0]
    if not np.isfinite(matrix.data).all():
        row = np.searchsorted(matrix.indptr, np.argmin(np.isfinite(matrix.data)), side="right")
        raise SvmcliError(f"{NAME}, row {row}: a value is NaN or infinite.", hint="Correct it, or set it to 0.")
    labels = Cells(None, np.zeros(count, np.int32), [""]) if y is None else labels_of(y, count)
    for span in spans(count, _BLOCK_VALUES * count // max(matrix.nnz, 1)):
        part = matrix[span]
        lines = np.arange(span.start, span.stop) + 1
        yield Rows(labels.take(span), part.indptr, part.indices + first_index, part.data, lines)
