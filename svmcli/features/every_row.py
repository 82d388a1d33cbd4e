"""Data read as for training, but with every row kept, whether or not it has a label."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener, Relay
from svmcli.core.read_options import ReadOptions
from svmcli.core.sampling import strata_of
from svmcli.features.cells.findings import Findings
from svmcli.features.cells.parse import CellParser
from svmcli.features.fitting.cache import BlockCache
from svmcli.features.fitting.rows import read_rows, row_parser
from svmcli.features.fitting.table import read_tables
from svmcli.features.labels import Targets, fit_labels
from svmcli.features.roles import Roles
from svmcli.features.training_data import TrainingData, fit_source
from svmcli.io.rows import RowSource
from svmcli.io.source import TableSource
from svmcli.io.table import Cells, Header, Table


@dataclass(frozen=True)
class EveryRow:
    """In `data.y`, rows with no label are a class of their own, or have the median amount."""

    data: TrainingData
    lines: Array
    label: str | None  # its name, if the data has one that could be learnt


@dataclass
class _ReadTable:
    header: Header
    cache: BlockCache[Table]

    def tables(self, as_text: Collection[int]) -> Iterator[Table]:
        return iter(self.cache)


class _WithoutNotes(Relay):
    """How the features are encoded is of no interest where nothing is trained."""

    def note(self, text: str) -> None:
        pass


def read_every_row(source: TableSource | RowSource, options: ReadOptions, listener: Listener) -> EveryRow:
    if isinstance(source, RowSource):
        return _every_sparse_row(source, options, _WithoutNotes(listener))
    return _every_table_row(source, options, _WithoutNotes(listener))


def _every_sparse_row(source: RowSource, options: ReadOptions, listener: Listener) -> EveryRow:
    parser = row_parser(source, options, Findings(listener))
    cache, _ = read_rows(source, parser)
    labels, lines = zip(*((rows.labels, rows.lines) for rows in cache), strict=True)
    found = _labels(Cells.join(labels), parser.at(np.concatenate(lines)), None)
    unlabelled = (replace(rows, labels=Cells(np.zeros(len(rows), np.int32), [""])) for rows in cache)
    data = fit_source(replace(source, blocks=unlabelled), options, listener, Targets.OPTIONAL_CLASSES)
    return EveryRow(replace(data, **found), np.concatenate(lines), "label" if found else None)


def _every_table_row(source: TableSource, options: ReadOptions, listener: Listener) -> EveryRow:
    header = source.header
    roles = Roles.of(header, options)
    parser = CellParser(header.source, header.unit, header.decimal, options, Findings(listener), is_training=True)
    named = {position for position, kind in roles.kinds.items() if kind != "numeric"}
    cache = read_tables(source, named | header.categories, parser)
    lines, found, label = np.concatenate([table.lines for table in cache]), {}, None
    if (target := roles.target) is not None:
        kind = roles.kinds.get(target, "categorical" if target in header.categories else None)
        found = _labels(Cells.join([table.columns[target] for table in cache]), parser.at(lines), kind)
        label = header.names[target] if found else None
    # The label is given beside the table, so that no row is left out for want of one.
    options = replace(options, target=None)
    if label is not None and roles.features and target not in roles.kinds:
        options = replace(options, ignore=(*options.ignore, label))
    strata = strata_of(found["y"]) if found else np.zeros(len(lines), np.intp)
    data = fit_source(_ReadTable(header, cache), options, listener, Targets.OPTIONAL_CLASSES, strata)
    return EveryRow(replace(data, **found), lines, label)


def _labels(cells: Cells, parser: CellParser, kind: str | None) -> dict[str, Any]:
    """Fields of `TrainingData`, or none if the cells are neither classes nor amounts."""
    for targets in (Targets.AUTO, Targets.AMOUNTS):
        try:
            labels, y, has_label = fit_labels(None, cells, parser.silent(), targets, kind)
        except SvmcliError:
            continue
        filler = len(labels.names) if labels.names else np.median(y[has_label])
        return {"labels": labels, "y": np.where(has_label, y, filler)}
    return {}
