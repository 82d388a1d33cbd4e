"""The terms with no kernel: weights on the features themselves, or on a hidden layer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from svmcli.core.dataset import Array, Matrix
from svmcli.model.terms.base import Shape, Term, check_array

if TYPE_CHECKING:
    from svmcli.io.onnx import Graph


@dataclass(frozen=True, eq=False)
class LinearTerm(Term):
    """theta . x"""

    name = "linear"
    weights: Array  # (features, outputs)

    def sums(self, X: Matrix, error: float = 0.0) -> Array:
        return np.asarray(X @ self.weights)

    def check(self, shape: Shape) -> None:
        check_array(self.weights, (shape.width, shape.outputs), "weights")

    def onnx(self, graph: Graph, X: str) -> str:
        return graph("MatMul", X, self.weights)

    def nanoseconds(self, values: float, sparse: bool) -> float:
        return float(values * self.weights.shape[1] * (1 if sparse else 0.1))


@dataclass(frozen=True, eq=False)
class HiddenLayer(Term):
    """A network's ReLU units."""

    name = "hidden"
    layer: Array  # (features + 1, units), with the units' biases in the last row
    weights: Array

    def sums(self, X: Matrix, error: float = 0.0) -> Array:
        return np.asarray(np.maximum(X @ self.layer[:-1] + self.layer[-1], 0) @ self.weights)

    def check(self, shape: Shape) -> None:
        check_array(self.layer, (shape.width + 1, len(self.weights)), "hidden layer")
        check_array(self.weights, (len(self.weights), shape.outputs), "weights")

    def onnx(self, graph: Graph, X: str) -> str:
        units = graph("Max", graph("Add", graph("MatMul", X, self.layer[:-1]), self.layer[-1]), 0.0)
        return graph("MatMul", units, self.weights)

    def nanoseconds(self, values: float, sparse: bool) -> float:
        return values * len(self.weights) * (1 if sparse else 0.1)
