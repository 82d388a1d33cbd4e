"""The first half of the ONNX graph: from raw columns to encoded features."""

from __future__ import annotations

import numpy as np

from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import quoted
from svmcli.features.cells.findings import Findings
from svmcli.features.cells.parse import CellParser
from svmcli.features.encoder import Encoder
from svmcli.features.indices import IndexMap
from svmcli.io.onnx import DOUBLE, Graph

MOST_INPUT_COLUMNS = 10_000_000


def encoded(graph: Graph, encoder: Encoder) -> str:
    """Shaped (rows, features). A table has one input for each column, and LIBSVM-format data one matrix."""
    if encoder.index_map:
        return _from_matrix(graph, encoder.index_map)
    parser = CellParser("the graph", "row", ".", ReadOptions(missing=encoder.missing), Findings(Listener()))
    features, refusals = [], {}
    for column in encoder.used:
        try:
            features.append(column.to_onnx(graph, parser))
        except SvmcliError as refusal:
            refusals[column.name] = str(refusal)
    if refusals:
        without = "with " + " ".join(f"--ignore {quoted(name)}" for name in refusals) + ", or "
        hint = f"Train {without * bool(features)}on the numbers that `svmcli convert --model` makes."
        raise SvmcliError(next(iter(refusals.values())), hint=None if encoder.sequence else hint)
    return graph("Concat", *features, axis=1)


def _from_matrix(graph: Graph, index_map: IndexMap) -> str:
    columns = index_map.indices - index_map.first_index
    width = int(columns[-1]) + 1
    if width > MOST_INPUT_COLUMNS:
        raise SvmcliError(
            f"The model uses index {index_map.indices[-1]:,}, and an ONNX input is a dense matrix "
            f"of at most {MOST_INPUT_COLUMNS:,} columns.",
            hint="Use --to libsvm, or number the features from 1.",
        )
    matrix = graph.input("features", DOUBLE, width)
    X = matrix if len(columns) == width else graph("Gather", matrix, columns, axis=1)
    if not index_map.lump_unseen:
        return X
    unseen = graph("Mul", matrix, 1.0 - np.isin(np.arange(width), columns))
    return graph("Concat", X, graph("Sqrt", graph.squared_lengths(unseen)), axis=1)
