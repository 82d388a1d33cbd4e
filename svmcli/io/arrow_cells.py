"""A typed column of pyarrow's as the cells that a CSV file of it would give."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmcli.io import arrow
from svmcli.io.durations import days_text
from svmcli.io.table import Cells

_WHOLE_IN_A_FLOAT = 2**53
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def cells_of(array: Any, as_text: bool, dtype: str = "") -> Cells:
    """`dtype` is pandas' own, if it wrote the column."""
    kind = array.type
    if dtype.startswith("period["):  # stored as a count of periods since 1970
        import pandas as pd

        counts = getattr(array, "storage", array).fill_null(pd.NaT.value).to_numpy()
        periods = pd.PeriodIndex.from_ordinals(counts, freq=dtype[len("period[") : -1])
        return Cells.of(periods.astype(str).where(periods.notna(), ""))
    if pa.types.is_floating(kind) or (pa.types.is_decimal(kind) and not as_text):
        # By way of its digits, float32's 0.1 is 0.1, and not 0.10000000149.
        return Cells.of_numbers(_numbers(array if kind == arrow.NUMBER else array.cast(pa.string())), as_text)
    if pa.types.is_integer(kind) and not as_text and not (np.abs(values := _numbers(array)) >= _WHOLE_IN_A_FLOAT).any():
        return Cells(values)
    if pa.types.is_null(kind):
        return Cells.of([""] * len(array))
    if isinstance(kind, pa.BaseExtensionType) or kind.num_fields:
        return Cells.of("" if value is None else str(value) for value in array.to_pylist())
    # A stored dictionary also has the values of other batches.
    is_coded = pa.types.is_dictionary(kind)
    coded = (array.indices if is_coded else _viewless(array)).dictionary_encode(null_encoding="encode")
    texts = _texts(_viewless(array.dictionary).take(coded.dictionary) if is_coded else coded.dictionary)
    spelled = Cells.of(texts)  # a null and "" are one
    return Cells(spelled.values.take(np.from_dlpack(coded.indices).astype(np.intp)), spelled.texts)


def _viewless(array: Any) -> Any:
    """Polars gives its text as views, which few of pyarrow's functions take."""
    return array.cast(pa.large_string()) if pa.types.is_string_view(array.type) else array


def _numbers(array: Any) -> Any:
    return arrow.to_numbers(array.cast(arrow.NUMBER, safe=False))


def _zoned_text(moment: Any) -> str:
    """Older releases of pyarrow cannot spell a time in a zone such as +01:00."""
    try:
        return str(moment.as_py() or "")
    except OverflowError:  # the end of 9999, which stands for "never", is already 10000 east of Greenwich
        return str(moment.cast(pa.timestamp(moment.type.unit, "UTC")).as_py())


def _texts(values: Any) -> list[str]:
    kind = values.type
    if pa.types.is_timestamp(kind) and kind.tz:
        return list(map(_zoned_text, values))
    if pa.types.is_duration(kind):
        counts = values.cast(pa.int64()).to_pylist()
        return ["" if count is None else days_text(count / _PER_SECOND[kind.unit]) for count in counts]
    if pa.types.is_boolean(kind):
        return ["" if value is None else str(value) for value in values.to_pylist()]
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind):
        return [(value or b"").decode(errors="backslashreplace") for value in values.to_pylist()]
    texts = values.cast(pa.large_string())
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        texts = pc.replace_substring_regex(texts, r"\.0+$", "")
        if pc.all(pc.ends_with(texts, " 00:00:00")).as_py():
            texts = pc.replace_substring(texts, " 00:00:00", "")
    return [text or "" for text in texts.to_pylist()]
