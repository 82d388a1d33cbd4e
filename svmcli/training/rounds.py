"""The rounds of a search: growing samples of the rows, each split into those fitted and those held out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from svmcli.core.dataset import Array
from svmcli.core.sampling import stratified_order

DEFAULT_FOLDS = 5
ENOUGH_HELD_OUT = 4000
MOST_HELD_OUT = 20_000
# The rows fitted in each round before the last, and the most rows that are worth a round of folds.
SAMPLE_SIZES = {
    "exact": ((800, 2400, 7200, 21_600), 30_000),
    "landmarks": ((3000, 12_000, 40_000), 50_000),
    "linear": ((10_000, 50_000), 100_000),
    "neural": ((800, 3000, 10_000), 20_000),
}


@dataclass(frozen=True)
class Round:
    """`rows` are laid out so that each held-out part is one run, and the first `fitted` are the ones fitted on."""

    rows: Array
    fitted: int
    held_out: tuple[slice, ...]
    folds: int | None = None  # K, when the parts are folds of K
    whole: bool = False  # no larger round could follow

    def training_rows(self, part: int) -> Array:
        held = self.held_out[part]
        return np.delete(np.arange(self.fitted), held)

    @property
    def size(self) -> int:
        return len(self.training_rows(0))


def make_ladder(strata: Array, route: str, folds: int | None, validation: int, seed: int) -> list[Round]:
    """`strata` has a class for each training row. `validation` rows, if any, are numbered after them."""
    m = len(strata)
    sizes, most_for_folds = SAMPLE_SIZES[route]
    order = stratified_order(strata, seed)
    if validation:
        held = m + np.random.default_rng(seed).permutation(validation)[:MOST_HELD_OUT]
        available = order
    else:
        # A class's first row is never held out, so that every round fits every class.
        first = np.isin(order, order[np.unique(strata[order], return_index=True)[1]])
        held = order[~first][-min(max(ENOUGH_HELD_OUT, min(m // 8, MOST_HELD_OUT)), m // 2) :]
        available = order[~np.isin(order, held)]
    available = available[stratified_order(strata[available], seed, head_start=True)]
    usable = m if validation else 0.8 * m

    def sample_round(size: int, held_rows: Array) -> Round:
        fitted = _by_class(available[:size], strata)
        return Round(
            np.concatenate([fitted, held_rows]), len(fitted), (slice(len(fitted), len(fitted) + len(held_rows)),)
        )

    # The same rows are held out throughout, so that one round's score can be compared with the last's.
    ladder = [sample_round(size, held) for size in sizes if 1.6 * size < usable or m > most_for_folds]
    if validation and m <= most_for_folds:
        last = sample_round(m, held)
        ladder.append(Round(last.rows, last.fitted, last.held_out, whole=True))
    elif not validation and (folds or m <= most_for_folds):
        ladder.append(_fold_round(strata, order, folds))
    return ladder


def _fold_round(strata: Array, order: Array, folds: int | None) -> Round:
    counts = np.bincount(strata)
    by_class = _by_class(order, strata)
    # A class of one row stays in training. If every class is that small, there is nothing to hold out.
    alone = counts[strata[by_class]] == 1
    dealt = by_class[~alone]
    count = min(folds or DEFAULT_FOLDS, len(dealt) if folds else int(counts.max()))
    parts = [dealt[fold::count] for fold in range(count)] if len(dealt) else []
    ends = np.cumsum([len(part) for part in parts]).tolist()
    held_out = [slice(end - len(part), end) for end, part in zip(ends, parts, strict=True)]
    if not folds:  # where rows are plenty, fewer folds give a steady enough score
        held_out = [run for run in held_out if run.start < ENOUGH_HELD_OUT]
    return Round(np.concatenate([*parts, by_class[alone]]), len(strata), tuple(held_out), count, whole=True)


def _by_class(rows: Array, strata: Array) -> Array:
    """LIBSVM reads a Gram matrix class by class, and neighbouring cells come from memory together."""
    return rows[np.argsort(strata[rows], kind="stable")]
