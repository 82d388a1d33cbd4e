"""DataFrames, dicts, arrays and sparse matrices, read as if they were files."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from svmcli.core.dataset import spans
from svmcli.core.errors import SvmcliError
from svmcli.core.wording import listed, quoted
from svmcli.io.numerals import number_text
from svmcli.io.rows import Rows, RowSource
from svmcli.io.source import Expected, no_rows
from svmcli.io.table import Cells, Header, Table, name_key, unnamed

NAME = "the data"
_BLOCK_VALUES = 1 << 22
_EXAMPLES = 100  # rows whose text may show the decimal mark
_NUMBERS = {int, float, np.int64, np.float64, type(None)}


class Answered(NamedTuple):
    """Data in which even a row of missing values is a row to answer, and not a blank line."""

    data: Any


class _AnsweredTable(Table):
    def empty_rows(self, is_empty: Callable[[str], bool]) -> None:
        return None


def open_memory(source: Any, y: Any, expected: Expected, decimal: str | None) -> MemoryTable | RowSource:
    source, block = (source.data, _AnsweredTable) if isinstance(source, Answered) else (source, Table)
    if expected.first_index is not None or (hasattr(source, "tocsr") and not expected.widths):
        first_index = 1 if expected.first_index is None else expected.first_index
        return RowSource(NAME, "row", matrix_rows(source, y, first_index))
    return MemoryTable(source.toarray() if hasattr(source, "tocsr") else source, NAME, expected, decimal, block)


def is_arrow(data: Any) -> bool:
    """A table or column of pyarrow, Polars or any other library that speaks Arrow's protocol, pandas aside."""
    return (hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")) and not hasattr(data, "iloc")


def is_category(values: Any) -> bool:
    """By pandas' type or Arrow's."""
    return hasattr(values, "codes") or hasattr(getattr(values, "type", None), "index_type")


def cells_of(values: Any, as_text: bool, decimal: str = ".") -> Cells:
    """A Series, array or list as a column. `decimal` is the mark of the numbers that a list holds as text."""
    if isinstance(values, list):
        if not as_text and _NUMBERS.issuperset(map(type, values)):
            with suppress(OverflowError):  # as text, so long a number can be shown when it is refused
                return Cells(np.array(values, np.float64))
        cells = Cells.of([_text(value, decimal) for value in values])
    elif isinstance(getattr(values := _bare(values), "dtype", None), np.dtype) and values.dtype.kind in "iuf":
        return Cells(*Cells(np.asarray(values)).coded()) if as_text else Cells(np.asarray(values, np.float64))
    elif is_arrow(values):
        import pyarrow as pa

        from svmcli.io import arrow_cells

        chunks = [values] if isinstance(values, pa.Array) else pa.chunked_array(values).chunks
        cells = Cells.join([arrow_cells.cells_of(chunk, as_text) for chunk in chunks] or [Cells.of([])])
    else:
        import pandas as pd

        try:
            codes, distinct = pd.factorize(values if hasattr(values, "dtype") else np.asarray(values, dtype=object))
        except TypeError:  # a cell holds a list or a dict
            return cells_of(list(values), as_text)
        distinct = distinct.tolist() if distinct.dtype.kind in "OU" else distinct  # quicker, where it loses no type
        # The code -1 is an empty cell, and two values may have one spelling, as 1 and "1" do.
        spelled = Cells.of([_text(value, decimal) for value in distinct] + [""] * bool((codes < 0).any()))
        cells = Cells(spelled.values.take(codes), spelled.texts)
    return cells if as_text or is_category(values) or _are_codes(cells.texts or ()) else cells.as_numbers(decimal)


def _text(value: Any, decimal: str) -> str:
    """As a CSV file would hold it."""
    if isinstance(value, str):
        return str.__str__(value)  # the value of an enum, and not its name
    text = number_text(float(value)) if isinstance(value, float) else str(value)
    if text in ("None", "nan", "NaN", "NaT", "<NA>"):
        return ""
    return text.replace(".", decimal) if isinstance(value, float | np.floating | Decimal) else text


def _bare(values: Any) -> Any:
    """The array inside a Series, where each step costs far less."""
    if not hasattr(values, "iloc"):
        return values
    return values.values if isinstance(values.dtype, np.dtype) and values.dtype.kind not in "mM" else values.array


def _are_codes(texts: Sequence[str]) -> bool:
    return any(text[:1] == "0" and text[1:2].isdigit() for text in texts[:100])


def column_of(values: Any, rows: int, what: str = "y must hold one label", *, as_text: bool = True) -> Cells:
    """A column that is given beside the data."""
    if np.ndim(values) != 1 or len(values) != rows:
        raise SvmcliError(f"{what} for each of the {rows:,} rows, but its shape is {np.shape(values)}.")
    return cells_of(values, as_text)


class MemoryTable:
    """A DataFrame, Arrow table, 2-D array, dicts or one row. A format that is read whole gives its file's name."""

    def __init__(
        self,
        source: Any,
        name: str = NAME,
        expected: Expected | None = None,
        decimal: str | None = None,
        block: type[Table] = Table,
    ) -> None:
        expected, source = expected or Expected(), [source] if isinstance(source, Mapping) else source
        keys: list[Any]
        if are_dicts := isinstance(source, list | tuple) and bool(source) and isinstance(source[0], Mapping):
            keys, columns = _columns_of_dicts(source, expected)
        elif hasattr(source, "iloc") and source.ndim == 1:
            keys, columns = source.index.tolist(), [[value] for value in source.tolist()]
        elif hasattr(source, "iloc"):
            keys, columns = source.columns.tolist(), [_bare(values) for _, values in source.items()]
        elif is_arrow(source) and not hasattr(source, "dtype") and not hasattr(source, "type"):
            import pyarrow as pa

            source = pa.table(source)
            keys, columns = source.column_names, source.columns
        else:
            columns = list(_as_matrix(source).T)
            keys = list(range(len(columns)))
        self._block, self._columns, self.rows = block, columns, len(columns[0] if columns else source)
        # A DataFrame made from a bare array has no names of its own.
        is_named = keys != list(range(len(keys))) or not keys
        names = [(is_named and str(key).strip()) or unnamed(i) for i, key in enumerate(keys)]
        categories = frozenset(() if are_dicts else (i for i, values in enumerate(columns) if is_category(values)))
        self.header = Header(name, names, is_named, categories=categories, is_ordered=not are_dicts)
        # Rows from a form have their numbers as text, whose mark is settled as a file's is.
        if columns and isinstance(columns[0], list) and (decimal or self._decimal_shown(expected)) == ",":
            self.header = replace(self.header, decimal=",")

    def _decimal_shown(self, expected: Expected) -> str | None:
        texts = [[value if isinstance(value, str) else "" for value in values[:_EXAMPLES]] for values in self._columns]
        if expected.decimal == "." and "," not in "".join(chain.from_iterable(texts)):
            return None
        return expected.settle_decimal(replace(self.header, examples=texts), range(1, len(texts[0]) + 1), ",")

    def tables(self, as_text: Collection[int]) -> Iterator[Table]:
        for span in spans(self.rows, _BLOCK_VALUES // max(len(self._columns), 1)):
            parts = self._columns if span == slice(0, self.rows) else [values[span] for values in self._columns]
            columns = [cells_of(values, i in as_text, self.header.decimal) for i, values in enumerate(parts)]
            yield self._block(columns, np.arange(span.start + 1, span.stop + 1))


def _columns_of_dicts(rows: Sequence[Any], expected: Expected) -> tuple[list[Any], list[Any]]:
    """The keys, and the values of each. A row may lack a key only if no model needs it."""
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise SvmcliError(f"{NAME}, row {number}: it is no dict, and the first row is.", "Give every row as one.")
    if rows[0] and all(hasattr(value, "__len__") and not isinstance(value, str) for value in rows[0].values()):
        raise SvmcliError(
            "A dict is one row, but each value of this one is a collection.",
            hint="If they are columns, pass pandas.DataFrame(data).",
        )
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    keys = list(range(len(keys))) if set(keys) == set(range(len(keys))) else keys
    for number, row in enumerate(rows if expected.widths else (), 1):
        for key in keys if len(row) < len(keys) else ():
            if key not in row and (not expected.required or name_key(str(key)) in expected.required):
                raise SvmcliError(
                    f"{NAME}, row {number}: it lacks the key {quoted(str(key))}, which other rows have.",
                    hint=f"Give None for an empty cell. Its keys are {listed(list(map(str, row)), 20)}.",
                )
    return keys, [[row.get(key) for row in rows] for key in keys]


def _as_matrix(source: Any) -> Any:
    try:
        matrix = source if hasattr(source, "tocsr") else np.asarray(source)
    except ValueError:
        raise SvmcliError("The rows of the data differ in length.") from None
    if matrix.shape == (0,):
        raise no_rows(NAME)
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise SvmcliError(
            f"The data must have rows and columns, but its shape is {matrix.shape}.",
            hint="Pass a path, a DataFrame, a 2-D array or a sparse matrix. A table's row may also be a dict.",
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
