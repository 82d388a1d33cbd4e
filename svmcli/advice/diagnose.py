"""The workflow of `advise --diagnose`: learning and validation curves, and what they say of bias and variance.

Training error alone cannot tell bias from noise that no model could remove. So the yardstick is the best
held-out score that any model tried here reaches, a freely tuned one among them.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.advice.common import MOST_KERNEL_ROWS, CommonFolds, model_options
from svmcli.core.errors import SvmcliError
from svmcli.core.sampling import strata_of, stratified_order
from svmcli.model.kernels import Gaussian
from svmcli.model.metrics import METRICS, Metric
from svmcli.solvers.nystroem import Nystroem
from svmcli.training.rule import MANY_FEATURES
from svmcli.validation.bootstrap import standard_error
from svmcli.validation.cross_validation import CrossValidation, Estimator
from svmcli.validation.scoring import CVResult
from svmcli.validation.splits import Split

LEARNING_SHARES = (0.1, 0.2, 0.4, 0.7)
TRAINING_ROWS_SCORED = 2000
FEW_ROWS = 200
# The best of many tries is lucky, so its lead must be this many standard errors.
LUCK_OF_THE_BEST = 3
# Differences in score below these are too small to act on.
LEAST_SHORTFALL, LEAST_GAP = 0.02, 0.08


@dataclass(frozen=True)
class _Point:
    rows: int
    training: CVResult
    held_out: CVResult

    def scores(self) -> dict[str, float]:
        return {"train_score": self.training.score, "cv_score": self.held_out.score}


class _Curves:
    """Fits on a share of each fold's training rows, scored on the held-out rows and on some of their own."""

    def __init__(self, common: CommonFolds, share: float = 1.0) -> None:
        self.common, self.share, validation = common, share, common.cv.validation
        strata, splits = strata_of(common.cv.data.y), []
        for train, test in common.cv.round.splits:
            order = train[stratified_order(strata[train], validation.seed)]
            wanted = np.arange(len(order)) < share * len(order)
            wanted[np.unique(strata[order], return_index=True)[1]] = True  # every class must be fitted
            splits.append(Split(np.sort(order[wanted]), np.concatenate([test, order[wanted][:TRAINING_ROWS_SCORED]])))
        self.cv = CrossValidation(validation, replace(common.cv.round, splits=tuple(splits)))

    def point(self, estimator: Estimator) -> _Point:
        cv = self.cv
        self.common.listener.progress(f"Drawing curves: {estimator}, {self.share:.0%} of the rows")
        cv.cross_validate(estimator)
        ends = [len(split.test) for split in self.common.cv.round.splits]
        held_out, training = (
            cv.pooled(
                [Split(split.train, split.test[part]) for split, part in zip(cv.round.splits, parts, strict=True)],
                [cv.held_out[estimator, fold].take(part) for fold, part in enumerate(parts)],
            )
            for parts in ([slice(end) for end in ends], [slice(end, None) for end in ends])
        )
        return _Point(cv.round.size, training, held_out)

    def along(self, estimators: dict[float, Estimator]) -> dict[float, _Point]:
        points = {}
        for value, estimator in sorted(estimators.items()):
            with suppress(SvmcliError):  # the solver refuses this far end of the curve
                is_fitted = (estimator, 0) in self.cv.held_out
                if point := self.point(estimator) if is_fitted else self.common.in_time(self.point, estimator):
                    points[value] = point
        return points


def diagnose_model(common: CommonFolds) -> dict[str, Any]:
    """The keys that --diagnose adds to the JSON object of `advise`. `better` holds a better model's options."""
    estimator, curves = common.selection().chosen.estimator, _Curves(common)
    own = curves.point(estimator)
    free_options, yardstick = _free_options(common), own.held_out
    if free_options is not None:
        yardstick = common.score(common.select(common.variant(**free_options), share_of_time=0.3).chosen)
    smaller = (common.in_time(_Curves(common, share).point, estimator) for share in LEARNING_SHARES)
    learning, to_try = [*filter(None, smaller), own], estimator.curves(common.training.rows)
    chosen = {name: value for name, curve in to_try.items() for value, each in curve.items() if each == estimator}
    validation = {name: curves.along(estimators) for name, estimators in to_try.items()}

    tried = [own.held_out, yardstick, *(point.held_out for curve in validation.values() for point in curve.values())]
    best, baseline = max(tried, key=common.goodness), yardstick.baseline
    diagnosis = _name_the_fault(common, own, learning, best) if _has_signal(common, best, tried) else "no-signal"
    freeing_helps = diagnosis.startswith("high") and common.beats(yardstick, own.held_out)
    remedies = _remedies(diagnosis, common, own, best, chosen, validation)
    if freeing_helps:
        remedies.append(
            f"The command below tunes the model afresh, which scores {common.metric.spell(yardstick.score)}."
        )
    if common.metric is METRICS["accuracy"] and baseline > 0.75 and best.score - baseline < 0.2 * (1 - baseline):
        remedies.append("Accuracy is near the baseline. If rare classes matter, use --class-weight balanced.")
    if not common.has_time():
        common.listener.warn("--time-limit ran out, so the curves may lack points and the diagnosis is less sure.")
    return ({"better": free_options} if freeing_helps else {}) | {
        "diagnosis": diagnosis,
        "explanation": _explain(diagnosis, common.metric, own, best.score, baseline),
        "remedies": remedies,
        "metric": common.metric.name,
        "baseline": baseline,
        "best_score": best.score,
        "rows_used": common.training.rows.count,
        "setting": chosen,
        **own.scores(),
        "learning_curve": [{"rows": point.rows} | point.scores() for point in {p.rows: p for p in learning}.values()],
        "validation_curves": {
            name: [{"value": float(f"{value:.12g}")} | point.scores() for value, point in curve.items()]
            for name, curve in validation.items()
        },
    }


def _free_options(common: CommonFolds) -> dict[str, Any] | None:
    """Those of the freely tuned model that suits the data, unless it is the one under diagnosis."""
    training, options, encoder = common.training, common.options, common.training.data.encoder
    free: dict[str, Any] = {"nu": options.nu} if options.nu and not training.task.is_supervised else {}
    if encoder.sequence:
        free["kernel"] = options.kernel
    elif training.data.rows <= encoder.n <= MANY_FEATURES:
        free["kernel"] = Gaussian.name  # the rule says linear, but a kernel is the test of that
    elif encoder.index_map and encoder.n <= MANY_FEATURES and training.rows.count > MOST_KERNEL_ROWS:
        free["route"] = Nystroem.route  # an exact kernel on this many rows would take most of the time
    return None if model_options(options) == free else free


def _worth_having(score: float) -> float:
    """The least gain to act on: near a perfect score, a fifth of the error."""
    return min(max(0.2 * (1 - score), LEAST_SHORTFALL / 4), LEAST_SHORTFALL)


def _name_the_fault(common: CommonFolds, own: _Point, learning: list[_Point], best: CVResult) -> str:
    score, top, training = map(common.goodness, (own.held_out, best, own.training))
    noise = standard_error(common.cv.validation, best) / ((best.baseline or 1) if common.metric.is_error else 1)
    bias, variance = top - training, training - score
    if top - score > max(_worth_having(score), 1.5 * noise) and common.beats(best, own.held_out, LUCK_OF_THE_BEST):
        return "high-variance" if variance > bias else "high-bias"
    still_rising = score - common.goodness(learning[len(learning) // 2].held_out) > 1.5 * noise
    return "high-variance" if variance > max(LEAST_GAP, 3 * noise) and still_rising else "good-fit"


def _has_signal(common: CommonFolds, best: CVResult, tried: list[CVResult]) -> bool:
    y, metric = best.predictions.y, common.metric
    # A perfect score on a handful of rows has no spread of its own, so chance's spread is the floor.
    chance = math.sqrt(best.baseline * (1 - best.baseline) / len(y)) if metric.is_share else 0
    lead = best.baseline - best.score if metric.is_error else best.score - best.baseline
    if lead > LUCK_OF_THE_BEST * max(standard_error(common.cv.validation, best), chance):
        return True
    # A rare class can be well ranked and yet never be the likelier one.
    for label in np.unique(y) if best.predictions.classes else ():
        inside = int(np.count_nonzero(y == label))
        spread = math.sqrt((1 / inside + 1 / max(len(y) - inside, 1)) / 12)
        areas = (METRICS["auc"].score(replace(each.predictions, positive=label)) or 0 for each in tried)
        if any(area > 0.5 + 4.5 * spread for area in areas):
            return True
    return False


def _explain(diagnosis: str, metric: Metric, own: _Point, best: float, baseline: float) -> str:
    training, held_out, top, floor = map(metric.spell, (own.training.score, own.held_out.score, best, baseline))
    scores = f"{metric.name} is {training} on training rows and {held_out} on held-out rows"
    return {
        "no-signal": f"No model tried beats the baseline's {metric.name} of {floor} by more than luck (the best "
        f"reached {top}). These rows say little about the label. That is neither bias nor variance.",
        "high-bias": f"The model underfits. Its {scores}, while a more flexible one reaches {top}.",
        "high-variance": f"The model overfits. Its {scores}: it learns what does not carry over.",
        "good-fit": f"The {scores}, and no model tried does much better (the best reached {top}).",
    }[diagnosis]


def _remedies(
    diagnosis: str,
    common: CommonFolds,
    own: _Point,
    best: CVResult,
    chosen: dict[str, float],
    validation: dict[str, dict[float, _Point]],
) -> list[str]:
    kernel = common.selection().winner.plan.kernel
    if diagnosis == "no-signal":
        remedies = [
            "Check that --target names the right column, and that labels line up with their rows.",
            "Find features that bear on the label. Changing C or sigma will not help.",
        ]
        if common.training.data.rows < FEW_ROWS:
            remedies.append("Get more examples: so few can hide a real pattern.")
        return remedies
    if diagnosis == "good-fit":
        return ["Keep these settings. To lower the error further, look for better features or more examples."]
    underfits, gains = diagnosis == "high-bias", {}
    for name, curve in validation.items():
        larger = underfits != (name == "sigma")  # a smaller sigma, and more of the rest, make the model more flexible
        advice = f"a {'larger' if larger else 'smaller'} {'' if name in ('C', 'sigma') else 'number of '}{name}"
        helpful = {
            value: point.held_out
            for value, point in curve.items()
            if (value > chosen[name]) == larger and common.beats(point.held_out, own.held_out)
        }
        if helpful:
            value = max(helpful, key=lambda value: common.goodness(helpful[value]))
            remedy = f"Use {advice}: {value:.4g} scores {common.metric.spell(helpful[value].score)}."
            gains[remedy] = common.goodness(helpful[value])
        elif len(curve) > 1:
            gains[f"The usual cure is {advice}, but here that alone does not help."] = -math.inf
    remedies = sorted(gains, key=lambda remedy: -gains[remedy])
    if not underfits:
        return [*remedies, "Get more examples, or try fewer features."]
    reached = [common.goodness(point.held_out) for curve in validation.values() for point in curve.values()]
    falls_short = common.goodness(best) - max(reached, default=0) > _worth_having(common.goodness(own.held_out))
    if falls_short and kernel and kernel.is_linear:
        remedies.append("Add features, as a kernel does: --kernel gaussian.")
    return [*remedies, "More examples are unlikely to help."]
