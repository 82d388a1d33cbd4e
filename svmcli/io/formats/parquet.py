"""Parquet, read by pyarrow a batch at a time."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.read_options import COLUMN_KINDS, COLUMN_ROLES
from svmcli.core.wording import listed
from svmcli.io.files import PathLike
from svmcli.io.formats.unpacking import check_unpacked, reporting_damage
from svmcli.io.rereading import whole
from svmcli.io.source import Input, TablePart, check_unchanged
from svmcli.io.table import Header, Table, check_cell_lengths, check_columns, name_key, unnamed

TITLE = "a Parquet file"
_BATCH_CELLS, _BATCH_BYTES = 1 << 20, 1 << 25
_LEAST_BATCH_ROWS = 256  # each column of each batch has a cost of its own
_ROW_INDEX = re.compile(r"__index_level_\d+__")  # what pandas calls an index with no name
_SIGNATURE = re.compile(rb"PAR1[\x00-\x1f]")
_INT96_UNIT = "us"  # Spark's times: in nanoseconds, those after 2262 would wrap round


def recognises(file: Input) -> bool:
    return bool(_SIGNATURE.match(file.head))


def read(file: Input) -> ParquetTable:
    return ParquetTable(file)


def copy_rows(file: Input, lines: Array, is_chosen: Array, output: BinaryIO) -> None:
    from pyarrow import parquet

    opened, start = _open(file.name, whole(file)), 0
    with parquet.ParquetWriter(output, opened.schema_arrow) as writer:
        for batch in _batches(file.name, opened):
            writer.write(batch.filter(is_chosen[start : start + len(batch)]))
            start += len(batch)


def column_types(path: PathLike) -> dict[str, Any]:
    """pyarrow's type of each column, if this is a plain Parquet file."""
    import pyarrow as pa
    from pyarrow import parquet

    try:
        if not os.path.isfile(path):
            return {}
        with parquet.ParquetFile(path, coerce_int96_timestamp_unit=_INT96_UNIT) as opened:
            return {field.name.strip(): field.type for field in opened.schema_arrow}
    except (pa.ArrowException, OSError, ValueError):
        return {}


@contextmanager
def joined(folder: PathLike) -> Iterator[BinaryIO]:
    """A folder of Parquet files as one temporary file. Subfolders such as year=2024 give its first columns."""
    import pyarrow as pa
    from pyarrow import dataset, parquet

    name, paths, schemas = os.fspath(folder), [], []
    for parent, folders, files in os.walk(os.path.abspath(name)):
        # Writers keep their own records under such names as _SUCCESS.
        folders[:], files = (sorted(n for n in names if n[0] not in "._") for names in (folders, files))
        for path in filter(os.path.isfile, (os.path.join(parent, file) for file in files)):
            part = os.path.join(name, os.path.relpath(path, name))
            with open(path, "rb") as stream:
                if not _SIGNATURE.match(stream.read(5)):
                    raise SvmcliError(f"{name} is a folder, and {part} is not {TITLE}.", hint="Name a file inside it.")
                schemas.append(_open(part, stream).schema_arrow)
            paths.append(path)
    if not paths or os.path.isdir(os.path.join(name, "_delta_log")):  # a Delta table keeps its deleted rows too
        raise SvmcliError(f"{name} is a folder, but not a plain one of Parquet files.", hint="Name a file inside it.")
    with tempfile.TemporaryFile() as stream:
        with reporting_damage(name, "one table"):
            format = dataset.ParquetFileFormat(coerce_int96_timestamp_unit=_INT96_UNIT)
            layout = {"format": format, "partitioning": "hive", "partition_base_dir": os.path.abspath(name)}
            schema = pa.unify_schemas(schemas, promote_options="permissive")
            keys = [field for field in dataset.dataset(paths, **layout).schema if field.name not in schema.names]
            schema = pa.schema([*keys, *schema], schema.metadata)
            with parquet.ParquetWriter(stream, schema, compression="none") as writer:
                for batch in dataset.dataset(paths, schema, **layout).to_batches(use_threads=False):
                    writer.write(batch)
        stream.seek(0)
        yield stream


class ParquetTable:
    def __init__(self, file: Input) -> None:
        import pyarrow as pa

        self._file, self._opened = file, _open(file.name, whole(file))
        with reporting_damage(file.name, TITLE):
            schema = self._opened.schema_arrow
            fields, kinds = _fields(file, schema), _pandas_types(schema, "pandas_type")
        if nested := [field.name for field in fields if field.type.num_fields]:
            file.listener.warn(f"{file.name}: left out {listed(nested)}, since a cell cannot hold a list or a record.")
        if not (fields := [field for field in fields if not field.type.num_fields]):
            raise SvmcliError(f"{file.name} has no columns.", hint="Check the step that wrote it.")
        self._stored_names = [field.name for field in fields]
        names = [name.strip() or unnamed(i) for i, name in enumerate(self._stored_names)]
        # Parquet keeps only text as a dictionary, so pandas lists its other categories.
        is_category = (pa.types.is_dictionary(field.type) or kinds.get(field.name) == "categorical" for field in fields)
        categories = frozenset(i for i, found in enumerate(is_category) if found)
        self.header = Header(file.name, names, True, categories=categories)
        for name in names:
            self.header.find(name)  # refuses a repeated name, by which pyarrow could not pick a column
        self._opened = _open(file.name, whole(file), self._opened)

    def tables(self, as_text: Collection[int]) -> Iterator[Table]:
        return _tables(self.header, _batches(self._file.name, self._opened, self._stored_names), 1, as_text)

    def parts(self, readers: int) -> list[TablePart]:
        if (path := self._file.path) is None:
            return []
        metadata, size = self._opened.metadata, os.path.getsize(path)
        rows = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        firsts = np.cumsum([1, *rows]).tolist()
        return [RowGroup(path, size, self.header, self._stored_names, i, firsts[i]) for i, n in enumerate(rows) if n]


@dataclass(frozen=True)
class RowGroup:
    path: str
    file_size: int
    header: Header
    stored_names: list[str]
    number: int
    first_row: int

    def table(self, as_text: Collection[int]) -> Table:
        check_unchanged(self.path, self.file_size)
        name = self.header.source
        with open(self.path, "rb") as stream:
            batches = _batches(name, _open(name, stream, _open(name, stream)), self.stored_names, [self.number])
            return Table.join(list(_tables(self.header, batches, self.first_row, as_text)))


def _fields(file: Input, schema: Any) -> list[Any]:
    """pandas' named index comes first. As in a DataFrame it is no feature, unless an option or the model names it."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    fields = [field for field in schema if not _ROW_INDEX.fullmatch(field.name)]
    named = [getattr(file.options, role) or "" for role in COLUMN_ROLES]
    named += [name for kind in COLUMN_KINDS for name in getattr(file.options, kind)]
    keys = {name_key(name) for text in named for name in (text, *text.split(","))}
    is_wanted = file.keeps_index or file.expected.names
    if unwanted := [f.name for f in fields if f.name in index and not is_wanted and name_key(f.name) not in keys]:
        file.listener.note(
            f"{file.name}: left out {listed(unwanted)}, the index. An option that names it brings it in."
        )
    return sorted((field for field in fields if field.name not in unwanted), key=lambda field: field.name not in index)


def _pandas_types(schema: Any, key: str) -> dict[str, str]:
    return {column.get("field_name"): str(column[key]) for column in (schema.pandas_metadata or {}).get("columns", [])}


def _open(name: str, stream: BinaryIO, checked: Any = None) -> Any:
    """Given the `checked` file, it opens it so that text which is stored once, however long, is read once."""
    from pyarrow import parquet

    reading = {"buffer_size": 1 << 16, "pre_buffer": False, "coerce_int96_timestamp_unit": _INT96_UNIT}
    with reporting_damage(name, TITLE):
        if checked is None:
            opened = parquet.ParquetFile(stream, **reading)
            metadata = opened.metadata
            check_columns(name, metadata.num_columns)
            groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
            size = sum(max(group.total_byte_size, group.num_rows * group.num_columns) for group in groups)
            found = f", with {metadata.num_rows:,} rows,"
            check_unpacked(name, stream, size, "Write it again with no compression, or as CSV.", found)
            return opened
        metadata = checked.metadata
        chunks = [metadata.row_group(0).column(i) for i in range(metadata.num_columns) if metadata.num_row_groups]
        return parquet.ParquetFile(
            stream,
            metadata=metadata,
            read_dictionary=[
                chunk.path_in_schema
                for chunk in chunks
                if chunk.physical_type == "BYTE_ARRAY" and not any("DELTA" in way for way in chunk.encodings)
            ],
            page_checksum_verification=True,
            **reading,
        )


def _batches(
    name: str, opened: Any, columns: list[str] | None = None, groups: list[int] | None = None
) -> Iterator[Any]:
    metadata = opened.metadata
    with reporting_damage(name, TITLE):
        size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        rows = min(_BATCH_CELLS // metadata.num_columns, _BATCH_BYTES * metadata.num_rows // max(size, 1))
        for batch in opened.iter_batches(max(rows, _LEAST_BATCH_ROWS), groups, columns, use_threads=False):
            batch.validate(full=True)
            yield batch


def _tables(header: Header, batches: Iterator[Any], first_row: int, as_text: Collection[int]) -> Iterator[Table]:
    from svmcli.io.arrow_cells import cells_of

    for batch in filter(len, batches):
        with reporting_damage(header.source, TITLE):
            dtypes = map(_pandas_types(batch.schema, "numpy_type").get, batch.schema.names)
            columns = [cells_of(batch[i], i in as_text, dtype or "") for i, dtype in enumerate(dtypes)]
        table = Table(columns, np.arange(first_row, first_row + len(batch)))
        check_cell_lengths(table, header.names, header.source, header.unit)
        yield table
        first_row += len(batch)
