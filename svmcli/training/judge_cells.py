"""Whether cells gain on held-out rows, and what a model with them scores."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.listener import Listener
from svmcli.core.threads import parallel_map
from svmcli.solvers import cell_ridge
from svmcli.solvers.cell_ridge import LocalWidths
from svmcli.training.bootstrap import resamples, units_of
from svmcli.training.cv import CrossValidation, HeldOut
from svmcli.training.experiment import Experiment
from svmcli.training.learned import Learned
from svmcli.training.local import learn_local
from svmcli.training.rounds import LEAST_GROWTH
from svmcli.training.scoring import CVResult

# With less error than this, too little is left to gain. A regression's is a square.
LEAST_ERROR_OF_CLASSES, LEAST_ERROR_OF_AMOUNTS = 0.01, 1e-4
# Cells make a model large, so they must lead on this share of resamples, which is a lead of two standard errors.
CONVINCING = 0.975
COST = 1.5  # of cells, for each row, as a multiple of the landmarks'


@dataclass
class Verdict:
    trials: list[tuple[int, CVResult]] = field(default_factory=list)  # each with the number of rows fitted
    lessons: list[Learned] = field(default_factory=list)  # with the cells' widths, if cells won
    cut_short: bool = False


def judge_cells(
    experiment: Experiment,
    cv: CrossValidation,
    fits: list[HeldOut],
    without: CVResult,
    listener: Listener,
    deadline: float | None,
) -> Verdict:
    """Cells gain much from more rows. So if they win on the round's, they are scored with all that may be fitted."""
    round_, pool, verdict = cv.round, experiment.pool, Verdict()
    least = LEAST_ERROR_OF_CLASSES if experiment.plan.task.has_classes else LEAST_ERROR_OF_AMOUNTS
    if 1 - without.merit < least or not all(fit.function for fit in fits):
        return verdict
    stages = [[round_.rows[split.train] for split in round_.splits]]
    if max(map(len, round_.allowed), default=0) > LEAST_GROWTH * round_.size:
        stages.append(list(round_.allowed[: len(fits)]))
    learned: dict[int, LocalWidths] = {}

    def held_out(fold: int, train: Array) -> HeldOut:
        fit, data = fits[fold], experiment.in_order(pool.take(train), train)
        assert fit.function and fit.lesson
        if fold not in learned:
            learned[fold] = learn_local(experiment.learner, fit.lesson, fit.function, data)
        function = cell_ridge.refine(fit.function, fit.lesson.scaler, experiment.problem, data, learned[fold])
        scores = function.rough_scores(fit.lesson.scaler.apply(cv.data.X[round_.splits[fold].test]))
        return replace(fit, predicted=function.decide(scores), class_scores=function.class_scores(scores))

    for trains in stages:
        size, still_to_fit = max(map(len, trains)), COST * (sum(map(len, trains)) + len(pool)) + experiment.data.rows
        if deadline and time.time() + still_to_fit * without.seconds / round_.size > deadline:
            return replace(verdict, cut_short=True)
        listener.progress(f"Trying local models on {size:,} rows")
        answers = parallel_map(lambda each: held_out(*each), enumerate(trains))
        verdict.trials.append((size, result := cv.pooled([split.test for split in round_.splits], answers)))
        if not _leads(cv, result, without, experiment.options.seed):
            return replace(verdict, lessons=[])
        verdict.lessons = [replace(fit.lesson, local=learned[i]) for i, fit in enumerate(fits) if fit.lesson]
    return verdict


def _leads(cv: CrossValidation, result: CVResult, rival: CVResult, seed: int) -> bool:
    merits = cv.scoring.merits
    leads = [merits(result, counts) > merits(rival, counts) for counts in resamples(units_of(cv), seed)]
    return bool(np.concatenate(leads).mean() > CONVINCING)
