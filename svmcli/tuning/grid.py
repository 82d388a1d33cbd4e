"""The settings that a search may try: a ladder of values for C and for each of the kernel's parameters."""

from __future__ import annotations

import math
from itertools import product
from typing import NamedTuple

from svmcli.core.axis import Axis
from svmcli.core.examples import Examples
from svmcli.core.options import TrainOptions
from svmcli.model.kernels import Kernel, Linear
from svmcli.solvers.base import Plan
from svmcli.solvers.problem import Setting
from svmcli.tuning.svm import SVM, Family

C_STEPS = range(-6, 11)  # half-decades around the natural unit of C
PRICE_OF_C = 0.005  # for each half-decade above the unit: large C is slow and unsteady
PRICE_OF_LOGARITHM = 0.08  # it makes a model harder to read, and svm-scale cannot repeat it


class Point(NamedTuple):
    """A place on each axis of one scaling's grid. C's comes last."""

    scaling: str
    places: tuple[int, ...]

    def moved(self, axis: int, place: int) -> Point:
        places = list(self.places)
        places[axis] = place
        return Point(self.scaling, tuple(places))


class Grid:
    """The axes under one scaling, centred on what a few hundred of the rows suggest."""

    def __init__(self, scaling: str, family: Family, rows: Examples, plan: Plan, options: TrainOptions) -> None:
        self.scaling, self.family, self._kernel = scaling, family, (plan.kernel or Linear)()
        self._sample, self._units = family.some_rows(rows), dict[Kernel, int]()
        # Where the answers are classes, nu takes the place of C.
        self._C_is_given = bool(options.C) or (plan.task.has_classes and family.problem.nu is not None)
        self.axes: dict[str, Axis] = {}
        given = {"gamma": options.gamma or tuple(map(self._kernel.gamma_of, options.sigma))}
        for name in self._kernel.parameters():
            values = given.get(name) or getattr(options, name, ())
            known = self._kernel.with_parameters(**{before: axis.values[0] for before, axis in self.axes.items()})
            self.axes[name] = Axis.of(values) if values else known.axis(name, self._sample.X)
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
        return bool(self._kernel.sigma) and point.scaling == other.scaling and point.places[0] > other.places[0] + 1

    def price(self, point: Point) -> float:
        """The share of the error that a point must remove, to be preferred to a plainer one."""
        return PRICE_OF_C * self.closeness(point) + PRICE_OF_LOGARITHM * (self.scaling == "log")

    def closeness(self, point: Point) -> int:
        """Of the fit: the half-decades by which a tuned C lies above its unit."""
        return 0 if self._C_is_given else max(C_STEPS[point.places[-1]], 0)

    def estimator(self, point: Point, landmarks: int | None) -> SVM:
        values = {name: axis.values[place] for (name, axis), place in zip(self.axes.items(), point.places, strict=True)}
        C = values.pop("C")
        kernel = self._kernel.with_parameters(**values)
        if not self._C_is_given:
            decade, half = divmod(C + self._unit_of_C(kernel), 2)
            C = float(f"{1 + 2 * half}e{decade}")  # the course's ladder: 0.1, 0.3, 1, 3, 10
        return SVM(self.family, Setting(kernel, C, landmarks))

    def edges(self, point: Point) -> dict[str, Point]:
        """The parameters whose value is the first or last of an ordered ladder, each with the point one step inside."""
        return {
            name: point.moved(number, 1 if place == 0 else place - 1)
            for number, ((name, axis), place) in enumerate(zip(self.axes.items(), point.places, strict=True))
            if name in ("C", "gamma") and len(axis.values) > 1 and place in (0, len(axis.values) - 1)
        }

    def _unit_of_C(self, kernel: Kernel) -> int:
        """In half-decades."""
        if kernel not in self._units:
            self._units[kernel] = round(2 * math.log10(self.family.unit_of_C(Setting(kernel, 1), self._sample)))
        return self._units[kernel]
