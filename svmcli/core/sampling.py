"""Orders of rows in which every leading run is a fair sample."""

from __future__ import annotations

import numpy as np

from svmcli.core.dataset import Array

# With a head start, about this many leading rows are shared equally among the classes.
HEAD = 80


def own_generator(seed: int) -> np.random.Generator:
    """For a draw for each row. The plain seed would repeat the very numbers of a column generated with that seed."""
    return np.random.default_rng(seed).spawn(1)[0]


def stratified_order(strata: Array, seed: int, *, head_start: bool = False) -> Array:
    """A shuffle that spreads each class evenly. `head_start` brings a few rows of every class to the front."""
    generator = np.random.default_rng(seed)
    shuffled = generator.permutation(len(strata))
    by_class = shuffled[np.argsort(strata[shuffled], kind="stable")]
    counts = np.bincount(strata)
    rank = np.arange(len(strata)) - np.repeat(np.cumsum(counts) - counts, counts)
    position = (rank + generator.random(len(strata))) / np.repeat(counts, counts)
    if head_start:
        leaders = max(HEAD // len(counts), 2)
        position = np.where(rank < leaders, rank - leaders, position)
    return by_class[np.argsort(position, kind="stable")]


def stratified_sample(y: Array, size: int, seed: int) -> Array:
    """In order, and with a few rows of every class."""
    return np.sort(stratified_order(strata_of(y), seed, head_start=True)[:size])


def weighted_order(weights: Array, generator: np.random.Generator) -> Array:
    """A shuffle in which each next row is drawn in proportion to its weight."""
    return np.argsort(generator.exponential(size=len(weights)) / (weights + 1e-300))


def strata_of(y: Array) -> Array:
    """Classes, or for amounts ten bands."""
    if y.dtype.kind != "f":
        return y.astype(np.intp)
    return np.asarray(np.argsort(np.argsort(y, kind="stable"), kind="stable") * min(10, len(y) // 10) // len(y))
