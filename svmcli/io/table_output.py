"""Writing a table a block at a time: as Parquet or TSV if the output's name says so, and otherwise as CSV."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import UsageError
from svmcli.io.files import PathLike
from svmcli.io.formats.csv.output import csv_lines
from svmcli.io.source import TableSource, no_rows

# Takes the names, which are the same each time, and the columns.
Write: TypeAlias = Callable[[Sequence[str], Sequence[Sequence[str]]], None]
TABLES = ("csv", "tsv", "parquet")
# Endings that promise a format. Others, such as .txt and .out, promise none.
_NAMED_FORMAT = re.compile(
    r"(?i)\.(csv|tsv|parquet|libsvm|arff|mat|xls[xmb]?|ods|numbers|feather|arrow|ipc|orc|avro|pq|(?:nd)?jsonl?|xml|html?"
    r"|ya?ml|h5|hdf5?|np[yz]|pkl|pickle|rds|rdata|dta|sav|sas7bdat|db|sqlite3?|duckdb|pdf|docx?|zip|zst|lz4|7z|tar|tgz)"
    r"(?:\.gz|\.bz2|\.xz)?$"
)


def named_format(path: PathLike) -> str | None:
    found = _NAMED_FORMAT.search(os.fspath(path))
    return found[1].lower() if found else None


def is_named(path: PathLike, suffix: str) -> bool:
    return named_format(path) == suffix


def check_name(path: PathLike, *formats: str) -> None:
    """Refuse an output whose name promises another format than these."""
    if (named := named_format(path)) and named not in formats:
        endings = ", ".join(f".{format}" for format in dict.fromkeys(formats))
        raise UsageError(
            f"The name {path} promises a .{named} file, which cannot be written here.",
            hint=f"Choose another name, such as one that ends in {endings}.",
        )


@contextmanager
def table_writer(
    stream: BinaryIO,
    path: PathLike,
    *,
    escape: bool = False,
    types: Mapping[str, Any] | None = None,
    decimal: str = ".",
) -> Iterator[Write]:
    """`escape` is for CSV. `types` and `decimal` are for Parquet."""
    check_name(path, *TABLES)
    if is_named(path, "parquet"):
        from svmcli.io.formats.parquet_output import parquet_writer

        with parquet_writer(stream, types or {}, decimal) as write_parquet:
            yield write_parquet
        return
    has_header, delimiter = False, "\t" if is_named(path, "tsv") else ","

    def write(names: Sequence[str], columns: Sequence[Sequence[str]]) -> None:
        nonlocal has_header
        header = "" if has_header else csv_lines([[name] for name in names], escape=escape, delimiter=delimiter)
        stream.write((header + csv_lines(columns, escape=escape, delimiter=delimiter)).encode())
        has_header = True

    yield write


def copy_table(source: TableSource, stream: BinaryIO, path: PathLike, lines: Array | None = None) -> None:
    """Write the same cells in another format: all the rows, or those on these lines."""
    header, is_empty = source.header, True
    with table_writer(stream, path, decimal=header.decimal) as write:
        for table in filter(len, source.tables(range(len(header.names)))):
            if lines is not None:
                near = lines[slice(*np.searchsorted(lines, [table.lines[0], table.lines[-1] + 1]))]
                table = table.take(np.searchsorted(table.lines, near))
            write(header.names, [cells.as_list() for cells in table.columns])
            is_empty = False
        if is_empty:
            raise no_rows(header.source, header.is_named)
