"""The contract of a term, and the checks that terms share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from svmcli.core.dataset import Array, Matrix
from svmcli.features.scaler import METHODS, Scaler

if TYPE_CHECKING:
    from svmcli.io.onnx import Graph

LARGEST = 1e150  # no fit gives more, and the product of two such numbers is still finite


class Shape(NamedTuple):
    """What a term must fit."""

    width: int  # of a scaled row
    outputs: int
    classes: int
    reads_text: bool


class Term(ABC):
    """A frozen dataclass, whose fields are what the model file holds of it. It takes scaled rows."""

    name: ClassVar[str]
    weights: Array  # with a column for each output

    @abstractmethod
    def sums(self, X: Matrix, error: float = 0.0) -> Array:
        """What it adds to the scores, shaped (rows, outputs). It may use float32 if `doubt` is within `error`."""

    def with_weights(self, weights: Array) -> Self:
        return replace(self, weights=weights)  # type: ignore[type-var]

    @property
    def doubt(self) -> float:
        """How far float32 could move a sum; 0 if it never uses float32."""
        return 0.0

    @abstractmethod
    def check(self, shape: Shape) -> None:
        """Raise ValueError if it is damaged."""

    @abstractmethod
    def onnx(self, graph: Graph, X: str) -> str:
        """`sums`, as a value of the graph."""

    @abstractmethod
    def nanoseconds(self, values: float, sparse: bool) -> float:
        """About what a row of so many stored values costs."""

    def in_sigmas(self, X: Matrix) -> Matrix | None:
        """The features between which a kernel measures distance, if one does."""
        return None


def require(sound: object, part: str) -> None:
    if not sound:
        raise ValueError(f"the {part} does not fit the rest of the model")


def check_array(
    array: Any, shape: tuple[int, ...], part: str, dtype: type[Any] = np.float64, largest: float = LARGEST
) -> None:
    require(array.shape == shape and array.dtype == dtype and (np.abs(array) < largest).all(), part)


def check_places(places: Array, width: int, part: str) -> None:
    """Numbers of features, among so many."""
    check_array(places, (places.size,), part, np.int64)
    require(((places >= 0) & (places < width)).all(), part)


def check_scaler(scaler: Scaler, width: int) -> None:
    require(scaler.method in METHODS, "scaling method")
    for array in (scaler.offset, scaler.factor, scaler.knee, scaler.factor if scaler.bend is None else scaler.bend):
        check_array(array, (width,), "scaling", largest=np.inf)
    if ramps := scaler.ramps:
        check_places(ramps.sources, width, "scaling")
        for array in (ramps.origin, ramps.low, ramps.high, ramps.slope):
            check_array(array, ramps.sources.shape, "scaling", largest=np.inf)
