"""The metrics. Each serves `--metric`, `evaluate` and `--require`, so a new one is a function and a line of `METRICS`.

A function takes predictions and weights shaped (resamples, rows), and gives one value for each resample: NaN where
there is none. That lets the bootstrap score all its resamples in one call.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.errors import UsageError


@dataclass(frozen=True)
class Predictions:
    """Answers beside the truth. Classes are numbers from 0; with no `classes`, the answers are amounts."""

    y: Array
    predicted: Array
    classes: int = 0
    positive: int | None = None
    class_scores: Array | None = None
    own_probability: Array | None = None  # given to the true class; NaN for a class that the model never saw
    weights: Array | None = None
    costs: Array | None = None  # of missing a row of each class
    # What a baseline knew beforehand. Where both are None, it has hindsight, and answers from these rows' own labels.
    guesses: Array | None = None  # its answer for each row; or several, (baselines, rows), of which the best counts
    shares: Array | None = None  # of each class in training

    @property
    def row_weights(self) -> Array:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def confusion(self) -> Array:
        return confusion(self.y, self.predicted, self.classes, self.weights)


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    function: Callable[[Predictions, Array], Array]
    of_classes: bool = True
    is_error: bool = False  # less is better, and 0 is perfect; otherwise more is better, and 1 is perfect
    is_share: bool = False  # from 0 to 1
    as_percent: bool = False
    of_labels: bool = False  # it sees only which class was answered, so it jumps with each row near the boundary
    needs_probabilities: bool = False
    # For two classes: the threshold that serves it best, from whether each row is positive, its probability and weight.
    threshold: Callable[[Array, Array, Array], float] = lambda *_: 0.5
    per_row: str | None = None  # of a total: the metric that does not grow with the rows

    @property
    def key(self) -> str:
        """Its name in JSON."""
        return self.name.replace("-", "_")

    def resampled(self, predictions: Predictions, counts: Array) -> Array:
        """The value where each row is counted so many times, for each row of `counts`."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.function(predictions, counts * predictions.row_weights)

    def score(self, predictions: Predictions) -> float | None:
        value = float(self.resampled(predictions, np.ones((1, len(predictions.y))))[0])
        return None if np.isnan(value) else value

    def baseline(self, predictions: Predictions) -> float | None:
        """The score of answering without a look at the features."""
        return self.score(self.blind(predictions))

    def blind(self, p: Predictions) -> Predictions:
        """The same rows, as the baseline answers them."""
        rows, known = len(p.y), p
        if p.classes:
            shares = np.bincount(p.y, p.row_weights, p.classes) / p.row_weights.sum() if p.shares is None else p.shares
            own = np.where(shares, shares, np.nan)[p.y]
            p = replace(p, class_scores=np.broadcast_to(0.0, (rows, p.classes)), own_probability=own)
            known = Predictions(np.arange(p.classes), p.y[:0], p.classes, p.positive, weights=shares, costs=p.costs)
        if p.guesses is not None:
            return self._best(p, np.atleast_2d(p.guesses))
        constants = [np.full(len(known.y), answer) for answer in _constants(known)]
        return replace(p, predicted=np.full(rows, self._best(known, constants).predicted[0]))

    def _best(self, p: Predictions, answers: Iterable[Array]) -> Predictions:
        rivals = (replace(p, predicted=predicted) for predicted in answers)
        return (min if self.is_error else max)(rivals, key=lambda rival: self.score(rival) or 0)

    def is_worse(self, value: float, bound: float) -> bool:
        return value > bound if self.is_error else value < bound

    def spell(self, value: float) -> str:
        return f"{value:.2%}" if self.as_percent else f"{value:.4g}" if self.is_error else f"{value:z.4f}"


def confusion(y: Array, predicted: Array, classes: int, weights: Array | None = None) -> Array:
    """Counts with a row for each true class and a column for each predicted one."""
    return np.bincount(y * classes + predicted, weights, classes**2).reshape(classes, classes)


def precision_recall_f1(right: Array, said: Array, true: Array) -> tuple[Array, Array, Array]:
    """From each class's counts; 0 where there is nothing to divide by."""
    return right / np.where(said, said, 1), right / np.where(true, true, 1), 2 * right / np.where(true, said + true, 1)


def margins(y: Array, class_scores: Array) -> Array:
    """Half the true class's lead over its best rival: for two classes, the course's y * (theta . x)."""
    rivals = class_scores.copy()
    rivals[np.arange(len(y)), y] = -np.inf
    return np.asarray((class_scores[np.arange(len(y)), y] - rivals.max(axis=1)) / 2)


def wilson_interval(share: Any, rows: Any, errors: float = 1.96) -> tuple[Any, Any]:
    """Around a share, or an array of them. Unlike so many standard errors, it holds with few rows, and at 0 or 1."""
    pull = errors**2 / rows
    middle, half = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (middle - half) / (1 + pull), (middle + half) / (1 + pull)


def best_f1_threshold(is_positive: Array, probabilities: Array, weights: Array) -> float:
    """Each row counts half by its label and half by its probability, so that a few lucky rows do not place the cut."""
    order = np.argsort(-probabilities, kind="stable")
    falling, weights = np.append(probabilities[order], 0), weights[order]
    found = np.cumsum(weights * (is_positive[order] + falling[:-1]) / 2)
    f1 = np.where(np.diff(falling) < 0, 2 * found / (np.cumsum(weights) + found[-1]), 0)
    last = int(f1.argmax())
    return float(falling[last] + falling[last + 1]) / 2


def _mean(values: Array, weights: Array) -> Array:
    return np.asarray(weights @ values / weights.sum(axis=1))


def _by_class(p: Predictions, weights: Array, figure: int, positive: int | None) -> Array:
    """Precision, recall or F1: the positive class's, or else the mean over the classes that occur."""
    right, said, true = (
        np.array([np.bincount(labels, row * counted, p.classes) for row in weights])
        for labels, counted in ((p.y, p.y == p.predicted), (p.predicted, 1), (p.y, 1))
    )
    values = precision_recall_f1(right, said, true)[figure]
    return (
        values[:, positive]
        if positive is not None
        else np.asarray(values.sum(axis=1, where=true > 0) / np.count_nonzero(true, axis=1))
    )


def _ranking(p: Predictions, weights: Array, area: Callable[[Array, Array], Array]) -> Array:
    """`area` gets the weight of the positive and of the other rows at each score, from the highest down."""
    if p.class_scores is None:
        return np.full(len(weights), np.nan)
    areas = []
    for label in np.unique(p.y).tolist() if p.positive is None else [p.positive]:
        order = np.argsort(-p.class_scores[:, label], kind="stable")
        starts = np.flatnonzero(np.diff(p.class_scores[order, label], prepend=np.nan))
        ordered, inside = weights[:, order], p.y[order] == label
        areas.append(area(*(np.add.reduceat(ordered * side, starts, axis=1) for side in (inside, ~inside))))
    return np.asarray(np.nansum(areas, axis=0) / np.isfinite(areas).sum(axis=0))


def _auc(positives: Array, others: Array) -> Array:
    """The chance that a positive row outscores another, ties counting half."""
    beaten = (others * (positives.cumsum(axis=1) - positives / 2)).sum(axis=1)
    return np.asarray(beaten / (positives.sum(axis=1) * others.sum(axis=1)))


def _average_precision(positives: Array, others: Array) -> Array:
    precision = positives.cumsum(axis=1) / (positives + others).cumsum(axis=1)
    return np.asarray(np.nansum(positives * precision, axis=1) / positives.sum(axis=1))


def _log_loss(p: Predictions, weights: Array) -> Array:
    own = np.full(len(p.y), np.nan) if p.own_probability is None else p.own_probability
    return _mean(-np.log(np.fmax(own, 1e-15)), weights * ~np.isnan(own))


def _cost(p: Predictions, weights: Array) -> Array:
    return np.asarray(weights @ ((p.y != p.predicted) * (np.nan if p.costs is None else p.costs[p.y])))


def _r2(p: Predictions, weights: Array) -> Array:
    centred = p.y - p.y.mean()  # or a target far from zero would lose its spread to rounding
    square = _mean(centred**2, weights)
    spread = square - _mean(centred, weights) ** 2
    return np.where(spread > 1e-12 * square, 1 - _mean((p.y - p.predicted) ** 2, weights) / spread, 0.0)


def _constants(p: Predictions) -> list[Any]:
    """Each constant answer that some metric likes best."""
    weights = p.row_weights
    if not p.classes:
        return [np.average(p.y, weights=weights), np.quantile(p.y, 0.5, weights=weights, method="inverted_cdf")]
    totals = np.bincount(p.y, weights, p.classes)
    return [totals.argmax(), (totals * (1 if p.costs is None else p.costs)).argmax(), *{p.positive} - {None}]


def _of_labels(name: str, title: str, function: Callable[[Predictions, Array], Array]) -> Metric:
    return Metric(name, title, function, is_share=True, of_labels=True)


METRICS = {
    metric.name: metric
    for metric in (
        replace(_of_labels("accuracy", "Accuracy", lambda p, w: _mean(p.y == p.predicted, w)), as_percent=True),
        replace(
            _of_labels("balanced-accuracy", "Balanced accuracy", lambda p, w: _by_class(p, w, 1, None)),
            as_percent=True,
            threshold=lambda is_positive, _, weights: float(np.average(is_positive, weights=weights)),
        ),
        _of_labels("precision", "Precision", lambda p, w: _by_class(p, w, 0, p.positive)),
        _of_labels("recall", "Recall", lambda p, w: _by_class(p, w, 1, p.positive)),
        replace(_of_labels("f1", "F1", lambda p, w: _by_class(p, w, 2, p.positive)), threshold=best_f1_threshold),
        Metric("auc", "AUC", lambda p, w: _ranking(p, w, _auc), is_share=True),
        Metric(
            "average-precision", "Average precision", lambda p, w: _ranking(p, w, _average_precision), is_share=True
        ),
        Metric("log-loss", "Log loss", _log_loss, is_error=True, needs_probabilities=True),
        Metric("cost", "Cost", _cost, is_error=True, of_labels=True, per_row="mean-cost"),
        Metric("mean-cost", "Cost per row", lambda p, w: _cost(p, w) / w.sum(axis=1), is_error=True, of_labels=True),
        Metric("rmse", "RMSE", lambda p, w: _mean((p.y - p.predicted) ** 2, w) ** 0.5, of_classes=False, is_error=True),
        Metric("mae", "MAE", lambda p, w: _mean(np.abs(p.y - p.predicted), w), of_classes=False, is_error=True),
        Metric("r2", "R2", _r2, of_classes=False),
    )
}


def metric_named(flag: str, name: str, *others: str) -> Metric:
    """Hyphens and underscores are alike. `others` are further names that the flag takes."""
    if metric := METRICS.get(name.strip().lower().replace("_", "-")):
        return metric
    raise UsageError(f"{flag} names {name!r}, which is no metric.", f"Use one of: {', '.join([*METRICS, *others])}.")
