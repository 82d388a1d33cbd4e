"""The `scale` workflow: the same data, in the format it came in, with its numbers scaled."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array, spans
from svmcli.core.errors import SvmcliError, UsageError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import counted, listed, quoted
from svmcli.features.column_ranges import ColumnRange, ColumnRanges, read_column_ranges
from svmcli.features.indices import IndexMap
from svmcli.features.infer import Survey
from svmcli.features.learn_rows import KeptRows, refuse_column_options
from svmcli.features.learn_table import KeptTable, find_target, named_kinds
from svmcli.features.reading import Reading
from svmcli.features.statistics import Statistics
from svmcli.io.csv import CsvFile
from svmcli.io.csv_output import csv_lines
from svmcli.io.files import PathLike, atomic_output, check_output
from svmcli.io.header import Expected
from svmcli.io.libsvm import Rows, libsvm_lines
from svmcli.io.rangefile import Ranges, read_ranges, rescale
from svmcli.io.read import is_libsvm, no_rows, row_source
from svmcli.io.records import NO_DELIMITER
from svmcli.io.table import Table
from svmcli.io.text import Text, open_text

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
        if method == "maxabs" or (method == "auto" and is_sparse):
            size = np.maximum(-statistics.low, statistics.high)
            return -size, size
        spread = np.where(statistics.high > statistics.low, np.sqrt(statistics.variance), 0)
        is_left_alone = statistics.binary & (method == "auto")
        centre, spread = np.where(is_left_alone, 0, statistics.mean), np.where(is_left_alone, 1, spread)
        return centre - spread, centre + spread


def scale(source: PathLike, output: PathLike, how: ScaleOptions, options: ReadOptions, listener: Listener) -> None:
    check_output(output, [source, how.restore])
    if how.save:
        check_output(how.save, [source])
        if os.path.realpath(how.save) == os.path.realpath(output):
            raise UsageError("--save and --output name the same place.")
    with open_text(source, options, listener) as text, ExitStack() as outputs:
        scale_file = _scale_rows if is_libsvm(text, options) else _scale_table
        ranges, blocks = scale_file(text, how, options, listener)
        if how.save:
            saved = outputs.enter_context(atomic_output(how.save))
            saved.write(ranges.to_text().encode())
            saved.flush()
        with atomic_output(output) as stream:
            for block in blocks:
                stream.write(block.encode())


def _scale_rows(
    text: Text, how: ScaleOptions, options: ReadOptions, listener: Listener
) -> tuple[Ranges, Iterator[str]]:
    source = row_source(text, options, listener)
    refuse_column_options(source, options)
    reading = Reading(source.name, source.unit, ".", options, listener)
    if how.restore:
        ranges = read_ranges(how.restore)
        return ranges, _scaled_rows(source.blocks, ranges, reading, is_restored=True)
    kept = KeptRows.read(source, reading)
    index_map = IndexMap(kept.indices, is_sparse=True)
    statistics = Statistics.of(index_map.matrix(rows, index_map.columns_of(rows.indices)) for rows in kept.blocks())
    low, high = how.ends(statistics, kept.is_sparse)
    varies = low != high
    ranges = Ranges(*(how.bounds or (-1.0, 1.0)), kept.indices[varies], low[varies], high[varies])
    if not varies.all():
        constant = counted(int((~varies).sum()), "index", "indices")
        listener.note(
            f"Dropped {constant} with one value in every row, as svm-scale does (the first: "
            f"{kept.indices[~varies][0]})."
        )
    return ranges, _scaled_rows(kept.blocks(), ranges, reading, is_restored=False)


def _scaled_rows(blocks: Iterable[Rows], ranges: Ranges, reading: Reading, *, is_restored: bool) -> Iterator[str]:
    from scipy import sparse

    if not len(ranges.indices):
        raise SvmcliError(f"{reading.source}: no feature varies, so scaling would leave only the labels.")
    index_map = IndexMap(ranges.indices, is_sparse=True)
    bounds = ranges.lower, ranges.upper
    # Where zero does not stay zero, every row gets a value.
    filled = np.flatnonzero(rescale(np.zeros(index_map.width), *bounds, ranges.low, ranges.high))
    is_filled = np.isin(np.arange(index_map.width), filled)
    count = 0
    for block in blocks:
        if not count and len(filled) * len(block) > 3 * len(block.values):
            reading.listener.warn(
                f"This scaling turns zeros into other values, so each row grows from about "
                f"{len(block.values) / len(block):,.0f} values to {len(filled):,}. "
                "--method maxabs keeps data sparse."
            )
        count += len(block)
        for span in spans(len(block), _BLOCK_VALUES // max(len(filled), 1)):
            rows = block.take(span)
            reading.lines = rows.lines
            X = (
                index_map.read(rows, reading)
                if is_restored
                else index_map.matrix(rows, index_map.columns_of(rows.indices))
            )
            full = rescale(X[:, filled].toarray(), *bounds, ranges.low[filled], ranges.high[filled])
            X.data = np.where(
                is_filled[X.indices],
                0,
                rescale(X.data, *bounds, ranges.low[X.indices], ranges.high[X.indices]),
            )
            X += sparse.csr_array(
                (full.ravel(), np.tile(filled, len(rows)), len(filled) * np.arange(len(rows) + 1)),
                shape=X.shape,
            )
            _check_finite(X.data, reading)
            yield libsvm_lines(
                _scaled_labels(rows, ranges, reading), X.indptr, ranges.indices[X.indices], X.data, _DIGITS
            )
    if not count:
        raise no_rows(reading.source, has_header=False)
    reading.report()


def _scaled_labels(rows: Rows, ranges: Ranges, reading: Reading) -> list[str]:
    """Only a range file of svm-scale -y touches the labels."""
    if not ranges.label or ranges.label[2] == ranges.label[3]:
        return rows.labels.as_list()
    values = reading.numbers("label", rows.labels, "", "held numbers in training")
    return ["" if math.isnan(value) else repr(value) for value in rescale(values, *ranges.label).tolist()]


def _check_finite(values: Array, reading: Reading) -> None:
    if not np.isfinite(values).all():
        raise SvmcliError(f"{reading.source}: a scaled value is too large to write.", hint="Check the scaling file.")


def _scale_table(
    text: Text, how: ScaleOptions, options: ReadOptions, listener: Listener
) -> tuple[ColumnRanges, Iterator[str]]:
    ranges = read_column_ranges(how.restore) if how.restore else None
    source = CsvFile(text, options, ranges.expected() if ranges else Expected(), listener)
    reading = Reading(text.name, source.unit, source.decimal, options, listener)
    everything = range(len(source.heading.names))
    if ranges:
        return ranges, _scaled_tables(source, source.tables(everything), ranges, reading)
    kinds, names = named_kinds(source.heading, options), source.heading.names
    target = find_target(source.heading, options)
    if target is None:
        target = len(names) - 1
        listener.warn(f"The last column, {quoted(names[target])}, was taken as the label. --target names another.")
    kept = KeptTable(source, everything, everything, reading)
    columns = {}
    for position in everything:
        if position == target or kinds.get(position, "numeric") != "numeric":
            continue
        source.heading.find(names[position])  # refuses a repeated name
        cells = kept.column(position).with_numbers(source.decimal)
        if found := Survey(source.heading, position, cells, reading).measurements(position in kinds):
            values, unit = found
            low, high = how.ends(Statistics.of([values[~np.isnan(values), None]]), is_sparse=False)
            if low[0] < high[0]:
                columns[names[position]] = ColumnRange(position, float(low[0]), float(high[0]), unit)
    if not columns:
        raise SvmcliError(
            f"{text.name} has no column of numbers to scale.", hint="`svmcli train` needs no scaling first."
        )
    if others := [name for position, name in enumerate(names) if name not in columns and position != target]:
        listener.note(f"Copied unscaled, as text, identifiers or constants: {listed(others)}.")
    lower, upper = map(float, how.bounds or (-1, 1))
    ranges = ColumnRanges(lower, upper, columns, source.decimal, source.heading.header, len(names), target)
    return ranges, _scaled_tables(
        source, kept.tables(), ranges, Reading(text.name, source.unit, source.decimal, options, listener)
    )


def _scaled_tables(source: CsvFile, tables: Iterable[Table], ranges: ColumnRanges, reading: Reading) -> Iterator[str]:
    located, names = ranges.locate(source.heading), source.heading.names
    delimiter = source.dialect.delimiter.replace(NO_DELIMITER, ",")
    typed_names = source.dialect.header.cells if source.dialect.header else []
    # Blank names stay blank. R's header, which is one cell short, gets its first.
    header = [[name] for name in ([""] * (len(names) - len(typed_names)) + typed_names)[: len(names)] if typed_names]
    is_empty = True
    for table in tables:
        reading.lines = table.lines
        columns = [cells.as_list() for cells in table.columns]
        for position, column in located.items():
            values = reading.numbers(names[position], table.columns[position], column.unit, "held numbers in training")
            scaled = rescale(values, ranges.lower, ranges.upper, column.low, column.high)
            _check_finite(scaled[~np.isnan(values)], reading)
            columns[position] = [
                typed if math.isnan(value) else _DIGITS(value).replace(".", source.decimal)
                for typed, value in zip(columns[position], scaled.tolist(), strict=True)
            ]
        yield "".join(csv_lines(part, escape=False, delimiter=delimiter) for part in (header, columns))
        header, is_empty = [], False
    if is_empty:
        raise no_rows(reading.source, source.heading.header)
    reading.report()
