"""Similarities to a few landmarks, under a width for each feature. A landmark takes one byte for each feature."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense_columns
from svmcli.model.kernels import Kernel
from svmcli.model.terms.base import Shape, Term, check_array, check_places, require
from svmcli.model.terms.kernel import KernelTerm

if TYPE_CHECKING:
    from svmcli.io.onnx import Graph


@dataclass(frozen=True, eq=False)
class Landmarks(Term):
    """The kernel sees `x[features] * factors`, and there a landmark lies at `low + step * codes`."""

    name = "landmarks"
    kernel: Kernel
    features: Array
    factors: Array  # the course's 1 / sigma, for each feature
    low: Array
    step: Array
    codes: Array
    weights: Array

    @staticmethod
    def at(kernel: Kernel, features: Array, factors: Array, points: Array) -> Landmarks:
        """Near these points, with no weights yet. The weights are fitted after rounding, so it costs no accuracy."""
        low, step = points.min(axis=0).astype(float), np.ptp(points, axis=0).astype(float) / 255
        codes = np.round((points - low) / np.where(step, step, 1)).astype(np.uint8)
        return Landmarks(kernel, features, factors, low, step, codes, np.zeros((len(points), 0)))

    @cached_property
    def points(self) -> Array:
        return np.asarray(self.low + self.step * self.codes)

    def in_sigmas(self, X: Matrix) -> Array:
        chosen = dense_columns(X, self.features).astype(float, copy=False)
        chosen *= self.factors
        return chosen

    def sums(self, X: Matrix, error: float = 0.0) -> Array:
        return self._term.sums(self.in_sigmas(X), error)

    @property
    def doubt(self) -> float:
        return self._term.doubt

    def check(self, shape: Shape) -> None:
        check_places(self.features, shape.width, "landmarks")
        for array in (self.factors, self.low, self.step):
            check_array(array, self.features.shape, "landmarks")
        check_array(self.codes, (len(self.weights), len(self.features)), "landmarks", np.uint8)
        require(self.kernel.is_euclidean, "kernel")
        self._term.check(shape)

    def onnx(self, graph: Graph, X: str) -> str:
        return self._term.onnx(graph, graph("Mul", graph("Gather", X, self.features, axis=1), self.factors))

    def nanoseconds(self, values: float, sparse: bool) -> float:
        return self._term.nanoseconds(len(self.features), sparse=False)

    @cached_property
    def _term(self) -> KernelTerm:
        return KernelTerm(self.kernel, self.points, self.weights, floored=True)
