"""The first half of the ONNX graph: from raw columns to scaled features."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.read_options import ReadOptions
from svmcli.core.wording import quoted
from svmcli.features.columns import Boolean, Category, Column, Number
from svmcli.features.encoder import Encoder
from svmcli.features.indices import IndexMap
from svmcli.features.reading import Reading
from svmcli.features.scaler import Scaler
from svmcli.io.numerals import MISSING_WORDS, plain_number
from svmcli.io.onnx import DOUBLE, STRING, Graph
from svmcli.io.table import Cells

MOST_INPUT_COLUMNS = 10_000_000


def encoded(graph: Graph, encoder: Encoder) -> str:
    """Shaped (rows, features). A table has one input for each column, and LIBSVM-format data one matrix."""
    if encoder.index_map:
        return _from_matrix(graph, encoder.index_map)
    return graph("Concat", *(_from_column(graph, column, encoder.missing) for column in encoder.used), axis=1)


def scaled(graph: Graph, X: str, scaler: Scaler) -> str:
    if scaler.method == "none":
        return X
    if scaler.knee.any():
        # onnxruntime has no Asinh for doubles.
        size = graph("Abs", graph("Div", X, np.where(scaler.knee > 0, scaler.knee, 1)))
        logarithm = graph("Log", graph("Add", size, graph("Sqrt", graph("Add", graph("Mul", size, size), 1.0))))
        X = graph("Where", scaler.knee > 0, graph("Mul", graph("Sign", X), logarithm), X)
    X = graph("Mul", graph("Sub", X, scaler.offset), scaler.factor)
    if scaler.unit_rows:  # the floor leaves a row of zeros as it is
        X = graph("Div", X, graph("Max", graph("Sqrt", graph.squared_lengths(X)), 1e-300))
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


def _from_column(graph: Graph, column: Column, missing: tuple[str, ...]) -> str:
    if isinstance(column, Number):
        cells = graph.input(column.name, DOUBLE)
        is_missing = graph("IsNaN", cells)
        for marker in filter(np.isfinite, map(plain_number, missing)):  # such as --missing -999
            is_missing = graph("Or", is_missing, graph("Equal", cells, marker))
        return graph.column(graph("Where", is_missing, float(column.fill), cells))
    if isinstance(column, Boolean):
        return graph.number(_codes(graph, column, column.WORDS, missing, int(column.fill)))
    if isinstance(column, Category):
        codes = _codes(graph, column, column.values, missing, len(column.values))
        return graph.number(graph("Equal", codes, np.arange(column.width)))
    raise SvmcliError(
        f"ONNX cannot read the {column.kind} column {quoted(column.name)} as svmcli does.",
        hint="Train without it (--ignore), or train on the numbers that `svmcli convert --model` makes of the data.",
    )


def _spellings(values: Iterable[str]) -> list[str]:
    """ONNX compares text exactly, so the usual other spellings are listed: by case, as 2.0, and after `, `."""
    found = []
    for value in values:
        forms = [value, value.lower(), value.upper(), value.title(), value.capitalize()]
        forms += [f"{value}.0"] * value.lstrip("-").isdigit()
        found += [*forms, *(f" {form}" for form in forms)]
    return found


def _codes(graph: Graph, column: Column, values: Iterable[str], missing: tuple[str, ...], default: int) -> str:
    """A table of what the column itself reads each spelling as."""
    texts = list(dict.fromkeys(_spellings([*values, *missing, *sorted(MISSING_WORDS)])))
    rows = np.arange(len(texts))
    reading = Reading(column.name, "row", ".", ReadOptions(missing=missing), Listener(), rows)
    codes = column.read(Cells(None, rows, texts), reading)
    kept = np.flatnonzero(codes != default)
    table = {"keys_strings": [texts[row] for row in kept], "values_int64s": codes[kept].tolist()}
    cells = graph.input(column.name, STRING)
    return graph.column(graph("LabelEncoder", cells, domain="ai.onnx.ml", default_int64=default, **table))
