"""The search: sweep widely on a small sample, then follow the best setting as the sample grows.

Small samples favour wide kernels, so every round may step to neighbours. Large C with a wide kernel is
slow, so C is climbed, and left where the score stops rising.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from svmcli.core.errors import SvmcliError
from svmcli.core.listener import Listener
from svmcli.core.workers import Workers
from svmcli.solvers.base import Setting
from svmcli.training.cv import Outcome, Task, Trials
from svmcli.training.grid import Grid, Point
from svmcli.training.judge import Judge, Verdict
from svmcli.training.rounds import Round

# A smaller gain in merit is noise, and following it would only drift towards slow settings.
LEAST_GAIN = 1e-4
# A narrower kernel may make up this share of the error each time that the rows double.
IN_SIGHT = 0.05


@dataclass
class Contest:
    """One round: the settings tried on it and how they did."""

    grids: dict[str, Grid]
    trials: Trials
    landmarks: int | None
    judge: Judge
    workers: Workers
    listener: Listener
    deadline: float | None
    must_finish_one: bool
    most_effort: float
    verdicts: dict[Point, Verdict] = field(default_factory=dict)
    failures: dict[Point, SvmcliError] = field(default_factory=dict)
    _outcomes: dict[tuple[Point, int], Outcome] = field(default_factory=dict)

    @property
    def round(self) -> Round:
        return self.trials.round

    def setting(self, point: Point) -> Setting:
        return self.grids[point.scaling].setting(point, self.landmarks)

    def merit(self, point: Point) -> float:
        return self._worth(point, self.verdicts[point]) if point in self.verdicts else -math.inf

    def out_of_time(self) -> bool:
        return self.deadline is not None and time.time() > self.deadline

    def best_of(self, points: Iterable[Point]) -> Point:
        """The first of the best, since earlier points are the simpler or the standing choice."""
        best, *others = points
        for point in others:
            if self.merit(point) > self.merit(best) + self.judge.least_gain(LEAST_GAIN):
                best = point
        return best

    def try_all(self, points: Sequence[Point]) -> None:
        parts = range(len(self.round.held_out))
        self._run(points, parts)
        for point in points:
            if point not in self.verdicts and (verdict := self._verdict(point, parts)):
                self.verdicts[point] = verdict
        if self.verdicts:
            best = self.best_of(self.verdicts)
            self.listener.progress(
                f"Tuning on {self.round.size:,} rows: {len(self.verdicts)} tried, best {self.judge.metric} "
                f"{self.verdicts[best].score:.4f} at {describe(self.setting(best))}"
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
        in_sight = [p for p in sorted(self.verdicts) if grid.is_narrower(p, best) and self.merit(p) > floor]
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

    def challenge(self, holder: Point, rivals: list[Point]) -> Point:
        parts = len(self.round.held_out)
        if parts >= 3 and self.round.size > 1000 and not self.judge.strict:
            # Only the point that does best on the first folds runs on the rest.
            heat = range(parts // 2)
            self._run([holder, *rivals], heat)
            early = {p: self._worth(p, verdict) for p in (holder, *rivals) if (verdict := self._verdict(p, heat))}
            rivals = [max(early, key=early.__getitem__)] if early else []
            holder = holder if holder in self.verdicts or not rivals else rivals[0]
        self.try_all([holder, *rivals])
        return self.best_of([holder, *rivals])

    def _climb_C(self, leaders: list[Point]) -> list[Point]:
        while True:
            # A kernel that trails far behind will not be saved by C.
            lead = max(map(self.merit, self.verdicts), default=0.0)
            steps = [
                self._affordable(point, self.grids[point.scaling].along(point, -1, 2))
                if self.merit(point) > lead - self.judge.far(lead)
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
        if self.grids[point.scaling].axes["C"].listed or (point, 0) not in self._outcomes:
            return steps
        C = self.setting(point).C
        most = C * max(self.most_effort / (self._outcomes[point, 0].effort + 1e-9), 1)
        return [step for step in steps if step.places[-1] <= point.places[-1] or most >= self.setting(step).C]

    def _worth(self, point: Point, verdict: Verdict) -> float:
        return verdict.merit - self.grids[point.scaling].price(point) * (1 - verdict.merit)

    def _run(self, points: Sequence[Point], parts: range) -> None:
        # Sorting brings together the trials that share a Gram matrix.
        wanted = [
            (point, part)
            for point in sorted(set(points) - set(self.failures))
            for part in parts
            if (point, part) not in self._outcomes
        ]
        spared = None
        if wanted and self.must_finish_one and not self.verdicts:
            middle = self.grids[wanted[0][0].scaling].middle()
            spared = middle if (middle, 0) in wanted else wanted[0][0]
            if self.deadline:
                wanted.sort(key=lambda trial: trial[0] != spared)
        tasks = [Task(self.setting(point), part, None if point == spared else self.deadline) for point, part in wanted]
        for (point, part), result in zip(wanted, self.workers.map(Trials.run, self.trials, tasks), strict=True):
            if isinstance(result, SvmcliError):
                self.failures[point] = result
            elif result:
                self._outcomes[point, part] = result

    def _verdict(self, point: Point, parts: range) -> Verdict | None:
        if any((point, part) not in self._outcomes for part in parts):
            return None
        truth = [self.trials.pool.y[self.round.held_out[part]] for part in parts]
        return self.judge.weigh(truth, [self._outcomes[point, part] for part in parts])


def describe(setting: Setting) -> str:
    parameters = setting.kernel.parameters()
    if sigma := setting.kernel.sigma:
        parameters = {"sigma": sigma}
    return ", ".join(f"{name} {value:g}" for name, value in ({"C": setting.C} | parameters).items())
