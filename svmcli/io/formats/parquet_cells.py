"""A typed column of pyarrow's as the cells that a CSV file of it would give."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmcli.io import arrow
from svmcli.io.table import Cells

_WHOLE_IN_A_FLOAT = 2**53
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def cells_of(array: Any, as_text: bool) -> Cells:
    kind = array.type
    if pa.types.is_duration(kind):
        return Cells.of_numbers(_numbers(array.cast(pa.int64())) / _PER_SECOND[kind.unit], as_text)
    if pa.types.is_floating(kind) or (pa.types.is_decimal(kind) and not as_text):
        # By way of its digits, float32's 0.1 is 0.1, and not 0.10000000149.
        return Cells.of_numbers(_numbers(array if kind == arrow.NUMBER else array.cast(pa.string())), as_text)
    if pa.types.is_integer(kind) and not as_text and not (np.abs(values := _numbers(array)) >= _WHOLE_IN_A_FLOAT).any():
        return Cells(values)
    if pa.types.is_null(kind):
        return Cells.of([""] * len(array))
    if isinstance(kind, pa.BaseExtensionType):
        return Cells.of("" if value is None else str(value) for value in array.to_pylist())
    # A stored dictionary also has the values of other batches.
    is_coded = pa.types.is_dictionary(kind)
    coded = (array.indices if is_coded else array).dictionary_encode(null_encoding="encode")
    texts = _texts(array.dictionary.take(coded.dictionary) if is_coded else coded.dictionary)
    spelled = Cells.of(texts)  # a null and "" are one
    return Cells(spelled.values.take(np.from_dlpack(coded.indices).astype(np.intp)), spelled.texts)


def _numbers(array: Any) -> Any:
    return arrow.to_numbers(array.cast(arrow.NUMBER, safe=False))


def _texts(values: Any) -> list[str]:
    kind = values.type
    # Older releases of pyarrow cannot spell a time in a zone such as +01:00.
    if pa.types.is_boolean(kind) or (pa.types.is_timestamp(kind) and kind.tz):
        return ["" if value is None else str(value) for value in values.to_pylist()]
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind):
        return [(value or b"").decode(errors="backslashreplace") for value in values.to_pylist()]
    texts = values.cast(pa.large_string())
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        texts = pc.replace_substring_regex(texts, r"\.0+$", "")
        if pc.all(pc.ends_with(texts, " 00:00:00")).as_py():
            texts = pc.replace_substring(texts, " 00:00:00", "")
    return [text or "" for text in texts.to_pylist()]
