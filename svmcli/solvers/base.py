"""The contract of a solver: what it can fit, what that costs, and the fit itself."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from svmcli.core.dataset import Array, Matrix
from svmcli.core.examples import Examples
from svmcli.core.options import TrainOptions
from svmcli.model.kernels import Kernel
from svmcli.model.predictor import Fit
from svmcli.model.tasks import Task
from svmcli.solvers.problem import Problem, Setting


@dataclass(frozen=True)
class Size:
    m: int
    n: float  # the values that a solver reads in a row
    classes: int  # 0 for regression

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1


@dataclass(frozen=True)
class Cost:
    """On two cores. The constants behind these come from the benchmark's runs."""

    fit_seconds: float
    search_seconds: float
    fit_bytes: float
    search_bytes: float = 0


@dataclass(frozen=True)
class Plan:
    """A kind of model, before any of its settings are chosen."""

    task: Task
    route: type[Solver]
    kernel: type[Kernel] | None
    loss: str
    multiclass: str
    reason: str
    solver: str  # the package that solves


class Solver(ABC):
    """Scaled rows, with whatever work their fits can share."""

    route: ClassVar[str]  # its name in --route
    default_kernel: ClassVar[type[Kernel] | None]
    losses: ClassVar[tuple[str, ...]]  # the first is the default
    refuses: ClassVar[tuple[str, ...]] = ()  # options that do not apply
    extra: ClassVar[tuple[str, str] | None] = None  # an optional extra that it needs, and the module that shows it
    fits_one_class: ClassVar[bool] = True
    streams: ClassVar[bool] = False  # it holds a sample, and reads the other rows a block at a time
    row_copies: ClassVar[float] = 3  # how many times over it holds the rows
    # The rows fitted in each round of a search before the last, and the most rows that are worth a round of folds.
    round_sizes: ClassVar[tuple[int, ...]]
    most_rows_for_folds: ClassVar[int]
    landmark_counts: ClassVar[tuple[int, ...]] = ()  # those that a search tries

    def __init__(self, examples: Examples, problem: Problem) -> None:
        self.examples, self.problem = examples, problem

    @classmethod
    def prepare(cls, examples: Examples, problem: Problem, fitted: int | None = None) -> Solver:
        """`fitted` says that many fits will follow, each on some of that many leading rows."""
        return cls(examples, problem)

    @abstractmethod
    def fit(self, setting: Setting, rows: Array | None = None) -> Fit:
        """Fit the given `rows`, or all. Every class must be among them."""

    def fit_and_score(self, setting: Setting, rows: Array, held_out: Array) -> tuple[Fit, Array]:
        """For a search, which needs only a few digits of the held-out rows' scores."""
        fit = self.fit(setting, rows)
        return fit, fit.function.scores(self.examples.sample.X[held_out], error=0.01)

    @classmethod
    @abstractmethod
    def library(cls, task: Task, loss: str) -> str:
        """The package that solves."""

    @classmethod
    @abstractmethod
    def takes(cls, kernel: type[Kernel]) -> bool: ...

    @classmethod
    @abstractmethod
    def cost(cls, size: Size, options: TrainOptions, loss: str, multiclass: str) -> Cost: ...

    @classmethod
    def can_stream(cls, task: Task, loss: str, options: TrainOptions) -> bool:
        """Whether it can fit rows that do not fit in memory."""
        return cls.streams

    @classmethod
    def loss_name(cls, task: Task, loss: str) -> str | None:
        return task.losses.get(loss, loss) if task.is_supervised else None

    @classmethod
    def unit_of_C(cls, kernel: Kernel, sample: Matrix) -> float:
        """Where a search for C starts. C trades against the size of the kernel's values."""
        size = 1.0 if kernel.is_bounded else float(kernel.diagonal(sample).mean())
        return 1 / size if 0 < size < float("inf") else 1.0

    @classmethod
    def slowness(cls, m: int, loss: str) -> str | None:
        """A warning, where the user has chosen what will be very slow."""
        return None
