"""A file in parts, each of which a worker on a cluster reads and encodes by itself."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.core.dataset import Dataset
from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import listed
from svmcli.features.encoder import Encoder
from svmcli.features.findings import Findings
from svmcli.features.labels import Labels, label_values
from svmcli.features.parse import CellParser
from svmcli.features.roles import read_weights
from svmcli.io.read import is_path, open_source
from svmcli.io.source import DividedSource, TablePart
from svmcli.io.table import Header


@dataclass(frozen=True)
class Part:
    """Small, and picklable. The worker must see the file at the same path."""

    header: Header
    rows: TablePart
    options: ReadOptions

    def read(self, encoder: Encoder, labels: Labels) -> Dataset:
        """Its labelled rows, unscaled, as the training data of the whole file has them. There may be none."""
        header, target = self.header, encoder.target_position
        as_text = {column.position for column in encoder.used if column.reads_text}
        table = self.rows.table(as_text | ({target} if labels.names and target is not None else set()))
        parser = CellParser(header.source, header.unit, header.decimal, self.options, Findings(Listener()), True)
        y = np.zeros(len(table), np.int64 if labels.names or target is None else np.float64)
        if target is not None and len(table):
            cells, here = table.columns[target], parser.at(table.lines)
            if labels.names:
                y, has_label = labels.transform(cells, here)
                if (is_unseen := has_label & (y < 0)).any():
                    place, cell = here.first(is_unseen, cells)
                    raise SvmcliError(f"{place}: the label {cell} is none of the classes, {listed(labels.names)}.")
            else:
                y = label_values(encoder.target, cells, here)
                has_label = ~np.isnan(y)
            if not has_label.all():
                table, y = table.take(np.flatnonzero(has_label)), y[has_label]
        weight = None if self.options.weight is None else header.resolve("--weight", self.options.weight)
        if not len(table):
            return Dataset(np.zeros((0, encoder.width)), y, None if weight is None else np.zeros(0))
        here = parser.at(table.lines)
        X = encoder.assemble(encoder.transform([table.columns[column.position] for column in encoder.used], here))
        return Dataset(
            X, y, None if weight is None else read_weights(header.names[weight], table.columns[weight], here)
        )


def parts(source: Any, options: ReadOptions) -> list[Part]:
    """In the file's order, found without parsing it. Data that can be read only from its start has none."""
    if not is_path(source) or not os.path.isfile(source):
        return []
    with open_source(source, options, Listener()) as opened:
        if not isinstance(opened, DividedSource):
            return []
        header = replace(opened.header, examples=())
        return [Part(header, rows, options) for rows in opened.parts()]
