"""A whole search, by successive rounds on more and more rows: which to hold, and when to stop."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace
from typing import Any

from svmcli.core.listener import Listener
from svmcli.core.sampling import strata_of, stratified_order
from svmcli.core.workers import Workers
from svmcli.solvers.kernel_svm import MOST_GRAM_ROWS
from svmcli.solvers.landmarks import DEFAULT_COUNT
from svmcli.solvers.problem import Setting
from svmcli.training.bootstrap import Estimate, estimate
from svmcli.training.climb import HillClimb
from svmcli.training.cv import CrossValidation
from svmcli.training.experiment import Experiment
from svmcli.training.grid import Grid, Point
from svmcli.training.rounds import Round, make_rounds
from svmcli.training.scoring import CVResult

GLIMPSE_ROWS = 400  # enough for the median distance between rows, on which a grid is centred
# A scaling this close to the best one gets a second chance. With few rows, fits are quick and every scaling does.
CLOSE, FEW_ROWS = 0.01, 400
# LIBSVM cannot be stopped, so a setting may cost it only so many steps for each row: the first figure over the rows,
# which is some seconds' work, or at least the second, which is what an easy fit takes.
EFFORT_BUDGET, LEAST_EFFORT_ALLOWED = 200_000, 15
# More landmarks must raise the merit by this much to be worth their time.
LANDMARK_GAIN = 0.002
# When three times the rows remove less than this share of the error, more rows will not move the best setting either.
# The gain that this asks for is kept between what noise gives and what is plainly worth having.
SETTLED_SHARE, LEAST_SETTLED, MOST_SETTLED = 0.08, 5e-4, 0.012
# The edge of the search is worth a warning only if the last step to it removed this share of the error.
STILL_RISING = 0.05


@dataclass(frozen=True)
class SearchResult:
    experiment: Experiment
    setting: Setting
    best: CVResult | None = None
    round: Round | None = None
    estimate: Estimate | None = None
    trials: list[dict[str, Any]] = field(default_factory=list)
    edges: list[str] = field(default_factory=list)
    cut_short: bool = False
    tried: list[CVResult] = field(default_factory=list)  # on the last round
    fitted: int | None = None  # the rows behind the score, where they are more than the round's


class Search:
    def __init__(self, experiment: Experiment, workers: Workers, listener: Listener, deadline: float | None) -> None:
        self.workers, self.listener, self.deadline = workers, listener, deadline
        options, plan, sample = experiment.options, experiment.plan, experiment.sample
        glimpse = sample.take(stratified_order(strata_of(sample.y), options.seed)[:GLIMPSE_ROWS])
        self.grids = {
            name: Grid(name, glimpse.with_features(scaler.apply(glimpse.X)), plan, options, experiment.problem)
            for name, scaler in experiment.scalers.items()
        }
        self.first_grid = next(iter(self.grids.values()))
        self.only_lists = len(self.grids) == 1 and all(axis.listed for axis in self.first_grid.axes.values())
        self._given = experiment
        self.experiment = (
            replace(experiment, scoring=experiment.scoring.by_metric_alone()) if self.only_lists else experiment
        )
        self.rounds: list[Round] = []
        self._climbs: list[HillClimb] = []

    def run(self) -> SearchResult:
        experiment, options = self.experiment, self.experiment.options
        is_open = len(self.grids) > 1 or self.first_grid.is_open()
        if (is_open or options.asks_for_folds or experiment.validation) and experiment.can_be_judged:
            splitter, route = experiment.folds.splitter, experiment.plan.route
            rounds = make_rounds(experiment.pool, splitter, route, options.folds, options.seed)
            self.rounds = rounds[-1:] if self.only_lists else rounds
            if not rounds:
                self.listener.warn("There are too few rows to hold any out, so nothing was tuned or scored.")
        if not self.rounds:
            return SearchResult(self._given, self.first_grid.setting(self.first_grid.middle(), self._landmarks(None)))
        climb, best, cut_short = self._follow_the_best()
        while (larger := self._add_landmarks(climb, best)) is not climb:
            climb = larger
        chosen = climb.results[best]
        return SearchResult(
            self._given,
            self.grids[best.scaling].setting(best, options.landmarks or climb.landmarks),
            chosen,
            climb.round,
            estimate(climb.cv, chosen, list(climb.results.values()), options.seed),
            [
                trial_record(each.setting(point), each.round.size, result)
                for each in self._climbs
                for point, result in sorted(each.results.items())
            ],
            self._edges(climb, best),
            cut_short or climb.out_of_time(),
            list(climb.results.values()),
        )

    def _follow_the_best(self) -> tuple[HillClimb, Point, bool]:
        """The last round held, its best point, and whether time ran out."""
        climb = self._start(self.rounds[0], self._landmarks(0))
        best, *rivals = climb.sweep()
        if not climb.results:
            raise next(iter(climb.cv.failures.values()))
        if climb.round.size > FEW_ROWS:
            rivals = [rival for rival in rivals[:1] if climb.merit(rival) > climb.merit(best) - CLOSE]
        if len(self.rounds) == 1:
            best = climb.best_of([climb.climb(point) for point in (best, *rivals)])
        settled = False
        for number, round_ in enumerate(self.rounds[1:], 1):
            if settled and not self._must_confirm(round_):
                continue
            following = self._start(round_, self._landmarks(number))
            if not self._has_time(climb, best, following):
                return climb, best, True
            climb.cv.forget()
            rivals = [] if settled else rivals + climb.narrower_than(best, self.experiment.data.rows)
            if (winner := following.challenge(best, rivals)) not in following.results:
                break
            if not settled:
                winner = following.climb(winner, forward_only=number > 1)
            gain, error = following.merit(winner) - climb.merit(best), 1 - climb.merit(best)
            enough = min(SETTLED_SHARE * error, LANDMARK_GAIN if climb.landmarks else MOST_SETTLED)
            settled = settled or gain < max(enough, LEAST_SETTLED)
            climb, best, rivals = following, winner, []
        return climb, best, False

    def _start(self, round_: Round, landmarks: int | None) -> HillClimb:
        cv, first = CrossValidation(self.experiment, round_, self.workers), not self._climbs
        effort = max(EFFORT_BUDGET / self.experiment.data.rows, LEAST_EFFORT_ALLOWED)
        self._climbs.append(
            HillClimb(self.grids, cv, landmarks, self.listener, self.deadline, first, effort, self.only_lists)
        )
        return self._climbs[-1]

    def _landmarks(self, number: int | None) -> int | None:
        """How many landmarks a round uses: few in the first, where the sweep is wide."""
        if not (counts := self.experiment.plan.route.landmark_counts):
            return None
        given = self.experiment.options.landmarks
        is_last = number is None or number == len(self.rounds) - 1
        if number is None or self.only_lists or (given and is_last):
            return given or DEFAULT_COUNT
        return min(counts[min(max(number, is_last), 1)], given or DEFAULT_COUNT)

    def _must_confirm(self, round_: Round) -> bool:
        """A settled choice is still scored on the last round, if the user asked for that or it is cheap."""
        options = self.experiment.options
        asked = options.folds or options.landmarks or self.experiment.validation
        return round_ is self.rounds[-1] and bool(asked or (round_.folds and round_.fitted <= MOST_GRAM_ROWS))

    def _has_time(self, last: HillClimb, best: Point, following: HillClimb) -> bool:
        if self.deadline is None:
            return True
        growth = following.round.size / last.round.size
        is_quadratic = self.experiment.plan.library == "libsvm"
        growth *= growth if is_quadratic else (following.landmarks or 1) / (last.landmarks or 1)
        waves = -(-len(following.round.splits) // self.workers.width())
        return time.time() + last.results[best].seconds * growth * waves < self.deadline

    def _add_landmarks(self, climb: HillClimb, best: Point) -> HillClimb:
        """Try the next number of landmarks, if the data and the memory budget have room for it."""
        experiment = self.experiment
        more = [count for count in experiment.plan.route.landmark_counts if count > (climb.landmarks or 0)]
        if not more or experiment.options.landmarks or self.only_lists or climb.merit(best) > 1 - 2 * LANDMARK_GAIN:
            return climb
        if climb.round.size < 2 * (climb.landmarks or 0) or 128 * more[0] ** 2 > experiment.problem.memory:
            return climb
        following = self._start(climb.round, more[0])
        if self._has_time(climb, best, following):
            following.try_all([best])
        # Landmarks are worth more to the final fit, the more rows it has beyond this round's.
        needed = LANDMARK_GAIN * max(climb.round.size / experiment.data.rows, 0.25)
        return following if following.merit(best) >= climb.merit(best) + needed else climb

    def _edges(self, climb: HillClimb, best: Point) -> list[str]:
        """The parameters that might gain from values beyond those tried."""
        grid, merit = self.grids[best.scaling], climb.merit(best)
        inner = grid.edges(best) | ({"C": best.moved(-1, best.places[-1] - 1)} if climb.held_back(best) else {})
        least = 0 if self.only_lists else max(STILL_RISING * (1 - merit), LANDMARK_GAIN)
        return [name for name, point in inner.items() if point in climb.results and merit - climb.merit(point) > least]


def trial_record(setting: Setting, rows: int, result: CVResult) -> dict[str, Any]:
    return (
        {"rows": rows, "scaling": setting.scaling, "C": setting.C}
        | {"sigma": setting.kernel.sigma, "landmarks": setting.landmarks and min(setting.landmarks, rows)}
        | ({"cells": True} if setting.cells else {})
        | setting.kernel.parameters()
        | {"score": round(result.score, 6)}
    )
