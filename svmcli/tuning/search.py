"""A whole search, by successive rounds on more and more rows: which to hold, and when to stop."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace

from svmcli.core.examples import Examples
from svmcli.core.listener import Listener
from svmcli.core.options import TrainOptions
from svmcli.solvers.base import Plan
from svmcli.solvers.kernel_svm import MOST_GRAM_ROWS
from svmcli.solvers.landmarks import DEFAULT_COUNT
from svmcli.tuning.climb import HillClimb
from svmcli.tuning.grid import Grid, Point
from svmcli.tuning.svm import Family
from svmcli.validation.cross_validation import CrossValidation, Tuned, Validation, trial_record
from svmcli.validation.rounds import Round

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


class Search:
    def __init__(
        self,
        families: Mapping[str, Family],
        rows: Examples,
        plan: Plan,
        options: TrainOptions,
        listener: Listener,
        deadline: float | None,
    ) -> None:
        """`families` are by the name of their scaling."""
        self.rows, self.plan, self.options, self.listener, self.deadline = rows.count, plan, options, listener, deadline
        self.grids = {name: Grid(name, family, rows, plan, options) for name, family in families.items()}
        self.first_grid = next(iter(self.grids.values()))
        self.only_lists = len(self.grids) == 1 and all(axis.listed for axis in self.first_grid.axes.values())
        self.rounds: list[Round] = []
        self._climbs: list[HillClimb] = []

    def run(self, validation: Validation | None) -> Tuned:
        route, is_open = self.plan.route, len(self.grids) > 1 or self.first_grid.is_open()
        if validation and (is_open or self.options.asks_for_folds or validation.is_declared):
            rounds = validation.rounds(route.round_sizes, route.most_rows_for_folds)
            self.rounds = rounds[-1:] if self.only_lists else rounds
            if not rounds:
                self.listener.warn("There are too few rows to hold any out, so nothing was tuned or scored.")
        if not (validation and self.rounds):
            return Tuned(self.first_grid.estimator(self.first_grid.middle(), self._landmarks(None)))
        self.validation = (
            replace(validation, scoring=validation.scoring.by_metric_alone()) if self.only_lists else validation
        )
        climb, best, cut_short = self._follow_the_best()
        while (larger := self._add_landmarks(climb, best)) is not climb:
            climb = larger
        climb.cv.forget()
        return Tuned(
            self.grids[best.scaling].estimator(best, self.options.landmarks or climb.landmarks),
            climb.cv,
            climb.results[best],
            list(climb.results.values()),
            [trial_record(each.cv, each.results[point]) for each in self._climbs for point in sorted(each.results)],
            self._edges(climb, best),
            cut_short or climb.out_of_time(),
        )

    def _follow_the_best(self) -> tuple[HillClimb, Point, bool]:
        """The last round held, its best point, and whether time ran out."""
        climb = self._start(self.rounds[0], self._landmarks(0))
        best, *others = climb.sweep()
        if not climb.results:
            raise next(iter(climb.cv.failures.values()))
        if climb.round.size > FEW_ROWS:
            others = [other for other in others[:1] if climb.merit(other) > climb.merit(best) - CLOSE]
        if len(self.rounds) == 1:
            best = climb.best_of([climb.climb(point) for point in (best, *others)])
        settled = False
        for number, round_ in enumerate(self.rounds[1:], 1):
            if settled and not self._must_confirm(round_):
                continue
            following = self._start(round_, self._landmarks(number))
            if not self._has_time(climb, best, following):
                return climb, best, True
            climb.cv.forget()
            others = [] if settled else others + climb.narrower_than(best, self.rows)
            if (winner := following.challenge(best, others)) not in following.results:
                break
            if not settled:
                winner = following.climb(winner, forward_only=number > 1)
            gain, error = following.merit(winner) - climb.merit(best), 1 - climb.merit(best)
            enough = min(SETTLED_SHARE * error, LANDMARK_GAIN if climb.landmarks else MOST_SETTLED)
            settled = settled or gain < max(enough, LEAST_SETTLED)
            climb, best, others = following, winner, []
        return climb, best, False

    def _start(self, round_: Round, landmarks: int | None) -> HillClimb:
        cv, first = CrossValidation(self.validation, round_), not self._climbs
        effort = max(EFFORT_BUDGET / self.rows, LEAST_EFFORT_ALLOWED)
        self._climbs.append(
            HillClimb(self.grids, cv, landmarks, self.listener, self.deadline, first, effort, self.only_lists)
        )
        return self._climbs[-1]

    def _landmarks(self, number: int | None) -> int | None:
        """How many landmarks a round uses: few in the first, where the sweep is wide."""
        if not (counts := self.plan.route.landmark_counts):
            return None
        given = self.options.landmarks
        is_last = number is None or number == len(self.rounds) - 1
        if number is None or self.only_lists or (given and is_last):
            return given or DEFAULT_COUNT
        return min(counts[min(max(number, is_last), 1)], given or DEFAULT_COUNT)

    def _must_confirm(self, round_: Round) -> bool:
        """A settled choice is still scored on the last round, if the user asked for that or it is cheap."""
        asked = self.validation.is_declared or self.options.landmarks
        return round_ is self.rounds[-1] and bool(asked or (round_.folds and round_.fitted <= MOST_GRAM_ROWS))

    def _has_time(self, last: HillClimb, best: Point, following: HillClimb) -> bool:
        if self.deadline is None:
            return True
        growth = following.round.size / last.round.size
        is_quadratic = self.plan.solver == "libsvm"
        growth *= growth if is_quadratic else (following.landmarks or 1) / (last.landmarks or 1)
        waves = -(-len(following.round.splits) // self.validation.workers.width())
        return time.time() + last.results[best].seconds * growth * waves < self.deadline

    def _add_landmarks(self, climb: HillClimb, best: Point) -> HillClimb:
        """Try the next number of landmarks, if the data and the memory budget have room for it."""
        more = [count for count in self.plan.route.landmark_counts if count > (climb.landmarks or 0)]
        if not more or self.options.landmarks or self.only_lists or climb.merit(best) > 1 - 2 * LANDMARK_GAIN:
            return climb
        if climb.round.size < 2 * (climb.landmarks or 0) or 128 * more[0] ** 2 > self.options.memory_budget:
            return climb
        following = self._start(climb.round, more[0])
        if self._has_time(climb, best, following):
            following.try_all([best])
        # Landmarks are worth more to the final fit, the more rows it has beyond this round's.
        needed = LANDMARK_GAIN * max(climb.round.size / self.rows, 0.25)
        return following if following.merit(best) >= climb.merit(best) + needed else climb

    def _edges(self, climb: HillClimb, best: Point) -> list[str]:
        """The parameters that might gain from values beyond those tried."""
        grid, merit = self.grids[best.scaling], climb.merit(best)
        inner = grid.edges(best) | ({"C": best.moved(-1, best.places[-1] - 1)} if climb.held_back(best) else {})
        least = 0 if self.only_lists else max(STILL_RISING * (1 - merit), LANDMARK_GAIN)
        return [name for name, point in inner.items() if point in climb.results and merit - climb.merit(point) > least]
