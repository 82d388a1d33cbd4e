"""Between pyarrow's arrays and ours. Its own `array` and `to_numpy` import pandas, which takes a third of a second."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from svmcli.core.dataset import Array

NUMBER, TEXT = pa.float64(), pa.dictionary(pa.int32(), pa.string())


def read_csv(data: bytes, delimiter: str, types: Sequence[Any], **conversion: Any) -> list[Any] | None:
    """One array for each column, or None if a row has another width or a cell is not of its column's type."""
    names = [str(position) for position in range(len(types))]
    try:
        table = csv.read_csv(
            pa.py_buffer(data),
            # The threads are svmcli's own, so that --jobs bounds them.
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in data),
            csv.ConvertOptions(column_types=dict(zip(names, types, strict=True)), check_utf8=False, **conversion),
            # The default pool reserves a gigabyte of addresses, which `ulimit -v` may not allow.
            pa.system_memory_pool(),
        )
    except pa.ArrowInvalid:
        return None
    return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]


def to_numbers(array: Any) -> Array:
    """From float64, with NaN for nulls."""
    validity, data = array.buffers()
    span = slice(array.offset, array.offset + len(array))
    values: Array = np.frombuffer(data, np.float64, span.stop)[span]
    if not array.null_count:
        return values
    return np.where(np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[span], values, np.nan)


def to_codes(array: Any) -> tuple[Array, list[str]]:
    """From a dictionary of strings with no nulls: each row's code, and the texts."""
    return np.from_dlpack(array.indices), array.dictionary.to_pylist()


def from_texts(texts: Sequence[str]) -> Any:
    encoded = [text.encode(errors="replace") for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))


def take(array: Any, rows: Array) -> Any:
    return array.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows.astype(np.int64))]))
