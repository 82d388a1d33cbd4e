"""What every fit ends in: `scores = link(bias + the sum of its terms)`, and how scores become answers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from svmcli.core.dataset import Array, Matrix
from svmcli.core.errors import SvmcliError
from svmcli.model.terms import Term

# Past this doubt in a score, too many rows would need a second look in float64.
MOST_FLOAT32_DOUBT = 0.5
DECISIONS = ("value", "sign", "one-vs-all", "one-vs-one")

Kind = TypeVar("Kind", bound=Term)


@dataclass(frozen=True)
class Link:
    """From a regression's sum to its answer."""

    logarithmic: bool = False  # the sum is the answer's logarithm
    least: float | None = None
    most: float | None = None

    def __call__(self, sums: Array) -> Array:
        values = np.exp(sums) if self.logarithmic else sums
        values = values if self.least is None else np.maximum(values, self.least)
        return values if self.most is None else np.minimum(values, self.most)


@dataclass(frozen=True, eq=False)
class DecisionFunction:
    """Of scaled rows.

    A positive score means class 1 under "sign", and the later class of the pair under "one-vs-one",
    whose pairs run (0, 1), (0, 2), ..., (1, 2), ...
    """

    decision: str
    terms: tuple[Term, ...]
    bias: Array
    tie_order: Array  # the classes, from the one that wins a tie to the one that loses it
    link: Link = Link()

    def only(self, kind: type[Kind]) -> Kind | None:
        """The term of this kind, if it and the bias are the whole score."""
        term, *others = self.terms
        return term if isinstance(term, kind) and not others and self.link == Link() else None

    def sums(self, X: Matrix, error: float = 0.0) -> Array:
        """Before the link. Each term may be off by `error`, if that lets it use float32."""
        return np.asarray(sum((term.sums(X, error) for term in self.terms), self.bias))

    def scores(self, X: Matrix, error: float = 0.0) -> Array:
        """Decision values, shaped (rows, outputs)."""
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self.link(self.sums(X, error))
        if np.isfinite(scores).all():
            return scores
        if error:
            return self.scores(X)
        raise SvmcliError(
            f"A score overflows: after scaling, the data holds a value of size {abs(X).max():.3g}.",
            hint="Correct the value, or pass it to --missing if it marks an empty cell.",
        )

    def rough_scores(self, X: Matrix) -> Array:
        """The scores in float32, as a fit to a float32 matrix sees them."""
        return self.scores(X, math.inf)

    def answers(self, X: Matrix) -> Array:
        """`decide(scores(X))`, in float32 wherever its rounding cannot change the answer."""
        if self.decision == "value" or not 0 < (doubt := sum(term.doubt for term in self.terms)) < MOST_FLOAT32_DOUBT:
            return self.decide(self.scores(X))
        strengths = self.class_scores(self.rough_scores(X))
        answers: Array = strengths.argmax(axis=1)
        lead = strengths.max(axis=1)
        if self.decision == "one-vs-all":
            lead = (lead - np.partition(strengths, -2, axis=1)[:, -2]) / 2
        doubtful = np.flatnonzero(~(lead > doubt))
        if len(doubtful):
            answers[doubtful] = self.decide(self.scores(X[doubtful]))
        return answers

    def decide(self, scores: Array) -> Array:
        """Class numbers, or the values themselves for regression."""
        if self.decision == "value":
            return scores[:, 0]
        if self.decision == "one-vs-one":
            votes = np.zeros((len(self.tie_order), len(scores)), np.int32)
            for earlier, duels in self._duels(scores):
                later_wins = duels > 0
                votes[earlier] += len(duels) - later_wins.sum(axis=0)
                votes[earlier + 1 :] += later_wins
            standing = votes.T
        else:
            standing = self.class_scores(scores)
        winners: Array = self.tie_order[standing[:, self.tie_order].argmax(axis=1)]
        return winners

    def class_scores(self, scores: Array) -> Array:
        """One score for each class. Under one-vs-one it is the class's worst duel."""
        if self.decision == "sign":
            return np.hstack([-scores, scores])
        if self.decision != "one-vs-one":
            return scores
        worst = np.full((len(self.tie_order), len(scores)), np.inf, scores.dtype)
        for earlier, duels in self._duels(scores):
            np.minimum(worst[earlier], -duels.max(axis=0), out=worst[earlier])
            np.minimum(worst[earlier + 1 :], duels, out=worst[earlier + 1 :])
        return worst.T

    def _duels(self, scores: Array) -> list[tuple[int, Array]]:
        """Each class with its scores against the later classes, shaped (later classes, rows)."""
        ends = np.cumsum(np.arange(len(self.tie_order) - 1, 1, -1))
        return list(enumerate(np.split(np.ascontiguousarray(scores.T), ends)))
