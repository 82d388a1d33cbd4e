"""What the user can say about training, checked once. `None` and empty mean "choose for me"."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from svmcli.core import machine
from svmcli.core.errors import UsageError

Task = Literal["classify", "regress", "outliers"]
Route = Literal["auto", "linear", "exact", "landmarks", "neural"]
KernelName = Literal[
    "linear", "gaussian", "rbf", "laplace", "polynomial", "sigmoid", "chi-square", "intersection", "string"
]
Loss = Literal["hinge", "squared-hinge", "logistic"]
Scaling = Literal["auto", "standard", "minmax", "maxabs", "mixed", "range", "log", "tfidf", "none"]
Metric = Literal["accuracy", "balanced-accuracy", "f1", "auc", "r2"]
Multiclass = Literal["one-vs-one", "one-vs-all"]
Penalty = Literal["l2", "l1"]

MOST_LANDMARKS = 20_000
MOST_DEGREE = 20
# Values past these only overflow inside the solvers.
SMALLEST_SETTING, LARGEST_SETTING = 1e-30, 1e30

_CHOICES = {
    "task": Task,
    "route": Route,
    "kernel": KernelName,
    "loss": Loss,
    "scale": Scaling,
    "metric": Metric,
    "multiclass": Multiclass,
    "penalty": Penalty,
}


@dataclass(frozen=True)
class TrainOptions:
    task: str = "classify"
    route: str = "auto"
    kernel: str | None = None
    loss: str | None = None
    penalty: str = "l2"
    C: tuple[float, ...] = ()
    gamma: tuple[float, ...] = ()
    degree: tuple[int, ...] = ()
    coef0: tuple[float, ...] = ()
    nu: float | None = None
    epsilon: float | None = None
    tolerance: float | None = None
    landmarks: int | None = None
    scale: str = "auto"
    folds: int | None = None
    metric: str | None = None
    class_weight: Literal["balanced"] | Mapping[str, float] | None = None
    positive: str | None = None
    multiclass: str | None = None
    probabilities: bool = False
    time_limit: float | None = None
    memory: int | None = None
    jobs: int | None = None
    cluster: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if value is not None and value not in get_args(choices):
                raise UsageError(f"--{name} is {value!r}.", f"Use one of: {', '.join(get_args(choices))}.")
        weights = self.class_weight.values() if isinstance(self.class_weight, Mapping) else ()
        for flag, values in {
            "-C": self.C,
            "--gamma": self.gamma,
            "--class-weight": weights,
            "--tolerance": [self.tolerance],
            "--time-limit": [self.time_limit],
        }.items():
            for value in values:
                _check_positive(flag, value)
        for degree in self.degree:
            _check_range("--degree", degree, 1, MOST_DEGREE)
        for coef0 in self.coef0:
            _check_range("--coef0", coef0, -LARGEST_SETTING, LARGEST_SETTING)
        _check_range("--nu", self.nu, 1e-9, 1)
        _check_range("--epsilon", self.epsilon, 0, LARGEST_SETTING)
        _check_range("--landmarks", self.landmarks, 1, MOST_LANDMARKS)
        _check_range("--folds", self.folds, 2, 100_000)
        _check_range("--jobs", self.jobs, 1, 4096)
        _check_range("--seed", self.seed, 0, 2**32 - 1)
        self._check_task()

    def _check_task(self) -> None:
        for_classes: dict[str, object] = {
            "--class-weight": self.class_weight,
            "--multiclass": self.multiclass,
            "--probabilities": self.probabilities,
            "--loss logistic": self.loss == "logistic",
            "--penalty l1": self.penalty == "l1",
        }
        misfits: dict[str, dict[str, object]] = {
            "classify": {"--epsilon": self.epsilon is not None, "--metric r2": self.metric == "r2"},
            "regress": for_classes
            | {"--positive": self.positive, f"--metric {self.metric}": self.metric not in (None, "r2")},
            "outliers": for_classes
            | {
                "-C": self.C,
                "--loss": self.loss,
                "--epsilon": self.epsilon is not None,
                "--route neural": self.route == "neural",
                "--metric r2": self.metric == "r2",
            },
        }
        if self.task == "outliers" and self.nu == 1:
            raise UsageError("--nu is 1, which would make every row an outlier.", "Give their share, such as 0.05.")
        for flag, given in misfits[self.task].items():
            if given:
                raise UsageError(f"{flag} does not apply to --task {self.task}.", "Leave one of them out.")

    @property
    def memory_budget(self) -> int:
        return self.memory if self.cluster and self.memory else machine.memory_budget(self.memory)


def one_of_two(flag: str, values: tuple[float, ...], other_flag: str, others: tuple[float, ...]) -> tuple[float, ...]:
    """Turn --lambda into C, or --sigma into gamma, refusing both spellings at once."""
    if values and others:
        raise UsageError(f"{flag} and {other_flag} set the same thing.", "Give only one of them.")
    for other in others:
        _check_range(other_flag, other, *((1e-15, 1e14) if other_flag == "--sigma" else (1e-30, 1e30)))
    converted = (1 / other if other_flag == "--lambda" else 0.5 / other**2 for other in others)
    # Rounding makes --sigma 0.1 and --gamma 50 the very same model.
    return values or tuple(float(f"{value:.14g}") for value in converted)


def check_sigma(options: TrainOptions) -> None:
    """For options whose gamma was given as a sigma."""
    if options.kernel in ("polynomial", "sigmoid") or (options.kernel is None and (options.degree or options.coef0)):
        raise UsageError(f"The {options.kernel or 'polynomial'} kernel has no width, so no --sigma.", "Use --gamma.")


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d+\.?\d*)\s*([kmgt]?)i?b?", text.strip().lower())
    size = float(match[1]) * 1024 ** " kmgt".index(match[2] or " ") if match else 0
    if not 2**20 <= size < math.inf:
        raise UsageError(f"--memory is {text!r}.", "Give a size of 1M or more, such as 500M or 4G.")
    return int(size)


def _check_positive(flag: str, value: float | None) -> None:
    if value is not None and not SMALLEST_SETTING <= value <= LARGEST_SETTING:
        raise UsageError(
            f"{flag} is {value:g}.", f"Give a positive number, from {SMALLEST_SETTING} to {LARGEST_SETTING}."
        )


def _check_range(flag: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise UsageError(f"{flag} is {value:g}.", f"Give a value from {low:g} to {high:g}.")
