"""Measurements and targets as Markdown."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, geometric_mean

from measure import Measurement

COMPARISON = ("Data", "Peer", "Time", "Memory", "Accuracy", "svmcli", "Memory", "Accuracy", "Speed-up")
ABSENT = "-"
POINTS = "{:+.2f} points"


def seconds(run: Measurement | None, inner: str | None = None) -> str:
    value = timed(run, inner)
    if run is None or value is None:
        return ABSENT
    return f"{value:.{3 if value < 1 else 2 if value < 10 else 1}f} s" + (" (!)" if run.disturbed else "")


def timed(run: Measurement | None, inner: str | None = None) -> float | None:
    """The whole time, or the inner one that the program printed under that name."""
    if run is None:
        return None
    return run.printed.get(inner) if inner else run.seconds


def ratio(top: float | None, bottom: float | None) -> float | None:
    return None if top is None or not bottom else top / bottom


def cells(run: Measurement | None, inner: str | None = None) -> list[str]:
    if run is None:
        return [ABSENT] * 3
    accuracy = ABSENT if run.accuracy is None else f"{run.accuracy:.2%}"
    return [seconds(run, inner), megabytes(run.peak_bytes), accuracy]


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def markdown(rows: Sequence[Sequence[str]]) -> str:
    header, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])


@dataclass(frozen=True)
class Pair:
    """How svmcli did beside a peer on one set."""

    speedup: float | None
    points_ahead: float | None


def mean_speedup(pairs: Sequence[Pair]) -> float | None:
    known = [pair.speedup for pair in pairs if pair.speedup is not None]
    return geometric_mean(known) if known and len(known) == len(pairs) else None


def points_ahead(pairs: Sequence[Pair]) -> tuple[float | None, float | None]:
    """The mean and the worst lead in accuracy."""
    known = [pair.points_ahead for pair in pairs if pair.points_ahead is not None]
    return (fmean(known), min(known)) if known and len(known) == len(pairs) else (None, None)


@dataclass
class Section:
    title: str
    method: str
    header: Sequence[str] = COMPARISON
    rows: list[list[str]] = field(default_factory=list)
    targets: list[list[str]] = field(default_factory=list)

    def compare(
        self,
        data: str,
        name: str,
        peer: Measurement | None,
        ours: Measurement | None,
        inner: str | None = None,
    ) -> Pair:
        speedup = ratio(timed(peer, inner), timed(ours, inner))
        shown = ABSENT if speedup is None else f"{speedup:.2f}x"
        self.rows.append([data, name, *cells(peer, inner), *cells(ours, inner), shown])
        if peer and ours and peer.accuracy is not None and ours.accuracy is not None:
            return Pair(speedup, 100 * (ours.accuracy - peer.accuracy))
        return Pair(speedup, None)

    def at_least(self, what: str, value: float | None, bound: float, form: str = "{:.2f}x") -> None:
        self._target(what, value, f"at least {form.format(bound)}", form, value is not None and value >= bound)

    def at_most(self, what: str, value: float | None, bound: float, form: str = "{:.2f}x") -> None:
        self._target(what, value, f"at most {form.format(bound)}", form, value is not None and value <= bound)

    def _target(self, what: str, value: float | None, goal: str, form: str, met: bool) -> None:
        if value is None:
            self.targets.append([what, ABSENT, goal, "not measured"])
        else:
            self.targets.append([what, form.format(value), goal, "met" if met else "**missed**"])

    def __str__(self) -> str:
        parts = [f"## {self.title}", self.method, markdown([self.header, *self.rows])]
        if self.targets:
            parts.append(markdown([("Figure", "Measured", "Target", "Result"), *self.targets]))
        return "\n\n".join(parts) + "\n"
