"""The workflow of `advise --diagnose`: learning and validation curves, and what they say of bias and variance.

Training error alone cannot tell bias from noise that no model could remove. So the yardstick is the best
held-out score that any model tried here reaches, a freely tuned one among them.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.core.errors import SvmcliError
from svmcli.core.options import TrainOptions
from svmcli.core.sampling import strata_of, stratified_order
from svmcli.model.metrics import METRICS, Metric
from svmcli.solvers.kernel_svm import KernelSVM
from svmcli.solvers.nystroem import Nystroem
from svmcli.solvers.problem import Setting
from svmcli.training.common_folds import MOST_KERNEL_ROWS, QUESTION, CommonFolds
from svmcli.training.cv import CrossValidation
from svmcli.training.plan import AUTO, MANY_FEATURES
from svmcli.training.scoring import CVResult
from svmcli.validation.splits import Split

LEARNING_SHARES = (0.1, 0.2, 0.4, 0.7)
C_FACTORS = (0.001, 0.01, 0.1, 1, 10, 100)
SIGMA_FACTORS = (1 / 16, 1 / 4, 1 / 2, 1, 2, 4, 16)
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
        self.common, self.share, experiment = common, share, common.experiment
        strata, splits = strata_of(experiment.pool.y[common.round.rows]), []
        for train, test in common.round.splits:
            order = train[stratified_order(strata[train], experiment.options.seed)]
            wanted = np.arange(len(order)) < share * len(order)
            wanted[np.unique(strata[order], return_index=True)[1]] = True  # every class must be fitted
            splits.append(Split(order[wanted], np.concatenate([test, order[wanted][:TRAINING_ROWS_SCORED]])))
        self.cv = CrossValidation(experiment, replace(common.round, splits=tuple(splits)), common.workers)

    def point(self, setting: Setting) -> _Point:
        cv = self.cv
        self.common.listener.progress(f"Drawing curves: C {setting.C:g}, {self.share:.0%} of the rows")
        cv.cross_validate(setting)
        ends = [len(split.test) for split in self.common.round.splits]
        held_out, training = (
            cv.pooled(
                [split.test[part] for split, part in zip(cv.round.splits, parts, strict=True)],
                [cv.held_out[setting, fold].take(part) for fold, part in enumerate(parts)],
            )
            for parts in ([slice(end) for end in ends], [slice(end, None) for end in ends])
        )
        return _Point(cv.round.size, training, held_out)

    def along(self, settings: dict[float, Setting]) -> dict[float, _Point]:
        points = {}
        for value, setting in settings.items():
            try:
                is_fitted = (setting, 0) in self.cv.held_out
                if point := self.point(setting) if is_fitted else self.common.in_time(self.point, setting):
                    points[value] = point
            except SvmcliError:  # the solver refuses this far end of the curve
                continue
        return points


def diagnose_model(common: CommonFolds) -> dict[str, Any]:
    """The keys that --diagnose adds to the JSON object of `advise`. `better` holds a better model's options."""
    experiment = common.experiment
    setting = common.tune(experiment, share_of_time=0.3).setting
    curves = _Curves(common)
    own = curves.point(setting)
    free_options, yardstick = _free_options(common), own.held_out
    if free_options is not None:
        yardstick = common.tune_and_score(common.variant(**free_options), share_of_time=0.3)
    learning = [
        *filter(None, (common.in_time(_Curves(common, share).point, setting) for share in LEARNING_SHARES)),
        own,
    ]
    chosen, to_try = {}, {}
    if not (experiment.plan.task.has_classes and experiment.problem.nu):
        chosen["C"] = setting.C
        to_try["C"] = {setting.C * factor: replace(setting, C=setting.C * factor) for factor in C_FACTORS}
    if sigma := (kernel := setting.kernel).sigma:
        chosen["sigma"] = sigma
        to_try["sigma"] = {
            sigma * factor: replace(setting, kernel=kernel.with_parameters(gamma=kernel.gamma_of(sigma * factor)))
            for factor in SIGMA_FACTORS
        } | {sigma: setting}
    validation = {name: curves.along(settings) for name, settings in to_try.items()}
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
        "rows_used": len(experiment.sample),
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
    experiment, options = common.experiment, common.experiment.options
    free: dict[str, Any] = {"nu": options.nu} if not experiment.plan.task.is_supervised else {}
    if experiment.data.encoder.sequence:
        free["kernel"] = options.kernel
    elif experiment.data.rows <= experiment.data.encoder.n <= MANY_FEATURES:
        free["route"] = KernelSVM.route  # the rule says linear, but a kernel is the test of that
    elif experiment.data.encoder.n <= MANY_FEATURES and len(experiment.sample) > MOST_KERNEL_ROWS:
        free["route"] = Nystroem.route  # an exact kernel on this many rows would take most of the time
    asked = replace(options, **{name: getattr(TrainOptions(), name) for name in QUESTION})
    same = replace(asked, route=experiment.plan.route.route) == replace(
        TrainOptions(route=experiment.plan.route.route), **free
    )
    return None if same and (asked.route == AUTO or "route" in free) else free


def _worth_having(score: float) -> float:
    """The least gain to act on: near a perfect score, a fifth of the error."""
    return min(max(0.2 * (1 - score), LEAST_SHORTFALL / 4), LEAST_SHORTFALL)


def _name_the_fault(common: CommonFolds, own: _Point, learning: list[_Point], best: CVResult) -> str:
    score, top, training = map(common.goodness, (own.held_out, best, own.training))
    noise = common.uncertainty(best) / ((best.baseline or 1) if common.metric.is_error else 1)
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
    if lead > LUCK_OF_THE_BEST * max(common.uncertainty(best), chance):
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
    experiment, kernel = common.experiment, common.experiment.plan.kernel
    if diagnosis == "no-signal":
        remedies = [
            "Check that --target names the right column, and that labels line up with their rows.",
            "Find features that bear on the label. Changing C or sigma will not help.",
        ]
        if experiment.data.rows < FEW_ROWS:
            remedies.append("Get more examples: so few can hide a real pattern.")
        return remedies
    if diagnosis == "good-fit":
        return ["Keep these settings. To lower the error further, look for better features or more examples."]
    underfits, gains = diagnosis == "high-bias", {}
    for name, curve in validation.items():
        larger = underfits == (name == "C")  # larger C and smaller sigma make the model more flexible
        advice = f"a {'larger' if larger else 'smaller'} {name}"
        helpful = {
            value: point.held_out
            for value, point in curve.items()
            if (value > chosen[name]) == larger and common.beats(point.held_out, own.held_out)
        }
        if helpful:
            value = max(helpful, key=lambda value: common.goodness(helpful[value]))
            remedy = f"Use {advice}: {value:.3g} scores {common.metric.spell(helpful[value].score)}."
            gains[remedy] = common.goodness(helpful[value])
        elif len(curve) > 1:
            gains[f"The course suggests {advice}, but here that alone does not help."] = -math.inf
    remedies = sorted(gains, key=lambda remedy: -gains[remedy])
    if not underfits:
        return [*remedies, "Get more examples, or try fewer features."]
    reached = [common.goodness(point.held_out) for curve in validation.values() for point in curve.values()]
    if common.goodness(best) - max(reached, default=0) > _worth_having(common.goodness(own.held_out)):
        remedies.append(
            "Add features, as a kernel does: --kernel gaussian." if kernel and kernel.is_linear else "Add features."
        )
    return [*remedies, "More examples are unlikely to help."]
