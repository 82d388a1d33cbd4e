"""The quick way through a block of CSV in which every line is a whole row. Anything unusual is declined."""

from __future__ import annotations

import io
import math

import numpy as np

from svmcli.core.dataset import Array
from svmcli.io.memory import cells_of
from svmcli.io.numerals import is_number, plain_number
from svmcli.io.records import SPACES, Splitter
from svmcli.io.sniff import Dialect
from svmcli.io.table import Cells


def has_regular_quotes(block: str, delimiter: str) -> bool:
    """Whether every quote opens or closes a cell, or is doubled, and no cell spans lines."""
    if '"' not in block:
        return True
    data = np.frombuffer(("\n" + block).encode(), np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    opening, closing = quotes[0::2], quotes[1::2]
    edges = list(f'{delimiter}\n"'.encode())
    before = data[opening - 1]
    is_padded = (before == ord(" ")) & np.isin(data[opening - 2], edges[:-1])
    return bool(
        (np.isin(before, edges) | is_padded).all()
        and np.isin(data[closing + 1], edges).all()
        and not (np.searchsorted(quotes, np.flatnonzero(data == ord("\n"))) % 2).any()
    )


def regular_columns(block: str, dialect: Dialect, as_typed: frozenset[int], prefer_pandas: bool) -> list[Cells] | None:
    """None unless every line is a whole row: pandas would pad a short one without a word."""
    named, width = len(dialect.names), len(dialect.names) + dialect.spare
    has_comment = "#" in block and (block[0] == "#" or "\n#" in block)
    if has_comment or "\0" in block or "\ufeff" in block or not dialect.delimiter.isascii():
        return None
    # pandas would make a column of each cell in the first row, however many.
    first_row = next(Splitter(dialect.delimiter).records(block)).cells
    if len(first_row) != width:
        return None
    columns = None if prefer_pandas else _by_numpy(block, dialect, as_typed, first_row)
    columns = columns or _by_pandas(block, dialect, as_typed)
    if not columns or len(columns) != width or any(not _empty_rows(cells).all() for cells in columns[named:]):
        return None
    if _empty_rows(columns[-1]).any():
        if dialect.delimiter == SPACES or _count_delimiters(block, dialect.delimiter) != len(columns[0]) * (width - 1):
            return None
        if np.logical_and.reduce([_empty_rows(cells) for cells in columns]).any():
            return None
    if dialect.header and all(
        name in cells.texts or is_number(name) or not name
        for name, cells in zip(reversed(dialect.header.cells), reversed(columns), strict=False)
    ):
        return None
    return columns[:named]


def _by_numpy(block: str, dialect: Dialect, as_typed: frozenset[int], first_row: list[str]) -> list[Cells] | None:
    """For bare cells, where a column that starts with a number holds nothing else."""
    if '"' in block or dialect.decimal != "." or dialect.delimiter == SPACES or not block.strip():
        return None
    is_numeric = [i not in as_typed and math.isfinite(plain_number(cell)) for i, cell in enumerate(first_row)]
    fields = [(str(i), np.float64 if numeric else object) for i, numeric in enumerate(is_numeric)]
    lines = block.split("\n")[:-1]
    try:
        rows = np.loadtxt(lines, fields, comments=None, delimiter=dialect.delimiter, ndmin=1)
    except ValueError:
        return None
    if len(rows) != len(lines):  # numpy passes over blank lines
        return None
    columns = []
    for i, numeric in enumerate(is_numeric):
        if not numeric:
            texts = rows[str(i)].tolist()
            cells = Cells.of([text.lstrip(" ") for text in texts] if " " in block else texts)
            columns.append(cells if i in as_typed else cells.with_numbers("."))
        elif np.isfinite(numbers := rows[str(i)].copy()).all():
            columns.append(Cells(numbers))
        else:
            return None
    return columns


def _by_pandas(block: str, dialect: Dialect, as_typed: frozenset[int]) -> list[Cells] | None:
    import pandas as pd

    try:
        frame = pd.read_csv(
            io.BytesIO(block.encode()),
            sep=r"\s+" if dialect.delimiter == SPACES else dialect.delimiter,
            decimal=dialect.decimal,
            header=None,
            dtype=dict.fromkeys(as_typed, object),
            na_values=[""],
            keep_default_na=False,
            skipinitialspace=" " in block,  # it slows the parser even where there are none
            skip_blank_lines=False,
            low_memory=False,
        )
    except (ValueError, OverflowError, IndexError):
        return None
    return [cells_of(values, i in as_typed, dialect.decimal) for i, (_, values) in enumerate(frame.items())]


def _count_delimiters(block: str, delimiter: str) -> int:
    if '"' not in block:
        return block.count(delimiter)
    array = np.frombuffer(block.encode(), np.uint8)
    is_inside = np.logical_xor.accumulate(array == ord('"'))
    return int(np.count_nonzero((array == ord(delimiter)) & ~is_inside))


def _empty_rows(cells: Cells) -> Array:
    is_empty: Array = np.ones(len(cells), bool) if cells.numbers is None else np.isnan(cells.numbers)
    if cells.codes is not None:
        is_empty &= np.array([not text.strip() for text in cells.texts] + [True])[cells.codes]
    return is_empty
