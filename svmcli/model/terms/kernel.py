"""The course's kernel model: a weight for the similarity to each support vector or landmark."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, pairwise
from typing import TYPE_CHECKING

import numpy as np

from svmcli.core.dataset import Array, Matrix, dense, is_sparse, spans
from svmcli.core.errors import SvmcliError
from svmcli.core.limits import MAX_DEGREE
from svmcli.core.threads import parallel_map
from svmcli.model.kernels import SMALLEST_EXPONENT, Kernel
from svmcli.model.pairwise import Products
from svmcli.model.terms.base import Shape, Term, check_array, require

if TYPE_CHECKING:
    from svmcli.io.onnx import Graph

# A tile of similarities this size stays in the processor's cache between the steps that touch it.
TILE_ROWS, TILE_CENTRES = 256, 512
# Rounding errors add like a random walk; this factor leaves room for the unlucky ones.
SAFETY = 10
ROUGH_SIMILARITY = 0.02  # its error at worst, in float32: only a row that lies on a centre has so much
FAR_SIMILARITY = 1e-3
MOST_ONNX_BYTES = 2_000_000_000  # the limit of a protocol buffer, less room for the graph


@dataclass(frozen=True, eq=False)
class KernelTerm(Term):
    """The kernel sees as many leading features as the centres have.

    With `groups`, it is one-vs-one. Centres then come class by class, so many from each, and a centre has only k - 1
    weights: one against each other class, in order.
    """

    name = "kernel"
    kernel: Kernel
    centres: Matrix
    weights: Array
    groups: Array | None = None
    floored: bool = False  # earlier formats kept the kernel's floor even where it decided the answer

    def sums(self, X: Matrix, error: float = 0.0) -> Array:
        X = self._own(X)
        if error and self._quick_measure and self.doubt <= error:
            return self._sums(X, self._quick_measure)
        sums = self._sums(X, self._measure)
        # Far from every centre, and with no bias to speak of, the kernel's floor would decide the sign.
        faint = np.flatnonzero((np.abs(sums) < self._floor_doubt).any(axis=1))
        if len(faint) and not self.floored:
            sums[faint] = self._sums(X[faint], self._measure, exactly=True)
        return sums

    @cached_property
    def doubt(self) -> float:
        length = max(float(np.linalg.norm(self.weights[run], axis=0).max()) for run in self.group_runs)
        return length * self.kernel.float32_error(self._quick_measure, SAFETY) if self._quick_measure else 0.0

    def count_far(self, X: Matrix) -> int:
        """How many rows resemble no centre."""
        if not self.kernel.sigma:
            return 0
        start, embedded = 0, self._measure.embed(self._own(X))
        # Nearly every row is cleared by the first few centres.
        while embedded.shape[0] and start < len(self.weights):
            run = slice(start, start := start + min(start + 16, TILE_CENTRES))
            nearest = self._measure.pairs(embedded, run).min(axis=1)
            embedded = embedded[np.flatnonzero(self.kernel.finish(nearest) < FAR_SIMILARITY)]
        return int(embedded.shape[0])

    def in_sigmas(self, X: Matrix) -> Matrix | None:
        return self._own(X) / self.kernel.sigma if self.kernel.sigma else None

    def primal_weights(self) -> Array:
        """Theta, under the linear kernel: the weighted sum of the support vectors."""
        weights, runs = self.weights, self.group_runs
        if self.groups is not None:
            weights = np.zeros((len(self.weights), len(self._pairs[0])))
            for column, (earlier, later) in enumerate(combinations(range(len(runs)), 2)):
                weights[runs[earlier], column] = self.weights[runs[earlier], later - 1]
                weights[runs[later], column] = self.weights[runs[later], earlier]
        return np.asarray(self.centres.T @ weights)

    def combine(self, products: Array) -> Array:
        """Sums from each group's `weights.T @ similarities`, given as (groups, weight columns, rows)."""
        if self.groups is None:
            return np.asarray(products[0].T)
        earlier, later = self._pairs
        return np.asarray((products[earlier, later - 1] + products[later, earlier]).T)

    @cached_property
    def group_runs(self) -> list[slice]:
        sizes = [len(self.weights)] if self.groups is None else self.groups
        return [slice(start, stop) for start, stop in pairwise([0, *np.cumsum(sizes).tolist()])]

    def check(self, shape: Shape) -> None:
        count, parameters = len(self.weights), self.kernel.parameters()
        require(self.kernel.reads_text == shape.reads_text, "kernel")
        require(parameters.get("gamma", 1) >= 0 and 0 <= parameters.get("degree", 1) <= MAX_DEGREE, "kernel")
        require(is_sparse(self.centres) or not shape.reads_text, "string kernel")
        require(self.centres.ndim == 2 and self.centres.shape[0] == count, "support vectors")
        require(self.centres.shape[1] <= shape.width, "support vectors")
        values = self.centres.data if is_sparse(self.centres) else self.centres
        check_array(values, values.shape, "support vectors", largest=np.inf)
        if self.groups is not None:
            check_array(self.groups, (shape.classes,), "counts of support vectors", np.int64)
            require(shape.classes > 2 and shape.outputs == len(self._pairs[0]), "counts of support vectors")
            require(min(self.groups) >= 0 and sum(self.groups.tolist()) == count, "counts of support vectors")
        check_array(self.weights, (count, shape.outputs if self.groups is None else shape.classes - 1), "weights")

    def onnx(self, graph: Graph, X: str) -> str:
        count, width = self.centres.shape
        if (size := 8 * (count * width + self.weights.size)) > MOST_ONNX_BYTES:
            raise SvmcliError(
                f"As dense arrays the model takes {size / 1e9:.1f} GB, and an ONNX file holds 2 GB.",
                hint="Use --to libsvm, which keeps sparse data sparse, or train with --route landmarks or linear.",
            )
        if not count:
            return graph("Mul", graph.row_sums(X), 0.0)
        similarities = self.kernel.onnx(graph, graph("Slice", X, [0], [width], [1]), dense(self.centres))
        products = [
            graph("MatMul", graph("Slice", similarities, [run.start], [run.stop], [1]), self.weights[run])
            for run in self.group_runs
        ]
        if self.groups is None:
            return products[0]
        joined, others, (earlier, later) = graph("Concat", *products, axis=1), len(products) - 1, self._pairs
        places = earlier * others + later - 1, later * others + earlier
        return graph("Add", *(graph("Gather", joined, at, axis=1) for at in places))

    def nanoseconds(self, values: float, sparse: bool) -> float:
        kernel = self.kernel
        per_value = 4 if kernel.needs_non_negative or kernel.reads_text else 1 if sparse else 0.06
        per_centre = 5 + (values if sparse else self.centres.shape[1]) * per_value + 0.1 * self.weights.shape[1]
        return float(len(self.weights) * per_centre + 1000 * values * kernel.reads_text)

    def _own(self, X: Matrix) -> Matrix:
        return X if X.shape[1] == self.centres.shape[1] else X[:, : self.centres.shape[1]]

    def _sums(self, X: Matrix, measure: Products, exactly: bool = False) -> Array:
        finish = self.kernel.finish_exactly if exactly else self.kernel.finish
        weights = self.weights.astype(measure.dtype, copy=False)
        width = TILE_CENTRES * measure.stretch
        widest = max(run.stop - run.start for run in self.group_runs)
        # A tile's products, one for each weight column of each group, must stay small too.
        height = TILE_ROWS * TILE_CENTRES // max(widest, len(self.group_runs) * weights.shape[1] // 2, 1)
        height = min(max(height, TILE_ROWS), 4096)

        def sum_tiles(embedded: Matrix) -> Array:
            products = np.zeros((len(self.group_runs), weights.shape[1], embedded.shape[0]), weights.dtype)
            for product, group in zip(products, self.group_runs, strict=True):
                for start in range(group.start, group.stop, width):
                    tile = slice(start, min(start + width, group.stop))
                    product += (finish(measure.pairs(embedded, tile)) @ weights[tile]).T
            return self.combine(products).T

        def sum_block(rows: slice) -> list[Array]:
            embedded = measure.embed(X[rows])
            return [sum_tiles(embedded[run]) for run in spans(embedded.shape[0], height)]

        if X.shape[0] <= height:
            return sum_tiles(measure.embed(X)).T
        # Threads lose time at every small step, so narrow rows are embedded several tiles at a time.
        tiles = min(max(X.shape[0] // (8 * height), 1), 8) if X.shape[1] < TILE_ROWS else 1
        return np.hstack(list(chain(*parallel_map(sum_block, spans(X.shape[0], height * tiles))))).T

    @cached_property
    def _pairs(self) -> tuple[Array, ...]:
        return np.triu_indices(len(self.group_runs), 1)

    @cached_property
    def _floor_doubt(self) -> float:
        return float(SAFETY * np.exp(SMALLEST_EXPONENT) * np.abs(self.weights).sum())

    @cached_property
    def _measure(self) -> Products:
        return self.kernel.measure(self.centres)

    @cached_property
    def _quick_measure(self) -> Products | None:
        return self.kernel.float32_measure(self.centres, ROUGH_SIMILARITY)
