"""What every solver is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations, islice
from typing import Any

import numpy as np

from svmcli.core.dataset import Array, Dataset, Matrix, rechunk, spans
from svmcli.core.listener import report_step
from svmcli.core.workers import Deferred, Parts, Workers
from svmcli.model.decision import DecisionFunction
from svmcli.model.kernels import Kernel, Linear
from svmcli.model.tasks import Task


@dataclass(frozen=True)
class Setting:
    """The values that tuning chooses."""

    scaling: str
    kernel: Kernel
    C: float
    landmarks: int | None = None
    grows: bool = False  # the fit chooses the number of landmarks
    cells: bool = False  # local models are added to the landmarks' one
    relative: bool = False  # C is a multiple of the one that is learned with the scaling


@dataclass(frozen=True, eq=False)
class Trend:
    """A linear part beside the kernel."""

    scales: Array  # for each feature, the size that its weight is expected to have
    kernel_width: int  # the kernel sees only this many leading features


@dataclass(frozen=True)
class Output:
    """One score of the model: `positive` against `negative`, or against all the rest. Neither: no classes."""

    positive: int | None = None
    negative: int | None = None
    weights: tuple[float, ...] = ()  # of the negative side and the positive side

    def select(self, y: Array) -> tuple[Array, Array]:
        """The rows that this output learns from, and their targets: -1 and +1, or values."""
        if self.positive is None:
            return np.arange(len(y)), y
        wanted = np.ones(len(y), bool) if self.negative is None else (y == self.negative) | (y == self.positive)
        rows = np.flatnonzero(wanted)
        return rows, np.where(y[rows] == self.positive, 1.0, -1.0)

    def row_weights(self, data: Dataset, rows: Array, targets: Array) -> Array:
        """How much each of the selected rows counts: its class's weight times its own."""
        weights = np.where(targets > 0, self.weights[1], self.weights[0]) if self.weights else np.ones(len(targets))
        return weights if data.weights is None else weights * data.weights[rows]


@dataclass(frozen=True)
class Problem:
    """What stays the same through a whole search."""

    task: Task
    loss: str  # hinge, squared-hinge, logistic or squared; for regression, the hinges' epsilon-insensitive twins
    penalty: str
    multiclass: str
    class_weights: tuple[float, ...]
    tie_order: tuple[int, ...]
    nu: float | None
    epsilon: float
    tolerance: float | None
    memory: int  # for one fit
    seed: int
    target_spread: float = 1.0  # the unit of a regression's errors
    tolerance_unit: float = 1.0  # of LIBSVM's tolerance in the final fit
    rough: bool = False  # a trial in a search needs fewer digits than the final fit
    sharers: int = 1  # how many such fits run at once
    logarithmic: bool = False  # least squares is fitted to the target's logarithm
    least: float | None = None  # and gives no value below this

    @property
    def decision(self) -> str:
        if not self.task.has_classes:
            return "value"
        return "sign" if len(self.tie_order) == 2 else self.multiclass

    def among(self, classes: Array) -> Problem:
        """The same problem, for rows that hold only these classes, numbered afresh."""
        weights = tuple(self.class_weights[label] for label in classes)
        ties = np.argsort([self.tie_order.index(label) for label in classes])
        return replace(self, class_weights=weights, tie_order=tuple(ties.tolist()))

    def outputs(self) -> list[Output]:
        weights = self.class_weights
        if not self.task.learns_classes:
            return [Output()]
        if self.decision == "one-vs-all":
            # As in LIBLINEAR, a class's weight counts in its own problem alone.
            return [Output(label, None, (1.0, weight)) for label, weight in enumerate(weights)]
        return [Output(b, a, (weights[a], weights[b])) for a, b in combinations(range(len(weights)), 2)]

    def decision_function(
        self,
        weights: Array,
        bias: Array,
        kernel: Kernel = Linear(),  # noqa: B008 (frozen)
        centres: Matrix | None = None,
        groups: Array | None = None,
    ) -> DecisionFunction:
        return DecisionFunction(
            self.decision, weights, bias, np.array(self.tie_order, np.int64), kernel, centres, groups
        )


def _as_it_is(data: Dataset, start: int = 0) -> Dataset:
    return data


@dataclass(frozen=True)
class Examples:
    """Training rows. `sample` is scaled, and is all of them, unless `blocks` is there to stream them."""

    sample: Dataset
    count: int
    blocks: Callable[[], Iterable[Dataset]] | None = None
    workers: Workers = field(default_factory=Workers)
    # The same rows as `blocks`, where the workers can read them: by the number of each part's first row.
    readers: Mapping[int, Callable[[], Dataset]] = field(default_factory=dict)
    trend: Trend | None = None
    fits_in_memory: bool = True
    scale: Callable[[Dataset], Dataset] = _as_it_is  # for `blocks` and `readers`: scaled rows may be far wider

    @staticmethod
    def of(data: Dataset) -> Examples:
        return Examples(data, len(data))

    def take(self, rows: Array | None) -> Examples:
        return (
            self if rows is None else Examples(self.sample.take(rows), len(rows), None, self.workers, trend=self.trend)
        )

    def place(self, piece: Callable[..., Any], rows: int) -> Parts:
        """Share out `piece(data, start=its first row)`, for runs of `rows` or for the file's own parts."""
        if self.readers:
            return self.workers.place_small(
                [Deferred(partial(_read_piece, piece, self.scale, *at)) for at in self.readers.items()]
            )
        blocks = self.blocks or (lambda: [self.sample])
        return self.workers.place(
            lambda: (piece(self.scale(run), start=i * rows) for i, run in enumerate(rechunk(blocks(), rows))),
            self.fits_in_memory,
        )

    def total(self, function: Callable[[Any, Dataset], Array], argument: Any, rows: int) -> Array:
        """The sum of `function(argument, data)` over one pass, which keeps no rows."""
        shared = function, argument, self.scale, rows
        if self.readers:
            return np.asarray(replace(self, scale=_as_it_is).place(_as_it_is, rows).total(_on_scaled, shared))
        runs, total = rechunk(self.blocks() if self.blocks else [self.sample], rows), np.zeros(())
        done = 0
        while wave := list(islice(runs, self.workers.width())):
            total = sum(self.workers.map(_on_scaled, shared, wave), total)
            done += sum(map(len, wave))
            report_step(f"{done / self.count:.0%} of a pass")
        return total


def _on_scaled(
    shared: tuple[Callable[[Any, Dataset], Array], Any, Callable[..., Dataset], int], data: Dataset
) -> Array:
    function, argument, scale, rows = shared
    return np.asarray(sum(function(argument, scale(data.take(run))) for run in spans(len(data), rows)))


def _read_piece(
    piece: Callable[..., Any], scale: Callable[..., Dataset], start: int, read: Callable[[], Dataset]
) -> Any:
    return piece(scale(read()), start=start)


@dataclass(frozen=True)
class Fit:
    function: DecisionFunction
    converged: bool
    objective: float | None = None
    support_vectors: int | None = None
    effort: float = 0.0  # LIBSVM's steps for each row
    solved_by: str | None = None  # where the route's library did not do all the work
    library: str | None = None  # where it is not the plan's
