"""The search: sweep widely on a small sample, then follow the best setting as the sample grows.

Small samples favour wide kernels, so every round may step to neighbours. Large C with a wide kernel is
slow, so C is climbed, and left where the score stops rising.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from svmcli.errors import SvmcliError
from svmcli.kernels import sigma_of
from svmcli.listener import Listener
from svmcli.routes.problem import Setting
from svmcli.tuning.judge import Judge, Verdict
from svmcli.tuning.ladder import Round
from svmcli.tuning.space import Grid, Point
from svmcli.tuning.trials import Outcome, Task, Trials
from svmcli.workers import Workers

# A smaller gain in merit is noise, and following it would only drift towards slow settings.
LEAST_GAIN = 1e-4
# A scaling this close to the best one gets a second chance on more rows.
CLOSE = 0.01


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
    verdicts: dict[Point, Verdict] = field(default_factory=dict)
    failures: dict[Point, SvmcliError] = field(default_factory=dict)
    _outcomes: dict[tuple[Point, int], Outcome] = field(default_factory=dict)

    @property
    def round(self) -> Round:
        return self.trials.round

    def setting(self, point: Point) -> Setting:
        return self.grids[point.scaling].setting(point, self.landmarks)

    def merit(self, point: Point) -> float:
        return self.verdicts[point].merit if point in self.verdicts else -math.inf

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
        """Try the starting points, climb C under each kernel, and return each scaling's best, best first."""
        winners = []
        for grid in self.grids.values():
            self.try_all(starts := grid.starts())
            kernels = dict.fromkeys(point.places[:-1] for point in starts)
            leaders = [self.best_of(p for p in starts if p.places[:-1] == kernel) for kernel in kernels]
            while True:
                # A kernel that trails far behind will not be saved by C.
                lead = max(map(self.merit, self.verdicts), default=0.0)
                steps = [
                    self._neighbours(point, -1, stride=2) if self.merit(point) > lead - self.judge.far(lead) else []
                    for point in leaders
                ]
                self.try_all([point for group in steps for point in group])
                moved = [self.best_of([point, *group]) for point, group in zip(leaders, steps, strict=True)]
                if moved == leaders:
                    break
                leaders = moved
            winners.append(self.best_of(leaders))
        best = self.best_of(winners)
        return [best, *sorted((point for point in winners if point != best), key=self.merit, reverse=True)]

    def climb(self, point: Point) -> Point:
        """Step along one axis at a time while that helps."""
        axes, settled, axis = len(point.places), 0, 0
        while settled < axes:
            start = point
            while (better := self._challenge(point, self._neighbours(point, axis))) != point:
                point = better
            settled = 1 if point != start else settled + 1
            axis = (axis + 1) % axes
        return point

    def _challenge(self, holder: Point, rivals: list[Point]) -> Point:
        parts = len(self.round.held_out)
        if parts >= 4 and self.round.size > 2000 and holder in self.verdicts:
            # Rivals that lose on the first two folds are spared the rest.
            self._run(rivals, range(2))
            bar = self._verdict(holder, range(2))
            early = [(rival, self._verdict(rival, range(2))) for rival in rivals]
            rivals = [rival for rival, verdict in early if verdict and bar and verdict.merit > bar.merit]
        self.try_all(rivals)
        return self.best_of([holder, *rivals])

    def _neighbours(self, point: Point, axis: int, stride: int = 1) -> list[Point]:
        ladder = list(self.grids[point.scaling].axes.values())[axis]
        return [point.moved(axis, place) for place in ladder.neighbours(point.places[axis], stride)]

    def _run(self, points: Sequence[Point], parts: range) -> None:
        # Sorting brings together the trials that share a Gram matrix.
        wanted = [
            (point, part)
            for point in sorted(set(points) - set(self.failures))
            for part in parts
            if (point, part) not in self._outcomes
        ]
        spared = wanted[0][0] if wanted and self.must_finish_one and not self.verdicts else None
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
    if sigma := sigma_of(setting.kernel):
        parameters = {"sigma": sigma}
    return ", ".join(f"{name} {value:g}" for name, value in ({"C": setting.C} | parameters).items())
