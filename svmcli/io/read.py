"""Opening data of either format, from a file or from memory."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.io.csv import CsvFile
from svmcli.io.header import Expected
from svmcli.io.libsvm import Rows, looks_like_libsvm, read_rows
from svmcli.io.memory import NAME, MemoryTable, matrix_rows
from svmcli.io.table import TableSource
from svmcli.io.text import Text, open_text


@dataclass(frozen=True)
class RowSource:
    """LIBSVM-format rows, to be read once."""

    name: str
    unit: str
    blocks: Iterator[Rows]


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


@contextmanager
def open_source(
    source: Any,
    options: ReadOptions,
    listener: Listener,
    *,
    y: Any = None,
    expected: Expected | None = None,
    first_index: int | None = None,
) -> Iterator[TableSource | RowSource]:
    """A model of a table gives what is `expected`, and a model of LIBSVM-format data its `first_index`."""
    if not is_path(source):
        if first_index is not None or (hasattr(source, "tocsr") and not expected):
            yield RowSource(NAME, "row", matrix_rows(source, y, 1 if first_index is None else first_index))
        else:
            yield MemoryTable(source.toarray() if hasattr(source, "tocsr") else source)
        return
    if y is not None:
        raise UsageError("y goes with data in memory. A file holds its own labels.")
    with open_text(source, options, listener) as text:
        if is_libsvm(text, options, expected, first_index is not None):
            yield row_source(text, options, listener if first_index is None else Listener())
        else:
            yield CsvFile(text, options, expected or Expected(), listener)


def row_source(text: Text, options: ReadOptions, listener: Listener) -> RowSource:
    if options.format is None:
        listener.note(f"{text.name}: read as LIBSVM format (--format).")
    return RowSource(text.name, "line", read_rows(text))


def is_libsvm(
    text: Text, options: ReadOptions, expected: Expected | None = None, model_is_libsvm: bool = False
) -> bool:
    if options.format not in (None, "csv", "libsvm"):
        raise UsageError("--format must be csv or libsvm.")
    if options.format:
        verdict = options.format == "libsvm"
    elif model_is_libsvm or options.delimiter:
        verdict = model_is_libsvm
    else:
        head = text.peek(1 << 16)
        # One column of clock times also looks like index:value pairs.
        verdict = looks_like_libsvm(head) and not (expected and expected.matches(head.split("\n", 1)[:1]))
    if (expected and verdict) or (model_is_libsvm and not verdict):
        found, wanted = ("LIBSVM format", "a table") if verdict else ("CSV", "LIBSVM-format data")
        raise SvmcliError(
            f"{text.name} is {found}, but the model was trained on {wanted}.",
            hint="Give it data in the form it was trained on; `svmcli convert` goes between the two.",
        )
    return verdict


def no_rows(name: str, has_header: bool) -> SvmcliError:
    found = "a header and no rows" if has_header else "no rows"
    return SvmcliError(f"{name} has {found}.", hint="Check the step that wrote it.")
