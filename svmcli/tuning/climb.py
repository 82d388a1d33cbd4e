"""One round of a search: sweep widely, or climb from a setting to its better neighbours.

Small samples favour wide kernels, so every round may step to neighbours. Large C with a wide kernel is
slow, so C is climbed, and left where the score stops rising.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from svmcli.core.listener import Listener
from svmcli.tuning.grid import Grid, Point
from svmcli.tuning.svm import SVM
from svmcli.validation.cross_validation import CrossValidation
from svmcli.validation.rounds import Round
from svmcli.validation.scoring import RARE_SHARE, CVResult

# A smaller gain in merit is noise, and following it would only drift towards slow settings.
LEAST_GAIN = 1e-4
# A narrower kernel may make up this share of the error each time that the rows double.
IN_SIGHT = 0.05
# No C saves a kernel that trails the lead by this much, plus this share of the lead's error.
FAR_BEHIND, FAR_BEHIND_SHARE = 0.01, 0.25
# A fit that stopped short, or has no margin, may not repeat its score. It must remove this share of the error to win.
PRICE_OF_UNSTEADINESS = 0.1
# A few runs or periods put a score within a point or two at best, and a closer fit is the first to suffer from drift.
# So there each step towards one must gain this much merit.
PRICE_UNDER_DRIFT = 0.005
# From this many rows, fits cost enough that others are first compared on half of the folds.
EARLY_STOPPING_ROWS = 1000


@dataclass
class HillClimb:
    """The settings tried on one round, and how they did. With `exhaustive`, every listed point is tried in full."""

    grids: dict[str, Grid]
    cv: CrossValidation
    landmarks: int | None
    listener: Listener
    deadline: float | None
    must_finish_one: bool
    most_effort: float
    exhaustive: bool
    results: dict[Point, CVResult] = field(default_factory=dict)

    @property
    def round(self) -> Round:
        return self.cv.round

    def estimator(self, point: Point) -> SVM:
        return self.grids[point.scaling].estimator(point, self.landmarks)

    def merit(self, point: Point) -> float:
        return self._worth(point, self.results[point]) if point in self.results else -math.inf

    def out_of_time(self) -> bool:
        return self.deadline is not None and time.time() > self.deadline

    def best_of(self, points: Iterable[Point]) -> Point:
        """The first of the best, since earlier points are the simpler or the standing choice."""
        best, *others = points
        for point in others:
            if self.merit(point) > self.merit(best) + (0 if self.exhaustive else LEAST_GAIN):
                best = point
        return best

    def try_all(self, points: Sequence[Point]) -> None:
        folds = self.cv.folds
        self._run(points, folds)
        for point in points:
            if point not in self.results and (result := self.cv.result(self.estimator(point), folds)):
                self.results[point] = result
        if self.results:
            best = self.best_of(self.results)
            self.listener.progress(
                f"Tuning on {self.round.size:,} rows: {len(self.results)} tried, best {self.cv.scoring.metric.name} "
                f"{self.results[best].score:.4f} at {self.estimator(best)}"
            )

    def sweep(self) -> list[Point]:
        """Find the best C under each starting kernel. Return each scaling's best, best first."""
        first, *others = self.grids.values()
        self.try_all(starts := first.starts())
        kernels = dict.fromkeys(point.places[:-1] for point in starts)
        ridge = self._climb_C([self.best_of(p for p in starts if p.places[:-1] == kernel) for kernel in kernels])
        winners = [self.best_of(ridge)]
        for grid in others:
            # Each grid is centred on its own distances, so the first one's ridge is a fair start for the rest.
            self.try_all(echoes := [point._replace(scaling=grid.scaling) for point in ridge])
            winners += self._climb_C([self.best_of(echoes)])
        best = self.best_of(winners)
        return [best, *sorted((point for point in winners if point != best), key=self.merit, reverse=True)]

    def narrower_than(self, best: Point, rows: int) -> list[Point]:
        """Small samples favour wide kernels. These narrower ones trail now, but may win on all `rows`."""
        grid, lead = self.grids[best.scaling], self.merit(best)
        floor = lead - IN_SIGHT * (1 - lead) * math.log2(max(rows / self.round.size, 1))
        in_sight = [p for p in sorted(self.results) if grid.is_narrower(p, best) and self.merit(p) > floor]
        leaders = [self.best_of(group) for _, group in groupby(in_sight, key=lambda point: point.places[:-1])]
        return [
            point
            for leader in leaders[-1:]
            for point in (leader, *self._affordable(leader, grid.along(leader, -1)[:1]))
        ]

    def climb(self, point: Point, *, forward_only: bool = False) -> Point:
        """Step to a neighbour while that helps. More rows call only for a closer fit: that is forward."""
        while True:
            for moves in self.grids[point.scaling].moves(point, forward_only):
                if (better := self.challenge(point, self._affordable(point, moves))) != point:
                    point = better
                    break
            else:
                return point

    def challenge(self, holder: Point, others: list[Point]) -> Point:
        folds = len(self.cv.folds)
        if folds >= 3 and self.round.size > EARLY_STOPPING_ROWS and not self.exhaustive:
            # Only the point that does best on the first folds runs on the rest.
            heat = range(folds // 2)
            self._run([holder, *others], heat)
            early = {
                p: self._worth(p, result)
                for p in (holder, *others)
                if (result := self.cv.result(self.estimator(p), heat))
            }
            others = [max(early, key=early.__getitem__)] if early else []
            holder = holder if holder in self.results or not others else others[0]
        self.try_all([holder, *others])
        return self.best_of([holder, *others])

    def _climb_C(self, leaders: list[Point]) -> list[Point]:
        while True:
            lead = max(map(self.merit, self.results), default=0.0)
            steps = [
                self._affordable(point, self.grids[point.scaling].along(point, -1, 2))
                if self.merit(point) > lead - FAR_BEHIND - FAR_BEHIND_SHARE * (1 - lead)
                else []
                for point in leaders
            ]
            self.try_all([point for group in steps for point in group])
            moved = [self.best_of([point, *group]) for point, group in zip(leaders, steps, strict=True)]
            if moved == leaders:
                return leaders
            leaders = moved

    def held_back(self, point: Point) -> bool:
        """Whether the next larger C would be too slow to try."""
        steps = self.grids[point.scaling].along(point, -1)
        return self._affordable(point, steps) != steps

    def _affordable(self, point: Point, steps: list[Point]) -> list[Point]:
        """LIBSVM cannot be stopped, and on overlapping classes its steps grow in proportion to C."""
        if self.grids[point.scaling].axes["C"].listed or not (
            first := self.cv.held_out.get((self.estimator(point), 0))
        ):
            return steps
        C = self.estimator(point).setting.C
        most = C * max(self.most_effort / ((first.fit.effort if first.fit else 0) + 1e-9), 1)
        return [step for step in steps if step.places[-1] <= point.places[-1] or most >= self.estimator(step).setting.C]

    def _worth(self, point: Point, result: CVResult) -> float:
        price = self.grids[point.scaling].price(point) + PRICE_OF_UNSTEADINESS * (
            not result.converged or _lacks_a_margin(result)
        )
        drift = PRICE_UNDER_DRIFT * self.grids[point.scaling].closeness(point) * self.cv.is_ordered
        return result.merit - price * (1 - result.merit) - drift

    def _run(self, points: Sequence[Point], folds: range) -> None:
        # Sorting brings together the fits that share a Gram matrix.
        wanted, spared = sorted(set(points)), None
        if wanted and self.must_finish_one and not self.results and self.deadline:
            middle = self.grids[wanted[0].scaling].middle()
            wanted.sort(key=lambda point: point != middle)
            spared = self.estimator(wanted[0])
        self.cv.fit(map(self.estimator, wanted), folds, self.deadline, spared)


def _lacks_a_margin(result: CVResult) -> bool:
    """Under a tiny C no score nears the margin. The bias is then arbitrary, and differs in the final fit."""
    held = result.predictions
    if result.threshold is None or held.class_scores is None or not RARE_SHARE < held.predicted.mean() < 1 - RARE_SHARE:
        return False
    return bool(held.class_scores.max(axis=0).min() < 0.7)
