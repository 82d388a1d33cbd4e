"""The `scale` workflow: the same data, in the format it came in, with its numbers scaled."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from svmcli.core.dataset import Array, spans
from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import counted, listed, quoted
from svmcli.features.cells.checks import check_extremes, check_sentinels
from svmcli.features.cells.findings import Findings
from svmcli.features.cells.parse import CellParser
from svmcli.features.columns import Number, RawColumn
from svmcli.features.columns.infer import infer_column_type
from svmcli.features.fitting.cache import BlockCache
from svmcli.features.fitting.rows import read_rows, row_parser
from svmcli.features.fitting.table import read_tables
from svmcli.features.indices import IndexMap
from svmcli.features.roles import Roles
from svmcli.features.scaler import Scaler
from svmcli.features.scaling_file import ColumnRange, ScalingFile, ends_of, read_scaling_file, scaler_of
from svmcli.features.statistics import Statistics
from svmcli.io.files import PathLike, atomic_output, check_output, open_input
from svmcli.io.formats import arff, libsvm, mat
from svmcli.io.formats.csv import CsvFile
from svmcli.io.formats.csv.output import csv_lines
from svmcli.io.formats.csv.quoting import NO_DELIMITER
from svmcli.io.formats.libsvm import libsvm_lines
from svmcli.io.formats.parquet import column_types
from svmcli.io.rangefile import Ranges, read_ranges
from svmcli.io.read import Format, format_of, open_file
from svmcli.io.rows import Rows, RowSource
from svmcli.io.source import Expected, TableSource, no_rows
from svmcli.io.table import Table
from svmcli.io.table_output import TABLES, check_name, is_named, table_writer

METHODS = ("auto", "standard", "minmax", "maxabs")
_DIGITS = "{:.10g}".format
_BLOCK_VALUES = 1 << 19


@dataclass(frozen=True)
class ScaleOptions:
    method: str | None = None
    bounds: tuple[float, float] | None = None  # for minmax
    save: PathLike | None = None
    restore: PathLike | None = None

    def __post_init__(self) -> None:
        if self.method not in (None, *METHODS):
            raise UsageError(f"--method must be one of {', '.join(METHODS)}.")
        if self.restore and (self.method or self.bounds or self.save):
            raise UsageError("--restore fixes the scaling, so it goes with none of --method, --range and --save.")
        if self.bounds and self.method not in (None, "minmax"):
            raise UsageError("--range goes only with --method minmax.")
        if self.bounds and not (self.bounds[0] < self.bounds[1] and math.isfinite(self.bounds[1] - self.bounds[0])):
            raise UsageError("--range needs a lower number, then a higher one.")

    def ends(self, statistics: Statistics, is_sparse: bool) -> tuple[Array, Array]:
        """The two values of each feature that go to the ends of the range."""
        method = self.method or ("minmax" if self.bounds else "auto")
        if method == "minmax":
            return statistics.low, statistics.high
        method = ("maxabs" if is_sparse else "mixed") if method == "auto" else method
        return ends_of(Scaler.fit(method, statistics, np.zeros(len(statistics.low), bool), None))


def scale_file(source: PathLike, output: PathLike, how: ScaleOptions, options: ReadOptions, listener: Listener) -> None:
    check_output(output, [source, how.restore])
    if how.save:
        check_output(how.save, [source])
        if os.path.realpath(how.save) == os.path.realpath(output):
            raise UsageError("--save and --output name the same place.")
    with open_file(source, options, listener, Expected()) as file, ExitStack() as outputs:
        findings = Findings(listener)
        format = format_of(file)
        saved = read_scaling_file(how.restore) if how.restore and _is_for_table(how.restore, format) else None
        opened = format.read(file.expecting(saved.expected()) if saved else file)
        ranges: Ranges | ScalingFile
        if not isinstance(opened, RowSource):
            check_name(output, *TABLES)
            ranges, tables = _scale_table(opened, saved, file.options, how, findings)
        else:
            check_name(output, "libsvm")
            ranges, lines = _scale_rows(opened, file.options, how, findings)
        if how.save:
            saving = outputs.enter_context(atomic_output(how.save))
            saving.write(ranges.to_text().encode())
            saving.flush()
        with atomic_output(output) as stream:
            if isinstance(opened, RowSource):
                stream.writelines(map(str.encode, lines))
            elif is_named(output, "parquet") or is_named(output, "tsv"):
                assert isinstance(ranges, ScalingFile)
                types = column_types(source) | dict.fromkeys(ranges.columns, "float64")
                with table_writer(stream, output, types=types, decimal=opened.header.decimal) as write:
                    for columns in tables:
                        write(opened.header.names, columns)
            else:
                stream.writelines(map(str.encode, _in_own_dialect(opened, tables)))


def _is_for_table(path: PathLike, format: Format) -> bool:
    """A .mat or ARFF file may hold a table or sparse rows, and then its scaling file tells which."""
    if format not in (mat, arff) or not os.path.isfile(path):
        return format is not libsvm
    with open_input(path) as stream:
        return stream.read(100).lstrip().startswith(b"{")


def _in_own_dialect(source: TableSource, tables: Iterable[list[list[str]]]) -> Iterator[str]:
    names = list(source.header.names)
    delimiter, typed = ",", names if source.header.is_named else []
    if isinstance(source, CsvFile):
        delimiter, typed = source.dialect.delimiter.replace(NO_DELIMITER, ","), source.dialect.header
    # Blank names stay blank. R's header, which is one cell short, gets its first.
    first_row = [[name] for name in [""] * (len(names) - len(typed)) + typed if typed]
    for columns in tables:
        yield "".join(csv_lines(part, escape=False, delimiter=delimiter) for part in (first_row, columns))
        first_row = []


def _scale_rows(
    source: RowSource, options: ReadOptions, how: ScaleOptions, findings: Findings
) -> tuple[Ranges, Iterator[str]]:
    parser = row_parser(source, options, findings)
    if how.restore:
        ranges = read_ranges(how.restore)
        return ranges, _scaled_rows(source.blocks, ranges, parser, is_restored=True)
    cache, occurring = read_rows(source, parser)
    statistics = Statistics.of(map(IndexMap(occurring.indices, is_sparse=True).matrix, cache))
    low, high = how.ends(statistics, occurring.is_sparse)
    varies = low != high
    if not varies.all():
        constant = counted(int((~varies).sum()), "index", "indices")
        first = occurring.indices[~varies][0]
        findings.note(f"Dropped {constant} with one value in every row, as svm-scale does (the first: {first}).")
    ranges = Ranges(*(how.bounds or (-1.0, 1.0)), occurring.indices[varies], low[varies], high[varies])
    return ranges, _scaled_rows(cache, ranges, parser, is_restored=False)


def _scaled_rows(blocks: Iterable[Rows], ranges: Ranges, parser: CellParser, *, is_restored: bool) -> Iterator[str]:
    from scipy import sparse

    if not len(ranges.indices):
        raise SvmcliError(f"{parser.source}: no feature varies, so scaling would leave only the labels.")
    index_map = IndexMap(ranges.indices, is_sparse=True)
    scaler = scaler_of(ranges.lower, ranges.upper, ranges.low, ranges.high)
    filled = int(np.count_nonzero(scaler.offset))  # where zero does not stay zero, every row gets a value
    count = 0
    for block in filter(len, blocks):
        if not count and filled * len(block) > 3 * len(block.values):
            parser.findings.warn(
                f"This scaling turns zeros into other values, so each row grows from about "
                f"{len(block.values) / len(block):,.0f} values to {filled:,}. --method maxabs keeps data sparse."
            )
        count += len(block)
        for rows in map(block.take, spans(len(block), _BLOCK_VALUES // max(filled, 1))):
            here = parser.at(rows.lines)
            X = sparse.csr_array(
                scaler.apply(index_map.transform(rows, here) if is_restored else index_map.matrix(rows))
            )
            _check_finite(X.data, parser)
            yield libsvm_lines(_scaled_labels(rows, ranges, here), X.indptr, ranges.indices[X.indices], X.data, _DIGITS)
    if not count:
        raise no_rows(parser.source)
    parser.findings.report()


def _scaled_labels(rows: Rows, ranges: Ranges, parser: CellParser) -> list[str]:
    """Only a range file of svm-scale -y touches the labels."""
    if not ranges.label or ranges.label[2] == ranges.label[3]:
        return rows.labels.as_list()
    lower, upper, low, high = ranges.label
    values = parser.numbers("label", rows.labels, "", "held numbers in training")
    scaled = lower + (upper - lower) * (values - low) / (high - low)
    return ["" if math.isnan(value) else repr(value) for value in scaled.tolist()]


def _check_finite(values: Array, parser: CellParser) -> None:
    if not np.isfinite(values).all():
        raise SvmcliError(f"{parser.source}: a scaled value is too large to write.", hint="Check the scaling file.")


def _scale_table(
    source: TableSource, saved: ScalingFile | None, options: ReadOptions, how: ScaleOptions, findings: Findings
) -> tuple[ScalingFile, Iterator[list[list[str]]]]:
    if how.restore and not saved:
        saved = read_scaling_file(how.restore)  # which says why it does not fit a table
    header, everything = source.header, range(len(source.header.names))
    parser = CellParser(header.source, header.unit, header.decimal, options, findings, is_training=not saved)
    if saved:
        return saved, _scaled_tables(source, source.tables(everything), saved, parser)
    roles, names = Roles.of(header, options), header.names
    if roles.is_guess:
        findings.warn(
            f"The last column, {quoted(names[roles.target or 0])}, was taken as the label. --target names another."
        )
    tables = read_tables(source, everything, parser)
    wanted = [position for position in roles.features if roles.kinds.get(position, "numeric") == "numeric"]
    found = ((names[i], _column_range(tables, i, names[i], i in roles.kinds, how, parser)) for i in wanted)
    if not (columns := {name: column for name, column in found if column}):
        message = f"{header.source} has no column of numbers to scale."
        raise SvmcliError(message, hint="`svmcli train` needs no scaling first.")
    if others := [name for position, name in enumerate(names) if name not in columns and position != roles.target]:
        findings.note(f"Copied unscaled, as text, identifiers or constants: {listed(others)}.")
    lower, upper = map(float, how.bounds or (-1, 1))
    saved = ScalingFile(lower, upper, columns, header.decimal, header.is_named, len(names), roles.target or 0)
    return saved, _scaled_tables(source, tables, saved, parser)


def _column_range(
    tables: BlockCache[Table], position: int, name: str, is_named: bool, how: ScaleOptions, parser: CellParser
) -> ColumnRange | None:
    """None unless training would read the column as amounts."""
    if not is_named and RawColumn(name, position, tables[0].columns[position], parser).padded:
        return None
    whole = Table.join([Table([table.columns[position].as_numbers(parser.decimal)], table.lines) for table in tables])
    raw = RawColumn(name, position, whole.columns[0], parser.at(whole.lines))
    kind = Number if is_named else infer_column_type(replace(raw, parser=raw.parser.silent()))
    if kind is not Number or not len(raw.numbers.sample):
        return None
    if not check_sentinels(subject := f"column {quoted(name)}", raw.numbers, raw.parser, "pass --missing={}"):
        check_extremes(subject, raw.numbers, raw.parser)
    values = raw.numbers.values
    low, high = how.ends(Statistics.of([values[~np.isnan(values), None]]), is_sparse=False)
    return ColumnRange(position, float(low[0]), float(high[0]), raw.unit) if low[0] < high[0] else None


def _scaled_tables(
    source: TableSource, tables: Iterable[Table], saved: ScalingFile, parser: CellParser
) -> Iterator[list[list[str]]]:
    positions, names = saved.locate(source.header), list(source.header.names)
    low, high = np.array([(column.low, column.high) for column in saved.columns.values()]).T
    scaler = scaler_of(saved.lower, saved.upper, low, high)
    is_empty = True
    for table in filter(len, tables):
        here, columns = parser.at(table.lines), [cells.as_list() for cells in table.columns]
        values = [
            here.numbers(names[position], table.columns[position], column.unit, "held numbers in training")
            for position, column in zip(positions, saved.columns.values(), strict=True)
        ]
        for position, scaled in zip(positions, scaler.apply(np.column_stack(values)).T + 0.0, strict=True):
            _check_finite(scaled[~np.isnan(scaled)], parser)
            columns[position] = [
                cell if math.isnan(value) else _DIGITS(value).replace(".", parser.decimal)
                for cell, value in zip(columns[position], scaled.tolist(), strict=True)
            ]
        yield columns
        is_empty = False
    if is_empty:
        raise no_rows(parser.source, source.header.is_named)
    parser.findings.report()
