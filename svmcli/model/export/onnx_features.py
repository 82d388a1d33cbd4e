"""The first half of the ONNX graph: from raw columns to scaled features."""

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
from svmcli.features.scaler import Scaler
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
        raise SvmcliError(next(iter(refusals.values())), hint=hint)
    return graph("Concat", *features, axis=1)


def scaled(graph: Graph, X: str, scaler: Scaler) -> str:
    if scaler.method == "none":
        return X
    given = X
    if scaler.knee.any():
        # onnxruntime has no Asinh for doubles.
        size = graph("Abs", graph("Div", X, np.where(scaler.knee > 0, scaler.knee, 1)))
        logarithm = graph("Log", graph("Add", size, graph("Sqrt", graph("Add", graph("Mul", size, size), 1.0))))
        X = graph("Where", scaler.knee > 0, graph("Mul", graph("Sign", X), logarithm), X)
    X = graph("Mul", graph("Sub", X, scaler.offset), scaler.factor)
    if scaler.unit_rows:  # the floor leaves a row of zeros as it is
        X = graph("Div", X, graph("Max", graph("Sqrt", graph.squared_lengths(X)), 1e-300))
    if scaler.bend is not None:
        X = graph("Max", graph("Min", X, 1e100), -1e100)
        bent = graph("Mul", X, scaler.bend)
        X = graph("Div", X, graph("Sqrt", graph("Add", graph("Mul", bent, bent), 1.0)))
    if ramps := scaler.ramps:
        clipped = graph("Min", graph("Max", graph("Gather", given, ramps.sources, axis=1), ramps.low), ramps.high)
        X = graph("Concat", X, graph("Mul", graph("Sub", clipped, ramps.origin), ramps.slope), axis=1)
    return X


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
