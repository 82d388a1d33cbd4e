"""A trained model: exactly what the model file holds."""

from __future__ import annotations

from dataclasses import dataclass

import msgspec

from svmcli.features.encoder import Encoder
from svmcli.features.labels import Labels
from svmcli.features.scaler import Scaler
from svmcli.model.calibration import Calibration
from svmcli.model.decision import DecisionFunction
from svmcli.model.intervals import Intervals
from svmcli.model.profile import Profile
from svmcli.model.tasks import TASKS, Task


class Summary(msgspec.Struct, frozen=True):
    """What was trained and why. The names are the JSON keys of `train` and `inspect`; None does not apply."""

    task: str
    examples: int | None
    features: int
    route: str
    solver: str
    kernel: str | None
    loss: str | None
    reason: str
    scaling: str
    classes: list[str] | None = None  # what `predict` can answer
    class_counts: list[int] | None = None
    class_weights: list[float] | None = None
    positive: str | None = None  # the class that a positive score means
    normal_label: str | None = None  # for outliers: the label in the data that marks an ordinary row
    multiclass: str | None = None
    penalty: str = "l2"
    C: float | None = None
    sigma: float | None = None
    gamma: float | None = None
    degree: int | None = None
    coef0: float | None = None
    positional: bool | None = None
    nu: float | None = None
    epsilon: float | None = None
    landmarks: int | None = None
    cells: int | None = None
    logarithmic: bool | None = None  # the fit is to the target's logarithm
    support_vectors: int | None = None
    training_rows_held: int = 0  # that the model file holds as they are
    objective: float | None = None
    margin: float | None = None
    converged: bool = True
    metric: str | None = None
    cv_score: float | None = None
    cv_interval: list[float] | None = None
    cv_plain_score: float | None = None  # as the folds gave it, with the luck of the search left in
    cv_rmse: float | None = None
    cv_mae: float | None = None
    alternative_score: float | None = None  # under a less cautious reading of the data, where that differs
    alternative_meaning: str | None = None
    cv_method: str | None = None
    folds_by: str | None = None
    cv_meaning: str | None = None  # such as "on later days"
    threshold: float | None = None  # of two classes: the probability from which the positive one is predicted
    threshold_reason: str | None = None
    costs: list[float] | None = None  # of missing a row of each class
    solved_by: str | None = None  # where `solver` did not do all the work
    baseline: float | None = None
    # What a baseline may know of new rows: each class's share of the weight, the mean and, in a series, the last value.
    class_shares: list[float] | None = None
    target_mean: float | None = None
    last_target: float | None = None
    recall: list[float | None] | None = None  # of each class: held out if there is a cv_score, else in training
    seed: int = 0
    candidates: list[dict[str, str | float | bool | None]] = []
    trials: list[dict[str, str | int | float | bool | None]] = []
    warnings: list[str] = []


@dataclass(frozen=True)
class Model:
    summary: Summary
    encoder: Encoder
    labels: Labels  # as the training file spelt them
    scaler: Scaler
    function: DecisionFunction
    calibration: Calibration | None = None
    profile: Profile | None = None
    intervals: Intervals | None = None
    shift: float = 0.0  # of two classes: what a threshold has taken from the fitted score

    @property
    def task(self) -> Task:
        return TASKS[self.summary.task]

    @property
    def is_stock(self) -> bool:
        """Read from a file of LIBSVM or LIBLINEAR, which does not say how many rows it was trained on."""
        return self.summary.examples is None

    @property
    def class_names(self) -> list[str]:
        """As a sentence calls them."""
        return (self.summary.classes or []) if self.task.is_supervised else ["outlier", "ordinary"]

    @property
    def deciding_costs(self) -> list[float] | None:
        """Of more than two classes. For two, the costs have moved the bias instead."""
        return self.summary.costs if self.positive is None else None

    @property
    def positive(self) -> int | None:
        """Of two classes, the number of the one that a positive score means."""
        classes, name = self.summary.classes, self.summary.positive
        return classes.index(name) if classes and name is not None else None
