"""Similarities among a fit's own rows, which are prepared for BLAS once however often they are asked about."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from svmcli.core.dataset import Array, Matrix, spans
from svmcli.core.threads import parallel_map
from svmcli.model.kernels import Kernel
from svmcli.model.pairwise import Products
from svmcli.model.terms.kernel import TILE_CENTRES, TILE_ROWS
from svmcli.solvers.native.nodes import Gram
from svmcli.solvers.problem import Setting

# With fewer features than this, a measure is no quicker in float32, and mirroring it costs more than computing it.
WIDE = 48
# With more features than this, a similarity costs far more to compute than to keep.
COSTLY = 256
MOST_KEPT_BYTES = 256 << 20


class FitRows:
    """All the rows of a fit. Its class pairs share one float32 measure of them, where the kernel has one."""

    def __init__(self, X: Matrix, setting: Setting) -> None:
        self.X, self.setting = X, setting
        self.quick = setting.kernel.float32_measure(X)


class Similarities:
    """Among some `rows` of a fit, in float32 where that is close enough. Later row numbers count within these."""

    def __init__(self, whole: FitRows, rows: Array, memory: int) -> None:
        self._whole, self._rows = whole, rows
        self._is_all = len(rows) == whole.X.shape[0]
        self._kernel, self.features = whole.setting.kernel, whole.X.shape[1]
        is_costly = self.features > COSTLY or self._kernel.stock_type is None
        self._room = min(memory // 16, MOST_KEPT_BYTES) if is_costly else 0
        quick = whole.quick if whole.quick is None or self._is_all else whole.quick.subset(rows)
        self._quick = None if quick is None else _Products(self._kernel, quick, self._room)
        self._quick_error = np.inf if quick is None else self._kernel.float32_error(quick)

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def X(self) -> Matrix:
        return self._whole.X if self._is_all else self._whole.X[self._rows]

    def gram(self, rows: Array, spare_rows: int = 0) -> Gram:
        size, wide = len(rows), self.features >= WIDE
        # A similarity's error reaches a score multiplied by C.
        measure = self._within(1e-3 / max(self._whole.setting.C, 100) if wide else 0).measure.subset(rows)
        embedded, gram = measure.embedded_centres(), Gram(size + spare_rows)
        width = TILE_CENTRES * measure.stretch

        def fill(run: slice) -> None:
            part = embedded[run]
            for start in range(run.start if wide else 0, size, width):
                tile = self._kernel.finish(measure.pairs(part, slice(start, start + width)))
                gram.write(run.start, start, tile)
                if wide:
                    gram.write(start, run.start, tile.T)

        parallel_map(fill, spans(size, TILE_ROWS))
        return gram

    def times(self, weights: Array, error: float) -> Array:
        """K @ weights, to within about `error`. Weights of zero cost nothing."""
        return self._within(error / (float(np.linalg.norm(weights)) + 1e-30)).times(weights)

    def _within(self, error: float) -> _Products:
        return self._quick if self._quick and self._quick_error <= error else self._exact

    @cached_property
    def _exact(self) -> _Products:
        return _Products(self._kernel, self._kernel.measure(self.X), self._room)


class _Products:
    """The kernel matrix times vectors, at one precision. Rows of the matrix are kept while there is `room`."""

    def __init__(self, kernel: Kernel, measure: Products, room: int) -> None:
        self.measure, self._kernel, self._room = measure, kernel, room
        self._kept: list[tuple[Array, Array]] = []

    def times(self, weights: Array) -> Array:
        measure, total = self.measure, np.zeros(len(weights))
        weights = weights.astype(measure.dtype)
        for rows, similarities in self._kept:
            total += weights[rows] @ similarities
            weights[rows] = 0
        rows = np.flatnonzero(weights)
        if not len(rows):
            return total
        kept = None
        if len(rows) * weights.nbytes <= self._room:
            kept = np.empty((len(rows), len(weights)), measure.dtype)
            self._kept.append((rows, kept))
            self._room -= kept.nbytes
        embedded = measure.subset(rows).embedded_centres()
        parts = [(run, embedded[run], weights[rows[run]]) for run in spans(len(rows), TILE_ROWS)]

        def add(columns: slice) -> None:
            for run, part, part_weights in parts:
                tile = self._kernel.finish(measure.pairs(part, columns))
                total[columns] += part_weights @ tile
                if kept is not None:
                    kept[run, columns] = tile

        stretch = measure.stretch if measure.sparse else max(TILE_ROWS // len(rows), 1)
        parallel_map(add, spans(len(weights), TILE_CENTRES * stretch))
        return total
