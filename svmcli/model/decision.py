"""What every route ends in: `scores = features(X) @ weights + bias`, and how scores become answers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, pairwise

import numpy as np

from svmcli.core.dataset import Array, Matrix, spans
from svmcli.core.errors import SvmcliError
from svmcli.core.threads import parallel_map
from svmcli.model.cells import Cells
from svmcli.model.kernels import SMALLEST_EXPONENT, Kernel, Linear
from svmcli.model.pairwise import Products

# A tile of similarities this size stays in the processor's cache between the steps that touch it.
TILE_ROWS, TILE_CENTRES = 256, 512
# Past this doubt in a score, too many rows would need a second look in float64.
MOST_FLOAT32_DOUBT = 0.05
# Rounding errors add like a random walk; this factor leaves room for the unlucky ones.
SAFETY = 10
ROUGH_SIMILARITY = 0.02  # its error at worst: only a row that lies on a centre has so much
FAR_SIMILARITY = 1e-3
DECISIONS = ("value", "sign", "one-vs-all", "one-vs-one")


@dataclass(frozen=True, eq=False)
class DecisionFunction:
    """`features` is the identity, the kernel against `centres`, or a hidden layer.

    A positive score means class 1 under "sign", and the later class of the pair under "one-vs-one",
    whose pairs run (0, 1), (0, 2), ..., (1, 2), ...
    With `groups`, centres come class by class, so many from each, and a centre has only k - 1 weights:
    one against each other class, in order.
    """

    decision: str
    weights: Array
    bias: Array
    tie_order: Array  # the classes, from the one that wins a tie to the one that loses it
    kernel: Kernel = Linear()  # noqa: RUF009 (frozen)
    centres: Matrix | None = None
    groups: Array | None = None
    hidden: Array | None = None  # (n + 1, units), with the units' biases in the last row
    floored: bool = False  # model format 1 kept the kernel's floor even where it decided the answer
    # Weights of a linear part beside the kernel. X then has further features, after those that the centres have.
    trend: Array | None = None
    cells: Cells | None = None  # local models of what the centres miss
    logarithmic: bool = False  # the sum is the logarithm of the value
    least: float | None = None  # no value is lower

    @property
    def is_linear(self) -> bool:
        """Whether the weights belong to the features themselves, with no centres or hidden layer between."""
        return self.centres is None and self.hidden is None

    @property
    def is_plain_sum(self) -> bool:
        """Whether the weighted features and the bias are the whole score."""
        return self.trend is None and self.cells is None and not self.logarithmic and self.least is None

    def scores(self, X: Matrix) -> Array:
        """Decision values, shaped (rows, outputs)."""
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self._scores(X, self._measure)
            if self.centres is not None and self.is_plain_sum and not self.floored:
                # Far from every centre, and with no bias to speak of, the kernel's floor would decide the sign.
                faint = np.flatnonzero((np.abs(scores) < self._floor_doubt).any(axis=1))
                if len(faint):
                    scores[faint] = self._scores(X[faint], self._measure, exactly=True)
        if not np.isfinite(scores).all():
            raise SvmcliError(
                f"A score overflows: after scaling, the data holds a value of size {abs(X).max():.3g}.",
                hint="Correct the value, or pass it to --missing if it marks an empty cell.",
            )
        return scores

    def scores_within(self, X: Matrix, error: float) -> Array:
        """The scores, in float32 if that is likely to move none of them by more than `error`."""
        measure, doubt = self._quick_measure
        return self._scores(X, measure) if 0 < doubt <= SAFETY * error else self.scores(X)

    def rough_scores(self, X: Matrix) -> Array:
        """The scores in float32, as a fit to a float32 matrix sees them."""
        measure = None if self.centres is None else self.kernel.float32_measure(self.centres, ROUGH_SIMILARITY)
        return self._scores(X, measure) if measure else self.scores(X)

    def answers(self, X: Matrix) -> Array:
        """`decide(scores(X))`, in float32 wherever its rounding cannot change the answer."""
        measure, doubt = self._quick_measure
        if not doubt or self.decision == "value":
            return self.decide(self.scores(X))
        with np.errstate(over="ignore", invalid="ignore"):
            strengths = self.class_scores(self._scores(X, measure))
        answers: Array = strengths.argmax(axis=1)
        lead = strengths.max(axis=1)
        if self.decision == "one-vs-all":
            lead = (lead - np.partition(strengths, -2, axis=1)[:, -2]) / 2
        doubtful = np.flatnonzero(~(lead > doubt))
        if len(doubtful):
            answers[doubtful] = self.decide(self.scores(X[doubtful]))
        return answers

    def count_far(self, X: Matrix) -> int:
        """How many rows resemble no centre, so that their answer rests on the bias alone."""
        if self._measure is None or not self.kernel.sigma or self.trend is not None:
            return 0
        start, embedded = 0, self._measure.embed(X)
        # Nearly every row is cleared by the first few centres.
        while embedded.shape[0] and start < len(self.weights):
            run = slice(start, start := start + min(start + 16, TILE_CENTRES))
            nearest = self._measure.pairs(embedded, run).min(axis=1)
            embedded = embedded[np.flatnonzero(self.kernel.finish(nearest) < FAR_SIMILARITY)]
        return int(embedded.shape[0])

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

    def combine(self, products: Array) -> Array:
        """Scores from each group's `weights.T @ similarities`, given as (groups, weight columns, rows)."""
        if self.groups is None:
            combined = products[0]
        else:
            earlier, later = self._pairs
            combined = products[earlier, later - 1] + products[later, earlier]
        # A regression's bias may be far larger than its spread, and so must keep its digits.
        scores: Array = (combined + self.bias[:, None].astype(float if self.decision == "value" else combined.dtype)).T
        return scores

    def completed(self, sums: Array, X: Matrix) -> Array:
        """Scores from the weighted features and the bias: with the trend, the cells, the link and the floor."""
        scores = sums if self.trend is None else sums + X @ self.trend
        scores = scores if self.cells is None else scores + self.cells.sums(X, self.kernel)
        scores = np.exp(scores) if self.logarithmic else scores
        return scores if self.least is None else np.maximum(scores, self.least)

    def primal_weights(self) -> Array:
        """Theta, for a model with the linear kernel: the weighted sum of its support vectors."""
        assert self.centres is not None
        weights, runs = self.weights, self.group_runs
        if self.groups is not None:
            weights = np.zeros((len(self.weights), len(self.bias)))
            for column, (earlier, later) in enumerate(combinations(range(len(runs)), 2)):
                weights[runs[earlier], column] = self.weights[runs[earlier], later - 1]
                weights[runs[later], column] = self.weights[runs[later], earlier]
        return np.asarray(self.centres.T @ weights)

    @cached_property
    def group_runs(self) -> list[slice]:
        sizes = [len(self.weights)] if self.groups is None else self.groups
        return [slice(start, stop) for start, stop in pairwise([0, *np.cumsum(sizes).tolist()])]

    def _scores(self, X: Matrix, measure: Products | None, exactly: bool = False) -> Array:
        own = X if self.trend is None or self.centres is None else X[:, : self.centres.shape[1]]
        return self.completed(self._sums(own, measure, exactly), X)

    def _sums(self, X: Matrix, measure: Products | None, exactly: bool) -> Array:
        if measure is None:
            if self.hidden is not None:
                X = np.maximum(X @ self.hidden[:-1] + self.hidden[-1], 0)
            return np.asarray(X @ self.weights + self.bias)
        finish = self.kernel.finish_exactly if exactly else self.kernel.finish
        weights = self.weights.astype(measure.dtype, copy=False)
        width = TILE_CENTRES * measure.stretch
        widest = max(run.stop - run.start for run in self.group_runs)
        # A tile's products, one for each weight column of each group, must stay small too.
        height = TILE_ROWS * TILE_CENTRES // max(widest, len(self.group_runs) * weights.shape[1] // 2, 1)
        height = min(max(height, TILE_ROWS), 4096)

        def score_tiles(embedded: Matrix) -> Array:
            products = np.zeros((len(self.group_runs), weights.shape[1], embedded.shape[0]), weights.dtype)
            for product, group in zip(products, self.group_runs, strict=True):
                for start in range(group.start, group.stop, width):
                    tile = slice(start, min(start + width, group.stop))
                    product += (finish(measure.pairs(embedded, tile)) @ weights[tile]).T
            return self.combine(products).T

        def score_block(rows: slice) -> list[Array]:
            embedded = measure.embed(X[rows])
            return [score_tiles(embedded[run]) for run in spans(embedded.shape[0], height)]

        # Threads lose time at every small step, so narrow rows are embedded several tiles at a time.
        tiles = min(max(X.shape[0] // (8 * height), 1), 8) if X.shape[1] < TILE_ROWS else 1
        blocks = parallel_map(score_block, spans(X.shape[0], height * tiles))
        return np.hstack(list(chain(*blocks))).T if blocks else np.zeros((0, len(self.bias)))

    def _duels(self, scores: Array) -> list[tuple[int, Array]]:
        """Each class with its scores against the later classes, shaped (later classes, rows)."""
        ends = np.cumsum(np.arange(len(self.tie_order) - 1, 1, -1))
        return list(enumerate(np.split(np.ascontiguousarray(scores.T), ends)))

    @cached_property
    def _pairs(self) -> tuple[Array, ...]:
        return np.triu_indices(len(self.tie_order), 1)

    @cached_property
    def _floor_doubt(self) -> float:
        return float(SAFETY * np.exp(SMALLEST_EXPONENT) * np.abs(self.weights).sum())

    @cached_property
    def _measure(self) -> Products | None:
        return None if self.centres is None else self.kernel.measure(self.centres)

    @cached_property
    def _quick_measure(self) -> tuple[Products | None, float]:
        """A float32 measure and how far it could move a score; no doubt means that there is none."""
        if self.centres is None:
            return None, 0.0
        length = max(float(np.linalg.norm(self.weights[run], axis=0).max()) for run in self.group_runs)
        reach = SAFETY * (length + float(np.abs(self.bias).max())) + 1e-30
        measure = self.kernel.float32_measure(self.centres, MOST_FLOAT32_DOUBT / reach)
        return measure, self.kernel.float32_error(measure) * reach if measure else 0.0
