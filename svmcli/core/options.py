"""What the user can say about training, checked once. `None` and empty mean "choose for me"."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from svmcli.core import machine
from svmcli.core.errors import UsageError

Loss = Literal["hinge", "squared-hinge", "logistic", "squared"]
Scaling = Literal["auto", "learned", "standard", "minmax", "maxabs", "mixed", "range", "log", "tfidf", "none"]
Multiclass = Literal["one-vs-one", "one-vs-all"]
Penalty = Literal["l2", "l1"]

# Their own kernel matrix then takes 3 GB, and a fit holds several such.
MOST_LANDMARKS = 20_000
MOST_DEGREE = 20
# Values past these only overflow inside the solvers.
SMALLEST_SETTING, LARGEST_SETTING = 1e-30, 1e30

# Tasks, routes, kernels and metrics have tables of their own, against which the plan checks them.
_CHOICES = {"loss": Loss, "scale": Scaling, "multiclass": Multiclass, "penalty": Penalty}


@dataclass(frozen=True)
class TrainOptions:
    task: str = "auto"
    route: str = "auto"
    kernel: str | None = None
    loss: str | None = None
    penalty: str = "l2"
    C: tuple[float, ...] = ()
    gamma: tuple[float, ...] = ()
    sigma: tuple[float, ...] = ()
    degree: tuple[int, ...] = ()
    coef0: tuple[float, ...] = ()
    nu: float | None = None
    epsilon: float | None = None
    tolerance: float | None = None
    landmarks: int | None = None
    scale: str = "auto"
    folds: int | None = None
    shuffle: bool = False
    metric: str | None = None
    cost: Mapping[str, float] | None = None
    threshold: float | None = None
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
            check_choice(name, getattr(self, name), get_args(choices))
        if self.gamma and self.sigma:
            raise UsageError("--gamma and --sigma set the same thing.", "Give only one of them.")
        for sigma in self.sigma:
            _check_range("--sigma", sigma, 1e-15, 1e14)
        check_decision(self.cost, self.threshold)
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

    def given(self, name: str) -> bool:
        return bool(getattr(self, name) != getattr(TrainOptions, name))

    @property
    def needs_probabilities(self) -> bool:
        return bool(self.probabilities or self.cost or self.threshold)

    @property
    def asks_for_folds(self) -> bool:
        """Whether rows are held out even if nothing is left to tune."""
        return bool(self.folds) or self.needs_probabilities

    @property
    def fixes_model(self) -> bool:
        """Whether the user has named part of the course's model, which is then fitted and used just as it stands."""
        return bool(self.C or self.gamma or self.sigma or self.nu or self.loss == "hinge")

    @property
    def names_model(self) -> bool:
        """Whether the user has said anything of the model's form, so that no other form competes with it."""
        names = ("scale", "kernel", "loss", "penalty", "degree", "coef0", "epsilon", "multiclass")
        return self.fixes_model or any(map(self.given, names))

    @property
    def memory_budget(self) -> int:
        return self.memory if self.cluster and self.memory else machine.memory_budget(self.memory)


def flag_of(name: str) -> str:
    return {"C": "-C", "gamma": "--sigma or --gamma", "penalty": "--penalty l1"}.get(
        name, f"--{name.replace('_', '-')}"
    )


def C_from(C: tuple[float, ...], lambdas: tuple[float, ...]) -> tuple[float, ...]:
    if C and lambdas:
        raise UsageError("-C and --lambda set the same thing.", "Give only one of them.")
    for value in lambdas:
        _check_positive("--lambda", value)
    # Rounding makes --lambda 0.1 and -C 10 the very same model.
    return C or tuple(float(f"{1 / value:.14g}") for value in lambdas)


def check_choice(name: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise UsageError(f"--{name} is {value!r}.", f"Use one of: {', '.join(choices)}.")


def check_decision(cost: Mapping[str, float] | None, threshold: float | None) -> None:
    for value in (cost or {}).values():
        _check_positive("--cost", value)
    if threshold is not None and not 0 < threshold < 1:
        raise UsageError(f"--threshold is {threshold:g}.", "Give a probability above 0 and below 1.")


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
