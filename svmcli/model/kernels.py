"""The kernels. Each is a measure between rows (see `measures`) and a cheap function of it."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import numpy as np

from svmcli.core.dataset import Array, Matrix, spans
from svmcli.model import pairwise as measures

# exp(-40) is as good as zero, and its square is still a normal float32: smaller values slow BLAS down.
SMALLEST_EXPONENT = -40.0


@dataclass(frozen=True)
class Kernel:
    """No kernel, in the course's words: x . l"""

    name: ClassVar[str] = "linear"
    stock_type: ClassVar[int | None] = 0  # LIBSVM's -t, where it has this kernel
    needs_non_negative: ClassVar[bool] = False

    def measure(self, centres: Matrix, dtype: type[Any] = np.float64) -> measures.Products:
        return measures.Products(centres, dtype)

    def finish(self, measured: Array) -> Array:
        """Turn measures into similarities, overwriting them."""
        return measured

    def measure_key(self) -> object:
        """Equal for kernels that share a measure."""
        return self.name

    def matrix(self, rows: Matrix, centres: Matrix) -> Array:
        """The similarity of every row to every centre, shaped (rows, centres)."""
        measure = self.measure(centres)
        return self.finish(measure.pairs(measure.embed(rows), slice(None)))

    def diagonal(self, rows: Matrix) -> Array:
        runs = spans(rows.shape[0], 128)
        return np.concatenate([self.matrix(rows[run], rows[run]).diagonal() for run in runs])

    def parameters(self) -> dict[str, Any]:
        return asdict(self)

    def with_parameters(self, **parameters: Any) -> Kernel:
        return replace(self, **parameters)


@dataclass(frozen=True)
class Gaussian(Kernel):
    """exp(-|x - l|^2 / (2 sigma^2)), where gamma = 1 / (2 sigma^2)"""

    name = "gaussian"
    stock_type: ClassVar[int | None] = 2
    gamma: float = 1.0

    def measure(self, centres: Matrix, dtype: type[Any] = np.float64) -> measures.Products:
        return measures.Distances(centres, dtype)

    def finish(self, measured: Array) -> Array:
        measured *= -self.gamma
        # Rounding can leave the distance between equal points just below zero.
        measured.clip(SMALLEST_EXPONENT, 0.0, out=measured)
        return np.exp(measured, out=measured)


@dataclass(frozen=True)
class ChiSquare(Gaussian):
    """exp(-gamma * sum((x - l)^2 / (x + l)))"""

    name = "chi-square"
    stock_type = None
    needs_non_negative = True

    def measure(self, centres: Matrix, dtype: type[Any] = np.float64) -> measures.Products:
        return measures.ChiSquares(centres, dtype)


@dataclass(frozen=True)
class Polynomial(Kernel):
    """(gamma * x . l + coef0)^degree"""

    name = "polynomial"
    stock_type = 1
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    def finish(self, measured: Array) -> Array:
        with np.errstate(over="ignore"):  # callers refuse infinite similarities
            factor = measured * self.gamma + self.coef0
            measured.fill(1)
            for _ in range(self.degree):  # far quicker than `**`, which calls pow()
                measured *= factor
        return measured


@dataclass(frozen=True)
class Sigmoid(Kernel):
    """tanh(gamma * x . l + coef0). Not a Mercer kernel."""

    name = "sigmoid"
    stock_type = 3
    gamma: float = 1.0
    coef0: float = 0.0

    def finish(self, measured: Array) -> Array:
        measured *= self.gamma
        measured += self.coef0
        return np.tanh(measured, out=measured)


@dataclass(frozen=True)
class Intersection(Kernel):
    """sum(min(x, l))"""

    name = "intersection"
    stock_type = None
    needs_non_negative = True

    def measure(self, centres: Matrix, dtype: type[Any] = np.float64) -> measures.Products:
        return measures.Overlaps(centres, dtype)


@dataclass(frozen=True)
class String(Kernel):
    """The cosine between counts of substrings of up to `degree` characters."""

    name = "string"
    stock_type = None
    degree: int = 3
    positional: bool = False

    def measure(self, centres: Matrix, dtype: type[Any] = np.float64) -> measures.Products:
        return measures.Substrings(centres, dtype, self.degree, self.positional)

    def measure_key(self) -> object:
        return self


KERNELS: dict[str, type[Kernel]] = {
    kernel.name: kernel for kernel in (Kernel, Gaussian, Polynomial, Sigmoid, ChiSquare, Intersection, String)
}


def sigma_of(kernel: Kernel) -> float | None:
    return float(f"{math.sqrt(0.5 / kernel.gamma):.12g}") if isinstance(kernel, Gaussian) else None


def float32_error(kernel: Kernel, measure: measures.Products) -> float:
    """About how far float32 could move one similarity. Only the Gaussian's error is bounded."""
    if not isinstance(measure, measures.Distances) or not isinstance(kernel, Gaussian):
        return math.inf
    error = 1e-7 * (1 + 2 * kernel.gamma * float(measure.norms.max(initial=0)))
    return error if 1e-30 < kernel.gamma < 1e30 and math.isfinite(error) else math.inf


def float64_error(kernel: Kernel, centres: Matrix) -> float:
    """About how far rounding moves a typical similarity, where the centres lie very many sigmas apart."""
    if not isinstance(kernel, Gaussian) or kernel.stock_type is None or not centres.shape[0]:
        return 0.0
    norms = measures.Distances(centres[:: centres.shape[0] // 200 + 1], np.float64).norms
    return 2e-16 * kernel.gamma * float(np.median(norms))


def float32_measure(kernel: Kernel, centres: Matrix, allowed_error: float = 1.0) -> measures.Products | None:
    """A float32 measure, if its error stays within bounds."""
    if kernel.name != "gaussian":
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        measure = kernel.measure(centres, np.float32)
    return measure if float32_error(kernel, measure) <= allowed_error else None


def quickest_measure(kernel: Kernel, centres: Matrix, allowed_error: float) -> measures.Products:
    return float32_measure(kernel, centres, allowed_error) or kernel.measure(centres)
