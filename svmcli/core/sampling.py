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


class Reservoir:
    """A fair sample of a stream, even of a sorted one: each row draws a ticket, and the lowest are kept."""

    def __init__(self, size: int) -> None:
        self._size, self._tickets, self._generator = size, np.zeros(0), np.random.default_rng(0)

    def draw(self, count: int) -> tuple[Array, Array]:
        """Which of so many new rows enter. Then, with those put after the rows held, which stay, in a random order."""
        held, tickets = len(self._tickets), np.append(self._tickets, self._generator.random(count))
        lowest = (
            np.argpartition(tickets, self._size)[: self._size] if len(tickets) > self._size else np.arange(len(tickets))
        )
        lowest = lowest[np.argsort(tickets[lowest])]
        self._tickets, is_new = tickets[lowest], lowest >= held
        return lowest[is_new] - held, np.where(is_new, held + is_new.cumsum() - 1, lowest)
