"""A file in parts that a cluster's workers read and keep. Only labels, samples and sums come back."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from svmcli.core.dataset import Array, Matrix, spans, stack
from svmcli.core.listener import Listener
from svmcli.core.workers import Deferred, Parts, Workers
from svmcli.features.cells.findings import Findings
from svmcli.features.cells.parse import CellParser
from svmcli.features.encoder import Encoded, Encoder
from svmcli.features.fitting import cache
from svmcli.features.statistics import Statistics
from svmcli.io.source import TablePart
from svmcli.io.table import Cells, Table

# With fewer, some threads would stand idle while others finish, and sending the rows in even shares is quicker.
FEWEST_PARTS_A_THREAD = 2


@dataclass(frozen=True)
class Divided:
    """The parts of a file that every worker can see."""

    parts: Sequence[TablePart]
    workers: Workers


class RemoteTables:
    """Stands in for a `BlockCache` of tables."""

    def __init__(self, file: Divided, as_text: Collection[int], findings: Findings) -> None:
        self.readers = [partial(part.table, as_text) for part in file.parts]
        self._workers = file.workers
        rows, sizes, empty_rows, warnings = zip(*self.map(_survey), strict=True)
        self.rows, self.nbytes, self.empty_rows = list(rows), sum(sizes), sum(empty_rows)
        # The encoder then learns from the same rows as on one machine.
        self.on_disk = self.nbytes > cache.MEMORY_BUDGET
        for warning in (text for texts in warnings for text in texts):
            findings.warn(warning)

    @cached_property
    def _placed(self) -> Parts:
        return self._workers.place_small([Deferred(partial(_numbered, *item)) for item in enumerate(self.readers)])

    def release(self) -> None:
        """Free the workers' memory. They read their parts again if they are asked for more."""
        vars(self).pop("_placed", None)

    def map(self, function: Callable[[Table], Any], is_chosen: Array | None = None) -> list[Any]:
        """`function` of each part or, leaving out the parts that have none, of its chosen rows."""
        masks = None if is_chosen is None else list(map(np.packbits, self.split(is_chosen)))
        return [result for _, result in sorted(self._placed.total(_apply, (function, masks)), key=lambda r: r[0])]

    def select(self, positions: Collection[int] | None, is_chosen: Array | None = None) -> list[Table]:
        """Tables in which only the columns at `positions` have cells."""
        return [table for table in self.map(partial(_select, positions), is_chosen) if len(table)]

    def split(self, values: Array) -> list[Array]:
        return np.split(values, np.cumsum(self.rows)[:-1])


class RemoteRows:
    """The labelled rows, encoded. Stands in for a `BlockCache` of them."""

    def __init__(self, tables: RemoteTables, has_label: Array, encoder: Encoder, parser: CellParser) -> None:
        self._tables, self._has_label = tables, has_label
        self._encoding = encoding = _Encoding(encoder, replace(parser.silent(), lines=parser.lines[:0]))
        statistics, findings = zip(*tables.map(encoding.check, has_label), strict=True)
        self.statistics = Statistics.merged(statistics)
        for found in findings:
            parser.findings.absorb(found)
        masks = zip(tables.readers, tables.split(has_label), strict=True)
        labelled = [(reader, mask) for reader, mask in masks if mask.any()]
        self.rows = [int(mask.sum()) for _, mask in labelled]
        self._readers = [partial(_read_rows, reader, np.packbits(mask)) for reader, mask in labelled]

    def __getitem__(self, number: int) -> Encoded:
        """Read here, for work that is not shared out."""
        return self._encoding.encode(self._readers[number]())

    def __iter__(self) -> Iterator[Encoded]:
        return map(self.__getitem__, range(len(self.rows)))

    def take(self, is_chosen: Array) -> Matrix:
        in_file = np.zeros(len(self._has_label), bool)
        in_file[self._has_label] = is_chosen
        return stack(self._tables.map(self._encoding.matrix, in_file))

    def hand_over(self) -> list[Callable[[], Matrix]]:
        """For each part, what gives its X on any worker. The workers drop the cells that they hold."""
        self._tables.release()
        return [partial(self._encoding.read, reader) for reader in self._readers]


@dataclass(frozen=True)
class _Encoding:
    encoder: Encoder
    parser: CellParser

    def encode(self, table: Table, findings: Findings | None = None) -> Encoded:
        return self.encoder.transform_table(table, replace(self.parser, findings=findings or Findings(Listener())))

    def matrix(self, table: Table) -> Matrix:
        return self.encoder.assemble(self.encode(table))

    def read(self, reader: Callable[[], Table]) -> Matrix:
        return self.matrix(reader())

    def check(self, table: Table) -> tuple[Statistics, Findings]:
        findings, encoder = Findings(Listener()), self.encoder
        block = self.encode(table, findings)
        runs = spans(len(block), encoder.block_rows)
        return Statistics.of(encoder.assemble(block.take(run)) for run in runs), findings


def _numbered(number: int, reader: Callable[[], Table]) -> tuple[int, Table]:
    return number, reader()


def _apply(asked: tuple[Callable[[Table], Any], list[Array] | None], part: tuple[int, Table]) -> list[tuple[int, Any]]:
    (function, masks), (number, table) = asked, part
    if masks is None:
        return [(number, function(table))]
    return [(number, function(_chosen(table, masks[number])))] if masks[number].any() else []


def _chosen(table: Table, packed_mask: Array) -> Table:
    rows = np.flatnonzero(np.unpackbits(packed_mask))
    return table if len(rows) == len(table) else table.take(rows)


def _read_rows(reader: Callable[[], Table], packed_mask: Array) -> Table:
    return _chosen(reader(), packed_mask)


def _survey(table: Table) -> tuple[int, int, int, Sequence[str]]:
    return len(table), table.nbytes, len(table.empty_lines), table.warnings


def _select(positions: Collection[int] | None, table: Table) -> Table:
    columns = [c if positions is None or i in positions else Cells.of([]) for i, c in enumerate(table.columns)]
    return Table(columns, table.lines)
