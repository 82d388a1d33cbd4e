"""How held-out answers become a score to report, and a merit for the search to steer by."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from svmcli.core.dataset import Array, Dataset
from svmcli.core.options import TrainOptions
from svmcli.features.training_data import TrainingData
from svmcli.model.calibration import Calibration
from svmcli.model.costs import cheapest_threshold, check_two_classes, costs_of
from svmcli.model.metrics import METRICS, Metric, Predictions, best_f1_threshold, metric_named
from svmcli.model.predictor import Predictor
from svmcli.model.tasks import Task

# Below this share of the rows, a cut at one half seldom answers the rarer of two classes.
RARE_SHARE = 0.2
# With fewer rows of a class than this, its probabilities are too rough to overrule the SVM's own boundary.
LEAST_ROWS_TO_CUT = 5
# In standard errors of the AUC. A ranking within this of chance is no ground for answering the rare class.
LEAST_RANKING = 3


@dataclass(frozen=True)
class Cut:
    """Where the probability of the positive class, of two, becomes its label."""

    place: Callable[[Array, Array, Array], float]  # as `Metric.threshold`
    reason: str | None = None


@dataclass(frozen=True, eq=False)
class CVResult:
    """One estimator on the held-out rows, answered as the final model will answer."""

    predictions: Predictions
    score: float
    baseline: float
    merit: float = 0.0  # 1 at best; one less the merit is an error
    brier: Array | None = None  # each row's squared error of probability, over that of the classes' frequencies
    calibration: Calibration | None = None
    threshold: float | None = None
    threshold_reason: str | None = None
    rows: Array = field(default_factory=lambda: np.zeros(0, np.intp))  # the held-out rows' numbers
    units: Array = field(default_factory=lambda: np.zeros(0, np.intp))  # rows with one number are resampled together
    predictors: tuple[Predictor, ...] = ()  # one for each fold
    seconds: float = 0.0  # for one fold

    @property
    def converged(self) -> bool:
        return all(predictor.fit.converged for predictor in self.predictors)


@dataclass(frozen=True, eq=False)
class Scoring:
    task: Task
    metric: Metric
    classes: int
    positive: int | None
    costs: Array | None
    cut: Cut | None
    follows_label: bool  # whether the SVM's own label must have the top probability
    # The metric's share of the merit. The rest is the Brier score, which the common answer cannot win.
    share: float

    @staticmethod
    def choose(data: TrainingData, task: Task, positive: int | None, options: TrainOptions, ordered: bool) -> Scoring:
        labels, y, weighted = data.labels, data.y, data.weights is not None
        named = metric_named("--metric", options.metric) if options.metric else None
        classes = len(task.classes(labels.names) or ())
        costs = costs_of(labels, options.cost) if options.cost else None
        if options.threshold is not None:
            check_two_classes(labels)
        metric = METRICS[
            "mean-cost" if options.cost else "balanced-accuracy" if options.class_weight else task.default_metric
        ]
        cut = None
        if task.learns_classes and positive is not None:
            counts = np.bincount(y)
            if (threshold := options.threshold) is not None:
                cut = Cut(lambda *_: threshold, "as given")
            elif costs is not None:
                cut = Cut(lambda *_: cheapest_threshold(costs, positive), "for the least cost")
            elif options.class_weight or options.fixes_model or counts.min() < LEAST_ROWS_TO_CUT:
                cut = None
            elif named or weighted or counts.min() >= RARE_SHARE * len(y):
                own = (named or metric).threshold
                if own is not metric.threshold:
                    cut = Cut(own, f"of best {(named or metric).title}")
                elif not ordered:  # each fit drifts its own way, so their offset says nothing of the final model's
                    cut = Cut(own)
            else:
                kind = "rare" if positive == counts.argmin() else "positive"
                cut = Cut(_best_f1_if_ranked, f"of best F1 for the {kind} class, {labels.names[positive]!r}")
                metric = METRICS["auc"]
        is_asked = bool(named or options.class_weight or options.cost or ordered)
        # Among many classes of like size, accuracy is no prize for the common answer, and probabilities are rough.
        is_asked = is_asked or (task.learns_classes and np.bincount(y).max() < len(y) / 3)
        metric = METRICS[named.per_row or named.name] if named else metric
        share = 1.0 if not task.learns_classes else 0.0 if not is_asked else 0.5 if metric.of_labels else 1.0
        share = share or 0.5 * (metric is METRICS["auc"])  # a ranking is no prize for the common answer either
        return Scoring(task, metric, classes, positive, costs, cut, not (options.class_weight or options.cost), share)

    def by_metric_alone(self) -> Scoring:
        """For a list that the user gave. The Brier score only breaks ties."""
        return replace(self, share=1 - 1e-6) if self.task.learns_classes else self

    def of(self, held: Dataset, predicted: Array, class_scores: Array, **known: Array) -> CVResult:
        """`known` is what a baseline knew beforehand: see `Predictions`."""
        y, rows = held.y, np.arange(len(held))
        calibration = threshold = reason = brier = own = None
        if self.task.learns_classes:
            calibration = Calibration.fit(class_scores, y, held.weights)
            chances = calibration.probabilities(class_scores, predicted)
            own, shares = chances[rows, y], np.bincount(y, held.row_weights) / held.row_weights.sum()
            brier = (1 - 2 * own + np.einsum("ij,ij->i", chances, chances)) / max(1 - shares @ shares, 1e-9)
            if self.cut and self.positive is not None:
                threshold = self.cut.place(y == self.positive, chances[:, self.positive], held.row_weights)
                reason = None if threshold == 0.5 and self.cut.place is _best_f1_if_ranked else self.cut.reason
                predicted = np.where(chances[:, self.positive] >= threshold, self.positive, 1 - self.positive)
            elif self.costs is not None:
                predicted = (chances * self.costs).argmax(axis=1)
            elif self.follows_label:
                calibration = replace(calibration, follows_label=True)
                if self.metric.needs_probabilities:
                    own = calibration.probabilities(class_scores, predicted)[rows, y]
        costs = np.ones(self.classes) if self.costs is None else self.costs
        predictions = Predictions(
            y, predicted, self.classes, self.positive, class_scores, own, held.weights, costs, **known
        )
        baseline, score = self.metric.baseline(predictions), self.metric.score(predictions)
        # A ranking has no score where one class alone was held out. It is then no better than chance.
        baseline = 0.5 if baseline is None else baseline
        result = CVResult(
            predictions, baseline if score is None else score, baseline, 0.0, brier, calibration, threshold, reason
        )
        return replace(result, merit=float(self.merits(result, np.ones((1, len(y))))[0]))

    def merits(self, result: CVResult, counts: Array) -> Array:
        """For each resample: see `Metric.resampled`."""
        merits = np.zeros(len(counts))
        if self.share:
            scores = np.nan_to_num(self.metric.resampled(result.predictions, counts), nan=result.baseline)
            merits += self.share * (1 - scores / (result.baseline or 1) if self.metric.is_error else scores)
        if result.brier is not None:
            weights = counts * result.predictions.row_weights
            # Halved, so that knowing nothing scores as a coin does.
            merits += (1 - self.share) * (1 - weights @ result.brier / weights.sum(axis=1) / 2)
        return merits


def _best_f1_if_ranked(is_positive: Array, probabilities: Array, weights: Array) -> float:
    """With no signal, the best F1 comes of flagging every row."""
    y, scores = is_positive.astype(np.intp), np.column_stack([-probabilities, probabilities])
    area = METRICS["auc"].score(Predictions(y, y, 2, 1, scores, weights=weights)) or 0.5
    luck = np.sqrt((1 / np.maximum(np.bincount(y, minlength=2), 1)).sum() / 12)
    return best_f1_threshold(is_positive, probabilities, weights) if area > 0.5 + LEAST_RANKING * luck else 0.5
