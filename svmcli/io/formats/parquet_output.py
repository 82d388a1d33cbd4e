"""Writing Parquet. A column's type must fit all its cells, so the rows wait in a temporary file until the last."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from svmcli.io import arrow
from svmcli.io.numerals import MISSING_SPELLINGS

_GROUP_BYTES = 1 << 24  # of text, in a row group
# From the narrowest. A code such as 007, and a number with more digits than its type keeps, stay text.
_FORMS = {
    pa.int64(): r"-?[1-9]\d{0,17}|0",
    pa.float64(): r"-?((0|[1-9]\d{0,14})|(0|[1-9]\d*)?\.\d+|\d(\.\d+)?[eE][-+]?\d\d?)",
    pa.bool_(): r"(?i:true|false)",
    pa.date32(): r"\d{4}-\d\d-\d\d",
    pa.timestamp("us"): r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?",
}
_DECIMAL_COMMA = r"^-?(\d+|\d{1,3}(\.\d{3})+)(,\d+)?([eE][-+]?\d+)?$"


def type_of_labels(names: Sequence[str]) -> Any:
    """One type for all of a model's classes, whichever of them are predicted. With none, the answers are amounts."""
    kinds = (pa.int64(), pa.float64(), pa.bool_()) if names else (pa.float64(),)
    fits = (kind for kind in kinds if all(re.fullmatch(_FORMS[kind], name) for name in names))
    return next(fits, pa.string())


@contextmanager
def parquet_writer(
    stream: BinaryIO, types: Mapping[str, Any], decimal: str
) -> Iterator[Callable[[Sequence[str], Sequence[Sequence[str]]], None]]:
    """A column takes its type in `types`, or else the narrowest that holds it. An empty cell is a null."""
    columns: list[_Column] = []
    count = 0
    with tempfile.TemporaryFile() as waiting:

        def write(names: Sequence[str], cells: Sequence[Sequence[str]]) -> None:
            nonlocal count
            if not columns:
                columns.extend(_Column(name, types.get(name), decimal) for name in names)
            batch = pa.record_batch(list(map(arrow.from_texts, cells)), names=list(names))
            for column, texts in zip(columns, batch.columns, strict=True):
                column.fit(texts)
            waiting.write(batch.serialize())
            count += 1

        yield write
        waiting.seek(0)
        as_text = pa.schema([(column.name, pa.large_string()) for column in columns])
        schema = pa.schema([(column.name, column.type) for column in columns])
        with parquet.ParquetWriter(stream, schema) as writer:
            group, size = [], 0
            for number in range(1, count + 1):
                batch = pa.ipc.read_record_batch(pa.ipc.read_message(waiting), as_text)
                typed = [column.cast(texts, column.type) for column, texts in zip(columns, batch.columns, strict=True)]
                group.append(pa.record_batch(typed, schema=schema))
                if (size := size + batch.nbytes) > _GROUP_BYTES or number == count:
                    writer.write_table(pa.Table.from_batches(group))
                    group, size = [], 0


class _Column:
    def __init__(self, name: str, given: Any, decimal: str) -> None:
        self.name, self._decimal, self._has_values = name, decimal, given is not None
        given = pa.type_for_alias(given) if isinstance(given, str) else given
        self._forms: dict[Any, str | None] = dict(_FORMS) if given is None else {given: None}

    @property
    def type(self) -> Any:
        return next(iter(self._forms)) if self._forms and self._has_values else pa.string()

    def fit(self, texts: Any) -> None:
        """Keep the types that these cells allow."""
        if not self._forms:
            return
        values = self._values(texts.unique()).drop_null()
        self._has_values |= len(values) > 0
        forms, self._forms = self._forms, {}
        for kind, form in forms.items():
            if form is None or pc.all(pc.match_substring_regex(values, f"^({form})$"), min_count=0).as_py():
                with suppress(pa.ArrowException):
                    self.cast(texts, kind)
                    self._forms[kind] = form

    def cast(self, texts: Any, kind: Any) -> Any:
        if pa.types.is_dictionary(kind):
            return self.cast(texts, kind.value_type).dictionary_encode().cast(kind)
        is_text = pa.types.is_string(kind) or pa.types.is_large_string(kind)
        return (_without(texts, [""]) if is_text else self._values(texts)).cast(kind)

    def _values(self, texts: Any) -> Any:
        texts = _without(pc.utf8_trim_whitespace(texts), MISSING_SPELLINGS)
        if self._decimal == ".":
            return texts
        with_points = pc.replace_substring(pc.replace_substring(texts, ".", ""), ",", ".")
        return pc.if_else(pc.match_substring_regex(texts, _DECIMAL_COMMA), with_points, texts)


def _without(texts: Any, spellings: Sequence[str]) -> Any:
    return pc.if_else(pc.is_in(texts, arrow.from_texts(spellings)), pa.nulls(len(texts), texts.type), texts)
