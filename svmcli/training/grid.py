"""The settings that a search may try: a ladder of values for C and for each of the kernel's parameters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from svmcli.core.dataset import Matrix, is_sparse, squared_norms
from svmcli.core.options import TrainOptions
from svmcli.model.kernels import KERNELS, Kernel
from svmcli.solvers.base import Problem, Setting

C_STEPS = range(-6, 11)  # half-decades around the natural unit of C
WIDTH_STEPS = range(-10, 15)  # doublings of gamma around one over the median squared distance
PRICE_OF_C = 0.005  # for each half-decade above the unit: large C is slow and unsteady
PRICE_OF_LOGARITHM = 0.03  # it makes a model harder to read, and svm-scale cannot repeat it


@dataclass(frozen=True)
class Axis:
    """`starts` are the places that the first sweep tries. In a `listed` axis every value is a neighbour."""

    values: tuple[Any, ...]
    starts: tuple[int, ...]
    listed: bool = False

    @staticmethod
    def of(values: Sequence[Any]) -> Axis:
        distinct = tuple(sorted(set(values)))
        return Axis(distinct, tuple(range(len(distinct))), listed=True)

    def neighbours(self, place: int, stride: int = 1) -> list[int]:
        places = range(len(self.values)) if self.listed else (place + stride, place - stride)
        return [other for other in places if other != place and 0 <= other < len(self.values)]


class Point(NamedTuple):
    """A place on each axis of one scaling's grid. C's comes last."""

    scaling: str
    places: tuple[int, ...]

    def moved(self, axis: int, place: int) -> Point:
        places = list(self.places)
        places[axis] = place
        return Point(self.scaling, tuple(places))


class Grid:
    """The axes under one scaling, centred on what `sample`, a few hundred scaled rows, suggests."""

    def __init__(
        self, scaling: str, sample: Matrix, kernel: str, route: str, options: TrainOptions, problem: Problem
    ) -> None:
        self.scaling, self._sample, self._kernel = scaling, sample, KERNELS[kernel]()
        self._route, self._problem, self._units = route, problem, dict[Kernel, int]()
        self._C_is_given = bool(options.C) or problem.task == "outliers"
        self._C_is_given |= problem.task == "classify" and problem.nu is not None
        self.axes = {name: self._axis(name, options) for name in self._kernel.parameters()}
        starts = (C_STEPS.index(0), C_STEPS.index(2))
        self.axes["C"] = Axis.of(options.C or [1.0]) if self._C_is_given else Axis(tuple(C_STEPS), starts)

    def is_open(self) -> bool:
        return any(len(axis.values) > 1 for axis in self.axes.values())

    def starts(self) -> list[Point]:
        return [Point(self.scaling, places) for places in product(*(a.starts for a in self.axes.values()))]

    def middle(self) -> Point:
        return Point(self.scaling, tuple(axis.starts[(len(axis.starts) - 1) // 2] for axis in self.axes.values()))

    def along(self, point: Point, axis: int, stride: int = 1) -> list[Point]:
        ladder = list(self.axes.values())[axis]
        return [point.moved(axis, place) for place in ladder.neighbours(point.places[axis], stride)]

    def moves(self, point: Point, forward_only: bool) -> list[list[Point]]:
        """The neighbours of a point, in groups to try in turn. Those of one group share a kernel where they can."""
        axes = list(self.axes.values())
        forward: list[list[Point]] = []
        back: list[list[Point]] = []
        for axis, name in enumerate(self.axes):
            for neighbour in self.along(point, axis):
                step, group = neighbour.places[axis] - point.places[axis], [neighbour]
                if name == "gamma" and not axes[axis].listed and not axes[-1].listed:
                    # Good settings lie on a ridge, where a narrower kernel goes with a smaller C.
                    group += [p for p in self.along(neighbour, -1) if p.places[-1] == point.places[-1] - step]
                (forward if step > 0 or axes[axis].listed else back).append(group)
        return forward if forward_only else forward + back

    def is_narrower(self, point: Point, other: Point) -> bool:
        """By more than the one step that a climb would try anyway."""
        gaussian = bool(self._kernel.sigma)
        return gaussian and point.scaling == other.scaling and point.places[0] > other.places[0] + 1

    def price(self, point: Point) -> float:
        """The share of the error that a point must remove, to be preferred to a plainer one."""
        large_C = 0 if self._C_is_given else max(C_STEPS[point.places[-1]], 0)
        return PRICE_OF_C * large_C + PRICE_OF_LOGARITHM * (self.scaling == "log")

    def setting(self, point: Point, landmarks: int | None) -> Setting:
        values = {name: axis.values[place] for (name, axis), place in zip(self.axes.items(), point.places, strict=True)}
        C = values.pop("C")
        kernel = self._kernel.with_parameters(**values)
        if not self._C_is_given:
            decade, half = divmod(C + self._unit_of_C(kernel), 2)
            C = float(f"{1 + 2 * half}e{decade}")  # the course's ladder: 0.1, 0.3, 1, 3, 10
        return Setting(self.scaling, kernel, C, landmarks)

    def edges(self, point: Point) -> list[str]:
        """The parameters whose chosen value is the first or last of an ordered ladder."""
        return [
            name
            for (name, axis), place in zip(self.axes.items(), point.places, strict=True)
            if name in ("C", "gamma") and len(axis.values) > 1 and place in (0, len(axis.values) - 1)
        ]

    def _unit_of_C(self, kernel: Kernel) -> int:
        """In half-decades. C trades against the size of the kernel's values, and of a regression's errors."""
        if kernel not in self._units:
            unit = 0.3 if self._route == "neural" else 1.0
            if self._route != "neural" and not kernel.sigma and kernel.name != "sigmoid":
                sample = self._sample[:128]
                if self._route == "linear" and not is_sparse(sample):
                    sample = sample - sample.mean(axis=0)
                size = float(kernel.diagonal(sample).mean())
                unit = 1 / size if 0 < size < math.inf else 1.0
            if self._problem.task == "regress" and self._problem.loss == "hinge":
                unit *= self._problem.target_spread
            self._units[kernel] = round(2 * math.log10(unit))
        return self._units[kernel]

    def _axis(self, name: str, options: TrainOptions) -> Axis:
        kernel = self._kernel.name
        if given := getattr(options, name, ()):
            return Axis.of(given)
        if name == "positional":
            return Axis.of([False, True])
        if name == "degree":
            return Axis.of([2, 3, 4]) if kernel == "polynomial" else Axis(tuple(range(1, 9)), (2, 4))
        if bool(self._kernel.sigma):
            measure = self._kernel.measure(self._sample)
            distances = measure.pairs(measure.embed(self._sample), slice(None))
            typical = _typical(distances[distances > 1e-9 * distances.max()])
            sigmas = (_rounded(math.sqrt(typical / 2 / 2.0**step)) for step in WIDTH_STEPS)
            values = tuple(float(f"{0.5 / sigma**2:.14g}") for sigma in sigmas)
            return Axis(values, tuple(WIDTH_STEPS.index(step) for step in (-2, 0, 2, 4)))
        length = _typical(squared_norms(self._sample))
        if kernel == "sigmoid":
            gammas = tuple(_rounded(2.0**step / length) for step in range(-8, 5))
            return Axis.of([-1.0, 0.0]) if name == "coef0" else Axis(gammas, (5, 7))
        if name == "gamma":
            return Axis.of([1.0])
        # The polynomial's coef0, beside the usual x . l, sets how much the lower powers count.
        gamma = options.gamma[0] if options.gamma else 1.0
        return Axis((0.0, *(_rounded(gamma * length * 4.0**step) for step in range(-3, 4))), (3, 5))


def _typical(sizes: Any) -> float:
    sizes = sizes[sizes > 0]
    return float(np.clip(np.median(sizes), 1e-200, 1e200)) if len(sizes) else 1.0


def _rounded(value: float) -> float:
    """Three digits: a value that the user can type back."""
    return float(f"{value:.3g}")
