"""The workflow of `advise --diagnose`: learning and validation curves, and what they say of bias and variance.

Training error alone cannot tell bias from noise that no model could remove. So the yardstick is the best
held-out score that any model tried here reaches, a freely tuned one among them.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli.core.dataset import Dataset
from svmcli.core.errors import SvmcliError
from svmcli.core.options import TrainOptions
from svmcli.core.sampling import strata_of, stratified_order
from svmcli.model import metrics
from svmcli.model.describe import figure
from svmcli.model.kernels import Gaussian
from svmcli.solvers import ROUTES
from svmcli.solvers.base import Examples, Problem, Setting
from svmcli.training.cv import Outcome
from svmcli.training.job import Job
from svmcli.training.judge import Judge, Verdict
from svmcli.training.plan import MANY_FEATURES
from svmcli.training.rounds import Round
from svmcli.training.study import QUESTION, Study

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
    train_score: float
    held_out: Verdict

    def scores(self) -> dict[str, float]:
        return {"train_score": self.train_score, "cv_score": self.held_out.score}


class _Curves:
    def __init__(self, study: Study, job: Job, scaling: str) -> None:
        self.study, self.job = study, job
        pool = job.rows_with_validation().take(study.round.rows)
        scaled = Dataset(job.scalers[scaling].apply(pool.X), pool.y)
        problem = replace(job.problem, rough=True, memory=job.problem.memory // study.workers.width())
        self._shared = (scaled, study.round, job.plan.route, problem)

    def point(self, setting: Setting, share: float = 1.0) -> _Point:
        self.study.listener.progress(f"Drawing curves: C {setting.C:g}, {share:.0%} of the rows")
        tasks = [(setting, part, share) for part in range(len(self.study.round.held_out))]
        folds = self.study.workers.map(_fit_fold, self._shared, tasks)
        judge = Judge(self.job.metric, self.job.positive)
        rows, *columns = zip(*folds, strict=True)
        return _Point(rows[0], judge.weigh(*columns[:2]).score, judge.weigh(*columns[2:]))

    def along(self, settings: dict[float, Setting], known: dict[Setting, _Point]) -> dict[float, _Point]:
        points = {}
        for value, setting in settings.items():
            try:
                if point := known.get(setting) or self.study.in_time(self.point, setting):
                    points[value] = point
            except SvmcliError:  # the solver refuses this far end of the curve
                continue
        return points


def _fit_fold(shared: tuple[Dataset, Round, str, Problem], task: tuple[Setting, int, float]) -> tuple[Any, ...]:
    (pool, round_, route, problem), (setting, part, share) = shared, task
    rows = round_.training_rows(part)
    strata = strata_of(pool.y[rows], problem.task)
    order = stratified_order(strata, problem.seed)
    wanted = np.arange(len(rows)) < share * len(rows)
    wanted[np.unique(strata[order], return_index=True)[1]] = True  # every class must be fitted
    rows = rows[order[wanted]]
    function = ROUTES[route](Examples(pool.take(rows), len(rows)), setting, problem).function
    results: list[Any] = [len(rows)]
    for judged in (pool.take(rows[:TRAINING_ROWS_SCORED]), pool.take(round_.held_out[part])):
        scores = function.scores_within(judged.X, 1e-3)
        results += [judged.y, Outcome(function.decide(scores), function.class_scores(scores), True, 0.0)]
    return tuple(results)


def diagnose(study: Study) -> dict[str, Any]:
    """The keys that --diagnose adds to the JSON object of `advise`. `better` holds a better model's options."""
    job = study.job
    setting = study.tune(job, share_of_time=0.3).setting
    curves = _Curves(study, job, setting.scaling)
    own = curves.point(setting)
    free_options, yardstick = _free_options(study), own.held_out
    if free_options is not None:
        yardstick = study.tune_and_score(study.variant(**free_options), share_of_time=0.3)
    learning = [*filter(None, (study.in_time(curves.point, setting, share) for share in LEARNING_SHARES)), own]
    chosen, ladders = {}, {}
    if job.problem.task == "regress" or not job.problem.nu:
        chosen["C"] = setting.C
        ladders["C"] = {setting.C * factor: replace(setting, C=setting.C * factor) for factor in C_FACTORS}
    if isinstance(kernel := setting.kernel, Gaussian) and (sigma := kernel.sigma):
        chosen["sigma"] = sigma
        ladders["sigma"] = {
            sigma * factor: replace(setting, kernel=replace(kernel, gamma=kernel.gamma / factor**2))
            for factor in SIGMA_FACTORS
        }
    validation = {name: curves.along(settings, {setting: own}) for name, settings in ladders.items()}
    tried = [own.held_out, yardstick, *(point.held_out for curve in validation.values() for point in curve.values())]
    best, baseline = max(tried, key=lambda verdict: verdict.score), study.baseline(yardstick)
    diagnosis = _name_the_fault(study, own, learning, best) if _has_signal(study, best, tried) else "no-signal"
    freeing_helps = diagnosis.startswith("high") and study.beats(yardstick, own.held_out)
    remedies = _remedies(diagnosis, study, own, best.score, chosen, validation)
    if freeing_helps:
        remedies.append(
            f"The command below tunes the model afresh, which scores {figure(job.metric, yardstick.score)}."
        )
    if job.metric == "accuracy" and baseline > 0.75 and best.score - baseline < 0.2 * (1 - baseline):
        remedies.append("Accuracy is near the baseline. If rare classes matter, use --class-weight balanced.")
    if not study.has_time():
        study.listener.warn("--time-limit ran out, so the curves may lack points and the diagnosis is less sure.")
    return ({"better": free_options} if freeing_helps else {}) | {
        "diagnosis": diagnosis,
        "explanation": _explain(diagnosis, job.metric, own, best.score, baseline),
        "remedies": remedies,
        "metric": job.metric,
        "baseline": baseline,
        "best_score": best.score,
        "rows_used": len(job.sample),
        "setting": chosen,
        **own.scores(),
        "learning_curve": [{"rows": point.rows} | point.scores() for point in {p.rows: p for p in learning}.values()],
        "validation_curves": {
            name: [{"value": float(f"{value:.12g}")} | point.scores() for value, point in curve.items()]
            for name, curve in validation.items()
        },
    }


def _free_options(study: Study) -> dict[str, Any] | None:
    """Those of the freely tuned model that suits the data, unless it is the one under diagnosis."""
    job, options = study.job, study.job.options
    free: dict[str, Any] = {"nu": options.nu} if options.task == "outliers" else {}
    if job.data.encoder.sequence:
        free["kernel"] = "string"
    elif job.data.rows <= job.data.encoder.n <= MANY_FEATURES:
        free["route"] = "exact"  # the rule says linear, but a kernel is the test of that
    elif job.data.encoder.n <= MANY_FEATURES and len(job.sample) > Study.MOST_KERNEL_ROWS:
        free["route"] = "landmarks"  # an exact kernel on this many rows would take most of the time
    asked = replace(options, **{name: getattr(TrainOptions(), name) for name in QUESTION})
    same = replace(asked, route=job.plan.route) == replace(TrainOptions(route=job.plan.route), **free)
    return None if same and (asked.route == "auto" or "route" in free) else free


def _worth_having(score: float) -> float:
    """The least gain to act on: near a perfect score, a fifth of the error."""
    return min(max(0.2 * (1 - score), LEAST_SHORTFALL / 4), LEAST_SHORTFALL)


def _name_the_fault(study: Study, own: _Point, learning: list[_Point], best: Verdict) -> str:
    score, noise = own.held_out.score, study.uncertainty(best)
    bias, variance = best.score - own.train_score, own.train_score - score
    if best.score - score > max(_worth_having(score), 1.5 * noise) and study.beats(
        best, own.held_out, LUCK_OF_THE_BEST
    ):
        return "high-variance" if variance > bias else "high-bias"
    still_rising = score - learning[len(learning) // 2].held_out.score > 1.5 * noise
    return "high-variance" if variance > max(LEAST_GAP, 3 * noise) and still_rising else "good-fit"


def _has_signal(study: Study, best: Verdict, tried: list[Verdict]) -> bool:
    baseline = study.baseline(best)
    # A perfect score on a handful of rows has no spread of its own, so chance's spread is the floor.
    chance = math.sqrt(max(baseline * (1 - baseline), 0) / len(best.y))
    if best.score > baseline + LUCK_OF_THE_BEST * max(study.uncertainty(best), chance):
        return True
    if study.job.options.task == "regress":
        return False
    # A rare class can be well ranked and yet never be the likelier one.
    for label in np.unique(best.y):
        inside = best.y == label
        spread = math.sqrt((1 / inside.sum() + 1 / max((~inside).sum(), 1)) / 12)
        if any((metrics.auc(inside, each.class_scores[:, label]) or 0) > 0.5 + 4.5 * spread for each in tried):
            return True
    return False


def _explain(diagnosis: str, metric: str, own: _Point, best: float, baseline: float) -> str:
    training, held_out, top, floor = (figure(metric, s) for s in (own.train_score, own.held_out.score, best, baseline))
    scores = f"{metric} is {training} on training rows and {held_out} on held-out rows"
    return {
        "no-signal": f"No model tried beats the baseline's {metric} of {floor} by more than luck (the best reached "
        f"{top}). These rows say little about the label. That is neither bias nor variance.",
        "high-bias": f"The model underfits. Its {scores}, while a more flexible one reaches {top}.",
        "high-variance": f"The model overfits. Its {scores}: it learns what does not carry over.",
        "good-fit": f"The {scores}, and no model tried does much better (the best reached {top}).",
    }[diagnosis]


def _remedies(
    diagnosis: str,
    study: Study,
    own: _Point,
    best: float,
    chosen: dict[str, float],
    validation: dict[str, dict[float, _Point]],
) -> list[str]:
    job = study.job
    if diagnosis == "no-signal":
        return [
            "Check that --target names the right column, and that labels line up with their rows.",
            "Find features that bear on the label. Changing C or sigma will not help.",
            *["Get more examples: so few can hide a real pattern."] * (job.data.rows < FEW_ROWS),
        ]
    if diagnosis == "good-fit":
        return ["Keep these settings. To lower the error further, look for better features or more examples."]
    underfits, gains = diagnosis == "high-bias", {}
    for name, curve in validation.items():
        larger = underfits == (name == "C")  # larger C and smaller sigma make the model more flexible
        advice = f"a {'larger' if larger else 'smaller'} {name}"
        helpful = {
            value: point.held_out.score
            for value, point in curve.items()
            if (value > chosen[name]) == larger and study.beats(point.held_out, own.held_out)
        }
        if helpful:
            value = max(helpful, key=helpful.__getitem__)
            gains[f"Use {advice}: {value:.3g} scores {figure(job.metric, helpful[value])}."] = helpful[value]
        elif len(curve) > 1:
            gains[f"The course suggests {advice}, but here that alone does not help."] = -math.inf
    remedies = sorted(gains, key=lambda remedy: -gains[remedy])
    if not underfits:
        return [*remedies, "Get more examples, or try fewer features."]
    reached = [point.held_out.score for curve in validation.values() for point in curve.values()]
    if best - max(reached, default=0) > _worth_having(own.held_out.score):
        remedies.append(f"Add features{', as a kernel does: --kernel gaussian' * (job.plan.route == 'linear')}.")
    return [*remedies, "More examples are unlikely to help."]
