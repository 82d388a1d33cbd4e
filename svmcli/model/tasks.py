"""The tasks: what each reads as its targets, what it answers, and how it is judged."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from svmcli.features.labels import Targets

# The options that speak of the classes in the data.
_OF_CLASSES = ("class_weight", "multiclass", "probabilities", "cost", "threshold", "penalty")


@dataclass(frozen=True)
class Task:
    name: str
    targets: Targets
    default_metric: str
    constant_answer: str  # what the baseline always says
    losses: Mapping[str, str | None]  # each --loss that applies, and its name in this task
    libsvm_types: tuple[str, str]  # LIBSVM's svm_type, with C and with nu
    refuses: tuple[str, ...]  # options that do not apply
    fixed_classes: tuple[str, ...] = ()  # the answers, where they are not the data's labels

    @property
    def has_classes(self) -> bool:
        """Whether an answer is a class, and not an amount."""
        return self.targets is not Targets.AMOUNTS

    @property
    def is_supervised(self) -> bool:
        """Whether the fit sees the labels. If not, they can only judge it."""
        return self.targets is not Targets.OPTIONAL_CLASSES

    @property
    def learns_classes(self) -> bool:
        return self.has_classes and self.is_supervised

    def classes(self, labels: Sequence[str]) -> list[str] | None:
        """What a model can answer, given the labels of its training data."""
        return list(self.fixed_classes or labels) if self.has_classes else None


CLASSIFY = Task(
    "classify",
    Targets.CLASSES,
    default_metric="accuracy",
    constant_answer="the majority class",
    losses={"hinge": "hinge", "squared-hinge": "squared-hinge", "logistic": "logistic", "squared": "squared"},
    libsvm_types=("c_svc", "nu_svc"),
    refuses=("epsilon",),
)
REGRESS = Task(
    "regress",
    Targets.AMOUNTS,
    default_metric="r2",
    constant_answer="the mean",
    losses={"hinge": "epsilon-insensitive", "squared-hinge": "squared-epsilon-insensitive", "squared": "squared"},
    libsvm_types=("epsilon_svr", "nu_svr"),
    refuses=(*_OF_CLASSES, "positive"),
)
OUTLIERS = Task(
    "outliers",
    Targets.OPTIONAL_CLASSES,
    default_metric="auc",
    constant_answer="one class",
    losses={},
    libsvm_types=("one_class", "one_class"),
    refuses=(*_OF_CLASSES, "C", "epsilon"),
    fixed_classes=("-1", "1"),
)
TASKS = {task.name: task for task in (CLASSIFY, REGRESS, OUTLIERS)}
