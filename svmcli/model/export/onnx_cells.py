"""The cells' part of the ONNX graph. Scaled rows would make a huge file, so the graph scales those that it needs."""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array
from svmcli.io.onnx import Graph
from svmcli.model.cells import Cells, Tree
from svmcli.model.export.onnx_features import scaled
from svmcli.model.kernels import Kernel


def cell_sums(graph: Graph, X: str, cells: Cells, kernel: Kernel) -> str:
    """X has the kernel's scaled features."""
    rows, width, sizes = cells.rows, len(cells.scaler.factor), np.diff(cells.starts)
    row_in_cell = np.arange(len(cells.weights)) - np.repeat(cells.starts[:-1], sizes)
    places = graph.constant((np.repeat(row_in_cell * width, np.diff(rows.indptr)) + rows.indices).astype(np.int32))
    # Each cell ends in a row of no weight, so that none is empty.
    weights = np.insert(cells.weights, cells.starts[1:], 0, axis=0)

    def one_row(point: str, cell: str) -> str:
        def own(values: str | Array, starts: Array) -> str:
            return graph("Slice", values, graph("Gather", starts[:-1], cell), graph("Gather", starts[1:], cell), [0])

        zeros, stored = graph("Expand", 0.0, graph("Gather", (sizes + 1) * width, cell)), rows.indptr[cells.starts]
        filled = graph("ScatterElements", zeros, own(places, stored), graph.number(own(rows.data, stored)))
        Z = scaled(graph, graph("Reshape", filled, [-1, width]), cells.scaler)
        offsets = graph("Mul", graph("Sub", graph("Slice", Z, [0], [len(cells.factors)], [1]), point), cells.factors)
        similarities = kernel.onnx(graph, offsets, np.zeros((1, len(cells.factors))))
        terms = graph("Mul", similarities, own(weights, cells.starts + np.arange(len(cells) + 1)))
        return graph("ReduceSum", terms, [0], keepdims=0)

    return graph.each_row(one_row, X, _cells_of(graph, X, cells.tree))


def _cells_of(graph: Graph, X: str, tree: Tree) -> str:
    """Shaped (rows, 1)."""
    nodes = graph("Expand", [0], graph("Shape", X, end=1))
    directions, thresholds = graph.constant(tree.directions), graph.constant(tree.thresholds)
    for _ in range(tree.depth):
        places = graph("ReduceSum", graph("Mul", X, graph("Gather", directions, nodes)), [1], keepdims=0)
        step = graph("Where", graph("Greater", places, graph("Gather", thresholds, nodes)), [2], [1])
        nodes = graph("Add", graph("Add", nodes, nodes), step)
    return graph.column(graph("Sub", nodes, [len(tree.thresholds)]))
