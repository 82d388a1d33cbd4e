"""Opening data of any format, from a file or from memory."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, Protocol

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.io.copy_lines import copy_lines
from svmcli.io.files import PathLike, input_name, open_input
from svmcli.io.formats import arff, csv, libsvm, mat, parquet, xlsx
from svmcli.io.memory import open_memory
from svmcli.io.rereading import from_start
from svmcli.io.rows import RowSource
from svmcli.io.source import Expected, Input, TableSource
from svmcli.io.table_output import TABLES, check_name, copy_table, named_format
from svmcli.io.text import HEAD_BYTES


class Format(Protocol):
    """A module that reads one format. One that is not text also has its own `copy_rows`."""

    TITLE: str

    def recognises(self, file: Input) -> bool: ...

    def read(self, file: Input) -> TableSource | RowSource: ...


# The first to recognise a file reads it. Those that look at `file.head` go before those that need `file.text`.
FORMATS: dict[str, Format] = {
    "parquet": parquet,
    "xlsx": xlsx,
    "mat": mat,
    "arff": arff,
    "libsvm": libsvm,
    "csv": csv,
}


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


@contextmanager
def open_source(
    source: Any, options: ReadOptions, listener: Listener, *, y: Any = None, expected: Expected | None = None
) -> Iterator[TableSource | RowSource]:
    """Open a path, `-`, or data in memory."""
    expected = expected or Expected()
    if not is_path(source):
        yield open_memory(source, y, expected, options.decimal)
        return
    if y is not None:
        raise UsageError("y goes with data in memory. A file holds its own labels.")
    with open_file(source, options, listener, expected) as file:
        format, file.keeps_index = format_of(file), False
        opened = format.read(file)
        if expected.widths if isinstance(opened, RowSource) else expected.first_index is not None:
            wanted = "a table" if expected.widths else "LIBSVM-format data"
            raise SvmcliError(
                f"{file.name} is {format.TITLE}, but the model was trained on {wanted}.",
                hint="Give it data in the form it was trained on; `svmcli convert` goes between the two.",
            )
        yield opened


@contextmanager
def open_file(path: PathLike, options: ReadOptions, listener: Listener, expected: Expected) -> Iterator[Input]:
    with parquet.joined(path) if path != "-" and os.path.isdir(path) else open_input(path) as stream:
        head = stream.read(HEAD_BYTES)
        yield Input(input_name(path), head, stream, _plain_path(path, head), options, expected, listener)


def format_of(file: Input) -> Format:
    if file.options.format is None:
        return next(format for format in FORMATS.values() if format.recognises(file))
    if file.options.format not in FORMATS:
        raise UsageError(f"--format must be one of: {', '.join(sorted(FORMATS))}.")
    return FORMATS[file.options.format]


def copy_rows(file: Input, lines: Array, is_chosen: Array, output: BinaryIO, path: PathLike) -> None:
    """Write the chosen rows in the file's own format, unless `path` asks for another. `lines` are all the rows'."""
    format, wanted = format_of(again := from_start(file)), named_format(path)
    own = next(name for name in FORMATS if FORMATS[name] is format)
    if wanted not in (None, own):
        source = format.read(again)
        check_name(path, own, *(() if isinstance(source, RowSource) else TABLES))
        assert not isinstance(source, RowSource)
        if not (wanted == "tsv" and isinstance(source, csv.CsvFile) and source.dialect.delimiter == "\t"):
            copy_table(source, output, path, lines[is_chosen])
            return
    getattr(format, "copy_rows", copy_lines)(from_start(file), lines, is_chosen, output)


def _plain_path(path: PathLike, head: bytes) -> str | None:
    """None for a pipe, and for a packed file, whose own first bytes are not its content's."""
    if path == "-" or not os.path.isfile(path) or os.fspath(path).startswith("/dev/"):
        return None
    with open(path, "rb") as stream:
        return os.path.abspath(path) if stream.read(16) == head[:16] else None
