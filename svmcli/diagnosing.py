"""The workflow of `advise --diagnose`: learning and validation curves, and what they say of bias and variance.

Training error alone cannot tell bias from noise that no model could remove. So the yardstick is the best
held-out score that any model tried here reaches, a freely tuned one among them.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmcli import metrics
from svmcli.advice import MANY_FEATURES
from svmcli.data import Dataset
from svmcli.errors import SvmcliError
from svmcli.job import Job
from svmcli.kernels import Gaussian, sigma_of
from svmcli.routes import ROUTES
from svmcli.routes.problem import Examples, Problem, Setting
from svmcli.sampling import strata_of, stratified_order
from svmcli.study import Study
from svmcli.tuning.judge import Judge, Verdict
from svmcli.tuning.ladder import Round
from svmcli.tuning.trials import Outcome

LEARNING_SHARES = (0.1, 0.2, 0.4, 0.7, 1.0)
C_FACTORS = (0.001, 0.01, 0.1, 1, 10, 100)
SIGMA_FACTORS = (1 / 16, 1 / 4, 1 / 2, 1, 2, 4, 16)
TRAINING_ROWS_SCORED = 2000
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
                if setting in known or self.study.has_time():
                    points[value] = known.get(setting) or self.point(setting)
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
    scorer = ROUTES[route](Examples(pool.take(rows), len(rows)), setting, problem).scorer
    results: list[Any] = [len(rows)]
    for judged in (pool.take(rows[:TRAINING_ROWS_SCORED]), pool.take(round_.held_out[part])):
        scores = scorer.scores_within(judged.X, 1e-3)
        results += [judged.y, Outcome(scorer.decide(scores), scorer.class_scores(scores), True, 0.0)]
    return tuple(results)


def diagnose(study: Study) -> dict[str, Any]:
    """The keys that --diagnose adds to the JSON object of `advise`."""
    job = study.job
    setting = study.tune(job, share_of_time=0.3).setting
    curves = _Curves(study, job, setting.scaling)
    own = curves.point(setting)
    yardsticks = [study.cross_validate(other, study.tune(other, 0.3).setting) for other in _free_jobs(study)]
    learning = [curves.point(setting, share) for share in LEARNING_SHARES[:-1] if study.has_time()] + [own]
    chosen, ladders = {}, {}
    if job.problem.task == "regress" or not job.problem.nu:
        chosen["C"] = setting.C
        ladders["C"] = {setting.C * factor: replace(setting, C=setting.C * factor) for factor in C_FACTORS}
    if isinstance(kernel := setting.kernel, Gaussian) and (sigma := sigma_of(kernel)):
        chosen["sigma"] = sigma
        ladders["sigma"] = {
            sigma * factor: replace(setting, kernel=replace(kernel, gamma=kernel.gamma / factor**2))
            for factor in SIGMA_FACTORS
        }
    validation = {name: curves.along(settings, {setting: own}) for name, settings in ladders.items()}
    verdicts = yardsticks + [point.held_out for curve in validation.values() for point in curve.values()]
    best = max([own.held_out, *verdicts], key=lambda verdict: verdict.score)
    baseline = metrics.baseline(job.metric, best.y, len(job.problem.tie_order), job.positive)
    diagnosis = _name_the_fault(study, own, learning, best, baseline)
    return {
        "diagnosis": diagnosis,
        "explanation": _explain(diagnosis, job.metric, own, best.score, baseline),
        "remedies": _remedies(diagnosis, job, own, best.score, baseline, chosen, validation),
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


def _free_jobs(study: Study) -> list[Job]:
    """The freely tuned model that suits the data, unless it is the one under diagnosis."""
    job = study.job
    if job.options.task == "outliers" or job.data.encoder.sequence:
        given = job.options.C or job.options.gamma or job.options.degree
        return [study.variant(route="exact", kernel=job.options.kernel, nu=job.options.nu)] if given else []
    route = "linear" if job.data.encoder.n > MANY_FEATURES else "exact"
    route = "landmarks" if route == "exact" and len(job.sample) > Study.MOST_KERNEL_ROWS else route
    free = study.variant(route=route)
    same = (free.plan.route, free.plan.kernel) == (job.plan.route, job.plan.kernel)
    return [] if same and replace(job.options, route=route, kernel=None) == free.options else [free]


def _name_the_fault(study: Study, own: _Point, learning: list[_Point], best: Verdict, baseline: float) -> str:
    score, noise = own.held_out.score, study.uncertainty(best)
    if not _has_signal(study, best, baseline):
        return "no-signal"
    bias, variance = best.score - own.train_score, own.train_score - score
    if best.score - score > max(LEAST_SHORTFALL, 1.5 * noise):
        return "high-variance" if variance > bias else "high-bias"
    still_rising = score - learning[len(learning) // 2].held_out.score > 1.5 * noise
    return "high-variance" if variance > max(LEAST_GAP, 3 * noise) and still_rising else "good-fit"


def _has_signal(study: Study, best: Verdict, baseline: float) -> bool:
    """The best of many tries is lucky, so it must clear the baseline by three standard errors."""
    if best.score > baseline + 3 * study.uncertainty(best):
        return True
    if (positive := study.job.positive) is None:
        return False
    # A rare class can be well ranked and yet never be the likelier one.
    is_positive = best.y == positive
    chance = math.sqrt((1 / max(is_positive.sum(), 1) + 1 / max((~is_positive).sum(), 1)) / 12)
    return bool((metrics.auc(is_positive, best.class_scores[:, positive]) or 0) > 0.5 + 3.5 * chance)


def _explain(diagnosis: str, metric: str, own: _Point, best: float, baseline: float) -> str:
    scores = f"{own.train_score:.3f} on training rows and {own.held_out.score:.3f} on held-out rows"
    return {
        "no-signal": f"No model tried beats the baseline's {metric} of {baseline:.3f} by more than luck (the best "
        f"reached {best:.3f}). The features say little about the label. That is neither bias nor variance.",
        "high-bias": f"The model underfits. Its {metric} is {scores}, while a more flexible one reaches {best:.3f}.",
        "high-variance": f"The model overfits. Its {metric} is {scores}: it learns what does not carry over.",
        "good-fit": f"The {metric} is {scores}, and no model tried does clearly better (the best reached {best:.3f}).",
    }[diagnosis]


def _remedies(
    diagnosis: str,
    job: Job,
    own: _Point,
    best: float,
    baseline: float,
    chosen: dict[str, float],
    validation: dict[str, dict[float, _Point]],
) -> list[str]:
    if diagnosis == "no-signal":
        return [
            "Check that --target names the right column, and that labels line up with their rows.",
            "Find features that bear on the label. Changing C or sigma will not help.",
        ]
    remedies, score = [], own.held_out.score
    for name, curve in validation.items() if diagnosis != "good-fit" else ():
        value = max(curve, key=lambda value: curve[value].held_out.score)
        if curve[value].held_out.score > score + LEAST_SHORTFALL / 2:
            size = "larger" if value > chosen[name] else "smaller"
            remedies.append(f"Use a {size} {name}: {value:.3g} scores {curve[value].held_out.score:.3f}.")
    if diagnosis == "high-bias":
        if job.plan.route == "linear":
            remedies.append(f"Add features, as a kernel does: --kernel gaussian. The best tried scores {best:.3f}.")
        else:
            remedies.append("Let `train` tune C and sigma: larger C or smaller sigma lowers bias. Or add features.")
        remedies.append("More examples will not help.")
    elif diagnosis == "high-variance":
        if best > score + LEAST_SHORTFALL:
            remedies.append("Let `train` tune its settings: smaller C or larger sigma lowers variance.")
        remedies.append("Get more examples, or try fewer features.")
    else:
        remedies.append("Keep these settings. Only features that say more about the label would lower the error much.")
    if job.options.task == "classify" and job.metric == "accuracy" and best - baseline < 0.2 * (1 - baseline):
        remedies.append("Accuracy is near the baseline. If rare classes matter, use --class-weight balanced.")
    return remedies
