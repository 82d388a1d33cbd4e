"""The rounds of a search: growing samples of the rows, each split into those fitted and those held out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from svmcli.core.dataset import Array, Dataset
from svmcli.core.sampling import strata_of, stratified_order
from svmcli.validation.splits import DEFAULT_FOLDS, Split, Splitter

# This many held-out rows put an accuracy within about a point. More are taken only where rows are plenty.
ENOUGH_HELD_OUT, MOST_HELD_OUT = 4000, 20_000
# A round on a sample must leave the next one this many times as many rows, or it is not worth its time.
LEAST_GROWTH = 1.6


@dataclass(frozen=True, eq=False)
class Round:
    """The splits count within `rows`, of which only the first `fitted` are ever fitted."""

    rows: Array
    fitted: int
    splits: tuple[Split, ...]
    folds: int | None = None  # how many folds these are among, if they are whole ones

    @staticmethod
    def of(splits: Sequence[Split], strata: Array, folds: int | None = None) -> Round:
        """LIBSVM reads a Gram matrix class by class, and neighbouring cells come from memory together."""
        is_fitted, fold = np.zeros(len(strata), bool), np.full(len(strata), -1)
        for number, split in enumerate(splits):
            is_fitted[split.train], fold[split.test] = True, number
        rows = np.lexsort((strata, fold, ~is_fitted))
        rows = rows[is_fitted[rows] | (fold[rows] >= 0)]
        place = np.zeros(len(strata), np.int32)
        place[rows] = np.arange(len(rows))
        placed = (Split(np.sort(place[split.train]), np.sort(place[split.test])) for split in splits)
        return Round(rows, int(is_fitted.sum()), tuple(placed), folds)

    @property
    def size(self) -> int:
        return max(len(split.train) for split in self.splits)


def make_rounds(
    data: Dataset, splitter: Splitter, sizes: Sequence[int], most: float, folds: int | None, seed: int
) -> list[Round]:
    """On samples of these sizes, then on whole folds of up to `most` rows. None, if no row can be held out."""
    m, strata = len(data), strata_of(data.y)
    if not (usual := splitter.splits(data, DEFAULT_FOLDS, seed)):
        return []
    fair, rare_first = (np.argsort(stratified_order(strata, seed, head_start=start)) for start in (False, True))

    def first(rows: Array, count: int, rank: Array) -> Array:
        return rows[np.argsort(rank[rows])[:count]]

    # The same rows are held out in every round on a sample, so that one round's score can be compared with the last's.
    early = usual if splitter.is_ordered else [_merged(usual[: max(min(ENOUGH_HELD_OUT * DEFAULT_FOLDS // m, 2), 1)])]
    most_held = MOST_HELD_OUT if len(usual) == 1 else max(ENOUGH_HELD_OUT, min(m // 8, MOST_HELD_OUT))
    held = [first(split.test, most_held // len(early), fair) for split in early]
    usable = max(len(split.train) for split in usual)
    has_last = (usable if len(usual) == 1 else m) <= most
    rounds = [
        Round.of(
            [Split(first(split.train, size, rare_first), rows) for split, rows in zip(early, held, strict=True)],
            strata,
        )
        for size in sizes
        if LEAST_GROWTH * size < usable or not has_last
    ]
    if has_last or folds:
        whole = splitter.splits(data, folds, seed) if folds else usual
        starts = np.cumsum([0, *(len(split.test) for split in whole)])
        used = whole if folds or splitter.is_ordered else whole[: np.searchsorted(starts, ENOUGH_HELD_OUT)]
        if used:
            rounds.append(
                Round.of(
                    [Split(s.train, first(s.test, m if folds else MOST_HELD_OUT, fair)) for s in used],
                    strata,
                    len(whole),
                )
            )
    return rounds


def _merged(splits: Sequence[Split]) -> Split:
    """One larger hold-out, which takes one fit where the folds would take several."""
    train = reduce(np.intersect1d, (split.train for split in splits))
    return Split(train, np.concatenate([split.test for split in splits])) if len(train) else splits[0]
