"""DataFrames, arrays and sparse matrices, read as if they were files."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from svmcli.core.dataset import spans
from svmcli.core.errors import SvmcliError
from svmcli.io.numerals import number_text
from svmcli.io.rows import Rows, RowSource
from svmcli.io.source import Expected
from svmcli.io.table import Cells, Header, Table, unnamed

NAME = "the data"
_BLOCK_VALUES = 1 << 22


class Answered(NamedTuple):
    """Data in which even a row of missing values is a row to answer, and not a blank line."""

    data: Any


class _AnsweredTable(Table):
    def empty_rows(self, is_empty: Callable[[str], bool]) -> None:
        return None


def open_memory(source: Any, y: Any, expected: Expected) -> MemoryTable | RowSource:
    source, block = (source.data, _AnsweredTable) if isinstance(source, Answered) else (source, Table)
    if expected.first_index is not None or (hasattr(source, "tocsr") and not expected.widths):
        first_index = 1 if expected.first_index is None else expected.first_index
        return RowSource(NAME, "row", matrix_rows(source, y, first_index))
    return MemoryTable(source.toarray() if hasattr(source, "tocsr") else source, block=block)


def is_arrow(data: Any) -> bool:
    """A table or column of pyarrow, Polars or any other library that speaks Arrow's protocol, pandas aside."""
    return not hasattr(data, "iloc") and (hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"))


def is_category(values: Any) -> bool:
    return str(getattr(values, "dtype", None)) == "category" or hasattr(getattr(values, "type", None), "index_type")


def cells_of(values: Any, as_text: bool) -> Cells:
    """A Series, array or list as a column."""
    if is_arrow(values):
        import pyarrow as pa

        from svmcli.io import arrow_cells

        chunks = [values] if isinstance(values, pa.Array) else pa.chunked_array(values).chunks
        cells = Cells.join([arrow_cells.cells_of(chunk, as_text) for chunk in chunks] or [Cells.of([])])
        return cells if as_text or is_category(values) or _are_codes(cells.texts or ()) else cells.as_numbers(".")
    if isinstance(getattr(values, "dtype", None), np.dtype) and values.dtype.kind in "iuf":
        return Cells(*Cells(np.asarray(values)).coded()) if as_text else Cells(np.asarray(values, np.float64))
    import pandas as pd

    codes, distinct = pd.factorize(values if hasattr(values, "dtype") else np.asarray(values, dtype=object))
    texts = [number_text(float(value)) if isinstance(value, float) else str(value) for value in distinct]
    # The code -1 is an empty cell, and two values may have one spelling, as 1 and "1" do.
    spelled = Cells.of(texts + ([""] if (codes < 0).any() else []))
    cells = Cells(spelled.values[codes], spelled.texts)
    return cells if as_text or is_category(values) or _are_codes(texts) else cells.as_numbers(".")


def _are_codes(texts: Sequence[str]) -> bool:
    return any(text[:1] == "0" and text[1:2].isdigit() for text in texts[:100])


def column_of(values: Any, rows: int, what: str = "y must hold one label", *, as_text: bool = True) -> Cells:
    """A column that is given beside the data."""
    if np.ndim(values) != 1 or len(values) != rows:
        raise SvmcliError(f"{what} for each of the {rows:,} rows, but its shape is {np.shape(values)}.")
    return cells_of(values, as_text)


class MemoryTable:
    """A DataFrame, an Arrow table or a 2-D array. A format that is read whole gives its file's name."""

    def __init__(self, source: Any, name: str = NAME, block: type[Table] = Table) -> None:
        self._block = block
        if is_arrow(source) and not hasattr(source, "dtype") and not hasattr(source, "type"):
            import pyarrow as pa

            source = pa.table(source)
            self._columns, is_named, names = source.columns, True, [name.strip() for name in source.column_names]
        elif hasattr(source, "iloc") and hasattr(source, "columns"):
            self._columns = [values for _, values in source.items()]
            # A DataFrame made from a bare array has no names of its own.
            is_named = list(source.columns) != list(range(len(self._columns)))
            names = [str(column).strip() if is_named else "" for column in source.columns]
        else:
            source = _as_matrix(source)
            self._columns = list(source.T)
            is_named, names = False, [""] * len(self._columns)
        self.rows = len(source)
        categories = frozenset(i for i, values in enumerate(self._columns) if is_category(values))
        self.header = Header(name, [own or unnamed(i) for i, own in enumerate(names)], is_named, categories=categories)

    def tables(self, as_text: Collection[int]) -> Iterator[Table]:
        for span in spans(self.rows, _BLOCK_VALUES // max(len(self._columns), 1)):
            parts = [getattr(values, "iloc", values)[span] for values in self._columns]
            columns = [cells_of(values, i in as_text) for i, values in enumerate(parts)]
            yield self._block(columns, np.arange(span.start, span.stop) + 1)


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


def matrix_rows(source: Any, y: Any, first_index: int, name: str = NAME) -> Iterator[Rows]:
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
        raise SvmcliError(f"{name}, row {row}: a value is NaN or infinite.", hint="Correct it, or set it to 0.")
    labels = Cells(np.zeros(count, np.int32), [""]) if y is None else column_of(y, count)
    for span in spans(count, _BLOCK_VALUES * count // max(matrix.nnz, 1)):
        part = matrix[span]
        lines = np.arange(span.start, span.stop) + 1
        yield Rows(labels.take(span), part.indptr, part.indices + first_index, part.data, lines)
