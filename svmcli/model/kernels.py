"""The kernels. Each is a measure between rows (see `pairwise`) and a cheap function of it.

All that other code knows of a kernel is declared here, so a new one is a class and its entry in `KERNELS`.
"""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from svmcli.core.axis import Axis
from svmcli.core.dataset import Array, Matrix, spans, squared_norms
from svmcli.core.errors import SvmcliError, UsageError
from svmcli.model import pairwise

if TYPE_CHECKING:
    from svmcli.io.onnx import Graph

# exp(-40) is as good as zero, and its square is still a normal float32: smaller values slow BLAS down.
SMALLEST_EXPONENT = -40.0
WIDTH_STEPS = range(-10, 15)  # halvings of sigma squared, around the median squared distance


@dataclass(frozen=True)
class Kernel:
    """The contract. A subclass's fields are its parameters, under the names of their options."""

    name: ClassVar[str]
    title: ClassVar[str]  # as a sentence spells it
    stock_type: ClassVar[int | None] = None  # LIBSVM's -t, where it has this kernel
    stock_name: ClassVar[str | None] = None  # in LIBSVM's model files
    is_linear: ClassVar[bool] = False  # so the support vectors add up to one weight for each feature
    is_euclidean: ClassVar[bool] = False  # a function of the Euclidean distance alone
    is_bounded: ClassVar[bool] = False  # no value is above 1, however long the rows
    is_mercer: ClassVar[bool] = True
    parts_from_origin: ClassVar[bool] = False  # in a one-class model, so the rows must not surround the origin
    needs_non_negative: ClassVar[bool] = False
    reads_text: ClassVar[bool] = False

    def measure(self, centres: Matrix, dtype: type[Any] = np.float64) -> pairwise.Products:
        return pairwise.Products(centres, dtype)

    def finish(self, measured: Array) -> Array:
        """Turn measures into similarities, overwriting them."""
        return measured

    def finish_exactly(self, measured: Array) -> Array:
        """As `finish`, with the tiniest similarities as stock LIBSVM computes them."""
        return self.finish(measured)

    def measure_key(self) -> object:
        """Equal for kernels that share a measure."""
        return self.name

    def axis(self, parameter: str, sample: Matrix) -> Axis:
        """The values to search for a parameter, given a few hundred scaled rows and the parameters before it."""
        return Axis.of([getattr(self, parameter)])

    def onnx(self, graph: Graph, X: str, centres: Array) -> str:
        """The similarities of the rows `X` to the centres, as a value of the graph."""
        raise SvmcliError(
            f"The {self.name} kernel cannot be exported to ONNX.",
            hint="Use `svmcli predict`, or train with another --kernel, such as gaussian.",
        )

    def onnx_of_distances(self, graph: Graph, squares: str) -> str:
        """`finish`, for a kernel of the Euclidean distance."""
        raise NotImplementedError

    @property
    def sigma(self) -> float | None:
        return None

    @classmethod
    def gamma_of(cls, sigma: float) -> float:
        raise UsageError(f"The {cls.name} kernel has no width, so no --sigma.", "Use --gamma.")

    def float32_error(self, measure: pairwise.Products, safety: float = 1.0) -> float:
        """About how far `safety` times float32's rounding could move one similarity; infinite if that has no bound."""
        return math.inf

    def float32_measure(self, centres: Matrix, allowed_error: float = 1.0) -> pairwise.Products | None:
        """A float32 measure, if its error stays within bounds."""
        if not self.is_euclidean:
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            measure = self.measure(centres, np.float32)
        return measure if self.float32_error(measure) <= allowed_error else None

    def quickest_measure(self, centres: Matrix, allowed_error: float) -> pairwise.Products:
        return self.float32_measure(centres, allowed_error) or self.measure(centres)

    def float64_error(self, centres: Matrix) -> float:
        """About how far rounding moves a typical similarity, where the centres lie very many sigmas apart."""
        if not (self.is_euclidean and self.sigma and centres.shape[0]):
            return 0.0
        norms = pairwise.Distances(centres[:: centres.shape[0] // 200 + 1], np.float64).norms
        return 1e-16 * float(np.median(norms)) / self.sigma**2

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
class Linear(Kernel):
    """No kernel, in the course's words: x . l"""

    name = title = stock_name = "linear"
    stock_type = 0
    is_linear = parts_from_origin = True

    def onnx(self, graph: Graph, X: str, centres: Array) -> str:
        return graph("MatMul", X, centres.T)


@dataclass(frozen=True)
class Decaying(Kernel):
    """exp(-gamma * distance), where the measure is a squared distance and gamma follows from a width, sigma."""

    is_bounded = True
    gamma: float = 1.0

    def measure(self, centres: Matrix, dtype: type[Any] = np.float64) -> pairwise.Products:
        return pairwise.Distances(centres, dtype)

    def finish(self, measured: Array) -> Array:
        measured *= -self.gamma
        # Rounding can leave the distance between equal points just below zero.
        measured.clip(SMALLEST_EXPONENT, 0.0, out=measured)
        return np.exp(measured, out=measured)

    def finish_with_slopes(self, measured: Array) -> tuple[Array, Array]:
        """The similarities, and how fast each falls as the squared distance grows."""
        similarities = self.finish(measured)
        return similarities, self.gamma * similarities

    def axis(self, parameter: str, sample: Matrix) -> Axis:
        measure = self.measure(sample)
        distances = measure.pairs(measure.embed(sample), slice(None))
        typical = _typical(distances[distances > 1e-9 * distances.max()])
        sigmas = (_rounded(math.sqrt(typical / 2 / 2.0**step)) for step in WIDTH_STEPS)
        return Axis(tuple(map(self.gamma_of, sigmas)), tuple(WIDTH_STEPS.index(step) for step in (-2, 0, 2, 4)))

    @property
    def sigma(self) -> float | None:
        return float(f"{math.sqrt(0.5 / self.gamma):.12g}") if self.gamma > 1e-300 else None

    @classmethod
    def gamma_of(cls, sigma: float) -> float:
        # Rounding makes --sigma 0.1 and --gamma 50 the very same model.
        return float(f"{0.5 / sigma**2:.14g}")


@dataclass(frozen=True)
class Gaussian(Decaying):
    """exp(-|x - l|^2 / (2 sigma^2)), where gamma = 1 / (2 sigma^2)"""

    name, title = "gaussian", "Gaussian"
    stock_type, stock_name = 2, "rbf"
    is_euclidean = True

    def finish_exactly(self, measured: Array) -> Array:
        return np.exp(-self.gamma * np.maximum(measured, 0), out=measured)

    def float32_error(self, measure: pairwise.Products, safety: float = 1.0) -> float:
        error = 1e-7 * safety * (1 + 2 * self.gamma * _longest(measure))
        return error if 1e-30 < self.gamma < 1e30 and math.isfinite(error) else math.inf

    def onnx(self, graph: Graph, X: str, centres: Array) -> str:
        return self.onnx_of_distances(graph, _onnx_squared_distances(graph, X, centres))

    def onnx_of_distances(self, graph: Graph, squares: str) -> str:
        return graph("Exp", graph("Mul", graph("Max", squares, 0.0), -self.gamma))


@dataclass(frozen=True)
class Laplace(Decaying):
    """exp(-|x - l| / sigma), where gamma = 1 / sigma"""

    name, title = "laplace", "Laplace"
    is_euclidean = True

    def finish(self, measured: Array) -> Array:
        return super().finish(np.sqrt(measured.clip(0, np.inf, out=measured), out=measured))

    def finish_with_slopes(self, measured: Array) -> tuple[Array, Array]:
        distances = np.sqrt(np.abs(measured, out=measured), out=measured)
        similarities = super().finish(distances.copy())
        distances += 0.005 / self.gamma  # the slope has no bound at 0
        distances *= 2 / self.gamma
        return similarities, np.divide(similarities, distances, out=distances)

    @property
    def sigma(self) -> float | None:
        return float(f"{1 / self.gamma:.12g}") if self.gamma > 1e-300 else None

    @classmethod
    def gamma_of(cls, sigma: float) -> float:
        return float(f"{1 / sigma:.14g}")

    def float32_error(self, measure: pairwise.Products, safety: float = 1.0) -> float:
        """The square root magnifies the rounding of distances near zero."""
        error = 1e-7 * safety + self.gamma * math.sqrt(2e-7 * safety * _longest(measure))
        return error if 1e-15 < self.gamma < 1e15 and math.isfinite(error) else math.inf

    def onnx(self, graph: Graph, X: str, centres: Array) -> str:
        return self.onnx_of_distances(graph, _onnx_squared_distances(graph, X, centres))

    def onnx_of_distances(self, graph: Graph, squares: str) -> str:
        exponent = graph("Mul", graph("Sqrt", graph("Max", squares, 0.0)), -self.gamma)
        return graph("Exp", graph("Max", exponent, SMALLEST_EXPONENT))


@dataclass(frozen=True)
class ChiSquare(Decaying):
    """exp(-gamma * sum((x - l)^2 / (x + l)))"""

    name = title = "chi-square"
    needs_non_negative = True

    def measure(self, centres: Matrix, dtype: type[Any] = np.float64) -> pairwise.Products:
        return pairwise.ChiSquares(centres, dtype)


@dataclass(frozen=True)
class Polynomial(Kernel):
    """(gamma * x . l + coef0)^degree"""

    name = title = stock_name = "polynomial"
    stock_type = 1
    parts_from_origin = True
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

    def axis(self, parameter: str, sample: Matrix) -> Axis:
        if parameter != "coef0":
            return Axis.of([2, 3, 4] if parameter == "degree" else [1.0])
        # Beside the usual x . l, coef0 sets how much the lower powers count.
        usual = self.gamma * _typical(squared_norms(sample))
        return Axis((0.0, *(_rounded(usual * 4.0**step) for step in range(-3, 4))), (3, 5))

    def onnx(self, graph: Graph, X: str, centres: Array) -> str:
        return graph("Pow", _onnx_products(graph, X, centres, self.gamma, self.coef0), float(self.degree))


@dataclass(frozen=True)
class Sigmoid(Kernel):
    """tanh(gamma * x . l + coef0)"""

    name = title = stock_name = "sigmoid"
    stock_type = 3
    is_bounded = parts_from_origin = True
    is_mercer = False
    gamma: float = 1.0
    coef0: float = 0.0

    def finish(self, measured: Array) -> Array:
        measured *= self.gamma
        measured += self.coef0
        return np.tanh(measured, out=measured)

    def axis(self, parameter: str, sample: Matrix) -> Axis:
        if parameter == "coef0":
            return Axis.of([-1.0, 0.0])
        length = _typical(squared_norms(sample))
        return Axis(tuple(_rounded(2.0**step / length) for step in range(-8, 5)), (5, 7))

    def onnx(self, graph: Graph, X: str, centres: Array) -> str:
        return graph("Tanh", _onnx_products(graph, X, centres, self.gamma, self.coef0))


@dataclass(frozen=True)
class Intersection(Kernel):
    """sum(min(x, l))"""

    name = title = "intersection"
    needs_non_negative = True

    def measure(self, centres: Matrix, dtype: type[Any] = np.float64) -> pairwise.Products:
        return pairwise.Overlaps(centres, dtype)


@dataclass(frozen=True)
class String(Kernel):
    """The cosine between counts of substrings of up to `degree` characters."""

    name = title = "string"
    is_bounded = reads_text = True
    degree: int = 3
    positional: bool = False

    def measure(self, centres: Matrix, dtype: type[Any] = np.float64) -> pairwise.Products:
        return pairwise.Substrings(centres, dtype, self.degree, self.positional)

    def measure_key(self) -> object:
        return self

    def axis(self, parameter: str, sample: Matrix) -> Axis:
        return Axis(tuple(range(1, 9)), (2, 4)) if parameter == "degree" else Axis.of([False, True])


KERNELS: dict[str, type[Kernel]] = {
    kernel.name: kernel for kernel in (Linear, Gaussian, Laplace, Polynomial, Sigmoid, ChiSquare, Intersection, String)
}
STOCK_KERNELS = {kernel.stock_name: kernel for kernel in KERNELS.values() if kernel.stock_name}


def _typical(sizes: Array) -> float:
    sizes = sizes[sizes > 0]
    return float(np.clip(np.median(sizes), 1e-200, 1e200)) if len(sizes) else 1.0


def _rounded(value: float) -> float:
    """Three digits: a value that the user can type back."""
    return float(f"{value:.3g}")


def _longest(measure: pairwise.Products) -> float:
    assert isinstance(measure, pairwise.Distances)
    return float(measure.norms.max(initial=0))


def _onnx_products(graph: Graph, X: str, centres: Array, gamma: float, coef0: float) -> str:
    """Gamma goes into the centres, since onnxruntime would fuse a scalar into the product as a float32."""
    return graph("Add", graph("MatMul", X, gamma * centres.T), float(coef0))


def _onnx_squared_distances(graph: Graph, X: str, centres: Array) -> str:
    """Measuring from the centres' mean keeps the digits of data that lies far from the origin."""
    origin = centres.mean(axis=0)
    X, centres = graph("Sub", X, origin), centres - origin
    distances = graph("Add", graph("MatMul", X, -2 * centres.T), squared_norms(centres))
    return graph("Add", distances, graph.squared_lengths(X))
