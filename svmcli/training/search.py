"""A whole search: which rounds to hold, and when to stop."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any

from svmcli.core.listener import Listener
from svmcli.core.sampling import strata_of, stratified_order
from svmcli.core.workers import Workers
from svmcli.solvers.base import Setting
from svmcli.solvers.nystroem import DEFAULT_COUNT
from svmcli.training.climb import Contest
from svmcli.training.cv import MOST_GRAM_ROWS, trials_for
from svmcli.training.grid import Grid, Point
from svmcli.training.job import Job
from svmcli.training.judge import Judge, Verdict
from svmcli.training.rounds import Round, make_ladder

# A scaling this close to the best one gets a second chance. With few rows, fits are quick and every scaling does.
CLOSE, FEW_ROWS = 0.01, 400
# The most steps for each row that a setting may cost LIBSVM: the budget over the rows, or at least the second figure.
EFFORT_BUDGET, LEAST_EFFORT_ALLOWED = 200_000, 15
LANDMARK_COUNTS = (100, 300, 1000, 2000)
# More landmarks must raise the merit by this much to be worth their time.
LANDMARK_GAIN = 0.002


@dataclass(frozen=True)
class Choice:
    setting: Setting
    verdict: Verdict | None = None
    round: Round | None = None
    tuned: bool = False
    trials: list[dict[str, Any]] = field(default_factory=list)
    edges: list[str] = field(default_factory=list)
    cut_short: bool = False


class Tuner:
    def __init__(self, job: Job, workers: Workers, listener: Listener, deadline: float | None = None) -> None:
        self.job, self.workers, self.listener, self.deadline = job, workers, listener, deadline
        options, strata = job.options, strata_of(job.sample.y, job.options.task)
        glimpse = job.sample.X[stratified_order(strata, options.seed)[:400]]
        self.grids = {
            name: Grid(name, scaler.apply(glimpse), job.plan.kernel or "linear", job.plan.route, options, job.problem)
            for name, scaler in job.scalers.items()
        }
        self.first_grid = next(iter(self.grids.values()))
        self.is_open = len(self.grids) > 1 or self.first_grid.is_open()
        axes = self.first_grid.axes.values()
        only_lists = len(self.grids) == 1 and all(axis.listed for axis in axes)
        self.judge = Judge(job.metric, job.positive, strict=only_lists)
        held = len(job.validation) if job.validation else 0
        ladder = make_ladder(strata, job.plan.route, options.folds, held, options.seed)
        self.ladder = [round_ for round_ in ladder if round_.held_out and job.can_be_judged]
        if only_lists:
            self.ladder = self.ladder[-1:]
        self._rows = job.rows_with_validation()
        self._contests: list[Contest] = []

    def choose(self) -> Choice:
        options = self.job.options
        wanted = self.is_open or options.folds or self.job.validation or options.probabilities
        if wanted and not self.ladder and self.job.can_be_judged:
            self.listener.warn("There are too few rows to hold any out, so nothing was tuned or scored.")
        if not wanted or not self.ladder:
            return Choice(self.first_grid.setting(self.first_grid.middle(), self._landmarks(None)))
        contest = self.contest(self.ladder[0], self._landmarks(0))
        best, *rivals = contest.sweep()
        if not contest.verdicts:
            raise next(iter(contest.failures.values()))
        if contest.round.size > FEW_ROWS:
            rivals = [rival for rival in rivals[:1] if contest.merit(rival) > contest.merit(best) - CLOSE]
        if len(self.ladder) == 1:
            best = contest.best_of([contest.climb(point) for point in (best, *rivals)])
        cut_short = settled = False
        for number, round_ in enumerate(self.ladder[1:], 1):
            if settled and not self._must_confirm(round_):
                continue
            following = self.contest(round_, self._landmarks(number))
            if cut_short := not self._has_time(contest, best, following):
                break
            contest.trials.forget()
            winner = following.challenge(
                best, [] if settled else rivals + contest.narrower_than(best, self.job.data.rows)
            )
            if winner not in following.verdicts:
                break
            if not settled:
                winner = following.climb(winner, forward_only=number > 1)
            gain, error = following.merit(winner) - contest.merit(best), 1 - contest.merit(best)
            # When three times the rows teach little more, more rows will not move the best setting either.
            settled = settled or gain < max(min(0.08 * error, LANDMARK_GAIN if contest.landmarks else 0.012), 5e-4)
            contest, best, rivals = following, winner, []
        while (larger := self._add_landmarks(contest, best)) is not contest:
            contest = larger
        return Choice(
            self.grids[best.scaling].setting(best, options.landmarks or contest.landmarks),
            contest.verdicts[best],
            contest.round,
            self.is_open,
            [trial for held in self._contests for trial in _record(held)],
            sorted({*self.grids[best.scaling].edges(best), *(["C"] if contest.held_back(best) else [])}),
            cut_short or contest.out_of_time(),
        )

    def contest(self, round_: Round, landmarks: int | None) -> Contest:
        job, pool = self.job, self._rows.take(round_.rows)
        trials = trials_for(pool, round_, job.scalers, job.plan.route, job.problem, self.workers.width())
        first = not self._contests
        effort = max(EFFORT_BUDGET / job.data.rows, LEAST_EFFORT_ALLOWED)
        self._contests.append(
            Contest(
                self.grids, trials, landmarks, self.judge, self.workers, self.listener, self.deadline, first, effort
            )
        )
        return self._contests[-1]

    def _landmarks(self, number: int | None) -> int | None:
        """How many landmarks a round uses: few in the first, where the sweep is wide."""
        if self.job.plan.route != "landmarks":
            return None
        given = self.job.options.landmarks
        is_last = number is None or number == len(self.ladder) - 1
        if number is None or self.judge.strict or (given and is_last):
            return given or DEFAULT_COUNT
        return min(LANDMARK_COUNTS[min(max(number, is_last), 1)], given or DEFAULT_COUNT)

    def _must_confirm(self, round_: Round) -> bool:
        """A settled choice is still scored on the last round, if the user asked for that or it is cheap."""
        options = self.job.options
        asked = options.folds or options.landmarks or self.job.validation
        return round_ is self.ladder[-1] and bool(asked or (round_.whole and round_.fitted <= MOST_GRAM_ROWS))

    def _has_time(self, last: Contest, best: Point, following: Contest) -> bool:
        if self.deadline is None:
            return True
        growth = following.round.size / last.round.size
        growth *= growth if self.job.plan.solver == "libsvm" else (following.landmarks or 1) / (last.landmarks or 1)
        waves = -(-len(following.round.held_out) // self.workers.width())
        return time.time() + last.verdicts[best].seconds * growth * waves < self.deadline

    def _add_landmarks(self, contest: Contest, best: Point) -> Contest:
        """Try the next number of landmarks, if the data and the memory budget have room for it."""
        more = [count for count in LANDMARK_COUNTS if contest.landmarks and count > contest.landmarks]
        if not more or self.job.options.landmarks or self.judge.strict or contest.merit(best) > 1 - 2 * LANDMARK_GAIN:
            return contest
        if contest.round.size < 2 * (contest.landmarks or 0) or 128 * more[0] ** 2 > self.job.problem.memory:
            return contest
        following = self.contest(contest.round, more[0])
        if self._has_time(contest, best, following):
            following.try_all([best])
        # Landmarks are worth more to the final fit, the more rows it has beyond this round's.
        needed = LANDMARK_GAIN * max(contest.round.size / self.job.data.rows, 0.25)
        return following if following.merit(best) >= contest.merit(best) + needed else contest


def _record(contest: Contest) -> list[dict[str, Any]]:
    rows = contest.round.size
    settings = ((contest.setting(point), verdict) for point, verdict in sorted(contest.verdicts.items()))
    return [
        {"rows": rows, "scaling": setting.scaling, "C": setting.C}
        | {"sigma": setting.kernel.sigma, "landmarks": setting.landmarks and min(setting.landmarks, rows)}
        | setting.kernel.parameters()
        | {"score": round(verdict.score, 6)}
        for setting, verdict in settings
    ]
